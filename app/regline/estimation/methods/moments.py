"""Lines from the moments of any number of partitions, as SQL's REGR_* functions give them.

Three weighted points on a partition's own line have its count, means, Sxx and Sxy. So the kernel
fits those points, with the partitions as clusters, and each partition's own SSR is added after.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regline.estimation.axis import Axis
from regline.estimation.checks import (
    constant_x,
    require_magnitude,
    require_resolved,
    too_few_rows,
)
from regline.estimation.core.arithmetic import (
    EPSILON,
    NAN,
    Array,
    Flags,
    Indices,
    exact_gap,
    quietly,
    sqrt,
    two_sum,
)
from regline.estimation.core.band import classical_band
from regline.estimation.core.covariance import Covariance, PartKind, Vcov, jackknife_over
from regline.estimation.core.line import Line, fit_line
from regline.estimation.core.ols import Estimate, Regressor, correlation
from regline.estimation.core.sums import ONE, Parts, total
from regline.estimation.errors import ErrorCode, Refusal, invalid
from regline.estimation.inputs import require_all, require_length
from regline.estimation.methods.grouping import Grouping
from regline.estimation.methods.groups import GroupedFit, grouped_fit
from regline.estimation.methods.inference import Specification, Summary, infer
from regline.estimation.options import Options
from regline.estimation.results import Fit
from regline.estimation.sample import Labels
from regline.estimation.warnings import WarningCode, warning

ENOUGH_PARTITIONS = 3
"""From this many that hold rows, the jackknife over them is the default."""
_CLASSICAL = (
    "With fewer than 3 partitions the intervals are classical: they hold only if the errors are "
    "independent and of equal variance. Send more partitions to allow for either."
)
_ROUNDING_ALLOWANCE = 1e-9
_RESOLUTION = 1e-10
_POINTS = np.array([-1.0, 0.0, 1.0])


class Moments(NamedTuple):
    """Counts, means and centred sums of products: one element a partition, NaN where empty."""

    n: Array
    mean_x: Array
    mean_y: Array
    sxx: Array
    sxy: Array
    syy: Array


class Origin(NamedTuple):
    """What the query subtracted from x and from y, and what they are."""

    x_offset: float = 0.0
    y_offset: float = 0.0
    x: Axis = Axis("x")
    y: Axis = Axis("y")


def _require_possible(parts: Moments) -> None:
    def require(valid: Flags, detail: str) -> None:
        require_all(valid | (parts.n == 0), "partitions", ErrorCode.INVALID_REQUEST, detail)

    require((parts.n > 0) & (parts.n % 1 == 0), "n must be a count of rows.")
    require(~np.isnan(sum(parts[1:], parts.n)), "A partition with rows needs all five moments.")
    # An engine's running means are rounded, and that error is in its sums.
    x_norm = np.sqrt(parts.sxx) + parts.n * EPSILON * abs(parts.mean_x)
    y_norm = np.sqrt(parts.syy) + parts.n * EPSILON * abs(parts.mean_y)
    require(
        abs(parts.sxy) <= x_norm * y_norm * (1 + _ROUNDING_ALLOWANCE),
        "No data have these moments: sxy² exceeds sxx·syy. Check the order of the columns.",
    )
    require(
        (parts.n > 1) | ((parts.sxx == 0) & (parts.syy == 0)),
        "No data have these moments: one row has no spread. Send the centred sums, REGR_SXX.",
    )


class _Spread(NamedTuple):
    """One variable over all partitions."""

    mean: float
    std: float
    rounding: float
    """The standard deviation that an engine's running mean could give a constant."""

    @classmethod
    def of(cls, n: Array, means: Array, squares: Array) -> _Spread:
        between = Regressor(ONE, means, n, intercept=True)
        std = sqrt((between.sxx + total(squares)) / between.total_weight)
        return cls(between.pivot, std, EPSILON * abs(between.pivot) * float(n.max()) / 4)

    def bounds(self, offset: float = 0.0) -> tuple[float, float]:
        """Those of values that are spread evenly."""
        reach = math.sqrt(3) * self.std
        return offset + self.mean - reach, offset + self.mean + reach

    def noise(self) -> float:
        """The spread below which rounding could be all that there is."""
        return 2 * max(self.rounding, EPSILON * abs(self.mean))


def _line(parts: Moments, x: Array, y: Array, intercept: bool) -> Line[float] | None:
    """The line through the points of partitions whose means are x and y, with their own SSR."""
    slope = np.where(parts.sxx > 0, parts.sxy / parts.sxx, 0.0)
    # A power of two keeps the points exact, and this one leaves the middle some weight.
    reach = np.ldexp(1.0 * (parts.sxx > 0), np.frexp(np.sqrt(2 * parts.sxx / parts.n))[1])
    outer = np.where(reach > 0, parts.sxx / reach / reach / 2, parts.n / 4)
    run = reach[:, None] * _POINTS
    x, y = (x[:, None] + run).ravel(), (y[:, None] + slope[:, None] * run).ravel()
    line = fit_line(x, y, np.column_stack([outer, parts.n - 2 * outer, outer]).ravel(), intercept)
    if line is None:
        return None
    line.estimate.n = int(total(parts.n))
    line.estimate.ssr += total(np.maximum(parts.syy - slope * parts.sxy, 0))
    return line


