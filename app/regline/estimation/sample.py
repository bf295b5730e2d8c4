"""The rows that a caller sent, and which of them count."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from regline.estimation.axis import Axis, TimeUnit, Transform, microseconds
from regline.estimation.core.arithmetic import NO_ROWS, Array, Flags, Indices, quietly
from regline.estimation.core.sums import Parts
from regline.estimation.errors import MAX_PLACES_NAMED, ErrorCode, Refusal, invalid
from regline.estimation.inputs import (
    LARGEST,
    NO_LOG,
    RANGE,
    Column,
    RowFault,
    as_choice,
    as_column,
    as_instants,
    as_numbers,
    is_missing,
    require_all,
    require_length,
)
from regline.estimation.records import Choice
from regline.estimation.warnings import ResultWarning, WarningCode, warning

MAX_VARIANCE_POWER = 10
MISSING = (
    'Row {} has a missing value. Fill it in, or send "missing": "drop" to leave out incomplete '
    "rows."
)


class Missing(Choice):
    """`error` refuses a missing value by position; `drop` leaves its row out."""

    ERROR = "error"
    DROP = "drop"


@dataclass(frozen=True)
class Labels:
    """One label a row, as positions in `keys`, which are in order of first appearance."""

    codes: Indices
    keys: Sequence[str]
    blank: int = -1
    """The position of the empty label among the keys, if it is there."""
    missing: Indices = field(default_factory=lambda: NO_ROWS)
    """The rows that had no label, and were given the empty one."""

    @staticmethod
    def of(labels: LabelColumn) -> Labels:
        if isinstance(labels, Labels):
            return labels
        numbering = Numbering()
        numbering.add(labels)
        return numbering.labels()

    def __len__(self) -> int:
        return len(self.codes)


type LabelColumn = Labels | Iterable[object]


class Numbering:
    """Gives labels their positions among the distinct ones, as they come."""

    def __init__(self) -> None:
        self.seen: dict[object, int] = defaultdict(count().__next__)
        self._codes = [NO_ROWS]

    def add(self, labels: Iterable[object]) -> int:
        """Returns how many there were."""
        self._codes.append(np.fromiter(map(self.seen.__getitem__, labels), np.int32))
        return len(self._codes[-1])

    def labels(self) -> Labels:
        # Numbering the distinct labels' text, not every row's, makes 7 and "7" one label cheaply.
        keys: dict[str, int] = {}
        absent = [type(label) is not str and is_missing(label) for label in self.seen]
        texts = ("" if gap else str(label) for label, gap in zip(self.seen, absent, strict=True))
        merged = [keys.setdefault(text, len(keys)) for text in texts]
        codes = np.concatenate(self._codes)
        missing = np.flatnonzero(np.array(absent)[codes]) if any(absent) else NO_ROWS
        if len(keys) < len(self.seen):
            codes = np.array(merged)[codes]
        return Labels(codes, list(keys), keys.get("", -1), missing)


class Rows(NamedTuple):
    """The rows that count, of a whole sample or of one group; in time order where x is a time."""

    x: Array
    y: Array
    weights: Array | None = None
    clusters: Parts | None = None
    positions: Indices | None = None
    """Where they stand in the input. None where they are every row, as it was sent."""
    dropped: Indices = NO_ROWS
    """The positions of the rows that were left out for a missing value."""

    def place(self, rows: Indices) -> Indices:
        """Where some of these rows stand in the input."""
        return rows if self.positions is None else self.positions[rows]


def _require_compatible(x: Axis, weighted: bool, variance_power: float | None) -> None:
    if x.unit and x.transform:
        raise invalid("x_transform", "A time has no zero to take a log from. Drop x_transform.")
    if variance_power is None:
        return
    if weighted:
        raise invalid("variance_power", "variance_power sets the weights. Send only one of them.")
    if x.unit:
        raise invalid("variance_power", "A time has no size for the variance to follow. Drop it.")
    if not abs(variance_power) <= MAX_VARIANCE_POWER:
        raise invalid("variance_power", "variance_power must be between -10 and 10.")


class Sample:
    """Columns of equal length: lists, or those of numpy, pandas or polars. x may hold times.

    `x` and `y` hold what the line is fitted to. Dates stay whole microseconds, so that none of
    their digits is lost, and `x_scale` of those make one of the axis's units.
    """

    @quietly
    def __init__(
        self,
        x: Column,
        y: Column,
        weights: Column | None = None,
        *,
        clusters: LabelColumn | None = None,
        missing: str = Missing.ERROR,
        x_name: str = "x",
        y_name: str = "y",
        time_unit: str | None = None,
        x_transform: str | None = None,
        y_transform: str | None = None,
        variance_power: float | None = None,
    ) -> None:
        unit = None if time_unit is None else as_choice("time_unit", TimeUnit, time_unit)
        self.x_scale = 1.0
        if (x := as_column("x", x)).dtype.kind == "M":
            unit = unit or TimeUnit.DAY
            x, self.x_scale = microseconds(as_instants("x", x)), unit.microseconds
        self.x_axis = Axis(x_name, unit, _transform("x_transform", x_transform))
        self.y_axis = Axis(y_name, None, _transform("y_transform", y_transform))
        _require_compatible(self.x_axis, weights is not None, variance_power)
        plain_x, plain_y = as_numbers("x", x), as_numbers("y", y)
        self.x, self.y = self.x_axis.measured(plain_x), self.y_axis.measured(plain_y)
        self.weights = None if weights is None else as_numbers("weights", weights)
        self.drop_missing = as_choice("missing", Missing, missing) is Missing.DROP
        self.clusters = None if clusters is None else Labels.of(clusters)
        self.variance_power = variance_power
        for name, values in (("y", self.y), ("weights", self.weights), ("clusters", self.clusters)):
            require_length(name, values, len(self.x), "x" if self.x_scale == 1 else "times")

        self._plain = {"x": plain_x, "y": plain_y, "weights": self.weights}
        self.incomplete = self.weightless = NO_ROWS
        """The positions of the rows with a missing value, and of the other rows of weight 0."""
        self.counted: Indices | None = None
        """The positions of the rows that count, in time order where x is a time. None where
        that is every row as it was sent."""
        self.faults: list[RowFault] = []
        # A NaN in either column spoils the product, which is the quickest way to look for one.
        if weights is not None or variance_power or not math.isfinite(self.x.dot(self.y)):
            self._find_rows_that_count(plain_x, plain_y)
        if unit:
            self._put_in_time_order()
        if self.clusters:
            self._leave_out(self.clusters.missing, "clusters")

    def _leave_out(self, unlabelled: Indices, name: str) -> None:
        if not len(unlabelled):
            return
        if not self.drop_missing:
            cause = 'This label is missing. Fill it in, or pass missing="drop".'
            raise RowFault(ErrorCode.MISSING_VALUE, name, unlabelled, cause).refusal()
        counted = np.arange(len(self.x)) if self.counted is None else self.counted
        self.counted = counted[~np.isin(counted, unlabelled)]
        self.incomplete = np.union1d(self.incomplete, unlabelled)
        self.weightless = np.setdiff1d(self.weightless, unlabelled)

    def grouped_by(self, groups: LabelColumn) -> tuple[Sample, Labels]:
        """The labels, and the sample in which a row without one is incomplete."""
        sample, labels = copy(self), Labels.of(groups)
        require_length("groups", labels, len(self.x))
        sample._leave_out(labels.missing, "groups")
        return sample, labels

    def _find_rows_that_count(self, x: Array, y: Array) -> None:
        missing = np.isnan(x) | np.isnan(y)
        left_out = missing
        if self.weights is not None:
            detail = "A weight cannot be negative. Use 0 to leave a row out."
            require_all(~(self.weights < 0), "weights", ErrorCode.INVALID_REQUEST, detail)
            missing |= np.isnan(self.weights)
            weightless = (self.weights == 0) & ~missing
            self.weightless, left_out = np.flatnonzero(weightless), missing | weightless
        self.incomplete = np.flatnonzero(missing)
        if left_out.any():
            self.counted = np.flatnonzero(~left_out)

        def find(column: str, wrong: Flags, cause: str) -> None:
            if len(rows := np.flatnonzero(wrong & ~missing)):
                self.faults.append(RowFault(ErrorCode.OUT_OF_RANGE, column, rows, cause))

        for name, axis, plain in (("x", self.x_axis, x), ("y", self.y_axis, y)):
            if axis.transform:
                find(name, plain <= 0, NO_LOG.format(name))
            if len(self.weightless):  # they are in no sum, but they get a residual
                find(name, weightless & (abs(axis.measured(plain)) > LARGEST), RANGE.format(name))
        if self.variance_power:
            self.weights = abs(x) ** -self.variance_power
            cause = "Under variance_power, an x of 0 or this extreme has no weight. Leave it out."
            find("x", (self.weights == 0) | np.isinf(self.weights), cause)

    def _put_in_time_order(self) -> None:
        times = self.x if self.counted is None else self.x[self.counted]
        if (times[1:] < times[:-1]).any():
            order = np.argsort(times, kind="stable")
            self.counted = order if self.counted is None else self.counted[order]

    def require_unweighted(self, method: str) -> None:
        for name, value in (("weights", self.weights), ("clusters", self.clusters)):
            if value is not None:
                raise invalid(name, f"{method} takes no {name}. Leave them out.")

    def take(self, positions: Indices | None, dropped: Indices) -> Rows:
        """The rows at some positions, or all."""
        rows = slice(None) if positions is None else positions
        x, y = self.x[rows], self.y[rows]
        weights = None if self.weights is None else self.weights[rows]
        clusters = Parts.of(self.clusters.codes[rows]) if self.clusters and len(x) else None
        return Rows(x, y, weights, clusters, positions, dropped)

    def rows(self) -> Rows:
        """The rows that count, or the refusal of one that is at fault."""
        if len(self.incomplete) and not self.drop_missing:
            raise self.refuse_missing(MISSING.format(self.incomplete[0]))
        if self.faults:
            raise self.faults[0].refusal()
        return self.take(self.counted, self.incomplete)

    def refuse_missing(self, detail: str) -> Refusal:
        refusal = Refusal(ErrorCode.MISSING_VALUE, detail)
        refusal.faults = [
            ((name, int(row)), "This value is missing.")
            for row in self.incomplete[:MAX_PLACES_NAMED]
            for name, column in self._plain.items()
            if column is not None and np.isnan(column[row])
        ]
        return refusal

    def line_up(self, values: Array) -> Array:
        """Values along `rows()`, spread along the input with NaN between."""
        if self.counted is None:
            return values
        lined_up = np.full(len(self.x), np.nan)
        lined_up[self.counted] = values
        return lined_up

    def warnings(self) -> list[ResultWarning]:
        dropped = len(self.incomplete) and self.drop_missing
        return [warning(WarningCode.ROWS_DROPPED, self.incomplete)] if dropped else []


def _transform(name: str, value: str | None) -> Transform | None:
    return None if value is None else as_choice(name, Transform, value)
