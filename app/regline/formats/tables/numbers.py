"""A column of numbers, under the one decimal convention that reads all of it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Array
from regline.estimation.errors import Refusal
from regline.formats.tables.cells import Cells
from regline.formats.tables.column import SAMPLE, Column, first

_SPACERS = " \u00a0\u202f\u2009'’"
_OTHER = {".": ",", ",": "."}
_SIGN = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪%‰]|CHF|EUR|USD|GBP|kr|zł|Kč"
_SIGNED = re.compile(rf"^([-+−(]?)\s?({_SIGN})\s*|\s?({_SIGN})(\)?)$")
_LONGEST = 400


def _number(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACERS}][0-9]{{3}})+(?:[{mark}][0-9]*)?"
    bare = rf"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return f"[-+−]?(?:{bare}|{grouped})"


_NUMBER = {mark: re.compile(_number(mark)) for mark in _OTHER}
_EITHER = f"(?:{_number('.')}|{_number(',')})"
_AMOUNT = re.compile(
    rf"{_EITHER}(?:\s?(?:{_SIGN}))?|[-+−(]?\s?(?:{_SIGN})\s*\(?{_EITHER}\)?"
    rf"|\({_EITHER}\s?(?:{_SIGN})\)"
)
_NINES = frozenset(
    sign * float(f"{'9' * whole}.{'9' * decimals}")
    for sign in (1, -1)
    for whole in range(1, 11)
    for decimals in range(6)
    if whole > 1 or (sign < 0 and decimals)  # 9.99 is a price
) | {-999.25, -32767, -32768, 9.9e37, -9.9e37, 9.91e37, 9.96921e36}  # LAS, int16, SCPI, netCDF


@dataclass
class Numbers:
    """A column's values under each decimal mark that reads all of it."""

    readings: dict[str, Array]
    sign: str = ""
    """The currency or percent sign that its cells carry."""


def is_number(cell: str) -> bool:
    return len(cell) < _LONGEST and bool(_AMOUNT.fullmatch(cell))


def are_mostly_numbers(cells: Sequence[str]) -> bool:
    start = cells[:5]
    return 2 * sum(map(is_number, start)) >= len(start)


def marks_that_read(cells: Sequence[str]) -> list[str]:
    return [mark for mark, number in _NUMBER.items() if all(map(number.fullmatch, cells))]


def marks_shown(cells: Sequence[str]) -> set[str]:
    """The decimal marks of those cells that have only one reading."""
    return {marks[0] for cell in cells if len(marks := marks_that_read([cell])) == 1}


def _doubles(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64, strict=False)


def _plain(column: Column, decimal: str | None) -> dict[str, Array] | None:
    """The readings of the usual column, whose cells are bare numbers with one meaning."""
    if decimal == ",":
        return None
    if not np.isfinite(
        values := column.cells.array(lambda cells: _doubles(cells).to_numpy())
    ).all():
        return None
    if decimal or not all(map(_NUMBER[","].fullmatch, column.sample)):
        return {".": values}
    parsed = column.cells.dtype != pl.String
    if parsed or not any(cells.cast(pl.Int64, strict=False).null_count() for cells in column.cells):
        return dict.fromkeys(_OTHER, values)
    return None


def _convert(mark: str, cells: pl.Series) -> Array:
    """The values: NaN for a null, and infinite where a cell is no finite number with this mark."""

    def pointed(text: pl.Series) -> pl.Series:
        return text if mark == "." else text.str.replace(",", ".", literal=True)

    values = _doubles(pointed(cells))
    unread = values.is_null() & cells.is_not_null()
    if mark == ",":
        unread |= cells.str.contains(".", literal=True).fill_null(False)
    if unread.any():  # only these cells need the slower, wider reading
        rows = unread.arg_true()
        rest = cells.gather(rows)
        valid = rest.str.contains(f"^(?:{_NUMBER[mark].pattern})$")
        marks = {"−": "-", **dict.fromkeys([_OTHER[mark], *_SPACERS], "")}
        values = values.scatter(
            rows, _doubles(pointed(rest.str.replace_many(marks))).set(~valid, None)
        )
    numbers: Array = values.to_numpy()
    odd = ~np.isfinite(numbers)
    return np.where(odd & cells.is_not_null().to_numpy(), np.inf, numbers) if odd.any() else numbers


def _unsigned(column: Column) -> tuple[Cells, str]:
    """The cells without the currency or percent sign that most of them carry, and that sign."""
    matches = (_SIGNED.search(cell) for cell in column.sample if is_number(cell))
    signs = [match[2] or match[3] for match in matches if match]
    if len(signs) <= len(column.sample) / 2:
        return column.present, ""
    cells, sign = column.present, signs[0]
    either_end = rf"^[-+−(]?\s?{re.escape(sign)}|{re.escape(sign)}\)?$"
    signed = cells.array(lambda each: each.str.contains(either_end).fill_null(True).to_numpy())
    if (row := first(~signed)) is not None:
        raise column.stray(row, f"lacks the {sign} of the other cells")
    cells = cells.map(lambda each: each.str.replace(rf"\s*{re.escape(sign)}\s*", ""))
    if sign != "%":  # accountants put a loss in brackets
        cells = cells.map(lambda each: each.str.replace(r"^\((.+)\)$", "-${1}"))
    return cells, sign


