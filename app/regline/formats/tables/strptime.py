"""Python's `strptime`, for a column at once. That of polars gives some codes other meanings.

A format becomes a regular expression, whose named groups are the fields of a time.
"""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regline.estimation.core.arithmetic import Instants
from regline.estimation.errors import Refusal, invalid

LONGEST = 64
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_NAMES = {
    "month_name": "jan feb mar apr may jun jul aug sep oct nov dec",
    "weekday_name": "mon tue wed thu fri sat sun",
    "half": "a p",
    "zone_sign": "- +",
    "sign": "-",
}
"""The fields that are words, which count from 1."""
_WEEKDAY = r"(?P<weekday_name>mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?"
_OFFSET = r"(?P<zone_sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?"
_AFTER_HOUR = (
    r":(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf"(?:\s?(?P<half>[AP])\.?M\.?)?(?:\s?(?:UTC|GMT|Z))?(?:\s?{_OFFSET})?"
)
ANY_WEEKDAY = rf"(?:{_WEEKDAY},?\s+)?"
ANY_TIME = rf"(?:(?:T|,?\s+)(?P<hour>\d\d?){_AFTER_HOUR})?"
NO_DATE = r"(?P<sign>-)?(?:(?P<whole_days>\d{1,5}) days?,? )?(?P<hour>\d{1,6})" + _AFTER_HOUR
"""A clock time or an elapsed time. Its format is the empty one."""
RFC_3339 = (
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?:[T ](?P<hour>[01]\d|2[0-3]):"
    rf"(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d+))?)?(?:Z|{_OFFSET})?)?"
)
_CODES = {
    **dict.fromkeys("YG", r"(?P<year>\d{4})"),
    "y": r"(?P<short_year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    **dict.fromkeys("bBh", f"(?P<month_name>{MONTH})"),
    "d": r" ?(?P<day>\d\d?)",
    "j": r"(?P<year_day>\d{1,3})",
    "q": r"(?P<quarter>\d)",
    "V": r"(?P<week>\d\d?)",
    "u": r"(?P<weekday>\d)",
    **dict.fromkeys("aA", _WEEKDAY),
    **dict.fromkeys("HI", r"(?P<hour>\d\d?)"),
    "p": r"(?P<half>[AP])M",
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "f": r"(?P<fraction>\d+)",
    ".f": r"(?:\.(?P<fraction>\d+))?",
    "z": f"(?:Z|{_OFFSET})",
    "Z": "(?:UTC|GMT)",  # other names of zones, such as IST, have several meanings
    "%": "%",
}
_ALIASES = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y", "e": "%d"}
_CODE = re.compile(r"%[-:#]?(\.f|.?)|(\s+|.)", re.DOTALL)
_USUAL = re.compile(
    r"[-/.\d]{8,10}(?:([T ])\d\d?:\d\d(:\d\d)?(\.(?:\d{3}){1,3})?(Z|[+-]\d\d:\d\d)?)?"
)
_BLOCK_ROWS = 100_000
_Numbers = NDArray[np.int64]


class Parsed(NamedTuple):
    times: Instants
    unread: NDArray[np.bool_]
    """The cells that are there, but are not in the format."""


def _unusable(cause: str) -> Refusal:
    return invalid("date_format", f"date_format {cause}. Give strptime's codes, as in %d/%m/%Y.")


def expression_of(date_format: str) -> str:
    if not date_format:
        return NO_DATE
    if date_format == "%H:%M":  # with whatever follows the minutes, which may have one digit
        return NO_DATE.replace(r"\d\d", r"\d\d?", 1)
    parts = _CODE.findall(_CODE.sub(lambda code: _ALIASES.get(code[1], code[0]), date_format))
    codes = {code for code, literal in parts if not literal}
    if unknown := codes - _CODES.keys():
        raise _unusable(f"has a code that is not supported, {'%' + min(unknown)!a}")
    if not codes - set("%aAZz") or len(date_format) > LONGEST:
        raise _unusable("does not describe a date")
    if ("G" in codes) != ("V" in codes) or ("p" in codes and "I" not in codes):
        raise _unusable("needs %G and %V together, and %I with %p")
    found = "".join(
        r"\s+" if literal.isspace() else re.escape(literal) or _CODES[code]
        for code, literal in parts
    )
    if len(names := re.findall(r"\?P<(\w+)>", found)) > len(set(names)):
        raise _unusable("gives a field twice")
    if "I" in codes and "p" not in codes:  # which strptime takes for the morning
        found += "(?P<half>)"
    if re.match(r"%[HM][^%\d]", date_format) and not has_date(found):  # it may be an elapsed time
        # A stopwatch leaves out the hours while there are none.
        hours = r"(?:(?P<whole_hours>\d{1,6}):)?" if date_format.startswith("%M:%S") else ""
        return hours + found.replace(r"\d\d?", r"\d{1,6}", 1)
    if codes & set("HIMSfz"):
        return found
    # Exports leave out a midnight, or seconds that are 0, so the time's format may vary.
    weekday = ANY_WEEKDAY if codes.isdisjoint("aA") else ""
    return weekday + found + ANY_TIME


def has_date(expression: str) -> bool:
    return bool(re.search("<(year|short_year|month|day|quarter)", expression))


