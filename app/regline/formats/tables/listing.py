"""The columns of a file and its first rows, for a caller who has yet to choose among them."""

from collections import Counter

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Indices
from regline.estimation.errors import Refusal
from regline.formats.tables import binary, dates, labels, layout, looks, splitting
from regline.formats.tables.column import MISSING, SAMPLE, Column
from regline.formats.tables.reading import (
    PREVIEW_ROWS,
    Allow,
    ColumnKind,
    CsvColumns,
    PreviewRow,
    Reading,
    line_runs,
)
from regline.formats.text import printable

_MOST_LABELS, _MOST_COUNTED, _ROWS_SEEN = 100, 6, 300


def _kind(cells: list[str] | pl.Series, date_format: str | None) -> ColumnKind:
    """That of some text. A column that is missing so far may have numbers further down."""
    sample = [cell for cell in cells[:_ROWS_SEEN] if cell and cell not in MISSING][:SAMPLE]
    if not dates.are_times(sample, date_format):
        return looks.usual_kind(sample) or ColumnKind.NUMBER
    try:
        return dates.read(Column("", pl.Series(cells)), date_format, "x").kind
    except Refusal:
        return ColumnKind.DATE


def _to_build(heads: list[list[str]], kinds: list[ColumnKind]) -> list[int]:
    """The columns whose start does not tell enough: those whose labels or whole numbers repeat,
    and clock times, which may turn out to be durations."""

    def repeats(i: int) -> bool:
        cells = list(filter(None, heads[i]))
        if kinds[i] is ColumnKind.LABEL:
            return len(set(cells)) < min(len(cells), _MOST_LABELS + 1)
        return all(map(str.isdecimal, cells)) and 0 < len(set(cells)) <= min(len(cells) / 2, 12)

    groups = sorted(filter(repeats, range(len(kinds))), key=lambda i: kinds[i] != ColumnKind.LABEL)
    clocks = [i for i, kind in enumerate(kinds) if kind is ColumnKind.CLOCK_TIME]
    return groups[:_MOST_COUNTED] + clocks[:2]


def _listing(
    names: list[str],
    heads: list[list[str]],
    kinds: list[ColumnKind],
    built: dict[int, pl.Series],
    lines: Indices,
    header_line: int | None,
) -> CsvColumns:
    distinct: list[int | None] = [None] * len(names)
    for i, cells in built.items():
        if kinds[i] is not ColumnKind.CLOCK_TIME:
            keys = labels.as_text(cells.unique()).str.strip_chars()
            count = keys.filter(keys != "").n_unique()
            distinct[i] = count if count <= _MOST_LABELS else None
        elif cells.dtype == pl.String and _kind(cells, None) is ColumnKind.DURATION:
            kinds[i] = ColumnKind.DURATION
    named = list(zip(names, kinds, strict=True))
    rows = zip(lines[:PREVIEW_ROWS].tolist(), *heads, strict=False)
    return CsvColumns(
        names=names,
        kinds=kinds,
        distinct=distinct,
        numeric=[name for name, kind in named if kind not in (ColumnKind.LABEL, ColumnKind.OTHER)],
        dates=[name for name, kind in named if kind in (ColumnKind.DATE, ColumnKind.CLOCK_TIME)],
        header_line=header_line,
        preview=[PreviewRow(line, [printable(c, 60) for c in cells]) for line, *cells in rows],
        line_runs=line_runs(lines),
    )


def of_text(content: bytes, reading: Reading, allow: Allow) -> CsvColumns:
    table = layout.find(content, reading, _ROWS_SEEN)
    header, uses = table.header, Counter(table.header)
    shown = [i for i, name in enumerate(header) if name or any(table.cells(i, _ROWS_SEEN))]
    names = [header[i] if header[i] and uses[header[i]] == 1 else f"column_{i + 1}" for i in shown]
    heads = [table.cells(i, _ROWS_SEEN) for i in shown]
    kinds = [_kind(cells, reading.given_date_format) for cells in heads]
    wanted = _to_build(heads, kinds)
    split = splitting.split(table, [shown[i] for i in wanted], [], allow)
    built = {i: split.columns[shown[i]] for i in wanted}
    return _listing(names, heads, kinds, built, split.lines, table.header_line)


def of_typed(file: binary.File, reading: Reading) -> CsvColumns:
    start = file.columns([name for name in file.names if name not in file.unusable], _ROWS_SEEN)
    heads, kinds = [], []
    for name in file.names:
        heads.append(binary.shown(start[name]) if name in start else ["…"] * PREVIEW_ROWS)
        kind = binary.kind(start[name].dtype) if name in start else ColumnKind.OTHER
        kinds.append(kind or _kind(heads[-1], reading.given_date_format))
    built = {i: file.columns([file.names[i]])[file.names[i]] for i in _to_build(heads, kinds)}
    lines = np.arange(1, min(file.description.rows, PREVIEW_ROWS) + 1)
    return _listing(file.names, heads, kinds, built, lines, None)
