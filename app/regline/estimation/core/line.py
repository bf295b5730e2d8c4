"""A fitted line with its rows: their residuals, their leverage, and the line without each."""

from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from regline.estimation.core.arithmetic import NAN, NO_ROWS, Array, Flags, Indices, Q, sqrt
from regline.estimation.core.ols import (
    Estimate,
    Regressor,
    offset,
    solve,
    solve_stack,
    unit_variance,
)
from regline.estimation.core.sums import ONE, STACK

HIGH_LEVERAGE = 0.9
"""Above this, closed forms for leaving a row or a part out cancel, and the rest is refitted."""
_NO_SPREAD = 1e-150
"""A part of the whole sample's Sxx whose square would underflow."""


@dataclass
class Line(Generic[Q]):
    """A coefficient is a sum of each y times a *contrast*, which depends on x alone."""

    regressor: Regressor[Q]
    y: Array
    estimate: Estimate[Q]
    residuals: Array
    level_contrast: Array | float
    """w/Σw, and 0 through the origin. It is one number where all rows share it."""
    slope_contrast: Array
    """w·(x − pivot)/Sxx."""
    one_minus_h: Array
    """1 less the leverage, and exactly 0 for a row that alone sets the slope."""
    deleted_residuals: Array
    """Each row's residual from the line of the other rows."""
    without_far: dict[int, Estimate[float] | None] = field(default_factory=dict)
    """For each row of high leverage, the line of the other rows' residuals, if they have one."""

    @property
    def x_unit(self) -> Q:
        """The root mean square of x − pivot."""
        return sqrt(self.estimate.sxx / self.estimate.total_weight)

    def leverage(self) -> Array:
        leverage = self.slope_contrast * self.regressor.dx + self.level_contrast
        far = list(self.without_far)
        leverage[far] = 1 - self.one_minus_h[far]
        return leverage

    def leverage_one(self) -> Indices:
        """The rows that alone set the slope."""
        rows = [row for row, rest in self.without_far.items() if rest is None]
        return np.array(rows) if rows else NO_ROWS

    def scaled_residuals(self) -> Array:
        """√w·û, which has one variance for all rows where the weights are right."""
        weights = self.regressor.weights
        return self.residuals if weights is None else self.residuals * np.sqrt(weights)


def _line(on: Regressor[Q], y: Array, estimate: Estimate[Q], residuals: Array) -> Line[Q]:
    level: Array | float = 0.0
    if on.has_intercept:
        level = 1 / len(y) if on.weights is None else on.weights / on.total_weight
    slope = on.weighted_dx / on.sxx
    one_minus_h = (1 - level) - slope * on.dx
    return Line(on, y, estimate, residuals, level, slope, one_minus_h, residuals / one_minus_h)


def fit_stack(x: Array, y: Array, weights: Array | None) -> Line[Array]:
    """The lines of a stack of samples, each with an intercept. An unusual one needs `fit_line`."""
    on = Regressor(STACK, x, weights, intercept=True)
    return _line(on, y, *solve_stack(on, y))


def fit_line(x: Array, y: Array, weights: Array | None, intercept: bool) -> Line[float] | None:
    """None where x has no spread."""
    on = Regressor(ONE, x, weights, intercept)
    if (solved := solve(on, y)) is None:
        return None
    line = _line(on, y, *solved)
    if line.estimate.df > 0 and line.one_minus_h[line.one_minus_h.argmin()] < 1 - HIGH_LEVERAGE:
        _refit_far_rows(line)
    return line


def refit(on: Regressor[float], y: Array, kept: Flags) -> Estimate[float] | None:
    """The line of some of the rows; None where their x has no spread."""
    weights = None if on.weights is None else on.weights[kept]
    some = Regressor(ONE, on.x[kept], weights, on.has_intercept)
    solved = solve(some, y[kept]) if some.sxx > _NO_SPREAD * on.sxx else None
    return solved[0] if solved else None


def all_but(rows: int | Indices, n: int) -> Flags:
    kept = np.ones(n, bool)
    kept[rows] = False
    return kept


def _refit_far_rows(line: Line[float]) -> None:
    """Near leverage 1, both û and 1 - h are lost to cancellation, but a refit gives both.

    Leverages sum to at most 2, so this is at most two more fits.
    """
    on, n = line.regressor, len(line.y)
    far = np.flatnonzero(line.one_minus_h < 1 - HIGH_LEVERAGE).tolist()
    # The residuals have the same deleted residuals as y, and no steep line to cancel.
    line.without_far = {row: refit(on, line.residuals, all_but(row, n)) for row in far}
    for row, rest in line.without_far.items():
        if rest is None:
            line.one_minus_h[row], line.deleted_residuals[row], line.residuals[row] = 0, NAN, 0
            continue
        dx, weight = offset(rest, on.x.item(row)), 1 if on.weights is None else on.weights[row]
        line.one_minus_h[row] = 1 / (1 + weight * unit_variance(rest, dx))
        line.deleted_residuals[row] = line.residuals[row] - rest.level - rest.slope * dx
        line.residuals[row] = line.deleted_residuals[row] * line.one_minus_h[row]
    line.estimate.ssr = on.sum_of_squares(line.residuals)
