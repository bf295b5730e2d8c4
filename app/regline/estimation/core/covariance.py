"""The covariance estimators. Each is one class, with its variance, df, warnings and description.

A row's score is its residual times its pull on a coefficient, so the bread is already in it.
Every meat is a sum of squares: the estimators differ in how they adjust the residuals, and in
how they pool the scores into pieces that are taken as independent.
"""

from abc import ABC, abstractmethod
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from regline.estimation.core import jackknife, lazy, series
from regline.estimation.core.arithmetic import NO, Array, Flags, Indices, choose, real
from regline.estimation.core.band import Band, band_of_scores, classical_band
from regline.estimation.core.jackknife import Adjustment, row_band
from regline.estimation.core.layout import Parts
from regline.estimation.core.ols import Line
from regline.estimation.records import Choice
from regline.estimation.warnings import Concern, WarningCode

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

    band: Band
    df: Indices
    adjustment: Adjustment | None = None
    parts: PartKind | None = None
    part_count: Indices | None = None
    lags: Indices | None = None
    autocorrelated: Flags = NO
    """Whether neighbours are more strongly correlated than the estimator can allow for."""
    pivotal: Indices | None = None
    """The rows of any part that alone sets the slope."""


class Estimator(ABC):
    takes_clusters = needs_clusters = takes_lags = False

    @abstractmethod
    def vcov(self, line: Line, dependence: Dependence) -> Vcov: ...

    @abstractmethod
    def name(self, vcov: Vcov) -> str:
        """What to call its standard errors."""

    def allows_for(self, vcov: Vcov) -> str:
        return "unequal error variance, but not for correlated errors"

    def concerns(self, vcov: Vcov) -> list[Concern]:
        return []


class Classical(Estimator):
    def vcov(self, line: Line, dependence: Dependence) -> Vcov:
        return Vcov(classical_band(line.estimate, line.regressor.has_intercept), line.estimate.df)

    def name(self, vcov: Vcov) -> str:
        return "classical standard errors"

    def allows_for(self, vcov: Vcov) -> str:
        return "neither unequal error variance nor correlated errors"


class Heteroskedastic(Estimator):
    """White's estimator, HC0, and its corrections for small samples."""

    def __init__(self, number: int) -> None:
        self.number = number

    def vcov(self, line: Line, dependence: Dependence) -> Vcov:
        estimate, residuals = line.estimate, line.residuals
        if self.number == 2:
            residuals = residuals / np.sqrt(line.one_minus_h)
        elif self.number == 3:
            residuals = line.deleted_residuals
        factor = real(estimate.n) / estimate.df if self.number == 1 else 1.0
        return Vcov(row_band(line, residuals, factor), estimate.df)

    def name(self, vcov: Vcov) -> str:
        return f"HC{self.number} robust standard errors"


class Cluster(Estimator):
    """CR1, as Stata and R's vcovCL give it."""

    takes_clusters = needs_clusters = True

    def vcov(self, line: Line, dependence: Dependence) -> Vcov:
        clusters, estimate = dependence.clusters, line.estimate
        assert clusters is not None
        count = clusters.layout.sizes
        factor = real(count) / (count - 1) * (estimate.n - 1) / estimate.df
        level, slope = clusters.sums(line.on_level * line.residuals, line.on_slope * line.residuals)
        return Vcov(band_of_scores(level, slope, clusters.layout, factor, estimate), count - 1)

    def name(self, vcov: Vcov) -> str:
        return f"standard errors robust within {vcov.df + 1} clusters"

    def allows_for(self, vcov: Vcov) -> str:
        return "unequal error variance, and for errors that are correlated within a cluster"

    def concerns(self, vcov: Vcov) -> list[Concern]:
        return [Concern(WarningCode.FEW_CLUSTERS, vcov.df + 1 < _FEW_CLUSTERS)]


