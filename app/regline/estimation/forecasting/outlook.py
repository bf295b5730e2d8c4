"""One series' forecast as a function of time, and where that function reaches a value."""

import math

import numpy as np

from regline.estimation.core.arithmetic import Array, Flags, blocks
from regline.estimation.core.carryover import Carryover
from regline.estimation.core.line import Line
from regline.estimation.core.student import critical_t
from regline.estimation.errors import ErrorCode, Refusal, invalid
from regline.estimation.forecasting.drift import slope_variance

HARMONICS = 3
MIN_READINGS = 4
"""Two for the line and two for its errors. Each wave of a cycle takes one more."""

_DISTINCT = 0.05
"""How much of a wave must be left, once the line and slower waves are taken out of it."""
_ONE_INSTANT = 1e-12
"""Readings closer than this part of the span are too close to weigh apart in doubles."""
_PHASES, _FARTHEST = 168, 22
"""A cycle is cut into so many parts, and is known up to an eighth of them from a reading."""
_AT_A_TIME = 256
"""Each value that is asked for takes some 10 kB while it is worked on."""
_SEARCH_POINTS, _SEARCH_SPANS, _SEARCH_ROUNDS = 150, 1e9, 5


def _waves(turns: Array) -> Array:
    """The cosine and the sine of each harmonic, after so many turns of the cycle."""
    angles = 2 * math.pi * np.outer(np.arange(1, HARMONICS + 1), turns % 1)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(2 * HARMONICS, len(turns))


def _distinct_waves(times: Array, period: float) -> list[int]:
    """The waves that the readings can tell from the line and from slower waves.

    Quarterly readings, for one, cannot tell a year's third harmonic from its first.
    """
    if 1.5 - times[0] < period:  # the last reading stands for a step of its own, or a long one
        detail = "The readings cover less than one period. Send more, or leave period out."
        raise Refusal(ErrorCode.TOO_FEW_OBSERVATIONS, detail, ("period",))
    waves = _waves(times / period)
    kept: list[int] = []
    for index, wave in enumerate(waves):
        known = np.vstack([np.ones_like(times), times, waves[kept]])
        if (wave - np.linalg.solve(known @ known.T, known @ wave) @ known).std() > _DISTINCT:
            kept.append(index)
    if not {0, 1} & set(kept):
        detail = (
            "The readings all fall at one point of the cycle, so it cannot be seen. Give period "
            "in x's unit, which for times is time_unit, or leave it out."
        )
        raise invalid("period", detail)
    return kept


def _coverage(turns: Array) -> tuple[Flags, Array]:
    """Which parts of the cycle are far from every reading, and each wave's mean over what is known.

    The waves would only invent such a part, as they would the night from office hours.
    """
    read = np.unique(np.rint(turns * _PHASES) % _PHASES)
    apart = abs((np.arange(_PHASES)[:, None] - read + _PHASES / 2) % _PHASES - _PHASES / 2)
    unseen = apart.min(axis=1) > _FARTHEST
    means = _waves(read / _PHASES).mean(axis=1, keepdims=True)
    return unseen, means if unseen.any() else np.zeros_like(means)


def too_short(least: int = MIN_READINGS) -> Refusal:
    detail = f"This forecast needs complete rows at {least} or more different times. Send more."
    return Refusal(ErrorCode.TOO_FEW_OBSERVATIONS, detail)


def _by_instant(times: Array, residuals: Array) -> tuple[Array, Array, float]:
    """The distinct times, the mean residual at each, and a reading's variance about such a mean."""
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf) > _ONE_INSTANT * np.ptp(times))
    counts = np.diff(starts, append=len(times))
    means = np.add.reduceat(residuals, starts) / counts
    variances = np.add.reduceat((residuals - means.repeat(counts)) ** 2, starts) / counts
    return times[starts], means, float(variances.mean())


