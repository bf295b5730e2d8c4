"""uvicorn's HTTP connection, with what ASGI cannot express.

It is built on zttp because httptools drops the body of a request that offers an upgrade to
HTTP/2, as Java's client and `curl --http2` do.
"""

import asyncio
import socket
import sys
from functools import cache
from typing import Any, cast
from urllib.parse import quote

from uvicorn.protocols.http.zttp_impl import ZttpProtocol

from regline.estimation.errors import Refusal
from regline.formats.errors import BodyCode
from regline.serving.problems import MEDIA_TYPE, problem
from regline.settings import Settings


@cache
def _stall_seconds() -> float:
    return Settings.from_environment().stall_seconds


class _Corked:
    """A transport that sends an answer's head with its body: a tenth of a small fit's time."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head:
            self._transport.writelines((self._head, data))
            self._head = b""
        elif data.startswith(b"HTTP/1.1 200"):  # another write always follows, if only an empty one
            self._head = data
        elif data:
            self._transport.write(data)


def _escaped(data: bytes) -> bytes:
    """curl sends ?x=Größe as it was typed, which the parser would refuse."""
    line, newline, rest = data.partition(b"\n")
    return quote(line, safe=bytes(range(128))).encode() + newline + rest


class Connection(ZttpProtocol):
    """Drops a client that stalls before its request's head is whole, or stops reading a reply."""

    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Corked(transport)))
        self._close_when_idle()
        if sys.platform == "linux":  # only the kernel can tell a slow reader from a stalled one
            limit = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(1000 * _stall_seconds())
            transport.get_extra_info("socket").setsockopt(*limit)

    def _close_when_idle(self) -> None:
        idle = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)
        self.timeout_keep_alive_task = idle

    def data_received(self, data: bytes) -> None:
        cycle = self.cycle
        in_body = cycle is not None and cycle.more_body
        # While a request is being answered, these bytes may be the body of a pipelined one.
        between_requests = cycle is None or (cycle.response_complete and not in_body)
        if between_requests and not data[:4096].isascii():
            data = _escaped(data)
        super().data_received(data)
        if self.cycle is not cycle:
            if self._head_timer:
                self._head_timer.cancel()
                self._head_timer = None
        elif cycle is None or cycle.response_complete:
            if in_body:  # the rest of a body that was answered unread
                self._close_when_idle()
            elif not self._head_timer:
                self._head_timer = self.loop.call_later(_stall_seconds(), self.transport.abort)

    def send_400_response(self, msg: str) -> None:
        detail = "The request is not valid HTTP/1.1. Percent-encode any spaces in the URL."
        (body,) = problem(Refusal(BodyCode.MALFORMED_BODY, detail)).chunks
        head = (
            f"HTTP/1.1 400 Bad Request\r\ncontent-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}"
        )
        self.transport.write(f"{head}\r\nconnection: close\r\n\r\n".encode() + body)
        self.transport.close()

    def _unsupported_upgrade_warning(self) -> None:
        """An offer of HTTP/2 is declined in silence: some clients make it on every request."""
