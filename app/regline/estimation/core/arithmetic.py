"""Sums and differences that keep their digits, for one sample or a batch."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
PerSample: TypeAlias = Any
"""A scalar for one sample, a `(batch,)` array for many."""

EPSILON = 2.0**-52
NAN, ZERO = np.float64("nan"), np.float64(0)
"""As numpy scalars, which do not raise on a division by zero."""
CACHE_CELLS = 16_384
"""How many doubles to work on at once, so that the temporaries stay in the cache."""

_SPLITTER = 2.0**27 + 1
_SHORT = 512
_ONES = np.ones(_SHORT)

_Function = TypeVar("_Function", bound=Callable[..., Any])


def quietly(function: _Function) -> _Function:
    """Silence numpy: a degenerate sample divides by zero, and the NaN is then explained."""
    return np.errstate(all="ignore")(function)


def total(values: Array) -> PerSample:
    # BLAS is quickest, but its error grows with the length; numpy's own sum is pairwise.
    n = len(values)
    return np.add.reduce(values) if n > _SHORT else _ONES[:n].dot(values)


def dot(a: Array, b: Array) -> PerSample:
    if len(a) <= _SHORT:
        return a.dot(b) if a.ndim == 1 else np.vecdot(a.T, b.T)
    # Short runs by BLAS, and then the sum of those, without an array of all the products.
    whole = len(a) - len(a) % _SHORT
    a_runs, b_runs = (v[:whole].T.reshape(*v.shape[1:], -1, _SHORT) for v in (a, b))
    return np.add.reduce(np.vecdot(a_runs, b_runs).T) + dot(a[whole:], b[whole:])


def bounds(values: Array) -> tuple[PerSample, PerSample]:
    if values.ndim == 1:  # a third of the cost of min and max on a short array
        return values[values.argmin()], values[values.argmax()]
    return values.min(axis=0), values.max(axis=0)


def choose(condition: PerSample, yes: PerSample, no: PerSample) -> PerSample:
    """`np.where` that leaves scalars scalars."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, yes, no)
    return yes if condition else no


def anywhere(condition: PerSample) -> bool:
    return bool(condition.any() if isinstance(condition, np.ndarray) else condition)


def magnitude(low: PerSample, high: PerSample) -> PerSample:
    """The largest absolute value between two bounds."""
    return choose(high > -low, high, -low)


def weigh(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


def two_sum(a: PerSample, b: PerSample) -> tuple[PerSample, PerSample]:
    """The rounded sum and exactly what the rounding lost (Knuth)."""
    rounded = a + b
    b_kept = rounded - a
    return rounded, (a - (rounded - b_kept)) + (b - b_kept)


def _halves(a: PerSample) -> tuple[PerSample, PerSample]:
    scaled = a * _SPLITTER
    high = scaled - (scaled - a)
    return high, a - high


def _two_product(a: PerSample, b: PerSample) -> tuple[PerSample, PerSample]:
    """The rounded product and exactly what the rounding lost (Dekker)."""
    rounded = a * b
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    return rounded, (a_high * b_high - rounded) + a_high * b_low + a_low * b_high + a_low * b_low


def exact_gap(x: PerSample, y: PerSample, intercept: PerSample, slope: PerSample) -> PerSample:
    """y - intercept - slope·x, as if computed in twice the precision."""
    product, product_error = _two_product(x, -slope)
    difference, difference_error = two_sum(y, product)
    return (difference - intercept) + (difference_error + product_error)


def exact_gaps(x: Array, y: Array, intercept: PerSample, slope: PerSample) -> Array:
    """`exact_gap` for every row, a block at a time."""
    if len(x) <= CACHE_CELLS:
        return cast(Array, exact_gap(x, y, intercept, slope))
    gaps = np.empty_like(y)
    for start in range(0, len(x), CACHE_CELLS):
        block = slice(start, start + CACHE_CELLS)
        gaps[block] = exact_gap(x[block], y[block], intercept, slope)
    return gaps
