"""A row that sums up others must never become a data point. Its label or its numbers show it."""

import math
import re
from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Array
from regline.estimation.errors import Refusal
from regline.formats.tables import looks, records, splitting
from regline.formats.tables.cells import Cells
from regline.formats.tables.column import MISSING, TOTAL, TOTAL_LABEL, Lines, lines_without
from regline.formats.tables.layout import Layout
from regline.formats.tables.reading import unreadable
from regline.formats.text import printable

_TOTAL_WORD = rf"(?i)(?:^|[\s(])(?:{TOTAL})(?:$|[\s:.)])"
_TOTAL_STEM = "(?i)tota|sum|somme|gesamt|итого|合计|合計"
_STATISTIC = re.compile(
    r"\W*(?:(?:\w+ )?(?:average|avg|mean|median)|mittelwert|durchschnitt|moyenne|promedio|overall"
    r"|st(?:d|andard)?\W*(?:dev|err)\w*(?:\.[sp])?|std|variance|minimum|maximum|count|ergebnis"
    r"|slope|intercept|correlation|%? ?rsd|(?:sources?|notes?):.*)\W*(?:\(.*\))?",
    re.IGNORECASE,
)
_NAME_OR_STATISTIC = re.compile(r"(?:min|max|all|n|s\.?d|s\.?e|sem|cv|var|range)\W*", re.IGNORECASE)
_MOST_TESTED = 8
_BYTES_SEARCHED = 1 << 20

_Labels = Callable[[int], Cells]


def _refusal(lines: Lines, row: int, sign: str) -> Refusal:
    return unreadable(
        f"line {lines[row]} looks like a totals row or a footer, not an observation: {sign}. Give "
        f"{lines_without(lines, row)} to leave it out, or lines={lines[0]}- if it is data.",
        "lines",
        line=int(lines[row]),
    )


def _labelled(lines: Lines, row: int, label: str) -> Refusal:
    return _refusal(lines, row, f'it is labelled "{printable(label, 40)}"')


def _columns_with_totals(layout: Layout) -> set[int]:
    """The columns in which a word for a total stands, so that only they need be built."""
    start, stop, _ = layout.blocks[0]
    if np.frombuffer(layout.content, np.uint8)[start:stop].max(initial=0) < ord("G"):
        return set()
    first: list[str] = []
    last: list[str] = []
    for body in records.pieces(layout.content, start, stop, _BYTES_SEARCHED):
        if pl.Series([body]).cast(pl.String).str.contains(_TOTAL_STEM).item():
            # Polars would take some first bytes for those of compressed data.
            hits = pl.scan_lines(b"\n" + body).filter(pl.first().str.contains(_TOTAL_STEM))
            lines = (
                hits.filter(pl.first().str.contains(rf"(?i)\b(?:{TOTAL})\b")).collect().to_series()
            )
            first, last = [*first, *lines[:20]][:20], [*last, *lines[-20:]][-20:]
    rows = (records.cells_of(line.encode(), layout.separator) for line in first + last)
    return {
        i for cells in rows for i, cell in enumerate(cells) if re.search(_TOTAL_WORD, cell[:100])
    }


def _refuse_total_labels(labels: Cells, lines: Lines) -> list[int]:
    """Refuse a row that is labelled as a total, and give those whose label only hints at one."""
    rows = np.flatnonzero(labels.matches(_TOTAL_WORD))
    # A word on every row is a category, such as the sex "Total" of an official table.
    if not 0 < len(rows) < max(len(labels), 2):
        return []
    found = pl.concat(each.filter(each.str.contains(_TOTAL_WORD)) for each in labels)
    alone, at_an_end = found.is_unique().to_numpy(), (rows == 0) | (rows == len(labels) - 1)
    if (sure := found.str.contains(TOTAL_LABEL).to_numpy() | (alone & at_an_end)).any():
        row = int(rows[sure.argmax()])
        raise _labelled(lines, row, labels.text(row))
    return [int(row) for row in rows[alone][-_MOST_TESTED:]]


def _is_footer(label: str, position: int, head: list[str], repeats_values: bool) -> bool:
    """Max is a name and SD a state, unless the other labels are numbered or it is a maximum."""
    if _STATISTIC.fullmatch(label):
        return True
    if _NAME_OR_STATISTIC.fullmatch(label):
        extreme = label[:3].lower() in ("min", "max") and repeats_values
        return extreme or all(not cell or re.search(r"\d", cell[:100]) for cell in head)
    wordy = label not in MISSING and not re.search(r"\d", label)
    return position == 0 and wordy and len(head) > 2 and all(map(looks.is_value, head))


def _refuse_footer(
    layout: Layout, split: splitting.Split, position: int, labels: _Labels, y: Array
) -> None:
    """Going up from the last row, while the rows are incomplete or are named as statistics."""
    count, found = len(split.lines), None
    for row, cells in zip(range(count - 1, 1, -1), reversed(split.tail), strict=False):
        label = cells[position][:100] if position < len(cells) else ""
        if math.isnan(y[row]) or not label:
            continue
        if label[0].isdigit():
            break
        head = layout.cells(position, min(row, 3))
        repeats = label[:1] in "Mm" and y[row] in (np.fmin.reduce(y[:row]), np.fmax.reduce(y[:row]))
        if (
            _is_footer(label, position, head, repeats)
            and sum((each == label).sum() for each in labels(position)) == 1
        ):
            found = _labelled(split.lines, row, label)
        elif not _NAME_OR_STATISTIC.fullmatch(label):
            break
    if found:
        raise found


