"""A column of numbers, under the one decimal convention that reads all of it."""

import re

import numpy as np
import polars as pl

from regline.formats.tables.table import Column, first_unread

_SPACERS = " \u00a0\u202f\u2009'’"
_OTHER = {".": ",", ",": "."}
_HEAD = 20


def _grouped(mark: str) -> str:
    return rf"[+-]?[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACERS}][0-9]{{3}})+(?:[{mark}][0-9]*)?"


_NUMBER = {
    mark: re.compile(rf"{_grouped(mark)}|[+-]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")
    for mark in _OTHER
}


def _marks_that_read(cells: list[str]) -> list[str]:
    signed = [cell.replace("−", "-") for cell in cells]
    return [mark for mark, number in _NUMBER.items() if all(map(number.fullmatch, signed))]


def is_number(cell: str) -> bool:
    return bool(_marks_that_read([cell]))


def _doubles(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64, strict=False)


def _convert(cells: pl.Series, mark: str) -> pl.Series:
    """The values, null where a cell is no finite number with this decimal mark."""

    def pointed(text: pl.Series) -> pl.Series:
        return text if mark == "." else text.str.replace(",", ".", literal=True)

    values = _doubles(pointed(cells))
    unread = values.is_null() & cells.is_not_null()
    if mark == ",":
        unread |= cells.str.contains(".", literal=True).fill_null(False)
    if unread.any():  # only these cells need the slower, wider reading
        rows = unread.arg_true()
        rest = cells.gather(rows).str.replace("−", "-", literal=True)
        valid = rest.str.contains(f"^(?:{_NUMBER[mark].pattern})$")
        digits = pointed(rest.str.replace_many([_OTHER[mark], *_SPACERS], [""]))
        values = values.scatter(rows, _doubles(digits).set(~valid, None))
    finite = values.is_finite()
    return values if finite.all() else values.set(~finite, None)


def bare(columns: dict[str, Column], decimal: str | None) -> dict[str, dict[str, pl.Series]]:
    """The readings of those columns that are the usual kind: plain numbers with one reading."""
    heads = {role: column.cells.head(_HEAD).to_list() for role, column in columns.items()}
    marks = {role: _marks_that_read(head) for role, head in heads.items() if None not in head}
    plain = {role: columns[role].cells for role in marks if "." in marks[role] and decimal != ","}
    found = {}
    for values in pl.DataFrame(plain).cast(pl.Float64, strict=False).rechunk():  # in parallel
        role = values.name
        if not np.isfinite(values.to_numpy()).all():
            continue
        if marks[role] == ["."]:
            found[role] = {".": values}
        elif not plain[role].str.contains(".", literal=True).any():
            found[role] = dict.fromkeys(_OTHER, values)
    return found


def readings(column: Column, cells: pl.Series, decimal: str | None) -> dict[str, pl.Series]:
    """The values under each decimal mark that reads the whole column; at least one."""
    marks = [decimal] if decimal else _marks_that_read(cells.drop_nulls()[:_HEAD].to_list())
    tried = {mark: _convert(cells, mark) for mark in marks or _OTHER}
    unread = {mark: first_unread(cells, values) for mark, values in tried.items()}
    if None in unread.values():
        return {mark: values for mark, values in tried.items() if unread[mark] is None}
    row = max(row or 0 for row in unread.values())
    if len(_marks_that_read([cells[row]])) == 1 and "e" not in cells[row].lower():
        expected = f"decimal={decimal} says" if decimal else "the cells above it have"
        raise column.refusal(row, f"has another decimal mark than {expected}. Use one throughout.")
    cure = "Correct it, leave it empty as missing or, if it is a date, give date_format."
    raise column.refusal(row, f"is not a finite number. {cure}")


def settle(column: Column, found: dict[str, pl.Series], marks_in_use: set[str]) -> pl.Series:
    """The one reading of a column, given the marks that the file's other columns proved."""
    first, *others = found.values()
    if not others or first is others[0] or first.equals(others[0]):
        return first
    if len(marks_in_use) == 1:
        return found[next(iter(marks_in_use))]
    row = (first != others[0]).arg_max() or 0
    if column.layout.separator == "," and not marks_in_use and "," not in column.cells[row]:
        return found["."]
    raise column.refusal(
        row,
        f"could be {first[row]:g} or {others[0][row]:g}. Add decimal=. or decimal=, to the query "
        "to say which is the decimal mark.",
    )
