"""Checks of a fitted line: its algebra, its tests, its influential rows and its assumptions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from regline.estimation.core.arithmetic import NAN, Array, dot, quietly, total, weigh
from regline.estimation.core.checks import checked_line
from regline.estimation.core.inference import exact_fit_caveats
from regline.estimation.core.line import Line
from regline.estimation.diagnostics import assumptions
from regline.estimation.diagnostics.assumptions import Assumptions, Outcome
from regline.estimation.diagnostics.description import mean_std, shape
from regline.estimation.diagnostics.influence import Influence, RowChecks
from regline.estimation.diagnostics.specification import HypothesisTest, Residuals, Untestable
from regline.estimation.records import Caveat, Maybe, Record, WarningCode, caveat, undefined
from regline.estimation.sample import Sample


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
    """A straight line is the right form: the HC3 Wald F on x² and x³ in a cubic with intercept."""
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
    """No serial correlation: n·R² of √w·û on the model and its own lag. Null unless `ordered`."""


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
    identities: Identities
    """The algebra of least squares."""
    tests: SpecificationTests
    """The specification tests."""
    durbin_watson: Maybe
    """Σ(e(t) − e(t−1))² / Σe², where e = √w·û. Null unless `ordered`."""
    kurtosis: Kurtosis
    """The tails of x and y."""
    influence: Influence | None
    """Each row's influence; null with `per_row: false`."""
    assumptions: Assumptions
    """A verdict on each least squares assumption."""
    warnings: list[Caveat]
    """Why figures are null."""


def _identities(line: Line) -> Identities:
    weighted = weigh(line.residuals, line.weights)
    dy = line.centre(line.y)[2] if line.has_intercept else line.y
    explained = line.slope * line.dx
    tss, ess = (dot(weigh(part, line.weights), part) for part in (dy, explained))
    mean_gap = line.mean(explained) - line.mean(dy)
    return Identities(total(weighted), dot(weighted, line.dx), mean_gap, tss - ess - line.ssr)


def _attempt(test: Callable[[], HypothesisTest | None]) -> Outcome:
    try:
        return test()
    except Untestable as reason:
        return reason.with_traceback(None)


def _run_tests(line: Line, studentized: Array, ordered: bool) -> tuple[dict[str, Outcome], float]:
    """Each test's outcome, and the Durbin-Watson statistic."""
    if line.perfect or line.df < 2:
        # With one degree of freedom, x alone fixes the pattern of the residuals.
        reason = Untestable("the fit is perfect" if line.perfect else "there are too few rows")
        outcomes: dict[str, Outcome] = dict.fromkeys(SpecificationTests.__annotations__, reason)
        return outcomes | {"breusch_godfrey": reason if ordered else None}, NAN
    residuals = Residuals(line)
    return {
        "reset": _attempt(residuals.reset),
        "lack_of_fit": _attempt(residuals.lack_of_fit),
        "breusch_pagan": _attempt(residuals.breusch_pagan),
        "white": _attempt(residuals.white),
        "jarque_bera": _attempt(residuals.jarque_bera),
        "outlier": _attempt(lambda: residuals.outlier(studentized)),
        "breusch_godfrey": _attempt(residuals.breusch_godfrey) if ordered else None,
    }, residuals.durbin_watson() if ordered else NAN


def _test_caveats(line: Line, outcomes: dict[str, Outcome]) -> list[Caveat]:
    caveats = exact_fit_caveats(line.df, line.constant_y, line.perfect)
    if not caveats and line.df < 2:
        return [undefined("Tests and studentized residuals need two rows more than coefficients.")]
    return caveats or [
        undefined(f"{name} is undefined: {outcome}.")
        for name, outcome in outcomes.items()
        if isinstance(outcome, Untestable)
    ]


@quietly
def diagnose(
    sample: Sample, *, intercept: bool = True, ordered: bool = False, per_row: bool = True
) -> Diagnosis:
    line = checked_line(sample, intercept)
    rows = RowChecks(line)
    outcomes, durbin_watson = _run_tests(line, rows.studentized, ordered)
    found = map(sample.positions, (rows.outlying, rows.pivotal, rows.influential))
    outlying, pivotal, influential = found

    caveats = _test_caveats(line, outcomes) + sample.caveats()
    if len(pivotal) and line.df:
        caveats.append(caveat(WarningCode.LEVERAGE_ONE, pivotal))
    if not intercept and (line.x_min == line.x_max or line.y_min == line.y_max):
        caveats.append(undefined("A variable that does not vary has no kurtosis."))
    serial = assumptions.independence(outcomes["breusch_godfrey"])
    tests = {name: None if isinstance(o, Untestable) else o for name, o in outcomes.items()}
    lists: Any = map(sample.line_up, vars(rows.influence).values())
    return Diagnosis(
        n=line.n,
        n_dropped=len(sample.incomplete),
        identities=_identities(line),
        tests=SpecificationTests(**tests),
        durbin_watson=durbin_watson,
        kurtosis=Kurtosis(*(shape(mean_std(column)[2])[1] for column in (line.x, line.y))),
        influence=Influence(*lists) if per_row else None,
        assumptions=Assumptions(
            assumptions.zero_conditional_mean(outcomes["reset"], serial),
            serial,
            assumptions.no_large_outliers(outcomes["outlier"], outlying, pivotal, influential),
        ),
        warnings=caveats,
    )
