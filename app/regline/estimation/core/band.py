"""The covariance matrix as the shape of the confidence band, in which nothing cancels."""

from dataclasses import dataclass, replace
from typing import Generic, Self

from regline.estimation.core.arithmetic import NAN, Array, Q, hypot, quotient, sqrt
from regline.estimation.core.line import Line
from regline.estimation.core.ols import Estimate
from regline.estimation.core.sums import Sums

_VANISHING = 1e-10
"""A standard error below this part of its natural size is what rounding left of a zero."""


@dataclass
class Band(Generic[Q]):
    """At d from the pivot, Var ŷ = waist_std_error² + slope_std_error²·(d − waist)²."""

    waist: Q | float
    """The d at which the band is narrowest."""
    waist_std_error: Q
    slope_std_error: Q

    def per(self, unit: float) -> Self:
        """The same band, with x counted in a unit that is so many of its own."""
        return replace(self, waist=self.waist / unit, slope_std_error=self.slope_std_error * unit)


NO_BAND = Band(NAN, NAN, NAN)


def std_error_at(band: Band[Q] | Band[float], dx: Q) -> Q:
    """The standard error of the line at `dx` from the pivot."""
    return hypot(band.waist_std_error, band.slope_std_error * (dx - band.waist))


def resolution(band: Band[float]) -> float:
    """The least standard error of ŷ that the rounding of the waist leaves any digits."""
    return _VANISHING * band.slope_std_error * abs(band.waist)


def classical_band(line: Estimate[Q]) -> Band[Q]:
    variance = line.error_variance
    level_variance = variance / line.total_weight * line.has_intercept
    return Band(0.0, sqrt(level_variance), sqrt(variance / line.sxx))


def band_of_scores(sums: Sums[Q], level: Array, slope: Array, factor: float = 1.0) -> Band[Q]:
    """The band whose variance is a factor times the sum of the squares of independent scores."""
    slope_meat = sums.dot(slope, slope)
    waist = -quotient(sums.dot(level, slope), slope_meat)
    narrowest = level + waist * slope
    return Band(waist, sqrt(factor * sums.dot(narrowest, narrowest)), sqrt(factor * slope_meat))


def sandwich(line: Line[Q], residuals: Array, factor: float = 1.0) -> Band[Q]:
    """The band over single rows. A row's score is its contrast times its residual."""
    level, slope = line.level_contrast * residuals, line.slope_contrast * residuals
    return band_of_scores(line.regressor.sums, level, slope, factor)


def without_rounding(band: Band[float], line: Estimate[float]) -> Band[float]:
    """The band, with 0 for what rounding left of it at the waist; none if so for the slope."""
    noise = _VANISHING * sqrt(line.error_variance)
    if not band.slope_std_error * sqrt(line.sxx) >= noise:
        return NO_BAND
    if band.waist_std_error * sqrt(line.total_weight) < noise:
        return Band(band.waist, 0.0, band.slope_std_error)
    return band
