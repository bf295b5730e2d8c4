import io
import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regline.formats.tables.reading import TableFormat
from regline.formats.tables.writer import write
from tests.formats.tables.helpers import follow, listed, pairs, read, refusal, refused

TIMES = np.array(["2026-01-01T10:00:00.5", "NaT", "2026-01-03"], "M8[us]")
COLUMNS = {"x": TIMES, "y": np.array([0.1 + 0.2, np.inf, 3]), "g": pl.Series([7, 5, 7])}


@pytest.mark.parametrize("format", TableFormat)
def test_what_is_written_is_read_back(format):
    table = read(write(COLUMNS, format), {"groups": "g"}, drop_missing=True)
    np.testing.assert_equal(table.x, TIMES)
    np.testing.assert_equal(table.y, [0.1 + 0.2, np.nan, 3])
    assert (list(table.groups.keys), list(table.groups.codes)) == (["7", "5"], [0, 1, 0])


@pytest.mark.parametrize("format", [TableFormat.PARQUET, TableFormat.ARROW])
def test_a_damaged_file_is_refused_by_its_format(format):
    assert format.title() in refusal(write(COLUMNS, format)[:-30])


@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream"])
def test_compressed_arrow_tells_its_size_first(method):
    frame = pl.DataFrame({"x": [1.0] * 100, "y": 2.0, "g": [f"{i:01000}" for i in range(100)]})
    told = []
    content = getattr(frame, method)(None, compression="zstd").getvalue()
    read(content, {"groups": "g"}, allow=lambda *size: told.append(size))
    assert told[0] == (100, pytest.approx(100_000, rel=0.1))


def test_a_formula_stays_text_and_a_number_stays_as_it_is():
    assert write({"g": pl.Series(["=1+1", "-5"])}, TableFormat.CSV) == b"g\n'=1+1\n-5\n"


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"año": [1, 2, 4], "b": [5, 7, 8]}).set_index("año"),
        pd.DataFrame({"b": [5, 7, 8]}, index=[1, 2, 4]),
        pd.DataFrame({"a": [1, 2, 4], "b": [5, 7, 8]}, index=[0, 3, 9]),
    ],
)
def test_a_pandas_index_is_x_beside_one_column_and_left_out_beside_two(frame, method):
    getattr(frame, method)(file := io.BytesIO())
    table = read(file.getvalue())
    assert (list(table.x), list(table.y)) == ([1, 2, 4], [5, 7, 8])


KINDS = ["parquet", "file", "stream"]
XY = {"x": "x", "y": "y"}


def written(kind, table, **options):
    table, file = pa.table(table), io.BytesIO()
    if kind == "parquet":
        pq.write_table(table, file, **options)
    else:
        with getattr(pa.ipc, f"new_{kind}")(file, table.schema) as writer:
            writer.write(table)
    return file.getvalue()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("index", "x", "y"),
    [
        (pd.RangeIndex(2020, 2023, name="year"), [2020, 2021, 2022], [5, 7, 8]),
        (pd.RangeIndex(2020, 2026, 2), [2020, 2022, 2024], [5, 7, 8]),
        (pd.Index([1, 2, 4], name='t [s] "a"'), [1, 2, 4], [5, 7, 8]),
        (pd.Index([1, 2, 4], name="y"), [5, 7, 8], [1, 2, 4]),
    ],
)
def test_a_pandas_index_is_found_in_its_description(kind, index, x, y):
    table = read(written(kind, pd.DataFrame({"b": [5, 7, 8]}, index=index)))
    assert (list(table.x), list(table.y)) == (x, y)


