"""From the sums that describe a fitted line to the answer, for one line or for many."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regline.estimation.axis import Axis
from regline.estimation.core.arithmetic import (
    NAN,
    NO,
    NO_ROWS,
    YES,
    ZERO,
    Array,
    Flags,
    Indices,
    anywhere,
    choose,
    real,
)
from regline.estimation.core.band import Band, classical_band, error_variance
from regline.estimation.core.checks import Degeneracies, Degeneracy
from regline.estimation.core.covariance import Covariance, Vcov
from regline.estimation.core.jackknife import Adjustment
from regline.estimation.core.ols import Estimate
from regline.estimation.core.student import Alternative, critical_t, p_value
from regline.estimation.methods.calibration import invert
from regline.estimation.methods.equation import equation
from regline.estimation.methods.prediction import bands, measure, new_x
from regline.estimation.model import VERSION, Model
from regline.estimation.options import Options
from regline.estimation.results import (
    Coefficient,
    Coefficients,
    Decomposition,
    Fit,
    Inference,
    Statistics,
)
from regline.estimation.warnings import Concern, WarningCode, warnings_of


class Reduced(NamedTuple):
    """A line and its variance, with the rows gone. Rows and moments both come to this."""

    estimate: Estimate
    vcov: Vcov
    covariance: Covariance
    log_weight: Array = ZERO
    """Σ ln w."""
    weighted: Flags = NO
    correlation: Array | None = None
    """Given only through the origin, where it does not follow from R²."""

    def per(self, unit: float) -> "Reduced":
        """The same, with x counted in a unit that is so many of its own."""
        (waist, at_waist, of_slope), adjustment = self.vcov.band, self.vcov.adjustment
        if adjustment:
            adjustment = replace(
                adjustment, centre=adjustment.centre / unit, unit=adjustment.unit / unit
            )
        band = Band(waist / unit, at_waist, of_slope * unit)
        vcov = self.vcov._replace(band=band, adjustment=adjustment)
        return self._replace(estimate=self.estimate.per(unit), vcov=vcov)


class Marked(NamedTuple):
    """How many rows of some kind each sample has, and their positions by the sample's index."""

    size: Indices
    rows: Callable[[int | None], Indices]

    @classmethod
    def alone(cls, positions: Indices) -> "Marked":
        return cls(len(positions), lambda _: np.sort(positions))  # type: ignore[arg-type]


UNMARKED = Marked.alone(NO_ROWS)


class Source(NamedTuple):
    """What the answer says of where the line came from."""

    x: Axis
    y: Axis
    variance_power: float | None = None
    has_rows: bool = True
    dropped: Marked = UNMARKED
    leverage_one: Marked = UNMARKED
    pivotal: Marked = UNMARKED
    """The rows of a part that alone sets the slope."""


class Answer(NamedTuple):
    fit: Fit
    concerns: list[Concern]
    degeneracies: Degeneracies


def model_of(reduced: Reduced, source: Source, confidence: float) -> Model:
    line, band, adjustment = reduced.estimate, reduced.vcov.band, reduced.vcov.adjustment
    ser = error_variance(line) ** 0.5
    unseen = (source.leverage_one.size > 0) & (reduced.covariance != Covariance.CLASSICAL)
    total = (
        ser
        + band.slope_std_error
        + (0 * (adjustment.variance[4] + adjustment.variance[0]) if adjustment else 0)
    )
    if anywhere(void := choose(unseen, YES, total != total)):

        def voided(values: list[Array]) -> list[Array]:
            return [choose(void, NAN, value) for value in values]

        band = Band(*voided([*band]))
        if adjustment:
            centre, unit = voided([adjustment.centre, adjustment.unit])
            adjustment = Adjustment(
                centre, unit, voided(adjustment.mean), voided(adjustment.variance)
            )
    return Model(
        VERSION,
        line.pivot,
        line.pivot_low,
        line.level,
        line.level_low,
        line.slope,
        line.slope_low,
        *band,
        ser=ser,
        df=line.df if adjustment else reduced.vcov.df,
        confidence=confidence,
        weighted=reduced.weighted,
        x_min=line.x_min if source.has_rows else NAN,
        x_max=line.x_max if source.has_rows else NAN,
        adjustment=adjustment,
        time_unit=source.x.unit,
        x_transform=source.x.transform,
        y_transform=source.y.transform,
        variance_power=source.variance_power,
    )


