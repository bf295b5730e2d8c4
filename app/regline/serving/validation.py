"""Pydantic's verdict on a body or a query, as a model or as a refusal that echoes no data."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import ClassVar, TypeVar, cast
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError

from regline.estimation.errors import MAX_PLACES_NAMED, ErrorCode, Location, Refusal
from regline.estimation.records import Record
from regline.serving.cost import Work
from regline.serving.problems import pointer

STRICT = cast(ConfigDict, Record.__pydantic_config__)
FROM_TEXT = object()
"""The context of validating a query, in which every value is a string."""


class Request(BaseModel):
    """The base of every body and query."""

    model_config = STRICT
    SECONDS: ClassVar[float] = 0.0002
    """The least that any request of the kind takes."""

    def given(self, names: Iterable[str]) -> dict[str, object]:
        """Those of the fields that were sent, and not as null."""
        values, sent = self.__dict__, self.__pydantic_fields_set__.intersection(names)
        return {name: values[name] for name in sent if values[name] is not None} if sent else {}

    def work(self) -> Work:
        return Work(seconds=self.SECONDS)

    def locate(self, place: Location) -> Location:
        """Where, in this request, stands what the estimation layer calls `place`."""
        return place


def example(**fields: object) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})  # type: ignore[list-item]


def broken_rule(message: str, field: str = "") -> PydanticCustomError:
    """The error of a rule between fields, which names the one at fault."""
    return PydanticCustomError("invalid", message, {"field": field})


_Model = TypeVar("_Model", bound=Request)

_TOO_MANY_TO_LIST = 10_000
_PLAINER = {
    "float_type": "Input should be a number",
    "dataclass_type": "Input should be an object",
    "dataclass_exact_type": "Input should be an object",
    "dict_type": "Input should be an object",
    "model_type": "Input should be an object",
    "unexpected_keyword_argument": "There is no such field",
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


def validate(
    model: type[_Model], fields: Mapping[str, object], *, from_text: bool = False
) -> _Model:
    try:
        if from_text:
            return model.model_validate(fields, strict=False, context=FROM_TEXT)
        return model.model_validate(fields)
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


def validate_query(model: type[_Model], query: bytes) -> _Model:
    fields: dict[str, str] = {}
    for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name in fields:
            detail = "A query parameter is sent twice. Send it once."
            raise Refusal(ErrorCode.INVALID_REQUEST, detail, (name,))
        fields[name] = value
    return validate(model, fields, from_text=True)
