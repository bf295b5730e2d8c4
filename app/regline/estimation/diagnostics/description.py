"""The summary table: each variable alone, the two together, and y at each value of x."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regline.estimation.core.arithmetic import NAN, Array, dot, quietly
from regline.estimation.core.checks import column_flaws, refuse_first
from regline.estimation.core.line import Line, Regressor
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.methods.fit import correlation
from regline.estimation.records import Caveat, Maybe, Record, undefined
from regline.estimation.sample import Sample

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
    quantiles: list[float]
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
class Description(Record):
    """Summary statistics of a sample."""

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
    warnings: list[Caveat]
    """Why figures are null."""


def mean_std(values: Array) -> tuple[float, float, Array]:
    """The mean, the standard deviation and the deviations."""
    centred = Regressor(values, None, intercept=True)
    return centred.pivot + centred.pivot_low, (centred.sxx / (len(values) - 1)) ** 0.5, centred.dx


def shape(deviations: Array) -> tuple[float, float]:
    """Skewness and kurtosis; NaN for a constant."""
    n = len(deviations)
    z = deviations / (dot(deviations, deviations) / n) ** 0.5
    squares = z * z
    return dot(squares, z) / n, dot(squares, squares) / n


def _quantiles(ordered: Array, probabilities: Sequence[float]) -> Any:
    position = np.multiply(probabilities, len(ordered) - 1)
    below = position.astype(np.intp)
    low, high = ordered[below], ordered[np.ceil(position).astype(np.intp)]
    return low + (position - below) * (high - low)


def _variable(ordered: Array, probabilities: Sequence[float]) -> Variable:
    mean, std, deviations = mean_std(ordered)
    median, *quantiles = _quantiles(ordered, (0.5, *probabilities)).tolist()
    return Variable(mean, std, ordered[0], median, ordered[-1], *shape(deviations), quantiles)


def _conditional_means(x: Array, y: Array, ordered_x: Array) -> list[ConditionalMean] | None:
    steps = np.flatnonzero(ordered_x[1:] != ordered_x[:-1])
    if len(steps) >= MAX_CLASSES:
        return None
    classes = ((value, y[x == value]) for value in (*ordered_x[steps], ordered_x[-1]))
    return [ConditionalMean(value, len(rows), *mean_std(rows)[:2]) for value, rows in classes]


@quietly
def describe(sample: Sample, probabilities: Sequence[float] = PROBABILITIES) -> Description:
    x, y, _ = sample.columns()
    if not len(x):
        raise Refusal(ErrorCode.TOO_FEW_OBSERVATIONS, "There is no complete row. Send at least 1.")
    line = Line(x, y, None, intercept=True)
    refuse_first(column_flaws(line.x_min, line.x_max, line.y_min, line.y_max))
    ordered_x = np.sort(x)
    classes = _conditional_means(x, y, ordered_x)

    caveats = sample.caveats()
    if line.constant_x or line.constant_y:
        message = "A variable that does not vary has no skewness, kurtosis or correlation."
        caveats.append(undefined(message))
    if any(each.n == 1 for each in classes or ()):
        caveats.append(undefined("A single row has no standard deviation or covariance."))
    sxy = 0.0 if line.constant_x else line.slope * line.sxx
    return Description(
        n=line.n,
        n_dropped=len(sample.incomplete),
        probabilities=list(probabilities),
        x=_variable(ordered_x, probabilities),
        y=_variable(np.sort(y), probabilities),
        covariance=sxy / (line.n - 1 or NAN),
        correlation=correlation(line),
        conditional_means=classes,
        warnings=caveats,
    )
