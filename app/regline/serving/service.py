"""What the requests of one application share, and what is noted about each."""

import asyncio
import signal
import threading
from dataclasses import dataclass
from types import FrameType
from weakref import WeakKeyDictionary

from starlette.types import Scope

from regline.serving.pool import Pool
from regline.settings import Settings

_ROUNDS_TO_ARRIVE = 6
"""Those of the event loop that take a new connection as far as its request."""
_MOST_REPEATS = 8


class Service:
    """It needs no lifespan event, since an application that is mounted in another gets none."""

    def __init__(self, settings: Settings, handlers: str) -> None:
        """`handlers` names the module that each helper loads before its first request."""
        self.settings, self._handlers = settings, handlers
        self.stopping = self._hears_sigterm = False
        self.arrivals = 0
        self._pools = WeakKeyDictionary[asyncio.AbstractEventLoop, Pool]()

    @property
    def pool(self) -> Pool:
        """That of the running loop. Locks and pipes belong to one, and a test client makes many."""
        if (loop := asyncio.get_running_loop()) not in self._pools:
            self._pools[loop] = Pool(self.settings, self._handlers)
        return self._pools[loop]

    async def give_way(self, rounds: int = _ROUNDS_TO_ARRIVE) -> None:
        """Call before a step that holds the event loop, so that tiny requests go first.

        Such steps run one at a time. Each lets the loop go round so many times, and again while
        that brings new requests, since a round accepts only one connection.
        """
        async with self.pool.turn_on_the_loop:
            for _ in range(_MOST_REPEATS):
                before = self.arrivals
                for _ in range(rounds):
                    await asyncio.sleep(0)
                if self.arrivals == before:
                    return

    def listen_for_sigterm(self) -> None:
        """ASGI tells nothing until every request is done, so this joins the server's handler."""
        if self._hears_sigterm or threading.current_thread() is not threading.main_thread():
            return
        if not callable(servers := signal.getsignal(signal.SIGTERM)):
            return

        def stop(number: int, frame: FrameType | None) -> None:
            self.stopping = True
            servers(number, frame)

        self._hears_sigterm = True
        signal.signal(signal.SIGTERM, stop)


@dataclass(slots=True)
class Call:
    """One request's service, and what its log line will say."""

    service: Service
    request_id: str
    status: int = 0
    """0 until the reply begins."""
    code: str | None = None
    """That of the problem, if the answer is one."""
    key: int | None = None
    body_bytes: int = 0
    reply_bytes: int = 0
    reserved_bytes: int | None = None

    @staticmethod
    def of(scope: Scope) -> Call:
        call: Call = scope["regline.call"]
        return call
