"""The columns of a Parquet or Arrow file."""

import io
import json
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from regline.estimation.errors import invalid
from regline.formats.tables import metadata, names
from regline.formats.tables.cells import Cells
from regline.formats.tables.column import TEXT_TYPES, Column
from regline.formats.tables.reading import (
    LABEL_ROLES,
    PREVIEW_ROWS,
    Allow,
    CsvColumns,
    LineRun,
    PreviewRow,
    Reading,
    TableFormat,
    unreadable,
)
from regline.formats.text import printable

_DAMAGE = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, struct.error),
    *(ValueError, TypeError, IndexError, OverflowError, RecursionError),
)
_ENDS = 1 << 16
TIMES = (pl.Date, pl.Datetime, pl.Time)


def _is_usable(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (*TEXT_TYPES, *TIMES, pl.Boolean, pl.Null)


class _File:
    def __init__(self, content: bytes, format: TableFormat, reading: Reading) -> None:
        self.content, self.format = content, format
        for option in ("separator", "header", "lines"):
            if getattr(reading, option) is not None:
                raise invalid(option, f"{option} is for text, and this is {format}. Leave it out.")
        with self._undamaged():
            self.schema = self._schema()
        names.require_few(len(self.schema))

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE:
            raise unreadable(
                f"The {self.format.title()} file is damaged, cut short or encrypted. Write it "
                "again, and send all of its bytes unchanged, as curl's --data-binary does."
            ) from None

    def _schema(self) -> dict[str, pl.DataType]:
        if self.format is TableFormat.PARQUET:
            return dict(pl.scan_parquet(self.content).collect_schema())
        if self.content.startswith(b"ARROW1"):
            return dict(pl.scan_ipc(self.content).collect_schema())
        # A stream that ends after its first message is a table with no rows.
        (length,) = struct.unpack_from("<I", self.content, 4)
        return dict(pl.read_ipc_stream(self.content[: 8 + length] + b"\xff" * 4 + bytes(4)).schema)

    def size(self, columns: list[str]) -> metadata.Size:
        parquet = self.format is TableFormat.PARQUET
        with self._undamaged():
            return (metadata.parquet_size if parquet else metadata.arrow_size)(
                self.content, columns
            )

    def frame(self, columns: list[str], rows: int | None = None) -> pl.DataFrame:
        # By position, since polars takes a name such as ^a$ for a pattern.
        positions = sorted(map(list(self.schema).index, columns))
        with self._undamaged():
            if self.format is TableFormat.PARQUET:
                return pl.read_parquet(self.content, columns=positions, n_rows=rows)
            if self.content.startswith(b"ARROW1"):
                return pl.read_ipc(self.content, columns=positions, n_rows=rows)
            return pl.read_ipc_stream(io.BytesIO(self.content), columns=positions, n_rows=rows)


def _text_bytes(cells: pl.Series) -> int:
    """A long entry of a dictionary takes its length again for each row that is worked on."""
    if cells.dtype not in TEXT_TYPES:
        return 0
    lengths = cells.str.len_bytes() if cells.dtype == pl.String else cells.cat.len_bytes()
    return int(lengths.cast(pl.Int64).sum())


def _is_index(content: bytes, name: str) -> bool:
    """Pandas stores a frame's index as its last column, and says so at one end of the file."""
    listed = re.search(rb'"index_columns": \[[^]]*', content[:_ENDS] + content[-_ENDS:])
    return listed is not None and json.dumps(name).encode() in listed[0]


def read(content: bytes, format: TableFormat, reading: Reading, allow: Allow) -> dict[str, Column]:
    file = _File(content, format, reading)
    header = list(file.schema)
    positions = names.choose(header, reading.columns, lambda i: "__index_level_" not in header[i])
    chosen = {role: header[position] for role, position in positions.items()}
    if reading.columns.keys().isdisjoint("xy") and _is_index(content, chosen["y"]):
        chosen["x"], chosen["y"] = chosen["y"], chosen["x"]
    for role, name in chosen.items():
        if not _is_usable(dtype := file.schema[name]):
            raise unreadable(
                f'Column "{printable(name, 60)}" has the type {dtype.base_type()}. Choose a column '
                "of numbers, dates or text.",
                role,
            )
    wanted = list(set(chosen.values()))
    rows, nbytes = file.size(wanted)
    allow(rows, nbytes := max(nbytes, 8 * rows * len(wanted)))
    frame = file.frame(wanted)
    allow(len(frame), max(nbytes, sum(map(_text_bytes, frame))))
    columns = {}
    for role, name in chosen.items():
        cells = frame.get_column(name).alias("cells")
        if role not in LABEL_ROLES and cells.dtype in TEXT_TYPES:
            cells = cells.cast(pl.String)
        columns[role] = Column(name, Cells.of(cells), markers=reading.markers)
    return columns


def _shown(cells: pl.Series) -> list[str]:
    try:
        texts = cells.alias("cells").cast(pl.String).fill_null("")
    except _DAMAGE:  # a date beyond the calendar
        return [""] * len(cells)
    return [names.preview(text) for text in texts]


def list_columns(content: bytes, format: TableFormat, reading: Reading, allow: Allow) -> CsvColumns:
    file = _File(content, format, reading)
    usable = [name for name, dtype in file.schema.items() if _is_usable(dtype)]
    rows, nbytes = file.size(usable)
    allow(rows, nbytes)
    shown = {each.name: _shown(each) for each in file.frame(usable, PREVIEW_ROWS)} if usable else {}
    count = min(map(len, shown.values()), default=0)
    kinds = {
        name: "date"
        if dtype in TIMES
        else names.kind(shown[name])
        if dtype in TEXT_TYPES
        else "number"
        for name, dtype in file.schema.items()
        if name in shown and dtype != pl.Null
    }
    return CsvColumns(
        names=list(file.schema),
        numeric=[name for name, kind in kinds.items() if kind in ("number", "date")],
        dates=[name for name, kind in kinds.items() if kind == "date"],
        header_line=None,
        preview=[
            PreviewRow(
                row + 1, [shown[name][row] if name in shown else "…" for name in file.schema]
            )
            for row in range(count)
        ],
        line_runs=[LineRun(0, 1)] if rows else [],
    )
