"""One line through one sample."""

from collections.abc import Iterable

import numpy as np

from regline.estimation.checks import checked_line
from regline.estimation.core.arithmetic import Array, Indices, quietly
from regline.estimation.core.covariance import vcov_of
from regline.estimation.core.line import Line
from regline.estimation.core.ols import Estimate, correlation_of
from regline.estimation.core.order import is_series
from regline.estimation.core.sums import total
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.methods.inference import Specification, Summary, infer
from regline.estimation.model import gap, height
from regline.estimation.options import Options
from regline.estimation.results import Fit
from regline.estimation.sample import Rows, Sample


def specification_of(sample: Sample, options: Options) -> Specification:
    options.require_suited(sample.clusters is not None)
    return Specification(options, sample.x_axis, sample.y_axis, sample.variance_power)


def summarise(line: Line[float], rows: Rows, sample: Sample, options: Options) -> Summary:
    """The line of some of a sample's rows, with its variance, in the units of the answer."""
    if rows.clusters and rows.clusters.size < 2:
        detail = (
            "All usable rows are in one cluster. Send at least two clusters, or leave clusters out."
        )
        raise Refusal(ErrorCode.TOO_FEW_CLUSTERS, detail)
    timed = sample.x_axis.unit is not None
    ordered = is_series(line, options.order, timed, rows.clusters is not None)
    vcov = vcov_of(options.covariance, line, rows.clusters, ordered, timed, options.lags)
    vcov.pivotal = rows.place(vcov.pivotal)
    log_weight, weighted = 0.0, False
    if rows.weights is not None:
        log_weight = total(np.log(rows.weights))
        weighted = bool((rows.weights != 1).any()) and not sample.variance_power
    correlation = None if options.intercept else correlation_of(rows.x, rows.y, rows.weights)
    leverage_one = rows.place(line.leverage_one())
    summary = Summary(
        line.estimate, vcov, ordered, log_weight, weighted, correlation, rows.dropped, leverage_one
    )
    return summary.per(sample.x_scale)


def per_row(
    sample: Sample, residuals: Array, weightless: Iterable[tuple[Indices, Estimate[float]]] = ()
) -> tuple[Array, Array]:
    """Predicted values and residuals along the input, from the residuals of the rows that count.

    Rows of weight 0 were in no fit, so they come with the line to take theirs from.
    """
    heights = sample.y - residuals
    for rows, line in weightless:
        x, y = sample.x[rows], sample.y[rows]
        heights[rows], residuals[rows] = height(line, x), gap(line, x, y)
    return sample.y_axis.plain(heights), residuals


@quietly
def fit(sample: Sample, options: Options | None = None) -> Fit:
    """Fit a line by least squares."""
    options = options or Options()
    specification, rows = specification_of(sample, options), sample.rows()
    line = checked_line(rows, options.intercept)
    found = infer(summarise(line, rows, sample, options), specification)
    if options.per_row:
        residuals = sample.line_up(line.residuals)
        weightless = [(sample.weightless, line.estimate)] if len(sample.weightless) else []
        found.predicted, found.residuals = per_row(sample, residuals, weightless)
    return found
