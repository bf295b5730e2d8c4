"""Tests of the model, each an auxiliary regression on orthonormal columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from regline.estimation.core.arithmetic import EPSILON, Array, blocks, quotient, sqrt, weigh
from regline.estimation.core.line import Line, fit_line
from regline.estimation.core.ols import Regressor
from regline.estimation.core.student import p_value
from regline.estimation.core.sums import ONE, Parts, dot, total
from regline.estimation.diagnostics.description import mean_std, shape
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
    return HypothesisTest(statistic, df, None, float(special.chdtrc(df, statistic)))


def _f(statistic: float, df: int, df_denominator: int) -> HypothesisTest:
    p = float(special.fdtrc(df, df_denominator, statistic))
    return HypothesisTest(statistic, df, df_denominator, p)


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
        after = dot(rest, rest)
    return rest / sqrt(after)


def _linear_basis(regressor: Regressor[float]) -> list[Array]:
    """The model's own columns, √w and √w·(x - pivot), at unit length."""
    weights = regressor.weights
    root = np.full_like(regressor.x, 1) if weights is None else np.sqrt(weights)
    slope = root * regressor.dx / sqrt(regressor.sxx)
    return [root / sqrt(regressor.total_weight), slope] if regressor.has_intercept else [slope]


def _polynomials(centred: Regressor[float], degree: int) -> list[Array]:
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
    one_minus_h = np.ones(len(residuals))
    for column in basis:
        one_minus_h -= column * column
    deleted: Array = residuals / one_minus_h
    # Near leverage 1 both have cancelled, but what the basis leaves of the row's indicator has not.
    for row in np.flatnonzero(one_minus_h < 1e-4):
        indicator = 1.0 * (np.arange(len(residuals)) == row)
        left = _remainder(_remainder(indicator, basis), basis)
        if not dot(left, left) > _COLLINEAR**2:
            raise Untestable("a row has leverage 1 in the cubic")
        deleted[row] = dot(left, residuals) / dot(left, left)
    return deleted


def _wald(a: float, b: float, a_scores: Array, b_scores: Array, floor: float) -> float:
    """The Wald form of two estimates, with their scores made orthogonal in place of an inverse."""
    a_meat = dot(a_scores, a_scores)
    overlap = quotient(dot(a_scores, b_scores), a_meat)
    b_scores = b_scores - overlap * a_scores
    b_meat = dot(b_scores, b_scores)
    if not (a_meat > floor and b_meat > floor):
        raise Untestable("the scores of the cubic vanish")
    return a**2 / a_meat + (b - overlap * a) ** 2 / b_meat


def _cluster_shifts(residuals: Array, basis: list[Array], clusters: Parts) -> tuple[Array, Array]:
    """How far the last two coefficients move as each cluster is left out."""
    size, shifts = len(basis), np.empty((2, clusters.size))
    first, second = np.triu_indices(size)
    products = [clusters.sums(basis[i] * basis[j]) for i, j in zip(first, second, strict=True)]
    scores = [clusters.sums(column * residuals) for column in basis]
    for some in blocks(clusters.size):
        own = np.transpose([product[some] for product in products])
        rest = np.tile(np.eye(size), (len(own), 1, 1))
        rest[:, second, first] = rest[:, first, second] = rest[:, first, second] - own
        if clusters.size < 3 or not (np.linalg.det(rest) > 1e-12).all():
            raise Untestable("the clusters are too few, or one alone sets the cubic")
        own_scores = np.transpose([score[some] for score in scores])
        shifts[:, some] = np.linalg.solve(rest, own_scores[..., None])[:, -2:, 0].T
    return shifts[0], shifts[1]


