"""The adjusted jackknife over any parts of a sample, in closed form and linear time.

After Hansen, "Jackknife standard errors for clustered regression". In the orthonormal basis of
the constant and of x, let M be a part's share of the cross-product matrix, and N = (I − M)⁻¹M.
Leaving the part out moves the line by (I + N) times the part's scores. For a contrast c of unit
variance, and m = N·c, the jackknife variance v² has under independent normal errors

    E v² = Σ c·m        and        Var v² / 2 = Σ (c·m)² + Σ over pairs of parts (m·m')².

A prediction is the contrast (1, u), for u standard deviations of x from the pivot. So these are a
quadratic and a quartic in u, which a model keeps. A polynomial here is a list of coefficients,
the constant first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from regline.estimation.core import lazy
from regline.estimation.core.arithmetic import (
    NAN,
    ONE,
    ZERO,
    Array,
    Indices,
    Real,
    choose,
    hypot,
    real,
)
from regline.estimation.core.band import Band, band_of_scores
from regline.estimation.core.layout import Layout, Parts
from regline.estimation.core.ols import HIGH_LEVERAGE, Estimate, Line, refit
from regline.estimation.records import Maybe, Record

Polynomial: TypeAlias = list[Array]


_BEYOND_DOUBLES = 1e11


def _df(mean: Array, variance: Array) -> Array:
    """K, which only rounding can put below 1."""
    df = mean / variance * mean
    return choose(df < 1, ONE, df)


@dataclass(frozen=True)
class Adjustment(Record):
    """The jackknife's scale a and degrees of freedom K at every x. With d = x − pivot and
    u = (d − centre) / unit: a² = mean(u) / (1 + (d / unit)²), and K = mean(u)² / variance(u).
    The numbers are null where inference is undefined."""

    centre: Maybe
    """The d that the polynomials are expanded about."""
    unit: Maybe
    """The root mean square of d in the fit."""
    mean: list[Maybe]
    """The 3 coefficients of a quadratic, the constant first: the mean of the variance estimate."""
    variance: list[Maybe]
    """The 5 coefficients of a quartic: half the variance of the variance estimate."""

    def of_slope(self) -> tuple[Array, Array]:
        """The scale and the degrees of freedom."""
        return self.mean[2] ** 0.5, _df(self.mean[2], self.variance[4])

    def at(self, dx: Array) -> tuple[Array, Array]:
        """Those of the prediction at `dx` from the pivot."""
        # On the unit circle no power overflows, however far x is.
        length = hypot(self.unit, dx - self.centre)
        a, b = self.unit / length, (dx - self.centre) / length
        aa, ab, bb = a * a, a * b, b * b
        (m0, m1, m2), (v0, v1, v2, v3, v4) = self.mean, self.variance
        mean = m0 * aa + m1 * ab + m2 * bb
        variance = (v0 * aa + v1 * ab + v2 * bb) * aa + (v3 * ab + v4 * bb) * bb
        return mean**0.5 * (length / hypot(self.unit, dx)), _df(mean, variance)


class _Matrices(NamedTuple):
    """N of each part, which is symmetric."""

    level: Array
    cross: Array
    slope: Array


class _Far(NamedTuple):
    """The parts of high leverage, and for each the line of the others' residuals."""

    parts: Indices
    rest: Estimate


class Jackknife(NamedTuple):
    band: Band
    adjustment: Adjustment
    pivotal: Indices | None = None
    """The rows of any part that alone sets the slope."""


def _dots(layout: Layout, p: Array, q: Array, r: Array) -> list[Array]:
    """The six dot products of three columns."""
    dot = layout.quick_dot
    return [dot(p, p), dot(p, q), dot(p, r), dot(q, q), dot(q, r), dot(r, r)]


def _squared(pp: Array, pq: Array, pr: Array, qq: Array, qr: Array, rr: Array) -> Polynomial:
    """Σ (p + 2q·u + r·u²)², from the dot products of p, q and r."""
    return [pp, 4 * pq, 4 * qq + 2 * pr, 4 * qr, rr]


def _square(p: Array, q: Array, r: Array) -> Polynomial:
    """(p + 2q·u + r·u²)²."""
    return _squared(p * p, p * q, p * r, q * q, q * r, r * r)


