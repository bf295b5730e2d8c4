"""The chosen columns of a text file, and the line of each row. No other column is built.

Records are split one by one, which can name any line that is at fault. A long file in which
every line is one regular record gives the same cells more quickly through polars.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from regline.estimation.errors import Refusal
from regline.formats.tables import looks, records
from regline.formats.tables.column import MISSING, Lines
from regline.formats.tables.layout import Layout
from regline.formats.tables.reading import Allow, unreadable
from regline.formats.tables.records import BLANKS, Row

SHORT_BYTES = 6000
_WIDEST = 250
_BATCH_ROWS, _BATCH_CELLS, _TAIL = 2000, 100_000, 12
_REMARK = re.compile(r"[-\d.,*#]+ {2,}[A-Za-z]{4}\D*")
_FAILURES = (pl.exceptions.PolarsError, OSError)


class Split(NamedTuple):
    columns: dict[int, pl.Series]
    lines: Lines
    tail: list[list[str]]
    """All the cells of the last few rows."""


def misshapen(line: int, cells: int, width: int) -> Refusal:
    cure = "Put quotes around any cell that holds the separator"
    if cells < width:
        cure = "Mark each missing value, as with NA"
    return unreadable(
        f"line {line} has {cells} cells, but the table has {width} columns. {cure} or, if this is "
        "not the table, give separator, header or lines.",
        *("lines", "separator", "header"),
        line=line,
    )


def _shape(layout: Layout) -> tuple[int, int, int]:
    """The columns, those up to the last name, and the cells of a row that ends with separators
    as the first one does."""
    width = len(layout.header)
    widest = max(width, len(layout.head[0].cells)) if layout.head else width
    return width, looks.width(layout.header) or width, widest


def _swallows_rows(row: Row, separator: str, width: int) -> bool:
    """Whether a quoted cell holds whole rows of data, as between two ditto marks."""
    lines = (line for cell in row.cells if "\n" in cell for line in cell.split("\n", 100))
    inner = (line.split(separator, 100) for line in lines)
    return any(len(cells) >= min(width - 1, 100) and looks.is_data(cells) for cells in inner)


def _is_note(row: Row, first: int, strict: bool) -> bool:
    """Of a row that starts with #. One with values may be struck out, or be labelled #1."""
    if not looks.is_data(looks.uncommented(row.cells)):
        return True
    if strict:
        around = f"{first}-{row.line - 1}," * (row.line > first) + f"{row.line + 1}-"
        raise unreadable(
            f"line {row.line} starts with #, but holds values, so it may be a row that was "
            f"commented out. Give lines={first}- to keep it, or lines={around} to leave it out.",
            "lines",
            line=row.line,
        )
    return False


def _has_remark(row: Row, layout: Layout) -> bool:
    """Whether words such as Provisional stand apart, after a last column of numbers."""
    width, last = len(layout.header), layout.cells(len(layout.header) - 1, 1)
    rest = row.text.split(None, width - 1)[-1]
    numeric = all(cell in MISSING or looks.is_value(cell) for cell in last)
    return numeric and bool(_REMARK.fullmatch(rest)) and MISSING.isdisjoint(row.cells[width:])


def _data(layout: Layout, strict: bool) -> Iterator[Row]:
    """The rows of data, each with a cell for every column."""
    width, named, widest = _shape(layout)
    notes = not layout.given and not (layout.head and all(map(looks.is_commented, layout.head)))
    for row in layout.rows(strict=strict):
        line, cells, text, _, _ = row
        if (
            notes
            and text[0] == "#"
            and looks.is_commented(row)
            and _is_note(row, layout.blocks[0].line, strict)
        ):
            continue
        if (count := len(cells)) != width:
            spills = count > width and any(cells[named if count == widest else named - 1 :])
            # Between blanks, nothing shows which cell a short row lacks.
            if strict and (not _has_remark(row, layout) if layout.separator == BLANKS else spills):
                raise misshapen(line, count, width)
        if strict and '"' in text and _swallows_rows(row, layout.separator, width):
            raise unreadable(
                f"line {line}: a quote opens a cell that takes in the rows below it. Remove the "
                "quote, or double it.",
                line=line,
            )
        yield row


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    """So many rows at a time that wide ones, too, take little memory."""
    batch, cells = [], 0
    for row in rows:
        batch.append(row)
        if (cells := cells + len(row.cells)) > _BATCH_CELLS or len(batch) == _BATCH_ROWS:
            yield batch
            batch, cells = [], 0
    yield batch


def _by_record(layout: Layout, positions: Collection[int], allow: Allow, strict: bool) -> Split:
    pieces: dict[int, list[pl.Series]] = {i: [] for i in positions}
    lines, count = [], 0
    tail: list[list[str]] = []
    for batch in _batches(_data(layout, strict)):
        count += len(batch)
        allow(count, 8 * count * len(positions))
        lines.append(np.array([row.line for row in batch], np.int32))
        rows = [row.cells for row in batch]
        for i, piece in pieces.items():
            piece.append(pl.Series("", [r[i] if i < len(r) else "" for r in rows], pl.String))
        tail = (tail + rows[-_TAIL:])[-_TAIL:]
    columns = {i: pl.concat(each) if len(each) > 1 else each[0] for i, each in pieces.items()}
    return Split(columns, np.concatenate(lines), tail)


