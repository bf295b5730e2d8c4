"""What a variable is called, and how its values are measured."""

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import Array, Instants, two_product
from regline.estimation.records import Choice

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST, _END = np.array(["0001", "10000"], "datetime64[us]").view(np.int64).tolist()
_SECONDS = {
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": 86_400,
    "week": 604_800,
    "year": 31_557_600,
}


class TimeUnit(Choice):
    """A unit that time is counted in since 1970-01-01 UTC. A year is 365.25 days."""

    SECOND = "second"
    MINUTE = "minute"
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    YEAR = "year"

    @property
    def microseconds(self) -> float:
        return _SECONDS[self] * 1e6

    @property
    def suffix(self) -> str:
        """What follows the name of a column of dates that is counted in this unit."""
        return f" ({self}s since 1970-01-01)"


class Transform(Choice):
    """A function of a variable that is fitted in its place. `log` is the natural logarithm."""

    LOG = "log"
    LOG10 = "log10"


class Axis(NamedTuple):
    """A variable. Its plain values are the caller's, and the line is fitted to measured ones."""

    name: str
    unit: TimeUnit | None = None
    """Where the variable is a time: what it is counted in."""
    transform: Transform | None = None

    def measured(self, plain: Array) -> Array:
        if self.transform is None:
            return plain
        return np.log10(plain) if self.transform is Transform.LOG10 else np.log(plain)

    def plain(self, measured: Array) -> Array:
        if self.transform is None:
            return measured
        return 10.0**measured if self.transform is Transform.LOG10 else np.exp(measured)

    @property
    def ln_base(self) -> float:
        """Under a transform, what turns a measured value into a natural logarithm."""
        return math.log(10) if self.transform is Transform.LOG10 else 1.0

    def term(self) -> str:
        """Its name in the equation."""
        return f"{self.transform}({self.name})" if self.transform else self.name

    def times(self, values: Array) -> list[datetime | None]:
        """The times that values stand for; None for no time, and beyond the years 1 to 9999."""
        if self.unit is None:
            return [None] * len(values)
        whole, lost = two_product(values, self.unit.microseconds)
        return [
            _EPOCH + timedelta(microseconds=int(ticks)) if _FIRST <= ticks < _END else None
            for ticks in np.rint(whole + lost).tolist()
        ]

    def words(self, measured: float, span: float = np.inf) -> str:
        """One value, for a message. A time is to the second, unless the data's `span` is brief."""
        if self.unit and _FIRST <= (ticks := measured * self.unit.microseconds) < _END - 1e6:
            step = 1 if span * self.unit.microseconds < 60e6 else 1e6
            instant = _EPOCH + timedelta(microseconds=round(ticks / step) * step)
            return str(instant.replace(tzinfo=None)).removesuffix(" 00:00:00")
        plain = self.plain(np.array(measured))
        return f"{plain:.{14 if self.transform else 16}g}".replace("nan", "n/a")


def microseconds(instants: Instants) -> Array:
    """Since 1970, which a double holds exactly until the year 2255; NaN for NaT."""
    ticks = instants.astype("datetime64[us]", copy=False).view(np.int64).astype(np.float64)
    ticks[np.isnat(instants)] = np.nan
    return ticks
