"""Plots of groups and forecasts, and the analysis that carries them to the page."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.service import ROOT

DISKS = (ROOT / "examples" / "disks.csv").read_text()
NOTED = "# A note\nx,y\n1,2.1\n2,3.9\n\n3,6.2\n4,7.8\n5,40\n6,12.1\n7,13.8\n8,16.2\n9,18.1\n"
DAYS = {"times": [f"2026-03-{day:02}" for day in range(1, 9)], "y": [1, 3, 4, 4, 7, 8, 8, 11]}


def texts(svg):
    return [node.text.strip() for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def lines(svg):
    """The points of each fitted or forecast line, which alone are so wide."""
    paths = ElementTree.fromstring(svg).findall(".//{*}g[@id='axes_1']//{*}path")
    wide = (path.get("d") for path in paths if "stroke-width: 1.8" in path.get("style", ""))
    return [np.array(re.findall(r"[\d.]+", each), float).reshape(-1, 2) for each in wide]


def test_an_analysis_is_what_the_other_routes_give(post):
    schools, query = (ROOT / "examples" / "california.csv").read_text(), "x=ratio&y=score"
    found = post(f"/v1/analysis/csv?{query}&groups=county&covariance=hc1", schools)
    sample = post(f"/v1/sample/csv?{query}&groups=county", schools) | {"per_row": False}
    grouped = post("/v1/fit/groups", sample | {"covariance": "hc1"})
    assert (found["groups"], found["common_slope"]) == (grouped["groups"], grouped["common_slope"])
    assert found["fit"] == post(f"/v1/fit/csv?{query}&covariance=hc1&per_row=false", schools)
    assert found["plot"] is None


def test_an_analysis_finds_a_stray_row_and_its_line(post):
    found = post("/v1/analysis/csv?kind=fit", NOTED)
    assert found["diagnosis"]["assumptions"]["no_large_outliers"]["rows"] == [4]
    assert found["line_runs"] == [{"row": 0, "line": 3}, {"row": 2, "line": 6}]
    assert found["plot"] == post("/v1/plot", post("/v1/sample/csv", NOTED)).text
    assert 'id="row-4"' in found["plot"]
    assert found["finding"].startswith("Where x is one unit higher")


def test_each_group_has_its_own_line_and_a_bad_one_has_none(post):
    rows = ["_up,1,1", "_up,2,3", "_up,3,4", "one,2,2", "$down$,4,9", "$down$,5,7", "$down$,6,6"]
    svg = post("/v1/analysis/csv?groups=g&kind=fit", "\n".join(["g,x,y", *rows]))["plot"]
    up, down = lines(svg)
    assert up[-1, 0] < down[0, 0]
    assert up[0, 1] > up[-1, 1] > down[-1, 1] > down[0, 1]  # an SVG's y runs down the page
    assert {"_up", "$down$"} <= set(texts(svg))


def test_an_analysis_takes_few_groups(post):
    table = "g,x,y\n" + "".join(f"g{i % 101},{i},{i % 7}\n" for i in range(404))
    assert post("/v1/analysis/csv?groups=g", table, 422)["errors"][0]["pointer"] == "/groups"


def test_each_forecast_starts_at_its_own_last_reading(post):
    early = re.sub(r"db-1,2026-03-[12].*\n", "", DISKS)
    svg = post("/v1/analysis/csv?x=time&y=used&groups=host&kind=forecast", early)["plot"]
    first, second, third = lines(svg)
    assert first[0, 0] < second[0, 0] == third[0, 0]
    assert first[-1, 0] == second[-1, 0]
    assert svg.count('id="FillBetweenPolyCollection') == 3


def test_a_forecast_runs_to_the_last_time_asked(post):
    near, far = (
        texts(post("/v1/plot?kind=forecast", DAYS | asked).text)
        for asked in ({}, {"at_times": ["2026-08-15"], "at_y": [90]})
    )
    assert "Jul" in far
    assert "Jul" not in near
    assert post("/v1/plot?kind=forecast", DAYS | {"weights": [1] * 8}, 422)


@pytest.mark.parametrize(
    ("table", "label"),
    [
        ("t,y\n2026-03-01,1\n2026-03-05,3\n2026-03-09,4\n", "t, from 2026-03-01 UTC"),
        ("n,due\n1,2026-03-01\n2,2026-03-05\n3,2026-03-12\n", "due, from 2026-03-01 UTC"),
        ("t,y\n09:00,1\n10:00,3\n11:30,4\n", "t"),
    ],
)
def test_an_axis_of_times_has_their_date_in_its_label(post, table, label):
    shown = texts(post("/v1/analysis/csv?kind=fit", table)["plot"])
    assert label in shown
    assert not [text for text in shown if re.match(r"\d{4}-[A-Z]", text)]


def test_a_curable_fault_holds_its_cause_without_the_advice(post):
    problem = post("/v1/analysis/csv", "x,y\n1,2\n2,\n3,5\n", 422)
    assert problem["errors"][0]["detail"] == 'line 3, column "y": "" is a missing value.'
    assert "missing=drop" in problem["detail"]
