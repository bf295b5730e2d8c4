import json

import numpy as np
import pytest

from tests.oracles import CALIFORNIA, DATA, close

MODEL = json.loads((DATA / "model_v1.json").read_text())
VERSION_2 = json.loads((DATA / "model_v2.json").read_text())
X, Y = [1, 2, 3, 4, 5, 6], [2.1, 3.9, 6.2, 7.8, 10.1, 12.3]
LINE = {"x": X, "y": Y}
DAYS = {"times": ["2026-02-26", "2026-02-27T10:00:00+01:00", "2026-03-01"], "y": [1, 2, 4]}


def test_california(post):
    fit = post("/v1/fit", CALIFORNIA)
    statistics = fit["statistics"]
    assert fit["equation"] == "score = 698.933 - 2.27981 * ratio"
    found = [statistics[name] for name in ("r_squared", "ser", "correlation", "rmse")]
    assert found == pytest.approx([0.051, 18.581, -0.226, 18.537], abs=0.0005)
    assert fit["warnings"] == []


@pytest.mark.parametrize("n", [6, 40_000])
def test_every_form_gives_one_answer_whether_small_or_heavy(post, n):
    x, y = np.random.default_rng(0).normal(size=(2, n)).tolist()
    fit = post("/v1/fit", {"x": x, "y": y})
    assert np.add(fit["predicted"], fit["residuals"]) == pytest.approx(y)
    assert fit["coefficients"]["slope"]["estimate"] == close(np.polyfit(x, y, 1)[0], 1e-10)
    rows = list(zip(x, y, strict=True))
    assert post("/v1/fit", {"pairs": rows, "x": None}) == fit
    assert post("/v1/fit", {"points": [{"x": a, "y": b} for a, b in rows]}) == fit


def test_options_take_any_case_and_whole_floats(post):
    fit = post("/v1/fit", LINE | {"covariance": "Newey_West", "lags": 2.0, "per_row": False})
    assert fit["inference"] == {
        "covariance": "newey_west",
        "df": 4,
        "confidence": 0.95,
        "lags": 2,
        "parts": None,
        "part_count": None,
        "ordered": True,
        "widened_for": None,
        "null_slope": 0,
        "null_intercept": 0,
        "alternative": "two_sided",
    }
    assert fit["predicted"] is None


def test_clusters_are_the_parts_and_integers_are_their_digits(post):
    clustered = LINE | {"clusters": [1, "1", 2, "b", "2", "b"]}
    fit = post("/v1/fit", clustered | {"covariance": None})
    assert [fit["inference"][name] for name in ("parts", "part_count")] == ["clusters", 3]
    assert fit["warnings"] == []
    fit = post("/v1/fit", clustered | {"covariance": "cluster"})
    assert (fit["inference"]["covariance"], fit["inference"]["df"]) == ("cluster", 2)
    assert [warning["code"] for warning in fit["warnings"]] == ["few_clusters"]


def test_a_stored_version_1_model_still_predicts_as_a_new_fit_does(post):
    at = [20, 22, 40]
    stored = post("/v1/predict", {"model": MODEL, "x": at})
    fresh = post("/v1/fit", CALIFORNIA | {"at": at, "covariance": "hc3"})["prediction"]
    assert stored["predicted"] == close(
        [653.3367864740994, 648.7771701938101, 607.740623671], 1e-11
    )
    for name in ("std_error", "pi_lower", "ci_upper"):
        assert stored[name] == close(fresh[name], 1e-13)
    assert stored["extrapolated"] == [False, False, True]
    assert post("/v1/predict", {"model": MODEL | {"version": 1.0, "df": 418.0}, "x": at}) == stored


def test_a_version_1_model_keeps_its_own_degrees_of_freedom(post):
    """The figures are those of the release that wrote it."""
    effect = post("/v1/predict", {"model": MODEL, "changes": [-2]})["effects"][0]
    assert [effect["ci_lower"], effect["ci_upper"]] == close(
        [2.498199760897289, 6.62103279968136], 1e-14
    )
    found = post("/v1/calibrate", {"model": MODEL, "y": [660]})["estimates"][0]
    assert [found["lower"], found["upper"]] == close(
        [-1.6936759414779772, 34.41070428405755], 1e-12
    )


@pytest.mark.parametrize("frozen", VERSION_2)
def test_a_stored_version_2_model_gives_the_answers_that_it_gave(post, frozen):
    found = post("/v1/predict", frozen["request"])
    for name, expected in frozen["answer"].items():
        assert found[name] == close(expected, 1e-12)


