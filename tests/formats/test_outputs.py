from xml.etree import ElementTree

import numpy as np
import pytest

from tests.oracles import CALIFORNIA, R
from tests.service import ROOT

CSV = (ROOT / "examples" / "california.csv").read_bytes()
KINDS = ["fit", "residuals", "qq", "influence"]


def texts(reply):
    return [node.text for node in ElementTree.fromstring(reply.content).findall(".//{*}text")]


def test_a_file_gives_the_fit_of_its_sample(post):
    query = "x=RATIO&y=score&weights=students&clusters=county"
    sample = post(f"/v1/sample/csv?{query}", CSV)
    assert set(sample) == {"x", "y", "x_name", "y_name", "weights", "clusters"}
    assert (sample["x"], sample["y"]) == (CALIFORNIA["x"], CALIFORNIA["y"])
    fit = post(f"/v1/fit/csv?{query}&intercept=false&confidence=0.9", CSV)
    assert fit == post("/v1/fit", sample | {"intercept": False, "confidence": 0.9})
    assert post("/v1/columns/csv", CSV)["numeric"] == ["students", "ratio", "score"]


def test_a_row_without_its_label_is_dropped_like_any_incomplete_row(post):
    sample = post("/v1/sample/csv?groups=g&missing=drop", "g,x,y\na,1,2\n,2,3\na,3,7\n")
    assert post("/v1/fit/groups", sample)["predicted"] == [2, None, 7]


def test_the_report_speaks_in_the_users_names(post):
    report = " ".join(post("/v1/report", CALIFORNIA).text.split())
    assert "ratio -2.27981 0.524359 -4.348 114 2.73e-05 -3.31282 -1.2468" in report
    assert "Where ratio is one unit higher, score is on average 2.28 lower" in report
    assert "ratio = 0 lies outside the data" in report


def test_a_name_cannot_act_on_a_terminal(post):
    report = post("/v1/report", CALIFORNIA | {"x_name": "a\x1b[2J\nb"}).text
    assert "a?[2J b" in report
    assert "\x1b" not in report


@pytest.mark.parametrize("kind", KINDS)
def test_plots_mark_the_stray_row_and_repeat_exactly(post, kind):
    first, second = (post(f"/v1/plot?kind={kind}", R["anscombe"][2]) for _ in range(2))
    assert "row 2" in texts(first)
    assert first.content == second.content
    assert post(f"/v1/plot?kind={kind}&format=PNG", R["anscombe"][3]).content.startswith(b"\x89PNG")


def test_names_are_drawn_as_text(post):
    name = "<b>a</b> & $x^$"
    assert name + "?" in texts(post("/v1/plot", CALIFORNIA | {"x_name": name + "\x00"}))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "body",
    [
        {"x": [1, 2], "y": [1, 3]},
        {"x": [1, 2, 3], "y": [0, 0, 0]},
        {"x": [2, 2, 2], "y": [1, 3, 4], "intercept": False, "weights": [1, 2, 0]},
        {"x": [1.79e15 + i for i in range(4)], "y": [1e-50, 3e-50, 2e-50, 5e-50]},
    ],
)
def test_degenerate_samples_are_drawn(post, kind, body):
    assert texts(post(f"/v1/plot?kind={kind}", body))


def test_a_crowd_of_points_makes_a_small_file_that_keeps_its_outlier(post):
    x, y = np.random.default_rng(0).uniform(size=(2, 200_000))
    y[123] = 3
    reply = post("/v1/plot", {"x": x.tolist(), "y": y.tolist()})
    assert len(reply.content) < 1_000_000
    assert "row 123" in texts(reply)


def report(post, body):
    return " ".join(post("/v1/report", body).text.split())


FUNNEL = {"x": list(range(80)), "y": [i * (-1) ** i for i in range(80)]}
GROWTH = {"x": [0, 1, 2, 3, 4, 5], "y": [1, 2.02, 3.96, 8.1, 15.8, 32.1], "y_transform": "log"}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"x": [1, 2, 3], "y": [1, 4, 5.8], "time_unit": "day"}, "y rises 2.4 a day (95% interval"),
        (GROWTH | {"time_unit": "year"}, "doubles every 1 years (95% interval"),
        (
            GROWTH | {"x": [1, 2, 4, 8, 16, 32], "x_transform": "log"},
            "1% more x goes with 0.999% more y",
        ),
        (CALIFORNIA | {"covariance": "classical"}, "allow for neither unequal"),
        (CALIFORNIA | {"clusters": [i % 9 for i in range(420)]}, "correlated within a cluster"),
        (CALIFORNIA | {"null_slope": -1, "alternative": "less"}, "whether the slope is below -1"),
        (GROWTH | {"x": [i / 1440 for i in range(6)], "time_unit": "day"}, "rises 99.8% a minute"),
        (CALIFORNIA, "classical F"),
        (R["fits"]["huron"]["sample"], "stretches"),
        (R["resistant"]["stars"]["sample"], "has a slope of 2.253 against -0.4133"),
        (R["resistant"]["stars"]["sample"], "Lack of fit"),
        (FUNNEL | {"covariance": "hc3"}, "too narrow where the scatter is wide"),
        (GROWTH | {"time_unit": "year", "y_transform": "log10"}, "doubles every 1 years"),
        (GROWTH | {"x": [1, 2, 4, 8, 16, 32], "x_transform": "log10"}, "goes with 0.999% more y"),
        (FUNNEL, "The limits for a new value follow it"),
        (CALIFORNIA, "residual (SSR) 144315 418 345.252"),
        (CALIFORNIA, "believe the slope's"),
        ({"x": [1, 2, 3, 4, 5], "y": [1, 5, 2, 8, 3], "at_y": [900]}, "any value except -"),
        ({"x": [0] * 99 + [1] * 9, "y": [1, 0, 0] * 33 + [0] * 9}, "errors for rare events"),
    ],
)
def test_the_report_says_what_the_data_say(post, body, words):
    assert words in report(post, body)


def test_the_report_does_not_advise_an_option_that_is_on(post):
    series = R["fits"]["huron"]["sample"]
    assert "newey_west" not in report(post, series | {"covariance": "newey_west"})
    assert '"ordered": true' not in report(post, series)
    assert '"ordered"' not in report(post, series | {"ordered": False})


def test_plots_have_dates_log_axes_and_the_resistant_line(post):
    dated = texts(post("/v1/plot", GROWTH | {"x": list(range(56, 62)), "time_unit": "year"}))
    assert {"2028", "10", "y (log scale)"} <= set(dated)
    assert "resistant line" not in dated
    assert "resistant line" in texts(post("/v1/plot", R["resistant"]["stars"]["sample"]))


def test_a_table_never_gives_what_two_rays_exclude_as_limits(post):
    body = "x,y\n1,1\n2,5\n3,2\n4,8\n5,3\n"
    expected = post("/v1/fit/csv?at_y=900", body)["calibration"]["estimates"][0]
    row = dict(
        zip(
            *(line.split(",") for line in post("/v1/table/fits?at_y=900", body).text.splitlines()),
            strict=True,
        )
    )
    assert (row["kind_at_y_900"], row["lower_at_y_900"], row["upper_at_y_900"]) == (
        "two_rays",
        "",
        "",
    )
    assert float(row["excluded_upper_at_y_900"]) == expected["upper"]
