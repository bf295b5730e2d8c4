"""The kernel: the least squares line of one sample, or of each sample in a batch.

Nothing here raises. A sample that has no line comes out as NaN, and `checks` says why.
"""

from typing import Any

import numpy as np

from regline.estimation.core.arithmetic import (
    EPSILON,
    ZERO,
    Array,
    PerSample,
    anywhere,
    bounds,
    choose,
    dot,
    exact_gap,
    exact_gaps,
    magnitude,
    total,
    two_sum,
    weigh,
)

_HIGH_LEVERAGE = 0.99


class Regressor:
    """x measured from its pivot: its weighted mean or, without an intercept, the origin.

    The line is `level + slope·(x - pivot)`. Level and slope are orthogonal, so each is one
    ratio of sums and no system is solved.
    """

    def __init__(self, x: Array, weights: Array | None, intercept: bool) -> None:
        self.x = x
        self.weights = weights
        self.has_intercept = intercept
        self.total_weight = float(len(x)) if weights is None else total(weights)
        centred: tuple[PerSample, PerSample, Array] = self.centre(x) if intercept else (0.0, 0.0, x)
        self.pivot, self.pivot_low, self.dx = centred
        self.weighted_dx = weigh(self.dx, weights)
        self.sxx = dot(self.weighted_dx, self.dx)

    def mean(self, values: Array) -> PerSample:
        summed = total(values) if self.weights is None else dot(self.weights, values)
        return summed / self.total_weight

    def centre(self, values: Array) -> tuple[PerSample, PerSample, Array]:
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

    def level_of(self, values: Array) -> PerSample:
        return self.mean(values) if self.has_intercept else 0.0

    def slope_of(self, values: Array) -> PerSample:
        """The plain least squares slope, of values whose level is near 0."""
        return dot(self.weighted_dx, values) / self.sxx

    def influence(self) -> tuple[PerSample, Array]:
        """How far the level and the slope move when a row's y moves by 1."""
        weights = 1.0 if self.weights is None else self.weights
        on_level = weights / self.total_weight if self.has_intercept else 0.0
        return on_level, self.weighted_dx / self.sxx


