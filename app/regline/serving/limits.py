"""What a request may ask for, and the memory that it reserves before it takes any.

The reservation is an upper bound, which `make stress` holds against real peaks. It also decides
where the request runs: at once, on the event loop, if it is at most `AT_ONCE`, and otherwise in
a helper.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from regline.estimation.errors import Location, Refusal
from regline.formats.errors import BodyCode
from regline.settings import MIB, PREFIX, Settings

TINY = 192 * 1024
"""A request within this does not even wait for others that are answered at once."""
AT_ONCE = 4 * MIB
SMALL = 64 * MIB
"""One helper is kept for requests within this, so that they need not wait for long ones."""
MAX_REPLICATIONS = 1_000_000
"""Quantiles need every replication's estimates at once; this keeps them to 16 MB."""


class Needs(NamedTuple):
    """The bytes that a route reserves, under its hungriest options and with its reply."""

    base: int
    """For any request. It is generous where even a few rows are slow, which leaves room for
    fewer of them on the event loop, or for none."""
    row: int


NEEDS = {
    "/v1/fit": Needs(0, 340),
    "/v1/fit/groups": Needs(AT_ONCE, 320),
    "/v1/fit/moments": Needs(MIB, 400),
    "/v1/fit/groups/moments": Needs(AT_ONCE, 400),
    "/v1/fit/ar1": Needs(AT_ONCE, 300),
    "/v1/fit/deming": Needs(MIB, 400),
    "/v1/forecast": Needs(16 * MIB, 490),
    "/v1/predict": Needs(0, 0),
    "/v1/calibrate": Needs(0, 0),
    "/v1/describe": Needs(MIB, 280),
    "/v1/diagnose": Needs(3 * MIB, 460),
    "/v1/bootstrap": Needs(AT_ONCE, 300),
    "/v1/simulate": Needs(AT_ONCE, 200),
    "/v1/fit/csv": Needs(3 * MIB, 420),
    "/v1/sample/csv": Needs(3 * MIB, 320),
    "/v1/columns/csv": Needs(3 * MIB, 0),
    "/v1/table/fits": Needs(AT_ONCE, 340),
    "/v1/table/rows": Needs(AT_ONCE, 340),
    "/v1/report": Needs(3 * MIB, 420),
    "/v1/plot": Needs(32 * MIB, 420),
    "/v1/analysis/csv": Needs(32 * MIB, 480),
}

# The bytes that are reserved for each of these.
_BODY_BYTE = 5
_TEXT_BYTE = 8
_BINARY_BYTE = 3
_CELL_BYTE = 2
_ROW_READ = 80
_LABEL = 250
_TIME = 150
_GROUP = 7000
_PREDICTION = 530
_REPLICATION = 200

_MOST_KEPT_BY_ALLOCATORS = 192 * MIB
_MOST_OBJECTS_BESIDE_ROWS = 100


@dataclass(slots=True)
class Size:
    """What a valid request asks for."""

    rows: int = 0
    groups: int = 0
    predictions: int = 0
    """The values that are asked at, for each group."""
    times: int = 0
    """Those of the predictions that may be answered with dates."""
    replications: int = 0
    passes: int = 1
    """How many fits each replication counts as."""
    texts: dict[str, Sequence[str]] = field(default_factory=dict)
    """The names and the distinct labels, by field."""


def _too_large(
    what: str, setting: str, settings: Settings, cure: str, *places: Location
) -> Refusal:
    limit = f"{getattr(settings, setting):,} ({PREFIX}{setting.upper()})"
    return Refusal(BodyCode.TOO_LARGE, f"{what}: the limit is {limit}. {cure}", *places)


