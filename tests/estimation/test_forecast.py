import numpy as np
import pytest

from regline.estimation import Labels, Refusal, Sample, forecast
from regline.estimation.axis import Transform
from regline.estimation.core.carryover import Carryover
from regline.estimation.forecasting.drift import slope_variance

X = np.arange(60.0)
STEPS, NOISE = np.random.default_rng(3).normal(size=(2, 60))
WALK = np.round(1024 * (40 + 0.5 * X + 0.3 * STEPS.cumsum())) / 1024
START = np.datetime64("2026-01-01T00:00:00.000001")
TICKS = START + np.arange(100) * np.timedelta64(1, "us")


def one(x=X, y=WALK, sample=None, **asked):
    (series,) = forecast(Sample(x, y, **sample or {}), **asked).series
    return series


def band(series):
    return np.array([series.forecast.predicted, series.forecast.lower, series.forecast.upper])


def trend(series):
    return np.array([series.slope.estimate, series.slope.ci_lower, series.slope.ci_upper])


def places(reach):
    return np.array([reach.x, reach.lower, reach.upper])


def warned(series):
    return {warning.code: warning.rows for warning in series.warnings}


def refusal(*arguments, **asked):
    with pytest.raises(Refusal) as caught:
        one(*arguments, **asked)
    return caught.value.code, [place for place, _ in caught.value.faults]


def test_a_walk_goes_on_from_its_last_reading_by_its_mean_step():
    y = np.random.default_rng(0).normal(0.3, 1, 3000).cumsum()
    steps, series = np.diff(y), one(np.arange(3000), y, at=[3000], confidence=0.9)
    expected = y[-1] + steps.mean() + 1.645 * steps.std() * np.array([0, -1, 1])
    assert band(series).ravel() == pytest.approx(expected, abs=0.1)
    assert series.level == pytest.approx(y[-1], abs=0.1)
    assert (series.key, series.n, series.warnings, series.error) == (None, 3000, [], None)


def test_independent_readings_get_the_prediction_interval_of_their_line():
    x, u = np.arange(3000), np.random.default_rng(0).normal(size=3000)
    expected = np.polyval(np.polyfit(x, x + u, 1), 3000) + 1.96 * u.std() * np.array([0, -1, 1])
    assert band(one(x, x + u, at=[3000])).ravel() == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(("n", "period"), [(5, None), (8, 4)])
def test_the_limits_follow_students_t(n, period):
    def margin(confidence):
        series = one(X[:n], WALK[:n], at=[9], period=period, confidence=confidence)
        return np.diff(band(series)[1:, 0])

    assert margin(0.99) / margin(0.8) == pytest.approx(5.8409 / 1.6377, rel=1e-4)  # on 3 df


def test_order_offsets_and_units_change_no_digit():
    plain, order = one(at=[60, 90], at_y=[100]), np.random.default_rng(0).permutation(60)
    at, unit = np.array([60, 90]), 2.0**-10
    moved = one(2.0**40 + unit * X[order], WALK[order] + 2.0**40, at=2.0**40 + unit * at)
    np.testing.assert_allclose(trend(moved) * unit, trend(plain), rtol=1e-11)
    np.testing.assert_allclose(band(moved) - 2.0**40, band(plain), atol=2.0**-12, rtol=0)
    for size in (1e-50, 1e50):
        scaled = one(X / size, WALK * size, at=at / size, at_y=[100 * size])
        np.testing.assert_allclose(band(scaled) / size, band(plain), rtol=1e-10)
        np.testing.assert_allclose(places(scaled.reaches[0]) * size, places(plain.reaches[0]))


def test_times_a_microsecond_apart_keep_their_digits():
    timed = one(TICKS[:60], at_times=TICKS[[59, 60, 90]])
    plain = one(at=[59, 60, 90])
    np.testing.assert_allclose(band(timed), band(plain), rtol=1e-12)
    np.testing.assert_allclose(trend(timed), trend(plain) * 86_400e6, rtol=1e-11)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_is_reached_where_the_forecast_and_its_edges_meet_it(sign):
    (reach,) = one(y=sign * WALK, at_y=[sign * 90]).reaches
    assert 59 < reach.lower < reach.x < reach.upper
    predicted, *edges = band(one(y=sign * WALK, at=places(reach)))
    far, near = edges[::sign]
    assert [predicted[0], near[1], far[2]] == pytest.approx([sign * 90] * 3, rel=1e-8)


