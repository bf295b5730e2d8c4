"""From the bytes of a CSV file to a sample. What has two readings is refused, never guessed."""

from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import polars as pl

from regline.estimation.axis import TimeUnit
from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.errors import BodyCode
from regline.formats.options import CsvColumns, CsvSample, Reading, printable, unreadable
from regline.formats.tables import dates, layout, numbers, totals
from regline.formats.tables.table import Column, split

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_LABEL_ROLES = ("clusters", "groups")
_COLUMNS_NAMED = 30


def _text(content: bytes) -> str:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise unreadable("This is a workbook or an archive. Save the sheet as CSV, and send that.")
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    ).best()
    if match is None:
        raise unreadable("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    text = str(match).removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise unreadable("The file is empty. Check the export, and the path after curl's @.")
    if "\n" not in text:
        raise unreadable(
            "The file has no second line. If curl sent it, use --data-binary: -d strips line ends."
        )
    return text


def _listed(columns: list[Column]) -> str:
    names = [f'"{printable(column.name, 60)}"' for column in columns if column.name]
    return ", ".join(names[:_COLUMNS_NAMED]) + ", …" * (len(names) > _COLUMNS_NAMED)


def _named(columns: list[Column], role: str, name: str) -> Column:
    alike = [column for column in columns if layout.folded(column.name) == layout.folded(name)]
    found = [column for column in alike if column.name == name] or alike
    if len(found) == 1:
        return found[0]
    shown = f'"{printable(name, 60)}"'
    detail = f"There is no column {shown} for {role}. The columns are {_listed(columns)}."
    if found:
        detail = (
            f"{len(found)} columns are called {shown}. Rename all but the one meant for {role}."
        )
    raise Refusal(BodyCode.UNREADABLE_TABLE, detail, (role,))


def _choose(columns: list[Column], names: dict[str, str]) -> dict[str, Column]:
    """The column for each role. Of two columns, x is the first and y the second."""
    chosen = {role: _named(columns, role, name) for role, name in names.items()}
    if unnamed := [role for role in ("x", "y") if role not in chosen]:
        rest = [column for column in columns if column not in chosen.values()]
        if len(rest) > len(unnamed):
            rest = [column for column in rest if (column.cells.str.strip_chars() != "").any()]
        if len(rest) != len(unnamed):
            raise unreadable(
                f"Say which columns to use, as in ?x=…&y=…. The columns are {_listed(columns)}."
            )
        chosen |= zip(unnamed, rest, strict=True)
    return chosen


def _dated(cells: dict[str, pl.Series], date_format: str | None) -> set[str]:
    """Which of x and y are dates, going by their first cells."""
    first = {role: cells[role].drop_nulls().first() for role in cells.keys() & {"x", "y"}}
    texts = {
        role: str(cell) for role, cell in first.items() if cell and not numbers.is_number(str(cell))
    }
    if date_format:  # 20260105 is a date only on the caller's word
        return set(texts) or ({"x"} if first["x"] else set())
    return {role for role, cell in texts.items() if dates.formats(cell)}


def _values(chosen: dict[str, Column], reading: Reading) -> tuple[dict[str, pl.Series], set[str]]:
    """The numbers for each role, and which roles were dates."""
    values = {}
    found = {} if reading.date_format else numbers.bare(chosen, reading.decimal)
    rest = {role: column.present() for role, column in chosen.items() if role not in found}
    dated = _dated(rest, reading.date_format)
    for role, cells in rest.items():
        if role in dated:
            unit = reading.time_unit or TimeUnit.DAY
            values[role] = dates.read(chosen[role], cells, reading.date_format, unit)
        else:
            found[role] = numbers.readings(chosen[role], cells, reading.decimal)
    if not dated and (reading.time_unit or reading.date_format):
        name = "time_unit" if reading.time_unit else "date_format"
        detail = f"{name} has no effect: neither x nor y is a column of dates."
        raise Refusal(ErrorCode.INVALID_REQUEST, detail, (name,))
    proved = {mark for marks in found.values() if len(marks) == 1 for mark in marks}
    for role, marks in found.items():
        values[role] = numbers.settle(chosen[role], marks, proved)
    return values, dated


def _require_usable(chosen: dict[str, Column], cells: dict[str, pl.Series], drop: bool) -> None:
    gaps = [
        (each.is_null().arg_max() or 0, role) for role, each in cells.items() if each.null_count()
    ]
    if gaps and not drop:
        row, role = min(gaps)
        cause = "is a missing value. Fill it in, or add missing=drop to leave out incomplete rows."
        raise chosen[role].refusal(row, cause, ErrorCode.MISSING_VALUE)
    if "weights" in cells and (negative := cells["weights"] < 0).any():
        cause = "is a negative weight. Use 0 to leave a row out."
        raise chosen["weights"].refusal(negative.arg_max() or 0, cause, ErrorCode.INVALID_REQUEST)


def _name(role: str, column: Column, dated: set[str], reading: Reading) -> str:
    name = column.name if column.layout.has_header and column.name else role
    if role in dated:
        return f"{name} ({reading.time_unit or TimeUnit.DAY}s since 1970-01-01)"
    return name


def list_columns(content: bytes) -> CsvColumns:
    table = layout.find(_text(content), [])
    head = [row.cells for row in islice(table.rows(), 20)]
    named = {i: name for i, name in enumerate(table.header) if name}

    def starts_with_a_value(i: int) -> bool:
        cells = (row[i] for row in head if i < len(row) and row[i] not in layout.MISSING)
        first = next(cells, "")
        return numbers.is_number(first) or bool(dates.formats(first))

    return CsvColumns([*named.values()], [named[i] for i in named if starts_with_a_value(i)])


def read(content: bytes, reading: Reading, max_rows: int) -> CsvSample:
    table = layout.find(_text(content), list(reading.columns.values()))
    body = table.body().encode()
    columns = split(table, body, max_rows)
    chosen = _choose(columns, reading.columns)
    numeric = {role: column for role, column in chosen.items() if role not in _LABEL_ROLES}
    # A label in a column of numbers is refused by its line as it is, when the column is read.
    others = [column for column in columns if column not in numeric.values()]
    hints = totals.labelled_rows(others) if totals.has_letters(body) else {}
    values, dated = _values(numeric, reading)
    labels = {role: chosen[role].present() for role in _LABEL_ROLES if role in chosen}
    arrays: dict[str, Any] = {role: each.to_numpy() for role, each in values.items()}
    totals.refuse_by_numbers(others, arrays["x"], arrays["y"], hints, chosen["x"])
    _require_usable(chosen, values | labels, reading.drop_missing)
    for role, each in labels.items():  # a row without its label is incomplete
        arrays["y"] = np.where(each.is_null().to_numpy(), np.nan, arrays["y"])
        arrays[role] = each.fill_null("").to_list()
    return CsvSample(
        **arrays,
        x_name=_name("x", chosen["x"], dated, reading),
        y_name=_name("y", chosen["y"], dated, reading),
        missing="drop" if reading.drop_missing else None,
    )
