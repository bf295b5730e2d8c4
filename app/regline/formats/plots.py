"""Plots of a fit. Each is its own Figure: pyplot and its global state are never imported."""

import io
import warnings
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from regline.estimation.core.arithmetic import Array, quietly
from regline.estimation.core.checks import checked_line
from regline.estimation.core.inference import Options, equation
from regline.estimation.core.line import Line
from regline.estimation.diagnostics.influence import (
    INFLUENTIAL,
    RowChecks,
    cooks_contour,
    normal_scores,
)
from regline.estimation.methods.fit import fit as fit_line
from regline.estimation.methods.fit import scaled_residuals
from regline.estimation.methods.prediction import predict
from regline.estimation.results import Fit
from regline.estimation.sample import Sample
from regline.formats.options import ImageFormat, PlotKind, printable

_BLUE, _INK, _ORANGE, _GREY = "#3572b0", "#1c2733", "#d9480f", "#66727f"
_DENSITY = LinearSegmentedColormap.from_list("density", ["#9cc0e2", _BLUE])
_STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs is a name
    "svg.fonttype": "none",
    "svg.hashsalt": "regline",  # the same request gives the same bytes
    "font.size": 11,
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


@dataclass
class _Scene:
    axes: Axes
    fit: Fit
    sample: Sample
    line: Line
    rows: RowChecks
    x_name: str
    y_name: str

    def scatter(self, x: Array, y: Array) -> None:
        """The rows, with the unusual ones ringed and the most unusual numbered."""
        shown = np.isfinite(x) & np.isfinite(y)
        _points(self.axes, x[shown], y[shown])
        unusual = self.rows.unusual()
        marked = unusual[shown[unusual]][:_ROWS_MARKED]
        if len(marked):
            ring: Any = {"s": 90, "facecolors": "none", "edgecolors": _ORANGE, "linewidths": 1.4}
            self.axes.scatter(
                x[marked], y[marked], label="outlying or influential", zorder=4, **ring
            )
        for row in marked[:_ROWS_NUMBERED]:
            place: Any = {"xytext": (0, 8), "textcoords": "offset points", "ha": "center"}
            label = f"row {self.sample.positions(row)}"
            self.axes.annotate(label, (x[row], y[row]), color=_ORANGE, fontsize=9, **place)
        if not shown.any():
            message = "These residuals leave the plot undefined."
            self.axes.text(0.5, 0.5, message, ha="center", transform=self.axes.transAxes)

    def label(self, title: str, subtitle: str, x_label: str, y_label: str) -> None:
        figure = self.axes.figure
        figure.text(0.02, 0.945, title, fontsize=min(14, 880 / len(title)), fontweight="bold")
        figure.text(0.02, 0.9, subtitle, color=_GREY, fontsize=10)
        self.axes.set(xlabel=x_label, ylabel=y_label)


def _cells(values: Array) -> Any:
    return ((values - values.min()) * (_GRID / (np.ptp(values) or 1))).astype(np.intp)


def _points(axes: Axes, x: Array, y: Array) -> None:
    if len(x) <= _EVERY_POINT:
        size, alpha = (36, 0.85) if len(x) <= 60 else (16, 0.55)
        axes.scatter(x, y, s=size, color=_BLUE, alpha=alpha, linewidths=0, zorder=2)
        return
    # One real point for each occupied cell, darker where it stands for more. Unlike a random
    # subsample, this cannot lose an outlier.
    cell = _cells(x) * (_GRID + 1) + _cells(y)
    counts = np.bincount(cell)
    member = np.empty(len(counts), np.intp)
    member[cell] = np.arange(len(cell))
    occupied = np.flatnonzero(counts)
    occupied = occupied[counts[occupied].argsort()]
    rows, shade = member[occupied], np.log(counts[occupied])
    style: Any = {"s": 12, "linewidths": 0, "rasterized": True, "zorder": 2}
    axes.scatter(x[rows], y[rows], c=shade, cmap=_DENSITY, vmin=0, vmax=max(shade[-1], 1), **style)


def _origin(values: Array, name: str) -> tuple[float, str]:
    """An axis cannot resolve timestamps microseconds apart, so it counts from the first."""
    low = values.min()
    if 0 < np.ptp(values) < 1e-9 * abs(low):
        return low, f"{name} {'−' if low > 0 else '+'} {abs(low):.17g}"
    return 0.0, name


