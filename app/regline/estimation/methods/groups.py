"""One line for each group. Groups of one size are fitted together, as a batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from regline.estimation.core.arithmetic import CACHE_CELLS, Array, Indices, quietly
from regline.estimation.core.checks import Flaw, line_flaws
from regline.estimation.core.inference import Options, Summary, conclude, explain
from regline.estimation.core.line import Line
from regline.estimation.errors import ErrorCode
from regline.estimation.methods.fit import beyond_range, require_consistent, summarise
from regline.estimation.model import Model
from regline.estimation.records import Caveat, Maybe, Record, WarningCode, caveat, unstack
from regline.estimation.results import Fit
from regline.estimation.sample import Labels, Sample, missing_value, require_length

_Record = TypeVar("_Record", bound=Record)


@dataclass
class GroupError(Record):
    """Why one group has no fit."""

    code: ErrorCode
    """The code that /v1/fit would refuse these rows with."""
    detail: str
    """The cause and its cure."""


@dataclass
class Group(Record):
    """The answer for one label."""

    key: str
    """The label."""
    fit: Fit | None
    """What /v1/fit gives for these rows alone, without per-row lists; null on an error."""
    error: GroupError | None
    """Why there is no fit; null where there is one."""


@dataclass
class GroupedFit(Record):
    """A fitted line for each group."""

    groups: list[Group]
    """The groups, in order of first appearance."""
    predicted: list[Maybe] | None
    """ŷ along the input, each from its group's line; null for a dropped row or a failed group."""
    residuals: list[Maybe] | None
    """û = y − ŷ along the input, like `predicted`."""
    warnings: list[Caveat]
    """Warnings about the whole request. Each fit has its own."""


def _by_group(rows: Indices, labels: Labels) -> tuple[Indices, Indices, Indices]:
    """The rows sorted by group and then by position, and each group's start and size."""
    codes = labels.codes[rows]
    sizes = np.bincount(codes, minlength=len(labels.keys))
    # One number holds both group and position: sorting that is far quicker than a stable argsort.
    return np.sort(codes << 32 | rows) & 0xFFFFFFFF, np.cumsum(sizes) - sizes, sizes


def _batches(sample: Sample, labels: Labels, fewest: int) -> Iterator[tuple[Indices, Indices]]:
    """Groups of one size, and their rows as `(size, groups)`."""
    counted = np.arange(len(labels)) if sample.counted is None else sample.counted
    rows, starts, sizes = _by_group(counted, labels)
    for size in np.unique(sizes[sizes >= fewest]):
        members = np.flatnonzero(sizes == size)
        step = max(1, 4 * CACHE_CELLS // size)
        for first in range(0, len(members), step):
            batch = members[first : first + step]
            block = rows[starts[batch, None] + np.arange(size)]
            # Transposed, each group lies in one run of memory. A lone one is quicker as a vector.
            yield batch, block.T if len(batch) > 1 else block[0]


def _join(parts: list[tuple[Indices, Summary]]) -> Summary:
    def column(name: str) -> Any:
        values = [(len(batch), getattr(summary, name)) for batch, summary in parts]
        if values[0][1] is None:
            return None
        return np.concatenate([v if np.ndim(v) else np.full(count, v) for count, v in values])

    return Summary(*map(column, vars(parts[0][1])))


def _select(batch: _Record, which: Any) -> _Record:
    fields = vars(batch).values()
    return type(batch)(*(v[which] if isinstance(v, np.ndarray) else v for v in fields))


def _fit_batches(
    sample: Sample, labels: Labels, options: Options, errors: Any, residuals: Array
) -> list[tuple[Indices, Summary]]:
    """Summarise every group that has rows enough, filling in `errors` and `residuals`."""
    parts = []
    for batch, rows in _batches(sample, labels, 1 + options.intercept):
        line = Line(*sample.take(rows), options.intercept)
        summary, flaws = summarise(line, sample, rows, options)
        errors[batch] = None
        for flaw, found in reversed(line_flaws(line) + flaws):
            if np.count_nonzero(found):
                errors[batch[np.broadcast_to(found, batch.shape)]] = GroupError(*flaw.value[:2])
        if options.per_row:
            residuals[rows] = line.residuals
        parts.append((batch, summary))
    return parts


def _incomplete_rows(sample: Sample, labels: Labels) -> dict[int, Indices]:
    rows, starts, sizes = _by_group(sample.incomplete, labels)
    affected = np.flatnonzero(sizes).tolist()
    return {group: rows[starts[group] : starts[group] + sizes[group]] for group in affected}


def _per_row(
    sample: Sample,
    labels: Labels,
    fitted: Indices,
    models: Model | None,
    residuals: Array,
    weightless: Indices,
) -> tuple[Any, Any]:
    place = np.full(len(labels.keys), -1)
    place[fitted] = np.arange(len(fitted))
    place = place[labels.codes]
    residuals[place < 0] = np.nan
    predicted = sample.y - residuals
    rows = weightless[place[weightless] >= 0]
    if models is not None and len(rows):
        model = _select(models, place[rows])
        predicted[rows] = model.height(sample.x[rows])
        residuals[rows] = model.gap(sample.x[rows], sample.y[rows])
    return predicted, residuals


@quietly
def fit_groups(sample: Sample, labels: Labels, options: Options) -> GroupedFit:
    require_length("groups", labels, len(sample.x))
    require_consistent(sample, options)
    errors = np.full(len(labels.keys), GroupError(*Flaw.TOO_FEW_ROWS.value))
    residuals = np.full(len(labels), np.nan)
    parts = _fit_batches(sample, labels, options, errors, residuals)
    weightless = sample.weightless()
    overflowing = labels.codes[beyond_range(sample, weightless)]
    errors[overflowing[~errors[overflowing].astype(bool)]] = GroupError(
        *Flaw.WEIGHTLESS_RANGE.value
    )
    incomplete = _incomplete_rows(sample, labels)
    if not sample.drop_missing:
        for group, rows in incomplete.items():
            errors[group] = GroupError(ErrorCode.MISSING_VALUE, missing_value(rows[0]).detail)

    fits: list[Fit | None] = [None] * len(errors)
    fitted, models = np.empty(0, np.intp), None
    if parts:
        fitted = np.concatenate([batch for batch, _ in parts])
        sound = ~errors[fitted].astype(bool)
        fitted, lines = fitted[sound], _select(_join(parts), sound)
        answers = conclude(lines, options)
        models = answers.model
        each = zip(unstack(answers, len(fitted)), unstack(lines, len(fitted)), strict=True)
        for group, (fit, line) in zip(fitted.tolist(), each, strict=True):
            fits[group] = explain(fit, line, sample.x_name, sample.y_name)
            if group in incomplete:
                fit.n_dropped = len(incomplete[group])
                fit.warnings.append(caveat(WarningCode.ROWS_DROPPED, incomplete[group]))

    groups = list(map(Group, labels.keys, fits, errors.tolist()))
    result = GroupedFit(groups, None, None, sample.caveats() if sample.drop_missing else [])
    if options.per_row:
        result.predicted, result.residuals = _per_row(
            sample, labels, fitted, models, residuals, weightless
        )
    return result
