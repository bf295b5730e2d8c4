"""A reply whose bytes are chosen, and every error as one: an RFC 9457 problem document."""

import sys
import traceback
from dataclasses import dataclass
from enum import StrEnum
from http import HTTPStatus

from regline.estimation.errors import MAX_PLACES_NAMED, Cure, ErrorCode, Location, Refusal
from regline.estimation.records import Record
from regline.formats.errors import BodyCode
from regline.formats.json.encoding import encode

JSON, MEDIA_TYPE = "application/json", "application/problem+json"


@dataclass(slots=True)
class Reply:
    media_type: str
    body: bytes = b""
    status: int = 200
    headers: tuple[tuple[bytes, bytes], ...] = ()
    code: str | None = None
    """That of a problem, for the log."""


class ServiceCode(StrEnum):
    """Why the service did not get as far as the data."""

    UNAUTHORIZED = "unauthorized"
    NOT_FOUND = "not_found"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    TIMEOUT = "timeout"
    UNSUPPORTED_ENCODING = "unsupported_encoding"
    HEAD_TOO_LARGE = "head_too_large"
    INTERNAL_ERROR = "internal_error"
    OVERLOADED = "overloaded"


CODES: list[str] = [*ErrorCode, *BodyCode, *ServiceCode]
_STATUS: dict[str, int] = {
    BodyCode.MALFORMED_BODY: 400,
    ServiceCode.UNAUTHORIZED: 401,
    ServiceCode.NOT_FOUND: 404,
    ServiceCode.METHOD_NOT_ALLOWED: 405,
    ServiceCode.TIMEOUT: 408,
    BodyCode.TOO_LARGE: 413,
    ServiceCode.UNSUPPORTED_ENCODING: 415,
    ServiceCode.HEAD_TOO_LARGE: 431,
    ServiceCode.INTERNAL_ERROR: 500,
    ServiceCode.OVERLOADED: 503,
}
_HEADERS: dict[str, tuple[tuple[bytes, bytes], ...]] = {
    ServiceCode.UNAUTHORIZED: ((b"www-authenticate", b"Bearer"),),
    ServiceCode.OVERLOADED: ((b"retry-after", b"2"),),
}
_LONGEST_KEY = 40


@dataclass(frozen=True)
class Fault(Record):
    """One place where a request is wrong."""

    pointer: str
    """A JSON Pointer into the body, such as /y/2, or to a query parameter, such as /kind."""
    detail: str
    """What is wrong there."""


@dataclass(frozen=True)
class Problem(Record):
    """Why there is no answer (RFC 9457)."""

    type: str
    """A URI for the kind of problem: urn:regline:problem: and the code."""
    title: str
    """The HTTP status in words."""
    status: int
    """The HTTP status."""
    detail: str
    """The cause and its cure, for people."""
    code: str
    """The kind of problem, for programs."""
    errors: list[Fault]
    """Up to 10 places at fault."""
    cures: list[Cure]
    """Ways to settle a doubt about a file, the likeliest first."""
    line: int | None = None
    """The line at fault, from 1, where the body is a text table."""


def status_of(code: str) -> int:
    return _STATUS.get(code, 422)


def pointer(location: Location) -> str:
    # An unknown key is the caller's text, of any length.
    keys = (str(key)[:_LONGEST_KEY].replace("~", "~0").replace("/", "~1") for key in location)
    return "".join(f"/{key}" for key in keys)


def problem(refusal: Refusal) -> Reply:
    code, status = refusal.code, status_of(refusal.code)
    faults = [Fault(pointer(place), why) for place, why in refusal.faults[:MAX_PLACES_NAMED]]
    kind, title = f"urn:regline:problem:{code}", HTTPStatus(status).phrase
    document = Problem(
        kind, title, status, refusal.detail, code, faults, refusal.cures, refusal.line
    )
    return Reply(MEDIA_TYPE, encode(document), status, _HEADERS.get(code, ()), code)


def internal_error(error: BaseException, request_id: str) -> Reply:
    """Log where it broke, and tell the caller nothing. The message could hold data: it is lost."""
    frames = traceback.extract_tb(error.__traceback__)
    where = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    entry = {"request_id": request_id, "exception": type(error).__name__, "traceback": where}
    print(encode(entry).decode(), file=sys.stderr, flush=True)
    detail = "The service failed. Quote the X-Request-ID header to whoever runs it."
    return problem(Refusal(ServiceCode.INTERNAL_ERROR, detail))
