"""The one estimate of a request's time and memory, and the limits on what it may ask for.

The estimate decides whether a request is answered at once, queued or refused. It is refined as
the request is read: from the body's size, then from its marks, and then from what it asks for.
The constants are rough upper figures for one core, which `make stress` checks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from regline.estimation.errors import Location, Refusal
from regline.formats.errors import BodyCode
from regline.formats.json.decoding import count
from regline.serving.memory import keep_little_freed_memory
from regline.settings import MIB, PREFIX, Settings

MAX_REPLICATIONS = 1_000_000
"""Quantiles need every replication's estimates at once; this keeps them to 16 MB."""
SMALL_BYTES = 512 * 1024
"""A longer body is never read on the event loop."""
_VALUES_A_ROW, _MOST_LISTS = 7, 100
"""The widest row of any request is a partition with its group."""
_TOO_SHORT_TO_COUNT = 20_000


class Cost(NamedTuple):
    seconds: float = 0.0
    memory: float = 0.0
    """In bytes."""

    def plus(self, other: "Cost", times: float = 1) -> "Cost":
        return Cost(self.seconds + times * other.seconds, self.memory + times * other.memory)

    def within(self, other: "Cost") -> bool:
        return self.seconds <= other.seconds and self.memory <= other.memory


TRIVIAL = Cost(0.0006, 8 * MIB)
"""So little that it need not even take turns with other requests on the event loop."""
TINY = Cost(0.00023, TRIVIAL.memory)
"""A plain fit of a few rows, which need not take turns however busy the loop is."""
AT_ONCE = Cost(0.006, 24 * MIB)
SHORT = Cost(0.5, 128 * MIB)
"""A helper is kept for requests within this while all others are busy with longer ones."""

ROW = Cost(100e-9, 100)
_BYTE, _VALUE, _TEXT, _RECORD = Cost(2e-9, 3), Cost(20e-9, 34), Cost(100e-9, 20), Cost(700e-9, 40)
_WORST_BYTE = Cost(12e-9, _BYTE.memory + _VALUE.memory / 2)
_CONVERTED_VALUE, _CONVERTED_RECORD = Cost(60e-9, 80), Cost(0, 250)
_FILE_BYTE, _FILE_MARK = Cost(8e-9, 5), Cost(150e-9, 0)
_GROUP, _PREDICTION, _DRAW = Cost(20e-6, 2500), Cost(1.5e-6, 300), Cost(6e-9)
_REPLICATION, _LABEL = Cost(200e-9, 100), Cost(1e-6, 150)


def too_large(what: str, setting: str, settings: Settings, cure: str, *places: Location) -> Refusal:
    limit = f"{getattr(settings, setting):,} ({PREFIX}{setting.upper()})"
    return Refusal(BodyCode.TOO_LARGE, f"{what}: the limit is {limit}. {cure}", *places)


def too_many_bytes(settings: Settings) -> Refusal:
    what = "The body, once decompressed, has too many bytes"
    return too_large(what, "max_body_bytes", settings, "Send moments to /v1/fit/moments instead.")


def too_many_rows(settings: Settings, *places: Location) -> Refusal:
    cure = "Send fewer, or send moments to /v1/fit/moments."
    return too_large("There are too many rows", "max_rows", settings, cure, *places)


def of_size(size: int, seconds: float = 0.0) -> Cost:
    """That of a usual body of so many bytes, which has not been looked at; plus some seconds."""
    return Cost(seconds + size * 5e-9, size * 6)


def _require_few_values(text: bytes, values: int, objects: int, settings: Settings) -> None:
    """Refuse a body that plainly has too many rows, before parsing takes the memory."""
    most = settings.max_rows + _MOST_LISTS
    if values > _VALUES_A_ROW * most or objects > most:
        raise too_many_rows(settings)
    start = 0
    for _ in range(_MOST_LISTS * (values > 2 * most)):
        end = text.find(b'"', start) % (len(text) + 1)  # a list of numbers lies between two quotes
        if text.count(b",", start, end) - text.count(b"[", start, end) > settings.max_rows:
            raise too_many_rows(settings)
        start = min(end + 1, len(text))


def share(size: int) -> float:
    """The memory that a helper may take for a body of so many bytes. With the worker's own copy
    of the body and what the allocators keep, that stays within ten times its size, and 50 MB."""
    return 7.5 * size + 30e6


def leaves_room(parsing: Cost, size: int) -> bool:
    """Whether a parsed body fits in its share, along with the numbering of its labels."""
    return parsing.memory + 15e6 <= share(size)


