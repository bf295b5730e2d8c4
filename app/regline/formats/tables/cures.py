"""The refusal of rows that are at fault, with the cures that leave out those and no others.

Nothing in the lines that a caller gives is taken for a note or a total. So a cure that gives
lines leaves out every row at fault and every note at once, and not only the first.
"""

import re
import sys
from collections.abc import Iterable

import numpy as np

from regline.estimation.core.arithmetic import Indices
from regline.estimation.errors import Cure, Refusal
from regline.formats.tables import layout
from regline.formats.tables.column import Fault, place
from regline.formats.tables.delimited import Text
from regline.formats.tables.reading import LONGEST_LINES, curable, unreadable


def _rows(faults: Iterable[Fault]) -> Indices:
    return np.unique(np.concatenate([np.empty(0, np.intp), *(fault.rows for fault in faults)]))


def _named(lines: Indices) -> str:
    if len(lines) == 1:
        return f"line {lines[0]}"
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"lines {', '.join(map(str, lines[:5]))}{more}"


def _without(text: Text, rows: Indices, label: str) -> list[Cure]:
    """The cure that reads all rows but some; none where too few are left, or `lines` too long."""
    table, lines = text.layout, text.split.lines
    kept, stop = np.delete(lines, rows), table.spans[-1].stop
    ends = [each.stop for each in table.given]
    if not table.given and table.content[stop:].strip():  # a footer
        ends = [table.content.count(b"\n", 0, stop) + 1]
    # Each run of kept rows ends above the next line that is left out.
    stops = np.sort(np.append(lines[rows], [*text.split.notes, *ends, sys.maxsize]))
    runs, firsts = np.unique(np.searchsorted(stops, kept), return_index=True)
    value = ",".join(
        f"{first}-" if stop == sys.maxsize else f"{first}-{stop - 1}"
        for first, stop in zip(kept[firsts][:LONGEST_LINES], stops[runs], strict=False)
    )
    if len(kept) < 2 or len(value) > LONGEST_LINES:
        return []
    # Lines that start further down might be given another header.
    header = {"header": str(table.header_line or "none")} if kept[0] > lines[0] else {}
    return [Cure(label, {"lines": value} | header)]


def _of_rows(text: Text, fault: Fault, faults: list[Fault]) -> list[Cure]:
    lines, rows = text.split.lines, _rows(faults)
    sure = _rows(each for each in faults if not each.may_be_data)
    cures = _without(text, rows, f"Leave out {_named(lines[rows])}")
    if len(sure) > len(lines) / 2:  # it is not the rows that are wrong
        cures = []
    if fault.may_be_data and fault.rows[0] not in sure:
        keep = _without(text, sure, f"Keep {_named(lines[np.setdiff1d(rows, sure)])}")
        return cures + keep if cures else []  # alone, it would pass for the likeliest reading
    # A cell with a digit in it is likelier a slip than a marker.
    slip = any(re.search(r"\d[^|]*$", cure.query["missing_values"]) for cure in fault.cures)
    return [*cures, *fault.cures] if slip else [*fault.cures, *cures]


def refusal(faults: list[Fault], text: Text | None) -> Refusal:
    fault = min(faults, key=lambda each: (each.rows[0], not each.may_be_data))
    row = int(fault.rows[0])
    where, line = place(fault.column, text.split.lines if text else None, row)
    cause = f"{where}: {fault.cause}." if fault.column else f"{where} {fault.cause}."
    if not text or not line:
        return curable(cause, line, *fault.cures)
    lines, cures = text.split.lines, _of_rows(text, fault, faults)
    if not fault.may_be_data and (found := layout.table_below(text.layout, line)):
        start, below = found
        cause += f" Another table seems to start at line {start}."
        titled = row > 1 and not text.columns["y"].text(row - 1)
        rest = np.union1d(np.arange(row - titled, len(lines)), _rows(faults))
        above = _without(text, rest, f"Read only the table above line {line}")
        tables = [below, *above] if 2 * row < len(lines) else [*above, below]
        cures = [cure for cure in cures if "lines" in cure.query]
        # Words right under a row, with no gap or title, are likelier a remark than a header.
        remark = text.layout.header_line and not titled and start == line == lines[row - 1] + 1
        cures = cures + tables if remark else tables + cures
    if cures:
        return curable(cause, line, *cures)
    advice = "Correct it or, if this is not the table, give separator, header or lines."
    return unreadable(f"{cause} {advice}", "separator", "header", "lines", line=line)