@pytest.mark.parametrize("store_schema", [True, False])
def test_sparks_timestamps_reach_beyond_nanoseconds(store_schema):
    times = [datetime(1500, 1, 1), datetime(2026, 1, 1, 0, 0, 0, 5), datetime(9999, 12, 31)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    content = written("parquet", {"t": times, "y": [1, 2, 4]}, **options)
    drop, keep = refused(content).cures  # the calendar's last day mostly stands for no date
    assert follow(content, keep).x.tolist() == times
    assert follow(content, drop).x.tolist() == [*times[:2], None]


@pytest.mark.parametrize(
    ("x", "marker"),
    [
        (pa.array([1, -99.9], pa.float32()), "-99.9"),
        (pa.array([date(2026, 1, 1), date(9999, 12, 31)]), "9999-12-31"),
        (pa.array([datetime(2026, 1, 1), datetime(1900, 1, 1)]), "1900-01-01 00:00:00"),
    ],
)
def test_a_marker_marks_a_value_however_it_is_stored(x, marker):
    table = read(
        written("parquet", {"x": x, "y": [1, 2]}), missing_values=marker, drop_missing=True
    )
    assert np.isnan(table.x).tolist() == [False, True]


@pytest.mark.parametrize("kind", KINDS)
def test_a_second_table_in_one_body_is_not_lost(kind):
    assert "several files or streams" in refusal(written(kind, {"x": [1, 2], "y": [3, 5]}) * 2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_zone_that_is_an_offset_and_a_duration_are_read(kind):
    columns = {"x": pa.array([0, 1], pa.timestamp("us", "+05:30")), "y": [timedelta(hours=36)] * 2}
    content = written(kind, columns)
    assert pairs(read(content))[0] == (datetime(1970, 1, 1), 1.5)
    assert listed(content).kinds == ["date", "duration"]
    assert listed(content).preview[0].cells[0].startswith("1970-01-01 00:00:00")


WIDE_DECIMAL = pa.array([Decimal(1)] * 2, pa.decimal256(50, 2))
INTERVAL = pa.array([(1, 1, 1)] * 2, pa.month_day_nano_interval())


@pytest.mark.parametrize(
    ("kind", "odd"),
    [*((kind, WIDE_DECIMAL) for kind in KINDS), ("file", INTERVAL), ("stream", INTERVAL)],
)
def test_a_type_that_polars_lacks_matters_only_where_it_is_chosen(kind, odd):
    content = written(kind, {"odd": odd, "x": [1, 2], "y": [3, 5]})
    assert pairs(read(content, XY)) == [(1, 3), (2, 5)]
    assert listed(content).kinds == ["other", "number", "number"]
    assert 'Column "odd" has the type' in refusal(content, XY | {"x": "odd"})


@pytest.mark.parametrize("kind", KINDS)
def test_a_type_that_spoils_the_whole_file_is_named(kind):
    content = written(kind, {"odd": pa.array([[1]], pa.list_view(pa.int8())), "x": [1], "y": [3]})
    assert 'Column "odd" has the type ListView' in refusal(content, XY)


@pytest.mark.parametrize("kind", KINDS)
def test_a_uuid_is_a_label(kind):
    key = uuid.UUID(int=3**80)
    columns = {"x": [1, 2], "y": [3, 5], "g": pa.array([key.bytes] * 2, pa.uuid())}
    table = read(written(kind, columns), {"groups": "g"})
    assert list(table.groups.keys) == [str(key)]
    assert write({"g": table.group_keys}, TableFormat.CSV) == f"g\n{key}\n".encode()


def test_compressed_parquet_tells_its_size_first():
    columns = {"x": [1.0] * 100, "y": [2.0] * 100, "g": [f"{i:01000}" for i in range(100)]}
    told = []
    content = written("parquet", columns, compression="zstd")
    read(content, {"groups": "g"}, allow=lambda *size: told.append(size))
    assert told[0] == (100, pytest.approx(100_000, rel=0.1))


@pytest.mark.parametrize(
    ("failure", "raised"), [(pl.exceptions.PanicException, RuntimeError), (MemoryError,) * 2]
)
def test_a_failure_of_polars_is_not_blamed_on_the_file(monkeypatch, failure, raised):
    def fail(*_, **__):
        raise failure("the caller's text")

    monkeypatch.setattr(pl, "read_ipc", fail)
    with pytest.raises(raised):
        read(written("file", {"x": [1, 2], "y": [3, 5]}))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("code", "dtype"), [(-999.9, pa.float64()), (-999.9, pa.float32()), (-32768, pa.int16())]
)
def test_a_fill_value_is_a_doubt_in_a_typed_column_too(kind, code, dtype):
    content = written(kind, {"x": [1, 2, 3, 4, 5], "y": pa.array([11, 12, code, 15, 17], dtype)})
    doubt = refused(content)
    assert doubt.detail.startswith(f'row 2, column "y": "{code}" lies far')
    dropped, kept = (follow(content, cure).y for cure in doubt.cures)
    np.testing.assert_equal(dropped, [11, 12, np.nan, 15, 17])
    assert kept[2] == pytest.approx(code)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "y", [pa.array([False, True]), pa.array(["0", "1"]), pa.array(["0", "1"]).dictionary_encode()]
)
def test_flags_and_text_are_read_as_numbers(kind, y):
    assert list(read(written(kind, {"x": [1, 2], "y": y})).y) == [0, 1]


def test_bytes_are_no_numbers():
    assert "has the type Binary" in refusal(written("file", {"x": [1, 2], "y": [b"0", b"1"]}))


@pytest.mark.parametrize("option", [{"lines": "2-"}, {"header": "1"}, {"separator": ";"}])
def test_an_option_for_text_is_not_ignored(option):
    assert "is for text" in refusal(written("parquet", {"x": [1, 2], "y": [3, 5]}), **option)


@pytest.mark.parametrize(
    ("index", "rows", "names"),
    [
        (pd.RangeIndex(3), 3, ["a", "b"]),
        (pd.RangeIndex(3, name="run"), 3, ["a", "b", "run"]),
        (pd.RangeIndex(3, name="run"), 2, ["a", "b"]),  # the table was cut after pandas wrote it
        (pd.RangeIndex(7, 10, name="a"), 3, ["a", "b"]),
    ],
)
def test_a_counting_index_is_a_column_only_if_it_says_something(index, rows, names):
    frame = pd.DataFrame({"a": [1, 2, 4], "b": [5, 7, 8]}, index=index)
    content = written("parquet", pa.table(frame).slice(0, rows))
    assert listed(content).names == names
    assert list(read(content).x) == [1, 2, 4][:rows]


