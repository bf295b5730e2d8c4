"""From the bytes of a file to its chosen columns. What has two readings is refused, not guessed."""

from dataclasses import replace

import numpy as np
import polars as pl

from regline.estimation.axis import TimeUnit
from regline.estimation.core.arithmetic import Flags
from regline.estimation.errors import Cure, ErrorCode, Refusal, invalid
from regline.formats.tables import binary, cures, dates, delimited, labels, listing, looks, numbers
from regline.formats.tables.column import Column, Values, first, place
from regline.formats.tables.delimited import Text
from regline.formats.tables.reading import (
    LABEL_ROLES,
    Allow,
    ColumnKind,
    CsvColumns,
    Reading,
    Table,
    TableFormat,
    format_of,
    unreadable,
)


def _dated(columns: dict[str, Column], date_format: str | None) -> list[str]:
    """Which of x and y are times written as text, going by their first cells."""
    texts = {r: columns[r].sample for r in ("x", "y") if columns[r].cells.dtype == pl.String}
    if date_format and not texts:
        raise invalid("date_format", "date_format has no effect: x and y have types. Leave it out.")
    numeric = (ColumnKind.NUMBER, None)
    wordy = [role for role in texts if looks.usual_kind(texts[role][:5]) not in numeric]
    fitting = [role for role in wordy if dates.are_times(texts[role], date_format)]
    if fitting or not date_format:
        return fitting
    # 20260105 is a date only on the caller's word.
    digits = [role for role in texts if dates.may_be_dates(texts[role])]
    return [*wordy, *digits, *texts][:1]


def _values(columns: dict[str, Column], reading: Reading, text: Text | None) -> dict[str, Values]:
    """The columns that are no labels, by role."""
    values, written = {}, {}
    dated = _dated(columns, reading.given_date_format)
    for role, column in columns.items():
        if role in dated:
            values[role] = dates.read(column, reading.given_date_format, role)
        elif text or column.cells.dtype == pl.String:
            written[role] = column
        elif not column.cells.dtype.is_temporal():
            values[role] = numbers.read_typed(column)
        elif role == "weights":
            raise invalid(role, "The column of weights holds times. Choose one of numbers.")
        else:
            values[role] = dates.read_typed(column, role)
    expected_mark = text.expected_mark if text else None
    for role, each in numbers.read(written, reading.decimal, expected_mark).items():
        if role != "weights" and not reading.date_format:
            each.doubt = dates.digits_doubt(columns[role]) or each.doubt
        values[role] = each
    return {role: values[role] for role in columns}


def _refuse_unread_column(role: str, column: Column, values: Values) -> None:
    """Where most cells cannot be read, the fault lies with the column and not with its rows."""
    if not values.fault or 2 * len(values.fault.rows) <= max(column.present.count(), 2):
        return
    where, line = place(column.name, column.lines, int(values.fault.rows[0]))
    cause = f"{where}: {values.fault.cause}, nor are most of the cells"
    if values.kind is not ColumnKind.NUMBER:
        raise unreadable(f"{cause}. Give another date_format.", "date_format", line=line)
    if not any(map(numbers.is_number, column.sample)):
        cure = f"Choose a column of numbers or dates as {role}, or give date_format for dates."
        detail = f"{cause}: the column holds labels. {cure}"
        raise unreadable(detail, role, "date_format", line=line)


def _refuse_faults(
    columns: dict[str, Column], values: dict[str, Values], text: Text | None
) -> None:
    for role, each in values.items():
        _refuse_unread_column(role, columns[role], each)
    faults = text.faults(values) if text else []
    if faults := faults + [each.fault for each in values.values() if each.fault]:
        raise cures.refusal(faults, text)
    for each in values.values():
        if each.doubt:
            raise each.doubt
    if "weights" in values and (row := first(values["weights"].counted() < 0)) is not None:
        refusal = columns["weights"].refusal(row, "is a negative weight. Use 0 to leave a row out.")
        raise Refusal(ErrorCode.INVALID_REQUEST, refusal.detail, ("weights",), line=refusal.line)


