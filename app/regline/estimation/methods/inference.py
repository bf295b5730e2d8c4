"""From a line and its variance to the answer. The rows are gone, and all is plain floats."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regline.estimation.axis import Axis
from regline.estimation.calibration import invert
from regline.estimation.core.adjustment import NO_ADJUSTMENT
from regline.estimation.core.arithmetic import NAN, NO_ROWS, Indices, quotient, sqrt
from regline.estimation.core.band import NO_BAND, classical_band, std_error_at, without_rounding
from regline.estimation.core.covariance import Covariance, Vcov
from regline.estimation.core.ols import Estimate
from regline.estimation.core.student import Alternative, Uncertainty, p_value
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.methods.equation import equation
from regline.estimation.model import VERSION, Model
from regline.estimation.options import Options
from regline.estimation.prediction import OVERFLOW, bands, measure, new_x
from regline.estimation.results import (
    Coefficient,
    Coefficients,
    Decomposition,
    Fit,
    Inference,
    Statistics,
)
from regline.estimation.warnings import ResultWarning, WarningCode, undefined, warning


class Specification:
    """What the variables are, and what is asked of their line. All groups share it."""

    def __init__(
        self, options: Options, x: Axis, y: Axis, variance_power: float | None = None
    ) -> None:
        self.options, self.x, self.y, self.variance_power = options, x, y, variance_power
        self.at = self.at_y = None
        if options.at is not None or options.at_times is not None:
            self.at = new_x(x, options.at, options.at_times, ("at", "at_times"))
        if options.at_y is not None:
            self.at_y = measure(y, "at_y", options.at_y)


class Summary(NamedTuple):
    """All that is left of a sample once it is fitted. Rows and moments both come to this."""

    estimate: Estimate[float]
    vcov: Vcov
    ordered: bool = False
    """Whether the rows were taken as a series."""
    log_weight: float = 0.0
    """Σ ln w."""
    weighted: bool = False
    correlation: float | None = None
    """Given only through the origin, where it does not follow from R²."""
    dropped: Indices = NO_ROWS
    leverage_one: Indices = NO_ROWS
    """Like `dropped`, these are positions in the request."""
    from_moments: bool = False

    def per(self, unit: float) -> Summary:
        """The same, with x counted in a unit that is so many of its own."""
        if unit == 1:
            return self
        vcov = replace(
            self.vcov,
            band=self.vcov.band.per(unit),
            adjustment=self.vcov.adjustment and self.vcov.adjustment.per(unit),
            second_band=self.vcov.second_band and self.vcov.second_band.per(unit),
        )
        return self._replace(estimate=self.estimate.per(unit), vcov=vcov)


def model_of(summary: Summary, specification: Specification) -> Model:
    line, vcov = summary.estimate, summary.vcov
    band, adjustment = without_rounding(vcov.band, line), vcov.adjustment
    unseen = len(summary.leverage_one) and vcov.covariance is not Covariance.CLASSICAL
    lost = adjustment and not math.isfinite(adjustment.variance[0] + adjustment.variance[4])
    if band is NO_BAND or unseen or lost:
        band, adjustment = NO_BAND, adjustment and NO_ADJUSTMENT
    return Model(
        VERSION,
        line.pivot,
        line.pivot_low,
        line.level,
        line.level_low,
        line.slope,
        line.slope_low,
        band.waist,
        band.waist_std_error,
        band.slope_std_error,
        ser=sqrt(line.error_variance),
        df=line.df if adjustment else vcov.df,
        confidence=specification.options.confidence,
        weighted=summary.weighted,
        x_min=NAN if summary.from_moments else line.x_min,
        x_max=NAN if summary.from_moments else line.x_max,
        adjustment=adjustment,
        time_unit=specification.x.unit,
        x_transform=specification.x.transform,
        y_transform=specification.y.transform,
        variance_power=specification.variance_power,
        scatter=vcov.scatter,
        second_band=None if band is NO_BAND else vcov.second_band,
    )


def coefficient(
    estimate: float,
    null: float,
    uncertainty: Uncertainty[float],
    classical: float,
    options: Options,
) -> Coefficient:
    """`classical` is the standard error under equal variance, which is only shown."""
    t, p = uncertainty.test(estimate - null, options.alternative)
    margin = uncertainty.margin(options.confidence)
    lower, upper = estimate - margin, estimate + margin
    std_error, scale, df = uncertainty.std_error, uncertainty.scale, uncertainty.df
    return Coefficient(estimate, std_error, t, p, lower, upper, classical, df, scale)


def coefficients_of(line: Estimate[float], model: Model, options: Options) -> Coefficients:
    band, null = classical_band(line), options.null_slope
    slope = coefficient(line.slope, null, model.of_slope(), band.slope_std_error, options)
    if not line.has_intercept:
        return Coefficients(None, slope)
    classical, null = std_error_at(band, model.offset(0.0)), options.null_intercept
    intercept = coefficient(line.intercept, null, model.of_intercept(), classical, options)
    return Coefficients(intercept, slope)


def _decomposition(line: Estimate[float]) -> Decomposition:
    f = quotient(line.ess, line.error_variance)
    ssr = NAN if line.unresolved else line.ssr
    return Decomposition(line.tss, line.ess, ssr, line.has_intercept, f, p_value(sqrt(f), line.df))


def _statistics(summary: Summary) -> Statistics:
    line, correlation = summary.estimate, summary.correlation
    n, df, parameters, r_squared = line.n, line.df or NAN, 2 + line.has_intercept, line.r_squared
    ssr = NAN if line.unresolved else line.ssr
    if correlation is None:
        correlation = -sqrt(r_squared) if line.slope < 0 else sqrt(r_squared)
    deviance = NAN
    if line.error_variance > 0:
        deviance = n * (math.log(2 * math.pi * ssr / n) + 1) - summary.log_weight
    return Statistics(
        r_squared=r_squared,
        adjusted_r_squared=r_squared - quotient(line.ssr, line.tss) / df,
        correlation=correlation,
        ser=sqrt(ssr / df),
        rmse=sqrt(ssr / line.total_weight),
        log_likelihood=-deviance / 2,
        aic=deviance + 2 * parameters,
        bic=deviance + parameters * math.log(n),
    )


def exact_fit_warnings(line: Estimate[float]) -> list[ResultWarning]:
    """Why the residuals say nothing, if they do not."""
    if not line.perfect:
        return []
    causes = {
        WarningCode.NO_DEGREES_OF_FREEDOM: line.df == 0,
        WarningCode.CONSTANT_Y: line.constant_y,
        WarningCode.UNRESOLVED_RESIDUALS: line.unresolved,
    }
    codes = [code for code, found in causes.items() if found] or [WarningCode.PERFECT_FIT]
    return list(map(warning, codes))


def _warnings(summary: Summary, coefficients: Coefficients) -> list[ResultWarning]:
    line, warnings = summary.estimate, exact_fit_warnings(summary.estimate)
    limits = coefficients.slope.ci_upper, (coefficients.intercept or coefficients.slope).ci_lower
    if len(summary.leverage_one):
        warnings.append(warning(WarningCode.LEVERAGE_ONE, np.sort(summary.leverage_one)))
    elif math.isnan(sum(limits)) and not line.perfect:
        warnings.append(warning(WarningCode.DEGENERATE_COVARIANCE, np.sort(summary.vcov.pivotal)))
    if math.isnan(summary.correlation or 0) and not line.constant_y:
        warnings.append(undefined("x or y does not vary, so their correlation is undefined."))
    return [*warnings, *summary.vcov.warnings]


def infer(summary: Summary, specification: Specification) -> Fit:
    """The finished fit, without per-row lists."""
    line, vcov, options = summary.estimate, summary.vcov, specification.options
    model = model_of(summary, specification)
    coefficients = coefficients_of(line, model, options)
    warnings, prediction, calibration = _warnings(summary, coefficients), None, None
    if specification.at is not None:
        prediction = bands(model, *specification.at, None, options.confidence)
        if np.isinf(prediction.predicted).any():
            raise Refusal(ErrorCode.OUT_OF_RANGE, OVERFLOW, ("at",))
        warnings += prediction.warnings
    if specification.at_y is not None:
        calibration = invert(model, specification.at_y, None, options.confidence)
        warnings += calibration.warnings
    if len(summary.dropped):
        warnings.append(warning(WarningCode.ROWS_DROPPED, summary.dropped))
    inference = Inference(
        vcov.covariance,
        vcov.df,
        options.confidence,
        vcov.lags,
        vcov.parts,
        vcov.part_count,
        summary.ordered,
        vcov.widened_for if model.second_band else None,
        options.null_slope,
        options.null_intercept if options.intercept else None,
        Alternative(options.alternative),
    )
    return Fit(
        line.n,
        len(summary.dropped),
        equation(line, specification.x, specification.y),
        coefficients,
        inference,
        _decomposition(line),
        _statistics(summary),
        predicted=None,
        residuals=None,
        prediction=prediction,
        calibration=calibration,
        model=model,
        warnings=warnings,
    )
