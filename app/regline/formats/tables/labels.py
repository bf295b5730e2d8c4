"""A column of labels, numbered in order of first appearance."""

from collections.abc import Iterator, Sequence
from typing import overload

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Indices
from regline.estimation.sample import Labels
from regline.formats.tables.column import TEXT_TYPES


class Keys(Sequence[str]):
    """The distinct labels. They become Python strings only when they are asked for."""

    def __init__(self, typed: pl.Series) -> None:
        self.typed = typed
        self.texts = typed.cast(pl.String).fill_null("")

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
        return int(self.texts.str.len_chars().to_numpy().max(initial=0))


def _blank_as_null(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    if cells.dtype in TEXT_TYPES:
        label = pl.first()
        return cells.to_frame().select(pl.when(label.cast(pl.String) != "").then(label)).to_series()
    return cells


def _first_rows(frame: pl.DataFrame) -> Indices:
    """For each row, the first that has its label."""
    labels = frame["label"]
    if (
        labels.dtype.is_integer()
        and labels.dtype not in (pl.Int128, pl.UInt128)
        and not labels.null_count()
        and len(labels)
    ):
        numbers = labels.to_numpy()
        if (span := int(numbers.max()) - int(numbers.min())) < min(
            4 * len(labels), np.iinfo(numbers.dtype).max
        ):
            # Numbers that lie close together are their own places, and need no hashing.
            places, firsts = (numbers - numbers.min()).astype(np.intp), np.empty(span + 1, np.intp)
            firsts[places[::-1]] = np.arange(len(places))[::-1]
            return np.asarray(firsts[places], np.intp)
    hashed: Indices = frame.select(pl.col("row").first().over("label")).to_series().to_numpy()
    return hashed


def read(cells: pl.Series) -> tuple[Labels, Keys]:
    frame = _blank_as_null(cells).to_frame("label").with_row_index("row")
    firsts = _first_rows(frame)
    new = np.flatnonzero(firsts == frame["row"].to_numpy())
    code_of_first = np.empty(len(firsts), np.intp)
    code_of_first[new] = np.arange(len(new))
    keys = Keys(frame["label"].gather(new))
    blank = keys.typed.is_null().arg_max() if keys.typed.null_count() else None
    return Labels(code_of_first[firsts], keys, -1 if blank is None else blank), keys
