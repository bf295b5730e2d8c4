"""The whole analysis as text for a terminal. It computes nothing: it words the results."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from regline.estimation.core.covariance import Covariance
from regline.estimation.core.inference import Options, equation
from regline.estimation.diagnostics.assumptions import Assumptions
from regline.estimation.diagnostics.description import describe
from regline.estimation.diagnostics.diagnosis import diagnose
from regline.estimation.methods.fit import fit as fit_line
from regline.estimation.model import number
from regline.estimation.records import Maybe
from regline.estimation.results import Fit
from regline.estimation.sample import Sample
from regline.formats.options import printable

_WIDTH = 88
_PREDICTIONS_SHOWN = 50
_ASSUMPTIONS = {
    "zero_conditional_mean": "Zero conditional mean",
    "independence": "Independent draws",
    "no_large_outliers": "No large outliers",
}


def _figure(value: Maybe, digits: int = 6) -> str:
    return "n/a" if math.isnan(number(value)) else f"{value:.{digits}g}"


def _digits(*values: Maybe) -> int:
    """Digits enough to tell the values apart, which timestamps need."""
    known = [v for v in map(number, values) if not math.isnan(v)]
    size, spread = max(map(abs, known)), max(known) - min(known)
    return min(max(6, 3 + math.ceil(math.log10(size / spread))), 17) if spread else 6


def _p(value: Maybe) -> str:
    return "<1e-300" if number(value) < 1e-300 else _figure(value, 3)


def _table(*rows: Sequence[str]) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(("  " + "   ".join(cells)).rstrip() for cells in lines)


def _paragraph(text: str, indent: int = 2) -> str:
    margin = " " * indent
    return textwrap.fill(
        text, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )


def _summary(sample: Sample, x: str, y: str) -> str:
    described = describe(Sample(*sample.columns()[:2]), ())
    rows = [("", "mean", "std. dev.", "min", "median", "max")]
    for name, v in ((y, described.y), (x, described.x)):
        digits = _digits(v.min, v.max)
        mean, low, median, high = (_figure(f, digits) for f in (v.mean, v.min, v.median, v.max))
        rows.append((name, mean, _figure(v.std), low, median, high))
    return _table(*rows)


def _standard_errors(fit: Fit) -> str:
    inference = fit.inference
    kind = {
        Covariance.CLASSICAL: "classical standard errors",
        Covariance.CLUSTER: f"standard errors robust within {inference.df + 1} clusters",
        Covariance.NEWEY_WEST: f"Newey-West standard errors, {inference.lags} lags",
    }.get(inference.covariance, f"{inference.covariance.upper()} robust standard errors")
    return f"{kind}; t with {inference.df} df"


def _level(fit: Fit) -> str:
    return f"{100 * fit.inference.confidence:.10g}%"


def _coefficients(fit: Fit, x: str) -> str:
    rows: list[Sequence[str]] = [
        ("", "estimate", "std. error", "t", "p", f"{_level(fit)} lower", "upper")
    ]
    for name, c in (("intercept", fit.coefficients.intercept), (x, fit.coefficients.slope)):
        if c is not None:
            digits = _digits(c.estimate, c.ci_lower, c.ci_upper)
            estimate, lower, upper = (
                _figure(f, digits) for f in (c.estimate, c.ci_lower, c.ci_upper)
            )
            rows.append(
                (name, estimate, _figure(c.std_error), _figure(c.t, 4), _p(c.p_value), lower, upper)
            )
    return _table(*rows)


def _decomposition(fit: Fit) -> str:
    sums = fit.decomposition
    df = fit.n - 1 - sums.centered
    return _table(
        ("", "sum of squares", "df", "F", "p"),
        ("explained (ESS)", _figure(sums.ess), "1", _figure(sums.f, 4), _p(sums.f_p_value)),
        ("residual (SSR)", _figure(sums.ssr), str(df), "", ""),
        ("total (TSS)", _figure(sums.tss), str(df + 1), "", ""),
    )


def _goodness(fit: Fit) -> str:
    s = fit.statistics
    shares = (_figure(v, 4) for v in (s.r_squared, s.adjusted_r_squared, s.correlation))
    others = map(_figure, (s.ser, s.rmse, s.aic, s.bic))
    return _table(("R²", "adjusted R²", "r", "SER", "RMSE", "AIC", "BIC"), (*shares, *others))


def _predictions(fit: Fit, at: Sequence[float], x: str) -> str:
    p = fit.prediction
    assert p is not None
    rows: list[Sequence[str]] = [
        (x, "predicted", "mean: lower", "upper", "new value: lower", "upper")
    ]
    for i, value in enumerate(at[:_PREDICTIONS_SHOWN]):
        columns = p.predicted, p.ci_lower, p.ci_upper, p.pi_lower, p.pi_upper
        figures = [None if column is None else column[i] for column in columns]
        rows.append((f"{value:.16g}", *(_figure(f, _digits(*figures)) for f in figures)))
    more = len(at) - _PREDICTIONS_SHOWN
    return _table(*rows) + (f"\n  … and {more} more, which /v1/fit gives" if more > 0 else "")


def _verdicts(assumptions: Assumptions) -> str:
    lines = []
    for name, found in vars(assumptions).items():
        verdict = {"suspect": "SUSPECT", "no_evidence": "no evidence against"}.get(found.verdict)
        lines += [
            f"  {_ASSUMPTIONS[name]}: {verdict or 'not checked'}",
            _paragraph(found.message, 4),
        ]
    return "\n".join(lines)


def _meaning(fit: Fit, x: str, y: str) -> str:
    slope, intercept = fit.coefficients.slope, fit.coefficients.intercept
    change = f"{_figure(abs(slope.estimate), 4)} {'lower' if slope.estimate < 0 else 'higher'}"
    words = f"Where {x} is one unit higher, {y} is on average "
    words += change if slope.estimate else "the same"
    if not math.isnan(number(slope.ci_lower)):
        words += f" ({_level(fit)} interval for the slope: {_figure(slope.ci_lower, 4)} to "
        words += f"{_figure(slope.ci_upper, 4)})"
        if number(slope.ci_lower) <= 0 <= number(slope.ci_upper):
            words += ", so the data are also consistent with no relation"
    words += ". This is an association: it does not show that one causes the other."
    if intercept is None:
        level = f"The line is held to the origin: {y} is taken to be 0 where {x} is 0."
    elif number(fit.model.x_min) <= 0 <= number(fit.model.x_max):
        level = f"Where {x} is 0, {y} is on average {_figure(intercept.estimate)}: the intercept."
    else:
        level = f"The intercept has no meaning of its own here: {x} = 0 lies outside the data."
    return f"{_paragraph(words)}\n{_paragraph(level)}"


def _warnings(fit: Fit) -> str:
    def rows(positions: list[int]) -> str:
        return f" Rows: {', '.join(map(str, positions))}." if positions else ""

    return "\n".join(_paragraph(each.message + rows(each.rows)) for each in fit.warnings)


def write(sample: Sample, options: Options) -> str:
    fit = fit_line(sample, replace(options, per_row=False))
    ordered = options.covariance is Covariance.NEWEY_WEST  # which says that the rows are a series
    checks = diagnose(sample, intercept=options.intercept, ordered=ordered, per_row=False)
    x, y = printable(sample.x_name), printable(sample.y_name)
    weighted = sample.weights is not None
    title = f"{'Weighted least' if weighted else 'Least'} squares regression of {y} on {x}"
    dropped = f" ({fit.n_dropped} dropped)" if fit.n_dropped else ""
    sections = {
        f"{title}, n = {fit.n}{dropped}": "  " + equation(fit.coefficients, x, y),
        "Summary" + " (unweighted)" * weighted: _summary(sample, x, y),
        f"Coefficients ({_standard_errors(fit)})": _coefficients(fit, x),
        "Decomposition" + " (uncentred)" * (not options.intercept): _decomposition(fit),
        "Fit": _goodness(fit),
        f"Predictions ({_level(fit)} intervals)": (
            "" if options.at is None else _predictions(fit, options.at.tolist(), x)
        ),
        "Least squares assumptions": _verdicts(checks.assumptions),
        "In words": _meaning(fit, x, y),
        "Warnings": _warnings(fit),
    }
    return "\n\n".join(f"{heading}\n{body}" for heading, body in sections.items() if body) + "\n"
