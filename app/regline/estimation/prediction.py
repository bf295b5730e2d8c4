"""What a model says at new values of x."""

import math
from dataclasses import dataclass, replace

import numpy as np

from regline.estimation.axis import Axis, microseconds
from regline.estimation.core.arithmetic import NAN, Array, Flags, quietly, two_quotient
from regline.estimation.core.scatter import position
from regline.estimation.core.student import critical_t
from regline.estimation.errors import ErrorCode, invalid
from regline.estimation.inputs import (
    NO_LOG,
    SMALLEST,
    Column,
    as_column,
    as_instants,
    as_numbers,
    require_all,
    require_confidence,
    require_in_range,
    require_length,
)
from regline.estimation.model import Model, height
from regline.estimation.records import FlagList, Maybe, MaybeList, NumberList, Record
from regline.estimation.warnings import ResultWarning, WarningCode, about, undefined, warning

OVERFLOW = "A predicted value is too large for a double. Ask for values of x nearer the data."
NO_INTERVAL = "The fit left a variance undefined, so there is no interval."
TOO_WIDE = "A limit is too large for a double."


@dataclass(slots=True)  # a reply can hold millions
class Effect(Record):
    """The change in ŷ that goes with a change in x. Under a log, both are on its scale."""

    change: float
    """Δx."""
    estimate: float
    """slope·Δx."""
    std_error: Maybe
    """SE(slope)·|Δx|."""
    ci_lower: Maybe
    """Δx times one limit of the slope."""
    ci_upper: Maybe
    """Δx times the other."""


@dataclass
class Prediction(Record):
    """The line at new values of x. The lists of numbers run along those values, and are in y's
    own units: under a log, the antilog of the figures below. The margin m is t·std_error / a,
    with the scale a and the degrees of freedom that the covariance has at that x."""

    predicted: NumberList
    """ŷ = intercept + slope·x."""
    std_error: MaybeList
    """√Var ŷ, under the fit's covariance. Under a log of y, ŷ times the error of ln ŷ."""
    ci_lower: MaybeList
    """ŷ − m: the lower limit for the conditional mean."""
    ci_upper: MaybeList
    """ŷ + m: the upper limit for the conditional mean."""
    pi_lower: MaybeList | None
    """ŷ − √(t²·s²/w + m²): the lower limit for a new observation. s is the model's `scatter` at
    that x, if it has one, and otherwise its `ser`. Null for a weighted model without weights."""
    pi_upper: MaybeList | None
    """ŷ + √(t²·s²/w + m²): the upper limit for a new observation, like `pi_lower`."""
    extrapolated: FlagList | None
    """Whether x lies outside the fitted range; null for a fit from moments."""
    effects: list[Effect]
    """One for each of `changes`."""
    warnings: list[ResultWarning]
    """Why figures are null or need care. Rows are positions among the new values."""


def measure(axis: Axis, name: str, values: Column) -> Array:
    """Plain values on the line's scale."""
    plain = as_numbers(name, values)
    if axis.transform:
        variable = "y" if name in ("y", "at_y") else "x"
        require_all(plain > 0, name, ErrorCode.OUT_OF_RANGE, NO_LOG.format(variable))
    measured = axis.measured(plain)
    require_in_range(name, measured)
    return measured


def new_x(
    axis: Axis, x: Column | None, times: Column | None, names: tuple[str, str]
) -> tuple[Array, Array | float]:
    """Numbers or times on the line's scale, and the digits of a time that do not fit."""
    if times is None:
        column = as_column(names[0], () if x is None else x)
        if column.dtype.kind != "M":
            return measure(axis, names[0], column), 0.0
        times, names = column, (names[0], names[0])
    if axis.unit is None:
        detail = (
            f"Times in {names[1]} need a fit whose x is a time. Fit times, or declare x to be one "
            f"with time_unit; or send numbers as {names[0]}."
        )
        raise invalid(names[1], detail)
    ticks = microseconds(as_instants(names[1], times))
    require_all(~np.isnan(ticks), names[1], ErrorCode.INVALID_REQUEST, "A time is needed here.")
    return two_quotient(ticks, axis.unit.microseconds)


def new_weights(weights: Column | None, values: Array, name: str) -> Array | None:
    if weights is None:
        return None
    given = as_numbers("weights", weights)
    require_length("weights", given, len(values), name)
    detail = "The weight of a new observation must be positive."
    require_all(given > 0, "weights", ErrorCode.INVALID_REQUEST, detail)
    detail = "A weight must be at least 1e-60."
    require_all(given >= SMALLEST, "weights", ErrorCode.OUT_OF_RANGE, detail)
    return given