def test_an_index_that_is_chosen_as_y_stays_y():
    content = written("parquet", pd.DataFrame({"b": [5, 7, 8]}, pd.Index([1, 2, 4], name="t")))
    assert list(read(content, {"y": "t"}).y) == [1, 2, 4]


@pytest.mark.parametrize("label", ["a" * 1000, b"a" * 1000])
def test_a_repeated_label_is_allowed_for_in_each_row(label):
    content = written("parquet", {"x": [1] * 100, "y": [2] * 100, "g": [label] * 100})
    told = []
    read(content, {"groups": "g"}, allow=lambda *size: told.append(size))
    assert told[0][1] >= 8 * 3 * 100
    assert told[-1] == (100, 100_000)


def test_a_typed_time_of_day_is_counted_in_nanoseconds():
    content = written("file", {"x": pa.array([0, 3600], pa.time32("s")), "y": [1, 2]})
    assert read(content).x[1] == np.datetime64("1970-01-01T01:00")


def test_a_typed_date_beyond_the_calendar_is_refused_by_row():
    content = written("file", {"x": pa.array([0, 3_000_000], pa.date32()), "y": [1, 2]})
    assert refusal(content).startswith('row 1, column "x": the date is outside')


def test_typed_nanoseconds_are_not_rounded_away():
    def table(*counts):
        return written("file", {"x": pa.array(counts, pa.timestamp("ns")), "y": [1, 2, 4]})

    assert "below a microsecond" in refusal(table(0, 1500, 3500))
    assert len(read(table(0, 1000, 3000)).x) == len(read(table(0, 1500, 2 * 10**9)).x) == 3


def test_csv_keeps_a_times_zone_and_a_lone_null():
    utc = pl.Series([datetime(2026, 1, 1)]).dt.replace_time_zone("UTC")
    columns = {
        "a": np.array(["2026-01-01"], "M8[D]"),
        "b": utc.dt.convert_time_zone("Asia/Kolkata"),
        "c": utc.dt.replace_time_zone(None),
        "d": np.array(["=1"], object),
        "e": np.array([1e-20]),
    }
    row = "2026-01-01T00:00:00Z,2026-01-01T05:30:00+05:30,2026-01-01T00:00:00.000000,'=1,1e-20"
    assert write(columns, TableFormat.CSV).decode() == f"a,b,c,d,e\n{row}\n"
    assert write({"a": np.array([np.nan])}, TableFormat.CSV) == b'a\n""\n'
    assert write(dict.fromkeys("ab", np.array([np.nan])), TableFormat.CSV) == b"a,b\n,\n"


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        ([0.0, -0.0, float("nan")], [0.0, None]),
        (["a", "", None], ["a", None]),
        ([timedelta(1), timedelta(1), None], [timedelta(1), None]),
    ],
)
def test_equal_typed_labels_are_one_group_and_a_blank_one_is_none(labels, keys):
    content = written("file", {"x": [1, 2, 4], "y": [5, 7, 8], "g": labels})
    table = read(content, {"groups": "g"}, drop_missing=True)
    assert (table.group_keys.to_list(), table.groups.blank) == (keys, 1)
    assert np.isnan(table.y[2])


def test_a_label_keeps_its_zone():
    zoned = pa.array([0, 0], pa.timestamp("us", "Europe/Zurich"))
    table = read(written("file", {"x": [1, 2], "y": [5, 7], "g": zoned}), {"groups": "g"})
    assert table.group_keys.dtype.time_zone == "Europe/Zurich"


def test_a_stream_is_read_without_its_end_marker_but_not_without_its_last_rows():
    content = written("stream", {"x": [1, 2], "y": [5, 7]})[:-8]
    assert pairs(read(content)) == [(1, 5), (2, 7)]
    assert "cut short" in refusal(content[:-8])
    assert "several files or streams" in refusal(content * 2)


def test_a_compressed_dictionary_tells_its_size_first():
    labels = pa.array([f"{i:01000}" for i in range(100)]).dictionary_encode()
    table, file, told = pa.table({"x": [1] * 100, "y": [2] * 100, "g": labels}), io.BytesIO(), []
    with pa.ipc.new_stream(
        file, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as w:
        w.write(table)
    read(file.getvalue(), {"groups": "g"}, allow=lambda *size: told.append(size))
    assert told[0] == (100, pytest.approx(100_000, rel=0.1))


def test_a_parquet_file_of_many_columns_and_other_metadata_is_read():
    frame = pd.DataFrame({f"c{i}": [Decimal(5), Decimal(7)] for i in range(20)})
    table = pa.table(frame.set_axis(pd.RangeIndex(2020, 2022, name="x")))
    table = table.replace_schema_metadata({"author": "us"} | table.schema.metadata)
    assert pairs(read(written("parquet", table), {"x": "x", "y": "c19"})) == [(2020, 5), (2021, 7)]


def test_a_column_called_par1_does_not_make_a_file_parquet():
    assert pairs(read("PAR1,y\n1,5\n2,7\n")) == [(1, 5), (2, 7)]
