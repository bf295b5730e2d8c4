"""Student's t: p-values and critical values."""

from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from regline.estimation.core.arithmetic import Array, Real, Whole, real
from regline.estimation.records import Choice

_WORTH_INTERPOLATING, _DEGREE, _LAST_DIGITS = 500, 40, 4e-15


class Alternative(Choice):
    """The alternative hypothesis: that a coefficient differs from, is below or is above a value."""

    TWO_SIDED = "two_sided"
    LESS = "less"
    GREATER = "greater"


def p_value(t: Array, df: Real | Whole, alternative: Alternative = Alternative.TWO_SIDED) -> Array:
    p: Array
    if alternative is Alternative.TWO_SIDED:
        p = 2 * special.stdtr(df * 1.0, -abs(t))
    else:
        p = special.stdtr(df * 1.0, t if alternative is Alternative.LESS else -t)
    return p


def _critical(df: Real | Whole, confidence: float) -> Array:
    # From the lower tail, which keeps its digits as the confidence nears 1.
    t: Array = abs(special.stdtrit(df * 1.0, (1 - confidence) / 2))
    return t


_remembered = lru_cache(maxsize=4096)(_critical)


def _interpolated(df: Array, confidence: float) -> Array:
    """ln t is so smooth in 1/df that a few quantiles give a million to the last digits."""
    inverse = 1 / df
    known = inverse[(inverse > 0) & (inverse < 2)]
    if not len(known) or known.min() == known.max():
        return _critical(1 / known[:1].sum(), confidence) + 0 * inverse
    span = known.min(), known.max()
    curve = Chebyshev.interpolate(lambda v: np.log(_critical(1 / v, confidence)), _DEGREE, span)
    curve = curve.trim(_LAST_DIGITS * abs(curve.coef[0]))
    if curve.degree() > _DEGREE - 3:
        return _critical(df, confidence)
    t: Array = np.exp(curve(np.where(inverse <= span[1], inverse, np.nan)))
    return t


def critical_t(df: Real | Whole, confidence: float) -> Array:
    if not isinstance(df, np.ndarray):
        return _critical(df, confidence) if isinstance(df, float) else _remembered(df, confidence)
    if df.dtype.kind == "i":
        distinct, which = np.unique(df, return_inverse=True)
        return _critical(distinct.astype(np.float64), confidence)[which]
    return (_interpolated if df.size > _WORTH_INTERPOLATING else _critical)(real(df), confidence)
