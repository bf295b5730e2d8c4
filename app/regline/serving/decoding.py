"""From the bytes of a JSON body to plain values, with lists of numbers already as arrays.

This decides nothing about what is valid. simdjson only saves making a Python float of every
number: whatever is not plainly numbers goes to the pydantic model as ordinary lists.
"""

import json
from itertools import islice
from typing import Any

import jiter
import numpy as np

from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.errors import BodyCode
from regline.serving.limits import too_many_rows
from regline.settings import Settings

try:
    import simdjson
except ImportError:  # it has no wheel for Python 3.14 and later
    simdjson = None  # type: ignore[assignment]

_VALUES_A_ROW = 6
"""The widest row of any request: a partition, or x, y, a weight, two labels and a new x."""
_MOST_FIELDS = 100
_SAFE_LIST_LENGTH = 0xFFFFFF
"""simdjson's lengths saturate here, and pysimdjson overruns its memory on a longer list."""
_COLUMNS = frozenset({"x", "y", "weights", "at", "changes"})


def _exceeds(text: bytes, mark: bytes, limit: int) -> bool:
    """Whether a byte occurs more than `limit` times."""
    if len(text) <= limit:
        return False
    if limit > _MOST_FIELDS:
        return text.count(mark) > limit
    found = -1  # for a rare byte, `find` is ten times quicker than `count`
    return all((found := text.find(mark, found + 1)) >= 0 for _ in range(limit + 1))


def _require_few_values(text: bytes, settings: Settings) -> None:
    """Refuse a very large body that plainly has too many rows, before parsing takes the memory."""
    most = _VALUES_A_ROW * (settings.max_rows + _MOST_FIELDS)
    if len(text) < 2 * most:
        return
    start = 0
    for _ in range(_MOST_FIELDS):  # a list of numbers, or of pairs, lies between two quotes
        end = text.find(b'"', start) % (len(text) + 1)
        if text.count(b",", start, end) - text.count(b"[", start, end) > settings.max_rows:
            raise too_many_rows(settings)
        start = min(end + 1, len(text))
    if text.count(b",") > most or text.count(b'"x":') > settings.max_rows:  # the latter: points
        raise too_many_rows(settings)


def _as_array(name: str, items: Any) -> Any:
    """A list of finite numbers, or of pairs of them, as an array. None for anything else."""
    try:
        if name in _COLUMNS:
            return np.frombuffer(items.as_buffer(of_type="d"))
        if name == "pairs" and set(map(len, items)) == {2}:
            return np.frombuffer(items.as_buffer(of_type="d")).reshape(len(items), 2)
    except (TypeError, ValueError):
        pass
    return None


def _parse_with_simdjson(text: bytes, settings: Settings) -> dict[str, Any] | None:
    """The body's fields; None where the general parser must read it."""
    try:
        document: Any = simdjson.Parser().parse(text)
    except (ValueError, RuntimeError, MemoryError):
        # Not JSON; a number that is no double or int64; or a cap on the address space, of which
        # simdjson reserves many times the body.
        return None
    if not isinstance(document, simdjson.Object) or len(document) > _MOST_FIELDS:
        return None

    fields: dict[str, Any] = {}
    arrays, brackets = {}, 0
    for name in document:
        if name in fields or "\0" in name:  # sent twice, or a key that simdjson would cut short
            return None
        fields[name] = value = document[name]
        if isinstance(value, simdjson.Array):
            if len(value) > settings.max_rows:
                raise too_many_rows(settings, (name,))
            brackets += 1 + (len(value) if name == "pairs" else 0)
            if (array := _as_array(name, value)) is not None:
                arrays[name] = array
    # `as_buffer` flattens nested lists in silence. With every bracket accounted for, there is none.
    if _exceeds(text, b"[", brackets):
        arrays = {}
    for name, value in fields.items():
        if name not in arrays and isinstance(value, simdjson.Array | simdjson.Object):
            if len(text) > 2 * _SAFE_LIST_LENGTH and _exceeds(text, b",", _SAFE_LIST_LENGTH - 1):
                return None
            fields[name] = value.as_list() if isinstance(value, simdjson.Array) else value.as_dict()
    return fields | arrays


def _malformed(cause: str) -> Refusal:
    cure = "A CSV file goes to /v1/fit/csv or /v1/sample/csv."
    return Refusal(BodyCode.MALFORMED_BODY, f"The body cannot be read as JSON: {cause}. {cure}")


def _parse_in_general(text: bytes, settings: Settings) -> dict[str, Any]:
    try:
        # NaN and Infinity pass, for the model to refuse by position.
        document = jiter.from_json(text, catch_duplicate_keys=True)
    except ValueError as error:
        raise _malformed(str(error)[:200]) from None
    if not isinstance(document, dict):
        detail = 'The body must be a JSON object, such as {"x": [1, 2, 3], "y": [2, 4, 7]}.'
        raise Refusal(ErrorCode.INVALID_REQUEST, detail, ())
    # Past this many, some of those kept are unknown too, and the model need not list them all.
    fields = dict(islice(document.items(), _MOST_FIELDS))
    for name, value in fields.items():
        if isinstance(value, list) and len(value) > settings.max_rows:
            raise too_many_rows(settings, (name,))
    return fields


def decode(body: bytes, settings: Settings) -> dict[str, Any]:
    encoding = json.detect_encoding(body)
    try:
        text = body if encoding == "utf-8" else body.decode(encoding).encode()
    except UnicodeError:
        raise _malformed(f"it is not valid {encoding.upper()}") from None
    _require_few_values(text, settings)
    fields = _parse_with_simdjson(text, settings) if simdjson else None
    return _parse_in_general(text, settings) if fields is None else fields
