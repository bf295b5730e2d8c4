"""One line for each group. The groups are segments of one array, whatever their sizes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from regline.estimation.core import lazy
from regline.estimation.core.arithmetic import (
    NO_ROWS,
    ONE,
    Array,
    Condition,
    Flags,
    Indices,
    anywhere,
    quietly,
)
from regline.estimation.core.checks import (
    Degeneracies,
    Degeneracy,
    check_line,
    fill_fault,
    fill_values,
)
from regline.estimation.core.layout import Layout, Segments
from regline.estimation.core.ols import fit_line
from regline.estimation.errors import ErrorCode, invalid
from regline.estimation.inputs import require_all, require_length
from regline.estimation.methods.fit import fit_whole, per_row, reduce, source_of
from regline.estimation.methods.inference import Answer, Marked, Reduced, infer, t_test
from regline.estimation.model import Model
from regline.estimation.options import Options
from regline.estimation.records import (
    Batch,
    InJson,
    Maybe,
    MaybeList,
    Number,
    Record,
    for_each,
    only_where,
    sample_of,
)
from regline.estimation.results import Coefficient, Fit
from regline.estimation.sample import MISSING, Labels, Sample
from regline.estimation.warnings import Concern, ResultWarning, WarningCode, undefined

_Joined = TypeVar("_Joined")
_ROWS_LIKE_A_GROUP = 4
"""A group's own quantities take about the memory of so many rows."""


@dataclass(frozen=True)
class GroupError(Record):
    """Why one group has no fit."""

    code: Annotated[NDArray[np.object_], InJson(ErrorCode)]
    """The code that a fit of these rows alone would be refused with."""
    detail: Annotated[NDArray[np.object_], InJson(str)]
    """The cause and its cure."""


@dataclass(frozen=True)
class SlopeDifference(Record):
    """A group's slope less that of the reference group. The groups are taken as independent."""

    estimate: Number
    """The difference."""
    std_error: Maybe
    """The root of the sum of the two slopes' (std_error / scale)²."""
    t: Maybe
    """estimate / std_error."""
    df: Maybe
    """Welch and Satterthwaite's degrees of freedom."""
    p_value: Maybe
    """The test that the slopes are equal, against the request's `alternative`."""
    ci_lower: Maybe
    """estimate − critical t · std_error."""
    ci_upper: Maybe
    """estimate + critical t · std_error."""


@dataclass(frozen=True)
class Group(Record):
    """The answer for one label."""

    key: str
    """The label."""
    fit: Fit | None
    """The fit of these rows alone, without per-row lists; null on an error."""
    error: GroupError | None
    """Why there is no fit; null where there is one."""
    slope_difference: SlopeDifference | None
    """Null without a `reference`, for the reference itself, and where either has no fit."""


@dataclass(frozen=True)
class GroupedFit(Record):
    """A fitted line for each group."""

    groups: Annotated[Sequence[Group], InJson(list[Group])]
    """The groups, in order of first appearance."""
    predicted: MaybeList | None
    """ŷ along the input, each from its group's line; null for a dropped row or a failed group."""
    residuals: MaybeList | None
    """û = y − ŷ along the input, like `predicted`."""
    warnings: list[ResultWarning]
    """Warnings about the whole request. Each fit has its own."""


