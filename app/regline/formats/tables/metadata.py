"""What a Parquet or Arrow file says of itself, which polars does not tell before it reads.

Above all, that is how large its columns are once they are decompressed.
"""

import base64
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from regline.formats.tables.reading import unreadable
from regline.formats.text import printable

_DECIMAL = 7
_FATAL_TYPES = {14: "Union", 22: "RunEndEncoded", 25: "ListView", 26: "LargeListView"}
"""Arrow's types, by their tags, at which polars cannot read any column of a file."""
_JOINED = "The body holds several files or streams, one after another. Send them as one table."


@dataclass
class Description:
    names: list[str] = field(default_factory=list)
    """The columns of the Arrow schema, which a Parquet file may lack."""
    foreign: dict[str, str] = field(default_factory=dict)
    """The type of each column that polars can skip, but not read."""
    pandas: bytes = b""
    """The JSON in which pandas describes a frame."""
    int96: set[str] = field(default_factory=set)
    rows: int = 0
    size: Callable[[list[str]], int] = len
    """A bound on the bytes of some columns, once decompressed."""


class _Thrift:
    """Thrift's compact protocol, which holds Parquet's footer."""

    def __init__(self, content: bytes) -> None:
        self.content, self.at = content, 0

    def take(self, count: int) -> bytes:
        self.at += count
        return self.content[self.at - count : self.at]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 127) << shift
            if byte < 128:
                break
        return value

    def leaves(
        self, kind: int, path: tuple[int, ...]
    ) -> Iterator[tuple[tuple[int, ...], int | bytes]]:
        """Each integer and string in a value, with the numbers of the fields that lead to it."""
        if kind in (4, 5, 6):
            yield path, self.varint() >> 1  # no size is negative
        elif kind in (3, 7, 8):
            yield path, self.take(self.varint() if kind == 8 else 8 if kind == 7 else 1)
        elif kind in (9, 10):
            count, item = divmod(self.take(1)[0], 16)
            for _ in range(self.varint() if count == 15 else count):
                yield from self.leaves(max(item, 3), path)  # here a Boolean takes a byte
                self.content[self.at]  # a list that runs past the end is an IndexError
        elif kind == 12:
            field = 0
            while byte := self.take(1)[0]:
                field = field + (byte >> 4) if byte >> 4 else self.varint() >> 1
                yield from self.leaves(byte & 15, (*path, field))
        elif kind not in (1, 2):
            raise ValueError(kind)


class _Flatbuffer(NamedTuple):
    """A table of FlatBuffers, which hold Arrow's metadata."""

    content: bytes
    at: int

    def number(self, code: str, at: int) -> int:
        return int(struct.unpack_from("<" + code, self.content, at)[0])

    def follow(self, at: int) -> _Flatbuffer:
        return _Flatbuffer(self.content, at + self.number("I", at))

    def field(self, index: int) -> int:
        """Where a field is; 0 if it is absent."""
        fields, entry = self.at - self.number("i", self.at), 4 + 2 * index
        offset = self.number("H", fields + entry) if entry < self.number("H", fields) else 0
        return offset and self.at + offset

    def scalar(self, index: int, code: str) -> int:
        return (at := self.field(index)) and self.number(code, at)

    def items(self, index: int, item_bytes: int) -> range:
        """Where the items of a vector are."""
        start = self.follow(self.field(index)).at + 4 if self.field(index) else 0
        return range(start, start and start + item_bytes * self.number("I", start - 4), item_bytes)

    def tables(self, index: int) -> Iterator[_Flatbuffer]:
        return map(self.follow, self.items(index, 4))

    def text(self, index: int) -> bytes:
        found = self.items(index, 1)
        return self.content[found.start : found.stop]


def _message(file: _Flatbuffer, at: int) -> tuple[_Flatbuffer, int]:
    """The message at an offset, and where its body starts."""
    at += 4 * (file.number("i", at) == -1)
    return file.follow(at + 4), at + 4 + file.number("I", at)


def _describe_schema(schema: _Flatbuffer, found: Description) -> None:
    budget = len(schema.content)  # fields that lead back to each other would never end
    for column in schema.tables(1):
        found.names.append(name := column.text(0).decode())
        nested = [column]
        while nested:
            if (budget := budget - 8) < 0:
                raise ValueError(name)
            tag = (each := nested.pop()).scalar(2, "B")
            if tag in _FATAL_TYPES:
                detail = f'Column "{printable(name, 60)}" has the type {_FATAL_TYPES[tag]}, which '
                raise unreadable(f"{detail}keeps the whole file from being read. Leave it out.")
            if tag == _DECIMAL and each.follow(each.field(3)).scalar(2, "i") == 256:
                found.foreign[name] = "Decimal256"
            nested += each.tables(5)
    found.pandas = next((p.text(1) for p in schema.tables(2) if p.text(0) == b"pandas"), b"")


