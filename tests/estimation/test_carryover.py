"""The oracle is GLS with explicit covariance matrices."""

import numpy as np
import pytest
from scipy.signal import lfilter

from regline.estimation.core import carryover
from regline.estimation.core.carryover import NO_MEMORY, WALK, Carryover


def dense_covariance(times, memory, noise):
    gaps = abs(times[:, None] - times)
    if memory == WALK:
        lasting = np.minimum.outer(times, times) - times[0] + 7  # the start must not matter
    else:
        lasting = np.exp(-gaps / memory) / (1 - np.exp(-2 / memory))
    return lasting + noise * np.eye(len(times))


def dense_gls(times, regressors, y, memory, noise):
    """The restricted log likelihood; means and variances of the slope and the later readings."""
    n, whole = len(y), dense_covariance(times, memory, noise)
    x, new, inverse = regressors[:n], regressors[n:], np.linalg.inv(whole[:n, :n])
    unscaled = np.linalg.inv(x.T @ inverse @ x)
    beta = unscaled @ x.T @ inverse @ y
    u, df = y - x @ beta, n - x.shape[1]
    variance = u @ inverse @ u / df
    log_determinants = np.linalg.slogdet(whole[:n, :n])[1] - np.linalg.slogdet(unscaled)[1]
    carry = whole[n:, :n] @ inverse
    contrast = new - carry @ x
    error = whole[n:, n:] - carry @ whole[:n, n:] + contrast @ unscaled @ contrast.T
    return (
        -(log_determinants + df * np.log(variance)) / 2,
        [beta[1], *(new @ beta + carry @ u)],
        variance * np.array([unscaled[1, 1], *np.diag(error)]),
    )


def cells(low, high):
    return np.geomspace(low, high, 13)[1::2]


def documented_prior(n, span):
    memories, noises = cells(0.5, span / 6), cells(0.1, n * span / 10)
    width = np.log(span / 3)
    return [
        (WALK, 0, 0.2),
        (NO_MEMORY, 0, 0.1),
        *((WALK, noise, 0.55 / 6) for noise in noises),
        *((memory, 0, 0.025 * width / 6) for memory in memories),
        *((memory, noise, 0.005 * width / 36) for memory in memories for noise in noises),
    ]


def evenly(y):
    times = np.arange(1.0 - len(y), 1)
    return Carryover(times, np.array([np.ones(len(y)), times, y]))


def margins(model, *ahead):
    ahead = np.array(ahead, float)
    return model.predict(ahead, np.array([np.ones(len(ahead)), ahead]))[1]


@pytest.mark.parametrize("cached", [30, 12_000], ids=["one by one", "together"])
@pytest.mark.parametrize("seed", range(3))
def test_it_is_the_average_of_dense_gls_fits_at_uneven_times(monkeypatch, seed, cached):
    monkeypatch.setattr(carryover, "_CACHED_READINGS", cached)
    rng, n = np.random.default_rng(seed), 24
    times = np.cumsum(rng.exponential(size=n + 3))
    times -= times[n - 1]
    regressors = np.c_[np.ones(n + 3), times, np.sin(times)]
    y = rng.normal(size=n).cumsum() + rng.normal(size=n)
    prior = documented_prior(n, -times[0])
    fits = [dense_gls(times, regressors, y, memory, noise) for memory, noise, _ in prior]
    log_likelihoods, means, variances = map(np.array, zip(*fits, strict=True))
    weights = np.exp(log_likelihoods) * [probability for *_, probability in prior]
    mean = np.average(means, 0, weights)
    std = np.sqrt(np.average(variances + means**2, 0, weights) - mean**2)

    model = Carryover(times[:n], np.vstack([regressors[:n].T, y]))
    model.excess[:] = 1
    found = np.c_[model.slope(), model.predict(times[n:], regressors[n:].T)]
    np.testing.assert_allclose(found, [mean, std], rtol=1e-9)


