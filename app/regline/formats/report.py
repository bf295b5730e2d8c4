"""The whole analysis as text for a terminal. It computes nothing: it words the results."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np

from regline.estimation.axis import Axis
from regline.estimation.core.arithmetic import quietly
from regline.estimation.diagnostics.assumptions import Assumptions
from regline.estimation.diagnostics.description import describe
from regline.estimation.options import Options
from regline.estimation.prediction import new_x
from regline.estimation.results import Fit
from regline.estimation.sample import Sample
from regline.formats.findings import Analysis, errors_in_words, figure

_WIDTH = 88
_PREDICTIONS_SHOWN = 50
_ASSUMPTIONS = {
    "zero_conditional_mean": "Zero conditional mean",
    "independence": "Independent draws",
    "no_large_outliers": "No large outliers",
}
_VERDICTS = {
    "suspect": "SUSPECT",
    "unclear": "unclear",
    "no_evidence": "no evidence against",
    "not_checked": "not checked",
}
_ALTERNATIVES = {"two_sided": "differs from", "less": "is below", "greater": "is above"}


def _figures(*values: float | None) -> list[str]:
    """With digits enough to tell the values apart, which timestamps need."""
    known = [float(v) for v in values if v is not None and math.isfinite(v)] or [0.0]
    size, spread = max(map(abs, known)), max(known) - min(known)
    digits = min(max(6, 3 + math.ceil(math.log10(size / spread))), 17) if spread else 6
    return [figure(value, digits) for value in values]


def _along(axis: Axis, *values: float) -> list[str]:
    """As dates, if the axis is a time."""
    return list(map(axis.words, values)) if axis.unit else _figures(*values)


def _p(value: float) -> str:
    return "<1e-300" if value < 1e-300 else figure(value, 3)


def _table(*rows: Sequence[str]) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)] for row in rows
    )
    return "\n".join(("  " + "   ".join(cells)).rstrip() for cells in lines)


def _paragraph(text: str, indent: int = 2) -> str:
    margin = " " * indent
    return textwrap.fill(
        text, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )


def _paragraphs(*texts: str) -> str:
    return "\n".join(_paragraph(text) for text in texts if text)


def _summary(analysis: Analysis) -> str:
    described = describe(analysis.sample, ())
    rows = [("", "mean", "std. dev.", "min", "median", "max")]
    for axis, v in ((analysis.y, described.y), (analysis.x, described.x)):
        mean, low, median, high = _along(axis, v.mean, v.min, v.median, v.max)
        name, std = axis.term(), figure(v.std)
        if axis.unit:
            name, std = axis.name.removesuffix(axis.unit.suffix), f"{std} {axis.unit}s"
        rows.append((name, mean, std, low, median, high))
    return _table(*rows)


def _hypotheses(options: Options) -> str:
    """What is tested, unless that is the usual."""
    if not (options.null_slope or options.null_intercept or options.alternative != "two_sided"):
        return ""
    relation = _ALTERNATIVES[options.alternative]
    words = f"t and p test whether the slope {relation} {options.null_slope:.10g}"
    if options.intercept:
        words += f", and the intercept {relation} {options.null_intercept:.10g}"
    return words + "."


def _coefficients(analysis: Analysis) -> str:
    found = analysis.fit.coefficients
    rows: list[Sequence[str]] = [
        ("", "estimate", "std. error", "t", "df", "p", f"{analysis.level} lower", "upper")
    ]
    for name, c in (("intercept", found.intercept), (analysis.x.term(), found.slope)):
        if c is not None:
            estimate, lower, upper = _figures(c.estimate, c.ci_lower, c.ci_upper)
            test = figure(c.t, 4), figure(round(c.df, 1), 9), _p(c.p_value)
            rows.append((name, estimate, figure(c.std_error), *test, lower, upper))
    notes = _paragraphs(_hypotheses(analysis.options), analysis.allowance())
    return f"{_table(*rows)}\n{notes}" if notes else _table(*rows)


def _decomposition(fit: Fit) -> str:
    sums, slope = fit.decomposition, fit.coefficients.slope
    df = fit.n - (2 if sums.centered else 1)
    ess, residual_square = figure(sums.ess), figure(fit.statistics.ser**2)
    table = _table(
        ("", "sum of squares", "df", "mean square", "classical F", "p"),
        ("explained (ESS)", ess, "1", ess, figure(sums.f, 4), _p(sums.f_p_value)),
        ("residual (SSR)", figure(sums.ssr), str(df), residual_square, "", ""),
        ("total (TSS)", figure(sums.tss), str(df + 1), "", "", ""),
    )
    if fit.inference.covariance == "classical" or math.isnan(sums.f + slope.p_value):
        return table
    which = (
        "This F holds only if the errors are independent and of equal variance. Where its p "
        "differs from the slope's above, believe the slope's, which does not assume that. For the "
        'table that Excel and textbooks print, send "covariance": "classical".'
    )
    return f"{table}\n{_paragraph(which)}"


def _goodness(fit: Fit) -> str:
    s = fit.statistics
    shares = (figure(v, 4) for v in (s.r_squared, s.adjusted_r_squared, s.correlation))
    others = map(figure, (s.ser, s.rmse, s.aic, s.bic))
    return _table(("R²", "adjusted R²", "r", "SER", "RMSE", "AIC", "BIC"), (*shares, *others))


def _listing(heading: Sequence[str], rows: list[Sequence[str]], count: int) -> str:
    table, more = _table(heading, *rows), count - len(rows)
    return f"{table}\n  … and {more} more, which /v1/fit gives" if more > 0 else table


def _predictions(analysis: Analysis) -> str:
    if (p := analysis.fit.prediction) is None:
        return ""
    options, x = analysis.options, analysis.x
    at = new_x(x, options.at, options.at_times, ("at", "at_times"))[0]
    columns = p.predicted, p.ci_lower, p.ci_upper, p.pi_lower, p.pi_upper
    rows: list[Sequence[str]] = [
        (x.words(value), *_figures(*(None if each is None else each[i] for each in columns)))
        for i, value in enumerate(at[:_PREDICTIONS_SHOWN])
    ]
    heading = x.name, "predicted", "mean: lower", "upper", "new value: lower", "upper"
    return _listing(heading, rows, len(at))


def _calibration(analysis: Analysis) -> str:
    if (found := analysis.fit.calibration) is None:
        return ""
    x, at_y = analysis.x, np.asarray(analysis.options.at_y, float)
    rows: list[Sequence[str]] = []
    for y, each in zip(at_y, found.estimates[:_PREDICTIONS_SHOWN], strict=False):
        middle, lower, upper = _along(x, each.x, each.lower, each.upper)
        interval = {
            "bounded": f"{lower} to {upper}",
            "two_rays": f"any value except {lower} to {upper}",
            "unbounded": "any value",
        }
        rows.append((f"{y:.16g}", middle, interval.get(str(each.kind), "n/a")))
    return _listing((analysis.y.name, x.name, "interval"), rows, len(at_y))


def _verdicts(assumptions: Assumptions) -> str:
    return "\n".join(
        f"  {_ASSUMPTIONS[name]}: {_VERDICTS[found.verdict]}\n{_paragraph(found.message, 4)}"
        for name, found in vars(assumptions).items()
    )


def _warnings(fit: Fit) -> str:
    def rows(positions: list[int]) -> str:
        return f" Rows: {', '.join(map(str, positions))}." if positions else ""

    return "\n".join(_paragraph(each.message + rows(each.rows)) for each in fit.warnings)


@quietly
def write(sample: Sample, options: Options) -> str:
    analysis = Analysis.of(sample, options)
    fit, level = analysis.fit, analysis.level
    weighted = sample.weights is not None
    method = "Weighted least squares" if weighted else "Least squares"
    title = f"{method} regression of {analysis.y.term()} on {analysis.x.term()}"
    dropped = f" ({fit.n_dropped} dropped)" if fit.n_dropped else ""
    sections = {
        f"{title}, n = {fit.n}{dropped}": "  " + analysis.equation,
        "Summary (unweighted)" if weighted else "Summary": _summary(analysis),
        f"Coefficients ({errors_in_words(fit.inference).name})": _coefficients(analysis),
        "Decomposition" if options.intercept else "Decomposition (uncentred)": _decomposition(fit),
        "Fit": _goodness(fit),
        f"Predictions ({level} intervals)": _predictions(analysis),
        f"Where the line reaches a value ({level} intervals)": _calibration(analysis),
        "Least squares assumptions": _verdicts(analysis.checks.diagnosis.assumptions),
        "Further checks": _paragraphs(
            analysis.unequal_variance(), analysis.lack_of_fit(), analysis.resistant_line()
        ),
        "In words": _paragraphs(analysis.finding(), analysis.intercept()),
        "Warnings": _warnings(fit),
    }
    return "\n\n".join(f"{heading}\n{body}" for heading, body in sections.items() if body) + "\n"
