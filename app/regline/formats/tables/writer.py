"""From columns to the bytes of a table."""

import io

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regline.formats.tables.column import TEXT_TYPES
from regline.formats.tables.labels import as_text
from regline.formats.tables.reading import TableFormat

_FORMULA = r"^(?:[\t\r]|\s*[-=+@])"
_NUMBER = r"^[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"


def _series(values: NDArray[np.generic] | pl.Series) -> pl.Series:
    """A column in which whatever is undefined is null."""
    if isinstance(values, pl.Series):
        return values
    if values.dtype.kind == "M":
        return pl.Series(values.astype("M8[us]", copy=False)).dt.replace_time_zone("UTC")
    if values.dtype.kind == "O":
        return pl.Series(values.tolist(), dtype=pl.String)
    finite = np.isfinite(np.asarray(values, np.float64))
    return pl.Series(values).scatter(np.flatnonzero(~finite), None)


def _for_csv(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        zone = "Z" if dtype.time_zone == "UTC" else "%:z"
        return cells.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{zone}")
    if dtype not in (*TEXT_TYPES, pl.Binary, pl.Duration):
        return cells
    text = as_text(cells)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(runs, text).alias(cells.name)


def write(columns: dict[str, NDArray[np.generic] | pl.Series], format: TableFormat) -> bytes:
    frame = pl.DataFrame({name: _series(values) for name, values in columns.items()})
    file = io.BytesIO()
    if format is TableFormat.ARROW:
        # Older readers, pandas' among them, do not know string views.
        frame.write_ipc(file, compat_level=pl.CompatLevel.oldest())
    elif format is TableFormat.PARQUET:
        frame.write_parquet(file, compression="snappy")
    else:
        shown = pl.DataFrame([_for_csv(cells) for cells in frame])
        # A lone null would be an empty line, which readers skip.
        shown.write_csv(file, null_value='""' if frame.width == 1 else "")
    return file.getvalue()
