"""Feasible GLS for errors that follow an AR(1) process: iterated Prais-Winsten."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regline.estimation.core.arithmetic import NAN, Array, dot, quietly
from regline.estimation.core.checks import checked_line
from regline.estimation.core.covariance import Covariance
from regline.estimation.core.inference import Options, conclude, exact_fit_caveats
from regline.estimation.core.line import Line
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.methods.fit import summary_of
from regline.estimation.records import Caveat, Maybe, Record, WarningCode, caveat
from regline.estimation.results import Coefficients
from regline.estimation.sample import Sample

TOLERANCE = 1e-6
MAX_ROUNDS = 50


@dataclass
class Ar1Fit(Record):
    """A line whose errors follow u(t) = ρ·u(t−1) + e(t)."""

    n: int
    """The number of rows."""
    coefficients: Coefficients
    """The GLS estimates, with classical inference on the transformed model."""
    rho: Maybe
    """ρ, the slope of û(t) on û(t−1) through the origin."""
    iterations: int
    """The rounds until ρ moved by less than 1e-6; at most 50."""
    predicted: list[float] | None
    """ŷ = intercept + slope·x, on the original scale; null with `per_row: false`."""
    residuals: list[float] | None
    """û = y − ŷ, on the original scale; null with `per_row: false`."""
    warnings: list[Caveat]
    """Why figures are null or need care."""


def _rho(residuals: Array) -> float:
    rho = float(dot(residuals[1:], residuals[:-1]) / dot(residuals[:-1], residuals[:-1]))
    # The margin keeps rounding from deciding a ρ that is exactly 1 or -1.
    if not abs(rho) < 1 - 1e-12:
        raise Refusal(
            ErrorCode.NONSTATIONARY,
            "The residuals' autocorrelation is not between -1 and 1, so the errors are not a "
            "stationary AR(1) process. Fit the changes from row to row, or the logarithms.",
        )
    return rho


def _correction(ols: Line, rho: float) -> Line:
    """The GLS fit of the OLS residuals on centred x, in which timestamps lose no digits.

    A quasi-differenced row has the constant 1 - ρ. Divided by that and weighted by its square,
    it is an ordinary row of a weighted fit.
    """

    def transform(values: Array) -> Array:
        return np.concatenate([values[:1], (values[1:] - rho * values[:-1]) / (1 - rho)])

    weights = np.full(ols.n, (1 - rho) ** 2)
    weights[0] = (1 - rho) * (1 + rho)
    return Line(transform(ols.dx), transform(ols.residuals), weights, ols.has_intercept)


@quietly
def fit_ar1(sample: Sample, options: Options) -> Ar1Fit:
    if len(sample.incomplete):
        detail = "A time series cannot skip a row. Fill in the missing values, or send one stretch."
        raise sample.refuse_missing(Refusal(ErrorCode.MISSING_VALUE, detail))
    ols = checked_line(sample, options.intercept)
    line = summary_of(ols)
    caveats = exact_fit_caveats(ols.df, ols.constant_y, ols.perfect)
    residuals: Any = ols.residuals
    rho, rounds = float(NAN), 0
    if not caveats:
        rho, previous = 0.0, np.inf
        while abs(rho - previous) > TOLERANCE and rounds < MAX_ROUNDS:
            previous, rho, rounds = rho, _rho(residuals), rounds + 1
            step = _correction(ols, rho)
            residuals = ols.residuals - step.intercept - step.slope * ols.dx
        if abs(rho - previous) > TOLERANCE:
            caveats.append(caveat(WarningCode.NOT_CONVERGED))
        line = replace(
            summary_of(step),
            pivot=ols.pivot + step.pivot,
            slope=ols.slope + step.slope,
            intercept=ols.intercept + (step.intercept - step.slope * ols.pivot),
        )
    answer = conclude(line, replace(options, covariance=Covariance.CLASSICAL))
    predicted, residuals = (ols.y - residuals, residuals) if options.per_row else (None, None)
    return Ar1Fit(ols.n, answer.coefficients, rho, rounds, predicted, residuals, caveats)
