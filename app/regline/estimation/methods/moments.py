"""Lines from the moments of any number of partitions, as SQL's REGR_* functions give them.

Three weighted points on a partition's own line have its count, means, Sxx and Sxy. So the kernel
fits those points, with the partitions as clusters, and each partition's own SSR is added after.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regline.estimation.axis import Axis
from regline.estimation.core import lazy
from regline.estimation.core.arithmetic import (
    EPSILON,
    NAN,
    NO_ROWS,
    ONE,
    ZERO,
    Array,
    Flags,
    Indices,
    anywhere,
    choose,
    exact_gap,
    quietly,
    real,
    two_sum,
)
from regline.estimation.core.band import classical_band
from regline.estimation.core.checks import Degeneracies, Degeneracy, check_columns, refuse_first
from regline.estimation.core.covariance import ESTIMATORS, Covariance, Dependence, Vcov
from regline.estimation.core.jackknife import Adjustment
from regline.estimation.core.layout import Layout, Parts
from regline.estimation.core.ols import Estimate, Line, Regressor, correlation, fit_line
from regline.estimation.errors import ErrorCode, invalid
from regline.estimation.inputs import require_all, require_length
from regline.estimation.methods.groups import GroupedFit, Grouping, compare, join, runs_of
from regline.estimation.methods.inference import Marked, Reduced, Source, infer
from regline.estimation.options import Options
from regline.estimation.results import Fit
from regline.estimation.sample import Labels

ENOUGH_PARTITIONS = 30
"""From this many that hold rows, the jackknife over them is the default."""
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

    parts = Moments(*map(lazy.long, parts))
    require((parts.n > 0) & (parts.n % 1 == 0), "n must be a count of rows.")
    require(~np.isnan(sum(parts)), "A partition with rows needs all five moments.")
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

    mean: Array
    std: Array
    rounding: Array
    """The standard deviation that an engine's running mean could give a constant."""

    @classmethod
    def of(cls, n: Array, means: Array, squares: Array, layout: Layout) -> "_Spread":
        between = Regressor(means, n, True, layout)
        std = ((between.sxx + layout.total(squares)) / between.total_weight) ** 0.5
        return cls(between.pivot, std, EPSILON * abs(between.pivot) * layout.bounds(n)[1] / 4)

    def bounds(self, offset: float = 0.0) -> tuple[Array, Array]:
        """Those of values that are spread evenly."""
        return offset + self.mean - 3**0.5 * self.std, offset + self.mean + 3**0.5 * self.std

    def noise(self) -> Array:
        """The spread below which rounding could be all that there is."""
        return 2 * np.maximum(self.rounding, EPSILON * abs(self.mean))


def _line(
    parts: Moments, x: Array, y: Array, intercept: bool, layout: Layout
) -> tuple[Line, Array]:
    """The line through the points of partitions whose means are x and y, and the SSR within."""
    slope = np.where(parts.sxx > 0, parts.sxy / parts.sxx, 0.0)
    # A power of two keeps the points exact, and this one leaves the middle some weight.
    reach = np.ldexp(1.0 * (parts.sxx > 0), np.frexp(np.sqrt(2 * parts.sxx / parts.n))[1])
    outer = np.where(reach > 0, parts.sxx / reach / reach / 2, parts.n / 4)
    run = reach[:, None] * _POINTS
    weights = np.column_stack([outer, parts.n - 2 * outer, outer])
    points = (
        (x[:, None] + run).ravel(),
        (y[:, None] + slope[:, None] * run).ravel(),
        weights.ravel(),
    )
    within = layout.total(np.maximum(parts.syy - slope * parts.sxy, 0))
    x, y, weights = map(lazy.long, points)
    return fit_line(x, y, weights, intercept, layout.resized(3 * layout.sizes)), within


