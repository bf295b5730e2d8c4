"""A row that sums up others must never become a data point. Its label or its numbers show it."""

import re
from collections import deque
from collections.abc import Iterable

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Array, Flags, Q
from regline.formats.tables import looks
from regline.formats.tables.column import MISSING, Fault
from regline.formats.tables.layout import Layout
from regline.formats.text import printable

_TOTAL = (
    r"(?:grand |sub-? ?|sous-)?tota(?:ls?|le|al|ux)"
    r"|sum|(?:zwischen)?summe|somme|suma|gesamt\w*|insgesamt|итого|合计|合計"
)
_TOTAL_STEM = "(?i)tota|sum|somme|gesamt|итого|合计|合計"
_TOTAL_WORD = rf"(?i)(?:^|[\s(*])(?:{_TOTAL})(?:$|[\s:.)*])"
_TOTAL_LABEL = rf"(?i)^\W*(?:{_TOTAL})(?: général| general)?\W*(?:\(.*\))?\W*$"
_STATISTIC = re.compile(
    r"\W*(?:(?:\w+ )?(?:average|avg|mean|median)|mittelwert|durchschnitt|ø|moyenne|promedio|overall"
    r"|st(?:d|andard)?\W*(?:dev|err)\w*(?:\.[sp])?|std|variance|minimum|maximum|count|ergebnis"
    r"|slope|intercept|correlation|%? ?rsd|(?:sources?|notes?):.*)\W*(?:\(.*\))?",
    re.IGNORECASE,
)
_NAME_OR_STATISTIC = re.compile(r"(?:min|max|all|n|s\.?d|s\.?e|sem|cv|var|range)\W*", re.IGNORECASE)
_LAST_ROWS, _MOST_KNOWN, _MOST_SUMMED = 12, 1000, 200_000
_LONGEST_RUN, _TOTALS_BACK = 5000, 20
_NEAR, _UNLIKELY = 0.05, 0.15


def _fault(rows: list[int], sign: str) -> list[Fault]:
    cause = f"looks like a totals row or a footer, not an observation: {sign}"
    return [Fault(np.array(sorted(rows)), cause, may_be_data=True)] if rows else []


def _labelled(rows: list[int], labels: pl.Series) -> list[Fault]:
    label = labels[min(rows)].strip() if rows else ""
    return _fault(rows, f'it is labelled "{printable(label, 40)}"')


def _has_letters(table: Layout) -> bool:
    """Beyond the E of an exponent. This spares a file of numbers the search for words."""
    start, stop, _ = table.spans[0]
    return bool(np.frombuffer(table.content, np.uint8)[start:stop].max(initial=0) > ord("F"))


def _by_word(labels: pl.Series) -> tuple[list[int], list[int]]:
    """The rows that are labelled as totals, and those whose label only hints at one."""
    # Joined, the labels are searched four times as fast.
    if not any(each.str.join().str.contains(_TOTAL_STEM).item() for each in labels.get_chunks()):
        return [], []
    rows = labels.str.contains(_TOTAL_WORD).arg_true()
    # A word on every row is a category, such as the sex "Total" of an official table.
    if not 0 < len(rows) < max(labels.str.contains(r"\S").sum(), 2):
        return [], []
    found = labels.gather(rows)
    at_an_end = found.is_unique() & rows.is_in([0, len(labels) - 1])
    sure = found.str.contains(_TOTAL_LABEL) | at_an_end
    return rows.filter(sure).to_list(), rows.filter(~sure).to_list()


def _statistics(labels: pl.Series, position: int, y: Array) -> list[int]:
    """The last rows, while they are named as statistics. Max is a name and SD a state, unless
    the other labels are numbered, or its y is the largest above it."""
    last = [(cell or "").strip()[:100] for cell in labels.tail(_LAST_ROWS).to_list()]
    rows, sure = [], False
    for row, label in zip(range(len(y) - 1, 1, -1), reversed(last), strict=False):
        if not label or np.isnan(y[row]):
            continue
        if label[0].isdigit():
            break
        first = [(cell or "").strip() for cell in labels.head(min(row, 3)).to_list()]
        stranger = position == 0 and len(first) > 2 and all(map(looks.is_value, first))
        if _STATISTIC.fullmatch(label) or (stranger and label.isalpha() and label not in MISSING):
            sure = True
        elif _NAME_OR_STATISTIC.fullmatch(label):
            extremes = np.fmin.reduce(y[:row]), np.fmax.reduce(y[:row])
            extreme = label[0] in "Mm" and y[row] in extremes
            sure |= extreme or all(not cell or bool(re.search(r"\d", cell)) for cell in first)
        else:
            break
        if (labels == labels[row]).sum() > 1:  # a category
            return []
        rows.append(row)
    return rows if sure else []