class Grouping:
    """The groups of a request's rows, and the first error that is found in each."""

    def __init__(self, labels: Labels, dropped: Indices = NO_ROWS) -> None:
        self.keys, self.codes = labels.keys, labels.codes
        self.kept = np.arange(len(labels.keys))
        """The groups, as positions among the keys."""
        blank = labels.codes == labels.blank if labels.blank >= 0 else None
        if blank is not None and np.count_nonzero(blank[dropped]) == np.count_nonzero(blank):
            # Rows that were dropped for their empty label make no group.
            self.kept = np.delete(self.kept, labels.blank)
            self.codes = np.where(blank, -1, self.codes - (self.codes > labels.blank))
        self.size = len(self.kept)
        self.counts = np.zeros(self.size, np.intp)
        """How many rows count in each."""
        self.failed = np.zeros(self.size, bool)
        self.errors = GroupError(np.full(self.size, None), np.full(self.size, None))

    def sort(self, rows: Indices | None) -> tuple[Indices, Indices]:
        """The rows, or all, by group, each group's in the order given; and each group's count."""
        # One number holds both group and place: sorting that is far quicker than a stable argsort.
        keys = np.array(self.codes if rows is None else lazy.take(self.codes, rows), np.int64)
        keys <<= 32
        for span in lazy.spans(len(keys)):
            keys[span] |= np.arange(span.start, span.stop)
        keys.sort()
        starts = keys.searchsorted(np.arange(self.size + 1) << 32)
        order = keys[starts[0] :]
        order &= 0xFFFFFFFF
        return order if rows is None else np.asarray(lazy.take(rows, order)), np.diff(starts)

    def segments(self, rows: Indices | None) -> tuple[Indices, Segments]:
        """The rows by group. An empty group fails, and borrows a row so as to keep its place."""
        rows, sizes = self.sort(rows)
        self.counts = sizes
        self.fail_for([(Degeneracy.TOO_FEW_ROWS, sizes == 0)])
        if not sizes.all():
            rows = np.insert(rows, (np.cumsum(sizes) - sizes)[sizes == 0], 0)
        return rows, Segments(np.maximum(sizes, 1))

    def mark(self, positions: Indices) -> Marked:
        rows, sizes = self.sort(np.sort(positions))
        ends = np.cumsum(sizes)
        return Marked(sizes, lambda group: rows[ends[group] - sizes[group] : ends[group]])

    def fail(
        self, found: Condition, code: ErrorCode, detail: str, groups: slice = slice(None)
    ) -> None:
        if anywhere(found):
            new = found & ~self.failed[groups]
            self.errors.code[groups][new], self.errors.detail[groups][new] = code, detail
            self.failed[groups] |= new

    def fail_for(self, degeneracies: Degeneracies, groups: slice = slice(None)) -> None:
        for degeneracy, found in degeneracies:
            self.fail(found, degeneracy.value[0], degeneracy.value[1], groups)

    def fail_rows(self, code: ErrorCode, positions: Indices, words: Callable[[int], str]) -> None:
        """Fail the groups of these rows, each naming its first."""
        marked = self.mark(positions)
        new = np.flatnonzero((marked.size > 0) & ~self.failed)
        self.fail(marked.size > 0, code, "")
        self.errors.detail[new] = [words(marked.rows(group)[0]) for group in new.tolist()]

    def index(self, key: str) -> int:
        found = [i for i, position in enumerate(self.kept.tolist()) if self.keys[position] == key]
        if not found:
            raise invalid("reference", "No group has this label. Name one of the groups.")
        return found[0]


class GroupLines(NamedTuple):
    """Every group's answer, by column. A failed group's numbers mean nothing."""

    grouping: Grouping
    answer: Answer
    difference: SlopeDifference | None
    compared: Flags
    """The groups that have a slope difference."""
    predicted: Array | None
    residuals: Array | None
    warnings: list[ResultWarning]

    @classmethod
    @quietly
    def alone(cls, sample: Sample, options: Options) -> "GroupLines":
        """The whole sample as one group, whose error is raised."""
        answer = fit_whole(sample, options, options.per_row)[0]
        fit, grouping = answer.fit, Grouping(Labels(NO_ROWS, [""]))
        grouping.counts += fit.n
        return cls(grouping, answer, None, grouping.failed, fit.predicted, fit.residuals, [])

    def result(self) -> GroupedFit:
        grouping = self.grouping
        columns = Group(
            for_each(grouping.keys.__getitem__, grouping.kept),
            only_where(~grouping.failed, self.answer.fit),
            only_where(grouping.failed, grouping.errors),
            self.difference and only_where(self.compared, self.difference),
        )
        groups = Batch(columns, grouping.size)
        return GroupedFit(groups, self.predicted, self.residuals, self.warnings)


def _slope_difference(slope: Coefficient, reference: int, options: Options) -> SlopeDifference:
    own = slope.std_error / slope.scale
    std_error = np.hypot(own, own[reference])
    share = (own / std_error) ** 2
    df = 1 / (share**2 / slope.df + (1 - share) ** 2 / sample_of(slope.df, reference))
    estimate = slope.estimate - slope.estimate[reference]
    t, p, margin = t_test(estimate, std_error, ONE, df, options.confidence, options.alternative)
    return SlopeDifference(estimate, std_error, t, df, p, estimate - margin, estimate + margin)


def compare(
    grouping: Grouping, answer: Answer, options: Options, reference: str | None
) -> GroupLines:
    """The groups' lines, each set against the reference group's if there is one."""
    grouping.fail_for(answer.degeneracies)
    difference, compared, warnings = None, ~grouping.failed, []
    if reference is not None:
        index = grouping.index(reference)
        difference = _slope_difference(answer.fit.coefficients.slope, index, options)
        compared &= ~grouping.failed[index]
        compared[index] = False
        if grouping.failed[index]:
            warnings = [undefined("The reference group has no fit, so no slope is compared.")]
            answer = answer._replace(
                concerns=[*answer.concerns, Concern(WarningCode.UNDEFINED, True)]
            )
    return GroupLines(grouping, answer, difference, compared, None, None, warnings)


def join(values: Sequence[_Joined], sizes: Sequence[int]) -> _Joined:
    """One value of all samples, from those of runs of them."""
    first: object = values[0]
    joined = first
    # The number of a lone sample is its own. That of a longer run is a constant that all share.
    own = (np.ndarray, np.generic, int) if max(sizes) == 1 else np.ndarray
    if isinstance(first, tuple | list | Record):
        each = (v if isinstance(v, tuple | list) else vars(v).values() for v in values)
        fields = [join(field, sizes) for field in zip(*each, strict=True)]
        joined = fields if isinstance(first, list) else type(first)(*fields)
    elif any(isinstance(value, own) or value != first for value in values):
        runs = cast(Sequence[Array], values)
        joined = np.concatenate([np.broadcast_to(*run) for run in zip(runs, sizes, strict=True)])
    return cast(_Joined, joined)


