"""The estimator's sampling distribution, by drawing samples from a known population."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regline.estimation.core.arithmetic import Array, quietly
from regline.estimation.core.covariance import ESTIMATORS, Covariance, Dependence
from regline.estimation.core.layout import Segments
from regline.estimation.core.ols import fit_line
from regline.estimation.core.student import critical_t
from regline.estimation.diagnostics.description import mean_std
from regline.estimation.inputs import require_confidence, require_count
from regline.estimation.options import Options
from regline.estimation.records import Maybe, Number, Record
from regline.estimation.resampling.draws import chunks, seeded
from regline.estimation.resampling.population import Population
from regline.estimation.warnings import ResultWarning, WarningCode, undefined, warning

SIZES = (25, 100, 400)
REPLICATIONS = 2000
_BINS = 40


@dataclass(frozen=True)
class Histogram(Record):
    """The estimates in 40 equal bins, from the smallest to the largest."""

    edges: list[float]
    """The limits of the bins: one more than there are counts."""
    counts: list[int]
    """The estimates in each bin."""


@dataclass(frozen=True)
class Coverage(Record):
    """The share of samples whose confidence interval holds the true value, by covariance."""

    classical: Maybe
    """Assuming equal error variance."""
    hc0: Maybe
    """With û²."""
    hc1: Maybe
    """With û²·n / (n − 2)."""
    hc2: Maybe
    """With û² / (1 − h)."""
    hc3: Maybe
    """With û² / (1 − h)²."""
    jackknife: Maybe
    """With the scale and degrees of freedom of the adjusted jackknife over rows: the default."""


COVARIANCES = [Covariance(name) for name in Coverage.__annotations__]


@dataclass(frozen=True)
class SamplingDistribution(Record):
    """One coefficient's estimates over the samples."""

    mean: Number
    """Their mean."""
    bias: Number
    """Their mean less the true value."""
    std: Number
    """Their standard deviation."""
    asymptotic_std: Maybe
    """The root of Var((X − μ)u) / (n·Var(X)²) for the slope, and of Var(H·u) / (n·E(H²)²) with
    H = 1 − μX/E(X²) for the intercept. Null where the population breaks their assumptions."""
    histogram: Histogram
    """Their distribution."""
    coverage: Coverage
    """How often each kind of interval is right."""


@dataclass(frozen=True)
class SizeResult(Record):
    """The sampling distribution at one sample size."""

    n: int
    """The rows in each sample."""
    intercept: SamplingDistribution
    """The estimates of the intercept."""
    slope: SamplingDistribution
    """The estimates of the slope."""


@dataclass(frozen=True)
class Simulation(Record):
    """The sampling distribution under a known population."""

    seed: int
    """The seed that gives this answer again."""
    results: list[SizeResult]
    """One for each of `sizes`."""
    warnings: list[ResultWarning]
    """Why figures are null."""


def _replicate(
    x: Array, errors: Array, n: int, origin: float, confidence: float
) -> tuple[Array, Array]:
    """Each sample's two estimation errors, and how many intervals of each kind hold the truth.

    Fitting the errors in place of y gives the estimation errors directly, whatever the true line.
    """
    count = len(x) // n
    line = fit_line(x, errors, None, True, Segments(np.full(count, n)) if count > 1 else None)
    estimate, covered = line.estimate, []
    misses = np.array([estimate.intercept + estimate.slope * origin, estimate.slope])
    dx = origin - estimate.pivot
    for kind in COVARIANCES:
        band, _, adjustment, *_ = ESTIMATORS[kind].vcov(line, Dependence(ordered=False))
        margins = np.array([band.std_error(dx), band.slope_std_error])
        if adjustment:
            scales, dfs = np.array([adjustment.at(dx), adjustment.of_slope()]).swapaxes(0, 1)
            margins *= critical_t(dfs, confidence) / scales
        else:
            margins *= critical_t(n - 2, confidence)
        covered.append((abs(misses) <= margins).reshape(2, count).sum(axis=1))
    return misses.reshape(2, count), np.transpose(covered)


def _distribution(
    truth: float, misses: Array, asymptotic_std: Array, coverage: Array
) -> SamplingDistribution:
    bias, std = mean_std(misses)[:2]
    counts, edges = np.histogram(misses - bias, _BINS)
    histogram = Histogram((truth + bias + edges).tolist(), counts.tolist())
    return SamplingDistribution(
        truth + bias, bias, std, asymptotic_std, histogram, Coverage(*coverage)
    )


def _at_size(
    population: Population, n: int, replications: int, confidence: float, rng: np.random.Generator
) -> SizeResult:
    origin = -population.x_mean / population.x_std
    misses, covered, done = np.empty((2, replications)), np.zeros((2, len(COVARIANCES))), 0
    for count in chunks(n, replications):
        found = _replicate(*population.draw(rng, n, count), n, origin, confidence)
        misses[:, done : (done := done + count)] = found[0] * population.error_std
        covered += found[1]
    misses[1] /= population.x_std
    coverage = covered / replications
    if n == 2:
        coverage[:] = np.nan
    truths = population.intercept, population.slope
    return SizeResult(
        n, *map(_distribution, truths, misses, population.asymptotic_std(n), coverage)
    )


@quietly
def simulate(
    population: Population,
    *,
    sizes: Sequence[int] = SIZES,
    replications: int = REPLICATIONS,
    confidence: float = Options.confidence,
    seed: int | None = None,
) -> Simulation:
    require_confidence(confidence)
    for name, count in (("replications", replications), *(("sizes", n) for n in sizes)):
        require_count(name, count, 2)
    rng, seed = seeded(seed)
    results = [_at_size(population, n, replications, confidence, rng) for n in sizes]
    warnings = [warning(WarningCode.NO_DEGREES_OF_FREEDOM)] if 2 in sizes else []
    if np.isnan(population.asymptotic_std(1)[0]):
        message = "The asymptotic formulas need independent draws and errors unrelated to x."
        warnings.append(undefined(message))
    return Simulation(seed, results, warnings)
