"""The columns of a text file."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Array
from regline.formats.tables import dates, layout, looks, names, numbers, records, splitting, totals
from regline.formats.tables.column import Column, first, lines_without
from regline.formats.tables.layout import Layout
from regline.formats.tables.reading import (
    LABEL_ROLES,
    PREVIEW_ROWS,
    Allow,
    CsvColumns,
    LineRun,
    PreviewRow,
    Reading,
    unreadable,
)

_MOST_RUNS = 10_000
_BARE = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def _is_plain(table: Layout, head: list[str], reading: Reading) -> bool:
    """Whether a column can be parsed straight to numbers, since its text would show no more."""
    if reading.decimal == "," or reading.date_format not in (None, "none") or reading.markers:
        return False
    if not all(len(cell) < 99 and _BARE.fullmatch(cell) for cell in head):
        return False
    return not all(map(dates.may_be_digits_of_a_date, head)) and (
        table.separator == ","
        or reading.decimal == "."
        or numbers.marks_that_read(head) == ["."]
        or b"." not in table.content
    )


def _flags(table: Layout) -> str | None:
    """What may follow a value to say that it is estimated or provisional."""
    if "\\time" in table.header[0].lower():  # Eurostat's corner cell reads geo\TIME_PERIOD
        return r"([\d:]) [a-z]{1,3}\s*$"
    marked = any(table.content.find(mark, table.blocks[0].start) >= 0 for mark in b"*#")
    return r"(\d)[*#]+\s*$" if marked else None


@dataclass
class Text:
    """A text file's chosen columns, and what it takes to check its rows once they are numbers."""

    layout: Layout
    split: splitting.Split
    positions: dict[str, int]
    columns: dict[str, Column]

    def refuse_other_rows(self, values: dict[str, Array]) -> None:
        """Refuse a row that has numbers for x and y, but is no observation."""
        if self.layout.given or not len(self.split.lines):
            return
        self._refuse_second_header(values)
        numeric = [i for role, i in self.positions.items() if role not in LABEL_ROLES]
        totals.refuse(self.layout, self.split, numeric, list(values.values()))

    def _refuse_second_header(self, values: dict[str, Array]) -> None:
        """Any other header is refused for not being a number, but one of years is."""
        years = [self.layout.header[self.positions[role]] for role in values]
        if len(years) == 2 and all(year.isdecimal() and len(year) == 4 for year in years):
            row = first((values["x"] == int(years[0])) & (values["y"] == int(years[1])))
            if row is not None:
                lines = self.split.lines
                cure = f"Give {lines_without(lines, row)} to read the first."
                detail = f"line {lines[row]} looks like the header of a second table. {cure}"
                raise unreadable(detail, "lines", line=int(lines[row]))


def _refuse_spilt_thousands(split: splitting.Split, position: int) -> None:
    """An unquoted 1,200 can spill its 200 into an unnamed column at the end."""
    if (row := first(split.columns[position].matches(r"^\d{3}(\.\d+)?\s*$"))) is not None:
        raise splitting.misshapen(int(split.lines[row]), position + 1, position)


def _unflagged(flags: str, markers: list[str], cells: pl.Series) -> pl.Series:
    return cells.zip_with(cells.str.strip_chars().is_in(markers), cells.str.replace(flags, "${1}"))


def read(content: bytes, reading: Reading, allow: Allow) -> Text:
    table = layout.find(records.utf8(content), reading)
    if table.doubt:
        raise table.doubt

    def used(position: int) -> bool:
        spare = 0 < looks.width(table.header) <= position
        filled = any(table.cells(position, len(table.head)))
        return filled and position >= table.row_names and not spare

    positions = names.choose(table.header, reading.columns, used)
    heads = {i: table.cells(i) for i in positions.values()}
    labels = {i for role, i in positions.items() if role in LABEL_ROLES}
    named = looks.width(table.header)
    spill = table.separator == "," and 0 < named < len(table.header) and named not in heads
    split = splitting.split(
        table,
        [*heads, *[named] * spill],
        allow,
        is_plain=lambda i: i in heads and i not in labels and _is_plain(table, heads[i], reading),
    )
    if spill:
        _refuse_spilt_thousands(split, named)
    columns = {}
    for role, i in positions.items():
        cells, head = split.columns[i], heads[i]
        if role in LABEL_ROLES:
            cells = cells.map(lambda each: each.str.strip_chars())
        elif cells.dtype == pl.String and (flags := _flags(table)):
            cells, head = cells.map(partial(_unflagged, flags, reading.markers)), []
        columns[role] = Column(
            names.name_of(table.header, i), cells, split.lines, reading.markers, head
        )
    return Text(table, split, positions, columns)


def list_columns(content: bytes, reading: Reading, allow: Allow) -> CsvColumns:
    table = layout.find(records.utf8(content), reading)
    split = splitting.split(table, [], allow, strict=False)
    rows = [row.cells for row in table.head]
    unseen = len(split.lines) > len(rows)
    uses = Counter(table.header)
    listed, kinds = {}, {}
    for i, name in enumerate(table.header):
        cells = [row[i] for row in rows if i < len(row) and row[i]]
        if name or cells:
            listed[i] = name if name and uses[name] == 1 else f"column_{i + 1}"
            # A column that is missing as far as was seen may have numbers further down.
            kinds[listed[i]] = names.kind(cells) or ("number" if unseen else "text")
    lines = np.asarray(split.lines[:1] if isinstance(split.lines, range) else split.lines)
    starts = np.flatnonzero(np.diff(lines, prepend=np.int32(-1)) != 1)[:_MOST_RUNS]
    return CsvColumns(
        names=list(listed.values()),
        numeric=[name for name, kind in kinds.items() if kind != "text"],
        dates=[name for name, kind in kinds.items() if kind == "date"],
        header_line=table.header_line,
        preview=[
            PreviewRow(line, [names.preview(cells[i]) if i < len(cells) else "" for i in listed])
            for line, cells, *_ in table.head[:PREVIEW_ROWS]
        ],
        line_runs=list(map(LineRun, starts.tolist(), lines[starts].tolist())),
    )
