"""The pairs bootstrap, with studentized or BCa intervals."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from regline.estimation.checks import checked_line
from regline.estimation.core.arithmetic import EPSILON, NAN, Array, Indices, quietly, sqrt, weigh
from regline.estimation.core.band import band_of_scores, sandwich, std_error_at
from regline.estimation.core.covariance import PartKind
from regline.estimation.core.line import Line
from regline.estimation.core.ols import Regressor, has_tiny_values
from regline.estimation.core.sums import STACK
from regline.estimation.diagnostics.description import mean_std, shape
from regline.estimation.inputs import as_choice, require_count
from regline.estimation.methods.fit import specification_of, summarise
from regline.estimation.methods.inference import infer
from regline.estimation.options import Options
from regline.estimation.records import Choice, Maybe, Record
from regline.estimation.resampling.draws import chunks, seeded
from regline.estimation.results import Fit
from regline.estimation.sample import Sample
from regline.estimation.warnings import ResultWarning, WarningCode, undefined, warning

REPLICATIONS = 9999

_OF_THE_FIT = (
    "Resampling single rows gives no sound interval for clusters, a correlated series, rare events "
    "or very few rows. So the standard errors and the limits are those of /v1/fit."
)
_OF_A_SERIES = ' If these rows are independent and merely sorted, send "ordered": false.'
_TIE = 1e-10
"""A draw this near the estimate, in classical standard errors, equals it but for rounding."""


class Interval(Choice):
    """`studentized`: the estimate ± its HC0 standard error times a quantile of the resamples' |t|.
    `bca`: bias-corrected and accelerated quantiles of the resampled estimates."""

    STUDENTIZED = "studentized"
    BCA = "bca"


@dataclass
class BootstrapCoefficient(Record):
    """A coefficient's distribution over the resamples."""

    estimate: float
    """The least squares estimate from the whole sample."""
    bias: Maybe
    """The mean of the resampled estimates, less `estimate`."""
    std_error: Maybe
    """Their standard deviation; with the warning `limits_of_the_fit`, the fit's standard error."""
    ci_lower: Maybe
    """The lower limit of the interval."""
    ci_upper: Maybe
    """The upper limit of the interval."""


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
    ordered: bool
    """Whether the rows were taken as a series, as a fit would take them."""
    discarded: int
    """The resamples that were left out because their x was constant."""
    seed: int
    """The seed that gives this answer again."""
    warnings: list[ResultWarning]
    """Why figures are null or need care."""


def _refit(line: Line[float], values: Array, rows: Indices) -> Array:
    """Of the values on x, in each draw whose x varies: the intercept and the slope, each with its
    HC0 standard error. The shape is `(2, 2, draws)`."""
    on, y = line.regressor, values.take(rows).T
    weights = None if on.weights is None else on.weights.take(rows).T
    drawn = Regressor(STACK, on.x.take(rows).T, weights, on.has_intercept)
    level, slope = drawn.level_of(y), drawn.slope_of(y)
    y -= level
    y -= slope * drawn.dx
    scores = weigh(y, weights)
    band = band_of_scores(STACK, scores, scores * drawn.dx)
    # The scores lack their divisors, Σw and Sxx, so the origin is measured in their ratio.
    origin = -drawn.pivot * drawn.total_weight / drawn.sxx
    intercept = level - slope * drawn.pivot, std_error_at(band, origin) / drawn.total_weight
    # Centring twice leaves about ε² of a constant x, so only such draws need a closer look.
    varies = drawn.sxx > drawn.total_weight * EPSILON**3 * drawn.pivot**2
    varies[~varies] = np.ptp(drawn.x[:, ~varies], axis=0) > 0
    return np.array([intercept, (slope, band.slope_std_error / drawn.sxx)])[..., varies]


def _resample(
    line: Line[float], values: Array, replications: int, rng: np.random.Generator
) -> Array:
    n = len(line.y)
    narrow = np.uint16 if n < 4096 else np.uint32  # fewer random bits are quicker to draw
    rows = (rng.integers(n, size=(count, n), dtype=narrow) for count in chunks(n, replications))
    return np.dstack([_refit(line, values, each.astype(np.intp)) for each in rows])