def of_parquet(content: bytes) -> Description:
    if not content.endswith(b"PAR1"):
        raise ValueError("no footer")
    if b"\0PAR1PAR1" in content:
        raise unreadable(_JOINED)
    (length,) = struct.unpack_from("<I", content, len(content) - 8)
    sizes: Counter[str] = Counter()
    found = Description(size=lambda names: sum(sizes[name] for name in names))
    name, is_int96, key = "", False, b""
    for leaf in _Thrift(content[-8 - length : -8]).leaves(12, ()):
        match leaf:
            case (4, 1, 3, 1), physical_type:  # row_groups, columns, meta_data, type
                is_int96 = physical_type == 3
            case (4, 1, 3, 3), bytes(path_in_schema):
                name = path_in_schema.decode()
                found.int96 |= {name} if is_int96 else set()
            case (4, 1, 3, 6), int(total_uncompressed_size):
                sizes[name] += total_uncompressed_size
            case (4, 3), int(num_rows):
                found.rows += num_rows
            case (5, 1), bytes(text):  # key_value_metadata
                key = text
            case (5, 2), bytes(text) if key == b"ARROW:schema":
                message = _message(_Flatbuffer(base64.b64decode(text), 0), 0)[0]
                _describe_schema(message.follow(message.field(2)), found)
    return found


def _messages(content: bytes, found: Description) -> Iterator[tuple[_Flatbuffer, int]]:
    """Those after the schema, which is described."""
    file = _Flatbuffer(content, 0)
    if content.startswith(b"ARROW1"):
        if not content.endswith(b"ARROW1"):
            raise ValueError("no footer")
        start = len(content) - 10 - file.number("I", len(content) - 10)
        footer = file.follow(start)
        _describe_schema(footer.follow(footer.field(1)), found)
        blocks = [
            struct.unpack_from("<QI4xQ", content, at) for i in (2, 3) for at in footer.items(i, 24)
        ]
        # The offsets in the last file's footer fall short of it by the length of the others.
        if start - max(map(sum, blocks), default=0) > 64 and b"ARROW1ARROW1" in content:
            raise unreadable(_JOINED)
        yield from (_message(file, at) for at, _, _ in blocks)
        return
    message, at = _message(file, 0)
    _describe_schema(message.follow(message.field(2)), found)
    while at < len(content) and file.number("I", at + 4):
        message, body = _message(file, at)
        if message.scalar(1, "B") == 1:  # another schema
            raise unreadable(_JOINED)
        yield message, body
        if (at := body + message.scalar(3, "Q")) > len(content):
            raise ValueError("cut short")
    if content[at + 8 :].strip(b"\0\r\n"):
        raise unreadable(_JOINED)


def _decompressed(batch: _Flatbuffer, body: int) -> list[int]:
    """The sizes of a batch's compressed buffers, the largest first. Each starts with its own."""
    buffers = batch.items(2, 16) if batch.field(3) else ()
    filled = [batch.number("Q", at) for at in buffers if batch.number("Q", at + 8)]
    return sorted((max(batch.number("q", body + at), 0) for at in filled), reverse=True)


def of_arrow(content: bytes) -> Description:
    dictionaries: list[int] = []
    batches: list[tuple[list[int], list[int]]] = []

    def size(names: list[str]) -> int:
        """The columns are taken to own the largest buffers: two each, and more for strings."""
        count = len(names)
        return sum(dictionaries) + sum(
            sum(b[: 2 * count + sum(more[:count])]) for b, more in batches
        )

    found = Description(size=size)
    for message, body in _messages(content, found):
        kind, header = message.scalar(1, "B"), message.follow(message.field(2))
        if kind == 2:  # a dictionary
            dictionaries += _decompressed(header.follow(header.field(1)), body)
        elif kind == 3:  # a batch of rows
            found.rows += header.scalar(0, "Q")
            more = sorted((header.number("Q", at) for at in header.items(4, 8)), reverse=True)
            batches.append((_decompressed(header, body), more))
    return found
