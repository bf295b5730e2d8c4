"""What a variable is called, and how its values are measured."""

from regline.estimation.records import Choice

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