def _last_digit(values: Iterable[float]) -> float:
    """What the last decimal that any of some values shows is worth."""
    shown = (np.format_float_positional(each, trim="-") for each in values)
    return 10.0 ** -max(len(text.partition(".")[2]) for text in shown)


def _addends(value: float, others: Array, marked: bool) -> int:
    """How many rows a value is the sum of; 0 if it is not their sum. The cells of a report are
    rounded after the sum is taken, so a value well above all the others may miss it a little."""
    gap = abs(value - float(others.sum()))
    if not gap <= len(others) ** 0.5 + 1e-9 * abs(value) or value in others:
        return 0
    rounded = marked or abs(value) > 2 * abs(others).max(initial=0)
    slack = _last_digit([value, *others[:10]]) * (len(others) ** 0.5 if rounded else 0.51)
    slack = max(slack, 0.51 * _last_digit([value]) * rounded)  # a total may show fewer decimals
    return int(np.count_nonzero(others)) if gap <= max(slack, 1e-9 * abs(value)) else 0


def _is_explained(y_value: float, x: Array, y: Array) -> bool:
    """Whether y is so nearly in proportion to x that a row with the sum of x would often come
    this near the sum of y."""
    gap = abs(y_value - y.sum()) + _last_digit(y[:10]) / 2
    return bool(gap > _UNLIKELY * np.linalg.norm(y - x * y.sum() / x.sum()))


def _sums_up(values: list[float], others: list[Array], marked: bool) -> bool:
    """A row is a total if it is the sum of more rows than chance explains.

    That takes fewer where both columns agree, or where the row is marked by its label or by the
    lack of one. It takes more in a calibration series, where the one sum explains the other.
    """
    counts = [_addends(*each, marked) for each in zip(values, others, strict=True)]
    if len(counts) > 1 and min(counts):
        x, y = others
        series = (np.diff(x) >= 0).all() and _is_explained(values[1], x, y)
        return min(counts) > (1 if marked else 6 if series else 3)
    fewest, times = (4, 1) if marked else (8, 2.5)
    return any(
        count >= fewest and abs(value) > times * abs(column).max()
        for count, value, column in zip(counts, values, others, strict=True)
    )


def _is_near(value: Q, total: Q) -> bool | Flags:
    return abs(value - total) < _NEAR * abs(value)


def _may_have_subtotals(x: Array, y: Array) -> bool:
    """A quick test that most tables fail: an early row is near the sum of all above it."""
    start = np.array([x[:_LONGEST_RUN], y[:_LONGEST_RUN]])
    start[np.isnan(start)] = 0
    near = _is_near(start[:, 2:], start.cumsum(axis=1)[:, 1:-1])
    return bool((x[0] == x[1] and y[0] == y[1]) or np.all(near, axis=0).any())


def _closes(run: slice, x: Array, y: Array) -> bool:
    """Whether the row after a run holds its sums. The total of a single row repeats it."""
    row = run.stop
    if row == run.start + 1:
        return bool(x[row] == x[run.start] and y[row] == y[run.start])
    return all(_addends(each.item(row), each[run], marked=True) > 1 for each in (x, y))


def _subtotals(x: Array, y: Array) -> list[int]:
    """The rows whose x and y both sum up the data since an earlier such row, whatever their label.

    One such row may be chance, and so may several in a calibration series.
    """
    if len(x) < 3 or not _may_have_subtotals(x, y):
        return []
    x, y = np.nan_to_num(x), np.nan_to_num(y)  # copies, in which totals count for nothing
    totals: list[int] = []
    explained: list[bool] = []  # for each total of several rows
    x_sum = y_sum = 0.0
    starts = deque([(0, x_sum, y_sum)], _TOTALS_BACK)
    for row in range(len(x)):
        a, b = x.item(row), y.item(row)
        for start, x_before, y_before in starts:
            near = _is_near(a, x_sum - x_before) and _is_near(b, y_sum - y_before)
            if near and _closes(run := slice(start, row), x, y):
                if row > start + 1:
                    explained.append(_is_explained(b, x[run], y[run]))
                totals.append(row)
                starts.append((row + 1, x_sum, y_sum))
                x[row] = y[row] = 0
                break
        x_sum, y_sum = x_sum + x.item(row), y_sum + y.item(row)
        if row > starts[-1][0] + _LONGEST_RUN or len(totals) > _MOST_KNOWN:
            break
    return totals if len(explained) > 1 and not all(explained) else []


