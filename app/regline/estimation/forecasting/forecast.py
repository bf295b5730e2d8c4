"""Where each series is going from its last reading, and when it reaches a value."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from regline.estimation.checks import checked_line
from regline.estimation.core.arithmetic import Array, quietly, two_quotient
from regline.estimation.errors import ErrorCode, invalid
from regline.estimation.forecasting.outlook import Outlook, too_short
from regline.estimation.inputs import (
    LARGEST,
    SMALLEST,
    Column,
    as_numbers,
    require_all,
    require_confidence,
)
from regline.estimation.methods.grouping import GroupError, Grouping
from regline.estimation.prediction import TOO_WIDE, measure, new_x
from regline.estimation.records import Maybe, MaybeList, Record, Time
from regline.estimation.sample import LabelColumn, Rows, Sample
from regline.estimation.warnings import ResultWarning, WarningCode, about, warning

_PAST = "This is before the last reading, where a forecast starts. A fit gives the line before it."
_NEVER = (
    "The forecast or an edge of its interval never reaches this value of at_y, or only after the "
    "year 9999. See `level`: the series may already be beyond the value."
)
_UNSEEN = "No reading falls near this point of the cycle, so nothing is known of it."
_EXACT = "The readings lie on a line to within their own rounding, so there is no interval."


@dataclass
class Trend(Record):
    """The change in y for a unit of x, net of the cycle; under a log of y, on the log's scale."""

    estimate: float
    """The slope."""
    ci_lower: Maybe
    """The lower limit of its interval."""
    ci_upper: Maybe
    """The upper limit."""


@dataclass
class NewReadings(Record):
    """Lists along `at`, in y's own units and with the cycle. Null before the last reading."""

    predicted: MaybeList
    """The forecast; under a log of y, the median."""
    lower: MaybeList
    """The lower limit for a new reading."""
    upper: MaybeList
    """The upper limit."""


@dataclass
class Reach(Record):
    """When a value is first reached, from the last reading on and without the cycle."""

    y: float
    """The value."""
    x: Maybe
    """Where the forecast reaches it; null for never."""
    lower: Maybe
    """The earliest: where the nearer edge of the interval reaches it; null for never."""
    upper: Maybe
    """The latest: where the farther edge does; null for never."""
    time: Time
    """`x` as a time, where x is one."""
    lower_time: Time
    """`lower` as a time."""
    upper_time: Time
    """`upper` as a time."""


@dataclass
class Series(Record):
    """The forecast of one series."""

    key: str | None
    """The label; null without groups."""
    n: int
    """The complete rows."""
    n_dropped: int
    """The rows left out for a missing value."""
    level: float | None
    """Where the series stands at its last reading, without noise or cycle; null on an error."""
    slope: Trend | None
    """The trend; null on an error."""
    forecast: NewReadings | None
    """New readings at `at` or `at_times`; null on an error."""
    reaches: list[Reach]
    """One for each of `at_y`; empty on an error."""
    warnings: list[ResultWarning]
    """Why figures are null or need care."""
    error: GroupError | None
    """Why there is no forecast; null where there is one."""


@dataclass
class Forecast(Record):
    """A forecast for each series."""

    series: list[Series]
    """In order of first appearance; just one without groups."""