def _addends(value: float, others: Array, marked: bool) -> int:
    """How many rows a value is the sum of, to within its rounding; 0 if it is not their sum."""
    others = others[~np.isnan(others)]
    shown = (np.format_float_positional(each, trim="-") for each in (value, *others[:10]))
    rounding = 0.51 * 10.0 ** -max(len(text.partition(".")[2]) for text in shown)
    # The cells of a report are rounded after the sum is taken, and subtotals count them again.
    slack = max(rounding * (len(others) ** 0.5 if marked else 1), 1e-9 * abs(value))
    levels = (1, 2, 3) if marked else (1,)
    near = any(abs(value - others.sum() / level) <= slack for level in levels)
    return int(np.count_nonzero(others)) if near and value not in others else 0


def _sums_up(columns: list[Array], row: int, others: slice, marked: bool) -> bool:
    """The one rule: a row is a total if it is the sum of more rows than chance explains.

    That takes fewer where both columns agree, or where the row is marked by its label or by the
    lack of one. It takes more in a calibration series, whose y is in proportion to a rising x.
    """
    counts = [_addends(values[row], values[others], marked) for values in columns]
    x, y = columns[0][others], columns[-1][others]
    if marked:
        stands_out = any(
            count > 3 and abs(v[row]) > np.nanmax(abs(v[others]))
            for count, v in zip(counts, columns, strict=True)
        )
        return stands_out or min(counts) > 1 + 2 * (len(columns) == 1)
    if len(columns) > 1 and min(counts):
        series = (np.diff(x) >= 0).all() and (x @ y) ** 2 > 0.99 * (x @ x) * (y @ y)
        return min(counts) > (6 if series else 2)
    return any(
        count > 7 and abs(v[row]) > 2.5 * np.nanmax(abs(v[others]))
        for count, v in zip(counts, columns, strict=True)
    )


def _suspects(columns: list[Array], reach: int) -> set[int]:
    """Of the first row and the last three with numbers, those near enough to a sum to test."""
    suspects = set()
    for values in columns:
        count, whole = len(values), float(values.sum())
        whole = whole if whole == whole else float(np.nansum(values))
        last = [
            (count - i, v) for i, v in enumerate(values[: -reach - 1 : -1].tolist(), 1) if v == v
        ]
        above, sums = whole, [(0, float(values[0]), whole - float(values[0]))]
        for row, value in last[:3]:
            sums.append((row, value, above := above - value))
        for row, value, total in sums:
            nearest = min(abs(value - total), abs(value - total / 2), abs(value - total / 3))
            if nearest <= 0.51 * count**0.5 + 1e-6 * abs(value):
                suspects.add(row)
    return suspects


def _lacks_a_label(cells: list[str], head: list[records.Row], labels: list[int]) -> bool:
    """Whether a row is blank in a column that most rows fill, as those of SQL's ROLLUP are."""
    return any(
        2 * sum(i < len(row.cells) and row.cells[i] not in MISSING for row in head) > len(head)
        for i, cell in enumerate(cells[:20])
        if cell in MISSING and i in labels
    )


def refuse(
    layout: Layout, split: splitting.Split, numeric: Collection[int], columns: list[Array]
) -> None:
    """`columns` are those of x and y that hold numbers; `numeric`, the positions of no labels."""
    lines, count = split.lines, len(split.lines)
    built: dict[int, Cells] = {}

    def labels(position: int) -> Cells:
        if position not in built:
            cells = split.columns.get(position)
            if cells is None:
                cells = splitting.split(layout, [position], lambda *_: None).columns[position]
            built[position] = cells.map(lambda each: each.str.strip_chars())
        return built[position]

    others = [i for i in range(len(layout.header)) if i not in numeric]
    hinted: set[int] = set()
    for position in sorted(_columns_with_totals(layout).intersection(others) if others else [])[:4]:
        hinted.update(_refuse_total_labels(labels(position), lines))
    if count < 3 or not columns:
        return
    for position in others[:4]:
        _refuse_footer(layout, split, position, labels, columns[-1])
    with np.errstate(all="ignore"):
        for after, row in zip([-1, *sorted(hinted)], sorted(hinted), strict=False):
            if any(_sums_up(columns, row, slice(start, row), True) for start in (after + 1, 0)):
                raise _refusal(lines, row, "its numbers sum up other rows")
        for row in sorted(_suspects(columns, len(split.tail))):
            cells = split.tail[row - count] if row else layout.head[0].cells
            marked = _lacks_a_label(cells, layout.head[:20], others)
            if _sums_up(columns, row, slice(row) if row else slice(1, None), marked):
                raise _refusal(lines, row, "its numbers sum up other rows")