def default_lags(n: Indices) -> Indices:
    # The nudge keeps a whole value, such as 16 at n = 51,200, from rounding down.
    lags: Indices = np.minimum(np.intp(4 * (n / 100) ** (2 / 9) + 1e-9), n - 1)
    return lags


class NeweyWest(Estimator):
    """The squares of every sum of lags + 1 neighbours add up to Bartlett's weighted products."""

    takes_lags = True

    def vcov(self, line: Line, dependence: Dependence) -> Vcov:
        estimate, rows = line.estimate, line.regressor.layout
        given = dependence.lags
        lags = default_lags(estimate.n) if given is None else np.minimum(given, estimate.n - 1)
        windows = rows.resized(estimate.n + lags)
        start, last = windows.spread(rows.starts), windows.steps()
        ends = start + np.minimum(last + 1, windows.spread(estimate.n))
        starts = start + np.maximum(last - windows.spread(lags), 0)

        def window_sums(scores: Array) -> Array:
            running, unit = rows.running(scores)
            return (lazy.take(running, ends) - lazy.take(running, starts)) * windows.spread(unit)

        level, slope = (window_sums(on * line.residuals) for on in (line.on_level, line.on_slope))
        factor = real(estimate.n) / estimate.df / (lags + 1)
        band = band_of_scores(level, slope, windows, factor, estimate)
        return Vcov(band, estimate.df, lags=lags, autocorrelated=series.is_strong(line))

    def name(self, vcov: Vcov) -> str:
        return f"Newey-West standard errors, {vcov.lags} lags"

    def allows_for(self, vcov: Vcov) -> str:
        return f"unequal error variance, and for correlation over {vcov.lags} lags"

    def concerns(self, vcov: Vcov) -> list[Concern]:
        message = (
            "Neighbouring residuals have a correlation above 0.5, where Newey-West standard errors "
            "tend to be too small. The covariance jackknife allows for more."
        )
        return [Concern(WarningCode.STRONG_AUTOCORRELATION, vcov.autocorrelated, message=message)]


class Jackknife(Estimator):
    """Over clusters; else over the stretches of a correlated series; else over single rows."""

    takes_clusters = True

    def vcov(self, line: Line, dependence: Dependence) -> Vcov:
        estimate = line.estimate
        parts, kind, wanders = dependence.clusters, PartKind.CLUSTERS, NO
        if parts is None:
            is_series = series.is_series(line, dependence.ordered, dependence.timed)
            parts, correlated, wanders = series.stretches(line, is_series, dependence.timed)
            kind = choose(correlated, PartKind.STRETCHES, PartKind.ROWS)
        found = jackknife.over_rows(line) if parts is None else jackknife.over_parts(line, parts)
        count = estimate.n if parts is None else parts.layout.sizes
        df = choose(kind == PartKind.ROWS, estimate.df, count - 1)
        return Vcov(found.band, df, found.adjustment, kind, count, None, wanders, found.pivotal)

    def name(self, vcov: Vcov) -> str:
        return f"jackknife standard errors over {vcov.part_count} {vcov.parts}"

    def allows_for(self, vcov: Vcov) -> str:
        if vcov.parts == PartKind.ROWS:
            return "high leverage and " + super().allows_for(vcov)
        within = "within a cluster" if vcov.parts == PartKind.CLUSTERS else "between neighbours"
        return f"high leverage, unequal error variance, and errors that are correlated {within}"

    def concerns(self, vcov: Vcov) -> list[Concern]:
        return [Concern(WarningCode.STRONG_AUTOCORRELATION, vcov.autocorrelated)]


ESTIMATORS: dict[Covariance, Estimator] = {
    Covariance.JACKKNIFE: Jackknife(),
    Covariance.CLASSICAL: Classical(),
    Covariance.HC0: Heteroskedastic(0),
    Covariance.HC1: Heteroskedastic(1),
    Covariance.HC2: Heteroskedastic(2),
    Covariance.HC3: Heteroskedastic(3),
    Covariance.CLUSTER: Cluster(),
    Covariance.NEWEY_WEST: NeweyWest(),
}
