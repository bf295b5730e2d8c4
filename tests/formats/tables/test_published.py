"""Files as agencies and instruments write them, and the options that settle a doubt."""

import numpy as np
import pytest

from regline.formats.tables import dates, reader
from regline.formats.tables.reading import LineRun, Reading
from tests.formats.tables.helpers import anything, listed, pairs, read, refused

XY = {"x": "x", "y": "y"}


@pytest.mark.parametrize(
    "text",
    [
        "# x    y\n  1    5\n  2    7\n  4    8\n",
        "x,y\ns,mV\n1,5\n# lamp changed\n2,7\n4,8\n\nSource: the office\n",
        '"x"\t"y"\n"1"\t1\t5\n"2"\t2\t7\n"3"\t4\t8\n',
        "Fit  0.5  0.1\n\nStandard Error\n\nData:  y  x\n  5  1\n  7  2\n  8  4\n",
        "    x  y\n01  1  5\n02  2  7\n03  4  8\n",
        "*** Site A ***\n***  by us ***\n*** in May ***\nx  y\n1  5\n2  7\n4  8\n",
        "x\ty\n1\t5\n2\t7\n4\t8\n>>>End<<<\n",
        "x,y\n$1,5%\n$2,7%\n$4,8%\n",
        "Region,2023,2024\nNorth,1,5\nSouth,2,7\nEast,4,8\n",
    ],
)
def test_a_published_layout_needs_no_option(text):
    table = read(text, {"x": "column_2", "y": "column_3"} if "Region" in text else XY)
    assert (list(table.x), list(table.y)) == ([1, 2, 4], [5, 7, 8])


