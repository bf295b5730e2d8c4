"""One chosen column, with the way back from a cell to its place in the file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regline.estimation.errors import Refusal
from regline.formats.errors import BodyCode
from regline.formats.tables.cells import Cells
from regline.formats.text import printable

Lines = range | NDArray[np.int32]
"""The line that each row starts on."""

MISSING = frozenset(
    [
        *("", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "n.a", "n.d.", "N/D", "<NA>", "#NA"),
        *("NaN", "nan", "NAN", "-nan", "NaT", "#N/A", "#n/a", "\\N", "missing", "Missing"),
        *("NULL", "null", "Null", "(null)", "None", "none", "NONE", ":", "…", "–", "—", "−"),
        *(mark * count for mark in ".*-?" for count in range(1, 11)),
    ]
)
TOTAL = (
    r"(?:grand |sub-? ?)?tota(?:ls?|le|al|ux)"
    r"|sum|summe|somme|suma|gesamt\w*|insgesamt|итого|合计|合計"
)
TOTAL_LABEL = rf"(?i)^\W*(?:{TOTAL})(?: général| general)?\W*(?:\(.*\))?\W*$"
SAMPLE = 20
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


def _present(markers: list[str], cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    missing = cells.is_in(markers)
    return cells.set(missing, None) if missing.any() else cells


@dataclass(eq=False)
class Column:
    name: str
    cells: Cells
    """Text, or values where the file has types or was parsed straight to numbers."""
    lines: Lines | None = None
    markers: Sequence[str] = ()
    head: Sequence[str] = ()
    """The text of the first cells of a text file."""

    @cached_property
    def present(self) -> Cells:
        """The text without its padding, and null where it says that it is missing."""
        return self.cells.map(partial(_present, [*MISSING, *self.markers]))

    @cached_property
    def sample(self) -> list[str]:
        """The first cells that are not missing."""
        found = [cell for cell in self.head if cell not in MISSING and cell not in self.markers]
        if len(found) > len(self.head) / 2 or self.cells.dtype != pl.String:
            return found
        return self.present.first_present(SAMPLE)

    def refusal(
        self, row: int, cause: str, *options: str, code: str = BodyCode.UNREADABLE_TABLE
    ) -> Refusal:
        where, line = place(self.name, self.lines, row)
        cell = self.cells.text(row)
        if self.cells.dtype == pl.Float64:
            cell = cell.removesuffix(".0")
        detail = f'{where}: "{printable(cell.strip(), 40)}" {cause}'
        return Refusal(code, detail, *((each,) for each in options), line=line)

    def stray(self, row: int, cause: str, cure: str = "Correct it", *options: str) -> Refusal:
        """Refuse a cell that is no value. It may be a marker, or belong to no row of data."""
        if self.lines is not None and re.match(TOTAL_LABEL, self.cells.text(row)[:100]):
            cause = "marks a totals row, which is not an observation."
            return self.refusal(row, f"{cause} Give {lines_without(self.lines, row)}.", "lines")
        cure += ", or give missing_values if it marks a missing value"
        options += ("missing_values",)
        if self.lines is not None:
            cure += f"; if its line is not data, give {lines_without(self.lines, row)}"
            options += ("lines",)
            if row == 0:
                cure += f", or header={self.lines[0]} if it holds the names"
                options += ("header",)
        return self.refusal(row, f"{cause}. {cure}.", *options)


def place(name: str, lines: Lines | None, row: int) -> tuple[str, int | None]:
    line = None if lines is None else int(lines[row])
    where = f"row {row}" if line is None else f"line {line}"
    return f'{where}, column "{printable(name, 60)}"', line


def lines_without(lines: Lines, row: int) -> str:
    """The option that ends the data above a row, or starts them below the first."""
    return f"lines={lines[0]}-{lines[row] - 1}" if row else f"lines={lines[0] + 1}-"


def first(flags: NDArray[np.bool_]) -> int | None:
    return int(flags.argmax()) if flags.any() else None
