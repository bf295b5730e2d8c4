"""Long lists in a request: validated a batch at a time, and held as arrays."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import batched, islice

import numpy as np
from pydantic import BeforeValidator, GetCoreSchemaHandler, ValidationError, ValidationInfo
from pydantic_core import CoreSchema, InitErrorDetails, PydanticCustomError, core_schema

from regline.estimation.core.arithmetic import Array, Instants
from regline.estimation.sample import Labels, Numbering
from regline.formats.json.decoding import BATCH, JsonList
from regline.serving.limits import Reservation
lazy from regline.formats.tables.dates import read_times

_FEW_TIMES = 1000
_USUAL_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:[0-5]\d)?)?"
)
_EPOCH, _EPOCH_IN_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

type Batches[Item] = Iterable[Sequence[Item]]
type _Validate[Item] = Callable[[object], list[Item]]


def total_length(*lists: Sized | None) -> int:
    return sum([len(items) for items in lists if items is not None])


def _validated[Item](items: Iterable[object], validate: _Validate[Item]) -> Batches[Item]:
    passed = 0
    for batch in batched(items, BATCH, strict=False):
        try:
            yield validate(list(batch))
        except ValidationError as invalid:
            raise _renumbered(invalid, passed) from None
        passed += len(batch)


def _renumbered(invalid: ValidationError, first: int) -> ValidationError:
    """The errors of a batch, by their places in the whole list."""
    errors = [
        InitErrorDetails(
            type=PydanticCustomError(error["type"], error["msg"]),
            loc=(first + int(error["loc"][0]), *error["loc"][1:]),
            input=None,
        )
        for error in invalid.errors(include_url=False, include_input=False)
    ]
    return ValidationError.from_exception_data(invalid.title, errors)


@dataclass(eq=False)
class ListOf[Item]:
    """Validate as a list that stops at its first bad item, and hold what `convert` makes of it."""

    item: object
    convert: Callable[[Batches[Item], ValidationInfo], object]
    shortcut: Callable[[JsonList], object] | None = None
    """The same value, made without an object for each item; or None, if any item may be bad."""

    def __get_pydantic_core_schema__(self, _: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        items = core_schema.list_schema(handler.generate_schema(self.item), fail_fast=True)
        return core_schema.with_info_wrap_validator_function(self.validate, items)

    def validate(self, value: object, validate: _Validate[Item], info: ValidationInfo) -> object:
        if not isinstance(value, (JsonList, list)):
            return validate(value)  # which refuses it
        if self.shortcut and isinstance(value, JsonList):
            held = self.shortcut(value)
            if held is not None:
                return held
        return self.convert(_validated(value, validate), info)


def first(count: int) -> BeforeValidator:
    """For a list that has to be short: only enough of it is read to tell that it is not."""
    return BeforeValidator(
        lambda value: list(islice(value, count)) if isinstance(value, (JsonList, list)) else value
    )


def _reservation(info: ValidationInfo) -> Reservation:
    assert isinstance(info.context, Reservation)
    return info.context


def reserve_for_times(value: object, info: ValidationInfo) -> object:
    if isinstance(value, (JsonList, list)):
        _reservation(info).for_times(len(value))
    return value


def few_times(items: JsonList) -> Instants | None:
    """Python reads a short list of usual times in less time than polars takes to start."""
    if len(items) > _FEW_TIMES:
        return None
    counts = []
    for item in items:
        if not (isinstance(item, str) and _USUAL_TIME.fullmatch(item)):
            return None
        try:
            time = datetime.fromisoformat(item)
        except ValueError:  # such as the 30th of February, or a leap second
            return None
        counts.append((time - (_EPOCH_IN_UTC if time.tzinfo else _EPOCH)) // _MICROSECOND)
    return np.array(counts, np.int64).view("datetime64[us]")


def as_times(batches: Batches[str | None], info: ValidationInfo) -> Instants:
    _reservation(info).for_polars()
    return read_times([*batch for batch in batches], info.field_name or "")


def _joined(blocks: Iterable[Array]) -> Array:
    whole = bytearray()  # which grows in place, where concatenating would hold all blocks twice
    for block in blocks:
        whole += block.tobytes()
    return np.frombuffer(whole)


def as_doubles(batches: Batches[float | None], _: ValidationInfo) -> Array:
    return _joined(np.array(batch, np.float64) for batch in batches)  # None is NaN


def as_pairs(batches: Batches[list[float | None]], info: ValidationInfo) -> Array:
    return as_doubles(([*pair for pair in pairs] for pairs in batches), info).reshape(-1, 2)


def as_columns(batches: Batches[Mapping[str, object]], keys: Sequence[str]) -> Array:
    """Those fields of each object, as `(objects, keys)`."""
    columns = ([[row.get(key) for row in rows] for key in keys] for rows in batches)
    return _joined(np.array(block, np.float64).T for block in columns).reshape(-1, len(keys))


def number(numbering: Numbering, labels: Sequence[str | int], info: ValidationInfo) -> None:
    """A batch is little, but the distinct labels of all batches add up, and so are reserved."""
    known = len(numbering.seen)
    numbering.add(labels)
    _reservation(info).for_labels(len(numbering.seen) - known)


def as_labels(batches: Batches[str | int], info: ValidationInfo) -> Labels:
    numbering = Numbering()
    for batch in batches:
        number(numbering, batch, info)
    return numbering.labels()
