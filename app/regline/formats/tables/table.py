"""A file's cells, as text, and the way back from a cell to its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from regline.estimation.errors import Refusal
from regline.formats.errors import BodyCode
from regline.formats.options import TooManyRows, printable, unreadable
from regline.formats.tables.layout import MISSING, TOTAL_LABEL, Layout, swallows_rows

_SHORT, _BATCH = 150, 50_000


@dataclass(eq=False)
class Column:
    name: str
    cells: pl.Series
    layout: Layout

    def present(self) -> pl.Series:
        """The cells without their padding, and null where they say that they are missing."""
        cells = self.cells.str.strip_chars()
        missing = cells.is_in(MISSING)
        return cells.set(missing, None) if missing.any() else cells

    def refusal(self, row: int, cause: str, code: str = BodyCode.UNREADABLE_TABLE) -> Refusal:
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


def _too_wide(line: int, cells: int, width: int) -> Refusal:
    return unreadable(
        f"line {line} has {cells} cells, but the table has {width} columns. Put quotes around any "
        "cell that holds the separator."
    )


def _regular(layout: Layout) -> Iterator[list[str]]:
    """Each row's cells, as many as the header's."""
    width, widest = len(layout.header), 0
    named = layout.named_width()
    for row in layout.rows():
        # Some exports end each row of data with a separator, and the first row shows that.
        widest = widest or max(len(row.cells), width)
        if len(row.cells) > width and any(
            row.cells[named if len(row.cells) == widest else named - 1 :]
        ):
            raise _too_wide(row.line, len(row.cells), width)
        if row.next_line > row.line + 1 and swallows_rows(row, layout.separator, width):
            raise unreadable(
                f"line {row.line}: a quote opens a cell that takes in the rows below it. Remove "
                "the quote, or double it."
            )
        yield (row.cells + [""] * width)[:width]


def _split_by_record(layout: Layout, schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    """Slower by the row than polars, but quicker to start, and it names a line that is at fault."""
    rows, frames = _regular(layout), []
    while batch := list(islice(rows, _BATCH)):
        frames.append(
            pl.DataFrame(dict(zip(schema, zip(*batch, strict=True), strict=True)), schema)
        )
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema)


def _split_at_once(
    body: bytes, lines: int, layout: Layout, schema: dict[str, type[pl.String]]
) -> pl.DataFrame | None:
    """None unless each line is one regular record."""
    try:
        frame = pl.read_csv(
            body,
            has_header=False,
            separator=layout.separator,
            schema=schema,
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:  # a quote inside a bare cell, or a long row
        return None
    if len(frame) != lines + (not body.endswith(b"\n")):
        return None
    first = pl.first()
    visible = (
        (first.null_count() == 0) & (first.min() > pl.lit("!")) & (first.max() < pl.lit("\x7f"))
    )
    if not frame.select(visible).item():
        # Some row does not start with a visible character, so it may be empty.
        frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False))
    return frame


def _refuse_spilt_thousands(layout: Layout, columns: list[Column]) -> None:
    """An unquoted 1,200 can spill its 200 into an unnamed column at the end."""
    named = layout.named_width()
    if named < len(columns) and layout.separator == ",":
        spilt = columns[named].cells.str.contains(r"^\d{3}(\.\d+)?$").arg_true()
        if len(spilt):
            raise _too_wide(layout.line_of(spilt[0]), named + 1, named)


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
    frame = _split_at_once(body, lines, layout, schema) if lines > _SHORT else None
    if frame is None:
        frame = _split_by_record(layout, schema)
    if len(frame) > max_rows:
        raise TooManyRows
    columns = [
        Column(name, cells, layout) for name, cells in zip(layout.header, frame, strict=True)
    ]
    _refuse_spilt_thousands(layout, columns)
    return columns
