"""The sampling variance of the line: classical, and the sandwich with each of its meats.

A row's score is its residual times its pull on a coefficient, so the bread is already in it.
Every meat is a sum of squares: the types differ in how they adjust the residuals, and in how
they pool the scores into pieces that are taken as independent.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import NAN, Array, Indices, PerSample, choose, dot
from regline.estimation.core.line import Leverage, Line
from regline.estimation.records import Choice

_VANISHING = 1e-10
"""A standard error below this part of its natural size is what rounding left of a zero."""


class Covariance(Choice):
    """How the variance of the coefficients is estimated."""

    CLASSICAL = "classical"
    HC0 = "hc0"
    HC1 = "hc1"
    HC2 = "hc2"
    HC3 = "hc3"
    CLUSTER = "cluster"
    NEWEY_WEST = "newey_west"


class Spread(NamedTuple):
    """The covariance matrix as the shape of the confidence band, in which nothing cancels."""

    waist: PerSample
    """Where the band is narrowest, measured from the pivot."""
    waist_std_error: PerSample
    slope_std_error: PerSample

    def std_error(self, dx: PerSample) -> PerSample:
        """The standard error of the line at `dx` from the pivot; NaN where it vanishes."""
        std_error = np.hypot(self.waist_std_error, self.slope_std_error * (dx - self.waist))
        noise = _VANISHING * self.slope_std_error * abs(self.waist)
        return choose(std_error < noise, NAN, std_error)


@dataclass
class Clusters:
    """Each row's cluster, numbered from 0 within its sample, and how many there are."""

    codes: Indices
    count: PerSample

    @classmethod
    def of(cls, codes: Indices) -> "Clusters":
        if codes.ndim == 1:
            return cls(codes, np.count_nonzero(np.bincount(codes)))
        order = codes.argsort(axis=0)
        ordered = np.take_along_axis(codes, order, axis=0)
        ranks = np.cumsum(np.diff(ordered, axis=0, prepend=ordered[:1]) > 0, axis=0)
        np.put_along_axis(ordered, order, ranks, axis=0)
        return cls(ordered, ranks[-1] + 1)

    def sums(self, scores: Array) -> Array:
        if scores.ndim == 1:
            return np.bincount(self.codes, scores).astype(np.float64, copy=False)
        cells = self.codes + len(scores) * np.arange(scores.shape[1])
        sums = np.bincount(cells.ravel(), scores.ravel(), scores.size)
        return sums.astype(np.float64, copy=False).reshape(-1, len(scores)).T


def default_lags(n: int) -> int:
    # The nudge keeps a whole value, such as 16 at n = 51,200, from rounding down.
    return min(int(4 * (n / 100) ** (2 / 9) + 1e-9), n - 1)


def _window_sums(scores: Array, lags: int) -> Array:
    """Every sum of lags + 1 neighbours: their squares add up to Bartlett's weighted products."""
    running = np.cumsum(scores, axis=0)
    windows = np.concatenate([running, np.repeat(running[-1:], lags, axis=0)])
    windows[lags + 1 :] -= running[:-1]
    return windows


def classical(
    error_variance: PerSample, total_weight: PerSample, sxx: PerSample, intercept: bool
) -> Spread:
    level_variance = intercept * error_variance / total_weight
    return Spread(0.0, level_variance**0.5, (error_variance / sxx) ** 0.5)


def sandwich(
    line: Line,
    leverage: Leverage,
    kind: Covariance,
    clusters: Clusters | None = None,
    lags: int = 0,
) -> Spread:
    df = line.df or NAN
    residuals, factor = line.residuals, 1.0
    match kind:
        case Covariance.HC1:
            factor = line.n / df
        case Covariance.HC2:
            residuals = residuals / np.sqrt(leverage.slack)
        case Covariance.HC3:
            residuals = leverage.deleted_residuals
    level, slope = leverage.on_level * residuals, leverage.on_slope * residuals
    if clusters is not None:
        level, slope = clusters.sums(level), clusters.sums(slope)
        factor = np.divide(clusters.count, clusters.count - 1) * (line.n - 1) / df
    elif kind is Covariance.NEWEY_WEST:
        level, slope = _window_sums(level, lags), _window_sums(slope, lags)
        factor = line.n / df / (lags + 1)
    natural = classical(line.ssr / df, line.total_weight, line.sxx, line.has_intercept)
    return _meat(level, slope, factor, natural)


def _meat(level: Array, slope: Array, factor: PerSample, natural: Spread) -> Spread:
    slope_meat = dot(slope, slope)
    waist = -dot(level, slope) / slope_meat
    narrowest = level + waist * slope
    at_waist = (factor * dot(narrowest, narrowest)) ** 0.5
    of_slope = (factor * slope_meat) ** 0.5
    return Spread(
        waist,
        choose(at_waist < _VANISHING * natural.waist_std_error, 0.0, at_waist),
        choose(of_slope < _VANISHING * natural.slope_std_error, NAN, of_slope),
    )
