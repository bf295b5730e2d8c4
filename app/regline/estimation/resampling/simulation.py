"""The estimator's sampling distribution, by drawing samples from a known population."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regline.estimation.core.adjustment import distribution_at, slope_distribution
from regline.estimation.core.arithmetic import NAN, Array, Flags, Q, quietly
from regline.estimation.core.band import std_error_at
from regline.estimation.core.covariance import Covariance, row_band
from regline.estimation.core.jackknife import row_adjustment, row_polynomials
from regline.estimation.core.line import Line, fit_line, fit_stack
from regline.estimation.core.student import critical_t
from regline.estimation.core.sums import SHORT
from regline.estimation.diagnostics.description import mean_std
from regline.estimation.errors import invalid
from regline.estimation.inputs import require_confidence, require_count
from regline.estimation.options import Options
from regline.estimation.records import Maybe, Record
from regline.estimation.resampling.draws import chunks, seeded
from regline.estimation.resampling.population import Population
from regline.estimation.warnings import ResultWarning, WarningCode, undefined, warning

SIZES = (25, 100, 400)
REPLICATIONS = 2000
_BINS = 40
_FAR = 1e-4
"""The 1 − h below which closed forms lose more digits than a count of intervals can spare."""


@dataclass
class Histogram(Record):
    """The estimates in 40 equal bins, from the smallest to the largest."""

    edges: list[float]
    """The limits of the bins: one more than there are counts."""
    counts: list[int]
    """The estimates in each bin."""


@dataclass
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


@dataclass
class SamplingDistribution(Record):
    """One coefficient's estimates over the samples."""

    mean: float
    """Their mean."""
    bias: float
    """Their mean less the true value."""
    std: float
    """Their standard deviation."""
    asymptotic_std: Maybe
    """The root of Var((X − μ)u) / (n·Var(X)²) for the slope, and of Var(H·u) / (n·E(H²)²) with
    H = 1 − μX/E(X²) for the intercept. Null where the population breaks their assumptions."""
    histogram: Histogram
    """Their distribution."""
    coverage: Coverage
    """How often each kind of interval is right."""


@dataclass
class SizeResult(Record):
    """The sampling distribution at one sample size."""

    n: int
    """The rows in each sample."""
    intercept: SamplingDistribution
    """The estimates of the intercept."""
    slope: SamplingDistribution
    """The estimates of the slope."""


@dataclass
class Simulation(Record):
    """The sampling distribution under a known population."""

    seed: int
    """The seed that gives this answer again."""
    results: list[SizeResult]
    """One for each of `sizes`."""
    warnings: list[ResultWarning]
    """Why figures are null."""


def _trial(
    line: Line[Q], origin: float, distributions: list[tuple[Q, Q]], confidence: float
) -> Array:
    """For the intercept and the slope: the estimation error, then whether each interval holds.

    The line is that of the errors in place of y, so the truth is 0 whatever the population's line.
    `distributions` are the jackknife's, for the two coefficients.
    """
    estimate = line.estimate
    misses = np.array([estimate.intercept + estimate.slope * origin, estimate.slope])
    adjusted = np.array([critical_t(df, confidence) / np.array(a) for a, df in distributions])
    held: list[Flags] = []
    for covariance in COVARIANCES:
        band = row_band(covariance, line)
        std_errors = np.array([std_error_at(band, origin - estimate.pivot), band.slope_std_error])
        plain = critical_t(float(estimate.df), confidence)
        factors = adjusted if covariance is Covariance.JACKKNIFE else plain
        held.append(abs(misses) <= factors * std_errors)
    return np.concatenate([[misses], held])


def _single_trial(x: Array, errors: Array, origin: float, confidence: float) -> Array:
    if (line := fit_line(x, errors, None, intercept=True)) is None:
        raise invalid("x", "A sample's x did not vary. Make its std smaller beside its mean.")
    adjustment = row_adjustment(line)
    of_slope = adjustment.of_slope()
    return _trial(line, origin, [adjustment.at(origin - line.estimate.pivot), of_slope], confidence)


def _trials(x: Array, errors: Array, origin: float, confidence: float) -> Array:
    """`_trial` of each sample of a stack. One that is long, or has a far row, is fitted alone."""
    results = np.empty((1 + len(COVARIANCES), 2, x.shape[1]))
    alone = np.ones(x.shape[1], bool)
    if len(x) <= SHORT:
        line = fit_stack(x, errors, None)
        polynomials, dx = row_polynomials(line), origin - line.estimate.pivot
        distributions = [
            distribution_at(*polynomials, line.x_unit, dx),
            slope_distribution(*polynomials),
        ]
        results = _trial(line, origin, distributions, confidence)
        alone = ~(line.one_minus_h.min(axis=0) > _FAR) & (len(x) > 2)
    for i in np.flatnonzero(alone):
        results[..., i] = _single_trial(x[:, i], errors[:, i], origin, confidence)
    return results


def _distribution(
    truth: float, misses: Array, asymptotic_std: float, coverage: Array
) -> SamplingDistribution:
    bias, std = mean_std(misses)[:2]
    counts, edges = np.histogram(misses - bias, _BINS)
    histogram = Histogram((truth + bias + edges).tolist(), counts.tolist())
    return SamplingDistribution(
        truth + bias, bias, std, asymptotic_std, histogram, Coverage(*coverage.tolist())
    )


def _at_size(
    population: Population, n: int, replications: int, confidence: float, rng: np.random.Generator
) -> SizeResult:
    origin = -population.x_mean / population.x_std
    misses, covered, done = np.empty((2, replications)), np.zeros((2, len(COVARIANCES))), 0
    for count in chunks(n, replications):
        found = _trials(*population.draw(rng, n, count), origin, confidence)
        misses[:, done : done + count] = found[0] * population.error_std
        covered += found[1:].sum(axis=-1).T
        done += count
    misses[1] /= population.x_std
    coverage = covered / replications
    if n == 2:
        coverage[:] = NAN
    truths = population.intercept, population.slope
    return SizeResult(
        n, *map(_distribution, truths, misses, population.asymptotic_std(n), coverage, strict=True)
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
