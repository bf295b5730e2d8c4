"""uvicorn's HTTP connection, with the two time limits that ASGI cannot express.

It is built on zttp because httptools drops the body of a request that offers an upgrade to
HTTP/2, as Java's client and `curl --http2` do.
"""

import asyncio
from functools import cache

from uvicorn.protocols.http.zttp_impl import ZttpProtocol

from app.settings import Settings


@cache
def _stall_seconds() -> float:
    return Settings.from_environment().stall_seconds


class Connection(ZttpProtocol):
    """Drops a client that stalls before its request's head is whole, or stops reading a reply."""

    _head_timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None

    def _abort_later(self) -> asyncio.TimerHandle:
        return self.loop.call_later(_stall_seconds(), self.transport.abort)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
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
