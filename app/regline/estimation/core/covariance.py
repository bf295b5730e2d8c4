"""The covariance estimators. Each is a function from a line to its variance.

Every meat is a sum of squared scores. The estimators differ in how they adjust the residuals, and
in how they pool the scores into pieces that are taken as independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from regline.estimation.core import jackknife, series, widening
from regline.estimation.core.adjustment import Adjustment
from regline.estimation.core.arithmetic import NO_ROWS, Array, Indices, Q, quotient
from regline.estimation.core.band import (
    Band,
    band_of_scores,
    classical_band,
    sandwich,
)
from regline.estimation.core.line import Line
from regline.estimation.core.scatter import FEWEST_ROWS, Scatter, scatter_of, size_sums
from regline.estimation.core.student import Uncertainty
from regline.estimation.core.sums import ONE, Parts
from regline.estimation.core.widening import SecondBand
from regline.estimation.errors import invalid
from regline.estimation.records import Choice
from regline.estimation.warnings import ResultWarning, WarningCode, warning

_FEW_CLUSTERS = 30
_NO_EVENT = 1e-6
"""A standard error below this part of the second band's comes from rows that are all alike."""


class Covariance(Choice):
    """How the variance of the coefficients is estimated."""

    JACKKNIFE = "jackknife"
    CLASSICAL = "classical"
    HC0 = "hc0"
    HC1 = "hc1"
    HC2 = "hc2"
    HC3 = "hc3"
    CLUSTER = "cluster"
    NEWEY_WEST = "newey_west"


WITH_CLUSTERS = (Covariance.JACKKNIFE, Covariance.CLUSTER)
"""Those that take clusters. All but the jackknife need them."""


class PartKind(StrEnum):
    """What the jackknife leaves out in turn."""

    ROWS = "rows"
    CLUSTERS = "clusters"
    STRETCHES = "stretches"


class Widening(StrEnum):
    """Why the default interval is wider than the jackknife's own."""

    RANDOM_WALK = "random_walk"
    RARE_EVENTS = "rare_events"


@dataclass
class Vcov:
    """A line's estimated variance, and how it was found."""

    covariance: Covariance
    band: Band[float]
    df: int
    adjustment: Adjustment | None = None
    parts: PartKind | None = None
    part_count: int | None = None
    lags: int | None = None
    pivotal: Indices = field(default_factory=lambda: NO_ROWS)
    """The rows of a part that alone sets the slope."""
    warnings: Sequence[ResultWarning] = ()
    second_band: SecondBand | None = None
    widened_for: Widening | None = None
    scatter: Scatter | None = None


def row_band(covariance: str, line: Line[Q]) -> Band[Q]:
    """The band of a covariance that takes single rows to be independent, also for a stack."""
    match covariance:
        case Covariance.CLASSICAL:
            return classical_band(line.estimate)
        case Covariance.HC0:
            return sandwich(line, line.residuals)
        case Covariance.HC1:
            return sandwich(
                line, line.residuals, quotient(line.estimate.n, float(line.estimate.df))
            )
        case Covariance.HC2:
            return sandwich(line, line.residuals / np.sqrt(line.one_minus_h))
        case Covariance.HC3 | Covariance.JACKKNIFE:
            return sandwich(line, line.deleted_residuals)
    raise ValueError(f"{covariance} is not over single rows")


def _cluster(line: Line[float], clusters: Parts) -> Vcov:
    """CR1, as Stata and R's vcovCL give it."""
    estimate = line.estimate
    factor = clusters.size / (clusters.size - 1) * quotient(estimate.n - 1, float(estimate.df))
    level = clusters.sums(line.level_contrast * line.residuals)
    slope = clusters.sums(line.slope_contrast * line.residuals)
    warnings = [warning(WarningCode.FEW_CLUSTERS)] if clusters.size < _FEW_CLUSTERS else []
    band = band_of_scores(ONE, level, slope, factor)
    return Vcov(Covariance.CLUSTER, band, clusters.size - 1, warnings=warnings)


def default_lags(n: int) -> int:
    # The nudge keeps a whole value, such as 16 at n = 51,200, from rounding down.
    return min(int(4 * (n / 100) ** (2 / 9) + 1e-9), n - 1)


