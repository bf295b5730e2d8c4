"""From the sums that describe a fitted line to the answer, for one line or a batch."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from regline.estimation.core import covariance as variance
from regline.estimation.core.arithmetic import NAN, Array, PerSample, choose
from regline.estimation.core.checks import require_in_range
from regline.estimation.core.covariance import Covariance, Spread
from regline.estimation.core.student import critical_t, two_sided_p
from regline.estimation.methods.prediction import bands, prediction_caveats
from regline.estimation.model import VERSION, Model
from regline.estimation.records import Caveat, Record, WarningCode, caveat, undefined
from regline.estimation.results import (
    Coefficient,
    Coefficients,
    Decomposition,
    Fit,
    Inference,
    Statistics,
)

_FEW_CLUSTERS = 30
_STRONG_AUTOCORRELATION = 0.5


@dataclass
class Options:
    """How to fit. `FitRequest` in the OpenAPI document describes each option."""

    intercept: bool = True
    covariance: Covariance = Covariance.HC3
    lags: int | None = None
    confidence: float = 0.95
    per_row: bool = True
    at: Array | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.covariance, Covariance):  # its name will do
            self.covariance = Covariance(self.covariance)


@dataclass
class Summary(Record):
    """All that the answer needs to know of a line, once its rows are gone. Fields are per sample.

    The line's own fields are those of `Line`, and the robust band's those of `Spread`.
    """

    n: PerSample
    total_weight: PerSample
    pivot: PerSample
    pivot_low: PerSample
    level: PerSample
    level_low: PerSample
    intercept: PerSample
    slope: PerSample
    slope_low: PerSample
    sxx: PerSample
    ssr: PerSample
    constant_y: PerSample
    perfect: PerSample
    """Whether the residuals are too small to carry information."""
    x_min: PerSample = None
    x_max: PerSample = None
    log_weight: PerSample = None
    """Σ ln w; None without weights."""
    correlation: PerSample = None
    """Given only through the origin, where it does not follow from R²."""
    leverage_row: PerSample = -1
    """The input position of the row of leverage 1, or -1."""
    waist: PerSample = None
    waist_std_error: PerSample = None
    slope_std_error: PerSample = None
    clusters: PerSample = None
    lags: PerSample = None
    autocorrelation: PerSample = None


def _coefficient(
    estimate: PerSample, std_error: PerSample, classical: PerSample, df: PerSample, t: PerSample
) -> Coefficient:
    ratio, margin = estimate / std_error, t * std_error
    p_value = two_sided_p(ratio, df)
    return Coefficient(
        estimate, std_error, ratio, p_value, estimate - margin, estimate + margin, classical
    )


def _coefficients(line: Summary, model: Model, classical: Spread, intercept: bool) -> Coefficients:
    df, spread = model.df, model.spread()
    t = critical_t(df, model.confidence)
    slope = _coefficient(line.slope, spread.slope_std_error, classical.slope_std_error, df, t)
    if not intercept:
        return Coefficients(None, slope)
    origin = model.offset(0.0)
    std_errors = spread.std_error(origin), classical.std_error(origin)
    return Coefficients(_coefficient(line.intercept, *std_errors, df, t), slope)


def _goodness(
    line: Summary, intercept: bool, df: PerSample, error_variance: PerSample
) -> tuple[Decomposition, Statistics]:
    n, ssr, parameters = line.n, line.ssr, 2 + intercept
    ess = line.slope * line.sxx * line.slope
    tss = ess + ssr
    f = ess / error_variance
    r_squared = ess / tss
    correlation = line.correlation
    if correlation is None:
        correlation = choose(line.slope < 0, -1, 1) * r_squared**0.5
    log_weight = 0.0 if line.log_weight is None else line.log_weight
    deviance = n * (np.log(2 * math.pi * error_variance * df / n) + 1) - log_weight
    return Decomposition(tss, ess, ssr, intercept, f, two_sided_p(f**0.5, df)), Statistics(
        r_squared=r_squared,
        adjusted_r_squared=r_squared - ssr / tss / df,
        correlation=correlation,
        ser=(ssr / df) ** 0.5,
        rmse=(ssr / line.total_weight) ** 0.5,
        log_likelihood=-deviance / 2,
        aic=deviance + 2 * parameters,
        bic=deviance + parameters * np.log(n * 1.0),
    )


def _model(
    line: Summary, classical: Spread, ser: PerSample, df: PerSample, confidence: float
) -> Model:
    spread: Any = classical
    if line.waist is not None:
        robust = line.waist, line.waist_std_error, line.slope_std_error
        void = choose(line.leverage_row >= 0, True, np.isnan(ser + line.slope_std_error))
        spread = [choose(void, NAN, part) for part in robust]
    return Model(
        version=VERSION,
        pivot=line.pivot,
        pivot_low=line.pivot_low,
        level=line.level,
        level_low=line.level_low,
        slope=line.slope,
        slope_low=line.slope_low,
        waist=spread[0],
        waist_std_error=spread[1],
        slope_std_error=spread[2],
        ser=ser,
        df=df if line.clusters is None else line.clusters - 1,
        confidence=confidence,
        weighted=line.log_weight is not None,
        x_min=line.x_min,
        x_max=line.x_max,
    )


def conclude(line: Summary, options: Options) -> Fit:
    """The answer's numbers. `explain` adds its words."""
    intercept = options.intercept
    df = line.n - 1 - intercept
    usable_df = choose(df > 0, df, NAN)
    error_variance = choose(line.perfect, NAN, line.ssr / usable_df)
    classical = variance.classical(error_variance, line.total_weight, line.sxx, intercept)
    model = _model(line, classical, error_variance**0.5, df, options.confidence)
    decomposition, statistics = _goodness(line, intercept, usable_df, error_variance)
    prediction = None
    if options.at is not None:
        require_in_range("at", options.at)
        at = options.at[:, None] if np.ndim(line.slope) else options.at
        prediction = bands(model, at, None if model.weighted else model.ser, options.confidence)
    return Fit(
        n=line.n,
        n_dropped=0,
        equation="",
        coefficients=_coefficients(line, model, classical, intercept),
        inference=Inference(options.covariance, model.df, options.confidence, line.lags),
        decomposition=decomposition,
        statistics=statistics,
        predicted=None,
        residuals=None,
        prediction=prediction,
        model=model,
        warnings=[],
    )


