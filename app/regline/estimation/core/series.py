"""Whether rows are a series, and the stretches of it that can be taken as independent.

Residuals are summed over ever longer blocks, until neighbouring sums show no correlation.
A test cannot show that there is none, so the stretches are four times longer still.
"""

from typing import NamedTuple

import numpy as np

from regline.estimation.core import lazy
from regline.estimation.core.arithmetic import (
    NO,
    YES,
    Array,
    Flags,
    Indices,
    anywhere,
    choose,
)
from regline.estimation.core.layout import Layout, Parts, Segments
from regline.estimation.core.ols import Line

# Critical values of the lag-1 test. The first is lenient because a correlation that is missed
# costs far more coverage than one that is imagined costs width.
_AT_FIRST, _ONCE_FOUND, _AT_ANY_LENGTH = 1.28, 0.67, 2.33
_FEWEST_TESTED, _MOST_BLOCKS = 8, 1024
_FEWEST_STRETCHES, _BLOCKS_A_STRETCH = 4, 4
_STRONG = 0.5
_UNIT_ROOT, _UNIT_ROOT_OF_BLOCKS, _BLOCKS_FOR_A_UNIT_ROOT = 22, 10, 32
"""n·(1 − ρ) about a trend: the first is near Dickey and Fuller's 5% point for a random walk."""


def is_series(line: Line, ordered: bool | None, timed: bool) -> Flags:
    """The caller's word; without it, whether x is a time, or strictly rises or falls."""
    if ordered is not None or timed:
        return NO if ordered is False else YES
    x, layout, estimate = line.regressor.x, line.regressor.layout, line.estimate
    first, last = x[layout.starts], x[layout.starts + layout.sizes - 1]
    if not anywhere(abs(last - first) == estimate.x_max - estimate.x_min):
        return NO
    steps = (x - lazy.previous(x)) * layout.spread(np.sign(last - first))
    steps[layout.starts] = 1
    return layout.bounds(steps)[0] > 0


def autocorrelation(values: Array, layout: Layout) -> Array:
    return layout.lag_product(values) / layout.dot(values, values)


def is_strong(line: Line) -> Flags:
    rho = autocorrelation(line.scaled_residuals(), line.regressor.layout)
    return (rho > _STRONG) & ~line.estimate.perfect


def _block_correlations(values: Array, layout: Layout) -> tuple[Indices, Array]:
    """Halving numbers of blocks, from the values themselves on, and their lag-1 correlations.

    Both have the halvings on the first axis, and the samples, if many, on the second.
    """
    most = np.minimum(layout.sizes // 2, _MOST_BLOCKS)
    halvings = np.arange((int(np.max(most, initial=0)) // _FEWEST_TESTED).bit_length())
    counts = np.maximum(most >> halvings.reshape(-1, *[1] * most.ndim), 1)
    blocks = Segments(counts.ravel())
    start, size, count = (
        blocks.spread((counts * 0 + each).ravel()) for each in (layout.starts, layout.sizes, counts)
    )
    running, passed = layout.running(values)[0], blocks.steps() * size
    sums = running[start + (passed + size) // count] - running[start + passed // count]
    rho = autocorrelation(sums, blocks).reshape(counts.shape)
    return np.array([layout.sizes, *counts]), np.array([autocorrelation(values, layout), *rho])


def _stretch_count(values: Array, layout: Layout) -> tuple[Indices, Flags]:
    """How many stretches to cut, or 0 where neighbours are uncorrelated; and if they wander."""
    counts, rho = _block_correlations(values, layout)
    # Residuals from a line have a lag-1 correlation of about -2/n where the errors have none.
    z = np.where(counts < _FEWEST_TESTED, 0, (rho + 2 / counts) * np.sqrt(counts))
    found = z > _ONCE_FOUND
    found[0] = z[0] > _AT_FIRST
    # Slow drift under noise shows only in long blocks, so a strong sign counts at any length.
    found = np.logical_and.accumulate(found) | (z > _AT_ANY_LENGTH)
    clear = np.where(found, np.minimum(counts // 2, _MOST_BLOCKS), _MOST_BLOCKS).min(axis=0)
    stretches = np.maximum(clear // _BLOCKS_A_STRETCH, _FEWEST_STRETCHES) * found.any(axis=0)
    reversion = counts * (1 - rho)
    long_run = (reversion < _UNIT_ROOT_OF_BLOCKS) & (counts >= _BLOCKS_FOR_A_UNIT_ROOT)
    return stretches, ((reversion[0] < _UNIT_ROOT) & (rho[0] > _STRONG)) | long_run.any(axis=0)


def _share_errors(residuals: Array, sums: Array, instants: Parts, ssr: Array) -> Flags:
    """Whether the rows of one instant are correlated, by the products of their residuals."""
    layout, squares = instants.layout, residuals * residuals
    products = layout.dot(sums, sums) - ssr
    of_squares, of_fourth_powers = instants.sums(squares, squares * squares)
    variance = 2 * layout.total(of_squares**2 - of_fourth_powers)
    enough = layout.sizes >= _FEWEST_STRETCHES
    return (products > _AT_FIRST * variance**0.5) & (variance > 0) & enough


class Stretches(NamedTuple):
    parts: Parts | None
    """None where every sample keeps its single rows."""
    correlated: Flags
    wanders: Flags
    """Whether the residuals cannot be told from a random walk."""


def stretches(line: Line, series: Flags, timed: bool) -> Stretches:
    """The parts of each sample: stretches for a correlated series, and single rows otherwise."""
    if not anywhere(series):
        return Stretches(None, NO, NO)
    x, rows, residuals = line.regressor.x, line.regressor.layout, line.scaled_residuals()
    series = series & ~line.estimate.perfect
    values, layout, instants = residuals, rows, None
    if timed and (x[1:] == x[:-1]).any():
        instants = Parts.starting_at(x != lazy.previous(x), rows)
        (values,), layout = instants.sums(residuals), instants.layout
    count, wanders = _stretch_count(values, layout)
    if instants is not None:
        shared = _share_errors(residuals, values, instants, line.estimate.ssr)
        count = choose(shared & (count == 0), layout.sizes, count)
    correlated = series & (count > 0)
    if not anywhere(correlated):
        return Stretches(None, NO, wanders & series)
    stretch = (2 * layout.steps() + 1) * layout.spread(count) // layout.spread(2 * layout.sizes)
    if instants is not None:
        stretch = lazy.take(stretch, instants.codes)
    firsts = (stretch != lazy.previous(stretch)) | rows.spread(~correlated)
    return Stretches(Parts.starting_at(firsts, rows), correlated, wanders & series)
