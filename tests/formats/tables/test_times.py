"""Dates, clock times and durations, against Python's own."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from regline.estimation.axis import TimeUnit
from regline.estimation.errors import Refusal
from regline.formats.tables import dates, strptime
from tests.formats.tables.helpers import counted, follow, read, refusal, refused


def column(*cells):
    return "t;y\n" + "".join(f"{cell};{i * i}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    "style",
    ["%Y-%m-%d %H:%M:%S.%f", "%d/%m/%y %I:%M %p", "%G-W%V %A", "%a %G%V", "%G-%V-%u", "%Y %j",
     "%b %d, %Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d%H", "20%y <%m>", "%I:%M", "%Y-%m-%d+0230"],
)  # fmt: skip
def test_a_format_means_what_it_does_in_python(style):
    counts = np.random.default_rng(0).integers(-(10**15), 3 * 10**15, 300)
    texts = [each.strftime(style) for each in counts.view("M8[us]").tolist()]
    style = style.replace("+0230", "%z")
    times = [datetime.strptime(text, style) for text in texts]
    times = [t.replace(tzinfo=None) - t.utcoffset() if t.tzinfo else t for t in times]
    expected = [t.replace(year=1970) if style == "%I:%M" else t for t in times]
    assert strptime.parse(pl.Series(texts), style).times.tolist() == expected


@pytest.mark.parametrize("zone", ["", "Z", "+00:00", "+05:30", "-08:00"])
@pytest.mark.parametrize("time", ["23:59", "23:59:07", "23:59:07.250", "23:59:07.123456789"])
def test_times_like_the_first_and_unlike_it_are_read_as_python_reads_them(time, zone):
    texts = [f"1969-12-31T{time}{zone}", f"2026-07-01T{time}+02:00", "2026-07-01 01:02:03.5"]
    times = [datetime.fromisoformat(text) for text in texts]
    expected = [t.replace(tzinfo=None) - (t.utcoffset() or timedelta()) for t in times]
    assert dates.read_times(texts, "times").tolist() == expected


@pytest.mark.parametrize("cell", ["01/02/26", "30/02/2026", "01/02/0000", "01/02/2026 25:00"])
def test_a_day_that_is_not_in_the_calendar_or_the_format_is_not_read(cell):
    assert strptime.parse(pl.Series([cell, "01/02/2026"]), "%d/%m/%Y").unread.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("cells", "firsts"),
    [
        (["23.06.13 06:00", "23.06.13 18:00", "23.06.14 06:00"], ["2023-06-13", "2013-06-23"]),
        (["13.06.23", "14.06.23", "15.06.23"], ["2023-06-13", "2013-06-23"]),
        (["16/01/26", "17/01/26", "27/05/26"], ["2026-01-16", "2016-01-26"]),
        (["Jul-24", "Jul-25", "Jul-26"], ["1970-07-24", "2024-07-01"]),
        (["2000/01", "2001/02", "2012/13"], ["2001-01-01"]),
        (["20251231", "20260101"], ["2025-12-31"]),
        (["1/13/55", "1/14/56"], ["2055-01-13"]),
        (["11:50 PM", "11:55 PM", "12:05 AM"], ["1970-01-01"]),
    ],
)
def test_the_look_of_the_dates_orders_the_cures_and_settles_nothing(cells, firsts):
    cures = refused(column(*cells)).cures[: len(firsts)]
    assert [str(follow(column(*cells), cure).x[0])[:10] for cure in cures] == firsts


def test_one_slip_does_not_turn_a_column_of_dates_round():
    assert refused(column("28.02.26", "30.02.26", "01.03.26", "02.03.26")).cures


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["0:00:00", "16:30:00", "92:45:00", "120:00:00"], [0, 16.5, 92.75, 120]),
        (["-0:30:00", "0:00:00", "1:00:00"], [-0.5, 0, 1]),
        (["0 days 12:00:00", "1 day, 2:00:00"], [12, 26]),
        (["23:00", "24:00"], [23, 24]),
    ],
)
def test_elapsed_times_are_durations(cells, hours):
    table = read(column(*cells), time_unit=TimeUnit.HOUR)
    assert (list(table.x), table.x_name, table.time_unit) == (hours, "t (hours)", None)


def test_two_fields_past_24_may_be_minutes():
    text = column("19:30", "25:30", "31:00")
    found = [follow(text, cure, time_unit=TimeUnit.MINUTE).x[1] for cure in refused(text).cures]
    assert found == [25.5, 1530]


def test_clock_times_fall_on_the_first_day():
    assert counted(read(column("06:00", "6:00 PM"))) == [0.25, 0.75]


def test_a_marker_marks_a_date_however_it_is_written():
    table = read(column("30.12.2025", "31.12.9999"), missing_values="9999-12-31", drop_missing=True)
    assert np.isnat(table.x).tolist() == [False, True]


def test_a_format_that_fits_no_cell_is_blamed_and_not_the_rows():
    assert "another date_format" in refusal(column("1 Jan 2026", "2 Jan 2026"), date_format="%F")


@pytest.mark.parametrize(
    ("cells", "typed", "value"),
    [
        (["1.200,5", "900"], "3.500", 3500),
        (["1,200.5", "900"], "3.500", 3.5),
        (["12,5%", "9%"], "20%", 20),
        (["$12.5", "$9"], "20", 20),
        (["13/01/1970", "14/01/1970"], "03/02/1970", 33),
        (["13/01/1970", "14/01/1970"], "1970-01-03", 2),
        (["09:00", "10:00"], "12:00", 0.5),
        (["9:00:00", "30:00:00"], "6:00:00", 0.25),
    ],
)
def test_a_typed_value_is_read_as_its_column_was(cells, typed, value):
    table = read(column(*cells), x_cell=typed)
    assert (counted(table) if table.time_unit else list(table.x)) == [value]
    assert np.isnan(table.y).tolist() == [True]


@pytest.mark.parametrize(
    ("cells", "typed"),
    [
        (["1", "2"], "3.500"),
        (["1.5", "2"], "20%"),
        (["1.5", "2"], ""),
        (["2026-01-01", "2026-01-02"], "11:00"),
        (["2026-01-01", "2026-01-02"], "01/02/2026"),
        (["09:00", "10:00"], "11"),
    ],
)
def test_a_typed_value_that_the_column_does_not_explain_is_refused(cells, typed):
    assert f'"{typed}"' in refusal(column(*cells), x_cell=typed)


def test_the_hour_24_ends_a_day():
    table = read("x,y\n2025-12-31 23:00,1\n2025-12-31 24:00,2\n")
    assert table.x[1] == np.datetime64("2026-01-01")
    assert refused("x,y\n2025-12-31 23:00,1\n2025-12-31 24:01,2\n").line == 3


@pytest.mark.parametrize("minutes", [15, 45])
def test_times_of_a_race_may_leave_out_the_hours(minutes):
    text = f"x,y\n1:02:00,1\n{minutes}:10,2\n"
    stopwatch, clock = (follow(text, cure).x for cure in refused(text).cures)
    assert list(stopwatch * 86_400) == pytest.approx([3720, 60 * minutes + 10])
    assert len(clock) == 2


@pytest.mark.parametrize("code", ["9999-12-31", "9999-12-31 23:59:59", "0001-01-01"])
def test_an_end_of_the_calendar_is_doubted(code):
    text = column("2026-01-05", code, "2026-01-07")
    drop, keep = refused(text).cures
    assert list(np.isnat(follow(text, drop).x)) == [False, True, False]
    assert not np.isnat(follow(text, keep).x).any()


@pytest.mark.parametrize(
    "cells",
    [
        ["120105", "130210"],  # too few to rule out chance
        ["20260105", "20260106", *["20260107"] * 20, "20269999"],
        ["2000-01", "2000-01"],
        ["2000M01", "2001M02"],
        ["2000-01", "2001-02", "2001-03"],
        ["18:00", "17:00", "19:00"],  # a little out of order
        ["23:00", "15:00", "07:00"],  # in falling order
        ["1:00:00", "30:00:00", "2:00:00", "3:00:00"],
        ["2055-01-13", "2056-01-14"],
    ],
)
def test_cells_that_only_resemble_a_doubt_are_read(cells):
    assert len(read(column(*cells)).x) == len(cells)


def test_a_given_format_settles_that_seasons_are_months():
    table = read(column("2000/01", "2001/02"), date_format="%Y/%m")
    assert table.x[1] == np.datetime64("2001-02")


def test_a_season_ends_in_the_century_of_its_start():
    assert read(column("1998/99", "2044/45"), date_format="%Y/%y").x[1] == np.datetime64("2045")


def test_digits_that_may_be_dates_are_named_by_their_first_cell_and_can_be_numbers():
    text = column("", "20260105", "20260106")
    doubt = refused(text, drop_missing=True)
    assert (doubt.line, doubt.cures[1].label) == (3, "Read them as numbers")


def test_no_format_settles_short_years_that_would_span_two_centuries():
    doubt = refused(column("13/01/55", "13/01/75"), date_format="%d/%m/%y")
    assert ("Write four digits" in doubt.detail, doubt.cures) == (True, [])


@pytest.mark.parametrize(
    ("good", "wanted"),
    [("2026-01-05", "a date in the format %Y-%m-%d"), ("2026-01", "a date"), ("10:30", "a time")],
)
def test_a_cell_that_is_no_time_is_told_what_its_column_holds(good, wanted):
    assert f'"soon" is not {wanted}' in refusal(column(good, good, "soon", good))


def test_a_clock_time_stays_one_when_its_zone_moves_it_to_another_day():
    assert read(column("00:30:00+02:00", "06:00:00+02:00")).time_unit is TimeUnit.DAY


@pytest.mark.parametrize(
    ("date_format", "cause"),
    [
        ("%U", "not supported"),
        ("%A", "does not describe a date"),
        ("%Y" + "-" * 70, "does not describe a date"),
        ("%Y-W%V", "%G and %V together"),
        ("%H:%M %p", "%I with %p"),
        ("%d.%d.%Y", "a field twice"),
    ],
)
def test_a_format_that_would_be_misread_is_refused(date_format, cause):
    assert cause in refusal(column("1", "2"), date_format=date_format)


def test_a_blank_in_a_format_stands_for_any_run_of_blanks():
    assert strptime.parse(pl.Series(["Jan  \t5 1970"]), "%b %d %Y").times[0] == np.datetime64(
        4, "D"
    )


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("1970-01-01 10:75", "%Y-%m-%d"),
        ("10:75", "%H:%M"),
        ("75 1970", "%M %Y"),
        ("1:2:03", "%H:%S"),
    ],
)
def test_only_the_first_field_of_an_elapsed_time_counts_on(cell, date_format):
    assert strptime.parse(pl.Series([cell]), date_format).unread.all()


def test_a_time_in_json_that_is_not_iso_is_refused_by_its_place():
    with pytest.raises(Refusal) as raised:
        dates.read_times(["2026-01-05", "2026-1-6"], "times")
    assert raised.value.faults[0][0] == ("times", 1)


def test_a_time_before_a_date_is_no_elapsed_time():
    assert strptime.parse(pl.Series(["30:00 01.02.2026"]), "%H:%M %d.%m.%Y").unread.all()
    assert strptime.parse(pl.Series(["0130"]), "%H%M").times[0] == np.datetime64(90, "m")
