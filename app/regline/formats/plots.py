"""Plots of a fit. Each is its own Figure: pyplot and its global state are never imported."""

import io
import textwrap
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from regline.estimation.axis import Axis
from regline.estimation.core.arithmetic import Array, Flags, Indices, quietly
from regline.estimation.diagnostics.assumptions import Verdict
from regline.estimation.diagnostics.influence import INFLUENTIAL, cooks_contour, normal_scores
from regline.estimation.methods.prediction import bands
from regline.estimation.options import Options
from regline.estimation.sample import Sample
from regline.formats.findings import Analysis
from regline.formats.images import ImageFormat, PlotKind

_BLUE, _INK, _ORANGE, _GREY = "#3572b0", "#1c2733", "#d9480f", "#66727f"
_DENSITY = LinearSegmentedColormap.from_list("density", ["#9cc0e2", _BLUE])
_STYLE = {
    "text.parse_math": False,  # a name with dollar signs is a name
    "svg.fonttype": "none",
    "svg.hashsalt": "regline",  # the same request gives the same bytes
    "font.size": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": "#b8c0c8",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#edf0f3",
    "xtick.color": _GREY,
    "ytick.color": _GREY,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
}
_EVERY_POINT = 2500
_GRID = 200
_ROWS_MARKED, _ROWS_NUMBERED = 200, 6
_LONGEST_NAME = 48
_PIXELS_AN_INCH, _NARROW = 96, 600
_DAY = 86_400e6


class _Scale(NamedTuple):
    """How values on the line's scale are placed along one side of a plot."""

    place: Callable[[Array], Array]
    label: str


def _log_scale(ruler: Ruler, decades: float) -> None:
    subs = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.6 else (1, 1.2, 1.5, 2, 3, 4, 5, 7)
    ruler.set_major_locator(ticker.LogLocator(subs=subs, numticks=7))
    ruler.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ruler.set_minor_locator(ticker.NullLocator())


def _scale(axes: Axes, side: str, axis: Axis, values: Array, narrow: bool) -> _Scale:
    """Dates for a time, a log axis for a log, and otherwise numbers."""
    ruler, low = axes.xaxis if side == "x" else axes.yaxis, values.min()
    span = values.max() - low
    if axis.transform and abs(values).max() * axis.ln_base < 300:
        axes.set(**{f"{side}scale": "log"})
        _log_scale(ruler, span * axis.ln_base / np.log(10))
        return _Scale(
            lambda v: np.exp(np.clip(v * axis.ln_base, -600, 600)), f"{axis.name} (log scale)"
        )
    if axis.unit:
        days = axis.unit.microseconds / _DAY
        # Within the years 1000 to 9000, and far enough apart for a date to tell them apart.
        if span * days > 1e-5 and low * days > -350_000 and (low + span) * days < 2_500_000:
            locator = dates.AutoDateLocator(minticks=3, maxticks=5 if narrow else 8)  # type: ignore[no-untyped-call]
            ruler.set_major_locator(locator)
            ruler.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
            return _Scale(lambda v: v * days, axis.name.removesuffix(axis.unit.suffix) + " (UTC)")
    if 0 < span < 1e-9 * abs(low):  # an axis cannot resolve these, so it counts from the first
        return _Scale(lambda v: v - low, f"{axis.term()} {'−' if low > 0 else '+'} {abs(low):.17g}")
    return _Scale(lambda v: v, axis.term())


class _Caption(NamedTuple):
    title: str
    notes: list[str]
    x_label: str
    y_label: str