def _subtotals_among(columns: list[Array], known: set[int]) -> set[int]:
    """Those among the other rows. They stand under their groups or, in a pivot table, above."""
    rows = np.arange(len(columns[0]))
    x, y = columns
    if known:
        rows = np.delete(rows, list(known))
        x, y = x[rows], y[rows]
    if below := _subtotals(x, y):
        return set(rows[below].tolist())
    return set(rows[::-1][_subtotals(x[::-1], y[::-1])].tolist())


def _unlabelled(labels: list[pl.Series], count: int) -> set[int]:
    """The rows that are blank or "All" in a column that most rows fill, as in SQL's ROLLUP."""
    blanks = (each.str.contains(r"(?i)^\s*(?:null|none|na|\\N|all\b.*)?\s*$") for each in labels)
    rows = (each.fill_null(True).arg_true() for each in blanks)
    return {*each for each in rows if len(each) <= count / 2}


def _by_sums(columns: list[Array], known: set[int], tested: set[int], marked: set[int]) -> set[int]:
    """Those tested rows that sum up the data above them, from the top or from an earlier total.
    The first row is held against all below it."""
    data = [np.nan_to_num(each) for each in columns]  # copies, in which totals count for nothing
    totals: list[int] = []
    for row in sorted(known | tested, key=lambda row: row or len(data[0])):
        values = [float(each[row]) for each in columns]
        above = [slice(total + 1, row) for total in [-1, *totals[-_TOTALS_BACK:]]]
        spans = above if row else [slice(1, None)]
        sums = (_sums_up(values, [each[span] for each in data], row in marked) for span in spans)
        if row in known or any(sums):
            totals.append(row)
            for each in data:
                each[row] = 0
    return set(totals) - known


def _has_a_sum_at_an_end(values: Array) -> bool:
    """A quick test that most tables fail. Each level of subtotals counts the data once more."""
    rest = whole = float(values.sum() if not np.isnan(values.sum()) else np.nansum(values))
    pairs = [(float(values[0]), whole - float(values[0]))]
    pairs += [(v, rest := rest - v) for v in values[:-4:-1].tolist() if v == v]
    slack = len(values) ** 0.5
    return any(
        abs(v - total / levels) <= min(slack + 1e-6 * abs(v), abs(v) / 2)
        for v, total in pairs
        for levels in (1, 2, 3, 4)
    )


def _summing(columns: list[Array], known: set[int], hinted: set[int], blank: set[int]) -> set[int]:
    """The totals among the marked rows and those at either end. Only the first marked rows are
    tested: where most of those are totals, so are all."""
    count, marked = len(columns[0]), hinted | blank
    ends = {0, *range(count - 3, count)}
    tested = set(sorted(marked)[: max(_MOST_SUMMED // count, 5)])
    found = _by_sums(columns, set(sorted(known)[:_MOST_KNOWN]), tested | ends, marked)
    if not known and found.isdisjoint(hinted | ends) and tested == marked:
        return set()  # a subtotal with no label comes with a grand total
    if 2 * len(found & tested) > max(len(tested), 2):
        return found | marked
    last = max(found & ends, default=0) or count
    return found | {row for row in blank if row > last}  # such as a mean under the total


def find(table: Layout, labels: dict[int, pl.Series], columns: list[Array]) -> list[Fault]:
    """`labels` are columns of text by their positions; `columns`, those of x and y with numbers."""
    faults: list[Fault] = []
    hinted: set[int] = set()
    for each in labels.values() if labels and _has_letters(table) else ():
        sure, hints = _by_word(each)
        faults += _labelled(sure, each)
        hinted.update(hints)
    if not columns or (count := len(columns[0])) < 3:
        return faults
    for position, each in labels.items():
        faults += _labelled(_statistics(each, position, columns[-1]), each)
    known = {*fault.rows.tolist() for fault in faults}
    with np.errstate(all="ignore"):
        summing = _subtotals_among(columns, known) if len(columns) == 2 else set()
        known |= summing
        if known or hinted or any(map(_has_a_sum_at_an_end, columns)):
            summing |= _summing(columns, known, hinted, _unlabelled(list(labels.values()), count))
    return faults + _fault(list(summing), "its numbers sum up other rows")
