"""What the CSV reader and the plots take and give, importable without polars or matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from regline.estimation.axis import TimeUnit
from regline.estimation.errors import Refusal
from regline.estimation.records import Choice, Maybe, Record
from regline.estimation.sample import Labels, Sample
from regline.formats.errors import BodyCode


class PlotKind(Choice):
    """What to draw."""

    FIT = "fit"
    RESIDUALS = "residuals"
    QQ = "qq"
    INFLUENCE = "influence"


class ImageFormat(Choice):
    """The format of an image."""

    SVG = "svg"
    PNG = "png"

    @property
    def media_type(self) -> str:
        return "image/svg+xml" if self is ImageFormat.SVG else "image/png"


@dataclass
class Reading:
    """How to read a file."""

    columns: dict[str, str] = field(default_factory=dict)
    """The column's name for each of the roles x, y, weights, clusters and groups."""
    drop_missing: bool = False
    decimal: str | None = None
    date_format: str | None = None
    time_unit: TimeUnit | None = None


@dataclass
class CsvSample(Record):
    """A sample for the other routes. Only the fields that were asked for are present."""

    x: list[Maybe]
    """The regressor; null where it is missing."""
    y: list[Maybe]
    """The response; null where it is missing, or the row's label is."""
    x_name: str
    """The column's name. That of a date column says what it is counted in."""
    y_name: str
    """The column's name."""
    weights: list[Maybe] | None = None
    """The weights."""
    clusters: list[str] | None = None
    """The cluster labels."""
    groups: list[str] | None = None
    """The group labels."""
    missing: str | None = None
    """`drop`, where that was asked for."""

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def texts(self) -> dict[str, Sequence[str]]:
        labels = {"clusters": self.clusters or [], "groups": self.groups or []}
        return {"x_name": [self.x_name], "y_name": [self.y_name], **labels}

    def sample(self) -> Sample:
        columns: Any = self.x, self.y, self.weights
        return Sample(
            *columns,
            clusters=None if self.clusters is None else Labels.of(self.clusters),
            drop_missing=self.missing is not None,
            x_name=self.x_name,
            y_name=self.y_name,
        )


@dataclass
class CsvColumns(Record):
    """The columns of a file, for a caller who has yet to choose among them."""

    names: list[str]
    """Every named column, in order."""
    numeric: list[str]
    """Those that start with a number or a date, and so could be x or y."""


class TooManyRows(Exception):
    """The file has more rows than the caller of the reader allows."""


def unreadable(detail: str) -> Refusal:
    return Refusal(BodyCode.UNREADABLE_TABLE, detail)


def printable(text: str, longest: int = 1000) -> str:
    """A user's text with no control character left to act on a terminal or break an SVG."""
    shown = "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text[:longest])
    return shown + "…" * (len(text) > longest)