@pytest.mark.parametrize("field", ["y_transform", "adjustment"])
def test_a_version_2_model_that_has_lost_a_field_is_refused(post, field):
    model = {name: v for name, v in VERSION_2[0]["request"]["model"].items() if name != field}
    problem = post("/v1/predict", {"model": model, "x": [1]}, 422)
    assert problem["errors"][0]["pointer"] == f"/model/{field}"


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 4},
        {"slope": None},
        {"slope": "1"},
        {"ser": -1},
        {"df": 0},
        {"x_max": 0},
        {"a": 1},
        {"y_transform": "log"},
    ],
    ids=str,
)
@pytest.mark.parametrize(("path", "field"), [("/v1/predict", "x"), ("/v1/calibrate", "y")])
def test_a_damaged_model_is_refused_by_field(post, path, field, damage):
    problem = post(path, {"model": MODEL | damage, field: [1]}, 422)
    assert problem["errors"][0]["pointer"] == f"/model/{next(iter(damage))}"


@pytest.mark.parametrize(
    ("path", "body", "code", "pointer"),
    [
        ("fit", {"x": X, "y": [1]}, "length_mismatch", "/y"),
        ("fit", {"x": X}, "invalid_request", "/y"),
        ("fit", LINE | {"pairs": []}, "invalid_request", ""),
        ("fit", LINE | {"intercep": False}, "invalid_request", "/intercep"),
        ("fit", LINE | {"a/b": 1}, "invalid_request", "/a~1b"),
        ("fit", LINE | {"intercept": 0}, "invalid_request", "/intercept"),
        ("fit", LINE | {"confidence": 95}, "invalid_request", "/confidence"),
        ("fit", LINE | {"weights": [1, -1, 1, 1, 1, 1]}, "invalid_request", "/weights/1"),
        ("fit", LINE | {"lags": 1}, "invalid_request", "/lags"),
        ("fit", LINE | {"covariance": "newey_west", "lags": 6}, "invalid_request", "/lags"),
        ("fit", LINE | {"covariance": "cluster"}, "invalid_request", "/clusters"),
        ("fit", LINE | {"covariance": "hc1", "clusters": X}, "invalid_request", "/clusters"),
        ("fit", LINE | {"clusters": [1, 2, True, 4, 5, 6]}, "invalid_request", "/clusters/2"),
        ("fit", LINE | {"at": [1, None]}, "invalid_request", "/at/1"),
        ("fit", LINE | {"at": [1, 1e300]}, "out_of_range", "/at/1"),
        ("fit", {"pairs": [[1, 2], [2, None]]}, "missing_value", "/pairs/1/1"),
        ("fit", {"points": [{"x": None, "y": 1}]}, "missing_value", "/points/0/x"),
        ("fit/groups", LINE | {"groups": [1]}, "length_mismatch", "/groups"),
        ("fit/moments", {"partitions": [{"n": 0}, {"n": 2}]}, "invalid_request", "/partitions/1"),
        ("describe", LINE | {"weights": X}, "invalid_request", "/weights"),
        ("predict", {"model": MODEL, "x": [1], "weights": [0]}, "invalid_request", "/weights/0"),
        ("simulate", {"errors": {"df": 5}}, "invalid_request", "/errors/df"),
        (
            "simulate",
            {"errors": {"distribution": "student_t", "df": 2}},
            "invalid_request",
            "/errors/df",
        ),
        ("simulate", {"x": {"distribution": "lognormal", "mean": 0}}, "invalid_request", "/x/mean"),
        ("fit", DAYS | {"times": ["2026-02-27", "2026-02-30", "x"]}, "invalid_request", "/times/1"),
        ("fit", DAYS | {"times": ["2026-02-27", 5, "2026-03-01"]}, "invalid_request", "/times/1"),
        ("fit", DAYS | {"times": ["2026-02-27", None, "2026-03-01"]}, "missing_value", "/times/1"),
        ("fit", DAYS | {"x": [1, 2, 3]}, "invalid_request", "/times"),
        ("fit", DAYS | {"x_transform": "log"}, "invalid_request", "/x_transform"),
        ("fit", DAYS | {"at": [1], "at_times": ["2026-03-01"]}, "invalid_request", "/at_times"),
        ("fit", LINE | {"at_times": ["2026-03-01"]}, "invalid_request", "/at_times"),
        ("fit", LINE | {"x_transform": "log", "at": [1, 0]}, "out_of_range", "/at/1"),
        ("fit", LINE | {"y_transform": "log", "at_y": [-1]}, "out_of_range", "/at_y/0"),
        ("fit", {"pairs": [[1, 2], [2, -3]], "y_transform": "log"}, "out_of_range", "/pairs/1/1"),
        ("fit", LINE | {"variance_power": 2, "weights": X}, "invalid_request", "/variance_power"),
        ("fit", {"x": [1, 0], "y": [1, 2], "variance_power": 2}, "out_of_range", "/x/1"),
        (
            "fit",
            LINE | {"intercept": False, "null_intercept": 1},
            "invalid_request",
            "/null_intercept",
        ),
        (
            "fit",
            LINE | {"covariance": "newey_west", "ordered": False},
            "invalid_request",
            "/ordered",
        ),
        ("fit/groups", LINE, "invalid_request", "/groups"),
        ("fit/groups", LINE | {"groups": X, "reference": "7"}, "invalid_request", "/reference"),
        (
            "fit/groups",
            LINE | {"groups": [1, 1, 1, 2, 2, 2], "clusters": [1, 2, 3, 3, 4, 5], "reference": 1},
            "invalid_request",
            "/clusters/3",
        ),
        ("fit/moments", {"partitions": [], "covariance": "hc3"}, "invalid_request", "/covariance"),
        ("predict", {"model": MODEL, "times": ["2026-03-01"]}, "invalid_request", "/times"),
        ("plot?kind=pie", LINE, "invalid_request", "/kind"),
    ],
)
def test_a_refusal_points_at_its_cause(post, path, body, code, pointer):
    problem = post(f"/v1/{path}", body, 422)
    assert (problem["code"], problem["errors"][0]["pointer"]) == (code, pointer)


