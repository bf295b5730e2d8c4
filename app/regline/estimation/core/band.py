"""The covariance matrix as the shape of the confidence band, in which nothing cancels."""

from typing import NamedTuple

from regline.estimation.core.arithmetic import NAN, ZERO, Array, choose, hypot
from regline.estimation.core.layout import Layout
from regline.estimation.core.ols import Estimate

_VANISHING = 1e-10
"""A standard error below this part of its natural size is what rounding left of a zero."""


class Band(NamedTuple):
    waist: Array
    """Where the band is narrowest, measured from the pivot."""
    waist_std_error: Array
    slope_std_error: Array

    def std_error(self, dx: Array) -> Array:
        """The standard error of the line at `dx` from the pivot; NaN where it vanishes."""
        std_error = hypot(self.waist_std_error, self.slope_std_error * (dx - self.waist))
        return choose(
            std_error < _VANISHING * self.slope_std_error * abs(self.waist), NAN, std_error
        )


def error_variance(estimate: Estimate) -> Array:
    """s², and NaN where the residuals say nothing."""
    return choose(estimate.perfect, NAN, estimate.ssr / estimate.df)


def classical_band(estimate: Estimate, intercept: bool) -> Band:
    variance = error_variance(estimate)
    level_variance = variance / estimate.total_weight * float(intercept)
    return Band(ZERO, level_variance**0.5, (variance / estimate.sxx) ** 0.5)


def band_of_scores(
    level: Array, slope: Array, layout: Layout, factor: Array, estimate: Estimate
) -> Band:
    """The band whose variance is a factor times the sum of the squares of independent scores."""
    slope_meat = layout.dot(slope, slope)
    waist = -layout.dot(level, slope) / slope_meat
    narrowest = level + layout.spread(waist) * slope
    at_waist = (factor * layout.dot(narrowest, narrowest)) ** 0.5
    of_slope = (factor * slope_meat) ** 0.5
    noise = _VANISHING * (estimate.ssr / estimate.df) ** 0.5
    return Band(
        waist,
        choose(at_waist * estimate.total_weight**0.5 < noise, ZERO, at_waist),
        choose(of_slope * estimate.sxx**0.5 < noise, NAN, of_slope),
    )
