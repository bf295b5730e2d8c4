"""The fitted line as users store it. Its fields are a promise: a change needs a new version."""

import math
from dataclasses import dataclass

import numpy as np

from regline.estimation.axis import Axis, TimeUnit, Transform
from regline.estimation.core.adjustment import Adjustment
from regline.estimation.core.arithmetic import NAN, Array, Q, exact_gap, two_sum
from regline.estimation.core.band import Band, resolution, std_error_at
from regline.estimation.core.ols import Estimate
from regline.estimation.core.scatter import Scatter
from regline.estimation.core.student import Uncertainty
from regline.estimation.core.widening import SecondBand
from regline.estimation.inputs import LARGEST
from regline.estimation.records import Maybe, Record
from regline.estimation.sample import MAX_VARIANCE_POWER
from regline.estimation.stored import Stored

VERSION = 3
ADDED_IN_VERSION = {
    2: ("adjustment", "time_unit", "x_transform", "y_transform", "variance_power"),
    3: ("scatter", "second_band"),
}


@dataclass(frozen=True)
class Model(Record):
    """A fitted line, centred so that predictions keep their digits. Store it whole. Under a
    transform, x and y here are the transformed variables."""

    version: int
    """The version of this format: 3. Version 1 ends at `x_max`, and version 2 at
    `variance_power`. Both are read too."""
    pivot: float
    """The x that the line is measured from: the mean of x, or 0 through the origin."""
    pivot_low: float
    """The digits of that x that do not fit in `pivot`."""
    level: float
    """The line's height at the pivot."""
    level_low: float
    """The digits of that height that do not fit in `level`."""
    slope: float
    """ŷ = level + slope·d, where d = x − pivot, and each of the three includes its low part."""
    slope_low: float
    """The digits of the slope that do not fit in `slope`."""
    waist: Maybe
    """The d at which the confidence band is narrowest."""
    waist_std_error: Maybe
    """The standard error of ŷ there."""
    slope_std_error: Maybe
    """Var ŷ = waist_std_error² + slope_std_error²·(d − waist)²."""
    ser: Maybe
    """s, the standard deviation of an error of weight 1; null where inference is undefined."""
    df: int
    """The degrees of freedom of Student's t; with an `adjustment`, those of s alone."""
    confidence: float
    """The level of intervals, where a request gives none."""
    weighted: bool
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
    scatter: Scatter | None = None
    """How the errors' standard deviation varies with x; null where it is `ser` everywhere."""
    second_band: SecondBand | None = None
    """What widens the jackknife's intervals; null where nothing does."""

    @classmethod
    def from_dict(cls, value: object) -> Model:
        """Open a stored model of any version, or refuse one that no fit gives."""
        stored = Stored(value, "model")
        version = stored.field("version", int)
        if version not in range(1, VERSION + 1):
            raise stored.refusal("version", f"is not 1 to {VERSION}, which this release reads")
        # An older version lacks the later fields, and null says what it meant.
        for since, names in ADDED_IN_VERSION.items():
            for name in names if version in range(since) else ():
                if stored.fields.setdefault(name, None) is not None:
                    raise stored.refusal(name)
        stored.fields["version"] = VERSION
        model = stored.record(cls)
        if impossible := _impossible_fields(model):
            raise stored.refusal(impossible[0])
        return model

    @property
    def x_axis(self) -> Axis:
        return Axis("x", self.time_unit, self.x_transform)

    @property
    def y_axis(self) -> Axis:
        return Axis("y", None, self.y_transform)

    @property
    def band(self) -> Band[float]:
        return Band(self.waist, self.waist_std_error, self.slope_std_error)

    def offset(self, x: Q) -> Q:
        return (x - self.pivot) - self.pivot_low

    def of_slope(self) -> Uncertainty[float]:
        scale, df = self.adjustment.of_slope() if self.adjustment else (1.0, float(self.df))
        own = Uncertainty(self.slope_std_error, scale, df)
        if self.second_band is None:
            return own
        return max(own, self.second_band.of_slope(), key=Uncertainty.margin)

    def of_line(self, dx: Array) -> Uncertainty[Array]:
        """The uncertainty of ŷ at distances from the pivot."""
        std_error = std_error_at(self.band, dx)
        std_error[std_error < resolution(self.band)] = NAN
        own = Uncertainty(std_error, np.ones(1), np.full(1, float(self.df)))
        if self.adjustment:
            own.scale, own.df = self.adjustment.at(dx)
        if (second := self.second_band) is None:
            return own
        other = Uncertainty(std_error_at(second, dx), np.ones(1), np.full(1, second.df))
        own_is_wider = own.margin() >= other.margin()
        return Uncertainty(
            np.where(own_is_wider, own.std_error, other.std_error),
            np.where(own_is_wider, own.scale, other.scale),
            np.where(own_is_wider, own.df, other.df),
        )

    def of_intercept(self) -> Uncertainty[float]:
        """`of_line` at x = 0, in floats where it can be, since every fit pays for it."""
        band, origin = self.band, self.offset(0.0)
        if self.second_band:
            found = self.of_line(np.array([origin]))
            return Uncertainty(found.std_error.item(), found.scale.item(), found.df.item())
        std_error = std_error_at(band, origin)
        resolved = std_error >= resolution(band)
        if not self.adjustment:
            return Uncertainty(std_error if resolved else NAN, 1.0, float(self.df))
        if not resolved:
            return Uncertainty(NAN, NAN, NAN)
        return Uncertainty(std_error, *self.adjustment.at(origin))


