"""The chosen columns of a text file, and the rows in it that are no observations."""

import re
from dataclasses import dataclass

import numpy as np

from regline.estimation.core.arithmetic import Array
from regline.estimation.errors import Refusal
from regline.formats.tables import dates, layout, looks, names, numbers, splitting, totals
from regline.formats.tables.column import SAMPLE, Column, Fault, Values
from regline.formats.tables.layout import Layout
from regline.formats.tables.reading import LABEL_ROLES, Allow, ColumnKind, Reading, curable
from regline.formats.tables.records import BLANKS

_BARE = re.compile(r"[-+]?\d{0,99}\.?\d{1,99}(?:[eE][-+]?\d+)?")


@dataclass
class Text:
    layout: Layout
    split: splitting.Split
    positions: dict[str, int]
    columns: dict[str, Column]

    def expected_mark(self) -> tuple[str, bool]:
        """The likelier decimal mark by the first rows, and whether it can be taken as read.
        Between commas, a writer of decimal commas would have put quotes around its numbers."""
        rows, separator = self.layout.head[:SAMPLE], self.layout.separator
        shown = numbers.marks_shown(*looks.filled(row.cells) for row in rows)
        if "," in shown or (separator == ";" and not shown):
            return ",", False
        bare = separator == "," and not any(re.search(r'"\d+\.\d{3}"', row.text) for row in rows)
        return ".", bare or (bool(shown) and separator in ("," + BLANKS))

    def faults(self, values: dict[str, Values]) -> list[Fault]:
        """The rows that are misshapen, or that have numbers and yet are no observations."""
        faults = self.split.faults + self._spilt_thousands()
        if self.layout.given:
            return faults
        numeric = {r: values[r].counted() for r in "xy" if values[r].kind is ColumnKind.NUMBER}
        clean = {self.positions[role] for role, each in values.items() if not each.fault}
        labels = {i: cells for i, cells in self.split.columns.items() if i not in clean}
        faults += self._count_line() + self._second_headers(numeric)
        return faults + totals.find(self.layout, labels, list(numeric.values()))

    def _count_line(self) -> list[Fault]:
        """Many programs write a matrix under its numbers of rows and columns."""
        first = self.layout.head[0].cells if self.layout.head else []
        counts = str(len(self.split.lines) - 1), str(len(first))
        if self.layout.header_line or sorted(first) != sorted(counts) or len(self.split.lines) < 4:
            return []
        return [Fault(np.array([0]), "looks like a count of rows and columns", may_be_data=True)]

    def _second_headers(self, numeric: dict[str, Array]) -> list[Fault]:
        """Any other header is at fault for not being a number, but one of years is."""
        years = [self.columns[role].name for role in numeric]
        if len(years) < 2 or not all(year.isdecimal() and len(year) == 4 for year in years):
            return []
        rows = np.flatnonzero((numeric["x"] == int(years[0])) & (numeric["y"] == int(years[1])))
        return [Fault(rows, "looks like the header again", may_be_data=True)] if len(rows) else []

    def _spilt_thousands(self) -> list[Fault]:
        """An unquoted 1,200 can spill its 200 into an unnamed column at the end."""
        spare = _first_unnamed(self.layout)
        if spare is None or spare in self.positions.values():
            return []
        spilt = self.split.columns[spare].str.contains(r"^\d{3}(\.\d+)?\s*$").arg_true()
        cause = f"has {spare + 1} cells, but the table has {spare} columns"
        return [Fault(spilt.to_numpy().astype(np.intp), cause)] if len(spilt) else []


def _first_unnamed(table: Layout) -> int | None:
    """In a comma-separated file, the first column after the last name."""
    named = looks.width(table.header)
    return named if table.separator == "," and 0 < named < len(table.header) else None


def _flags(table: Layout) -> str | None:
    """What may mark a value as estimated or provisional, or as bold in Markdown."""
    if "\\time" in table.header[0].lower():  # Eurostat's corner cell reads geo\TIME_PERIOD
        return r"([\d:]) [a-z]{1,3}$"
    marked = any(table.content.find(mark, table.spans[0].start) >= 0 for mark in b"*#")
    return r"^\**(.*[\d%])[*#]+$" if marked else None


def _refuse_rows_across(table: Layout) -> None:
    """One or two rows that each hold a name and then many values, or two of values alone."""
    rows = [row for row in table.head if any(row.cells)]
    headed = any(name and not looks.is_value(name) for name in table.header[1:])
    if table.given or not 0 < len(rows) <= 2 - headed:
        return
    fewest = min(sum(map(looks.is_value, row.cells[:9])) for row in rows)
    named = all(looks.shape(row)[1] for row in rows)
    if (named and fewest > 2) or (len(rows) == 2 and fewest > 3):
        detail = f"line {rows[0].line}: the data seem to be laid out in rows. {names.ACROSS}"
        raise curable(detail, rows[0].line)


def _choose(table: Layout, reading: Reading) -> dict[str, int]:
    def used(position: int) -> bool:
        spare = 0 < looks.width(table.header) <= position
        filled = any(table.cells(position, len(table.head)))
        return filled and position >= table.row_names and not spare

    try:
        return names.choose(table.header, reading.columns, used)
    except Refusal as refusal:  # the columns may be those of a table further down
        unlike = [row.line for row in table.head if len(row.cells) != len(table.head[0].cells)]
        if not (found := unlike and layout.table_below(table, unlike[0])):
            raise
        cause = f"{refusal.detail} A table seems to start at line {found[0]}."
        raise curable(cause, *found) from None


def _is_bare_numbers(table: Layout, position: int, reading: Reading) -> bool:
    """Whether a long column can go straight to numbers, since its text would show no more."""
    short = len(table.content) <= splitting.SHORT_BYTES
    if short or reading.decimal == "," or reading.given_date_format or reading.markers:
        return False
    cells = table.cells(position)
    if not all(map(_BARE.fullmatch, cells)) or dates.may_be_dates(cells):
        return False
    has_points = numbers.marks_shown(cells) == {"."}
    return has_points or (table.separator == "," and b'"' not in table.content)


def read(content: bytes, reading: Reading, allow: Allow) -> Text:
    table = layout.find(content, reading)
    _refuse_rows_across(table)
    if table.doubt:
        raise table.doubt
    positions = _choose(table, reading)
    # A total's label stands in one of the first columns, or in one of labels.
    others = [i for i in range(len(table.header)) if i not in positions.values()]
    labelled = [i for i in others[2:] if looks.usual_kind(table.cells(i, 3)) is ColumnKind.LABEL]
    extra = [*others[:2], *labelled[:2], _first_unnamed(table) or 0]
    labels = [i for role, i in positions.items() if role in LABEL_ROLES]
    plain = [
        i for i in positions.values() if i not in labels and _is_bare_numbers(table, i, reading)
    ]
    split = splitting.split(table, sorted({*positions.values(), *extra}), plain, allow)
    columns, flags = {}, _flags(table)
    for role, i in positions.items():
        cells = split.columns[i].str.strip_chars() if role in LABEL_ROLES else split.columns[i]
        name = names.name_of(table.header, i)
        columns[role] = Column(name, cells, split.lines, reading.markers, flags)
    return Text(table, split, positions, columns)