def _field(text: pl.Series) -> _Numbers:
    """A field's numbers, and -1 where a cell has none."""
    if text.name in _NAMES:
        numbers = {name: i for i, name in enumerate(_NAMES[text.name].split(), 1)}
        text = text.str.head(3).str.to_lowercase().replace_strict(numbers | {"": 1}, default=None)
    elif text.name == "fraction":
        text = text.str.pad_end(6, "0").str.head(6)
    return text.cast(pl.Int64).fill_null(-1).to_numpy()


def _month_start(year: _Numbers, month: _Numbers | int) -> _Numbers:
    return ((year - 1970) * 12 + month - 1).astype("M8[M]").astype("M8[D]").astype(np.int64)


def _days(fields: dict[str, _Numbers], one: _Numbers) -> tuple[_Numbers, NDArray[np.bool_]]:
    """The days since 1970, and which of them are in the calendar."""
    year, day = fields.get("year", 1970 * one), fields.get("day", one)
    month = fields.get("month", fields.get("month_name", 3 * fields.get("quarter", one) - 2))
    if "short_year" in fields:  # beside a whole year, it is the end of a season
        earliest = fields.get("year", 1969)
        year = earliest + (fields["short_year"] - earliest) % 100
    start, end = _month_start(year, month), _month_start(year, month + 1)
    valid = (year > 0) & (month > 0) & (month <= 12)
    if "year_day" in fields:
        start, end, day = _month_start(year, 1), _month_start(year, 13), fields["year_day"]
    if "week" in fields:  # week 1 holds the 4th of January, and day 0 was a Thursday
        fourths = (_month_start(year, month) + 3 for month in (1, 13))
        start, end = (fourth - (fourth + 3) % 7 for fourth in fourths)
        weekday = fields.get("weekday", np.maximum(fields.get("weekday_name", one), 1))
        day = 7 * (fields["week"] - 1) + weekday
        valid &= (weekday > 0) & (weekday <= 7)
    days = start + day - 1
    return days, valid & (day > 0) & (days < end)


def _by_fields(cells: pl.Series, pattern: str) -> Instants:
    groups = cells.str.extract_groups(pattern).struct.unnest()
    fields = {each.name: _field(each) for each in groups if each.null_count() < len(each)}
    one = np.ones(len(cells), np.int64)

    def get(name: str) -> _Numbers:
        return np.maximum(fields.get(name, 0 * one), 0)

    days, valid = _days(fields, one)
    hour, minute, second, half = map(get, ("hour", "minute", "second", "half"))
    # With no date, the first field counts on, as in an elapsed time.
    valid &= (hour < 24) | ((hour == 24) & (minute + second == 0)) | (not has_date(pattern))
    valid &= (minute < 60) | (not has_date(pattern) and "<hour>" not in pattern)
    valid &= (second <= 60) & ((half == 0) | (hour <= 12))
    valid &= (get("zone_hour") < 24) & (get("zone_minute") < 60)
    valid &= cells.str.contains(pattern).fill_null(False).to_numpy()
    hour = np.where(half > 0, hour % 12 + 12 * (half - 1), hour)
    offset = (60 * get("zone_hour") + get("zone_minute")) * np.where(get("zone_sign") == 1, -1, 1)
    minutes = ((days + get("whole_days")) * 24 + get("whole_hours") + hour) * 60 + minute - offset
    counts = ((minutes * 60 + second) * 1_000_000 + get("fraction")) * (1 - 2 * get("sign"))
    return np.where(valid, counts.view("M8[us]"), np.datetime64("NaT", "us"))


def _usual(cells: pl.Series, date_format: str, pattern: str) -> Instants:
    """The times of those cells that are all digits and are written as the first is. Polars reads
    these ten times as fast, and gives their codes the same meanings."""
    match = _USUAL.fullmatch(cells.drop_nulls().head(1).str.join().item())
    if not match or not re.fullmatch(r"%Y[-/.]%m[-/.]%d|%[dm][-/.]%[dm][-/.]%Y", date_format):
        return np.full(len(cells), "NaT", "M8[us]")
    mark, seconds, fraction, zone = match.groups("")
    zone = zone if zone in ("", "Z", "+00:00") else "%:z"
    time = f"{mark}%H:%M{seconds and ':%S'}{fraction and f'.%{len(fraction) - 1}f'}{zone}"
    times = cells.str.to_datetime(date_format + (mark and time), time_unit="us", strict=False)
    valid = cells.str.contains(pattern).fill_null(False) & (times.dt.year() > 0).fill_null(False)
    return np.where(valid.to_numpy(), times.dt.replace_time_zone(None), np.datetime64("NaT", "us"))


def parse(cells: pl.Series, date_format: str, expression: str | None = None) -> Parsed:
    """Cells in a format, or in a stricter expression of it."""
    pattern = f"(?i)^(?:{expression or expression_of(date_format)})$".replace(r"\d", "[0-9]")
    times, there = _usual(cells, date_format, pattern), cells.is_not_null().to_numpy()
    rest = np.flatnonzero(np.isnat(times) & there)
    for start in range(0, len(rest), _BLOCK_ROWS):  # since each field is a column of text
        rows = rest[start : start + _BLOCK_ROWS]
        times[rows] = _by_fields(cells.gather(rows), pattern)
    return Parsed(times, np.isnat(times) & there)
