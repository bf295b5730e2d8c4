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
    text = f"land,{years}\nA,1,5,0\nB,2,7,0\nC,4,8,0\n"
    assert pairs(read(text, {"x": "column_2", "y": "column_3"})) == ROWS


def test_years_in_no_order_may_be_data():
    text = "land,2010,2020,2015\nA,1,5,0\nB,2,7,0\nC,4,8,0\n"
    assert "could be a header" in refused(text, {"x": "column_2", "y": "column_3"}).detail


@pytest.mark.parametrize("gap", ["NA", ""])
def test_years_above_years_are_data_though_some_are_missing(gap):
    assert len(read(f"1990,1991\n{gap},5\n1994,7\n1999,8\n", drop_missing=True).x) == 4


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


LONG = [(i, 100 + i * i % 17) for i in range(1, 41)]


def rows_of(separator=",", rows=LONG):
    return "".join(f"{x}{separator}{y}\n" for x, y in rows)


AROUND_THE_DATA = {
    "commas in most notes": "# made by us, at home\n" * 600 + "x;y\n" + rows_of(";"),
    "numbers in most comments": "".join(f"# a,{i},2\n" for i in range(600)) + rows_of("\t"),
    "empty rows of another sheet": ";;\n" * 200 + "x,y\n" + rows_of(),
    "sentences with numbers": "From 1990 to 2020 the count was taken by hand\n" * 200
    + rows_of(";"),
    "a declared separator": "sep=;\n" + rows_of(";"),
    "a second header further up": "a,b,c\n" + "3,9,9\n" * 30 + "x,y,z\n" + rows_of(",")[:-1] + "\n",
    "settings and a long note": "x,y\n" + "# warming up\n" * 40 + rows_of(),
    "commented settings": "# gain,2,3\n# rate,4,5\n# span,6,7\nx,y\n" + rows_of(),
    "a count in a comment": "# 40 2\n" + rows_of(" "),
    "a count alone, with commas": "x y\n" + rows_of(" "),
    "rules between the units": "x,y\n-----\ns,mV\n-----\n# a\n# b\n-----\n# c\n# d\n" + rows_of(),
    "many notes and no header": "Hilltop\n" * 6 + rows_of(";"),
    "an empty row and no header": ",\n" + rows_of(),
    "an empty row among comments": "x,y\n#,\n" + rows_of(),
    "a commented footer with digits": "x,y\n" + rows_of() + "# rev. 2,page 3\n",
    "a last cell of several lines": "x,y,z\n" + rows_of()[:-1] + ',"a\nb"\nSource: us\n',
    "an inch mark in a comment": 'x,y\n# a,"pipe\n' + rows_of() + '# b"\n',
}


@pytest.mark.parametrize("case", AROUND_THE_DATA)
def test_what_stands_around_the_data_changes_nothing(case):
    text = AROUND_THE_DATA[case]
    assert pairs(read(text, XY if "x" in text else None)) == LONG


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# dose,time\n", ["# dose", "time"]),
        ("dose,time\n# lamp,changed\n", ["dose", "time"]),
        ("dose,time\n" + "# warming up\n" * 9, ["dose", "time"]),
        ("Hilltop,station\ndose,time\n", ["dose", "time"]),
        ("dose,time\nmg,s\n", ["dose", "time"]),
        ("2026-01-05,by us\n\ndose,time\n", ["dose", "time"]),
    ],
)
def test_the_header_is_the_nearest_row_of_names(text, names):
    assert listed(text + rows_of()).names == names


def test_a_date_can_be_the_name_of_a_column_of_numbers():
    assert listed("dose,2026-01-05\n" + rows_of()).names == ["dose", "2026-01-05"]


def test_a_title_does_not_hide_a_header_of_years():
    assert listed("Output,tonnes,tonnes\nland,2020,2021\nA,1,5\nB,2,7\nC,4,8\n").header_line == 2


def test_a_sentence_that_holds_the_names_is_no_header():
    text = "x y\nhere y depends on x as usual\n" + rows_of(" ")
    assert pairs(read(text, XY)) == LONG


@pytest.mark.parametrize("first", ["A,1,5", "7b,1,5"])
def test_a_first_row_with_a_label_like_the_others_is_data(first):
    assert pairs(read(f"{first}\nB,2,7\nC,4,8\n", {"x": "column_2", "y": "column_3"})) == ROWS


