"""From the bytes of a text file to its records, each with its line."""

import io
import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import charset_normalizer
import numpy as np
from numpy.typing import NDArray

from regline.formats.tables.names import MAX_COLUMNS
from regline.formats.tables.reading import unreadable

BLANKS = " "
"""The separator that stands for any run of spaces and tabs."""

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_OTHER_KINDS = {
    "workbook": (
        rb"PK\x03\x04|\xd0\xcf\x11\xe0",
        "a workbook or a zip archive. Save the sheet as CSV",
    ),
    "packed": (
        rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf",
        "compressed in a way that is not read. Unpack it",
    ),
    "binary": (
        rb"%PDF-|\x89PNG|\xff\xd8\xff|FEA1|Obj\x01|\x89HDF|CDF[\x01\x02]|SQLite f",
        "not text, Parquet or Arrow. Save it as one of those",
    ),
    "form": (
        rb"--[^\n]{1,80}\n(?i:content-disposition)",
        "a form upload. Send the file itself as the body, as curl's --data-binary does",
    ),
    "json": (
        rb"(?:\xef\xbb\xbf)?\s*" rb'(?:\{\s*"[^"\n]*"\s*:|\[\s*[\[{]|\[[-\d.\s]+,[-\d.\s]+[,\]])',
        "JSON or JSON Lines. Send it to a route that takes JSON, or save it as CSV",
    ),
    "page": (
        rb"(?i:\s*<(?:!doctype|html|\?xml|table))",
        "a web page or XML. Download the table as CSV",
    ),
}
_OTHER_KIND = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), look) for name, (look, _) in _OTHER_KINDS.items())
)
_BLOCK = 1 << 18


class Row(NamedTuple):
    line: int
    """The line that the record starts on, from 1."""
    cells: list[str]
    text: str
    start: int
    end: int
    """The record's offsets in the file."""


def blocks(content: bytes, start: int, end: int) -> Iterator[tuple[NDArray[np.uint8], ...]]:
    """The bytes, and the bytes one further on, in pieces that stay in the processor's cache."""
    codes = np.frombuffer(content, np.uint8)[start:end]
    for at in range(0, len(codes) - 1, _BLOCK):
        block = codes[at : at + _BLOCK + 1]
        yield block[:-1], block[1:]


def pieces(content: bytes, start: int, stop: int, size: int) -> Iterator[bytes]:
    """The lines between two offsets, about so many bytes of them at a time."""
    while start < stop:
        end = content.find(b"\n", start + size, stop) + 1 or stop
        yield content[start:end]
        start = end


def _has_lone_return(content: bytes) -> bool:
    pairs = blocks(content, 0, len(content))
    return b"\r" in content and any(((a == 13) & (b != 10)).any() for a, b in pairs)


def utf8(content: bytes) -> bytes:
    """The file in UTF-8, with a line feed in every line end."""
    if (other := _OTHER_KIND.match(content, 0, 1000)) and other.lastgroup:
        raise unreadable(f"The file is {_OTHER_KINDS[other.lastgroup][1]}.")
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    ).best()
    if match is None:
        raise unreadable("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    if match.encoding not in ("ascii", "utf_8"):
        content = str(match).encode()
    content = content.removeprefix("\ufeff".encode())
    if _has_lone_return(content):
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not content or content.isspace():
        raise unreadable("The file is empty. Check the export, and the path after curl's @.")
    if b"\n" not in content:
        raise unreadable(
            "The file has no second line. If curl sent it, use --data-binary: -d strips line ends."
        )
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
    """A record, and a cell in one. A quote counts only at the start of a cell."""
    mark = re.escape(separator)
    if separator == BLANKS:
        cell = r'"((?:[^"]++|"")*+)"(?!\S)|([^\s"]\S*+)'
        record, each = rf"(?:[ \t\r]*+(?:{cell}))*+[ \t\r]*+", cell
    else:
        cell = rf' *+(?:"((?:[^"]++|"")*+)"[ \r]*+|(?!")([^{mark}\n]*+))'
        record, each = rf"{cell}(?:{mark}{cell})*+", rf"{mark}{cell}"
    # Python 3.11 fails on groups inside a possessive repeat, and a record needs none.
    record = re.sub(r"\((?!\?)(?<!\\\()", "(?:", record)
    return re.compile(rf"{record}(?:\n|\Z)".encode()), re.compile(each)


def _quoted_cells(text: str, cell: re.Pattern[str]) -> list[str]:
    found = islice(cell.finditer(text), MAX_COLUMNS + 1)
    return [
        (match[2] or (match[1] or "").replace('""', '"').replace("\r\n", "\n")).strip()
        for match in found
    ]


def rows(
    content: bytes, separator: str, start: int, stop: int, line: int, *, strict: bool = False
) -> Iterator[Row]:
    """The records between two offsets that are not empty. `line` is that of the first offset."""
    mark = None if separator == BLANKS else separator
    while start < stop:
        end = content.find(b"\n", start, stop) + 1 or stop
        text, match, lines = content[start:end].decode(), None, 1
        if '"' in text:
            record, cell = _grammar(separator)
            in_note = text.startswith("# ")
            match = record.match(content, start, end if in_note else stop)
            if strict and not (match or in_note):
                raise unreadable(
                    f"line {line}: a quoted cell is not closed where it ends. Put the whole cell "
                    "in quotes and double any quote inside it, or give lines that leave it out.",
                    "lines",
                    line=line,
                )
        if match:
            end, text = match.end(), match[0].decode()
            cells, lines = _quoted_cells(separator + text, cell), text.count("\n")
        else:
            cells = list(map(str.strip, text.split(mark, MAX_COLUMNS)))
        if any(cells):
            yield Row(line, cells, text, start, end)
        start, line = end, line + lines


def cells_of(line: bytes, separator: str) -> list[str]:
    """The cells of one line, taken alone."""
    return next((row.cells for row in rows(line, separator, 0, len(line), 1)), [])
