"""A file's cells, as text, and the way back from a cell to its line."""

from dataclasses import dataclass
from itertools import islice

import polars as pl

from app.estimation.records import ErrorCode, Refusal
from app.formats.layout import MISSING, Layout
from app.formats.options import TooManyRows, printable, unreadable

_SPELLINGS = sorted({*MISSING, *map(str.upper, MISSING), *map(str.title, MISSING), "NaN"})
_BATCH = 50_000


@dataclass
class Column:
    name: str
    cells: pl.Series
    layout: Layout

    def present(self) -> pl.Series:
        """The cells without their padding, and null where they say that they are missing."""
        cell = pl.first().str.strip_chars()
        return self.cells.to_frame().select(pl.when(~cell.is_in(_SPELLINGS)).then(cell)).to_series()

    def refusal(
        self, row: int, cause: str, code: ErrorCode = ErrorCode.UNREADABLE_TABLE
    ) -> Refusal:
        place = f'line {self.layout.line_of(row)}, column "{printable(self.name, 60)}"'
        cell = printable((self.cells[row] or "").strip(), 40)
        return Refusal(code, f'{place}: "{cell}" {cause}')


def first_unread(cells: pl.Series, values: pl.Series) -> int | None:
    """The first row that has a cell but got no value from it."""
    if values.null_count() == cells.null_count():
        return None
    return (values.is_null() & cells.is_not_null()).arg_max()


def _split_irregular(layout: Layout, schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    """For what polars will not split: a quote inside a bare cell, or a row that is too long."""
    width = len(layout.header)
    named = max(i for i, name in enumerate(layout.header, 1) if name)
    rows, frames = layout.rows(), [pl.DataFrame(schema=schema)]
    while batch := list(islice(rows, _BATCH)):
        for row in batch:
            if len(row.cells) > width and any(row.cells[named:]):
                raise unreadable(
                    f"line {row.line} has {len(row.cells)} cells, but the table has {width} "
                    "columns. Put quotes around any cell that holds the separator."
                )
        padded = [(row.cells + [""] * width)[:width] for row in batch]
        frames.append(pl.DataFrame(padded, schema, orient="row"))
    return pl.concat(frames)


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    first = frame.to_series()
    if not first.null_count() and (first.min() or "") > "!" and str(first.max()) < "\x7f":  # type: ignore[operator]
        return frame  # every row starts with a visible character
    return frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False))


def split(layout: Layout, body: bytes, max_rows: int) -> list[Column]:
    """The columns of the rows that are not empty."""
    width, lines = len(layout.header), body.count(b"\n")
    # Empty lines and quoted line breaks are not rows, so the exact count comes later.
    if lines > 2 * max_rows + 100:
        raise TooManyRows
    if width * lines > 4 * len(body) + 1_000_000:
        raise unreadable(f"Most rows have far fewer cells than the header's {width}.")
    schema = {str(i): pl.String for i in range(width)}
    try:
        frame = pl.read_csv(
            body,
            has_header=False,
            separator=layout.separator,
            schema=schema,
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        frame = _split_irregular(layout, schema)
    frame = _without_empty_rows(frame)
    if len(frame) > max_rows:
        raise TooManyRows
    return [Column(name, cells, layout) for name, cells in zip(layout.header, frame, strict=True)]
