"""The way of every POST: bytes → request → result. It runs in a worker or in a helper."""

import gzip
import inspect
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias, TypeVar, get_type_hints

from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.errors import BodyCode
from regline.formats.json import decoding, pieces
from regline.formats.json.decoding import JsonList
from regline.formats.json.pieces import LongList
from regline.formats.tables.reading import TableFormat, format_of
from regline.serving import cost
from regline.serving.cost import AT_ONCE, SMALL_BYTES, Budget, Cost, Work
from regline.serving.memory import keep_little_freed_memory
from regline.serving.problems import problem
from regline.serving.validation import Request, validate, validate_query

GZIP = b"\x1f\x8b"
_UNZIPPING = Cost(0.002, 2 * SMALL_BYTES)
_NEVER_ON_THE_LOOP = 2 * AT_ONCE.seconds

Handler: TypeAlias = Callable[..., object]
_Handler = TypeVar("_Handler", bound=Handler)


class Signature(NamedTuple):
    """What a handler takes: a JSON `request` or a `file`, and perhaps a `query`."""

    request: type[Request] | None = None
    query: type[Request] | None = None
    file: type["Upload"] | None = None
    least_seconds: float = 0.0


@cache
def signature(handler: Handler) -> Signature:
    hints = get_type_hints(handler)
    types = {name: hints[name] for name in inspect.signature(handler).parameters}
    return Signature(**types, least_seconds=sum(getattr(t, "SECONDS", 0) for t in types.values()))


_FURTHER_WORK: dict[Handler, Callable[[Work], Work]] = {}


def costs_more(added: Callable[[Work], Work]) -> Callable[[_Handler], _Handler]:
    """For a handler that does more with its request than the request's own route does."""

    def note(handler: _Handler) -> _Handler:
        _FURTHER_WORK[handler] = added
        return handler

    return note


@dataclass
class Job:
    """A request, but for its body."""

    handler: Handler
    query: bytes
    zipped: bool
    request_id: str


@dataclass
class Upload:
    """A body that is a file, and what may be spent on it."""

    content: bytes
    budget: Budget


def _unzip(body: bytes, budget: Budget) -> bytes:
    """In steps that double, each allowed before it is taken."""
    source, unzipped, step = gzip.GzipFile(fileobj=io.BytesIO(body)), io.BytesIO(), SMALL_BYTES
    budget.allow(_UNZIPPING)
    try:
        while unzipped.write(source.read(step)) == step:
            if (size := unzipped.tell()) > budget.settings.max_body_bytes:
                break
            step = min(size, 32 * SMALL_BYTES)
            budget.allow(cost.of_size(size + step, _NEVER_ON_THE_LOOP))
    except (OSError, EOFError, zlib.error):
        detail = "The body is not whole gzip data. Send it whole, or uncompressed."
        raise Refusal(BodyCode.MALFORMED_BODY, detail) from None
    if unzipped.tell() > budget.settings.max_body_bytes:
        raise cost.too_many_bytes(budget.settings)
    return unzipped.getvalue()


def _upload(body: bytes, budget: Budget) -> Upload:
    content = _unzip(body, budget) if body.startswith(GZIP) else body
    budget.size = len(content)
    if format_of(content) is TableFormat.CSV:
        budget.allow_reading(cost.of_text_table(content))
    else:  # a damaged file can bring down the process that reads it
        budget.allow_reading(cost.of_size(len(content) // 3, _NEVER_ON_THE_LOOP))
    return Upload(content, budget)


def _fields(text: bytes, budget: Budget) -> dict[str, object]:
    """By the quickest parser that can read the body within its share of memory."""
    at_once, settings = cost.of_json(text, budget.settings), budget.settings
    if cost.leaves_room(at_once, len(text)):
        budget.allow_reading(at_once)
        if (fields := decoding.decode_quickly(text)) is not None:
            return fields
    if len(text) <= SMALL_BYTES:
        budget.allow_reading(cost.of_json(text, settings, converted=True))
        return decoding.decode_in_general(text)
    budget.allow_reading(reading := cost.in_pieces(at_once, len(text)))
    keep_little_freed_memory()
    return pieces.decode(
        text,
        lambda piece: budget.allow(reading.plus(cost.of_json(piece, settings, converted=True))),
    )


def _request(model: type[Request], body: bytes, budget: Budget) -> Request:
    budget.size, most = len(body), budget.settings.max_rows
    fields = _fields(decoding.as_utf8(body), budget)
    for name, value in fields.items():
        if (isinstance(value, (JsonList, LongList)) and value.is_longer_than(most)) or (
            isinstance(value, list) and len(value) > most
        ):
            raise cost.too_many_rows(budget.settings, (name,))
    return validate(model, fields)


def answer(job: Job, body: bytes, budget: Budget) -> object:
    """The handler's result, to be sent as JSON, or a finished `Reply`."""
    takes, request = signature(job.handler), None
    arguments: dict[str, object] = {}
    try:
        if takes.query:
            arguments["query"] = validate_query(takes.query, job.query)
        elif job.query:  # ignoring ?intercept=false would be a wrong answer
            detail = "This route takes no query parameters. Put the options in the JSON body."
            raise Refusal(ErrorCode.INVALID_REQUEST, detail)
        if job.zipped:
            body = _unzip(body, budget)
        if takes.request:
            arguments["request"] = request = _request(takes.request, body, budget)
            work, further = request.work(), _FURTHER_WORK.get(job.handler)
            budget.allow_work(further(work) if further else work)
        else:
            arguments["file"] = _upload(body, budget)
        del body  # the largest thing here, and no longer needed
        return job.handler(**arguments)
    except Refusal as refusal:
        if request:
            refusal.faults = [(request.locate(place), why) for place, why in refusal.faults]
        return problem(refusal)
