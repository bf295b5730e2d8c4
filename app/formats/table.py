"""A file's cells, as text, and the way back from a cell to its line."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from app.estimation.records import ErrorCode, Refusal
from app.formats.layout import MISSING, TOTAL_LABEL, Layout
from app.formats.options import TooManyRows, printable, unreadable

_SPELLINGS = sorted({*MISSING, *map(str.upper, MISSING), *map(str.title, MISSING), "NaN"})
_SHORT, _BATCH = 150, 50_000


@dataclass
class Column:
    name: str
    cells: pl.Series
    layout: Layout

    def present(self) -> pl.Series:
        """The cells without their padding, and null where they say that they are missing."""
        cells = self.cells.str.strip_chars()
        missing = cells.is_in(_SPELLINGS)
        return cells.set(missing, None) if missing.any() else cells

    def refusal(
        self, row: int, cause: str, code: ErrorCode = ErrorCode.UNREADABLE_TABLE
    ) -> Refusal:
        place = f'line {self.layout.line_of(row)}, column "{printable(self.name, 60)}"'
        cell = printable((self.cells[row] or "").strip(), 40)
        if re.match(TOTAL_LABEL, cell):
            cause = "marks a totals row, which is not an observation. Delete the line."
        return Refusal(code, f'{place}: "{cell}" {cause}')


def first_unread(cells: pl.Series, values: pl.Series) -> int | None:
    """The first row that has a cell but got no value from it."""
    if values.null_count() == cells.null_count():
        return None
    return (values.is_null() & cells.is_not_null()).arg_max()


def _split_by_record(layout: Layout, schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    """Slower by the row than polars, but quicker to start, and it names a line that is at fault."""
    width = len(layout.header)
    named = max(i for i, name in enumerate(layout.header, 1) if name)
    rows, frames = layout.rows(), []
    while batch := list(islice(rows, _BATCH)):
        for row in batch:
            if len(row.cells) > width and any(row.cells[named:]):
                raise unreadable(
                    f"line {row.line} has {len(row.cells)} cells, but the table has {width} "
                    "columns. Put quotes around any cell that holds the separator."
                )
        padded = ((row.cells + [""] * width)[:width] for row in batch)
        frames.append(
            pl.DataFrame(dict(zip(schema, zip(*padded, strict=True), strict=True)), schema)
        )
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema)


def _split_at_once(body: bytes, separator: str, schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    frame = pl.read_csv(
        body, has_header=False, separator=separator, schema=schema, missing_columns="insert"
    )
    first = frame.to_series()
    if first.null_count() or not "!" < str(first.min()) <= str(first.max()) < "\x7f":
        # Some row does not start with a visible character, so it may be empty.
        frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False))
    return frame


def split(layout: Layout, body: bytes, max_rows: int) -> list[Column]:
    """The columns of the rows that are not empty."""
    width = len(layout.header)
    lines = int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")))
    # Empty lines and quoted line breaks are not rows, so the exact count comes later.
    if lines > 2 * max_rows + 100:
        raise TooManyRows
    if width * lines > 4 * len(body) + 1_000_000:
        raise unreadable(f"Most rows have far fewer cells than the header's {width}.")
    schema = {str(i): pl.String for i in range(width)}
    frame = None
    if lines > _SHORT:
        with suppress(pl.exceptions.PolarsError):  # a quote inside a bare cell, or a long row
            frame = _split_at_once(body, layout.separator, schema)
    if frame is None:
        frame = _split_by_record(layout, schema)
    if len(frame) > max_rows:
        raise TooManyRows
    return [Column(name, cells, layout) for name, cells in zip(layout.header, frame, strict=True)]