def test_an_option_in_the_query_is_not_ignored(post):
    assert "query" in post("/v1/fit?intercept=false", LINE, 422)["detail"]


def test_routing_errors_are_problems(service, post):
    assert post("/v1/nothing", {}, 404)["code"] == "not_found"
    reply = service.client.get("/v1/fit")
    assert (reply.json()["code"], reply.headers["allow"]) == ("method_not_allowed", "POST")


DEGENERATE = {
    "two rows": ([1, 2], [1, 3]),
    "three rows": ([1, 2, 4], [1, 3, 2]),
    "four rows": ([1, 2, 4, 5], [1, 3, 2, 7]),
    "constant y": (X, [0.7] * 6),
    "all zero y": (X, [0] * 6),
    "flat": ([1, 2, 3, 4, 5], [2, 1, 0, 1, 2]),
    "perfect": ([0.1, 0.2, 0.3, 0.4, 0.7], [0.3, 0.6, 0.9, 1.2, 2.1]),
    "binary x": ([0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 0, 1]),
    "a spread that underflows": ([5e-279, -3.4e9], [1.75e16, 1.47e16]),
    "leverage one": ([0, 0, 0, 0, 7], [1.2, 0.7, 1.9, 1.4, 6.3]),
}
NULL_BY_REQUEST = {"lags", "prediction", "df_denominator", "lack_of_fit", "intercept", "error"}
NULL_BY_REQUEST |= {"calibration", "null_intercept", "time", "lower_time", "upper_time"}
NULL_BY_REQUEST |= {"time_unit", "x_transform", "y_transform", "variance_power"}
NULL_BY_REQUEST |= {"scatter", "second_band", "widened_for"}


def nulls(value, name=""):
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in nulls(item, key)}
    if isinstance(value, list):
        return {found for item in value for found in nulls(item, name)}
    return {name} - NULL_BY_REQUEST if value is None else set()


@pytest.mark.parametrize("name", DEGENERATE)
@pytest.mark.parametrize("intercept", [True, False])
def test_degenerate_samples_give_null_only_with_a_reason(service, post, name, intercept):
    rows = dict(zip("xy", DEGENERATE[name], strict=True))
    body = rows | {"intercept": intercept}
    fit = post("/v1/fit", body | {"at": [0, 2]})
    answers = [
        fit,
        post("/v1/describe", rows),
        post("/v1/diagnose", body | {"ordered": True}),
        post("/v1/bootstrap", body | {"seed": 1}),
        post("/v1/predict", {"model": fit["model"], "x": [1], "changes": [1]}),
        post("/v1/predict", {"model": fit["model"], "changes": [1]}),
        post("/v1/calibrate", {"model": fit["model"], "y": [1]}),
    ]
    series = service.client.post("/v1/fit/ar1", json=body).json()
    if series.get("code") != "nonstationary":
        answers.append(post("/v1/fit/ar1", body))
    for answer in answers:
        reasons = [w for w in answer["warnings"] if w["code"] != "extrapolation"]
        assert reasons or not nulls(answer), answer
    assert "nan" not in post("/v1/report", body | {"at": [1]}).text.lower()
    if name in ("perfect", "all zero y"):
        assert not any(answers[2]["tests"].values())
        assert answers[3]["coefficients"]["slope"]["std_error"] is None


def test_a_list_in_a_query_may_be_repeated_or_parted_by_commas(post):
    file = "x,y\n1,2\n2,3\n3,7\n"
    expected = post("/v1/fit", {"x": [1, 2, 3], "y": [2, 3, 7], "at": [10, 20, 30]})["prediction"]
    for query in ("at=10,20,30", "at=10&at=20&at=30", "at=10,20&confidence=0.95&at=30"):
        assert post(f"/v1/fit/csv?{query}", file)["prediction"] == expected
    assert post("/v1/fit/csv?at=1&at=b", file, 422)["errors"][0]["pointer"] == "/at/1"
    assert "sent twice" in post("/v1/fit/csv?x=x&x=y", file, 422)["detail"]
