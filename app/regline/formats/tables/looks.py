"""What a row of a text file looks like: data, names, units or a note."""

import re
from itertools import pairwise

from regline.formats.tables.column import MISSING
from regline.formats.tables.numbers import is_number
from regline.formats.tables.records import Row
from regline.formats.tables.strptime import MONTH

_DATE = re.compile(
    r"\d{1,4}(?:[-/:]|\. ?\d\d?\.)[\d\s.,:/tz+-]*(?:[ap]m|utc|gmt)?|\d{4}[-/: ]?[qwm]\d[-\d]*"
    rf"|q\d[-/ ]?\d{{4}}|(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}\W{{0,2}})?{MONTH}\W{{0,2}}\d.*"
    rf"|\d{{4}}\W?{MONTH}",
    re.IGNORECASE,
)
_NOTE = re.compile(r"#(?![Nn]/?[Aa]\b|[A-Z/0]{3,}[!?])")  # not #N/A or #DIV/0!
_FAULTY_VALUE = re.compile(
    r"[<>≤≥~]|#[A-Z/0]{3,}[!?]|[-+]?\d(?!\d*(?:[sdn]$|st\b|[nr]d\b|th\b)|/|0\^|000)|-?inf$", re.I
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/°%^µ²³$€£].*|\d+[sdn]|units?|UTC|TS|RN|Avg|Smp|deg\w*|sec|min|days?|years?"
    r"|pp[mbt]|[mkMGhnuc]?(?:[smgVAWNJKLl]|Pa|Hz|mol|bar|Wh|Ohm)|h|C|F|dB|rpm|ft|lbs?|AU|-|"
)
_RULE = re.compile(r"[-=_+:| ]{4,}")
_DIGIT = re.compile(r"\d")
_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_EXAMINED = 24


def is_date(cell: str) -> bool:
    return len(cell) < 65 and bool(_DATE.fullmatch(cell))


def is_value(cell: str) -> bool:
    return is_number(cell.rstrip("*#")) or is_date(cell)


def filled(cells: list[str]) -> list[str]:
    """The cells that are not empty; of a wide row, those at either end."""
    found = list(filter(None, cells))
    return found if len(found) <= 2 * _EXAMINED else found[:_EXAMINED] + found[-_EXAMINED:]


def width(cells: list[str]) -> int:
    """Up to the last cell that is not empty."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def shape(cells: list[str]) -> tuple[int, bool]:
    """A row's width, and whether it starts with a word."""
    return width(cells), cells[0][:1].isalpha() and not (cells[0] in MISSING or is_value(cells[0]))


def is_data(cells: list[str]) -> bool:
    """Two values, and not only dates, times or dashes, which notes are made of."""
    quantities = dates = 0
    for cell in filled(cells):
        if is_number(cell.rstrip("*#")) or cell in MISSING:
            quantities += 1
        else:
            dates += is_date(cell)
        if quantities and quantities + dates > 1:
            return any(map(_DIGIT.search, filled(cells)))
    return False


def has_value(cells: list[str]) -> bool:
    return any(map(is_value, filled(cells)))


def is_commented(row: Row) -> bool:
    return row.text.startswith("#") and bool(_NOTE.match(row.text))


def uncommented(cells: list[str]) -> list[str]:
    first = cells[0].lstrip("# ")
    return [first, *cells[1:]] if first else cells[1:]


def could_be_names(cells: list[str], data: list[str]) -> bool:
    """Unlike `<0.5`, `1 kg` or a date above dates, which are data, if data that need mending."""
    found = filled(cells)
    if len(found) < (2 if cells[0] else 1) or any(map(is_number, found)):
        return False
    over_values = [
        (a, b)
        for a, b in zip(cells[:_EXAMINED], data, strict=False)
        if a and (b in MISSING or is_value(b))
    ]
    faulty = [
        a for a, _ in over_values if a in MISSING or (_FAULTY_VALUE.match(a) and not is_date(a))
    ]
    return not (
        any(is_date(a) and is_date(b) for a, b in over_values)
        or (faulty and len(faulty) == len(over_values))
        or _RULE.fullmatch("".join(cells))
    )


def are_units(cells: list[str]) -> bool:
    found = filled(cells)
    return 2 * sum(bool(_UNIT.fullmatch(cell[:40])) for cell in found) > len(found)


def belongs_to_header(cells: list[str], data: list[str]) -> bool:
    """Whether a row under the header is a rule or a row of units, and no row of data."""
    if _RULE.fullmatch("".join(cells)):
        return True
    found = filled(cells)
    if has_value(cells) or any(map(_FAULTY_VALUE.match, found)) or MISSING.issuperset(found):
        return False
    pairs = zip(cells[:_EXAMINED], data, strict=False)
    labelled = any(a and b not in MISSING and not is_value(b) for a, b in pairs)
    return not labelled or (are_units(cells) and not are_units(data))


def years(cells: list[str], below: list[Row]) -> list[int]:
    """The years that a row holds, if its numbers are all years and head columns of other things."""
    found = [i for i, cell in enumerate(cells[: 4 * _EXAMINED]) if is_number(cell)]
    if len(found) < 2 or not below or not all(_YEAR.fullmatch(cells[i]) for i in found):
        return []
    for i in found:
        under = [
            row.cells[i] for row in below if i < len(row.cells) and row.cells[i] not in MISSING
        ]
        if under and all(map(_YEAR.fullmatch, under)):
            return []
    return [int(cells[i]) for i in found]


def are_evenly_spaced(years: list[int]) -> bool:
    steps = {abs(b - a) for a, b in pairwise(years)}
    return steps == {1} or (
        len(years) > 2 and 0 not in steps and sorted(years) in (years, years[::-1])
    )