def _shifted(polynomial: Polynomial, origin: Array) -> Polynomial:
    terms = list(polynomial)
    for done in range(len(terms) - 1):
        for i in reversed(range(done, len(terms) - 1)):
            terms[i] = terms[i] + origin * terms[i + 1]
    return terms


def _sums(layout: Layout, *entries: Array) -> list[Array]:
    """Over the parts: the three entries of N, their products, and the products of those of N²."""
    n, squares = entries[:3], entries[3:]
    return [*map(layout.total, n), *_dots(layout, *n), *_dots(layout, *squares)]


def _moments(sums: Sequence[Array]) -> tuple[Polynomial, Polynomial]:
    """The mean and the half variance. The sum over pairs is ‖Σ m·mᵀ‖² less the diagonal."""
    p, q, r, pp, pq, pr, qq, qr, rr, *of_squares = sums
    terms = zip(
        _squared(pp, pq, pr, qq, qr, rr),
        _square(pp, pq, qq),
        _square(qq, qr, rr),
        _square(pq, (pr + qq) / 2, qr),
        _squared(*of_squares),
        strict=True,
    )
    return [p, 2 * q, r], [own + (a + b + 2 * c - diagonal) for own, a, b, c, diagonal in terms]


def _with_far_parts(
    near: tuple[Polynomial, Polynomial], n: _Matrices, far: _Far, layout: Layout, line: Estimate
) -> tuple[Array, Polynomial, Polynomial]:
    """Add the terms of the far parts, whose N is too large to expand about the pivot.

    Their m comes from the moments of the other rows, and the polynomials are moved to the u at
    which the mean is least, where their terms do not cancel.
    """
    parts, rest = far
    pivot, pivot_low, weight, sxx = (
        layout.at(each, parts) for each in (line.pivot, line.pivot_low, line.total_weight, line.sxx)
    )
    away = ((rest.pivot - pivot) + (rest.pivot_low - pivot_low)) * (weight / sxx) ** 0.5
    on_level, on_slope = weight / rest.total_weight, sxx / rest.sxx
    centre = (layout.gather(away * on_slope, parts) - near[0][1] / 2) / (
        layout.gather(on_slope - 1, parts) + near[0][2]
    )
    # The m of two far parts are all but orthogonal, and past this their product is only rounding.
    two = layout.gather(np.ones(len(parts)), parts) > 1
    lost = two & (layout.gather(1 / (on_level + on_slope), parts) * _BEYOND_DOUBLES < 1)
    centre = choose(lost, NAN, centre)
    u = layout.at(centre, parts)
    tilt = (u - away) * on_slope
    own = [on_level + (u - away) * tilt - 1 - u * u, tilt - u, on_slope - 1]
    # m is m[0] + m[2]·u along the constant, and m[1] + m[3]·u along x.
    far_m = [on_level - away * tilt - 1, tilt - u, -away * on_slope, on_slope - 1]
    u, n = layout.spread(centre), _Matrices(*map(lazy.long, n))
    m = [n.level + u * n.cross, n.cross + u * n.slope, +n.cross, +n.slope]
    for of_all, of_far in zip(m, far_m, strict=True):
        of_all[parts] = of_far / 2**0.5  # a pair of far parts is met from both of its sides

    def with_others(which: Indices, others: Indices, pairs: Layout) -> Sequence[Array]:
        a, b = (
            [pairs.spread(each[which]) for each in far_m],
            [lazy.take(each, others) for each in m],
        )
        middle = (a[0] * b[2] + a[1] * b[3] + a[2] * b[0] + a[3] * b[1]) / 2
        ends = a[0] * b[0] + a[1] * b[1], a[2] * b[2] + a[3] * b[3]
        return pairs.summed(_dots, ends[0], middle, ends[1])

    cross = _squared(*layout.without(parts, with_others))
    added = (
        [own[0], 2 * own[1], own[2]],
        [square + 2 * pair for square, pair in zip(_square(*own), cross, strict=True)],
    )
    mean, variance = (
        [a + layout.gather(b, parts) for a, b in zip(_shifted(old, centre), new, strict=True)]
        for old, new in zip(near, added, strict=True)
    )
    return centre, mean, variance


