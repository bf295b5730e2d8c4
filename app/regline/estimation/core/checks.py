"""Why a sample has no answer. A check marks samples, so one fit and many groups share it."""

from enum import Enum
from typing import TypeAlias

import numpy as np

from regline.estimation.core.arithmetic import Array, PerSample, bounds, magnitude
from regline.estimation.core.line import Line
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.sample import Sample, require_all

# Within these, no sum of squares or variance leaves the range of doubles.
SMALLEST, LARGEST = 1e-60, 1e60
_WHOLE_NUMBERS_END = 2.0**53

_RANGE = "Magnitudes from 1e-60 to 1e60 are answered. Change the units of {}."
_PRECISION = (
    "{0} is so large beside its range that doubles cannot tell its values apart finely enough. "
    "Subtract an origin, such as the first value, from {0} before sending it."
)


class Flaw(Enum):
    """A reason to refuse a sample."""

    TOO_FEW_ROWS = (
        ErrorCode.TOO_FEW_OBSERVATIONS,
        "There are fewer usable rows than coefficients. Send at least 2 complete rows of "
        "positive weight, or 1 through the origin.",
    )
    CONSTANT_X = (
        ErrorCode.CONSTANT_X,
        "x does not vary (through the origin: is always 0), so there is no slope. "
        "Send at least two different values of x.",
    )
    X_RANGE = ErrorCode.OUT_OF_RANGE, _RANGE.format("x")
    Y_RANGE = ErrorCode.OUT_OF_RANGE, _RANGE.format("y")
    WEIGHT_RANGE = ErrorCode.OUT_OF_RANGE, _RANGE.format("the weights")
    WEIGHTLESS_RANGE = ErrorCode.OUT_OF_RANGE, _RANGE.format("the rows of weight 0")
    X_PRECISION = ErrorCode.INSUFFICIENT_PRECISION, _PRECISION.format("x")
    Y_PRECISION = ErrorCode.INSUFFICIENT_PRECISION, _PRECISION.format("y")
    TOO_FEW_CLUSTERS = (
        ErrorCode.TOO_FEW_CLUSTERS,
        "All usable rows are in one cluster. Send at least two clusters, or leave clusters out.",
    )
    TOO_MANY_LAGS = (
        ErrorCode.INVALID_REQUEST,
        "lags must be less than the number of usable rows. Lower it, or leave it out.",
        ("lags",),
    )

    def refusal(self) -> Refusal:
        return Refusal(*self.value)


Flaws: TypeAlias = list[tuple[Flaw, PerSample]]
"""Each flaw and which samples have it. A sample is refused for its first."""


def _out_of_range(size: PerSample) -> PerSample:
    return (size > LARGEST) | ((size < SMALLEST) & (size > 0))


def _coarse(low: PerSample, high: PerSample, size: PerSample) -> PerSample:
    return (size > _WHOLE_NUMBERS_END) & (high > low) & (np.spacing(size) > 1e-6 * (high - low))


def column_flaws(x_min: PerSample, x_max: PerSample, y_min: PerSample, y_max: PerSample) -> Flaws:
    x_size, y_size = magnitude(x_min, x_max), magnitude(y_min, y_max)
    return [
        (Flaw.X_RANGE, _out_of_range(x_size)),
        (Flaw.Y_RANGE, _out_of_range(y_size)),
        (Flaw.X_PRECISION, _coarse(x_min, x_max, x_size)),
        (Flaw.Y_PRECISION, _coarse(y_min, y_max, y_size)),
    ]


def line_flaws(line: Line) -> Flaws:
    flaws = [
        (Flaw.CONSTANT_X, line.constant_x),
        *column_flaws(line.x_min, line.x_max, line.y_min, line.y_max),
    ]
    if line.weights is not None:
        # Weights may fade to nothing, as long as the rows that set the slope do not all fade.
        faded = line.sxx < SMALLEST**2 * line.total_weight * line.x_size**2
        flaws.append((Flaw.WEIGHT_RANGE, _out_of_range(bounds(line.weights)[1]) | faded))
    return flaws


def refuse_first(flaws: Flaws) -> None:
    for flaw, found in flaws:
        if found:
            raise flaw.refusal()


def checked_line(sample: Sample, intercept: bool) -> Line:
    """The line of one sample, or its refusal."""
    x, y, weights = sample.columns()
    if len(x) < 1 + intercept:
        raise Flaw.TOO_FEW_ROWS.refusal()
    line = Line(x, y, weights, intercept)
    refuse_first(line_flaws(line))
    return line


def require_in_range(name: str, values: Array) -> None:
    require_all(abs(values) <= LARGEST, name, ErrorCode.OUT_OF_RANGE, _RANGE.format(name))
