from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regline.estimation.axis import TimeUnit
from regline.estimation.errors import Refusal
from tests.formats.tables.helpers import counted, read, refusal

SPEND = [20.96, 38.07, 6.62, 38.0, -13.16, 17.51]
REVENUE = [3495.2, 4682.6, 2158.9, 1004284.6, 707.3, 3172.3]
ROWS = [f"Zürich,{a},{b}" for a, b in zip(SPEND, REVENUE, strict=True)]
CLEAN = "\n".join(["city,spend,revenue", *ROWS, ""])
NAMES = {"x": "spend", "y": "revenue"}


def styled(separator, point, thousands, quote=""):
    def cell(value):
        return quote + f"{value:,}".translate({44: thousands, 46: point}) + quote

    rows = [("city", "spend", "revenue")]
    rows += [("Bern", cell(a), cell(b)) for a, b in zip(SPEND, REVENUE, strict=True)]
    return "\n".join(separator.join(row) for row in rows)


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("spend", " SPEND"),
    "title": "Sales; 2026, by city\n\n" + CLEAN,
    "title with a comma and a year": "Umsatz, 2025\n" + styled(";", ",", ""),
    "time of export": "2026-01-05,10:30\n" + CLEAN,
    "quoted title": '"Sales" by city\n' + CLEAN,
    "notes": "Exported,2026-01-05\nPeriod,2025-01-01,2025-12-31\nRows,6\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("2158.9\n", "2158.9\n\n  \n") + ",,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\nZ", ",\nZ").replace("revenue,", "revenue"),
    "line break in a cell": CLEAN.replace("Zürich", '"Zü,\n""rich"""'),
    "inch marks": CLEAN.replace("Zürich", '5" pipe'),
    "a firm called Total": CLEAN.replace("Zürich,6", "Total Energies,6"),
    "a category called Total": CLEAN.replace("Zürich", "Total"),
    "exponents": CLEAN.replace("20.96", "2.096E+01"),
    "true minus": CLEAN.replace("-", "−"),
    "decimal commas": styled(";", ",", ""),
    "quoted decimal commas": styled(",", ",", "", '"'),
    "thousands commas": styled(",", ".", ",", '"'),
    "padded quotes": styled(" , ", ".", ",", '"'),
    "thousands points": styled(";", ",", "."),
    "thousands spaces": styled("\t", ",", "\u202f"),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_as_the_clean_file(way):
    sample = read(SAVED[way], NAMES)
    assert (list(sample.x), list(sample.y)) == (SPEND, REVENUE)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n3,4\n",
        "1,5;2\n3;4\n",
        "Results\n\n1.5\t2\n3\t4",
        "Results, final\na,b\n1.5,2\n3,4\n",
        "Umsatz, 2025\na;b\n1,5;2\n3;4\n",
        "Period,2025-01-01,2025-12-31\nMark 1,Marketing 2024\n1.5,2\n3,4\n",
        "1st,2nd\n1.5,2\n3,4\n",
        "Na,K\n1.5,2\n3,4\n",
        ",a,,b\n,1.5,,2\n,3,,4\n",
    ],
)
def test_two_columns_need_no_names_and_lose_no_first_row(text):
    sample = read(text)
    assert (list(sample.x), list(sample.y)) == ([1.5, 3], [2, 4])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["coût €", "Größe", "año", "µ"])
def test_accented_names_survive(encoding, name):
    assert read(f"{name};y\n1;2\n2;3\n".encode(encoding)).x_name == name


def test_years_can_be_names_and_columns_without_names_can_be_chosen():
    assert list(read("2025,2026\n1,2\n3,4\n", {"x": "2026", "y": "2025"}).x) == [2, 4]
    assert list(read("1,2,3\n4,5,6\n", {"x": "column_3", "y": "column_1"}).x) == [3, 6]


