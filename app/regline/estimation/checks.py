"""Why a sample has no line."""

import math

import numpy as np

from regline.estimation.core.arithmetic import NO_ROWS, Array, Indices
from regline.estimation.core.line import Line, fit_line
from regline.estimation.core.ols import has_tiny_values
from regline.estimation.core.sums import bounds
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.inputs import LARGEST, RANGE, SMALLEST, RowFault
from regline.estimation.sample import Rows

WHOLE_NUMBERS_END, _INTEGERS_END = 2.0**53, 2.0**64
_FILL, _GAP, _BEYOND_SUMS = 1e13, 1e6, 1e20


def too_few_rows() -> Refusal:
    detail = (
        "There are fewer usable rows than coefficients. Send at least 2 complete rows of positive "
        "weight, or 1 through the origin."
    )
    return Refusal(ErrorCode.TOO_FEW_OBSERVATIONS, detail)


def constant_x(intercept: bool) -> Refusal:
    detail = "x does not vary, so there is no slope. Send at least two different values of x."
    if not intercept:
        detail = "x is always 0, so there is no slope through the origin. Send other values of x."
    return Refusal(ErrorCode.CONSTANT_X, detail)


def require_magnitude(name: str, size: float) -> None:
    if size > LARGEST or 0 < size < SMALLEST:
        raise Refusal(ErrorCode.OUT_OF_RANGE, RANGE.format(name))


def require_resolved(x_min: float, x_max: float, y_min: float, y_max: float) -> None:
    """Refuse columns that are too large, too small or too coarse for doubles."""
    x_size, y_size = max(x_max, -x_min), max(y_max, -y_min)
    require_magnitude("x", x_size)
    require_magnitude("y", y_size)
    for name, size, span in (("x", x_size, x_max - x_min), ("y", y_size, y_max - y_min)):
        # Distinct 64-bit integers may even have become one double.
        varies = span > 0 or size <= _INTEGERS_END
        if size >= WHOLE_NUMBERS_END and varies and 1e-6 * span < math.ulp(size):
            detail = (
                f"{name} is so large beside its range that doubles cannot tell its values apart "
                f"finely enough. Subtract an origin, such as the first value, from {name} before "
                "sending it."
            )
            raise Refusal(ErrorCode.INSUFFICIENT_PRECISION, detail)


def _fill_values(y: Array, y_min: float, y_max: float) -> Indices:
    """The rows whose y is so far above other rows' that theirs would count for nothing.

    A column that climbs through every magnitude has no gap, and is data. Among values of ordinary
    size the small ones may be rounded zeros, so those are refused only past what sums can hold.
    """
    if not has_tiny_values(y, y_min, y_max):
        return NO_ROWS
    largest, size = max(y_max, -y_min), abs(y)
    lost = size * _FILL < largest
    below, above = size[lost].max(initial=0), size[~lost].min()
    beyond_sums = largest > _BEYOND_SUMS * below and lost.mean() > 0.75
    if 0 < _GAP * below < above and (largest > _FILL or beyond_sums):
        return np.flatnonzero(~lost)
    return NO_ROWS


def checked_line(rows: Rows, intercept: bool) -> Line[float]:
    """The line of one sample, or its refusal."""
    if len(rows.x) < 1 + intercept:
        raise too_few_rows()
    line = fit_line(rows.x, rows.y, rows.weights, intercept)
    if line is None:
        x_min, x_max = bounds(rows.x)
        require_resolved(x_min, x_max, *bounds(rows.y))
        if x_min == x_max and (intercept or x_max == 0):
            raise constant_x(intercept)
        raise Refusal(ErrorCode.OUT_OF_RANGE, RANGE.format("the weights"))
    found = line.estimate
    require_resolved(found.x_min, found.x_max, found.y_min, found.y_max)
    if rows.weights is not None:
        require_magnitude("the weights", bounds(rows.weights)[1])
        # Weights may fade to nothing, as long as the rows that set the slope do not all fade.
        if found.sxx < found.total_weight * (SMALLEST * max(found.x_max, -found.x_min)) ** 2:
            raise Refusal(ErrorCode.OUT_OF_RANGE, RANGE.format("the weights"))
    if len(filled := _fill_values(rows.y, found.y_min, found.y_max)):
        cause = (
            "This value is over 1e13 times others, whose digits would be lost beside it. If it "
            "stands for a missing or failed reading, send it as missing."
        )
        positions = np.sort(rows.place(filled))
        raise RowFault(ErrorCode.INSUFFICIENT_PRECISION, "y", positions, cause).refusal()
    return line
