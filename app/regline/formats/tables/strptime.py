"""Python's `strptime`, for a column at once. That of polars gives some codes other meanings.

Cells that differ only in their digits have one shape, such as `0/00/0000 0:00 PM`. A regular
expression finds the fields of each shape once, and a matrix product reads them from every cell.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regline.estimation.core.arithmetic import Instants
from regline.estimation.errors import Refusal, invalid
from regline.formats.tables.cells import Cells

LONGEST = 64
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?"
_OFFSET = r"(?P<sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?"
CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf"(?: ?(?P<half>[AP])\.?M\.?)?(?: ?(?:UTC|GMT|Z))?(?: ?{_OFFSET})?"
)
CLOCK_ALONE = ""
"""The format of a time of day with no date."""
ANY_WEEKDAY, ANY_TIME = f"(?:{_WEEKDAY},? +)?", f"(?:(?:T|,? +){CLOCK})?"
RFC_3339 = (
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?:[T ](?P<hour>\d\d):(?P<minute>\d\d)"
    rf"(?::(?P<second>\d\d)(?:\.(?P<fraction>\d+))?)?(?:Z|{_OFFSET})?)?"
)
_CODES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "d": r" ?(?P<day>\d\d?)",
    "j": r"(?P<year_day>\d{1,3})",
    "q": r"(?P<quarter>\d)",
    "G": r"(?P<year>\d{4})",
    "V": r"(?P<week>\d\d?)",
    "u": r"(?P<weekday>\d)",
    "H": r"(?P<hour>\d\d?)",
    "I": r"(?P<hour>\d\d?)",
    "p": r"(?P<half>[AP])M",
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "f": r"(?P<fraction>\d+)",
    ".f": r"(?:\.(?P<fraction>\d+))?",
    "z": f"(?:Z|{_OFFSET})",
    "Z": "(?:UTC|GMT)",  # other names of zones, such as IST, have several meanings
    "%": "%",
    **dict.fromkeys("bBh", f"(?P<month_name>{MONTH})"),
    **dict.fromkeys("aA", _WEEKDAY),
}
_ALIASES = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y", "e": "%d"}
_CODE = re.compile(r"%[-:#]?(\.f|.?)|(\s+|.)", re.DOTALL)
_BLOCK = 16_384
_MONTH_STARTS = np.arange("0000-01", "10000-02", dtype="M8[M]").astype("M8[D]").astype(np.int32)


class _Field(IntEnum):
    """The rows of a block of fields. Those up to `VALID` are in every format."""

    YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, FRACTION, FINER = range(8)
    ZONE_HOUR, ZONE_MINUTE, VALID, HALF, SHORT_YEAR, YEAR_DAY, WEEK, WEEKDAY = range(8, 16)


_DEFAULTS = {_Field.YEAR: 1970, _Field.MONTH: 1, _Field.DAY: 1, _Field.WEEKDAY: 1, _Field.VALID: 1}
_Fields = NDArray[np.int32]


class Parsed(NamedTuple):
    times: Instants
    unread: NDArray[np.bool_]
    """The cells that are there, but are not in the format."""
    finer: bool
    """Whether any has digits below a microsecond."""


def _unusable(cause: str) -> Refusal:
    return invalid("date_format", f"date_format {cause}. Give strptime's codes, as in %d/%m/%Y.")


def _expression(date_format: str, any_digit: bool) -> str:
    """The regular expression of a format. In a shape, a literal digit is any digit."""
    spelt_out = _CODE.sub(lambda code: _ALIASES.get(code[1], code[0]), date_format)
    parts = _CODE.findall(spelt_out)
    codes = {code for code, literal in parts if not literal}
    if unknown := codes - _CODES.keys():
        raise _unusable(f"has a code that is not supported, {'%' + min(unknown)!a}")
    if not codes - set("%aAZz") or len(date_format) > LONGEST:
        raise _unusable("does not describe a date")
    if ("G" in codes) != ("V" in codes) or ("p" in codes and "I" not in codes):
        raise _unusable("needs %G and %V together, and %I with %p")

    def literally(text: str) -> str:
        return (
            " +" if text.isspace() else r"\d" if any_digit and text.isdigit() else re.escape(text)
        )

    date = "".join(literally(literal) if literal else _CODES[code] for code, literal in parts)
    if "I" in codes and "p" not in codes:
        date += "(?P<half>)"
    # Exports leave out a midnight, or seconds that are 0, so the time's format may vary.
    return date if codes & set("HIMS") else ANY_WEEKDAY + date + ANY_TIME


@lru_cache(maxsize=256)
def _weights(expression: str, shape: bytes) -> NDArray[np.float32]:
    """The matrix that takes a cell's digits, and a 1 after them, to its fields."""
    weights = np.zeros((len(_Field), len(shape)), np.float32)
    match = re.fullmatch(expression, shape[:-1].decode("latin-1").rstrip("\0"), re.IGNORECASE)
    if not match:
        return weights
    weights[list(_DEFAULTS), -1] = list(_DEFAULTS.values())
    found = {name: text for name, text in match.groupdict().items() if text is not None}
    sign = -1 if found.pop("sign", "") == "-" else 1
    for name, text in found.items():
        start, end = match.span(name)
        if name == "month_name":
            weights[_Field.MONTH, -1] = _MONTHS.index(text[:3].lower()) + 1
        elif name == "half":
            weights[_Field.HALF, -1] = 2 if text.upper() == "P" else 1
        elif name == "quarter":
            weights[_Field.MONTH, [start, -1]] = 3, -2
        elif name == "fraction":
            cut = min(end, start + 6)
            weights[_Field.FRACTION, start:cut] = [1e5, 1e4, 1e3, 100, 10, 1][: cut - start]
            weights[_Field.FINER, cut:end] = 1
        else:
            row, unit = weights[_Field[name.upper()]], sign if name.startswith("zone") else 1
            row[-1], row[start:end] = 0, [1000 * unit, 100 * unit, 10 * unit, unit][start - end :]
    return weights