@pytest.mark.parametrize("token", ["", "NA", "n/a", "NaN", "#N/A", " "])
def test_missing_cells_are_refused_by_line_or_kept_in_place(token):
    text = f"x,y\n\n{token},1\n2,3\n4,5\n"
    assert refusal(text).startswith('line 3, column "x"')
    np.testing.assert_equal(read(text, drop_missing=True).x, [np.nan, 2, 4])


def test_a_late_decimal_is_not_taken_for_an_integer():
    assert read("x;y\n" + "1;2\n" * 500 + "1,5;2\n").x[-1] == 1.5
    assert "decimal=" in refusal("x;y\n" + "1;2\n" * 500 + "1.500;2\n")


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("a;b\n1;1.200\n2;2.500\n", 1.2, 1200), ('a,b\n1,"1,200"\n2,"2,500"\n', 1200, 1.2)],
)
def test_a_number_with_two_readings_waits_for_the_option(text, point, comma):
    assert "decimal=" in refusal(text)
    assert (read(text, decimal=".").y[0], read(text, decimal=",").y[0]) == (point, comma)


def test_the_file_itself_can_settle_the_decimal_mark():
    assert read("a,b\n1,1.200\n2,2.500\n").y[0] == 1.2
    assert read("a;b\n1,5;1.200\n2;2.500\n").y[0] == 1200
    assert read("a;b\n1;1.200\n2;2.5\n").y[0] == 1.2


DAYS = [date(2026, 1, 5), date(2026, 1, 16), date(2026, 5, 27)]


@pytest.mark.parametrize(
    "style",
    ["%F", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%d-%b-%y", '"%B %d, %Y"',
     "%FT00:00:00Z", "%F 02:00:00.000+02:00", "%m/%d/%Y 12:00\u202fAM",
     '"%A, %b. %d, %Y"'],
)  # fmt: skip
def test_dates_are_days_since_1970(style):
    sample = read("day,y\n" + "".join(f"{day.strftime(style)},1\n" for day in DAYS))
    assert counted(sample) == [(day - date(1970, 1, 1)).days for day in DAYS]
    assert sample.x_name == "day (days since 1970-01-01)"


def test_times_may_vary_in_detail_and_be_counted_in_another_unit():
    text = "2026-01-05,1\n2026-01-05 10:30,2\n2026-01-05 10:30:01.25,3\n"
    midnight = (datetime(2026, 1, 5) - datetime(1970, 1, 1)) / timedelta(seconds=1)
    assert [each - midnight for each in counted(read(text, time_unit=TimeUnit.SECOND))] == [
        0,
        37_800,
        37_801.25,
    ]


def test_months_count_from_their_first_day():
    for months in (("Jan 1970", "February 1970"), ("1970-01", "1970-02"), ("1/1970", "2/1970")):
        assert counted(read("m,y\n{},1\n{},2\n".format(*months))) == [0, 31]


def test_a_date_with_two_readings_waits_for_the_option():
    text = "m,y\n01/01/1970,1\n02/01/1970,2\n"
    assert refusal(text).startswith('line 3, column "m"')
    assert "date_format" in refusal(text)
    assert counted(read(text, date_format="%m/%d/%Y")) == [0, 31]
    assert counted(read("19700101,1\n19700103,2\n", date_format="%Y%m%d")) == [0, 2]


