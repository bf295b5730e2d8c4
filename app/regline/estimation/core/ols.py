"""The least squares line, right to the last digits.

The line is `level + slope·(x - pivot)`, where the pivot is the weighted mean of x or, without an
intercept, the origin. Level and slope are orthogonal, so each is a ratio of sums.
"""

import math
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import (
    BLOCK,
    EPSILON,
    NAN,
    Array,
    Q,
    blocks,
    exact_gap,
    maximum,
    quotient,
    sqrt,
    two_product,
    two_quotient,
    two_sum,
    weigh,
)
from regline.estimation.core.sums import ONE, Sums, bounds, total

TINY_SHARE = 1e-5
"""A y below this part of the largest loses too many digits to plain sums."""


class Regressor(Generic[Q]):
    """x, measured from its pivot."""

    def __init__(self, sums: Sums[Q], x: Array, weights: Array | None, intercept: bool) -> None:
        self.sums: Sums[Q] = sums
        self.x = x
        self.weights = weights
        self.has_intercept = intercept
        self.total_weight: Q = (
            sums.constant(float(len(x)), x) if weights is None else sums.total(weights)
        )
        self.pivot: Q = sums.constant(0.0, x)
        self.pivot_low: Q = self.pivot
        self.dx = x
        if intercept:
            self.pivot, self.pivot_low, self.dx = self.centre(x)
        self.weighted_dx = weigh(self.dx, weights)
        self.sxx: Q = sums.dot(self.weighted_dx, self.dx)

    def mean(self, values: Array) -> Q:
        if self.weights is None:
            return self.sums.total(values) / self.total_weight
        return self.sums.dot(self.weights, values) / self.total_weight

    def centre(self, values: Array) -> tuple[Q, Q, Array]:
        """The mean in two parts, and the deviations from it.

        One double cannot hold the mean of timestamps finely enough: the second part is the
        mean of what the first leaves.
        """
        high = self.mean(values)
        if self.weights is not None:  # a row that outweighs all others must be the mean exactly
            high = high + self.mean(values - high)
        deviations = values - high
        low = self.mean(deviations)
        deviations -= low
        return high, low, deviations

    def level_of(self, values: Array) -> Q:
        return self.mean(values) if self.has_intercept else self.sums.constant(0.0, values)

    def slope_of(self, values: Array) -> Q:
        """The plain least squares slope, of values whose level is near 0."""
        return quotient(self.sums.dot(self.weighted_dx, values), self.sxx)

    def sum_of_squares(self, values: Array) -> Q:
        return self.sums.dot(weigh(values, self.weights), values)


@dataclass
class Estimate(Generic[Q]):
    """All that inference needs to know of a line, once its rows are gone.

    A field that ends in `_low` holds the digits that do not fit in the field before it.
    """

    n: int
    has_intercept: bool
    total_weight: Q
    pivot: Q
    pivot_low: Q
    level: Q
    level_low: Q
    slope: Q
    slope_low: Q
    intercept: Q
    sxx: Q
    ssr: Q
    x_min: Q
    x_max: Q
    y_min: Q
    y_max: Q
    constant_y: bool = False
    perfect: bool = False
    """Whether the residuals are too small to carry information."""
    unresolved: bool = False
    """Whether SSR was lost to cancellation, as it can be in moments."""

    @property
    def df(self) -> int:
        return self.n - 1 - self.has_intercept

    @property
    def ess(self) -> Q:
        return self.slope * self.sxx * self.slope

    @property
    def tss(self) -> Q:
        return self.ess + self.ssr

    @property
    def r_squared(self) -> Q:
        return quotient(self.ess, self.tss)

    @property
    def error_variance(self) -> Q:
        """s², and NaN where the residuals say nothing."""
        return self.ssr / (NAN if self.perfect else self.df)

    @property
    def rounding(self) -> Q:
        """The largest residual that the inputs' own rounding could cause."""
        x_size, y_size = maximum(self.x_max, -self.x_min), maximum(self.y_max, -self.y_min)
        return EPSILON * (y_size + abs(self.slope) * x_size)

    def per(self, unit: float) -> Estimate[Q]:
        """The same line, with x counted in a unit that is so many of its own."""
        pivot, pivot_lost = two_quotient(self.pivot, unit)
        slope, slope_lost = two_product(self.slope, unit)
        return replace(
            self,
            pivot=pivot,
            pivot_low=pivot_lost + self.pivot_low / unit,
            slope=slope,
            slope_low=slope_lost + self.slope_low * unit,
            sxx=self.sxx / unit / unit,
            x_min=self.x_min / unit,
            x_max=self.x_max / unit,
        )


