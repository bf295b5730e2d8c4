"""What a model says at new values of x."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from regline.estimation.axis import Axis, microseconds
from regline.estimation.core.arithmetic import (
    NAN,
    ZERO,
    Array,
    Flags,
    across,
    anywhere,
    choose,
    quietly,
    two_quotient,
)
from regline.estimation.core.checks import Degeneracy
from regline.estimation.core.student import critical_t
from regline.estimation.errors import ErrorCode, invalid
from regline.estimation.inputs import (
    NO_LOG,
    SMALLEST,
    as_instants,
    as_numbers,
    require_all,
    require_confidence,
    require_in_range,
    require_length,
)
from regline.estimation.model import Model, opened
from regline.estimation.records import (
    Batch,
    FlagList,
    InJson,
    Maybe,
    MaybeList,
    Number,
    NumberList,
    Record,
    only_where,
    sample_of,
)
from regline.estimation.warnings import Concern, ResultWarning, WarningCode, warnings_of

NO_INTERVAL = "The fit left the line's variance undefined, so there is no interval."
TOO_WIDE = "A limit is too large for a double."


@dataclass(frozen=True)
class Effect(Record):
    """The change in ŷ that goes with a change in x. Under a log, both are on its scale."""

    change: Number
    """Δx."""
    estimate: Number
    """slope·Δx."""
    std_error: Maybe
    """SE(slope)·|Δx|."""
    ci_lower: Maybe
    """Δx times one limit of the slope."""
    ci_upper: Maybe
    """Δx times the other."""


@dataclass(frozen=True)
class Prediction(Record):
    """The line at new values of x. The lists of numbers run along those values, and are in y's
    own units: under a log, exp of the figures below. The margin m is t·std_error / a, with the
    scale a and the degrees of freedom that the covariance has at that x."""

    predicted: NumberList
    """ŷ = intercept + slope·x."""
    std_error: MaybeList
    """√Var ŷ, under the fit's covariance. Under a log of y, the predicted value times that."""
    ci_lower: MaybeList
    """ŷ − m: the lower limit for the conditional mean."""
    ci_upper: MaybeList
    """ŷ + m: the upper limit for the conditional mean."""
    pi_lower: MaybeList | None
    """ŷ − √(t²·s²/w + m²): the lower limit for a new observation. Its error variance is taken to
    be s²/w under every covariance. Null for a weighted model without weights."""
    pi_upper: MaybeList | None
    """ŷ + √(t²·s²/w + m²): the upper limit for a new observation, like `pi_lower`."""
    extrapolated: FlagList | None
    """Whether x lies outside the fitted range; null for a fit from moments."""
    effects: Annotated[Sequence[Effect], InJson(list[Effect])]
    """One for each of `changes`."""
    warnings: list[ResultWarning]
    """Why figures are null or need care. Rows are positions among the new values."""


def measure(axis: Axis, name: str, values: ArrayLike) -> Array:
    """Plain values on the line's scale."""
    plain = as_numbers(name, values)
    if axis.transform:
        require_all(plain > 0, name, ErrorCode.OUT_OF_RANGE, NO_LOG.format(axis.name))
    measured = axis.measured(plain)
    require_in_range(name, measured)
    return measured


def new_x(
    axis: Axis, x: ArrayLike | None, times: ArrayLike | None, names: tuple[str, str]
) -> tuple[Array, Array]:
    """Numbers or times on the line's scale, and the digits of a time that do not fit."""
    if times is None:
        return measure(axis, names[0], () if x is None else x), ZERO
    if axis.unit is None:
        detail = (
            f"{names[1]} needs a fit whose x is a time. Fit times, or declare x to be one with "
            f"time_unit; or send numbers as {names[0]}."
        )
        raise invalid(names[1], detail)
    ticks = microseconds(as_instants(names[1], times))
    require_all(ticks == ticks, names[1], ErrorCode.INVALID_REQUEST, "A time is needed here.")
    return two_quotient(ticks, axis.unit.microseconds)


def new_weights(weights: ArrayLike | None, values: Array, name: str) -> Array | None:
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
    margin = critical_t(model.df, confidence) * model.ser
    if model.variance_power:
        margin = margin * abs(model.x_axis.plain(x)) ** (model.variance_power / 2)
    return choose(model.weighted, NAN, margin) if weights is None else margin / np.sqrt(weights)


