"""Where the table is: each rule, on the smallest file that needs it."""

import pytest

from tests.formats.tables.helpers import follow, listed, pairs, read, refused

XY = {"x": "x", "y": "y"}
ROWS = [(1, 5), (2, 7), (4, 8)]
PLAIN = "x,y\n1,5\n\n2,7\n4,8\n"


@pytest.mark.parametrize(
    ("options", "at_fault"),
    [
        ({"separator": ";;"}, "separator"),
        ({"separator": '"'}, "separator"),
        ({"separator": "5"}, "separator"),
        ({"header": "0"}, "header"),
        ({"header": "3"}, "header"),
        ({"header": "9"}, "header"),
        ({"header": "2", "lines": "2-"}, "lines"),
        ({"lines": "2-x"}, "lines"),
        ({"lines": "4-2"}, "lines"),
        ({"lines": "2-4,4-"}, "lines"),
    ],
)
def test_an_option_that_cannot_be_used_is_refused_by_name(options, at_fault):
    assert refused(PLAIN, **options).faults[0][0] == (at_fault,)


def test_any_character_can_be_given_or_declared_as_the_separator():
    assert pairs(read(PLAIN.replace(",", "¦"), separator="¦")) == ROWS
    assert pairs(read("sep=~\n" + PLAIN.replace(",", "~"))) == ROWS


def test_decimal_commas_between_blanks_are_no_separator():
    assert pairs(read("x y\n1,5 5,5\n2,5 7,5\n")) == [(1.5, 5.5), (2.5, 7.5)]


def test_a_blank_within_a_cell_does_not_outvote_tabs():
    assert pairs(read("code\tx\ty\n114 55\t1\t5\n211 20\t2\t7\n411 01\t4\t8\n", XY)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "a 0.5 3\nb 0.1 4\nc 0.2 9\n\ng x y\na 1 5\nb 2 7\nc 4 8\n",
        "X;Y\n1;5\n2;7\n4;8\n",
        "g\tx\ty\nfirst\ta\t1\t5\nsecond\tb\t2\t7\nthird\tc\t4\t8\n",
        "  g  x  y\n1 a  1  5\n2 b  2  7\n3 c  4  8\n",
        "x,y,z\n1,5,\n2,7,\n4,8,\n,,9\n",
    ],
    ids=["a second table", "capitals", "row names", "row numbers", "another column runs on"],
)
def test_the_chosen_names_find_their_rows(text):
    assert pairs(read(text, XY)) == ROWS


@pytest.mark.parametrize("above", ["3\n", "Figures for 2026\n\n", '"x" "y"\n'])
def test_two_columns_need_no_names_under_a_count_or_a_title(above):
    assert pairs(read(above + "1 5\n2 7\n4 8\n")) == ROWS


def test_row_names_are_not_one_of_two_columns():
    assert pairs(read('"a" "b"\n"1" 1 5\n"2" 2 7\n"3" 4 8\n')) == ROWS


def test_a_column_that_starts_late_is_still_a_column_to_choose():
    assert "Say which columns" in refused("a,b,c\n" + "1,,5\n" * 100 + "2,3,7\n").detail


def test_the_chosen_names_are_found_under_a_longer_table():
    assert pairs(read("a,b\n" + "3,9\n" * 100 + "x,y\n1,5\n2,7\n4,8\n", XY)) == ROWS


def test_many_rows_of_words_under_the_header_are_no_units():
    assert refused("x,y\n" + "tbd,tbd\n" * 4 + "1,5\n2,7\n4,8\n", XY).line == 5


def test_a_first_row_with_a_date_is_no_header_whatever_its_other_cell():
    assert refused("2026-01-01,broken\n2026-01-02,7\n2026-01-04,8\n").line == 1


def test_years_above_years_are_data():
    assert len(read("1990,1991\n1993,5\n1994,7\n1999,8\n").x) == 4


@pytest.mark.parametrize("years", ["2010,2015,2020", "2020,2015,2010"])
def test_years_that_rise_or_fall_by_any_step_are_a_header(years):
    assert listed(f"land,{years}\nA,1,5,0\nB,2,7,0\nC,4,8,0\n").header_line == 1


def test_given_lines_keep_a_header_of_years():
    assert read("2023,2024\n1,5\n2,7\n4,8\n", lines="2-").x_name == "2023"


def test_lines_far_down_do_not_take_the_header_of_an_earlier_table():
    text = "x,y\n" + "1,5\n" * 400 + "y,x\n5,1\n7,2\n8,4\n"
    assert refused(text, XY, lines="403-").faults[0][0] == ("header",)
    assert pairs(read(text, XY, lines="403-", header="402")) == ROWS


@pytest.mark.parametrize("text", ["mass\n10,4\n12,1\n11,7\n", "10,04\n12,15\n11,70\n"])
def test_one_column_of_decimal_commas_is_not_fitted_as_two(text):
    assert "one column of numbers with decimal commas" in refused(text).detail
    assert len(read(text, separator=",", header="none").x) == 3


def test_eurostats_flags_are_ignored_under_its_header_alone():
    rows = "\tx\ty\tz\nAT\t1\t5 p\t3\nBE\t2 e\t7\t3\nCY\t4\t8\t3\n"
    assert pairs(read("geo\\TIME_PERIOD" + rows, XY)) == ROWS
    assert refused("geo" + rows, XY).line == 2


def test_a_word_under_numbered_rows_is_a_footer():
    text = "run,x,y\n1,1,5\n2,2,7\n3,4,8\nKeskiarvo,2.3,6.7\n"
    assert pairs(follow(text, refused(text, XY).cures[0], XY)) == ROWS


@pytest.mark.parametrize(("labels", "is_data"), [("Ann Bo Cy", True), ("S1 S2 S3", False)])
def test_sd_is_a_statistic_only_under_numbered_labels(labels, is_data):
    rows = (f"{label},{x},{y}\n" for label, (x, y) in zip(labels.split(), ROWS, strict=True))
    text = "g,x,y\n" + "".join(rows) + "SD,1.5,1.6\n"
    assert len(read(text, XY).x) == 4 if is_data else refused(text, XY).line == 5


def test_accountants_brackets_are_a_minus_sign():
    assert list(read("x,y\n1,$5\n2,($7)\n4,$8\n").y) == [5, -7, 8]


@pytest.mark.parametrize("counts", ["3 2", "2 3"])
def test_a_line_that_counts_the_rows_and_columns_is_a_doubt(counts):
    text = f"{counts}\n1 5\n2 7\n4 8\n"
    left_out, kept = (pairs(follow(text, cure)) for cure in refused(text).cures)
    assert (left_out, kept[1:], len(kept)) == (ROWS, ROWS, 4)


@pytest.mark.parametrize("text", ["x y\n3 2\n1 5\n2 7\n4 8\n", "4 2\n1 5\n2 7\n4 9\n"])
def test_a_first_row_under_a_header_or_with_other_numbers_is_data(text):
    assert len(read(text).x) == 4
