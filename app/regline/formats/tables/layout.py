"""Where the table is in a text file.

A run of rows with values shows what its data look like, and the nearest row of names above is its
header. The data then run from the first line whose chosen cells hold a value to the last. Lines
outside that are notes, units or a footer. Whatever the caller gives overrules all this.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from regline.estimation.errors import Cure, Refusal, invalid
from regline.formats.tables import looks, names, records
from regline.formats.tables.column import SAMPLE
from regline.formats.tables.looks import Data
from regline.formats.tables.reading import Reading, curable, unreadable
from regline.formats.tables.records import BLANKS, Row, Span

_SEPARATORS = "\t;,|" + BLANKS
"""In order of preference: commas between semicolons are decimal commas."""
_DECLARED = re.compile(rb'"?sep=([^"\w\n\x80-\xff])"?[,;\t ]*\n', re.IGNORECASE)
_RANGE = re.compile(r"([1-9][0-9]{0,9})(-([1-9][0-9]{0,9})?)?")
_HEAD_ROWS = 300 + SAMPLE
"""As many rows as may be notes, and a sample more."""
_MOST_COMMENTS, _HEAD_BYTES = 2000, 1 << 17
_MOST_UNITS, _ROWS_SHOWN = 3, 10
_WORDS = re.compile(rb"\n[^\d\n]*[A-Za-z][^\d\n]*\n")
_ONE_DECIMAL = re.compile(r"[-−]?(?:\d+|\d{1,3}(?:\.\d{3})+)(?:,(\d+))?")
NO_HEADER = Cure("There is no header", {"header": "none"})


@dataclass
class Layout:
    content: bytes
    separator: str
    header: list[str]
    """The columns' names; empty where a column has none."""
    header_line: int | None
    spans: list[Span]
    """The lines of data."""
    head: list[Row]
    """The first rows of data."""
    given: list[range]
    """The lines that the caller gave, all of which are data."""
    row_names: bool
    doubt: Refusal | None
    """Why the layout is only a proposal."""

    @property
    def widest(self) -> int:
        """The cells of a row that ends with separators as the first one does."""
        return max(len(self.header), len(self.head[0].cells) if self.head else 0)

    def cells(self, position: int, count: int = SAMPLE) -> list[str]:
        """The first cells of a column."""
        return [r.cells[position] if position < len(r.cells) else "" for r in self.head[:count]]


