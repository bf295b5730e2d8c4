"""Whose turn it is in the helpers. Work and bytes bound the queue."""

import asyncio
import time
from bisect import insort
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from regline.estimation.errors import Refusal
from regline.serving.cost import SHORT, Cost
from regline.serving.helper import Helper
from regline.serving.metrics import HEAVY_REQUESTS, HELPER_RESTARTS
from regline.serving.outbox import Outbox
from regline.serving.pipeline import Job
from regline.serving.problems import ServiceCode
from regline.serving.turns import Turns
from regline.settings import Settings

_LOOK_AGAIN_SECONDS = 0.5


def _overloaded() -> Refusal:
    detail = "Too much work is waiting. Send this request again after Retry-After seconds."
    return Refusal(ServiceCode.OVERLOADED, detail)


@dataclass(eq=False)
class _Ticket:
    cost: Cost
    arrived: float = field(default_factory=time.monotonic)
    called: asyncio.Event = field(default_factory=asyncio.Event)

    def rank(self) -> float:
        """When it would end if it ran alone: the cheap go first, and the long are not starved."""
        return self.arrived + self.cost.seconds


class Admission:
    """One worker's capacity."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.outboxes: set[Outbox] = set()
        """Counting the bytes that have arrived, not those declared, means that a stalled upload
        keeps nobody out."""
        self.turns = Turns()
        self._waiting: list[_Ticket] = []
        self._running: list[_Ticket] = []
        # A stack, so that a further helper starts only when all the others are needed at once.
        self._idle = [Helper(settings, HELPER_RESTARTS.inc) for _ in range(settings.helpers + 1)]
        self._helpers = list(self._idle)

    async def warm_up(self) -> None:
        await self._idle[-1].start()

    async def close(self) -> None:
        for helper in self._helpers:
            await helper.stop()

    def _frees(self, excess: float, holding: str) -> bool:
        """Whether dropping clients that are slow to send or to read frees so many bytes."""
        for outbox in sorted(self.outboxes, key=lambda each: each.since) if excess > 0 else ():
            held = getattr(outbox, holding)
            if held and excess > 0 and outbox.drop_if_slower_than(self.settings.stall_seconds):
                excess -= held
        return excess <= 0

    def require_room(self) -> None:
        """For the bodies that have arrived."""
        most = max(self.settings.max_held_bytes, self.settings.max_body_bytes)
        if not self._frees(sum(each.body_bytes for each in self.outboxes) - most, "body_bytes"):
            raise _overloaded()

    def _has_helper(self, cost: Cost, beside: list[_Ticket]) -> bool:
        """The last helper is for a short request, while all the others have long ones."""
        spare = cost.within(SHORT) and not any(ticket.cost.within(SHORT) for ticket in beside)
        return len(beside) < self.settings.helpers + spare

    def _has_memory(self, cost: Cost, beside: list[_Ticket]) -> bool:
        if cost.memory <= SHORT.memory:
            return True
        used = sum(ticket.cost.memory for ticket in beside)
        excess = used + cost.memory - self.settings.max_working_bytes
        unread = sum(each.reply_bytes for each in self.outboxes)
        return excess <= 0 and self._frees(excess + unread, "reply_bytes")

    def _call_next(self) -> None:
        short_of_memory = False
        for ticket in list(self._waiting):
            if len(self._running) > self.settings.helpers:
                return
            if not self._has_helper(ticket.cost, self._running):
                continue
            # Once one waits for memory, no other large one may take what comes free.
            blocked = short_of_memory and ticket.cost.memory > SHORT.memory
            if blocked or not self._has_memory(ticket.cost, self._running):
                short_of_memory = True
                continue
            self._waiting.remove(ticket)
            self._running.append(ticket)
            ticket.called.set()

    def _extend(self, ticket: _Ticket, cost: Cost) -> bool:
        """Whether a running request that has turned out to cost more may go on where it is."""
        others = [each for each in self._running if each is not ticket]
        long = sum(not each.cost.within(SHORT) for each in others)
        ticket.cost = Cost(max(cost.seconds, ticket.cost.seconds), cost.memory)
        has_helper = ticket.cost.within(SHORT) or long < self.settings.helpers
        granted = has_helper and self._has_memory(ticket.cost, others)
        if granted:
            self._call_next()  # it may have become long, which lets a short one start beside it
        return granted

    async def _wait_for_turn(self, ticket: _Ticket) -> None:
        ahead = sum(each.cost.seconds for each in self._waiting if each.rank() <= ticket.rank())
        if ahead > self.settings.queue_seconds * self.settings.helpers:
            raise _overloaded()
        ticket.called.clear()
        insort(self._waiting, ticket, key=_Ticket.rank)
        deadline = time.monotonic() + self.settings.queue_seconds
        self._call_next()
        while not ticket.called.is_set():
            if (left := deadline - time.monotonic()) <= 0:
                raise _overloaded()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _LOOK_AGAIN_SECONDS)):
                    await ticket.called.wait()
            if self._waiting[:1] == [ticket]:  # memory also comes free as replies are read
                self._call_next()

    async def answer(self, job: Job, chunks: list[bytes], cost: Cost, outbox: Outbox) -> None:
        """Fill the outbox from a helper, once there is one, and memory, for the request."""
        ticket, answered = _Ticket(cost), False
        with HEAVY_REQUESTS.track_inprogress():
            while not answered:
                try:
                    await self._wait_for_turn(ticket)
                    helper, extend = self._idle.pop(), partial(self._extend, ticket)
                    try:
                        answered = await helper.answer(job, chunks, ticket.cost, extend, outbox)
                    finally:
                        self._idle.append(helper)
                finally:
                    for tickets in (self._waiting, self._running):
                        if ticket in tickets:
                            tickets.remove(ticket)
                    self._call_next()