def _census(body: bytes, separator: str) -> tuple[int, int, int]:
    """The lines, those that start with a digit, a letter or a minus, and the separators."""
    mark = ord(separator)
    lines, begun, marks = 1, int(body[0] > 44 and body[0] != mark), int(body[-1] == mark)
    for block, after in records.blocks(body, 0, len(body)):
        ends = block == 10
        lines += int(np.count_nonzero(ends))
        marks += int(np.count_nonzero(block == mark))
        ends &= after.view(np.int8) > 44
        begun += int(np.count_nonzero(ends if mark <= 44 else ends & (after != mark)))
    return lines, begun, marks


def _read(layout: Layout, body: bytes, types: dict[int, type[pl.DataType]]) -> pl.DataFrame:
    return pl.read_csv(
        body,
        has_header=False,
        separator=layout.separator,
        quote_char='"' if b'"' in body else None,
        schema={str(i): types.get(i, pl.String) for i in range(_shape(layout)[2])},
        columns=sorted(types),
        missing_columns="insert",
    )


def _clean(
    layout: Layout, body: bytes, positions: Collection[int], plain: Collection[int]
) -> pl.DataFrame | None:
    """The columns of a file with the right number of separators, if no row lacks its last cell,
    so that none has too many, and if the plain columns hold nothing but finite numbers."""
    last = len(layout.header) - 1
    types = {i: pl.Float64 if i in plain else pl.String for i in {*positions, last}}
    try:
        frame = _read(layout, body, dict(types))
    except _FAILURES:
        return None
    whole = not any(frame[str(i)].null_count() for i in {*plain, last})
    return frame if whole and all(np.isfinite(float(frame[str(i)].sum())) for i in plain) else None


def _filled_lines(layout: Layout, body: bytes) -> pl.Series | None:
    """Which lines are not empty, if each is one record that polars splits as we would."""
    width, named, widest = _shape(layout)
    mark = f"\\x{ord(layout.separator):02x}"
    cell = f'(?:[^"{mark}]*|"(?:[^"]|"")*")'
    record = f"{cell}(?:{mark}{cell}){{0,{width - 1}}}"
    if widest > width:
        record += f"|{cell}(?:{mark}{cell}){{{named - 1}}}{mark}{{{widest - named}}}"
    line = pl.first()
    regular = line.str.contains(f"^(?:{record})$") & ~line.str.starts_with("#")
    filled = ~line.str.contains(rf'^(?:\s*|"\s*")(?:{mark}(?:\s*|"\s*"))*$')
    found = pl.scan_lines(body).select(pl.when(regular).then(filled)).collect().to_series()
    return None if found.null_count() else found


def _tail(layout: Layout, body: bytes, count: int) -> list[list[str]]:
    tail: list[list[str]] = []
    end = len(body)
    while len(tail) < min(count, _TAIL):
        start = body.rfind(b"\n", 0, end - 1) + 1
        if cells := records.cells_of(body[start:end], layout.separator):
            tail.insert(0, cells)
        end = start
    return tail


def _at_once(
    layout: Layout, positions: Collection[int], plain: Collection[int], allow: Allow
) -> Split | None:
    start, stop, line = layout.blocks[0]
    body = layout.content[start:stop]
    count, begun, marks = _census(body, layout.separator)
    quoted, nbytes = b'"' in body, 8 * count * len(positions)
    # A line inside a quoted cell is no row.
    allow(0 if quoted else begun, nbytes)
    lines: Lines = range(line, line + count)
    frame = None
    if not quoted and begun == count and marks == count * (len(layout.header) - 1):
        frame = _clean(layout, body, positions, plain)
    if frame is None:
        if (filled := _filled_lines(layout, body)) is None:
            return None
        allow(int(filled.sum()), nbytes)
        frame = _read(layout, body, dict.fromkeys(positions or [0], pl.String))
        if len(frame) != count:
            return None
        if not filled.all():
            frame = frame.filter(filled)
            lines = (filled.arg_true().to_numpy() + line).astype(np.int32)
    columns = {i: frame[str(i)] for i in positions}
    return Split(columns, lines, _tail(layout, body, len(lines)))


def split(
    layout: Layout,
    positions: Collection[int],
    allow: Allow,
    *,
    is_plain: Callable[[int], bool] = lambda _: False,
    strict: bool = True,
) -> Split:
    """The columns at some positions, as text. Those that are plain may come as numbers."""
    size = sum(block.stop - block.start for block in layout.blocks)
    regular = layout.separator != BLANKS and len(layout.blocks) == 1
    if size > SHORT_BYTES and regular and layout.head and _shape(layout)[2] <= _WIDEST:
        try:
            if found := _at_once(layout, positions, list(filter(is_plain, positions)), allow):
                return found
        except _FAILURES:  # as where the first bytes pass for compressed data
            pass
    elif size > SHORT_BYTES:
        allow(0, size)
    return _by_record(layout, positions, allow, strict)
