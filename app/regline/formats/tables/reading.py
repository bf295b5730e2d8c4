"""What the reader takes and gives. This module can be imported without polars."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import numpy as np

from regline.estimation.axis import TimeUnit
from regline.estimation.core.arithmetic import Array, Indices, Instants
from regline.estimation.errors import Cure, Refusal
from regline.estimation.records import Choice, Record
from regline.estimation.sample import Labels
from regline.formats.errors import BodyCode

if TYPE_CHECKING:  # a dataclass would resolve a lazy import
    import polars as pl

type Allow = Callable[[int, int], None]
"""Told the rows, and the bytes of the chosen columns, before they are built. It raises to stop
the reading. It may be told several times, and never of more rows than the file has."""

LABEL_ROLES = ("clusters", "groups")
ROLES = ("x", "y", "weights", *LABEL_ROLES)
PREVIEW_ROWS, _MOST_RUNS = 20, 10_000
LONGEST_LINES = 2000
"""The most characters in the option `lines`."""


class TableFormat(Choice):
    """The format of a table."""

    CSV = "csv"
    PARQUET = "parquet"
    ARROW = "arrow"

    @property
    def media_type(self) -> str:
        return {
            "csv": "text/csv",
            "parquet": "application/vnd.apache.parquet",
            "arrow": "application/vnd.apache.arrow.file",
        }[self]


def format_of(content: bytes) -> TableFormat:
    # A header may start with a column called PAR1, but no control character follows it there.
    if content.startswith(b"PAR1") and (content[4:5] < b"\t" or content[4:5] in b"\x15\x19\x26"):
        return TableFormat.PARQUET
    if content.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return TableFormat.ARROW
    return TableFormat.CSV


class ColumnKind(Choice):
    """What a column holds. A `date` may have a time of day, and a `clock_time` has no date."""

    NUMBER = "number"
    DATE = "date"
    CLOCK_TIME = "clock_time"
    DURATION = "duration"
    LABEL = "label"
    OTHER = "other"


@dataclass(frozen=True)
class Reading:
    """How to read a file. The options hold the text that the caller wrote."""

    columns: dict[str, str] = field(default_factory=dict)
    """The column's name for each of the roles x, y, weights, clusters and groups."""
    drop_missing: bool = False
    decimal: str | None = None
    date_format: str | None = None
    time_unit: TimeUnit | None = None
    separator: str | None = None
    header: str | None = None
    lines: str | None = None
    missing_values: str | None = None
    x_cell: str | None = None
    y_cell: str | None = None

    @property
    def given_date_format(self) -> str | None:
        return None if (self.date_format or "").lower() == "none" else self.date_format

    @property
    def markers(self) -> list[str]:
        """The caller's own markers of a missing value."""
        return [each.strip() for each in (self.missing_values or "").split("|") if each]


@dataclass(frozen=True)
class Table:
    """The chosen columns of a file. NaN and NaT are missing values."""

    format: TableFormat
    x: Array | Instants
    y: Array
    weights: Array | None
    clusters: Labels | None
    groups: Labels | None
    group_keys: pl.Series | None
    """Along `groups.keys`, in the type that the file gave them. The blank label is null."""
    longest_label: int
    x_name: str
    y_name: str
    time_unit: TimeUnit | None
    """The unit of x, where x is a time."""
    drop_missing: bool
    """Whether incomplete rows are to be left out: as was asked, or since all of them are empty."""
    lines: Indices | None
    """In a text file, the line that each row starts on."""
    place: Callable[[str, int], tuple[str, int | None]]
    """For a role and a row: the words that find the cell, and its line in a text file."""


@dataclass
class PreviewRow(Record):
    """A row of data, as it was read."""

    line: int
    """The line that the row starts on, from 1. In Parquet and Arrow, its position plus 1."""
    cells: list[str]
    """The start of each cell's text, along `names`."""


@dataclass
class LineRun(Record):
    """The start of a run of rows that lie on consecutive lines."""

    row: int
    """The position of the run's first row among the rows of data, from 0."""
    line: int
    """The line of that row, from 1."""


def line_runs(lines: Indices | None) -> list[LineRun]:
    """Parquet and Arrow have no lines, and are one run."""
    if lines is None:
        return [LineRun(0, 1)]
    starts = np.flatnonzero(np.diff(lines, prepend=-1) != 1)[:_MOST_RUNS]
    return list(map(LineRun, starts.tolist(), lines[starts].tolist(), strict=True))


@dataclass
class CsvColumns(Record):
    """The columns of a file, for a caller who has yet to choose among them."""

    names: list[str]
    """The columns, in order. One with no name of its own is `column_N`, counted from 1."""
    kinds: list[ColumnKind]
    """What each holds, along `names`. `other` is a type that cannot be used, such as a list."""
    distinct: list[int | None]
    """Along `names`, how many labels a column has, where it could be `groups`; otherwise null.
    That is counted up to 100, in the first six columns whose labels or whole numbers repeat."""
    numeric: list[str]
    """Those that hold numbers or times, and so could be x or y."""
    dates: list[str]
    """Those that hold dates or clock times."""
    header_line: int | None
    """The line of the header, from 1; null where no line is one."""
    preview: list[PreviewRow]
    """The first 20 rows of data."""
    line_runs: list[LineRun]
    """The first 10,000 runs. A row's line is its run's line plus its distance into the run."""


def unreadable(detail: str, *options: str, line: int | None = None) -> Refusal:
    """A refusal of the file, which points to some options."""
    return Refusal(BodyCode.UNREADABLE_TABLE, detail, *((each,) for each in options), line=line)


def _advice(cure: Cure) -> str:
    query = urlencode(cure.query, safe="/:,|").replace("&", " with ")
    label = cure.label[0].lower() + cure.label[1:]
    return f"{query if len(query) < 100 else 'the lines in cures'} ({label})"


def curable(cause: str, line: int | None, *cures: Cure) -> Refusal:
    """A refusal whose advice is its cures, written as they would be in a URL."""
    advice = f" Give {', or '.join(map(_advice, cures))}." if cures else ""
    places = dict.fromkeys((option,) for cure in cures for option in cure.query)
    refusal = Refusal(BodyCode.UNREADABLE_TABLE, cause, *places, line=line, cures=cures)
    refusal.detail += advice  # each of its faults keeps the cause alone
    return refusal
