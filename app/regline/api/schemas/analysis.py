"""All that the page shows of a file, from one reading of it."""

from dataclasses import dataclass, replace
from typing import Self

from regline.api.schemas.files import FitCsvQuery, Width
from regline.api.schemas.samples import options_of
from regline.estimation.core.arithmetic import quietly
from regline.estimation.diagnostics.diagnosis import Diagnosis
from regline.estimation.errors import invalid
from regline.estimation.methods.groups import Group, fit_groups
from regline.estimation.records import Record
from regline.estimation.results import Coefficient, Fit
from regline.estimation.sample import Sample
from regline.formats.findings import Analysis
from regline.formats.images import ImageFormat, PlotKind
from regline.formats.tables.reading import LineRun, Table, line_runs
lazy from regline.formats import plots

_MOST_GROUPS = 100


class AnalysisQuery(FitCsvQuery):
    groups: str | None = None
    """The column of group labels, of which there may be 100."""
    kind: PlotKind | None = None
    """The plot to draw, if any. `fit` and `forecast` have a line for each group."""
    width: Width


@dataclass(frozen=True)
class FileAnalysis(Record):
    """The analysis of a file. It has no per-row lists."""

    finding: str
    """What `fit` says, in a sentence or two."""
    fit: Fit
    """One line through all rows, whatever their group."""
    diagnosis: Diagnosis
    """The checks of that line."""
    groups: list[Group]
    """As from /v1/fit/groups; empty without `groups`."""
    common_slope: Coefficient | None
    """As from /v1/fit/groups; null without `groups`."""
    line_runs: list[LineRun]
    """The file's line for each row, as from /v1/columns/csv."""
    plot: str | None
    """An SVG image; null without `kind`."""

    @classmethod
    @quietly
    def of(cls, table: Table, sample: Sample, query: AnalysisQuery) -> Self:
        options = replace(options_of(query), per_row=False)
        labels = table.groups
        if labels and len(labels.keys) > _MOST_GROUPS:
            raise invalid("groups", f"There are over {_MOST_GROUPS} groups. Use /v1/table/fits.")
        analysis = Analysis.of(sample, options, plots.LONGEST_NAME)
        grouped = fit_groups(sample, labels, options) if labels else None
        groups = grouped.groups if grouped else []
        plot = None
        if query.kind:
            plot = plots.draw(analysis, query.kind, ImageFormat.SVG, query.width, labels, groups)
        return cls(
            finding=analysis.finding(),
            fit=analysis.fit,
            diagnosis=analysis.checks.diagnosis,
            groups=groups,
            common_slope=grouped.common_slope if grouped else None,
            line_runs=line_runs(table.lines),
            plot=plot.decode() if plot else None,
        )
