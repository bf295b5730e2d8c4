"""A process that answers heavy requests, one at a time, and the worker's handle on it.

A thread would not do: every JSON parser holds the GIL, and would stall the small requests.
The two exchange frames, each a length and that many bytes. The worker sends the job and the body.
Whenever the helper needs more memory it sends the amount, and hears whether it has it. Then it
sends a `Reply` with no body, or `NeedsMore`; the pieces of the body; and an empty frame.
"""

import asyncio
import ctypes
import gc
import os
import pickle
import platform
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import chain
from typing import IO

from regline.formats.json.encoding import encode_in_pieces
from regline.serving.limits import NeedsMore, Reservation
from regline.serving.pipeline import Job, answer
from regline.serving.problems import JSON, Reply
from regline.settings import MIB, Settings, thread_limits

_LENGTH = struct.Struct("Q")
_COMMAND = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def reuse_freed_memory() -> None:
    """Have glibc keep up to 64 MiB, or page faults would take half the time of a large fit."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * MIB)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 * MIB)


def _frame(content: bytes) -> tuple[bytes, bytes]:
    return _LENGTH.pack(len(content)), content


def _read(source: IO[bytes]) -> bytes:
    return source.read(*_LENGTH.unpack(source.read(_LENGTH.size)))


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


def _answer_one(source: IO[bytes], sink: IO[bytes]) -> None:
    def send(message: object, pieces: Iterable[bytes] = ()) -> None:
        for content in chain([pickle.dumps(message)], pieces):
            sink.writelines(_frame(content))
        sink.flush()

    def ask(needed: int) -> bool:
        send(needed)
        return bool(_read(source))

    job, settings, granted = pickle.loads(_read(source))
    try:
        result = answer(job, _read(source), Reservation(settings, job.route, granted, ask))
    except NeedsMore as more:
        return send(more, [b""])
    if isinstance(result, Reply):
        return send(replace(result, body=b""), chain(_evened([result.body]), [b""]))
    return send(Reply(JSON), chain(_evened(encode_in_pieces(result)), [b""]))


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
    reuse_freed_memory()
    import_module(handlers)
    gc.disable()  # collecting while millions of lists are being made costs more than making them
    with suppress(BrokenPipeError, struct.error):  # the pipe closed
        while True:
            _answer_one(sys.stdin.buffer, sink)
            gc.collect(0)


class HelperDied(Exception):
    """The process ended while it had a request. Nothing tells whose fault that was."""


class Helper:
    def __init__(self, settings: Settings, handlers: str, on_restart: Callable[[], None]) -> None:
        self._settings, self._handlers, self._on_restart = settings, handlers, on_restart
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            if self._process:
                self._on_restart()
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-c", _COMMAND, self._handlers, *sys.path),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=_HUGE_PAGES | thread_limits() | os.environ,
                limit=MIB,
            )
        return self._process

    async def stop(self) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()

    async def answer(
        self,
        job: Job,
        chunks: list[bytes],
        granted: int,
        grant: Callable[[int], bool],
        deliver: Callable[[Reply | bytes], None],
    ) -> None:
        """Deliver the reply and then the pieces of its body, or raise `NeedsMore`."""
        process = await self.start()
        sink, source = process.stdin, process.stdout
        assert sink
        assert source

        async def read() -> bytes:
            return await source.readexactly(*_LENGTH.unpack(await source.readexactly(_LENGTH.size)))

        try:
            head = _frame(pickle.dumps((job, self._settings, granted)))
            sink.writelines([*head, _LENGTH.pack(sum(map(len, chunks)))])
            for chunk in chunks:
                sink.write(chunk)
                await sink.drain()
            while isinstance(message := pickle.loads(await read()), int):
                sink.writelines(_frame(b"granted" if grant(message) else b""))
            if isinstance(message, Reply):
                deliver(message)
            while piece := await read():
                deliver(piece)
        except BaseException as error:  # the caller left or the process died: it cannot be reused
            await self.stop()
            if isinstance(error, asyncio.IncompleteReadError | ConnectionError | RuntimeError):
                raise HelperDied from error
            raise
        if isinstance(message, NeedsMore):
            raise message
