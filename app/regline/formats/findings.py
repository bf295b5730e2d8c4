"""What a fit says, in sentences and in the data's own terms. The report and the plots share it."""

import math
from collections.abc import Callable
from typing import NamedTuple, assert_never

import numpy as np

from regline.estimation.axis import Axis, TimeUnit
from regline.estimation.checks import checked_line
from regline.estimation.core.arithmetic import quietly
from regline.estimation.core.covariance import Covariance, PartKind, Widening
from regline.estimation.core.line import Line
from regline.estimation.diagnostics.assumptions import Verdict, if_replicated, rejects
from regline.estimation.diagnostics.diagnosis import Examination, examine
from regline.estimation.methods.equation import equation
from regline.estimation.methods.fit import specification_of, summarise
from regline.estimation.methods.inference import Specification, infer
from regline.estimation.options import Options
from regline.estimation.results import Fit, Inference
from regline.estimation.sample import Rows, Sample
from regline.formats.text import printable

_MOST_VALUES = 50_000
_ONE_PERCENT = math.log(1.01)
_INDEPENDENT = "unequal error variance, but not for correlated errors"


def figure(value: float | None, digits: int = 6) -> str:
    return "n/a" if value is None or not math.isfinite(value) else f"{value:.{digits}g}"


def _percent(log_change: float) -> str:
    return figure(100 * np.expm1(log_change), 3) + "%"


def _with_few_values(specification: Specification) -> Specification:
    """All values to predict or calibrate at have been checked, but few are shown, so only so many
    are worked out: a reply of a few lines must not take gigabytes."""
    if specification.at is not None:
        at, low = specification.at
        specification.at = at[:_MOST_VALUES], low if isinstance(low, float) else low[:_MOST_VALUES]
    if specification.at_y is not None:
        specification.at_y = specification.at_y[:_MOST_VALUES]
    return specification


class ErrorWords(NamedTuple):
    """What to call some standard errors, and what they allow for."""

    name: str
    allowance: str


def _jackknife_allowance(parts: PartKind | None) -> str:
    if parts is PartKind.ROWS:
        return f"high leverage and {_INDEPENDENT}"
    where = "within a cluster" if parts is PartKind.CLUSTERS else "between neighbours"
    return f"high leverage, unequal error variance, and errors that are correlated {where}"


def errors_in_words(inference: Inference) -> ErrorWords:
    match inference.widened_for or inference.covariance:
        case Widening.RANDOM_WALK:
            name = "standard errors for a random walk"
            allowance = "errors that wander as a random walk does"
        case Widening.RARE_EVENTS:
            name = "standard errors for rare events"
            allowance = "rare events, of which an arm may show none"
        case Covariance.CLASSICAL:
            name = "classical standard errors"
            allowance = "neither unequal error variance nor correlated errors"
        case Covariance.HC0 | Covariance.HC1 | Covariance.HC2 | Covariance.HC3:
            name = f"{inference.covariance.upper()} robust standard errors"
            allowance = _INDEPENDENT
        case Covariance.CLUSTER:
            name = f"standard errors robust within {inference.df + 1} clusters"
            allowance = (
                "unequal error variance, and for errors that are correlated within a cluster"
            )
        case Covariance.NEWEY_WEST:
            name = f"Newey-West standard errors, {inference.lags} lags"
            allowance = f"unequal error variance, and for correlation over {inference.lags} lags"
        case Covariance.JACKKNIFE:
            name = f"jackknife standard errors over {inference.part_count} {inference.parts}"
            allowance = _jackknife_allowance(inference.parts)
        case other:
            assert_never(other)
    return ErrorWords(name, allowance)


