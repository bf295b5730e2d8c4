"""A column of labels, numbered in order of first appearance."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import cast, overload

import numpy as np
import polars as pl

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


def read(cells: Cells) -> tuple[Labels, Keys]:
    labels = _blank_as_null(pl.concat(cells))
    distinct = labels.unique(maintain_order=True)
    keys = Keys(distinct)
    texts = labels.cast(pl.String).fill_null("")
    codes = texts.cast(pl.Enum(keys.texts)).to_physical().to_numpy().astype(np.intp)
    blank = distinct.is_null().arg_max() if distinct.null_count() else None
    return Labels(codes, keys, -1 if blank is None else blank), keys


def continued(start: Labels, batches: Iterable[Sequence[str]]) -> Labels:
    """Some labels, and more of the same column."""
    so_far = np.array(start.keys, object)[start.codes].tolist()
    return read(Cells.of_texts(chain([so_far], batches)))[0]
