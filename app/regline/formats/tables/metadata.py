"""What a Parquet or Arrow file says of its size, which polars does not tell before it reads."""

import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple


class Size(NamedTuple):
    rows: int
    nbytes: int
    """Of the chosen columns, once decompressed."""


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


def parquet_size(content: bytes, names: Collection[str]) -> Size:
    (length,) = struct.unpack_from("<I", content, len(content) - 8)
    wanted, rows, nbytes, chosen = {name.encode() for name in names}, 0, 0, False
    for path, value in _Thrift(content[-8 - length : -8]).leaves(12, ()):
        if path == (4, 1, 3, 3):  # row_groups, columns, meta_data, path_in_schema
            chosen = value in wanted
        elif path == (4, 1, 3, 6) and chosen:  # total_uncompressed_size
            nbytes += int(value)
        elif path == (4, 3):  # num_rows
            rows += int(value)
    return Size(rows, nbytes)


class _Flatbuffer(NamedTuple):
    """A table of FlatBuffers, which hold Arrow's metadata."""

    content: bytes
    at: int

    def number(self, code: str, at: int) -> int:
        return int(struct.unpack_from("<" + code, self.content, at)[0])

    def follow(self, at: int) -> "_Flatbuffer":
        return _Flatbuffer(self.content, at + self.number("I", at))

    def field(self, index: int) -> int:
        """Where a field is; 0 if it is absent."""
        fields, entry = self.at - self.number("i", self.at), 4 + 2 * index
        offset = self.number("H", fields + entry) if entry < self.number("H", fields) else 0
        return offset and self.at + offset

    def scalar(self, index: int, code: str) -> int:
        return (at := self.field(index)) and self.number(code, at)

    def vector(self, index: int, item_bytes: int) -> list[int]:
        """The first eight bytes of each item."""
        if not self.field(index):
            return []
        start = self.follow(self.field(index)).at + 4
        end = start + item_bytes * self.number("I", start - 4)
        return [self.number("Q", at) for at in range(start, end, item_bytes)]


def _message(file: _Flatbuffer, at: int) -> tuple[_Flatbuffer, int]:
    """The message at an offset, and where its body starts."""
    at += 4 * (file.number("i", at) == -1)
    return file.follow(at + 4), at + 4 + file.number("I", at)


def _messages(content: bytes) -> Iterator[tuple[_Flatbuffer, int]]:
    file, at = _Flatbuffer(content, 0), 0
    if content.startswith(b"ARROW1"):
        footer = file.follow(len(content) - 10 - file.number("I", len(content) - 10))
        yield from (_message(file, at) for at in footer.vector(2, 24) + footer.vector(3, 24))
        return
    while at < len(content) and file.number("I", at + 4):
        message, body = _message(file, at)
        yield message, body
        at = body + message.scalar(3, "Q")


def _decompressed(batch: _Flatbuffer, body: int) -> list[int]:
    """The sizes of a batch's compressed buffers, the largest first. Each starts with its own."""
    if not batch.field(3):
        return []
    numbers = batch.vector(2, 16)
    start = batch.follow(batch.field(2)).at + 4
    filled = [at for i, at in enumerate(numbers) if batch.number("Q", start + 16 * i + 8)]
    return sorted((max(batch.number("q", body + at), 0) for at in filled), reverse=True)


def arrow_size(content: bytes, names: Collection[str]) -> Size:
    """The bytes are a bound: the chosen columns are taken to own the largest buffers."""
    rows = nbytes = 0
    for message, body in _messages(content):
        kind, header = message.scalar(1, "B"), message.follow(message.field(2))
        if kind == 2:  # a dictionary
            nbytes += sum(_decompressed(header.follow(header.field(1)), body))
        elif kind == 3:  # a batch of rows, whose strings may have further buffers
            rows += header.scalar(0, "Q")
            buffers = 2 * len(names) + sum(sorted(header.vector(4, 8), reverse=True)[: len(names)])
            nbytes += sum(_decompressed(header, body)[:buffers])
    return Size(rows, nbytes)