def test_labels_that_start_with_a_hash_are_data():
    assert pairs(read("id,x,y\n#1,1,5\n#2,2,7\n#3,4,8\n", XY)) == ROWS


def test_given_lines_far_down_keep_the_only_header():
    assert read("a,b\n" + "1,5\n" * 400 + "2,7\n4,8\n", lines="401-").x_name == "a"


def test_given_lines_take_the_header_with_the_chosen_names():
    assert pairs(read("y,x\nin,out\n5,1\n7,2\n8,4\n", XY, lines="3-")) == ROWS


def test_given_lines_can_be_said_to_have_no_header():
    assert read("a,b\n1,5\n2,7\n", lines="2-", header="none").x_name == "x"


def test_a_comment_in_given_lines_is_not_skipped():
    assert refused("x,y\n1,5\n# a,b\n2,7\n4,8\n", lines="2-").line == 3


def test_given_lines_are_data_though_they_seem_to_run_across():
    assert list(read("1,2,3,4\n2,4,7,9\n", {"x": "column_1", "y": "column_4"}, lines="1-").y) == [
        4,
        9,
    ]


@pytest.mark.parametrize(
    ("options", "at_fault"),
    [
        ({"separator": "||"}, "separator"),
        ({"lines": "3-2"}, "lines"),
        ({"lines": "50-"}, "lines"),
        ({"lines": "50-", "header": "1"}, "lines"),
        ({"header": "9", "lines": "2-"}, "lines"),
        ({"header": "5"}, "header"),
    ],
)
def test_an_option_that_leaves_no_table_is_blamed(options, at_fault):
    assert refused(PLAIN, **options).faults[0][0] == (at_fault,)


@pytest.mark.parametrize(
    "text",
    ["Readings\n\n10,4\n12,1\n11,7\n", "# readings\n10,4\n12,1\n11,7\n", "10,04\n12,1.5\n11,7\n"],
)
def test_two_columns_under_a_note_are_not_taken_for_decimal_commas(text):
    assert list(read(text).x) == [10, 12, 11]


def test_a_given_comma_parts_two_columns():
    assert list(read("10,04\n12,15\n11,70\n", separator=",").y) == [4, 15, 70]


def test_a_header_of_years_is_not_fitted_when_it_comes_again():
    text = "land,2020,2021\nA,1,5\nB,2,7\nland,2020,2021\nC,4,8\n"
    assert "header again" in refused(text, {"x": "2020", "y": "2021"}).detail


def test_a_missing_column_is_answered_with_those_that_there_are():
    header = ",".join(f"c{i}" for i in range(40))
    wide = refused(header + "\n" + ("1," * 39 + "2\n") * 3, XY)
    assert '"c29", ….' in wide.detail
    assert "No header was found" in refused(rows_of(), XY).detail


def test_a_name_in_the_very_case_wins():
    assert list(read("t,T\n1,5\n2,7\n", {"x": "T", "y": "t"}).x) == [5, 7]
    assert list(read("a,column_1\n1,5\n2,7\n", {"x": "column_1", "y": "a"}).x) == [5, 7]


def test_a_listing_names_every_column_that_has_a_name_or_a_value():
    found = listed("a,a,,,b,day\n1,2,3,,,2026-01-05\n4,5,6,,NA,2026-01-06\n")
    assert found.names == ["column_1", "column_2", "column_3", "b", "day"]
    assert (found.numeric, found.dates) == (found.names, ["day"])


def test_a_listing_looks_past_missing_cells_and_counts_only_what_could_be_groups():
    rows = (
        f"{i % 50},{'NA' if i < 30 else '2026-01-05'},k{i // 3 if i < 300 else i}\n"
        for i in range(400)
    )
    found = listed("n,day,key\n" + "".join(rows))
    assert (found.kinds, found.distinct) == (["number", "date", "label"], [None, None, None])


@pytest.mark.parametrize(
    ("under", "header_line"),
    [
        ("raw,raw,raw\n", 1),
        (",first,second\n", 1),
        ("code,dose,time,as noted\n", 1),
        ("code,dose,time\n", 2),
        ("\ncode,mg,s\n", 3),
    ],
)
def test_a_row_under_the_names_replaces_them_only_if_it_names_every_column(under, header_line):
    assert listed(f"a,b,c\n{under}A,1,5\nB,2,7\nC,4,8\n").header_line == header_line


