"""Why a sample has no answer. A check marks samples, so one fit and many groups share it."""

from enum import Enum
from typing import TypeAlias

import numpy as np

from regline.estimation.core.arithmetic import (
    NO_ROWS,
    Array,
    Condition,
    Indices,
    anywhere,
    magnitude,
)
from regline.estimation.core.ols import Line, fit_line
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.inputs import LARGEST, RANGE, SMALLEST, RowFault
from regline.estimation.sample import Sample

_WHOLE_NUMBERS_END = 2.0**53
_FILL, _GAP, _BEYOND_SUMS = 1e13, 1e6, 1e20
_PRECISION = (
    "{0} is so large beside its range that doubles cannot tell its values apart finely enough. "
    "Subtract an origin, such as the first value, from {0} before sending it."
)


class Degeneracy(Enum):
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
    X_RANGE = ErrorCode.OUT_OF_RANGE, RANGE.format("x")
    Y_RANGE = ErrorCode.OUT_OF_RANGE, RANGE.format("y")
    WEIGHT_RANGE = ErrorCode.OUT_OF_RANGE, RANGE.format("the weights")
    X_PRECISION = ErrorCode.INSUFFICIENT_PRECISION, _PRECISION.format("x")
    Y_PRECISION = ErrorCode.INSUFFICIENT_PRECISION, _PRECISION.format("y")
    TOO_FEW_CLUSTERS = (
        ErrorCode.TOO_FEW_CLUSTERS,
        "All usable rows are in one cluster. Send at least two clusters, or leave clusters out.",
    )
    TOO_FEW_PARTITIONS = (
        ErrorCode.TOO_FEW_CLUSTERS,
        "The jackknife needs two or more partitions that hold rows. Add a GROUP BY to the query.",
    )
    TOO_MANY_LAGS = (
        ErrorCode.INVALID_REQUEST,
        "lags must be less than the number of usable rows. Lower it, or leave it out.",
        ("lags",),
    )
    OVERFLOW = (
        ErrorCode.OUT_OF_RANGE,
        "A predicted value is too large for a double. Ask for values of x nearer the data.",
        ("at",),
    )

    def refusal(self) -> Refusal:
        return Refusal(*self.value)


Degeneracies: TypeAlias = list[tuple[Degeneracy, Condition]]
"""Each degeneracy and which samples have it. A sample is refused for its first."""


def _out_of_range(size: Array) -> Condition:
    return (size > LARGEST) | ((size < SMALLEST) & (size > 0))


def _coarse(low: Array, high: Array, size: Array) -> Condition:
    large = size > _WHOLE_NUMBERS_END
    if not anywhere(large):
        return large
    return large & (high > low) & (np.spacing(size) > 1e-6 * (high - low))


def check_columns(x_min: Array, x_max: Array, y_min: Array, y_max: Array) -> Degeneracies:
    x_size, y_size = magnitude(x_min, x_max), magnitude(y_min, y_max)
    return [
        (Degeneracy.X_RANGE, _out_of_range(x_size)),
        (Degeneracy.Y_RANGE, _out_of_range(y_size)),
        (Degeneracy.X_PRECISION, _coarse(x_min, x_max, x_size)),
        (Degeneracy.Y_PRECISION, _coarse(y_min, y_max, y_size)),
    ]


def check_line(line: Line) -> Degeneracies:
    estimate, weights = line.estimate, line.regressor.weights
    found = [
        (Degeneracy.TOO_FEW_ROWS, estimate.df < 0),
        (Degeneracy.CONSTANT_X, estimate.constant_x),
        *check_columns(estimate.x_min, estimate.x_max, estimate.y_min, estimate.y_max),
    ]
    if weights is not None:
        # Weights may fade to nothing, as long as the rows that set the slope do not all fade.
        x_size = magnitude(estimate.x_min, estimate.x_max)
        faded = estimate.sxx < SMALLEST**2 * estimate.total_weight * x_size**2
        heaviest = line.regressor.layout.bounds(weights)[1]
        found.append((Degeneracy.WEIGHT_RANGE, _out_of_range(heaviest) | faded))
    return found


def fill_values(line: Line) -> Indices:
    """The rows whose y is so far above other rows' that theirs would count for nothing.

    A column that climbs through every magnitude has no gap, and is data. Among values of ordinary
    size the small ones may be rounded zeros, so those are refused only past what sums can hold.
    """
    estimate, layout = line.estimate, line.regressor.layout
    if not anywhere(estimate.dwarfed):
        return NO_ROWS
    largest, size = magnitude(estimate.y_min, estimate.y_max), abs(line.y)
    lost = size * _FILL < layout.spread(largest)
    below = layout.bounds(np.where(lost, size, 0))[1]
    above = layout.bounds(np.where(lost, np.inf, size))[0]
    beyond_sums = (largest > _BEYOND_SUMS * below) & (layout.count(lost) > 0.75 * layout.sizes)
    apart = estimate.dwarfed & (below > 0) & (above > _GAP * below)
    return np.flatnonzero(~lost & layout.spread(apart & ((largest > _FILL) | beyond_sums)))


def fill_fault(positions: Indices) -> RowFault:
    cause = (
        "This value is over 1e13 times others, whose digits would be lost beside it. If it stands "
        "for a missing or failed reading, send it as missing."
    )
    return RowFault(ErrorCode.INSUFFICIENT_PRECISION, "y", np.sort(positions), cause)


def refuse_first(degeneracies: Degeneracies) -> None:
    for degeneracy, found in degeneracies:
        if found:
            raise degeneracy.refusal()


def checked_line(sample: Sample, intercept: bool) -> Line:
    """The line of one sample, or its refusal."""
    x, y, weights = sample.columns()
    if not len(x):
        raise Degeneracy.TOO_FEW_ROWS.refusal()
    line = fit_line(x, y, weights, intercept)
    refuse_first(check_line(line))
    if len(filled := fill_values(line)):
        raise fill_fault(sample.positions(filled)).refusal()
    return line
