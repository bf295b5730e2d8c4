"""The default's allowance for random walks, rare events and scatter that follows x."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from regline.estimation import Labels, Options, Sample, calibrate, fit, fit_groups, predict
from regline.estimation.core.band import std_error_at
from tests.oracles import close


def assert_consistent(c):
    margin = stats.t.ppf(0.975, c.df) * c.std_error / c.scale
    assert [c.t, c.ci_upper] == close([c.estimate / c.std_error, c.estimate + margin], 1e-10)
    assert c.p_value == close(2 * stats.t.sf(abs(c.t) * c.scale, c.df), 1e-10)


def test_a_walk_has_the_variance_of_its_dense_covariance_matrix():
    x, y = np.arange(80.0), np.random.default_rng(2).normal(size=80).cumsum()
    result = fit(Sample(x, y))
    assert (result.inference.widened_for, result.inference.parts) == ("random_walk", "stretches")
    walk, contrasts = np.minimum.outer(x, x), np.linalg.pinv(sm.add_constant(x))
    changes = np.diff(np.kron(np.eye(8), np.full(10, 0.1)), axis=0)
    step = np.sum((changes @ result.residuals) ** 2) / (changes @ walk @ changes.T)[0, 0] / 6
    of_intercept, of_slope = np.sqrt(step * np.diag(contrasts @ walk @ contrasts.T))
    slope, second = result.coefficients.slope, result.model.second_band
    assert [slope.std_error, slope.df, slope.scale] == close([of_slope, 5.5, 1], 1e-10)
    assert std_error_at(second, -39.5) == close(of_intercept, 1e-10)
    assert_consistent(slope)


@pytest.mark.parametrize("kind", ["walk", "clustered events", "two arms"])
def test_widening_narrows_no_interval(kind):
    rng, widened = np.random.default_rng(0), 0
    for _ in range(30):
        x, chance = np.arange(400) % 2, rng.beta(0.3, 1.5, 10).repeat(40)
        sample = {
            "walk": Sample(np.arange(400), rng.normal(size=400).cumsum(), time_unit="day"),
            "clustered events": Sample(x, rng.random(400) < chance, clusters=np.arange(400) // 40),
            "two arms": Sample(x, rng.random(400) < np.where(x, 0.02, 0.3)),
        }[kind]
        result, at = fit(sample), np.linspace(-1, 2, 13) * sample.x.max()
        own = replace(result.model, second_band=None)
        wide, narrow = (predict(model, at, changes=[1]) for model in (result.model, own))
        assert np.isfinite(wide.ci_upper).all()
        assert not (wide.ci_upper < narrow.ci_upper).any()
        assert (
            wide.effects[0].ci_upper
            == result.coefficients.slope.ci_upper
            >= narrow.effects[0].ci_upper
        )
        assert result.coefficients.intercept.ci_upper == close(wide.ci_upper[4], 1e-9)
        wide, narrow = (calibrate(model, [0.5]).estimates[0] for model in (result.model, own))
        assert wide.kind != "bounded" or wide.upper - wide.lower >= narrow.upper - narrow.lower
        widened += result.inference.widened_for is not None
    assert widened > 3


def test_calibration_allows_for_the_second_band():
    y = 0.5 * np.arange(80) + np.random.default_rng(2).normal(size=80).cumsum()
    model = replace(fit(Sample(np.arange(80), y)).model, scatter=None)
    found = calibrate(model, [200]).estimates[0]
    assert predict(model, [found.upper]).pi_lower[0] == close(200, 1e-10)


@pytest.mark.parametrize("gap", [0, 400])
def test_the_interval_holds_on_a_walk_with_a_gap_in_its_times(gap):
    x, rng = np.arange(100) + gap * (np.arange(100) >= 50), np.random.default_rng(0)
    walks = rng.normal(size=(2000, 100 + gap)).cumsum(axis=1)[:, x]
    slopes = [fit(Sample(x, y, time_unit="day")).coefficients.slope for y in walks]
    assert 0.9 < np.mean([s.ci_lower < 0 < s.ci_upper for s in slopes]) < 0.98


def arms(*counts):
    """Rows and events in each of two arms, in no order."""
    x = np.repeat([0, 1], counts[::2])
    y = np.concatenate([np.arange(n) < k for n, k in (counts[:2], counts[2:])])
    order = np.random.default_rng(0).permutation(len(x))
    return Sample(x[order], y[order] * 1.0)


def test_a_small_arm_with_no_event_is_not_certain():
    sample = arms(2000, 40, 100, 0)
    result, classical = fit(sample), fit(sample, Options(covariance="classical"))
    assert (result.inference.widened_for, result.inference.parts) == ("rare_events", "rows")
    assert vars(result.coefficients.slope) == close(vars(classical.coefficients.slope), 1e-12)
    assert result.coefficients.slope.p_value > 0.1
    assert fit(sample, Options(covariance="hc3")).coefficients.slope.p_value < 1e-8


def test_a_large_arm_with_no_event_is_not_certain_either():
    result = fit(arms(2000, 0, 100, 5))
    assert result.coefficients.slope.std_error > 0.02
    assert result.coefficients.intercept.std_error == close(
        result.coefficients.intercept.classical_std_error, 1e-9
    )
    assert_consistent(result.coefficients.intercept)


def test_the_jackknife_stays_where_it_is_wider_or_no_value_is_common():
    assert fit(arms(2000, 40, 100, 20)).inference.widened_for is None
    sample = arms(2000, 40, 100, 0)
    assert (
        fit(Sample(sample.x, sample.y + np.arange(2100) % 3 * 1e-3)).inference.widened_for is None
    )


def test_a_commonest_value_need_not_stand_twice_in_a_row():
    sample = Sample([0, 1, 9, 1, 0, 1, 9, 1, 0], [0, 4, 0, -3, 0, 2, 0, -5, 0])
    assert fit(sample).inference.widened_for == "rare_events"


def funnel(n=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 100, n)
    return x, 5 * x + x / 4 * rng.normal(size=n)


@pytest.mark.parametrize("arms", [False, True])
def test_the_scatter_is_the_regression_of_the_residuals_sizes(arms):
    x, y = funnel()
    x, y = (1.0 * (x > 70), y - 5 * x) if arms else (x, y)
    result, at = fit(Sample(x, y)), np.quantile(x, [0.4, 0.9])
    leverage = sm.OLS(y, sm.add_constant(x)).fit().get_influence().hat_matrix_diag
    sizes, terms = abs(result.residuals) / np.sqrt(1 - leverage), 2 if arms else 3
    curve = sm.OLS(sizes, np.vander(x, terms)).fit()
    there = curve.get_prediction(np.vander(at, terms))
    std = there.predicted_mean * np.linalg.norm(sizes) / np.linalg.norm(curve.fittedvalues)
    error = stats.t.ppf(0.975, curve.scale / there.var_pred_mean) * std
    found = predict(result.model, at)
    expected = np.hypot(error, found.ci_upper - found.predicted)
    assert list(found.pi_upper - found.predicted) == close(list(expected), 1e-9)


def test_beyond_the_data_the_scatter_never_falls_and_goes_on_rising():
    scatter = fit(Sample(*funnel())).model.scatter
    far_below, low, high, above, far_above = scatter.at(np.array([-9, -1, 1, 2, 3]))[0]
    assert far_below == low >= scatter.floor > 0
    assert far_above - above == close(above - high, 1e-12)
    assert above > high


def test_the_scatter_has_a_floor_where_the_quadratic_dips_below_zero():
    x = np.linspace(-1, 1, 101)
    scatter = fit(Sample(x, x**8 * (-1) ** np.arange(101))).model.scatter
    assert scatter.std[0] < 0 < scatter.at(np.zeros(1))[0][0]


def test_a_lone_far_x_leaves_the_scatter_three_degrees_of_freedom():
    x, y = funnel()
    scatter = fit(Sample([*x, 900], [*y, 4700])).model.scatter
    assert scatter.at(np.ones(1))[1] == 3


def test_equal_variance_few_rows_and_named_covariances_have_no_scatter():
    rng = np.random.default_rng(0)
    used = [fit(Sample(*rng.normal(size=(2, 60)))).model.scatter is not None for _ in range(400)]
    assert 0.12 < np.mean(used) < 0.28
    x = np.arange(1, 11)
    y = x**2 * (-1.0) ** x
    assert [fit(Sample(x[:n], y[:n])).model.scatter is None for n in (9, 10)] == [True, False]
    assert fit(Sample(*funnel()), Options(covariance="hc3")).model.scatter is None


def test_new_observations_and_calibrations_hold_at_both_ends_of_a_funnel():
    x, y = np.hstack([funnel(100, seed) for seed in range(800)])
    labels = Labels.of(np.arange(80_000) // 100)
    at, rng, held = np.array([10, 90]), np.random.default_rng(0), []
    for group in fit_groups(Sample(x, y), labels).groups:
        new, found = 5 * at + at / 4 * rng.normal(size=2), predict(group.fit.model, at)
        inverse = zip(calibrate(group.fit.model, new).estimates, at, strict=True)
        held.append(
            [
                *(abs(new - found.predicted) < found.pi_upper - found.predicted),
                *(e.lower < x < e.upper for e, x in inverse),
            ]
        )
    assert all(0.925 < share < 0.998 for share in np.mean(held, axis=0))
