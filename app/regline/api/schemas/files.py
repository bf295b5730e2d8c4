"""The queries of the routes whose body is a file, and the sample that a file is read into."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from regline.api.schemas import fields
from regline.api.schemas.samples import FitOptions
from regline.estimation.axis import TimeUnit, Transform
from regline.estimation.records import MaybeList, Record
from regline.estimation.sample import Missing
from regline.formats.images import DEFAULT_WIDTH, ImageFormat, PlotKind
from regline.formats.tables.reading import LONGEST_LINES, ROLES, Reading, TableFormat
from regline.serving.validation import Request

_Groups = Annotated[str | None, Field(default=None, description="The column of group labels.")]

_WIDTH = "The width to lay the plot out for, in CSS pixels. Its text keeps its size."
Width = Annotated[int, Field(default=DEFAULT_WIDTH, ge=280, le=2000, description=_WIDTH)]


class ReadingQuery(Request):
    """How to read a file. Detection proposes, and each of these overrules it."""

    x: str | None = None
    """The column of x, in any letter case. With two columns, it is the first."""
    y: str | None = None
    """The column of y, in any letter case. With two columns, it is the second."""
    weights: str | None = None
    """The column of inverse-variance weights."""
    clusters: str | None = None
    """The column of cluster labels."""
    missing: fields.OnMissing
    time_unit: fields.Unit
    separator: str | None = Field(None, max_length=10)
    """What separates the cells of a text file: one character, `tab`, or `space` for runs of
    blanks."""
    header: str | None = Field(None, max_length=10)
    """The line number of the header, or `none`."""
    lines: str | None = Field(None, max_length=LONGEST_LINES)
    """The lines that hold the data, such as `12-40`, `12-` or `2-9,11-`. Nothing in them is taken
    for a note, a header or a total."""
    missing_values: str | None = Field(None, max_length=1000)
    """More markers of a missing value, separated by `|`. `none` says that the numbers are all
    data."""
    decimal: str | None = Field(None, pattern=r"^[.,]$")
    """The decimal mark, `.` or `,`, for a file whose numbers have two readings."""
    date_format: str | None = Field(None, min_length=1, max_length=100)
    """The dates' format in the codes of Python's strptime, such as %d/%m/%Y. `none` says that
    digits which look like dates are numbers."""

    def reading(self) -> Reading:
        columns = self.given(ROLES)
        return self.call(Reading, columns=columns, drop_missing=self.missing is Missing.DROP)


class _MeasuredQuery(ReadingQuery):
    x_transform: fields.XTransform
    y_transform: fields.YTransform
    variance_power: fields.VariancePower


class SampleCsvQuery(_MeasuredQuery):
    groups: _Groups
    x_cell: str | None = Field(None, max_length=100)
    """A value such as `3.500` or `15.03.2026`, to be read as the column of x was. With this or
    `y_cell`, the sample is the one row of the two, in which one that is not given is null."""
    y_cell: str | None = Field(None, max_length=100)
    """A value such as `20%`, to be read as the column of y was."""


class FitCsvQuery(FitOptions, _MeasuredQuery):
    x_name: str | None = None
    """What to call x. Without it, the column's name."""
    y_name: str | None = None
    """What to call y. Without it, the column's name."""


class TableQuery(FitCsvQuery):
    groups: _Groups
    reference: fields.Reference
    format: TableFormat | None = None
    """The format of the answer. Without it, the body's own."""


class PlotQuery(Request):
    kind: PlotKind = PlotKind.FIT
    """What to draw."""
    format: ImageFormat = ImageFormat.SVG
    """The image format."""
    width: Width


@dataclass(frozen=True)
class CsvSample(Record):
    """A sample for the other routes. Only the fields that were asked for, or apply, are present."""

    x: MaybeList
    """The regressor; null where it is missing."""
    y: MaybeList
    """The response; null where it is missing, or the row's label is."""
    x_name: str
    """The column's name. That of a date column says what it is counted in."""
    y_name: str
    """The column's name."""
    weights: MaybeList | None = None
    """The weights."""
    clusters: list[str] | None = None
    """The cluster labels."""
    groups: list[str] | None = None
    """The group labels."""
    missing: Missing = Missing.ERROR
    """`drop`, where that was asked for, or a row of empty cells keeps its place."""
    time_unit: TimeUnit | None = None
    """What x is counted in, where it is a time."""
    x_transform: Transform | None = None
    """As it was asked for."""
    y_transform: Transform | None = None
    """As it was asked for."""
    variance_power: float | None = None
    """As it was asked for."""
