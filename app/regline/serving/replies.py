"""A finished reply, and the one encoder that makes it from a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from regline.estimation.records import Record

_NUMBERS_A_PIECE, _RECORDS_A_PIECE = 8192, 512
JSON = "application/json"


@dataclass
class Reply:
    media_type: str
    chunks: list[bytes]
    status: int = 200
    headers: tuple[tuple[bytes, bytes], ...] = ()

    def size(self) -> int:
        return sum(map(len, self.chunks))


def _as_list(strided_array: Any) -> Any:
    return strided_array.tolist()


def encode(result: object) -> bytes:
    """JSON, straight from dataclasses and arrays. NaN becomes null."""
    return orjson.dumps(result, _as_list, orjson.OPT_SERIALIZE_NUMPY)


def encode_in_pieces(value: object) -> Iterator[bytes]:
    """The bytes of `encode`, with long lists cut up, so that one piece travels while the next is
    written and the whole is never held."""
    step = _NUMBERS_A_PIECE if isinstance(value, np.ndarray) else _RECORDS_A_PIECE
    if isinstance(value, np.ndarray | list) and len(value) > step:
        for start in range(0, len(value), step):
            yield (b"," if start else b"[") + memoryview(encode(value[start : start + step]))[1:-1]
        yield b"]"
    elif isinstance(value, Record | dict):
        fields = value if isinstance(value, dict) else vars(value)
        for i, (name, field) in enumerate(fields.items()):
            yield (b"," if i else b"{") + encode(name) + b":"
            yield from encode_in_pieces(field)
        yield b"}"
    else:
        yield encode(value)