def _moved(
    line: Estimate[float], x: tuple[float, float], y: tuple[float, float]
) -> Estimate[float]:
    """The line after an origin, in two parts, is added back to each variable."""

    def added(origin: tuple[float, float], high: float, low: float) -> tuple[float, float]:
        high, lost = two_sum(origin[0], high)
        return two_sum(high, lost + low + origin[1])

    pivot, pivot_low = added(x, line.pivot, line.pivot_low)
    level, level_low = added(y, line.level, line.level_low)
    low_parts = level_low - line.slope * pivot_low - line.slope_low * pivot
    intercept = exact_gap(pivot, level, 0.0, line.slope) + low_parts
    return replace(
        line,
        pivot=pivot,
        pivot_low=pivot_low,
        level=level,
        level_low=level_low,
        intercept=intercept,
    )


def _centred_line(parts: Moments, origin: Origin) -> Line[float] | None:
    """Measured from a partition's means, the points keep the digits that the moments have."""
    x0, y0 = parts.mean_x.item(0), parts.mean_y.item(0)
    if (line := _line(parts, parts.mean_x - x0, parts.mean_y - y0, intercept=True)) is None:
        return None
    moved = _moved(line.estimate, two_sum(x0, origin.x_offset), two_sum(y0, origin.y_offset))
    return replace(line, estimate=moved)


def _resolved(line: Estimate[float], x: _Spread, y: _Spread, origin: Origin) -> Estimate[float]:
    """The estimate with the bounds that moments suggest, and with what they leave of SSR."""
    (x_min, x_max), (y_min, y_max) = x.bounds(origin.x_offset), y.bounds(origin.y_offset)
    line = replace(line, x_min=x_min, x_max=x_max, y_min=y_min, y_max=y_max)
    if line.constant_y or line.df == 0:
        return replace(line, ssr=0.0, perfect=True)
    rounding = line.has_intercept and sqrt(line.ssr / line.n) <= y.noise()
    unresolved = rounding or line.ssr < _RESOLUTION * line.tss
    return replace(line, perfect=unresolved, unresolved=unresolved)


def _vcov(line: Line[float], positions: Indices, covariance: Covariance | None) -> Vcov:
    count = len(positions)
    if covariance is Covariance.CLASSICAL or (covariance is None and count < ENOUGH_PARTITIONS):
        unasked = covariance is None and not line.estimate.perfect
        warnings = [warning(WarningCode.FEW_CLUSTERS, message=_CLASSICAL)] if unasked else []
        band = classical_band(line.estimate)
        return Vcov(Covariance.CLASSICAL, band, line.estimate.df, warnings=warnings)
    if count < 2:
        detail = "The jackknife needs two or more partitions that hold rows. Add a GROUP BY."
        raise Refusal(ErrorCode.TOO_FEW_CLUSTERS, detail)
    clusters = Parts.runs(np.arange(count).repeat(len(_POINTS)))
    vcov = jackknife_over(line, clusters, PartKind.CLUSTERS)
    vcov.pivotal = positions[np.unique(clusters.codes[vcov.pivotal])]
    return vcov


def _summarise(
    moments: Moments,
    positions: Indices,
    origin: Origin,
    intercept: bool,
    covariance: Covariance | None,
) -> Summary:
    """That of the partitions at some positions, all of which hold rows."""
    parts = Moments(*(column[positions] for column in moments))
    if total(parts.n) < 1 + intercept:
        raise too_few_rows()
    x, y = (
        _Spread.of(parts.n, parts.mean_x, parts.sxx),
        _Spread.of(parts.n, parts.mean_y, parts.syy),
    )
    require_resolved(*x.bounds(), *y.bounds())
    require_magnitude("x", abs(x.mean + origin.x_offset))
    require_magnitude("y", abs(y.mean + origin.y_offset))
    if y.std <= y.rounding:
        zeros = np.zeros(len(positions))
        parts = parts._replace(mean_y=zeros + y.mean, sxy=zeros, syy=zeros)
    line, r = _centred_line(parts, origin) if x.std > x.noise() else None, None
    if not intercept:
        r = correlation(line.estimate) if line else NAN
        line = _line(parts, parts.mean_x + origin.x_offset, parts.mean_y + origin.y_offset, False)
    if line is None:
        raise constant_x(intercept)
    line = replace(line, estimate=_resolved(line.estimate, x, y, origin))
    vcov = _vcov(line, positions, covariance)
    return Summary(line.estimate, vcov, correlation=r, from_moments=True)


def _require_suited(parts: Moments, covariance: Covariance | None) -> None:
    if covariance not in (None, Covariance.CLASSICAL, Covariance.JACKKNIFE):
        raise invalid("covariance", "Moments give the covariance classical or jackknife only.")
    _require_possible(parts)


@quietly
def fit_moments(
    parts: Moments,
    options: Options,
    origin: Origin | None = None,
    covariance: Covariance | None = None,
) -> Fit:
    """`covariance` replaces the options' own, since its default depends on the moments."""
    _require_suited(parts, covariance)
    origin = origin or Origin()
    summary = _summarise(parts, np.flatnonzero(parts.n), origin, options.intercept, covariance)
    return infer(summary, Specification(options, origin.x, origin.y))


@quietly
def fit_grouped_moments(
    parts: Moments,
    labels: Labels,
    options: Options,
    origin: Origin | None = None,
    covariance: Covariance | None = None,
    reference: str | int | None = None,
) -> GroupedFit:
    _require_suited(parts, covariance)
    require_length("groups", labels, len(parts.n), "partitions")
    at, grouping = origin or Origin(), Grouping(labels, np.flatnonzero(parts.n))
    summaries = grouping.answer(
        lambda group: _summarise(
            parts, grouping.counted.of(group), at, options.intercept, covariance
        )
    )
    return grouped_fit(grouping, summaries, Specification(options, at.x, at.y), reference)