def _window_sums(scores: Array, width: int) -> Array:
    """The sum of every so many neighbours, with the windows that hang over either end."""
    running = np.cumsum(np.pad(scores, (width, width - 1)))
    return running[width:] - running[:-width]


def _newey_west(line: Line[float], lags: int | None) -> Vcov:
    """The squares of every sum of lags + 1 neighbours add up to Bartlett's weighted products."""
    n, df = line.estimate.n, line.estimate.df
    lags = default_lags(n) if lags is None else lags
    if lags >= n:
        detail = "lags must be less than the number of usable rows. Lower it, or leave it out."
        raise invalid("lags", detail)
    level = _window_sums(line.level_contrast * line.residuals, lags + 1)
    slope = _window_sums(line.slope_contrast * line.residuals, lags + 1)
    band = band_of_scores(ONE, level, slope, quotient(n, float(df)) / (lags + 1))
    warnings = []
    if series.is_strong(line):
        message = (
            "Neighbouring residuals have a correlation above 0.5, where Newey-West standard errors "
            "tend to be too small. The covariance jackknife allows for more."
        )
        warnings.append(warning(WarningCode.STRONG_AUTOCORRELATION, message=message))
    return Vcov(Covariance.NEWEY_WEST, band, df, lags=lags, warnings=warnings)


def jackknife_over(line: Line[float], parts: Parts, kind: PartKind) -> Vcov:
    band, adjustment, pivotal = jackknife.over_parts(line, parts)
    count = parts.size
    return Vcov(Covariance.JACKKNIFE, band, count - 1, adjustment, kind, count, pivotal=pivotal)


def row_jackknife(n: int, df: int, band: Band[float], adjustment: Adjustment) -> Vcov:
    return Vcov(Covariance.JACKKNIFE, band, df, adjustment, PartKind.ROWS, n)


def _widen(vcov: Vcov, second: SecondBand, reason: Widening) -> None:
    """Add a second band if it is the wider for the slope, or where the jackknife's has no width."""
    assert vcov.adjustment is not None
    own = Uncertainty(vcov.band.slope_std_error, *vcov.adjustment.of_slope())
    certain = vcov.band.waist_std_error < _NO_EVENT * second.waist_std_error
    if certain or second.of_slope().margin() > own.margin():
        vcov.second_band, vcov.widened_for = second, reason


def _jackknife(line: Line[float], clusters: Parts | None, ordered: bool, timed: bool) -> Vcov:
    """Over clusters; else over the stretches of a correlated series; else over single rows."""
    estimate, stretches = line.estimate, series.Stretches()
    if ordered and not clusters:
        stretches = series.stretches(line, timed)
    if clusters:
        vcov = jackknife_over(line, clusters, PartKind.CLUSTERS)
    elif stretches.parts:
        vcov = jackknife_over(line, stretches.parts, PartKind.STRETCHES)
    else:
        band = sandwich(line, line.deleted_residuals)
        vcov = row_jackknife(estimate.n, estimate.df, band, jackknife.row_adjustment(line))
    if estimate.perfect:
        return vcov
    if widening.is_mostly_one_value(line.y):
        _widen(vcov, widening.rare_events_band(estimate), Widening.RARE_EVENTS)
    if stretches.wanders:
        vcov.warnings = [warning(WarningCode.STRONG_AUTOCORRELATION)]
        _widen(vcov, widening.walk_band(line, timed), Widening.RANDOM_WALK)
    if estimate.n >= FEWEST_ROWS and estimate.x_min < estimate.x_max:
        vcov.scatter = scatter_of(size_sums(line))
    return vcov


def vcov_of(
    covariance: str,
    line: Line[float],
    clusters: Parts | None,
    ordered: bool,
    timed: bool,
    lags: int | None,
) -> Vcov:
    match covariance:
        case Covariance.JACKKNIFE:
            return _jackknife(line, clusters, ordered, timed)
        case Covariance.CLUSTER if clusters:
            return _cluster(line, clusters)
        case Covariance.NEWEY_WEST:
            return _newey_west(line, lags)
    return Vcov(Covariance(covariance), row_band(covariance, line), line.estimate.df)