class _Draws(NamedTuple):
    """One coefficient. Its draws are measured from an origin, so that they keep their digits."""

    estimate: float
    origin: float
    draws: Array
    std_errors: Array
    std_error: float
    """Like those of the draws, by HC0."""
    shifts: Array
    """How far it moves as each row is left out."""
    tie: float

    def bca(self, confidence: float) -> Array:
        """The limits; NaN where the adjustment breaks down."""
        distances = self.draws - (self.estimate - self.origin)
        below = np.mean(distances < -self.tie) + np.mean(abs(distances) <= self.tie) / 2
        median_bias = special.ndtri(below)
        acceleration = shape(mean_std(self.shifts)[2])[0] / (6 * math.sqrt(len(self.shifts)))
        z = median_bias + special.ndtri((1 - confidence) / 2) * np.array([1, -1])
        stretch = 1 - acceleration * z
        if not (np.isfinite(median_bias) and (stretch > 0).all()):
            return np.full(2, NAN)
        limits: Array = np.quantile(self.draws, special.ndtr(median_bias + z / stretch))
        return self.origin + limits

    def studentized(self, confidence: float) -> Array:
        """The limits; NaN where too many draws lie exactly on a line, and so have no t."""
        t = abs(self.draws - (self.estimate - self.origin)) / self.std_errors
        t[~(self.std_errors > self.tie)] = np.inf
        margin = float(np.quantile(t, confidence, method="higher")) * self.std_error
        if not self.tie < margin < math.inf:
            return np.full(2, NAN)
        return np.array([self.estimate - margin, self.estimate + margin])

    def coefficient(self, kind: Interval, confidence: float, unseen: bool) -> BootstrapCoefficient:
        """`unseen` says that the residuals cannot show the errors, so the draws mean nothing."""
        if unseen or len(self.draws) < 2 or not np.ptp(self.draws) > self.tie:
            return BootstrapCoefficient(self.estimate, NAN, NAN, NAN, NAN)
        limits = self.bca(confidence) if kind is Interval.BCA else self.studentized(confidence)
        mean, std, _ = mean_std(self.draws)
        bias = mean - (self.estimate - self.origin)
        return BootstrapCoefficient(self.estimate, bias, std, *limits.tolist())


def _draw(
    line: Line[float], unit: float, replications: int, rng: np.random.Generator
) -> tuple[_Draws, _Draws]:
    """The intercept, and the slope in a unit of x."""
    found, band = line.estimate, sandwich(line, line.residuals)
    # Fitting the residuals gives each draw's difference from the estimate with all its digits.
    # But where one y dwarfs the rest, the draws without it are far nearer 0 than the estimate.
    dwarfed = has_tiny_values(line.y, found.y_min, found.y_max) and found.ssr > _TIE * found.ess
    intercepts, slopes = _resample(line, line.y if dwarfed else line.residuals, replications, rng)
    # Leaving a row out moves a coefficient by the row's contrast times its deleted residual.
    slope_shifts = line.slope_contrast * line.deleted_residuals
    shifts = line.level_contrast * line.deleted_residuals - found.pivot * slope_shifts
    tie = _TIE * sqrt(found.ssr / found.n / found.sxx)
    intercept = _Draws(
        found.intercept,
        0.0 if dwarfed else found.intercept,
        intercepts[0],
        intercepts[1],
        std_error_at(band, -found.pivot),
        shifts,
        tie * math.hypot(found.pivot, line.x_unit),
    )
    slope = _Draws(
        found.slope * unit,
        0.0 if dwarfed else found.slope * unit,
        slopes[0] * unit,
        slopes[1] * unit,
        band.slope_std_error * unit,
        slope_shifts,
        tie * unit,
    )
    return intercept, slope


def _lacks_limits(found: BootstrapCoefficients) -> bool:
    return math.isnan(found.slope.ci_lower + (found.intercept or found.slope).ci_lower)


def _defer_to_fit(found: BootstrapCoefficients, fit: Fit) -> list[ResultWarning]:
    """Give the coefficients the fit's own standard errors and limits, and say so."""
    own = fit.coefficients
    for drawn, fitted in ((found.intercept, own.intercept), (found.slope, own.slope)):
        if drawn and fitted:
            drawn.std_error = fitted.std_error
            drawn.ci_lower, drawn.ci_upper = fitted.ci_lower, fitted.ci_upper
    cure = _OF_A_SERIES if fit.inference.parts is PartKind.STRETCHES else ""
    return [warning(WarningCode.LIMITS_OF_THE_FIT, message=_OF_THE_FIT + cure), *fit.warnings]


@quietly
def bootstrap(
    sample: Sample,
    *,
    intercept: bool = True,
    confidence: float = Options.confidence,
    replications: int = REPLICATIONS,
    seed: int | None = None,
    interval: str = Interval.STUDENTIZED,
    ordered: bool | None = None,
) -> Bootstrap:
    """Estimate the sampling distribution by resampling rows."""
    options = Options(intercept, confidence=confidence, ordered=ordered)
    kind = as_choice("interval", Interval, interval)
    require_count("replications", replications, 2)
    rows, (rng, seed) = sample.rows(), seeded(seed)
    line = checked_line(rows, intercept)
    fit = infer(summarise(line, rows, sample, options), specification_of(sample, options))
    both = _draw(line, sample.x_scale, replications, rng)
    discarded = replications - len(both[0].draws)
    unseen = line.estimate.perfect or len(line.leverage_one()) > 0
    of_intercept, of_slope = (each.coefficient(kind, confidence, unseen) for each in both)
    found = BootstrapCoefficients(of_intercept if intercept else None, of_slope)

    warnings = fit.warnings
    if not unseen:
        dependent = fit.inference.parts is not PartKind.ROWS
        unsound = kind is not Interval.BCA and (fit.inference.widened_for or _lacks_limits(found))
        warnings = _defer_to_fit(found, fit) if dependent or unsound else sample.warnings()
        if _lacks_limits(found) or math.isnan(found.slope.bias):
            warnings.append(undefined("The resamples are too few, or too alike, for some figures."))
    return Bootstrap(fit.n, fit.n_dropped, found, fit.inference.ordered, discarded, seed, warnings)
