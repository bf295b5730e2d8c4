import pytest

from regline.estimation.errors import Refusal
from regline.formats.tables import reader
from regline.formats.tables.reading import Reading


def anything(rows, nbytes):
    pass


def read(text, columns=None, allow=anything, **options):
    content = text if isinstance(text, bytes) else text.encode()
    return reader.read(content, Reading(columns or {}, **options), allow)


def refused(text, columns=None, **options):
    with pytest.raises(Refusal) as raised:
        read(text, columns, **options)
    return raised.value


def refusal(text, columns=None, **options):
    return refused(text, columns, **options).detail


def counted(table):
    """A date x, in its unit since 1970."""
    return list(table.x.view("i8") / table.time_unit.microseconds)


def follow(text, cure, columns=None, **options):
    """The table that a file gives with a cure's query."""
    query = dict(cure.query)
    if query.pop("missing", None):
        options["drop_missing"] = True
    columns = (columns or {}) | {role: query.pop(role) for role in "xy" if role in query}
    return read(text, columns, **options | query)


def listed(text, **options):
    content = text if isinstance(text, bytes) else text.encode()
    return reader.list_columns(content, Reading(**options), anything)


def pairs(table):
    return list(zip(table.x.tolist(), table.y.tolist(), strict=True))
