import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from regline.estimation import fit
from regline.estimation.resampling.bootstrap import bootstrap
from regline.estimation.resampling.population import Population
from regline.estimation.resampling.simulation import simulate
from regline.estimation.sample import Labels, Sample
from tests.oracles import CALIFORNIA, close


def slope(n=100, replications=4000, **population):
    result = simulate(Population(**population), sizes=[n], replications=replications, seed=1)
    return result.results[0].slope


@pytest.mark.parametrize("intercept", [True, False])
def test_bca_agrees_with_scipy_on_skewed_weighted_data(intercept):
    rng = np.random.default_rng(0)
    x, w = rng.lognormal(size=40), rng.uniform(0.5, 2, 40)
    y = 1 + x * rng.lognormal(size=40)

    def coefficients(x, y, w, axis):
        means = (intercept * np.average(v, axis, w, keepdims=True) for v in (x, y))
        x_mean, y_mean = means
        b = (w * (x - x_mean) * (y - y_mean)).sum(axis) / (w * (x - x_mean) ** 2).sum(axis)
        return np.stack([y_mean.squeeze(axis) - b * x_mean.squeeze(axis), b][not intercept :])

    peer = stats.bootstrap((x, y, w), coefficients, paired=True, n_resamples=60_000, rng=rng)
    result = bootstrap(
        Sample(x, y, w), intercept=intercept, replications=60_000, seed=1, interval="bca"
    )
    for i, found in enumerate(c for c in vars(result.coefficients).values() if c):
        limits = [side[i] for side in peer.confidence_interval]
        assert found.std_error == close(peer.standard_error[i], 0.02)
        assert [found.ci_lower, found.ci_upper] == pytest.approx(limits, abs=0.15 * found.std_error)


@pytest.mark.parametrize("intercept", [True, False])
def test_studentized_limits_are_those_of_refitting_each_resample(intercept):
    rng = np.random.default_rng(0)
    x, w, u = rng.lognormal(size=(3, 25))
    y, design = x * u, sm.add_constant(x) if intercept else x[:, None]
    whole = sm.WLS(y, design, w).fit(cov_type="HC0")
    resamples = np.random.Generator(np.random.SFC64(1)).integers(
        25, size=(200, 25), dtype=np.uint16
    )
    refits = [sm.WLS(y[r], design[r], w[r]).fit(cov_type="HC0") for r in resamples]
    t = np.sort([abs(each.params - whole.params) / each.bse for each in refits], axis=0)[190]
    result = bootstrap(Sample(x, y, w), intercept=intercept, replications=200, seed=1)
    found = [c.ci_upper for c in vars(result.coefficients).values() if c]
    assert found == close(list(whole.params + t * whole.bse), 1e-10)


NOISE = np.random.default_rng(0).normal(size=(2, 60))


@pytest.mark.parametrize(
    "sample",
    [
        Sample(*NOISE, clusters=Labels.of(np.arange(60) % 9)),
        Sample(np.arange(60), NOISE[0].cumsum()),
        Sample(1.0 * (np.arange(60) % 10 == 0), 1.0 * (np.arange(60) % 10 == 3)),
        Sample([1, 5, 2, 7], [1, 3, 4, 9]),
    ],
)
def test_where_resampling_rows_would_mislead_the_limits_are_the_fits(sample):
    result, own = bootstrap(sample, seed=1), fit(sample).coefficients.slope
    found = result.coefficients.slope
    assert (found.ci_lower, found.ci_upper) == (own.ci_lower, own.ci_upper)
    assert result.warnings[0].code == "limits_of_the_fit"


def test_the_seed_repeats_an_answer_and_timestamps_do_not_change_it():
    x, y = np.arange(30.0), np.random.default_rng(0).normal(size=30)
    first = bootstrap(Sample(x, y), ordered=False)
    again = bootstrap(Sample(x + 1.79e12, y), seed=first.seed, ordered=False)
    assert vars(again.coefficients.slope) == close(vars(first.coefficients.slope), 1e-9)


@pytest.mark.parametrize("weights", [None, [0.3, 1.7, 0.9, 1.1]])
def test_draws_with_constant_x_are_discarded(weights):
    result = bootstrap(Sample([0.1, 0.1, 0.7, 0.7], [1, 2, 4, 3], weights), seed=1, interval="bca")
    assert result.discarded / 9999 == pytest.approx(1 / 8, abs=0.01)
    assert result.coefficients.slope.std_error < 2


def test_memory_holds_the_estimates_and_not_the_resamples():
    tracemalloc.start()
    bootstrap(Sample(**CALIFORNIA), replications=20_000, seed=1)
    simulate(Population(), sizes=[420], replications=5000, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6  # all the resamples of one column would be 67 MB


@pytest.mark.parametrize("x", ["normal", "uniform", "lognormal"])
@pytest.mark.parametrize("errors", ["normal", "uniform", "student_t"])
@pytest.mark.parametrize("heteroskedastic", [False, True])
def test_the_estimator_is_unbiased_with_the_asymptotic_spread(x, errors, heteroskedastic):
    shape = {"x_distribution": x, "error_distribution": errors, "heteroskedastic": heteroskedastic}
    population = Population(3, -2, x_mean=10, x_std=2, error_std=3, **shape)
    result = simulate(population, sizes=[500], replications=2000, seed=1).results[0]
    for found, truth in ((result.intercept, 3), (result.slope, -2)):
        assert abs(found.mean - truth) < 4 * found.std / 2000**0.5
        assert found.std == close(found.asymptotic_std, 0.06)
        assert sum(found.histogram.counts) == 2000


def test_the_spread_shrinks_with_n_and_var_x_and_grows_with_var_u():
    base = slope().std
    assert slope(n=400).std == close(base / 2, 0.05)
    assert slope(x_std=2).std == close(base / 2, 0.05)
    assert slope(error_std=2).std == close(base * 2, 0.05)


def test_errors_correlated_with_x_bias_the_slope():
    found = slope(correlation_with_x=0.5, error_std=3, x_std=2)
    assert found.bias == close(0.75, 0.02)
    assert np.isnan(found.asymptotic_std)


def test_autocorrelation_inflates_the_variance_as_theory_says():
    found = slope(n=500, autocorrelation=0.6)
    assert found.std == close(((1 + 0.36) / (1 - 0.36) / 500) ** 0.5, 0.04)


def test_under_unequal_variance_only_robust_intervals_hold():
    coverage = slope(n=200, heteroskedastic=True).coverage
    assert coverage.classical < 0.78
    assert coverage.hc0 <= coverage.hc1 <= coverage.hc3
    assert coverage.hc3 == pytest.approx(0.95, abs=0.015)


def test_estimates_that_barely_differ_still_make_a_histogram():
    errors = {"error_distribution": "student_t", "error_df": 2 + 5e-16}
    found = slope(n=20, replications=500, correlation_with_x=1 - 1e-16, **errors)
    assert sum(found.histogram.counts) == 500
