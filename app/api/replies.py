"""A finished reply, and the one encoder that makes it from a result."""

from dataclasses import dataclass
from typing import Any

import orjson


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
