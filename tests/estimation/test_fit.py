import itertools
import math

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import assume, given
from hypothesis import strategies as st

from regline.estimation.core.covariance import Covariance, default_lags
from regline.estimation.errors import Refusal
from regline.estimation.methods.fit import fit
from regline.estimation.options import Options
from regline.estimation.sample import Labels, Sample
from tests.oracles import CALIFORNIA, R, close, exact_fit, hard_samples

seeds = st.integers(0, 2**32)


def codes(result):
    return [warning.code for warning in result.warnings]


def assert_exact(x, y, weights=None, intercept=True):
    result = fit(Sample(x, y, weights), Options(intercept, ordered=False))
    exact = exact_fit(x, y, weights, intercept)
    assert not result.warnings
    for name, coefficient in vars(result.coefficients).items():
        if coefficient is not None:
            assert coefficient.estimate == close(exact[name], 1e-14)
            assert coefficient.std_error == close(exact[f"{name}_std_error"], 1e-12)
    for name in ("tss", "ess", "ssr"):
        assert getattr(result.decomposition, name) == close(exact[name], 1e-14)
    scale = abs(exact["residuals"]).max()
    assert abs(result.residuals - exact["residuals"]).max() < 1e-14 * scale


@pytest.mark.parametrize("kind", hard_samples(0))
@pytest.mark.parametrize("weights", [None, 1, 1e-50, 1e50])
def test_hard_data_keep_every_digit(kind, weights):
    for seed in range(3):
        w = weights and weights * np.random.default_rng(seed).uniform(0.1, 9, 40)
        assert_exact(*hard_samples(seed)[kind], w)


@pytest.mark.parametrize("kind", ["ordinary", "seconds since 1970", "one clock against another"])
def test_through_the_origin_keeps_every_digit(kind):
    assert_exact(*hard_samples(1)[kind], intercept=False)


def test_a_long_sample_keeps_every_digit():
    x, y = hard_samples(2, n=40)["one clock against another"]
    exact = exact_fit(x, y)
    result = fit(Sample(np.tile(x, 25_001), np.tile(y, 25_001)))
    assert result.coefficients.intercept.estimate == close(exact["intercept"], 1e-14)
    assert result.decomposition.ssr == close(25_001 * exact["ssr"], 1e-14)


@given(seeds, st.integers(4, 30), st.integers(0, 12), st.integers(-9, 0), st.booleans())
def test_any_offset_and_noise_match_exact_fractions(seed, n, offset, noise, weighted):
    rng = np.random.default_rng(seed)
    x = 10.0**offset + rng.uniform(0, 1000, n)
    y = 7e3 + 1.3 * (x - x[0]) + 10.0**noise * rng.normal(size=n)
    weights = rng.uniform(0.5, 2, n) if weighted else None
    assume(noise > offset - 14)
    assert_exact(x, y, weights)


@pytest.mark.parametrize("far", [1e2, 1e5, 1e9, 1e14])
def test_leverage_near_one_keeps_the_digits_of_hc3(far):
    x, y = [1, 2, 3, 4, far], [1.2, 1.9, 3.4, 3.9, 7]
    slope = fit(Sample(x, y)).coefficients.slope
    assert slope.std_error == close(exact_fit(x, y)["slope_std_error"], 1e-12)


@pytest.mark.parametrize("heavy", [1e6, 1e20, 1e40])
def test_one_row_may_outweigh_all_others(heavy):
    x, y, w = 1.7e12 + np.array([8, 1, -3, 1, 7]), [18, 2.3, -5.9, 1.7, 14.4], [1, 1, heavy, 1, 1]
    slope = fit(Sample(x, y, w)).coefficients.slope
    assert slope.std_error == close(exact_fit(x, y, w)["slope_std_error"], 1e-12)


def test_the_rounding_of_a_heavy_rows_residual_stays_out_of_ssr():
    x, y = 1.7e12 + np.array([-3, 7, 4, 4, -3]), [-6.7, 13.1, 8.6, 8.6, -7.7]
    w = [1e-16, 1e20, 1e-19, 1e-16, 1e-10]
    assert fit(Sample(x, y, w)).decomposition.ssr == close(exact_fit(x, y, w)["ssr"], 1e-12)


def test_a_slope_that_is_zero_is_not_rounding_noise():
    x = np.arange(1, 6)
    flat = [y for y in itertools.product(range(5), repeat=5) if (x - 3) @ y == 0]
    assert {fit(Sample(x, y)).coefficients.slope.estimate for y in flat} == {0}