def runs_of(
    rows: Indices, whole: Segments, rows_each: int = 1
) -> Iterator[tuple[slice, Indices, Layout]]:
    """Runs of groups that fit the cache: which groups, their rows, and their layout.

    A group that is longer than such a run is fitted as a lone sample is. `rows_each` is how
    many rows the kernel gets for each of these.
    """
    at_once = max(
        lazy.LONG // 3 // rows_each, 1
    )  # no run is then long, even with the group that ends it
    alone = whole.sizes > at_once
    load = whole.starts + _ROWS_LIKE_A_GROUP * np.arange(len(alone))
    cuts = np.flatnonzero((np.diff(load // at_once) > 0) | alone[1:]) + 1
    starts = np.append(whole.starts, len(rows))
    for first, end in pairwise([0, *cuts.tolist(), len(whole.sizes)]):
        sizes = whole.sizes[first:end]
        layout = Layout(int(sizes[0])) if alone[first:end].any() else Segments(sizes)
        yield slice(first, end), rows[starts[first] : starts[end]], layout


def _require_nested(clusters: Labels, groups: Indices, counted: Indices | None) -> None:
    rows = np.arange(len(groups)) if counted is None else counted
    home = np.empty(len(clusters.keys), np.intp)
    home[clusters.codes[rows[::-1]]] = groups[rows[::-1]]
    nested = np.ones(len(groups), bool)
    nested[rows] = home[clusters.codes[rows]] == groups[rows]
    cause = (
        "This cluster is also in another group, so the groups' slopes are not independent. Drop "
        "reference, or give each group clusters of its own."
    )
    require_all(nested, "clusters", ErrorCode.INVALID_REQUEST, cause)


@quietly
def fit_lines(
    sample: Sample, labels: Labels, options: Options, reference: str | None = None
) -> GroupLines:
    require_length("groups", labels, len(sample.x))
    options.require_suited(sample.clusters is not None)
    grouping = Grouping(labels, sample.incomplete if sample.drop_missing else NO_ROWS)
    if reference is not None and sample.clusters is not None:
        _require_nested(sample.clusters, grouping.codes, sample.counted)
    if len(sample.incomplete) and not sample.drop_missing:
        grouping.fail_rows(ErrorCode.MISSING_VALUE, sample.incomplete, MISSING.format)
    for fault in sample.faults:
        grouping.fail_rows(fault.code, fault.rows, fault.detail)

    residuals = np.full(len(labels) if options.per_row else 0, np.nan)
    runs: list[Reduced] = []
    lengths, leverage_one, pivotal = [], [], []
    for groups, rows, layout in runs_of(*grouping.segments(sample.counted)):
        line = fit_line(*sample.take(rows), options.intercept, layout)
        reduced, found_pivotal, degeneracies = reduce(line, sample, rows, options)
        grouping.fail_for(check_line(line) + degeneracies, groups)
        if len(filled := fill_values(line)):
            fault = fill_fault(rows[filled])
            grouping.fail_rows(fault.code, fault.rows, fault.detail)
        if options.per_row:
            # An empty group has borrowed a row, which is not its own.
            own = np.repeat(grouping.counts[groups] > 0, layout.sizes)
            lazy.put(residuals, rows[own], line.residuals[own])
        leverage_one.append(rows[line.pivotal()])
        pivotal.append(rows[found_pivotal])
        runs.append(reduced)
        lengths.append(groups.stop - groups.start)

    source = source_of(sample, grouping.mark, np.concatenate(leverage_one), np.concatenate(pivotal))
    reduced, runs = join(runs, lengths), []
    answer = infer(reduced, source, options)
    lines = compare(grouping, answer, options, reference)
    lines = lines._replace(warnings=sample.warnings() + lines.warnings)
    return _with_rows(lines, sample, residuals) if options.per_row else lines


def _with_rows(lines: GroupLines, sample: Sample, residuals: Array) -> GroupLines:
    codes, model = lines.grouping.codes, lines.answer.fit.model

    def models(rows: Indices) -> Model:
        groups = codes[rows]
        arrays = {name: v[groups] for name, v in vars(model).items() if isinstance(v, np.ndarray)}
        return replace(model, **arrays)  # type: ignore[arg-type]

    predicted, residuals = per_row(sample, residuals, models)
    if lines.grouping.failed.any():
        failed = lines.grouping.failed[codes]
        predicted[failed] = residuals[failed] = np.nan
    return lines._replace(predicted=predicted, residuals=residuals)


def fit_groups(
    sample: Sample, labels: Labels, options: Options | None = None, reference: str | None = None
) -> GroupedFit:
    return fit_lines(sample, labels, options or Options(), reference).result()
