"""Reading the fields of a stored object, as JSON or a database gives them back."""

import math
from collections.abc import Mapping
from typing import TypeVar

from regline.estimation.errors import ErrorCode, Refusal
from regline.estimation.records import Choice

_Choice = TypeVar("_Choice", bound=Choice)


class Stored:
    """An object in a model. Each field is taken once, and is refused if it is not of its type."""

    def __init__(self, value: object, *place: str) -> None:
        self._place = place
        if not isinstance(value, Mapping):
            raise Refusal(ErrorCode.INVALID_REQUEST, "Send the model as an object.", place)
        self.fields: dict[str, object] = dict(value)

    def refusal(self, name: str, cause: str = "is not one that a fit gives") -> Refusal:
        detail = f"The model's {name[:40]} {cause}. Store and send the model whole and unchanged."
        return Refusal(ErrorCode.INVALID_REQUEST, detail, (*self._place, name))

    def _take(self, name: str) -> object:
        if name not in self.fields:
            raise self.refusal(name, "is missing, though it may be null")
        return self.fields.pop(name)

    def _as_number(self, name: str, value: object) -> float:
        if value is None:
            return math.nan
        if isinstance(value, bool) or not isinstance(value, int | float) or abs(value) > 1e308:
            raise self.refusal(name)
        return float(value)

    def maybe(self, name: str) -> float:
        """A number, with NaN for null."""
        return self._as_number(name, self._take(name))

    def number(self, name: str) -> float:
        if math.isnan(value := self.maybe(name)):
            raise self.refusal(name)
        return value

    def whole(self, name: str) -> int:
        """Some stores write 2 as 2.0."""
        if not (value := self.number(name)).is_integer():
            raise self.refusal(name)
        return int(value)

    def numbers(self, name: str, length: int) -> list[float]:
        if not isinstance(values := self._take(name), list) or len(values) != length:
            raise self.refusal(name)
        return [self._as_number(name, value) for value in values]

    def flag(self, name: str) -> bool:
        if not isinstance(value := self._take(name), bool):
            raise self.refusal(name)
        return value

    def choice(self, name: str, kind: type[_Choice]) -> _Choice | None:
        try:
            return None if (value := self._take(name)) is None else kind(str(value))
        except ValueError:
            raise self.refusal(name) from None

    def part(self, name: str) -> "Stored | None":
        value = self._take(name)
        return None if value is None else Stored(value, *self._place, name)

    def require_no_more(self) -> None:
        for name in self.fields:
            raise self.refusal(str(name), "is no field of this format")