def of_json(text: bytes, settings: Settings, *, converted: bool = False) -> Cost:
    """That of parsing a body at once; or of making a Python object of all that is in it."""
    size = len(text)
    # Counting takes time too, so a body is not looked at where the worst case would do as well.
    if not converted and size < _TOO_SHORT_TO_COUNT:
        return Cost(size * _WORST_BYTE.seconds, size * _WORST_BYTE.memory)
    cost = Cost().plus(_BYTE, size)
    if not converted and size > SMALL_BYTES:
        # In a body of numbers, one count of all else settles it.
        marks = count(text, lambda codes: codes - ord("-") > ord("9") - ord("-"))
        at_most = Cost(of_size(size).seconds, cost.memory + marks * _RECORD.memory)
        if marks <= 2 * settings.max_rows and leaves_room(at_most, size):
            return at_most
    values = count(text, lambda codes: codes == ord(","))
    records = count(text, lambda codes: codes | 0x20 == ord("{"))  # which also finds [
    many = records > settings.max_rows
    _require_few_values(text, values, count(text, lambda c: c == ord("{")) if many else 0, settings)
    cost = cost.plus(_VALUE, values).plus(_RECORD, records)
    if converted:
        return cost.plus(_CONVERTED_VALUE, values).plus(_CONVERTED_RECORD, records)
    return cost.plus(_TEXT, count(text, lambda codes: codes == ord('"')) / 2)


def in_pieces(at_once: Cost, size: int) -> Cost:
    """That of parsing a body a piece at a time."""
    return Cost(2 * at_once.seconds, share(size))


def of_text_table(content: bytes) -> Cost:
    cost = Cost().plus(_FILE_BYTE, len(content))
    if len(content) > SMALL_BYTES:
        return cost
    return cost.plus(
        _FILE_MARK, count(content, lambda codes: (codes <= ord(",")) | (codes == ord(";")))
    )


@dataclass
class Work:
    """What a request asks for."""

    rows: int = 0
    row: Cost = ROW
    """That of each row."""
    seconds: float = 0.0
    """Whatever else there is."""
    replications: int = 0
    passes: int = 1
    """How many fits each replication counts as."""
    groups: int = 0
    predictions: int = 0
    texts: dict[str, Sequence[str]] = field(default_factory=dict)
    """The names and distinct labels, by field."""

    def cost(self) -> Cost:
        row = self.row
        cost = Cost(self.seconds + self.rows * row.seconds, self.rows * row.memory)
        if self.replications:
            cost = cost.plus(_DRAW, self.rows * self.replications * self.passes**2)
            cost = cost.plus(_REPLICATION, self.replications)
        if self.groups or self.predictions:
            cost = cost.plus(_GROUP, self.groups).plus(_PREDICTION, self.predictions)
        for texts in self.texts.values():
            cost = cost.plus(_LABEL, len(texts))
        return cost

    def require_within(self, settings: Settings) -> None:
        if self.rows > settings.max_rows:
            raise too_many_rows(settings)
        if self.groups > settings.max_groups:
            cure = "Split them over several requests."
            raise too_large("There are too many groups", "max_groups", settings, cure, ("groups",))
        if self.predictions > settings.max_rows:
            cure = "Ask for fewer values."
            raise too_large("There are too many predictions", "max_rows", settings, cure)
        if self.rows * self.passes * self.replications > settings.max_work:
            what = "rows × replications" + f" × {self.passes}" * (self.passes > 1) + " is too much"
            raise too_large(what, "max_work", settings, "Lower either.", ("replications",))
        if self.replications > MAX_REPLICATIONS:
            detail = f"There are too many replications: the limit is {MAX_REPLICATIONS:,}."
            raise Refusal(BodyCode.TOO_LARGE, detail, ("replications",))
        for name, texts in self.texts.items():
            require_short(name, max(map(len, texts), default=0), settings)


def require_short(name: str, length: int, settings: Settings) -> None:
    if length > settings.max_label_length:
        what = f"A text in {name} has too many characters"
        raise too_large(what, "max_label_length", settings, "Shorten it.", (name,))


class Costlier(Exception):
    """The request costs more than it may where it is running, and must start again elsewhere."""

    def __init__(self, cost: Cost) -> None:
        self.cost = cost


class Budget:
    """What a running request may spend. It asks before each step that takes time or memory."""

    def __init__(
        self, settings: Settings, granted: Cost, extend: Callable[[Cost], bool] | None = None
    ) -> None:
        self.settings, self.granted, self._extend = settings, granted, extend
        self.reading = Cost()
        """The cost of reading the body, which that of the work comes on top of."""
        self.size = 0
        """The body's bytes, once decompressed."""

    def allow(self, cost: Cost) -> None:
        if cost.memory > self.settings.max_working_bytes:
            what = f"The request would take about {cost.memory:,.0f} bytes of memory"
            cure = "Send fewer rows, in columns of numbers or as Parquet, or send moments."
            raise too_large(what, "max_working_bytes", self.settings, cure)
        if not cost.within(self.granted):
            if not (self._extend and self._extend(cost)):
                raise Costlier(cost)
            self.granted = cost

    def allow_reading(self, cost: Cost) -> None:
        self.allow(cost)
        self.reading = cost

    def allow_work(self, work: Work) -> None:
        work.require_within(self.settings)
        cost = work.cost()
        # What parsing took is free again by the time that the work starts.
        self.allow(Cost(self.reading.seconds + cost.seconds, max(self.reading.memory, cost.memory)))
        if cost.memory > share(self.size):  # which is too much for the event loop
            keep_little_freed_memory()
