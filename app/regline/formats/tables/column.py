"""One chosen column, what was read from it, and the way back from a cell to its place."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regline.estimation.axis import TimeUnit, microseconds
from regline.estimation.core.arithmetic import Array, Indices, Instants
from regline.estimation.errors import Cure, Refusal
from regline.formats.tables.reading import ColumnKind, curable
from regline.formats.text import printable

MISSING = frozenset(
    [
        *("", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "n.a", "n.d.", "N/D", "<NA>", "#NA"),
        *("NaN", "nan", "NAN", "-nan", "NaT", "#N/A", "#n/a", "\\N", "missing", "Missing"),
        *("NULL", "null", "Null", "(null)", "None", "none", "NONE", ":", "…", "–", "—", "−"),
        *(mark * count for mark in ".*-?" for count in range(1, 11)),
    ]
)
SAMPLE = 20
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


class Fault(NamedTuple):
    """Rows that are no observations as they stand."""

    rows: Indices
    cause: str
    """What is wrong with the first of them, after its place."""
    column: str | None = None
    cures: Sequence[Cure] = ()
    """Those besides leaving out their lines."""
    may_be_data: bool = False


@dataclass
class Values:
    """A column as it was read. A doubt is raised only once no row is at fault."""

    values: Array | Instants
    """NaN or NaT where a cell is missing or at fault. A duration is the time so long after 1970."""
    kind: ColumnKind = ColumnKind.NUMBER
    form: str | None = None
    """The decimal mark or the date format that the text was read in."""
    sign: str = ""
    """The currency or percent sign that the cells carry."""
    fault: Fault | None = None
    doubt: Refusal | None = None

    @property
    def is_time(self) -> bool:
        return self.kind in (ColumnKind.DATE, ColumnKind.CLOCK_TIME)

    def counted(self, unit: TimeUnit = TimeUnit.DAY) -> Array:
        """As numbers, with a time or a duration counted in a unit."""
        if self.kind is ColumnKind.NUMBER:
            return np.asarray(self.values, np.float64)
        return microseconds(self.values.view("M8[us]")) / unit.microseconds


@dataclass(eq=False)
class Column:
    name: str
    cells: pl.Series
    """Text, or values where the file has types or was parsed straight to numbers."""
    lines: Indices | None = None
    """In a text file, the line that each row starts on."""
    markers: Sequence[str] = ()
    flags: str | None = None
    """The pattern of a value with a flag. Its first group is what to keep."""

    @cached_property
    def present(self) -> pl.Series:
        """The text without padding or flags, and null where it says that it is missing."""
        cells = self._unmarked(self.cells.cast(pl.String).str.strip_chars())
        return self._unmarked(cells.str.replace(self.flags, "${1}")) if self.flags else cells

    def _unmarked(self, cells: pl.Series) -> pl.Series:
        missing = cells.is_in([*MISSING, *self.markers])
        return cells.set(missing, None) if missing.any() else cells

    @cached_property
    def sample(self) -> list[str]:
        """The first cells that are not missing."""
        start = [(cell or "").strip() for cell in self.cells.head(SAMPLE).cast(pl.String).to_list()]
        if MISSING.isdisjoint(start) and not self.markers and not self.flags:
            return start
        return self.present.drop_nulls().head(SAMPLE).to_list()

    def text(self, row: int) -> str:
        text = str(self.cells.slice(row, 1).cast(pl.String).item() or "").strip()
        return text.removesuffix(".0") if self.cells.dtype.is_float() else text

    def quoted(self, row: int) -> str:
        return f'"{printable(self.text(row), 40)}"'

    def refusal(self, row: int, cause: str, *cures: Cure) -> Refusal:
        where, line = place(self.name, self.lines, row)
        return curable(f"{where}: {self.quoted(row)} {cause}", line, *cures)

    def without(self, marker: str) -> Cure:
        """The cure that takes some text for a missing value."""
        query = {"missing_values": "|".join([*self.markers, marker]), "missing": "drop"}
        return Cure(f"Drop rows with “{printable(marker, 40)}”", query)

    def strays(self, unread: NDArray[np.bool_], cause: str) -> Fault:
        """The fault of cells that are no values. The first may be a marker of a missing one."""
        rows = np.flatnonzero(unread)
        cell = self.text(int(rows[0]))
        cures = [self.without(cell)] if len(cell) <= 40 and "|" not in cell else []
        return Fault(rows, f"{self.quoted(int(rows[0]))} {cause}", self.name, cures)


def place(name: str | None, lines: Indices | None, row: int) -> tuple[str, int | None]:
    line = None if lines is None else int(lines[row])
    where = f"row {row}" if line is None else f"line {line}"
    return where if name is None else f'{where}, column "{printable(name, 60)}"', line


def first(flags: NDArray[np.bool_]) -> int | None:
    return int(flags.argmax()) if flags.any() else None
