"""Columns of numbers: their signs, their decimal mark, and codes for a missing value."""

from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from regline.estimation.axis import TimeUnit
from tests.formats.tables.helpers import follow, read, refusal, refused


def column(*cells):
    return "x;y\n" + "".join(f"{100 + i % 7};{cell}\n" for i, cell in enumerate(cells))


def typed(**columns):
    return pl.DataFrame(columns).write_ipc(None).getvalue()


@pytest.mark.parametrize(
    ("cells", "is_code"),
    [
        ([1, 900, 4000, -99], True),  # the only negative value
        ([-1, 2, -4, -99], True),
        ([-60, 20, -80, -99], False),
        ([10, 20, 40, 99], False),  # a percentage
        ([10, 20, 30, 99], True),
        ([36, 37, 40, 99, 99], True),
        ([56, 57, 60, 99, 99], False),
        ([100, 200, 400, 999], False),
        ([100, 200, 400, 999, 999], True),
        ([100, 700, 900, 999, 999], False),
        ([19, 19, 19, 999], True),  # one price is no list of prices
        ([40, 41, 42, 999], True),
        ([1, 2, 999], False),  # two rows show no range
        ([-999, -999], False),
        ([1, 2, 3, -999, -999.9], True),
        ([9.9, 9.9, 9.9, -99], True),
        ([1, 2, 3, 9.99], False),
    ],
)
def test_nines_are_a_code_only_where_they_lie_far_from_the_rest(cells, is_code):
    if is_code:
        assert "code for a missing one" in refusal(column(*cells))
    else:
        assert list(read(column(*cells)).y) == cells


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["$5", "$7", "8", "$9"], '"8" lacks the $ of the other cells'),
        (["$5", "$7", "€8", "$9"], '"€8" lacks the $ of the other cells'),
        (["5", "7", "8%", "9"], "its sign is not on the other cells"),
        (["$5", "$7", "tbd", "$9"], '"tbd" is not a finite number.'),
        (["5.5", "7.5", "1.5e999", "9"], '"1.5e999" is not a finite number.'),
        (["5.5", "7.5", "8,5", "9"], "another decimal mark than the other cells have"),
    ],
)
def test_a_cell_unlike_its_column_is_told_how(cells, cause):
    assert cause in refusal(column(*cells))


@pytest.mark.parametrize(("given", "cells", "mark"), [(",", "5.5", "point"), (".", "5,5", "comma")])
def test_a_wrong_decimal_option_is_blamed_and_cured(given, cells, mark):
    text = f"x;y\n1;{cells}\n2;7\n4;8\n"
    doubt = refused(text, decimal=given)
    assert f"decimal={given} says" in doubt.detail
    assert doubt.cures[0].label == f"The decimal mark is a {mark}"
    assert follow(text, doubt.cures[0]).y[0] == 5.5


def test_another_column_settles_a_point_only_between_commas_or_blanks():
    rows = "x y z\n1 1.200 0.5\n2 2.500 0.25\n"
    assert read(rows, {"x": "x", "y": "y"}).y[0] == 1.2
    doubt = refused(rows.replace(" ", ";"), {"x": "x", "y": "y"})
    assert doubt.cures[0].query == {"decimal": "."}


def test_a_late_cell_that_is_no_bare_number_is_read_or_refused_as_an_early_one():
    start = "x,y\n" + "1,2.5\n3,4.5\n" * 20
    assert read(start + "5,−7.5\n").y[-1] == -7.5
    assert np.isnan(read(start + "5,nan\n", drop_missing=True).y[-1])
    assert '"inf" is not a finite number' in refusal(start + "5,inf\n6,1\n")
    assert "another decimal mark" in refusal(start, decimal=",")
    assert np.isnan(read(start + "5,+0\n", missing_values="+0", drop_missing=True).y[-1])


def test_digits_are_read_as_text_under_a_date_format():
    assert read("x,y\n2026005,1\n2026010,2\n", date_format="%Y%j").x[0] == np.datetime64(
        "2026-01-05"
    )
    assert read("x,y\n2025,1\n2026,2\n", date_format="%Y").x[0] == np.datetime64("2025")


def test_a_date_format_finds_the_digits_that_can_be_dates():
    assert list(read("x,y\n5,19700102\n7,19700104\n", date_format="%Y%m%d").y) == [1, 3]


def test_weights_are_read_and_are_never_dates():
    text = "x,y,w\n1,5,20260105\n2,7,20260106\n"
    assert list(read(text, {"weights": "w"}).weights) == [20260105, 20260106]
    days = np.array(["2026-01-05", "2026-01-06"], "M8[D]")
    assert "weights holds times" in refusal(typed(x=[1, 2], y=[5, 7], w=days), {"weights": "w"})


def test_a_date_format_is_refused_where_it_has_no_effect():
    assert "has no effect" in refusal(typed(x=[1, 2], y=[5, 7]), date_format="%Y")


def test_a_typed_decimal_gives_the_nearest_double():
    texts = [f"{count}.{count * 7919:018}" for count in range(10**9, 10**9 + 50)]
    table = read(typed(x=range(50), y=list(map(Decimal, texts))))
    assert list(table.y) == list(map(float, texts))


def test_a_typed_infinity_is_refused_by_row():
    assert refusal(typed(x=[1, 2], y=[5.0, np.inf])).startswith('row 1, column "y": "inf" is not')


@pytest.mark.parametrize(
    ("text", "name"),
    [("x,y\n1,5%\n2,7%\n", "y (%)"), ("x,y %\n1,5%\n2,7%\n", "y %"), ("1,5\n2,7\n", "y")],
)
def test_a_name_gains_the_sign_of_its_cells(text, name):
    assert read(text).y_name == name


def test_a_time_unit_declares_plain_numbers_to_be_times():
    assert read("x,y\n1,5\n2,7\n", time_unit=TimeUnit.HOUR).time_unit is TimeUnit.HOUR


def test_a_typed_y_alone_is_read_as_its_column_was():
    table = read("x;y\n1;5,5\n2;7\n", y_cell="6,25")
    assert (np.isnan(table.x[0]), list(table.y)) == (True, [6.25])
