"""A column of labels, numbered in order of first appearance."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from typing import cast, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regline.estimation.core import lazy
from regline.estimation.core.arithmetic import Indices
from regline.estimation.core.layout import Layout, Parts
from regline.estimation.sample import Labels
from regline.formats.tables.cells import Cells
from regline.formats.tables.column import TEXT_TYPES


class Keys(Sequence[str]):
    """The distinct labels. They become Python strings only when they are asked for."""

    def __init__(self, typed: pl.Series) -> None:
        self.typed = typed
        texts = typed.cast(pl.String)
        self.texts = texts.fill_null("") if texts.null_count() else texts

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        return self.texts[index].to_list() if isinstance(index, slice) else self.texts[int(index)]

    def longest(self) -> int:
        return cast(int | None, self.texts.str.len_chars().max()) or 0


def _blank_as_null(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    if cells.dtype in TEXT_TYPES:
        label = pl.first()
        return cells.to_frame().select(pl.when(label.cast(pl.String) != "").then(label)).to_series()
    return cells


def _first_rows(labels: pl.Series) -> Indices:
    """For each row, the first that has its label."""
    small = labels.dtype.is_integer() and labels.dtype not in (pl.Int128, pl.UInt128)
    if small and not labels.null_count():
        numbers = labels.to_numpy()
        span = int(numbers.max()) - int(numbers.min())
        if span < min(4 * len(labels), np.iinfo(numbers.dtype).max):
            # Numbers that lie close together are their own places, and need no hashing.
            places, firsts = (numbers - numbers.min()).astype(np.intp), np.empty(span + 1, np.intp)
            firsts[places[::-1]] = np.arange(len(places))[::-1]
            return np.asarray(firsts[places], np.intp)
    for seed in count():  # a second only where two labels share a hash
        firsts = _first_of_equals(labels.hash(seed).to_numpy())
        if all(
            labels[rows].eq_missing(labels.gather(firsts[rows])).all()
            for rows in lazy.spans(len(labels))
        ):
            break
    return firsts


def _first_of_equals(hashes: NDArray[np.uint64]) -> Indices:
    """By sorting, since polars' own grouping takes 170 bytes for each distinct label."""
    order = np.argsort(lazy.long(hashes))
    ordered = lazy.take(hashes, order)
    equals = Parts.starting_at(ordered != lazy.previous(ordered), Layout(len(order)))
    assert equals.starts is not None
    firsts = np.empty_like(order)
    lazy.put(firsts, order, lazy.take(np.minimum.reduceat(order, equals.starts), equals.codes))
    return firsts


def _number(labels: pl.Series) -> tuple[NDArray[np.int32], pl.Series]:
    """Each label's position among the distinct ones, and those."""
    if labels.is_empty():
        return np.empty(0, np.int32), labels
    firsts = _first_rows(labels)
    new = np.asarray(firsts == lazy.from_rows(len(firsts), np.asarray))
    codes = np.asarray(lazy.take(np.cumsum(new, dtype=np.int32), firsts) - 1)
    return codes, labels if new.all() else labels.filter(new)


def read(cells: Cells) -> tuple[Labels, Keys]:
    """Each piece is numbered alone, and then the distinct labels of all pieces are."""
    found: list[pl.Series] = []
    before = 0

    def number_piece(piece: pl.Series) -> NDArray[np.int32]:
        nonlocal before
        codes, distinct = _number(_blank_as_null(piece))
        found.append(distinct)
        before += len(distinct)
        return codes + (before - len(distinct))

    codes, distinct = cells.array(number_piece), pl.concat(found, rechunk=False)
    if len(found) > 1:
        merged, distinct = _number(distinct)
        for rows in lazy.spans(len(codes)):
            codes[rows] = merged.take(codes[rows])
    keys = Keys(distinct)
    blank = distinct.is_null().arg_max() if distinct.null_count() else None
    return Labels(cast(Indices, codes), keys, -1 if blank is None else blank), keys


def continued(start: Labels, batches: Iterable[Sequence[str]]) -> Labels:
    """Some labels, and more of the same column."""
    keys = np.array(start.keys, object)
    so_far = (keys[start.codes[rows]].tolist() for rows in lazy.spans(len(start)))
    return read(Cells.of_texts(chain(so_far, batches)))[0]
