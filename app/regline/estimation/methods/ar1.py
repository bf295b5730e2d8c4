"""Feasible GLS for errors that follow an AR(1) process: iterated Prais-Winsten."""

from dataclasses import dataclass, replace

import numpy as np

from regline.estimation.core import lazy, series
from regline.estimation.core.arithmetic import NAN, YES, ZERO, Array, dot, quietly
from regline.estimation.core.band import classical_band
from regline.estimation.core.checks import checked_line
from regline.estimation.core.covariance import Covariance, Vcov
from regline.estimation.core.ols import Estimate, Line, fit_line
from regline.estimation.errors import ErrorCode, Refusal, invalid
from regline.estimation.methods.fit import per_row
from regline.estimation.methods.inference import (
    Reduced,
    Source,
    coefficients_of,
    exact_fit_concerns,
    model_of,
)
from regline.estimation.options import Options
from regline.estimation.records import Count, Maybe, NumberList, Record
from regline.estimation.results import Coefficients
from regline.estimation.sample import Sample
from regline.estimation.warnings import Concern, ResultWarning, WarningCode, warnings_of

TOLERANCE = 1e-6
MAX_ROUNDS = 50


@dataclass(frozen=True)
class Ar1Fit(Record):
    """A line whose errors follow u(t) = ρ·u(t−1) + e(t)."""

    n: Count
    """The number of rows."""
    coefficients: Coefficients
    """The GLS estimates, with classical inference on the transformed model."""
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


def _rho(residuals: Array) -> Array:
    rho = dot(residuals[1:], residuals[:-1]) / dot(residuals[:-1], residuals[:-1])
    # The margin keeps rounding from deciding a ρ that is exactly 1 or -1.
    if not abs(rho) < 1 - 1e-12:
        raise Refusal(
            ErrorCode.NONSTATIONARY,
            "The residuals' autocorrelation is not between -1 and 1, so the errors are not a "
            "stationary AR(1) process. Fit the changes from row to row.",
        )
    return rho


def _correction(ols: Line, rho: Array) -> Estimate:
    """The GLS fit of the OLS residuals on centred x, in which timestamps lose no digits.

    A quasi-differenced row has the constant 1 - ρ. Divided by that and weighted by its square,
    it is an ordinary row of a weighted fit.
    """

    def transform(values: Array) -> Array:
        differences = (values - rho * lazy.previous(values)) / (1 - rho)
        differences[0] = values[0]
        return lazy.held_if_roomy(differences)

    weights = np.full_like(ols.y, (1 - rho) ** 2)
    weights[0] = (1 - rho) * (1 + rho)
    on = ols.regressor
    return fit_line(transform(on.dx), transform(ols.residuals), weights, on.has_intercept).estimate


def _iterate(ols: Line) -> tuple[Estimate, Array, Array, int, bool]:
    """The last correction, the residuals after it, ρ, the rounds, and whether ρ had settled."""
    residuals, rho, rounds, settled = ols.residuals, ZERO, 0, False
    while not settled and rounds < MAX_ROUNDS:
        previous, rho, rounds = rho, _rho(residuals), rounds + 1
        step = _correction(ols, rho)
        residuals = ols.residuals - step.intercept - step.slope * ols.regressor.dx
        settled = bool(abs(rho - previous) <= TOLERANCE)
    return step, residuals, rho, rounds, settled


@quietly
def fit_ar1(sample: Sample, options: Options) -> Ar1Fit:
    if options.ordered is False:
        raise invalid("ordered", "AR(1) errors are for rows in time order. Drop ordered.")
    if len(sample.incomplete):
        detail = "A time series cannot skip a row. Fill in the missing values, or send one stretch."
        raise sample.refuse_missing(detail)
    options = replace(options, covariance=Covariance.CLASSICAL)
    ols = checked_line(sample, options.intercept)
    concerns = exact_fit_concerns(ols.estimate)
    estimate, residuals, rho, rounds = ols.estimate, ols.residuals, NAN, 0
    if not concerns:
        then, residuals, rho, rounds, settled = _iterate(ols)
        first = ols.estimate
        estimate = then._replace(
            pivot=first.pivot + then.pivot,
            slope=first.slope + then.slope,
            intercept=first.intercept + (then.intercept - then.slope * first.pivot),
        )
        concerns = [
            Concern(WarningCode.NOT_CONVERGED, not settled),
            Concern(WarningCode.STRONG_AUTOCORRELATION, series.stretches(ols, YES, False).wanders),
        ]
    vcov = Vcov(classical_band(estimate, options.intercept), estimate.df)
    reduced = Reduced(estimate, vcov, options.covariance).per(sample.x_scale)
    model = model_of(reduced, Source(sample.x_axis, sample.y_axis), options.confidence)
    predicted = along_input = None
    if options.per_row:
        predicted, along_input = per_row(sample, sample.line_up(residuals), lambda _: model)
    return Ar1Fit(
        ols.estimate.n,
        coefficients_of(reduced.estimate, model, options),
        rho,
        rounds,
        predicted,
        along_input,
        warnings_of(concerns),
    )
