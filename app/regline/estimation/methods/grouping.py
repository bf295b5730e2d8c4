"""Which rows belong to each group, and why a group has no answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import NO_ROWS, Indices
from regline.estimation.errors import ErrorCode, Refusal, invalid
from regline.estimation.records import Record
from regline.estimation.sample import MISSING, Labels, Sample


@dataclass
class GroupError(Record):
    """Why one group has no answer."""

    code: ErrorCode
    """The code that a request of these rows alone would be refused with."""
    detail: str
    """The cause and its cure."""


class Split(NamedTuple):
    """Some rows' positions, by group. Those of one group stay in the order given."""

    positions: Indices
    starts: Indices
    sizes: Indices

    def of(self, group: int) -> Indices:
        start = self.starts.item(group)
        return self.positions[start : start + self.sizes.item(group)]


class Grouping:
    """The groups of a request, numbered in order of first appearance."""

    def __init__(self, labels: Labels, counted: Indices | None, dropped: Indices = NO_ROWS) -> None:
        self._keys, self.codes = labels.keys, labels.codes
        self.kept = np.arange(len(labels.keys))
        """Each group's position among the labels' keys."""
        blank = labels.codes == labels.blank if labels.blank >= 0 else None
        if blank is not None and np.count_nonzero(blank[dropped]) == np.count_nonzero(blank):
            # Rows that were dropped for their empty label make no group.
            self.kept = np.delete(self.kept, labels.blank)
            self.codes = np.where(blank, -1, self.codes - (self.codes > labels.blank))
        self.size = len(self.kept)
        self.counted, self.dropped = self.split(counted), self.split(dropped)
        self.errors: dict[int, GroupError] = {}

    @classmethod
    def of(cls, sample: Sample, labels: Labels) -> Grouping:
        """The groups of a sample. One that has a faulty row already has its error."""
        grouping = cls(
            labels, sample.counted, sample.incomplete if sample.drop_missing else NO_ROWS
        )
        if not sample.drop_missing:
            grouping.dropped = grouping.split(sample.incomplete)
            grouping._fail(sample.incomplete, ErrorCode.MISSING_VALUE, MISSING.format)
        for fault in sample.faults:
            grouping._fail(fault.rows, fault.code, fault.detail)
        return grouping

    def split(self, rows: Indices | None) -> Split:
        """Some rows, or all, by group."""
        codes = (self.codes if rows is None else self.codes[rows]).astype(np.int64)
        # One number holds both group and place: sorting that is far quicker than a stable argsort.
        keys = np.sort(codes << 32 | np.arange(len(codes)))
        starts = keys.searchsorted(np.arange(self.size + 1) << 32)
        order = keys & 0xFFFFFFFF
        return Split(order if rows is None else rows[order], starts[:-1], np.diff(starts))

    def _fail(self, rows: Indices, code: ErrorCode, detail: Callable[[int], str]) -> None:
        """Fail the groups of these rows, each naming its first."""
        split = self.split(rows)
        for group in np.flatnonzero(split.sizes).tolist():
            self.errors.setdefault(group, GroupError(code, detail(split.of(group)[0])))

    def answer[Answer](
        self, function: Callable[[int], Answer], groups: Iterable[int] | None = None
    ) -> dict[int, Answer]:
        """A function's value for each group, or each of some. A refusal becomes its error."""
        answers = {}
        for group in range(self.size) if groups is None else groups:
            if group not in self.errors:
                try:
                    answers[group] = function(group)
                except Refusal as refusal:
                    self.errors[group] = GroupError(ErrorCode(refusal.code), refusal.detail)
        return answers

    def keys(self) -> list[str]:
        return [self._keys[position] for position in self.kept.tolist()]

    def index(self, reference: str | int) -> int:
        if str(reference) not in (keys := self.keys()):
            raise invalid("reference", "No group has this label. Name one of the groups.")
        return keys.index(str(reference))