def gap(line: Model | Estimate[float], x: Array, y: Array, x_low: Array | float = 0.0) -> Array:
    """y - ŷ, with all its digits however far x is from the pivot."""
    run, run_low = two_sum(x, -line.pivot)
    rise, rise_low = two_sum(y, -line.level)
    run_low = run_low + (x_low - line.pivot_low)
    low_parts = line.slope * run_low + line.slope_low * run + line.level_low
    return exact_gap(run, rise, low_parts - rise_low, line.slope)


def height(line: Model | Estimate[float], x: Array, x_low: Array | float = 0.0) -> Array:
    """ŷ, likewise."""
    return 0.0 - gap(line, x, np.zeros(1), x_low)


def _is_sound(adjustment: Adjustment) -> bool:
    scale, df = adjustment.of_slope()
    finite = all(map(math.isfinite, [adjustment.centre, *adjustment.mean, *adjustment.variance]))
    return finite and adjustment.unit > 0 and scale > 0.99 and df < math.inf


def _is_usable(scatter: Scatter) -> bool:
    terms = *scatter.std, *scatter.leverage, scatter.floor
    return scatter.floor > 0 and all(abs(term) < LARGEST**3 for term in terms)


def _is_possible(second: SecondBand) -> bool:
    std_errors = second.waist_std_error, second.slope_std_error
    moderate = abs(second.waist) < LARGEST**2 and max(std_errors) < LARGEST**3
    return moderate and min(std_errors) >= 0 and second.df >= 1


def _impossible_fields(model: Model) -> list[str]:
    """Each test is written so that NaN, which is a null that may stand there, passes it."""
    has_band = model.slope_std_error > 0
    impossible = {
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
        "x_min": math.isnan(model.x_min) != math.isnan(model.x_max),
        "x_max": model.x_max < model.x_min,
        "adjustment": model.adjustment and has_band and not _is_sound(model.adjustment),
        "x_transform": model.x_transform and model.time_unit,
        "variance_power": abs(model.variance_power or 0) > MAX_VARIANCE_POWER,
        "scatter": model.scatter and not (_is_usable(model.scatter) and model.x_min < model.x_max),
        "second_band": model.second_band and not (has_band and _is_possible(model.second_band)),
    }
    return [name for name, found in impossible.items() if found]
