"""The default covariance, against refits from its definition in exact fractions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from regline.estimation import Labels, Options, Sample, calibrate, fit, predict
from regline.estimation.core.student import critical_t
from tests.oracles import CALIFORNIA, close, exact_fit, exact_jackknife


def assert_as_defined(x, y, weights=None, parts=None, intercept=True, at=(), tolerance=1e-9):
    clusters = None if parts is None else Labels.of(list(map(int, parts)))
    result = fit(Sample(x, y, weights, clusters=clusters), Options(intercept, ordered=False))
    exact = exact_jackknife(x, y, weights, parts, intercept)
    for c, where in ((result.coefficients.slope, None), (result.coefficients.intercept, 0)):
        if c is not None:
            assert [c.std_error, c.scale, c.df] == close(exact(where), tolerance)
    for where in at:
        std_error, scale, df = exact(where)
        found = predict(result.model, [where])
        assert found.std_error[0] == close(std_error, tolerance)
        margin = stats.t.ppf(0.975, df) * std_error / scale
        assert found.ci_upper[0] == close(found.predicted[0] + margin, 100 * tolerance)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("clusters", [None, 2, 3, 6])
@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_any_parts_match_the_definition(intercept, weighted, clusters, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.lognormal(0, 1.5, 12), rng.normal(size=12)
    weights = rng.lognormal(size=12) if weighted else None
    parts = clusters and rng.permutation(12) % clusters
    assert_as_defined(x, y, weights, parts, intercept, at=[0.7, -40])


@pytest.mark.parametrize("far", [30, 1e3, 1e6])
@pytest.mark.parametrize("parts", [None, [0, 0, 1, 1, 2, 2, 3, 3]])
def test_leverage_near_one_matches_the_definition(far, parts):
    x, y = [1.1, 2.3, 2.9, 4.2, 5.1, 6.7, 7.2, far], [1.2, 1.9, 3.4, 3.9, 7, 5.5, 8.1, 3]
    assert_as_defined(x, y, parts=parts, at=[3, far / 2, 3 * far], tolerance=1e-8)


def test_two_parts_of_high_leverage_match_the_definition():
    x, y = [1, 2.5, 3, 4.1, 9], [1.2, 1.9, 3.4, 3.9, 7]
    assert_as_defined(x, y, [1e5, 1, 2, 1, 1e6], at=[1, 5, 9], tolerance=1e-8)


@pytest.mark.parametrize("parts", [None, np.arange(12) // 3])
def test_timestamps_match_the_definition(parts):
    x = 1.79e15 + 3.0 * np.arange(12) ** 2
    y = np.random.default_rng(0).normal(size=12)
    assert_as_defined(x, y, parts=parts, at=[x[3], x[-1] + 500], tolerance=1e-11)


def test_a_long_sample_is_summed_in_blocks_to_the_same_answer():
    x, y = np.random.default_rng(0).lognormal(size=(2, 40_000))
    by_rows = fit(Sample(x, y)).coefficients
    by_parts = fit(Sample(x, y, clusters=Labels.of(range(40_000)))).coefficients
    assert vars(by_rows.intercept) == close(vars(by_parts.intercept), 1e-9)


def test_california_keeps_its_standard_error_and_loses_degrees_of_freedom():
    result = fit(Sample(**CALIFORNIA))
    slope, inference = result.coefficients.slope, result.inference
    assert (round(slope.std_error, 5), round(slope.df, 1)) == (0.52436, 114.0)
    assert (inference.parts, inference.part_count, inference.df) == ("rows", 420, 418)
    assert slope.p_value == close(2 * stats.t.sf(abs(slope.t) * slope.scale, slope.df), 1e-12)


def test_a_cluster_that_alone_sets_the_slope_is_named():
    sample = Sample([1, 1, 1, 1, 2, 3], [1, 2, 4, 3, 5, 9], clusters=Labels.of("aabbcc"))
    result = fit(sample)
    assert np.isnan([result.coefficients.slope.std_error, result.coefficients.slope.df]).all()
    assert [(w.code, w.rows) for w in result.warnings] == [("degenerate_covariance", [4, 5])]


def test_calibration_inverts_the_interval_that_holds_at_its_estimate():
    x, y = np.random.default_rng(1).normal(size=(2, 9))
    y += 5 * x
    model = fit(Sample(x, y)).model
    found = calibrate(model, [4.0]).estimates[0]
    _, scale, df = exact_jackknife(x, y)(float(found.x))
    for limit in (found.lower, found.upper):
        there = predict(model, [limit])
        margin = np.hypot(
            stats.t.ppf(0.975, 7) * model.ser, stats.t.ppf(0.975, df) * there.std_error / scale
        )
        assert abs(4 - there.predicted) == close(margin, 1e-10)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999999])
@pytest.mark.parametrize("span", [(1, 3), (1, 1e6), (80, 400), (7, 7)])
def test_many_critical_values_at_once_keep_their_digits(confidence, span):
    df = np.append(np.geomspace(*span, 2000), np.nan)
    expected = stats.t.isf((1 - confidence) / 2, df)
    np.testing.assert_allclose(critical_t(df, confidence), expected, rtol=1e-12)


@pytest.mark.parametrize("far", [1e12, 1e20, 9.99e37, 1e59])
def test_beside_a_huge_x_the_slope_is_right_and_its_model_opens(far):
    x, y = [far, 1.1, 2.3, 2.9, 4.2, 5.1], [3, 1.2, 1.9, 3.4, 3.9, 7]
    result = fit(Sample(x, y))
    slope = result.coefficients.slope
    assert [slope.std_error, slope.scale, slope.df] == close(exact_jackknife(x, y)(None), 1e-12)
    assert predict(result.model, [0]).predicted[0] == close(exact_fit(x, y)["intercept"], 1e-14)


@pytest.mark.parametrize("heavy", [1e15, 1e37])
def test_beside_a_huge_weight_predictions_match_the_definition(heavy):
    x, y = np.random.default_rng(0).normal(size=(2, 7))
    assert_as_defined(x, y, [heavy, 1, 1, 1, 1, 1, 1], at=[x[0], x[1]], tolerance=1e-12)


@pytest.mark.parametrize(
    "sample",
    [
        Sample([8, 0, 4], [6, 7, 3], [1e4, 1e-10, 1e5]),
        Sample([3, 1, 2, 5, 9.99e37], [3, 1, 2, 6, 4]),
    ],
)
def test_an_adjustment_that_is_lost_to_rounding_is_null_with_a_warning(sample):
    result = fit(sample)
    intercept = result.coefficients.intercept
    assert np.isnan([intercept.std_error, intercept.scale, intercept.df]).all()
    assert [w.code for w in result.warnings] == ["degenerate_covariance"]
    assert np.isfinite(predict(result.model, [1]).predicted[0])
