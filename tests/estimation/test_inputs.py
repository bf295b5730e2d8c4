"""Called from Python, the layer checks its own input, and what it returns cannot be changed."""

import dataclasses

import numpy as np
import pytest

from regline.estimation import (
    Options,
    Refusal,
    Sample,
    bootstrap,
    describe,
    fit,
    fit_ar1,
    fit_deming,
    predict,
)
from tests.oracles import close, exact_fit

X, Y = [1, 2, 3, 4], [1, 3, 2, 5]
DATES = np.array(["2026-01-01", "NaT", "2026-01-03", "2026-01-05"], "datetime64[D]")
MODEL = fit(Sample(X, Y)).model


@pytest.mark.parametrize(
    ("call", "place"),
    [
        (lambda: fit(Sample(DATES, Y)), ("x", 1)),
        (lambda: fit(Sample(np.ma.masked_equal(X, 3), Y)), ("x", 2)),
        (lambda: Sample(X, DATES), ("y",)),
        (lambda: fit(Sample(list(DATES), Y)), ("x", 1)),
        (lambda: Sample(DATES - DATES[0], Y), ("x",)),
        (lambda: Sample(["1", "2", "3", "4"], Y), ("x",)),
        (lambda: Sample(np.add(X, 1j), Y), ("x",)),
        (lambda: Sample([X, X], [Y, Y]), ("x",)),
        (lambda: Sample(X, Y, x_transform="sqrt"), ("x_transform",)),
        (lambda: Sample(np.array(["1", "2", "3", "4"], object), Y), ("x",)),
        (lambda: fit_ar1(Sample(X, Y, X)), ("weights",)),
        (lambda: fit_deming(Sample(X, Y, clusters="aabb")), ("clusters",)),
        (lambda: Options(confidence=95), ("confidence",)),
        (lambda: Options(covariance="hc4"), ("covariance",)),
        (lambda: Options(covariance="newey_west", lags=-1), ("lags",)),
        (lambda: predict(MODEL, [1], confidence=0), ("confidence",)),
        (lambda: predict(MODEL, [np.nan]), ("x", 0)),
        (lambda: bootstrap(Sample(X, Y), confidence=95), ("confidence",)),
        (lambda: bootstrap(Sample(X, Y), replications=0), ("replications",)),
        (lambda: describe(Sample(X, Y), [50]), ("probabilities",)),
    ],
)
def test_bad_input_is_refused_by_name(call, place):
    with pytest.raises(Refusal) as refused:
        call()
    assert refused.value.faults[0][0] == place


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (fit_ar1, "at", np.array([1.0, 2.0])),
        (fit_ar1, "at_times", DATES[:1]),
        (fit_ar1, "at_y", [0]),
        (fit_ar1, "covariance", "newey_west"),
        (fit_deming, "at", np.array([1.0, 2.0])),
        (fit_deming, "at_times", DATES[:1]),
        (fit_deming, "at_y", [0]),
        (fit_deming, "covariance", "classical"),
        (fit_deming, "intercept", False),
        (fit_deming, "ordered", True),
    ],
)
def test_an_option_that_a_method_would_ignore_is_refused(method, name, value):
    with pytest.raises(Refusal) as refused:
        method(Sample(X, Y), Options(**{name: value}))
    assert (refused.value.code, refused.value.faults[0][0]) == ("invalid_request", (name,))


@pytest.mark.parametrize("method", [fit_ar1, fit_deming])
def test_the_options_that_a_method_honours_are_taken(method):
    options = Options(
        confidence=0.9, null_slope=1, null_intercept=1, alternative="less", per_row=False
    )
    assert method(Sample(range(8), [1, 3, 4, 4, 5, 8, 8, 9]), options).n == 8


def test_a_fit_is_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        MODEL.slope = 0


@pytest.mark.parametrize("large", [1e6, 2147483647, 1e12])
@pytest.mark.parametrize("weights", [None, [0.3, 1.1, 2.9, 7, 1, 2]])
def test_the_other_rows_keep_their_digits_beside_a_large_value(large, weights):
    x, y = [0, 0, 0, 1, 1, 1], [1.1, 2.3, 3.7, 5, 6, large]
    result, exact = fit(Sample(x, y, weights)), exact_fit(x, y, weights)
    assert result.coefficients.intercept.estimate == close(exact["intercept"], 1e-14)
    assert list(result.residuals) == close(list(exact["residuals"]), 1e-13)
    assert predict(result.model, [0]).predicted[0] == close(exact["intercept"], 1e-14)


@pytest.mark.parametrize("method", [fit, bootstrap])
@pytest.mark.parametrize("fill", [1e20, 9.99e37, -3.4e38])
@pytest.mark.parametrize("rows", [[5], [1, 4]])
def test_a_fill_value_is_refused_by_row(method, fill, rows):
    y = np.array([1.0, 2, 3, 5, 6, 7])
    y[rows] = fill
    with pytest.raises(Refusal) as refused:
        method(Sample([0, 0, 0, 1, 1, 1], y))
    assert refused.value.code == "insufficient_precision"
    assert [place for place, _ in refused.value.faults] == [("y", row) for row in rows]


@pytest.mark.parametrize("y", [2.0 ** np.arange(90), np.sin(np.arange(90) * np.pi / 2)])
def test_a_wide_range_or_rounded_zeros_are_not_fill_values(y):
    x = np.arange(90)
    assert fit(Sample(x, y)).coefficients.slope.estimate == close(exact_fit(x, y)["slope"], 1e-14)


def test_in_small_units_a_large_value_leaves_the_bootstraps_near_limit_right():
    readings = np.array([1.1, 1.9, 3.2, 3.9, 5.1, 6.2, 6.8, 8.1, 9, 9.9, 11.2])
    mild, huge = (
        bootstrap(
            Sample(range(12), [*(unit * readings), last]), seed=1, interval="bca", ordered=False
        ).coefficients.slope.ci_lower
        for unit, last in ((1, 1e4), (1e-9, 9.99e9))
    )
    assert huge == close(1e-9 * mild, 1e-3)
    with pytest.raises(Refusal, match="Row 11"):
        fit(Sample(range(12), [*(1e-30 * readings), -9999]))
