"""The kernel: the least squares line of each sample in a layout.

Nothing here raises. A sample that has no line comes out as NaN, and `checks` says why.
"""

from typing import NamedTuple

import numpy as np

from regline.estimation.core import lazy
from regline.estimation.core.arithmetic import (
    EPSILON,
    NAN,
    NO,
    NO_ROWS,
    ONE,
    YES,
    ZERO,
    Array,
    Flags,
    Indices,
    anywhere,
    choose,
    exact_gap,
    exact_gaps,
    magnitude,
    real,
    two_product,
    two_quotient,
    two_sum,
    weigh,
)
from regline.estimation.core.layout import Layout

HIGH_LEVERAGE = 0.9
"""Above this, closed forms for leaving a row or a part out cancel, and the rest is refitted."""
_NO_SPREAD = 1e-150
_DWARFED = 1e-5
"""A y below this part of the largest loses too many digits to plain sums."""


class Regressor:
    """x measured from its pivot: its weighted mean or, without an intercept, the origin.

    The line is `level + slope·(x - pivot)`. Level and slope are orthogonal, so each is one
    ratio of sums and no system is solved.
    """

    def __init__(
        self, x: Array, weights: Array | None, intercept: bool, layout: Layout | None = None
    ) -> None:
        self.x = x
        self.weights = weights
        self.has_intercept = intercept
        self.layout = layout = layout or Layout(len(x))
        self.total_weight = real(layout.sizes) if weights is None else layout.total(weights)
        self.pivot, self.pivot_low, self.dx = self.centre(x) if intercept else (ZERO, ZERO, x)
        self.weighted_dx = weigh(self.dx, weights)
        self.sxx = layout.dot(self.weighted_dx, self.dx)

    def among(self, rows: Indices, layout: Layout | None = None) -> "Regressor":
        weights = None if self.weights is None else lazy.take(self.weights, rows)
        return Regressor(lazy.take(self.x, rows), weights, self.has_intercept, layout)

    def mean(self, values: Array) -> Array:
        if self.weights is None:
            return self.layout.total(values) / self.total_weight
        return self.layout.dot(self.weights, values) / self.total_weight

    def centre(self, values: Array) -> tuple[Array, Array, Array]:
        """The mean in two parts, and the deviations from it.

        One double cannot hold the mean of timestamps finely enough: the second part is the
        mean of what the first leaves.
        """
        spread, high = self.layout.spread, self.mean(values)
        if self.weights is not None:  # a row that outweighs all others must be the mean exactly
            high = high + self.mean(values - spread(high))
        deviations = values - spread(high)
        low = self.mean(deviations)
        deviations -= spread(low)
        return high, low, deviations

    def level_of(self, values: Array) -> Array:
        return self.mean(values) if self.has_intercept else ZERO

    def slope_of(self, values: Array) -> Array:
        """The plain least squares slope, of values whose level is near 0."""
        return self.layout.dot(self.weighted_dx, values) / self.sxx

    def sum_of_squares(self, values: Array) -> Array:
        return self.layout.dot(weigh(values, self.weights), values)


class Estimate(NamedTuple):
    """All that inference needs to know of a line, once its rows are gone.

    A field that ends in `_low` holds the digits that do not fit in the field before it.
    """

    n: Indices
    df: Indices
    total_weight: Array
    pivot: Array
    pivot_low: Array
    level: Array
    level_low: Array
    slope: Array
    slope_low: Array
    intercept: Array
    sxx: Array
    ssr: Array
    x_min: Array
    x_max: Array
    y_min: Array
    y_max: Array
    constant_x: Flags
    constant_y: Flags
    dwarfed: Flags
    """Whether some values of y are tiny beside the largest."""
    rounding: Array
    """The largest residual that the inputs' own rounding could cause."""
    perfect: Flags
    """Whether the residuals are too small to carry information."""
    unresolved: Flags = NO
    """Whether SSR was lost to cancellation, as it can be in moments."""

    def offset(self, x: Array) -> Array:
        return (x - self.pivot) - self.pivot_low

    def unit_variance(self, dx: Array, has_intercept: bool) -> Array:
        """The variance of the line's height at `dx` from the pivot, in units of s²."""
        return has_intercept / self.total_weight + dx * dx / self.sxx

    def per(self, unit: float) -> "Estimate":
        """The same line, with x counted in a unit that is so many of its own."""
        pivot, pivot_lost = two_quotient(self.pivot, unit)
        slope, slope_lost = two_product(self.slope, real(unit))
        return self._replace(
            pivot=pivot,
            pivot_low=pivot_lost + self.pivot_low / unit,
            slope=slope,
            slope_low=slope_lost + self.slope_low * unit,
            sxx=self.sxx / unit / unit,
            x_min=self.x_min / unit,
            x_max=self.x_max / unit,
        )


