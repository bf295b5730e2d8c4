"""Where the table is in a file: its separator, its header, and the line that its rows start on."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from regline.estimation.errors import Refusal
from regline.formats.errors import BodyCode
from regline.formats.options import unreadable

MISSING = ["", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "#n/a", "NULL", "null"]
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
TOTAL = (
    r"(?:grand |sub-? ?)?tota(?:ls?|le|al|ux)|sum|summe|somme|suma|gesamt\w*|insgesamt"
    r"|итого|合计|合計"
)
TOTAL_LABEL = rf"(?i)^\W*(?:{TOTAL})(?: général| general)?\W*(?:\(.*\))?\W*$"
MAX_COLUMNS = 2000

_SEPARATORS = "\t;,"
"""In order of preference: commas between semicolons are decimal commas."""
_HEAD_RECORDS = 100
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DECLARED = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_VALUE = re.compile(
    rf"[-+−($€£ ]*(?:[.,]?\d[\d\s.,'’:/etz+-]*(?:[%$€£)]|[ap]m|utc)?|inf|infinity)"
    rf"|(?:[a-z]{{3,9}}, )?(?:\d{{1,4}}\W{{0,2}})?{MONTH}\W{{0,2}}\d.*",
    re.IGNORECASE,
)
_NOT_A_QUANTITY = re.compile(rf":|\d[-/]\d|\d\.\d\d?\.\d|{MONTH}", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    """The line that the record starts on, from 1."""
    next_line: int
    cells: list[str]


def rows(text: str, separator: str, first_line: int, *, strict: bool = True) -> Iterator[Row]:
    """The records that are not empty, with their lines, from `first_line` on."""
    lines = islice((match[0] for match in _LINE.finditer(text)), first_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, strict=strict)
    line = first_line
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield Row(line, first_line + reader.line_num, cells)
            line = first_line + reader.line_num
    except csv.Error:
        raise unreadable(
            f"line {line}: a quoted cell is not closed, or a cell is far too long. Put the whole "
            "cell in quotes, and double any quote inside it."
        ) from None


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass
class Layout:
    text: str
    separator: str
    header: list[str]
    """The columns' names: column_1, column_2 and so on where the file has no header."""
    has_header: bool
    first_line: int

    def rows(self) -> Iterator[Row]:
        return rows(self.text, self.separator, self.first_line)

    def named_width(self) -> int:
        """The columns up to the last that has a name."""
        return max(i for i, name in enumerate(self.header, 1) if name)

    def body(self) -> str:
        first = next(islice(_LINE.finditer(self.text), self.first_line - 1, None), None)
        return self.text[first.start() :] if first else ""

    def line_of(self, row: int) -> int:
        return next(islice(self.rows(), row, None)).line


def _values(cells: list[str]) -> int:
    """How many cells look like data and not like names."""
    starts = (cell[:100] for cell in cells[:MAX_COLUMNS] if cell)
    return sum(bool(_VALUE.fullmatch(start)) or start in MISSING for start in starts)


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _head(text: str, separator: str, first_line: int) -> list[Row]:
    """The first records, as far as they can be read. A fault is reported by the full reading."""
    head = []
    try:
        for row in islice(rows(text, separator, first_line, strict=False), _HEAD_RECORDS):
            head.append(row)
    except Refusal:
        pass
    return head


def _is_data(cells: list[str]) -> bool:
    """Two values, and not all dates and times, which export notes are made of."""
    quantities = [cell for cell in cells if not _NOT_A_QUANTITY.search(cell[:100])]
    return _values(cells) > 1 and _values(quantities) > 0


def _plausibility(head: list[Row], separator: str, wanted: set[str]) -> tuple[bool, int, int]:
    """Whether a separator finds the wanted names, and how many records it splits into data,
    and into equally many cells."""
    split = [row for row in head if len(row.cells) > 1]
    preferred = _SEPARATORS.partition(separator)[0]
    clean = [row for row in split if not any(mark in "".join(row.cells) for mark in preferred)]
    return (
        bool(wanted) and any(wanted <= set(map(folded, row.cells)) for row in split),
        sum(_values(row.cells) > 0 for row in clean),
        max(Counter(len(row.cells) for row in split).values(), default=0),
    )


def _unpadded(text: str, separator: str) -> str:
    """Spaces outside the quotes of a cell would hide the quotes."""
    if '"' not in text or not (f'{separator} "' in text or '" ' in text or '  "' in text):
        return text
    edge = f"{re.escape(separator)}\n"
    return re.sub(rf'(?<![^{edge}]) *+("(?:[^"]++|"")*+") *+(?![^{edge}])', r"\1", text)


def _could_be_names(row: Row) -> bool:
    """Unlike `<0.5`, `#DIV/0!`, `1 kg` or a repeated `n.d.`, which are data that need mending."""
    cells = [cell for cell in row.cells if cell]
    return len(set(cells)) > 1 and not all(re.match(r"[\d<>#≤≥~?-]", cell) for cell in cells)


def _header(head: list[Row], wanted: set[str]) -> Row | None:
    """The last row of names above the data, or else the first row that has the wanted names."""
    data = next((i for i, row in enumerate(head) if _is_data(row.cells)), len(head))
    texts = [row for row in head[:data] if _filled(row) > 1 and not _values(row.cells)]
    names = [row for row in texts if _could_be_names(row)] or texts[:1]
    likely = names[-1:] if data < len(head) else names[:1]
    for row in likely + head:
        if wanted <= set(map(folded, row.cells)) and (wanted or likely):
            return row
        if _values(row.cells) == _filled(row) and _is_data(row.cells):
            break  # rows of data are never passed over as notes
    return likely[0] if likely else None


def _without_header(text: str, separator: str, head: list[Row]) -> Layout:
    first = next((i for i, row in enumerate(head) if _values(row.cells) or _filled(row) > 1), None)
    if first is None:
        raise unreadable(
            "No table was found. Send columns parted by commas, semicolons or tabs, with every "
            "quote closed."
        )
    width = len(head[first].cells)
    return Layout(
        text, separator, [f"column_{i + 1}" for i in range(width)], False, head[first].line
    )


def find(text: str, names: list[str]) -> Layout:
    """The layout of a text whose lines end in a line feed, given the names that it should have."""
    wanted, declared, start = set(map(folded, names)), _DECLARED.match(text), text[:1_000_000]
    separators = [declared[1]] if declared else [s for s in _SEPARATORS if s in start] or [","]
    heads = {s: _head(_unpadded(start, s), s, 2 if declared else 1) for s in separators}
    separator = separators[0]
    if len(separators) > 1:
        separator = max(heads, key=lambda s: _plausibility(heads[s], s, wanted))
    text, head = _unpadded(text, separator), heads[separator]
    if max((len(row.cells) for row in head), default=0) > MAX_COLUMNS:
        detail = (
            f"There are too many columns: the limit is {MAX_COLUMNS:,}. Send only those needed."
        )
        raise Refusal(BodyCode.TOO_LARGE, detail)
    if header := _header(head, wanted):
        return Layout(text, separator, header.cells, True, header.next_line)
    return _without_header(text, separator, head)


def swallows_rows(row: Row, separator: str, width: int) -> bool:
    """Whether a quoted cell holds whole rows of data, as between two ditto marks."""
    lines = (line for cell in row.cells if "\n" in cell for line in cell.split("\n"))
    inner = (line.split(separator) for line in lines)
    return any(len(cells) >= width - 1 and _is_data(cells) for cells in inner)
