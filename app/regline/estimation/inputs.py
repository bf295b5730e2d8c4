"""Checks of what a caller passes in, whether over HTTP or from Python."""

from collections.abc import Sized
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from regline.estimation.core.arithmetic import Array, Flags, Indices, Instants
from regline.estimation.errors import MAX_PLACES_NAMED, ErrorCode, Refusal, invalid
from regline.estimation.records import Choice

# Within these, no sum of squares or variance leaves the range of doubles.
SMALLEST, LARGEST = 1e-60, 1e60
RANGE = "Magnitudes from 1e-60 to 1e60 are answered. Change the units of {}."
NO_LOG = "A value that is not positive has no logarithm. Leave it out, or drop {}_transform."

_Choice = TypeVar("_Choice", bound=Choice)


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


def as_numbers(name: str, values: ArrayLike) -> Array:
    """A list of real numbers, with NaN for None or a masked value."""
    try:
        array = np.asanyarray(values)
        if array.ndim == 1 and array.dtype.kind in "fiuO":
            doubles = array.astype(np.float64, copy=False)
            return doubles.filled(np.nan) if hasattr(doubles, "filled") else doubles
    except (TypeError, ValueError, OverflowError):
        pass
    raise invalid(name, f"{name} must be a flat list of real numbers.")


def as_instants(name: str, values: ArrayLike) -> Instants:
    instants = np.asarray(values)
    if instants.ndim != 1 or instants.dtype.kind != "M":
        raise invalid(name, f"{name} must be a flat array of numpy.datetime64.")
    return instants


def as_choice(name: str, kind: type[_Choice], value: str) -> _Choice:
    try:
        return value if isinstance(value, kind) else kind(value)
    except ValueError:
        raise invalid(name, f"{name} must be one of {', '.join(kind)}.") from None