def _adjustment(line: Line, centre: Array, mean: Polynomial, variance: Polynomial) -> Adjustment:
    if not line.regressor.has_intercept:  # every prediction is then a multiple of the slope
        mean = [mean[2], ZERO, mean[2]]
        variance = [variance[4], ZERO, 2 * variance[4], ZERO, variance[4]]
    unit = _unit(line)
    return Adjustment(centre * unit, unit, mean, variance)


def _unit(line: Line) -> Array:
    return (line.estimate.sxx / line.estimate.total_weight) ** 0.5


def _row_matrices(line: Line) -> tuple[_Matrices, _Matrices]:
    """N and N² of single rows, whose M has rank 1. A far row gets 0."""
    on = line.regressor
    inverse = 1 / lazy.long(line.one_minus_h)  # which keeps a long sample's steps in the cache
    if len(line.far):
        inverse[line.one_minus_h < 1 - HIGH_LEVERAGE] = 0
    on_slope = line.on_slope * inverse
    cross = on_slope * on.layout.spread(_unit(line) if on.has_intercept else ZERO)
    n = _Matrices(line.on_level * inverse, cross, on_slope * on.dx)
    trace = n.level + n.slope
    return n, _Matrices(n.level * trace, n.cross * trace, n.slope * trace)


def row_band(line: Line, residuals: Array, factor: Real = 1.0) -> Band:
    """The sandwich over single rows. With the deleted residuals it is their jackknife."""
    level, slope = line.on_level * residuals, line.on_slope * residuals
    return band_of_scores(level, slope, line.regressor.layout, real(factor), line.estimate)


def over_rows(line: Line) -> Jackknife:
    layout, (n, squares) = line.regressor.layout, _row_matrices(line)
    centre, (mean, variance) = ZERO, _moments(layout.summed(_sums, *n, *squares))
    if line.without_far is not None:
        far = _Far(line.far, line.without_far)
        centre, mean, variance = _with_far_parts((mean, variance), n, far, layout, line.estimate)
    band = row_band(line, line.deleted_residuals)
    return Jackknife(band, _adjustment(line, centre, mean, variance))


def over_parts(line: Line, parts: Parts) -> Jackknife:
    on, layout = line.regressor, parts.layout
    unit = layout.spread(_unit(line))
    pulls = line.on_level, line.on_slope
    m_level, m_cross, m_slope, level_score, slope_score = parts.sums(
        *pulls, line.on_slope * on.dx, *(pull * line.residuals for pull in pulls)
    )
    m_cross, slope_score = m_cross * unit * on.has_intercept, slope_score * unit
    determinant = m_level * m_slope - m_cross * m_cross
    far = np.flatnonzero((m_level + m_slope > HIGH_LEVERAGE) & layout.spread(layout.sizes > 1))
    inverse = 1 / (1 - m_level - m_slope + determinant)
    inverse[far] = 0
    level, cross, slope = n = _Matrices(
        (m_level - determinant) * inverse, m_cross * inverse, (m_slope - determinant) * inverse
    )
    squares = _Matrices(level**2 + cross**2, cross * (level + slope), slope**2 + cross**2)
    centre, (mean, variance) = ZERO, _moments(layout.summed(_sums, *n, *squares))

    level_shift = level_score + level * level_score + cross * slope_score
    slope_shift = (slope_score + cross * level_score + slope * slope_score) / unit
    pivotal = None
    if len(far):
        rest = refit(on, line.residuals, parts.members(far), parts.codes)
        run = rest.offset(layout.at(on.pivot, far)) + layout.at(on.pivot_low, far)
        slope_shift[far] = choose(rest.constant_x, NAN, rest.slope)
        level_shift[far] = rest.level + slope_shift[far] * run
        centre, mean, variance = _with_far_parts(
            (mean, variance), n, _Far(far, rest), layout, line.estimate
        )
        pivotal = np.flatnonzero(
            lazy.each(partial(np.isin, test_elements=far[rest.constant_x]), parts.codes)
        )
    band = band_of_scores(level_shift, slope_shift, layout, ONE, line.estimate)
    return Jackknife(band, _adjustment(line, centre, mean, variance), pivotal)