def error_margin(model: Model, x: Array, weights: Array | None, confidence: float) -> Array:
    """t times the standard deviation of a new observation's error; NaN where that needs weights."""
    if model.scatter:
        std, df = model.scatter.at(position(x, model.x_min, model.x_max))
        margin = critical_t(np.minimum(df, model.df), confidence) * std
    else:
        margin = np.full(len(x), critical_t(float(model.df), confidence) * model.ser)
    if model.variance_power:
        margin *= abs(model.x_axis.plain(x)) ** (model.variance_power / 2)
    if weights is None:
        return np.full(len(x), NAN) if model.weighted else margin
    margin /= np.sqrt(weights)
    return margin


def extrapolated(model: Model, x: Array) -> Flags:
    return (x < model.x_min) | (x > model.x_max)


def extrapolation(model: Model, x: Array, what: str) -> list[ResultWarning]:
    if not len(outside := extrapolated(model, x).nonzero()[0]):
        return []
    message = f"Some {what} of x lie outside the range that the line was fitted on."
    if model.time_unit:
        times, span = (x.item(outside[0]), model.x_min, model.x_max), model.x_max - model.x_min
        when, start, end = (model.x_axis.words(time, span) for time in times)
        message = f"{when} lies outside the time that the line was fitted on, {start} to {end} UTC."
    return [warning(WarningCode.EXTRAPOLATION, outside, message)]


def bands(
    model: Model, x: Array, x_low: Array | float, weights: Array | None, confidence: float
) -> Prediction:
    """The prediction without effects. `x_low` holds the digits of times that do not fit in x."""
    line, dx, plain = height(model, x, x_low), model.offset(x) + x_low, model.y_axis.plain
    of_line = model.of_line(dx)
    std_error = of_line.std_error
    margin = critical_t(of_line.df, confidence) / of_line.scale * std_error
    new_margin = np.hypot(margin, error_margin(model, x, weights, confidence))
    needs_weights = model.weighted and weights is None

    warnings = extrapolation(model, x, "values")
    if needs_weights and len(x):
        warnings.append(warning(WarningCode.WEIGHTS_NEEDED))
    warnings += about(
        WarningCode.UNDEFINED, np.isnan(margin if needs_weights else new_margin), NO_INTERVAL
    )
    widest = plain(line + np.fmax(new_margin, margin))
    warnings += about(WarningCode.UNDEFINED, np.isinf(widest), TOO_WIDE)
    if model.y_transform:
        std_error *= plain(line) * model.y_axis.ln_base
    return Prediction(
        predicted=plain(line),
        std_error=std_error,
        ci_lower=plain(line - margin),
        ci_upper=plain(line + margin),
        pi_lower=None if needs_weights else plain(line - new_margin),
        pi_upper=None if needs_weights else plain(line + new_margin),
        extrapolated=None if math.isnan(model.x_min) else extrapolated(model, x),
        effects=[],
        warnings=warnings,
    )


def _effects(model: Model, changes: Array, confidence: float) -> list[Effect]:
    of_slope = model.of_slope()
    estimate, std_error = model.slope * changes, of_slope.std_error * abs(changes)
    margin = critical_t(of_slope.df, confidence) * std_error / of_slope.scale
    columns = changes, estimate, std_error, estimate - margin, estimate + margin
    return list(map(Effect, *(column.tolist() for column in columns), strict=True))


@quietly
def predict(
    model: Model,
    x: Column | None = None,
    *,
    times: Column | None = None,
    weights: Column | None = None,
    changes: Column | None = None,
    confidence: float | None = None,
) -> Prediction:
    """Predict at new values of x, which may be times, and give the effect of changes in x."""
    require_confidence(confidence := model.confidence if confidence is None else confidence)
    if x is not None and times is not None:
        raise invalid("times", "x and times both say where to predict. Send one of them.")
    at, at_low = new_x(model.x_axis, x, times, ("x", "times"))
    prediction = bands(model, at, at_low, new_weights(weights, at, "x"), confidence)
    name = "x" if times is None else "times"
    require_all(np.isfinite(prediction.predicted), name, ErrorCode.OUT_OF_RANGE, OVERFLOW)
    if changes is None or not len(steps := measure(Axis("x"), "changes", changes)):
        return prediction
    if math.isnan(model.slope_std_error) and not len(at):
        prediction.warnings.append(undefined(NO_INTERVAL))
    return replace(prediction, effects=_effects(model, steps, confidence))
