"""The requests that carry a sample."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from regline.api.schemas import fields, lists
from regline.api.schemas.fields import FromText
from regline.api.schemas.lists import total_length
from regline.estimation.core.covariance import Covariance
from regline.estimation.errors import Location
from regline.estimation.options import Options
from regline.estimation.resampling.bootstrap import REPLICATIONS, Interval
from regline.estimation.sample import Labels, Sample
from regline.serving.limits import Size
from regline.serving.validation import Request, broken_rule, example

_EXAMPLE = {"x": [1, 2, 3, 4, 5, 6], "y": [2.1, 3.9, 6.2, 7.8, 10.1, 12.3]}
_TEXTS = frozenset(("x_name", "y_name", "clusters", "groups"))
_Probability = Annotated[float, Field(ge=0, le=1)]
_Probabilities = Annotated[
    list[_Probability], Field(min_length=0, max_length=1001, fail_fast=True), lists.first(1002)
]


def options_of(request: Request) -> Options:
    return request.call(Options)


class Questions(Request):
    """The options of every fit, whether of rows, of a file or of moments."""

    intercept: fields.Intercept
    confidence: fields.Confidence
    null_slope: fields.NullSlope
    null_intercept: fields.NullIntercept
    alternative: fields.Sidedness
    at: fields.Numbers | None = None
    """New values of x. They fill `prediction`, as /v1/predict would."""
    at_times: fields.Times | None = None
    """In place of `at`, for a fit whose x is a time: RFC 3339 times or plain dates."""
    at_y: fields.Numbers | None = None
    """Values of y. They fill `calibration`, as /v1/calibrate would: where does the line reach y?"""

    def size(self) -> Size:
        size = super().size()
        size.predictions = total_length(self.at, self.at_times, self.at_y)
        size.times = total_length(self.at_y)
        return size


class FitOptions(Questions):
    """The options of a fit of rows."""

    covariance: Annotated[Covariance, FromText] | None = None
    """The covariance estimator. Without it, `jackknife`: over the clusters if there are any, over
    stretches of a series whose neighbours are correlated, and otherwise over single rows."""
    lags: fields.Count | None = None
    """For `newey_west`: 0 ≤ lags < n, with rows in time order. Without it, ⌊4·(n/100)^(2/9)⌋."""
    ordered: fields.Ordered
    per_row: fields.PerRow


class Rows(Request):
    """A sample in any of its forms."""

    model_config = example(**_EXAMPLE)

    x: fields.Column | None = None
    """The regressor. Send `x` or `times` with `y`; or `pairs`; or `points`."""
    times: fields.TimeColumn | None = None
    """In place of `x`: RFC 3339 times or plain dates, in any order. No offset means UTC."""
    y: fields.Column | None = None
    """The response, one for each x."""
    pairs: fields.Pairs | None = None
    """The rows as [[x, y], …]."""
    points: fields.Points | None = None
    """The rows as [{"x": …, "y": …}, …]."""
    missing: fields.OnMissing
    x_name: fields.XName
    y_name: fields.YName
    time_unit: fields.Unit
    x_transform: fields.XTransform
    y_transform: fields.YTransform

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        x, y = self.x is not None or self.times is not None, self.y is not None
        if (x or y) + (self.pairs is not None) + (self.points is not None) != 1:
            raise broken_rule("Send the data in exactly one form: x with y, or pairs, or points")
        if x != y:
            raise broken_rule("Send y together with x or times", "y" if x else "x")
        if self.x is not None and self.times is not None:
            raise broken_rule("times takes the place of x. Send one of them", "times")
        return self

    def sample(self) -> Sample:
        rows = self.points if self.pairs is None else self.pairs
        x = self.times if self.x is None else self.x
        columns = (x, self.y) if rows is None else np.ascontiguousarray(rows.T)
        return self.call(Sample, *columns)

    def size(self) -> Size:
        size = Size(rows=total_length(self.y, self.pairs, self.points))
        for name, value in self.given(_TEXTS).items():
            size.texts[name] = value.keys if isinstance(value, Labels) else [str(value)]
        size.groups = len(size.texts.get("groups", ()))
        return size

    def locate(self, place: Location) -> Location:
        if place[:1] not in (("x",), ("y",)) or self.x is not None:
            return place
        axis, *row = place
        if self.times is not None:
            return ("times", *row) if axis == "x" else place
        return ("points", *row, axis) if self.pairs is None else ("pairs", *row, int(axis == "y"))


class _Weighted(Request):
    """What a sample may say of its errors."""

    weights: fields.Column | None = None
    """Inverse-variance weights, one a row, none negative; for weights that follow from x, use
    `variance_power`. A row of weight 0 is in no statistic, and still gets a residual."""
    variance_power: fields.VariancePower
    clusters: fields.LabelColumn | None = None
    """One label a row. Errors may be correlated among rows that share a label."""


class FitRequest(_Weighted, FitOptions, Rows):
    """A sample, and how to fit it."""


class GroupsRequest(FitRequest):
    """A sample with a label on each row, and how to fit each group."""

    model_config = example(**_EXAMPLE, groups=["a", "b", "a", "b", "a", "b"])

    # Optional in the schema alone, so that a typed client can send what /v1/sample/csv returns.
    groups: fields.LabelColumn | None = None
    """Required: one label a row. Rows that share a label get a line of their own."""
    reference: fields.Reference

    @model_validator(mode="after")
    def _has_groups(self) -> Self:
        if self.groups is None:
            raise broken_rule("Send one label a row", "groups")
        return self


class Ar1Request(Rows):
    """A time series with no row missing: in order, unless x is a time."""

    covariance: fields.JackknifeOrClassical | None = None
    """Without it, or with `jackknife`, intervals allow for ρ being estimated. `classical` takes ρ
    as known."""
    intercept: fields.Intercept
    confidence: fields.Confidence
    per_row: fields.PerRow
    ordered: SkipJsonSchema[fields.Ordered]  # not offered: true is implied, and false is refused
    null_slope: fields.NullSlope
    null_intercept: fields.NullIntercept
    alternative: fields.Sidedness


class DemingRequest(Rows):
    """An unweighted sample with errors in both x and y, such as two methods' readings."""

    variance_ratio: Annotated[float, Field(gt=0)] = 1.0
    """The error variance of y over that of x."""
    confidence: fields.Confidence
    null_slope: fields.NullSlope
    null_intercept: fields.NullIntercept
    alternative: fields.Sidedness


class DescribeRequest(Rows):
    """An unweighted sample to summarise."""

    probabilities: _Probabilities | None = None
    """Where to take quantiles. Without it: 0.1, 0.25, 0.4, 0.5, 0.6, 0.75 and 0.9."""


class DiagnoseRequest(_Weighted, Rows):
    """A sample whose fit is to be checked."""

    intercept: fields.Intercept
    ordered: fields.Ordered
    per_row: fields.PerRow


class BootstrapRequest(_Weighted, Rows):
    """A sample to resample."""

    ordered: fields.Ordered
    intercept: fields.Intercept
    confidence: fields.Confidence
    interval: Annotated[Interval, FromText] = Interval.STUDENTIZED
    """How the limits are found. With clusters or a correlated series, they are those of /v1/fit
    instead, and a warning says so."""
    replications: fields.AtLeastTwo = REPLICATIONS
    """How many resamples to draw."""
    seed: fields.Seed

    def size(self) -> Size:
        return replace(super().size(), replications=self.replications)
