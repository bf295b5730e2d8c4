from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from regline.estimation.calibration import calibrate
from regline.estimation.core.covariance import Covariance
from regline.estimation.methods.fit import fit
from regline.estimation.options import Options
from regline.estimation.prediction import predict
from regline.estimation.sample import Sample
from tests.oracles import R, close, exact_fit, hard_samples


@pytest.mark.parametrize("name", R["fits"])
def test_prediction_intervals_match_r(name):
    rows = dict(R["fits"][name]["sample"])
    options = Options(rows.pop("intercept", True), Covariance.CLASSICAL)
    result = predict(fit(Sample(**rows), options).model, [10, 30], weights=[2, 0.5])
    for limit, expected in R["fits"][name]["prediction"].items():
        assert list(getattr(result, limit)) == close(expected, 1e-10)


def test_a_prediction_among_timestamps_is_the_intercept_measured_from_there():
    x, y = hard_samples(0)["microseconds since 1970"]
    at = x[0] + 200
    exact = exact_fit(x - at, y)
    result = predict(fit(Sample(x, y), Options(ordered=False)).model, [at], changes=[-2])
    assert result.predicted[0] == close(exact["intercept"], 1e-15)
    assert result.std_error[0] == close(exact["intercept_std_error"], 1e-13)
    assert result.effects[0].std_error == close(2 * exact["slope_std_error"], 1e-13)
    assert [(w.code, w.rows) for w in result.warnings] == [("extrapolation", [0])]


def test_a_weighted_model_needs_weights_for_a_new_observation():
    model = fit(Sample(**R["fits"]["weighted"]["sample"])).model
    prediction, calibration = predict(model, [10]), calibrate(model, [40])
    assert (prediction.pi_lower, calibration.estimates[0].kind) == (None, None)
    assert prediction.warnings[0].code == calibration.warnings[0].code == "weights_needed"


@pytest.mark.parametrize("unit", [1, 1e-45, 1e45])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("y", "observed", "kind"),
    [
        ([1.1, 1.9, 3.2, 3.9, 5.1], 2.5, "bounded"),
        ([1, 5, 2, 8, 3], 100, "two_rays"),
        ([1, 5, 2, 8, 3], 4, "unbounded"),
    ],
)
def test_calibration_is_the_set_whose_prediction_interval_holds_y(y, observed, kind, sign, unit):
    model = fit(
        Sample(sign * np.arange(1, 6) / unit, np.multiply(y, unit)), Options(covariance="hc3")
    ).model
    estimate = calibrate(model, [observed * unit], weights=[3]).estimates[0]
    assert estimate.kind == kind
    assert predict(model, [estimate.x]).predicted[0] == close(observed * unit, 1e-14)

    grid = np.linspace(-300, 300, 60_001) / unit
    band = predict(model, grid, weights=np.full(len(grid), 3))
    holds = (band.pi_lower <= observed * unit) & (observed * unit <= band.pi_upper)
    between = (estimate.lower <= grid) & (grid <= estimate.upper)
    assert (holds == (between if kind == "bounded" else ~between)).all()


@pytest.mark.parametrize("far", [1e3, 1e12])
def test_a_far_row_costs_predictions_near_the_others_no_digits(far):
    x, y = np.array([1, 2, 3, 4, far]), [2.1, 3.9, 6.2, 7.7, 2 * far]
    model, expected = fit(Sample(x, y)).model, exact_fit(x - 1, y)["intercept"]
    assert predict(model, [1]).predicted[0] == close(expected, 1e-14)
    assert calibrate(model, [expected]).estimates[0].x == close(1, 1e-14)


def test_calibration_limits_keep_their_digits_beside_a_far_row():
    x, y = np.array([1e12, 1, 2, 2, 1, 2, 1]), [3e12, 3, 5, 5, 3, 5, 3]
    result = fit(Sample(x, y), Options(covariance="classical", at_y=[4]))
    found = result.calibration.estimates[0]
    for limit, side in ((found.lower, 1), (found.upper, -1)):
        exact, dx = exact_fit(x - limit, y), x - x.mean()
        variance = exact["ssr"] / 5 * (1 + 1 / 7 + (limit - x.mean()) ** 2 / (dx @ dx))
        height = exact_fit(x - 1, y)["intercept"] + exact["slope"] * (limit - 1)
        assert height + side * stats.t.ppf(0.975, 5) * variance**0.5 == close(4, 1e-9)


def test_a_model_without_ser_says_why_it_has_no_limits_for_a_new_value():
    model = replace(fit(Sample([1, 2, 3, 4], [1, 3, 2, 5])).model, ser=np.nan)
    result = predict(model, [2])
    assert np.isnan(result.pi_lower[0])
    assert [(w.code, w.rows) for w in result.warnings] == [("undefined", [0])]


def test_a_calibration_takes_its_own_level_before_the_models():
    sample = Sample([1, 2, 3, 4, 5, 6], [2.1, 3.9, 6.2, 7.8, 10.1, 12.3])
    asked = calibrate(fit(sample).model, [7], confidence=0.5)
    assert asked == calibrate(fit(sample, Options(confidence=0.5)).model, [7])


def test_a_calibration_asks_for_weights_only_where_it_has_none():
    model = fit(Sample([1, 2, 3, 4, 5], [2.1, 3.9, 6.2, 7.8, 10.1], [1, 2, 3, 2, 1])).model
    assert [each.code for each in calibrate(model, [7]).warnings] == ["weights_needed"]
    assert calibrate(model, [7], weights=[2]).warnings == []
