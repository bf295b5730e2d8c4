"""The covariance estimators. Each is a function from a line to its variance.

Every meat is a sum of squared scores. The estimators differ in how they adjust the residuals, and
in how they pool the scores into pieces that are taken as independent.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from regline.estimation.core import jackknife, series
from regline.estimation.core.adjustment import Adjustment
from regline.estimation.core.arithmetic import NO_ROWS, Array, Indices, Q, quotient
from regline.estimation.core.band import Band, band_of_scores, classical_band, sandwich
from regline.estimation.core.line import Line
from regline.estimation.core.ols import Estimate
from regline.estimation.core.sums import ONE, Parts
from regline.estimation.errors import invalid
from regline.estimation.records import Choice
from regline.estimation.warnings import ResultWarning, WarningCode, warning

_FEW_CLUSTERS = 30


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


class Dependence(NamedTuple):
    """What the caller says of how the rows depend on each other."""

    clusters: Parts | None = None
    ordered: bool | None = None
    timed: bool = False
    lags: int | None = None


class Vcov(NamedTuple):
    """A line's estimated variance, and how it was found."""

    covariance: Covariance
    band: Band[float]
    df: int
    adjustment: Adjustment | None = None
    parts: PartKind | None = None
    part_count: int | None = None
    lags: int | None = None
    pivotal: Indices = NO_ROWS
    """The rows of a part that alone sets the slope."""
    warnings: Sequence[ResultWarning] = ()


def row_band(covariance: Covariance, line: Line[Q]) -> Band[Q]:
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


def row_jackknife(line: Estimate[float], band: Band[float], adjustment: Adjustment) -> Vcov:
    return Vcov(Covariance.JACKKNIFE, band, line.df, adjustment, PartKind.ROWS, line.n)


def _jackknife(line: Line[float], dependence: Dependence) -> Vcov:
    """Over clusters; else over the stretches of a correlated series; else over single rows."""
    if dependence.clusters:
        return jackknife_over(line, dependence.clusters, PartKind.CLUSTERS)
    stretches = series.Stretches()
    if series.is_series(line, dependence.ordered, dependence.timed):
        stretches = series.stretches(line, dependence.timed)
    if stretches.parts:
        vcov = jackknife_over(line, stretches.parts, PartKind.STRETCHES)
    else:
        band, adjustment, _ = jackknife.over_rows(line)
        vcov = row_jackknife(line.estimate, band, adjustment)
    if stretches.wanders:
        return vcov._replace(warnings=[warning(WarningCode.STRONG_AUTOCORRELATION)])
    return vcov


_OF_DEPENDENT_ROWS: dict[Covariance, Callable[[Line[float], Dependence], Vcov]] = {
    Covariance.JACKKNIFE: _jackknife,
    Covariance.CLUSTER: _cluster,
    Covariance.NEWEY_WEST: _newey_west,
}


def vcov_of(covariance: Covariance, line: Line[float], dependence: Dependence) -> Vcov:
    if estimator := _OF_DEPENDENT_ROWS.get(covariance):
        return estimator(line, dependence)
    return Vcov(covariance, row_band(covariance, line), line.estimate.df)
