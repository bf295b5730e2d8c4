"""The options that say where the table is in a text file."""

import re
import sys
from itertools import pairwise
from typing import NamedTuple

from regline.estimation.errors import invalid
from regline.formats.tables.reading import Reading
from regline.formats.tables.records import BLANKS

_RANGE = re.compile(r"([1-9][0-9]{0,9})(-([1-9][0-9]{0,9})?)?")


class Options(NamedTuple):
    separator: str | None
    header: int | None
    """The header's line; 0 where the caller says that there is none."""
    lines: list[range]


def _separator(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": BLANKS}.get(text.lower(), text)
    if len(mark) != 1 or mark in '"\r\n' or mark.isalnum():
        detail = "separator cannot be used. Give tab, space, or one character such as | or ;."
        raise invalid("separator", detail)
    return mark


def _header(text: str) -> int:
    if text.lower() == "none":
        return 0
    if not re.fullmatch("[1-9][0-9]{0,9}", text):
        raise invalid("header", "header cannot be used. Give a line's number, from 1, or none.")
    return int(text)


def _range(text: str) -> range:
    if not (match := _RANGE.fullmatch(text.strip())):
        return range(0)
    last = match[3] if match[2] else match[1]
    return range(int(match[1]), int(last) + 1 if last else sys.maxsize)


def _lines(text: str) -> list[range]:
    ranges = [_range(part) for part in text.split(",")]
    if not all(ranges) or any(a.stop > b.start for a, b in pairwise(ranges)):
        detail = "lines cannot be used. Give rising numbers from 1, as in 12-40, 12- or 2-9,11-."
        raise invalid("lines", detail)
    return ranges


def parse(reading: Reading) -> Options:
    options = Options(
        None if reading.separator is None else _separator(reading.separator),
        None if reading.header is None else _header(reading.header),
        [] if reading.lines is None else _lines(reading.lines),
    )
    if options.header and options.lines and options.header >= options.lines[0].start:
        raise invalid("lines", "lines must start below the header. Give a later first line.")
    return options
