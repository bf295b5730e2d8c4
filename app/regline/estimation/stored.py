"""Reading a record back, as JSON or a database gives it, by the types of its own fields."""

import math
from collections.abc import Mapping
from contextlib import suppress
from types import UnionType
from typing import get_args

from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.records import Choice, Length, Maybe, Record


class Stored:
    """An object in a model. It must hold every field of its record, and no other."""

    def __init__(self, value: object, *place: str) -> None:
        self._place = place
        if not isinstance(value, Mapping):
            raise Refusal(ErrorCode.INVALID_REQUEST, "Send the model as an object.", place)
        self.fields: dict[str, object] = dict(value)

    def refusal(self, name: str, cause: str = "is not one that a fit gives") -> Refusal:
        detail = f"The model's {name[:40]} {cause}. Store and send the model whole and unchanged."
        return Refusal(ErrorCode.INVALID_REQUEST, detail, (*self._place, name))

    def record[R: Record](self, kind: type[R]) -> R:
        known = kind.__dataclass_fields__
        values = {name: self.field(name, field.type) for name, field in known.items()}
        for name in self.fields:
            if name not in known:
                raise self.refusal(str(name), "is no field of this format")
        return kind(**values)

    def field(self, name: str, kind: object) -> object:
        if name not in self.fields:
            raise self.refusal(name, "is missing, though it may be null")
        return self._as(kind, name, self.fields[name])

    def _as(self, kind: object, name: str, value: object) -> object:
        match value:
            case bool():
                if kind is bool:
                    return value
            case float() | int() if abs(value) <= 1e308:
                if kind is float or kind is Maybe:
                    return float(value)
                if kind is int and value == int(value):  # some stores write 2 as 2.0
                    return int(value)
            case str() if isinstance(kind, type) and issubclass(kind, Choice):
                with suppress(ValueError):
                    return kind(value)
            case list() if Length(len(value)) in get_args(kind):
                return [self._as(Maybe, name, item) for item in value]
        if kind is Maybe and _is_null(value):
            return math.nan
        if isinstance(kind, UnionType):  # a type, or None
            return None if _is_null(value) else self._as(get_args(kind)[0], name, value)
        if isinstance(kind, type) and issubclass(kind, Record):
            return Stored(value, *self._place, name).record(kind)
        raise self.refusal(name)


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
