"""The rows that a caller sent, and which of them count."""

import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from regline.estimation.core.arithmetic import Array, Indices, quietly
from regline.estimation.errors import MAX_PLACES_NAMED, ErrorCode, Refusal
from regline.estimation.records import Caveat, WarningCode, caveat

_NO_ROWS: Indices = np.empty(0, np.intp)


@dataclass
class Labels:
    """One label a row, as positions in `keys`, which are in order of first appearance."""

    codes: Indices
    keys: Sequence[str]
    blank: int = -1
    """The position of the empty label among the keys, if it is there."""

    @classmethod
    def of(cls, labels: list[str] | list[int] | list[str | int]) -> Self:
        # Numbering the distinct labels' text, not every row's, makes 7 and "7" one label cheaply.
        keys: dict[str, int] = {}
        code = {label: keys.setdefault(str(label), len(keys)) for label in dict.fromkeys(labels)}
        codes = np.fromiter(map(code.__getitem__, labels), np.intp, len(labels))
        return cls(codes, list(keys), keys.get("", -1))

    def __len__(self) -> int:
        return len(self.codes)


def require_length(name: str, values: Sized | None, length: int, reference: str = "x") -> None:
    if values is not None and len(values) != length:
        raise Refusal(
            ErrorCode.LENGTH_MISMATCH,
            f"{reference} has {length} values but {name} has {len(values)}. Send one for each row.",
            (name,),
        )


def require_all(valid: Any, name: str, code: ErrorCode, detail: str) -> None:
    """Refuse, by position, the values of a column that are not valid."""
    if not valid.all():
        rows = np.flatnonzero(~valid)[:MAX_PLACES_NAMED]
        raise Refusal(code, detail, *((name, int(row)) for row in rows))


def missing_value(row: int) -> Refusal:
    return Refusal(
        ErrorCode.MISSING_VALUE,
        f'Row {row} has a missing value. Fill it in, or send "missing": "drop" to leave out '
        "incomplete rows.",
    )


class Sample:
    """Columns of equal length, in which NaN is a missing value."""

    @quietly
    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        clusters: Labels | None = None,
        drop_missing: bool = False,
        x_name: str = "x",
        y_name: str = "y",
    ) -> None:
        self.x: Array = np.asarray(x, np.float64)
        self.y: Array = np.asarray(y, np.float64)
        self.weights: Array | None = None if weights is None else np.asarray(weights, np.float64)
        self.clusters = clusters
        self.drop_missing = drop_missing
        self.x_name = x_name
        self.y_name = y_name
        for name in ("y", "weights", "clusters"):
            require_length(name, getattr(self, name), len(self.x))

        self.incomplete = _NO_ROWS
        """The positions of the rows with a missing value."""
        self.counted: Indices | None = None
        """The positions of the complete rows of positive weight; None where that is every row."""
        # A NaN in either column spoils the product, which is the quickest way to look for one.
        if weights is not None or not math.isfinite(self.x.dot(self.y)):
            self._find_rows_that_count()

    def _find_rows_that_count(self) -> None:
        left_out = np.isnan(self.x) | np.isnan(self.y)
        if self.weights is not None:
            detail = "A weight cannot be negative. Use 0 to leave a row out."
            require_all(~(self.weights < 0), "weights", ErrorCode.INVALID_REQUEST, detail)
            left_out |= np.isnan(self.weights)
        self.incomplete = np.flatnonzero(left_out)
        if self.weights is not None:
            left_out |= self.weights == 0
        if left_out.any():
            self.counted = np.flatnonzero(~left_out)

    def take(self, rows: Indices) -> tuple[Array, Array, Array | None]:
        return self.x[rows], self.y[rows], None if self.weights is None else self.weights[rows]

    def columns(self) -> tuple[Array, Array, Array | None]:
        """x, y and weights of the rows that count."""
        if len(self.incomplete) and not self.drop_missing:
            raise self.refuse_missing(missing_value(self.incomplete[0]))
        return (self.x, self.y, self.weights) if self.counted is None else self.take(self.counted)

    def refuse_missing(self, refusal: Refusal) -> Refusal:
        """Point a refusal at the first missing values."""
        refusal.faults = [
            ((name, int(row)), "This value is missing.")
            for row in self.incomplete[:MAX_PLACES_NAMED]
            for name, column in (("x", self.x), ("y", self.y), ("weights", self.weights))
            if column is not None and np.isnan(column[row])
        ]
        return refusal

    def positions(self, rows: Any) -> Any:
        """Where rows of `columns()` stand in the input."""
        return rows if self.counted is None else self.counted[rows]

    def line_up(self, values: Array) -> Array:
        """Values along `columns()`, spread along the input with NaN between."""
        if self.counted is None:
            return values
        lined_up = np.full(len(self.x), np.nan)
        lined_up[self.counted] = values
        return lined_up

    def weightless(self) -> Indices:
        """The positions of the complete rows of weight 0."""
        if self.weights is None or self.counted is None:
            return _NO_ROWS
        return np.setdiff1d(np.flatnonzero(self.weights == 0), self.incomplete, assume_unique=True)

    def caveats(self) -> list[Caveat]:
        return [caveat(WarningCode.ROWS_DROPPED, self.incomplete)] if len(self.incomplete) else []
