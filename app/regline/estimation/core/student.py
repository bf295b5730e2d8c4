"""Student's t: p-values and critical values."""

from dataclasses import dataclass
from typing import Generic

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special
from scipy.special import cython_special  # which takes floats far more cheaply than the ufuncs do

from regline.estimation.core.arithmetic import Array, Q, quotient
from regline.estimation.records import Choice

_WORTH_INTERPOLATING, _DEGREE, _LAST_DIGITS = 2000, 40, 4e-15


class Alternative(Choice):
    """The alternative hypothesis: that a coefficient differs from, is below or is above a value."""

    TWO_SIDED = "two_sided"
    LESS = "less"
    GREATER = "greater"


def p_value(t: Q, df: Q | float, alternative: str = Alternative.TWO_SIDED) -> Q:
    below = (special if isinstance(t, np.ndarray) else cython_special).stdtr
    p: Q
    if alternative == Alternative.TWO_SIDED:
        p = 2 * below(1.0 * df, -abs(t))
    else:
        p = below(1.0 * df, t if alternative == Alternative.LESS else -t)
    return p


def _interpolated(df: Array, tail: float) -> Array:
    """ln t is so smooth in 1/df that a few quantiles give a million to the last digits."""
    inverse = 1 / df
    span = np.fmin.reduce(inverse), np.fmax.reduce(inverse)
    if span[0] < span[1] < np.inf:
        curve = Chebyshev.interpolate(
            lambda v: np.log(-special.stdtrit(1 / v, tail)), _DEGREE, span
        )
        curve = curve.trim(_LAST_DIGITS * abs(curve.coef[0]))
        if curve.degree() <= _DEGREE - 3:
            return np.exp(np.asarray(curve(inverse), np.float64))
    return np.abs(np.asarray(special.stdtrit(df, tail), np.float64))


def critical_t(df: Q, confidence: float) -> Q:
    tail = (1 - confidence) / 2  # the lower one, which keeps its digits as the confidence nears 1
    if isinstance(df, np.ndarray) and df.size > _WORTH_INTERPOLATING:
        return _interpolated(df, tail)
    t: Q = (special if isinstance(df, np.ndarray) else cython_special).stdtrit(1.0 * df, tail)
    return abs(t)


@dataclass(slots=True)
class Uncertainty(Generic[Q]):
    """That of an estimate. Its t, times the scale a, follows Student's t with `df`."""

    std_error: Q
    scale: Q
    df: Q

    def margin(self, confidence: float = 0.95) -> Q:
        """Half the interval. Bands are compared at the default level, so that no p-value depends
        on the level asked for."""
        return quotient(critical_t(self.df, confidence) * self.std_error, self.scale)

    def test(self, difference: Q, alternative: str) -> tuple[Q, Q]:
        """t and its p-value, for the estimate's difference from a null value."""
        t = quotient(difference, self.std_error)
        return t, p_value(self.scale * t, self.df, alternative)
