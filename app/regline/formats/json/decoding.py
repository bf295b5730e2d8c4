"""From the bytes of a JSON body to its fields. This decides nothing about what is valid.

simdjson reads the usual body, whose fields are scalars and flat lists, without making a Python
object of each number. jiter reads any other body, and names the place of a syntax error.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import batched, chain, islice
from operator import itemgetter

import jiter
import numpy as np
import simdjson
from numpy.typing import NDArray

from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.errors import BodyCode

type Allow = Callable[[int, int], None]
"""Told how many rows a body plainly has, and the most bytes that parsing takes. It may raise."""

MOST_FIELDS = 100
BATCH, _BLOCK = 4096, 1 << 18
_ESCAPED_BRACKET = re.compile(rb"\\u00[57][bB]")
"""It would upset the count of brackets."""


def _malformed(cause: str) -> Refusal:
    cure = "A CSV file goes to /v1/fit/csv or /v1/sample/csv."
    return Refusal(BodyCode.MALFORMED_BODY, f"The body cannot be read as JSON: {cause}. {cure}")


class JsonList:
    """A list whose items are all scalars, all flat lists or all flat objects."""

    def __init__(self, items: simdjson.Array) -> None:
        self._items = items
        self._kind: type = type(next(iter(items), None))
        self._widths: set[int] = set()
        """The lengths of the items, if they are lists or objects."""
        if issubclass(self._kind, simdjson.Array | simdjson.Object):
            length: Callable[..., int] = self._kind.__len__  # a TypeError for any other kind
            self._widths = set(map(length, items))
            if max(self._widths) > MOST_FIELDS:
                raise TypeError

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[object]:
        """The items as Python's own, made one at a time."""
        return map(_as_python, self._items) if self._widths else iter(self._items)

    def brackets(self) -> int:
        """The lists and objects that this accounts for, itself included."""
        return 1 + len(self._items) if self._widths else 1

    def numbers(self, width: int = 0) -> NDArray[np.float64] | None:
        """As an array, if the items are numbers, or lists of `width` numbers."""
        if self._widths != ({width} if width else set()):
            return None
        try:
            numbers = np.frombuffer(self._items.as_buffer(of_type="d"))
        except TypeError, ValueError:
            return None
        return numbers.reshape(-1, width) if width else numbers

    def records(self, keys: Sequence[str]) -> NDArray[np.float64] | None:
        """As a row for each item, if all are objects of numbers with just those keys."""
        if self._kind is not simdjson.Object or self._widths != {len(keys)}:
            return None
        values_of: Callable[..., tuple[object, ...]] = itemgetter(*keys)
        values, blocks = chain.from_iterable(map(values_of, self._items)), []
        try:
            for batch in batched(values, BATCH, strict=False):
                if not set(map(type, batch)) <= {float, int}:
                    return None
                blocks.append(np.array(batch, np.float64))
        except KeyError:
            return None
        return np.concatenate(blocks).reshape(-1, len(keys))


def _as_python(item: object) -> object:
    if isinstance(item, simdjson.Array):
        return item.as_list()
    assert isinstance(item, simdjson.Object)
    if len(record := item.as_dict()) < len(item):
        ((key, _),) = Counter(iter(item)).most_common(1)
        raise _malformed(f'duplicate key "{key[:100]}"')
    return record


def _decode_flat(text: bytes, brackets: int) -> dict[str, object] | None:
    """The fields of the usual body; None for any other.

    simdjson flattens nested lists in silence, so each opening bracket must be accounted for.
    """
    fields: dict[str, object] = {}
    try:
        document = simdjson.Parser().parse(text)
        if not isinstance(document, simdjson.Object) or len(document) > MOST_FIELDS:
            return None
        for name in document:
            value: object = document[name]
            if isinstance(value, simdjson.Array):
                value = JsonList(value)
                brackets -= value.brackets()
            elif isinstance(value, str):
                brackets -= value.count("[") + value.count("{")
            fields[name] = value
    except ValueError, RuntimeError, TypeError, MemoryError:
        # Not JSON; a number that is no double or int64; a list of mixed items; or a cap on the
        # address space, of which simdjson asks for many times what it uses.
        return None
    return fields if brackets == 1 and len(fields) == len(document) else None


def _decode_any(text: bytes) -> dict[str, object]:
    try:
        # NaN and Infinity pass, for the schema to refuse by position.
        document = jiter.from_json(text, catch_duplicate_keys=True)
    except ValueError as error:
        raise _malformed(str(error)[:200]) from None
    if not isinstance(document, dict):
        detail = 'The body must be a JSON object, such as {"x": [1, 2, 3], "y": [2, 4, 7]}.'
        raise Refusal(ErrorCode.INVALID_REQUEST, detail, ())
    # Past this many, some of those kept are unknown too, and the schema need not list them all.
    return dict(islice(document.items(), MOST_FIELDS))


def _count(text: bytes, marks: bytes) -> list[int]:
    """How often each mark occurs. numpy is ten times as fast, on a block that is in the cache."""
    if len(text) < BATCH:
        return [text.count(mark) for mark in marks]
    codes, counts = np.frombuffer(text, np.uint8), [0] * len(marks)
    for start in range(0, len(codes), _BLOCK):
        for i, mark in enumerate(marks):
            counts[i] += int(np.count_nonzero(codes[start : start + _BLOCK] == mark))
    return counts


def _longest_list(text: bytes) -> int:
    """Roughly the items of the longest list of numbers or pairs, which lies between two quotes."""
    spans = [run.span() for run in islice(re.finditer(rb'[^"]+', text), 2 * MOST_FIELDS)]
    return max((text.count(b",", *span) - text.count(b"[", *span) for span in spans), default=0)


def as_utf8(body: bytes) -> bytes:
    encoding = json.detect_encoding(body)
    try:
        return body if encoding == "utf-8" else body.decode(encoding).encode()
    except UnicodeError:
        raise _malformed(f"it is not valid {encoding.upper()}") from None


def decode(text: bytes, allow: Allow) -> dict[str, object]:
    """The fields of a body in UTF-8. The factors bound each parser's memory from above."""
    objects, lists, values = _count(text, b"{[,")
    brackets, escapes = objects + lists, b"\\" in text
    # One wide character makes a Python string take four bytes for each, beside its UTF-8.
    strings = len(text) * (1 if text.isascii() and not escapes else 5)
    if not (escapes and _ESCAPED_BRACKET.search(text)):
        allow(objects, 3 * len(text) + strings + 40 * values + 80 * brackets)
        if (fields := _decode_flat(text, brackets)) is not None:
            return fields
    (keys,) = _count(text, b":")
    rows = max(objects, _longest_list(text))
    allow(rows, 2 * len(text) + strings + 72 * values + 130 * brackets + 200 * keys)
    return _decode_any(text)