def exact_fit_caveats(df: int, constant_y: bool, perfect: bool) -> list[Caveat]:
    """Why the residuals say nothing, if they do not."""
    caveats = [caveat(WarningCode.NO_DEGREES_OF_FREEDOM)] if df == 0 else []
    if constant_y:
        caveats.append(caveat(WarningCode.CONSTANT_Y))
    return caveats or ([caveat(WarningCode.PERFECT_FIT)] if perfect else [])


def _caveats(fit: Fit, line: Summary) -> list[Caveat]:
    intercept, slope = fit.coefficients.intercept, fit.coefficients.slope
    df = line.n - 1 - (intercept is not None)
    caveats = exact_fit_caveats(df, line.constant_y, line.perfect)
    if line.leverage_row >= 0:
        caveats.append(caveat(WarningCode.LEVERAGE_ONE, [line.leverage_row]))
    if not caveats and (slope.t != slope.t or (intercept and intercept.t != intercept.t)):
        caveats.append(caveat(WarningCode.DEGENERATE_COVARIANCE))
    if line.correlation != line.correlation and not line.constant_y:
        caveats.append(undefined("x or y does not vary, so their correlation is undefined."))
    if line.clusters is not None and line.clusters < _FEW_CLUSTERS:
        caveats.append(caveat(WarningCode.FEW_CLUSTERS))
    if not line.perfect and (line.autocorrelation or 0) > _STRONG_AUTOCORRELATION:
        caveats.append(caveat(WarningCode.STRONG_AUTOCORRELATION))
    return caveats


def equation(coefficients: Coefficients, x_name: str, y_name: str) -> str:
    intercept, slope = coefficients.intercept, coefficients.slope.estimate
    if intercept is None:
        return f"{y_name} = {slope:.6g} * {x_name}"
    sign = "-" if slope < 0 else "+"
    return f"{y_name} = {intercept.estimate:.6g} {sign} {abs(slope):.6g} * {x_name}"


def explain(fit: Fit, line: Summary, x_name: str, y_name: str) -> Fit:
    """Write the equation and the warnings of one line."""
    fit.equation = equation(fit.coefficients, x_name, y_name)
    fit.warnings = _caveats(fit, line)
    if fit.prediction is not None:
        fit.prediction.warnings = prediction_caveats(fit.prediction)
        fit.warnings += fit.prediction.warnings
    return fit
