"""The covariance estimators. Each is a function from a line to its variance.

Every meat is a sum of squared scores. The estimators differ in how they adjust the residuals, and
in how they pool the scores into pieces that are taken as independent.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from regline.estimation.core import jackknife, series, widening
from regline.estimation.core.adjustment import Adjustment, slope_distribution, the_same_everywhere
from regline.estimation.core.arithmetic import Array, Indices, Q, quotient
from regline.estimation.core.band import (
    Band,
    band_of_scores,
    classical_band,
    sandwich,
    std_error_at,
)
from regline.estimation.core.line import Line
from regline.estimation.core.ols import Estimate
from regline.estimation.core.scatter import FEWEST_ROWS, Scatter, scatter_of, size_sums
from regline.estimation.core.student import critical_t
from regline.estimation.core.sums import ONE, Parts
from regline.estimation.errors import invalid
from regline.estimation.records import Choice
from regline.estimation.warnings import ResultWarning, WarningCode, warning

_FEW_CLUSTERS = 30
_NO_EVENT = 1e-6
"""A standard error below this part of the classical one comes from rows that are all alike."""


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


class PartKind(StrEnum):
    """What the jackknife leaves out in turn."""

    ROWS = "rows"
    CLUSTERS = "clusters"
    STRETCHES = "stretches"


class Widening(StrEnum):
    """Why the default interval is wider than the jackknife's own."""

    RANDOM_WALK = "random_walk"
    RARE_EVENTS = "rare_events"


class Dependence(NamedTuple):
    """How the rows may depend on each other."""

    clusters: Parts | None
    ordered: bool
    timed: bool
    lags: int | None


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
    pivotal: Indices | None = None
    """The rows of a part that alone sets the slope."""
    warnings: Sequence[ResultWarning] = ()
    widened_for: Widening | None = None
    scatter: Scatter | None = None


def row_band(covariance: str, line: Line[Q]) -> Band[Q]:
    """The band of a covariance that takes single rows to be independent."""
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


def _cluster(line: Line[float], dependence: Dependence) -> Vcov:
    """CR1, as Stata and R's vcovCL give it."""
    clusters, estimate = dependence.clusters, line.estimate
    assert clusters is not None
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


def _newey_west(line: Line[float], dependence: Dependence) -> Vcov:
    """The squares of every sum of lags + 1 neighbours add up to Bartlett's weighted products."""
    n, df = line.estimate.n, line.estimate.df
    lags = default_lags(n) if dependence.lags is None else dependence.lags
    if lags >= n:
        detail = "lags must be less than the number of usable rows. Lower it, or leave it out."
        raise invalid("lags", detail)
    level = _window_sums(line.level_contrast * line.residuals, lags + 1)
    slope = _window_sums(line.slope_contrast * line.residuals, lags + 1)
    band = band_of_scores(ONE, level, slope, quotient(n, float(df)) / (lags + 1))
    message = (
        "Neighbouring residuals have a correlation above 0.5, where Newey-West standard errors "
        "tend to be too small. The covariance jackknife allows for more."
    )
    strong = [warning(WarningCode.STRONG_AUTOCORRELATION, message=message)]
    warnings = strong if series.is_strong(line) else []
    return Vcov(Covariance.NEWEY_WEST, band, df, lags=lags, warnings=warnings)


def jackknife_over(line: Line[float], parts: Parts, kind: PartKind) -> Vcov:
    band, adjustment, pivotal = jackknife.over_parts(line, parts)
    count = parts.size
    return Vcov(Covariance.JACKKNIFE, band, count - 1, adjustment, kind, count, pivotal=pivotal)


def row_jackknife(n: int, df: int, band: Band[float], adjustment: Adjustment) -> Vcov:
    return Vcov(Covariance.JACKKNIFE, band, df, adjustment, PartKind.ROWS, n)


def _widen(vcov: Vcov, band: Band[float], df: float, reason: Widening) -> None:
    """Take another band and its degrees of freedom, if its 95% interval for the slope is wider."""
    assert vcov.adjustment is not None
    scale, own_df = slope_distribution(vcov.adjustment.mean, vcov.adjustment.variance)
    own_margin = critical_t(own_df, 0.95) * quotient(vcov.band.slope_std_error, scale)
    if critical_t(df, 0.95) * band.slope_std_error > own_margin:
        vcov.band, vcov.widened_for = band, reason
        vcov.adjustment = the_same_everywhere(vcov.adjustment.unit, 1.0, 1 / df)


def _allow_for_rare_events(vcov: Vcov, line: Estimate[float]) -> None:
    """An arm that happens to have no event has no residuals to show how uncertain it is."""
    classical = classical_band(line)
    _widen(vcov, classical, float(line.df), Widening.RARE_EVENTS)
    at_waist = std_error_at(classical, vcov.band.waist)
    if vcov.band.waist_std_error < _NO_EVENT * at_waist:
        vcov.band = Band(vcov.band.waist, at_waist, vcov.band.slope_std_error)
        vcov.widened_for = Widening.RARE_EVENTS


def _jackknife(line: Line[float], dependence: Dependence) -> Vcov:
    """Over clusters; else over the stretches of a correlated series; else over single rows."""
    estimate, stretches = line.estimate, series.Stretches()
    if dependence.ordered and not dependence.clusters:
        stretches = series.stretches(line, dependence.timed)
    if dependence.clusters:
        vcov = jackknife_over(line, dependence.clusters, PartKind.CLUSTERS)
    elif stretches.parts:
        vcov = jackknife_over(line, stretches.parts, PartKind.STRETCHES)
    else:
        band, adjustment, _ = jackknife.over_rows(line)
        vcov = row_jackknife(estimate.n, estimate.df, band, adjustment)
    if estimate.perfect:
        return vcov
    if stretches.wanders:
        vcov.warnings = [warning(WarningCode.STRONG_AUTOCORRELATION)]
        _widen(vcov, *widening.walk_band(line, dependence.timed), Widening.RANDOM_WALK)
    if widening.is_mostly_one_value(line.y):
        _allow_for_rare_events(vcov, estimate)
    if estimate.n >= FEWEST_ROWS and estimate.x_min < estimate.x_max:
        vcov.scatter = scatter_of(size_sums(line))
    return vcov


_OF_DEPENDENT_ROWS: dict[str, Callable[[Line[float], Dependence], Vcov]] = {
    Covariance.JACKKNIFE: _jackknife,
    Covariance.CLUSTER: _cluster,
    Covariance.NEWEY_WEST: _newey_west,
}


def has_row_band(covariance: str) -> bool:
    return covariance == Covariance.JACKKNIFE or covariance not in _OF_DEPENDENT_ROWS


def vcov_of(covariance: str, line: Line[float], dependence: Dependence) -> Vcov:
    if estimator := _OF_DEPENDENT_ROWS.get(covariance):
        return estimator(line, dependence)
    return Vcov(Covariance(covariance), row_band(covariance, line), line.estimate.df)
