"""Where the table is in a file: its separator, its header, and the line that its rows start on."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from app.estimation.records import ErrorCode, Refusal
from app.formats.options import unreadable

MISSING = ("", "na", "n/a", "nan", "#n/a", "null")
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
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
    rf"|(?:\d\d?\W{{0,2}})?{MONTH}\W{{0,2}}\d.*",
    re.IGNORECASE,
)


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

    def body(self) -> str:
        first = next(islice(_LINE.finditer(self.text), self.first_line - 1, None), None)
        return self.text[first.start() :] if first else ""

    def line_of(self, row: int) -> int:
        return next(islice(self.rows(), row, None)).line


def _values(row: Row) -> int:
    """How many cells look like data and not like names."""
    cells = (cell[:100] for cell in row.cells[:MAX_COLUMNS] if cell)
    return sum(bool(_VALUE.fullmatch(cell)) or cell.lower() in MISSING for cell in cells)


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


def _plausibility(head: list[Row]) -> tuple[int, int]:
    """How many records a separator splits into data, and how many into equally many cells."""
    split = [row for row in head if len(row.cells) > 1]
    widths = Counter(len(row.cells) for row in split)
    return sum(_values(row) > 0 for row in split), max(widths.values(), default=0)


def _unpadded(text: str, separator: str) -> str:
    """Spaces outside the quotes of a cell would hide the quotes."""
    if '"' not in text or not (f'{separator} "' in text or '" ' in text or '  "' in text):
        return text
    edge = f"[{re.escape(separator)}\n]"
    return re.sub(rf'(?<={edge}) +(?=")|(?<=") +(?={edge}|\Z)', "", text)


def _header(head: list[Row], wanted: set[str]) -> Row | None:
    """The last row of names above the data, or else the first row that has the wanted names."""
    data = next((i for i, row in enumerate(head) if _values(row) > 1), len(head))
    names = [row for row in head[:data] if _filled(row) > 1 and not _values(row)]
    likely = names[-1:] if data < len(head) else names[:1]
    for row in likely + head:
        if wanted <= set(map(folded, row.cells)) and (wanted or likely):
            return row
        if _values(row) == _filled(row) > 1:
            break  # rows of data are never passed over as notes
    return likely[0] if likely else None


def find(text: str, wanted: list[str]) -> Layout:
    """The layout of a text whose lines end in a line feed."""
    declared = _DECLARED.match(text)
    first_line = 2 if declared else 1
    start = text[:1_000_000]
    separators = [declared[1]] if declared else [s for s in _SEPARATORS if s in start] or [","]
    heads = {s: _head(_unpadded(start, s), s, first_line) for s in separators}
    separator = separators[0]
    if len(separators) > 1:
        separator = max(heads, key=lambda s: _plausibility(heads[s]))
    text, head = _unpadded(text, separator), heads[separator]

    header = _header(head, set(map(folded, wanted)))
    if header:
        layout = Layout(text, separator, header.cells, True, header.next_line)
    else:
        first = next((row for row in head if _values(row) or _filled(row) > 1), None)
        if first is None:
            next(rows(text, separator, first_line), None)  # a broken quote is the likelier cause
            raise unreadable(
                "No table was found. Send columns parted by commas, semicolons or tabs."
            )
        width = Counter(len(row.cells) for row in head if row.line >= first.line).most_common()[0][
            0
        ]
        names = [f"column_{i + 1}" for i in range(width)]
        layout = Layout(text, separator, names, False, first.line)
    if len(layout.header) > MAX_COLUMNS:
        detail = (
            f"There are too many columns: the limit is {MAX_COLUMNS:,}. Send only those needed."
        )
        raise Refusal(ErrorCode.TOO_LARGE, detail)
    return layout