class Outlook:
    """A series' forecast. `ahead` is the time after its last reading, in the unit of the line's x.

    The errors are modelled on the residuals of the least squares line, and time is counted from
    the last reading in median gaps, or steps. So large offsets in x and y cost no digits.
    """

    def __init__(self, line: Line[float], period: float | None, confidence: float) -> None:
        order = np.argsort(line.regressor.x, kind="stable")
        x, residuals = line.regressor.x[order], line.residuals[order]
        self.span, self.period = x[-1] - x[0], period
        self.line_slope, self.line_level = line.estimate.slope, line.y[order[-1]] - residuals[-1]
        times, residuals, self.tied_variance = _by_instant(x - x[-1], residuals)
        if len(times) < MIN_READINGS:
            raise too_short()
        self.step = float(np.median(np.diff(times)))
        times /= self.step
        self.waves = _distinct_waves(times, period / self.step) if period else []
        self.unseen, self.cycle_mean = np.zeros(_PHASES, bool), np.zeros((2 * HARMONICS, 1))
        if period:
            self.unseen, self.cycle_mean = _coverage(times * self.step / period)
        if len(times) < MIN_READINGS + len(self.waves):
            raise too_short(MIN_READINGS + len(self.waves))
        self.critical = critical_t(len(times) - 2.0 - len(self.waves), confidence)
        self.drift = 0.0
        self.errors = None
        """None where the readings are on the line, which leaves nothing to size an interval."""
        if not line.estimate.perfect and abs(residuals).max() > line.estimate.rounding:
            self.errors = Carryover(times, np.vstack([self._regressors(times, True), residuals]))
            self.drift = slope_variance(times, self.errors.residuals)

    def _regressors(self, times: Array, cycle: bool) -> Array:
        regressors = np.zeros((2 + len(self.waves), len(times)))
        regressors[0], regressors[1] = 1, times
        if self.period and cycle:
            regressors[2:] = (_waves(times * self.step / self.period) - self.cycle_mean)[self.waves]
        return regressors

    def is_unseen(self, ahead: Array) -> Flags:
        phases = np.nan_to_num(ahead / (self.period or math.inf) % 1 * _PHASES)
        return self.unseen[np.rint(phases).astype(np.intp) % _PHASES]

    def slope(self) -> tuple[float, float]:
        """The trend, and the margin of its interval."""
        change, std_error = self.errors.slope() if self.errors else (0, math.nan)
        return self.line_slope + change / self.step, self.critical * std_error / self.step

    def at(self, ahead: Array, cycle: bool = True) -> tuple[Array, Array]:
        """New readings, and the margins of their intervals."""
        trend, times = self.line_slope * ahead, ahead / self.step
        if not self.errors:
            return self.line_level + trend, np.full_like(trend, np.nan)
        departure, std_error = found = np.empty((2, len(times)))
        for part in blocks(len(times), _AT_A_TIME):
            found[:, part] = self.errors.predict(times[part], self._regressors(times[part], cycle))
        # A slope that drifts has already left its average over the span, and goes on drifting.
        of_drift = self.drift * times**2 * (self.span / self.step + times) / 3
        margin = self.critical * np.sqrt(std_error**2 + of_drift + self.tied_variance)
        return self.line_level + (trend + departure), margin

    def reaches(self, targets: Array) -> Array:
        """When the forecast, its nearer edge and its farther edge get to each target; or NaN."""
        parts = blocks(len(targets), _AT_A_TIME)
        return np.vstack([self._first_crossings(targets[part]) for part in parts])

    def _first_crossings(self, targets: Array) -> Array:
        """A curve may turn, so a grid brackets its first crossing, and false position closes in."""
        grid = np.geomspace(self.step / 100, self.span * _SEARCH_SPANS, _SEARCH_POINTS)
        grid[0] = 0
        on_grid = self.at(grid, cycle=False)
        goals, edges = targets.repeat(3)[:, None], np.tile([0, 1, -1], len(targets))[:, None]
        directions = np.where(goals >= on_grid[0][0], 1, -1)

        def overshoot(centre: Array, margin: Array) -> Array:
            beyond: Array = directions * (centre - goals) + np.where(edges, edges * margin, 0)
            return beyond

        values = overshoot(*on_grid)
        first = (values >= 0).argmax(axis=1, keepdims=True)
        bracket = np.hstack([np.maximum(first - 1, 0), first])
        ends, values = grid[bracket], np.take_along_axis(values, bracket, axis=1)
        reached = values[:, 1:] >= 0
        for _ in range(_SEARCH_ROUNDS):
            part = np.where(first > 0, -values[:, :1] / np.diff(values), 0)
            guess = ends[:, :1] + part * np.diff(ends)
            centre, margin = self.at(guess.ravel(), cycle=False)
            value = overshoot(centre[:, None], margin[:, None])
            replaced = np.hstack([value < 0, value >= 0])
            ends, values = np.where(replaced, guess, ends), np.where(replaced, value, values)
        crossings: Array = np.where(reached, guess, np.nan)
        return crossings.reshape(-1, 3)
