"""A column of times, under the one format that reads all of it. Dates are in UTC."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from regline.estimation.axis import microseconds
from regline.estimation.core.arithmetic import Instants
from regline.estimation.errors import Cure, ErrorCode, Refusal
from regline.formats.tables import strptime
from regline.formats.tables.column import Column, Values, first, place
from regline.formats.tables.reading import ColumnKind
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
    re.compile(rf"(?:[a-z]{{3,9}}\.?,? )??{look}{strptime.ANY_TIME}", re.IGNORECASE): templates
    for look, templates in _LOOKS.items()
}
_NO_DATE = re.compile(strptime.NO_DATE, re.IGNORECASE)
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
    rf"\d\d{_MM}{_DD}": ("%y%m%d", 3),
}
_ANY_DIGITS = re.compile("|".join(_DIGITS))
_WORDS = {"d": "day", "m": "month", "b": "month", "Y": "year", "y": "year", "j": "day of the year"}
_WORDS |= {"H": "hours", "M": "minutes", "S": "seconds"}
_DAY, _NANOSECONDS = 86_400e6, r"[.,]\d{6}0*[1-9]"
TYPES: dict[object, ColumnKind] = {
    pl.Date: ColumnKind.DATE,
    pl.Datetime: ColumnKind.DATE,
    pl.Time: ColumnKind.CLOCK_TIME,
    pl.Duration: ColumnKind.DURATION,
}


def formats(cell: str) -> list[str]:
    """The formats that a cell could be in; none if it is no time."""
    cell = " ".join(cell[: strptime.LONGEST].split())
    for look, templates in _WHOLE.items():
        if match := look.fullmatch(cell):
            return [match.expand(template) for template in templates]
    return [""] if _NO_DATE.fullmatch(cell) else []


def are_times(sample: list[str], date_format: str | None) -> bool:
    """Whether any of some cells is in a given format or, without one, half are in a usual one."""
    if date_format:
        expression = re.compile(strptime.expression_of(date_format), re.IGNORECASE)
        return any(expression.fullmatch(cell[: strptime.LONGEST]) for cell in sample)
    return bool(sample) and 2 * sum(bool(formats(cell)) for cell in sample[:6]) >= len(sample[:6])


def may_be_dates(numbers: list[str]) -> bool:
    return all(map(_ANY_DIGITS.fullmatch, numbers))


def _cure(date_format: str, label: str = "") -> Cure:
    words = re.sub(r"%(.)", lambda code: _WORDS.get(code[1], code[0]), date_format)
    spaced = re.sub(r"(day|month|year|hours|minutes)(?=[a-z])", r"\1 ", words)
    return Cure(label or f"Read them as {spaced}", {"date_format": date_format})


def digits_doubt(column: Column) -> Refusal | None:
    """As numbers, 20251231 and 20260101 would lie 8,870 days apart."""
    if column.sample and may_be_dates(column.sample):
        cells = column.present
        for look, (date_format, fewest) in _DIGITS.items():
            if cells.count() >= fewest and cells.str.contains(f"^(?:{look})$").all():
                cause = "could be a date or a number, like every cell below it."
                cures = _cure(date_format), _cure("none", "Read them as numbers")
                return column.refusal(cells.is_not_null().arg_max() or 0, cause, *cures)
    return None


def _span(times: Instants) -> float:
    counts = microseconds(times)
    return float(np.fmax.reduce(counts, initial=-np.inf) - np.fmin.reduce(counts, initial=np.inf))


def _require_precision(cells: pl.Series, times: Instants, name: str) -> None:
    """`cells` are the times as text, or as counts of nanoseconds."""
    if _span(times[:2]) >= 1e6 or _span(times) >= 1e6:
        return
    finer = cells % 1000 != 0 if cells.dtype.is_integer() else cells.str.contains(_NANOSECONDS)
    if finer.any() and cells.n_unique() > 1:
        detail = "The times span less than a second, and have digits below a microsecond, which "
        detail += "would be lost. Send them as numbers, counted from the first."
        raise Refusal(ErrorCode.INSUFFICIENT_PRECISION, detail, (name,))


def _readings(column: Column, candidates: list[str]) -> dict[str, Parsed]:
    """The formats that read most cells, the one whose dates lie closest first."""
    found = {each: strptime.parse(column.present, each) for each in candidates}
    unread = {each: float(parsed.unread.mean()) for each, parsed in found.items()}
    kept = [each for each in candidates if unread[each] == min(unread.values())]
    if kept[0].startswith("%y"):  # one slip in a column of dd/mm/yy must not turn all of it round
        kept = [each for each in candidates if each in kept or unread[each] <= 0.5]
    if kept[1:] == [kept[0].replace("%y", "%d")]:  # Jul-24 is a month, where months follow on
        steps = np.abs(np.diff(microseconds(found[kept[0]].times)))
        kept = kept if (steps > 360 * _DAY).sum() > (steps > 0).sum() / 2 else kept[:1]
    return {each: found[each] for each in sorted(kept, key=lambda each: _span(found[each].times))}


def _rivals_doubt(column: Column, readings: dict[str, Parsed]) -> Refusal | None:
    likeliest, *others = (each.times.view(np.int64) for each in readings.values())
    if not others or (row := first(np.any([each != likeliest for each in others], 0))) is None:
        return None
    cause = f"could be read as {' or as '.join(readings)}."
    return column.refusal(row, cause, *map(_cure, readings))


def _seasons_doubt(column: Column, date_format: str) -> Refusal | None:
    """2000/01, 2001/02 and so on are no months."""
    if date_format not in ("%Y/%m", "%Y-%m") or len(set(column.sample)) < 2:
        return None
    if any(not c[:4].isdecimal() or c[5:] != f"{(int(c[:4]) + 1) % 100:02}" for c in column.sample):
        return None
    cure = _cure(date_format.replace("%m", "%y"), "Date each by the year that it ends in")
    return column.refusal(0, "looks like a season or a financial year, not a month.", cure)


def _clock_doubt(column: Column, times: Instants) -> Refusal | None:
    """25:30 may be minutes, and so may 15:30 beside 1:02:00. A log that runs past midnight would
    be folded onto one day."""
    rows = np.flatnonzero(~np.isnat(times))
    counts, cells = microseconds(times[rows]), column.present.gather(rows)
    short = cells.str.contains(r"^\d+:\d\d$").to_numpy()
    has_hours = short.any() and cells.str.contains(r"^\d:\d\d:\d\d$").any()
    if (row := first(short & ((counts > _DAY) | has_hours))) is not None:
        cause = "could be hours and minutes, or minutes and seconds."
        return column.refusal(int(rows[row]), cause, _cure("%M:%S"), _cure("%H:%M"))
    back = (steps := np.diff(counts)) < 0
    if not back.any() or counts.max() > _DAY or steps[back].max() >= -_DAY / 4 or back.mean() > 0.5:
        return None
    cause = "is a clock time that seems to fall on the next day. If it does, add the dates."
    cure = _cure("%H:%M", "Take all as times of one day")
    return column.refusal(int(rows[back.argmax() + 1]), cause, cure)


def _century_doubt(column: Column, times: Instants, form: str, given: bool) -> Refusal | None:
    """A two-digit 45 could be 1945 as well as 2045. On the caller's word it is 2045, unless
    other rows are then in the last century."""
    if "%y" not in form or "%Y" in form or (row := first(times >= np.datetime64("2040"))) is None:
        return None
    cause = "could be in either century"
    if (times < np.datetime64("2000")).any():
        return column.refusal(row, f"{cause}, which no date_format settles. Write four digits.")
    cure = _cure(form, "All the years are after 2000")
    return None if given else column.refusal(row, f"{cause}.", cure)


def without_markers(times: Instants, markers: Sequence[str]) -> Instants:
    """A marker in ISO's form marks that time however the file holds it."""
    if not markers:
        return times
    marked = strptime.parse(pl.Series(markers, dtype=pl.String), "%Y-%m-%d").times
    return np.where(np.isin(times, marked), np.datetime64("NaT", "us"), times)


