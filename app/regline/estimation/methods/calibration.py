"""Inverse prediction: the values of x that could have given an observed y (Fieller)."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regline.estimation.core.arithmetic import NAN, ZERO, Array, across, choose, quietly
from regline.estimation.inputs import require_confidence
from regline.estimation.methods.prediction import (
    NO_INTERVAL,
    TOO_WIDE,
    error_margin,
    extrapolation,
    margin_factor,
    measure,
    new_weights,
)
from regline.estimation.model import Model, opened
from regline.estimation.records import Batch, InJson, Maybe, Record, Time
from regline.estimation.warnings import Concern, ResultWarning, WarningCode, warnings_of


class IntervalKind(StrEnum):
    """`bounded`: lower ≤ x ≤ upper. `two_rays`: x ≤ lower or x ≥ upper. `unbounded`: any x."""

    BOUNDED = "bounded"
    TWO_RAYS = "two_rays"
    UNBOUNDED = "unbounded"


_KINDS = np.array([*IntervalKind, None], object)


@dataclass(frozen=True)
class InverseEstimate(Record):
    """The set of x whose prediction interval holds one y, in x's own units. The interval's scale,
    degrees of freedom and weight are those at the estimate."""

    x: Maybe
    """(y − intercept) / slope; null where the slope is 0."""
    kind: Annotated[NDArray[np.object_], InJson(IntervalKind | None)]
    """The shape of the set; null where the model gives no prediction interval."""
    lower: Maybe
    """The smaller x at which y is a limit of that interval; null where the set is unbounded."""
    upper: Maybe
    """The larger such x; null where the set is unbounded."""
    time: Time
    """`x` in RFC 3339 and UTC; null unless x is a time within the years 1 to 9999."""
    lower_time: Time
    """`lower`, like `time`."""
    upper_time: Time
    """`upper`, like `time`."""


@dataclass(frozen=True)
class Calibration(Record):
    """Estimates of x from observed values of y."""

    estimates: Annotated[Sequence[InverseEstimate], InJson(list[InverseEstimate])]
    """One for each y."""
    warnings: list[ResultWarning]
    """Why figures are null or need care. Rows are positions in y."""


def _fieller(
    model: Model, rise: Array, error: Array, factor: Array
) -> tuple[NDArray[np.intp], Array, Array]:
    """Solve (rise - slope·d)² = noise² + doubt²·d² for d, the distance from the band's waist.

    The kinds come as positions in `_KINDS`, and the limits as distances from the pivot.
    """
    noise = np.hypot(error, factor * model.waist_std_error)
    doubt = factor * model.slope_std_error
    # Each side is brought to size 1 first, so that no square overflows.
    run_unit = np.hypot(model.slope, doubt)
    slope, doubt = model.slope / run_unit, doubt / run_unit
    gap = rise - model.slope * model.waist
    rise_unit = np.hypot(gap, noise)
    gap, noise = gap / rise_unit, noise / rise_unit

    curvature = (slope - doubt) * (slope + doubt)
    discriminant = (doubt * gap) ** 2 + curvature * noise**2
    far = slope * gap + np.copysign(np.sqrt(discriminant), slope * gap)
    roots = far / curvature, (gap - noise) * (gap + noise) / far
    lower, upper = (
        model.waist + end(*roots) * rise_unit / run_unit for end in (np.minimum, np.maximum)
    )
    kinds = np.where(discriminant > 0, curvature <= 0, np.where(discriminant <= 0, 2, 3))
    return kinds, lower, upper


def invert(
    model: Model, y: Array, weights: Array | None, confidence: float
) -> tuple[Calibration, list[Concern]]:
    """The calibration of one model or of many."""
    y, axis = across(y, model.slope), model.x_axis
    rise = (y - model.level) - model.level_low
    slope = choose(model.slope == 0, NAN, model.slope)
    x = model.pivot + rise / slope
    x += model.gap(x, y) / slope
    flat = ~np.isfinite(x)
    where = np.where(flat, model.pivot, x)
    error = error_margin(model, where, weights, confidence)
    factor = margin_factor(model, np.where(flat, ZERO, rise / slope), confidence)
    kinds, *limits = _fieller(model, rise, error, factor)
    lower, upper = (model.pivot + (model.pivot_low + limit) for limit in limits)

    kind, plain = _KINDS[kinds], [axis.plain(each) for each in (x, lower, upper)]
    times = [axis.instants(each) for each in (x, lower, upper)]
    unbounded, unweighed = kinds == 2, np.logical_and(model.weighted, weights is None)
    reasons = {
        "The line is flat, so no one x gives this y.": flat,
        "The slope is too uncertain to rule out any x, so there are no limits.": unbounded,
        NO_INTERVAL: ~np.isfinite(upper - lower) & ~unbounded & ~unweighed,
        TOO_WIDE: np.isinf(plain).any(axis=0) & ~flat,
    }
    if axis.unit:
        undated = np.isnat(np.array(times)) & np.isfinite(plain)
        reasons["A time lies beyond the years 1 to 9999, so it has no date."] = undated.any(axis=0)
    concerns = [
        Concern(WarningCode.WEIGHTS_NEEDED, unweighed),
        *(Concern.about(WarningCode.UNDEFINED, found, why) for why, found in reasons.items()),
        extrapolation(model, x, "estimates")[1],
    ]
    estimates = Batch(InverseEstimate(plain[0], kind, plain[1], plain[2], *times), len(y))
    return Calibration(estimates, warnings_of(concerns, model.df)), concerns


@quietly
def calibrate(
    model: Model, y: ArrayLike, *, weights: ArrayLike | None = None, confidence: float | None = None
) -> Calibration:
    model = opened(model)
    require_confidence(confidence := model.confidence if confidence is None else confidence)
    observed = measure(model.y_axis, "y", y)
    return invert(model, observed, new_weights(weights, observed, "y"), confidence)[0]