def _given_separator(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": BLANKS}.get(text.lower(), text)
    if len(mark) != 1 or mark in '"\r\n' or mark.isalnum():
        detail = "separator cannot be used. Give tab, space, or one character such as | or ;."
        raise invalid("separator", detail)
    return mark


def _given_header(text: str, lines: list[range]) -> int:
    """Its line; 0 where the caller says that there is none."""
    if text.lower() == "none":
        return 0
    if not re.fullmatch("[1-9][0-9]{0,9}", text):
        raise invalid("header", "header cannot be used. Give a line's number, from 1, or none.")
    if lines and int(text) >= lines[0].start:
        raise invalid("lines", "lines must start below the header. Give a later first line.")
    return int(text)


def _given_lines(text: str) -> list[range]:
    matches = [_RANGE.fullmatch(part.strip()) for part in text.split(",")]
    ends = [(each[1], each[3] if each[2] else each[1]) for each in matches if each]
    ranges = [range(int(first), int(last) + 1 if last else sys.maxsize) for first, last in ends]
    if not all(matches) or not all(ranges) or any(a.stop > b.start for a, b in pairwise(ranges)):
        detail = "lines cannot be used. Give rising numbers from 1, as in 12-40, 12- or 2-9,11-."
        raise invalid("lines", detail)
    return ranges


def _spans(content: bytes, lines: list[range]) -> list[Span]:
    spans, at, line = [], 0, 1
    for each in lines:
        start = records.skip_lines(content, at, each.start - line)
        at, line = records.skip_lines(content, start, len(each)), each.stop
        spans.append(Span(start, at, each.start))
    return spans


def _has_names(cells: list[str], wanted: set[str]) -> bool:
    return bool(wanted) and wanted <= set(map(names.folded, cells))


def _vote(line: bytes, present: list[str]) -> tuple[str, bool]:
    """The separator that a line speaks for, and whether it makes data of the line."""
    splits = {s: cells for s in present if len(cells := records.cells_of(line, s)) > 1}
    for separator, cells in splits.items():
        if looks.is_data(cells) and not looks.is_sentence(cells, separator):
            # 1,5  2,5 is two numbers, not three cells.
            spaced = separator == "," and not all(map(looks.is_value, looks.filled(cells)))
            spaced = spaced and all(map(looks.is_value, splits.get(BLANKS, [""])))
            return BLANKS if spaced else separator, True
    # Words are separated by spaces in any file, so only data speak for those.
    return next((each for each in splits if each != BLANKS), ""), False


def _separator(content: bytes, span: Span) -> str:
    """The one that splits most of a spread of the first lines into data."""
    start = content[span.start : min(span.start + _HEAD_BYTES, span.stop)]
    present = [each for each in _SEPARATORS if each.encode() in start]
    if len(present) < 2:
        return present[0] if present else ","
    lines = start.decode(errors="ignore").encode().split(b"\n", _MOST_COMMENTS)[:_MOST_COMMENTS]
    lines = [line for line in lines if line.strip(b"\t ,;")]
    lines = [line for line in lines if line[:1] != b"#"] or lines
    spread = dict.fromkeys(lines[:2] + lines[:: len(lines) // 10 + 1] + lines[-3:])
    votes = Counter(_vote(line, present) for line in spread)
    return max(present, key=lambda each: (votes[each, True], votes[each, False]))


def _head(content: bytes, separator: str, spans: list[Span], most: int = _HEAD_ROWS) -> list[Row]:
    """The first rows, among which comments do not count."""
    head: list[Row] = []
    count = size = 0
    for row in (*records.rows(content, separator, each) for each in spans):
        names.require_few(len(row.cells))
        head.append(row)
        if row.text[0] != "#":
            count, size = count + 1, size + len(row.text)
        if count > most or len(head) > _MOST_COMMENTS or size > 8 * _HEAD_BYTES:
            break
    return head


def _starts_at_once(rows: list[Row], wanted: set[str], reading: Reading) -> bool:
    """Whether the first row settles the columns and data follow it, so that a few rows will do."""
    first = rows[0].cells
    named = not wanted or _has_names(first, wanted)
    chosen = len(first) == 2 or reading.columns.keys() >= {"x", "y"}
    return named and chosen and all(looks.is_data(row.cells) for row in rows[1:4])


def _first_data(rows: list[Row], separator: str) -> int:
    """The first row with the usual shape of the data, which start where three rows in a run hold
    values, or the most rows do."""

    def is_data(row: Row) -> bool:
        prose = looks.is_commented(row) or looks.is_sentence(row.cells, separator)
        return not prose and looks.is_data(row.cells)

    start, longest, run = 0, 0, 0
    for i, row in enumerate(rows):
        if (run := run + 1 if is_data(row) else 0) > longest:
            start, longest = i + 1 - run, run
        if run == 3:
            break
    if not longest:  # no row has two values, or every one has a label that starts with #
        valued = (i for i, row in enumerate(rows) if i and looks.has_value(row.cells))
        return next(valued, min(1, len(rows) - 1))
    shapes = [looks.shape(row) for row in rows[start : start + longest]]
    usual = max(shapes, key=shapes.count)
    return next(i for i, row in enumerate(rows) if looks.shape(row) == usual and is_data(row))


def _data(rows: list[Row], separator: str) -> Data:
    top = _first_data(rows, separator)
    more = [row for row in rows[top + 1 : top + _ROWS_SHOWN] if looks.has_value(row.cells)]
    return Data([rows[top], *(row for row in more if not looks.is_commented(row))], separator)


def _header_by_name(rows: list[Row], data: Data, wanted: set[str]) -> Row | None:
    found = (row for row in rows if _has_names(data.names(row), wanted))
    return next((row for row in found if data.separator != BLANKS or not data.is_prose(row)), None)


def _header_by_look(above: list[Row], data: Data) -> Row | None:
    """The nearest row of names, or the one above it where it holds their units."""
    shape = looks.shape(data.rows[0])
    # Words right under a row of the data are a remark.
    remarks = {row.end for row in above if looks.shape(row) == shape and looks.is_data(row.cells)}
    words = [row for row in above if not looks.has_value(row.cells) or data.could_be_header(row)]
    # Names count only within a few notes of the data, and in a comment only if no others do.
    notes = [row for row in words if len(row.cells) != data.width and not looks.is_commented(row)]
    reach = notes[-_MOST_UNITS - 2].line if len(notes) > _MOST_UNITS + 1 else 0
    found = [row for row in words if row.line > reach and row.start not in remarks]
    plain = [row for row in found if not looks.is_commented(row) and data.could_be_header(row)]
    found = plain or list(filter(data.could_be_header, found[-_MOST_UNITS:]))
    while len(found) > 1 and looks.belongs_under(found[-1], found[-2], data.width):
        found.pop()
    return found[-1] if found else None


def _header(rows: list[Row], data: Data, wanted: set[str]) -> tuple[Row | None, Refusal | None]:
    """The header of the first table, or of the one with the wanted names; and any doubt of it."""
    first, separator = rows.index(data.rows[0]), data.separator
    top, below = rows[first], rows[first + 1 :]
    if named := _header_by_name(rows[first::-1], data, wanted):
        return named, None
    for i, row in enumerate(below[:-1], 1):
        named_here = _has_names(row.cells, wanted) and not looks.is_data(row.cells)
        if named_here and _header_by_name([row], _data(below[i : i + SAMPLE], separator), wanted):
            return row, None
    likely = _header_by_look(rows[:first], data)
    fills = likely and len(set(looks.filled(likely.cells))) >= len(looks.filled(top.cells))
    if fills or len(data.rows) < 2:
        return likely, None
    rest = Data(data.rows[1:], separator)
    if not likely and first and len(rows[first - 1].cells) == data.width:
        top = rows[first - 1] if looks.has_value(rows[first - 1].cells) else top
    years, starts_with_word = rest.years(top), top.cells[0][:1].isalpha()
    if looks.are_in_order(years) and not looks.is_value(top.cells[0]):
        return top, None
    labelled = starts_with_word and looks.shape(top)[1] and rest.kinds.get(0)
    if years or (not likely and (labelled or rest.is_numbered_by(top))):
        detail = f"line {top.line} could be a header of numbers, or the first row of data."
        cure = Cure(f"Line {top.line} is the header", {"header": str(top.line)})
        return top, curable(detail, top.line, cure, NO_HEADER)
    return likely, None


def _header_above(content: bytes, above: Span, data: Data, wanted: set[str]) -> Row | None:
    """The header of lines that the caller gave."""
    if not (rows := _head(content, data.separator, [above])):
        return None
    # The header of a later table may lie between the rows that were examined and the data.
    if rows[-1].end < above.stop and _WORDS.search(content, rows[-1].end - 1, above.stop):
        detail = "There is more than one header above those lines. Give header as well."
        raise unreadable(detail, "header")
    named = _header_by_name(rows[::-1], data, wanted)
    return named or (rows[-1] if data.years(rows[-1]) else _header_by_look(rows, data))


def _one_column_doubt(rows: list[Row], first: int) -> Refusal | None:
    """A column of decimal commas would pass for two columns of whole numbers."""
    matches = [_ONE_DECIMAL.fullmatch(row.text.strip()[:99]) for row in rows[first:][:SAMPLE]]
    decimals = [match[1] for match in matches if match and match[1]]
    above = rows[first - 1]
    named = above.end == rows[first].start and any(above.cells) and not looks.is_commented(above)
    if not all(matches) or not any(named or re.match(r"0\d", each) for each in decimals):
        return None
    cause = "The file looks like one column of numbers with decimal commas, and a line needs two."
    return curable(cause, rows[first].line, Cure("The commas part two columns", NO_HEADER.query))


def _start(
    rows: list[Row], data: Data, deciding: list[int], markers: list[str], named: bool
) -> int:
    """The first row of data among those under a header, or among all where there is none."""
    skipped: list[int] = []
    for i, row in enumerate(rows[: rows.index(data.rows[0])]):
        blank = len(row.cells) >= data.width and not any(row.cells[each] for each in deciding)
        title = looks.is_commented(row) or (data.separator == BLANKS and len(row.cells) == 1)
        if (named or not title) and data.includes(row, deciding, markers):
            break
        if not (named and blank) or looks.is_commented(row):
            skipped.append(i)
    words = [i for i in skipped if not looks.is_commented(rows[i]) and not looks.is_rule(rows[i])]
    if named and len(words) > _MOST_UNITS:
        return words[_MOST_UNITS]
    return skipped[-1] + 1 if skipped else 0


def _stop(content: bytes, start: int, data: Data, deciding: list[int], markers: list[str]) -> int:
    """The offset below the last row of data. A long footer is left in, and so is refused."""

    def has_digits(row: Row) -> bool:
        """As in `(1,200)` or `5 to 10`. Above the data, those might be units."""
        whole = len(row.cells) == data.width and not looks.is_commented(row)
        return whole and all(re.match(r"\D{0,8}\d.{0,20}$", row.cells[i]) for i in deciding)

    def ends(at: int, stop: int) -> Iterator[int]:
        found = records.rows(content, data.separator, Span(at, stop, 0))
        return (r.end for r in found if data.includes(r, deciding, markers) or has_digits(r))

    at = len(content)
    for _ in range(_MOST_COMMENTS):
        at, stop = max(content.rfind(b"\n", start, at - 1) + 1, start), at
        if at == start or any(ends(at, stop)):
            # Read again from there, since the last rows may run over several lines.
            return max(ends(at, len(content)), default=stop) if b'"' in content[at:] else stop
    return len(content)


def _given_header_row(content: bytes, separator: str, span: Span) -> Row:
    header = next(records.rows(content, separator, span), None)
    if header is None or header.line != span.line:
        raise invalid("header", f"line {span.line} is empty or past the end. Give another header.")
    return header


def find(content: bytes, reading: Reading, sample: int = SAMPLE) -> Layout:
    """`sample` is how many rows of data its head must have, if the table has so many."""
    content = records.utf8(content)
    lines = [] if reading.lines is None else _given_lines(reading.lines)
    header_line = None if reading.header is None else _given_header(reading.header, lines)
    separator = None if reading.separator is None else _given_separator(reading.separator)
    if separator and not separator.isascii():  # polars takes one byte
        content, separator = content.replace(separator.encode(), b"\1"), "\1"
    chosen = reading.columns.values()
    wanted = {names.folded(name) for name in chosen if not names.POSITIONAL.fullmatch(name)}
    declared = _DECLARED.match(content)
    whole = _spans(content, [range(header_line or (2 if declared else 1), sys.maxsize)])[0]
    spans = _spans(content, lines) or [whole]
    if not separator:
        separator = declared[1].decode() if declared else _separator(content, spans[0])
    if not (rows := _head(content, separator, spans, sample + 1)):
        detail = "No rows were found. Check the file, and any header or lines given."
        raise unreadable(detail, "header" if header_line and not lines else "lines")
    if len(rows) > sample + 1 and not _starts_at_once(rows, wanted, reading):
        rows = _head(content, separator, spans)

    data, header, doubt = _data(rows, separator), None, None
    if header_line:
        header = _given_header_row(content, separator, whole)
    elif header_line is None and lines:
        header = _header_above(content, whole._replace(stop=spans[0].start), data, wanted)
    elif header_line is None:
        header, doubt = _header(rows, data, wanted)
        if not header and separator == "," and reading.separator is None:
            doubt = _one_column_doubt(rows, rows.index(data.rows[0]))
    if header and not (rows := [row for row in rows if row.line > header.line]):
        raise unreadable(f"There are no rows under the header, line {header.line}.", "header")
    if header and header.line >= data.rows[0].line:
        data = _data(rows, separator)

    row_names = bool(header and data.has_row_names(header))
    columns = [""] * row_names + data.names(header) if header else [""] * data.width
    if not lines:
        spans = [span := _extent(content, rows, data, columns, reading)]
        rows = [row for row in rows if span.start <= row.start < span.stop]
        if not looks.is_commented(data.rows[0]):
            rows = [row for row in rows if not looks.is_commented(row)]
    if not header and rows:
        columns = [""] * len(rows[0].cells)
    line = header.line if header else None
    return Layout(content, separator, columns, line, spans, rows, lines, row_names, doubt)


def _extent(
    content: bytes, rows: list[Row], data: Data, header: list[str], reading: Reading
) -> Span:
    """The lines of data. The chosen cells decide, and the first that holds values."""
    named = (names.matches(header, reading.columns[r]) for r in "xy" if r in reading.columns)
    chosen = {i for found in named for i in found if i in data.kinds}
    if not any(data.kinds.values()) or looks.is_commented(data.rows[0]):
        return Span(rows[0].start, len(content), rows[0].line)
    deciding = sorted(chosen | {min(data.kinds)} if len(chosen) > 1 else data.kinds)
    top = rows[_start(rows, data, deciding, reading.markers, any(header))]
    return Span(top.start, _stop(content, top.start, data, deciding, reading.markers), top.line)


def table_below(table: Layout, line: int) -> tuple[int, Cure] | None:
    """The first line of another table, if one starts at a line or soon after, and how to read it.
    It has a header of its own, or another width."""
    rows = _head(table.content, table.separator, _spans(table.content, [range(line, sys.maxsize)]))
    data = _data(rows, table.separator)
    first = rows.index(data.rows[0])
    widths = {len(row.cells) for row in data.rows}
    if table.given or len(data.rows) < 2:
        return None
    if header := _header_by_look(rows[:first], data):
        start, query = header.line, {"header": str(header.line)}
    elif len(data.rows) > 2 and widths == {data.width} != {len(table.head[0].cells)}:
        start, query = rows[first].line, {"lines": f"{rows[first].line}-"} | NO_HEADER.query
    else:
        return None
    return start, Cure(f"Read the table from line {start} on, and no rows above it", query)