ROLLUP = "r,s,x,y\nE,a,10,21\nE,b,20,42\nE,,30,63\nW,a,40,73\nW,b,5,9\nW,,45,82\n,,75,145\n"
TOTALS = f"{sum(SPEND):.2f},{sum(REVENUE):.1f}"


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("Total,1,2", "totals row"),
        ("Gesamt:,1,2", "totals row"),
        (f",{TOTALS}", "totals row"),
        (f"Yhteensä,{TOTALS}", "totals row"),
        (f",5,{sum(REVENUE):.1f}", "totals row"),
        (f"Zürich Total,5,{sum(REVENUE):.1f}", "totals row"),
        (f"Average,{np.mean(SPEND):.1f},{np.mean(REVENUE):.0f}", "totals row"),
        (",Total,5", "totals row"),
        ("Bern,1,3,495.2", "4 cells"),
        ('"Bern,1,2\nChur,3,4', "not closed"),
        ('"3\\" pipe",1,2\nChur,3,4\n"4\\" pipe",5,6', "not closed"),
        ('",1,2\nChur,3,4\n",5,6', "takes in the rows"),
        ("Total 2025,1,2", "totals row"),
        (f"Max,{max(SPEND)},{max(REVENUE)}\nMin,{min(SPEND)},{min(REVENUE)}", "totals row"),
        (f",{TOTALS}\nSource: survey", "totals row"),
        (f",{TOTALS}\n,18,169750", "totals row"),
        (f"Bern,{'1' * 50_000}a,2", "not a finite number"),
        ("Bern,12%,2", "not a finite number"),
        ("Bern,inf,2", "not a finite number"),
        ("Bern,1e999,2", "not a finite number"),
        ("Bern,1 2,2", "not a finite number"),
        ('Bern,"1,5",2', "decimal mark"),
    ],
)
def test_a_bad_row_is_refused_by_the_files_own_line(last, cause):
    detail = refusal("Title\n\n" + CLEAN.replace("Zürich", '"Zü\nrich"', 1) + last + "\n", NAMES)
    assert detail.startswith("line 11")
    assert cause in detail


@pytest.mark.parametrize(
    "text",
    ["1,2\n2,4\n3,6\n", "0,0\n1,1\n2,2\n3,3\n", "1,1\n1,1\n2,2\n4,5\n", "1,2\n3,4\n2,3\n2,3\n"],
)
def test_short_plain_data_are_not_taken_for_totals(text):
    assert len(read(text).x) == text.count("\n")


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        (CLEAN, {"x": "spend", "y": "income"}, '"city", "spend", "revenue"'),
        (CLEAN, {}, "Say which columns"),
        ("a,A,a\n1,2,3\n", {"x": "a", "y": "A"}, "2 columns are called"),
        ("", {}, "empty"),
        (CLEAN.replace("\n", ""), NAMES, "--data-binary"),
        ("PK\x03\x04\n", {}, "workbook"),
        ("x,y\n<0.5,<0.1\nn.d.,n.d.\n1,2\n2,4\n", {}, "line 2"),
        ("1,900\n2,1,200\n3,1,500\n", {}, "line 2 has 3 cells"),
        ("x,y,\n4,900,\n5,1,000\n", {}, "line 3 has 3 cells"),
        ("x,y,note\n4,900,\n5,1,000,\n", {"x": "x", "y": "y"}, "line 3 has 4 cells"),
        ("x,y\n25/01/05,1\n25/01/16,2\n25/02/19,4\n", {}, "%y/%m/%d"),
        ("r,x,y\nNULL,75,145\na,10,21\nb,20,42\nc,45,82\n", {"x": "x", "y": "y"}, "line 2 looks"),
        ("r,x,y\na,10,21\nb,20,42\nc,40,73\nd,5,9\n,76,146", {"x": "x", "y": "y"}, "line 6 looks"),
        (ROLLUP, {"x": "x", "y": "y"}, "totals row"),
        ("x,y\nabc,1\n2,3\n4,5\n", {}, "line 2"),
        ("x,y\n1/13/55,1\n1/14/75,2\n", {}, "date_format"),
        ("x,y,w\n1,2,1\n2,3,-1\n", {"weights": "w"}, "line 3"),
    ],
)
def test_what_cannot_be_read_says_why(text, columns, cause):
    assert cause in refusal(text, columns)


# Sixteenths above 1 have four decimals, so they cannot be thousands, codes of nines or dates;
# and no one of them is the sum of others.
unambiguous = st.integers(2400, 3199).map(lambda n: (2 * n + 1) / 16)


