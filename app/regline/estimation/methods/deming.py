"""Deming regression: the line for errors in both variables, whose variances have a known ratio.

The slope is found as a step δ from the least squares slope b, with the exact residuals û in place
of y. That keeps the digits of large offsets and of nearly perfect lines, also in the jackknife.
"""

import math
from dataclasses import dataclass

import numpy as np

from regline.estimation.checks import checked_line
from regline.estimation.core.arithmetic import NAN, Array, quietly, sqrt
from regline.estimation.core.line import HIGH_LEVERAGE, Line, all_but, refit
from regline.estimation.core.ols import Estimate, offset
from regline.estimation.core.student import Uncertainty, critical_t
from regline.estimation.core.sums import dot, total
from regline.estimation.errors import ErrorCode, Refusal, invalid
from regline.estimation.inputs import LARGEST, SMALLEST
from regline.estimation.methods.equation import equation
from regline.estimation.methods.inference import coefficient, exact_fit_warnings
from regline.estimation.options import OF_A_COEFFICIENT, Options
from regline.estimation.records import Record
from regline.estimation.results import Coefficients
from regline.estimation.sample import Sample
from regline.estimation.warnings import ResultWarning, WarningCode, undefined, warning

_NO_DIRECTION = (
    "x and y are too weakly correlated to rule out a vertical line, so the estimates may be far "
    "off and inference is undefined. Send data that span a wider range."
)


@dataclass
class DemingFit(Record):
    """A line through points that have errors in both x and y."""

    n: int
    """The complete rows."""
    n_dropped: int
    """The rows left out for a missing value."""
    equation: str
    """The line for people to read."""
    coefficients: Coefficients
    """`std_error` is Tukey's jackknife, and t has n − 2 degrees of freedom (Linnet).
    `classical_std_error` is always null."""
    warnings: list[ResultWarning]
    """Why figures are null."""


def _slope_step(b: float, ratio: float, sxx: Array, sxu: Array, suu: Array) -> Array:
    """δ, the root of Sxy·δ² − p·δ − q = 0 for which b + δ has the sign of Sxy."""
    sxy = b * sxx + sxu
    p, q = suu - (b * b + ratio) * sxx, (b * b + ratio) * sxu + b * suu
    root = np.hypot(b * (sxy + sxu) + suu - ratio * sxx, 2 * math.sqrt(ratio) * sxy)
    return np.where(p < 0, 2 * q / (root - p), (root + p) / (2 * sxy))


def _sums_without_each_row(line: Line[float]) -> Array:
    """The means of x − x̄ and of û, then Sxx, Sxû and Sûû. The last column leaves no row out."""
    dx, u = np.append(line.regressor.dx, 0), np.append(line.residuals, 0)
    found, n = line.estimate, line.estimate.n
    own_xx, own_xu, own_uu = np.array([dx * dx, dx * u, u * u]) * (n / (n - 1))
    sums = np.array([-dx / (n - 1), -u / (n - 1), found.sxx - own_xx, -own_xu, found.ssr - own_uu])
    # Where one row holds nearly all of a sum the subtraction loses the rest, so refit without it.
    dominant = (own_xx > HIGH_LEVERAGE * found.sxx) | (own_uu > HIGH_LEVERAGE * found.ssr)
    for row in np.flatnonzero(dominant).tolist():
        sums[:, row] = NAN
        if rest := refit(line.regressor, line.residuals, all_but(row, n)):
            mean_dx = offset(found, rest.pivot) + rest.pivot_low
            sums[:, row] = mean_dx, rest.level, rest.sxx, rest.slope * rest.sxx, rest.tss
    return sums


def _steps(line: Line[float], ratio: float) -> tuple[Array, Array]:
    """From the least squares intercept and slope to Deming's: without each row, and with all."""
    found = line.estimate
    mean_dx, mean_u, sxx, sxu, suu = _sums_without_each_row(line)
    # In units that make Sxx and TSS 1, no product overflows.
    x_unit, y_unit = sqrt(found.sxx), sqrt(found.tss)
    unit = y_unit / x_unit
    scaled = sxx / found.sxx, sxu / x_unit / y_unit, suu / found.tss
    slope_steps = unit * _slope_step(found.slope / unit, ratio / unit / unit, *scaled)
    return mean_u - slope_steps * (found.pivot + (found.pivot_low + mean_dx)), slope_steps


def _tukey(steps: Array) -> float:
    deviations = steps - total(steps) / len(steps)
    variance = dot(deviations, deviations) * (len(steps) - 1) / len(steps)
    return math.sqrt(variance) if 0 < variance < math.inf else NAN


def _has_direction(line: Estimate[float], ratio: float, confidence: float) -> bool:
    """Whether Creasy's exact interval for the line's angle leaves out the vertical."""
    t, r_squared = critical_t(float(line.df), confidence), line.r_squared
    if r_squared * line.df > t * t * (1 - r_squared):
        return True
    # Without correlation only a cloud that is clearly wider than tall has a direction.
    shape = line.tss / line.sxx / ratio
    elongation = (1 - shape) * (1 - shape) + 4 * shape * r_squared
    return shape < 1 and elongation * line.df > 4 * t * t * shape * (1 - r_squared)


@quietly
def fit_deming(
    sample: Sample, options: Options | None = None, variance_ratio: float = 1.0
) -> DemingFit:
    """Fit a line where x has errors too. The ratio is the error variance of y over that of x."""
    options = options or Options()
    if not SMALLEST <= variance_ratio <= LARGEST:
        raise invalid("variance_ratio", "variance_ratio must be between 1e-60 and 1e60.")
    sample.require_unweighted("A Deming fit")
    options.require_only("A Deming fit", *OF_A_COEFFICIENT, "per_row")  # it has no lists to omit
    line = checked_line(sample.rows(), intercept=True)
    unit, warnings = sample.x_scale, exact_fit_warnings(line.estimate)
    found, errors = line.estimate.per(unit), [NAN, NAN]
    if not found.perfect:
        if found.slope == 0:
            detail = "x and y are uncorrelated, so their line has no direction. Send other data."
            raise Refusal(ErrorCode.UNCORRELATED, detail)
        ratio = variance_ratio / unit**2  # the line has dates in microseconds
        intercept_steps, slope_steps = _steps(line, ratio)
        found.intercept += intercept_steps.item(-1)
        found.slope += slope_steps.item(-1) * unit
        if not _has_direction(line.estimate, ratio, options.confidence):
            warnings.append(undefined(_NO_DIRECTION))
        else:
            errors = [_tukey(intercept_steps[:-1]), _tukey(slope_steps[:-1]) * unit]
    if math.isnan(sum(errors)) and not warnings:
        message = "Without one of the rows there is no line, so the jackknife is undefined."
        warnings.append(warning(WarningCode.DEGENERATE_COVARIANCE, message=message))
    of_intercept, of_slope = (Uncertainty(error, 1.0, float(found.df)) for error in errors)
    coefficients = Coefficients(
        coefficient(found.intercept, options.null_intercept, of_intercept, NAN, options),
        coefficient(found.slope, options.null_slope, of_slope, NAN, options),
    )
    words = equation(found, sample.x_axis, sample.y_axis)
    dropped = len(sample.incomplete)
    return DemingFit(found.n, dropped, words, coefficients, warnings + sample.warnings())
