"""A column of dates, under the one format that reads all of it, as times in UTC."""

import re
from urllib.parse import quote

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Instants
from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.tables import strptime
from regline.formats.tables.cells import Cells
from regline.formats.tables.column import Column, first, place
from regline.formats.tables.strptime import MONTH, Parsed
from regline.formats.text import printable

# The look of a date, and the formats that it could be in, the likeliest first.
_LOOKS = {
    r"\d{4}([-/.])\d\d?\1\d\d?": [r"%Y\1%m\1%d"],
    r"\d{4}([-/]|[- ]?M)\d\d?": [r"%Y\1%m"],
    r"\d\d?([-/])\d{4}": [r"%m\1%Y"],
    r"\d\d?(\. ?)\d\d?\1\d{4}": [r"%d\1%m\1%Y"],
    r"\d\d?\.\d\d?\.\d\d": ["%d.%m.%y", "%y.%m.%d"],
    r"\d\d?([-/])\d\d?\1\d{4}": [r"%d\1%m\1%Y", r"%m\1%d\1%Y"],
    r"\d\d?([-/])\d\d?\1\d\d": [r"%d\1%m\1%y", r"%m\1%d\1%y", r"%y\1%m\1%d"],
    rf"\d\d?([-/. ]{{0,2}}){MONTH}([-/., ]{{0,2}})\d{{4}}": [r"%d\1%b\2%Y"],
    rf"\d\d?([-/ ]?){MONTH}([-/ ]?)\d\d": [r"%d\1%b\2%y"],
    rf"{MONTH}([-/. ]{{1,2}})\d\d?([-/, ]{{1,2}})\d{{4}}": [r"%b\1%d\2%Y"],
    rf"\d{{4}}([-/ ]){MONTH}\1\d\d?": [r"%Y\1%b\1%d"],
    rf"\d{{4}}([-/ ]?){MONTH}": [r"%Y\1%b"],
    rf"{MONTH}([-/, ]{{0,2}})\d{{4}}": [r"%b\1%Y"],
    rf"{MONTH}([-/ ])\d\d": [r"%b\1%y", r"%b\1%d"],
    r"\d{4}([-/: ]?)Q\d": [r"%Y\1Q%q"],
    r"Q\d([-/ ]?)\d{4}": [r"Q%q\1%Y"],
    r"\d{4}([- ]?)W\d\d?": [r"%G\1W%V"],
    r"\d{4}-W\d\d-\d": ["%G-W%V-%u"],
}
_WHOLE = {
    re.compile(f"{strptime.ANY_WEEKDAY}{look}{strptime.ANY_TIME}", re.IGNORECASE): templates
    for look, templates in _LOOKS.items()
}
_CLOCK = re.compile(strptime.CLOCK, re.IGNORECASE)
_YEAR, _MM, _DD = r"(?:1[89]|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
# Numbers that may be dates: their format, and how many rows it takes to rule out chance.
_DIGITS = {
    rf"{_YEAR}{_MM}{_DD}(?:\.0+)?": ("%Y%m%d", 2),
    rf"{_YEAR}{_MM}(?:\.0+)?": ("%Y%m", 2),
    rf"{_YEAR}{_MM}{_DD}[0-2]\d": ("%Y%m%d%H", 2),
    rf"{_YEAR}{_MM}{_DD}[0-2]\d[0-5]\d": ("%Y%m%d%H%M", 2),
    rf"{_YEAR}{_MM}{_DD}[0-2]\d[0-5]\d[0-5]\d": ("%Y%m%d%H%M%S", 2),
    rf"(?:{_MM}|[1-9])\.{_YEAR}": ("%m.%Y", 2),
    rf"{_YEAR}\.(?:{_MM}|1)": ("%Y.%m", 3),
    rf"{_YEAR}(?:00[1-9]|0[1-9]\d|[12]\d\d|3[0-6]\d)": ("%Y%j", 6),
    rf"(?:{_DD}|[1-9]){_MM}{_YEAR}": ("%d%m%Y", 3),
    rf"(?:{_MM}|[1-9]){_DD}{_YEAR}": ("%m%d%Y", 3),
    rf"\d\d{_MM}{_DD}": ("%y%m%d", 8),
}
_ANY_DIGITS = re.compile("|".join(_DIGITS))
_SECOND = np.timedelta64(1, "s")
_TOO_FINE = (
    "The times span less than a second, and have digits below a microsecond, which would be "
    "lost. Send them as numbers, counted from the first."
)


