"""From a result to JSON, straight from records and arrays. NaN becomes null."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import orjson
from numpy.typing import NDArray

from regline.estimation.records import Batch, Deferred, Masked, Record

_NUMBERS_A_PIECE, _BYTES_A_PIECE = 8192, 1 << 20


def _stand_in(value: object) -> object:
    if isinstance(value, Batch):
        return orjson.Fragment(b"[%b]" % b",".join(_items(value.columns, slice(0, value.size))))
    if isinstance(value, np.ndarray):  # strided, or of objects
        return value.tolist()
    raise TypeError


def encode(result: object) -> bytes:
    return orjson.dumps(result, _stand_in, orjson.OPT_SERIALIZE_NUMPY)


def _cells(values: NDArray[np.generic]) -> list[bytes]:
    """The JSON of each sample's share of an array, which has the samples on its last axis."""
    if values.dtype.kind == "M":
        texts = np.datetime_as_string(values.view("M8[us]"), timezone="UTC").astype(object)
        values = np.where(np.isnat(values), np.array(None), texts)
    if values.dtype.kind in "OU":
        return list(map(encode, values.tolist()))
    text = encode(np.ascontiguousarray(values.T))[1:-1]
    return text.split(b",") if values.ndim == 1 else text.replace(b"],", b"] ").split(b" ")


def _flattened(columns: Record, samples: slice) -> Record:
    """The record of each sample's list, as that of one list."""
    arrays = {k: v[:, samples].T.ravel() for k, v in vars(columns).items() if hasattr(v, "ndim")}
    return replace(columns, **arrays)  # type: ignore[type-var]


def _template(value: object, samples: slice, columns: list[list[bytes]]) -> bytes:
    """What the samples' JSON has in common, with a gap for each column that is added."""
    count = samples.stop - samples.start
    if isinstance(value, Record):
        fields = vars(value).items()
        parts = (b"%b:%b" % (encode(k), _template(v, samples, columns)) for k, v in fields)
        return b"{%b}" % b",".join(parts)
    if isinstance(value, list):
        return b"[%b]" % b",".join(_template(item, samples, columns) for item in value)
    if isinstance(value, np.ndarray):
        columns.append(_cells(value[..., samples]))
    elif isinstance(value, Deferred):
        columns.append(list(map(encode, value.values(samples))))
    elif isinstance(value, Batch):
        size = value.size
        items = _items(_flattened(value.columns, samples), slice(0, size * count))
        columns.append(
            [b"[%b]" % b",".join(items[i * size : (i + 1) * size]) for i in range(count)]
        )
    elif isinstance(value, Masked):
        present = value.present[samples]
        if present.all() or not present.any():
            return _template(value.value if present[0] else None, samples, columns)
        shares = zip(_items(value.value, samples), present.tolist(), strict=True)
        columns.append([share if shown else b"null" for share, shown in shares])
    else:
        return encode(value).replace(b"%", b"%%")
    return b"%b"


def _items(value: object, samples: slice) -> list[bytes]:
    """Each sample's JSON. orjson writes it column by column, and no sample becomes an object."""
    if samples.stop == samples.start:
        return []
    columns: list[list[bytes]] = []
    template = _template(value, samples, columns)
    if not columns:
        return [template % ()] * (samples.stop - samples.start)
    return list(map(template.__mod__, zip(*columns, strict=True)))


def _batch_in_pieces(batch: Batch[Record]) -> Iterator[bytes]:
    start, step = 0, 16
    while start < batch.size:
        samples = slice(start, min(start + step, batch.size))
        piece = b",".join(_items(batch.columns, samples))
        yield (b"," if start else b"[") + piece
        start, step = samples.stop, max(1, _BYTES_A_PIECE * step // len(piece))
    yield b"]" if start else b"[]"


def encode_in_pieces(value: object) -> Iterator[bytes]:
    """The bytes of `encode`, with long lists cut up, so that one piece travels while the next is
    written and the whole is never held."""
    if isinstance(value, Batch):
        yield from _batch_in_pieces(value)
    elif isinstance(value, np.ndarray | list) and len(value) > _NUMBERS_A_PIECE:
        for start in range(0, len(value), _NUMBERS_A_PIECE):
            piece = encode(value[start : start + _NUMBERS_A_PIECE])
            yield (b"," if start else b"[") + memoryview(piece)[1:-1]
        yield b"]"
    elif isinstance(value, Record | dict):
        fields = value if isinstance(value, dict) else vars(value)
        for i, (name, field) in enumerate(fields.items()):
            yield (b"," if i else b"{") + encode(name) + b":"
            yield from encode_in_pieces(field)
        yield b"}"
    else:
        yield encode(value)