class Analysis(NamedTuple):
    """A fit and its checks, with names that are safe to show."""

    sample: Sample
    fit: Fit
    rows: Rows
    line: Line[float]
    checks: Examination
    options: Options
    x: Axis
    y: Axis
    equation: str

    @classmethod
    @quietly
    def of(cls, sample: Sample, options: Options, longest_name: int = 1000) -> Analysis:
        specification = _with_few_values(specification_of(sample, options))
        rows = sample.rows()
        line = checked_line(rows, options.intercept)
        summary = summarise(line, rows, sample, options)
        checks = examine(sample, rows, line, options.order, per_row=False)
        x = sample.x_axis._replace(name=printable(sample.x_axis.name, longest_name))
        y = sample.y_axis._replace(name=printable(sample.y_axis.name, longest_name))
        words = equation(summary.estimate, x, y)
        return cls(sample, infer(summary, specification), rows, line, checks, options, x, y, words)

    @property
    def level(self) -> str:
        return f"{100 * self.options.confidence:.10g}%"

    @property
    def has_outliers(self) -> bool:
        return self.checks.diagnosis.assumptions.no_large_outliers.verdict is Verdict.SUSPECT

    def _interval(self, show: Callable[[float], str], of: str = "") -> str:
        slope = self.fit.coefficients.slope
        if math.isnan(slope.ci_lower):
            return ""
        return f" ({self.level} interval{of}: {show(slope.ci_lower)} to {show(slope.ci_upper)})"

    def _unit_in_words(self) -> tuple[TimeUnit | None, float]:
        """The fit's unit of time, or a shorter one if y grows by much in it; and their ratio."""
        unit, slope = self.x.unit, abs(self.fit.coefficients.slope.estimate) * self.y.ln_base
        if unit is None or not self.y.transform:
            return unit, 1.0
        ratios = {each: each.microseconds / unit.microseconds for each in TimeUnit}
        suited = [each for each, ratio in ratios.items() if ratio <= 1 and slope * ratio < 1]
        chosen = suited[-1] if suited else TimeUnit.SECOND
        return chosen, ratios[chosen]

    def _change(self) -> str:
        """How y goes with x."""
        x, y, slope = self.x, self.y, self.fit.coefficients.slope.estimate
        unit, step = self._unit_in_words()
        step = (_ONE_PERCENT / x.ln_base if x.transform else step) * y.ln_base

        def show(value: float) -> str:
            return _percent(value * step) if y.transform else figure(value * step, 4)

        size, falls = show(slope).removeprefix("-"), slope < 0
        if unit:
            article = "an" if unit == "hour" else "a"
            interval = self._interval(show, " for the change")
            return f"{y.name} {'falls' if falls else 'rises'} {size} {article} {unit}{interval}"
        if x.transform:
            more = "less" if falls else "more"
            return f"1% more {x.name} goes with {size} {more} {y.name}{self._interval(show)}"
        change = f"{size} {'lower' if falls else 'higher'}" if slope else "the same"
        typically = "typically" if y.transform else "on average"
        interval = self._interval(show, "" if y.transform else " for the slope")
        return f"Where {x.name} is one unit higher, {y.name} is {typically} {change}{interval}"

    def _doubling(self) -> str:
        slope = self.fit.coefficients.slope
        if self.x.transform or not self.y.transform or not slope.ci_lower * slope.ci_upper > 0:
            return ""
        unit, step = self._unit_in_words()
        middle, *ends = (
            math.log(2) / abs(b * step * self.y.ln_base)
            for b in (slope.estimate, slope.ci_lower, slope.ci_upper)
        )
        units = f"{unit}s" if unit else f"units of {self.x.name}"
        limits = " to ".join(figure(end, 3) for end in sorted(ends))
        verb = "halves" if slope.estimate < 0 else "doubles"
        return f" It {verb} every {figure(middle, 3)} {units} ({self.level} interval: {limits})."

    def finding(self) -> str:
        slope, words = self.fit.coefficients.slope, self._change()
        if slope.ci_lower <= 0 <= slope.ci_upper:
            words += ", so the data are also consistent with no relation"
        words += "." + self._doubling()
        if not self.x.unit:
            words += " This is an association: it does not show that one causes the other."
        return words

    def intercept(self) -> str:
        x, y = self.x.term(), self.y.term()
        if (intercept := self.fit.coefficients.intercept) is None:
            return f"The line is held to the origin: {y} is 0 where {x} is 0."
        if self.x.unit:
            return "The intercept is the line's height at the start of 1970."
        if self.fit.model.x_min <= 0 <= self.fit.model.x_max:
            return f"Where {x} is 0, {y} is on average {figure(intercept.estimate)}: the intercept."
        return f"The intercept has no meaning of its own here: {x} = 0 lies outside the data."

    def allowance(self) -> str:
        if math.isnan(self.fit.coefficients.slope.ci_lower):
            return ""
        return f"The intervals allow for {errors_in_words(self.fit.inference).allowance}."

    def shows_unequal_variance(self) -> bool:
        tests = self.checks.diagnosis.tests
        return rejects(tests.breusch_pagan) or rejects(tests.white)

    def unequal_variance(self) -> str:
        if not self.shows_unequal_variance():
            return ""
        tests = self.checks.diagnosis.tests
        named = (("Breusch-Pagan", tests.breusch_pagan), ("White", tests.white))
        evidence = ", ".join(f"{name} p = {figure(t.p_value, 2)}" for name, t in named if t)
        found = f"The errors show unequal variance ({evidence})."
        if self.fit.model.weighted:  # which has no limits for a new value here
            return found
        if self.fit.model.scatter:
            return f"{found} The limits for a new value follow it."
        assumed = "be equal" if self.line.regressor.weights is None else "follow the weights"
        return (
            f"{found} The limits for a new value take it to {assumed}, so they are too narrow "
            "where the scatter is wide, and too wide where it is narrow."
        )

    def lack_of_fit(self) -> str:
        test = if_replicated(self.checks.diagnosis.tests.lack_of_fit)
        if test is None:
            return ""
        found = "No lack of fit shows: the means lie no further"
        if rejects(test):
            found = "Lack of fit: the means lie further"
        evidence = f"F = {figure(test.statistic, 3)}, p = {figure(test.p_value, 2)}"
        return f"{found} from the line than the scatter at each x explains ({evidence})."

    def resistant_line(self) -> str:
        line = self.checks.diagnosis.resistant_line
        if line is None or not self.has_outliers:
            return ""
        slope, ours = figure(line.slope, 4), figure(self.fit.coefficients.slope.estimate, 4)
        return (
            f"The resistant line, which outliers cannot pull, has a slope of {slope} against "
            f"{ours} by least squares, and an intercept of {figure(line.intercept)}."
        )