class _Draft(NamedTuple, Generic[Q]):
    """A line that was fitted in plain doubles, and the gaps to it, taken without rounding."""

    level: Q
    slope: Q
    intercept: Q
    gaps: Array


def _draft(on: Regressor[Q], y: Array, level: Q) -> _Draft[Q]:
    slope = on.slope_of(y - level)
    intercept = level - slope * on.pivot
    if len(y) <= BLOCK:
        return _Draft(level, slope, intercept, exact_gap(on.x, y, intercept, slope))
    gaps = np.empty_like(y)
    for rows in blocks(len(y)):
        gaps[rows] = exact_gap(on.x[rows], y[rows], intercept, slope)
    return _Draft(level, slope, intercept, gaps)


def _steps(on: Regressor[Q], draft: _Draft[Q]) -> tuple[Q, Q, Array]:
    """The level and the slope of the gaps, and what these leave of them: the residuals."""
    level_step = on.level_of(draft.gaps)
    residuals = draft.gaps - level_step
    slope_step = on.slope_of(residuals)
    residuals -= slope_step * on.dx
    return level_step, slope_step, residuals


def _exact_total(values: Array, low_parts: Array) -> float:
    """A sum in twice the precision: leading bits on one grid add up without rounding (Rump)."""
    grid = np.ldexp(4.0, math.frexp(total(abs(values)))[1])
    leading = (grid + values) - grid
    return total(leading) + total((values - leading) + low_parts)


def _exact_steps(
    on: Regressor[float], y: Array, draft: _Draft[float]
) -> tuple[float, float, Array]:
    """`_steps` in twice the precision, for where huge gaps cancel in both sums."""
    product, product_lost = two_product(on.x, -draft.slope)
    difference, difference_lost = two_sum(y, product)
    gap, gap_lost = two_sum(difference, -draft.intercept)
    score, score_low = two_product(gap, 1.0 if on.weights is None else on.weights)
    score_low += weigh(gap_lost + difference_lost + product_lost, on.weights)
    run, run_low = two_sum(on.x, -on.pivot)
    moment, moment_low = two_product(run, score)
    moment_low += run * score_low + run_low * score
    level_sum = _exact_total(score, score_low) if on.has_intercept else 0.0
    slope_sum = _exact_total(moment, moment_low) - on.pivot_low * level_sum
    level_step, slope_step = level_sum / on.total_weight, slope_sum / on.sxx
    return level_step, slope_step, (draft.gaps - level_step) - slope_step * on.dx


def _corrected(
    on: Regressor[Q], draft: _Draft[Q], steps: tuple[Q, Q, Array], ranges: tuple[Q, Q, Q, Q]
) -> Estimate[Q]:
    """The draft plus the line of its gaps. `ranges` are the bounds of x and of y."""
    (level, slope, intercept, _), (level_step, slope_step, residuals) = draft, steps
    level_lost = slope * on.pivot_low - exact_gap(on.pivot, level, intercept, slope)
    return Estimate(
        len(residuals),
        on.has_intercept,
        on.total_weight,
        on.pivot,
        on.pivot_low,
        *two_sum(level, level_step + level_lost),
        *two_sum(slope, slope_step),
        intercept + (level_step - slope_step * (on.pivot + on.pivot_low)),
        on.sxx,
        on.sum_of_squares(residuals),
        *ranges,
    )


