"""Sums and differences that keep their digits, and the kernel's types.

A quantity of a sample is a numpy scalar for one sample and an array for many. A scalar has an
array's interface, so both are typed as arrays, and the casts that this takes are all here.
"""

import math
from collections.abc import Callable
from typing import ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from regline.estimation.core import lazy
from regline.estimation.core.lazy import Lazy, by_block

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Instants: TypeAlias = NDArray[np.datetime64]
Real: TypeAlias = float | Array
Whole: TypeAlias = int | Indices
Condition: TypeAlias = bool | np.bool_ | Flags

EPSILON = 2.0**-52
NAN, ZERO, ONE = cast(list[Array], list(np.array([np.nan, 0, 1])))
"""As numpy scalars, which do not raise on a division by zero."""
NO, YES = cast(list[Flags], [np.False_, np.True_])
NO_ROWS: Indices = np.empty(0, np.intp)

_SPLITTER = 2.0**27 + 1
_SHORT = 512
_ONES = np.ones(_SHORT)

_Parameters = ParamSpec("_Parameters")
_Value = TypeVar("_Value")


def quietly(function: Callable[_Parameters, _Value]) -> Callable[_Parameters, _Value]:
    """Silence numpy: a degenerate sample divides by zero, and the NaN is then explained."""
    return np.errstate(all="ignore")(function)


def real(value: Real | Whole) -> Array:
    number: Array = value * 1.0 * ONE
    return number


def total(values: Array) -> Array:
    # BLAS is quickest, but its error grows with the length; numpy's own sum is pairwise.
    if isinstance(values, Lazy):
        values = by_block(total, values)
    n = len(values)
    result: Array = np.add.reduce(values) if n > _SHORT else _ONES[:n].dot(values)
    return result


def dot(a: Array, b: Array) -> Array:
    if isinstance(a, Lazy) or isinstance(b, Lazy):
        return total(by_block(dot, a, b))
    if len(a) <= _SHORT:
        products: Array = a.dot(b) if a.ndim == 1 else np.vecdot(a.T, b.T)
        return products
    # Short runs by BLAS, and then the sum of those, without an array of all the products.
    whole = len(a) - len(a) % _SHORT
    a_runs, b_runs = (v[:whole].T.reshape(*v.shape[1:], -1, _SHORT) for v in (a, b))
    of_runs: Array = np.add.reduce(np.vecdot(a_runs, b_runs).T)
    return of_runs + dot(a[whole:], b[whole:])


def choose(condition: Condition, yes: _Value, no: _Value | float) -> _Value:
    """`np.where` that leaves scalars scalars."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, yes, no)  # type: ignore[call-overload, no-any-return]
    return yes if condition else no  # type: ignore[return-value]


def anywhere(condition: Condition) -> bool:
    return bool(np.count_nonzero(condition) if isinstance(condition, np.ndarray) else condition)


def across(values: NDArray[np.generic], samples: Real | Whole) -> Array:
    """A list of values, shaped to meet each of the samples, which lie on the last axis."""
    return cast(Array, values[:, None] if isinstance(samples, np.ndarray) else values)


def magnitude(low: Array, high: Array) -> Array:
    """The largest absolute value between two bounds."""
    return choose(high > -low, high, -low)


def hypot(a: Array, b: Array) -> Array:
    """`np.hypot`, which takes ten times as long over scalars."""
    length: Array = (
        np.hypot(a, b)
        if isinstance(b, np.ndarray) or isinstance(a, np.ndarray)
        else math.hypot(a, b) * ONE
    )
    return length


def weigh(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


def two_sum(a: Array, b: Real) -> tuple[Array, Array]:
    """The rounded sum and exactly what the rounding lost (Knuth)."""
    rounded = a + b
    b_kept = rounded - a
    return rounded, (a - (rounded - b_kept)) + (b - b_kept)


def _halves(a: Array) -> tuple[Array, Array]:
    scaled = a * _SPLITTER
    high = scaled - (scaled - a)
    return high, a - high


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded product and exactly what the rounding lost (Dekker)."""
    rounded = a * b
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    return rounded, (a_high * b_high - rounded) + a_high * b_low + a_low * b_high + a_low * b_low


def two_quotient(a: Array, b: float) -> tuple[Array, Array]:
    """The rounded quotient and what the rounding lost."""
    rounded = a / b
    return rounded, exact_gap(rounded, a, ZERO, real(b)) / b


def exact_gap(x: Array, y: Array, intercept: Array, slope: Array) -> Array:
    """y - intercept - slope·x, as if computed in twice the precision."""
    product, product_error = two_product(x, -slope)
    difference, difference_error = two_sum(y, product)
    return (difference - intercept) + (difference_error + product_error)


def exact_gaps(x: Array, y: Array, intercept: Array, slope: Array) -> Array:
    """`exact_gap` for every row. Its steps are many, so long columns go a block at a time."""
    if len(x) <= lazy.LONG:
        return exact_gap(x, y, intercept, slope)
    gaps = lazy.each(exact_gap, lazy.long(x), y, intercept, slope)
    return lazy.held(gaps) if isinstance(x, Lazy) else np.asarray(gaps)
