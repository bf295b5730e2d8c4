"""A long body whose lists are parsed a piece at a time, in the memory of one piece.

A parser takes 24 bytes or more for the shortest value. msgspec finds where each field lies and
builds nothing. It also confirms each cut, since what precedes a comma is a whole list only if that
comma parts two items.
"""

import re
from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np

from regline.estimation.core.arithmetic import Array
from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.json import decoding
from regline.formats.json.decoding import LONGEST_NESTED, MOST_FIELDS, JsonList, malformed

PIECE_BYTES = 1 << 18
_OVERSIZE = 4
_NOT_FINITE = re.compile(rb"-?Infinity|NaN")
_FIRST_BYTE = re.compile(rb"\s*(.)", re.DOTALL)
_CUTS = {
    opening: re.compile(rb"\%c\s*," % end) for opening, end in zip(b'[{"', b']}"', strict=True)
}
_ANY_CUT = re.compile(b",")


class _Name:
    """Equal to no other, so that a name which is sent twice is seen twice."""

    def __init__(self, text: str) -> None:
        self.text = text


def _raw_fields(text: bytes) -> dict[_Name, msgspec.Raw]:
    seen: set[str] = set()

    def name(_: type, key: str) -> _Name:
        if key in seen:
            raise malformed(f'duplicate key "{key[:100]}"')
        if len(seen) == MOST_FIELDS:
            detail = f"The body has over {MOST_FIELDS} fields. Leave out those that are unknown."
            raise Refusal(ErrorCode.INVALID_REQUEST, detail)
        seen.add(key)
        return _Name(key)

    return msgspec.json.decode(text, type=dict[_Name, msgspec.Raw], dec_hook=name)


def _listed(items: memoryview) -> bytes:
    return b"".join((b"[", items, b"]"))


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


def _plain(raw: msgspec.Raw) -> object:
    """As Python's own. A list or an object too long to be valid is left to fail as it is."""
    if len(raw) > LONGEST_NESTED and memoryview(raw)[0] in b"[{":
        return raw
    return decoding.parse_in_general(bytes(raw))


class LongList:
    """A list in a long body. Its methods do what those of a `JsonList` do."""

    def __init__(self, raw: msgspec.Raw, before_converting_all: Callable[[bytes], None]) -> None:
        self._items, self._before_converting_all = memoryview(raw)[1:-1], before_converting_all

    def _texts(self) -> Iterator[bytes]:
        """Lists that hold all of the items between them."""
        items, start = self._items, 0
        while first := _FIRST_BYTE.match(items, start):
            cuts, at, misses = _CUTS.get(first[1][0], _ANY_CUT), start + PIECE_BYTES, 0
            while cut := cuts.search(items, at):
                if _is_json(text := _listed(items[start : cut.end() - 1])):
                    break
                at, misses = cut.end() + (1 << misses) - 1, misses + 1
            else:
                yield _listed(items[start:])
                return
            yield text
            start = cut.end()

    def _pieces(self) -> Iterator[JsonList | list[object]]:
        for text in self._texts():
            if len(text) > _OVERSIZE * PIECE_BYTES:  # it may have one huge item
                self._before_converting_all(text)
                yield list(map(_plain, msgspec.json.decode(text, type=list[msgspec.Raw])))
            else:
                yield decoding.parse_list(text)

    def is_longer_than(self, most: int) -> bool:
        commas = decoding.count(self._items, lambda codes: codes == ord(","))
        return commas >= most and sum(map(len, self._pieces())) > most

    def numbers(self, shape: int | Sequence[str] | None = None) -> Array | None:
        found = []
        for piece in self._pieces():
            if isinstance(piece, list) or (numbers := piece.numbers(shape)) is None:
                return None
            found.append(numbers.T)
        return np.concatenate(found, axis=-1).T

    def batches(self) -> Iterator[list[object]]:
        for piece in self._pieces():
            yield from [piece] if isinstance(piece, list) else piece.batches()


def decode(text: bytes, before_converting_all: Callable[[bytes], None]) -> dict[str, object]:
    try:
        try:
            fields = _raw_fields(text)
        except msgspec.DecodeError:
            if not _NOT_FINITE.search(text):
                raise
            # These pass as a number that is too large, for the model to refuse by position.
            fields = _raw_fields(_NOT_FINITE.sub(b" 1e999", text))
    except msgspec.ValidationError:
        raise decoding.not_an_object() from None
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise malformed(str(error).removeprefix("JSON is malformed: ")) from None
    return {
        name.text: LongList(raw, before_converting_all)
        if len(raw) > 2 and memoryview(raw)[0] == ord("[")
        else _plain(raw)
        for name, raw in fields.items()
    }
