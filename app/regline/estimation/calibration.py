"""Inverse prediction: the values of x that could have given an observed y (Fieller)."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from regline.estimation.core.arithmetic import NAN, Array, quietly
from regline.estimation.core.band import Band
from regline.estimation.core.student import critical_t
from regline.estimation.inputs import Column, require_confidence
from regline.estimation.model import Model, gap
from regline.estimation.prediction import (
    NO_INTERVAL,
    TOO_WIDE,
    error_margin,
    extrapolation,
    measure,
    new_weights,
)
from regline.estimation.records import Maybe, Record, Time
from regline.estimation.warnings import ResultWarning, WarningCode, about, warning


class IntervalKind(StrEnum):
    """`bounded`: lower ≤ x ≤ upper. `two_rays`: x is anywhere EXCEPT between lower and upper,
    which then bound what is ruled out. `unbounded`: any x."""

    BOUNDED = "bounded"
    TWO_RAYS = "two_rays"
    UNBOUNDED = "unbounded"


_KINDS = (None, *IntervalKind)
"""From the least that a set can allow to the most."""
_UNKNOWN, _BOUNDED, _TWO_RAYS, _UNBOUNDED = range(len(_KINDS))


@dataclass(slots=True)  # a reply can hold millions
class InverseEstimate(Record):
    """The set of x whose prediction interval holds one y, in x's own units. The interval's scale,
    degrees of freedom and weight are those at the estimate."""

    x: Maybe
    """(y − intercept) / slope; null where the slope is 0."""
    kind: IntervalKind | None
    """Read this before the limits: under `two_rays` they bound what is excluded.
    Null where the model gives no prediction interval."""
    lower: Maybe
    """`bounded`: the least possible x. `two_rays`: where the excluded range starts. Else null."""
    upper: Maybe
    """`bounded`: the greatest possible x. `two_rays`: where the excluded range ends. Else null."""
    time: Time
    """`x` in RFC 3339 and UTC; null unless x is a time within the years 1 to 9999."""
    lower_time: Time
    """`lower` as a time. It is the earliest possible one only if `kind` is `bounded`."""
    upper_time: Time
    """`upper` as a time. It is the latest possible one only if `kind` is `bounded`."""


@dataclass
class Calibration(Record):
    """Estimates of x from observed values of y."""

    estimates: list[InverseEstimate]
    """One for each y."""
    warnings: list[ResultWarning]
    """Why figures are null or need care. Rows are positions in y."""


def _fieller(
    model: Model, band: Band[float], x: Array, rise: Array, error: Array, factor: Array | float
) -> Array:
    """Solve (rise - slope·d)² = noise² + doubt²·d² for d, the distance from the band's waist.

    x is the estimate, and `rise` is y less the level. The rows of the answer are the kinds, as
    positions in `_KINDS`, and the lower and the upper limits.
    """
    rise, noise = rise - model.slope * band.waist, np.hypot(error, factor * band.waist_std_error)
    doubt = factor * band.slope_std_error
    # Each side is brought to size 1 first, so that no square overflows.
    run_unit, rise_unit = np.hypot(model.slope, doubt), np.hypot(rise, noise)
    slope, doubt = model.slope / run_unit, doubt / run_unit
    rise, noise = rise / rise_unit, noise / rise_unit
    curvature = (slope - doubt) * (slope + doubt)
    discriminant = (doubt * rise) ** 2 + curvature * noise**2

    # Limits that enclose the estimate are measured from it, which keeps their digits when the
    # waist is far away. Either way, the equation is curvature·e² − 2·middle·e + constant = 0.
    bounded, tilt = curvature > 0, doubt * rise / slope
    origin = np.where(bounded, x, model.pivot + (model.pivot_low + band.waist))
    middle = np.where(bounded, doubt * tilt, slope * rise)
    constant = np.where(bounded, -(noise**2 + tilt**2), (rise - noise) * (rise + noise))
    far = middle + np.copysign(np.sqrt(discriminant), middle)
    ends = origin + np.array([far / curvature, constant / far]) * rise_unit / run_unit
    cases = discriminant <= 0, np.isnan(discriminant), bounded
    kinds = np.select(cases, [_UNBOUNDED, _UNKNOWN, _BOUNDED], _TWO_RAYS)
    return np.array([kinds, np.minimum(*ends), np.maximum(*ends)])


def _limits(model: Model, x: Array, rise: Array, error: Array, confidence: float) -> Array:
    """Fieller's limits. Of two bands, each y takes the one that rules out less."""
    factor: Array | float = critical_t(float(model.df), confidence)
    if model.adjustment:
        scale, df = model.adjustment.at(np.where(np.isfinite(x), rise / model.slope, 0.0))
        factor = critical_t(df, confidence) / scale
    own = _fieller(model, model.band, x, rise, error, factor)
    if (second := model.second_band) is None:
        return own
    other = _fieller(model, second, x, rise, error, critical_t(second.df, confidence))
    (kind, lower, upper), (other_kind, other_lower, other_upper) = own, other
    longer = other_upper - other_lower > upper - lower
    allows_more = np.where(other_kind == kind, longer == (kind == _BOUNDED), other_kind > kind)
    return np.where(allows_more, other, own)


def invert(model: Model, y: Array, weights: Array | None, confidence: float) -> Calibration:
    axis, slope = model.x_axis, model.slope or NAN
    rise = (y - model.level) - model.level_low
    x = model.pivot + rise / slope
    x += gap(model, x, y) / slope
    flat = ~np.isfinite(x)
    error = error_margin(model, np.where(flat, model.pivot, x), weights, confidence)
    codes, lower, upper = _limits(model, x, rise, error, confidence)
    kinds = [_KINDS[code] for code in codes.astype(int).tolist()]

    values = np.array([x, lower, upper])
    plain, times = axis.plain(values), [axis.times(each) for each in values]
    unbounded = codes == _UNBOUNDED
    needs_weights = model.weighted and weights is None
    reasons = {
        "The line is flat, so no one x gives this y.": flat,
        "The slope is too uncertain to rule out any x, so there are no limits.": unbounded,
        NO_INTERVAL: ~(np.isfinite(upper - lower) | unbounded | needs_weights),
        TOO_WIDE: np.isinf(plain).any(axis=0) & ~flat,
    }
    if axis.unit:
        undated = ~np.array(times, bool) & np.isfinite(plain)
        reasons["A time lies beyond the years 1 to 9999, so it has no date."] = undated.any(axis=0)
    warnings = [warning(WarningCode.WEIGHTS_NEEDED)] if needs_weights else []
    for reason, concerned in reasons.items():
        warnings += about(WarningCode.UNDEFINED, concerned, reason)
    middles, *limits = plain.tolist()
    estimates = list(map(InverseEstimate, middles, kinds, *limits, *times, strict=True))
    return Calibration(estimates, warnings + extrapolation(model, x, "estimates"))


@quietly
def calibrate(
    model: Model, y: Column, *, weights: Column | None = None, confidence: float | None = None
) -> Calibration:
    """Estimate x from observed values of y, by inverting the prediction interval."""
    require_confidence(confidence := model.confidence if confidence is None else confidence)
    observed = measure(model.y_axis, "y", y)
    return invert(model, observed, new_weights(weights, observed, "y"), confidence)
