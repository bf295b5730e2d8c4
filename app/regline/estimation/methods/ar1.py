"""Feasible GLS for errors that follow an AR(1) process: iterated Prais-Winsten."""

from dataclasses import dataclass, replace

import numpy as np

from regline.estimation.checks import checked_line, constant_x
from regline.estimation.core import series
from regline.estimation.core.arithmetic import NAN, Array, quietly, quotient, sqrt
from regline.estimation.core.band import Band, classical_band
from regline.estimation.core.carryover import ar1_covariance
from regline.estimation.core.covariance import Covariance, Vcov
from regline.estimation.core.line import Line
from regline.estimation.core.ols import Estimate, Regressor, solve
from regline.estimation.core.sums import ONE, dot
from regline.estimation.errors import ErrorCode, Refusal, invalid
from regline.estimation.methods.fit import per_row
from regline.estimation.methods.inference import (
    Specification,
    Summary,
    coefficients_of,
    exact_fit_warnings,
    model_of,
)
from regline.estimation.options import OF_A_COEFFICIENT, Options
from regline.estimation.records import Maybe, NumberList, Record
from regline.estimation.results import Coefficients
from regline.estimation.sample import Sample
from regline.estimation.warnings import ResultWarning, WarningCode, warning

TOLERANCE = 1e-6
MAX_ROUNDS = 50
_WANDERS = (
    "The residuals move in long swings, which may be a random walk, a cycle or a curve, and not "
    "the AR(1) process that this fit assumes. /v1/forecast allows for a walk, and takes a period."
)


@dataclass
class Ar1Fit(Record):
    """A line whose errors follow u(t) = ρ·u(t−1) + e(t)."""

    n: int
    """The number of rows."""
    coefficients: Coefficients
    """The GLS estimates, with inference that allows for ρ being estimated. Under the covariance
    `classical`, and in `classical_std_error`, ρ is taken as known."""
    rho: Maybe
    """ρ, the slope of û(t) on û(t−1) through the origin."""
    iterations: int
    """The rounds until ρ moved by less than 1e-6; at most 50."""
    predicted: NumberList | None
    """ŷ = intercept + slope·x, in y's own units; null with `per_row: false`."""
    residuals: NumberList | None
    """û = y − ŷ, not quasi-differenced; null with `per_row: false`."""
    warnings: list[ResultWarning]
    """Why figures are null or need care."""


def _rho(residuals: Array) -> float:
    rho = quotient(dot(residuals[1:], residuals[:-1]), dot(residuals[:-1], residuals[:-1]))
    # The margin keeps rounding from deciding a ρ that is exactly 1 or -1.
    if not abs(rho) < 1 - 1e-12:
        raise Refusal(
            ErrorCode.NONSTATIONARY,
            "The residuals' autocorrelation is not between -1 and 1, so the errors are not a "
            "stationary AR(1) process. Fit the changes from row to row.",
        )
    return rho


def _correction(ols: Line[float], rho: float) -> Estimate[float]:
    """The GLS fit of the OLS residuals on centred x, in which timestamps lose no digits.

    A quasi-differenced row has the constant 1 - ρ. Divided by that and weighted by its square,
    it is an ordinary row of a weighted fit.
    """

    def transform(values: Array) -> Array:
        return np.concatenate([values[:1], (values[1:] - rho * values[:-1]) / (1 - rho)])

    weights = np.full_like(ols.y, (1 - rho) ** 2)
    weights[0] = (1 - rho) * (1 + rho)
    on = Regressor(ONE, transform(ols.regressor.dx), weights, ols.regressor.has_intercept)
    if (solved := solve(on, transform(ols.residuals))) is None:
        raise constant_x(on.has_intercept)
    return solved[0]


def _iterate(ols: Line[float]) -> tuple[Estimate[float], Array, float, int, bool]:
    """The last correction, the residuals after it, ρ, the rounds, and whether ρ had settled."""
    residuals, rho, rounds, settled = ols.residuals, 0.0, 0, False
    while not settled and rounds < MAX_ROUNDS:
        previous, rho, rounds = rho, _rho(residuals), rounds + 1
        step = _correction(ols, rho)
        residuals = ols.residuals - step.intercept - step.slope * ols.regressor.dx
        settled = abs(rho - previous) <= TOLERANCE
    return step, residuals, rho, rounds, settled


def _band(estimate: Estimate[float], dx: Array, residuals: Array, rho: float) -> Band[float]:
    """The band that allows for ρ being estimated, where `dx` is measured from the pivot."""
    unit = abs(dx).max().item()
    regressors = [np.ones_like(dx), dx / unit] if estimate.has_intercept else [dx / unit]
    covariance = ar1_covariance(np.array([*regressors, residuals]), rho).tolist()
    if not estimate.has_intercept:
        return Band(0.0, 0.0, sqrt(covariance[0][0]) / unit)
    (of_level, shared), (_, of_slope) = covariance
    waist = -shared / of_slope
    return Band(waist * unit, sqrt(of_level + waist * shared), sqrt(of_slope) / unit)


def _require_suited(sample: Sample, options: Options) -> None:
    sample.require_unweighted("An AR(1) fit")
    if options.covariance not in (Covariance.JACKKNIFE, Covariance.CLASSICAL):
        detail = "An AR(1) fit takes the default covariance or classical. Send that, or none."
        raise invalid("covariance", detail)
    if options.ordered is False:
        raise invalid("ordered", "AR(1) errors are for rows in time order. Drop ordered.")
    honoured = "intercept", "covariance", "ordered", "per_row", *OF_A_COEFFICIENT
    options.require_only("An AR(1) fit", *honoured)
    if len(sample.incomplete):
        detail = "A time series cannot skip a row. Fill in the missing values, or send one stretch."
        raise sample.refuse_missing(detail)


@quietly
def fit_ar1(sample: Sample, options: Options | None = None) -> Ar1Fit:
    """Fit a series whose errors are AR(1) from row to row."""
    options = options or Options()
    _require_suited(sample, options)
    ols = checked_line(sample.rows(), options.intercept)
    warnings = exact_fit_warnings(ols.estimate)
    estimate, residuals, rho, rounds = ols.estimate, ols.residuals, NAN, 0
    band = classical_band(estimate)
    if not warnings:
        then, residuals, rho, rounds, settled = _iterate(ols)
        first = ols.estimate
        estimate = replace(
            then,
            pivot=first.pivot + then.pivot,
            slope=first.slope + then.slope,
            intercept=first.intercept + (then.intercept - then.slope * first.pivot),
        )
        band = classical_band(estimate)
        if options.covariance is not Covariance.CLASSICAL and not estimate.perfect:
            band = _band(estimate, ols.regressor.dx - then.pivot, residuals, rho)
        if not settled:
            warnings.append(warning(WarningCode.NOT_CONVERGED))
        if series.stretches(ols, False).wanders:
            warnings.append(warning(WarningCode.STRONG_AUTOCORRELATION, message=_WANDERS))
    vcov = Vcov(Covariance.CLASSICAL, band, estimate.df)
    summary = Summary(estimate, vcov).per(sample.x_scale)
    model = model_of(summary, Specification(options, sample.x_axis, sample.y_axis))
    coefficients = coefficients_of(summary.estimate, model, options)
    found = Ar1Fit(estimate.n, coefficients, rho, rounds, None, None, warnings)
    if options.per_row:
        found.predicted, found.residuals = per_row(sample, sample.line_up(residuals))
    return found
