"""The fields that requests are made of. Each is declared once, for bodies and queries alike."""

from typing import Annotated, Required, TypedDict

from pydantic import (
    BeforeValidator,
    FailFast,
    Field,
    GetPydanticSchema,
    Strict,
    WithJsonSchema,
    with_config,
)
from pydantic_core import core_schema

from regline.api.schemas import lists
from regline.api.schemas.lists import ListOf
from regline.estimation.axis import TimeUnit, Transform
from regline.estimation.core.arithmetic import Array, Instants
from regline.estimation.core.covariance import Covariance
from regline.estimation.core.student import Alternative
from regline.estimation.options import Options
from regline.estimation.sample import Labels, Missing
from regline.formats.json.decoding import JsonList
from regline.serving.validation import STRICT


def _whole(value: object) -> object:
    """JSON does not tell 2 from 2.0, and some clients and stores write the latter."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


_Whole = BeforeValidator(_whole)
Count = Annotated[int, Field(ge=0, le=2**53), _Whole]
AtLeastTwo = Annotated[int, Field(ge=2, le=2**53), _Whole]
Share = Annotated[float, Field(gt=0, lt=1)]
FromText = Strict(False)
"""JSON has only strings for the members of an enum."""


@with_config(STRICT)
class Point(TypedDict):
    """One row."""

    x: Required[float | None]
    """The regressor."""
    y: Required[float | None]
    """The response."""


Label = Annotated[
    str,
    GetPydanticSchema(
        lambda *_: core_schema.union_schema(
            [core_schema.str_schema(strict=True), core_schema.int_schema(strict=True)],
            mode="left_to_right",
            custom_error_type="label_type",
            custom_error_message="A label should be a string or an integer",
        )
    ),
    WithJsonSchema({"type": "string"}),
]
_Pair = Annotated[list[float | None], Field(min_length=2, max_length=2), FailFast()]

Numbers = Annotated[Array, ListOf(float, lists.as_doubles, JsonList.numbers)]
Column = Annotated[Array, ListOf(float | None, lists.as_doubles, JsonList.numbers)]
Pairs = Annotated[Array, ListOf(_Pair, lists.as_pairs, lambda items: items.numbers(2))]
Points = Annotated[
    Array,
    ListOf(
        Point, lambda batches, _: lists.as_columns(batches, "xy"), lambda items: items.records("xy")
    ),
]
LabelColumn = Annotated[Labels, ListOf(Label, lists.as_labels)]
_Reserved = BeforeValidator(lists.reserve_for_times)
Times = Annotated[Instants, ListOf(str, lists.as_times, lists.few_times), _Reserved]
TimeColumn = Annotated[Instants, ListOf(str | None, lists.as_times, lists.few_times), _Reserved]


def _option(default: object, description: str) -> object:
    return Field(default=default, description=description)


OnMissing = Annotated[
    Missing,
    FromText,
    _option(Missing.ERROR, "What to do with a missing value. A dropped row's outputs are null."),
]
XName = Annotated[str, _option("x", "What to call x in the equation, the report and plots.")]
YName = Annotated[str, _option("y", "What to call y in the equation, the report and plots.")]
Unit = Annotated[
    Annotated[TimeUnit, FromText] | None,
    _option(
        None,
        "What dates are counted in since 1970-01-01 UTC; without it, days. Beside a numeric x, it "
        "declares x to be a time in that unit.",
    ),
]
_Transform = Annotated[Transform, FromText] | None
XTransform = Annotated[_Transform, _option(None, "Fit this function of x. Send plain values.")]
YTransform = Annotated[_Transform, _option(None, "Fit this function of y. Send plain values.")]
VariancePower = Annotated[
    float | None,
    _option(
        None,
        "p, for an error variance in proportion to |x|^p: 2 is a laboratory's 1/x² weighting. The "
        "model remembers it, and weighs new observations itself. Not with `weights`.",
    ),
]
Intercept = Annotated[
    bool,
    _option(Options.intercept, "False fits through the origin, with uncentred sums of squares."),
]
Confidence = Annotated[
    Share, _option(Options.confidence, "The level of the intervals, such as 0.95.")
]
PerRow = Annotated[
    bool, _option(Options.per_row, "False makes the lists that have one item a row null.")
]
Ordered = Annotated[
    bool | None,
    _option(
        None,
        "Whether the rows are a series, whose neighbours may be correlated. Without it, they are "
        "where x is a time or evenly spaced, or where neighbouring residuals show it.",
    ),
]
NullSlope = Annotated[float, _option(Options.null_slope, "The value to test the slope against.")]
NullIntercept = Annotated[
    float, _option(Options.null_intercept, "The value to test the intercept against.")
]
Sidedness = Annotated[
    Alternative,
    FromText,
    _option(Options.alternative, "The alternative of the tests. Intervals stay two-sided."),
]
JackknifeOrClassical = Annotated[
    Covariance, FromText, WithJsonSchema({"type": "string", "enum": ["jackknife", "classical"]})
]
Reference = Annotated[
    Label | None,
    _option(None, "A group's label. Each other group gets its slope less that group's."),
]
Seed = Annotated[
    Annotated[int, Field(ge=0, le=2**63 - 1), _Whole] | None,
    _option(
        None, "The same seed gives the same answer. Without one, a seed is drawn and returned."
    ),
]
