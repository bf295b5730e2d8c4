"""How much each row moves the line, in closed form."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regline.estimation.core.arithmetic import NAN, Array, Indices, sqrt
from regline.estimation.core.line import Line, all_but, refit
from regline.estimation.core.student import critical_t
from regline.estimation.records import MaybeList, Record

LEVEL = 0.01
"""The p-value below which a check rejects. Looser rules cry wolf."""
INFLUENTIAL = 1.0
"""The Cook's distance above which a row is named."""

_CANCELLATION = 1e-3
_HIGH, _TIMES_THE_MEAN = 1 / 3, 5


@dataclass
class Influence(Record):
    """Lists along the input, as R defines them. e is √w·û, and s(i) is s without row i.
    A row left out of the fit is null; so, in all but `leverage`, is one of leverage 1."""

    leverage: MaybeList
    """h = w/Σw + w(x − x̄)² / Σw(x − x̄)²."""
    studentized_residuals: MaybeList
    """e / (s(i)·√(1 − h))."""
    cooks_distance: MaybeList
    """e²·h / (k·s²·(1 − h)²)."""
    dffits: MaybeList
    """The studentized residual times √(h / (1 − h))."""
    dfbetas_slope: MaybeList
    """(slope − slope without the row) / (s(i) / √Σw(x − x̄)²)."""


def _deleted_ssr(line: Line[float], shares: Array) -> Array:
    """SSR without each row in turn, and exactly 0 where the other rows lie on a line."""
    ssr: Array = line.estimate.ssr - shares
    # Where one row holds nearly all of SSR the subtraction loses the rest, so refit without it.
    for row in np.flatnonzero(ssr < _CANCELLATION * line.estimate.ssr).tolist():
        if rest := refit(line.regressor, line.y, all_but(row, len(ssr))):
            ssr[row] = 0 if rest.perfect else rest.ssr
    return ssr


def _measure(line: Line[float]) -> Influence:
    """The measures along the rows of the fit; infinite for a row that alone is off a line."""
    estimate, n, df = line.estimate, len(line.y), line.estimate.df
    h = np.full_like(line.y, 1) if df == 0 else line.leverage()
    # The deleted residual, scaled to the variance of an error of weight 1.
    standard = line.scaled_residuals() / np.sqrt(line.one_minus_h)
    if estimate.perfect or df == 0:
        standard = np.full_like(line.y, NAN)
    shares = standard * standard
    deleted_s = np.sqrt(_deleted_ssr(line, shares) / (df - 1)) if df > 1 else NAN
    studentized, odds = standard / deleted_s, h / line.one_minus_h
    slope_shifts = line.slope_contrast * line.deleted_residuals
    return Influence(
        leverage=h,
        studentized_residuals=studentized,
        cooks_distance=odds * shares / ((n - df) * estimate.error_variance),
        dffits=studentized * np.sqrt(odds),
        dfbetas_slope=slope_shifts * sqrt(estimate.sxx) / deleted_s,
    )


class RowChecks:
    """Each row's influence, and which rows stand out. Rows are those of the line."""

    def __init__(self, line: Line[float]) -> None:
        n, df = len(line.y), line.estimate.df
        self.influence = _measure(line)
        self.studentized = self.influence.studentized_residuals
        tested = int(np.count_nonzero(~np.isnan(self.studentized))) or 1
        bonferroni = critical_t(df - 1.0, 1 - LEVEL / tested)
        self.outlying = (abs(self.studentized) > bonferroni).nonzero()[0]
        self.pivotal: Indices = np.arange(n) if df == 0 else line.leverage_one()
        high = max(_HIGH, _TIMES_THE_MEAN * (n - df) / n)
        self.leveraged = (self.influence.leverage > high).nonzero()[0]
        self.influential = (self.influence.cooks_distance > INFLUENTIAL).nonzero()[0]


def cooks_contour(line: Line[float], leverage: Array) -> Array:
    """The studentized residual at which a row of this leverage becomes influential."""
    df = line.estimate.df
    standard = INFLUENTIAL * (line.estimate.n - df) * (1 - leverage) / leverage
    contour: Array = np.sqrt(standard * (df - 1) / (df - standard))
    return contour if df > 1 else contour * NAN


def normal_scores(values: Array) -> Array:
    """The normal quantile that each value's rank stands for, as in R's qqnorm."""
    n = int(np.count_nonzero(~np.isnan(values)))
    offset = 3 / 8 if n <= 10 else 1 / 2
    ranks = np.empty(len(values))
    ranks[np.argsort(values)] = np.arange(len(values))
    scores: Array = special.ndtri((ranks + 1 - offset) / (n + 1 - 2 * offset))
    return np.where(ranks < n, scores, NAN)
