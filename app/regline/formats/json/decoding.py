"""From the bytes of a JSON body to its fields, with each list left unconverted until it is wanted.

This decides nothing about what is valid, and knows no field. simdjson only saves making a Python
object of every item: what it cannot read goes to the general parser, with the same result.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from typing import cast

import jiter
import numpy as np
from numpy.typing import NDArray

from regline.estimation.core.arithmetic import Array, Flags
from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.errors import BodyCode

try:
    import simdjson
except ImportError:  # it has no wheel for Python 3.14 and later
    simdjson = None  # type: ignore[assignment]

MOST_FIELDS = 100
_BATCH, _COUNTED = 4096, 1 << 18
LONGEST_NESTED = 100_000
"""In bytes. No field takes a list or an object within a list that comes near this."""


def malformed(cause: str) -> Refusal:
    cure = "A CSV file goes to /v1/fit/csv or /v1/sample/csv."
    return Refusal(BodyCode.MALFORMED_BODY, f"The body cannot be read as JSON: {cause}. {cure}")


def parse_in_general(text: bytes) -> object:
    try:
        # NaN and Infinity pass, for the model to refuse by position.
        return jiter.from_json(text, catch_duplicate_keys=True)
    except ValueError as error:
        raise malformed(str(error)[:200]) from None


def _text_of(value: "simdjson.Array | simdjson.Object") -> bytes:
    return cast(bytes, value.mini)


def _plain(value: object) -> object:
    """A parsed value as Python's own. One too long to be valid is left to fail as it is."""
    if not isinstance(value, simdjson.Array | simdjson.Object) or len(value) > LONGEST_NESTED:
        return value
    text = _text_of(value)
    return parse_in_general(text) if len(text) <= LONGEST_NESTED else value


def count(text: bytes | memoryview, test: Callable[[NDArray[np.uint8]], Flags]) -> int:
    """The bytes that pass a test."""
    codes = np.frombuffer(text, np.uint8)
    pieces = (codes[start : start + _COUNTED] for start in range(0, len(codes), _COUNTED))
    return sum(int(np.count_nonzero(test(piece))) for piece in pieces)


def _exceeds(text: bytes, mark: bytes, limit: int) -> bool:
    """Whether a byte occurs more than `limit` times."""
    if limit > MOST_FIELDS:
        return count(text, lambda codes: codes == mark[0]) > limit
    found = -1  # for a rare byte, `find` is far quicker than counting
    return all((found := text.find(mark, found + 1)) >= 0 for _ in range(limit + 1))


class _Nesting:
    """Whether anything lies deeper than the items of a body's lists, going by its brackets.

    simdjson flattens nested lists in silence, and converts an item whole however deep it is.
    """

    def __init__(self, text: bytes, objects: int = 1) -> None:
        self.text = text
        self.lists, self.objects = 0, objects

    def count(self, text: bytes) -> None:
        self.lists += text.count(b"[")
        self.objects += text.count(b"{")

    @cached_property
    def has_hidden_lists(self) -> bool:
        return _exceeds(self.text, b"[", self.lists)

    @cached_property
    def has_hidden_items(self) -> bool:
        return self.has_hidden_lists or _exceeds(self.text, b"{", self.objects)