class _Scene:
    def __init__(self, axes: Axes, analysis: Analysis, sample: Sample, narrow: bool) -> None:
        self.axes, self.analysis, self.sample, self.narrow = axes, analysis, sample, narrow
        self.x = analysis.line.regressor.x / sample.x_scale
        self.dashed = partial(axes.plot, color=_GREY, linewidth=1, linestyle="--", zorder=3)

    def x_scale(self) -> _Scale:
        return _scale(self.axes, "x", self.analysis.x, self.x, self.narrow)

    def _unusual(self, shown: Flags) -> Indices:
        """The rows that a check names: those that matter first, then the most influential."""
        checks = self.analysis.checks
        named, harmful = np.zeros((2, len(self.x)), bool)
        for rows in (*checks.unusual, checks.rows.outlying):
            named[rows] = True
        harmful[checks.unusual.harmful] = True
        distance = checks.rows.influence.cooks_distance
        ranked = (
            rows[np.argsort(-distance[rows], kind="stable")[:_ROWS_MARKED]]
            for rows in (np.flatnonzero(shown & each) for each in (harmful, named & ~harmful))
        )
        return np.concatenate(list(ranked))[:_ROWS_MARKED]

    def scatter(self, x: Array, y: Array) -> None:
        """The rows, with the unusual ones ringed and the most unusual numbered."""
        axes, shown = self.axes, np.isfinite(x) & np.isfinite(y)
        _points(axes, x[shown], y[shown])
        marked = self._unusual(shown)
        if len(marked):
            ring = partial(axes.scatter, facecolors="none", edgecolors=_ORANGE, linewidths=1.4)
            ring(x[marked], y[marked], s=90, label="outlying or influential", zorder=4)
        for row in marked[:_ROWS_NUMBERED]:
            side = 1 if x[row] < np.mean(axes.get_xlim()) else -1  # toward the middle
            axes.annotate(
                f"row {self.analysis.rows.place(row)}",
                (x[row], y[row]),
                (8 * side, 0),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="center",
                color=_ORANGE,
                fontsize=9,
            )
        if not shown.any():
            message = "These residuals leave the plot undefined."
            axes.text(0.5, 0.5, message, ha="center", transform=axes.transAxes)

    def baseline(self) -> None:
        self.axes.axhline(0, color=_INK, linewidth=1.2, zorder=3)


def _cells(values: Array, scale: str) -> Indices:
    values = np.log(values) if scale == "log" else values
    low = values.min()
    cells: Indices = ((values - low) * (_GRID / ((values.max() - low) or 1))).astype(np.intp)
    return cells


def _points(axes: Axes, x: Array, y: Array) -> None:
    if len(x) <= _EVERY_POINT:
        size, alpha = (36, 0.85) if len(x) <= 60 else (16, 0.55)
        axes.scatter(x, y, s=size, color=_BLUE, alpha=alpha, linewidths=0, zorder=2)
        return
    # One real point for each occupied cell, darker where it stands for more. Unlike a random
    # subsample, this cannot lose an outlier.
    cells = _cells(x, axes.get_xscale()) * (_GRID + 1) + _cells(y, axes.get_yscale())
    counts, member = np.bincount(cells), np.empty((_GRID + 1) ** 2, np.intp)
    member[cells] = np.arange(len(x))
    occupied = counts.argsort(kind="stable")[np.count_nonzero(counts == 0) :]
    rows, shade = member[occupied], np.log(counts[occupied])
    dots = partial(axes.scatter, s=12, linewidths=0, rasterized=True, zorder=2)
    dots(x[rows], y[rows], c=shade, cmap=_DENSITY, vmin=0, vmax=max(shade[-1], 1))


def _findings(analysis: Analysis) -> list[str]:
    form = analysis.checks.diagnosis.assumptions.zero_conditional_mean.verdict
    return [
        "Unequal variance shows: limits for a new value are too narrow where the scatter is wide."
        * (analysis.shows_unequal_variance() and not analysis.fit.model.scatter),
        "Lack of fit: the residuals follow a curve." * (form is Verdict.SUSPECT),
        "Possible lack of fit: the residuals may follow a curve." * (form is Verdict.UNCLEAR),
    ]


def _fit(scene: _Scene) -> _Caption:
    analysis, axes = scene.analysis, scene.axes
    fit, level, resistant = analysis.fit, analysis.level, analysis.checks.resistant
    x, y = scene.x_scale(), _scale(axes, "y", analysis.y, analysis.line.y, scene.narrow)
    model = fit.model
    grid = np.linspace(model.x_min if model.x_min < model.x_max else 0, model.x_max, 120)
    band, along = bands(model, grid, 0.0, None, model.confidence), x.place(grid)

    def placed(plain: Array) -> Array:
        return y.place(analysis.y.measured(plain))

    scene.scatter(x.place(scene.x), y.place(analysis.line.y))
    axes.plot(along, placed(band.predicted), color=_INK, linewidth=1.8, label="fit", zorder=3)
    if np.isfinite(band.std_error).any():
        shade = partial(axes.fill_between, color=_INK, alpha=0.16, linewidth=0)
        shade(along, placed(band.ci_lower), placed(band.ci_upper), label=f"{level} for the mean")
        if band.pi_lower is not None and band.pi_upper is not None:
            scene.dashed(along, placed(band.pi_lower), label=f"{level} for a new value")
            scene.dashed(along, placed(band.pi_upper))
    if resistant and analysis.has_outliers:
        heights = y.place(resistant.height(grid * scene.sample.x_scale))
        axes.plot(
            along, heights, color=_ORANGE, linewidth=1.5, label="resistant line", scaley=False
        )
    figures = {"R²": fit.statistics.r_squared, "SER": fit.statistics.ser}
    known = [f"{name} = {value:.3g}" for name, value in figures.items() if np.isfinite(value)]
    notes = [" · ".join([f"n = {fit.n:,}", *known]), analysis.allowance(), *_findings(analysis)]
    return _Caption(analysis.equation, notes, x.label, y.label)


