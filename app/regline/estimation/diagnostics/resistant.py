"""A line that outliers cannot pull: Yohai's MM estimate, with the constants of R's lmrob.

An S estimate of 50% breakdown gives a start and a scale. From those, a bisquare M estimate
reaches 95% of the efficiency of least squares under normal errors.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import EPSILON, Array, Indices, Q
from regline.estimation.core.line import Line
from regline.estimation.records import Record

_S_TUNING, _M_TUNING = 1.54764, 4.685061
_NORMAL_QUARTILE = 0.6744897501960817
_MOST_ROWS, _PAIRS, _STARTS = 2000, 120, 4
_TRIAL_STEPS, _MOST_STEPS = 2, 100
_S_TOLERANCE, _M_TOLERANCE = 1e-3, 1e-4
"""In units of the scale. The S line is only a start, and its scale is flat about the minimum."""


@dataclass
class ResistantLine(Record):
    """An MM estimate, as R's robustbase::lmrob gives it. Past 2,000 rows it is taken from a fixed
    subsample of that many."""

    intercept: float
    """Its intercept; 0 through the origin."""
    slope: float
    """Its slope."""


class Resistant(NamedTuple):
    x0: float
    level: float
    """Its height at `x0`."""
    slope: float
    scale: float
    """The S estimate of the standard deviation of an error of weight 1."""

    def height(self, x: Q) -> Q:
        return self.level + self.slope * (x - self.x0)


@lru_cache(maxsize=64)
def _pairs(n: int) -> tuple[Indices, Indices]:
    """Rows to draw trial lines through: always the same, so that a request repeats its answer."""
    if n * (n - 1) // 2 <= _PAIRS:
        first, second = np.triu_indices(n, 1)
        return first, second
    first, step = np.random.default_rng(0).integers([[0], [1]], n, (2, _PAIRS))
    return first, (first + step) % n


def _starts(design: Array, y: Array) -> tuple[Array, Array]:
    """Of the lines through two rows, or one and the origin, the best; and their rough scales."""
    i, j = _pairs(len(y))
    if len(design) == 1:
        lines = (y / design[0])[np.union1d(i, j), None]
    else:
        (one_i, x_i), (one_j, x_j), y_i, y_j = design[:, i], design[:, j], y[i], y[j]
        lines = (
            np.array([y_i * x_j - y_j * x_i, one_i * y_j - one_j * y_i])
            / (one_i * x_j - one_j * x_i)
        ).T
    lines = lines[np.isfinite(lines.sum(axis=1))]
    middle = (len(y) + len(design) - 1) // 2
    medians = np.partition(abs(y - lines @ design), middle)[:, middle]
    best = medians.argsort(kind="stable")[:_STARTS]
    return lines[best], medians[best] / _NORMAL_QUARTILE


class _Reweighting:
    """Steps of iteratively reweighted least squares, for one line or a few side by side."""

    def __init__(self, design: Array, y: Array) -> None:
        self.design, self.y = design, y
        self.products = np.array([design[0] ** 2, design[0] * design[-1], design[-1] ** 2]).T
        self.df = len(y) - len(design)

    def nearness(self, residuals: Array, reach: Array) -> Array:
        """The root of the bisquare weight."""
        u = residuals / reach
        return np.maximum(1 - u * u, 0)

    def step(self, residuals: Array, weights: Array) -> Array:
        """The weighted fit of the residuals."""
        a, b, c = (weights @ self.products).T
        scores = ((weights * residuals) @ self.design.T).T
        if len(scores) == 1:
            return np.array([scores[0] / a]).T
        p, q = scores
        determinant = a * c - b * b
        return np.array([(c * p - b * q) / determinant, (a * q - b * p) / determinant]).T

    def s_step(self, lines: Array, scales: Array) -> tuple[Array, Array]:
        residuals = self.y - lines @ self.design
        near = self.nearness(residuals, (_S_TUNING * scales)[..., None])
        weights = near * near
        # Newton's step toward Σρ = df / 2 in ln(scale), held short of where ρ is flat.
        weight, inside = weights.sum(axis=-1), np.vecdot(weights, near)
        excess = (len(self.y) - self.df / 2 - inside) / (6 * (weight - inside))
        return lines + self.step(residuals, weights), scales * 2 ** np.tanh(1.4427 * excess)


def _mm(design: Array, y: Array, noise: float) -> tuple[Array, float] | None:
    lines, scales = _starts(design, y)
    if not len(lines):
        return None
    if scales[0] <= noise:  # more than half of the rows lie on a line
        return lines[0], 0.0
    reweighting, start = _Reweighting(design, y), (lines[0], scales[0])
    for _ in range(_TRIAL_STEPS):
        lines, scales = reweighting.s_step(lines, scales)
    best = np.where(np.isfinite(lines.sum(axis=1) + scales), scales, np.inf).argmin()
    line, scale = lines[best], scales[best]
    for _ in range(_MOST_STEPS):
        before, (line, scale) = scale, reweighting.s_step(line, scale)
        if not abs(scale - before) > _S_TOLERANCE * scale:
            break
    if not np.isfinite(line.sum() + scale):  # the rows that kept some weight share one x
        line, scale = start
    for _ in range(_MOST_STEPS):
        residuals = y - line @ design
        step = reweighting.step(residuals, reweighting.nearness(residuals, _M_TUNING * scale) ** 2)
        size = abs(step).sum()
        line = line + step if np.isfinite(size) else line
        if not size > _M_TOLERANCE * scale:
            break
    return line, float(scale)


def resistant_line(line: Line[float]) -> Resistant | None:
    """None where too few rows are left over to tell outliers from the rest."""
    on, n = line.regressor, len(line.y)
    if line.estimate.df < 2:
        return None
    rows = slice(None) if n <= _MOST_ROWS else np.random.default_rng(0).choice(n, _MOST_ROWS, False)
    x, y = on.x[rows], line.y[rows]
    # From medians, since a mean that an outlier has moved would cost the other rows their digits.
    x0, y0 = (np.sort(v)[len(v) // 2] * on.has_intercept for v in (x, y))
    reach = np.sort(abs(x - x0))
    unit = reach[len(x) // 2] or reach[-1]
    root = np.ones(len(x)) if on.weights is None else np.sqrt(on.weights[rows])
    design = np.array([root, root * (x - x0) / unit][not on.has_intercept :])
    noise = 8 * EPSILON * np.sort(root * abs(y))[len(y) // 2]
    if (found := _mm(design, root * (y - y0), noise)) is None:
        return None
    coefficients, scale = found
    level = y0 + coefficients[0] * on.has_intercept
    return Resistant(float(x0), float(level), float(coefficients[-1] / unit), scale)
