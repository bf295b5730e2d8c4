"""Which rows lie far from the line of the others, found so that they cannot mask each other."""

from typing import NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import EPSILON, NO_ROWS, Array, Indices, weigh
from regline.estimation.core.ols import Line, Regressor, solve
from regline.estimation.core.student import critical_t
from regline.estimation.diagnostics.influence import LEVEL
from regline.estimation.diagnostics.resistant import Resistant
from regline.estimation.warnings import MAX_ROWS_NAMED

_FAR = 3
"""In scales from the resistant line."""
_MATTERS = 2 / 3
"""Outliers matter where they leave less than this of SSR."""
_GAP = 1.5
_OFF_AN_EXACT_LINE = 0.1


class Outliers(NamedTuple):
    rows: Indices = NO_ROWS
    """The farthest first."""
    matter: bool = False
    """Whether they are a group apart from the rest, and much of SSR."""


def _without(line: Line, rows: Indices) -> tuple[Array, Array] | None:
    """Each row's t against the line of all the others, and their SSR. None if they have no line."""
    on, kept = line.regressor, np.ones(len(line.y), bool)
    kept[rows] = False
    if line.estimate.df - len(rows) < 1:
        return None
    weights = None if on.weights is None else on.weights[kept]
    rest = solve(Regressor(on.x[kept], weights, on.has_intercept), line.y[kept])[0]
    if rest.constant_x:
        return None
    dx = rest.offset(on.x[rows])
    gap = abs(line.y[rows] - rest.level - rest.slope * dx)
    own = 1 if on.weights is None else 1 / on.weights[rows]
    variance = (
        (own + on.has_intercept / rest.total_weight + dx * dx / rest.sxx) * rest.ssr / rest.df
    )
    noise = 4 * (rest.rounding + EPSILON * abs(line.y[rows]))
    return np.where(gap > noise, gap / np.sqrt(variance), 0), rest.ssr


def _apart(rows: Indices, t: Array, critical: Array) -> Indices:
    """Of many far rows, those beyond a gap. Without one they are only the tail of the errors."""
    if len(rows) <= MAX_ROWS_NAMED:
        return rows
    gaps = np.flatnonzero(t > _GAP * np.append(t[1:], critical))
    return rows[: gaps[-1] + 1] if len(gaps) else NO_ROWS


def find_outliers(line: Line, resistant: Resistant | None) -> Outliers:
    """The rows far from the resistant line that a Bonferroni test against the others rejects."""
    if resistant is None or line.estimate.perfect:
        return Outliers()
    on, n = line.regressor, len(line.y)
    height = resistant.height(on.x)
    gap = abs(line.y - height)
    far = np.flatnonzero(weigh(gap * gap, on.weights) > (_FAR * resistant.scale) ** 2)
    far = far[gap[far] > 16 * EPSILON * (abs(height[far]) + abs(resistant.level))]
    if not len(far) or (tested := _without(line, far)) is None:
        return Outliers()
    critical = critical_t(line.estimate.df - len(far), 1 - LEVEL / n)
    order = (-tested[0]).argsort(kind="stable")[: np.count_nonzero(tested[0] > critical)]
    rows = far[order]
    few = _apart(rows, tested[0][order], critical)
    # Counts and yes-or-no answers put most rows on one line, and the rest are not strays.
    discrete = resistant.scale == 0 and len(rows) > max(2, _OFF_AN_EXACT_LINE * n)
    if len(few) and not discrete:
        rest = tested if len(few) == len(far) else _without(line, few)
        if rest is not None and rest[1] < _MATTERS * line.estimate.ssr:
            return Outliers(few, matter=True)
    return Outliers(rows)
