"""Pydantic's verdict on a body or a query, as a model or as a refusal that echoes no data."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import cast
from urllib.parse import parse_qs

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError, to_jsonable_python

from regline.estimation.errors import MAX_PLACES_NAMED, ErrorCode, Location, Refusal
from regline.estimation.records import Record
from regline.serving.limits import Reservation, Size
from regline.serving.problems import pointer

STRICT = cast(ConfigDict, Record.__pydantic_config__)


@cache
def _parameters(function: Callable[..., object], after: int) -> frozenset[str]:
    return frozenset(list(inspect.signature(function).parameters)[after:])


class Request(BaseModel):
    """The base of every body and query."""

    model_config = STRICT

    def given(self, names: Iterable[str]) -> dict[str, object]:
        """Those of the fields that were sent, and not as null."""
        values, sent = self.__dict__, self.__pydantic_fields_set__.intersection(names)
        return {name: values[name] for name in sent if values[name] is not None} if sent else {}

    def call[T](self, function: Callable[..., T], *first: object, **named: object) -> T:
        """Call it with these arguments, and with each given field that it has a parameter for."""
        return function(*first, **named, **self.given(_parameters(function, len(first))))

    def size(self) -> Size:
        """What it asks for, which is held to the limits and reserved before the handler runs."""
        return Size()

    def locate(self, place: Location) -> Location:
        """Where, in this request, stands what the estimation layer calls `place`."""
        return place


def example(**fields: object) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [to_jsonable_python(fields)]})


def broken_rule(message: str, field: str = "") -> PydanticCustomError:
    """The error of a rule between fields, which names the one at fault."""
    return PydanticCustomError("invalid", message, {"field": field})


_TOO_MANY_TO_LIST = 10_000
_PLAINER = {
    "float_type": "Input should be a number",
    "dict_type": "Input should be an object",
    "model_type": "Input should be an object",
    "extra_forbidden": "There is no such field",
}


def _fault(error: ErrorDetails, model: type[BaseModel]) -> tuple[Location, str]:
    place, message = error["loc"], _PLAINER.get(error["type"], error["msg"])
    if field := error.get("ctx", {}).get("field"):  # a rule between fields names the one at fault
        place += (field,)
    if error["type"] == "extra_forbidden" and len(place) == 1:
        meant = get_close_matches(str(place[0])[:40].lower(), model.model_fields, n=1)
        message += f" on this route; did you mean {meant[0]}?" if meant else " on this route"
    return place, message if message.endswith("?") else message + "."


def validate[Model: Request](
    model: type[Model],
    fields: Mapping[str, object],
    reservation: Reservation,
    *,
    from_text: bool = False,
) -> Model:
    """Validators get the reservation as their context."""
    try:
        return model.model_validate(
            fields, strict=False if from_text else None, context=reservation
        )
    except ValidationError as invalid:
        if invalid.error_count() > _TOO_MANY_TO_LIST:
            detail = "An object in the body has thousands of unknown fields. Leave them out."
            raise Refusal(ErrorCode.INVALID_REQUEST, detail) from None
        errors = invalid.errors(include_url=False, include_input=False)[:MAX_PLACES_NAMED]
    faults = [_fault(error, model) for error in errors]
    place, message = faults[0]
    where = "Query parameter " + pointer(place)[1:] if from_text else pointer(place)
    refusal = Refusal(ErrorCode.INVALID_REQUEST, f"{where}: {message}" if place else message)
    refusal.faults = faults
    raise refusal


@cache
def _lists_of(model: type[Request]) -> set[str]:
    return {
        name
        for name, schema in model.model_json_schema()["properties"].items()
        if any(each.get("type") == "array" for each in schema.get("anyOf", [schema]))
    }


def validate_query[Model: Request](
    model: type[Model], query: bytes, reservation: Reservation
) -> Model:
    """The items of a list may be separated by commas, or each have its own parameter."""
    fields: dict[str, object] = {}
    for name, values in parse_qs(query.decode(errors="replace"), keep_blank_values=True).items():
        if name in _lists_of(model):
            fields[name] = ",".join(values).split(",")
        elif len(values) == 1:
            fields[name] = values[0]
        else:
            detail = "A query parameter is sent twice. Send it once."
            raise Refusal(ErrorCode.INVALID_REQUEST, detail, (name,))
    return validate(model, fields, reservation, from_text=True)
