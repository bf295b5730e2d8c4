"""Tests of the model, each an auxiliary regression on orthonormal columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from regline.estimation.core.arithmetic import EPSILON, Array, bounds, dot, magnitude, total, weigh
from regline.estimation.core.line import Line, Regressor
from regline.estimation.core.student import two_sided_p
from regline.estimation.diagnostics.description import mean_std, shape
from regline.estimation.methods.fit import scaled_residuals
from regline.estimation.records import Record

_COLLINEAR = 1e-9
"""What is left of a column, as a part of its length, when it is taken to add nothing."""


@dataclass
class HypothesisTest(Record):
    """A test statistic and its reference distribution."""

    statistic: float
    """The value of χ², F or |t|."""
    df: int
    """The degrees of freedom of χ², or of the numerator of F; 1 for t."""
    df_denominator: int | None
    """The degrees of freedom of t, or of the denominator of F; null for χ²."""
    p_value: float
    """The chance of so large a statistic where the null hypothesis holds."""


class Untestable(Exception):
    """A test has no statistic for this sample. The message says why."""


class Certain(Untestable):
    """The statistic is infinite: the alternative fits without any error."""


def _chi_squared(statistic: float, df: int) -> HypothesisTest:
    return HypothesisTest(statistic, df, None, special.chdtrc(df, statistic))


def _f(statistic: float, df: int, df_denominator: int) -> HypothesisTest:
    p_value = special.fdtrc(df, df_denominator, statistic)
    return HypothesisTest(statistic, df, df_denominator, p_value)


def _remainder(values: Array, basis: list[Array]) -> Array:
    for column in basis:
        values = values - dot(column, values) * column
    return values


def _direction(values: Array, basis: list[Array]) -> Array | None:
    """The unit column that the values add to a basis (Gram-Schmidt), or None."""
    before = dot(values, values)
    rest = _remainder(values, basis)
    after = dot(rest, rest)
    if not after > _COLLINEAR**2 * before:
        return None
    if after < 1e-4 * before:  # after so much cancellation, one pass is not yet orthogonal
        rest = _remainder(rest, basis)
    direction: Array = rest / dot(rest, rest) ** 0.5
    return direction


def _linear_basis(regressor: Regressor) -> list[Array]:
    """The model's own columns, √w and √w·(x - pivot), at unit length."""
    root = np.ones(len(regressor.x)) if regressor.weights is None else np.sqrt(regressor.weights)
    slope = root * regressor.dx / regressor.sxx**0.5
    return [root / regressor.total_weight**0.5, slope] if regressor.has_intercept else [slope]


def _polynomials(centred: Regressor, degree: int) -> list[Array]:
    """Orthonormal polynomials in x from degree 0 up, as far as x has values enough."""
    basis = _linear_basis(centred)
    while len(basis) <= degree:
        column = _direction(centred.dx * basis[-1], basis)
        if column is None:
            break
        basis.append(column)
    return basis


def _deleted_residuals(residuals: Array, basis: list[Array]) -> Array:
    """Each residual over 1 - h, as HC3 needs."""
    slack: Any = 1 - sum(column * column for column in basis)
    deleted: Array = residuals / slack
    # Near leverage 1 both have cancelled, but what the basis leaves of the row's indicator has not.
    for row in np.flatnonzero(slack < 1e-4):
        indicator = (np.arange(len(slack)) == row).astype(np.float64)
        left = _remainder(_remainder(indicator, basis), basis)
        if not dot(left, left) > _COLLINEAR**2:
            raise Untestable("a row has leverage 1 in the cubic")
        deleted[row] = dot(left, residuals) / dot(left, left)
    return deleted


def _wald(a: float, b: float, a_scores: Array, b_scores: Array, floor: float) -> float:
    """The Wald form of two estimates, with their scores made orthogonal in place of an inverse."""
    a_meat = dot(a_scores, a_scores)
    overlap = dot(a_scores, b_scores) / a_meat
    b_scores = b_scores - overlap * a_scores
    b_meat = dot(b_scores, b_scores)
    if not (a_meat > floor and b_meat > floor):
        raise Untestable("the scores of the cubic vanish")
    return float(a**2 / a_meat + (b - overlap * a) ** 2 / b_meat)