@dataclass
class _Request:
    """A sample, and what is asked of each of its series."""

    sample: Sample
    at: Array
    at_low: Array | float
    """The digits of a time that do not fit in `at`."""
    at_y: Array
    period: float | None
    confidence: float

    def series(self, key: str | None, rows: Rows) -> Series:
        if len(rows.x) < 2:
            raise too_short()
        line, scale = checked_line(rows, intercept=True), self.sample.x_scale
        outlook = Outlook(line, self.period and self.period * scale, self.confidence)
        last, last_low = two_quotient(line.estimate.x_max, scale)
        ahead = np.maximum((self.at - last) + (self.at_low - last_low), 0) * scale
        readings, of_readings = self._readings(outlook, np.where(self.at < last, np.nan, ahead))
        reaches, of_reaches = self._reaches(outlook, last)
        warnings = [warning(WarningCode.ROWS_DROPPED, rows.dropped)] if len(rows.dropped) else []
        if not outlook.errors:
            code = WarningCode.CONSTANT_Y if line.estimate.constant_y else WarningCode.PERFECT_FIT
            warnings.append(warning(code, message=_EXACT))
        slope, margin = (scale * value for value in outlook.slope())
        return Series(
            key,
            len(rows.x),
            len(rows.dropped),
            self.sample.y_axis.plain(outlook.at(np.zeros(1), cycle=False)[0]).item(),
            Trend(slope, slope - margin, slope + margin),
            readings,
            reaches,
            warnings + of_readings + of_reaches,
            error=None,
        )

    def _readings(self, outlook: Outlook, ahead: Array) -> tuple[NewReadings, list[ResultWarning]]:
        unseen = outlook.is_unseen(ahead)
        centre, margin = outlook.at(np.where(unseen, np.nan, ahead))
        measured = np.array([centre, centre - margin, centre + margin])
        values, past = self.sample.y_axis.plain(measured), np.isnan(ahead)
        lost = ~(np.isfinite(measured) & np.isfinite(values))
        values[lost] = np.nan
        overflows = (lost.any(axis=0) if outlook.errors else lost[0]) & ~past & ~unseen
        warnings = about(WarningCode.BEFORE_LAST_READING, past, _PAST)
        warnings += about(WarningCode.UNDEFINED, unseen, _UNSEEN)
        return NewReadings(*values), warnings + about(WarningCode.UNDEFINED, overflows, TOO_WIDE)

    def _reaches(self, outlook: Outlook, last: float) -> tuple[list[Reach], list[ResultWarning]]:
        if not len(self.at_y):
            return [], []
        sample, axis = self.sample, self.sample.x_axis
        places = last + outlook.reaches(sample.y_axis.measured(self.at_y)) / sample.x_scale
        times = [axis.times(three) for three in places]
        null = np.isnan(places)
        if axis.unit:
            null = np.array([[time is None for time in three] for three in times])
        never = null[:, 0] | null[:, 1] | null[:, 2] if outlook.errors else null[:, 0]
        each = zip(self.at_y.tolist(), places.tolist(), times, strict=True)
        reaches = [Reach(y, x[0], x[1], x[2], *time) for y, x, time in each]
        return reaches, about(WarningCode.NOT_REACHED, never, _NEVER)

    def require_future(self, name: str, each: Iterable[Rows]) -> None:
        ends = (rows.x.max() / self.sample.x_scale for rows in each if len(rows.x))
        require_all(self.at >= min(ends, default=-np.inf), name, ErrorCode.OUT_OF_RANGE, _PAST)


def _require_suited(sample: Sample, period: float | None) -> None:
    sample.require_unweighted("A forecast")
    if sample.x_axis.transform:
        raise invalid("x_transform", "A forecast takes no x_transform. Leave that out.")
    if period is not None and not SMALLEST <= period <= LARGEST:
        raise invalid("period", "period is the length of a cycle in x's unit, from 1e-60 to 1e60.")


@quietly
def forecast(
    sample: Sample,
    groups: LabelColumn | None = None,
    *,
    at: Column | None = None,
    at_times: Column | None = None,
    at_y: Column | None = None,
    period: float | None = None,
    confidence: float = 0.95,
) -> Forecast:
    """Forecast a series, or one for each label. A bad one then has its own error."""
    _require_suited(sample, period)
    require_confidence(confidence)
    if at is not None and at_times is not None:
        raise invalid("at_times", "at and at_times fill the same forecast. Send one of them.")
    at_y = as_numbers("at_y", () if at_y is None else at_y)
    measure(sample.y_axis, "at_y", at_y)
    new = new_x(sample.x_axis, at, at_times, ("at", "at_times"))
    request = _Request(sample, *new, at_y, period, confidence)
    name = "at" if at_times is None else "at_times"
    if groups is None:
        rows = sample.rows()
        request.require_future(name, [rows])
        return Forecast([request.series(None, rows)])

    sample, labels = sample.grouped_by(groups)
    grouping = Grouping.of(sample, labels)
    keys, counted, dropped = grouping.keys(), grouping.counted, grouping.dropped

    def rows_of(group: int) -> Rows:
        return sample.take(counted.of(group), dropped.of(group))

    def failed(group: int) -> Series:
        counts = counted.sizes.item(group), dropped.sizes.item(group) * sample.drop_missing
        return Series(keys[group], *counts, None, None, None, [], [], grouping.errors[group])

    request.require_future(name, map(rows_of, range(grouping.size)))
    found = grouping.answer(lambda group: request.series(keys[group], rows_of(group)))
    return Forecast([found.get(group) or failed(group) for group in range(grouping.size)])
