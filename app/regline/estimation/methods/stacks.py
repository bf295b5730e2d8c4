"""Many short groups of one size, summed at once.

A stack shares the sums and the formulas of a single fit, and none of its decisions. A group that
any decision could touch is not *ordinary*, and is fitted on its own instead.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regline.estimation.core.adjustment import Adjustment
from regline.estimation.core.arithmetic import BLOCK, EPSILON, Array, Flags, Indices, blocks
from regline.estimation.core.band import Band, classical_band
from regline.estimation.core.checks import WHOLE_NUMBERS_END
from regline.estimation.core.covariance import Covariance, Vcov, row_band, row_jackknife
from regline.estimation.core.jackknife import row_polynomials
from regline.estimation.core.line import HIGH_LEVERAGE, Line, fit_stack
from regline.estimation.core.ols import TINY_SHARE, Estimate
from regline.estimation.core.order import may_be_series
from regline.estimation.core.scatter import FEWEST_ROWS, scatter_of, size_sums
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
    polynomials: tuple[list[Array], list[Array]] | None
    """Those of the jackknife's adjustment."""
    size_sums: Array | None
    """Those of the scatter, with the groups on the last axis."""
    x_unit: Array
    log_weight: Array
    weighted: Flags

    def summaries(self, covariance: Covariance, ordered: bool) -> Iterator[tuple[int, Summary]]:
        """Each ordinary group's, in floats."""
        line, band = self.estimate, self.band
        numbers = [each for each in vars(line).values() if isinstance(each, np.ndarray)]
        mean, variance = self.polynomials or ([], [])
        columns = np.array(
            np.broadcast_arrays(*numbers, *vars(band).values(), self.x_unit, *mean, *variance)
        )
        sizes = np.empty((len(self.groups), 0)) if self.size_sums is None else self.size_sums.T
        for group, row, sums, log_weight, weighted in zip(
            self.groups[self.ordinary].tolist(),
            columns.T[self.ordinary].tolist(),
            sizes[self.ordinary].tolist(),
            self.log_weight[self.ordinary].tolist(),
            self.weighted[self.ordinary].tolist(),
            strict=True,
        ):
            estimate: Estimate[float] = Estimate(line.n, True, *row[: len(numbers)])
            waist, at_waist, of_slope, unit, *terms = row[len(numbers) :]
            own = Band(waist, at_waist, of_slope)
            if terms:
                vcov = row_jackknife(estimate, own, Adjustment(0.0, unit, terms[:3], terms[3:]))
                vcov.scatter = scatter_of(sums) if sums else None
            else:
                vcov = Vcov(covariance, own, line.df)
            yield group, Summary(estimate, vcov, ordered, log_weight, weighted)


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
    if options.ordered is None and not sample.x_axis.unit:
        ordinary &= ~may_be_series(line)
    if options.covariance is Covariance.JACKKNIFE:
        ordinary &= 2 * commonest_count(line.y) <= len(rows)
        polynomials = row_polynomials(line)
        sizes = np.array(size_sums(line)) if len(rows) >= FEWEST_ROWS else None
    log_weight, weighted = np.zeros(len(groups)), np.zeros(len(groups), bool)
    if weights is not None:
        log_weight = STACK.total(np.log(weights))
        weighted[:] = (weights != 1).any(axis=0) & (not sample.variance_power)
    unit = sample.x_scale
    figures = line.estimate.per(unit), band.per(unit), polynomials, sizes, line.x_unit / unit
    return Stack(groups, ordinary, *figures, log_weight, weighted), line.residuals


def are_series(sample: Sample, options: Options) -> bool:
    """Whether all groups are series, whatever their rows show."""
    return sample.x_axis.unit is not None if options.ordered is None else options.ordered


def stacks_of(
    sample: Sample, options: Options, split: Split, eligible: Flags, residuals: Array | None
) -> Iterator[Stack]:
    """The stacks that the eligible groups make. Their residuals are written along the input."""
    if are_series(sample, options) and options.covariance is Covariance.JACKKNIFE:
        return
    if sample.clusters or options.covariance is Covariance.NEWEY_WEST or not options.intercept:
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
