"""Plots of a fit. Each is its own Figure: pyplot and its global state are never imported."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from regline.estimation.axis import Axis, TimeUnit
from regline.estimation.core.arithmetic import Array, Flags, Indices, quietly
from regline.estimation.diagnostics.assumptions import Verdict
from regline.estimation.diagnostics.influence import INFLUENTIAL, cooks_contour, normal_scores
from regline.estimation.forecasting.forecast import forecast
from regline.estimation.methods.groups import Group
from regline.estimation.model import Model
from regline.estimation.prediction import bands, new_x
from regline.estimation.sample import Labels
from regline.formats.findings import Analysis
from regline.formats.images import ImageFormat, PlotKind
from regline.formats.text import printable

LONGEST_NAME = 48

_BLUE, _INK, _ORANGE, _GREY = "#3572b0", "#1c2733", "#d9480f", "#66727f"
_DENSITY = LinearSegmentedColormap.from_list("density", ["#9cc0e2", _BLUE])
_PALETTE = matplotlib.colormaps["tab10"]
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
    "axes.formatter.limits": (-3, 5),
    "axes.xmargin": 0.04,
    "axes.ymargin": 0.08,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
}
_EVERY_POINT = 2500
_GRID = 200
_ROWS_MARKED, _ROWS_NUMBERED, _MOST_LEVELS = 200, 6, 10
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
    # A y of dates has its unit in its name alone.
    if unit := axis.unit or next((u for u in TimeUnit if axis.name.endswith(u.suffix)), None):
        days = unit.microseconds / _DAY
        # Within the years 1000 to 9000, and far enough apart for a date to tell them apart.
        if span * days > 1e-5 and low * days > -350_000 and (low + span) * days < 2_500_000:
            fewest, most = (2, 4) if narrow else (3, 8)
            locator = dates.AutoDateLocator(minticks=fewest, maxticks=most)  # type: ignore[no-untyped-call]
            ruler.set_major_locator(locator)
            # The ticks' common date goes in the label, which it would otherwise overprint.
            ruler.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))  # type: ignore[no-untyped-call]
            label = axis.name.removesuffix(unit.suffix)
            if not 0 <= low * days < 1:  # on the first day of 1970, these are clock times
                label += f", from {Axis('', unit).words(low)[:10]} UTC"
            return _Scale(lambda v: v * days, label)
    if 0 < span < 1e-9 * abs(low):  # an axis cannot resolve these, so it counts from the first
        return _Scale(lambda v: v - low, f"{axis.term()} {'−' if low > 0 else '+'} {abs(low):.17g}")
    return _Scale(lambda v: v, axis.term())


class _Caption(NamedTuple):
    title: str
    notes: list[str]
    x_label: str
    y_label: str


@dataclass
class _Scene:
    axes: Axes
    analysis: Analysis
    labels: Labels | None
    groups: Sequence[Group]
    narrow: bool

    def __post_init__(self) -> None:
        self.x = self.analysis.line.regressor.x / self.analysis.sample.x_scale
        self.codes = np.zeros(len(self.x), np.intp)
        """Each row's group."""
        if self.labels:
            self.codes = self.labels.codes[self.analysis.rows.place(np.arange(len(self.x)))]
        self.dashed = partial(self.axes.plot, color=_GREY, linewidth=1, linestyle="--", zorder=3)

    def x_scale(self) -> _Scale:
        return _scale(self.axes, "x", self.analysis.x, self.x, self.narrow)

    def scales(self) -> tuple[_Scale, _Scale]:
        """For x, and for y's plain values."""
        axis = self.analysis.y
        y = _scale(self.axes, "y", axis, self.analysis.line.y, self.narrow)
        return self.x_scale(), _Scale(lambda plain: y.place(axis.measured(plain)), y.label)

    def rows(self, x: _Scale, y: _Scale) -> tuple[Array, Array]:
        return x.place(self.x), y.place(self.analysis.y.plain(self.analysis.line.y))

    def curve(
        self,
        along: Array,
        heights: Sequence[Array],
        key: str | None,
        name: str,
        band_name: str = "",
    ) -> None:
        """A line in its band. A group's line has the group's colour and label."""
        colour: ColorType = _INK
        if self.labels and key is not None:
            colour = _PALETTE(self.labels.keys.index(key) % _PALETTE.N)
            # The space keeps a label that starts with _ in the legend.
            name = f" {printable(key, 15)}" if len(self.groups) <= _PALETTE.N else ""
            band_name = ""
        self.axes.plot(along, heights[0], color=colour, linewidth=1.8, label=name, zorder=3)
        if np.isfinite(heights[1]).any():
            shade = partial(self.axes.fill_between, color=colour, alpha=0.16, linewidth=0)
            shade(along, heights[1], heights[2], label=band_name)

    def _unusual(self, shown: Flags) -> Indices:
        """The rows that a check names: those that matter first, then the most influential."""
        checks = self.analysis.checks
        named, harmful = np.zeros((2, len(self.x)), bool)
        for rows in (*checks.unusual, checks.rows.outlying):
            named[rows] = True
        harmful[checks.unusual.harmful] = True
        rows = np.flatnonzero(named & shown)
        distance = checks.rows.influence.cooks_distance[rows]
        return rows[np.lexsort((-distance, ~harmful[rows]))][:_ROWS_MARKED]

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
            position = self.analysis.rows.place(row)
            axes.annotate(
                f"row {position}",
                (x[row], y[row]),
                (8 * side, 0),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="center",
                color=_ORANGE,
                fontsize=9,
                gid=f"row-{position}",  # by which the page finds it, to give its line instead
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


def _points(axes: Axes, x: Array, y: Array, codes: Indices | None = None) -> None:
    """With codes, each point has its group's colour."""
    if len(x) <= _EVERY_POINT:
        size, alpha = (36, 0.85) if len(x) <= 60 else (16, 0.55)
        colour = _BLUE if codes is None else _PALETTE(codes % _PALETTE.N)
        axes.scatter(x, y, s=size, color=colour, alpha=alpha, linewidths=0, zorder=2)
        return
    # One real point for each occupied cell, darker where it stands for more. Unlike a random
    # subsample, this cannot lose an outlier.
    cells = _cells(x, axes.get_xscale()) * (_GRID + 1) + _cells(y, axes.get_yscale())
    counts, member = np.bincount(cells), np.empty((_GRID + 1) ** 2, np.intp)
    member[cells] = np.arange(len(x))
    occupied = counts.argsort(kind="stable")[np.count_nonzero(counts == 0) :]
    rows, shade = member[occupied], np.log(counts[occupied])
    density = shade / max(shade[-1], 1)
    colour = _DENSITY(density) if codes is None else _PALETTE(codes[rows] % _PALETTE.N, 0.3)
    axes.scatter(x[rows], y[rows], s=12, color=colour, linewidths=0, rasterized=True, zorder=2)


def _findings(analysis: Analysis) -> list[str]:
    form = analysis.checks.diagnosis.assumptions.zero_conditional_mean.verdict
    notes = []
    if analysis.shows_unequal_variance() and not analysis.fit.model.scatter:
        notes.append(
            "Unequal variance shows: limits for a new value are too narrow where the scatter "
            "is wide."
        )
    if form is Verdict.SUSPECT:
        notes.append("Lack of fit: the residuals follow a curve.")
    elif form is Verdict.UNCLEAR:
        notes.append("Possible lack of fit: the residuals may follow a curve.")
    return notes


def _line(scene: _Scene, model: Model, x: _Scale, y: _Scale, key: str | None = None) -> Array:
    """Draw a fitted line over its own range of x, which is returned."""
    grid = np.linspace(model.x_min if model.x_min < model.x_max else 0, model.x_max, 120)
    band, along = bands(model, grid, 0.0, None, model.confidence), x.place(grid)
    heights = [y.place(each) for each in (band.predicted, band.ci_lower, band.ci_upper)]
    scene.curve(along, heights, key, "fit", f"{scene.analysis.level} for the mean")
    lower, upper = band.pi_lower, band.pi_upper
    if key is None and lower is not None and upper is not None and np.isfinite(lower).any():
        scene.dashed(along, y.place(lower), label=f"{scene.analysis.level} for a new value")
        scene.dashed(along, y.place(upper))
    return grid


def _groups(scene: _Scene) -> _Caption:
    x, y = scene.scales()
    _points(scene.axes, *scene.rows(x, y), scene.codes)
    for group in scene.groups:
        if group.fit:
            _line(scene, group.fit.model, x, y, group.key)
    note = f"Each band is a {scene.analysis.level} interval for the mean."
    return _Caption(f"A line for each of {len(scene.groups)} groups", [note], x.label, y.label)


def _forecast(scene: _Scene) -> _Caption:
    """It runs to the last of `at`, and at least half as long as the readings did."""
    analysis, options, (x, y) = scene.analysis, scene.analysis.options, scene.scales()
    asked = new_x(analysis.x, options.at, options.at_times, ("at", "at_times"))[0]
    start = min(scene.x[scene.codes == code].max() for code in np.unique(scene.codes))
    grid = np.linspace(start, asked.max(initial=scene.x.max() + np.ptp(scene.x) / 2), 120)
    _points(scene.axes, *scene.rows(x, y), scene.codes)
    found = forecast(analysis.sample, scene.labels, at=grid, confidence=options.confidence)
    for series in found.series:
        if ahead := series.forecast:
            heights = [y.place(each) for each in (ahead.predicted, ahead.lower, ahead.upper)]
            scene.curve(x.place(grid), heights, series.key, "forecast")
    for value in np.asarray(() if options.at_y is None else options.at_y, float)[:_MOST_LEVELS]:
        scene.dashed(x.place(np.array([scene.x.min(), grid[-1]])), y.place(np.full(2, value)))
    note = f"Each band is a {analysis.level} interval for a new reading."
    return _Caption(f"Forecast of {analysis.y.name}", [note], x.label, y.label)


def _fit(scene: _Scene) -> _Caption:
    if scene.groups:
        return _groups(scene)
    analysis, (x, y) = scene.analysis, scene.scales()
    fit, resistant = analysis.fit, analysis.checks.resistant
    scene.scatter(*scene.rows(x, y))
    grid = _line(scene, fit.model, x, y)
    if resistant and analysis.has_outliers:
        heights = y.place(analysis.y.plain(resistant.height(grid * analysis.sample.x_scale)))
        scene.axes.plot(x.place(grid), heights, _ORANGE, label="resistant line", scaley=False)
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
    if len(rows.pivotal):
        axes.axvline(1, color=_ORANGE, linewidth=1.4, label="a row has leverage 1")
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
    PlotKind.FORECAST: _forecast,
}


