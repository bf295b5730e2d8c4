"""The kernel's types, and arithmetic that keeps its digits.

A formula that needs only operators is written once, for a type `Q` that is a float or an array.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Flags = NDArray[np.bool_]
type Instants = NDArray[np.datetime64]
Q = TypeVar("Q", float, Array)

EPSILON = 2.0**-52
NAN = math.nan
NO_ROWS: Indices = np.empty(0, np.intp)
BLOCK = 16_384
"""How many numbers to work on at a time, so that the steps of a formula stay in the cache."""

_SPLITTER = 2.0**27 + 1


def quietly[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Silence numpy: a degenerate sample divides by zero, and the NaN is then explained."""
    return np.errstate(all="ignore")(function)


def blocks(n: int, size: int = BLOCK) -> Iterator[slice]:
    return map(slice, range(0, n, size), range(size, n + size, size), strict=True)


def quotient(a: Q | float, b: Q) -> Q:
    """a / b, which is NaN where a float would raise."""
    if isinstance(b, float) and not b:
        return NAN
    return a / b


def sqrt(a: Q) -> Q:
    """The root, which is NaN where a float would raise."""
    if isinstance(a, float):
        return math.sqrt(a) if a >= 0 else NAN
    return np.sqrt(a)


def hypot(a: Q | float, b: Q) -> Q:
    return math.hypot(a, b) if isinstance(b, float) else np.hypot(a, b)


def maximum(a: Q, b: Q | float) -> Q:
    return max(a, b) if isinstance(a, float) else np.maximum(a, b)


def weigh(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


def two_sum(a: Q, b: Q | float) -> tuple[Q, Q]:
    """The rounded sum and exactly what the rounding lost (Knuth)."""
    rounded = a + b
    b_kept = rounded - a
    return rounded, (a - (rounded - b_kept)) + (b - b_kept)


def two_product(a: Q, b: Q | float) -> tuple[Q, Q]:
    """The rounded product and exactly what the rounding lost (Dekker)."""
    a_scaled, b_scaled = a * _SPLITTER, b * _SPLITTER
    a_high, b_high = a_scaled - (a_scaled - a), b_scaled - (b_scaled - b)
    a_low, b_low = a - a_high, b - b_high
    rounded = a * b
    return rounded, (a_high * b_high - rounded) + a_high * b_low + a_low * b_high + a_low * b_low


def two_quotient(a: Q, b: float) -> tuple[Q, Q]:
    """The rounded quotient and what the rounding lost."""
    rounded = a / b
    return rounded, exact_gap(rounded, a, 0.0, b) / b


def exact_gap(x: Q, y: Q | float, intercept: Q | float, slope: Q | float) -> Q:
    """y - intercept - slope·x, as if computed in twice the precision."""
    product, product_lost = two_product(x, -slope)
    difference, difference_lost = two_sum(product, y)
    return (difference - intercept) + (difference_lost + product_lost)
