"""What a cell or a row of a text file looks like: data, names, units or a note."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from regline.formats.tables.column import MISSING
from regline.formats.tables.numbers import is_number
from regline.formats.tables.reading import ColumnKind
from regline.formats.tables.records import BLANKS, MAX_COLUMNS, Row
from regline.formats.tables.strptime import MONTH

_TIME = re.compile(
    r"-?\d{1,6}(?:[-/:]|\. ?\d\d?\.| days?,? \d)[\d\s.,:/tz+-]*(?:[ap]\.?m\.?|utc|gmt)?"
    r"|\d{4}[-/: ]?[qwm]\d[-\d]*|q\d[-/ ]?\d{4}"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}\W{{0,2}})?{MONTH}\W{{0,2}}\d.*|\d{{4}}\W?{MONTH}",
    re.IGNORECASE,
)
_NOTE = re.compile(r"#(?![Nn]/?[Aa]\b|[A-Z/0]{3,}[!?])")  # not #N/A or #DIV/0!
_FAULTY_VALUE = re.compile(
    r"[<>≤≥~] ?[-+.\d].*|#[A-Z/0]{3,}[!?]|-?inf"
    r"|(?!1[ ,.]?0*\b|\d+(?:st|nd|rd|th))[-+$€£]?\d[\d.,]*(?: ?[^\W\d]{1,3})?",  # not 1000 t or 2nd
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[(\[<].*[)\]>]|.*[/°%^=µ²³$€£].*|(?:in )?10*\b.*|in \S+|\d+[sdn]|units?|UTC|TS|RN|Avg|Smp"
    r"|YYYY.*|MM|DD|deg\w*|sec|min|days?|years?|pp[mbt]|h|C|F|dB|rpm|ft|lbs?|AU|-"
    r"|[mkMGhnuc]?(?:[smgVAWNJKLl]|Pa|Hz|mol|bar|Wh|Ohm)[23]?"
)
_RULE = re.compile(r"[-=_+:|~`*,;\s\u2500-\u257f]*")  # with the characters that draw boxes
_CREDIT = re.compile(r"(?i)\W?(?:sources?|notes?):")
_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_EXAMINED = 24
_NUMBER, _DATE, _LABEL = ColumnKind.NUMBER, ColumnKind.DATE, ColumnKind.LABEL


def kind(cell: str) -> ColumnKind | None:
    """A number, a time of any sort as a date, or a label; None for a missing value."""
    if cell in MISSING:
        return None
    if cell.replace(".", "", 1).isdecimal() or is_number(cell.lstrip("*").rstrip("*#")):
        return _NUMBER
    return _DATE if len(cell) < 65 and _TIME.fullmatch(cell) else _LABEL


def usual_kind(cells: Iterable[str]) -> ColumnKind | None:
    """That of most cells, with a tie going to values; None if all are missing."""
    kinds = list(filter(None, map(kind, cells)))
    return max((_NUMBER, _DATE, _LABEL), key=kinds.count) if kinds else None


def is_value(cell: str) -> bool:
    return kind(cell) in (_NUMBER, _DATE)


def _is_faulty(cell: str) -> bool:
    """Whether a cell is a value that needs mending, such as `<0.5` or `2 kg`."""
    return bool(_FAULTY_VALUE.fullmatch(cell[:40]))


def filled(cells: list[str]) -> list[str]:
    """The cells that are not empty; of a wide row, those at either end."""
    found = list(filter(None, cells))
    return found if len(found) <= 2 * _EXAMINED else found[:_EXAMINED] + found[-_EXAMINED:]


def width(cells: list[str]) -> int:
    """Up to the last cell that is not empty."""
    count = len(cells)
    while count and not cells[count - 1]:
        count -= 1
    return count


def shape(row: Row) -> tuple[int, bool]:
    """A row's width, and whether it starts with a label."""
    return width(row.cells), kind(row.cells[0]) is _LABEL


