"""Many short groups of one size, summed at once.

A stack shares the sums and the formulas of a single fit, and none of its decisions. A group that
any decision could touch is not *ordinary*, and is fitted on its own instead.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from regline.estimation.checks import WHOLE_NUMBERS_END
from regline.estimation.core.adjustment import Adjustment
from regline.estimation.core.arithmetic import BLOCK, EPSILON, Array, Flags, Indices, blocks
from regline.estimation.core.band import Band, classical_band
from regline.estimation.core.covariance import (
    Covariance,
    Vcov,
    row_band,
    row_jackknife,
)
from regline.estimation.core.jackknife import row_polynomials
from regline.estimation.core.line import HIGH_LEVERAGE, Line, fit_stack
from regline.estimation.core.ols import TINY_SHARE, Estimate
from regline.estimation.core.order import series_in_stack
from regline.estimation.core.scatter import FEWEST_ROWS, scatter_of, size_sums
from regline.estimation.core.series import show_no_correlation
from regline.estimation.core.sums import SHORT, STACK
from regline.estimation.core.widening import commonest_count
from regline.estimation.methods.grouping import Split
from regline.estimation.methods.inference import Summary
from regline.estimation.options import Options
from regline.estimation.sample import Sample

_SMALLEST_GROUP, _FEWEST_GROUPS = 3, 4
_SMALL, _FAINT = 1e-20, 1e-6


class Stack(NamedTuple):
    """The lines of some groups, by column. Only those of the ordinary groups mean anything."""

    groups: Indices
    ordinary: Flags
    estimate: Estimate[Array]
    band: Band[Array]
    x_unit: Array
    polynomials: tuple[list[Array], list[Array]] | None
    """Those of the jackknife's adjustment."""
    size_sums: Array | None
    """Those of the scatter, with the groups on the last axis."""
    ordered: Flags
    log_weight: Array
    weighted: Flags

    def _by_group(self, *columns: Array | float) -> list[list[float]]:
        """For each ordinary group, its element of each column."""
        table = np.array(np.broadcast_arrays(self.x_unit, *columns))
        rows: list[list[float]] = table[1:, self.ordinary].T.tolist()
        return rows

    def _vcovs(self, covariance: Covariance) -> list[Vcov]:
        n, df = self.estimate.n, self.estimate.df
        bands = [Band(*row) for row in self._by_group(*vars(self.band).values())]
        if self.polynomials is None:
            return [Vcov(covariance, band, df) for band in bands]
        units = self.x_unit[self.ordinary].tolist()
        means, variances = (self._by_group(*polynomial) for polynomial in self.polynomials)
        adjustments = map(Adjustment, repeat(0.0), units, means, variances)
        vcovs = list(map(row_jackknife, repeat(n), repeat(df), bands, adjustments))
        if self.size_sums is not None:
            for vcov, sums in zip(vcovs, self.size_sums.T[self.ordinary].tolist(), strict=True):
                vcov.scatter = scatter_of(sums)
        return vcovs

    def summaries(self, covariance: Covariance) -> dict[int, Summary]:
        """Each ordinary group's, in floats."""
        found, kept = self.estimate, self.ordinary
        numbers = [v[kept].tolist() for v in vars(found).values() if isinstance(v, np.ndarray)]
        estimates = map(Estimate, repeat(found.n), repeat(True), *numbers)
        more = (each[kept].tolist() for each in (self.ordered, self.log_weight, self.weighted))
        summaries = map(Summary, estimates, self._vcovs(covariance), *more, strict=True)
        return dict(zip(self.groups[kept].tolist(), summaries, strict=True))


def _is_ordinary(line: Line[Array], band: Band[Array]) -> Flags:
    """Whether each sample is well clear of everything that a single fit looks out for."""
    found, weights, classical = line.estimate, line.regressor.weights, classical_band(line.estimate)
    x_size, y_size = np.maximum(found.x_max, -found.x_min), np.maximum(found.y_max, -found.y_min)
    tiny_values = (abs(line.y) < TINY_SHARE * y_size) & (line.y != 0)
    conditions = [
        found.x_min < found.x_max,
        np.minimum(x_size, y_size) > _SMALL,
        np.maximum(x_size, y_size) < WHOLE_NUMBERS_END,
        np.add.reduce(tiny_values) <= 1,
        found.ssr > 2 * found.total_weight * found.rounding**2,  # not a perfect fit
        found.ess > EPSILON * found.ssr,  # nor a flat line
        line.one_minus_h.min(axis=0) >= 1 - HIGH_LEVERAGE,
        band.slope_std_error > _FAINT * classical.slope_std_error,  # no scores vanish
        band.waist_std_error > _FAINT * classical.waist_std_error,
    ]
    if weights is not None:
        conditions.append(((weights > _SMALL) & (weights < 1 / _SMALL)).all(axis=0))
    return np.asarray(np.all(conditions, axis=0))


def _fit(sample: Sample, options: Options, groups: Indices, rows: Indices) -> tuple[Stack, Array]:
    weights = None if sample.weights is None else sample.weights[rows]
    line = fit_stack(sample.x[rows], sample.y[rows], weights)
    band = row_band(options.covariance, line)
    ordinary, polynomials, sizes = _is_ordinary(line, band), None, None
    timed = sample.x_axis.unit is not None
    ordered = np.full(len(groups), timed if options.ordered is None else options.ordered)
    if options.ordered is None and not timed:
        ordered, doubtful = series_in_stack(line)
        ordinary &= ~doubtful
    if options.covariance == Covariance.JACKKNIFE:
        if ordered.any():
            tied = timed & (np.diff(line.regressor.x, axis=0) == 0).any(axis=0)
            ordinary &= ~ordered | (show_no_correlation(line) & ~tied)
        ordinary &= 2 * commonest_count(line.y) <= len(rows)
        polynomials = row_polynomials(line)
        sizes = np.array(size_sums(line)) if len(rows) >= FEWEST_ROWS else None
    log_weight, weighted = np.zeros(len(groups)), np.zeros(len(groups), bool)
    if weights is not None:
        log_weight = STACK.total(np.log(weights))
        weighted[:] = (weights != 1).any(axis=0) & (not sample.variance_power)
    unit = sample.x_scale
    figures = line.estimate.per(unit), band.per(unit), line.x_unit / unit, polynomials, sizes
    return Stack(groups, ordinary, *figures, ordered, log_weight, weighted), line.residuals


def stacks_of(
    sample: Sample, options: Options, split: Split, eligible: Flags, residuals: Array | None
) -> Iterator[Stack]:
    """The stacks that the eligible groups make. Their residuals are written along the input."""
    if sample.clusters or options.covariance == Covariance.NEWEY_WEST or not options.intercept:
        return
    sizes = np.where(eligible & (split.sizes <= SHORT), split.sizes, 0)
    common = np.flatnonzero(np.bincount(sizes) >= _FEWEST_GROUPS)
    for size in common[common >= _SMALLEST_GROUP].tolist():
        alike = np.flatnonzero(sizes == size)
        for some in blocks(len(alike), BLOCK // size):
            groups = alike[some]
            rows = split.positions[split.starts[groups] + np.arange(size)[:, None]]
            stack, own = _fit(sample, options, groups, rows)
            if residuals is not None:
                residuals[rows] = own
            yield stack
