"""Checks of a fitted line: its algebra, its tests, its influential rows and its assumptions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regline.estimation.checks import checked_line
from regline.estimation.core.arithmetic import NAN, NO_ROWS, Array, quietly, weigh
from regline.estimation.core.line import Line
from regline.estimation.core.order import is_series
from regline.estimation.core.series import instants_of
from regline.estimation.core.sums import Parts, dot, total
from regline.estimation.diagnostics import assumptions
from regline.estimation.diagnostics.assumptions import Assumptions, Outcome, Unusual
from regline.estimation.diagnostics.description import mean_std, shape
from regline.estimation.diagnostics.influence import Influence, RowChecks
from regline.estimation.diagnostics.outliers import find_outliers
from regline.estimation.diagnostics.resistant import Resistant, ResistantLine, resistant_line
from regline.estimation.diagnostics.specification import (
    Certain,
    HypothesisTest,
    Residuals,
    Untestable,
)
from regline.estimation.methods.inference import exact_fit_warnings
from regline.estimation.records import Maybe, Record
from regline.estimation.sample import Rows, Sample
from regline.estimation.warnings import ResultWarning, WarningCode, undefined, warning


@dataclass
class Identities(Record):
    """What least squares makes 0 up to rounding, computed and not assumed."""

    residual_sum: float
    """Σw·û; not 0 through the origin."""
    residual_x_sum: float
    """Σw·û·(x − x̄), which equals Σw·û·x; through the origin, the latter."""
    mean_gap: float
    """The mean of ŷ less the mean of y; not 0 through the origin."""
    decomposition_gap: float
    """TSS − ESS − SSR, each summed on its own."""


@dataclass
class SpecificationTests(Record):
    """Tests of the model. One that cannot be run is null."""

    reset: HypothesisTest | None
    """A straight line is the right form: the Wald F on x² and x³ in a cubic with intercept, with
    the jackknife's variance over the clusters, or else over the rows (HC3)."""
    reset_classical: HypothesisTest | None
    """The same under equal variance: the F of x² and x³ added to the model, as R's resettest."""
    lack_of_fit: HypothesisTest | None
    """The line passes through the mean of y at each x: F against the pure error. Null where
    no x repeats."""
    breusch_pagan: HypothesisTest | None
    """Equal error variance: n·R² of w·û² on 1 and x."""
    white: HypothesisTest | None
    """Equal error variance: n·R² of w·û² on 1, x and x²."""
    jarque_bera: HypothesisTest | None
    """Normal errors: n·(skewness²/6 + (kurtosis − 3)²/24) of √w·û."""
    outlier: HypothesisTest | None
    """No outlier: the largest absolute studentized residual, with its Bonferroni p-value."""
    breusch_godfrey: HypothesisTest | None
    """No serial correlation: n·R² of √w·û on the model and its own lag, which is the mean of the
    instant before where rows share a time. Null but for a series."""


@dataclass
class Kurtosis(Record):
    """Unweighted fourth moments, which large outliers inflate. A normal distribution has 3."""

    x: Maybe
    """The kurtosis of x."""
    y: Maybe
    """The kurtosis of y."""


@dataclass
class Diagnosis(Record):
    """Checks of a fitted line."""

    n: int
    """The rows in the fit."""
    n_dropped: int
    """The rows left out for a missing value."""
    ordered: bool
    """Whether the rows were taken as a series, as a fit would take them."""
    identities: Identities
    """The algebra of least squares."""
    tests: SpecificationTests
    """The specification tests."""
    durbin_watson: Maybe
    """Σ(e(t) − e(t−1))² / Σe², where e is the mean of √w·û at each instant.
    Null but for a series."""
    kurtosis: Kurtosis
    """The tails of x and y."""
    influence: Influence | None
    """Each row's influence; null with `per_row: false`."""
    resistant_line: ResistantLine | None
    """The line that most rows follow; null with fewer than two rows more than coefficients."""
    assumptions: Assumptions
    """A verdict on each least squares assumption."""
    warnings: list[ResultWarning]
    """Why figures are null."""


def _identities(line: Line[float], unit: float) -> Identities:
    on = line.regressor
    weighted = weigh(line.residuals, on.weights)
    dy = on.centre(line.y)[2] if on.has_intercept else line.y
    explained = line.estimate.slope * on.dx
    gap = on.sum_of_squares(dy) - on.sum_of_squares(explained) - line.estimate.ssr
    mean_gap = on.mean(explained) - on.mean(dy)
    return Identities(total(weighted), dot(weighted, on.dx) / unit, mean_gap, gap)


def _attempt(test: Callable[[], HypothesisTest | None]) -> Outcome:
    try:
        return test()
    except Untestable as reason:
        return reason.with_traceback(None)


