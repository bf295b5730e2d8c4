"""A column in pieces, so that work on its text takes the memory of one piece."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

PIECE_ROWS = 1 << 18
MOST_UNPACKED = 100_000

_Item = TypeVar("_Item", bound=np.generic)


class _Piece(NamedTuple):
    size: int
    load: Callable[[], pl.Series]

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        return cls(len(cells), lambda: cells)

    @classmethod
    def packed(cls, cells: pl.Series) -> Self:
        cells.to_frame("cells").write_ipc_stream(file := io.BytesIO(), compression="lz4")
        packed = file.getvalue()
        return cls(len(cells), lambda: pl.read_ipc_stream(packed).to_series())


class Cells:
    """It has at least one piece, and all pieces have one type."""

    def __init__(self, dtype: pl.DataType, pieces: Iterable[_Piece] = ()) -> None:
        self.dtype, self._pieces = dtype, list(pieces)

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        if len(cells) <= PIECE_ROWS:
            return cls(cells.dtype, [_Piece.of(cells)])
        starts = range(0, len(cells), PIECE_ROWS)
        return cls(cells.dtype, (_Piece.of(cells.slice(start, PIECE_ROWS)) for start in starts))

    @classmethod
    def of_texts(cls, batches: Iterable[Sequence[object]]) -> Self:
        """Of strings and None."""
        cells, count = cls.of(pl.Series(dtype=pl.String)), 0
        for batch in batches:
            count += len(batch)
            cells.append(pl.Series(batch, dtype=pl.String), packed=count > MOST_UNPACKED)
        return cells

    def append(self, cells: pl.Series, *, packed: bool) -> None:
        """Polars takes 16 bytes for the shortest text, so many short cells are best packed."""
        self._pieces += [_Piece.packed(cells)] if packed else self.of(cells)._pieces

    def __len__(self) -> int:
        return sum(piece.size for piece in self._pieces)

    def __iter__(self) -> Iterator[pl.Series]:
        return (piece.load() for piece in self._pieces)

    def map(self, function: Callable[[pl.Series], pl.Series]) -> "Cells":
        """For a function that works cell by cell, and keeps the type."""
        if len(self._pieces) == 1:
            return self.of(function(self._pieces[0].load()))
        mapped = (_Piece(size, partial(_mapped, function, load)) for size, load in self._pieces)
        return Cells(self.dtype, mapped)

    def array(self, function: Callable[[pl.Series], NDArray[_Item]]) -> NDArray[_Item]:
        """A function's value for each cell."""
        pieces = map(function, self)
        first = next(pieces)
        if len(self._pieces) == 1:
            return first
        values, end = np.empty(len(self), first.dtype), len(first)
        values[:end] = first
        for piece in pieces:
            values[end : (end := end + len(piece))] = piece
        return values

    def matches(self, pattern: str) -> NDArray[np.bool_]:
        """Which cells hold a regular expression. A null does not."""
        return self.array(lambda cells: cells.str.contains(pattern).fill_null(False).to_numpy())

    def text(self, row: int) -> str:
        """That of one cell; empty for a null."""
        for size, load in self._pieces:
            if row < size:
                return load().slice(row, 1).cast(pl.String).item() or ""
            row -= size
        raise IndexError(row)

    def first_present(self, count: int) -> list[str]:
        found: list[str] = []
        for piece in self:
            if len(found := found + piece.drop_nulls().head(count).to_list()) >= count:
                break
        return found[:count]


def _mapped(function: Callable[[pl.Series], pl.Series], load: Callable[[], pl.Series]) -> pl.Series:
    return function(load())
