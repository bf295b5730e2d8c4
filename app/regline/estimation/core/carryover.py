"""GLS for errors that carry over from one reading to the next, by an amount that is not known.

A series seldom settles how long its errors last, and an interval from the single best guess is
too narrow. So it is fitted under many candidate processes, and their answers are averaged by
prior probability times restricted likelihood (REML).

A *table* has one row for each regressor and a last row for y. Its columns are the readings.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dptsv

from regline.estimation.core.arithmetic import Array, Indices, blocks

WALK, NO_MEMORY = 1e100, 1e-100
"""Memories so long that nothing fades, and so short that nothing carries over."""

_CELLS, _RHO_CELLS = 6, 48
_DOMINANT, _NEGLIGIBLE = 0.998, 1e-12
_FINE_ENOUGH = 0.3
"""A cell this wide on the log scale leaves a standard deviation within 8%."""
_CACHED_READINGS = 5000
"""How many readings, over all candidates, to solve for at a time."""


class Gls(NamedTuple):
    """A fit under each candidate process. The candidates lie along the first axis."""

    coefficients: Array
    covariance: Array
    variance: Array
    """σ², the unit of the process's variances."""
    log_likelihood: Array


def gls(products: Array, log_determinant: Array, n: int) -> Gls:
    """From table·V⁻¹·tableᵀ and ln |V|, where σ²·V is the covariance of the errors."""
    xx, xy, yy = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1]
    inverse = np.linalg.inv(xx)
    coefficients = np.matvec(inverse, xy)
    df = n - xy.shape[1]
    # Rounding must not take the sum of squares of a candidate that fits exactly below zero.
    variance = np.maximum(yy - np.vecdot(coefficients, xy), 1e-15 * yy) / df
    deviance = log_determinant + np.linalg.slogdet(xx).logabsdet + df * np.log(variance)
    return Gls(coefficients, variance[:, None, None] * inverse, variance, -deviance / 2)


def normalised(log_weights: Array) -> Array:
    weights: Array = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights


