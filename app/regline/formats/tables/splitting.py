"""The chosen columns of a text file, and the line of each row. No other column is built.

Records are split one by one, which can name any line that is at fault. A long file in which
every line is one regular record gives the same cells more quickly through polars.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Flags
from regline.estimation.errors import Refusal
from regline.formats.tables import looks, records
from regline.formats.tables.cells import MOST_UNPACKED, Cells
from regline.formats.tables.column import MISSING, Lines
from regline.formats.tables.layout import Layout
from regline.formats.tables.reading import Allow, unreadable
from regline.formats.tables.records import BLANKS, Row

SHORT_BYTES = 6000
_WIDEST = 250
_BATCH_ROWS, _BATCH_CELLS, _TAIL = 2000, 100_000, 12
_DENSE_BYTES_A_CELL, _DENSE_PIECE = 6, 1 << 17
_REMARK = re.compile(r"[-\d.,*#]+ {2,}[A-Za-z]{4}\D*")
_FAILURES = (pl.exceptions.PolarsError, OSError)


class Split(NamedTuple):
    columns: dict[int, Cells]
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
    columns, lines, count = {i: Cells(pl.String()) for i in positions}, [], 0
    tail: list[list[str]] = []
    for batch in _batches(_data(layout, strict)):
        count += len(batch)
        allow(count, 8 * count * len(positions))
        lines.append(np.array([row.line for row in batch], np.int32))
        rows = [row.cells for row in batch]
        for i, cells in columns.items():
            texts = pl.Series("", [r[i] if i < len(r) else "" for r in rows], pl.String)
            cells.append(texts, packed=count > MOST_UNPACKED)
        tail = (tail + rows[-_TAIL:])[-_TAIL:]
    return Split(columns, np.concatenate(lines), tail)


class _Census(NamedTuple):
    lines: int
    begun: int
    """The lines that start with a digit, a letter or a minus."""
    marks: int
    """The separators."""


def _census(content: bytes, start: int, stop: int, separator: str) -> _Census:
    mark, first, last = ord(separator), content[start], content[stop - 1]
    lines, begun, marks = 1, int(44 < first < 128 and first != mark), int(last == mark)
    for block, after in records.blocks(content, start, stop):
        ends = block == 10
        lines += int(np.count_nonzero(ends))
        marks += int(np.count_nonzero(block == mark))
        ends &= after.view(np.int8) > 44
        begun += int(np.count_nonzero(ends if mark <= 44 else ends & (after != mark)))
    return _Census(lines, begun, marks)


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


def _tail(layout: Layout, count: int) -> list[list[str]]:
    tail: list[list[str]] = []
    content, (first, end, _) = layout.content, layout.blocks[0]
    while len(tail) < min(count, _TAIL):
        start = content.rfind(b"\n", first, end - 1) + 1 or first
        if cells := records.cells_of(content[start:end], layout.separator):
            tail.insert(0, cells)
        end = start
    return tail


class _Regular(NamedTuple):
    """Some lines, each of which is a record or is empty."""

    frame: pl.DataFrame
    filled: Flags | None
    """Which of the lines are rows; None where all are."""


def _regular(
    layout: Layout,
    body: bytes,
    census: _Census,
    positions: Collection[int],
    plain: Collection[int],
    allow_rows: Callable[[int], None],
) -> _Regular | None:
    clean = census.begun == census.lines and b'"' not in body
    clean &= census.marks == census.lines * (len(layout.header) - 1)
    if clean and (frame := _clean(layout, body, positions, plain)) is not None:
        return _Regular(frame, None)
    if (filled := _filled_lines(layout, body)) is None:
        return None
    allow_rows(int(filled.sum()))
    # A first row of our own, since polars would skip empty lines there, or unzip odd ones.
    first = f"0{layout.separator * (_shape(layout)[2] - 1)}\n".encode()
    frame = _read(layout, first + body, dict.fromkeys(positions or [0], pl.String)).slice(1)
    if len(frame) != census.lines:
        return None
    return (
        _Regular(frame, None) if filled.all() else _Regular(frame.filter(filled), filled.to_numpy())
    )


def _at_once(
    layout: Layout, positions: Collection[int], plain: Collection[int], allow: Allow
) -> Split | None:
    """A file of short cells is read in pieces, and each piece is packed before the next is read."""
    (start, stop, line), content = layout.blocks[0], layout.content
    whole = _census(content, start, stop, layout.separator)
    nbytes = 8 * whole.lines * len(positions)
    # A line inside a quoted cell is no row.
    allow(0 if content.find(b'"', start, stop) >= 0 else whole.begun, nbytes)
    cells = whole.lines * max(len(positions), 1)
    dense = whole.lines > MOST_UNPACKED and stop - start < _DENSE_BYTES_A_CELL * cells
    columns: dict[int, Cells] = {}
    filled, rows, end = np.ones(whole.lines, bool), 0, 0

    def allow_rows(more: int) -> None:
        allow(rows + more, nbytes)

    for body in records.pieces(content, start, stop, _DENSE_PIECE if dense else stop):
        census = _census(body, 0, len(body), layout.separator) if dense else whole
        if (found := _regular(layout, body, census, positions, plain, allow_rows)) is None:
            return None
        rows += len(found.frame)
        filled[end : (end := end + census.lines)] = True if found.filled is None else found.filled
        for i in positions:
            piece = found.frame[str(i)]
            if columns.setdefault(i, Cells(piece.dtype)).dtype != piece.dtype:
                return _at_once(layout, positions, (), allow)  # some pieces are not plain
            columns[i].append(piece, packed=dense)
    lines = (
        range(line, line + rows)
        if rows == end
        else np.arange(line, line + end, dtype=np.int32)[filled]
    )
    return Split(columns, lines, _tail(layout, rows))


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
