import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regline.formats.tables.reading import TableFormat
from regline.formats.tables.writer import write
from tests.formats.tables.helpers import read, refusal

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
