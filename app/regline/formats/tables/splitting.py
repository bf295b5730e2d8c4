"""Some columns of a text file as text, with the line of each row. No other column is kept.

The lines are taken a block at a time. Polars splits a block in which every line is a regular
record. Any other is split record by record, which can name the lines that are at fault.
"""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Flags, Indices
from regline.formats.tables import looks, records
from regline.formats.tables.column import MISSING, Fault
from regline.formats.tables.layout import Layout
from regline.formats.tables.reading import ROLES, Allow, unreadable
from regline.formats.tables.records import BLANKS, Row, Span

SHORT_BYTES = 6000
"""Up to here, records are split in less time than polars takes to start."""
BLOCK_BYTES, _BLOCK_ROWS = 1 << 24, 1 << 20
"""Polars starts each block in small pieces, and needs this much to keep its threads busy."""
_REMARK = re.compile(r"[-\d.,*#]+ {2,}[A-Za-z]{4}\D*")
_COMMENTED = "starts with #, but holds values, so it may be a row that was commented out"


class Split(NamedTuple):
    columns: dict[int, pl.Series]
    lines: Indices
    empty: Flags
    """The rows all of whose cells are empty."""
    notes: list[int]
    """The lines between the rows that are notes."""
    faults: list[Fault]


def _has_remark(row: Row, table: Layout) -> bool:
    """Whether words such as Provisional stand apart, after a last column of numbers."""
    width = len(table.header)
    numeric = all(cell in MISSING or looks.is_value(cell) for cell in table.cells(width - 1, 1))
    rest = row.text.split(None, width - 1)[-1]
    return numeric and bool(_REMARK.fullmatch(rest)) and MISSING.isdisjoint(row.cells[width:])


def _flaw(row: Row, table: Layout) -> str | None:
    """Why a record's cells cannot be trusted to lie in their columns."""
    count, width = len(row.cells), len(table.header)
    if row.unclosed:
        return "has a quoted cell that is not closed where it ends"
    if count == width:
        return None
    named = looks.width(table.header) or width
    if table.separator == BLANKS:  # where nothing shows which cell a short row lacks
        flawed = not _has_remark(row, table)
    else:
        flawed = count > width and any(row.cells[named if count == table.widest else named - 1 :])
    return f"has {count} cells, but the table has {width} columns" if flawed else None


def _refuse_swallowed_rows(row: Row, table: Layout) -> None:
    """A quoted cell may hold whole rows of data, as between two ditto marks."""
    lines = (line for cell in row.cells if "\n" in cell for line in cell.split("\n", 100))
    inner = (line.split(table.separator, 100) for line in lines)
    if any(len(each) >= min(len(table.header) - 1, 100) and looks.is_data(each) for each in inner):
        detail = f"line {row.line}: a quote opens a cell that takes in the rows below it. Remove "
        raise unreadable(f"{detail}the quote, or double it.", line=row.line)


def _by_record(table: Layout, span: Span, end: int, positions: list[int]) -> tuple[Split, Span]:
    """The records that start before an offset, and the rest of the span."""
    columns: dict[int, list[str]] = {i: [] for i in positions}
    lines: list[int] = []
    empty, notes = [], []
    flawed: dict[str, list[int]] = {}
    has_notes = not table.given and not all(map(looks.is_commented, table.head[:1]))
    rest = span._replace(start=span.stop)
    for row in records.rows(table.content, table.separator, span):
        if row.start >= end:
            rest = Span(row.start, span.stop, row.line)
            break
        cells, flaw = row.cells, _flaw(row, table)
        if has_notes and looks.is_commented(row):
            if not looks.is_data(looks.uncommented(cells)):
                notes.append(row.line)
                continue
            flaw = _COMMENTED
        if '"' in row.text:
            _refuse_swallowed_rows(row, table)
        if flaw:
            flawed.setdefault(flaw, []).append(len(lines))
        lines.append(row.line)
        empty.append(not any(cells))
        for i, column in columns.items():
            column.append(cells[i] if i < len(cells) else "")
    texts = {i: pl.Series("", column, pl.String) for i, column in columns.items()}
    faults = [Fault(np.array(rows), c, may_be_data=c == _COMMENTED) for c, rows in flawed.items()]
    return Split(texts, np.array(lines, np.intp), np.array(empty, bool), notes, faults), rest


