"""A plain verdict on each of the three least squares assumptions."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from regline.estimation.core.arithmetic import Indices
from regline.estimation.diagnostics.specification import Certain, HypothesisTest, Untestable
from regline.estimation.records import Record, first_rows

LEVEL = 0.01
"""The p-value below which an assumption is suspect. Looser rules cry wolf."""

Outcome: TypeAlias = HypothesisTest | Untestable | None


class Verdict(StrEnum):
    """What the data say of an assumption. `no_evidence` is not proof that it holds."""

    NO_EVIDENCE = "no_evidence"
    SUSPECT = "suspect"
    NOT_CHECKED = "not_checked"


@dataclass
class Assumption(Record):
    """The verdict on one assumption."""

    verdict: Verdict
    """`suspect` where its test has p < 0.01."""
    message: str
    """What was found and what to do, for people."""
    rows: list[int]
    """The first 20 rows behind a `suspect`, as zero-based positions in the request."""


@dataclass
class Assumptions(Record):
    """The least squares assumptions."""

    zero_conditional_mean: Assumption
    """E(u | x) = 0, as far as RESET can test it: the functional form."""
    independence: Assumption
    """The rows are independent draws, by Breusch–Godfrey; checked only for ordered rows."""
    no_large_outliers: Assumption
    """Suspect on the outlier test, or on a row of leverage 1."""


def _weigh_up(outcome: Outcome, name: str, clear: str, suspect: str) -> Assumption:
    if isinstance(outcome, Certain):
        return Assumption(Verdict.SUSPECT, f"{suspect} The evidence: {outcome}.", [])
    if not isinstance(outcome, HypothesisTest):
        return Assumption(Verdict.NOT_CHECKED, f"The {name} test was not run: {outcome}.", [])
    evidence = f"The {name} test has p = {outcome.p_value:.2g}."
    if outcome.p_value < LEVEL:
        return Assumption(Verdict.SUSPECT, f"{suspect} {evidence}", [])
    return Assumption(Verdict.NO_EVIDENCE, f"{clear} {evidence}", [])


def _named(rows: Indices) -> str:
    more = " and more" if len(rows) > len(first_rows(rows)) else ""
    return ("rows " if len(rows) > 1 else "row ") + ", ".join(map(str, first_rows(rows))) + more


def independence(breusch_godfrey: Outcome) -> Assumption:
    if breusch_godfrey is None:
        message = (
            "Independence follows from how the rows were drawn. If they are in time order, "
            'send "ordered": true to /v1/diagnose to test for serial correlation.'
        )
        return Assumption(Verdict.NOT_CHECKED, message, [])
    return _weigh_up(
        breusch_godfrey,
        "Breusch-Godfrey",
        "Neighbouring residuals show no correlation.",
        "Neighbouring residuals are correlated: use the covariance newey_west, or /v1/fit/ar1.",
    )


def zero_conditional_mean(reset: Outcome, serial: Assumption) -> Assumption:
    result = _weigh_up(
        reset,
        "RESET",
        "The residuals show no curve.",
        "The residuals follow a curve, so a straight line may be the wrong form.",
    )
    if result.verdict is Verdict.SUSPECT and serial.verdict is Verdict.SUSPECT:
        result.message += " Serial correlation, which is also suspect, may be the cause."
    result.message += (
        " Only the functional form is tested: no residual test can show that x is exogenous."
    )
    return result


def no_large_outliers(
    outlier: Outcome, outliers: Indices, pivotal: Indices, influential: Indices
) -> Assumption:
    suspect = f"Check {_named(outliers)}, which the other rows' line does not account for."
    result = _weigh_up(outlier, "outlier", "No residual is unusually large.", suspect)
    if len(pivotal):
        result.verdict = Verdict.SUSPECT
        result.message = f"The slope rests on {_named(pivotal)} (leverage 1). {result.message}"
    if len(influential):
        result.message += f" Cook's distance is above 1 for {_named(influential)}."
    result.rows = first_rows(sorted({*first_rows(pivotal), *first_rows(outliers)}))
    return result
