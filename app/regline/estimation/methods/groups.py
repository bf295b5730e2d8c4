"""One line for each group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regline.estimation.checks import checked_line
from regline.estimation.core.arithmetic import NAN, Array, Flags, Indices, quietly, quotient, sqrt
from regline.estimation.core.band import without_rounding
from regline.estimation.core.covariance import Covariance, row_band
from regline.estimation.core.jackknife import row_adjustment
from regline.estimation.core.line import fit_line
from regline.estimation.core.ols import Estimate
from regline.estimation.core.student import Uncertainty
from regline.estimation.errors import ErrorCode
from regline.estimation.inputs import require_all
from regline.estimation.methods.fit import per_row, specification_of, summarise
from regline.estimation.methods.grouping import GroupError, Grouping
from regline.estimation.methods.inference import Specification, Summary, coefficient, infer
from regline.estimation.methods.stacks import Stack, stacks_of
from regline.estimation.options import Options
from regline.estimation.records import Maybe, MaybeList, Record
from regline.estimation.results import Coefficient, Fit
from regline.estimation.sample import LabelColumn, Labels, Sample
from regline.estimation.warnings import ResultWarning, undefined

_GROUPS_PRINTED = 10
_SPANNING = (
    "This cluster is also in another group, so the groups' slopes are not independent. Drop "
    "reference, or give each group clusters of its own."
)


@dataclass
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


@dataclass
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


@dataclass
class GroupedFit(Record):
    """A fitted line for each group."""

    groups: list[Group]
    """The groups, in order of first appearance."""
    common_slope: Coefficient | None
    """One slope for all groups that have a fit, each with its own intercept: the within or
    fixed-effects estimate. Its error is classical under `classical`, and otherwise the adjusted
    jackknife over the groups. Null through the origin, with fewer than two such groups, or where
    a cluster spans groups."""
    predicted: MaybeList | None
    """ŷ along the input, each from its group's line; null for a dropped row or a failed group."""
    residuals: MaybeList | None
    """û = y − ŷ along the input, like `predicted`."""
    warnings: list[ResultWarning]
    """Warnings about the whole request. Each fit has its own."""

    def __repr__(self) -> str:
        lines = [
            f"  {each.key}: {each.fit.equation if each.fit else each.error and each.error.code}"
            for each in self.groups[:_GROUPS_PRINTED]
        ]
        more = ["  …"] if len(self.groups) > _GROUPS_PRINTED else []
        common = [f"common slope: {self.common_slope}"] if self.common_slope else []
        return "\n".join([f"{len(self.groups):,} groups", *lines, *more, *common])


def _slope_difference(own: Coefficient, other: Coefficient, options: Options) -> SlopeDifference:
    own_error = own.std_error / own.scale
    std_error = math.hypot(own_error, other.std_error / other.scale)
    share = (own_error / std_error) ** 2
    df = quotient(1.0, quotient(share**2, own.df) + quotient((1 - share) ** 2, other.df))
    estimate = own.estimate - other.estimate
    uncertainty = Uncertainty(std_error, 1.0, df)
    t, p = uncertainty.test(estimate, options.alternative)
    margin = uncertainty.margin(options.confidence)
    return SlopeDifference(estimate, std_error, t, df, p, estimate - margin, estimate + margin)


def common_slope(lines: Sequence[Estimate[float]], options: Options) -> Coefficient | None:
    """It is the mean of the groups' slopes, each weighted by its Sxx. So it is itself a weighted
    fit through the origin, with a row at x = 1 for each group."""
    if len(lines) < 2 or not options.intercept:
        return None
    slopes, sxx = np.array([(line.slope, line.sxx) for line in lines]).T
    between = fit_line(np.ones(len(lines)), slopes, sxx / sxx.sum(), intercept=False)
    assert between is not None
    df = sum(line.n - 1 for line in lines) - 1
    within = math.fsum(NAN if line.unresolved else line.ssr for line in lines) / float(sxx.sum())
    exact = between.estimate.perfect and all(line.perfect for line in lines)
    classical = NAN if exact else sqrt((within + between.estimate.ssr) / df)
    uncertainty = Uncertainty(classical, 1.0, float(df))
    if options.covariance != Covariance.CLASSICAL:
        band = without_rounding(row_band(Covariance.JACKKNIFE, between), between.estimate)
        uncertainty = Uncertainty(band.slope_std_error, *row_adjustment(between).of_slope())
    return coefficient(between.estimate.slope, options.null_slope, uncertainty, classical, options)


