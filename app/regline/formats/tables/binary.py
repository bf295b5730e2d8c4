"""The columns of a Parquet or Arrow file."""

import io
import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl

from regline.estimation.errors import invalid
from regline.formats.tables import dates, labels, metadata, names
from regline.formats.tables.column import TEXT_TYPES, Column
from regline.formats.tables.reading import (
    LABEL_ROLES,
    Allow,
    ColumnKind,
    Reading,
    TableFormat,
    format_of,
    unreadable,
)
from regline.formats.text import printable

# Without these, polars panics at a zone such as +05:30 or at an interval, in any column.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
os.environ["POLARS_IMPORT_INTERVAL_AS_STRUCT"] = "1"
pl.Config.reload_env_vars()

_UNNAMED_INDEX = "__index_level_"


def kind(dtype: pl.DataType) -> ColumnKind | None:
    """None for text, whose cells must tell."""
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return ColumnKind.NUMBER
    other = ColumnKind.LABEL if dtype == pl.Binary else ColumnKind.OTHER
    return None if dtype in TEXT_TYPES else dates.TYPES.get(dtype.base_type(), other)


def shown(cells: pl.Series) -> list[str]:
    try:
        texts = labels.as_text(cells)
    except pl.exceptions.PolarsError, pl.exceptions.PanicException:  # a date beyond the calendar
        return [""] * len(cells)
    return texts.fill_null("").to_list()


def _index(pandas: bytes, rows: int) -> dict[str, range | None]:
    """The index that pandas wrote. One that counts evenly is not stored, but only described."""
    index: dict[str, range | None] = {}
    with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
        for each in json.loads(pandas)["index_columns"]:
            if isinstance(each, str):
                index[each] = None
                continue
            steps = range(np.int64(each["start"]), np.int64(each["stop"]), each["step"])
            if len(steps) == rows and (each["name"] or steps != range(rows)):
                index[str(each["name"] or f"{_UNNAMED_INDEX}0__")] = steps
    return index


