"""A cure is safe to follow: it leaves out the rows at fault, and no others."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regline.formats.tables import totals
from tests.formats.tables.helpers import follow, pairs, read, refused

XY = {"x": "x", "y": "y"}
GOOD = [(1, 10), (2, 14), (4, 19), (5, 27), (7, 30), (8, 37)]
ABOVE, BELOW = "A,1,10\nB,2,14\nC,4,19\n", "D,5,27\nE,7,30\nF,8,37\n"


def table(middle="", end="", start=""):
    return f"name,x,y\n{start}{ABOVE}{middle}{BELOW}{end}"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (table("G,3,6o\n"), "2-4,6-"),
        (table("G,3,1,200\n"), "2-4,6-"),
        (table('"G,3,1\n'), "2-4,6-"),
        (table("#G,3,1\n"), "2-4,6-"),
        (table("name,x,y\n"), "2-4,6-"),
        (table(start="G,<1,<5\n"), "3-"),
        (table("Subtotal,7,43\n", "Subtotal,20,94\nGrand Total,27,137\n"), "2-4,6-8"),
        (table("East total,7,43\n", "West total,20,94\n"), "2-4,6-8"),
        (table(",7,43\n", ",20,94\n,27,137\n"), "2-4,6-8"),
        (table("Q1,7,43\n", "Q2,20,94\n"), "2-4,6-8"),
        (table(",7,43\n", ",20,94\n"), "2-4,6-8"),
        (table(end="Yhteensä,27,137\n"), "2-7"),
        (table(end=",27,137\n,4.5,22.8\n"), "2-7"),
        (table(end="Mean,4.5,22.8\nSD,2.7,10.3\nn,6,6\n"), "2-7"),
        (table("G,3,6o\n# a note\n", "Total,30,143\n\nSource: the office\n"), "2-4,7-9"),
        (table("G,3,6o\n", "H,4x,1\n-------\n"), "2-4,6-8"),
    ],
)
def test_one_cure_leaves_out_every_row_at_fault(text, lines):
    refusal = refused(text, XY)
    cure = next(each for each in refusal.cures if "lines" in each.query)
    assert cure.query["lines"] == lines
    assert f"lines={lines}" in refusal.detail
    assert pairs(follow(text, cure, XY)) == GOOD


@pytest.mark.parametrize("label", ["", "Group total"])
def test_where_the_first_marked_rows_are_subtotals_all_are(monkeypatch, label):
    monkeypatch.setattr(totals, "_MOST_SUMMED", 0)
    text = "name,x,y\n" + f"{ABOVE}{BELOW}{label},27,137\n" * 9 + ABOVE
    text += f"{label},7,43\n{label},250,1276\n"
    assert pairs(follow(text, refused(text, XY).cures[0], XY)) == GOOD * 9 + GOOD[:3]


def test_subtotals_of_subtotals_are_known_by_their_numbers_alone():
    half = f"{ABOVE}Q,7,43\n{BELOW}Q,20,94\nH,27,137\n"
    text = f"name,x,y\n{half}{half}Year,54,274\n"
    assert pairs(follow(text, refused(text, XY).cures[0], XY)) == GOOD * 2


@pytest.mark.parametrize("at", range(3))
def test_the_subtotal_of_a_single_row_does_not_hide_the_others(at):
    groups = [f"{ABOVE}Q,7,43\n", f"{BELOW}Q,20,94\n"]
    groups.insert(at, "G,9,50\nQ,9,50\n")
    text = "name,x,y\n" + "".join(groups) + "Year,36,187\n"
    assert sorted(pairs(follow(text, refused(text, XY).cures[0], XY))) == [*GOOD, (9, 50)]


@pytest.mark.parametrize("end", ["", "Grand Total,27,137\n"])
def test_a_pivot_table_has_its_subtotals_above_their_groups(end):
    text = table("South,20,94\n", end, start="North,7,43\n")
    assert pairs(follow(text, refused(text, XY).cures[0], XY)) == GOOD


def test_to_keep_the_totals_is_never_the_only_cure():
    assert refused("name,x,y\n" + f"{ABOVE}Q,7,43\n" * 400, XY).cures == []


def test_a_cure_keeps_what_the_request_left_out():
    text = table("G,3,6o\n", "H,9,900\n", start="I,0,900\n")
    options = {"lines": "3-9", "missing_values": "tbd"}
    by_lines, by_marker = refused(text, XY, **options).cures
    assert pairs(follow(text, by_lines, XY, **options)) == GOOD
    assert by_marker.query == {"missing_values": "tbd|6o", "missing": "drop"}


def test_to_keep_a_doubtful_row_does_not_keep_a_faulty_one():
    text = table("Total,3,16\n", "G,9,4o\n")
    leave_out, keep = refused(text, XY).cures
    assert (leave_out.label, keep.label) == ("Leave out lines 5, 9", "Keep line 5")
    assert pairs(follow(text, keep, XY)) == [*GOOD[:3], (3, 16), *GOOD[3:]]


def test_a_word_is_likelier_a_marker_than_a_slip():
    assert refused(table("G,3,tbd\n"), XY).cures[0].label == "Drop rows with “tbd”"


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["", "", "", "?x,1\n", "Total,1\n", "# note\n", "\n", "1,2,3\n"])))
def test_following_the_cure_gives_the_clean_file(slips):
    rows = [(100.5 + i, 200.25 + i * i) for i in range(2 * len(slips) + 3)]
    lines = [f"{x},{y}\n" for x, y in rows]
    for i, slip in enumerate(slips):
        lines[2 * i + 2] += slip
    text = "x,y\n" + "".join(lines) + "4o,1\nSource: us\n"
    cure = next(each for each in refused(text).cures if "lines" in each.query)
    assert pairs(follow(text, cure)) == rows


@pytest.mark.parametrize("names", ["x,y", "u,v"])
def test_either_of_two_tables_can_be_read_and_the_longer_comes_first(names):
    text = f"x,y\n1,5\n2,7\n4,8\n\nBy year\n{names}\n6,1\n7,4\n8,2\n9,9\n11,3\n13,4\n"
    refusal = refused(text)
    assert "start at line 7" in refusal.detail
    assert [list(follow(text, cure).x) for cure in refusal.cures[:2]] == [
        [6, 7, 8, 9, 11, 13],
        [1, 2, 4],
    ]


def test_a_title_between_two_tables_is_part_of_neither():
    text = ",x,y\n" + ABOVE + BELOW + "\nBy year\n,x,y\nG,9,1\nH,11,4\n"
    assert pairs(follow(text, refused(text, XY).cures[0], XY)) == GOOD


@pytest.mark.parametrize("x", ["column_1", "column_4"])
def test_a_table_that_starts_further_down_is_named_by_its_line(x):
    text = " Hilltop\n 41.2 88.1 230\n" + "".join(f" {i} 3 1 {i} 2{i}\n" for i in range(5))
    columns = {"x": x, "y": "column_5" if x == "column_4" else "column_3"}
    refusal = refused(text, columns)
    assert "start at line 3" in refusal.detail
    assert list(follow(text, refusal.cures[0], columns).x) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("note", ["lamp,changed", "# lamp,changed"])
def test_with_lines_the_names_are_not_taken_from_a_note(note):
    found = read(f"y,x\n5,1\n7,2\n{note}\n8,4\n9,6\n", lines="5-")
    assert (found.x_name, list(found.x)) == ("x", [4, 6])


@pytest.mark.parametrize(
    ("text", "columns", "xs"),
    [
        ("x;y\n1.200;1\n2.500;2\n", {}, [[1200, 2500], [1.2, 2.5]]),
        ("x\ty\n1.200\t1\n2.500\t2\n", {}, [[1.2, 2.5], [1200, 2500]]),
        ('x,y,z\n"1.200",1,"0,3%"\n"2.500",2,"1,1%"\n', XY, [[1200, 2500], [1.2, 2.5]]),
        ('x,y,z\n1.200,1,"0,3"\n2.500,2,"1,1"\n', XY, [[1200, 2500], [1.2, 2.5]]),
        ('"x","y"\n"1.200","1"\n"2.500","2"\n', XY, [[1.2, 2.5], [1200, 2500]]),
        ("x,y\n1,5\n-999,7\n4,8\n", {}, [[1, np.nan, 4], [1, -999, 4]]),
        ("x,y\n1,5\n,7\n4,8\n", {}, [[1, np.nan, 4]]),
        ("2023,2024\n1,5\n2,7\n", {}, [[1, 2], [2023, 1, 2]]),
        ("dose,10\n1,5\n2,7\n", {}, [[1, 2]]),
        ("a,a,y\n1,2,3\n4,5,6\n", {"x": "a", "y": "y"}, [[1, 4], [2, 5]]),
    ],
)
def test_each_cure_settles_a_doubt_one_way_and_the_likeliest_comes_first(text, columns, xs):
    cures = refused(text, columns).cures[: len(xs)]
    np.testing.assert_equal([follow(text, cure, columns).x for cure in cures], xs)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,1,2,3\ny,2,4,7\n", "laid out in rows"),
        ("1,2,3,4\n2,4,7,9\n", "laid out in rows"),
        ("month,Jan,Feb,Mar\nsales,2,4,7\n", "laid out in rows"),
        ("year,2021,2022,2023\nsales,2,4,7\n", "laid out in rows"),
        ("land,2020,2021,2022,2023\nA,1,2,3,4\nB,2,3,4,6\nC,3,5,7,8\n", "across columns"),
        ("month,y\nJan,1\nFeb,2\nMar,4\n", "the column holds labels"),
        ("x,y\n1,8.9M\n2,950K\n3,1.2B\n", "K, M or B"),
        ("x,y\n1,890\n2,950\n3,1.2K\n4,900\n", "K, M or B"),
        ('x,y\n1,1.5\n2,2.5\n3,"3,5"\n', "another decimal mark"),
    ],
)
def test_what_is_not_read_is_refused_by_name_and_no_cure_drops_its_rows(text, words):
    refusal = refused(text)
    assert (words in refusal.detail, refusal.cures) == (True, [])


def test_no_cure_leaves_too_few_rows_for_a_line():
    text = "x,y\n1,5\nx,y\n2,7\n4,8\n5,9\n"
    assert all(len(follow(text, cure).x) > 1 for cure in refused(text).cures)


def test_a_cure_does_not_take_a_footer_for_data():
    text = table("G,3,6o\n", "Source: the office\n")
    assert refused(text, XY).cures[0].query == {"lines": "2-4,6-8"}
    assert refused(text, XY, lines="2-7").cures[0].query == {"lines": "2-4,6-7"}


@pytest.mark.parametrize(("header", "line"), [("x,y\n", "1"), ("", "none")])
def test_a_cure_that_leaves_out_the_first_row_says_where_the_header_is(header, line):
    (cure, *_) = refused(header + "1,5x\n2,7\n4,8\n5,9\n").cures
    assert cure.query["header"] == line


def test_a_cure_counts_the_lines_that_it_does_not_name():
    text = "x,y\n" + "1,5\n2,7\n3,8o\n" * 7 + "4,9\n"
    assert refused(text).cures[0].label == "Leave out lines 4, 7, 10, 13, 16 and 2 more"


def test_no_cure_leaves_out_most_rows():
    text = "x,y\n1,5\n2,7\n4,8\n" + "5,9,1\n6,9,1,1\n" * 3
    assert all("Leave out" not in cure.label for cure in refused(text).cures)


@pytest.mark.parametrize("cell", ["a|b", "a long remark, " * 3])
def test_text_that_cannot_be_a_marker_is_not_offered_as_one(cell):
    doubt = refused(table(f'G,3,"{cell}"\n'), XY)
    assert [list(cure.query) for cure in doubt.cures] == [["lines"]]


def test_a_typed_column_of_text_has_markers_but_no_lines_to_leave_out():
    frame = pl.DataFrame({"x": [1, 2, 3, 4], "y": ["5", "7", "lost", "9"]})
    doubt = refused(frame.write_ipc(None).getvalue())
    assert doubt.detail.startswith('row 2, column "y": "lost" is not')
    assert [cure.query["missing_values"] for cure in doubt.cures] == ["lost"]


@pytest.mark.parametrize(
    ("last", "label"),
    [("Total,1,2", "Total"), ("Mean,4.5,22.8\nrecheck,1,", "Mean"), ("Max,1,37", "Max")],
)
def test_a_labelled_row_is_quoted_by_its_label(last, label):
    assert f'it is labelled "{label}"' in refused(table(end=last + "\n"), XY).detail


@pytest.mark.parametrize(
    "text",
    [
        table(end="Max,3,20\n"),  # a name, since its y is not the largest
        table(end="SD,8,37\n"),
        "run,x,y\n1,1,10\n2,2,14\nextra,4,19\n",
        "run,x,y\n1,1,10\n2,2,14\n3,4,19\nrerun_1,5,27\n",
        "run,x,y\n1,1,10\n2,2,14\n3,4,19\nNA,5,27\n",
        "name,x,y\n" + "".join(f"s,{i},{y}\n" for i, y in enumerate([11, 12, 14, 16, 17, 70])),
        "name,x,y\n" + "".join(f"s,{i},{y}\n" for i, y in enumerate([1, 2, 1, 2, 1, 2, 1, 30, 40])),
        "name,x,y\n" + "".join(f"s,{i},{y}\n" for i, y in enumerate([2.5, 3, 1, 4, 2, 13.9])),
    ],
    ids=range(8),
)
def test_a_last_row_that_only_resembles_a_total_is_data(text):
    assert len(read(text, XY).x) == text.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c,name,x,y\n" + "".join(f"1,2,3,{row}\n" for row in [*ABOVE.split(), "Total,1,2"]),
        "x,y,name\n1,10,A\n2,14,B\n4,19,C\n1,2,Total\n",
    ],
)
def test_a_totals_label_is_found_in_any_column_of_labels(text):
    assert refused(text, XY).line == 5


def test_a_total_is_known_beside_a_missing_value_and_a_column_of_dates():
    rows = [f"2026-01-{day:02},{10 + day * day % 7}\n" for day in range(1, 11)]
    total = sum(10 + day * day % 7 for day in range(1, 11))
    text = "day,y\n" + "".join(rows) + f"2026-01-11,\n2026-01-31,{total}\n"
    assert refused(text, drop_missing=True).line == 13


def test_padding_is_no_part_of_a_label():
    table = read("x,y,g\n1,5,a\n2,7, a \n4,8,07\n", {"groups": "g"})
    assert list(table.groups.keys) == ["a", "07"]


def test_advice_points_to_the_cures_where_the_lines_are_many():
    text = "x,y\n" + "1,5\n2,7\n3,8o\n" * 30 + "4,9\n"
    assert "Give the lines in cures (" in refused(text).detail


def test_several_totals_are_known_by_their_labels_alone():
    refusal = refused(table("Total,3,16\n", "Total,6,31\n"), XY)
    assert pairs(follow(table("Total,3,16\n", "Total,6,31\n"), refusal.cures[0], XY)) == GOOD


def test_a_cure_for_the_first_row_of_a_file_with_no_header_says_that_there_is_none():
    assert refused("3 2\n1 5\n2 7\n4 8\n").cures[0].query == {"lines": "2-", "header": "none"}