def require_body(size: float, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        what = "The body, once decompressed, has too many bytes"
        cure = "Send moments to /v1/fit/moments instead."
        raise _too_large(what, "max_body_bytes", settings, cure)


def require_rows(rows: int, settings: Settings, *places: Location) -> None:
    if rows > settings.max_rows:
        cure = "Send fewer, or send moments to /v1/fit/moments."
        raise _too_large("There are too many rows", "max_rows", settings, cure, *places)


def require_short(name: str, length: int, settings: Settings) -> None:
    if length > settings.max_label_length:
        what = f"A text in {name} has too many characters"
        raise _too_large(what, "max_label_length", settings, "Shorten it.", (name,))


def _require_within_limits(size: Size, settings: Settings) -> None:
    require_rows(size.rows, settings)
    if size.groups > settings.max_groups:
        cure = "Split them over several requests."
        raise _too_large("There are too many groups", "max_groups", settings, cure, ("groups",))
    if size.predictions * max(size.groups, 1) > settings.max_rows:
        cure = "Ask for fewer values."
        raise _too_large("There are too many predictions", "max_rows", settings, cure)
    if size.rows * size.passes * size.replications > settings.max_work:
        passes = f" × {size.passes}" if size.passes > 1 else ""
        what = f"rows × replications{passes} is too much"
        raise _too_large(what, "max_work", settings, "Lower either.", ("replications",))
    if size.replications > MAX_REPLICATIONS:
        detail = f"There are too many replications: the limit is {MAX_REPLICATIONS:,}."
        raise Refusal(BodyCode.TOO_LARGE, detail, ("replications",))
    for name, texts in size.texts.items():
        require_short(name, max(map(len, texts), default=0), settings)


def _require_memory(needed: int, settings: Settings) -> None:
    if needed > settings.max_working_bytes:
        what = f"The request could take {needed:,} bytes of memory"
        cure = "Send fewer rows, in columns of numbers or as Parquet, or send moments."
        raise _too_large(what, "max_working_bytes", settings, cure)


def to_start(settings: Settings, route: str, body_bytes: int) -> int:
    """The reservation of a request whose body has not been looked at."""
    needed = NEEDS[route].base + _BODY_BYTE * body_bytes
    _require_memory(needed, settings)
    return needed


class NeedsMore(Exception):
    """The request cannot have so many bytes where it is running, and must start again."""

    def __init__(self, needed: int) -> None:
        self.needed = needed


class Reservation:
    """The memory of a running request, which asks before each step that takes more.

    The steps are the body; then its JSON, with any labels and times, or its file and table; and
    then the work.
    """

    def __init__(
        self,
        settings: Settings,
        route: str,
        granted: int,
        ask: Callable[[int], bool] = lambda _: False,
    ) -> None:
        self.settings = settings
        self.granted = min(granted, settings.max_working_bytes)
        self._needs, self._ask = NEEDS[route], ask
        self._body = self._reading = self._step = 0

    def _reserve(self, step: int) -> None:
        """For a step that starts once the last one's memory is free again."""
        self._step = step
        needed = self._needs.base + step
        _require_memory(needed, self.settings)
        if needed > SMALL // 2:  # allocators keep some of the large blocks that are freed
            kept = min(2 * needed // 3, _MOST_KEPT_BY_ALLOCATORS)
            needed = min(needed + kept, self.settings.max_working_bytes)
        if needed > self.granted:
            if not self._ask(needed):
                raise NeedsMore(needed)
            self.granted = needed

    def for_body(self, size: int) -> None:
        """To hold it, and to change its encoding."""
        self._body = size
        self._reserve(_BODY_BYTE * size)

    def for_text_file(self, size: int) -> None:
        """Of so many bytes, at most, once it is in UTF-8."""
        self._reading = _TEXT_BYTE * size
        self._reserve(self._reading)

    def for_binary_file(self) -> None:
        """Never on the event loop: a damaged file can bring down the process that reads it."""
        self._reading = _BINARY_BYTE * self._body + AT_ONCE
        self._reserve(self._reading)

    def for_json(self, rows: int, parsing: int) -> None:
        require_rows(rows - _MOST_OBJECTS_BESIDE_ROWS, self.settings)
        self._reserve(parsing)

    def for_labels(self, distinct: int) -> None:
        """On top of the parsed body."""
        self._reserve(self._step + _LABEL * distinct)

    def for_times(self, count: int) -> None:
        """On top of the parsed body."""
        self._reserve(self._step + _TIME * count)

    def for_polars(self) -> None:
        """Whatever it reads, it takes too long for a tiny request."""
        self._reserve(self._step + TINY)

    def for_table(self, rows: int, cell_bytes: int) -> None:
        require_body(cell_bytes, self.settings)
        require_rows(rows, self.settings)
        self._reserve(self._reading + _CELL_BYTE * cell_bytes + _ROW_READ * rows)

    def for_work(self, size: Size) -> None:
        _require_within_limits(size, self.settings)
        draws = size.rows * size.replications * size.passes
        self._reserve(
            (self._body if size.rows else 0)  # what is left of it: the file, or the labels
            + self._needs.row * size.rows
            + _GROUP * size.groups
            + (_PREDICTION * size.predictions + 2 * _TIME * size.times) * max(size.groups, 1)
            + _REPLICATION * size.replications
            + min(draws, SMALL)  # they are made in blocks, but a long run must not pass for small
        )
