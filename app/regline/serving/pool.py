"""One worker's helpers and memory, and the queue for them: first come, first served."""

import asyncio
import time
from bisect import insort
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

from regline.estimation.errors import Refusal
from regline.serving import metrics
from regline.serving.helper import Helper
from regline.serving.limits import SMALL, NeedsMore
from regline.serving.pipeline import Job
from regline.serving.problems import Reply, ServiceCode
from regline.settings import MIB, Settings


def _overloaded() -> Refusal:
    detail = "Too much work is waiting. Send this request again after Retry-After seconds."
    return Refusal(ServiceCode.OVERLOADED, detail)


@dataclass(eq=False)
class Claim:
    """What one request holds in its worker."""

    chunks: list[bytes]
    """The request's body, until there is a reply."""
    body_bytes: int = 0
    """Those that have arrived, not those declared, so that a stalled upload keeps nobody out."""
    needed: int = 0
    """Its reservation, which counts only while it runs."""
    pieces: deque[bytes] = field(default_factory=deque)
    """The reply's body, which is taken whole, so that a slow reader never holds a helper."""
    slow_transfer: asyncio.Timeout | None = None
    """Ends an upload or a download that has gone on for longer than a client may stall."""
    arrived: float = field(default_factory=time.monotonic)
    admitted: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def unsent_bytes(self) -> int:
        return sum(map(len, self.pieces))


class Pool:
    def __init__(self, settings: Settings, handlers: str) -> None:
        self._settings = settings
        self.turn_on_the_loop = asyncio.Lock()
        self._claims: set[Claim] = set()
        self._waiting: list[Claim] = []
        self._running: set[Claim] = set()
        self._helpers = [Helper(settings, handlers) for _ in range(settings.all_helpers)]
        # A stack, so that a further helper starts only when all the others are needed at once.
        self._idle = list(self._helpers)

    async def warm_up(self) -> None:
        await self._idle[-1].start()

    async def close(self) -> None:
        for helper in self._helpers:
            await helper.stop()

    def hold(self, claim: Claim, body_bytes: int) -> None:
        """Count a body, or refuse it. Large ones leave a sixteenth of the room to small ones."""
        self._claims.add(claim)
        claim.body_bytes = body_bytes
        room = self._settings.max_held_bytes
        if body_bytes > MIB // 2:
            room -= room // 16
        if not self._fits(max(room, body_bytes), attrgetter("body_bytes")):
            raise _overloaded()

    def release(self, claim: Claim) -> None:
        self._claims.discard(claim)
        claim.pieces.clear()
        self._admit()

    @asynccontextmanager
    async def transfer(self, claim: Claim) -> AsyncIterator[None]:
        """Wait on a client. If that takes long and others need its memory, raise TimeoutError."""

        def mark_as_slow() -> None:
            claim.slow_transfer = timeout
            self._admit()

        async with asyncio.timeout(None) as timeout:
            timer = asyncio.get_running_loop().call_later(
                self._settings.stall_seconds, mark_as_slow
            )
            try:
                yield
            finally:
                timer.cancel()
                claim.slow_transfer = None

    def _fits(self, room: int, size_of: Callable[[Claim], int]) -> bool:
        """Whether the claims fit, if need be once the oldest slow clients are dropped."""
        excess = sum(map(size_of, self._claims)) - room
        if excess <= 0:
            return True
        for claim in sorted(self._claims, key=attrgetter("arrived")):
            if excess > 0 and claim.slow_transfer and size_of(claim):
                excess -= size_of(claim)
                claim.slow_transfer.reschedule(0)
                claim.slow_transfer = None
                self._claims.discard(claim)
        return excess <= 0

    def _grant(self, claim: Claim, needed: int) -> bool:
        """Reserve so many bytes for a request, if they are free and it may have a helper."""
        others = self._running - {claim}
        if needed > SMALL and sum(each.needed > SMALL for each in others) >= self._settings.helpers:
            return False
        room = self._settings.max_working_bytes - needed - sum(each.needed for each in others)
        if room < 0 or not self._fits(room, attrgetter("unsent_bytes")):
            return False
        claim.needed = needed
        self._running.add(claim)
        self._publish()
        return True

    def _admit(self) -> None:
        """Start whatever can start. Only a small request may pass one that has to wait."""
        passing = False
        for claim in list(self._waiting):
            if len(self._running) == len(self._helpers):
                break
            if (claim.needed <= SMALL or not passing) and self._grant(claim, claim.needed):
                self._waiting.remove(claim)
                claim.admitted.set()
            else:
                passing = True
        self._publish()

    def _publish(self) -> None:
        metrics.RESERVED_BYTES.set(sum(claim.needed for claim in self._running))

    async def _wait_for_admission(self, claim: Claim) -> None:
        claim.admitted.clear()
        insort(self._waiting, claim, key=attrgetter("arrived"))
        self._admit()
        try:
            with metrics.QUEUE_SECONDS.time():
                async with asyncio.timeout(self._settings.queue_seconds):
                    await claim.admitted.wait()
        except TimeoutError:
            raise _overloaded() from None
        finally:
            if claim in self._waiting:
                self._waiting.remove(claim)

    async def _run(self, job: Job, claim: Claim) -> Reply:
        helper, grant = self._idle.pop(), partial(self._grant, claim)
        try:
            reply, claim.pieces = await helper.answer(job, claim.chunks, claim.needed, grant)
        finally:
            self._idle.append(helper)
        claim.chunks.clear()
        claim.body_bytes = 0
        return reply

    async def answer(self, job: Job, claim: Claim) -> Reply:
        """A helper's reply, whose body is left in the claim. A request that is refused more memory
        gives up what it has and waits in its old place, so that no two wait for each other."""
        with metrics.HEAVY_REQUESTS.track_inprogress():
            try:
                while True:
                    await self._wait_for_admission(claim)
                    try:
                        return await self._run(job, claim)
                    except NeedsMore as more:
                        self._running.discard(claim)
                        claim.needed = more.needed
            finally:
                self._running.discard(claim)
                self._admit()
