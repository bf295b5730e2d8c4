"""A column of dates, under the one format that reads all of it, as time since 1970 in UTC."""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl

from regline.estimation.axis import TimeUnit
from regline.formats.options import printable, unreadable
from regline.formats.tables.layout import MONTH
from regline.formats.tables.table import Column, first_unread

# The shape of a date, and the formats that it could be in. Dotted dates are day first everywhere.
_DATES = {
    r"\d{4}([-/.])\d\d?\1\d\d?": [r"%Y\1%m\1%d"],
    r"\d{4}([-/])\d\d?": [r"%Y\1%m"],
    r"\d\d?([-/])\d{4}": [r"%m\1%Y"],
    r"\d\d?(\. ?)\d\d?\1\d{4}": [r"%d\1%m\1%Y"],
    r"\d\d?\.\d\d?\.\d\d": ["%d.%m.%y"],
    r"\d\d?([-/])\d\d?\1\d{4}": [r"%d\1%m\1%Y", r"%m\1%d\1%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y", "%y/%m/%d"],
    r"\d\d?-\d\d?-\d\d": ["%d-%m-%y", "%m-%d-%y", "%y-%m-%d"],
    rf"\d\d?([-/. ]{{0,2}}){MONTH}([-/., ]{{0,2}})\d{{4}}": [r"%d\1%B\2%Y"],
    rf"\d\d?([-/ ]?){MONTH}([-/ ]?)\d\d": [r"%d\1%B\2%y"],
    rf"{MONTH}([-/. ]{{1,2}})\d\d?([-/, ]{{1,2}})\d{{4}}": [r"%B\1%d\2%Y"],
    rf"\d{{4}}([-/ ]){MONTH}\1\d\d?": [r"%Y\1%B\1%d"],
    rf"{MONTH}([-/ ])\d{{4}}": [r"%B\1%Y"],
}
_TIME = re.compile(
    r"(T|,? +)\d\d?:\d\d(:\d\d)?(\.\d+)?( ?[AP]M)?(?:( ?)(UTC|GMT|Z|[+-]\d\d(?::?\d\d)?))?$",
    re.IGNORECASE,
)
_TIME_FORMATS_A_COLUMN = 6
# What people and spreadsheets write, and strptime does not take.
_RESPELLINGS = {
    "[\u00a0\u202f]": " ",
    r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ": "",
    r"(?i)\bsept\b": "Sep",
    r"(?i)\b([a-z]{3})\. ": r"\1 ",
}


def _microseconds(year: int) -> int:
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000


def _time_format(cell: str) -> str:
    if not (time := _TIME.search(cell[:100])):
        return ""
    gap, seconds, fraction, noon, space, zone = time.groups("")
    clock = ("%I:%M" if noon else "%H:%M") + ":%S" * bool(seconds) + "%.f" * bool(fraction)
    if zone[:1] in ("+", "-"):
        zone = "%#z"
    return gap + clock + (noon[:-2] + "%p" if noon else "") + space + zone


def _respelt(cell: str) -> str:
    cell = cell[:100]
    for old, new in _RESPELLINGS.items():
        cell = re.sub(old, new, cell)
    return cell


def formats(cell: str) -> list[str]:
    """The formats that a cell's date could be in; none if it is no date."""
    date = _TIME.sub("", _respelt(cell))
    for shape, templates in _DATES.items():
        if match := re.fullmatch(shape, date, re.IGNORECASE):
            return [match.expand(template) for template in templates]
    return []


def _parse(cells: pl.Series, pattern: str) -> pl.Series:
    if re.fullmatch(r"(?:%[YymbB]|[^%])+", pattern) and re.search("%[mbB]", pattern):
        cells, pattern = "1|" + cells, "%d|" + pattern  # a month stands for its first day
    try:
        parsed = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        detail = "date_format cannot be used. Give a whole date in strftime's codes, as %d/%m/%Y."
        raise unreadable(detail) from None
    values = parsed.cast(pl.Int64)
    # %Y would take 26 for the year 26; and a two-digit 45 could be 1945 as well as 2045.
    doubtful = values >= _microseconds(2040) if "%y" in pattern else values < _microseconds(1000)
    return values.set(doubtful, None) if doubtful.any() else values


def _parse_with_any_time(cells: pl.Series, date_format: str) -> pl.Series:
    """Exports leave out a midnight, or seconds that are 0, so the time's format may vary."""
    values = _parse(cells, date_format + _time_format(cells.drop_nulls()[0]))
    for _ in range(_TIME_FORMATS_A_COLUMN):
        if (row := first_unread(cells, values)) is None:
            break
        pattern = date_format + _time_format(cells[row])
        if _parse(cells[row : row + 1], pattern).null_count():
            break
        values = values.fill_null(_parse(cells, pattern))
    return values


def _readings(cells: pl.Series, date_format: str | None) -> dict[str, pl.Series]:
    first = cells.drop_nulls()[0]
    if date_format and re.search(
        "%[-_.0-9]*[HIklTRXrcsf+]", date_format
    ):  # it has a time of its own
        return {date_format: _parse(cells, date_format.replace(".%f", "%.f"))}
    if not date_format and re.search("(?i)[a-z]{3}|[^ -~]", first):
        for old, new in _RESPELLINGS.items():
            cells = cells.str.replace_all(old, new.replace(r"\1", "${1}"))
    patterns = [date_format] if date_format else formats(first)
    return {each: _parse_with_any_time(cells, each) for each in patterns}


def _span(values: pl.Series) -> float:
    return float(np.ptp(values.drop_nulls().to_numpy()))


def read(column: Column, cells: pl.Series, date_format: str | None, unit: TimeUnit) -> pl.Series:
    readings = _readings(cells, date_format)
    unread = {each: first_unread(cells, values) for each, values in readings.items()}
    whole = [each for each, row in unread.items() if row is None]
    if not whole:
        furthest = max(unread, key=lambda each: unread[each] or 0)
        raise column.refusal(
            unread[furthest] or 0,
            f"is not a date in the format {printable(furthest)}. Correct it, or give date_format. "
            "A year from 40 to 69 needs four digits.",
        )
    # Nearly every dd/mm/yy is also a yy/mm/dd. That is a rival only if its dates lie closer.
    if whole[-1].startswith("%y") and _span(readings[whole[-1]]) > _span(readings[whole[0]]):
        whole.pop()
    values = readings[whole[0]]
    for other in whole[1:]:
        if not values.equals(readings[other]):
            raise column.refusal(
                (values != readings[other]).arg_max() or 0,
                f"could be read as {whole[0]} or as {other}. Add date_format to the query to say "
                f"which, as in date_format={other.replace('%', '%25')}.",
            )
    # numpy divides; polars would multiply by the reciprocal, and miss whole days by a rounding.
    return pl.Series(values.to_numpy() / unit.microseconds, nan_to_null=True)
