"""One line through one sample."""

from collections.abc import Callable

import numpy as np

from regline.estimation.core import lazy
from regline.estimation.core.arithmetic import NO_ROWS, ZERO, Array, Indices, quietly, two_quotient
from regline.estimation.core.checks import Degeneracies, Degeneracy, checked_line, refuse_first
from regline.estimation.core.covariance import Dependence
from regline.estimation.core.layout import Parts
from regline.estimation.core.ols import Line, Regressor, correlation, solve
from regline.estimation.methods.inference import Answer, Marked, Reduced, Source, infer
from regline.estimation.model import Model
from regline.estimation.options import Options
from regline.estimation.results import Fit
from regline.estimation.sample import Sample


def clusters_of(sample: Sample, line: Line, rows: Indices | None) -> Parts | None:
    """The clusters of a line. `rows` are its rows' positions in the sample, and None is all."""
    if sample.clusters is None:
        return None
    codes = sample.clusters.codes
    return Parts.of(
        lazy.long(codes) if rows is None else lazy.take(codes, rows), line.regressor.layout
    )


def reduce(
    line: Line, sample: Sample, rows: Indices | None, options: Options
) -> tuple[Reduced, Indices, Degeneracies]:
    """The line of one sample or of many, with its variance, in the units of the answer; and the
    rows of any part that alone sets a slope."""
    on, clusters = line.regressor, clusters_of(sample, line, rows)
    degeneracies: Degeneracies = []
    if clusters is not None:
        degeneracies.append((Degeneracy.TOO_FEW_CLUSTERS, clusters.layout.sizes < 2))
    if options.lags is not None:
        degeneracies.append((Degeneracy.TOO_MANY_LAGS, options.lags >= line.estimate.n))
    dependence = Dependence(clusters, options.ordered, bool(sample.x_axis.unit), options.lags)
    vcov = options.estimator.vcov(line, dependence)
    reduced = Reduced(
        line.estimate,
        vcov._replace(pivotal=None) if vcov.pivotal is not None else vcov,
        options.covariance,
    )
    if on.weights is not None:
        weighted = np.logical_and(on.layout.count(on.weights != 1), not sample.variance_power)
        reduced = reduced._replace(
            log_weight=on.layout.total(np.log(on.weights)), weighted=weighted
        )
    if not on.has_intercept:
        centred = solve(Regressor(on.x, on.weights, True, on.layout), line.y)[0]
        reduced = reduced._replace(correlation=correlation(centred))
    if sample.x_scale != 1:
        reduced = reduced.per(sample.x_scale)
    return reduced, NO_ROWS if vcov.pivotal is None else vcov.pivotal, degeneracies


def source_of(
    sample: Sample, mark: Callable[[Indices], Marked], leverage_one: Indices, pivotal: Indices
) -> Source:
    """`mark` shares positions out among the samples."""
    source = Source(sample.x_axis, sample.y_axis, sample.variance_power)
    if len(sample.incomplete) or len(leverage_one) or len(pivotal):
        return source._replace(
            dropped=mark(sample.incomplete), leverage_one=mark(leverage_one), pivotal=mark(pivotal)
        )
    return source


def per_row(
    sample: Sample, residuals: Array, models: Callable[[Indices], Model]
) -> tuple[Array, Array]:
    """Predicted values and residuals along the input, which the residuals given already are.

    The rows of weight 0 were in no fit, so theirs are written in from their `models`.
    """
    predicted, weightless = np.asarray(sample.y - residuals), sample.weightless
    for span in lazy.spans(len(weightless)):
        rows = weightless[span]
        model, (x, x_low) = models(rows), two_quotient(sample.x[rows], sample.x_scale)
        predicted[rows] = -model.gap(x, ZERO, x_low)
        residuals[rows] = model.gap(x, sample.y[rows], x_low)
    return sample.y_axis.plain(predicted), residuals


def fit_whole(sample: Sample, options: Options, with_rows: bool) -> tuple[Answer, Line, Reduced]:
    """The answer, with what it was made from."""
    options.require_suited(sample.clusters is not None)
    line = checked_line(sample, options.intercept)
    reduced, pivotal, degeneracies = reduce(line, sample, sample.counted, options)
    refuse_first(degeneracies)
    marked = sample.positions(line.pivotal()), sample.positions(pivotal)

    def lists(model: Model) -> tuple[Array, Array]:
        return per_row(sample, sample.line_up(line.residuals), lambda _: model)

    source = source_of(sample, Marked.alone, *marked)
    answer = infer(reduced, source, options, lists if with_rows else None)
    refuse_first(answer.degeneracies)
    return answer, line, reduced


@quietly
def fit(sample: Sample, options: Options | None = None) -> Fit:
    options = options or Options()
    return fit_whole(sample, options, options.per_row)[0].fit
