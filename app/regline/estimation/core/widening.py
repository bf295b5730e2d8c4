"""Two cases in which the jackknife's interval can be too narrow, and the band that holds there."""

from dataclasses import dataclass

import numpy as np

from regline.estimation.core import series
from regline.estimation.core.arithmetic import Array, Indices
from regline.estimation.core.band import Band, band_of_scores, classical_band
from regline.estimation.core.line import Line
from regline.estimation.core.ols import Estimate
from regline.estimation.core.student import Uncertainty
from regline.estimation.core.sums import ONE, total
from regline.estimation.records import Record

_WALK_BLOCKS = 8


@dataclass
class SecondBand(Band[float], Record):
    """The variance under a random walk or rare events, in the form of the model's own. The slope,
    and the line at each x, take whichever of the two gives the wider 95% interval."""

    waist: float
    """The d at which this band is narrowest."""
    waist_std_error: float
    """The standard error of ŷ there."""
    slope_std_error: float
    """That of the slope."""
    df: float
    """The degrees of freedom of its t, whose scale is 1."""

    @classmethod
    def of(cls, band: Band[float], df: float) -> SecondBand:
        return cls(band.waist, band.waist_std_error, band.slope_std_error, df)

    def of_slope(self) -> Uncertainty[float]:
        return Uncertainty(self.slope_std_error, 1.0, self.df)


def commonest_count(y: Array) -> Indices:
    """How many rows of each sample have its median, which is any value that most rows have."""
    middle = len(y) // 2
    counts: Indices = np.add.reduce(y == np.partition(y, middle, axis=0)[middle], dtype=np.intp)
    return counts


def is_mostly_one_value(y: Array) -> bool:
    # Such a value must stand twice in a row, or at both ends, which is quicker to rule out.
    repeats = np.count_nonzero(y[1:] == y[:-1]) or y.item(0) == y.item(-1)
    return bool(repeats and 2 * commonest_count(y) > len(y))


def rare_events_band(line: Estimate[float]) -> SecondBand:
    """The classical band. An arm with no event has no residuals of its own to show its error."""
    return SecondBand.of(classical_band(line), float(line.df))


def walk_band(line: Line[float], timed: bool) -> SecondBand:
    """The band if the errors are a random walk.

    The variance of a step comes from the changes between the means of a few long blocks, so
    neither noise on top of the walk nor correlated steps mislead it.
    """
    x = line.regressor.x
    clock = x - x[0] if timed else np.arange(len(x), dtype=np.float64)
    blocks = series.cut(len(x), series.instants_of(line, timed), _WALK_BLOCKS)
    sizes = blocks.sums(np.ones(len(clock)))
    changes, apart = (np.diff(blocks.sums(v) / sizes) for v in (line.residuals, clock))
    length = len(clock) / blocks.size
    averaged = (2 + 1 / length**2) / 3  # means change less than the readings at their middles do
    step_variance = total(changes**2 / apart) / averaged / (blocks.size - 2)
    # A step moves every later row, so its score is the sum of their contrasts.
    roots = np.sqrt(np.diff(clock))
    level, slope = (
        np.cumsum(np.broadcast_to(contrast, len(clock))[:0:-1])[::-1] * roots
        for contrast in (line.level_contrast, line.slope_contrast)
    )
    # Neighbouring changes share a block, which costs half a degree of freedom more than the line.
    return SecondBand.of(
        band_of_scores(ONE, level, slope, step_variance), max(blocks.size - 2.5, 1)
    )