def test_the_first_of_two_crossings_is_given():
    y, at = STEPS.cumsum() - 0.5 * X, np.arange(59, 500, 0.01)
    upper = one(y=y, at=at).forecast.upper
    value = (upper[0] + upper.max()) / 2
    assert upper[-1] < upper[0] < value
    (reach,) = one(y=y, at_y=[value]).reaches
    assert reach.lower == pytest.approx(at[(upper >= value).argmax()], abs=0.01)
    assert np.isnan([reach.x, reach.upper]).all()


def test_a_long_list_of_values_gets_the_answers_of_a_short_one():
    values = np.linspace(70, 200, 600)
    long, short = one(at=values, at_y=values), one(at=values[-1:], at_y=values[-1:])
    np.testing.assert_allclose(band(long)[:, -1:], band(short), rtol=1e-13)
    np.testing.assert_allclose(places(long.reaches[-1]), places(short.reaches[0]), rtol=1e-13)


def test_nothing_is_reached_in_the_past():
    days = START + np.arange(60) * np.timedelta64(1, "D")
    series = one(days, 0.5 * X + NOISE, at_y=[30, 10, 1e9])
    close, passed, distant = series.reaches
    assert close.lower_time.replace(tzinfo=None) == days[-1].item()
    assert close.lower_time < close.time < close.upper_time
    assert np.isnan(places(passed)).all()
    assert (passed.time, distant.time, distant.x > 1e9) == (None, None, True)
    assert warned(series) == {"not_reached": [1, 2]}


@pytest.mark.parametrize("transform", Transform)
def test_under_a_log_the_answers_are_in_plain_units(transform):
    y, log = np.exp(WALK / 10), getattr(np, transform)
    logged = one(y=y, sample={"y_transform": transform}, at=[70, 1e6], at_y=[1e5])
    direct = one(y=log(y), at=[70], at_y=log([1e5]))
    np.testing.assert_allclose(log(band(logged)[:, :1]), band(direct))
    np.testing.assert_allclose(trend(logged), trend(direct))
    np.testing.assert_allclose(places(logged.reaches[0]), places(direct.reaches[0]))
    assert (log(logged.level), logged.reaches[0].y) == (pytest.approx(direct.level), 1e5)
    assert np.isnan(band(logged)[:, 1]).all()
    assert warned(logged) == {"undefined": [1]}


@pytest.mark.parametrize("period", [2, 3, 4, 7, 12, 23.5, 60])
def test_a_cycle_is_in_the_forecast_and_out_of_the_trend_and_the_reaches(period):
    def cycle(x):
        return sum(9 / k * np.cos(2 * np.pi * k * x / period + k) for k in (1, 2, 3) if k < period)

    at = np.arange(60, 75)
    asked = {"period": period, "at": at, "at_y": [90]}
    flat, cyclic = one(**asked), one(y=WALK + cycle(X), **asked)
    np.testing.assert_allclose(band(cyclic), band(flat) + cycle(at), rtol=1e-8)
    assert cyclic.level == pytest.approx(flat.level, rel=1e-8)
    np.testing.assert_allclose(trend(cyclic), trend(flat), rtol=1e-8)
    np.testing.assert_allclose(places(cyclic.reaches[0]), places(flat.reaches[0]), rtol=1e-8)


def test_a_period_is_in_the_unit_of_the_times():
    hours = START + np.arange(61) * np.timedelta64(1, "h")
    timed = one(hours[:60], period=1, at_times=hours[60:])
    np.testing.assert_allclose(band(timed), band(one(period=24, at=[60])))


def test_twelve_calendar_months_cover_a_year():
    months = np.arange("2025-01", "2026-01", dtype="datetime64[M]").astype("datetime64[D]")
    assert one(months, WALK[:12], period=365.25).slope


