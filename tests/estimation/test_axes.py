"""Times, logs, a variance that follows x, and tests of other values."""

from datetime import UTC, datetime

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from regline.estimation import (
    Labels,
    Options,
    Refusal,
    Sample,
    bootstrap,
    calibrate,
    describe,
    diagnose,
    fit,
    fit_groups,
    forecast,
    predict,
)
from regline.estimation.axis import TimeUnit
from tests.oracles import R, close, exact_fit, hard_samples

X, Y = (np.array(R["fits"]["cars"]["sample"][name], float) for name in "xy")
CLASSICAL = Options(covariance="classical")
START = np.datetime64("2026-03-20T06:00:00", "us")


@pytest.mark.parametrize("unit", TimeUnit)
def test_times_a_millisecond_apart_keep_their_digits_in_any_unit(unit):
    times = START + X.astype("timedelta64[ms]")
    exact, per_unit = exact_fit(X - 30, Y), unit.microseconds / 1000
    result = fit(Sample(times, Y, time_unit=unit), Options(ordered=False))
    assert result.coefficients.slope.estimate == close(exact["slope"] * per_unit, 1e-15)
    assert result.coefficients.slope.std_error == close(exact["slope_std_error"] * per_unit, 1e-13)
    later = predict(result.model, times=[START + np.timedelta64(30, "ms")])
    assert later.predicted[0] == close(exact["intercept"], 1e-14)
    assert later.std_error[0] == close(exact["intercept_std_error"], 1e-12)


@pytest.mark.parametrize(
    "read",
    [
        lambda sample: describe(sample).x.std,
        lambda sample: describe(sample).moments.sxy,
        lambda sample: diagnose(sample).resistant_line.slope,
        lambda sample: bootstrap(sample, seed=1, replications=99).coefficients.slope.ci_lower,
        lambda sample: fit(sample, Options(intercept=False)).coefficients.slope.std_error,
    ],
)
def test_every_method_counts_dates_in_their_unit(read):
    dates = Sample(X.astype("datetime64[D]"), Y, time_unit="hour")
    assert read(dates) == close(read(Sample(24 * X, Y, time_unit="hour")), 1e-10)


def test_the_date_on_which_a_line_reaches_a_value_and_the_warning_that_names_it():
    days = np.arange("2026-01-01", "2026-01-07", dtype="datetime64[D]")
    result = fit(Sample(days, [10, 13, 13, 15, 19, 20]), Options(at_y=[40]))
    found = result.calibration.estimates[0]
    assert found.time == datetime(2026, 1, 16, tzinfo=UTC)
    assert found.lower_time < found.time < found.upper_time
    assert result.warnings[0].message.startswith("2026-01-16 lies outside")
    assert "2026-01-01 to 2026-01-06" in result.warnings[0].message


def test_a_date_beyond_the_calendar_is_null_with_a_reason():
    model = fit(Sample(X, Y, time_unit="year")).model
    result = calibrate(model, [1e7])
    assert result.estimates[0].time is None
    assert "9999" in result.warnings[0].message


def test_logs_are_fitted_and_plain_values_go_in_and_out():
    peer = sm.OLS(np.log(Y), sm.add_constant(np.log(X))).fit()
    result = fit(Sample(X, Y, x_transform="log", y_transform="log"), CLASSICAL)
    assert result.equation == "log(y) = -0.729669 + 1.60239 * log(x)"
    np.testing.assert_allclose(result.predicted, np.exp(peer.fittedvalues), rtol=1e-12)
    np.testing.assert_allclose(result.residuals, peer.resid, atol=1e-12)
    frame = peer.get_prediction([1, np.log(12)]).summary_frame().iloc[0]
    found = predict(result.model, [12])
    expected = np.exp(frame[["mean", "mean_ci_lower", "obs_ci_upper"]]).tolist()
    assert [found.predicted[0], found.ci_lower[0], found.pi_upper[0]] == close(expected, 1e-12)
    assert found.std_error[0] == close(expected[0] * frame["mean_se"], 1e-12)
    assert calibrate(result.model, found.pi_upper).estimates[0].lower == close(12, 1e-12)


def test_a_value_without_a_log_fails_only_its_group():
    sample = Sample([1, 2, 3, 1, 2, 3], [1, 2, 5, 1, 0, 3], y_transform="log")
    first, second = fit_groups(sample, Labels.of("aaabbb")).groups
    assert (first.error, second.error.code) == (None, "out_of_range")
    assert second.error.detail.startswith("Row 4 of y")


