"""A plain verdict on each of the three least squares assumptions."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from regline.estimation.core.arithmetic import Indices
from regline.estimation.diagnostics.influence import LEVEL
from regline.estimation.diagnostics.specification import Certain, HypothesisTest, Untestable
from regline.estimation.records import Record
from regline.estimation.warnings import first_rows

type Outcome = HypothesisTest | Untestable | None
_REPLICATED = 0.05


class Verdict(StrEnum):
    """What the data say of an assumption. `no_evidence` is not proof that it holds. `unclear`
    means that the evidence has two explanations, and the message gives both."""

    NO_EVIDENCE = "no_evidence"
    UNCLEAR = "unclear"
    SUSPECT = "suspect"
    NOT_CHECKED = "not_checked"


@dataclass
class Assumption(Record):
    """The verdict on one assumption."""

    verdict: Verdict
    """The verdict. A test rejects where p < 0.01."""
    message: str
    """What was found, for people."""
    rows: list[int]
    """The first 20 rows behind the verdict, as zero-based positions in the request."""


@dataclass
class Assumptions(Record):
    """The least squares assumptions."""

    zero_conditional_mean: Assumption
    """E(u | x) = 0, as far as it can be tested: the functional form. Suspect on the robust RESET,
    and unclear on the classical RESET or the lack of fit alone."""
    independence: Assumption
    """The rows are independent draws, by Breusch–Godfrey; checked only for ordered rows."""
    no_large_outliers: Assumption
    """Suspect where a few rows lie far from the resistant line and matter, or one has leverage 1.
    Unclear where one row has high leverage, or the tail is long but no few rows matter."""


def rejects(outcome: Outcome) -> bool:
    if isinstance(outcome, HypothesisTest):
        return outcome.p_value < LEVEL
    return isinstance(outcome, Certain)


def if_replicated(lack_of_fit: Outcome) -> HypothesisTest | None:
    """The test, unless x repeats only by chance: a few ties need not scatter as the rest do."""
    if not isinstance(lack_of_fit, HypothesisTest) or lack_of_fit.df_denominator is None:
        return None
    return lack_of_fit if lack_of_fit.df_denominator >= _REPLICATED * lack_of_fit.df else None


def _evidence(name: str, outcome: Outcome) -> str:
    if isinstance(outcome, HypothesisTest):
        return f"The {name} test has p = {outcome.p_value:.2g}."
    if isinstance(outcome, Certain):
        return f"The evidence: {outcome}."
    return f"The {name} test was not run: {outcome}."


def _weigh_up(outcome: Outcome, name: str, clear: str, suspect: str) -> tuple[Verdict, str]:
    if rejects(outcome):
        return Verdict.SUSPECT, f"{suspect} {_evidence(name, outcome)}"
    if isinstance(outcome, HypothesisTest):
        return Verdict.NO_EVIDENCE, f"{clear} {_evidence(name, outcome)}"
    return Verdict.NOT_CHECKED, _evidence(name, outcome)


def _named(rows: Indices) -> str:
    shown = sorted(first_rows(rows))
    more = f" and {len(rows) - len(shown):,} more" if len(rows) > len(shown) else ""
    return ("rows " if len(rows) > 1 else "row ") + ", ".join(map(str, shown)) + more


def independence(breusch_godfrey: Outcome, ordered: bool | None, clustered: bool) -> Assumption:
    if breusch_godfrey is None:
        message = "Independence follows from how the rows were drawn."
        if clustered:
            message = "Rows of one cluster may be correlated. The clusters must be independent."
        elif ordered is None:
            message += ' If they are in time order, "ordered": true tests for serial correlation.'
        return Assumption(Verdict.NOT_CHECKED, message, [])
    suspect = (
        "Neighbouring residuals are correlated, so an interval that takes the rows to be "
        "independent is too narrow."
    )
    if ordered is None:
        suspect += ' If the rows are independent and merely sorted, send "ordered": false.'
    clear = "Neighbouring residuals show no correlation."
    return Assumption(*_weigh_up(breusch_godfrey, "Breusch-Godfrey", clear, suspect), [])


def zero_conditional_mean(
    reset: Outcome, classical: Outcome, lack_of_fit: Outcome, serial: Assumption
) -> Assumption:
    verdict, message = _weigh_up(
        reset,
        "RESET",
        "The residuals show no curve.",
        "The residuals follow a curve, so a straight line may be the wrong form.",
    )
    lack_of_fit = if_replicated(lack_of_fit)
    others = {"classical RESET": classical, "lack-of-fit": lack_of_fit}
    against = " ".join(_evidence(name, test) for name, test in others.items() if rejects(test))
    if verdict is not Verdict.SUSPECT and against:
        verdict = Verdict.UNCLEAR
        message = (
            "Either the relation is curved, or errors of unequal variance or correlated errors "
            f"only make it look so. {against} {_evidence('robust RESET', reset)}"
        )
    elif verdict is Verdict.NOT_CHECKED and lack_of_fit:
        verdict = Verdict.NO_EVIDENCE
        message = f"The line meets the mean at each x. {_evidence('lack-of-fit', lack_of_fit)}"
    if verdict is Verdict.SUSPECT and serial.verdict is Verdict.SUSPECT:
        message += " Serial correlation, which is also suspect, may be the cause."
    message += " Only the functional form is tested: no residual test can show that x is exogenous."
    return Assumption(verdict, message, [])


class Unusual(NamedTuple):
    """Rows that stand out, by their positions in the request."""

    harmful: Indices
    """Far from the resistant line, and a large part of SSR."""
    outlying: Indices
    """Far from the line, but no few of them matter."""
    pivotal: Indices
    leveraged: Indices
    influential: Indices


def no_large_outliers(test: Outcome, rows: Unusual) -> Assumption:
    findings = [
        (Verdict.SUSPECT, rows.pivotal, "The slope rests on {} (leverage 1)."),
        (Verdict.SUSPECT, rows.harmful, "Check {}, far from the line that the other rows follow."),
        (
            Verdict.UNCLEAR,
            rows.leveraged,
            "The x of {} is so far out that it can pull the line to itself. Either it is sound and "
            "informative, or it does not belong with the rest: the data cannot tell.",
        ),
        (
            Verdict.UNCLEAR,
            rows.outlying,
            "The residuals are large in {}, but no few rows stand apart and matter. Either they "
            "are mistakes, or the errors are skewed, long-tailed or of unequal variance.",
        ),
    ]
    found = [finding for finding in findings if len(finding[1])]
    found = [finding for finding in found if finding[0] is found[0][0]]
    if found:
        verdict, message = found[0][0], " ".join(words.format(_named(at)) for _, at, words in found)
    else:
        verdict, message = _weigh_up(test, "outlier", "No residual is unusually large.", "")
    if len(rows.influential):
        message += f" Cook's distance is above 1 for {_named(rows.influential)}."
    named = dict.fromkeys(row for _, at, _ in found for row in first_rows(at))
    return Assumption(verdict, message, sorted(first_rows(list(named))))