def test_a_step_is_the_median_gap():
    x = np.r_[-500, X[1:]]
    slope, std_error = Carryover(x - 59, np.array([np.ones(60), x - 59, WALK])).slope()
    expected = slope + 2.0017175 * std_error * np.array([0, -1, 1])
    np.testing.assert_allclose(trend(one(x)), expected, rtol=1e-7)


def test_an_exact_cycle_is_continued():
    y = 2 * np.arange(70) + np.tile([3, 1, 4, 1, 5, 9, 2], 10)
    series = one(y=y[:60], period=7, at=np.arange(60, 70))
    np.testing.assert_allclose(band(series), [y[60:]] * 3, atol=1e-5)


def test_a_cycle_that_the_readings_cannot_show_is_refused():
    assert refusal(period=61) == ("too_few_observations", [("period",)])
    assert refusal(X + 0.001 * NOISE, period=1) == ("invalid_request", [("period",)])
    assert refusal(period=0) == refusal(period=np.nan) == ("invalid_request", [("period",)])
    assert refusal(X[:9], WALK[:9], period=7)[0] == "too_few_observations"


def test_a_repeated_row_adds_no_certainty():
    twice = one(np.tile(X, 2), np.tile(WALK, 2), at=[60, 90])
    np.testing.assert_allclose(band(twice), band(one(at=[60, 90])))
    assert twice.n == 120


def test_the_scatter_within_an_instant_is_in_the_interval_of_a_new_reading():
    paired, single = one(np.tile(X, 2), np.r_[WALK - 3, WALK + 3], at=[60]), one(at=[60])
    margins = [np.diff(band(series)[:, 0])[0] for series in (paired, single)]
    assert margins[0] == pytest.approx(-np.hypot(margins[1], 2.001717 * 3))
    np.testing.assert_allclose(trend(paired), trend(single))


@pytest.mark.parametrize(
    ("x", "y", "slope", "code"),
    [
        (X, np.full(60, 7.1), 0, "constant_y"),
        (X, 7.1 + 0.1 * X, 0.1, "perfect_fit"),
        (np.tile(X, 2), 7.1 + np.r_[X - 1, X + 1], 1, "perfect_fit"),
    ],
)
def test_an_exact_line_is_continued_without_an_interval(x, y, slope, code):
    series = one(x, y, at=[100], at_y=[7.1 + 80 * slope])
    np.testing.assert_allclose(band(series).ravel(), [7.1 + 100 * slope, np.nan, np.nan])
    np.testing.assert_allclose(trend(series), [slope, np.nan, np.nan])
    np.testing.assert_allclose(places(series.reaches[0]), [80 if slope else 59, np.nan, np.nan])
    assert warned(series) == {code: []}


@pytest.mark.parametrize(
    ("x", "code"),
    [
        ([], "too_few_observations"),
        ([1, 2, 3], "too_few_observations"),
        ([1, 1, 2, 2, 3, 3], "too_few_observations"),
        ([5] * 9, "constant_x"),
    ],
)
@pytest.mark.parametrize("period", [None, 1])
def test_too_few_instants_are_refused(x, code, period):
    assert refusal(x, WALK[: len(x)], period=period)[0] == code


def test_what_cannot_be_answered_is_refused_by_its_place():
    assert refusal(at=[59, 58.9]) == ("out_of_range", [("at", 1)])
    assert refusal(TICKS[:60], at_times=np.array([START]))[1] == [("at_times", 0)]
    assert refusal(at=[60], at_times=np.array([START]))[1] == [("at_times",)]
    assert refusal(sample={"y_transform": "log"}, at_y=[1, 0])[1] == [("at_y", 1)]
    assert refusal(sample={"weights": X})[1] == [("weights",)]
    assert refusal(X + 1, sample={"x_transform": "log"})[1] == [("x_transform",)]
    assert refusal(confidence=1)[1] == [("confidence",)]


