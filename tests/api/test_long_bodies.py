"""Bodies of many short values, which a helper reads."""

import json
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.hungry import CASES, HUNGRIER
from benchmarks.stress import growth
from tests.oracles import close

N = 1_200_000
X, Y = np.random.default_rng(0).integers(1, 10, (2, N))


def compact(**fields):
    return json.dumps(fields, separators=(",", ":"), default=np.ndarray.tolist)


@pytest.fixture(scope="module")
def body():
    return compact(x=X, y=Y, per_row=False)


@pytest.fixture(scope="module")
def file():
    return pl.DataFrame({"x": X, "y": Y}).write_csv()


def test_json_and_a_file_give_scipys_line(post, body, file):
    expected = stats.linregress(X, Y)
    for fit in (post("/v1/fit", body), post("/v1/fit/csv?per_row=false", file)):
        slope = fit["coefficients"]["slope"]
        assert fit["n"] == N
        assert slope["estimate"] == close(expected.slope, 1e-9)
        assert slope["classical_std_error"] == close(expected.stderr, 1e-12)


def test_a_bad_cell_is_named_by_its_line_in_the_whole_file(post, file):
    detail = post("/v1/fit/csv", f"{file}\n\n1,z\n2,3\n", 422)["detail"]
    assert detail.startswith(f'line {N + 4}, column "y": "z"')


@pytest.mark.parametrize("bad", ["NaN", "-Infinity", "true", '"1"', "[1]"])
def test_a_bad_value_is_named_by_its_place_in_the_whole_list(post, body, bad):
    problem = post("/v1/fit", body.replace('],"y"', f',{bad}],"y"'), 422)
    assert [each["pointer"] for each in problem["errors"]] == [f"/x/{N}"]


@pytest.mark.parametrize(
    ("end", "status", "words"),
    [
        (',"x":[1]}', 400, 'duplicate key "x"'),
        ("", 400, "EOF"),
        (",}", 400, "trailing comma"),
        ("".join(f',"a{i}":1' for i in range(99)) + "}", 422, "no such field"),
    ],
    ids=["a field twice", "cut short", "a stray comma", "many fields"],
)
def test_what_is_wrong_with_the_body_is_said(post, body, end, status, words):
    assert words in post("/v1/fit", body[:-1] + end, status)["detail"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    "name",
    [
        "fit, a cluster a row",
        "fit, a number, then objects",
        "fit/groups, all failing, at",
        "table/rows, CSV",
    ],
)
def test_the_reservation_covers_the_peak(name):
    path, make = HUNGRIER.get(name) or CASES[name]
    _, _, taken, reserved = growth(path, make(500_000))
    assert 0 < taken <= reserved
