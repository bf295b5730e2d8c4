"""From a result to JSON, straight from records and arrays. NaN becomes null."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import orjson

from regline.estimation.records import Record, rfc_3339

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATETIME
_NUMBERS_A_PIECE, _BYTES_A_PIECE = 8192, 1 << 18


def _stand_in(value: object) -> object:
    if isinstance(value, datetime):
        return rfc_3339(value)
    if isinstance(value, np.ndarray):  # strided, or of objects
        return value.tolist()
    raise TypeError


def encode(result: object) -> bytes:
    return orjson.dumps(result, _stand_in, _OPTIONS)


def encode_in_pieces(value: object) -> Iterator[bytes]:
    """The bytes of `encode`, with long lists cut up, so that one piece travels while the next is
    written and the whole is never held."""
    if isinstance(value, np.ndarray | list) and len(value):
        start, step = 0, _NUMBERS_A_PIECE if isinstance(value, np.ndarray) else 1
        while start < len(value):
            piece = encode(value[start : start + step])
            yield (b"," if start else b"[") + memoryview(piece)[1:-1]
            # An item may be a number or a whole fit, so the last piece sizes the next.
            start, step = start + step, max(min(_BYTES_A_PIECE * step // len(piece), 4 * step), 1)
        yield b"]"
    elif isinstance(value, Record | dict):
        fields = value if isinstance(value, dict) else vars(value)
        for i, (name, field) in enumerate(fields.items()):
            yield (b"," if i else b"{") + encode(name) + b":"
            yield from encode_in_pieces(field)
        yield b"}"
    else:
        yield encode(value)