@pytest.mark.parametrize(
    ("text", "option", "value", "y"),
    [
        ("x,y\n1,5\n2,-99.990\n4,8\n", "missing_values", "-99.99", [5, np.nan, 8]),
        ("x,y\n1,5\n2,-9999\n4,8\n", "missing_values", "none", [5, -9999, 8]),
        ("x,y\n20251231,5\n20260101,7\n", "date_format", "none", [5, 7]),
        ("x,y\n991230,5\n991231,7\n000103,8\n", "date_format", "%y%m%d", [5, 7, 8]),
        ("x,y\n2000/01,5\n2001/02,7\n", "date_format", "%Y/%y", [5, 7]),
        ("x,y\n23:50,5\n23:55,7\n00:05,8\n", "date_format", "%H:%M", [5, 7, 8]),
        ("2023,2024\n1,5\n2,7\n", "header", "1", [5, 7]),
        ("x,y\n1,5\n#2,7\n4,8\n", "lines", "2,4-", [5, 8]),
        ("x,y\n3,5\n2,7\n4,8\n1,1\n10,21\n", "lines", "2-", [5, 7, 8, 1, 21]),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(text, option, value, y):
    assert (option,) in dict(refused(text, drop_missing=True).faults)
    np.testing.assert_equal(read(text, drop_missing=True, **{option: value}).y, y)


def test_a_calibration_series_is_not_a_total():
    assert len(read("x,y\n0,0\n25,0.1\n50,0.2\n75,0.3\n150,0.6\n").x) == 5


@pytest.mark.parametrize(
    ("cell", "time"),
    [("2024Q3", "2024-07-01"), ("2026-W01", "2025-12-29"), ("Jul-24", "2024-07-01")],
)
def test_a_period_is_its_first_day(cell, time):
    assert read(f"x,y\n{cell},1\n").x[0] == np.datetime64(time)


def test_times_may_be_written_in_several_ways_at_once():
    texts = ["2024-02-29", "2024-02-29 05:30+05:30", "2024-02-28T23:00:00.25-01:00", None]
    expected = np.array(["2024-02-29", "2024-02-29", "2024-02-29T00:00:00.25", "NaT"], "M8[us]")
    np.testing.assert_equal(dates.read_times(texts, "times"), expected)


def test_the_rows_allowed_are_never_more_than_there_are():
    told = []
    read("x,y\n" + "1,2\n\n \n" * 50, allow=lambda rows, _: told.append(rows))
    assert max(told) == 50


def test_a_listing_maps_rows_to_lines_and_hides_no_column():
    text = b"id,km,cost\na,1,n.a.\n\nb,2,5\nc,3,6\n"
    listed = reader.list_columns(text, Reading(), anything)
    assert (listed.numeric, listed.line_runs) == (["km", "cost"], [LineRun(0, 2), LineRun(1, 4)])


def test_columns_called_y_and_x_are_not_turned_round():
    assert list(read("Y,X\n5,1\n7,2\n8,4\n").x) == [1, 2, 4]


@pytest.mark.parametrize("prices", [[199, 999, 299, 499, 999], [9.99, 99.99, 19.99, 99.99, 29.99]])
def test_nines_among_prices_that_end_in_nine_are_data(prices):
    assert list(read("".join(f"{price};{i}\n" for i, price in enumerate(prices))).x) == prices


@pytest.mark.parametrize("code", ["-999.25", "-32768", "+9.90000000E+37"])
def test_an_instruments_fill_value_is_not_fitted(code):
    text = f"x,y\n1,5\n2,{code}\n4,8\n5,7\n"
    assert ("missing_values",) in dict(refused(text).faults)
    np.testing.assert_equal(read(text, missing_values=code, drop_missing=True).y, [5, np.nan, 8, 7])


def test_flags_and_remarks_leave_a_value_as_it_is():
    text = "x   y\n1   5*\n2   7#  Provisional\n4   8   Site closed\n"
    assert list(read(text).y) == [5, 7, 8]
    np.testing.assert_equal(read(text, missing_values="5*", drop_missing=True).y, [np.nan, 7, 8])


@pytest.mark.parametrize(
    "text",
    [
        "town  n  x  y  side\nBern  1  2  3  west\nLe Locle  4  5  6  west\n",
        "town  n  x  y\nBern  1  2  3\nLe Locle  4  5  None\n",
        "x  y\n1  900\n2  950\n3  1.2 thousand\n",
    ],
)
def test_a_cell_with_a_blank_in_it_is_no_remark(text):
    assert "cells, but the table has" in refused(text, XY).detail


def test_a_loggers_settings_above_the_header_are_no_data():
    table = read("Samples,3,3\nt,a,b\n0,1,5\n1,2,7\n2,4,8\n", {"x": "column_2", "y": "column_3"})
    assert (table.x_name, list(table.x)) == ("a", [1, 2, 4])


PROSE = "The series, first set out in 1998, covers 12 sites and is revised, as needed, each May\n"


@pytest.mark.parametrize(
    "text",
    [
        "x;y\n2015=100;1000 t\n1;5\n2;7\n4;8\n",
        "x, y, z\nYYYY, 10^6 sq km, See the guide, parts 1 and 2\n1, 5, a\n2, 7, a\n4, 8, b\n",
        "x,y,z\n,adjusted,\n,[ppm],[ppm]\n1,5,0\n2,7,0\n4,8,0\n",
        "```\nx,y\n1,5\n2,7\n4,8\n```\n",
        "| x | y |\n|---|---|\n| 1 | 5 |\n| 2 | 7 |\n| 4 | 8 |\n",
        "x  y\n-- ---\n1  5\n2  7\n4  8\n-- ---\n(3 rows)\nData from 2020 to 2021 may change\n",
        'x;y\n1;5\n2;7\n4;8\n_____\n"Until 1989: the west\n\nFrom 2011: all"\nAs of;01.02.2022\n',
        'x,a,y\n1,b,5\n2,c,7\n4,"d\ne\nf",8\nSource: us\n',
        "x,y\n1,5\n2,7\n4,8\nSource: The Office, 2021\n",
        PROSE * 290 + "x,y\n1,5\n2,7\n4,8\n",
        PROSE * 290 + "x y\n1 5\n2 7\n4 8\n",
    ],
    ids=range(11),
)
def test_lines_with_no_value_in_a_chosen_cell_are_notes_units_or_a_footer(text):
    assert pairs(read(text, XY)) == [(1, 5), (2, 7), (4, 8)]
    assert {"x", "y"} <= set(listed(text).names)


def test_prose_above_a_table_is_not_its_header():
    text = '" in "Tides, piers, and boats",  "\n' + PROSE + "2020-01-04, 16.1\n2020-01-11, 17.3\n"
    assert (read(text).x_name[:2], list(read(text).y)) == ("x ", [16.1, 17.3])


@pytest.mark.parametrize("row", ["a,tbd,tbd", "a,,", "z,NA,NA", "z,9o,", "z,5"])
@pytest.mark.parametrize("at", [0, 3])
def test_a_first_or_last_row_that_needs_mending_is_not_lost(row, at):
    rows = ["a,1,5", "b,2,7", "c,4,8"]
    rows.insert(at, row)
    assert refused("\n".join(["g,x,y", *rows]), XY).line == at + 2


@pytest.mark.parametrize("empty", [",", '"",""', " , "])
def test_a_row_of_empty_cells_keeps_its_place_and_an_empty_line_is_no_row(empty):
    table = read(f"x,y\n{empty}\n1,5\n\n{empty}\n2,7\n4,8\n{empty}\n")
    np.testing.assert_equal(table.x, [np.nan, 1, np.nan, 2, 4])
    assert table.drop_missing


def test_a_total_is_known_though_its_cells_were_rounded():
    rng = np.random.default_rng(0)
    for count in [4, 5, 8, 20, 60] * 8:
        values = rng.uniform(10, 20, (count, 2))
        rows = [f"s,{x:.1f},{y:.0f}\n" for x, y in [*values, values.sum(axis=0)]]
        assert refused("g,x,y\n" + "".join(rows), XY).line == count + 2


@pytest.mark.parametrize(
    "rows", ["1,2 2,3 3,7 6,12", "1,51 2,53 3,52 4,99 5,54", "1,3 2,6 4,12 8,24 16,48 32,96 64,192"]
)
def test_chance_sums_and_high_scores_are_data(rows):
    assert len(read(rows.replace(" ", "\n")).x) == len(rows.split())


@pytest.mark.parametrize(
    "rows",
    [
        "5,11 10,20 15,31 20,39 30,61 50,100",
        "5,0.103 10,0.198 15,0.302 20,0.399 50,1.003",
        "9,10 2,30 11,40 4,21 7,35 3,18",
        "1,3 2,6 4,12 8,24 16,49 32,91 64,193 128,329 256,774 512,1640 1024,3033 2048,5892",
        "1,5 1,5 2,7 2,7 4,8 4,8",
    ],
    ids=[
        "doses that add up twice",
        "standards that add up",
        "one short run",
        "doubling",
        "repeats",
    ],
)
def test_sums_that_chance_or_proportion_explains_are_data(rows):
    assert len(read(rows.replace(" ", "\n")).x) == len(rows.split())


def test_a_total_under_a_few_sorted_rows_is_known_by_their_scatter():
    assert refused("2,30\n3,41\n5,72\n7,95\n17,238\n").line == 5


def test_99_among_small_numbers_is_a_code():
    assert refused("1,2\n2,5\n3,99\n4,4\n5,3\n").line == 3


def test_a_listing_gives_kinds_and_counts_labels():
    rows = (
        f"{i},2026-01-05,09:00,{i // 15}:00:00,{'ab'[i % 2]}{i // 399},k{i},{i % 3}\n"
        for i in range(400)
    )
    found = listed("n,day,clock,run,host,key,class\n" + "".join(rows))
    assert " ".join(found.kinds) == "number date clock_time duration label label number"
    assert found.distinct == [None, None, None, None, 3, None, 3]


@pytest.mark.parametrize("row", ["a,b,,{}", "a,b,NA,NA", "a,b{},,"])
def test_the_header_is_found_above_many_incomplete_rows(row):
    text = "g,h,y,x\n" + "".join(f"{row.format(i)}\n" for i in range(9))
    found = listed(text + "a,b,5,1\na,c,7,2\na,d,8,4\n")
    assert (found.header_line, found.line_runs) == (1, [LineRun(0, 2)])


@pytest.mark.parametrize("row", ["z,(5),(3)", "z,ca. 5,5 to 10"])
def test_a_last_row_with_digits_is_no_footer(row):
    assert refused(f"g,x,y\na,1,5\nb,2,7\nc,4,8\n{row}\n", XY).line == 5


def test_names_far_above_the_data_are_a_note():
    text = "Hilltop station\n" + "as kept by us\n" * 6 + "1 5\n2 7\n4 8\n"
    assert listed(text).header_line is None


@pytest.mark.parametrize("row", ["3;6.5", "3 6.5", "3\t6.5", "1 mg,5 s"])
@pytest.mark.parametrize("at", [0, 3])
def test_a_first_or_last_row_typed_in_another_way_is_not_lost(row, at):
    rows = ["1,5", "2,7", "4,8"]
    rows.insert(at, row)
    assert refused("\n".join(["dose,time", *rows])).line == at + 2


@pytest.mark.parametrize(
    "text",
    [
        "| x | y |\n|---|---|\n| **1** | **5** |\n| 2 | *7* |\n| **4** | **8** |\n",
        "┌─────┬─────┐\n│ x   ┆ y   │\n│ --- ┆ --- │\n│ i64 ┆ i64 │\n╞═════╪═════╡\n"
        "│ 1   ┆ 5   │\n│ 2   ┆ 7   │\n│ 4   ┆ 8   │\n└─────┴─────┘\n",
        "       x    y\n1990   1    5\n1995   2    7\n2005   4    8\n",
        "       x     y\n   <num> <num>\n1:     1     5\n2:     2     7\n3:     4     8\n",
    ],
    ids=["bold", "boxes", "years as row names", "data.table"],
)
def test_a_table_is_read_as_programs_print_it(text):
    assert pairs(read(text, XY)) == [(1, 5), (2, 7), (4, 8)]


def test_thousands_before_a_blank_are_no_row_names():
    assert refused("    x  y\n1 200  5\n3 400  7\n7 100  8\n", XY)


@pytest.mark.parametrize("text", ["0,1\n1.5,5.0\n2.5,7.0\n", ",0,1\n0,1,5\n1,2,7\n"])
def test_the_numbers_that_pandas_gives_to_columns_are_not_fitted(text):
    assert refused(text, {"x": "column_1", "y": "column_2"}).cures[0].query == {"header": "1"}
    assert len(read("0,1\n1,2.7\n2,7.4\n").x) == 3


@pytest.mark.parametrize("total", ["341.61", "342"])
def test_a_total_under_sorted_rows_is_known_by_its_last_digits(total):
    rows = f"2,19.37 4,42.81 7,68.05 9,93.46 12,117.92 34,{total}"
    assert refused(rows.replace(" ", "\n")).line == 6


def test_lakhs_and_crores_are_grouped_in_twos():
    assert list(read("x;y\n1;95,000\n2;1,20,000\n3;1,00,00,000\n").y) == [95e3, 12e4, 1e7]


def test_a_negative_weight_is_refused_at_its_line():
    assert refused("x,y,w\n1,5,1\n2,7,-1\n4,8,2\n", XY | {"weights": "w"}).line == 3