class File:
    def __init__(self, content: bytes, reading: Reading, allow: Allow) -> None:
        self.content, self.format, self.allow = content, format_of(content), allow
        for option in ("separator", "header", "lines"):
            if getattr(reading, option) is not None:
                detail = f"{option} is for text, and this is {self.format}. Leave it out."
                raise invalid(option, detail)
        parquet = self.format is TableFormat.PARQUET
        try:
            self.description = (metadata.of_parquet if parquet else metadata.of_arrow)(content)
        except struct.error, ValueError, LookupError, OverflowError, RecursionError:
            detail = f"The {self.format.title()} file is damaged, cut short or encrypted. Write it "
            detail += "again, and send all of its bytes unchanged, as curl's --data-binary does."
            raise unreadable(detail) from None
        names.require_few(len(self.description.names))
        with self._decoding():
            self.schema = self._schema()
        self.stored = list(self.schema) if parquet else self.description.names
        self.index = _index(self.description.pandas, self.description.rows)
        self.ranges = {n: each for n, each in self.index.items() if each and n not in self.stored}
        self.names = [*self.stored, *self.ranges]
        self.unusable = self.description.foreign | {
            name: str(dtype.base_type())
            for name, dtype in self.schema.items()
            if kind(dtype) is ColumnKind.OTHER
        }

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        """A panic is a fault of polars, and shows nothing about the file."""
        try:
            yield
        except pl.exceptions.PanicException:  # which is no Exception, and may quote the data
            raise RuntimeError(f"polars panicked while it read {self.format.title()}.") from None
        except pl.exceptions.PolarsError, OSError:
            detail = f"The data in the {self.format.title()} file could not be decoded. Write it "
            raise unreadable(f"{detail}again, with default settings and distinct names.") from None

    def _schema(self) -> dict[str, pl.DataType]:
        if self.format is TableFormat.PARQUET:
            return dict(pl.scan_parquet(self.content).collect_schema())
        if self.content.startswith(b"ARROW1"):
            return dict(pl.scan_ipc(self.content).collect_schema())
        # A stream that ends after its first message is a table with no rows.
        (length,) = struct.unpack_from("<I", self.content, 4)
        known = [
            i for i, n in enumerate(self.description.names) if n not in self.description.foreign
        ]
        start = self.content[: 8 + length] + b"\xff" * 4 + bytes(4)
        return dict(pl.read_ipc_stream(start, columns=known).schema)

    def _frame(self, wanted: list[str], rows: int | None) -> pl.DataFrame:
        # By position, since polars takes a name such as ^a$ for a pattern.
        positions = sorted(map(self.stored.index, wanted))
        if self.format is TableFormat.PARQUET:
            # In nanoseconds, which polars would take, Spark's timestamps end in 2262.
            spark = self.description.int96
            schema = {n: pl.Datetime("us") if n in spark else self.schema[n] for n in wanted}
            cast = pl.ScanCastOptions(datetime_cast=["nanosecond-downcast", "convert-timezone"])
            return pl.scan_parquet(
                self.content, schema=schema, cast_options=cast, extra_columns="ignore", n_rows=rows
            ).collect()
        if self.content.startswith(b"ARROW1"):
            return pl.read_ipc(self.content, columns=positions, n_rows=rows)
        return pl.read_ipc_stream(io.BytesIO(self.content), columns=positions, n_rows=rows)

    def columns(self, wanted: list[str], rows: int | None = None) -> dict[str, pl.Series]:
        """Some columns or their first rows, if the file's account of their size is allowed."""
        count = self.description.rows
        size = max(self.description.size(wanted), 0 if rows else 8 * count * len(wanted))
        self.allow(count, size)
        found = {}
        if stored := [name for name in wanted if name not in self.ranges]:
            with self._decoding():
                frame = self._frame(stored, rows)
                found = {each.name: _in_utc(each.alias("cells")) for each in frame}
            self.allow(len(frame), max(size, sum(map(_text_bytes, found.values()))))
        for name in self.ranges.keys() & wanted:
            found[name] = pl.Series(self.ranges[name][:rows])
        return found


def _in_utc(cells: pl.Series) -> pl.Series:
    """Polars can hold a zone such as +05:30, but can do nothing with it."""
    dtype = cells.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return cells.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    return cells


def _text_bytes(cells: pl.Series) -> int:
    """A long entry of a dictionary takes its length again for each row that is worked on."""
    if cells.dtype == pl.Binary:
        return int(cells.bin.size().cast(pl.Int64).sum())
    if cells.dtype not in TEXT_TYPES:
        return 0
    lengths = cells.str.len_bytes() if cells.dtype == pl.String else cells.cat.len_bytes()
    return int(lengths.cast(pl.Int64).sum())


def read(file: File, reading: Reading) -> dict[str, Column]:
    # An index is x beside one column, and is left out beside two, if it is unnamed or only counts.
    spare = [name in file.ranges or _UNNAMED_INDEX in name for name in file.names]
    positions = names.choose(file.names, reading.columns, lambda i: not spare[i])
    chosen = {role: file.names[position] for role, position in positions.items()}
    unnamed = reading.columns.keys().isdisjoint("xy") and names.folded(chosen["y"]) != "y"
    if unnamed and chosen["y"] in file.index and chosen["x"] not in file.index:
        chosen["x"], chosen["y"] = chosen["y"], chosen["x"]
    for role, name in chosen.items():
        is_bytes = file.schema.get(name) == pl.Binary and role not in LABEL_ROLES
        if type_name := "Binary" if is_bytes else file.unusable.get(name):
            detail = f'Column "{printable(name, 60)}" has the type {type_name}. Choose a column '
            raise unreadable(f"{detail}of numbers, times or text.", role)
    found, columns = file.columns(list(set(chosen.values()))), {}
    for role, name in chosen.items():
        cells = found[name]
        if role not in LABEL_ROLES and cells.dtype in TEXT_TYPES:
            cells = cells.cast(pl.String)
        columns[role] = Column(name, cells, markers=reading.markers)
    return columns
