"""What a stored model says at new values of x."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regline.estimation.core.arithmetic import Array, PerSample, quietly
from regline.estimation.core.checks import SMALLEST, require_in_range
from regline.estimation.core.student import critical_t
from regline.estimation.errors import ErrorCode
from regline.estimation.model import Model, number, require_sound
from regline.estimation.records import (
    Caveat,
    Maybe,
    Record,
    WarningCode,
    caveat,
    undefined,
    unstack,
)
from regline.estimation.sample import require_all, require_length

NO_INTERVAL = "The fit left the line's variance undefined, so there is no interval."


@dataclass
class Effect(Record):
    """The change in ŷ that goes with a change in x."""

    change: float
    """Δx."""
    estimate: float
    """slope·Δx."""
    std_error: Maybe
    """SE(slope)·|Δx|."""
    ci_lower: Maybe
    """estimate − t·std_error."""
    ci_upper: Maybe
    """estimate + t·std_error."""


@dataclass
class Prediction(Record):
    """The line at new values of x. The lists of numbers run along those values."""

    predicted: list[float]
    """ŷ = intercept + slope·x."""
    std_error: list[Maybe]
    """√Var ŷ, under the fit's covariance."""
    ci_lower: list[Maybe]
    """ŷ − t·std_error: the lower limit for the conditional mean."""
    ci_upper: list[Maybe]
    """ŷ + t·std_error: the upper limit for the conditional mean."""
    pi_lower: list[Maybe] | None
    """ŷ − t·√(s²/w + Var ŷ): the lower limit for a new observation. Its error variance is
    taken to be s²/w under every covariance. Null for a weighted model without weights."""
    pi_upper: list[Maybe] | None
    """ŷ + t·√(s²/w + Var ŷ): the upper limit for a new observation. Its error variance is
    taken to be s²/w under every covariance. Null for a weighted model without weights."""
    extrapolated: list[bool] | None
    """Whether x lies outside the fitted range; null for a fit from moments."""
    effects: list[Effect]
    """One for each of `changes`."""
    warnings: list[Caveat]
    """Why figures are null or need care. Rows are positions among the new values."""


def new_error(model: Model, weights: ArrayLike | None, values: Array, name: str) -> PerSample:
    """The standard deviation of each new observation's error; None where that needs weights."""
    if weights is None:
        return None if model.weighted else number(model.ser)
    given = np.asarray(weights, np.float64)
    require_length("weights", given, len(values), name)
    detail = "The weight of a new observation must be positive."
    require_all(given > 0, "weights", ErrorCode.INVALID_REQUEST, detail)
    detail = "A weight must be at least 1e-60."
    require_all(given >= SMALLEST, "weights", ErrorCode.OUT_OF_RANGE, detail)
    return number(model.ser) / np.sqrt(given)


def bands(model: Model, x: Array, error: PerSample, confidence: float) -> Prediction:
    """The prediction without its effects and warnings. For a batch of models, x is `(m, 1)`."""
    t = critical_t(model.df, confidence)
    predicted = model.height(x)
    std_error = model.spread().std_error(model.offset(x))
    margin = t * std_error
    wide = None if error is None else t * np.hypot(std_error, error)
    outside: Any = None
    if model.x_min is not None and model.x_max is not None:
        outside = (x < model.x_min) | (x > model.x_max)
    return Prediction(
        predicted=predicted,
        std_error=std_error,
        ci_lower=predicted - margin,
        ci_upper=predicted + margin,
        pi_lower=None if wide is None else predicted - wide,
        pi_upper=None if wide is None else predicted + wide,
        extrapolated=outside,
        effects=[],
        warnings=[],
    )


def prediction_caveats(prediction: Prediction) -> list[Caveat]:
    caveats = []
    if prediction.extrapolated is not None:
        outside = np.asarray(prediction.extrapolated).nonzero()[0]
        if len(outside):
            caveats.append(caveat(WarningCode.EXTRAPOLATION, outside))
    if prediction.pi_lower is None and len(prediction.predicted):
        caveats.append(caveat(WarningCode.WEIGHTS_NEEDED))
    no_interval = np.isnan(np.asarray(prediction.std_error)).nonzero()[0]
    if len(no_interval):
        caveats.append(undefined(NO_INTERVAL, no_interval))
    return caveats


def _effects(model: Model, changes: Any, confidence: float) -> list[Effect]:
    estimate = model.slope * changes
    std_error = number(model.slope_std_error) * abs(changes)
    margin = critical_t(model.df, confidence) * std_error
    effects = Effect(changes, estimate, std_error, estimate - margin, estimate + margin)
    return unstack(effects, len(changes))


@quietly
def predict(
    model: Model,
    x: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    changes: ArrayLike | None = None,
    confidence: float | None = None,
) -> Prediction:
    require_sound(model)
    new_x = np.asarray(() if x is None else x, np.float64)
    steps = np.asarray(() if changes is None else changes, np.float64)
    require_in_range("x", new_x)
    require_in_range("changes", steps)
    confidence = confidence or model.confidence
    prediction = bands(model, new_x, new_error(model, weights, new_x, "x"), confidence)
    prediction.warnings = prediction_caveats(prediction)
    if len(steps):
        prediction.effects = _effects(model, steps, confidence)
        if np.isnan(number(model.slope_std_error)) and not len(new_x):
            prediction.warnings.append(undefined(NO_INTERVAL))
    return prediction
