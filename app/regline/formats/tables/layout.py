"""Where the table is in a text file: the block of rows that look like data, and its header."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import NamedTuple

from regline.estimation.errors import Refusal, invalid
from regline.formats.tables import looks, names, numbers, options, records
from regline.formats.tables.column import SAMPLE
from regline.formats.tables.options import Options
from regline.formats.tables.reading import Reading, unreadable
from regline.formats.tables.records import BLANKS, Row

_SEPARATORS = "\t;,|" + BLANKS
"""In order of preference: commas between semicolons are decimal commas."""
_DECLARED = re.compile(rb'"?sep=([^"\w\r\n\x80-\xff])"?[,;\t ]*\r?\n', re.IGNORECASE)
_HEAD_ROWS, _HEAD_NOTES, _HEAD_BYTES = 300, 2000, 1 << 17
_FOOTNOTE = re.compile(r"[^\d\s#+-][^:]{0,40}: .*|[^\d\s#+-]\S*(?: \S+){3,}|[>*=]{3}\D+")
_WORDS = re.compile(rb"\n[^\d\n]*[A-Za-z][^\d\n]*\n")
_ONE_DECIMAL = re.compile(r"[-−]?(?:\d+|\d{1,3}(?:\.\d{3})+)(?:,(\d+))?")


class Block(NamedTuple):
    """Lines of data, by their offsets and the number of the first."""

    start: int
    stop: int
    line: int


@dataclass
class Layout:
    content: bytes
    separator: str
    header: list[str]
    """The columns' names; empty where a column has none."""
    header_line: int | None
    blocks: list[Block]
    head: list[Row]
    """The first rows of data."""
    given: bool
    """Whether the caller gave the lines, so that all of them are data."""
    row_names: bool
    doubt: Refusal | None
    """Why the layout is only a proposal."""

    def rows(self, *, strict: bool) -> Iterator[Row]:
        return chain.from_iterable(
            records.rows(self.content, self.separator, *block, strict=strict)
            for block in self.blocks
        )

    def cells(self, position: int, count: int = SAMPLE) -> list[str]:
        """The first cells of a column."""
        return [r.cells[position] if position < len(r.cells) else "" for r in self.head[:count]]


def _has(cells: list[str], wanted: set[str]) -> bool:
    return bool(wanted) and (wanted <= set(cells) or wanted <= set(map(names.folded, cells)))


def _vote(line: bytes, present: list[str]) -> tuple[str, int]:
    """The separator that makes most of a line: 2 for data, 1 for a value, else 0."""
    splits = {s: cells for s in present if len(cells := records.cells_of(line, s)) > 1}
    for separator, cells in splits.items():
        if looks.is_data(cells):
            # 1,5  2,5 is two numbers, not three cells.
            spaced = separator == "," and not all(map(looks.is_value, looks.filled(cells)))
            spaced = spaced and all(map(looks.is_value, splits.get(BLANKS, [""])))
            return BLANKS if spaced else separator, 2
    valued = (separator for separator, cells in splits.items() if looks.has_value(cells))
    return (found, 1) if (found := next(valued, "")) else (next(iter(splits), ""), 0)