class Residuals:
    """The residuals of a line that is not perfect, and the tests that can be run on them."""

    def __init__(self, line: Line[float]) -> None:
        self.line = line
        self.scaled = line.scaled_residuals()
        self.standard = self.scaled / sqrt(line.estimate.ssr / line.estimate.n)
        ordered = np.sort(line.regressor.x)
        self.distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        self.noise = line.estimate.rounding + 64 * EPSILON * float(abs(line.residuals).max())
        """The size below which a residual of an auxiliary regression is only rounding."""

    def _vanishes(self, sum_of_squares: float) -> bool:
        return sum_of_squares <= self.line.estimate.total_weight * self.noise**2

    @cached_property
    def _centred(self) -> tuple[Line[float], list[Array]]:
        """The line with an intercept, and its polynomials up to the cubic."""
        on = self.line.regressor
        line = self.line if on.has_intercept else fit_line(on.x, self.line.y, on.weights, True)
        if line is None:
            raise Untestable("x does not vary")
        return line, _polynomials(line.regressor, 3)

    @cached_property
    def _variance_basis(self) -> list[Array]:
        if self.line.regressor.weights is None:
            return self._centred[1]
        return _polynomials(Regressor(ONE, self.line.regressor.x, None, intercept=True), 2)

    def _curvature(self, line: Line[float], basis: list[Array]) -> tuple[float, float, Array]:
        """The coefficients of x² and x³, which end the basis, and the residuals of that cubic."""
        if self.distinct < 4 or line.estimate.n < 5:
            raise Untestable("it needs 5 rows and 4 distinct values of x")
        if len(basis) < 3 + line.regressor.has_intercept or line.estimate.perfect:
            raise Untestable("a cubic cannot be told from a simpler curve here")
        scaled = line.scaled_residuals()
        square, cube = dot(basis[-2], scaled), dot(basis[-1], scaled)
        rest = scaled - square * basis[-2] - cube * basis[-1]
        if self._vanishes(dot(rest, rest)):
            raise Certain("a curve fits the points exactly")
        return square, cube, rest

    def reset(self, clusters: Parts | None) -> HypothesisTest:
        """The Wald test, with the jackknife's variance over the clusters or else the rows."""
        line, basis = self._centred
        square, cube, rest = self._curvature(line, basis)
        if clusters is None:
            deleted, df = _deleted_residuals(rest, basis), line.estimate.n - 4
            shifts = basis[2] * deleted, basis[3] * deleted
        else:
            shifts, df = _cluster_shifts(rest, basis, clusters), clusters.size - 1
        floor = _COLLINEAR**2 * dot(rest, rest) / line.estimate.n
        return _f(_wald(square, cube, *shifts, floor) / 2, 2, df)

    def reset_classical(self) -> HypothesisTest:
        on = self.line.regressor
        basis = self._centred[1] if on.has_intercept else _polynomials(on, 2)
        square, cube, rest = self._curvature(self.line, basis)
        df = self.line.estimate.df - 2
        return _f((square * square + cube * cube) / 2 / (dot(rest, rest) / df), 2, df)

    def lack_of_fit(self) -> HypothesisTest | None:
        """None where no x repeats, as is usual for measurements: nothing is amiss then."""
        line = self.line
        if self.distinct == line.estimate.n:
            return None
        if self.distinct < 3:
            raise Untestable("it needs 3 distinct values of x")
        on, order = line.regressor, np.argsort(line.regressor.x)
        x, residuals = on.x[order], line.residuals[order]
        weights = None if on.weights is None else on.weights[order]
        classes = Parts.runs(x)
        class_weights = classes.sums(weigh(np.ones(len(x)), weights))
        means = classes.sums(weigh(residuals, weights)) / class_weights
        within = residuals - means[classes.codes]
        pure_error = dot(weigh(within, weights), within)
        if self._vanishes(pure_error):
            raise Untestable("rows that share an x also share their y")
        df, df_within = (
            self.distinct - 1 - line.regressor.has_intercept,
            line.estimate.n - self.distinct,
        )
        return _f(dot(means * class_weights, means) / df / (pure_error / df_within), df, df_within)

    def _unequal_variance(self, degree: int) -> HypothesisTest:
        """n·R² of the squared residuals on a polynomial in x."""
        line = self.line
        if self.distinct < 2:
            raise Untestable("x does not vary")
        columns = self._variance_basis[1 : min(degree + 1, self.distinct)]
        if len(columns) < min(degree, self.distinct - 1):
            raise Untestable("one x is so far out that x² cannot be told from x")
        if line.estimate.n <= len(columns) + 1:
            raise Untestable("there are too few rows")
        _, std, squares = mean_std(self.standard * self.standard)
        if std <= 4 * self.noise * sqrt(quotient(line.estimate.total_weight, line.estimate.ssr)):
            raise Untestable("the residuals are all of one size")
        explained = sum(dot(column, squares) ** 2 for column in columns)
        return _chi_squared(line.estimate.n * explained / dot(squares, squares), len(columns))

    def breusch_pagan(self) -> HypothesisTest:
        return self._unequal_variance(1)

    def white(self) -> HypothesisTest:
        return self._unequal_variance(2)

    def jarque_bera(self) -> HypothesisTest:
        deviations = mean_std(self.scaled)[2]
        if self._vanishes(dot(deviations, deviations)):
            raise Untestable("the residuals do not vary")
        skewness, kurtosis = shape(deviations)
        return _chi_squared(self.line.estimate.n * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24), 2)

    def outlier(self, studentized: Array) -> HypothesisTest:
        largest = float(np.fmax(abs(studentized), 0).max())
        if np.isinf(largest):
            raise Certain("all rows but one lie exactly on a line")
        tested = int(np.count_nonzero(~np.isnan(studentized)))
        df = self.line.estimate.df - 1
        return HypothesisTest(largest, 1, df, min(tested * p_value(largest, df), 1.0))

    def _by_instant(self, instants: Parts | None) -> Array:
        """Rows of one instant have no order, so each instant stands as their mean."""
        if instants is None:
            return self.standard
        return instants.sums(self.standard) / instants.sums(np.ones(len(self.standard)))

    def breusch_godfrey(self, instants: Parts | None) -> HypothesisTest:
        before = np.append(0.0, self._by_instant(instants)[:-1])
        basis = _linear_basis(self.line.regressor)
        lagged = _direction(before[instants.codes] if instants else before, basis)
        if lagged is None or dot(before, before) < _COLLINEAR**2:
            raise Untestable("the lagged residuals are a linear function of x")
        return _chi_squared(dot(lagged, self.standard) ** 2, 1)

    def durbin_watson(self, instants: Parts | None) -> float:
        values = self._by_instant(instants)
        return quotient(total(np.diff(values) ** 2), dot(values, values))
