"""What results are made of. A record's annotations and docstrings are also its JSON schema."""

import math
from dataclasses import Field, dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar, NewType, Protocol, Self

import numpy as np
from numpy.typing import NDArray


class _SchemaMaker(Protocol):
    def generate_schema(self, source: object, /) -> object: ...


@dataclass(frozen=True)
class InJson:
    """Marks what a field is in JSON, where Python holds it as something else."""

    type: object

    def __get_pydantic_core_schema__(self, _: object, handler: _SchemaMaker) -> object:
        return handler.generate_schema(self.type)


Maybe = Annotated[float, InJson(float | None)]
"""A number that can be undefined: NaN in Python, null in JSON."""
Time = Annotated[datetime | None, InJson(str | None)]
NumberList = Annotated[NDArray[np.float64], InJson(list[float])]
MaybeList = Annotated[NDArray[np.float64], InJson(list[float | None])]
FlagList = Annotated[NDArray[np.bool_], InJson(list[bool])]
Length = NewType("Length", int)
"""Marks how many numbers a list of a stored record has."""


class Record:
    """The base of every result."""

    __slots__ = ()
    __dataclass_fields__: ClassVar[dict[str, Field[object]]]
    __pydantic_config__: ClassVar[dict[str, bool | str]] = {
        "use_attribute_docstrings": True,
        "extra": "forbid",
        "strict": True,
        "allow_inf_nan": False,
        "json_schema_serialization_defaults_required": True,
    }

    def to_dict(self) -> dict[str, object]:
        """What the service would reply, as plain dicts, lists, texts, numbers and None."""
        return {name: _plain(getattr(self, name)) for name in self.__dataclass_fields__}


def _plain(value: object) -> object:
    match value:
        case Record():
            return value.to_dict()
        case np.ndarray():
            return _plain(value.tolist())
        case list():
            return list(map(_plain, value))
        case float():
            return float(value) if math.isfinite(value) else None
        case datetime():
            return rfc_3339(value)
        case StrEnum():
            return value.value
    return value


class Choice(StrEnum):
    """An option that takes any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((member for member in cls if member == str(value).lower()), None)


def rfc_3339(time: datetime) -> str:
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")