def _not_a_number(column: Column, row: int, cell: str, decimal: str | None) -> Refusal:
    if len(marks_that_read([cell])) == 1 and "e" not in cell.lower() and len(cell) < 100:
        expected = f"decimal={decimal} says" if decimal else "the cells above it have"
        cause = f"has another decimal mark than {expected}. Use one throughout."
        return column.refusal(row, cause, *["decimal"] * bool(decimal))
    if _SIGNED.search(cell[:_LONGEST]) and is_number(cell):
        return column.stray(row, "is not a finite number, as the other cells have no such sign")
    if re.fullmatch(r"[-+]?[\d.,]+ ?[^\W\d]\D{0,8}", cell[:_LONGEST]):
        return column.stray(row, "is not a finite number, but has letters after one", "Remove them")
    if not any(map(is_number, column.sample)) and re.search(
        r"\d\D+\d|^\w+\W\d|\d\W\w+$", cell[:60]
    ):
        cause = "is neither a finite number nor a date in a usual format"
        return column.stray(row, cause, "Give date_format if it is a date", "date_format")
    return column.stray(row, "is not a finite number")


def _differs(one: Array, other: Array) -> int | None:
    """The first row at which two readings do."""
    return first((one != other) & ~np.isnan(one))


def read(column: Column, decimal: str | None) -> Numbers:
    if plain := _plain(column, decimal):
        return Numbers(plain)
    cells, sign = _unsigned(column)
    marks = [decimal] if decimal else marks_that_read(cells.first_present(SAMPLE))
    readings: dict[str, Array] = {}
    farthest = 0
    for mark in marks or _OTHER:
        values = cells.array(partial(_convert, mark))
        if (row := first(np.isinf(values))) is not None:
            farthest = max(farthest, row)
        else:  # whole numbers read alike under both marks, and are then held once
            alike = (each for each in readings.values() if _differs(each, values) is None)
            readings[mark] = next(alike, values)
    if not readings:
        raise _not_a_number(column, farthest, cells.text(farthest), decimal)
    return Numbers(readings, sign)


def settle(column: Column, found: Numbers, proved: set[str], commas_separate: bool) -> Array:
    """The one reading of a column, given the marks that the other chosen columns proved."""
    pointed, *others = found.readings.values()
    if not others or pointed is others[0] or (row := _differs(pointed, others[0])) is None:
        return pointed
    if len(proved) == 1:
        return found.readings[next(iter(proved))]
    if commas_separate and not proved and "," not in column.cells.text(row):
        return pointed
    raise column.refusal(
        row,
        f"could be {pointed[row]:g} or {others[0][row]:g}. Give decimal=. or decimal=, to say "
        "which is the decimal mark.",
        "decimal",
    )


def _marker_value(marker: str) -> float | None:
    try:
        return float(marker.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def without_markers(values: Array, markers: Sequence[str]) -> Array:
    """A marker that is a number marks that value however it is written: -99 marks -99.00."""
    codes = [code for code in map(_marker_value, markers) if code is not None]
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _is_far(code: float, count: int, rest: Array) -> bool:
    gap = rest.min() - code if code < 0 else code - rest.max()
    if code < 0:
        return bool(rest.min() >= 0 or gap > 3 * rest.std())
    shown = {f"{value:.15g}" for value in rest[:50]}
    if len(shown) > 1 and all(text.endswith("9") for text in shown):  # prices
        return False
    return bool(len(rest) > 2 and gap > (3 * rest.std() if count > 1 else 2 * np.ptp(rest)))


def refuse_nines(column: Column, values: Array) -> None:
    """Agencies and instruments write -99.99 or 9999 where they have no value."""
    for extreme in (np.fmin, np.fmax):
        code = float(extreme.reduce(values, initial=math.nan))
        if code not in _NINES:
            continue
        coded, others = values == code, ~np.isnan(values)
        # Another code beside this one, as -999 beside -999.9, must not vouch for it.
        others &= ~np.isin(values, [each for each in _NINES if abs(each) > abs(code) / 2])
        with np.errstate(all="ignore"):
            far = others.any() and _is_far(code, int(coded.sum()), values[others])
        if far:
            markers = "|".join([*column.markers, f"{code:.15g}".replace("+", "")])
            raise column.refusal(
                int(coded.argmax()),
                "lies far from the other values, and looks like a code for a missing one. Give "
                f"missing_values={markers} with missing=drop to leave such rows out, or add "
                "missing_values=none if the numbers are all data.",
                "missing_values",
            )