def _same_shapes(shapes: NDArray[np.uint8]) -> Iterator[tuple[bytes, slice | NDArray[np.intp]]]:
    if shapes.tobytes() == shapes[0].tobytes() * len(shapes):
        yield shapes[0].tobytes(), slice(None)
        return
    order = np.lexsort(shapes.view(np.uint64).T)
    ordered = shapes.view(f"V{shapes.shape[1]}")[order, 0]
    for rows in np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1):
        yield shapes[rows[0]].tobytes(), rows


def _fields(characters: NDArray[np.uint8], expression: str) -> _Fields:
    digits = characters - np.uint8(ord("0"))
    digits *= digits < 10
    shapes = characters - digits
    digits[:, -1] = 1
    fields = np.empty((len(_Field), len(characters)), np.int32)
    for shape, rows in _same_shapes(shapes):
        fields[:, rows] = _weights(expression, shape) @ digits[rows].astype(np.float32).T
    return fields


def _month_start(year: _Fields, month: _Fields | int) -> _Fields:
    return _MONTH_STARTS.take(year * 12 + month - 1, mode="clip")


def _days(fields: _Fields, expression: str) -> tuple[_Fields, NDArray[np.bool_]]:
    """The days since 1970, and which of them are in the calendar."""
    year, month, day = fields[: _Field.HOUR]
    if "<short_year>" in expression:  # beside a whole year, it is the end of a season
        earliest = year if "<year>" in expression else 1969
        year = earliest + (fields[_Field.SHORT_YEAR] - earliest) % 100
    start, end = _month_start(year, month), _month_start(year, month + 1)
    valid = (year > 0) & (month > 0) & (month <= 12)
    if "<year_day>" in expression:
        start, end, day = _month_start(year, 1), _month_start(year, 13), fields[_Field.YEAR_DAY]
    if "<week>" in expression:  # week 1 holds the 4th of January, and day 0 was a Thursday
        fourths = (_month_start(year, month) + 3 for month in (1, 13))
        start, end = (fourth - (fourth + 3) % 7 for fourth in fourths)
        weekday = fields[_Field.WEEKDAY]
        day = 7 * (fields[_Field.WEEK] - 1) + weekday
        valid &= (weekday > 0) & (weekday <= 7)
    days = start + day - 1
    return days, valid & (day > 0) & (days < end)


def _microseconds(fields: _Fields, expression: str) -> NDArray[np.int64]:
    hour, minute, second, fraction, _, zone_hour, zone_minute, matched, half = fields[3:12]
    days, valid = _days(fields, expression)
    if half.any():
        valid &= (half == 0) | (hour <= 12)
        hour = np.where(half > 0, hour % 12 + 12 * (half - 1), hour)
    valid &= (matched > 0) & (hour < 24) & (minute < 60) & (second <= 60)
    valid &= (abs(zone_hour) < 24) & (abs(zone_minute) < 60)
    seconds = ((hour - zone_hour) * 60 + minute - zone_minute) * 60 + second
    counts: NDArray[np.int64] = (days.astype(np.int64) * 86_400 + seconds) * 1_000_000 + fraction
    counts[~valid] = np.iinfo(np.int64).min  # which is NaT
    return counts


def _latin(text: str) -> bytes:
    """One byte a character."""
    return text.replace("\u202f", " ").replace("\xa0", " ").encode("latin-1", "replace")


def _characters(cells: pl.Series) -> NDArray[np.uint8]:
    """A row for each cell, padded to whole words with at least one byte to spare."""
    lengths = cells.str.len_chars().fill_null(0).to_numpy()
    longest = int(lengths.max())
    if longest > LONGEST:
        return _characters(cells.set(pl.Series(lengths > LONGEST), None))
    if lengths.min() < longest:
        cells = cells.fill_null("").str.pad_end(longest, "\0")
    characters = np.zeros((len(cells), longest // 8 * 8 + 8), np.uint8)
    text = _latin(cells.str.join("").item())
    characters[:, :longest] = np.frombuffer(text, np.uint8).reshape(len(cells), longest)
    return characters


def parse_with(cells: Cells, expression: str) -> Parsed:
    counts, unread = np.empty(len(cells), np.int64), np.empty(len(cells), bool)
    blocks = (each.slice(at, _BLOCK) for each in cells for at in range(0, len(each), _BLOCK))
    finer, end = False, 0
    for block in blocks:
        rows = slice(end, end := end + len(block))
        fields = _fields(_characters(block), expression)
        counts[rows] = _microseconds(fields, expression)
        unread[rows] = np.isnat(counts[rows].view("M8[us]"))
        if block.null_count():
            unread[rows] &= block.is_not_null().to_numpy()
        finer |= bool(fields[_Field.FINER].any())
    return Parsed(counts.view("M8[us]"), unread, finer)


def parse(cells: Cells, date_format: str) -> Parsed:
    if date_format == CLOCK_ALONE:
        return parse_with(cells, CLOCK)
    expression = _expression(_latin(date_format).decode("latin-1"), any_digit=True)
    try:
        re.compile(expression)
    except re.error:
        raise _unusable("gives a field twice") from None
    if re.search(r"\d", date_format):  # a shape does not show whether these digits are there
        exact = f"(?i)^{_expression(date_format, any_digit=False)}$"
        cells = cells.map(lambda each: each.set(~each.str.contains(exact).fill_null(True), ""))
    return parse_with(cells, expression)