def _moved(line: Estimate, x: tuple[Array, Array], y: tuple[Array, Array]) -> Estimate:
    """The line after an origin, in two parts, is added back to each variable."""

    def added(origin: tuple[Array, Array], high: Array, low: Array) -> tuple[Array, Array]:
        high, lost = two_sum(origin[0], high)
        return two_sum(high, lost + low + origin[1])

    pivot, pivot_low = added(x, line.pivot, line.pivot_low)
    level, level_low = added(y, line.level, line.level_low)
    low_parts = level_low - line.slope * pivot_low - line.slope_low * pivot
    intercept = exact_gap(pivot, level, ZERO, line.slope) + low_parts
    return line._replace(
        pivot=pivot, pivot_low=pivot_low, level=level, level_low=level_low, intercept=intercept
    )


def _is_robust(partitions: Indices, covariance: Covariance | None) -> Flags:
    """Which samples get the jackknife, by how many partitions they have."""
    enough = np.asarray(partitions)[()] >= ENOUGH_PARTITIONS
    return enough if covariance is None else (enough | True) & (covariance is Covariance.JACKKNIFE)


def _vcov(line: Line, estimate: Estimate, robust: Flags, mixed: bool) -> Vcov:
    """The jackknife over the partitions for the robust samples, and classical for the rest.

    Where a request has both, all its samples get the jackknife's fields.
    """
    band = classical_band(estimate, line.regressor.has_intercept)
    if not (mixed or anywhere(robust)):
        return Vcov(band, estimate.df)
    clusters = Parts.starting_at(line.regressor.layout.steps() % 3 == 0, line.regressor.layout)
    line = line._replace(estimate=line.estimate._replace(ssr=estimate.ssr, df=estimate.df))
    found = ESTIMATORS[Covariance.JACKKNIFE].vcov(line, Dependence(clusters))
    if not mixed:
        return found

    def either(ours: list[Array], classical: list[Array]) -> list[Array]:
        return [choose(robust, a, b) for a, b in zip(ours, classical, strict=True)]

    assert found.adjustment is not None
    # These polynomials give the classical scale and degrees of freedom at every x.
    mean, share = [ONE, ZERO, ONE], 1 / real(estimate.df)
    adjustment = Adjustment(
        choose(robust, found.adjustment.centre, ZERO),
        found.adjustment.unit,
        either(found.adjustment.mean, mean),
        either(found.adjustment.variance, [share, ZERO, 2 * share, ZERO, share]),
    )
    return found._replace(
        band=type(band)(*either([*found.band], [*band])),
        df=choose(robust, found.df, estimate.df),
        adjustment=adjustment,
        parts=choose(robust, found.parts, None),
        part_count=choose(robust, found.part_count, None),
    )


def _reduce(
    parts: Moments,
    layout: Layout,
    origin: Origin,
    intercept: bool,
    robust: Flags,
    mixed: bool = False,
) -> tuple[Reduced, Degeneracies]:
    x = _Spread.of(parts.n, parts.mean_x, parts.sxx, layout)
    y = _Spread.of(parts.n, parts.mean_y, parts.syy, layout)
    flat = y.std <= y.rounding
    if anywhere(flat):
        level = np.where(layout.spread(flat), layout.spread(y.mean), parts.mean_y)
        varies = layout.spread(~flat)
        parts = parts._replace(mean_y=level, sxy=parts.sxy * varies, syy=parts.syy * varies)

    # Measured from a partition's means, the points keep the digits that the moments have.
    x0, y0 = parts.mean_x[layout.starts], parts.mean_y[layout.starts]
    dx, dy = parts.mean_x - layout.spread(x0), parts.mean_y - layout.spread(y0)
    line, within = _line(parts, dx, dy, True, layout)
    estimate = _moved(line.estimate, two_sum(x0, origin.x_offset), two_sum(y0, origin.y_offset))
    constant_x, r = x.std <= x.noise(), None
    if not intercept:
        r = choose(constant_x, NAN, correlation(estimate._replace(ssr=estimate.ssr + within)))
        means = parts.mean_x + origin.x_offset, parts.mean_y + origin.y_offset
        line, within = _line(parts, *means, False, layout)
        estimate, constant_x = line.estimate, line.estimate.constant_x

    n: Indices = layout.total(parts.n).astype(np.intp)
    df, ssr = n - 1 - intercept, estimate.ssr + within
    exact = estimate.constant_y | (df <= 0)
    lost = ssr < _RESOLUTION * (ssr + estimate.slope * estimate.sxx * estimate.slope)
    unresolved = (lost | (((ssr / n) ** 0.5 <= y.noise()) & intercept)) & ~exact
    (x_min, x_max), (y_min, y_max) = x.bounds(origin.x_offset), y.bounds(origin.y_offset)
    estimate = estimate._replace(
        n=n, df=df, ssr=choose(exact, ZERO, ssr), perfect=exact | unresolved, unresolved=unresolved,
        x_min=x_min, x_max=x_max, y_min=y_min, y_max=y_max,
    )  # fmt: skip

    kind = choose(robust, Covariance.JACKKNIFE, Covariance.CLASSICAL)
    means_x, means_y = x.mean + origin.x_offset, y.mean + origin.y_offset
    return Reduced(estimate, _vcov(line, estimate, robust, mixed), kind, correlation=r), [
        (Degeneracy.TOO_FEW_ROWS, df < 0),
        *check_columns(*x.bounds(), *y.bounds()),
        *check_columns(means_x, means_x, means_y, means_y),
        (Degeneracy.CONSTANT_X, constant_x),
        (Degeneracy.TOO_FEW_PARTITIONS, robust & (layout.sizes < 2)),
    ]


