"""The jackknife over single rows or over parts, in closed form and linear time.

`adjustment.py` defines M and N.
"""

from collections.abc import Sequence

import numpy as np

from regline.estimation.core.adjustment import (
    NO_ADJUSTMENT,
    Adjustment,
    FarPart,
    polynomials,
    with_far_parts,
)
from regline.estimation.core.arithmetic import BLOCK, NO_ROWS, Array, Indices, Q, blocks, weigh
from regline.estimation.core.band import NO_BAND, Band, band_of_scores
from regline.estimation.core.line import HIGH_LEVERAGE, Line, refit
from regline.estimation.core.ols import Estimate, offset
from regline.estimation.core.sums import ONE, Parts


def _columns_of_rows(line: Line[Q], rows: slice) -> Array:
    """Ones, N and N² of single rows. Their M has rank 1, so N is M/(1 − h)."""
    on = line.regressor
    weights = None if on.weights is None else on.weights[rows]
    level = weigh((1 / on.total_weight) / line.one_minus_h[rows], weights)
    u: Array = on.dx[rows] / line.x_unit
    columns = np.empty((7, *u.shape))
    columns[0], columns[1] = 1, level
    np.multiply(np.multiply(level, u, columns[2]), u, columns[3])
    if not on.has_intercept:
        columns[1:3] = 0
    np.multiply(columns[1:4], columns[1] + columns[3], columns[4:])
    return columns


def row_polynomials(line: Line[Q]) -> tuple[list[Q], list[Q]]:
    """Those of the adjustment over single rows, of which none has high leverage."""
    columns = (_columns_of_rows(line, rows) for rows in blocks(len(line.y), BLOCK // 2))
    return polynomials(line.regressor.sums, columns)


def _adjustment(line: Line[float], columns: Array, rests: Sequence[Estimate[float]]) -> Adjustment:
    """`rests` are the lines without each far part, whose own columns are 0."""
    if rests:
        far = [FarPart.of(line.regressor, rest) for rest in rests]
        return _if_through_origin(line, with_far_parts(columns, far, line.x_unit))
    return _if_through_origin(line, Adjustment(0.0, line.x_unit, *polynomials(ONE, [columns])))


def _if_through_origin(line: Line[float], adjustment: Adjustment) -> Adjustment:
    """There every prediction is a multiple of the slope, and so has the slope's adjustment."""
    if line.regressor.has_intercept:
        return adjustment
    mean, variance = adjustment.mean[2], adjustment.variance[4]
    return Adjustment(
        0.0, line.x_unit, [mean, 0.0, mean], [variance, 0.0, 2 * variance, 0.0, variance]
    )


def row_adjustment(line: Line[float]) -> Adjustment:
    """That of the jackknife over single rows, whose band is HC3's."""
    if not line.without_far:
        return _if_through_origin(line, Adjustment(0.0, line.x_unit, *row_polynomials(line)))
    if len(line.leverage_one()):
        return NO_ADJUSTMENT
    columns = _columns_of_rows(line, slice(None))
    columns[:, list(line.without_far)] = 0
    return _adjustment(line, columns, [rest for rest in line.without_far.values() if rest])


def _columns_of_parts(line: Line[float], parts: Parts) -> tuple[Array, Indices]:
    """Ones, N and N² of each part, with 0 for those of high leverage; and which those are."""
    on, contrast = line.regressor, line.slope_contrast
    m_slope = parts.sums(contrast * on.dx)
    m_level = m_cross = np.zeros(parts.size)
    if on.has_intercept:
        m_level = parts.sums(np.full(len(contrast), line.level_contrast))
        m_cross = parts.sums(contrast) * line.x_unit
    determinant = m_level * m_slope - m_cross * m_cross
    inverse = 1 / (1 - m_level - m_slope + determinant)
    far = (m_level + m_slope > HIGH_LEVERAGE).nonzero()[0]
    inverse[far] = 0
    level, cross, slope = (
        np.array([m_level - determinant, m_cross, m_slope - determinant]) * inverse
    )
    squares = level**2 + cross**2, cross * (level + slope), slope**2 + cross**2
    return np.array([np.ones(parts.size), level, cross, slope, *squares]), far


def over_parts(line: Line[float], parts: Parts) -> tuple[Band[float], Adjustment, Indices]:
    """The band, its adjustment, and the rows of any part that alone sets the slope."""
    on, unit = line.regressor, line.x_unit
    columns, far = _columns_of_parts(line, parts)
    level, cross, slope = columns[1:4]
    level_score = parts.sums(line.level_contrast * line.residuals)
    slope_score = parts.sums(line.slope_contrast * line.residuals) * unit
    level_shift = level_score + level * level_score + cross * slope_score
    slope_shift = (slope_score + cross * level_score + slope * slope_score) / unit

    refits = {part: refit(on, line.residuals, parts.codes != part) for part in far.tolist()}
    if pivotal := [part for part, rest in refits.items() if rest is None]:
        return NO_BAND, NO_ADJUSTMENT, np.flatnonzero(np.isin(parts.codes, pivotal))
    rests = [rest for rest in refits.values() if rest]
    for part, rest in zip(far, rests, strict=True):
        slope_shift[part] = rest.slope
        level_shift[part] = rest.level + rest.slope * (offset(rest, on.pivot) + on.pivot_low)
    band = band_of_scores(ONE, level_shift, slope_shift)
    return band, _adjustment(line, columns, rests), NO_ROWS
