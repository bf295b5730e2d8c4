"""Who gets to do heavy work: a few helpers, a short queue, and a budget of bytes held."""

import asyncio
from typing import Self

from regline.estimation.errors import Refusal
from regline.serving.helper import Helper
from regline.serving.monitoring import HEAVY_REQUESTS
from regline.serving.pipeline import Job
from regline.serving.problems import ServiceCode
from regline.serving.replies import Reply
from regline.settings import Settings


def _overloaded() -> Refusal:
    detail = "Too many heavy requests are waiting. Send this one again after Retry-After seconds."
    return Refusal(ServiceCode.OVERLOADED, detail)


class Admission:
    """One worker's capacity for heavy requests."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.held_bytes = 0
        """Large bodies and replies in memory. Counting what has arrived, not what is declared,
        means that a stalled upload keeps nobody out."""
        self._admitted = 0
        self._turns = asyncio.Semaphore(settings.helpers)
        # A stack, so that a second helper starts only when two are needed at once.
        self._idle = [Helper(settings) for _ in range(settings.helpers)]
        self._helpers = list(self._idle)

    async def __aenter__(self) -> Self:
        await self._idle[-1].start()
        return self

    async def __aexit__(self, *_: object) -> None:
        for helper in self._helpers:
            await helper.stop()

    def require_room(self) -> None:
        settings = self.settings
        if self._admitted >= settings.helpers + settings.max_queue:
            raise _overloaded()
        if self.held_bytes > max(settings.max_held_bytes, settings.max_body_bytes):
            raise _overloaded()

    async def answer(self, job: Job, chunks: list[bytes]) -> Reply:
        self.require_room()
        self._admitted += 1
        try:
            with HEAVY_REQUESTS.track_inprogress():
                return await self._answer_in_turn(job, chunks)
        finally:
            self._admitted -= 1

    async def _answer_in_turn(self, job: Job, chunks: list[bytes]) -> Reply:
        try:
            async with asyncio.timeout(self.settings.queue_seconds):
                await self._turns.acquire()
        except TimeoutError:
            raise _overloaded() from None
        helper = self._idle.pop()
        try:
            return await helper.answer(job, chunks)
        finally:
            self._idle.append(helper)
            self._turns.release()
