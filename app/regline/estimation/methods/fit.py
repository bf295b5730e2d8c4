"""One line through one sample."""

import numpy as np

from regline.estimation.core.arithmetic import Array, Indices, quietly
from regline.estimation.core.checks import checked_line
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


class PerRow:
    """Predicted values and residuals along the input, from the residuals of the rows that count."""

    def __init__(self, sample: Sample, residuals: Array) -> None:
        self.sample, self.residuals, self.heights = sample, residuals, sample.y - residuals

    def add_weightless(self, rows: Indices, line: Estimate[float]) -> None:
        """Rows of weight 0 were in no fit, so theirs come from the line."""
        if len(rows):
            x, y = self.sample.x[rows], self.sample.y[rows]
            self.heights[rows], self.residuals[rows] = height(line, x), gap(line, x, y)

    def lists(self) -> tuple[Array, Array]:
        return self.sample.y_axis.plain(self.heights), self.residuals


def per_row(sample: Sample, line: Line[float]) -> tuple[Array, Array]:
    found = PerRow(sample, sample.line_up(line.residuals))
    found.add_weightless(sample.weightless, line.estimate)
    return found.lists()


@quietly
def fit(sample: Sample, options: Options | None = None) -> Fit:
    """Fit a line by least squares."""
    options = options or Options()
    specification, rows = specification_of(sample, options), sample.rows()
    line = checked_line(rows, options.intercept)
    summary = summarise(line, rows, sample, options)
    return infer(summary, specification, per_row(sample, line) if options.per_row else (None, None))
