"""How much each row moves the line, in closed form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from regline.estimation.core.arithmetic import NAN, Array, Indices
from regline.estimation.core.line import Leverage, Line
from regline.estimation.core.student import critical_t
from regline.estimation.diagnostics.assumptions import LEVEL
from regline.estimation.methods.fit import scaled_residuals
from regline.estimation.records import Maybe, Record

INFLUENTIAL = 1.0
"""The Cook's distance above which a row is named."""

_CANCELLATION = 1e-3


@dataclass
class Influence(Record):
    """Lists along the input, as R defines them. e is √w·û, and s(i) is s without row i.
    A row left out of the fit is null; so, in all but `leverage`, is one of leverage 1."""

    leverage: list[Maybe]
    """h = w/Σw + w(x − x̄)² / Σw(x − x̄)²."""
    studentized_residuals: list[Maybe]
    """e / (s(i)·√(1 − h))."""
    cooks_distance: list[Maybe]
    """e²·h / (k·s²·(1 − h)²)."""
    dffits: list[Maybe]
    """The studentized residual times √(h / (1 − h))."""
    dfbetas_slope: list[Maybe]
    """(slope − slope without the row) / (s(i) / √Σw(x − x̄)²)."""


def _deleted_ssr(line: Line, shares: Array) -> Array:
    """SSR without each row in turn, and exactly 0 where the other rows lie on a line."""
    ssr: Array = line.ssr - shares
    # Where one row holds nearly all of SSR the subtraction loses the rest, so refit without it.
    dominant = np.flatnonzero(ssr < _CANCELLATION * line.ssr)
    if len(dominant):
        rest = line.refit(line.y, dominant)
        ssr[dominant] = np.where(rest.perfect, 0.0, rest.ssr)
    return ssr


def _measure(line: Line, leverage: Leverage) -> Any:
    """The measures along the rows of the fit; infinite for a row that alone is off a line."""
    h: Any = np.ones(line.n) if line.df == 0 else leverage.values
    # The deleted residual, scaled to the variance of an error of weight 1.
    standard = scaled_residuals(line) / np.sqrt(leverage.slack)
    if line.perfect or line.df == 0:
        standard = np.full(line.n, NAN)
    shares = standard * standard
    deleted_s: Any = np.sqrt(_deleted_ssr(line, shares) / (line.df - 1)) if line.df > 1 else NAN
    studentized: Any = standard / deleted_s
    odds = h / leverage.slack
    slope_change = leverage.on_slope * leverage.deleted_residuals
    return Influence(
        leverage=h,
        studentized_residuals=studentized,
        cooks_distance=odds * shares / ((1 + line.has_intercept) * line.ssr / (line.df or NAN)),
        dffits=studentized * np.sqrt(odds),
        dfbetas_slope=slope_change * line.sxx**0.5 / deleted_s,
    )


class RowChecks:
    """Each row's influence, and which rows stand out. Rows are those of the line."""

    def __init__(self, line: Line) -> None:
        leverage = Leverage(line)
        self.influence = _measure(line, leverage)
        self.studentized: Array = self.influence.studentized_residuals
        tested = int(np.count_nonzero(self.studentized == self.studentized)) or 1
        bonferroni = critical_t(line.df - 1, 1 - LEVEL / tested)
        self.outlying = np.flatnonzero(abs(self.studentized) > bonferroni)
        self.pivotal = np.flatnonzero((leverage.slack == 0) | (line.df == 0))
        self.influential = np.flatnonzero(self.influence.cooks_distance > INFLUENTIAL)

    def unusual(self) -> Indices:
        """The rows of all three kinds, the most influential first."""
        rows = np.unique(np.concatenate([self.outlying, self.pivotal, self.influential]))
        return rows[self.influence.cooks_distance[rows].argsort()[::-1]]  # type: ignore[no-any-return]


def cooks_contour(line: Line, leverage: Array) -> Array:
    """The studentized residual at which a row of this leverage becomes influential."""
    standard = INFLUENTIAL * (1 + line.has_intercept) * (1 - leverage) / leverage
    contour: Array = np.sqrt(standard * (line.df - 1) / (line.df - standard))
    return contour if line.df > 1 else contour * NAN


def normal_scores(values: Array) -> Array:
    """The normal quantile that each value's rank stands for, as in R's qqnorm."""
    n = int(np.count_nonzero(values == values))
    offset = 3 / 8 if n <= 10 else 1 / 2
    scores = np.full(len(values), NAN)
    scores[values.argsort()[:n]] = special.ndtri(
        (np.arange(1, n + 1) - offset) / (n + 1 - 2 * offset)
    )
    return scores