def _refuse_missing(columns: dict[str, Column], gaps: dict[str, Flags], text: Text | None) -> None:
    """A row of empty cells keeps its place, and needs no option."""
    rows = {role: first(each & ~text.split.empty if text else each) for role, each in gaps.items()}
    if found := [(row, role) for role, row in rows.items() if row is not None]:
        row, role = min(found)
        cure = Cure("Drop rows with a missing value", {"missing": "drop"})
        refusal = columns[role].refusal(row, "is a missing value.", cure)
        refusal.code = ErrorCode.MISSING_VALUE
        raise refusal


def _name(name: str, values: Values, unit: TimeUnit) -> str:
    if values.kind is not ColumnKind.NUMBER:
        return name + (unit.suffix if values.is_time else f" ({unit}s)")
    return name if values.sign in name else f"{name} ({values.sign})"


def _read_cell(cell: str | None, like: Values, option: str) -> Values:
    """One cell, read as a column was. It may lack the column's sign, and a time may have another
    format, if that has only one reading."""
    if cell is None:
        return replace(like, values=np.full(1, None, like.values.dtype.name))
    column, own = Column(option, pl.Series([cell])), dates.formats(cell)
    if like.kind is ColumnKind.NUMBER:
        found = numbers.read({option: column}, like.form, None)[option]
    else:
        fits = like.form and dates.are_times([cell.strip()], like.form)
        found = dates.read(column, like.form if fits else None if own else "", option)
    if found.doubt:
        raise found.doubt
    unlike = (found.kind is ColumnKind.DATE) != (like.kind is ColumnKind.DATE)
    if unlike or found.sign not in ("", like.sign) or np.isnan(found.values[0]):
        kind = like.kind.replace("_", " ")
        raise invalid(option, f"{column.quoted(0)} is not a {kind} like those of the column.")
    return replace(like, values=found.values)


def read(content: bytes, reading: Reading, allow: Allow) -> Table:
    format = format_of(content)
    text = delimited.read(content, reading, allow) if format is TableFormat.CSV else None
    columns = text.columns if text else binary.read(binary.File(content, reading, allow), reading)
    values = _values({r: c for r, c in columns.items() if r not in LABEL_ROLES}, reading, text)
    _refuse_faults(columns, values, text)
    coded, keys = {}, {}
    for role in columns.keys() & LABEL_ROLES:
        coded[role], keys[role] = labels.read(columns[role].cells)
    unlabelled = {role: each.codes == each.blank for role, each in coded.items() if each.blank >= 0}
    if not reading.drop_missing:
        gaps = {role: np.isnan(each.values) for role, each in values.items()}
        _refuse_missing(columns, gaps | unlabelled, text)
    if reading.x_cell is not None or reading.y_cell is not None:
        cells = {"x": reading.x_cell, "y": reading.y_cell}
        values = {role: _read_cell(cells[role], values[role], f"{role}_cell") for role in cells}
        coded, unlabelled = {}, {}

    x, y, unit = values["x"], values["y"], reading.time_unit or TimeUnit.DAY
    response = y.counted(unit)
    for blank in unlabelled.values():  # a row without its label is incomplete
        response = np.where(blank, np.nan, response)
    headless = text is not None and text.layout.header_line is None
    # The table outlives the cells, so it keeps only what it takes to find one.
    names, lines = {role: each.name for role, each in columns.items()}, columns["x"].lines
    plain = x.kind is y.kind is ColumnKind.NUMBER
    return Table(
        format=format,
        x=x.values if x.is_time else x.counted(unit),
        y=response,
        weights=values["weights"].counted() if "weights" in values else None,
        clusters=coded.get("clusters"),
        groups=coded.get("groups"),
        group_keys=keys.get("groups"),
        longest_label=max((len(key) for each in coded.values() for key in each.keys), default=0),
        x_name=_name("x" if headless else names["x"], x, unit),
        y_name=_name("y" if headless else names["y"], y, unit),
        time_unit=unit if x.is_time else reading.time_unit if plain else None,
        drop_missing=reading.drop_missing or bool(text and text.split.empty.any()),
        lines=lines,
        place=lambda role, row: place(names[role], lines, row),
    )


def list_columns(content: bytes, reading: Reading, allow: Allow) -> CsvColumns:
    if format_of(content) is TableFormat.CSV:
        return listing.of_text(content, reading, allow)
    return listing.of_typed(binary.File(content, reading, allow), reading)
