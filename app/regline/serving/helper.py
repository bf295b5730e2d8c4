"""A process that answers heavy requests, one at a time, and the worker's handle on it.

A thread would not do: every JSON parser holds the GIL, and would stall the small requests.
What the two tell each other is pickled, but for the bodies:

    worker: its settings, once
    worker: a job, its reservation and the length of its body; then the body
    helper: a larger reservation, as often as it needs one; the worker says True or False to each
    helper: a `Reply` with no body, or `NeedsMore`; the pieces of the body; and an empty piece

The helper puts a length before each of its messages, so that the worker can await it.
"""

import asyncio
import gc
import os
import pickle
import signal
import struct
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import chain
from typing import IO

from regline.formats.json.encoding import encode_in_pieces
from regline.serving import allocator, metrics
from regline.serving.limits import NeedsMore, Reservation
from regline.serving.pipeline import Job, answer
from regline.serving.problems import JSON, Reply
from regline.settings import MIB, Settings, thread_limits

_LENGTH = struct.Struct("Q")
_COMMAND = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"


def _evened(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in pieces that are neither many and short, nor long."""
    pending = b""
    for piece in pieces:
        pending += piece
        if len(pending) >= MIB // 16:
            yield from (pending[start : start + MIB] for start in range(0, len(pending), MIB))
            pending = b""
    if pending:
        yield pending


def _answer_one(source: IO[bytes], sink: IO[bytes], settings: Settings) -> int:
    """Returns the bytes that the request reserved."""

    def send(contents: Iterable[bytes]) -> None:
        for content in contents:
            sink.writelines((_LENGTH.pack(len(content)), content))
        sink.flush()

    def ask(needed: int) -> bool:
        send([pickle.dumps(needed)])
        return bool(pickle.load(source))

    def finish(outcome: Reply | NeedsMore, body: Iterable[bytes] = ()) -> None:
        send(chain([pickle.dumps(outcome)], _evened(body), [b""]))

    job, granted, length = pickle.load(source)
    reservation = Reservation(settings, job.route, granted, ask)
    try:
        result = answer(job, source.read(length), reservation)
        if isinstance(result, Reply):
            finish(replace(result, body=b""), [result.body])
        else:
            finish(Reply(JSON), encode_in_pieces(result))
    except NeedsMore as more:
        finish(more)
    return reservation.granted


def _exit_without(worker: int) -> None:
    while os.getppid() == worker:
        time.sleep(0.25)
    os._exit(1)


def main(handlers: str) -> None:
    """Load the module of the handlers, and answer until the worker closes the pipe or dies."""
    threading.Thread(target=_exit_without, args=[os.getppid()], daemon=True).start()
    for stop in (signal.SIGINT, signal.SIGTERM):  # the worker has its requests to finish first
        signal.signal(stop, signal.SIG_IGN)
    # A library that panics prints the caller's text, so only Python keeps the standard error.
    sink = sys.stdout.buffer
    sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    import_module(handlers)
    gc.disable()  # collecting while millions of lists are being made costs more than making them
    with suppress(BrokenPipeError, EOFError):  # the pipe closed
        settings = pickle.load(sys.stdin.buffer)
        allocator.reuse_freed_memory(settings)
        while True:
            reserved = _answer_one(sys.stdin.buffer, sink, settings)
            gc.collect(0)
            allocator.return_freed_memory(reserved, settings)


class HelperDied(Exception):
    """The process ended while it had a request. Nothing tells whose fault that was."""


class Helper:
    def __init__(self, settings: Settings, handlers: str) -> None:
        self._settings, self._handlers = settings, handlers
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            if self._process:
                metrics.HELPER_RESTARTS.inc()
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-c", _COMMAND, self._handlers, *sys.path),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=allocator.HUGE_PAGES | thread_limits() | os.environ,
                limit=MIB,
            )
            assert self._process.stdin
            self._process.stdin.write(pickle.dumps(self._settings))
        return self._process

    async def stop(self) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()

    async def answer(
        self, job: Job, chunks: list[bytes], granted: int, grant: Callable[[int], bool]
    ) -> tuple[Reply, deque[bytes]]:
        """The reply and the pieces of its body. It may raise `NeedsMore`."""
        process = await self.start()
        sink, source = process.stdin, process.stdout
        assert sink
        assert source

        async def read() -> bytes:
            (length,) = _LENGTH.unpack(await source.readexactly(_LENGTH.size))
            return await source.readexactly(length)

        try:
            sink.write(pickle.dumps((job, granted, sum(map(len, chunks)))))
            for chunk in chunks:
                sink.write(chunk)
                await sink.drain()
            while isinstance(message := pickle.loads(await read()), int):
                sink.write(pickle.dumps(grant(message)))
            pieces = deque[bytes]()
            while piece := await read():
                pieces.append(piece)
        except BaseException as error:  # the caller left or the process died: it cannot be reused
            await self.stop()
            if isinstance(error, asyncio.IncompleteReadError | ConnectionError | RuntimeError):
                raise HelperDied from error
            raise
        if isinstance(message, NeedsMore):
            raise message
        return message, pieces