def is_data(cells: list[str]) -> bool:
    """Two values, and not only dates, times or dashes, which notes are made of."""
    kinds: list[ColumnKind | None] = []
    for each in map(kind, filled(cells)):
        if each is not _LABEL:
            kinds.append(each)
            if len(kinds) > 1 and (_NUMBER in kinds or set(kinds) == {_DATE, None}):
                return True
    return False


def is_sentence(cells: list[str], separator: str) -> bool:
    """Whether a line that is split at blanks is many words, with a few numbers among them."""
    if separator != BLANKS:
        return False
    words = sum(kind(cell) is _LABEL for cell in cells[:_EXAMINED])
    return words > max(5, len(cells[:_EXAMINED]) * 2 / 3)


def has_value(cells: list[str]) -> bool:
    return any(map(is_value, filled(cells)))


def is_commented(row: Row) -> bool:
    return row.text.startswith("#") and bool(_NOTE.match(row.text))


def uncommented(cells: list[str]) -> list[str]:
    first = cells[0].lstrip("# ")
    return [first, *cells[1:]] if first else cells[1:]


def belongs_under(row: Row, names: Row, columns: int) -> bool:
    """Whether a row of words holds the units, or a second line, of the names right above it."""
    found = filled(row.cells)
    units = sum(bool(_UNIT.fullmatch(cell[:40])) or _is_faulty(cell) for cell in found)
    lesser = len(found) < len(filled(names.cells)) or len(set(found)) < 2
    spills = len(row.cells) > columns == len(names.cells)
    return row.start == names.end and (lesser or spills or 2 * units > len(found))


def are_in_order(years: list[int]) -> bool:
    """Two that follow each other, or more that all rise or all fall."""
    steps = {later - earlier for earlier, later in pairwise(years)}
    return steps in ({1}, {-1}) or (len(years) > 2 and (min(steps) > 0 or max(steps) < 0))


def is_rule(row: Row) -> bool:
    """A line drawn with dashes or the like, or a fence of backticks."""
    return bool(_RULE.fullmatch(row.text) and re.search("[-=_~`─═]{3}", row.text))


