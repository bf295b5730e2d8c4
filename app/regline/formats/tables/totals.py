"""A row of totals must never become a data point. Its label or its numbers give it away."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from regline.estimation.core.arithmetic import Array, quietly
from regline.estimation.errors import Refusal
from regline.formats.options import printable, unreadable
from regline.formats.tables.layout import TOTAL, TOTAL_LABEL
from regline.formats.tables.table import Column

_STATISTICS: dict[str, Callable[[Array], Any]] = {
    "average|avg|mean|mittelwert|durchschnitt|moyenne|overall|all|ergebnis": np.mean,
    "median": np.median,
    "min|minimum": np.min,
    "max|maximum": np.max,
}
_WORD = r"(?i)(?:^|[\s(])(?:{})(?:$|[\s:.)])".format
_TOTAL_WORD, _SUMMARY_WORD = _WORD(TOTAL), _WORD("|".join([TOTAL, *_STATISTICS]))
_MOST_TESTED = 8
_SUMS_UP = "its numbers sum up other rows"


def _refusal(column: Column, row: int, sign: str) -> Refusal:
    return unreadable(
        f"line {column.layout.line_of(row)} looks like a totals row, not an observation: {sign}. "
        "Delete the line or, if it is data, rename it or move it among the other rows."
    )


def has_letters(body: bytes) -> bool:
    return bool(np.frombuffer(body, np.uint8).max(initial=0) >= ord("A"))


def labelled_rows(columns: list[Column]) -> dict[int, str]:
    """Refuse a row that is labelled as a total, and give those whose label only hints at one."""
    hints: dict[int, str] = {}
    frame = pl.DataFrame([column.cells for column in columns])
    for column, found in zip(
        columns, frame.select(pl.all().str.contains(_SUMMARY_WORD)), strict=True
    ):
        rows = found.arg_true()
        # A word on every row is a category, such as the sex "Total" of an official table.
        if not 0 < len(rows) < max(len(column.cells), 2):
            continue
        labels = column.cells.gather(rows)
        alone = labels.is_unique()
        at_an_end = (rows == 0) | (rows == len(column.cells) - 1)
        sure = labels.str.contains(TOTAL_LABEL) | (
            labels.str.contains(_TOTAL_WORD) & alone & at_an_end
        )
        if sure.any():
            row = rows.filter(sure)[0]
            raise _refusal(column, row, f'it is labelled "{printable(column.cells[row], 40)}"')
        hints |= zip(rows.filter(alone), labels.filter(alone), strict=True)
    return hints


def _decimals(value: float) -> int:
    return len(np.format_float_positional(value, trim="-").partition(".")[2])


class _Comparison:
    """One column's cell in a suspect row, beside the cells that it may sum up."""

    def __init__(self, value: float, others: Array) -> None:
        self.value, self.others = value, others[others == others]
        decimals = max(map(_decimals, (value, *self.others[:10])))
        self.rounding = max(0.51 * 10.0**-decimals, 1e-9 * abs(value))

    def is_sum(self, *, roughly: bool = False) -> bool:
        """Roughly: as if each cell had been rounded for display after the total was taken."""
        slack = self.rounding * (len(self.others) ** 0.5 if roughly else 1)
        near = abs(self.value - self.others.sum()) <= max(slack, 1e-4 * roughly * abs(self.value))
        return bool(near and np.count_nonzero(self.others) > 1 and self.value not in self.others)

    def is_a(self, statistic: Callable[[Array], Any]) -> bool:
        # A summary may be shown with fewer decimals than the data.
        slack = max(
            self.rounding, min(0.51 * 10.0 ** -_decimals(self.value), abs(self.value) / 100)
        )
        return len(self.others) > 1 and bool(abs(self.value - statistic(self.others)) <= slack)


def _hint_is_borne_out(label: str, pair: list[_Comparison], near_the_end: bool) -> bool:
    if re.search(_TOTAL_WORD, label):
        return any(each.is_sum(roughly=True) for each in pair)
    named = next((f for words, f in _STATISTICS.items() if re.search(_WORD(words), label)), np.mean)
    return all(each.is_sum() or (near_the_end and each.is_a(named)) for each in pair)


def _speaks_for_itself(pair: list[_Comparison], lacks_a_label: bool) -> bool:
    """Whether a row sums up others by more than chance: 3 is also the sum of 1 and 2."""
    count = int(np.count_nonzero(pair[0].others))
    if lacks_a_label:
        return all(each.is_sum(roughly=True) for each in pair) or (
            count > 3 and any(each.is_sum() for each in pair)
        )
    sums = [each.is_sum() for each in pair]
    if sum(sums) == 1 and count > 7:  # a price is averaged where a quantity is summed
        return pair[sums.index(False)].is_a(np.mean)
    return all(sums) and count > 2


def _unlabelled(columns: list[Column], n: int) -> Any:
    """Which rows are blank in a column that most rows fill, as those of SQL's ROLLUP are."""
    unlabelled = np.zeros(n, bool)
    for column in columns:
        blank = column.present().is_null().to_numpy()
        if np.count_nonzero(blank) < n / 2:
            unlabelled |= blank
    return unlabelled


def _suspect_ends(x: Array, y: Array) -> list[int]:
    """Of the first row and the last three with numbers, those that are large enough to be sums.

    This spares an ordinary file the real tests. Subtotals among the other rows count the data
    again, so a total may be a small part of their sum.
    """
    tail = max(len(x) - 100, 0)
    last = tail + np.flatnonzero(~(np.isnan(x[tail:]) & np.isnan(y[tail:])))[-3:]
    suspects = set()
    for values in (x, y):
        whole = values.sum()
        whole = whole if whole == whole else np.nansum(values)
        for row in [0, *last.tolist()] if len(x) > 2 else []:
            above = whole - (np.nansum(values[row:]) if row else values[0])
            if abs(values[row]) >= abs(above) / 5:
                suspects.add(row)
    return sorted(suspects)


@quietly
def refuse_by_numbers(
    labels: list[Column], x: Array, y: Array, hints: dict[int, str], where: Column
) -> None:
    """Refuse a row whose numbers sum up the others. A telling label lowers the bar."""

    def compared(row: int, others: Any) -> list[_Comparison]:
        return [_Comparison(values[row], values[others]) for values in (x, y)]

    plain = np.ones(len(x), bool)
    plain[list(hints)] = False
    hinted = sorted(hints)
    for after, row in list(zip([-1, *hinted], hinted, strict=False))[-_MOST_TESTED:]:
        for others in (slice(after + 1, row), plain):
            if _hint_is_borne_out(hints[row], compared(row, others), plain[row:].sum() < 2):
                raise _refusal(where, row, _SUMS_UP)

    ends = _suspect_ends(x, y)
    unlabelled = _unlabelled(labels, len(x)) if ends else plain
    for row in ends:
        others = np.arange(len(x)) < row if row else np.arange(len(x)) > 0
        for rows in (others, others & ~unlabelled):
            if _speaks_for_itself(compared(row, rows), unlabelled[row]):
                raise _refusal(where, row, _SUMS_UP)