@pytest.mark.parametrize(
    "text",
    [
        '"x"\t"y"\n"1"\t1\t5\n"1"\t2\t7\n"1"\t4\t8\n',
        '"x"\t"y"\n"1"\t1\t5\n"2"\t2\t7\n"3"\t4\t8\t9\n',
        "x y\n1 1 5\n2 2 7\n3 4 8\n",
        " x,y\n1,1,5\n2,2,7\n3,4,8\n",
    ],
    ids=["repeated", "ragged", "not indented", "commas"],
)
def test_an_extra_first_cell_is_a_row_name_only_on_proof(text):
    assert refused(text, XY)


def test_a_separator_at_the_end_of_each_row_makes_no_row_names():
    assert pairs(read('"x"\t"y"\n"1"\t5\t\n"2"\t7\t\n"4"\t8\t\n', XY)) == ROWS


def test_pandas_counts_its_rows_from_zero():
    assert pairs(read("x\ty\n0\t1\t5\n1\t2\t7\n2\t4\t8\n", XY)) == ROWS


@pytest.mark.parametrize(
    "last",
    [
        "#d,5,9",
        "Note: d,5,9",
        "d,tbd,tbd",
        "d,5,9,see,the,notes,on,this",
        "d,5",
        "d,-5,--- ,",
        "d;5;9",
    ],
)
def test_a_last_row_that_may_be_data_is_not_taken_for_a_footer(last):
    text = f"g,x,y\na,1,5\nb,2,7\nc,4,8\n{last}\n"
    assert refused(text, XY, missing_values="tbd").line == 5


@pytest.mark.parametrize("last", ["# d,5", "# d,5,late", "as of today", "Notes: see,5,below"])
def test_a_last_row_without_data_is_a_footer(last):
    assert pairs(read(f"g,x,y\na,1,5\nb,2,7\nc,4,8\n{last}\n", XY)) == ROWS


def test_a_last_row_that_starts_with_a_value_is_no_footer():
    assert refused("x,y\n1,5\n2,7\n4,8\n5,not,yet,known\n").line == 5


def test_a_first_row_of_faulty_values_is_no_header():
    assert refused("<1;<5\n2;7\n4;8\n5;9\n").line == 1


def test_rows_of_many_labels_are_no_sentences():
    text = "a,b,c,d,e,f,g,x,y\n" + "".join(f"a,b,c,d,e,f,g,{x},{y}\n" for x, y in ROWS)
    assert listed("Made in 2020,1,2\n" + text).header_line == 2


def test_dates_with_missing_values_are_data():
    text = "Hilltop station\n2026-01-01,NA\n2026-01-02,NA\n2026-01-03,NA\n2026-01-04,5\n"
    assert len(read(text, drop_missing=True).x) == 4


@pytest.mark.parametrize(
    "text", ["2,2\n1,5\n2,7\n", "a,1,5\nb,2,7\n", "1,5,0,0\n2,7,0,0\n4,8,0,0\n"]
)
def test_a_few_rows_are_neither_a_count_nor_laid_out_across(text):
    assert len(read(text, {"x": "column_2", "y": "column_2"}).x) == text.count("\n")


def test_an_unnamed_last_column_of_three_digits_can_be_chosen():
    assert list(read("x,\n1,500\n2,700\n", {"x": "x", "y": "column_2"}).y) == [500, 700]
    assert pairs(read("x;y;\n1;5;500\n2;7;700\n4;8;800\n", XY)) == ROWS


def test_a_table_of_one_column_is_told_so():
    assert "has one column" in refused("x\n1.5\n2.5\n").detail


def test_a_cell_past_the_header_is_not_lost_where_the_first_row_ends_with_a_separator():
    assert refused("x,y\n1,5,\n2,7,\n4,8,100\n5,9,\n", XY).line == 4


def test_a_row_of_empty_cells_does_not_excuse_the_other_gaps():
    assert not read("x,y\n1,5\n2,7\n").drop_missing
    assert refused("x,y\n1,5\n,\n2,\n4,8\n").line == 4
