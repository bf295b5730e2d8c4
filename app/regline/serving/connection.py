"""uvicorn's HTTP connection, with what ASGI cannot express."""

import asyncio
import socket
import sys
from functools import cache
from http import HTTPStatus
from itertools import chain
from typing import cast
from urllib.parse import quote

import httptools
from uvicorn._types import ASGI3Application
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from regline.estimation.errors import Refusal
from regline.formats.errors import BodyCode
from regline.serving.exchange import ARRIVED
from regline.serving.monitoring import id_of_request
from regline.serving.problems import Reply, ServiceCode, problem
from regline.settings import Settings

_LONGEST_HEAD, _MOST_HEADERS = 64 * 1024, 200
_LINGER_SECONDS = 2
_ASCII = bytes(range(128))


@cache
def _stall_seconds() -> float:
    return Settings.from_environment().stall_seconds


class _Corked:
    """A transport that sends an answer's head with its body: a tenth of a small fit's time."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head:
            self._transport.writelines((self._head, data))
            self._head = b""
        elif data.startswith(b"HTTP/1.1 200"):  # another write follows, if only an empty one
            self._head = data
        elif data:
            self._transport.write(data)


def _escaped(data: bytes) -> bytes:
    """curl sends ?x=Größe as it was typed, which the parser would refuse."""
    line, newline, rest = data.partition(b"\n")
    return quote(line, safe=_ASCII).encode() + newline + rest


class Connection(HttpToolsProtocol):
    """Bounds a request's head in size and time, ignores trailers, drops a client that stops
    reading, and declines an offer of HTTP/2 without losing the body that follows it."""

    _in_head = _in_body = False
    _framing_bytes = 0
    """Those of the reads since the last that ended a head or held part of a body."""
    _head_timer: asyncio.TimerHandle | None = None
    _running: RequestResponseCycle | None = None
    _refusal: Refusal | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._corked = cast(asyncio.Transport, _Corked(transport))
        self._close_when_idle()
        connected = transport.get_extra_info("socket")
        # Only the kernel can tell a slow reader from a stalled one.
        if sys.platform == "linux" and connected.family != socket.AF_UNIX:
            connected.setsockopt(
                socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(1000 * _stall_seconds())
            )

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # uvicorn tells only the last of a client's pipelined requests, and not the one that runs.
        self._disconnect_running()

    def _disconnect_running(self) -> None:
        if self._running and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()

    def _close_when_idle(self) -> None:
        idle = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)
        self.timeout_keep_alive_task = idle

    def data_received(self, data: bytes | memoryview) -> None:
        if self._refusal:
            return
        data = bytes(data)
        self._unset_keepalive_if_required()
        at_first_line = not self._in_body and not (self._in_head and self.headers)
        self._framing_bytes += len(data)
        try:
            self._parse(_escaped(data) if at_first_line and not data[:4096].isascii() else data)
            if self._framing_bytes > _LONGEST_HEAD:  # a header or a trailer that does not end
                self._refuse(_too_long())
        except httptools.HttpParserError as error:
            cause = error.__context__ or error  # what a callback raised, if one did
            self._refuse(cause if isinstance(cause, Refusal) else _not_http(cause))
        if self._in_head:
            if not self._head_timer and not self.flow.read_paused and not self._refusal:
                self._head_timer = self.loop.call_later(_stall_seconds(), self._give_up_on_head)
        elif self.cycle is None or self.cycle.response_complete:
            self._close_when_idle()  # blank lines, or the rest of a body that was answered unread

    def _give_up_on_head(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
        elif not self._refusal:
            self.cycle.keep_alive = False  # the request before it still gets its answer

    def _parse(self, data: bytes) -> None:
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                # The parser has stopped at the offer, so a new one reads the head without it.
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _head_without_offer(self) -> bytes:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        headers = (b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(headers))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_head = True

    def on_headers_complete(self) -> None:
        self._in_head, self._framing_bytes = False, 0
        if self._head_timer:
            self._head_timer.cancel()
            self._head_timer = None
        length = len(self.url) + sum(map(len, chain.from_iterable(self.headers)))
        if len(self.headers) > _MOST_HEADERS or length >= _LONGEST_HEAD:
            raise _too_long()
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self._in_body = True
            self.headers = []  # so that trailers do not join the request's own list
            if self.scope["method"] == "POST":
                self.cycle.transport = self._corked
        elif self.parser.get_method() == b"CONNECT":
            raise Refusal(ServiceCode.METHOD_NOT_ALLOWED, "This service is not a proxy.")

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: ASGI3Application) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def on_body(self, body: bytes) -> None:
        self._framing_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body = False
        if not self.parser.should_upgrade():
            self.scope["state"][ARRIVED] = True
            super().on_message_complete()

    def _refuse(self, refusal: Refusal) -> None:
        """Answer a request that is not HTTP, but only after those that came before it."""
        self._refusal = refusal
        if self._in_body and self.cycle is self._running:
            self._disconnect_running()
            self._end(None if self.cycle.response_started else refusal)
        elif self._running is None or self._running.response_complete:
            self._end(refusal)
        elif self._in_body:
            self.pipeline.popleft()

    def on_response_complete(self) -> None:
        is_last = not self.pipeline
        super().on_response_complete()
        if self._refusal and is_last and not self.transport.is_closing():
            self._end(self._refusal)

    def _end(self, refusal: Refusal | None) -> None:
        """Closing on unread bytes resets the connection, so the client gets a moment to read."""
        if refusal:
            request_id = id_of_request(self.scope["headers"] if self.scope else ())
            fields = {"request_id": request_id, "code": refusal.code}
            self.logger.warning("Invalid HTTP request received.", extra={"fields": fields})
            self.transport.write(_as_http(problem(refusal), request_id))
        self.transport.write_eof()
        self.flow.resume_reading()
        self.loop.call_later(_LINGER_SECONDS, self.transport.close)


def _as_http(reply: Reply, request_id: str) -> bytes:
    head = (
        f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}\r\n"
        f"connection: close\r\ncontent-type: {reply.media_type}\r\n"
        f"content-length: {len(reply.body)}\r\nx-request-id: {request_id}\r\n\r\n"
    )
    return head.encode() + reply.body


def _too_long() -> Refusal:
    detail = (
        f"The request's head is too long: the limits are {_MOST_HEADERS} headers and "
        f"{_LONGEST_HEAD:,} bytes. Send fewer or shorter headers, or a shorter URL."
    )
    return Refusal(ServiceCode.HEAD_TOO_LARGE, detail)


def _not_http(error: BaseException) -> Refusal:
    """The parser's reasons are fixed words, except that a fault of the URL may quote it."""
    fixed = type(error) in (httptools.HttpParserError, httptools.HttpParserInvalidMethodError)
    reason = str(error) if fixed else "Invalid URL"
    in_url = "URL" in reason.upper() or "HTTP/" in reason
    cure = "Percent-encode any spaces in the URL." if in_url else "Correct that part of it."
    return Refusal(BodyCode.MALFORMED_BODY, f"The request is not valid HTTP/1.1 ({reason}). {cure}")