@given(
    st.lists(st.tuples(unambiguous, unambiguous), min_size=1, max_size=30),
    st.sampled_from([",.", ";,", ";.", "\t,", "\t.", " .", "|."]),
    st.sampled_from(["", "a{0}b\n", "Notes\n\na{0}b\n", "# A note, too\na{0}b\ns{0}mV\n"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_a_table_with_one_reading_is_read_and_never_refused(rows, marks, head, end):
    separator, point = marks
    lines = (separator.join(repr(v).replace(".", point) for v in row) + end for row in rows)
    sample = read(head.format(separator) + "".join(lines))
    assert list(zip(sample.x, sample.y, strict=True)) == rows


pieces = st.sampled_from([*'12,,;\t\n\n\n". -x\0', "NA", "1/2/26", "sep=", "Total", "é", "10:30"])


@settings(max_examples=400)
@given(st.lists(pieces, max_size=30).map("".join) | st.binary(max_size=30), st.booleans())
def test_any_bytes_give_a_sample_or_a_refusal(content, drop):
    try:
        sample = read(content, drop_missing=drop)
    except Refusal as refused:
        outcome = refused.code
    else:
        outcome = "read" if len(sample.x) == len(sample.y) else "ragged"
    assert outcome in ("read", "unreadable_table", "missing_value")


@pytest.mark.parametrize("rows", ["0.1,0.11 0.2,0.19 0.5,0.52 1,1.00", "1,5 2,7 3,4 6,5"])
def test_a_rising_series_is_not_taken_for_totals(rows):
    assert len(read(rows.replace(" ", "\n")).x) == 4


def test_categories_and_gaps_in_other_columns_are_not_taken_for_totals():
    rng = np.random.default_rng(0)
    for _ in range(100):
        labels = rng.choice(["all day", "average", "Max", "night", "morning", ""], 30)
        rows = (f"{label},{rng.integers(1, 6)},{rng.integers(1, 6)}\n" for label in labels)
        assert len(read("shift,x,y\n" + "".join(rows), {"x": "x", "y": "y"}).x) == 30


def test_a_date_format_needs_no_time_and_finds_the_column_of_dates():
    sample = read("1,1/2/1970 12:00\n2,1/3/1970\n", date_format="%m/%d/%Y")
    assert (list(sample.x), list(sample.y)) == ([1, 2], [1.5, 2])


def test_a_quoted_label_is_kept_to_the_letter():
    assert list(read('x, y, g\n1, 2, "a, ""b"""\n', {"groups": "g"}).groups.keys) == ['a, "b"']


def test_a_last_row_without_its_y_is_missing_and_no_total():
    assert "missing value" in refusal("a,b\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n5,10.1\n7.5,\n")


def test_one_column_of_whole_numbers_is_not_blamed_on_decimal_commas():
    assert "decimal" not in refusal("x\n1\n2\n")


@pytest.mark.parametrize("row", range(4, 10))
def test_a_byte_order_mark_within_a_file_is_no_part_of_a_number_wherever_a_block_starts(row):
    lines = ["1,2", "2,5", "3,4", "4,9"] * 4
    text = "\n".join(["x,y", *lines[:row], "\ufeff1,2", *lines[row:]])
    assert refusal(text).startswith(f"line {row + 2}")


def test_a_label_that_most_rows_have_marks_no_total():
    table = read("g,x,y\nNA,1,2\nEU,2,3\nNA,3,5\n", {"groups": "g"})
    assert list(table.groups.keys) == ["NA", "EU"]


def test_short_rows_under_a_wide_header_are_not_filled_out(monkeypatch):
    monkeypatch.delattr(pl, "scan_csv")
    header = ",".join(f"c{i}" for i in range(1000))
    assert len(read(f"{header}\n" + "1,2\n3,5\n" * 2000, {"x": "c0", "y": "c1"}).x) == 4000


def test_the_reading_stops_once_it_is_past_the_limit():
    def allow(rows, _):
        if rows > 10:
            raise OverflowError(rows)

    with pytest.raises(OverflowError) as stopped:
        read("x,y\n" + "1,2\n" * 2_400_000, allow=allow)
    assert stopped.value.args[0] < 1_200_000