def grouped_fit(
    grouping: Grouping,
    summaries: Mapping[int, Summary],
    specification: Specification,
    reference: str | int | None,
    pooled: bool = True,
) -> GroupedFit:
    """Each group's fit, set against the reference group's if there is one. `pooled` asks for
    the common slope."""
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
    lines = [summaries[group].estimate for group in fits] if pooled else []
    common = common_slope(lines, specification.options)
    if common and math.isnan(common.ci_lower + common.classical_std_error):
        warnings.append(
            undefined("The groups leave a standard error of the common slope undefined.")
        )
    return GroupedFit(groups, common, None, None, warnings)


def _are_nested(clusters: Labels, groups: Indices, counted: Indices | None) -> Flags:
    """Whether each row is in the group in which its cluster first appears."""
    rows = np.arange(len(groups)) if counted is None else counted
    home = np.empty(len(clusters.keys), np.intp)
    home[clusters.codes[rows[::-1]]] = groups[rows[::-1]]
    nested = np.ones(len(groups), bool)
    nested[rows] = home[clusters.codes[rows]] == groups[rows]
    return nested


class GroupLines:
    """The line of every group: in stacks for the ordinary groups, and singly for the others."""

    @quietly
    def __init__(
        self, sample: Sample, labels: Labels, options: Options, reference: str | int | None = None
    ) -> None:
        self.sample, self.options, self.reference = sample, options, reference
        self.specification = specification_of(sample, options)
        self.grouping = grouping = Grouping.of(sample, labels)
        self.independent = True
        if sample.clusters:
            nested = _are_nested(sample.clusters, grouping.codes, sample.counted)
            self.independent = bool(nested.all())
            if reference is not None:
                require_all(nested, "clusters", ErrorCode.INVALID_REQUEST, _SPANNING)
        self._weightless = grouping.split(sample.weightless)
        self._residuals = np.full(len(labels), NAN) if options.per_row else None
        self._weightless_lines: list[tuple[Indices, Estimate[float]]] = []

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
            self._residuals[positions] = line.residuals
            if self._weightless.sizes[group]:
                self._weightless_lines.append((self._weightless.of(group), line.estimate))
        return summarise(line, rows, self.sample, self.options)

    @quietly
    def per_row(self) -> tuple[Array, Array] | tuple[None, None]:
        """Predicted values and residuals along the input, with NaN for a group that failed."""
        if self._residuals is None:
            return None, None
        predicted, residuals = per_row(self.sample, self._residuals, self._weightless_lines)
        if self.grouping.errors:
            failed = np.isin(self.grouping.codes, list(self.grouping.errors))
            predicted[failed] = residuals[failed] = NAN
        return predicted, residuals

    @quietly
    def fits(self, stacks: list[Stack], pooled: bool) -> GroupedFit:
        """The fits of the single groups and of those in some stacks, without per-row lists."""
        summaries = dict(self.singles)
        for stack in stacks:
            summaries.update(stack.summaries(Covariance(self.options.covariance)))
        return grouped_fit(self.grouping, summaries, self.specification, self.reference, pooled)


def fit_groups(
    sample: Sample,
    groups: LabelColumn,
    options: Options | None = None,
    reference: str | int | None = None,
) -> GroupedFit:
    """Fit one line for each group. A bad group carries its own error and fails no other."""
    sample, labels = sample.grouped_by(groups)
    lines = GroupLines(sample, labels, options or Options(), reference)
    found = lines.fits(lines.stacks, pooled=lines.independent)
    found.predicted, found.residuals = lines.per_row()
    found.warnings = sample.warnings() + found.warnings
    return found