def _lay_out(figure: Figure, axes: Axes, caption: _Caption, width: int) -> None:
    """Stack the title, the notes, the axes and the legend. Text keeps its size at any width."""
    narrow = width < _NARROW
    title = textwrap.wrap(caption.title, (width - 24) // 11)
    notes = [*textwrap.wrap(note, (width - 24) // 7) for note in caption.notes]
    entries, columns = len(axes.get_legend_handles_labels()[0]), max(1, (width - 10) // 170)
    above = 34 + 21 * len(title) + 17 * len(notes)
    x_label = textwrap.wrap(caption.x_label, (width - 60) // 7)
    below = 46 + 16 * len(x_label) + 21 * math.ceil(entries / columns)
    inside = width * (0.68 if narrow else 0.46)
    y_label = textwrap.wrap(caption.y_label, int(inside / 7))
    left = (60 if narrow else 72) + 16 * len(y_label)
    height = above + inside + below
    figure.set_size_inches(width / _PIXELS_AN_INCH, height / _PIXELS_AN_INCH)
    axes.set_position((left / width, below / height, 1 - (left + 22) / width, inside / height))
    write = partial(figure.text, 12 / width)
    for i, line in enumerate(title):
        write(1 - (26 + 21 * i) / height, line, fontsize=12.5, fontweight="bold")
    for i, line in enumerate(notes):
        write(1 - (26 + 21 * len(title) + 17 * i) / height, line, fontsize=9.5, color=_GREY)
    axes.set(xlabel="\n".join(x_label), ylabel="\n".join(y_label))
    if entries:
        figure.legend(loc="lower center", ncols=columns, columnspacing=1.2, handlelength=1.5)


@quietly
def draw(
    analysis: Analysis,
    kind: PlotKind,
    image_format: ImageFormat,
    width: int,
    labels: Labels | None = None,
    groups: Sequence[Group] = (),
) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # that of a missing glyph would put a name in the log
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        caption = _DRAW[kind](_Scene(axes, analysis, labels, groups, width < _NARROW))
        _lay_out(figure, axes, caption, width)
        unset = ("Date", "Creator") if image_format is ImageFormat.SVG else ("Software",)
        figure.savefig(image, format=image_format.value, dpi=130, metadata=dict.fromkeys(unset))
    return image.getvalue()
