"""The scale a and the degrees of freedom K that make the jackknife's t follow Student's.

After Hansen, "Jackknife standard errors for clustered regression". In the orthonormal basis of
the constant and of x, let M be a part's share of the cross-product matrix, and N = (I − M)⁻¹M.
Leaving the part out moves the line by (I + N) times the part's scores. For a contrast c of unit
variance, and m = N·c, the jackknife variance v² has under independent normal errors

    E v² = Σ c·m        and        Var v² / 2 = Σ (c·m)² + Σ over pairs of parts (m·m')².

A prediction is the contrast (1, u), for u standard deviations of x from the pivot. So these are a
quadratic and a quartic in u, which a model keeps. A polynomial here is a list of coefficients,
the constant first. N is symmetric, and is held as its three entries: level, cross and slope.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import NAN, Array, Q, hypot, maximum, quotient, sqrt
from regline.estimation.core.ols import Estimate, Regressor
from regline.estimation.core.sums import ONE, Sums
from regline.estimation.records import Length, Maybe, Record

_BEYOND_DOUBLES = 1e11


@dataclass
class Adjustment(Record):
    """The jackknife's scale a and degrees of freedom K at every x. With d = x − pivot and
    u = (d − centre) / unit: a² = mean(u) / (1 + (d / unit)²), and K = mean(u)² / variance(u).
    The numbers are null where inference is undefined."""

    centre: Maybe
    """The d that the polynomials are expanded about."""
    unit: Maybe
    """The root mean square of d in the fit."""
    mean: Annotated[list[Maybe], Length(3)]
    """The 3 coefficients of a quadratic, the constant first: the mean of the variance estimate."""
    variance: Annotated[list[Maybe], Length(5)]
    """The 5 coefficients of a quartic: half the variance of the variance estimate."""

    def at(self, dx: Q) -> tuple[Q, Q]:
        """The scale and the degrees of freedom of the line at `dx` from the pivot."""
        return distribution_at(self.mean, self.variance, self.unit, dx, self.centre)

    def of_slope(self) -> tuple[float, float]:
        return slope_distribution(self.mean, self.variance)

    def per(self, unit: float) -> Adjustment:
        """The same, with x counted in a unit that is so many of its own."""
        return Adjustment(self.centre / unit, self.unit / unit, self.mean, self.variance)


NO_ADJUSTMENT = Adjustment(NAN, NAN, [NAN] * 3, [NAN] * 5)


def _df(mean: Q, variance: Q) -> Q:
    """K, which only rounding can put below 1."""
    return maximum(quotient(mean, variance) * mean, 1.0)


def slope_distribution(mean: Sequence[Q], variance: Sequence[Q]) -> tuple[Q, Q]:
    """The scale and the degrees of freedom of the slope, which is the contrast (0, 1)."""
    return sqrt(mean[2]), _df(mean[2], variance[4])


def distribution_at(
    mean: Sequence[Q | float],
    variance: Sequence[Q | float],
    unit: Q | float,
    dx: Q,
    centre: float = 0.0,
) -> tuple[Q, Q]:
    # On the unit circle no power overflows, however far x is.
    length = hypot(unit, dx - centre)
    a, b = unit / length, (dx - centre) / length
    aa, ab, bb = a * a, a * b, b * b
    (m0, m1, m2), (v0, v1, v2, v3, v4) = mean, variance
    mean_there = m0 * aa + m1 * ab + m2 * bb
    variance_there = (v0 * aa + v1 * ab + v2 * bb) * aa + (v3 * ab + v4 * bb) * bb
    return sqrt(mean_there) * (length / hypot(unit, dx)), _df(mean_there, variance_there)


def _sum_of_squares(products: Sequence[Sequence[Q]]) -> list[Q]:
    """Σ (p + 2q·u + r·u²)², from the dot products of the columns p, q and r."""
    (pp, pq, pr), (_, qq, qr), (_, _, rr) = products
    return [pp, 4 * pq, 4 * qq + 2 * pr, 4 * qr, rr]


def _square(p: Q, q: Q, r: Q) -> list[Q]:
    """(p + 2q·u + r·u²)²."""
    return [p * p, 4 * p * q, 4 * q * q + 2 * p * r, 4 * q * r, r * r]


def polynomials(sums: Sums[Q], columns: Iterable[Array]) -> tuple[list[Q], list[Q]]:
    """E v² and Var v² / 2. Each block of parts has 7 columns: ones, N's entries and N²'s."""
    totals, by_level, by_cross, by_slope, *by_squares = sums.products(columns)
    p, q, r = totals[1:4]
    (pp, pq, pr), (_, qq, qr), (_, _, rr) = of_n = by_level[1:4], by_cross[1:4], by_slope[1:4]
    # The sum over pairs is the squared norm of Σ m·mᵀ, less each part's pair with itself.
    terms = zip(
        _sum_of_squares(of_n),
        _square(pp, pq, qq),
        _square(qq, qr, rr),
        _square(pq, (pr + qq) / 2, qr),
        _sum_of_squares([row[4:] for row in by_squares]),
        strict=True,
    )
    return [p, 2 * q, r], [own + (a + b + 2 * c - itself) for own, a, b, c, itself in terms]


type _Linear[T] = tuple[T, T, T, T]
"""m at the centre, along the constant and along x; and how each of these grows with u."""


class FarPart(NamedTuple):
    """A part of high leverage. Its N comes from the other rows, whose (I − M)⁻¹ is plain."""

    away: float
    """The u of the other rows' mean."""
    weight_ratio: float
    """Σw of all rows over that of the others."""
    sxx_ratio: float

    @classmethod
    def of(cls, whole: Regressor[float], rest: Estimate[float]) -> FarPart:
        distance = (rest.pivot - whole.pivot) + (rest.pivot_low - whole.pivot_low)
        away = distance * sqrt(whole.total_weight / whole.sxx)
        return cls(away, whole.total_weight / rest.total_weight, whole.sxx / rest.sxx)

    def m(self, u: float) -> _Linear[float]:
        tilt = (u - self.away) * self.sxx_ratio
        along_constant = self.weight_ratio - self.away * tilt - 1
        return along_constant, tilt - u, -self.away * self.sxx_ratio, self.sxx_ratio - 1

    def mean(self, u: float) -> tuple[float, float, float]:
        """c·m, as the p, q and r of p + 2q·t + r·t² at u + t."""
        tilt = (u - self.away) * self.sxx_ratio
        return self.weight_ratio + (u - self.away) * tilt - 1 - u * u, tilt - u, self.sxx_ratio - 1


