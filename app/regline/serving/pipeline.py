"""The way of every POST: bytes → request → result. It runs in a worker or in a helper."""

import gzip
import inspect
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

import numpy as np

from regline.estimation.errors import ErrorCode, Refusal
from regline.formats.errors import BodyCode
from regline.serving.decoding import decode
from regline.serving.limits import too_many_bytes
from regline.serving.problems import problem
from regline.serving.validation import validate, validate_query
from regline.settings import Settings

SMALL_BYTES = 512 * 1024
SMALL_MICROSECONDS = 10_000
_SMALL_RECORDS = 10_000
"""A request within all of these is answered at once, on the event loop."""

Handler = Callable[..., Any]


class Heavy(Exception):
    """The request is too much work to do on the event loop."""


@dataclass
class Job:
    """A request, but for its body."""

    handler: Handler
    query: bytes
    zipped: bool
    request_id: str


@dataclass
class Upload:
    """A body that is a file, and the limits to read it within."""

    content: bytes
    settings: Settings


@cache
def parameters(handler: Handler) -> dict[str, Any]:
    """The types of a handler's parameters, which are among `request`, `file` and `query`."""
    hints = get_type_hints(handler)
    return {name: hints[name] for name in inspect.signature(handler).parameters}


def _unzip(body: bytes, limit: int) -> bytes:
    """At most one byte more than the limit."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        detail = "The body is not whole gzip data. Send it whole, or drop Content-Encoding."
        raise Refusal(BodyCode.MALFORMED_BODY, detail) from None


def _has_many_records(body: bytes, is_file: bool) -> bool:
    """A line of a file, a pair or a point can cost ten times what a number in a column does."""
    if len(body) < 2 * _SMALL_RECORDS:
        return False
    codes = np.frombuffer(body, np.uint8)
    starts = codes <= ord("\r") if is_file else codes | 0x20 == ord("{")  # the latter also finds [
    return bool(np.count_nonzero(starts) > _SMALL_RECORDS)


def _arguments(job: Job, body: bytes, settings: Settings, only_if_small: bool) -> dict[str, Any]:
    types = parameters(job.handler)
    arguments: dict[str, Any] = {}
    if "query" in types:
        arguments["query"] = validate_query(types["query"], job.query)
    elif job.query:  # ignoring ?intercept=false would be a wrong answer
        detail = "This route takes no query parameters. Put the options in the JSON body."
        raise Refusal(ErrorCode.INVALID_REQUEST, detail)
    if job.zipped:
        body = _unzip(body, SMALL_BYTES if only_if_small else settings.max_body_bytes)
        if len(body) > settings.max_body_bytes:
            raise too_many_bytes(settings)
    if only_if_small and (len(body) > SMALL_BYTES or _has_many_records(body, "file" in types)):
        raise Heavy
    if "request" in types:
        arguments["request"] = validate(types["request"], decode(body, settings))
    for argument in arguments.values():
        demand = argument.demand()
        demand.require_within(settings)
        if only_if_small and demand.microseconds() > SMALL_MICROSECONDS:
            raise Heavy
    if "file" in types:
        arguments["file"] = Upload(body, settings)
    return arguments


def answer(job: Job, body: bytes, settings: Settings, *, only_if_small: bool = False) -> object:
    """The handler's result, to be sent as JSON, or a finished `Reply`."""
    arguments: dict[str, Any] = {}
    try:
        arguments = _arguments(job, body, settings, only_if_small)
        del body  # the largest thing here, and no longer needed
        return job.handler(**arguments)
    except Refusal as refusal:
        if request := arguments.get("request"):
            refusal.faults = [(request.locate(place), why) for place, why in refusal.faults]
        return problem(refusal)
