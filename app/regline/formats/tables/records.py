"""From the bytes of a text file to its records, each with its line."""

import io
import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import charset_normalizer

from regline.formats.tables.reading import unreadable

MAX_COLUMNS = 2000
BLANKS = " "
"""The separator that stands for any run of spaces and tabs."""

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_OTHER_FILES = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive. Save the sheet as CSV",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": (
        "compressed in a way that is not read. Unpack it"
    ),
    rb"%PDF-|\x89PNG|\xff\xd8\xff|FEA1|Obj\x01|\x89HDF|CDF[\x01\x02]|SQLite f": (
        "not text, Parquet or Arrow. Save it as one of those"
    ),
    rb"--[^\n]{1,80}\n(?i:content-disposition)": (
        "a form upload. Send the file itself as the body, as curl's --data-binary does"
    ),
    rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"[^"\n]*"\s*:|\[\s*[\[{]|\[[-\d.\s]+,[-\d.\s]+[,\]])': (
        "JSON or JSON Lines. Send it to a route that takes JSON, or save it as CSV"
    ),
    rb"(?i)\s*<(?:!doctype|html|\?xml|table)": "a web page or XML. Download the table as CSV",
}
"""How files start that are sent by mistake, and what each then is."""


class Row(NamedTuple):
    line: int
    """The line that the record starts on, from 1."""
    cells: list[str]
    text: str
    start: int
    """The record's offset in the file, as `end` is that of the next."""
    end: int
    unclosed: bool
    """Whether a quote is left open, so that the line was split with no regard to quotes."""


class Span(NamedTuple):
    """Some lines, by their offsets and the number of the first."""

    start: int
    stop: int
    line: int


def utf8(content: bytes) -> bytes:
    """The file in UTF-8, with a line feed for every line end."""
    for start, description in _OTHER_FILES.items():
        if re.match(start, content[:1000]):
            raise unreadable(f"The file is {description}.")
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    ).best()
    if match is None:
        raise unreadable("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    if match.encoding not in ("ascii", "utf_8"):
        content = str(match).encode()
    content = content.removeprefix("\ufeff".encode())
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not content or content.isspace():
        raise unreadable("The file is empty. Check the export, and the path after curl's @.")
    if b"\n" not in content:
        cure = "If curl sent it, use --data-binary: -d strips line ends."
        raise unreadable(f"The file has no second line. {cure}")
    return content


def skip_lines(content: bytes, start: int, count: int) -> int:
    """The offset that lies so many lines further on, or the end."""
    if count >= len(content):
        return len(content)
    file = io.BytesIO(content)
    file.seek(start)
    deque(islice(file, count), maxlen=0)
    return file.tell()


@lru_cache
def _grammar(separator: str) -> tuple[re.Pattern[bytes], re.Pattern[str]]:
    """A record, and a cell in one. A quote counts only at the start of a cell.

    The `csv` module cannot part cells by runs of blanks, and reads `"1"2` as 12 or else refuses
    a space after a quote.
    """
    mark = re.escape(separator)
    if separator == BLANKS:
        cell = r'"((?:[^"]++|"")*+)"(?!\S)|([^\s"]\S*+)'
        record, each = rf"(?:[ \t]*+(?:{cell}))*+[ \t]*+", cell
    else:
        cell = rf' *+(?:"((?:[^"]++|"")*+)" *+|(?!")([^{mark}\n]*+))'
        record, each = rf"{cell}(?:{mark}{cell})*+", rf"{mark}{cell}"
    return re.compile(rf"{record}(?:\n|\Z)".encode()), re.compile(each)


def rows(content: bytes, separator: str, span: Span) -> Iterator[Row]:
    """The records in a span. A line with nothing on it is none, but a line of empty cells is."""
    start, stop, line = span
    mark = None if separator == BLANKS else separator
    while start < stop:
        end = content.find(b"\n", start, stop) + 1 or stop
        text, match = content[start:end].decode(), None
        if quoted := '"' in text:
            record, cell = _grammar(separator)
            match = record.match(content, start, end if text.startswith("# ") else stop)
        if match:
            end, text = match.end(), match[0].decode()
            found = islice(cell.finditer(separator + text), MAX_COLUMNS + 1)
            cells = [(each[2] or (each[1] or "").replace('""', '"')).strip() for each in found]
        else:
            cells = list(map(str.strip, text.split(mark, MAX_COLUMNS)))
        if len(cells) > 1 or any(cells):
            yield Row(line, cells, text, start, end, quoted and not match)
        start, line = end, line + (text.count("\n") if match else 1)


def cells_of(line: bytes, separator: str) -> list[str]:
    """The cells of one line, taken alone."""
    return next((row.cells for row in rows(line, separator, Span(0, len(line), 1))), [])