class Residuals:
    """The residuals of a line that is not perfect, and the tests that can be run on them."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self.scaled = scaled_residuals(line)
        self.standard: Array = self.scaled / (line.ssr / line.n) ** 0.5
        ordered = np.sort(line.x)
        self.distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        self.noise = line.rounding + 64 * EPSILON * magnitude(*bounds(line.residuals))
        """The size below which a residual of an auxiliary regression is only rounding."""
        self._variance_basis: list[Array] = []

    def _vanishes(self, sum_of_squares: float) -> bool:
        return bool(sum_of_squares <= self.line.total_weight * self.noise**2)

    def reset(self) -> HypothesisTest:
        line = self.line
        if self.distinct < 4 or line.n < 5:
            raise Untestable("it needs 5 rows and 4 distinct values of x")
        if not line.has_intercept:
            line = Line(line.x, line.y, line.weights, intercept=True)
        basis = _polynomials(line, 3)
        if len(basis) < 4 or line.perfect:
            raise Untestable("a cubic cannot be told from a simpler curve here")
        scaled = scaled_residuals(line)
        square, cube = basis[2:]
        rest = _remainder(scaled, basis[2:])
        if self._vanishes(dot(rest, rest)):
            raise Certain("a curve fits the points exactly")
        deleted = _deleted_residuals(rest, basis)
        floor = _COLLINEAR**2 * dot(rest, rest) / line.n
        wald = _wald(
            dot(square, scaled), dot(cube, scaled), square * deleted, cube * deleted, floor
        )
        return _f(wald / 2, 2, line.n - 4)

    def lack_of_fit(self) -> HypothesisTest | None:
        """None where no x repeats, as is usual for measurements: nothing is amiss then."""
        line = self.line
        if self.distinct == line.n:
            return None
        if self.distinct < 3:
            raise Untestable("it needs 3 distinct values of x")
        classes = np.unique(line.x, return_inverse=True)[1]
        class_weights = np.bincount(classes, line.weights)
        means: Any = np.bincount(classes, weigh(line.residuals, line.weights)) / class_weights
        within = line.residuals - means[classes]
        pure_error = dot(weigh(within, line.weights), within)
        if self._vanishes(pure_error):
            raise Untestable("rows that share an x also share their y")
        df, df_within = self.distinct - 1 - line.has_intercept, line.n - self.distinct
        return _f(dot(means * class_weights, means) / df / (pure_error / df_within), df, df_within)

    def _unequal_variance(self, degree: int) -> HypothesisTest:
        """n·R² of the squared residuals on a polynomial in x."""
        line = self.line
        if self.distinct < 2:
            raise Untestable("x does not vary")
        if not self._variance_basis:
            self._variance_basis = _polynomials(Regressor(line.x, None, intercept=True), 2)
        columns = self._variance_basis[1 : min(degree + 1, self.distinct)]
        if len(columns) < min(degree, self.distinct - 1):
            raise Untestable("one x is so far out that x² cannot be told from x")
        if line.n <= len(columns) + 1:
            raise Untestable("there are too few rows")
        _, std, squares = mean_std(self.standard * self.standard)
        if std <= 4 * self.noise * (line.total_weight / line.ssr) ** 0.5:
            raise Untestable("the residuals are all of one size")
        explained = sum(dot(column, squares) ** 2 for column in columns)
        return _chi_squared(line.n * explained / dot(squares, squares), len(columns))

    def breusch_pagan(self) -> HypothesisTest:
        return self._unequal_variance(1)

    def white(self) -> HypothesisTest:
        return self._unequal_variance(2)

    def jarque_bera(self) -> HypothesisTest:
        deviations = mean_std(self.scaled)[2]
        if self._vanishes(dot(deviations, deviations)):
            raise Untestable("the residuals do not vary")
        skewness, kurtosis = shape(deviations)
        return _chi_squared(self.line.n * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24), 2)

    def outlier(self, studentized: Array) -> HypothesisTest:
        largest = np.nanmax(abs(studentized))
        if np.isinf(largest):
            raise Certain("all rows but one lie exactly on a line")
        tested = int(np.count_nonzero(studentized == studentized))
        p_value = min(tested * two_sided_p(largest, self.line.df - 1), 1.0)
        return HypothesisTest(largest, 1, self.line.df - 1, p_value)

    def breusch_godfrey(self) -> HypothesisTest:
        lagged = _direction(np.append(0.0, self.standard[:-1]), _linear_basis(self.line))
        if lagged is None:
            raise Untestable("the lagged residuals are a linear function of x")
        return _chi_squared(dot(lagged, self.standard) ** 2, 1)

    def durbin_watson(self) -> float:
        return float(total(np.diff(self.standard) ** 2) / self.line.n)