def _residuals(scene: _Scene) -> _Caption:
    analysis, x = scene.analysis, scene.x_scale()
    scene.scatter(x.place(scene.x), analysis.line.scaled_residuals())
    scene.baseline()
    notes = ["A curve suggests the wrong form; a funnel, unequal variance.", *_findings(analysis)]
    y_label = "residual" if analysis.line.regressor.weights is None else "residual × √weight"
    return _Caption(f"Residuals of {analysis.y.term()}", notes, x.label, y_label)


def _qq(scene: _Scene) -> _Caption:
    studentized = scene.analysis.checks.rows.studentized
    scene.scatter(normal_scores(studentized), studentized)
    scene.axes.axline((0, 0), slope=1, color=_INK, linewidth=1.2, zorder=3)
    note = "Normal errors lie along the line; heavy tails bend away at its ends."
    return _Caption("Normal Q-Q plot", [note], "normal quantile", "studentized residual")


def _influence(scene: _Scene) -> _Caption:
    rows, axes = scene.analysis.checks.rows, scene.axes
    scene.scatter(rows.influence.leverage, rows.studentized)
    scene.baseline()
    for position in scene.analysis.rows.place(rows.pivotal):
        axes.axvline(1, color=_ORANGE, linewidth=1.4, label=f"row {position} has leverage 1")
    right = axes.get_xlim()[1]
    low, high = axes.get_ylim()
    axes.set(xlim=(0, right), ylim=(low, high))
    leverage = np.linspace(0, min(right, 1), 200)[1:]
    contour = cooks_contour(scene.analysis.line, leverage)
    if (contour < max(high, -low)).any():
        scene.dashed(leverage, contour, label=f"Cook's distance {INFLUENTIAL:g}")
        scene.dashed(leverage, -contour)
    note = "Rows that are far to the right, and far from 0, move the line most."
    return _Caption("Influence", [note], "leverage", "studentized residual")


_DRAW = {
    PlotKind.FIT: _fit,
    PlotKind.RESIDUALS: _residuals,
    PlotKind.QQ: _qq,
    PlotKind.INFLUENCE: _influence,
}


def _lay_out(figure: Figure, axes: Axes, caption: _Caption, width: int) -> None:
    """Stack the title, the notes, the axes and the legend. Text keeps its size at any width."""
    narrow = width < _NARROW
    title = textwrap.wrap(caption.title, (width - 24) // 11)
    notes = [line for note in caption.notes for line in textwrap.wrap(note, (width - 24) // 7)]
    entries, columns = len(axes.get_legend_handles_labels()[0]), max(1, (width - 10) // 170)
    above = 34 + 21 * len(title) + 17 * len(notes)
    below = 62 + 21 * -(-entries // columns)
    inside, left = width * (0.68 if narrow else 0.46), 76 if narrow else 88
    height = above + inside + below
    figure.set_size_inches(width / _PIXELS_AN_INCH, height / _PIXELS_AN_INCH)
    axes.set_position((left / width, below / height, 1 - (left + 22) / width, inside / height))
    write = partial(figure.text, 12 / width)
    for i, line in enumerate(title):
        write(1 - (26 + 21 * i) / height, line, fontsize=12.5, fontweight="bold")
    for i, line in enumerate(notes):
        write(1 - (26 + 21 * len(title) + 17 * i) / height, line, fontsize=9.5, color=_GREY)
    axes.set(xlabel=caption.x_label, ylabel=caption.y_label)
    if entries:
        figure.legend(loc="lower center", ncols=columns, columnspacing=1.2, handlelength=1.5)


@quietly
def draw(
    sample: Sample, options: Options, kind: PlotKind, image_format: ImageFormat, width: int
) -> bytes:
    analysis, image = Analysis.of(sample, options, _LONGEST_NAME), io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # that of a missing glyph would put a name in the log
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        axes.margins(0.04, 0.08)
        for ruler in (axes.xaxis, axes.yaxis):
            ruler.set_major_formatter(formatter := ticker.ScalarFormatter())
            formatter.set_powerlimits((-3, 5))
        caption = _DRAW[kind](_Scene(axes, analysis, sample, width < _NARROW))
        _lay_out(figure, axes, caption, width)
        unset = ("Date", "Creator") if image_format is ImageFormat.SVG else ("Software",)
        figure.savefig(image, format=image_format.value, dpi=130, metadata=dict.fromkeys(unset))
    return image.getvalue()
