"""Tables in and out."""

import gzip
import io
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest

from tests.oracles import close
from tests.service import ROOT

DISKS = pl.read_csv(ROOT / "examples" / "disks.csv", try_parse_dates=True)
FORMATS = {
    "csv": (pl.DataFrame.write_csv, lambda body: pl.read_csv(body, try_parse_dates=True)),
    "parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
    "arrow": (pl.DataFrame.write_ipc, pl.read_ipc),
}
XY = "x=time&y=used"


def written(frame, kind="arrow"):
    FORMATS[kind][0](frame, file := io.BytesIO())
    return file.getvalue()


def ask(post, path, frame):
    return pl.read_ipc(post(path, written(frame)).content)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_table_of_fits_has_the_numbers_of_the_json_route(post, kind, pack):
    query = f"{XY}&groups=host&at_y=90&at_times=2026-04-01&reference=web-1"
    table = FORMATS[kind][1](post(f"/v1/table/fits?{query}", pack(written(DISKS, kind))).content)
    times = [each.isoformat() for each in DISKS["time"]]
    body = {"times": times, "y": DISKS["used"].to_list(), "groups": DISKS["host"].to_list()}
    asked = {"at_y": [90], "at_times": ["2026-04-01"], "reference": "web-1"}
    groups = post("/v1/fit/groups", body | asked)["groups"]
    for row, group in zip(table.to_dicts(), groups, strict=True):
        fit = group["fit"]
        assert (row["group"], row["n"], row["warnings"]) == (group["key"], 21, "extrapolation")
        assert row["slope_ci_lower"] == fit["coefficients"]["slope"]["ci_lower"]
        assert row["pi_upper_at_2026-04-01"] == fit["prediction"]["pi_upper"][0]
        assert f"{row['time_at_y_90']:%FT%T.%fZ}" == fit["calibration"]["estimates"][0]["time"]
        assert row["slope_difference"] == (group["slope_difference"] or {}).get("estimate")


@pytest.mark.parametrize("dtype", [pl.Int16, pl.Date, pl.String])
def test_group_keys_keep_their_type_so_that_they_join(post, dtype):
    frame = DISKS.with_columns(pl.col("host").rank("dense").cast(pl.Int32).cast(dtype))
    fits = ask(post, f"/v1/table/fits?{XY}&groups=host", frame)
    assert len(frame.join(fits, left_on="host", right_on="group")) == len(frame)


def test_a_failed_group_has_its_code_and_no_numbers_and_a_null_label_makes_none(post):
    frame = pl.DataFrame(
        {"g": ["a", "a", None, "b", "a"], "x": [1, 2, 3, 4, 5], "y": [1, 3, 9, 2, 4]}
    )
    query = "x=x&y=y&groups=g&missing=drop"
    fits = ask(post, f"/v1/table/fits?{query}", frame)
    assert fits.select("group", "n", "error").rows() == [
        ("a", 3, None),
        ("b", 1, "too_few_observations"),
    ]
    assert fits["slope"].to_list() == [close(17 / 26, 1e-15), None]
    rows = ask(post, f"/v1/table/rows?{query}", frame)
    assert rows["predicted"].is_null().to_list() == [False, False, True, True, False]


def test_without_groups_there_is_one_fit_and_a_row_for_each_row(post):
    shuffled = DISKS.sample(fraction=1, shuffle=True, seed=0)
    fit = post(f"/v1/fit/csv?{XY}&at_y=70,80", written(shuffled))
    (row,) = ask(post, f"/v1/table/fits?{XY}&at_y=70,80", shuffled).to_dicts()
    assert (row["group"], row["n"]) == (None, 63)
    assert row["x_at_y_80"] == fit["calibration"]["estimates"][1]["x"]
    rows = ask(post, f"/v1/table/rows?{XY}", shuffled)
    assert rows["residual"].to_list() == fit["residuals"]
    np.testing.assert_allclose(rows["predicted"] + rows["residual"], shuffled["used"])


def test_a_refusal_of_a_value_names_the_files_own_line(post):
    problem = post("/v1/fit/csv?y_transform=log", "Notes\n\nx,y\n1,2\n2,0\n3,4\n", 422)
    assert (problem["code"], problem["line"]) == ("out_of_range", 5)
    assert problem["detail"].startswith('line 5, column "y"')


def test_a_dated_sample_carries_its_unit_to_the_other_routes(post):
    sample = post(f"/v1/sample/csv?{XY}&time_unit=week&y_transform=log", written(DISKS, "csv"))
    assert (sample["time_unit"], sample["y_transform"]) == ("week", "log")
    direct = post(f"/v1/fit/csv?{XY}&time_unit=week&y_transform=log", written(DISKS, "csv"))
    assert post("/v1/fit", sample)["statistics"] == close(direct["statistics"], 1e-9)


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_file_cut_short_is_refused(post, kind):
    assert kind in post(f"/v1/fit/csv?{XY}", written(DISKS, kind)[:-40], 422)["detail"].lower()


def test_a_reference_that_failed_is_a_warning_in_each_row(post):
    table = post(
        "/v1/table/fits?x=x&y=y&groups=g&reference=b", "x,y,g\n1,2,a\n2,4.5,a\n3,5,a\n4,1,b"
    )
    assert pl.read_csv(table.content)["warnings"].to_list() == ["undefined", None]


def test_a_question_that_the_rows_would_not_answer_is_refused(post):
    problem = post(f"/v1/table/rows?{XY}&at=1", written(DISKS), 422)
    assert problem["errors"][0]["pointer"] == "/at"


def test_a_row_of_nulls_that_polars_wrote_keeps_its_place(post):
    frame = pl.DataFrame({"g": ["a", None, "a", "a"], "x": [1, None, 2, 3], "y": [2, None, 4, 7]})
    rows = post("/v1/table/rows?groups=g&format=arrow", written(frame, "csv"))
    expected = [close(11 / 6, 1e-14), None, close(13 / 3, 1e-14), close(41 / 6, 1e-14)]
    assert pl.read_ipc(rows.content)["predicted"].to_list() == expected
    sample = post("/v1/sample/csv?x=x&y=y", written(frame, "csv"))
    assert post("/v1/fit", sample)["predicted"] == expected


def test_a_cure_is_a_query_however_many_lines_it_leaves_out(post):
    text = "x,y\n" + "".join(f"{i},{i * i}\n{i},{i}\n{i},7o\n" for i in range(40))
    cure = post("/v1/fit/csv", text, 422)["cures"][0]
    assert cure["label"] == "Leave out lines 4, 7, 10, 13, 16 and 35 more"
    assert post(f"/v1/fit/csv?{urlencode(cure['query'])}", text)["n"] == 80


def test_typed_values_come_back_as_a_sample_of_one_row(post):
    text = "Tag;Wert\n13.01.1970;1.200,5\n14.01.1970;900\n"
    sample = post("/v1/sample/csv?x_cell=03.02.1970&y_cell=3.500", text)
    assert (sample["x"], sample["y"], sample["time_unit"]) == ([33], [3500], "day")


def test_a_listing_gives_each_columns_kind_and_counts_its_labels(post):
    for kind in FORMATS:
        listed = post("/v1/columns/csv", written(DISKS.select("host", "time", "used"), kind))
        assert listed["kinds"] == ["label", "date", "number"]
        assert listed["distinct"] == [3, None, None]