def _no_date_doubt(column: Column, times: Instants) -> Refusal | None:
    """Databases write the last day of their calendar, or the first, where there is no date."""
    coded = (times >= np.datetime64("9999-12-31")) | (times < np.datetime64("0001-01-02"))
    if (row := first(coded)) is None or "none" in map(str.lower, column.markers):
        return None
    drop = column.without(column.text(row))
    keep = Cure("The dates are all data", {"missing_values": "|".join([*column.markers, "none"])})
    return column.refusal(row, "looks like a code for a missing date.", drop, keep)


def read(column: Column, given: str | None, role: str) -> Values:
    candidates = [given] if given is not None else next(filter(None, map(formats, column.sample)))
    readings = _readings(column, candidates)
    date_format, (times, unread) = next(iter(readings.items()))
    unmarked = without_markers(times, column.markers)
    found = Values(unmarked, ColumnKind.DATE, date_format)
    if not given and (seasons := _seasons_doubt(column, date_format)):
        raise seasons  # at once, since 2012/13 would be taken for a fault
    found.doubt = _rivals_doubt(column, readings) if date_format else _clock_doubt(column, times)
    found.doubt = found.doubt or _century_doubt(column, times, date_format, bool(given))
    found.doubt = found.doubt or _no_date_doubt(column, unmarked)
    if all(each.unread.any() for each in readings.values()):  # else a rival reads every cell
        wanted = f"a date in the format {printable(date_format, 60)}" if date_format else "a time"
        found.fault = column.strays(unread, f"is not {wanted}")
    _require_precision(column.present, times, role)
    if not strptime.has_date(expression := strptime.expression_of(date_format)):
        counts = microseconds(times)
        elapsed = "<hour>" not in expression or ((counts >= _DAY) | (counts < 0)).any()
        zoned = any(re.search(r"\d\s?(?:UTC|GMT)?[-+]\d", cell) for cell in column.sample)
        found.kind = ColumnKind.DURATION if elapsed and not zoned else ColumnKind.CLOCK_TIME
    return found