def _dot(a: _Linear[float], b: _Linear[Q]) -> tuple[Q, Q, Q]:
    """m·m', as the p, q and r of p + 2q·t + r·t²."""
    middle = (a[0] * b[2] + a[1] * b[3] + a[2] * b[0] + a[3] * b[1]) / 2
    return a[0] * b[0] + a[1] * b[1], middle, a[2] * b[2] + a[3] * b[3]


def _about(centre: float, polynomial: list[float]) -> Array:
    """The same polynomial, in the distance from a centre (Horner)."""
    terms = list(polynomial)
    for done in range(len(terms) - 1):
        for i in reversed(range(done, len(terms) - 1)):
            terms[i] += centre * terms[i + 1]
    return np.array(terms)


def with_far_parts(columns: Array, far: list[FarPart], unit: float) -> Adjustment:
    """The adjustment of the parts in the columns, and of one or two more of high leverage.

    The polynomials are expanded where the mean is least, since there their terms do not cancel.
    """
    if len(far) > 1 and sum(1 / (p.weight_ratio + p.sxx_ratio) for p in far) * _BEYOND_DOUBLES < 1:
        return NO_ADJUSTMENT  # the two m are so nearly orthogonal that their product is rounding
    near_mean, near_variance = polynomials(ONE, [columns])
    centre = quotient(
        sum(part.away * part.sxx_ratio for part in far) - near_mean[1] / 2,
        sum(part.sxx_ratio - 1 for part in far) + near_mean[2],
    )
    mean, variance = _about(centre, near_mean), _about(centre, near_variance)
    level, cross, slope = columns[1:4]
    near = level + centre * cross, cross + centre * slope, cross, slope
    for part in far:
        p, q, r = part.mean(centre)
        mean += p, 2 * q, r
        variance += _square(p, q, r)
        with_near = ONE.products([np.array(_dot(part.m(centre), near))])
        variance += 2 * np.array(_sum_of_squares(with_near))
    if len(far) > 1:
        variance += 2 * np.array(_square(*_dot(far[0].m(centre), far[1].m(centre))))
    return Adjustment(centre * unit, unit, mean.tolist(), variance.tolist())
