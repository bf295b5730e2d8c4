"""Columns of numbers, each under the one decimal mark that reads all of it."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Array
from regline.estimation.errors import Cure, Refusal
from regline.formats.tables.column import Column, Fault, Values, first

_SPACERS = " \u00a0\u202f\u2009'’"
_OTHER = {".": ",", ",": "."}
_SIGN = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪%‰]|CHF|EUR|USD|GBP|kr|zł|Kč"
_SIGNED = re.compile(rf"^([-+−(]?)\s?({_SIGN})\s*|\s?({_SIGN})(\)?)$")
_LONGEST = 400


def _number(mark: str) -> str:
    lakhs = "(?:,[0-9]{2})*" if mark == "." else ""  # as in India's 12,00,000
    grouped = (
        rf"[1-9][0-9]{{0,2}}{lakhs}(?:[{_OTHER[mark]}{_SPACERS}][0-9]{{3}})+(?:[{mark}][0-9]*)?"
    )
    bare = rf"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return f"[-+−]?(?:{bare}|{grouped})"


_NUMBER = {mark: re.compile(_number(mark)) for mark in _OTHER}
_EITHER = f"(?:{_number('.')}|{_number(',')})"
_AMOUNT = re.compile(
    rf"{_EITHER}(?:\s?(?:{_SIGN}))?|[-+−(]?\s?(?:{_SIGN})\s*\(?{_EITHER}\)?"
    rf"|\({_EITHER}\s?(?:{_SIGN})\)"
)
_FILL_VALUES = frozenset(
    sign * float(f"{'9' * whole}.{'9' * decimals}")
    for sign in (1, -1)
    for whole in range(1, 11)
    for decimals in range(6)
    if whole > 1 or (sign < 0 and decimals)  # 9.99 is a price
) | {-999.25, -32767, -32768, 9.9e37, -9.9e37, 9.91e37, 9.96921e36}  # LAS, int16, SCPI, netCDF
_SCALED = re.compile(rf"(?:{_AMOUNT.pattern}) ?(?:[kKMBT]|[mb]n|Mio\.?|Mrd\.?)")


def is_number(cell: str) -> bool:
    return len(cell) < _LONGEST and bool(_AMOUNT.fullmatch(cell))


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those cells that have only one reading."""
    shown = set()
    for cell in cells:
        bare = _SIGNED.sub("", cell[:_LONGEST])
        if len(marks := [mark for mark in _OTHER if _NUMBER[mark].fullmatch(bare)]) == 1:
            shown.add(marks[0])
    return shown


def _doubles(cells: pl.Series, mark: str = ".") -> pl.Series:
    pointed = cells if mark == "." else cells.str.replace(",", ".", literal=True)
    return pointed.cast(pl.Float64, strict=False)


def _bare_readings(column: Column, decimal: str | None) -> dict[str, Array] | None:
    """Those of the usual column, whose cells are all bare numbers with one meaning."""
    if decimal == "," or not np.isfinite(values := _doubles(column.cells).to_numpy()).all():
        return None
    settled = decimal or column.cells.dtype.is_float()
    if settled or not all(map(_NUMBER[","].fullmatch, column.sample)):
        return {".": values}
    whole = not column.cells.cast(pl.Int64, strict=False).null_count()
    return dict.fromkeys(_OTHER, values) if whole else None


def _convert(cells: pl.Series, mark: str) -> Array:
    """The values: NaN for a null, and infinite where a cell is no finite number with this mark."""
    values = _doubles(cells, mark)
    unread = values.is_null() & cells.is_not_null()
    if mark == ",":
        unread |= cells.str.contains(".", literal=True).fill_null(False)
    if unread.any():  # only these cells need the slower, wider reading
        rest = cells.filter(unread)
        valid = rest.str.contains(f"^(?:{_NUMBER[mark].pattern})$")
        bare = rest.str.replace_many({"−": "-", **dict.fromkeys([_OTHER[mark], *_SPACERS], "")})
        values = values.scatter(unread.arg_true(), _doubles(bare, mark).set(~valid, None))
    numbers = values.to_numpy()
    return np.where(~np.isfinite(numbers) & cells.is_not_null().to_numpy(), np.inf, numbers)


def _unsigned(column: Column) -> tuple[pl.Series, str]:
    """The cells without the currency or percent sign that most of them carry, and that sign."""
    matches = (_SIGNED.search(cell) for cell in column.sample if is_number(cell))
    signs = [match[2] or match[3] for match in matches if match]
    if len(signs) <= len(column.sample) / 2:
        return column.present, ""
    sign = re.escape(signs[0])
    signed = column.present.str.contains(rf"^[-+−(]?\s?{sign}|{sign}\)?$").fill_null(True)
    cells = column.present.str.replace(rf"\s*{sign}\s*", "").set(~signed, "unsigned")
    if signs[0] != "%":  # accountants put a loss in brackets
        cells = cells.str.replace(r"^\((.+)\)$", "-${1}")
    return cells, signs[0]


def _readings(column: Column, decimal: str | None) -> tuple[dict[str, Array], str]:
    """The values under each decimal mark that reads most cells, and the cells' sign."""
    if bare := _bare_readings(column, decimal):
        return bare, ""
    cells, sign = _unsigned(column)
    marks = {decimal} if decimal else marks_shown(column.sample)
    found = {mark: _convert(cells, mark) for mark in _OTHER if mark in marks or not marks}
    unread = {mark: np.count_nonzero(np.isinf(values)) for mark, values in found.items()}
    return {mark: found[mark] for mark in found if unread[mark] == min(unread.values())}, sign


