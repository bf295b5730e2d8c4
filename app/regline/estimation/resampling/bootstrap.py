"""The pairs bootstrap, with bias-corrected and accelerated (BCa) intervals."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from regline.estimation.core import series
from regline.estimation.core.arithmetic import EPSILON, NAN, Array, Indices, quietly, sqrt
from regline.estimation.core.checks import checked_line
from regline.estimation.core.line import Line
from regline.estimation.core.ols import Regressor, has_tiny_values
from regline.estimation.core.sums import STACK
from regline.estimation.diagnostics.description import mean_std, shape
from regline.estimation.inputs import require_confidence, require_count
from regline.estimation.methods.inference import exact_fit_warnings
from regline.estimation.options import Options
from regline.estimation.records import Maybe, Record
from regline.estimation.resampling.draws import chunks, seeded
from regline.estimation.sample import Sample
from regline.estimation.warnings import (
    ResultWarning,
    WarningCode,
    undefined,
    warning,
)

REPLICATIONS = 9999

_SERIES = (
    "Neighbouring residuals have a correlation above 0.5, which resampling single rows ignores. "
    "A fit's default interval allows for it."
)
_TIE = 1e-10
"""A draw this near the estimate, in classical standard errors, equals it but for rounding."""


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class BootstrapCoefficients(Record):
    """The bootstrap of each coefficient."""

    intercept: BootstrapCoefficient | None
    """The intercept; null through the origin."""
    slope: BootstrapCoefficient
    """The slope."""


@dataclass(frozen=True)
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
    warnings: list[ResultWarning]
    """Why figures are null."""


def _refit(line: Line[float], values: Array, rows: Indices) -> Array:
    """The intercept and slope of the values on x, in each draw whose x varies: `(2, draws)`."""
    on, y = line.regressor, values.take(rows).T
    weights = None if on.weights is None else on.weights.take(rows).T
    drawn = Regressor(STACK, on.x.take(rows).T, weights, on.has_intercept)
    level, slope = drawn.level_of(y), drawn.slope_of(y)
    # Centring twice leaves about ε² of a constant x, so only such draws need a closer look.
    varies = drawn.sxx > drawn.total_weight * EPSILON**3 * drawn.pivot**2
    varies[~varies] = np.ptp(drawn.x[:, ~varies], axis=0) > 0
    return np.array([level - slope * drawn.pivot, slope])[:, varies]


def _resample(
    line: Line[float], values: Array, replications: int, rng: np.random.Generator
) -> Array:
    n = len(line.y)
    narrow = np.uint16 if n < 4096 else np.uint32  # fewer random bits are quicker to draw
    rows = (rng.integers(n, size=(count, n), dtype=narrow) for count in chunks(n, replications))
    return np.hstack([_refit(line, values, each.astype(np.intp)) for each in rows])


def _bca(draws: Array, own: float, jackknife: Array, tie: float, confidence: float) -> Array:
    """The limits, given the sample's `own` value; NaN where the adjustment breaks down."""
    below = np.mean(draws - own < -tie) + np.mean(abs(draws - own) <= tie) / 2
    median_bias = special.ndtri(below)
    acceleration = shape(mean_std(jackknife)[2])[0] / (6 * len(jackknife) ** 0.5)
    z = median_bias + special.ndtri((1 - confidence) / 2) * np.array([1, -1])
    stretch = 1 - acceleration * z
    if not (np.isfinite(median_bias) and (stretch > 0).all()):
        return np.full(2, NAN)
    limits: Array = np.quantile(draws, special.ndtr(median_bias + z / stretch))
    return limits


def _coefficient(
    estimate: float, origin: float, draws: Array, jackknife: Array, tie: float, confidence: float
) -> BootstrapCoefficient:
    if len(draws) < 2 or not np.ptp(draws) > tie:
        return BootstrapCoefficient(estimate, NAN, NAN, NAN, NAN)
    lower, upper = (origin + _bca(draws, estimate - origin, jackknife, tie, confidence)).tolist()
    mean, std, _ = mean_std(draws)
    return BootstrapCoefficient(estimate, mean - (estimate - origin), std, lower, upper)


@quietly
def bootstrap(
    sample: Sample,
    *,
    intercept: bool = True,
    confidence: float = Options.confidence,
    replications: int = REPLICATIONS,
    seed: int | None = None,
) -> Bootstrap:
    require_confidence(confidence)
    require_count("replications", replications, 2)
    rows = sample.rows()
    line = checked_line(rows, intercept)
    estimate, unit = line.estimate, sample.x_scale
    rng, seed = seeded(seed)
    # Fitting the residuals gives each draw's difference from the estimate with all its digits.
    # But where one y dwarfs the rest, the draws without it are far nearer 0 than the estimate.
    dwarfed = has_tiny_values(line.y, estimate.y_min, estimate.y_max)
    dwarfed &= estimate.ssr > _TIE * estimate.ess
    base = (0.0, 0.0) if dwarfed else (estimate.intercept, estimate.slope * unit)
    draws = _resample(line, line.y if dwarfed else line.residuals, replications, rng)
    discarded = replications - draws.shape[1]
    warnings = exact_fit_warnings(estimate)
    if len(line.leverage_one()):
        warnings.append(warning(WarningCode.LEVERAGE_ONE, rows.place(line.leverage_one())))
    if warnings:
        draws = draws[:, :0]

    # Leaving a row out moves a coefficient by the row's contrast times its deleted residual.
    on_slope = line.slope_contrast * line.deleted_residuals
    on_intercept = line.level_contrast * line.deleted_residuals - estimate.pivot * on_slope
    tie = _TIE * sqrt(estimate.ssr / estimate.n / estimate.sxx)
    reach = math.hypot(estimate.pivot, line.x_unit)
    level = _coefficient(
        estimate.intercept, base[0], draws[0], on_intercept, tie * reach, confidence
    )
    slope = _coefficient(
        estimate.slope * unit, base[1], draws[1] * unit, on_slope, tie * unit, confidence
    )
    if not warnings and np.isnan(slope.ci_lower + (level.ci_lower if intercept else 0)):
        warnings.append(
            undefined("The resamples are too few, or vary too little, for an interval.")
        )
    if series.is_series(line, None, bool(sample.x_axis.unit)) and series.is_strong(line):
        warnings.append(warning(WarningCode.STRONG_AUTOCORRELATION, message=_SERIES))
    coefficients = BootstrapCoefficients(level if intercept else None, slope)
    warnings += sample.warnings()
    return Bootstrap(estimate.n, len(sample.incomplete), coefficients, discarded, seed, warnings)