def _exact_total(values: Array, low_parts: Array, layout: Layout) -> Array:
    """A sum in twice the precision: leading bits on one grid add up without rounding (Rump)."""
    grid = layout.spread(np.ldexp(4.0, np.frexp(layout.total(abs(values)))[1]))
    leading = (grid + values) - grid
    return layout.total(leading) + layout.total((values - leading) + low_parts)


def _exact_steps(on: Regressor, y: Array, intercept: Array, slope: Array) -> tuple[Array, Array]:
    """The level and slope of the gaps to a line, where huge gaps cancel in both sums."""
    layout, spread, x = on.layout, on.layout.spread, lazy.long(on.x)
    product, product_lost = two_product(x, -spread(slope))
    difference, difference_lost = two_sum(y, product)
    gap, gap_lost = two_sum(difference, -spread(intercept))
    score, score_low = two_product(gap, ONE if on.weights is None else on.weights)
    score_low += weigh(gap_lost + difference_lost + product_lost, on.weights)
    run, run_low = two_sum(x, -spread(on.pivot))
    moment, moment_low = two_product(run, score)
    moment_low += run * score_low + run_low * score
    level_sum = _exact_total(score, score_low, layout) * on.has_intercept
    slope_sum = _exact_total(moment, moment_low, layout) - on.pivot_low * level_sum
    return level_sum / on.total_weight, slope_sum / on.sxx


def _is_dwarfed(y: Array, y_min: Array, y_max: Array, y_size: Array, layout: Layout) -> Flags:
    tiny = _DWARFED * y_size
    if not anywhere((y_min < tiny) & (y_max > -tiny)):
        return NO
    count = layout.count(abs(y) < layout.spread(tiny))
    if not anywhere(count > 1):
        return NO
    return count - layout.count(y == 0) > 1 + layout.sizes // 100


def solve(on: Regressor, y: Array) -> tuple[Estimate, Array]:
    """The estimate and the residuals, right to the last digits.

    Fit, take the gaps to that line without rounding, and add the fit of those gaps.
    """
    layout, spread = on.layout, on.layout.spread
    (x_min, x_max), (y_min, y_max) = layout.bounds(on.x), layout.bounds(y)
    x_size, y_size = magnitude(x_min, x_max), magnitude(y_min, y_max)
    constant_y = y_min == y_max if on.has_intercept else y_size == 0

    # A constant y starts from its own value, so that everything else is exactly 0.
    level = choose(constant_y, y_min, on.level_of(y))
    slope = on.slope_of(y - spread(level))
    intercept = level - slope * on.pivot
    gaps = exact_gaps(on.x, y, spread(intercept), spread(slope))
    dwarfed = _is_dwarfed(y, y_min, y_max, y_size, layout)
    if anywhere(dwarfed):
        level_step, slope_step = _exact_steps(on, y, intercept, slope)
        residuals = gaps - spread(level_step)
    else:
        level_step = on.level_of(gaps)
        residuals = gaps - spread(level_step)
        slope_step = on.slope_of(residuals)
    residuals -= spread(slope_step) * on.dx
    ssr = on.sum_of_squares(residuals)

    level_lost = slope * on.pivot_low - exact_gap(on.pivot, level, intercept, slope)
    # A slope that is within the rounding of its own sum is 0, and has no sign.
    flat = abs(slope + slope_step) <= EPSILON * (ssr / on.sxx) ** 0.5
    rounding = EPSILON * (y_size + abs(slope) * x_size)
    df = layout.sizes - 1 - on.has_intercept
    estimate = Estimate(
        layout.sizes,
        df,
        on.total_weight,
        on.pivot,
        on.pivot_low,
        *two_sum(level, level_step + level_lost),
        *two_sum(choose(flat, ZERO, slope), choose(flat, ZERO, slope_step)),
        intercept=intercept + (level_step - slope_step * (on.pivot + on.pivot_low)),
        sxx=on.sxx,
        ssr=ssr,
        x_min=x_min,
        x_max=x_max,
        y_min=y_min,
        y_max=y_max,
        constant_x=x_min == x_max if on.has_intercept else x_size == 0,
        constant_y=constant_y,
        dwarfed=dwarfed,
        rounding=rounding,
        # The sum of squares, already at hand, rules out a perfect fit in all but rare samples.
        perfect=choose(df <= 0, YES, ssr <= 2 * on.total_weight * rounding * rounding),
    )
    if anywhere(estimate.perfect):
        return _settle_perfect_fit(on, estimate, residuals, gaps)
    return estimate, residuals


