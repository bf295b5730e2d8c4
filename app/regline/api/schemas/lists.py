"""Long lists in a request: validated item by item, and held as arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Annotated, TypeAlias, cast

import numpy as np
from pydantic import FailFast, GetCoreSchemaHandler, ValidationError
from pydantic_core import CoreSchema, InitErrorDetails, PydanticCustomError, core_schema

from regline.estimation.core.arithmetic import Array, Instants
from regline.estimation.sample import Labels, Numbering
from regline.formats.json.decoding import JsonList
from regline.formats.json.pieces import LongList
from regline.serving.validation import FROM_TEXT

Items: TypeAlias = JsonList | LongList
Batches: TypeAlias = Iterable[list[object]]
_MOST_IN_A_DICT = 20_000
_Validate: TypeAlias = Callable[[object], list[object]]


def _validated(batches: Batches, validate: _Validate) -> Iterator[list[object]]:
    passed = 0
    for batch in batches:
        try:
            yield validate(batch)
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
class ListOf:
    """Validate as a list that stops at its first bad item, and hold what `convert` makes of it.

    `convert` takes the items in batches, and the field's name. In a query, commas part the items.
    """

    item: object
    convert: Callable[[Batches, str], object]
    shortcut: Callable[[Items], object] | None = None
    """The same value, made without an object for each item; or None, if any item may be bad."""
    lengths: range | None = None

    def __get_pydantic_core_schema__(self, _: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        items = handler.generate_schema(Annotated[list[self.item], FailFast()])  # type: ignore[name-defined]
        if self.lengths:
            items["min_length"], items["max_length"] = self.lengths[0], self.lengths[-1]  # type: ignore[index]
        return core_schema.with_info_wrap_validator_function(self._validate, items)

    def _validate(
        self, value: object, validate: _Validate, info: core_schema.ValidationInfo
    ) -> object:
        if isinstance(value, Items):
            if self.shortcut and (quick := self.shortcut(value)) is not None:
                return quick
            if not self.lengths:
                return self.convert(_validated(value.batches(), validate), info.field_name or "")
            value = list(islice(chain.from_iterable(value.batches()), self.lengths.stop))
        elif info.context is FROM_TEXT and isinstance(value, str):
            value = value.split(",")
        return self.convert([validate(value)], info.field_name or "")


def as_list(batches: Batches, _: str) -> list[object]:
    return list(chain.from_iterable(batches))


def _joined(blocks: Iterable[Array]) -> Array:
    whole = bytearray()  # which grows in place, where concatenating would hold all blocks twice
    for block in blocks:
        whole += block.tobytes()
    return np.frombuffer(whole)


def as_doubles(batches: Batches, _: str) -> Array:
    return _joined(np.array(batch, np.float64) for batch in batches)  # None is NaN


def as_pairs(batches: Batches, _: str) -> Array:
    flat = (list(chain.from_iterable(cast(list[list[object]], batch))) for batch in batches)
    blocks = (np.array(values, np.float64).reshape(-1, 2).T for values in flat)
    return np.concatenate([np.empty((2, 0)), *blocks], axis=1).T


def as_columns(batches: Batches, keys: Sequence[str]) -> Array:
    """Those fields of each object, as `(objects, keys)`."""
    objects = cast(Iterable[list[Mapping[str, object]]], batches)
    columns = ([[row.get(key) for row in rows] for key in keys] for rows in objects)
    return _joined(np.array(block, np.float64).T for block in columns).reshape(-1, len(keys))


def as_labels(batches: Batches, _: str) -> Labels:
    """A dict is quickest, but takes 200 bytes for each distinct label. Many go to polars."""
    numbering, rest = Numbering(), iter(batches)
    for batch in rest:
        numbering.add(batch)
        if len(numbering.seen) > _MOST_IN_A_DICT:
            from regline.formats.tables import labels

            return labels.continued(numbering.labels(), (list(map(str, each)) for each in rest))
    return numbering.labels()


def text_labels(items: Items) -> Labels | None:
    if not (isinstance(items, JsonList) and items.starts_with_text()):
        return None
    numbering, texts = Numbering(), iter(items)
    while numbering.add(islice(texts, _MOST_IN_A_DICT)):
        if len(numbering.seen) > _MOST_IN_A_DICT:
            return None
    # No string equals anything else, so the distinct ones show all.
    return numbering.labels() if set(map(type, numbering.seen)) == {str} else None


def text_times(items: Items) -> Instants | None:
    from regline.formats.tables.dates import read_json_times

    if isinstance(items, JsonList) and items.starts_with_text():
        return read_json_times(items.text())
    return None


def as_times(batches: Batches, name: str) -> Instants:
    from regline.formats.tables.cells import Cells
    from regline.formats.tables.dates import read_times

    return read_times(Cells.of_texts(batches), name)
