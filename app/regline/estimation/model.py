"""The fitted line as users store it. Its fields are a promise: a change needs a new version."""

from dataclasses import dataclass, replace
from typing import TypeVar, cast

import numpy as np

from regline.estimation.axis import Axis, TimeUnit, Transform
from regline.estimation.core.arithmetic import (
    ONE,
    ZERO,
    Array,
    exact_gap,
    real,
    two_sum,
)
from regline.estimation.core.band import Band
from regline.estimation.core.jackknife import Adjustment
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.inputs import LARGEST
from regline.estimation.records import Count, Flag, Maybe, Number, Record
from regline.estimation.sample import MAX_VARIANCE_POWER

VERSION = 2
ADDED_IN_VERSION_2 = ("adjustment", "time_unit", "x_transform", "y_transform", "variance_power")

_Numbers = TypeVar("_Numbers", "Model", Adjustment)


@dataclass(frozen=True)
class Model(Record):
    """A fitted line, centred so that predictions keep their digits. Store it whole. Under a
    transform, x and y here are the transformed variables."""

    version: int
    """The version of this format: 2. Version 1, which ends at `x_max`, is read too."""
    pivot: Number
    """The x that the line is measured from: the mean of x, or 0 through the origin."""
    pivot_low: Number
    """The digits of that x that do not fit in `pivot`."""
    level: Number
    """The line's height at the pivot."""
    level_low: Number
    """The digits of that height that do not fit in `level`."""
    slope: Number
    """ŷ = level + slope·d, where d = x − pivot, and each of the three includes its low part."""
    slope_low: Number
    """The digits of the slope that do not fit in `slope`."""
    waist: Maybe
    """The d at which the confidence band is narrowest."""
    waist_std_error: Maybe
    """The standard error of ŷ there."""
    slope_std_error: Maybe
    """Var ŷ = waist_std_error² + slope_std_error²·(d − waist)²."""
    ser: Maybe
    """s, the standard deviation of an error of weight 1; null where inference is undefined."""
    df: Count
    """The degrees of freedom of Student's t; with an `adjustment`, those of s alone."""
    confidence: float
    """The level of intervals, where a request gives none."""
    weighted: Flag
    """Whether the fit had weights other than 0 and 1."""
    x_min: Maybe
    """The smallest x in the fit; null for a fit from moments."""
    x_max: Maybe
    """The largest x in the fit; null for a fit from moments."""
    adjustment: Adjustment | None = None
    """The jackknife's adjustment; null under any other covariance."""
    time_unit: TimeUnit | None = None
    """What x is counted in since 1970-01-01 UTC; null where it is not a time."""
    x_transform: Transform | None = None
    """The function of x that was fitted; null for x itself."""
    y_transform: Transform | None = None
    """The function of y that was fitted; null for y itself."""
    variance_power: float | None = None
    """p, where the error variance is s²·|x|^p for the plain x; otherwise null."""

    @property
    def x_axis(self) -> Axis:
        return Axis("x", self.time_unit, self.x_transform)

    @property
    def y_axis(self) -> Axis:
        return Axis("y", None, self.y_transform)

    def band(self) -> Band:
        return Band(self.waist, self.waist_std_error, self.slope_std_error)

    def offset(self, x: Array) -> Array:
        return (x - self.pivot) - self.pivot_low

    def gap(self, x: Array, y: Array, x_low: Array = ZERO) -> Array:
        """y - ŷ, with all its digits however far x is from the pivot."""
        run, run_low = two_sum(x, -self.pivot)
        rise, rise_low = two_sum(y, -self.level)
        run_low = run_low + (x_low - self.pivot_low)
        low_parts = self.slope * run_low + self.slope_low * run + self.level_low
        return exact_gap(run, rise, low_parts - rise_low, self.slope)

    def height(self, x: Array, x_low: Array = ZERO) -> Array:
        return 0.0 - self.gap(x, ZERO, x_low)

    def distribution(self, dx: Array | None = None) -> tuple[Array, Array]:
        """The scale a and the df of t: for the line at `dx` from the pivot, or for the slope."""
        if self.adjustment is None:
            return ONE, self.df  # type: ignore[return-value]  # whole, for its t is then remembered
        return self.adjustment.of_slope() if dx is None else self.adjustment.at(dx)


def _as_numpy(stored: _Numbers, *others: str) -> _Numbers:
    """With each number as numpy's, and each null as the NaN that it was."""
    numbers = {
        name: list(np.array(value, np.float64)) if isinstance(value, list) else np.float64(value)
        for name, value in vars(stored).items()
        if name not in others
    }
    return replace(stored, **cast(dict[str, Array], numbers))  # type: ignore[arg-type]


def _is_sound(adjustment: Adjustment, has_band: bool) -> bool:
    if (len(adjustment.mean), len(adjustment.variance)) != (3, 5):
        return False
    scale, df = adjustment.of_slope()
    finite = np.isfinite([adjustment.centre, *adjustment.mean, *adjustment.variance]).all()
    usable = finite and adjustment.unit > 0 and scale > 0.99 and 0.99 < df < np.inf
    return bool(usable) or not has_band


def opened(stored: Model) -> Model:
    """A stored model of any version as one of this version; or its refusal, if no fit gives it.

    Version 1 has none of the later fields, and their defaults say what it meant.
    """
    model = _as_numpy(stored, "version", "df", "confidence", "weighted", *ADDED_IN_VERSION_2)
    adjustment = model.adjustment and _as_numpy(model.adjustment)
    # Each test is written so that NaN, which is a null that may stand there, passes it.
    damaged = {
        "version": model.version not in (1, VERSION),
        "pivot": abs(model.pivot) > 2 * LARGEST,
        "pivot_low": abs(model.pivot_low) > LARGEST,
        "level": abs(model.level) > 2 * LARGEST,
        "level_low": abs(model.level_low) > 1e-15 * abs(model.level),
        "slope": abs(model.slope) > LARGEST**3,
        "slope_low": abs(model.slope_low) > 1e-15 * abs(model.slope),
        "waist": abs(model.waist) > LARGEST**2,
        "waist_std_error": model.waist_std_error < 0 or model.waist_std_error > LARGEST**3,
        "slope_std_error": model.slope_std_error <= 0 or model.slope_std_error > LARGEST**3,
        "ser": model.ser <= 0 or model.ser > LARGEST**2,
        "df": not int(model.ser > 0) <= model.df < 2**63,
        "confidence": not 0 < model.confidence < 1,
        "x_min": np.isnan(model.x_min) != np.isnan(model.x_max),
        "x_max": model.x_max < model.x_min,
        "adjustment": adjustment and not _is_sound(adjustment, bool(model.slope_std_error > 0)),
        "x_transform": model.x_transform and model.time_unit,
        "variance_power": abs(real(model.variance_power or 0)) > MAX_VARIANCE_POWER,
    }
    if model.version == 1:
        damaged |= {name: getattr(model, name) is not None for name in ADDED_IN_VERSION_2}
    for field, found in damaged.items():
        if found:
            detail = f"The model's {field} is not one that a fit gives. Send the model unchanged."
            raise Refusal(ErrorCode.INVALID_REQUEST, detail, ("model", field))
    return replace(model, version=VERSION, adjustment=adjustment)