class Line(Regressor):
    """The least squares line and its residuals, right to the last digits."""

    def __init__(self, x: Array, y: Array, weights: Array | None, intercept: bool) -> None:
        super().__init__(x, weights, intercept)
        self.y = y
        self.n = len(x)
        self.df = self.n - 1 - intercept
        self.x_min, self.x_max = bounds(x)
        self.y_min, self.y_max = bounds(y)
        self.x_size = magnitude(self.x_min, self.x_max)
        self.y_size = magnitude(self.y_min, self.y_max)
        self.constant_x = self.x_min == self.x_max if intercept else self.x_size == 0
        self.constant_y = self.y_min == self.y_max if intercept else self.y_size == 0

        gaps = self._solve()
        self.ssr = self.sum_of_squares()
        self._settle_flat_slope()
        self.rounding = EPSILON * (self.y_size + abs(self.slope) * self.x_size)
        """The largest residual that the inputs' own rounding could cause."""
        # The sum of squares, already at hand, rules out a perfect fit in all but rare samples.
        self.perfect = self.ssr <= 2 * self.total_weight * self.rounding * self.rounding
        if anywhere(self.perfect):
            self._settle_perfect_fit(gaps)

    def sum_of_squares(self) -> PerSample:
        return dot(weigh(self.residuals, self.weights), self.residuals)

    def _solve(self) -> Array:
        """Fit, take the gaps to that line without rounding, and add the fit of those gaps."""
        # A constant y starts from its own value, so that everything else is exactly 0.
        level = choose(self.constant_y, self.y_min, self.level_of(self.y))
        slope = self.slope_of(self.y - level)
        intercept = level - slope * self.pivot
        gaps = exact_gaps(self.x, self.y, intercept, slope)
        level_step = self.level_of(gaps)
        self.residuals: Array = gaps - level_step
        slope_step = self.slope_of(self.residuals)
        self.residuals -= slope_step * self.dx

        self.slope, self.slope_low = two_sum(slope, slope_step)
        self.intercept = intercept + (level_step - slope_step * (self.pivot + self.pivot_low))
        level_step += slope * self.pivot_low - exact_gap(self.pivot, level, intercept, slope)
        self.level, self.level_low = two_sum(level, level_step)
        return gaps

    def _settle_flat_slope(self) -> None:
        """A slope that is within the rounding of its own sum is 0, and has no sign."""
        flat = abs(self.slope) <= EPSILON * (self.ssr / self.sxx) ** 0.5
        self.slope = choose(flat, ZERO, self.slope)
        self.slope_low = choose(flat, 0.0, self.slope_low)

    def _settle_perfect_fit(self, gaps: Array) -> None:
        """Mark perfect fits, and give an exact line the zeros that the refinement only nears."""
        largest = magnitude(*bounds(self.residuals))
        self.perfect = largest <= self.rounding
        noise = 16 * EPSILON * magnitude(*bounds(gaps))
        exact = (largest <= noise) | (self.df == 0)
        reach = 1 + abs(self.pivot) * (self.total_weight / self.sxx) ** 0.5
        self.intercept = choose(exact & (abs(self.intercept) <= noise * reach), 0.0, self.intercept)
        self.residuals = np.where(exact, 0.0, self.residuals)
        self.ssr = self.sum_of_squares()

    def refit(self, y: Array, rows: Any, samples: Any = 0) -> "Line":
        """A batch of lines of y on this x: for each of `rows`, that of its sample's other rows."""
        others = np.arange(self.n - 1)
        others = others + (others >= rows[:, None])

        def take(values: Array) -> Array:
            taken: Array = values.reshape(self.n, -1).T[np.reshape(samples, (-1, 1)), others]
            return taken.T

        weights = None if self.weights is None else take(self.weights)
        return Line(take(self.x), take(y), weights, self.has_intercept)


class Leverage:
    """Each row's pull on the line, and its residual from the line of the other rows."""

    def __init__(self, line: Line) -> None:
        self.on_level, self.on_slope = line.influence()
        self.values: Array = self.on_slope * line.dx + self.on_level
        self.slack: Array = 1 - self.values
        """1 - h, and exactly 0 for a row that alone sets the slope."""
        self.deleted_residuals: Array = line.residuals / self.slack
        self.is_one: PerSample = np.False_
        """Whether some row has leverage 1."""
        if line.df > 0 and anywhere(bounds(self.values)[1] > _HIGH_LEVERAGE):
            self._refit_without_far_rows(line)

    def _refit_without_far_rows(self, line: Line) -> None:
        """Near leverage 1, both u and 1 - h are lost to cancellation, but a refit gives both.

        Leverages sum to at most 2, so this is at most two more fits a sample.
        """
        far = np.nonzero(self.values > _HIGH_LEVERAGE)
        # The residuals have the same deleted residuals as y, and no steep line to cancel.
        rest = line.refit(line.residuals, *far)
        weight = 1.0 if line.weights is None else line.weights[far]
        dx = (line.x[far] - rest.pivot) - rest.pivot_low
        variance = line.has_intercept / rest.total_weight + dx * dx / rest.sxx
        gap = line.residuals[far] - rest.level - rest.slope * dx
        self.slack[far] = np.where(rest.constant_x, 0.0, 1 / (1 + weight * variance))
        self.values[far] = 1 - self.slack[far]
        self.deleted_residuals[far] = np.where(rest.constant_x, np.nan, gap)
        line.residuals[far] = np.where(rest.constant_x, 0.0, gap * self.slack[far])
        line.ssr = line.sum_of_squares()
        self.is_one = self.slack.min(axis=0) == 0
