"""Whether rows are a series, in which neighbours may share their errors.

Sorting independent rows also makes neighbours alike: by y always, and by x where the relation is
curved. So sorted rows need stronger evidence than rows that came as they were recorded.
"""

import numpy as np

from regline.estimation.core.arithmetic import Array, Flags, Q, quotient, sqrt
from regline.estimation.core.line import Line
from regline.estimation.core.scatter import position
from regline.estimation.core.series import FEWEST_TESTED, autocorrelation, z_score
from regline.estimation.core.sums import ONE, STACK, Sums, dot, total

_SORTED = 0.9
"""In a sorted column, 95% of the steps go one way and 5% at most the other."""
_EVEN_SHARE, _EVEN_WITHIN = 2 / 3, 0.25
"""A clock's steps are this even though it skips weekends, and those of sorted draws are not."""
_AT_5_PERCENT, _AT_1_PERCENT = 1.645, 2.33
_LONG_ENOUGH = 50
"""In fewer rows, curves take up so much of any drift that a test at 1% would mostly miss it."""


def _net_share(sums: Sums[Q], steps: Array) -> Q:
    """The share of the steps that go up, less that of those that go down. Ties do not count."""
    signs = np.sign(steps)
    return quotient(sums.total(signs), sums.dot(signs, signs))


def _direction(steps: Array) -> int:
    """1 for a column that is sorted upward, -1 downward, and 0 for any other."""
    net = _net_share(ONE, steps)
    return (net >= _SORTED) - (net <= -_SORTED)


def _even_share(sums: Sums[Q], steps: Array) -> Q:
    """The share of the steps that are near their median."""
    median = np.partition(steps, len(steps) // 2, axis=0)[len(steps) // 2]
    return sums.total(abs(steps - median) < _EVEN_WITHIN * abs(median)) / len(steps)


def _is_sorted_within_ties(x_steps: Array, y: Array) -> bool:
    """Whether y runs one way at each x, and starts over at the next."""
    tied, y_steps = x_steps == 0, np.diff(y)
    if np.count_nonzero(tied) < FEWEST_TESTED:
        return False
    return _direction(y_steps[tied]) * total(np.sign(y_steps[~tied])) < 0


def _drifts_about_any_curve(line: Line[float]) -> bool:
    """Whether neighbours are alike once cubics in x and in the row's position are taken out."""
    residuals, on, found = line.scaled_residuals(), line.regressor, line.estimate
    x = position(on.x, found.x_min, found.x_max)
    place = np.linspace(-1, 1, len(x))
    curves = np.array([np.ones(len(x)), x, x * x, x * x * x, place, place**2, place**2 * place])
    if on.weights is not None:
        curves *= np.sqrt(on.weights)
    shape, _, rank, _ = np.linalg.lstsq(curves @ curves.T, curves @ residuals, rcond=1e-12)
    rest = residuals - shape @ curves
    if dot(rest, rest) < 1e-12 * dot(residuals, residuals):
        return False
    rest /= sqrt(dot(rest, rest) / len(rest))
    # Each curve lowers the sum of the products by about 1. The standard error allows for unequal
    # variance, which sorting puts side by side.
    products = rest[1:] * rest[:-1]
    critical = _AT_1_PERCENT if len(x) >= _LONG_ENOUGH else _AT_5_PERCENT
    return total(products) + int(rank) > critical * sqrt(dot(products, products))


def _z(line: Line[Q], values: Array) -> Q:
    return z_score(len(values), autocorrelation(line.regressor.sums, values))


def _scores(line: Line[Q]) -> Array:
    return line.slope_contrast * line.residuals


def is_series(line: Line[float], ordered: bool | None, timed: bool, clustered: bool) -> bool:
    """The caller's word, or that x is a time; otherwise what the rows themselves show."""
    if ordered is not None or timed:
        return ordered is None or bool(ordered)
    x = line.regressor.x
    steps = x[1:] - x[:-1]
    sorted_by_x = _direction(steps)
    if sorted_by_x and _even_share(ONE, steps) >= _EVEN_SHARE:
        return True
    if clustered or line.estimate.perfect:
        return False
    if not _z(line, line.scaled_residuals()) > _AT_5_PERCENT:
        return False
    if sorted_by_x:
        return not _is_sorted_within_ties(steps, line.y) and _drifts_about_any_curve(line)
    # Correlated errors harm the slope only where x is correlated too, which the scores show.
    return _z(line, _scores(line)) > _AT_5_PERCENT and not _direction(np.diff(line.y))


def series_in_stack(line: Line[Array]) -> tuple[Flags, Flags]:
    """The samples that x alone makes a series, and the others that `is_series` must look at."""
    steps = np.diff(line.regressor.x, axis=0)
    sorted_by_x = abs(_net_share(STACK, steps)) >= _SORTED
    even = sorted_by_x.copy()
    even[sorted_by_x] = _even_share(STACK, steps[:, sorted_by_x]) >= _EVEN_SHARE
    alike = _z(line, line.scaled_residuals()) > _AT_5_PERCENT
    return even, ~even & alike & (sorted_by_x | (_z(line, _scores(line)) > _AT_5_PERCENT))
