"""One line from the moments of any number of partitions, as SQL's REGR_* functions give them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import (
    EPSILON,
    NAN,
    ZERO,
    Array,
    PerSample,
    dot,
    exact_gap,
    quietly,
    total,
    two_sum,
)
from regline.estimation.core.checks import Flaw, column_flaws, refuse_first
from regline.estimation.core.covariance import Covariance
from regline.estimation.core.inference import Options, Summary, conclude, explain
from regline.estimation.core.line import Regressor
from regline.estimation.errors import ErrorCode
from regline.estimation.records import WarningCode, caveat
from regline.estimation.results import Fit
from regline.estimation.sample import require_all

_ROUNDING_ALLOWANCE = 1e-9
_RESOLUTION = 1e-10


class Moments(NamedTuple):
    """Counts, means and centred sums of products: one element a partition, NaN where empty."""

    n: Array
    mean_x: Array
    mean_y: Array
    sxx: Array
    sxy: Array
    syy: Array


def _require_possible(parts: Moments) -> None:
    def require(valid: PerSample, detail: str) -> None:
        require_all(valid | (parts.n == 0), "partitions", ErrorCode.INVALID_REQUEST, detail)

    require(~np.isnan(parts).any(axis=0), "A partition with rows needs all five moments.")
    require(
        abs(parts.sxy) <= np.sqrt(parts.sxx) * np.sqrt(parts.syy * (1 + _ROUNDING_ALLOWANCE)),
        "No data have these moments: sxy² exceeds sxx·syy. Check the order of the columns.",
    )
    require(
        (parts.n > 1) | ((parts.sxx == 0) & (parts.syy == 0)),
        "No data have these moments: one row has no spread. Send the centred sums, REGR_SXX.",
    )


def _within_rounding(squares: PerSample, n: int, mean: PerSample) -> bool:
    """Whether the rounding of an engine's means could account for a sum of squares."""
    return bool((squares / n) ** 0.5 <= 2 * EPSILON * abs(mean))


def _require_precise(
    mean_x: PerSample, x_variance: PerSample, mean_y: PerSample, y_variance: PerSample
) -> None:
    """The checks of a column's bounds, on those of values that are spread evenly."""
    x_reach, y_reach = (3 * x_variance) ** 0.5, (3 * y_variance) ** 0.5
    refuse_first(
        column_flaws(mean_x - x_reach, mean_x + x_reach, mean_y - y_reach, mean_y + y_reach)
    )


def _shifted(offset: float, high: PerSample, low: PerSample) -> tuple[PerSample, PerSample]:
    high, lost = two_sum(offset, high)
    return two_sum(high, lost + low)


def _merge(parts: Moments, x_offset: float, y_offset: float) -> tuple[Summary, PerSample]:
    """The line with an intercept, and Syy: within-partition sums plus those between the means."""
    n = int(total(parts.n))
    between = Regressor(parts.mean_x, parts.n, intercept=True)
    mean_y, mean_y_low, dy = between.centre(parts.mean_y)
    sxx = total(parts.sxx) + between.sxx
    syy = total(parts.syy) + dot(parts.n * dy, dy)
    _require_precise(between.pivot, sxx / n, mean_y, syy / n)
    if _within_rounding(sxx, n, between.pivot):
        sxx = ZERO
    sxy = total(parts.sxy) + dot(between.weighted_dx, dy)
    slope = sxy / sxx if sxx and syy else ZERO
    pivot, pivot_low = _shifted(x_offset, between.pivot, between.pivot_low)
    level, level_low = _shifted(y_offset, mean_y, mean_y_low)
    ssr = max(syy - slope * sxy, ZERO)
    return Summary(
        n=n,
        total_weight=float(n),
        pivot=pivot,
        pivot_low=pivot_low,
        level=level,
        level_low=level_low,
        intercept=exact_gap(pivot, level, 0.0, slope) + (level_low - slope * pivot_low),
        slope=slope,
        slope_low=0.0,
        sxx=sxx,
        ssr=ssr,
        constant_y=syy == 0,
        perfect=_within_rounding(ssr, n, mean_y),
    ), syy


def _through_origin(line: Summary, syy: PerSample) -> Summary:
    """Pinning the intercept to 0 turns the line, and adds to SSR without a subtraction."""
    sxx = line.sxx + line.n * line.pivot**2
    correlation = line.slope * (line.sxx / syy) ** 0.5 if line.sxx else NAN
    return replace(
        line,
        pivot=0.0,
        pivot_low=0.0,
        level=0.0,
        level_low=0.0,
        intercept=0.0,
        slope=(line.slope * line.sxx + line.n * line.pivot * line.level) / sxx,
        sxx=sxx,
        ssr=line.ssr + line.n * line.intercept**2 * (line.sxx / sxx),
        constant_y=line.constant_y and line.level == 0,
        perfect=False,
        correlation=np.clip(correlation, -1, 1),
    )


@quietly
def fit_moments(
    parts: Moments,
    options: Options,
    *,
    x_offset: float = 0.0,
    y_offset: float = 0.0,
    x_name: str = "x",
    y_name: str = "y",
) -> Fit:
    _require_possible(parts)
    if total(parts.n) < 1 + options.intercept:
        raise Flaw.TOO_FEW_ROWS.refusal()
    line, syy = _merge(Moments(*(column[parts.n > 0] for column in parts)), x_offset, y_offset)
    refuse_first(column_flaws(line.pivot, line.pivot, line.level, line.level))
    if not options.intercept:
        line = _through_origin(line, syy)
    if line.sxx == 0:
        raise Flaw.CONSTANT_X.refusal()

    exact = line.constant_y or line.n == 1 + options.intercept
    tss = line.ssr + line.slope * line.sxx * line.slope
    unresolved = line.perfect or line.ssr < _RESOLUTION * tss
    line.perfect = exact or unresolved
    if exact:
        line.ssr = ZERO
    answer = conclude(line, replace(options, covariance=Covariance.CLASSICAL))
    explain(answer, line, x_name, y_name)
    if unresolved and not exact:
        answer.decomposition.ssr = answer.statistics.ser = answer.statistics.rmse = NAN
        # Moments cannot tell a perfect fit, which `explain` names first, from a nearly perfect one.
        answer.warnings[0] = caveat(WarningCode.UNRESOLVED_RESIDUALS)
    return answer
