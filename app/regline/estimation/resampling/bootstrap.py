"""The pairs bootstrap, with bias-corrected and accelerated (BCa) intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regline.estimation.core.arithmetic import EPSILON, NAN, Array, quietly
from regline.estimation.core.checks import checked_line
from regline.estimation.core.inference import Options, exact_fit_caveats
from regline.estimation.core.line import Leverage, Line, Regressor
from regline.estimation.diagnostics.description import mean_std, shape
from regline.estimation.records import Caveat, Maybe, Record, WarningCode, caveat, undefined
from regline.estimation.resampling.draws import chunks, seeded
from regline.estimation.sample import Sample

REPLICATIONS = 9999

_TIE = 1e-10
"""A draw this near the estimate, in classical standard errors, equals it but for rounding."""


@dataclass
class BootstrapCoefficient(Record):
    """A coefficient's distribution over the resamples."""

    estimate: float
    """The least squares estimate from the whole sample."""
    bias: Maybe
    """The mean of the resampled estimates, less `estimate`."""
    std_error: Maybe
    """Their standard deviation."""
    ci_lower: Maybe
    """The lower limit of the BCa interval."""
    ci_upper: Maybe
    """The upper limit of the BCa interval."""


@dataclass
class BootstrapCoefficients(Record):
    """The bootstrap of each coefficient."""

    intercept: BootstrapCoefficient | None
    """The intercept; null through the origin."""
    slope: BootstrapCoefficient
    """The slope."""


@dataclass
class Bootstrap(Record):
    """The sampling distribution, estimated by resampling rows."""

    n: int
    """The rows in the fit, and in each resample."""
    n_dropped: int
    """The rows left out for a missing value."""
    coefficients: BootstrapCoefficients
    """The intercept and the slope."""
    discarded: int
    """The resamples that were left out because their x was constant."""
    seed: int
    """The seed that gives this answer again."""
    warnings: list[Caveat]
    """Why figures are null."""


def _resample(line: Line, replications: int, rng: np.random.Generator) -> Array:
    """Each usable draw's intercept and slope, less the estimates: `(2, draws)`.

    Fitting the residuals in place of y gives those differences directly, with all their digits.
    """
    draws = []
    narrow = np.uint16 if line.n < 4096 else np.uint32  # fewer random bits are quicker to draw
    for count in chunks(line.n, replications):
        rows = rng.integers(line.n, size=(count, line.n), dtype=narrow).astype(np.intp)
        weights = None if line.weights is None else line.weights.take(rows, mode="wrap").T
        drawn = Regressor(line.x.take(rows, mode="wrap").T, weights, line.has_intercept)
        residuals = line.residuals.take(rows, mode="wrap").T
        level, slope = drawn.level_of(residuals), drawn.slope_of(residuals)
        # Centring twice leaves about ε² of a constant x, and two values differ by at least ε.
        varies = drawn.sxx > drawn.total_weight * EPSILON**3 * drawn.pivot**2
        draws.append(np.array([level - slope * drawn.pivot, slope])[:, varies])
    return np.concatenate(draws, axis=1)


def _bca(draws: Array, jackknife: Array, tie: float, confidence: float) -> Array:
    """The limits, as differences from the estimate; NaN where the adjustment breaks down."""
    below = np.mean(draws < -tie) + np.mean(abs(draws) <= tie) / 2
    median_bias = special.ndtri(below)
    acceleration = shape(mean_std(jackknife)[2])[0] / (6 * len(jackknife) ** 0.5)
    z = median_bias + special.ndtri((1 - confidence) / 2) * np.array([1, -1])
    stretch = 1 - acceleration * z
    if not (np.isfinite(median_bias) and (stretch > 0).all()):
        return np.full(2, NAN)
    limits: Array = np.quantile(draws, special.ndtr(median_bias + z / stretch))
    return limits


def _coefficient(
    estimate: float, draws: Array, jackknife: Array, tie: float, confidence: float
) -> BootstrapCoefficient:
    if len(draws) < 2 or not np.ptp(draws) > tie:
        return BootstrapCoefficient(estimate, NAN, NAN, NAN, NAN)
    lower, upper = estimate + _bca(draws, jackknife, tie, confidence)
    return BootstrapCoefficient(estimate, *mean_std(draws)[:2], lower, upper)


@quietly
def bootstrap(
    sample: Sample,
    *,
    intercept: bool = True,
    confidence: float = Options.confidence,
    replications: int = REPLICATIONS,
    seed: int | None = None,
) -> Bootstrap:
    line = checked_line(sample, intercept)
    leverage = Leverage(line)
    rng, seed = seeded(seed)
    draws = _resample(line, replications, rng)
    discarded = replications - draws.shape[1]
    caveats = exact_fit_caveats(line.df, line.constant_y, line.perfect)
    if leverage.is_one:
        caveats.append(
            caveat(WarningCode.LEVERAGE_ONE, [sample.positions(leverage.slack.argmin())])
        )
    if caveats:
        draws = draws[:, :0]

    # Leaving a row out moves a coefficient by the row's pull on it times its deleted residual.
    pulls = leverage.on_level - line.pivot * leverage.on_slope, leverage.on_slope
    tie = _TIE * (line.ssr / line.n / line.sxx) ** 0.5
    ties = tie * np.hypot(line.pivot, (line.sxx / line.total_weight) ** 0.5), tie
    level, slope = (
        _coefficient(estimate, draws[i], pulls[i] * leverage.deleted_residuals, ties[i], confidence)
        for i, estimate in enumerate((line.intercept, line.slope))
    )
    if not caveats and (
        slope.ci_lower != slope.ci_lower or (intercept and level.ci_lower != level.ci_lower)
    ):
        caveats.append(undefined("The resamples are too few, or vary too little, for an interval."))
    coefficients = BootstrapCoefficients(level if intercept else None, slope)
    caveats += sample.caveats()
    return Bootstrap(line.n, len(sample.incomplete), coefficients, discarded, seed, caveats)
