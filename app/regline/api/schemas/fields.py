"""The kinds of field that requests are made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Required

import numpy as np
from pydantic import (
    BeforeValidator,
    FailFast,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    Strict,
    WithJsonSchema,
    with_config,
)
from pydantic_core import CoreSchema, PydanticCustomError, core_schema
from typing_extensions import TypedDict

from regline.estimation import model
from regline.estimation.core.arithmetic import Array
from regline.estimation.core.checks import LARGEST, SMALLEST
from regline.estimation.records import Record
from regline.estimation.sample import Labels


def _whole(value: Any) -> Any:
    """JSON does not tell 2 from 2.0, and some clients and stores write the latter."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


_Whole = BeforeValidator(_whole)
Count = Annotated[int, Field(ge=0, le=2**53), _Whole]
Size = Annotated[int, Field(ge=2, le=2**53), _Whole]
Seed = Annotated[int, Field(ge=0, le=2**63 - 1), _Whole]


@dataclass(eq=False)
class ListOf:
    """Validate as a list that stops at its first bad item, and hold what `convert` makes of it."""

    item: Any
    convert: Callable[[list[Any]], Any]

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        items = handler.generate_schema(Annotated[list[self.item], FailFast()])  # type: ignore[name-defined]
        return core_schema.no_info_wrap_validator_function(self._validate, items)

    def _validate(self, value: Any, validate: Callable[[Any], list[Any]]) -> Any:
        # The decoder makes an array only of what it has proved to be finite numbers of this shape.
        return value if isinstance(value, np.ndarray) else self.convert(validate(value))


def _doubles(values: list[Any]) -> Array:
    return np.array(values, np.float64)  # None becomes NaN


def _columns(*keys: Any) -> Callable[[list[Any]], Array]:
    return lambda rows: _doubles([[row.get(key) for row in rows] for key in keys]).T


@with_config(Record.__pydantic_config__)
class Point(TypedDict):
    """One row."""

    x: float | None
    """The regressor."""
    y: float | None
    """The response."""


_SumOfSquares = Annotated[float, Field(ge=0)]


@with_config(Record.__pydantic_config__)
class Partition(TypedDict, total=False):
    """The moments of one part of the data. An empty one has n = 0 and nulls."""

    n: Required[Count]
    """REGR_COUNT: the complete rows."""
    mean_x: float | None
    """REGR_AVGX: x̄."""
    mean_y: float | None
    """REGR_AVGY: ȳ."""
    sxx: _SumOfSquares | None
    """REGR_SXX: Σ(x − x̄)²."""
    sxy: float | None
    """REGR_SXY: Σ(x − x̄)(y − ȳ)."""
    syy: _SumOfSquares | None
    """REGR_SYY: Σ(y − ȳ)²."""


_Label = Annotated[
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

Numbers = Annotated[Array, ListOf(float, _doubles)]
Column = Annotated[Array, ListOf(float | None, _doubles)]
Pairs = Annotated[Array, ListOf(_Pair, lambda rows: _doubles(rows).reshape(-1, 2))]
Points = Annotated[Array, ListOf(Point, _columns("x", "y"))]
Partitions = Annotated[Array, ListOf(Partition, _columns(*Partition.__annotations__))]
LabelColumn = Annotated[Labels, ListOf(_Label, Labels.of)]

Confidence = Annotated[float, Field(gt=0, lt=1)]
Correlation = Annotated[float, Field(gt=-1, lt=1)]
Moderate = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Scale = Annotated[float, Field(ge=SMALLEST, le=LARGEST)]
FromText = Strict(False)
"""JSON has only strings for the members of an enum."""


def _stored_model(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value.get("version", model.VERSION) != model.VERSION:
        message = f"This release reads version {model.VERSION} only. Fit again, or upgrade"
        raise PydanticCustomError("model_version", message, {"field": "version"})
    return {key: _whole(item) if key in ("version", "df") else item for key, item in value.items()}


def _from_object(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    """A strict dataclass takes only instances. This one takes a dict, whose fields stay strict."""
    schema = handler(source)
    handler.resolve_ref_schema(schema)["strict"] = False  # type: ignore[index]
    return schema


StoredModel = Annotated[
    model.Model, GetPydanticSchema(_from_object), BeforeValidator(_stored_model)
]
