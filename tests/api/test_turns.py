"""The order in which requests are answered on the event loop, by a clock that the test moves."""

import asyncio

import pytest

from regline.serving import cost, turns
from regline.serving.cost import AT_ONCE, Cost
from regline.serving.replies import JSON, Reply
from regline.serving.validation import Request

SMALL_FIT, MODEST = cost.of_size(800, Request.SECONDS), cost.of_size(15_000, Request.SECONDS)


class Loop:
    def __init__(self):
        self.now, self.turns, self.answered = 0.0, turns.Turns(), []

    async def send(self, name, estimate, seconds):
        def attempt(_):
            self.now += seconds
            self.answered.append(name)
            return Reply(JSON)

        return await self.turns.take(estimate, attempt)

    def crowd(self, estimate, seconds):
        """How many of a crowd are answered before a small fit that came just after them."""

        async def together():
            crowd = [self.send("crowd", estimate, seconds) for _ in range(50)]
            await asyncio.gather(*crowd, self.send("small", SMALL_FIT, 0.0002))

        self.answered.clear()
        asyncio.run(together())
        assert len(self.answered) == 51
        return self.answered.index("small")


@pytest.fixture
def loop(monkeypatch):
    loop = Loop()
    monkeypatch.setattr(turns, "perf_counter", lambda: loop.now)
    return loop


def test_a_small_fit_goes_before_those_that_take_turns(loop):
    assert loop.crowd(AT_ONCE, 0.006) == 0


def test_once_a_request_overruns_its_estimate_the_like_of_it_take_turns(loop):
    assert loop.crowd(MODEST, 0.003) == 1


def test_trivial_requests_go_out_of_turn_again_after_a_while(loop):
    asyncio.run(loop.send("slow", MODEST, 0.5))
    assert loop.crowd(MODEST, 0.0003) == 0
    loop.now += 1
    assert loop.crowd(MODEST, 0.0003) == 50


def test_a_heavy_request_is_not_begun_on_the_loop(loop):
    assert asyncio.run(loop.send("heavy", Cost(1), 1)) == Cost(1)
    assert not loop.answered


def test_no_two_uploads_are_read_in_one_round_of_the_loop(loop):
    rounds, read_in = 0, []

    async def upload():
        for _ in range(3):
            await loop.turns.before_reading_on()
            read_in.append(rounds)

    async def count_rounds():
        nonlocal rounds
        uploads = asyncio.gather(*(upload() for _ in range(20)))
        while not uploads.done():
            rounds += 1
            await asyncio.sleep(0)

    asyncio.run(count_rounds())
    assert len(set(read_in)) == 60
