"""Inverse prediction: the values of x that could have given an observed y (Fieller)."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regline.estimation.core.arithmetic import NAN, Array, PerSample, quietly
from regline.estimation.core.checks import require_in_range
from regline.estimation.core.student import critical_t
from regline.estimation.methods.prediction import NO_INTERVAL, new_error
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


class IntervalKind(StrEnum):
    """`bounded`: lower ≤ x ≤ upper. `two_rays`: x ≤ lower or x ≥ upper. `unbounded`: any x."""

    BOUNDED = "bounded"
    TWO_RAYS = "two_rays"
    UNBOUNDED = "unbounded"


@dataclass
class InverseEstimate(Record):
    """The set of x whose prediction interval holds one y. The new error's variance is taken
    to be s²/w under every covariance."""

    x: Maybe
    """(y − intercept) / slope; null where the slope is 0."""
    kind: IntervalKind | None
    """The shape of the set; null where the model gives no prediction interval."""
    lower: Maybe
    """The smaller root of (y − ŷ)² = t²·(s²/w + Var ŷ); null where the set is unbounded."""
    upper: Maybe
    """The larger root; null where the set is unbounded."""


@dataclass
class Calibration(Record):
    """Estimates of x from observed values of y."""

    estimates: list[InverseEstimate]
    """One for each y."""
    warnings: list[Caveat]
    """Why figures are null or need care. Rows are positions in y."""


def _fieller(model: Model, rise: Array, error: PerSample, t: float) -> tuple[Any, Any, Any]:
    """Solve (rise - slope·d)² = noise² + doubt²·d² for d, the distance from the band's waist."""
    spread = model.spread()
    noise = t * np.hypot(error, spread.waist_std_error)
    doubt = t * spread.slope_std_error
    # Each side is brought to size 1 first, so that no square overflows.
    run_unit = np.hypot(model.slope, doubt)
    slope, doubt = model.slope / run_unit, doubt / run_unit
    gap = rise - model.slope * spread.waist
    rise_unit = np.hypot(gap, noise)
    gap, noise = gap / rise_unit, noise / rise_unit

    curvature = (slope - doubt) * (slope + doubt)
    discriminant = (doubt * gap) ** 2 + curvature * noise**2
    far = slope * gap + np.copysign(np.sqrt(discriminant), slope * gap)
    roots = np.sort([far / curvature, (gap - noise) * (gap + noise) / far], axis=0)
    lower, upper = model.pivot + (model.pivot_low + spread.waist + roots * rise_unit / run_unit)

    kind = np.full(len(rise), None)
    kind[discriminant <= 0] = IntervalKind.UNBOUNDED
    kind[discriminant > 0] = IntervalKind.BOUNDED if curvature > 0 else IntervalKind.TWO_RAYS
    return kind, lower, upper


@quietly
def calibrate(
    model: Model, y: ArrayLike, *, weights: ArrayLike | None = None, confidence: float | None = None
) -> Calibration:
    require_sound(model)
    observed = np.asarray(y, np.float64)
    require_in_range("y", observed)
    error = new_error(model, weights, observed, "y")
    rise = (observed - model.level) - model.level_low
    slope = model.slope or NAN
    x: Any = model.pivot + rise / slope
    x += model.gap(x, observed) / slope
    t = critical_t(model.df, confidence or model.confidence)
    kind, lower, upper = _fieller(model, rise, number(error), t)

    caveats = [caveat(WarningCode.WEIGHTS_NEEDED)] if error is None else []
    unbounded = kind == IntervalKind.UNBOUNDED
    for message, found in (
        ("The line is flat, so no one x gives this y.", ~np.isfinite(x)),
        ("The slope is too uncertain to rule out any x, so there are no limits.", unbounded),
        (NO_INTERVAL, ~np.isfinite(upper - lower) & ~unbounded & (error is not None)),
    ):
        if found.any():
            caveats.append(undefined(message, np.flatnonzero(found)))
    outside = (x < number(model.x_min)) | (x > number(model.x_max))
    if outside.any():
        caveats.append(caveat(WarningCode.EXTRAPOLATION, np.flatnonzero(outside)))
    return Calibration(unstack(InverseEstimate(x, kind, lower, upper), len(observed)), caveats)
