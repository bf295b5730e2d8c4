"""The estimator's sampling distribution, by drawing samples from a known population."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regline.estimation.core.arithmetic import Array, quietly
from regline.estimation.core.covariance import Covariance, classical, sandwich
from regline.estimation.core.inference import Options
from regline.estimation.core.line import Leverage, Line
from regline.estimation.core.student import critical_t
from regline.estimation.diagnostics.description import mean_std
from regline.estimation.records import Caveat, Maybe, Record, WarningCode, caveat, undefined
from regline.estimation.resampling.draws import chunks, seeded
from regline.estimation.resampling.population import Population

SIZES = (25, 100, 400)
REPLICATIONS = 2000
_BINS = 40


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
    warnings: list[Caveat]
    """Why figures are null."""


def _replicate(x: Array, errors: Array, origin: float, t: float) -> tuple[Array, Any]:
    """Each sample's two estimation errors, and how many intervals of each kind hold the truth.

    Fitting the errors in place of y gives the estimation errors directly, whatever the true line.
    """
    line = Line(x, errors, None, intercept=True)
    leverage = Leverage(line)
    misses = np.array([line.intercept + line.slope * origin, line.slope])
    covered = []
    for kind in COVARIANCES:
        if kind is Covariance.CLASSICAL:
            spread = classical(line.ssr / line.df, line.total_weight, line.sxx, intercept=True)
        else:
            spread = sandwich(line, leverage, kind)
        std_errors = np.array([spread.std_error(origin - line.pivot), spread.slope_std_error])
        covered.append((abs(misses) <= t * std_errors).sum(axis=1))
    return misses, np.transpose(covered)


def _distribution(
    truth: float, misses: Array, asymptotic_std: float, coverage: Array
) -> SamplingDistribution:
    bias, std, _ = mean_std(misses)
    counts, edges = np.histogram(misses - bias, _BINS)
    histogram = Histogram((truth + bias + edges).tolist(), counts.tolist())
    return SamplingDistribution(
        truth + bias, bias, std, asymptotic_std, histogram, Coverage(*coverage)
    )


def _at_size(
    population: Population, n: int, replications: int, confidence: float, rng: np.random.Generator
) -> SizeResult:
    origin, t = -population.x_mean / population.x_std, critical_t(n - 2, confidence)
    parts = [_replicate(*population.draw(rng, n, k), origin, t) for k in chunks(n, replications)]
    misses = np.concatenate([misses for misses, _ in parts], axis=1) * population.error_std
    misses[1] /= population.x_std
    coverage: Any = sum(covered for _, covered in parts) / replications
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
    rng, seed = seeded(seed)
    results = [_at_size(population, n, replications, confidence, rng) for n in sizes]
    caveats = [caveat(WarningCode.NO_DEGREES_OF_FREEDOM)] if 2 in sizes else []
    if np.isnan(population.asymptotic_std(1)[0]):
        message = "The asymptotic formulas need independent draws and errors unrelated to x."
        caveats.append(undefined(message))
    return Simulation(seed, results, caveats)