def _frame(body: bytes, table: Layout, kept: set[int], plain: list[int]) -> pl.DataFrame | None:
    """Some columns, named by their positions; None where a row has too many cells. The plain ones
    come as numbers, if all their cells are."""
    schema = {str(i): pl.Float64 if i in plain else pl.String for i in range(table.widest)}
    scan = pl.scan_csv(body, separator=table.separator, schema=schema)
    with suppress(pl.exceptions.ComputeError):
        every_column = pl.QueryOptFlags(projection_pushdown=False)  # or cells are not counted
        frame = scan.select(map(str, kept)).collect(optimizations=every_column)
        numbers = (frame[str(i)] for i in plain)
        if all(not each.null_count() and np.isfinite(float(each.sum())) for each in numbers):
            return frame
    return _frame(body, table, kept, []) if plain else None


def _at_once(table: Layout, block: Span, positions: list[int], plain: list[int]) -> Split | None:
    """A block's rows, if polars splits them as `records` would."""
    widest, mark = table.widest, f"\\x{ord(table.separator):02x}"
    # A header of our own, since polars would skip empty lines there, or unzip odd ones.
    header = table.separator.join(map(str, range(widest))).encode()
    body = b"\n".join([header, memoryview(table.content)[block.start : block.stop]])
    if b"#" in body and b"\n#" in body:  # a note; one byte is much the quicker to look for
        return None
    cell = rf'(?:[^"{mark}\n]*|"(?:[^"\n]|"")*")'
    regular = rf"\A{cell}(?:[{mark}\n]{cell})*\z"  # polars searches many times as fast as `re`
    if b'"' in body and not pl.Series([body]).cast(pl.String).str.contains(regular).item():
        return None
    spare = range(len(table.header), widest)
    frame = _frame(body, table, {0, *spare, *positions}, plain)
    if frame is None or any(frame[str(i)].count() for i in spare):
        return None
    count, first = len(frame), frame["0"]
    lines, empty = np.arange(block.line, block.line + count), np.zeros(count, bool)
    if pl.Float64 not in frame.dtypes and (first.null_count() or str(first.min()) < "$"):
        text = pl.read_lines(body).to_series().slice(1)
        empty = text.str.contains(rf'^[\s"{mark}]*$').to_numpy()
        kept = ~empty | text.str.contains(mark).to_numpy()
        frame, lines, empty = frame.filter(kept), lines[kept], empty[kept]
    return Split({i: frame[str(i)] for i in positions}, lines, empty, [], [])


def _joined(parts: list[pl.Series]) -> pl.Series:
    alike = len({part.dtype for part in parts}) == 1
    return pl.concat(parts if alike else [part.cast(pl.String) for part in parts])


def split(table: Layout, positions: list[int], plain: list[int], allow: Allow) -> Split:
    """The columns at some positions. The plain ones among them may come as numbers."""
    blocks, faults, count = [], [], 0
    row_bytes = 8 * min(len(positions), len(ROLES))
    size = min([BLOCK_BYTES, *(_BLOCK_ROWS * len(row.text) for row in table.head[:1])])
    for span in table.spans:
        while span.start < span.stop:
            end = table.content.find(b"\n", span.start + size, span.stop) + 1 or span.stop
            codes = np.frombuffer(table.content, np.uint8)[span.start : end]
            lines, block = int(np.count_nonzero(codes == ord("\n"))), None
            allow(count, (count + lines) * row_bytes)
            # Polars fills out short rows, so under a wide header they would take far more memory.
            if len(codes) > max(SHORT_BYTES, lines * table.widest) and table.separator != BLANKS:
                block = _at_once(table, span._replace(stop=end), positions, plain)
            if block:
                span = Span(end, span.stop, span.line + lines)
            else:  # in less at a time, since each cell is then a Python string
                block, span = _by_record(table, span, span.start + size // 4, positions)
            blocks.append(block)
            faults += [fault._replace(rows=fault.rows + count) for fault in block.faults]
            count += len(block.lines)
    allow(count, count * row_bytes)
    if len(blocks) == 1:
        return blocks[0]
    return Split(
        {i: _joined([each.columns[i] for each in blocks]) for i in positions},
        np.concatenate([each.lines for each in blocks]),
        np.concatenate([each.empty for each in blocks]),
        [*each.notes for each in blocks],
        faults,
    )