@given(seeds, st.integers(3, 200))
def test_the_algebra_of_least_squares(seed, n):
    x, y = np.random.default_rng(seed).normal(size=(2, n))
    result = fit(Sample(x, y))
    u, sums = result.residuals, result.decomposition
    assert abs(u.sum()) < 1e-13
    assert abs(u @ x) < 1e-13
    assert result.predicted.mean() == pytest.approx(y.mean(), abs=1e-15)
    assert sums.ess + sums.ssr == close(((y - y.mean()) ** 2).sum(), 1e-14)
    assert result.statistics.r_squared == close(np.corrcoef(x, y)[0, 1] ** 2, 1e-9)


@given(seeds, st.integers(-(2**40), 2**40), st.integers(-60, 60))
def test_shift_scale_and_the_order_of_independent_rows_do_not_matter(seed, shift, power):
    rng = np.random.default_rng(seed)
    x, y = rng.permutation(500)[:20].astype(float), rng.normal(size=20)
    y += x / 100
    order, scale = rng.permutation(20), 2.0**power
    independent = Options(ordered=False)  # about one order in a hundred looks like a series
    before = fit(Sample(x, y), independent).coefficients.slope
    after = fit(Sample((x + shift)[order], (y * scale)[order]), independent).coefficients.slope
    assert after.estimate == close(before.estimate * scale, 1e-14)
    assert after.t == close(before.t, 1e-13)


@pytest.mark.parametrize("name", R["fits"])
@pytest.mark.parametrize("covariance", [each for each in Covariance if each != "jackknife"])
def test_every_covariance_matches_r(name, covariance):
    frozen = R["fits"][name]
    rows = frozen["sample"]
    clusters = (
        Labels.of([i % 7 for i in range(len(rows["x"]))]) if covariance == "cluster" else None
    )
    options = Options(
        rows.get("intercept", True), covariance, 4 if covariance == "newey_west" else None
    )
    result = fit(Sample(rows["x"], rows["y"], rows.get("weights"), clusters=clusters), options)
    found = [c.std_error for c in vars(result.coefficients).values() if c]
    assert found == close(frozen["std_errors"][covariance], 1e-9)
    for statistic, value in frozen["statistics"].items():
        assert getattr(result.statistics, statistic) == close(value, 1e-11)


def test_tests_and_intervals_match_statsmodels():
    x, y = CALIFORNIA["x"], CALIFORNIA["y"]
    peer = sm.OLS(y, sm.add_constant(x))
    robust = peer.fit(cov_type="HC3", use_t=True)
    result = fit(Sample(x, y), Options(covariance="hc3", confidence=0.9))
    for i, c in enumerate(vars(result.coefficients).values()):
        assert c.p_value == close(robust.pvalues[i], 1e-9)
        assert [c.ci_lower, c.ci_upper] == close(list(robust.conf_int(0.1)[i]), 1e-12)
    assert result.decomposition.f_p_value == close(peer.fit().f_pvalue, 1e-10)


@pytest.mark.parametrize(("n", "lags"), [(1, 0), (2, 1), (99, 3), (100, 4), (51_200, 16)])
def test_default_lags(n, lags):
    assert default_lags(n) == lags


@given(st.lists(st.integers(-999, 999), min_size=3, max_size=9, unique=True), seeds)
def test_a_line_through_whole_numbers_is_exact(x, seed):
    intercept, slope = np.random.default_rng(seed).integers([-2, 1], [3, 50])
    y = intercept + slope * np.array(x)
    result = fit(Sample(x, y))
    assert result.coefficients.intercept.estimate == intercept
    assert result.coefficients.slope.estimate == slope
    assert result.decomposition.ssr == 0
    assert list(result.predicted) == list(y)
    assert codes(result) == ["perfect_fit"]


@pytest.mark.parametrize(
    ("x", "y", "code"),
    [
        ([1, 4], [0.3, 9.1], "no_degrees_of_freedom"),
        ([0.3, 8, 9.7], [0.7] * 3, "constant_y"),
        ([0.1, 0.2, 0.3, 0.7], [0.3, 0.6, 0.9, 2.1], "perfect_fit"),
        ([0.1, 0.1, 0.1, 7], [1, 3, 2, 6], "leverage_one"),
    ],
)
@pytest.mark.parametrize("covariance", ["jackknife", "hc0", "hc3", "newey_west"])
def test_undefined_inference_is_nan_with_its_reason(x, y, code, covariance):
    result = fit(
        Sample(x, y, [0.3, 1.1, 2.9, 7][: len(x)]), Options(covariance=Covariance(covariance))
    )
    slope = result.coefficients.slope
    assert codes(result) == [code]
    assert np.isnan([slope.std_error, slope.t, slope.p_value, slope.ci_lower]).all()
    assert math.isnan(slope.classical_std_error) == (code != "leverage_one")
    assert (slope.estimate == 0) == (code == "constant_y")


