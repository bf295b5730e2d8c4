"""The way of every POST: bytes → request → result. It runs in a worker or in a helper."""

import gzip
import inspect
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, get_type_hints

import numpy as np

from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.errors import BodyCode
from regline.formats.json.decoding import JsonList, as_utf8, decode
from regline.formats.tables.reading import TableFormat, format_of
from regline.serving import limits
from regline.serving.limits import NeedsMore, Reservation
from regline.serving.problems import internal_error, problem
from regline.serving.validation import Request, validate, validate_query
from regline.settings import MIB

GZIP = b"\x1f\x8b"

type Handler = Callable[..., object]


@dataclass
class Upload:
    """A body that is a file, and the reservation to read it under."""

    content: bytes
    reservation: Reservation


class Signature(NamedTuple):
    """What a handler takes: a JSON `request` or a `file`, and perhaps a `query`."""

    request: type[Request] | None = None
    query: type[Request] | None = None
    file: type[Upload] | None = None


@cache
def signature(handler: Handler) -> Signature:
    hints = get_type_hints(handler)
    return Signature(**{name: hints[name] for name in inspect.signature(handler).parameters})


@dataclass(slots=True)
class Job:
    """A request, but for its body."""

    route: str
    handler: Handler
    query: bytes
    zipped: bool
    request_id: str


def _unzip(body: bytes, reservation: Reservation) -> bytes:
    source, unzipped = gzip.GzipFile(fileobj=io.BytesIO(body)), io.BytesIO()
    try:
        while True:
            reservation.for_body(max(unzipped.tell(), len(body)) + MIB)
            if not unzipped.write(source.read(MIB)):
                return unzipped.getvalue()
            limits.require_body(unzipped.tell(), reservation.settings)
    except OSError, EOFError, zlib.error:
        detail = "The body is not whole gzip data. Send it whole, or uncompressed."
        raise Refusal(BodyCode.MALFORMED_BODY, detail) from None


def _upload(body: bytes, reservation: Reservation) -> Upload:
    content = _unzip(body, reservation) if body.startswith(GZIP) else body
    if format_of(content) is not TableFormat.CSV:
        reservation.for_binary_file()
    else:  # only what is not ASCII can grow on its way to UTF-8
        high = 0 if content.isascii() else np.count_nonzero(np.frombuffer(content, np.uint8) > 127)
        reservation.for_text_file(len(content) + 3 * int(high))
    return Upload(content, reservation)


def _request(model: type[Request], text: bytes, reservation: Reservation) -> Request:
    fields = decode(text, reservation.for_json)
    for name, value in fields.items():
        if isinstance(value, (JsonList, list)):
            limits.require_rows(len(value), reservation.settings, (name,))
    return validate(model, fields, reservation)


def answer(job: Job, body: bytes, reservation: Reservation) -> object:
    """The handler's result, to be sent as JSON, or a finished `Reply`. It may raise `NeedsMore`."""
    takes, request = signature(job.handler), None
    arguments: dict[str, object] = {}
    try:
        if takes.query:
            arguments["query"] = validate_query(takes.query, job.query, reservation)
        elif job.query:  # ignoring ?intercept=false would be a wrong answer
            detail = "This route takes no query parameters. Put the options in the JSON body."
            raise Refusal(ErrorCode.INVALID_REQUEST, detail)
        reservation.for_body(len(body))
        if job.zipped:
            body = _unzip(body, reservation)
        if takes.request:
            body = as_utf8(body)
            arguments["request"] = request = _request(takes.request, body, reservation)
            reservation.for_work(request.size())
        else:
            arguments["file"] = _upload(body, reservation)
        del body  # the largest thing here, and no longer needed
        return job.handler(**arguments)
    except Refusal as refusal:
        if request:
            refusal.faults = [(request.locate(place), why) for place, why in refusal.faults]
        return problem(refusal)
    except NeedsMore, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # a panic in a library written in Rust is no Exception
        return internal_error(error, job.request_id)