class Data:
    """The first rows of a table's data, which any other row is held against."""

    def __init__(self, rows: list[Row], separator: str) -> None:
        self.rows, self.separator = rows, separator
        self.width = len(rows[0].cells)

    def cells(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.rows if position < len(row.cells)]

    @cached_property
    def kinds(self) -> dict[int, ColumnKind | None]:
        """The kind of each column that holds no labels, by its position."""
        kinds = {i: usual_kind(self.cells(i)[:5]) for i in range(self.width)}
        return {i: each for i, each in kinds.items() if each is not _LABEL}

    def names(self, row: Row) -> list[str]:
        """A row's cells as names. Between aligned columns, single spaces may be part of one."""
        if self.separator != BLANKS:
            return row.cells
        aligned = re.split(r"\s{2,}|\t", row.text.lstrip("#").strip(), maxsplit=MAX_COLUMNS)
        labelled = row.cells[row.cells[0].endswith(":") :]  # as in "Data:  y  x"
        ways = (uncommented(row.cells), row.cells, aligned, labelled)
        return next((way for way in ways if len(way) == self.width), row.cells)

    def has_row_names(self, header: Row) -> bool:
        """R writes no name above its row names. Nor does a stray separator, so this needs proof."""
        firsts, count = self.cells(0), len(self.names(header)) + 1
        if any(len(row.cells) != count for row in self.rows):
            return False
        if len(set(firsts)) < len(firsts) or not any(self.cells(count - 1)):
            return False
        indent = len(header.text) - len(header.text.lstrip(" "))
        if all(re.match(r" *\S+  ", row.text[: indent + 2]) for row in self.rows):
            return True  # the first column stands apart, under no name
        if self.separator == "\t" or (self.separator == BLANKS and indent):
            counted = ([str(i + base) for i in range(len(firsts))] for base in (0, 1))
            if [cell.lstrip("0") or "0" for cell in firsts] in counted or not has_value(firsts):
                return True
        return all(row.text[0] == '"' for row in [header, *self.rows])

    def is_prose(self, row: Row) -> bool:
        """Whether a row is a sentence that merely holds the separator."""
        if row.unclosed or len(self.names(row)) == self.width or self.has_row_names(row):
            return row.unclosed and len(row.cells) != self.width
        spaced = self.separator + " "
        long = any(cell.count(" ") > 2 for cell in row.cells)
        unlike = spaced in row.text and (long or spaced not in self.rows[0].text)
        return self.separator == BLANKS or is_commented(row) or unlike

    def could_be_header(self, row: Row) -> bool:
        """Unlike `<0.5`, `2 kg` or a date above dates, which are data that need mending."""
        names = self.names(row)
        if len(filled(names)) < (2 if names[0] else 1) or any(map(is_number, filled(names))):
            return False
        above = {i: names[i] for i in self.kinds if i < len(names) and names[i]}
        faulty = [cell in MISSING or _is_faulty(cell) for cell in above.values()]
        dated = any(self.kinds[i] == kind(cell) == _DATE for i, cell in above.items())
        return not (dated or (self.kinds and all(faulty)) or is_rule(row) or self.is_prose(row))

    def years(self, row: Row) -> list[int]:
        """A row's years, if its numbers are all years and they head columns of other things."""
        found = {i: cell for i, cell in enumerate(row.cells[: 4 * _EXAMINED]) if is_number(cell)}
        if len(found) < 2 or not all(map(_YEAR.fullmatch, found.values())):
            return []
        columns = ([cell for cell in self.cells(i) if cell not in MISSING] for i in found)
        yearly = any(column and all(map(_YEAR.fullmatch, column)) for column in columns)
        return [] if yearly else list(map(int, found.values()))

    def is_numbered_by(self, row: Row) -> bool:
        """Whether a row is the 0,1,2 that pandas writes above an index, or above decimals."""
        names = row.cells[not row.cells[0] :]
        if len(names) < 2 or names != list(map(str, range(len(names)))):
            return False
        return not row.cells[0] or all("." in cell for each in self.rows for cell in each.cells)

    def _is_like(self, position: int, cell: str) -> bool:
        """Whether a cell holds a value of its column's kind, or a faulty one."""
        found = kind(cell)
        return _is_faulty(cell) if found is _LABEL else found is (self.kinds[position] or _NUMBER)

    def _has_another_separator(self, row: Row) -> bool:
        cells = re.split(r"[\s;,|]+", row.text.strip(), maxsplit=self.width)
        return len(cells) == self.width and all(self._is_like(i, cells[i]) for i in self.kinds)

    def includes(self, row: Row, deciding: list[int], markers: list[str]) -> bool:
        """Whether a row at the edge of the data is one of them. It is if a deciding cell holds a
        value or a marker of a missing one, or if it repeats one of their labels."""
        cells = uncommented(row.cells) if is_commented(row) else row.cells
        if is_rule(row) or (is_commented(row) and (len(cells) != self.width or not is_data(cells))):
            return False
        there = [i for i in deciding if i < len(cells) and cells[i]]
        like = [i for i in there if self._is_like(i, cells[i])]
        if _CREDIT.match(row.text) and like != deciding:
            return False
        if len(cells) != self.width:  # its cells may have moved, or it is a sentence with a number
            kinds = Counter(map(kind, filled(cells)))
            words = kinds.pop(_LABEL, 0) - (self.width - len(self.kinds))
            valued = (bool(like) or _NUMBER in kinds) and kinds.total() > words
            return 0 in like or like == deciding or valued or self._has_another_separator(row)
        marked = bool(there) and all(cells[i] in MISSING or cells[i] in markers for i in there)
        labels = (
            i for i in range(self.width) if not (i in self.kinds or _RULE.fullmatch(cells[i]))
        )
        return bool(like) or marked or any(cells[i] in self.cells(i) for i in labels)
