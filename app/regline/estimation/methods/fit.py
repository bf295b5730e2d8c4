"""One line through one sample."""

from typing import Any

import numpy as np

from regline.estimation.core.arithmetic import (
    NAN,
    Array,
    Indices,
    PerSample,
    anywhere,
    choose,
    dot,
    quietly,
    total,
)
from regline.estimation.core.checks import LARGEST, Flaw, Flaws, checked_line, refuse_first
from regline.estimation.core.covariance import Clusters, Covariance, default_lags, sandwich
from regline.estimation.core.inference import Options, Summary, conclude, explain
from regline.estimation.core.line import Leverage, Line
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.results import Fit
from regline.estimation.sample import Sample


def correlation(line: Line) -> PerSample:
    """Pearson's r of a line's sample; NaN where x or y is constant."""
    if not line.has_intercept:
        line = Line(line.x, line.y, line.weights, intercept=True)
    explained = line.slope * line.sxx**0.5
    return choose(line.constant_x, NAN, explained / np.hypot(explained, line.ssr**0.5))


def scaled_residuals(line: Line) -> Array:
    """√w·û, which has one variance for all rows where the weights are right."""
    return line.residuals if line.weights is None else line.residuals * np.sqrt(line.weights)


def summary_of(line: Line) -> Summary:
    """What classical inference needs."""
    return Summary(
        n=line.n,
        total_weight=line.total_weight,
        pivot=line.pivot,
        pivot_low=line.pivot_low,
        level=line.level,
        level_low=line.level_low,
        intercept=line.intercept,
        slope=line.slope,
        slope_low=line.slope_low,
        sxx=line.sxx,
        ssr=line.ssr,
        constant_y=line.constant_y,
        perfect=line.perfect,
        x_min=line.x_min,
        x_max=line.x_max,
        log_weight=None if line.weights is None else total(np.log(line.weights)),
        correlation=None if line.has_intercept else correlation(line),
    )


def summarise(
    line: Line, sample: Sample, rows: Indices | None, options: Options
) -> tuple[Summary, Flaws]:
    """Reduce a line or a batch to its sums. `rows` are its positions in the sample (None: all)."""
    leverage = Leverage(line)
    summary = summary_of(line)
    flaws: Flaws = []
    clusters = None
    if anywhere(leverage.is_one):
        row: Any = leverage.slack.argmin(axis=0, keepdims=True)
        row = row if rows is None else np.take_along_axis(rows, row, axis=0)
        summary.leverage_row = choose(leverage.is_one, row[0], -1)
    if sample.clusters is not None:
        codes = sample.clusters.codes
        clusters = Clusters.of(codes if rows is None else codes[rows])
        summary.clusters = clusters.count
        flaws.append((Flaw.TOO_FEW_CLUSTERS, clusters.count < 2))
    if options.covariance is Covariance.NEWEY_WEST:
        lags = default_lags(line.n) if options.lags is None else options.lags
        summary.lags = min(lags, line.n - 1)
        flaws.append((Flaw.TOO_MANY_LAGS, lags >= line.n))
        scaled = scaled_residuals(line)
        summary.autocorrelation = dot(scaled[1:], scaled[:-1]) / line.ssr
    if options.covariance is not Covariance.CLASSICAL:
        spread = sandwich(line, leverage, options.covariance, clusters, summary.lags)
        summary.waist, summary.waist_std_error, summary.slope_std_error = spread
    return summary, flaws


def require_consistent(sample: Sample, options: Options) -> None:
    """Refuse an option that would have no effect, or lacks what it needs."""
    clustered = options.covariance is Covariance.CLUSTER
    if clustered and sample.clusters is None:
        name, detail = "clusters", "The covariance cluster needs clusters. Send one label a row."
    elif sample.clusters is not None and not clustered:
        name, detail = "clusters", "clusters have an effect only with the covariance cluster."
    elif options.lags is not None and options.covariance is not Covariance.NEWEY_WEST:
        name, detail = "lags", "lags has an effect only with the covariance newey_west."
    else:
        return
    raise Refusal(ErrorCode.INVALID_REQUEST, detail, (name,))


def beyond_range(sample: Sample, rows: Indices) -> Indices:
    """Those of the rows that are too large to get a predicted value and a residual."""
    return rows[np.maximum(abs(sample.x[rows]), abs(sample.y[rows])) > LARGEST]


@quietly
def fit(sample: Sample, options: Options | None = None) -> Fit:
    options = options or Options(covariance=default_covariance(sample))
    require_consistent(sample, options)
    line = checked_line(sample, options.intercept)
    summary, flaws = summarise(line, sample, sample.counted, options)
    refuse_first(flaws)
    result = explain(conclude(summary, options), summary, sample.x_name, sample.y_name)
    result.n_dropped = len(sample.incomplete)
    result.warnings += sample.caveats()
    weightless = sample.weightless()
    if len(weightless) and len(beyond_range(sample, weightless)):
        raise Flaw.WEIGHTLESS_RANGE.refusal()
    if options.per_row:
        residuals: Any = sample.line_up(line.residuals)
        predicted = sample.y - residuals
        if len(weightless):
            predicted[weightless] = result.model.height(sample.x[weightless])
            residuals[weightless] = result.model.gap(sample.x[weightless], sample.y[weightless])
        result.predicted, result.residuals = predicted, residuals
    return result


def default_covariance(sample: Sample) -> Covariance:
    return Options.covariance if sample.clusters is None else Covariance.CLUSTER
