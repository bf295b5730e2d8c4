"""A process that answers heavy requests, one at a time, and the worker's handle on it.

A thread would not do: every JSON parser holds the GIL, and would stall the small requests.
They exchange frames, each a length and that many bytes. A request is a pickled head and the body;
a reply is a pickled head, the pieces of the body, and an empty frame.
"""

import asyncio
import gc
import os
import pickle
import signal
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import chain
from typing import IO

from regline.serving.memory import HUGE_PAGES, reuse_freed_memory
from regline.serving.pipeline import Job, answer
from regline.serving.problems import internal_error
from regline.serving.replies import JSON, Reply, encode_in_pieces
from regline.settings import MIB, Settings

_LENGTH = struct.Struct("Q")
_COMMAND = (
    "import sys; sys.path[:] = sys.argv[1:]; from regline.serving.helper import serve; serve()"
)


def _frame(content: bytes) -> tuple[bytes, bytes]:
    return _LENGTH.pack(len(content)), content


def _read(source: IO[bytes]) -> bytes:
    return source.read(*_LENGTH.unpack(source.read(_LENGTH.size)))


def _serve_one(source: IO[bytes], sink: IO[bytes]) -> None:
    job, settings = pickle.loads(_read(source))
    try:
        result = answer(job, _read(source), settings)
    except Exception as error:
        result = internal_error(error, job.request_id)
    pieces: Iterable[bytes]
    if isinstance(result, Reply):
        head, pieces = replace(result, chunks=[]), result.chunks
    else:
        head, pieces = Reply(JSON, []), encode_in_pieces(result)
    for content in chain([pickle.dumps(head)], pieces, [b""]):
        sink.writelines(_frame(content))
    sink.flush()


def serve() -> None:
    """Answer until the worker closes the pipe."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # the worker has its requests to finish first
        signal.signal(stop, signal.SIG_IGN)
    sink, sys.stdout = sys.stdout.buffer, sys.stderr
    import_module("regline.api.routes")  # so that the first request need not wait for it

    reuse_freed_memory()
    if sys.platform != "win32":
        os.nice(5)  # on a busy machine, the worker and its small requests go first
    # Collecting while millions of lists are being made costs more than making them.
    gc.disable()
    with suppress(BrokenPipeError, struct.error):  # the pipe closed
        while True:
            _serve_one(sys.stdin.buffer, sink)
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
                env=HUGE_PAGES | os.environ,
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
            head = _frame(pickle.dumps((job, self._settings)))
            process.stdin.writelines([*head, _LENGTH.pack(sum(map(len, chunks)))])
            chunks.reverse()
            while chunks:
                process.stdin.write(chunks.pop())
                await process.stdin.drain()
            return await _read_reply(process.stdout)
        except BaseException:  # the caller left or the process died: it cannot be used again
            await self.stop()
            raise


async def _read_reply(stream: asyncio.StreamReader) -> Reply:
    async def read() -> bytes:
        return await stream.readexactly(*_LENGTH.unpack(await stream.readexactly(_LENGTH.size)))

    reply: Reply = pickle.loads(await read())
    while piece := await read():
        reply.chunks.append(piece)
    return reply