def _run_tests(
    line: Line[float], studentized: Array, series: bool, timed: bool, clusters: Parts | None
) -> tuple[dict[str, Outcome], float]:
    """Each test's outcome, and the Durbin-Watson statistic."""
    if line.estimate.perfect or line.estimate.df < 2:
        # With one degree of freedom, x alone fixes the pattern of the residuals.
        why = "the fit is perfect" if line.estimate.perfect else "there are too few rows"
        untested = dict.fromkeys(SpecificationTests.__annotations__, Untestable(why))
        return {**untested, "breusch_godfrey": Untestable(why) if series else None}, NAN
    residuals, instants = Residuals(line), instants_of(line, timed)
    outcomes = {
        "reset": _attempt(lambda: residuals.reset(clusters)),
        "reset_classical": _attempt(residuals.reset_classical),
        "lack_of_fit": _attempt(residuals.lack_of_fit),
        "breusch_pagan": _attempt(residuals.breusch_pagan),
        "white": _attempt(residuals.white),
        "jarque_bera": _attempt(residuals.jarque_bera),
        "outlier": _attempt(lambda: residuals.outlier(studentized)),
    }
    if not series:
        return outcomes | {"breusch_godfrey": None}, NAN
    outcomes["breusch_godfrey"] = _attempt(lambda: residuals.breusch_godfrey(instants))
    return outcomes, residuals.durbin_watson(instants)


def _warnings(line: Line[float], outcomes: dict[str, Outcome]) -> list[ResultWarning]:
    estimate = line.estimate
    found = exact_fit_warnings(estimate)
    if not found and estimate.df < 2:
        found = [undefined("Tests and studentized residuals need two rows more than coefficients.")]
    untested = {name: why for name, why in outcomes.items() if isinstance(why, Untestable)}
    found = found or [undefined(f"{name} is undefined: {why}.") for name, why in untested.items()]
    constant = estimate.x_min == estimate.x_max or estimate.y_min == estimate.y_max
    if constant and not line.regressor.has_intercept:
        found.append(undefined("A variable that does not vary has no kurtosis."))
    return found


def _unusual(
    line: Line[float], rows: RowChecks, resistant: Resistant | None, test: Outcome
) -> Unusual:
    outliers = find_outliers(line, resistant)
    harmful = outliers.rows if outliers.matter else NO_ROWS
    if isinstance(test, Certain):
        harmful = rows.outlying
    outlying = outliers.rows if len(outliers.rows) else rows.outlying
    return Unusual(harmful, outlying, rows.pivotal, rows.leveraged, rows.influential)


class Examination(NamedTuple):
    """A diagnosis, with what a plot needs beside it. Rows are those of the line."""

    diagnosis: Diagnosis
    rows: RowChecks
    unusual: Unusual
    resistant: Resistant | None


def examine(
    sample: Sample, data: Rows, line: Line[float], ordered: bool | None, per_row: bool
) -> Examination:
    rows, resistant = RowChecks(line), resistant_line(line)
    timed, clusters = sample.x_axis.unit is not None, data.clusters
    series = is_series(line, ordered, timed, clusters is not None)
    outcomes, durbin_watson = _run_tests(line, rows.studentized, series, timed, clusters)
    unusual = _unusual(line, rows, resistant, outcomes["outlier"])
    placed = Unusual(*map(data.place, unusual))

    warnings = _warnings(line, outcomes) + sample.warnings()
    if len(rows.pivotal) and line.estimate.df:
        warnings.append(warning(WarningCode.LEVERAGE_ONE, np.sort(placed.pivotal)))
    serial = assumptions.independence(outcomes["breusch_godfrey"], ordered, clusters is not None)
    curves = outcomes["reset"], outcomes["reset_classical"], outcomes["lack_of_fit"]
    tests = {name: None if isinstance(o, Untestable) else o for name, o in outcomes.items()}
    lists = map(sample.line_up, vars(rows.influence).values())
    diagnosis = Diagnosis(
        n=line.estimate.n,
        n_dropped=len(sample.incomplete),
        ordered=series,
        identities=_identities(line, sample.x_scale),
        tests=SpecificationTests(**tests),
        durbin_watson=durbin_watson,
        kurtosis=Kurtosis(*(shape(mean_std(v)[2])[1] for v in (line.regressor.x, line.y))),
        influence=Influence(*lists) if per_row else None,
        resistant_line=resistant
        and ResistantLine(resistant.height(0.0), resistant.slope * sample.x_scale),
        assumptions=Assumptions(
            assumptions.zero_conditional_mean(*curves, serial),
            serial,
            assumptions.no_large_outliers(outcomes["outlier"], placed),
        ),
        warnings=warnings,
    )
    return Examination(diagnosis, rows, unusual, resistant)


@quietly
def diagnose(
    sample: Sample, *, intercept: bool = True, ordered: bool | None = None, per_row: bool = True
) -> Diagnosis:
    """Test the model, measure each row's influence, and judge the least squares assumptions."""
    rows = sample.rows()
    return examine(sample, rows, checked_line(rows, intercept), ordered, per_row).diagnosis