def _pivotal(held: Indices, vcov: Vcov) -> Indices:
    """The positions of the partitions that alone set a slope."""
    return NO_ROWS if vcov.pivotal is None else held[vcov.pivotal[::3] // 3]


def _checked(parts: Moments, options: Options, covariance: Covariance | None) -> Options:
    if covariance not in (None, Covariance.CLASSICAL, Covariance.JACKKNIFE):
        raise invalid("covariance", "Moments give the covariance classical or jackknife only.")
    _require_possible(parts)
    return replace(
        options, covariance=Covariance.CLASSICAL
    )  # neither has a concern of its own here


@quietly
def fit_moments(
    parts: Moments,
    options: Options,
    origin: Origin | None = None,
    covariance: Covariance | None = None,
) -> Fit:
    """`covariance` replaces the options' own, since its default depends on the moments."""
    options, origin = _checked(parts, options, covariance), origin or Origin()
    if not len(held := np.flatnonzero(parts.n)):
        raise Degeneracy.TOO_FEW_ROWS.refusal()
    filled = Moments(*(column[held] for column in parts))
    layout = Layout(len(held))
    robust = _is_robust(layout.sizes, covariance)
    reduced, degeneracies = _reduce(filled, layout, origin, options.intercept, robust)
    refuse_first(degeneracies)
    pivotal = Marked.alone(_pivotal(held, reduced.vcov))
    return infer(reduced, Source(origin.x, origin.y, has_rows=False, pivotal=pivotal), options).fit


@quietly
def fit_grouped_moments(
    parts: Moments,
    labels: Labels,
    options: Options,
    origin: Origin | None = None,
    covariance: Covariance | None = None,
    reference: str | None = None,
) -> GroupedFit:
    options, origin = _checked(parts, options, covariance), origin or Origin()
    require_length("groups", labels, len(parts.n), "partitions")
    grouping = Grouping(labels)
    all_held, whole = grouping.segments(np.flatnonzero(parts.n))
    mixed = len(set(_is_robust(whole.sizes, covariance).tolist())) > 1
    runs, lengths, alone = [], [], []
    for groups, held, layout in runs_of(all_held, whole, rows_each=len(_POINTS)):
        filled, robust = (
            Moments(*(each[held] for each in parts)),
            _is_robust(layout.sizes, covariance),
        )
        reduced, degeneracies = _reduce(filled, layout, origin, options.intercept, robust, mixed)
        grouping.fail_for(degeneracies, groups)
        alone.append(_pivotal(held, reduced.vcov))
        runs.append(reduced._replace(vcov=reduced.vcov._replace(pivotal=None)))
        lengths.append(groups.stop - groups.start)
    reduced, pivotal = join(runs, lengths), grouping.mark(np.concatenate(alone))
    source = Source(origin.x, origin.y, has_rows=False, pivotal=pivotal)
    return compare(grouping, infer(reduced, source, options), options, reference).result()
