"""Checks of what a caller passes in, whether over HTTP or from Python."""

from collections.abc import Sequence, Sized
from datetime import UTC, date, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regline.estimation.core.arithmetic import Array, Flags, Indices, Instants
from regline.estimation.errors import MAX_PLACES_NAMED, ErrorCode, Refusal, invalid
from regline.estimation.records import Choice

# Within these, no sum of squares or variance leaves the range of doubles.
SMALLEST, LARGEST = 1e-60, 1e60
RANGE = "Magnitudes from 1e-60 to 1e60 are answered. Change the units of {}."
NO_LOG = "A value that is not positive has no logarithm. Leave it out, or drop {}_transform."

type Column = ArrayLike | Sequence[object]


class RowFault(NamedTuple):
    """Values of one column that leave their sample without an answer."""

    code: ErrorCode
    column: str
    rows: Indices
    cause: str

    def detail(self, row: int) -> str:
        return f"Row {row} of {self.column}: {self.cause}"

    def refusal(self) -> Refusal:
        refusal = Refusal(self.code, self.detail(self.rows[0]))
        named = self.rows[:MAX_PLACES_NAMED].tolist()
        refusal.faults = [((self.column, row), self.cause) for row in named]
        return refusal


def require_all(valid: Flags, name: str, code: ErrorCode, cause: str) -> None:
    """Refuse, by position, the values of a column that are not valid."""
    if not valid.all():
        raise RowFault(code, name, np.flatnonzero(~valid), cause).refusal()


def require_in_range(name: str, values: Array) -> None:
    require_all(abs(values) <= LARGEST, name, ErrorCode.OUT_OF_RANGE, RANGE.format(name))


def require_length(name: str, values: Sized | None, length: int, reference: str = "x") -> None:
    if values is not None and len(values) != length:
        raise Refusal(
            ErrorCode.LENGTH_MISMATCH,
            f"{reference} has {length} values but {name} has {len(values)}. Send one for each row.",
            (name,),
        )


def require_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise invalid("confidence", "confidence is a share between 0 and 1, such as 0.95.")


def require_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise invalid(name, f"{name} must be a whole number, {least} or more.")


def is_missing(value: object) -> bool:
    """None, or a library's mark for a gap. Those differ from themselves, or refuse to say."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def _in_utc(time: object) -> np.datetime64:
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    if is_missing(time):
        return np.datetime64("NaT", "us")
    if isinstance(time, datetime) and time.tzinfo:
        time = time.astimezone(UTC).replace(tzinfo=None)
    if not isinstance(time, date | np.datetime64):
        raise TypeError
    return time if isinstance(time, np.datetime64) else np.datetime64(time, "us")


def _has_time_type(values: Column) -> bool:
    """pandas hands over times with a zone as objects, unless it is asked for numpy's times."""
    return getattr(getattr(values, "dtype", None), "kind", None) == "M"


def as_column(name: str, values: Column) -> NDArray[np.generic]:
    """A list or a column of numpy, pandas or polars, as doubles or as times in UTC.

    A missing value becomes NaN or NaT.
    """
    if type(values) is np.ndarray and values.dtype == np.float64 and values.ndim == 1:
        return values
    try:
        array = np.asanyarray(values, "datetime64[us]" if _has_time_type(values) else None)
        if array.ndim == 1 and array.dtype.kind == "M":
            return array
        if array.ndim == 1 and array.dtype.kind == "O":
            if any(isinstance(value, date | np.datetime64) for value in array):
                return np.array(list(map(_in_utc, array)))
            if any(isinstance(value, str) for value in array):
                raise TypeError
            array = np.array([None if is_missing(value) else value for value in array], np.float64)
        if array.ndim == 1 and array.dtype.kind in "fiub":
            doubles = array.astype(np.float64, copy=False)
            return doubles.filled(np.nan) if hasattr(doubles, "filled") else doubles
    except TypeError, ValueError, OverflowError:
        pass
    raise invalid(
        name, f"{name} must be a flat list of numbers or times. Convert texts and durations."
    )


def as_numbers(name: str, values: Column) -> Array:
    if (column := as_column(name, values)).dtype.kind == "M":
        raise invalid(name, f"{name} must be numbers, and not times.")
    return np.asarray(column, np.float64)


def as_instants(name: str, values: Column) -> Instants:
    """Times, or texts in RFC 3339."""
    if _has_time_type(values):
        return np.asarray(as_column(name, values), "datetime64[us]")
    try:
        return np.array(list(map(_in_utc, np.asarray(values))), "datetime64[us]")
    except TypeError, ValueError:
        raise invalid(name, f"{name} must be a flat list of times.") from None


def as_choice[C: Choice](name: str, kind: type[C], value: str) -> C:
    try:
        return value if isinstance(value, kind) else kind(value)
    except ValueError:
        raise invalid(name, f"{name} must be one of {', '.join(kind)}.") from None
