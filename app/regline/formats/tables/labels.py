"""A column of labels, numbered in order of first appearance."""

import numpy as np
import polars as pl

from regline.estimation.sample import Labels

_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def as_text(cells: pl.Series) -> pl.Series:
    """Bytes are given in hexadecimal, and sixteen of them as a UUID."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
    return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)


def read(cells: pl.Series) -> tuple[Labels, pl.Series]:
    """The labels, and their keys in the file's own type. The blank label's is null."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).replace(0, 0)  # -0.0 is the label 0.0
    texts = as_text(cells).fill_null("")
    firsts = texts.arg_unique()
    keys = texts.gather(firsts)
    codes = texts.cast(pl.Enum(keys)).to_physical().to_numpy().astype(np.intp)
    blank = keys.index_of("")
    typed = cells.gather(firsts if blank is None else firsts.scatter(blank, None))
    return Labels(codes, keys.to_list(), -1 if blank is None else blank), typed