def read_typed(column: Column, role: str) -> Values:
    """A column that its file declares to hold dates, timestamps, times of day or durations."""
    dtype, nat = column.cells.dtype, np.iinfo(np.int64).min
    counts = column.cells.to_physical().cast(pl.Int64)
    unit = "D" if dtype == pl.Date else "ns"
    if isinstance(dtype, pl.Datetime | pl.Duration):
        unit = dtype.time_unit
    exact = counts.fill_null(nat).to_numpy().view(f"M8[{unit}]")
    if unit != "ns":  # which reaches only from 1677 to 2262
        start, end = (np.datetime64(year).astype(exact.dtype) for year in ("0001", "10000"))
        if (row := first((exact < start) | (exact >= end))) is not None:
            where = place(column.name, None, row)[0]
            detail = f"{where}: the date is outside the years 1 to 9999. Correct it."
            raise Refusal(ErrorCode.OUT_OF_RANGE, detail, (role,))
    times = without_markers(exact.astype("M8[us]", copy=False), column.markers)
    if unit == "ns":
        _require_precision(counts, times, role)
    kind = TYPES[dtype.base_type()]
    doubt = _no_date_doubt(column, times) if kind is ColumnKind.DATE else None
    return Values(times, kind, doubt=doubt)


def read_times(texts: Sequence[str | None], name: str) -> Instants:
    """RFC 3339 times and plain ISO dates in any mixture, and None for a missing one."""
    cells = pl.Series(texts, dtype=pl.String)
    times, unread = strptime.parse(cells, "%Y-%m-%d", strptime.RFC_3339)
    if (row := first(unread)) is not None:
        detail = f'"{printable(cells[row], 40)}" is not a date or a time. Write it as 2026-01-31 '
        detail += "or as 2026-01-31T09:30:00Z."
        raise Refusal(ErrorCode.INVALID_REQUEST, detail, (name, row))
    _require_precision(cells, times, name)
    return times
