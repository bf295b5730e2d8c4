"""From the bytes of a file to its chosen columns. What has two readings is refused, not guessed."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from regline.estimation.axis import TimeUnit, microseconds
from regline.estimation.core.arithmetic import Array, Instants
from regline.estimation.errors import ErrorCode, invalid
from regline.estimation.sample import Labels
from regline.formats.tables import binary, dates, delimited, labels, numbers
from regline.formats.tables.column import Column, first, lines_without, place
from regline.formats.tables.reading import (
    LABEL_ROLES,
    Allow,
    CsvColumns,
    Reading,
    Table,
    TableFormat,
    format_of,
)
from regline.formats.tables.records import BLANKS


@dataclass
class _Values:
    """The columns that are no labels, by role."""

    numbers: dict[str, Array] = field(default_factory=dict)
    times: dict[str, Instants] = field(default_factory=dict)
    signs: dict[str, str] = field(default_factory=dict)


def _dated(columns: dict[str, Column], date_format: str | None) -> list[str]:
    """Which of x and y are dates written as text, going by their first cells."""
    texts = [role for role in ("x", "y") if columns[role].cells.dtype == pl.String]
    wordy = [role for role in texts if not numbers.are_mostly_numbers(columns[role].sample)]
    if not date_format:
        return [role for role in wordy if any(map(dates.formats, columns[role].sample))]
    if not texts:
        raise invalid("date_format", "date_format has no effect: x and y have types. Leave it out.")
    # 20260105 is a date only on the caller's word.
    digits = [r for r in texts if all(map(dates.may_be_digits_of_a_date, columns[r].sample))]
    return wordy or (digits or texts)[:1]


def _typed(column: Column) -> Array:
    # A decimal's text gives the nearest double; dividing by a power of ten may not.
    between = pl.String if column.cells.dtype == pl.Decimal else pl.Float64
    values = column.cells.array(lambda cells: cells.cast(between).cast(pl.Float64).to_numpy())
    if (row := first(np.isinf(values))) is not None:
        raise column.refusal(row, "is not a finite number. Correct it, or make it null.")
    return values


def _values(columns: dict[str, Column], reading: Reading, text: delimited.Text | None) -> _Values:
    date_format = None if (reading.date_format or "").lower() == "none" else reading.date_format
    dated, values, found = _dated(columns, date_format), _Values(), {}
    for role, column in columns.items():
        if role in LABEL_ROLES:
            continue
        if role in dated:
            values.times[role] = dates.read(column, date_format, role)
        elif text or column.cells.dtype == pl.String:
            found[role] = numbers.read(column, reading.decimal)
            if role != "weights" and not reading.date_format:
                dates.refuse_digits(column)
        elif column.cells.dtype not in binary.TIMES:
            values.numbers[role] = _typed(column)
        elif role == "weights":
            raise invalid(role, "The column of weights holds dates. Choose one of numbers.")
        else:
            values.times[role] = dates.read_typed(column, role)
    proved = {mark for each in found.values() if len(each.readings) == 1 for mark in each.readings}
    for role, each in found.items():
        commas_separate = text is not None and text.layout.separator == ","
        if text and text.layout.separator == BLANKS and not proved:
            proved = numbers.marks_shown(
                [cell for row in text.layout.head[:5] for cell in row.cells]
            )
        values.numbers[role] = numbers.settle(columns[role], each, proved, commas_separate)
        values.signs[role] = each.sign
    for role, doubles in values.numbers.items():
        values.numbers[role] = numbers.without_markers(doubles, reading.markers)
        if role in found and "none" not in map(str.lower, reading.markers):
            numbers.refuse_nines(columns[role], values.numbers[role])
    return values


def _refuse_missing(columns: dict[str, Column], values: _Values, coded: dict[str, Labels]) -> None:
    gaps = {role: first(np.isnan(each)) for role, each in (values.numbers | values.times).items()}
    gaps |= {
        role: first(each.codes == each.blank) for role, each in coded.items() if each.blank >= 0
    }
    if found := [(row, role) for role, row in gaps.items() if row is not None]:
        row, role = min(found)
        cure, options = "Fill it in, or add missing=drop to leave out incomplete rows", ["missing"]
        lines = columns[role].lines
        if lines is not None and row > 1 and row >= len(lines) - 5:
            cure += f"; if a footer starts here, give {lines_without(lines, row)}"
            options.append("lines")
        cause = f"is a missing value. {cure}."
        raise columns[role].refusal(row, cause, *options, code=ErrorCode.MISSING_VALUE)


def _name(role: str, name: str, values: _Values, unit: TimeUnit) -> str:
    if role in values.times:
        return name + unit.suffix
    sign = values.signs.get(role, "")
    return name if sign in name else f"{name} ({sign})"


def read(content: bytes, reading: Reading, allow: Allow) -> Table:
    format = format_of(content)
    text = delimited.read(content, reading, allow) if format is TableFormat.CSV else None
    columns = text.columns if text else binary.read(content, format, reading, allow)
    values = _values(columns, reading, text)
    if text:
        text.refuse_other_rows({r: values.numbers[r] for r in ("x", "y") if r in values.numbers})
    coded, keys = {}, {}
    for role in columns.keys() & LABEL_ROLES:
        coded[role], keys[role] = labels.read(columns[role].cells)
    if not reading.drop_missing:
        _refuse_missing(columns, values, coded)
    weights = values.numbers.get("weights")
    if weights is not None and (row := first(weights < 0)) is not None:
        cause = "is a negative weight. Use 0 to leave a row out."
        raise columns["weights"].refusal(row, cause, "weights", code=ErrorCode.INVALID_REQUEST)

    unit = reading.time_unit or TimeUnit.DAY
    y = (
        microseconds(values.times["y"]) / unit.microseconds
        if "y" in values.times
        else values.numbers["y"]
    )
    for each in coded.values():
        if each.blank >= 0:  # a row without its label is incomplete
            y = np.where(each.codes == each.blank, np.nan, y)
    headless = text is not None and text.layout.header_line is None
    x_name, y_name = (_name(r, r if headless else columns[r].name, values, unit) for r in "xy")
    # The table outlives the cells, so it keeps only what it takes to find one.
    names, lines = {role: each.name for role, each in columns.items()}, columns["x"].lines
    return Table(
        format=format,
        x=values.times["x"] if "x" in values.times else values.numbers["x"],
        y=y,
        weights=weights,
        clusters=coded.get("clusters"),
        groups=coded.get("groups"),
        group_keys=keys["groups"].typed if "groups" in keys else None,
        longest_label=max((each.longest() for each in keys.values()), default=0),
        x_name=x_name,
        y_name=y_name,
        time_unit=unit if "x" in values.times else None if values.times else reading.time_unit,
        place=lambda role, row: place(names[role], lines, row),
    )


def list_columns(content: bytes, reading: Reading, allow: Allow) -> CsvColumns:
    if (format := format_of(content)) is TableFormat.CSV:
        return delimited.list_columns(content, reading, allow)
    return binary.list_columns(content, format, reading, allow)
