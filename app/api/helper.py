"""A process that answers heavy requests, one at a time, and the worker's handle on it.

A thread would not do: every JSON parser holds the GIL, and would stall the small requests.
Each message between the two is a pickled head, and then a body that is never pickled or joined.
"""

import asyncio
import gc
import os
import pickle
import signal
import struct
import sys
from contextlib import suppress
from dataclasses import replace
from typing import IO

from app.api.pipeline import Job, answer
from app.api.problems import internal_error
from app.api.replies import Reply
from app.settings import MIB, Settings

_SIZES = struct.Struct("QQ")
_COMMAND = "import sys; sys.path[:] = sys.argv[1:]; from app.api.helper import serve; serve()"
# Large arrays are mapped afresh for each request. With huge pages, glibc pays for a page fault
# every 2 MB and not every 4 kB; other C libraries ignore this.
_MALLOC = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def _framed(head: object, size: int) -> bytes:
    pickled = pickle.dumps(head)
    return _SIZES.pack(len(pickled), size) + pickled


def _serve_one(sizes: bytes, source: IO[bytes], sink: IO[bytes]) -> None:
    head_size, body_size = _SIZES.unpack(sizes)
    job, settings = pickle.loads(source.read(head_size))
    try:
        reply = answer(job, source.read(body_size), settings)
    except Exception as error:
        reply = internal_error(error, job.request_id)
    sink.writelines([_framed(replace(reply, chunks=[]), reply.size()), *reply.chunks])
    sink.flush()


def serve() -> None:
    """Answer until the worker closes the pipe."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # the worker has its requests to finish first
        signal.signal(stop, signal.SIG_IGN)
    sink, sys.stdout = sys.stdout.buffer, sys.stderr
    import app.api.routes  # noqa: F401  (so that the first request need not wait for it)

    # Collecting while millions of lists are being made costs more than making them.
    gc.disable()
    with suppress(BrokenPipeError):
        while sizes := sys.stdin.buffer.read(_SIZES.size):
            _serve_one(sizes, sys.stdin.buffer, sink)
            gc.collect(0)


class Helper:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-c", _COMMAND, *sys.path),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=_MALLOC | os.environ,
                limit=MIB,
            )
        return self._process

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None and process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def answer(self, job: Job, chunks: list[bytes]) -> Reply:
        """Hand over the body, emptying `chunks` as it goes, and collect the reply."""
        process = await self.start()
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(_framed((job, self._settings), sum(map(len, chunks))))
            chunks.reverse()
            while chunks:
                process.stdin.write(chunks.pop())
                await process.stdin.drain()
            return await _read_reply(process.stdout)
        except BaseException:  # the caller left or the process died: it cannot be used again
            await self.stop()
            raise


async def _read_reply(stream: asyncio.StreamReader) -> Reply:
    head_size, remaining = _SIZES.unpack(await stream.readexactly(_SIZES.size))
    reply: Reply = pickle.loads(await stream.readexactly(head_size))
    while remaining:
        chunk = await stream.read(min(remaining, MIB))
        if not chunk:
            raise EOFError
        reply.chunks.append(chunk)
        remaining -= len(chunk)
    return reply