def solve_stack(on: Regressor[Array], y: Array) -> tuple[Estimate[Array], Array]:
    """`solve` for a stack, without its care for samples that are unusual."""
    draft = _draft(on, y, on.level_of(y))
    steps = _steps(on, draft)
    return _corrected(on, draft, steps, (*on.sums.bounds(on.x), *on.sums.bounds(y))), steps[2]


def has_tiny_values(y: Array, y_min: float, y_max: float) -> bool:
    """Whether more values than chance would put there are tiny beside the largest."""
    tiny = TINY_SHARE * max(y_max, -y_min)
    if y_min >= tiny or y_max <= -tiny:
        return False
    count = np.count_nonzero(abs(y) < tiny)
    return bool(count > 1 and count - np.count_nonzero(y == 0) > 1 + len(y) // 100)


def solve(on: Regressor[float], y: Array) -> tuple[Estimate[float], Array] | None:
    """The estimate and the residuals, or None where x has no spread.

    Fit, take the gaps to that line without rounding, and add the fit of those gaps.
    """
    (x_min, x_max), (y_min, y_max) = bounds(on.x), bounds(y)
    if not on.sxx > 0 or (x_min == x_max and on.has_intercept):
        return None
    constant_y = y_min == y_max and (on.has_intercept or y_max == 0)
    # A constant y starts from its own value, so that everything else is exactly 0.
    draft = _draft(on, y, y_min if constant_y else on.level_of(y))
    steps = _exact_steps(on, y, draft) if has_tiny_values(y, y_min, y_max) else _steps(on, draft)
    estimate, residuals = _corrected(on, draft, steps, (x_min, x_max, y_min, y_max)), steps[2]
    rounding = estimate.rounding
    if abs(estimate.slope) <= EPSILON * sqrt(estimate.ssr / on.sxx):
        estimate.slope = estimate.slope_low = 0.0  # it is only the sum's rounding
    # The sum of squares, already at hand, rules out a perfect fit in all but rare samples.
    if estimate.df > 0 and estimate.ssr > 2 * on.total_weight * rounding * rounding:
        return estimate, residuals
    return _nearly_perfect(on, replace(estimate, constant_y=constant_y), residuals, draft.gaps)


def _nearly_perfect(
    on: Regressor[float], estimate: Estimate[float], residuals: Array, gaps: Array
) -> tuple[Estimate[float], Array]:
    """Mark a perfect fit, and give an exact line the zeros that the refinement only nears."""
    largest, noise = float(abs(residuals).max()), 16 * EPSILON * float(abs(gaps).max())
    estimate.perfect = largest <= estimate.rounding or estimate.df <= 0
    if largest > noise and estimate.df > 0:
        return estimate, residuals
    if abs(estimate.intercept) <= noise * (1 + abs(on.pivot) * sqrt(on.total_weight / on.sxx)):
        estimate.intercept = 0.0
    return replace(estimate, ssr=0.0), np.zeros_like(residuals)


def offset(line: Estimate[float], x: Q) -> Q:
    """x less the pivot."""
    return (x - line.pivot) - line.pivot_low


def unit_variance(line: Estimate[float], dx: Q) -> Q:
    """The variance of the line's height at `dx` from the pivot, in units of s²."""
    return line.has_intercept / line.total_weight + dx * dx / line.sxx


def correlation(line: Estimate[float]) -> float:
    """Pearson's r, from a line that has an intercept; NaN where y is constant."""
    explained = line.slope * math.sqrt(line.sxx)
    return quotient(explained, math.hypot(explained, math.sqrt(line.ssr)))


def correlation_of(x: Array, y: Array, weights: Array | None) -> float:
    """Pearson's r; NaN where x or y is constant."""
    solved = solve(Regressor(ONE, x, weights, intercept=True), y)
    return NAN if solved is None else correlation(solved[0])
