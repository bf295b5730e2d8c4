"""Bodies of many short values, which are read and fitted in pieces."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

from regline.api.schemas.lists import as_labels
from regline.formats.json import pieces
from regline.formats.tables import splitting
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
        ("", 400, "truncated"),
        (",}", 400, "trailing comma"),
        ("".join(f',"a{i}":1' for i in range(99)) + "}", 422, "over 100 fields"),
    ],
    ids=["a field twice", "cut short", "a stray comma", "many fields"],
)
def test_what_is_wrong_with_the_body_is_said(post, body, end, status, words):
    assert words in post("/v1/fit", body[:-1] + end, status)["detail"]


@pytest.mark.parametrize("size", [0, 3, 10])
def test_no_list_is_cut_inside_an_item(monkeypatch, size):
    monkeypatch.setattr(pieces, "PIECE_BYTES", size)
    items = [",", '",', "a\\", '","', "],", [1, [2, "],"]], {"a": {"b": 1}, "c": "},"}, None, 1] * 5
    fields = pieces.decode(compact(items=items).encode(), lambda _: None)
    assert [item for batch in fields["items"].batches() for item in batch] == items


def test_many_labels_are_numbered_as_few_are():
    given = np.random.default_rng(0).integers(60_000, size=150_000).tolist()
    given[::7], given[-3] = map(str, given[::7]), ""
    found = as_labels((given[i : i + 4096] for i in range(0, len(given), 4096)), "clusters")
    assert list(found.keys) == list(dict.fromkeys(map(str, given)))
    assert np.array(list(found.keys))[found.codes].tolist() == list(map(str, given))
    assert found.keys[found.blank] == ""


def test_a_byte_order_mark_within_a_file_is_no_part_of_a_number_wherever_it_is_cut(post):
    lines = ["1,2", "2,5", "3,4", "4,9"] * 50_000
    first_cut = splitting._DENSE_PIECE // len("1,2\n")
    for row in range(first_cut - 1, first_cut + 3):
        marked = [*lines[:row], "\ufeff1,2", *lines[row:]]
        assert post("/v1/fit/csv", "\n".join(["x,y", *marked]), 422)["line"] == row + 2
