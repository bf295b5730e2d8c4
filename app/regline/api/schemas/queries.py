"""The query parameters of the routes whose body is not the whole request."""

from pydantic import Field

from regline.api.schemas.requests import FitOptions, Missing, Request, WithMissing
from regline.estimation.axis import TimeUnit
from regline.formats.options import ImageFormat, PlotKind, Reading
from regline.serving.limits import Demand


class _CsvQuery(WithMissing):
    x: str | None = None
    """The column of x, in any letter case. With two columns, it is the first."""
    y: str | None = None
    """The column of y, in any letter case. With two columns, it is the second."""
    weights: str | None = None
    """The column of inverse-variance weights."""
    clusters: str | None = None
    """The column of cluster labels."""
    decimal: str | None = Field(None, pattern=r"^[.,]$")
    """The decimal mark, `.` or `,`, for a file whose numbers have two readings."""
    date_format: str | None = Field(None, min_length=1, max_length=100)
    """The dates' strftime format, such as %d/%m/%Y, for a file whose dates have two readings."""
    time_unit: TimeUnit | None = None
    """The unit that dates are counted in since 1970-01-01 UTC. Without it, days."""

    def reading(self) -> Reading:
        roles = ("x", "y", "weights", "clusters", "groups")
        columns = {role: name for role in roles if (name := getattr(self, role, None)) is not None}
        drop_missing = self.missing is Missing.DROP
        return Reading(columns, drop_missing, self.decimal, self.date_format, self.time_unit)


class SampleCsvQuery(_CsvQuery):
    groups: str | None = None
    """The column of group labels."""


class FitCsvQuery(FitOptions, _CsvQuery):
    x_name: str | None = None
    """What to call x. Without it, the column's name."""
    y_name: str | None = None
    """What to call y. Without it, the column's name."""

    def demand(self) -> Demand:
        return Demand(texts={"x_name": [self.x_name or ""], "y_name": [self.y_name or ""]})


class PlotQuery(Request):
    kind: PlotKind = PlotKind.FIT
    """What to draw."""
    format: ImageFormat = ImageFormat.SVG
    """The image format."""

    def demand(self) -> Demand:
        return Demand(plots=1)
