"""A process that answers heavy requests, one at a time, and the worker's handle on it.

A thread would not do: every JSON parser holds the GIL, and would stall the small requests.
They exchange frames, each a length and that many bytes. The worker sends a pickled job and the
body. The helper may send a `Cost` that it needs, and waits to hear whether it has it. Then it
sends a pickled `Reply`, or None if it gave up; the pieces of the body; and an empty frame.
"""

import asyncio
import gc
import os
import pickle
import signal
import struct
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import chain
from typing import IO

from regline.formats.json.encoding import encode_in_pieces
from regline.serving.cost import Budget, Cost, Costlier
from regline.serving.memory import HUGE_PAGES, map_long_blocks, reuse_freed_memory
from regline.serving.outbox import Outbox
from regline.serving.pipeline import Job, answer
from regline.serving.problems import internal_error
from regline.serving.replies import JSON, Reply
from regline.settings import MIB, Settings, thread_limits

_NICENESS = 10
_LENGTH = struct.Struct("Q")
_COMMAND = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class HelperDied(Exception):
    """The process ended while it had a request."""


def _frame(content: bytes | memoryview) -> tuple[bytes, bytes | memoryview]:
    return _LENGTH.pack(len(content)), content


def _read(source: IO[bytes]) -> bytes:
    return source.read(*_LENGTH.unpack(source.read(_LENGTH.size)))


def _read_body(source: IO[bytes]) -> bytes:
    map_long_blocks()
    body = _read(source)
    reuse_freed_memory()
    return body


def _serve_one(source: IO[bytes], sink: IO[bytes]) -> None:
    def send(contents: Iterable[bytes | memoryview]) -> None:
        for content in contents:
            sink.writelines(_frame(content))
        sink.flush()

    def extend(cost: Cost) -> bool:
        send([pickle.dumps(cost)])
        return bool(_read(source))

    job, settings, granted = pickle.loads(_read(source))
    try:
        result = answer(job, _read_body(source), Budget(settings, granted, extend))
    except Costlier:
        return send([pickle.dumps(None), b""])
    except Exception as error:
        result = internal_error(error, job.request_id)
    if isinstance(result, Reply):
        body = memoryview(result.body)
        pieces = (body[start : start + MIB] for start in range(0, len(body), MIB))
        return send(chain([pickle.dumps(replace(result, body=b""))], pieces, [b""]))
    return send(chain([pickle.dumps(Reply(JSON))], encode_in_pieces(result), [b""]))


def serve() -> None:
    """Answer until the worker closes the pipe."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # the worker has its requests to finish first
        signal.signal(stop, signal.SIG_IGN)
    sink, sys.stdout = sys.stdout.buffer, sys.stderr
    import_module("regline.api.routes")  # so that the first request need not wait for it
    # Collecting while millions of lists are being made costs more than making them.
    gc.disable()
    with suppress(BrokenPipeError, struct.error):  # the pipe closed
        while True:
            _serve_one(sys.stdin.buffer, sink)
            gc.collect(0)


class Helper:
    def __init__(self, settings: Settings, on_restart: Callable[[], None]) -> None:
        self._settings, self._on_restart = settings, on_restart
        self._process: asyncio.subprocess.Process | None = None
        self._has_run = False

    async def start(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            if self._has_run:
                self._on_restart()
            self._has_run = True
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-c", _COMMAND, *sys.path),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=HUGE_PAGES | thread_limits() | os.environ,
                limit=MIB,
            )
            if sys.platform != "win32":  # on a busy machine, the worker's small requests go first
                with suppress(OSError):
                    os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + _NICENESS)
        return self._process

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None and process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def answer(
        self,
        job: Job,
        chunks: list[bytes],
        cost: Cost,
        extend: Callable[[Cost], bool],
        outbox: Outbox,
    ) -> bool:
        """Fill the outbox with the reply. False if the request must wait for more than it got."""
        process = await self.start()
        sink, source = process.stdin, process.stdout
        assert sink
        assert source

        async def read() -> bytes:
            return await source.readexactly(*_LENGTH.unpack(await source.readexactly(_LENGTH.size)))

        try:
            head = _frame(pickle.dumps((job, self._settings, cost)))
            sink.writelines([*head, _LENGTH.pack(sum(map(len, chunks)))])
            for chunk in chunks:
                sink.write(chunk)
                await sink.drain()
            while isinstance(reply := pickle.loads(await read()), Cost):
                sink.writelines(_frame(b"granted" if extend(reply) else b""))
            if reply:
                chunks.clear()
                outbox.begin(reply)
            while piece := await read():
                outbox.put(piece)
            return reply is not None
        except BaseException as error:  # the caller left or the process died: it cannot be reused
            await self.stop()
            if isinstance(error, asyncio.IncompleteReadError | ConnectionError | RuntimeError):
                raise HelperDied from error
            raise