def _separator(content: bytes, block: Block, wanted: set[str]) -> str:
    """The one that parts most of a spread of the first lines into data."""
    start = content[block.start : min(block.start + _HEAD_BYTES, block.stop)]
    present = [each for each in _SEPARATORS if each.encode() in start]
    if len(present) < 2:
        return present[0] if present else ","
    lines = start.decode(errors="ignore").encode().split(b"\n", _HEAD_NOTES)[:_HEAD_NOTES]
    lines = [line for line in lines if line.strip(b"\r\t ,;")]
    lines = ([line for line in lines if line[:1] != b"#"] or lines)[:_HEAD_ROWS]
    spread = dict.fromkeys(lines[:2] + lines[:: len(lines) // 5 + 1] + lines[-3:])
    votes = Counter(_vote(line, present) for line in spread)
    rivals = [each for each in present if votes[each, 2]]
    if len(rivals) > 1:
        for each in (rival for rival in rivals if rival != BLANKS):
            if any(_has(records.cells_of(line, each), wanted) for line in lines[:SAMPLE]):
                return each
    # Words are parted by spaces in any file, so only data speak for them.
    return max(present, key=lambda s: [votes[s, 2], *(votes[s, n] * (s != BLANKS) for n in (1, 0))])


def _head(content: bytes, separator: str, blocks: list[Block]) -> list[Row]:
    head: list[Row] = []
    count = size = 0
    for row in chain.from_iterable(records.rows(content, separator, *each) for each in blocks):
        head.append(row)
        if row.text[0] != "#":
            count, size = count + 1, size + len(row.text)
        if (
            count == _HEAD_ROWS
            or len(head) == _HEAD_NOTES
            or (size > _HEAD_BYTES and count > SAMPLE)
        ):
            break
    return head


def _anchor(head: list[Row]) -> int | None:
    """The first of three rows of data in a run, or else of the longest run."""
    best, longest, run = None, 0, 0
    for i, row in enumerate(head):
        run = run + 1 if not looks.is_commented(row) and looks.is_data(row.cells) else 0
        if run > longest:
            best, longest = i + 1 - run, run
        if run == 3:
            break
    return best


class _Search:
    """The search for the header among the first rows."""

    def __init__(self, head: list[Row], anchor: int, separator: str, wanted: set[str]) -> None:
        self.head, self.anchor, self.separator, self.wanted = head, anchor, separator, wanted
        self.data = head[anchor]
        self.below = head[anchor + 1 : anchor + SAMPLE]

    def names(self, row: Row) -> list[str]:
        """A row's cells as names. Between aligned columns, single spaces may be part of one."""
        if self.separator != BLANKS:
            return row.cells
        aligned = re.split(r"\s{2,}|\t", row.text.lstrip("#").strip(), maxsplit=names.MAX_COLUMNS)
        labelled = row.cells[row.cells[0].endswith(":") :]  # as in "Data:  y  x"
        ways = (looks.uncommented(row.cells), row.cells, aligned, labelled)
        return next((way for way in ways if len(way) == len(self.data.cells)), row.cells)

    def has_row_names(self, header: Row) -> bool:
        """R writes no name above its row names. Nor does a stray separator, so this needs proof."""
        rows = [row for row in [self.data, *self.below] if row.line > header.line]
        count = len(self.names(header)) + 1
        if not rows or any(len(row.cells) != count for row in rows):
            return False
        firsts = [row.cells[0] for row in rows]
        if len(set(firsts)) < len(rows) or not any(row.cells[-1] for row in rows):
            return False
        if self.separator == "\t" or (self.separator == BLANKS and header.text[0] == " "):
            digits = len(firsts[0])
            counts = ([str(i + base).zfill(digits) for i in range(len(rows))] for base in (0, 1))
            counted = firsts in counts
            if counted or not looks.has_value(firsts):
                return True
        return all(row.text[0] == '"' for row in [header, *rows])

    def is_prose(self, row: Row) -> bool:
        """Whether a row is a sentence that merely holds the separator."""
        count = len(self.data.cells)
        if len(self.names(row)) == count or self.has_row_names(row):
            return False
        spaced = self.separator + " "
        commented = looks.is_commented(row) and not _has(row.cells, self.wanted)
        return (
            self.separator == BLANKS
            or commented
            or (spaced in row.text and spaced not in self.data.text)
        )

    def could_be_header(self, row: Row) -> bool:
        return looks.could_be_names(self.names(row), self.data.cells) and not self.is_prose(row)

    def first_data(self) -> int:
        """Rows of values above the anchor are data too, unless they have another shape and
        lie above a row of names."""
        first, names_passed = self.anchor, False
        width, shape = looks.width(self.data.cells), looks.shape(self.data.cells)
        for i in range(self.anchor - 1, -1, -1):
            row = self.head[i]
            if looks.is_commented(row):
                fits = len(looks.uncommented(row.cells)) >= width and not self.is_prose(row)
                if i == first - 1 and fits and looks.is_data(looks.uncommented(row.cells)):
                    first = i
            elif self.is_prose(row) and (
                names_passed or i < first - 1 or not looks.is_data(row.cells)
            ):
                continue
            elif looks.is_data(row.cells) and (not names_passed or looks.shape(row.cells) == shape):
                first = i
            else:
                names_passed |= self.could_be_header(row)
        return first

    def by_name(self, rows: list[Row]) -> Row | None:
        """The first of these rows that has the names that the caller gave."""
        found = (row for row in rows if _has(self.names(row), self.wanted))
        loose = self.separator != BLANKS
        return next((row for row in found if loose or not self.is_prose(row)), None)

    def by_look(self, above: list[Row]) -> Row | None:
        """The last row of names, or the one above it where it holds their units."""
        found = [row for row in above if self.could_be_header(row)]
        found = [row for row in found if not looks.is_commented(row)] or [
            row for row in found if row is above[-1] or not looks.is_commented(above[-1])
        ]
        while len(found) > 1 and (
            looks.are_units(found[-1].cells) or len(looks.filled(found[-1].cells)) < 2
        ):
            if found[-2].end != found[-1].start:
                break
            found.pop()
        return found[-1] if found else None

    def header(self, first: int) -> tuple[Row | None, Refusal | None]:
        """The header of the data that start at a row, and any doubt about it."""
        above, top, below = self.head[:first], self.head[first], self.head[first + 1 :]
        if named := self.by_name([*reversed(above), top]):
            return named, None
        if self.wanted and (
            named := self.by_name([r for r in below if not looks.is_data(r.cells)])
        ):
            return named, None
        likely = self.by_look(above)
        fills = likely and len(set(filter(None, likely.cells))) >= len(
            list(filter(None, top.cells))
        )
        if fills or not (years := looks.years(top.cells, below[:SAMPLE])):
            return likely, None
        if looks.are_evenly_spaced(years) and not numbers.is_number(top.cells[0]):
            return top, None
        return top, unreadable(
            f"line {top.line} could be a header of years, or the first row of data. Give "
            f"header={top.line} or header=none to say which.",
            "header",
            line=top.line,
        )

    def headless_start(self, first: int) -> int:
        """With no header, any row that has a value is data, if data that need mending."""
        for i, row in enumerate(self.head[:first]):
            if not looks.is_commented(row) and not self.is_prose(row):
                faulty = len(looks.filled(row.cells)) > 1 and not self.could_be_header(row)
                if faulty or (looks.has_value(row.cells) and not self.could_be_header(row)):
                    return i
        return first


def _one_column(head: list[Row], first: int) -> Refusal | None:
    """A column of decimal commas would pass for two columns of whole numbers."""
    matches = [
        _ONE_DECIMAL.fullmatch(row.text.strip()[:99]) for row in head[first : first + SAMPLE]
    ]
    if not all(matches) or not any(match[1] for match in matches if match):
        return None
    named = (
        first
        and head[first - 1].end == head[first].start
        and not looks.is_commented(head[first - 1])
    )
    if not named and not any(re.match(r"0\d", match[1] or "") for match in matches if match):
        return None
    return unreadable(
        "The file looks like one column of numbers with decimal commas, and a line needs two "
        "columns. Add the other or, if these commas do part two columns, give header=none.",
        "header",
        line=head[first].line,
    )


def _end_of_data(content: bytes, separator: str, start: int) -> int:
    """The offset above any last lines that are empty or are plainly footnotes."""
    stop = len(content)
    for _ in range(_HEAD_ROWS):
        at = content.rfind(b"\n", start, stop - 1) + 1
        cells = (
            looks.filled(records.cells_of(content[at:stop], separator)) if at > start else ["", ""]
        )
        if cells and not (
            len(cells) == 1
            and content.count(b'"', at, stop) % 2 == 0
            and _FOOTNOTE.fullmatch(cells[0][:200])
            and not looks.is_date(cells[0])
        ):
            break
        stop = at
    return stop


def _given_blocks(content: bytes, lines: list[range]) -> list[Block]:
    blocks, at, line = [], 0, 1
    for each in lines:
        start = records.skip_lines(content, at, each.start - line)
        at, line = records.skip_lines(content, start, len(each)), each.stop
        blocks.append(Block(start, at, each.start))
    return blocks


def _line(content: bytes, number: int) -> Block:
    """The file from a line on."""
    return Block(records.skip_lines(content, 0, number - 1), len(content), number)


def _given_header(content: bytes, separator: str, line: int) -> Row:
    row = next(records.rows(content, separator, *_line(content, line)), None)
    if row is None or row.line != line:
        raise invalid("header", f"line {line} is empty or past the end. Give the header's line.")
    return row


def _header_above(content: bytes, search: _Search, top: Block, data: Block) -> Row | None:
    """The header of lines that the caller gave: the nearest above them."""
    above = _head(content, search.separator, [top._replace(stop=data.start)])
    if not above:
        return None
    # The header of a later table may lie between the rows that were examined and the data.
    if len(above) >= _HEAD_ROWS and _WORDS.search(content, above[-1].end - 1, data.start):
        detail = "There is more than one header above those lines. Give header as well."
        raise unreadable(detail, "header")
    if named := search.by_name(above[::-1]):
        return named
    return (
        above[-1] if looks.years(above[-1].cells, search.head[:SAMPLE]) else search.by_look(above)
    )


def _start(content: bytes, given: Options, wanted: set[str]) -> tuple[str, Block, list[Block]]:
    """The separator, the file below any line that declares it, and the lines to look at."""
    declared = _DECLARED.match(content)
    top = Block(declared.end(), len(content), 2) if declared else Block(0, len(content), 1)
    blocks = _given_blocks(content, given.lines) or [
        _line(content, given.header) if given.header else top
    ]
    separator = given.separator or (declared[1].decode() if declared else None)
    return separator or _separator(content, blocks[0], wanted), top, blocks


def find(content: bytes, reading: Reading) -> Layout:
    """The layout of a text in UTF-8. Whatever the caller gave overrules what is detected."""
    given = options.parse(reading)
    if given.separator and not given.separator.isascii():  # the splitters take one byte
        content = content.replace(given.separator.encode(), b"\1")
        given = given._replace(separator="\1")
    wanted = {
        names.folded(n) for n in reading.columns.values() if not names.POSITIONAL.fullmatch(n)
    }
    separator, top, blocks = _start(content, given, wanted)
    header = _given_header(content, separator, given.header) if given.header else None
    head = _head(content, separator, blocks)
    if not head:
        raise unreadable(
            "No rows were found. Check the file, and any lines that were given.", "lines"
        )
    names.require_few(max(len(row.cells) for row in head))
    anchor = _anchor(head)
    if anchor is None or (header and head[anchor] == header):
        anchor = _anchor_without_data(head)
    search, first, doubt = _Search(head, anchor, separator, wanted), 0, None
    if given.lines and given.header is None:
        header = _header_above(content, search, top, blocks[0])
    elif not given.lines and not header:
        first = search.first_data()
        header, doubt = search.header(first) if given.header is None else (None, None)
        first = first if header else search.headless_start(first)
        if not header and given.header is None and given.separator is None and separator == ",":
            doubt = _one_column(head, first)
    if header and not given.lines:
        search, first = _below(header, search)
    if not given.lines:
        start = head[first].start if first < len(head) else head[-1].end
        line = head[first].line if first < len(head) else head[-1].line + head[-1].text.count("\n")
        blocks = [Block(start, _end_of_data(content, separator, start), line)]
    rows = [row for row in head[first:] if row.start < blocks[-1].stop]
    if not given.lines and not looks.is_commented(search.data):
        rows = [row for row in rows if not looks.is_commented(row)]
    row_names = bool(header and search.has_row_names(header))
    cells = (
        [""] * row_names + search.names(header) if header else [""] * len((rows or head)[0].cells)
    )
    trusted = bool(given.lines)
    return Layout(
        content, separator, cells, header and header.line, blocks, rows, trusted, row_names, doubt
    )


def _anchor_without_data(head: list[Row]) -> int:
    """Where no row looks like data, or every one has a label that starts with #."""
    for test in (looks.is_data, looks.has_value):
        for i, row in enumerate(head):
            if i and test(row.cells):
                return i
    return min(1, len(head) - 1)


def _below(header: Row, search: _Search) -> tuple[_Search, int]:
    """The search among the rows under a header, and the first of them that is data."""
    head = search.head
    first = head.index(header) + 1
    if search.anchor < first < len(head):
        anchor = first + (_anchor(head[first:]) or 0)
        search = _Search(head, anchor, search.separator, search.wanted)

    def is_units(row: Row) -> bool:
        return row is not search.data and looks.belongs_to_header(row.cells, search.data.cells)

    return search, first + len(list(takewhile(is_units, head[first : first + 3])))
