import numpy as np
import pytest

from regline import estimation

Y = [61.2, 62.9, 65.4, 66.1, 68.8, 70.3, 73.0, 73.9]
LINE = {"x": list(range(8)), "y": Y}
DAYS = {"times": [f"2026-03-0{day}" for day in range(1, 9)], "y": Y}


def test_every_option_reaches_the_library(post):
    asked = {"at": [9], "at_y": [90], "period": 2, "confidence": 0.8}
    (found,) = post("/v1/forecast", LINE | asked | {"y_transform": "log"})["series"]
    sample = estimation.Sample(LINE["x"], Y, y_transform="log")
    (expected,) = estimation.forecast(sample, **asked).series
    assert found["forecast"]["upper"] == pytest.approx(expected.forecast.upper, rel=1e-12)
    assert found["reaches"][0]["lower"] == pytest.approx(expected.reaches[0].lower, rel=1e-12)
    assert (found["key"], found["reaches"][0]["time"]) == (None, None)


def test_groups_have_their_own_nulls_and_errors(post):
    body = {
        "times": DAYS["times"] + DAYS["times"][:5] + ["2026-04-01"],
        "y": Y + [5] * 6,
        "groups": ["filling"] * 8 + ["idle"] * 5 + ["new"],
        "at_times": ["2026-03-06", "2026-03-09"],
        "at_y": [90],
    }
    filling, idle, new = post("/v1/forecast", body)["series"]
    assert filling["forecast"]["predicted"] == [None, pytest.approx(76, abs=0.5)]
    assert filling["reaches"][0]["time"].startswith("2026-03-16")
    assert idle["forecast"] == {"predicted": [5, 5], "lower": [None] * 2, "upper": [None] * 2}
    assert [warning["code"] for warning in idle["warnings"]] == ["constant_y", "not_reached"]
    assert new["error"]["code"] == "too_few_observations"


@pytest.mark.parametrize(
    ("body", "pointer"),
    [
        (LINE | {"at": [8, 3]}, "/at/1"),
        (DAYS | {"at_times": ["2026-03-07"]}, "/at_times/0"),
        (LINE | {"period": 30}, "/period"),
        (LINE | {"groups": ["a"]}, "/groups"),
        (LINE | {"y": [None, *Y[1:]]}, "/y/0"),
    ],
)
def test_a_refusal_points_at_its_cause(post, body, pointer):
    assert post("/v1/forecast", body, 422)["errors"][0]["pointer"] == pointer


def test_an_ar1_fit_takes_the_classical_covariance(post):
    body = {"x": list(range(20)), "y": np.sin(np.arange(20)).tolist()}
    default, classical = (
        post("/v1/fit/ar1", body | more)["coefficients"]["slope"]
        for more in ({}, {"covariance": "classical"})
    )
    assert default["std_error"] > classical["std_error"] == default["classical_std_error"]
    refused = post("/v1/fit/ar1", body | {"covariance": "hc1"}, 422)
    assert refused["errors"][0]["pointer"] == "/covariance"
