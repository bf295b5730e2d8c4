"""A row of totals must never become a data point. Its label or its numbers give it away."""

import numpy as np

from app.estimation.arithmetic import Array
from app.estimation.records import Refusal
from app.formats.layout import TOTAL, TOTAL_LABEL
from app.formats.options import unreadable
from app.formats.table import Column

_SUMMARY = rf"{TOTAL}|average|avg|mean|overall|all|ergebnis|mittelwert|durchschnitt|moyenne"
_MENTION = rf"(?i)(?:^|[\s(])(?:{_SUMMARY})(?:$|[\s:)])"
_MOST_MENTIONS = 1000


def _refusal(column: Column, row: int, sign: str) -> Refusal:
    return unreadable(
        f"line {column.layout.line_of(row)} looks like a totals row, not an observation: {sign}. "
        "Delete the line or, if it is data, rename it or move it up."
    )


def has_letters(body: bytes) -> bool:
    return bool(np.frombuffer(body, np.uint8).max(initial=0) >= ord("A"))


def labelled_rows(columns: list[Column]) -> list[int]:
    """Refuse a row that is labelled as a total, and give those that only mention such a word."""
    mentions: list[int] = []
    for column in columns:
        found = column.cells.str.contains(_MENTION)
        # A word on every row is a category, such as the sex "Total" of an official table.
        if found.any() and found.sum() < max(len(found), 2):
            rows = found.arg_true()
            if len(labels := rows.filter(column.cells.gather(rows).str.contains(TOTAL_LABEL))):
                raise _refusal(
                    column, labels[0], f'it is labelled "{column.cells[labels[0]].strip()[:40]}"'
                )
            mentions += rows[-_MOST_MENTIONS:].to_list()
    return sorted(set(mentions))[-_MOST_MENTIONS:]


def _agrees(value: float, computed: float) -> bool:
    """Whether a cell is what was computed, to the digits that a spreadsheet showed."""
    decimals = len(np.format_float_positional(value).partition(".")[2])
    return bool(abs(value - computed) <= max(0.51 * 10.0**-decimals, 1e-9 * abs(value)))


def _is_sum(value: float, above: Array) -> bool:
    computed = np.nansum(above)
    # Each cell above may have been rounded too, after the total was taken.
    near = _agrees(value, computed) or abs(value - computed) <= 1e-4 * abs(value)
    return bool(near and np.count_nonzero(above) > 1 and value not in above)


def _is_mean(value: float, above: Array) -> bool:
    return _agrees(value, np.nansum(above) / np.count_nonzero(above == above))


def _lacks_a_label(columns: list[Column]) -> bool:
    """Whether the last row alone leaves a cell empty."""
    blanks = (column.cells.str.strip_chars().fill_null("") == "" for column in columns)
    return any(blank[-1] and blank.sum() == 1 for blank in blanks)


@np.errstate(all="ignore")
def refuse_by_numbers(columns: list[Column], x: Array, y: Array, mentions: list[int]) -> None:
    """Refuse a row whose numbers sum up the rows above it. A telling label lowers the bar."""
    for start, row in zip([0, *(row + 1 for row in mentions)], mentions, strict=False):
        for first in {start, 0} if row == mentions[-1] else {start}:
            pairs = [(values[row], values[first:row]) for values in (x, y)]
            means = all(_is_mean(*pair) for pair in pairs) and row == mentions[-1]
            if row - first > 1 and (means or any(_is_sum(*pair) for pair in pairs)):
                raise _refusal(columns[0], row, "it sums up the rows above it")
    if len(x) > 2 and _last_row_sums_up(columns, x, y):
        raise _refusal(columns[0], len(x) - 1, "it sums up the rows above it")


def _last_row_sums_up(columns: list[Column], x: Array, y: Array) -> bool:
    pairs = [(values[-1], values[:-1]) for values in (x, y)]
    sums = [_is_sum(*pair) for pair in pairs]
    if not any(sums):
        return False
    both = all(is_sum or _is_mean(*pair) for is_sum, pair in zip(sums, pairs, strict=True))
    # In 1, 2, 3 the last is the sum of the others by chance.
    return bool(both and np.count_nonzero(x[:-1]) > 2) or _lacks_a_label(columns)