def test_a_variance_power_weighs_the_sample_and_new_observations():
    powered, weighted = fit(Sample(X, Y, variance_power=2)), fit(Sample(X, Y, X**-2))
    assert vars(powered.coefficients.slope) == vars(weighted.coefficients.slope)
    ours = predict(powered.model, [5, 20], weights=[1, 3])
    theirs = predict(weighted.model, [5, 20], weights=[1 / 25, 3 / 400])
    assert list(ours.pi_upper) == close(list(theirs.pi_upper), 1e-14)
    found = calibrate(powered.model, [40]).estimates[0]
    assert found.upper == close(
        calibrate(weighted.model, [40], weights=[found.x**-2]).estimates[0].upper, 1e-13
    )


@pytest.mark.parametrize("alternative", ["two_sided", "less", "greater"])
def test_a_test_of_any_value_on_either_side_is_scipys(alternative):
    options = Options(covariance="classical", null_slope=4.5, alternative=alternative)
    slope = fit(Sample(X, Y), options).coefficients.slope
    peer = stats.linregress(X, Y - 4.5 * X, alternative.replace("_", "-"))
    assert slope.p_value == close(peer.pvalue, 1e-11)
    assert slope.ci_lower == fit(Sample(X, Y), CLASSICAL).coefficients.slope.ci_lower


def test_two_binary_groups_differ_as_by_welchs_test():
    """Through the origin with x = 1, a slope is a mean."""
    first, second = Y[:20], Y[20:]
    options = Options(intercept=False, covariance="classical")
    groups = fit_groups(Sample(np.ones(50), Y), Labels.of("a" * 20 + "b" * 30), options, "a").groups
    peer, found = stats.ttest_ind(second, first, equal_var=False), groups[1].slope_difference
    assert groups[0].slope_difference is None
    assert [found.t, found.df, found.p_value] == close(
        [peer.statistic, peer.df, peer.pvalue], 1e-11
    )
    assert found.ci_lower == close(peer.confidence_interval().low, 1e-11)


@pytest.mark.parametrize("kind", hard_samples(0))
def test_the_equation_gives_the_line_over_the_data(kind):
    x, y = hard_samples(0)[kind]
    result = fit(Sample(x, y))
    given = eval(result.equation.partition("=")[2], {"x": x})
    assert abs(given - result.predicted).max() <= 1e-4 * np.ptp(y)


def test_log10_changes_the_coefficients_and_nothing_in_plain_units():
    natural, common = (
        fit(Sample(X, Y, x_transform=log, y_transform=log), Options(at=[12], at_y=[30]))
        for log in ("log", "log10")
    )
    expected = np.polyfit(np.log10(X), np.log10(Y), 1)
    found = common.coefficients
    assert [found.slope.estimate, found.intercept.estimate] == close(list(expected), 1e-12)
    for name in ("predicted", "std_error", "pi_upper"):
        assert getattr(common.prediction, name) == close(getattr(natural.prediction, name), 1e-10)
    assert common.calibration.estimates[0].upper == close(
        natural.calibration.estimates[0].upper, 1e-10
    )


def test_the_cure_for_a_value_without_a_log_names_the_option_and_not_the_column():
    with pytest.raises(Refusal, match="drop y_transform"):
        forecast(Sample(X, Y, y_name="used", y_transform="log"), at_y=[-3])


@pytest.mark.parametrize("widened_for", [None, "random_walk", "rare_events"])
def test_dates_give_the_intervals_that_their_counts_of_days_give(widened_for):
    rng = np.random.default_rng(3)
    days, noise = np.arange(20_000, 20_060), rng.normal(size=60)
    y = {None: noise, "random_walk": noise.cumsum(), "rare_events": 1.0 * (days == 20_030)}
    options = Options(at=[20_010, 20_100])
    dated, counted = (
        fit(Sample(x, y[widened_for], time_unit="day"), options)
        for x in (days.astype("datetime64[D]"), days)
    )
    assert dated.inference.widened_for == widened_for
    for name in ("intercept", "slope"):
        found, expected = (vars(getattr(each.coefficients, name)) for each in (dated, counted))
        assert found == close(expected, 1e-9)
    assert list(dated.prediction.pi_upper) == close(list(counted.prediction.pi_upper), 1e-9)


def test_rows_out_of_time_order_keep_their_places_beside_a_dropped_one():
    days, y = np.array([3, 9, 0, 2, 1, 5]), np.array([4, np.nan, 1, 2.5, 2, 7])
    dated = fit(Sample(days.astype("datetime64[D]"), y, missing="drop"))
    kept = ~np.isnan(y)
    assert list(dated.residuals[kept]) == close(
        list(fit(Sample(days[kept], y[kept])).residuals), 1e-12
    )
