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
