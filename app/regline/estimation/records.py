"""What results are made of. A record's annotations and docstrings are also its JSON schema.

One record serves one sample or many. For many, each number is an array with the samples on its
last axis, so that a table or JSON can be written from it without an object for each sample.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, ClassVar, Generic, Protocol, Self, TypeAlias, TypeVar, cast, overload

import numpy as np

from regline.estimation.core.arithmetic import Array, Flags, Indices, Instants

_Value = TypeVar("_Value")


class _SchemaMaker(Protocol):
    def generate_schema(self, source: object, /) -> object: ...


@dataclass(frozen=True)
class InJson:
    """Marks what a field is in JSON, where Python holds it as something of numpy's."""

    type: object

    def __get_pydantic_core_schema__(self, _: object, handler: _SchemaMaker) -> object:
        return handler.generate_schema(self.type)


Number: TypeAlias = Annotated[Array, InJson(float)]
Maybe: TypeAlias = Annotated[Array, InJson(float | None)]
"""A number that can be undefined: NaN in Python, null in JSON."""
Count: TypeAlias = Annotated[Indices, InJson(int)]
Flag: TypeAlias = Annotated[Flags, InJson(bool)]
Time: TypeAlias = Annotated[Instants | None, InJson(str | None)]
NumberList: TypeAlias = Annotated[Array, InJson(list[float])]
MaybeList: TypeAlias = Annotated[Array, InJson(list[float | None])]
FlagList: TypeAlias = Annotated[Flags, InJson(list[bool])]


class Record:
    """The base of every result."""

    __pydantic_config__: ClassVar[dict[str, bool | str]] = {
        "use_attribute_docstrings": True,
        "extra": "forbid",
        "strict": True,
        "allow_inf_nan": False,
        "json_schema_serialization_defaults_required": True,
    }


_Record = TypeVar("_Record", bound=Record)


class Choice(StrEnum):
    """An option that takes any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((member for member in cls if member == str(value).lower()), None)


class Deferred:
    """A field of many samples that is only worked out for those whose field is read."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self.function, self.arguments = function, arguments

    def values(self, samples: slice) -> Iterable[object]:
        count = samples.stop - samples.start
        lists = (
            each[samples].tolist() if isinstance(each, np.ndarray) else [each] * count
            for each in self.arguments
        )
        return map(self.function, *lists)


def for_each(function: Callable[..., _Value], *arguments: object) -> _Value:
    """A function's value for one sample. For many, the first argument is an array."""
    if isinstance(arguments[0], np.ndarray):
        return cast(_Value, Deferred(function, *arguments))
    return function(*arguments)


class Masked:
    """A field of many samples that is null for some."""

    def __init__(self, value: object, present: Flags) -> None:
        self.value, self.present = value, present


def only_where(present: Flags, value: _Value) -> _Value | None:
    if isinstance(present, np.ndarray):
        return cast(_Value, Masked(value, present))
    return value if present else None


class Batch(Sequence[_Record], Generic[_Record]):
    """A list of records, held as one record of arrays."""

    def __init__(self, columns: _Record, size: int) -> None:
        self.columns, self.size = columns, size

    def __len__(self) -> int:
        return self.size

    @overload
    def __getitem__(self, index: int) -> _Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[_Record]: ...
    def __getitem__(self, index: int | slice) -> _Record | list[_Record]:
        if isinstance(index, slice):
            return [self[i] for i in range(self.size)[index]]
        return sample_of(self.columns, range(self.size)[index])


def sample_of(value: _Value, index: int | None) -> _Value:
    """One sample's share of a value of many samples. None stands for a lone sample."""
    share: object = value
    if index is None:
        pass
    elif isinstance(value, np.ndarray):
        share = value[index] if value.ndim == 1 else value[..., index]
    elif isinstance(value, Record):
        share = type(value)(*(sample_of(field, index) for field in vars(value).values()))
    elif isinstance(value, list):
        share = [sample_of(item, index) for item in value]
    elif isinstance(value, Batch):
        share = Batch(sample_of(value.columns, index), value.size)
    elif isinstance(value, Masked):
        share = sample_of(value.value, index) if value.present[index] else None
    elif isinstance(value, Deferred):
        (share,) = value.values(slice(index, index + 1))
    return cast(_Value, share)
