"""The stretches of a series that can be taken as independent.

Residuals are summed over ever longer blocks, until neighbouring sums show no correlation.
A test cannot show that there is none, so the stretches are four times longer still.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import Array, Flags, Q, quotient, sqrt
from regline.estimation.core.line import Line
from regline.estimation.core.sums import ONE, STACK, Parts, Sums, dot, total

# Critical values of the lag-1 test. The first is lenient because a correlation that is missed
# costs far more coverage than one that is imagined costs width.
_AT_FIRST, _ONCE_FOUND, _AT_ANY_LENGTH = 1.28, 0.67, 2.33
FEWEST_TESTED, _MOST_BLOCKS = 8, 1024
_FEWEST_STRETCHES, _BLOCKS_A_STRETCH = 4, 4
_STRONG = 0.5
_UNIT_ROOT, _UNIT_ROOT_OF_BLOCKS, _BLOCKS_FOR_A_UNIT_ROOT = 22, 10, 32
"""n·(1 − ρ) about a trend: the first is near Dickey and Fuller's 5% point for a random walk."""


def autocorrelation(sums: Sums[Q], values: Array) -> Q:
    return quotient(sums.dot(values[1:], values[:-1]), sums.dot(values, values))


def is_strong(line: Line[float]) -> bool:
    return not line.estimate.perfect and autocorrelation(ONE, line.scaled_residuals()) > _STRONG


def _block_correlations(sums: Sums[Q], values: Array) -> Iterator[tuple[int, Q]]:
    """Halving numbers of blocks, from the values themselves on, and their lag-1 correlations."""
    n, count = len(values), min(len(values) // 2, _MOST_BLOCKS)
    yield n, autocorrelation(sums, values)
    while count >= FEWEST_TESTED:
        of_blocks = np.add.reduceat(values, np.arange(0, count * n, n) // count)
        yield count, autocorrelation(sums, of_blocks)
        count //= 2


def z_score(count: int, rho: Q) -> Q:
    """Residuals from a line have a lag-1 correlation of about -2/n where the errors have none."""
    return (rho + 2 / count) * math.sqrt(count)


def show_no_correlation(line: Line[Array]) -> Flags:
    """The series of a stack that pass every test, and so keep their single rows."""
    (n, rho), *of_blocks = _block_correlations(STACK, line.scaled_residuals())
    passed = z_score(n, rho) <= _AT_FIRST if n >= FEWEST_TESTED else rho <= _STRONG
    for count, rho in of_blocks:
        passed &= z_score(count, rho) <= _AT_ANY_LENGTH
    return passed


def _stretch_count(correlations: list[tuple[int, float]]) -> int:
    """How many stretches to cut, or 0 where neighbours are uncorrelated."""
    stretches, critical = 0, _AT_FIRST
    for count, rho in correlations:
        z = z_score(count, rho)
        # Slow drift under noise shows only in long blocks, so a strong sign counts at any length.
        if count >= FEWEST_TESTED and z > min(critical, _AT_ANY_LENGTH):
            uncorrelated = min(count // 2, _MOST_BLOCKS)
            stretches = max(uncorrelated // _BLOCKS_A_STRETCH, _FEWEST_STRETCHES)
        critical = _ONCE_FOUND if z > critical else math.inf
    return stretches


def _wanders(correlations: list[tuple[int, float]]) -> bool:
    n, rho = correlations[0]
    if rho > _STRONG and n * (1 - rho) < _UNIT_ROOT:
        return True
    return any(
        count >= _BLOCKS_FOR_A_UNIT_ROOT and count * (1 - rho) < _UNIT_ROOT_OF_BLOCKS
        for count, rho in correlations
    )


def _share_errors(residuals: Array, instants: Parts) -> bool:
    """Whether the rows of one instant are correlated, by the products of their residuals."""
    sums, squares = instants.sums(residuals), residuals * residuals
    products = dot(sums, sums) - total(squares)
    variance = 2 * total(instants.sums(squares) ** 2 - instants.sums(squares * squares))
    return variance > 0 and products > _AT_FIRST * sqrt(variance)


class Stretches(NamedTuple):
    parts: Parts | None = None
    """None where the rows show no correlation."""
    wanders: bool = False
    """Whether the residuals cannot be told from a random walk."""


def instants_of(line: Line[float], timed: bool) -> Parts | None:
    """The rows that share a time, if any do. They have no order, so they count as one."""
    x = line.regressor.x
    return Parts.runs(x) if timed and (x[1:] == x[:-1]).any() else None


def cut(n: int, instants: Parts | None, count: int) -> Parts:
    """So many runs of equal length, or one for each instant if those are fewer."""
    length = instants.size if instants else n
    run = np.arange(count, 2 * count * length, 2 * count) // (2 * length)
    return Parts.runs(run[instants.codes] if instants else run)


def stretches(line: Line[float], timed: bool) -> Stretches:
    if line.estimate.perfect:
        return Stretches()
    residuals, instants = line.scaled_residuals(), instants_of(line, timed)
    values = instants.sums(residuals) if instants else residuals
    correlations = list(_block_correlations(ONE, values))
    count, wanders = _stretch_count(correlations), _wanders(correlations)
    if count:
        return Stretches(cut(len(residuals), instants, count), wanders)
    if instants and instants.size >= _FEWEST_STRETCHES and _share_errors(residuals, instants):
        return Stretches(instants, wanders)
    return Stretches(None, wanders)