def _fault(column: Column, values: Array, sign: str, decimal: str | None) -> Fault:
    """Cells that hold a number in some other way are good rows, so no cure leaves them out."""
    row = int(np.isinf(values).argmax())
    cell = column.text(row)[:_LONGEST]
    if _SCALED.fullmatch(cell):
        cause = "has a suffix such as K, M or B, which is not read. Write it out."
        raise column.refusal(row, cause)
    if is_number(cell) and bool(sign) != bool(sign in cell if sign else _SIGNED.search(cell)):
        cause = f"lacks the {sign} of" if sign else "is not a finite number, for its sign is not on"
        return column.strays(np.isinf(values), f"{cause} the other cells")
    if marks_shown([cell]) and "e" not in cell.lower() and len(cell) < 100:
        expected = f"decimal={decimal} says" if decimal else "the other cells have"
        cause = f"has another decimal mark than {expected}. Use one throughout."
        raise column.refusal(row, cause, *([_cure(_OTHER[decimal])] if decimal else []))
    return column.strays(np.isinf(values), "is not a finite number")


def _cure(mark: str) -> Cure:
    return Cure(f"The decimal mark is a {'point' if mark == '.' else 'comma'}", {"decimal": mark})


def _decimal_doubt(column: Column, readings: dict[str, Array], likelier: str) -> Refusal | None:
    one, other = readings[likelier], readings[_OTHER[likelier]]
    if one is other or (row := first((one != other) & np.isfinite(one))) is None:
        return None
    cause = f"could be {one[row]:g} or {other[row]:g}, depending on the decimal mark."
    return column.refusal(row, cause, _cure(likelier), _cure(_OTHER[likelier]))


def read(
    columns: dict[str, Column], decimal: str | None, expected: Callable[[], tuple[str, bool]] | None
) -> dict[str, Values]:
    """A column with two readings takes the mark that the other chosen columns show. Failing that,
    `expected` gives the likelier mark in such a file, and whether that settles it."""
    found = {role: _readings(column, decimal) for role, column in columns.items()}
    proved = {mark for readings, _ in found.values() if len(readings) == 1 for mark in readings}
    likelier, settled = expected() if expected and found and not proved else (".", False)
    result = {}
    for role, (readings, sign) in found.items():
        marks = set(readings) if len(readings) == 1 else proved
        if settled and not columns[role].cells.str.contains(",", literal=True).any():
            marks = {likelier}
        mark = min(marks) if len(marks) == 1 else None
        result[role] = each = Values(values := readings[mark or likelier], form=mark, sign=sign)
        if not mark:
            each.doubt = _decimal_doubt(columns[role], readings, likelier)
        if np.isinf(values).any():
            each.fault = _fault(columns[role], values, sign, decimal)
            values = np.where(np.isinf(values), np.nan, values)
        each.values = values = _without_markers(values, columns[role].markers, np.float64)
        each.doubt = each.doubt or _fill_value_doubt(columns[role], values, np.float64)
    return result


def read_typed(column: Column) -> Values:
    cells = column.cells
    # A decimal's text gives the nearest double; dividing by a power of ten may not.
    values = (cells.cast(pl.String) if cells.dtype == pl.Decimal else cells).cast(pl.Float64)
    stored = cells.clear().to_numpy().dtype.type if cells.dtype.is_float() else np.float64
    numbers = _without_markers(values.to_numpy(), column.markers, stored)
    if (row := first(np.isinf(numbers))) is not None:
        raise column.refusal(row, "is not a finite number.", column.without(column.text(row)))
    return Values(numbers, doubt=_fill_value_doubt(column, numbers, stored))


def _without_markers(values: Array, markers: Sequence[str], stored: type[np.floating]) -> Array:
    """A marker that is a number marks that value however it is written or stored."""
    if not markers:
        return values
    codes = _doubles(pl.Series([each.replace("−", "-") for each in markers]), ",").to_numpy()
    with np.errstate(over="ignore"):
        return np.where(np.isin(values, codes.astype(stored)), np.nan, values)


def _is_far(code: float, count: int, rest: Array) -> bool:
    if code < 0:
        return bool(rest.min() >= 0 or rest.min() - code > 3 * rest.std())
    shown = {f"{value:.15g}" for value in rest[:50]}
    if len(shown) > 1 and all(text.endswith("9") for text in shown):  # prices
        return False
    if code == 99 and rest.max() >= (50 if count > 1 else 33):  # scores and percentages
        return False
    reach = 3 * rest.std() if count > 1 else 2 * np.ptp(rest)
    return bool(len(rest) > 2 and code - rest.max() > reach)


def _fill_value_doubt(column: Column, values: Array, stored: type[np.floating]) -> Refusal | None:
    """Agencies and instruments write -99.99 or 9999 where they have no value."""
    for extreme in (np.fmin, np.fmax):
        found = extreme.reduce(values, initial=math.nan)
        code = float(str(stored(found)))  # as it was written, which a float32 only nears
        if code not in _FILL_VALUES or "none" in map(str.lower, column.markers):
            continue
        # Another code beside this one, as -999 beside -999.9, must not vouch for it.
        with np.errstate(all="ignore"):
            codes = np.array([each for each in _FILL_VALUES if abs(each) > abs(code) / 2], stored)
            coded, rest = values == found, values[~np.isnan(values) & ~np.isin(values, codes)]
            far = len(rest) and _is_far(code, int(coded.sum()), rest)
        if far:
            drop = column.without(f"{code:.15g}".replace("+", ""))
            markers = "|".join([*column.markers, "none"])
            keep = Cure("The numbers are all data", {"missing_values": markers})
            cause = "lies far from the other values, and looks like a code for a missing one."
            return column.refusal(int(coded.argmax()), cause, drop, keep)
    return None
