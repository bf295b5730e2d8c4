"""uvicorn's HTTP connection, with what ASGI cannot express: two time limits, and fewer packets.

It is built on zttp because httptools drops the body of a request that offers an upgrade to
HTTP/2, as Java's client and `curl --http2` do.
"""

import asyncio
from functools import cache
from typing import Any, cast

from uvicorn.protocols.http.zttp_impl import ZttpProtocol

from app.settings import Settings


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


class Connection(ZttpProtocol):
    """Drops a client that stalls before its request's head is whole, or stops reading a reply."""

    _head_timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None

    def _abort_later(self) -> asyncio.TimerHandle:
        return self.loop.call_later(_stall_seconds(), self.transport.abort)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Corked(transport)))
        # A connection that says nothing is idle, like one between requests.
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, transport.close
        )

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self._head_timer = self._head_timer or self._abort_later()
        elif self._head_timer:
            self._head_timer.cancel()
            self._head_timer = None

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_timer = self._abort_later()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_timer:
            self._write_timer.cancel()

    def _unsupported_upgrade_warning(self) -> None:
        """An offer of HTTP/2 is declined in silence: some clients make it on every request."""
