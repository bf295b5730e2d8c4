"""The summary table: each variable alone, the two together, and y at each value of x."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regline.estimation.checks import require_resolved
from regline.estimation.core.arithmetic import NAN, Array, quietly, quotient, sqrt
from regline.estimation.core.ols import Regressor, correlation, solve
from regline.estimation.core.sums import ONE, bounds, dot
from regline.estimation.errors import ErrorCode, Refusal, invalid
from regline.estimation.records import Maybe, NumberList, Record
from regline.estimation.sample import Sample
from regline.estimation.warnings import ResultWarning, undefined

PROBABILITIES = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)
MAX_CLASSES = 20


@dataclass
class Variable(Record):
    """The distribution of one variable. m(j) is its j-th central moment, with divisor n."""

    mean: float
    """Σv / n."""
    std: Maybe
    """√(Σ(v − mean)² / (n − 1))."""
    min: float
    """The smallest value."""
    median: float
    """The quantile at 0.5."""
    max: float
    """The largest value."""
    skewness: Maybe
    """m(3) / m(2)^1.5."""
    kurtosis: Maybe
    """m(4) / m(2)², which is 3 for a normal distribution."""
    quantiles: NumberList
    """One for each of `probabilities`, by linear interpolation (R's type 7)."""


@dataclass
class ConditionalMean(Record):
    """y among the rows that share one value of x."""

    x: float
    """The value of x."""
    n: int
    """The rows that have it."""
    mean: float
    """Their mean of y."""
    std: Maybe
    """Their standard deviation of y, with divisor n − 1; null for a single row."""


@dataclass
class SampleMoments(Record):
    """The sample as one partition of a fit from moments."""

    n: int
    """The complete rows."""
    mean_x: float
    """x̄."""
    mean_y: float
    """ȳ."""
    sxx: float
    """Σ(x − x̄)²."""
    sxy: float
    """Σ(x − x̄)(y − ȳ)."""
    syy: float
    """Σ(y − ȳ)²."""


@dataclass
class Description(Record):
    """Summary statistics of a sample. Under a transform, those of the transformed values."""

    n: int
    """The complete rows."""
    n_dropped: int
    """The rows left out for a missing value."""
    probabilities: list[float]
    """The probabilities of the quantiles."""
    x: Variable
    """The distribution of x."""
    y: Variable
    """The distribution of y."""
    covariance: Maybe
    """Σ(x − x̄)(y − ȳ) / (n − 1)."""
    correlation: Maybe
    """Pearson's r."""
    conditional_means: list[ConditionalMean] | None
    """y at each value of x, in order of x; null where x has more than 20 values."""
    moments: SampleMoments
    """The sums that a later fit can merge with those of other samples."""
    warnings: list[ResultWarning]
    """Why figures are null."""


def mean_std(values: Array) -> tuple[float, float, Array]:
    """The mean, the standard deviation and the deviations."""
    centred = Regressor(ONE, values, None, intercept=True)
    std = sqrt(quotient(centred.sxx, len(values) - 1.0))
    return centred.pivot + centred.pivot_low, std, centred.dx


def shape(deviations: Array) -> tuple[float, float]:
    """Skewness and kurtosis; NaN for a constant."""
    n = len(deviations)
    z = deviations / sqrt(dot(deviations, deviations) / n)
    squares = z * z
    return dot(squares, z) / n, dot(squares, squares) / n


def _quantiles(ordered: Array, probabilities: Sequence[float]) -> Array:
    position = np.multiply(probabilities, len(ordered) - 1)
    below = position.astype(np.intp)
    low, high = ordered[below], ordered[np.ceil(position).astype(np.intp)]
    quantiles: Array = low + (position - below) * (high - low)
    return quantiles


def _variable(ordered: Array, probabilities: Sequence[float], unit: float = 1.0) -> Variable:
    mean, std, deviations = mean_std(ordered)
    low, median, high = (_quantiles(ordered, (0, 0.5, 1)) / unit).tolist()
    quantiles = _quantiles(ordered, probabilities) / unit
    return Variable(mean / unit, std / unit, low, median, high, *shape(deviations), quantiles)


def _conditional_means(
    x: Array, y: Array, ordered_x: Array, unit: float
) -> list[ConditionalMean] | None:
    steps = ordered_x[1:] != ordered_x[:-1]
    if np.count_nonzero(steps) >= MAX_CLASSES:
        return None
    values = *ordered_x[:-1][steps].tolist(), ordered_x.item(-1)
    classes = ((value / unit, y[x == value]) for value in values)
    return [ConditionalMean(value, len(rows), *mean_std(rows)[:2]) for value, rows in classes]


@quietly
def describe(sample: Sample, probabilities: Sequence[float] = PROBABILITIES) -> Description:
    """Weights, if the sample has any, only say which rows count."""
    if not all(0 <= probability <= 1 for probability in probabilities):
        raise invalid("probabilities", "A probability must be between 0 and 1.")
    (x, y, *_), unit = sample.rows(), sample.x_scale
    if not (n := len(x)):
        raise Refusal(ErrorCode.TOO_FEW_OBSERVATIONS, "There is no complete row. Send at least 1.")
    ordered_x, ordered_y = np.sort(x), np.sort(y)
    require_resolved(*bounds(x), *bounds(y))
    of_x, of_y = _variable(ordered_x, probabilities, unit), _variable(ordered_y, probabilities)
    classes = _conditional_means(x, y, ordered_x, unit)
    sxx, sxy, r = 0.0, 0.0, NAN
    if solved := solve(Regressor(ONE, x, None, intercept=True), y):
        line = solved[0].per(unit)
        sxx, sxy, r = line.sxx, line.slope * line.sxx, correlation(line)
    syy = of_y.std**2 * (n - 1) if of_y.min < of_y.max else 0.0

    warnings = sample.warnings()
    if not (sxx and syy):
        message = "A variable that does not vary has no skewness, kurtosis or correlation."
        warnings.append(undefined(message))
    if any(each.n == 1 for each in classes or ()):
        warnings.append(undefined("A single row has no standard deviation or covariance."))
    return Description(
        n=n,
        n_dropped=len(sample.incomplete),
        probabilities=list(probabilities),
        x=of_x,
        y=of_y,
        covariance=quotient(sxy, n - 1.0),
        correlation=r,
        conditional_means=classes,
        moments=SampleMoments(n, of_x.mean, of_y.mean, sxx, sxy, syy),
        warnings=warnings,
    )
