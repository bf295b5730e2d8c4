"""Files as agencies and instruments write them, and the options that settle a doubt."""

import numpy as np
import pytest

from regline.formats.tables import dates, reader
from regline.formats.tables.cells import Cells
from regline.formats.tables.reading import LineRun, Reading
from tests.formats.tables.helpers import anything, read, refused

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
        ("x,y\n2000/01,5\n2001/02,7\n", "date_format", "%Y/%y", [5, 7]),
        ("x,y\n23:50,5\n23:55,7\n00:05,8\n", "date_format", "%H:%M", [5, 7, 8]),
        ("2023,2024\n1,5\n2,7\n", "header", "1", [5, 7]),
        ("x,y\n1,5\n#2,7\n4,8\n", "lines", "2,4-", [5, 8]),
        ("x,y\n1,5\n2,7\n4,8\n7,20\n", "lines", "2-", [5, 7, 8, 20]),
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
    np.testing.assert_equal(dates.read_times(Cells.of_texts([texts]), "times"), expected)


def test_the_rows_allowed_are_never_more_than_there_are():
    told = []
    read("x,y\n" + "1,2\n\n,\n" * 50, allow=lambda rows, _: told.append(rows))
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