def formats(cell: str) -> list[str]:
    """The formats that a cell could be in; none if it is no date."""
    cell = " ".join(cell[: strptime.LONGEST].split())
    for look, templates in _WHOLE.items():
        if match := look.fullmatch(cell):
            return [match.expand(template) for template in templates]
    return [strptime.CLOCK_ALONE] if _CLOCK.fullmatch(cell) else []


def may_be_digits_of_a_date(cell: str) -> bool:
    return bool(_ANY_DIGITS.fullmatch(cell))


def _option(date_format: str) -> str:
    return f"date_format={quote(date_format, safe='/:')}"


def refuse_digits(column: Column) -> None:
    """As numbers, 20251231 and 20260101 would lie 8,870 days apart."""
    if not column.sample or not all(map(may_be_digits_of_a_date, column.sample)):
        return
    filled = column.present.array(lambda cells: cells.is_not_null().to_numpy())
    for look, (date_format, fewest) in _DIGITS.items():
        matches = (cells.str.contains(f"^(?:{look})$").all() for cells in column.present)
        if np.count_nonzero(filled) >= fewest and all(matches):
            raise column.refusal(
                int(filled.argmax()),
                f"could be a number or a date, like every cell below it. Give "
                f"{_option(date_format)} for dates, or date_format=none for numbers.",
                "date_format",
            )


def _known(times: Instants) -> Instants:
    return times[~np.isnat(times)]


def _span(times: Instants) -> float:
    """In seconds."""
    known = _known(times)
    return float((known.max() - known.min()) / _SECOND) if len(known) else 0


def _step(times: Instants) -> float:
    """The usual distance between one row's time and the next other one."""
    steps = np.abs(np.diff(_known(times)) / _SECOND)
    return float(np.median(steps[steps > 0])) if steps.any() else 0


def require_precision(times: Instants, finer: bool, name: str) -> None:
    if finer and len(times) > 1 and _span(times) < 1:
        raise Refusal(ErrorCode.INSUFFICIENT_PRECISION, _TOO_FINE, (name,))


def _rivals(date_format: str, times: Instants, likeliest: Instants) -> bool:
    """Nearly every dd/mm/yy is also a yy/mm/dd, and Jul-24 a day in July. Such a reading is a
    rival only if its dates lie closer."""
    if date_format.startswith(("%y.", "%b")):
        return _step(times) < _step(likeliest) / 2
    return not date_format.startswith("%y") or _span(times) <= _span(likeliest)


def _detect(column: Column, candidates: list[str]) -> tuple[str, Parsed]:
    readings = {each: strptime.parse(column.present, each) for each in candidates}
    whole = [each for each in candidates if not readings[each].unread.any()]
    nearest = min(candidates, key=lambda each: np.count_nonzero(readings[each].unread))
    if whole == candidates[-1:] and whole[0].startswith("%y"):
        # One slip in a column of dd/mm/yy must not turn all of it round.
        slips = {each: readings[each].unread.mean() for each in candidates[:-1]}
        nearest = min(slips, key=slips.__getitem__)
        whole = whole if slips[nearest] > 0.5 else []
    if not whole:
        return nearest, readings[nearest]
    times = readings[whole[0]].times
    for other in whole[1:]:
        row = first(times.view(np.int64) != readings[other].times.view(np.int64))
        if row is not None and _rivals(other, readings[other].times, times):
            cause = f"could be read as {whole[0]} or as {other}."
            cure = f"Give date_format to say which, as in {_option(other)}."
            raise column.refusal(row, f"{cause} {cure}", "date_format")
    return whole[0], readings[whole[0]]


def _refuse_seasons(column: Column, date_format: str) -> None:
    """2000/01, 2001/02 and so on are no months."""
    if date_format in ("%Y/%m", "%Y-%m") and len(set(column.sample)) > 1:
        season = date_format.replace("%m", "%y")
        if all(
            cell[:4].isdecimal() and cell[5:] == f"{(int(cell[:4]) + 1) % 100:02}"
            for cell in column.sample
        ):
            cause = "looks like a season or a financial year, not a month."
            cure = f"Give {_option(season)} to date each by the year that it ends in."
            raise column.refusal(0, f"{cause} {cure}", "date_format")


