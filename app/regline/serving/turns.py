"""Whose turn it is on the event loop, so that many small requests together cannot hold it."""

import asyncio
from collections.abc import Callable
from time import perf_counter
from typing import TypeAlias

from regline.serving.cost import AT_ONCE, TINY, TRIVIAL, Cost
from regline.serving.replies import Reply

_IDLE_ROUND_SECONDS = 20e-6
_WARINESS = 50
"""After a request overruns, only tiny ones go out of turn for so many times as long."""

_Attempt: TypeAlias = Callable[[Cost], Reply | Cost]
"""Given what it may spend, it returns the reply, or the cost if that turns out to be more."""


class Turns:
    def __init__(self) -> None:
        self._lock, self._uploads = asyncio.Lock(), asyncio.Lock()
        self._wary_until = 0.0

    async def before_reading_on(self) -> None:
        """A round reads from one upload. If it read from all, each new connection would wait."""
        async with self._uploads:
            await asyncio.sleep(0)

    async def take(self, estimate: Cost, attempt: _Attempt) -> Reply | Cost:
        """The reply, made on the loop; or a cost that is too much for that."""
        outcome = self._out_of_turn(estimate, attempt)
        if isinstance(outcome, Cost) and outcome.within(AT_ONCE):
            async with self._lock:
                await _catch_up()
                return attempt(AT_ONCE)
        return outcome

    def _out_of_turn(self, estimate: Cost, attempt: _Attempt) -> Reply | Cost:
        """What is in a body can make it take many times its estimate, so the time is measured."""
        started = perf_counter()
        granted = TINY if started < self._wary_until else TRIVIAL
        if not estimate.within(granted):
            return estimate
        outcome = attempt(granted)
        ended = perf_counter()
        if (overrun := ended - started - TRIVIAL.seconds) > 0:
            self._wary_until = max(self._wary_until, ended + min(_WARINESS * overrun, 1))
        return outcome


async def _catch_up() -> None:
    """Let trivial requests go first. That takes many rounds, since each accepts one connection."""
    now = perf_counter()
    deadline, last_round = now + AT_ONCE.seconds, float("inf")
    while last_round > _IDLE_ROUND_SECONDS and now < deadline:
        await asyncio.sleep(0)
        last_round, now = (later := perf_counter()) - now, later