def margin_factor(model: Model, dx: Array | None, confidence: float) -> Array:
    """What turns the standard error at `dx` from the pivot, or the slope's, into its margin."""
    scale, df = model.distribution(dx)
    return critical_t(df, confidence) / scale


def extrapolation(model: Model, x: Array, what: str) -> tuple[Flags, Concern]:
    outside = (x < model.x_min) | (x > model.x_max)

    def message(index: int | None) -> str:
        if model.time_unit is None:
            return f"Some {what} of x lie outside the range that the line was fitted on."
        first = sample_of(np.broadcast_to(x, outside.shape), index)[sample_of(outside, index)][0]
        ends = sample_of(model.x_min, index), sample_of(model.x_max, index)
        when, start, end = (model.x_axis.words(each, ends[1] - ends[0]) for each in (first, *ends))
        return f"{when} lies outside the time that the line was fitted on, {start} to {end} UTC."

    return outside, Concern.about(WarningCode.EXTRAPOLATION, outside, message)


def bands(
    model: Model, x: Array, x_low: Array, weights: Array | None, confidence: float
) -> tuple[Prediction, list[Concern]]:
    """The prediction of one model or of many, without effects."""
    x, x_low = across(x, model.slope), across(x_low, model.slope) if np.ndim(x_low) else x_low
    height, dx, plain = model.height(x, x_low), model.offset(x) + x_low, model.y_axis.plain
    std_error = model.band().std_error(dx)
    margin = margin_factor(model, dx, confidence) * std_error
    wide = np.hypot(margin, error_margin(model, x, weights, confidence))
    predicted, widest = plain(height), plain(height + np.fmax(wide, margin))
    outside, extrapolated = extrapolation(model, x, "values")
    has_new = np.logical_or(np.logical_not(model.weighted), weights is not None)
    concerns = [
        extrapolated,
        Concern(WarningCode.WEIGHTS_NEEDED, ~has_new & (len(x) > 0)),
        Concern.about(WarningCode.UNDEFINED, np.isnan(margin), NO_INTERVAL),
        Concern.about(WarningCode.UNDEFINED, np.isinf(widest), TOO_WIDE),
    ]
    return Prediction(
        predicted=predicted,
        std_error=std_error * predicted if model.y_transform else std_error,
        ci_lower=plain(height - margin),
        ci_upper=plain(height + margin),
        pi_lower=only_where(has_new, plain(height - wide)),
        pi_upper=only_where(has_new, plain(height + wide)),
        extrapolated=outside if anywhere(model.x_min == model.x_min) else None,
        effects=[],
        warnings=warnings_of(concerns, model.df),
    ), concerns


def _effects(model: Model, changes: Array, confidence: float) -> Batch[Effect]:
    estimate, std_error = model.slope * changes, model.slope_std_error * abs(changes)
    margin = margin_factor(model, None, confidence) * std_error
    effects = Effect(changes, estimate, std_error, estimate - margin, estimate + margin)
    return Batch(effects, len(changes))


@quietly
def predict(
    model: Model,
    x: ArrayLike | None = None,
    *,
    times: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    changes: ArrayLike | None = None,
    confidence: float | None = None,
) -> Prediction:
    model = opened(model)
    require_confidence(confidence := model.confidence if confidence is None else confidence)
    if x is not None and times is not None:
        raise invalid("times", "x and times both say where to predict. Send one of them.")
    at, at_low = new_x(model.x_axis, x, times, ("x", "times"))
    prediction, concerns = bands(model, at, at_low, new_weights(weights, at, "x"), confidence)
    if model.y_transform:
        name = "x" if times is None else "times"
        require_all(np.isfinite(prediction.predicted), name, *Degeneracy.OVERFLOW.value[:2])
    if changes is None or not len(steps := measure(Axis("x"), "changes", changes)):
        return prediction
    unexplained = np.isnan(model.slope_std_error) and not len(at)
    concerns.append(Concern(WarningCode.UNDEFINED, bool(unexplained), message=NO_INTERVAL))
    effects = _effects(model, steps, confidence)
    return replace(prediction, effects=effects, warnings=warnings_of(concerns))