def _fit(scene: _Scene) -> None:
    fit, line, axes = scene.fit, scene.line, scene.axes
    (x0, x_label), (y0, y_label) = _origin(line.x, scene.x_name), _origin(line.y, scene.y_name)
    grid = np.linspace(line.x_min if line.x_min < line.x_max else 0, line.x_max, 120)
    band: Any = predict(fit.model, grid)
    level = f"{100 * fit.inference.confidence:.10g}%"
    scene.scatter(line.x - x0, line.y - y0)
    axes.plot(grid - x0, band.predicted - y0, color=_INK, linewidth=1.8, label="fit", zorder=3)
    if np.isfinite(band.std_error).any():
        limits = band.ci_lower - y0, band.ci_upper - y0
        label = f"{level} for the mean"
        axes.fill_between(grid - x0, *limits, color=_INK, alpha=0.16, linewidth=0, label=label)
        if band.pi_lower is not None:
            dashed: Any = {"color": _GREY, "linewidth": 1, "linestyle": "--", "zorder": 3}
            axes.plot(grid - x0, band.pi_lower - y0, label=f"{level} for a new value", **dashed)
            axes.plot(grid - x0, band.pi_upper - y0, **dashed)
    figures = {"R²": fit.statistics.r_squared, "SER": fit.statistics.ser}
    known = [f"{name} = {value:.3g}" for name, value in figures.items() if value == value]
    title = equation(fit.coefficients, scene.x_name, scene.y_name)
    scene.label(title, " · ".join([f"n = {fit.n:,}", *known]), x_label, y_label)


def _residuals(scene: _Scene) -> None:
    line = scene.line
    x0, x_label = _origin(line.x, scene.x_name)
    scene.scatter(line.x - x0, scaled_residuals(line))
    scene.axes.axhline(0, color=_INK, linewidth=1.2, zorder=3)
    subtitle = "A curve suggests the wrong form; a funnel, unequal variance."
    y_label = "residual" if line.weights is None else "residual × √weight"
    scene.label(f"Residuals of {scene.y_name}", subtitle, x_label, y_label)


def _qq(scene: _Scene) -> None:
    studentized = scene.rows.studentized
    scene.scatter(normal_scores(studentized), studentized)
    scene.axes.axline((0, 0), slope=1, color=_INK, linewidth=1.2, zorder=3)
    subtitle = "Normal errors lie along the line; heavy tails bend away at its ends."
    scene.label("Normal Q-Q plot", subtitle, "normal quantile", "studentized residual")


def _influence(scene: _Scene) -> None:
    influence: Any = scene.rows.influence
    axes = scene.axes
    scene.scatter(influence.leverage, influence.studentized_residuals)
    axes.axhline(0, color=_INK, linewidth=1.2, zorder=3)
    for row in scene.rows.pivotal:
        label = f"row {scene.sample.positions(row)} has leverage 1"
        axes.axvline(1, color=_ORANGE, linewidth=1.4, label=label)
    right = axes.get_xlim()[1]
    low, high = axes.get_ylim()
    axes.set(xlim=(0, right), ylim=(low, high))
    leverage = np.linspace(0, min(right, 1), 200)[1:]
    contour = cooks_contour(scene.line, leverage)
    if (contour < max(high, -low)).any():
        dashed: Any = {"color": _GREY, "linewidth": 1, "linestyle": "--"}
        axes.plot(leverage, contour, label=f"Cook's distance {INFLUENTIAL:g}", **dashed)
        axes.plot(leverage, -contour, **dashed)
    subtitle = "Rows that are far to the right, and far from 0, move the line most."
    scene.label("Influence", subtitle, "leverage", "studentized residual")


_DRAW = {
    PlotKind.FIT: _fit,
    PlotKind.RESIDUALS: _residuals,
    PlotKind.QQ: _qq,
    PlotKind.INFLUENCE: _influence,
}


@quietly
def draw(sample: Sample, options: Options, kind: PlotKind, image_format: ImageFormat) -> bytes:
    fit = fit_line(sample, replace(options, per_row=False))
    names = (printable(name, _LONGEST_NAME) for name in (sample.x_name, sample.y_name))
    line = checked_line(sample, options.intercept)
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that of a missing glyph would put a name in the log
        figure = Figure(figsize=(8, 5.2))
        axes = figure.add_axes((0.115, 0.185, 0.84, 0.665))
        axes.margins(0.04, 0.08)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(formatter := ScalarFormatter())
            formatter.set_powerlimits((-3, 5))
        _DRAW[kind](_Scene(axes, fit, sample, line, RowChecks(line), *names))
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="lower center", ncols=4, columnspacing=1.4, handlelength=1.6)
        else:
            axes.set_position((0.115, 0.12, 0.84, 0.73))
        metadata = (
            {"Date": None, "Creator": None}
            if image_format is ImageFormat.SVG
            else {"Software": None}
        )
        figure.savefig(image, format=image_format.value, dpi=130, metadata=metadata)
    return image.getvalue()