class JsonList:
    """A list in a body."""

    def __init__(self, items: "simdjson.Array", nesting: _Nesting) -> None:
        self._items, self._nesting = items, nesting
        self._kind = type(next(iter(items), None))
        self._widths: set[int] = set()
        """The lengths of its items, where all are lists or all are objects."""
        nesting.lists += 1
        if self._kind in (simdjson.Array, simdjson.Object):
            self._measure()

    def _measure(self) -> None:
        try:
            self._widths = set(map(self._kind.__len__, self._items))  # type: ignore[arg-type, union-attr]
        except TypeError:
            return
        if self._kind is simdjson.Array:
            self._nesting.lists += len(self)
        else:
            self._nesting.objects += len(self)

    def __len__(self) -> int:
        return len(self._items)

    def is_longer_than(self, most: int) -> bool:
        return len(self._items) > most

    def numbers(self, shape: int | Sequence[str] | None = None) -> Array | None:
        """As an array, if the items are finite numbers; or, by `shape`, lists of so many, or
        objects of them with just those keys. Else None."""
        width = len(shape) if isinstance(shape, Sequence) else shape
        if self._widths != ({width} if width else set()) or self._nesting.has_hidden_lists:
            return None
        try:
            if isinstance(shape, Sequence):
                numbers = np.concatenate(list(self._values(shape)))
            else:
                numbers = np.frombuffer(self._items.as_buffer(of_type="d"))
        except (KeyError, TypeError, ValueError):
            return None
        return numbers.reshape(-1, width) if width else numbers

    def _values(self, keys: Sequence[str]) -> Iterator[Array]:
        objects = cast("Iterable[simdjson.Object]", self._items)
        values = chain.from_iterable(map(itemgetter(*keys), objects))
        while batch := list(islice(values, _BATCH)):
            if not set(map(type, batch)) <= {float, int}:
                raise TypeError
            yield np.array(batch, np.float64)

    def starts_with_text(self) -> bool:
        """And holds no list or object."""
        return self._kind is str and not self._nesting.has_hidden_items

    def __iter__(self) -> Iterator[object]:
        return iter(self._items)

    def text(self) -> bytes:
        return _text_of(self._items)

    def batches(self) -> Iterator[list[object]]:
        """The items as Python's own, a few at a time, so that a bad one stops the work."""
        shallow = not self._nesting.has_hidden_items and max(self._widths, default=0) <= MOST_FIELDS
        items = iter(self)
        while batch := list(islice(items, _BATCH)):
            if not shallow:
                batch = list(map(_plain, batch))
            yield self._records(batch) if shallow and self._widths else batch

    def _records(self, batch: list[object]) -> list[object]:
        if self._kind is simdjson.Array:
            return list(map(simdjson.Array.as_list, cast("list[simdjson.Array]", batch)))
        objects = cast("list[simdjson.Object]", batch)
        records = list(map(simdjson.Object.as_dict, objects))
        # A repeated key makes a dict shorter than its object. The general parser names it.
        sent = len(batch) * max(self._widths) if len(self._widths) == 1 else sum(map(len, objects))
        return [*records] if sum(map(len, records)) == sent else list(map(_plain, batch))


def _simdjson_document(text: bytes) -> object:
    try:
        return simdjson and simdjson.Parser().parse(text)
    except (ValueError, RuntimeError, MemoryError):
        # Not JSON; a number that is no double or int64; or a cap on the address space, of which
        # simdjson reserves many times the body.
        return None


def parse_list(text: bytes) -> JsonList | list[object]:
    if (items := _simdjson_document(text)) is None:
        return cast(list[object], parse_in_general(text))
    return JsonList(cast(simdjson.Array, items), _Nesting(text, objects=0))


def decode_quickly(text: bytes) -> dict[str, object] | None:
    """The body's fields; None where simdjson cannot give them."""
    if (document := _simdjson_document(text)) is None:
        return None
    if not isinstance(document, simdjson.Object) or len(document) > MOST_FIELDS:
        return None
    fields: dict[str, object] = {}
    nesting = _Nesting(text)
    for name in document:
        if name in fields or "\0" in name:  # sent twice, or a key that simdjson would cut short
            return None
        value: object = document[name]
        if isinstance(value, simdjson.Array):
            value = JsonList(value, nesting)
        elif isinstance(value, simdjson.Object):
            nesting.count(_text_of(value))
            value = _plain(value)
        fields[name] = value
    return fields


def as_utf8(body: bytes) -> bytes:
    encoding = json.detect_encoding(body)
    try:
        return body if encoding == "utf-8" else body.decode(encoding).encode()
    except UnicodeError:
        raise malformed(f"it is not valid {encoding.upper()}") from None


def not_an_object() -> Refusal:
    detail = 'The body must be a JSON object, such as {"x": [1, 2, 3], "y": [2, 4, 7]}.'
    return Refusal(ErrorCode.INVALID_REQUEST, detail, ())


def decode_in_general(text: bytes) -> dict[str, object]:
    if not isinstance(document := parse_in_general(text), dict):
        raise not_an_object()
    # Past this many, some of those kept are unknown too, and the model need not list them all.
    return dict(islice(document.items(), MOST_FIELDS))