def test_an_intercept_whose_scores_vanish_has_no_standard_error():
    result = fit(Sample([0, 0, 0, 1, 1, 1], [0.1, 0.1, 0.1, 2.3, 1.1, 4.9]))
    assert codes(result) == ["degenerate_covariance"]
    assert math.isnan(result.coefficients.intercept.std_error)
    assert result.coefficients.slope.std_error > 1


def test_left_out_rows_keep_their_places():
    x, y = [9, np.nan, 1, 1, 1, 5], [1, 2, 3, 4, 6, 9]
    result = fit(Sample(x, y, [0, 1, 1, 1, 1, 1], missing="drop"))
    assert (result.n, result.n_dropped) == (4, 1)
    assert {w.code: w.rows for w in result.warnings} == {"leverage_one": [5], "rows_dropped": [1]}
    assert list(result.predicted) == close([41 / 3, np.nan, 13 / 3, 13 / 3, 13 / 3, 9], 1e-15)
    assert result.residuals[0] == close(-38 / 3, 1e-15)


@pytest.mark.parametrize(
    ("x", "y", "weights", "code"),
    [
        ([], [], None, "too_few_observations"),
        ([1, 1], [1, 2], [1, 0], "too_few_observations"),
        ([0.1] * 3, [1, 2, 4], None, "constant_x"),
        ([1, 1, 2], [1, 2, 4], [1, 1, 0], "constant_x"),
        ([1e200, 2e200, 4e200], [1, 2, 3], None, "out_of_range"),
        ([1, 2, 3], [1e-200, 2e-200, 4e-200], None, "out_of_range"),
        ([1, 2, np.inf], [1, 2, 3], None, "out_of_range"),
        ([1, 2, 3], [1, 2, 4], [1e300] * 3, "out_of_range"),
        ([1, 1, 3], [1, 2, 4], [1, 1, 1e-310], "out_of_range"),
        ([1, 2, 1e308], [1, 9, 4], [1, 1, 0], "out_of_range"),
        ([1.79e18, 1.79e18 + 1024, 1.79e18 + 4096], [1, 2, 3], None, "insufficient_precision"),
        ([2**60, 2**60 + 1, 2**60 + 2], [1, 2, 3], None, "insufficient_precision"),
        ([1, 2, 3], [2**60, 2**60 + 1, 2**60 + 2], None, "insufficient_precision"),
        ([1e30] * 3, [1, 2, 3], None, "constant_x"),
        ([1, 2, 3], [1.79e18, 1.79e18 + 1024, 1.79e18 + 4096], None, "insufficient_precision"),
    ],
)
def test_refusals(x, y, weights, code):
    with pytest.raises(Refusal) as refused:
        fit(Sample(x, y, weights))
    assert refused.value.code == code


def test_through_the_origin_a_constant_y_still_has_a_slope_and_residuals():
    result = fit(Sample([1, 2, 3], [7, 7, 7]), Options(intercept=False))
    assert (result.coefficients.slope.estimate, list(result.residuals)) == (3, [4, 1, -2])
    assert codes(result) == ["undefined"]  # the correlation


def test_tiny_values_keep_their_digits_through_the_origin():
    assert_exact([1.0, 2, 3, 4, 5, 6], [1e-4, 3e-4, 2e-4, 5e-4, 1e4, 7e3], intercept=False)


@pytest.mark.parametrize(("count", "warned"), [(29, True), (30, False)])
def test_cr1_warns_of_few_clusters(count, warned):
    x, y = np.random.default_rng(0).normal(size=(2, 90))
    result = fit(Sample(x, y, clusters=np.arange(90) % count), Options(covariance="cluster"))
    assert ("few_clusters" in codes(result)) == warned


@pytest.mark.parametrize(
    ("x", "y", "intercept", "equation"),
    [
        ([0, 3], [0, 1], False, "y = 0.333333 * x"),
        ([1, 2], [1 / 3, 1 / 3], True, "y = 0.333333 + 0 * x"),
        ([3000, 3003], [1, 2], True, "y = -999 + 0.33333333 * x"),
        ([3e14, 3e14 + 6], [1, 3], True, "y = 2 + 0.333333 * (x - 300000000000003)"),
    ],
)
def test_the_equation_has_the_fewest_digits_that_give_the_line(x, y, intercept, equation):
    assert fit(Sample(x, y), Options(intercept)).equation == equation


def test_weights_of_zero_and_one_leave_the_model_unweighted():
    x, y = [1, 2, 3, 4, 5], [2, 4, 7, 8, 30]
    assert not fit(Sample(x, y, [1, 1, 1, 1, 0])).model.weighted
    assert fit(Sample(x, y, [1, 1, 1, 2, 0])).model.weighted