def t_test(
    difference: Array, std_error: Array, scale: Array, df: Array, confidence: float,
    alternative: Alternative,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """t, its p-value and the interval's margin, for an estimate's difference from a null value."""
    t = difference / std_error
    return t, p_value(scale * t, df, alternative), critical_t(df, confidence) * std_error / scale


def coefficients_of(line: Estimate, model: Model, options: Options) -> Coefficients:
    def coefficient(
        estimate: Array, null: float, std_error: Array, classical: Array, dx: Array | None
    ) -> Coefficient:
        scale, df = model.distribution(dx)
        if model.adjustment:  # which is lost wherever the standard error is
            scale, df = scale + 0 * std_error, df + 0 * std_error
        t, p, margin = t_test(
            estimate - null, std_error, scale, df, options.confidence, options.alternative
        )
        lower, upper = estimate - margin, estimate + margin
        return Coefficient(estimate, std_error, t, p, lower, upper, classical, real(df), scale)

    classical = classical_band(line, options.intercept)
    slope = coefficient(
        line.slope, options.null_slope, model.slope_std_error, classical.slope_std_error, None
    )
    if not options.intercept:
        return Coefficients(None, slope)
    origin = model.offset(ZERO)
    std_errors = model.band().std_error(origin), classical.std_error(origin)
    return Coefficients(
        coefficient(line.intercept, options.null_intercept, *std_errors, origin), slope
    )


def _goodness(reduced: Reduced, intercept: bool) -> tuple[Decomposition, Statistics]:
    line, parameters = reduced.estimate, 2 + intercept
    n, df, variance = real(line.n), choose(line.df > 0, real(line.df), NAN), error_variance(line)
    ess = line.slope * line.sxx * line.slope
    tss = ess + line.ssr
    f, r_squared = ess / variance, ess / tss
    correlation = reduced.correlation
    if correlation is None:
        correlation = choose(line.slope < 0, -(r_squared**0.5), r_squared**0.5)
    deviance = n * (np.log(2 * math.pi * variance * df / n) + 1) - reduced.log_weight
    ssr = choose(line.unresolved, NAN, line.ssr)
    return Decomposition(tss, ess, ssr, intercept, f, p_value(f**0.5, df)), Statistics(
        r_squared=r_squared,
        adjusted_r_squared=r_squared - line.ssr / tss / df,
        correlation=correlation,
        ser=(ssr / df) ** 0.5,
        rmse=(ssr / line.total_weight) ** 0.5,
        log_likelihood=-deviance / 2,
        aic=deviance + 2 * parameters,
        bic=deviance + parameters * np.log(n),
    )


def exact_fit_concerns(line: Estimate) -> list[Concern]:
    """Why the residuals say nothing, if they do not."""
    if not anywhere(line.perfect):
        return []
    explained = line.constant_y | line.unresolved | (line.df == 0)
    return [
        Concern(WarningCode.NO_DEGREES_OF_FREEDOM, line.df == 0),
        Concern(WarningCode.CONSTANT_Y, line.constant_y),
        Concern(WarningCode.UNRESOLVED_RESIDUALS, line.unresolved),
        Concern(WarningCode.PERFECT_FIT, line.perfect & ~explained),
    ]


def _concerns(
    reduced: Reduced, coefficients: Coefficients, source: Source, options: Options
) -> list[Concern]:
    line, concerns = reduced.estimate, exact_fit_concerns(reduced.estimate)
    margins = coefficients.slope.ci_upper - (coefficients.intercept or coefficients.slope).ci_lower
    if anywhere(margins != margins) or anywhere(source.leverage_one.size > 0):
        leverage_one = source.leverage_one.size > 0
        degenerate = (margins != margins) & ~(line.perfect | leverage_one)
        concerns += [
            Concern(WarningCode.LEVERAGE_ONE, leverage_one, source.leverage_one.rows),
            Concern(WarningCode.DEGENERATE_COVARIANCE, degenerate, source.pivotal.rows),
        ]
    if reduced.correlation is not None:
        undefined = np.isnan(reduced.correlation) & ~line.constant_y
        message = "x or y does not vary, so their correlation is undefined."
        concerns.append(Concern(WarningCode.UNDEFINED, undefined, message=message))
    return concerns + options.estimator.concerns(reduced.vcov)


def infer(
    reduced: Reduced,
    source: Source,
    options: Options,
    per_row: Callable[[Model], tuple[Array, Array]] | None = None,
) -> Answer:
    """The finished fit. `per_row` gives its predicted values and residuals, if it has them."""
    line, vcov, confidence = reduced.estimate, reduced.vcov, options.confidence
    model = model_of(reduced, source, confidence)
    coefficients = coefficients_of(line, model, options)
    concerns = _concerns(reduced, coefficients, source, options)
    prediction = calibration = None
    degeneracies: Degeneracies = []
    if options.at is not None or options.at_times is not None:
        at = new_x(model.x_axis, options.at, options.at_times, ("at", "at_times"))
        prediction, more = bands(model, *at, None, confidence)
        degeneracies.append((Degeneracy.OVERFLOW, np.isinf(prediction.predicted).any(axis=0)))
        concerns += more
    if options.at_y is not None:
        at_y = measure(model.y_axis, "at_y", options.at_y)
        calibration, more = invert(model, at_y, None, confidence)
        concerns += more
    if anywhere(source.dropped.size > 0):
        dropped = source.dropped
        concerns.append(Concern(WarningCode.ROWS_DROPPED, dropped.size > 0, dropped.rows))
    inference = Inference(
        reduced.covariance,
        vcov.df,
        confidence,
        vcov.lags,
        vcov.parts,
        vcov.part_count,
        options.null_slope,
        options.null_intercept if options.intercept else None,
        options.alternative,
    )
    predicted, residuals = per_row(model) if per_row else (None, None)
    fit = Fit(
        line.n,
        source.dropped.size,
        equation(line, source.x, source.y, options.intercept),
        coefficients,
        inference,
        *_goodness(reduced, options.intercept),
        predicted,
        residuals,
        prediction,
        calibration,
        model,
        warnings_of(concerns, line.n),
    )
    return Answer(fit, concerns, degeneracies)
