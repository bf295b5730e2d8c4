"""The fitted line as users store it. Its fields are a promise: a change needs a new version."""

from dataclasses import dataclass

from regline.estimation.core.arithmetic import PerSample, exact_gap, two_sum
from regline.estimation.core.checks import LARGEST
from regline.estimation.core.covariance import Spread
from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.records import Maybe, Record

VERSION = 1


@dataclass
class Model(Record):
    """A fitted line, centred so that predictions keep their digits. Store it whole."""

    version: int
    """The version of this format: 1."""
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
    """The degrees of freedom of Student's t."""
    confidence: float
    """The level of intervals, where a request gives none."""
    weighted: bool
    """Whether the fit had weights."""
    x_min: Maybe
    """The smallest x in the fit; null for a fit from moments."""
    x_max: Maybe
    """The largest x in the fit; null for a fit from moments."""

    def offset(self, x: PerSample) -> PerSample:
        return (x - self.pivot) - self.pivot_low

    def gap(self, x: PerSample, y: PerSample) -> PerSample:
        """y - ŷ, with all its digits however far x is from the pivot."""
        run, run_low = two_sum(x, -self.pivot)
        rise, rise_low = two_sum(y, -self.level)
        low_parts = self.slope * (run_low - self.pivot_low) + self.slope_low * run + self.level_low
        return exact_gap(run, rise, low_parts - rise_low, self.slope)

    def height(self, x: PerSample) -> PerSample:
        return 0.0 - self.gap(x, 0.0)

    def spread(self) -> Spread:
        return Spread(*map(number, (self.waist, self.waist_std_error, self.slope_std_error)))


def number(value: Maybe) -> PerSample:
    """A stored null, as the NaN that it was."""
    return float("nan") if value is None else value


def require_sound(model: Model) -> None:
    """Refuse a model that no fit could have given."""
    spread = model.spread()
    # Each test is written so that NaN, which is a null that may stand there, passes it.
    damaged = {
        "version": model.version != VERSION,
        "pivot": abs(model.pivot) > 2 * LARGEST,
        "pivot_low": abs(model.pivot_low) > LARGEST,
        "level": abs(model.level) > 2 * LARGEST,
        "level_low": abs(model.level_low) > 1e-15 * abs(model.level),
        "slope": abs(model.slope) > LARGEST**3,
        "slope_low": abs(model.slope_low) > 1e-15 * abs(model.slope),
        "waist": abs(spread.waist) > LARGEST**2,
        "waist_std_error": spread.waist_std_error < 0 or spread.waist_std_error > LARGEST**3,
        "slope_std_error": spread.slope_std_error <= 0 or spread.slope_std_error > LARGEST**3,
        "ser": number(model.ser) <= 0 or number(model.ser) > LARGEST**2,
        "df": not (number(model.ser) > 0) <= model.df < 2**63,
        "confidence": not 0 < model.confidence < 1,
        "x_min": (model.x_min is None) != (model.x_max is None),
        "x_max": number(model.x_max) < number(model.x_min),
    }
    for field, found in damaged.items():
        if found:
            detail = f"The model's {field} is not one that a fit gives. Send the model unchanged."
            raise Refusal(ErrorCode.INVALID_REQUEST, detail, ("model", field))