@pytest.mark.parametrize("rho", [0.6, 0.8, 0.9])
def test_a_long_series_gets_its_own_memory_and_not_the_nearest_of_a_coarse_grid(rho):
    model = evenly(lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=20_000)))
    model.excess[:] = 1
    # The finest cell is 0.3 in the log of a variance: 7.5% of a standard deviation either way.
    assert margins(model, 1, 500) == pytest.approx([1, (1 - rho**2) ** -0.5], rel=0.08)


@pytest.mark.parametrize("noise", [1, 10, 100])
def test_a_long_walk_gets_its_own_noise(noise):
    steps, errors = np.random.default_rng(0).normal(size=(2, 20_000))
    model = evenly(steps.cumsum() + noise**0.5 * errors)
    assert model.weights @ model.fits.noise == pytest.approx(noise, rel=0.25)


def test_refining_a_grid_does_not_add_to_its_probability(monkeypatch):
    steps, errors = np.random.default_rng(1).normal(size=(2, 300))
    times = np.arange(-299.0, 1)
    table = np.array([np.ones(300), times, steps.cumsum() + errors])
    ranges = carryover._Range(WALK, WALK), carryover._Range(1e-6, 1e6)
    refined = carryover._fit_grid(np.diff(times, prepend=-np.inf), table, *ranges, 1)
    monkeypatch.setattr(carryover, "_CELLS", 300)
    fine = carryover._fit_grid(np.diff(times, prepend=-np.inf), table, *ranges, 1)
    assert np.ptp(np.log(refined.noise)) < 12
    totals = [np.logaddexp.reduce(fits.log_weight) for fits in (refined, fine)]
    assert totals[0] == pytest.approx(totals[1], abs=0.3)


def test_steps_that_keep_their_direction_widen_all_but_the_next_reading():
    steps = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=4000))
    model, lags = evenly(steps.cumsum()), np.arange(40)
    of_forty = np.sqrt((0.6 ** abs(lags[:, None] - lags)).sum() / (1 - 0.36))
    assert margins(model, 1, 40) == pytest.approx([1.25, of_forty], rel=0.12)
    assert model.slope()[1] > 0.9 * 2.5 / 4000**0.5


@pytest.mark.parametrize("variance", [0.1, 10])
def test_the_excess_is_the_largest_variance_ratio_so_far_and_never_narrows(variance):
    times, y = np.arange(-127.0, 1), np.random.default_rng(0).normal(size=128).cumsum()
    table = np.array([np.ones(128), times, y])
    walk = carryover._fit(np.diff(times, prepend=-np.inf), table, np.array([WALK]), np.zeros(1))
    bridge = y - times * np.diff(y).mean()
    lags, excess = carryover._excess(times, bridge, walk._replace(variance=np.array([variance])))
    ratios = [
        np.mean((bridge[k:] - bridge[:-k]) ** 2) / (variance * k * (1 - k / 128))
        for k in (1, 2, 4, 8, 16, 32)
    ]
    assert list(lags) == [1, 2, 4, 8, 16, 32]
    assert excess**2 == pytest.approx([max(1, *ratios[: i + 1]) for i in range(6)])


def test_scatter_that_has_grown_sets_the_width_and_scatter_that_has_fallen_does_not():
    u, sizes = np.random.default_rng(0).normal(size=2000), np.repeat([1, 1, 1, 4], 500)
    assert margins(evenly(u * sizes), 1) == pytest.approx(4, rel=0.1)
    assert margins(evenly(u * sizes[::-1]), 1) == pytest.approx((19 / 4) ** 0.5, rel=0.1)


def test_growth_that_chance_explains_is_ignored():
    assert carryover._recent_growth(np.repeat([1, 1, 1, 1.8], 25)) == 1
    assert carryover._recent_growth(np.repeat([1, 1, 1, 2.0], 25)) == 1.6
