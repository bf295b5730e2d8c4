"""Which rows lie far from the line of the others, found so that they cannot mask each other."""

from typing import NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import EPSILON, NO_ROWS, Array, Indices, sqrt
from regline.estimation.core.line import Line, all_but, refit
from regline.estimation.core.ols import Regressor, offset, unit_variance
from regline.estimation.core.student import critical_t
from regline.estimation.core.sums import ONE, total
from regline.estimation.diagnostics.description import mean_std, shape
from regline.estimation.diagnostics.influence import LEVEL
from regline.estimation.diagnostics.resistant import Resistant

_FAR = 3
"""In scales from the resistant line."""
_MATTERS = 2 / 3
"""Outliers matter where they leave less than this of SSR."""
_GAP, _GAP_IN_A_TAIL = 1.4, 2.5
_SKEWED, _GROWS = 1.28, 2.6
"""Critical values of the skewness, and of the rank correlation of the errors' size with x."""
_FAR_IN_PROPORTION = 7
"""In medians of the relative error: nearly five standard deviations."""
_OFF_AN_EXACT_LINE = 0.1


class Outliers(NamedTuple):
    rows: Indices = NO_ROWS
    """The farthest first."""
    matter: bool = False
    """Whether they are a group apart from the rest, and much of SSR."""


def _without(line: Line[float], rows: Indices) -> tuple[Array, float] | None:
    """Each row's t against the line of all the others, and their SSR. None if they have no line."""
    if line.estimate.df - len(rows) < 1:
        return None
    on = line.regressor
    if (rest := refit(on, line.y, all_but(rows, len(line.y)))) is None:
        return None
    dx = offset(rest, on.x[rows])
    gap = abs(line.y[rows] - rest.level - rest.slope * dx)
    own = 1 if on.weights is None else 1 / on.weights[rows]
    variance = (own + unit_variance(rest, dx)) * rest.ssr / rest.df
    noise = 4 * (rest.rounding + EPSILON * abs(line.y[rows]))
    return np.where(gap > noise, gap / np.sqrt(variance), 0), rest.ssr


def _apart(t: Array, rejected: int, gap: float) -> int:
    """How many of the rejected rows lie beyond a gap. Without one they are only a tail."""
    if rejected == len(t) and t[-1] > gap * _FAR:
        return rejected
    gaps = np.flatnonzero((t[:-1] > gap * np.maximum(t[1:], _FAR))[:rejected])
    return int(gaps[-1]) + 1 if len(gaps) else 0


def _is_skewed_toward(errors: Array, far: Indices) -> bool:
    """Whether the other rows already have a long tail on the side of the far ones."""
    rest = errors[all_but(far, len(errors))]
    side = np.sign(total(np.sign(errors[far])))
    return bool(side * shape(mean_std(rest)[2])[0] * sqrt(len(rest) / 6) > _SKEWED)


def _grows_with_x(line: Line[float], errors: Array, rows: Indices) -> bool:
    """Whether the scatter is in proportion to x, as an assay's is, and explains these rows."""
    x = line.regressor.x
    if line.regressor.weights is not None or not (x.min() > 0 or x.max() < 0):
        return False
    relative, n = abs(errors / x), len(x)
    if not relative[rows].max() <= _FAR_IN_PROPORTION * np.median(relative):
        return False
    # Steps between neighbours show the scatter even where the line misses them all.
    steps = abs(np.diff(errors[np.argsort(abs(x), kind="stable")]))
    # An order and its inverse, the ranks, have one correlation with the positions.
    order = np.argsort(steps, kind="stable").astype(np.float64)
    positions = Regressor(ONE, np.arange(n - 1.0), None, intercept=True)
    return positions.slope_of(order - positions.pivot) * sqrt(n - 1.0) > _GROWS


def find_outliers(line: Line[float], resistant: Resistant | None) -> Outliers:
    """The rows far from the resistant line that a Bonferroni test against the others rejects."""
    if resistant is None or line.estimate.perfect:
        return Outliers()
    on, n = line.regressor, len(line.y)
    height = resistant.height(on.x)
    gap = line.y - height
    errors = gap if on.weights is None else gap * np.sqrt(on.weights)
    beyond_rounding = abs(gap) > 16 * EPSILON * (abs(height) + abs(resistant.level))
    far = np.flatnonzero((abs(errors) > _FAR * resistant.scale) & beyond_rounding)
    if not len(far) or (tested := _without(line, far)) is None:
        return Outliers()
    order = np.argsort(-tested[0], kind="stable")
    far, t = far[order], tested[0][order]
    bonferroni = critical_t(float(line.estimate.df - len(far)), 1 - LEVEL / n)
    rejected = int(np.count_nonzero(t > bonferroni))
    # Counts and yes-or-no answers put most rows on one line, and the rest are not strays.
    most_strays = 2 if resistant.slope == 0 else max(2, _OFF_AN_EXACT_LINE * n)
    if not rejected or (resistant.scale == 0 and rejected > most_strays):
        return Outliers(far[:rejected])
    few = far[: _apart(t, rejected, _GAP_IN_A_TAIL if _is_skewed_toward(errors, far) else _GAP)]
    if len(few) and not _grows_with_x(line, errors, few):
        rest = tested if len(few) == len(far) else _without(line, few)
        if rest is not None and rest[1] < _MATTERS * line.estimate.ssr:
            return Outliers(few, matter=True)
    return Outliers(far[:rejected])