def _refuse_midnight(column: Column, times: Instants) -> None:
    """A log of clock times that runs past midnight would be folded onto one day."""
    rows = np.flatnonzero(~np.isnat(times))
    steps = np.diff(times[rows]) / _SECOND
    back = steps < 0
    if back.any() and steps[back].max() < -6 * 3600 and back.mean() <= 0.5:
        cause = "is a clock time that seems to fall on the next day."
        cure = "Add the dates or, to take all as times of one day, give date_format."
        raise column.refusal(int(rows[back.argmax() + 1]), f"{cause} {cure}", "date_format")


def _refuse_century(column: Column, times: Instants, given: bool) -> None:
    """A two-digit 45 could be 1945 as well as 2045. On the caller's word it is 2045, unless
    other rows are then in the last century."""
    row = first(times >= np.datetime64("2040"))
    if row is not None and (not given or (times < np.datetime64("2000")).any()):
        cure = "Write years with four digits or, if all are after 2000, give date_format."
        raise column.refusal(row, f"could be in either century. {cure}", "date_format")


def read(column: Column, given: str | None, role: str) -> Instants:
    if given:
        date_format, parsed = given, strptime.parse(column.present, given)
    else:
        date_format, parsed = _detect(column, next(filter(None, map(formats, column.sample))))
        _refuse_seasons(column, date_format)
    if (row := first(parsed.unread)) is not None:
        wanted = f"a date in the format {printable(date_format, 60)}"
        cause = f"is not {wanted if date_format else 'a clock time'}"
        raise column.stray(row, cause, "Give another date_format, or correct it", "date_format")
    if "%y" in date_format and "%Y" not in date_format:
        _refuse_century(column, parsed.times, bool(given))
    if date_format == strptime.CLOCK_ALONE:
        _refuse_midnight(column, parsed.times)
    require_precision(parsed.times, parsed.finer, role)
    return parsed.times


def read_typed(column: Column, role: str) -> Instants:
    """A column that its file declares to hold dates, timestamps or times of day."""
    dtype, nat = column.cells.dtype, np.iinfo(np.int64).min
    counts = column.cells.array(
        lambda cells: cells.to_physical().cast(pl.Int64).fill_null(nat).to_numpy()
    )
    unit = dtype.time_unit if isinstance(dtype, pl.Datetime) else "D" if dtype == pl.Date else "ns"
    exact = counts.view(f"M8[{unit}]")
    if unit != "ns":  # which reaches only from 1677 to 2262
        start, end = (np.datetime64(year).astype(exact.dtype) for year in ("0001", "10000"))
        if (row := first((exact < start) | (exact >= end))) is not None:
            where = place(column.name, None, row)[0]
            detail = f"{where}: the date is outside the years 1 to 9999. Correct it."
            raise Refusal(ErrorCode.OUT_OF_RANGE, detail, (role,))
    times = exact.astype("M8[us]", copy=False)
    require_precision(times, unit == "ns" and bool((counts[counts != nat] % 1000).any()), role)
    return times


def read_json_times(text: bytes) -> Instants | None:
    """The times of a valid, minified and flat JSON list, with no Python string for each.

    Such a list of times is a CSV column whose lines end in commas. An escape, a null or anything
    else is no time, and makes this None.
    """
    try:
        column = pl.read_csv(
            text[1:-1], has_header=False, eol_char=",", separator="\0", schema={"time": pl.String}
        ).to_series()
        return None if column.null_count() else read_times(Cells.of(column), "")
    except (Refusal, pl.exceptions.PolarsError):
        return None


def read_times(cells: Cells, name: str) -> Instants:
    """RFC 3339 times and plain ISO dates, in any mixture."""
    parsed = strptime.parse_with(cells, strptime.RFC_3339)
    if (row := first(parsed.unread)) is not None:
        raise Refusal(
            ErrorCode.INVALID_REQUEST,
            f'"{printable(cells.text(row), 40)}" is not a date or a time. Write it as 2026-01-31 '
            "or as 2026-01-31T09:30:00Z.",
            (name, row),
        )
    differ = parsed.finer and any((each != cells.first_present(1)[0]).any() for each in cells)
    require_precision(parsed.times, differ, name)
    return parsed.times
