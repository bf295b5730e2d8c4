"""The columns of a table, by name: which one the caller means."""

import re
import unicodedata
from collections.abc import Callable
from itertools import islice

from regline.estimation.errors import Cure, Refusal
from regline.formats.errors import BodyCode
from regline.formats.tables import looks
from regline.formats.tables.reading import ROLES, curable, unreadable
from regline.formats.tables.records import MAX_COLUMNS
from regline.formats.text import printable

POSITIONAL = re.compile(r"column_([1-9][0-9]{0,5})", re.IGNORECASE)
ACROSS = "Series that run across columns are not read: transpose them, so that each is a column."
_LONGEST = 300
_COLUMNS_NAMED = 30


def require_few(columns: int) -> None:
    if columns > MAX_COLUMNS:
        detail = f"There are more than {MAX_COLUMNS:,} columns. Send only those that are needed."
        raise Refusal(BodyCode.TOO_LARGE, detail)


def folded(name: str) -> str:
    """A name without its case, its padding, or the # of a header that is written as a note."""
    # Normalisation is quadratic in a run of combining marks, so only the start gets it.
    start = unicodedata.normalize("NFKC", name[:_LONGEST])
    return " ".join((start + name[_LONGEST:]).casefold().split()).lstrip("# ") or name


def name_of(header: list[str], position: int) -> str:
    return header[position] or f"column_{position + 1}"


def _listed(header: list[str]) -> str:
    shown = range(min(len(header), _COLUMNS_NAMED))
    listed = ", ".join(f'"{printable(name_of(header, i), 60)}"' for i in shown)
    more = ", …" if len(header) > _COLUMNS_NAMED else ""
    across = f" {ACROSS}" if sum(map(looks.is_value, header)) > 3 else ""
    return f"The columns are {listed}{more}.{across}"


def matches(header: list[str], name: str) -> list[int]:
    """The columns that a name may mean."""
    found = [i for i, each in enumerate(header) if each == name]
    if not found:
        wanted = folded(name)
        found = [i for i, each in enumerate(header) if folded(each) == wanted]
    if not found and (match := POSITIONAL.fullmatch(name)) and int(match[1]) <= len(header):
        return [int(match[1]) - 1]
    return found


def _named(header: list[str], role: str, name: str) -> int:
    if len(found := matches(header, name)) == 1:
        return found[0]
    shown = f'"{printable(name, 60)}"'
    if found:
        cures = [Cure(f"Use column {i + 1}", {role: f"column_{i + 1}"}) for i in found[:10]]
        raise curable(f"{len(found)} columns are called {shown}.", None, *cures)
    cause = f"There is no column {shown} for {role}. {_listed(header)}"
    if any(header):
        cure = "Choose one of them or, in a text file, give separator or header."
        raise unreadable(f"{cause} {cure}", role)
    cure = "No header was found, so choose one of these, or give header and lines."
    raise unreadable(f"{cause} {cure}", role, "header", "lines")


def choose(header: list[str], names: dict[str, str], used: Callable[[int], bool]) -> dict[str, int]:
    """The column for each role. Of two that are used, x is the first, unless they are y and x."""
    chosen = {role: _named(header, role, names[role]) for role in ROLES if role in names}
    if unnamed := [role for role in ("x", "y") if role not in chosen]:
        rest = [i for i in range(len(header)) if i not in chosen.values()]
        if len(rest) > len(unnamed):
            rest = list(islice(filter(used, rest), 3))
        if len(header) == 1:
            cure = "Send two or, if another character separates them, give separator."
            raise unreadable(f"The table has one column. {cure}", "separator")
        if len(rest) != len(unnamed):
            cure = "Say which columns to use, as in ?x=…&y=…."
            raise unreadable(f"{_listed(header)} {cure}", *unnamed)
        if [folded(header[i]) for i in rest] == ["y", "x"]:
            rest.reverse()
        chosen |= zip(unnamed, rest, strict=True)
    return chosen