def _average(weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of a mixture."""
    mean = weights @ means
    return mean, np.sqrt(weights @ (variances + (means - mean) ** 2))


class Candidates(NamedTuple):
    """Processes of AR(1) plus noise, and the series' fit under each.

    Time is in steps, and σ² is the variance that the AR(1) part gains in one step.
    """

    memory: Array
    """The time in which an error fades to 1/e of itself."""
    noise: Array
    """The variance of the part of a reading that does not carry over."""
    log_weight: Array
    coefficients: Array
    covariance: Array
    variance: Array
    state: Array
    """For each row of the table, the best estimate of its AR(1) part at the last reading."""
    state_variance: Array

    def take(self, positions: Indices) -> Candidates:
        return Candidates(*(field[positions] for field in self))


def _joined(parts: list[Candidates]) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def _transition(memory: Array, gaps: Array) -> tuple[Array, Array]:
    """For each memory and gap: the part of an error that is left, and the variance it gains."""
    change = np.expm1(-gaps / memory[:, None])
    return 1 + change, change * (2 + change) / np.expm1(-2 / memory[:, None])


def _fit(gaps: Array, table: Array, memory: Array, noise: Array) -> Candidates:
    """Quasi-differences have a tridiagonal covariance, so each fit takes linear time."""
    carried, gained = _transition(memory, gaps)
    gained[memory == WALK, 0] = 1  # any variance will do, as the intercept absorbs a walk's start
    differences = table[:, None] - carried * np.roll(table, 1, axis=1)[:, None]
    # Nothing carries into a first reading, so the candidates' systems chain into a single one.
    diagonal = gained + noise[:, None] * (1 + carried**2)
    beside = -noise[:, None] * carried
    pivots, _, solved, _ = dptsv(
        diagonal.ravel(), beside.ravel()[1:], differences.reshape(len(table), -1).T
    )
    pivots, solved = pivots.reshape(diagonal.shape), solved.T.reshape(differences.shape)
    products = differences.transpose(1, 0, 2) @ solved.transpose(1, 2, 0)
    fit = gls(products, np.log(pivots).sum(axis=1), len(gaps))
    return Candidates(
        memory,
        noise,
        fit.log_likelihood,
        fit.coefficients,
        fit.covariance,
        fit.variance,
        state=table[:, -1] - noise[:, None] * solved[:, :, -1].T,
        state_variance=noise * (1 - noise / pivots[:, -1]),
    )


class _Range(NamedTuple):
    """Values of a parameter, equally likely on a log scale; or just one value."""

    low: float
    high: float

    def log_width(self) -> float:
        return math.log(self.high / self.low) if self.high > self.low else 0.0

    def grid(self) -> Array:
        """The middles of equal cells."""
        cells = _CELLS if self.high > self.low else 1
        return self.low * np.exp(self.log_width() * (np.arange(cells) + 0.5) / cells)

    def around(self, value: float) -> _Range:
        """The cell of this value, and most of the one on either side."""
        reach = math.exp(1.25 * self.log_width() / _CELLS)
        return _Range(max(self.low, value / reach), min(self.high, value * reach))

    def part_of(self, whole: _Range) -> float:
        return self.log_width() / whole.log_width() if whole.log_width() else 1.0


def _fit_grid(gaps: Array, table: Array, memory: _Range, noise: _Range, prior: float) -> Candidates:
    """Candidates that share a prior probability. Where two dominate, the grid is too coarse."""
    memories, noises = (values.ravel() for values in np.meshgrid(memory.grid(), noise.grid()))
    batches = blocks(len(noises), max(1, _CACHED_READINGS // len(gaps)))
    fits = _joined([_fit(gaps, table, memories[each], noises[each]) for each in batches])
    weights = normalised(fits.log_weight)
    best, cell = weights.argmax(), max(memory.log_width(), noise.log_width()) / _CELLS
    if np.sort(weights)[-2:].sum() > _DOMINANT and cell > _FINE_ENOUGH:
        near_memory, near_noise = memory.around(memories[best]), noise.around(noises[best])
        prior *= near_memory.part_of(memory) * near_noise.part_of(noise)
        return _fit_grid(gaps, table, near_memory, near_noise, prior)
    return fits._replace(log_weight=fits.log_weight + math.log(prior / len(weights)))


def _candidates(times: Array, table: Array) -> Candidates:
    gaps = np.diff(times, prepend=-np.inf)
    span = times[-1] - times[0]
    walk, no_noise = _Range(WALK, WALK), _Range(0, 0)
    # A longer memory cannot be told from a walk, and under more noise a walk cannot be seen.
    fading, noisy = _Range(0.5, max(1, span / 6)), _Range(0.1, max(1, len(times) * span / 10))
    # Walks are favoured: to miss one makes an interval wrong, and to imagine one only wide.
    families = [
        (walk, no_noise, 0.2),
        (walk, noisy, 0.55),
        (fading, no_noise, 0.025 * fading.log_width()),
        (fading, noisy, 0.005 * fading.log_width()),
        (_Range(NO_MEMORY, NO_MEMORY), no_noise, 0.1),
    ]
    fits = _joined([_fit_grid(gaps, table, *family) for family in families])
    return fits.take(np.flatnonzero(normalised(fits.log_weight) > _NEGLIGIBLE))


def _recent_growth(squares: Array) -> float:
    """The last quarter's mean square over the whole's, where chance does not explain it; or 1."""
    recent = squares[3 * len(squares) // 4 :]
    ratio = float(recent.mean() / squares.mean())
    return ratio if ratio > 1 + 2 * math.sqrt(2 / len(recent)) else 1.0


def _excess(times: Array, residuals: Array, best: Candidates) -> tuple[Array, Array]:
    """Some lengths of time, and by what factor changes over them outgrow the best candidate's.

    This shows what no candidate allows for, such as steps that follow the last step's direction.
    """
    span = times[-1] - times[0]
    lengths, ratios = [], []
    for lag in sorted({round(max(2, len(times) / 4) ** (k / 5)) for k in range(6)}):
        gaps, changes = times[lag:] - times[:-lag], residuals[lag:] - residuals[:-lag]
        (carried,), (gained,) = _transition(best.memory, gaps)
        variogram = 2 * best.variance * (gained / (1 + carried) + best.noise)
        # The fitted line has taken up a part of every change that lasts.
        expected = variogram * (1 - carried * gaps / (span + 1))
        lengths.append(gaps.mean())
        ratios.append(max(1, changes @ changes / expected.sum()))
        if lag == 1:
            growth = _recent_growth(changes**2 / expected)
    return np.array(lengths), np.sqrt(growth * np.maximum.accumulate(ratios))


class Carryover:
    """A regression with errors of AR(1) plus noise, at distinct rising times whose usual gap is 1.

    The first regressor is the constant, and the second is time.
    """

    def __init__(self, times: Array, table: Array) -> None:
        self.fits = _candidates(times, table)
        self.weights = normalised(self.fits.log_weight)
        best = self.fits.take(self.weights.argmax(axis=0, keepdims=True))
        self.residuals: Array = table[-1] - best.coefficients[0] @ table[:-1]
        self.lengths, self.excess = _excess(times, self.residuals, best)

    def slope(self) -> tuple[float, float]:
        """The coefficient of time, and its standard error."""
        fits = self.fits
        mean, std_error = _average(self.weights, fits.coefficients[:, 1], fits.covariance[:, 1, 1])
        return float(mean), float(std_error * self.excess[-1])

    def predict(self, ahead: Array, regressors: Array) -> tuple[Array, Array]:
        """New readings so long after the last, and their standard errors (Goldberger's BLUP)."""
        fits = self.fits
        carried, gained = _transition(fits.memory, ahead)
        contrast = regressors - carried[:, None] * fits.state[:, :-1, None]
        means = np.vecmat(fits.coefficients, contrast) + carried * fits.state[:, -1:]
        unforeseen = carried**2 * fits.state_variance[:, None] + gained + fits.noise[:, None]
        of_coefficients = (contrast * (fits.covariance @ contrast)).sum(axis=1)
        variances = fits.variance[:, None] * unforeseen + of_coefficients
        mean, std_error = _average(self.weights, means, variances)
        return mean, std_error * np.interp(ahead, self.lengths, self.excess)


def _rho_prior(estimate: float, n: int) -> tuple[Array, Array]:
    """Values of ρ about its estimate, then one that is nearly a walk; and their prior weights."""
    # arcsin ρ is estimated to about 1/√n whatever ρ is, so the prior is even on that scale.
    middle, reach = math.asin(estimate), 10 / math.sqrt(n)
    low, high = max(middle - reach, -math.pi / 2), min(middle + reach, math.pi / 2)
    cell = (high - low) / _RHO_CELLS
    rhos = np.append(np.sin(low + cell * (np.arange(_RHO_CELLS) + 0.5)), 1)
    priors = np.append(np.full(_RHO_CELLS, cell / math.pi), 0.1)
    # Memory ends at four times the series' length, since a true walk has no intercept.
    return np.minimum(rhos, 1 - 0.25 / n), priors


def ar1_covariance(table: Array, rho: float) -> Array:
    """The mean squared error of the coefficients of an AR(1) fit, over the ρ that may be true.

    The table's last row holds that fit's residuals, one step apart, and `rho` is its estimate.
    """
    size, n = table.shape
    rhos, priors = _rho_prior(rho, n)
    rhos = rhos[:, None, None]
    # A quasi-difference is the change plus 1 - ρ of the last value, so one pass serves every ρ.
    parts = np.vstack([np.diff(table), table[:, :-1]])
    (changes, mixed), (_, levels) = (parts @ parts.T).reshape(2, size, 2, size).swapaxes(1, 2)
    first = (1 - rhos**2) * np.outer(table[:, 0], table[:, 0])
    products = first + changes + (1 - rhos) * (mixed + mixed.T) + (1 - rhos) ** 2 * levels
    fits = gls(products, -np.log1p(-(rhos.ravel() ** 2)), n)
    errors = fits.covariance + fits.coefficients[:, :, None] * fits.coefficients[:, None]
    return np.tensordot(normalised(fits.log_likelihood + np.log(priors)), errors, axes=1)