def test_each_group_is_forecast_alone_and_has_its_own_past_and_error():
    x, y = np.r_[X, X[:30], 70, 71], np.r_[WALK, -WALK[:30], 1, 2]
    y[65] = np.nan
    labels = Labels.of(["long"] * 60 + ["short"] * 30 + ["new"] * 2)
    sample = Sample(x, y, missing="drop")
    long, short, new = forecast(sample, labels, at=[40, 60]).series
    np.testing.assert_array_equal(band(long), np.c_[[np.nan] * 3, band(one(at=[60]))])
    assert warned(long) == {"before_last_reading": [0]}
    alone = one(x[60:90], y[60:90], {"missing": "drop"}, at=[40, 60])
    np.testing.assert_array_equal(band(short), band(alone))
    assert (short.key, short.n, short.n_dropped) == ("short", 29, 1)
    assert warned(short) == {"rows_dropped": [65]}
    assert (new.n, new.forecast, new.error.code) == (2, None, "too_few_observations")
    with pytest.raises(Refusal, match="before the last reading"):
        forecast(sample, labels, at=[28])
    strict = forecast(Sample(x, y), labels).series[1]
    assert (strict.error.code, strict.n_dropped) == ("missing_value", 0)


@pytest.mark.parametrize(("walk", "noise"), [(0, 1), (1, 0), (1, 2)])
def test_the_intervals_hold_at_uneven_times(walk, noise):
    rng, draws, n = np.random.default_rng(0), 300, 50
    gaps = np.r_[rng.exponential(size=n), 1, 12]
    x = gaps.cumsum()
    steps, errors = rng.normal(size=(2, draws, n + 2))
    y = 0.3 * x + walk * (steps * gaps**0.5).cumsum(axis=1) + noise * errors
    labels = Labels.of(np.arange(draws).repeat(n).tolist())
    found = forecast(Sample(np.tile(x[:n], draws), y[:, :n].ravel()), labels, at=x[n:]).series
    _, lower, upper = np.array([band(series) for series in found]).swapaxes(0, 1)
    rates = np.mean((lower < y[:, n:]) & (y[:, n:] < upper), axis=0)
    assert rates.min() > 0.91
    assert rates[0] < 0.98
    assert np.mean([series.slope.ci_lower < 0.3 < series.slope.ci_upper for series in found]) > 0.89


@pytest.mark.parametrize(("n", "noise"), [(30, 0), (200, 0), (200, 5)])
def test_the_intervals_hold_far_ahead_where_the_growth_rate_drifts(n, noise):
    rng, at = np.random.default_rng(0), [n + n // 4, 3 * n]
    changes, errors = rng.normal(size=(2, 200, 3 * n + 1))
    y = changes.cumsum(axis=1).cumsum(axis=1) + noise * errors
    bands = np.array([band(one(np.arange(n), each[:n], at=at)) for each in y])
    near, far = np.mean((bands[:, 1] < y[:, at]) & (y[:, at] < bands[:, 2]), axis=0)
    assert near > 0.93
    assert 0.88 < far < 0.98


def test_a_random_walk_is_seldom_taken_for_drifting_growth():
    walks = np.random.default_rng(0).normal(size=(300, 50)).cumsum(axis=1)
    assert np.mean([slope_variance(np.arange(50.0), y) > 0 for y in walks]) < 0.06


def test_readings_too_close_to_weigh_apart_are_one_instant():
    x, y = np.r_[X - 59, -1e-40, -1e-30], np.r_[WALK, 70, 71]
    np.testing.assert_allclose(band(one(x, y, at=[5])), band(one(x.round(), y, at=[5])))


def test_readings_from_office_hours_say_nothing_of_the_night():
    x = np.add.outer(np.arange(14), np.arange(9, 17) / 24).ravel()
    y = np.tile([54, 62, 68, 71, 70, 66, 61, 54], 14) + np.random.default_rng(0).normal(0, 0.5, 112)
    (found,) = forecast(Sample(x, y), period=1, at=[14.5, 15], at_y=[52]).series
    assert found.level == pytest.approx(y.mean(), abs=0.5)
    assert found.forecast.predicted[0] == pytest.approx(71, abs=1)
    assert np.isnan(found.forecast.predicted[1])
    assert [w.rows for w in found.warnings if w.code == "undefined"] == [[1]]