def _settle_perfect_fit(
    on: Regressor, estimate: Estimate, residuals: Array, gaps: Array
) -> tuple[Estimate, Array]:
    """Mark perfect fits, and give an exact line the zeros that the refinement only nears."""
    largest = magnitude(*on.layout.bounds(residuals))
    noise = 16 * EPSILON * magnitude(*on.layout.bounds(gaps))
    exact = (largest <= noise) | (estimate.df == 0)
    reach = 1 + abs(on.pivot) * (on.total_weight / on.sxx) ** 0.5
    at_origin = exact & (abs(estimate.intercept) <= noise * reach)
    residuals = np.where(on.layout.spread(exact), 0.0, residuals)
    return estimate._replace(
        intercept=choose(at_origin, ZERO, estimate.intercept),
        ssr=on.sum_of_squares(residuals),
        perfect=(largest <= estimate.rounding) | (estimate.df <= 0),
    ), residuals


def refit(on: Regressor, y: Array, rows: Indices, codes: Indices | None = None) -> Estimate:
    """For each of the rows, the line of its sample without it or, with codes, without its part."""

    def fit_rest(_: Indices, others: Indices, layout: Layout) -> Estimate:
        return solve(on.among(others, layout), lazy.take(y, others))[0]

    rest = Estimate(*on.layout.without(rows, fit_rest, codes))  # type: ignore[arg-type]
    # A spread whose square underflows beside the whole sample's is none.
    return rest._replace(
        constant_x=rest.constant_x | (rest.sxx <= _NO_SPREAD * on.layout.at(on.sxx, rows))
    )


class Line(NamedTuple):
    """A finished fit: the estimate, and what belongs to each row."""

    regressor: Regressor
    y: Array
    estimate: Estimate
    residuals: Array
    on_level: Array
    """How far the level moves when a row's y moves by 1. One number where all rows share it."""
    on_slope: Array
    """How far the slope moves."""
    one_minus_h: Array
    """1 less the leverage, and exactly 0 for a row that alone sets the slope."""
    deleted_residuals: Array
    """Each row's residual from the line of the other rows."""
    far: Indices = NO_ROWS
    """The rows of high leverage."""
    without_far: Estimate | None = None
    """For each of those, the line of the residuals of the other rows."""

    def leverage(self) -> Array:
        leverage = self.on_slope * self.regressor.dx + self.on_level
        leverage[self.far] = 1 - self.one_minus_h[self.far]
        return leverage

    def pivotal(self) -> Indices:
        """The rows of leverage 1."""
        return self.far if self.without_far is None else self.far[self.without_far.constant_x]

    def scaled_residuals(self) -> Array:
        """√w·û, which has one variance for all rows where the weights are right."""
        weights = self.regressor.weights
        return self.residuals if weights is None else self.residuals * np.sqrt(weights)


def fit_line(
    x: Array, y: Array, weights: Array | None, intercept: bool, layout: Layout | None = None
) -> Line:
    on = Regressor(x, weights, intercept, layout)
    estimate, residuals = solve(on, y)
    spread = on.layout.spread
    on_level = weigh(spread(1 / on.total_weight), weights) if intercept else ZERO
    on_slope = on.weighted_dx / spread(on.sxx)
    one_minus_h = (1 - on_level) - on_slope * on.dx
    deleted = residuals / one_minus_h
    line = Line(on, y, estimate, residuals, on_level, on_slope, one_minus_h, deleted)
    far = (one_minus_h < 1 - HIGH_LEVERAGE).nonzero()[0]
    if len(far) and len(far := far[np.broadcast_to(on.layout.at(estimate.df, far) > 0, far.shape)]):
        return _mend_far_rows(line, far)
    return line


def _mend_far_rows(line: Line, far: Indices) -> Line:
    """Near leverage 1, both û and 1 - h are lost to cancellation, but a refit gives both.

    Leverages sum to at most 2, so this is at most two more fits a sample. It writes to the
    arrays of a line that nothing else has seen yet.
    """
    on = line.regressor
    # The residuals have the same deleted residuals as y, and no steep line to cancel.
    rest = refit(on, line.residuals, far)
    weight = ONE if on.weights is None else on.weights[far]
    dx = rest.offset(on.x[far])
    variance = rest.unit_variance(dx, on.has_intercept)
    gap = line.residuals[far] - rest.level - rest.slope * dx
    line.one_minus_h[far] = np.where(rest.constant_x, 0.0, 1 / (1 + weight * variance))
    line.deleted_residuals[far] = np.where(rest.constant_x, np.nan, gap)
    line.residuals[far] = np.where(rest.constant_x, 0.0, gap * line.one_minus_h[far])
    estimate = line.estimate._replace(ssr=on.sum_of_squares(line.residuals))
    return line._replace(estimate=estimate, far=far, without_far=rest)


def correlation(estimate: Estimate) -> Array:
    """Pearson's r, from a line that has an intercept; NaN where x or y is constant."""
    explained = estimate.slope * estimate.sxx**0.5
    r = explained / np.hypot(explained, estimate.ssr**0.5)
    return choose(estimate.constant_x, NAN, r)
