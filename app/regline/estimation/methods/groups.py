"""One line for each group."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regline.estimation.core.arithmetic import NAN, Array, Indices, quietly, quotient
from regline.estimation.core.checks import checked_line
from regline.estimation.core.ols import Estimate
from regline.estimation.core.student import t_test
from regline.estimation.errors import ErrorCode
from regline.estimation.inputs import require_all
from regline.estimation.methods.fit import PerRow, specification_of, summarise
from regline.estimation.methods.grouping import GroupError, Grouping
from regline.estimation.methods.inference import Specification, Summary, infer
from regline.estimation.methods.stacks import Stack, are_series, stacks_of
from regline.estimation.options import Options
from regline.estimation.records import Maybe, MaybeList, Record
from regline.estimation.results import Coefficient, Fit
from regline.estimation.sample import Labels, Sample
from regline.estimation.warnings import ResultWarning, undefined


@dataclass(frozen=True)
class SlopeDifference(Record):
    """A group's slope less that of the reference group. The groups are taken as independent."""

    estimate: float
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

    groups: list[Group]
    """The groups, in order of first appearance."""
    predicted: MaybeList | None
    """ŷ along the input, each from its group's line; null for a dropped row or a failed group."""
    residuals: MaybeList | None
    """û = y − ŷ along the input, like `predicted`."""
    warnings: list[ResultWarning]
    """Warnings about the whole request. Each fit has its own."""


def _slope_difference(own: Coefficient, other: Coefficient, options: Options) -> SlopeDifference:
    own_error = own.std_error / own.scale
    std_error = math.hypot(own_error, other.std_error / other.scale)
    share = (own_error / std_error) ** 2
    df = quotient(1.0, quotient(share**2, own.df) + quotient((1 - share) ** 2, other.df))
    estimate = own.estimate - other.estimate
    t, p, margin = t_test(estimate, std_error, (1.0, df), options.confidence, options.alternative)
    return SlopeDifference(estimate, std_error, t, df, p, estimate - margin, estimate + margin)


def grouped_fit(
    grouping: Grouping,
    summaries: Mapping[int, Summary],
    specification: Specification,
    reference: str | None,
) -> GroupedFit:
    """Each group's fit, set against the reference group's if there is one."""
    fits = grouping.answer(lambda group: infer(summaries[group], specification), summaries)
    differences, warnings = {}, []
    if reference is not None:
        if (index := grouping.index(reference)) in fits:
            base, options = fits[index].coefficients.slope, specification.options
            differences = {
                group: _slope_difference(fit.coefficients.slope, base, options)
                for group, fit in fits.items()
                if group != index
            }
        else:
            warnings = [undefined("The reference group has no fit, so no slope is compared.")]
    groups = [
        Group(key, fits.get(group), grouping.errors.get(group), differences.get(group))
        for group, key in enumerate(grouping.keys())
    ]
    return GroupedFit(groups, None, None, warnings)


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


class GroupLines:
    """The line of every group: in stacks for the ordinary groups, and singly for the others."""

    @quietly
    def __init__(
        self, sample: Sample, labels: Labels, options: Options, reference: str | None = None
    ) -> None:
        self.sample, self.options, self.reference = sample, options, reference
        self.specification = specification_of(sample, options)
        self.grouping = grouping = Grouping.of(sample, labels)
        if reference is not None and sample.clusters is not None:
            _require_nested(sample.clusters, grouping.codes, sample.counted)
        self._weightless = grouping.split(sample.weightless)
        self._residuals = np.full(len(labels), NAN) if options.per_row else None
        self._estimates: dict[int, Estimate[float]] = {}

        alone = np.ones(grouping.size, bool)
        eligible = (grouping.dropped.sizes == 0) & (self._weightless.sizes == 0)
        eligible[list(grouping.errors)] = False
        self.stacks = list(stacks_of(sample, options, grouping.counted, eligible, self._residuals))
        for stack in self.stacks:
            alone[stack.groups[stack.ordinary]] = False
        self.singles = grouping.answer(self._fit_alone, np.flatnonzero(alone).tolist())

    def _fit_alone(self, group: int) -> Summary:
        positions = self.grouping.counted.of(group)
        rows = self.sample.take(positions, self.grouping.dropped.of(group))
        line = checked_line(rows, self.options.intercept)
        if self._residuals is not None:
            self._residuals[positions], self._estimates[group] = line.residuals, line.estimate
        return summarise(line, rows, self.sample, self.options)

    @quietly
    def per_row(self) -> tuple[Array, Array] | tuple[None, None]:
        """Predicted values and residuals along the input, with NaN for a group that failed."""
        if self._residuals is None:
            return None, None
        found = PerRow(self.sample, self._residuals)
        for group, estimate in self._estimates.items():
            found.add_weightless(self._weightless.of(group), estimate)
        if self.grouping.errors:
            failed = np.isin(self.grouping.codes, list(self.grouping.errors))
            found.heights[failed] = found.residuals[failed] = NAN
        return found.lists()

    @quietly
    def fits(self, stacks: list[Stack]) -> GroupedFit:
        """The fits of the single groups and of those in some stacks, without per-row lists."""
        summaries, ordered = dict(self.singles), are_series(self.sample, self.options)
        for stack in stacks:
            summaries.update(stack.summaries(self.options.covariance, ordered))
        return grouped_fit(self.grouping, summaries, self.specification, self.reference)


def fit_groups(
    sample: Sample, labels: Labels, options: Options | None = None, reference: str | None = None
) -> GroupedFit:
    """Fit one line for each group. A bad group carries its own error and fails no other."""
    lines = GroupLines(sample, labels, options or Options(), reference)
    found = lines.fits(lines.stacks)
    predicted, residuals = lines.per_row()
    return GroupedFit(found.groups, predicted, residuals, sample.warnings() + found.warnings)
