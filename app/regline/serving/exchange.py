"""One POST over ASGI: check the token, receive the body, get the answer, and send it."""

import asyncio
import hashlib
import hmac
import importlib
import sys
from contextlib import suppress
from functools import partial

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from regline.estimation.errors import Refusal
from regline.formats.errors import BodyCode
from regline.formats.json.encoding import encode
from regline.formats.tables.reading import TableFormat, format_of
from regline.serving import cost, pipeline
from regline.serving.cost import AT_ONCE, SMALL_BYTES, Budget, Cost, Costlier
from regline.serving.helper import HelperDied
from regline.serving.memory import return_freed_memory
from regline.serving.outbox import Outbox
from regline.serving.pipeline import GZIP, Handler, Job
from regline.serving.problems import ServiceCode, problem
from regline.serving.replies import JSON, Reply
from regline.serving.service import Service
from regline.settings import MIB

_SLOWEST_UPLOAD = 16_384
"""Bytes a second. Without a floor, a byte now and then would hold memory for ever."""
_STREAMED = MIB
"""A longer reply is sent as it is written, and so has no Content-Length."""
_WORTH_RETURNING = 64 * MIB
_TIMES = b'times"'
_READER = "regline.formats.tables.reader"


def _require_token(header: bytes, keys: list[str]) -> None:
    scheme, _, token = header.partition(b" ")
    # Digests have one length, and every key is compared, so that the time tells nothing.
    digest = hashlib.sha256(token.strip()).digest()
    matches = [hmac.compare_digest(digest, hashlib.sha256(key.encode()).digest()) for key in keys]
    if scheme.lower() != b"bearer" or not any(matches):
        detail = "This service needs a token. Send the header Authorization: Bearer <token>."
        if header:
            detail = "The token is not one of this service's. Send Authorization: Bearer <token>."
        raise Refusal(ServiceCode.UNAUTHORIZED, detail)


def _is_zipped(header: bytes) -> bool:
    encoding = header.strip().lower()
    if encoding not in (b"", b"identity", b"gzip", b"x-gzip"):
        detail = "That Content-Encoding is not supported. Send the body plain, or as gzip."
        raise Refusal(ServiceCode.UNSUPPORTED_ENCODING, detail)
    return encoding.endswith(b"gzip")


def _has_reader() -> bool:
    """polars, which reads files and times, takes longer to import than the loop may be held."""
    return hasattr(sys.modules.get(_READER), "read")


def _may_be_binary(start: bytes) -> bool:
    return start.startswith(GZIP) or format_of(start) is not TableFormat.CSV


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.service = Service.of(scope)
        self.settings = self.service.settings
        self.unread, self.started = True, False
        self.outbox: Outbox | None = None

    async def serve(self, handler: Handler) -> None:
        try:
            await self._answer(handler)
        except Refusal as refusal:
            self._release()
            await self._send(problem(refusal))
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:
            if self.started or not self.service.stopping:
                raise
            detail = "The service stopped before this request was done. Send it again."
            self.unread = False
            await self._send(problem(Refusal(ServiceCode.OVERLOADED, detail)))
        finally:
            self._release()

    def _hold(self, size: int) -> Outbox:
        if self.outbox is None:
            self.outbox = Outbox()
            self.service.admission.outboxes.add(self.outbox)
        self.outbox.body_bytes = size
        if size > SMALL_BYTES:
            self.service.admission.require_room()
        return self.outbox

    def _release(self) -> None:
        if self.outbox:
            self.service.admission.outboxes.discard(self.outbox)
            self.outbox.pieces.clear()  # now, and not when the collector finds this exchange
            if self.outbox.reply_bytes > _WORTH_RETURNING:
                return_freed_memory()

    async def _answer(self, handler: Handler) -> None:
        headers = dict(self.scope["headers"])
        if self.settings.api_keys:
            _require_token(headers.get(b"authorization", b""), self.settings.api_keys)
        zipped = b"content-encoding" in headers and _is_zipped(headers[b"content-encoding"])
        if float(headers.get(b"content-length", 0)) > self.settings.max_body_bytes:
            raise cost.too_many_bytes(self.settings)
        job = Job(handler, self.scope["query_string"], zipped, self.scope["regline.request_id"])
        chunks, size = await self._receive_body()
        takes = pipeline.signature(handler)
        estimate = cost.of_size(size, takes.least_seconds)
        if size <= SMALL_BYTES and estimate.within(AT_ONCE):
            body = b"".join(chunks)
            if estimate.within(cost.TINY) and _TIMES in body:
                estimate = cost.TRIVIAL  # reading dates takes that long, however few they are
            if not _has_reader() and (takes.file or zipped or _TIMES in body):
                await asyncio.to_thread(importlib.import_module, _READER)
            turns = self.service.admission.turns
            outcome = await turns.take(estimate, partial(self._try, job, body))
            if isinstance(outcome, Reply):
                return await self._send(outcome)
            estimate = outcome
        binary = takes.file and size > 0 and _may_be_binary(chunks[0])  # before they are freed
        try:
            await self._answer_in_a_helper(job, chunks, estimate, self._hold(size))
        except HelperDied:
            if self.started or not binary:
                raise
            detail = "The Parquet or Arrow file is damaged: reading it failed. Write it again."
            raise Refusal(BodyCode.UNREADABLE_TABLE, detail) from None
        return None

    def _try(self, job: Job, body: bytes, granted: Cost) -> Reply | Cost:
        """The reply, made on the event loop; or the cost, if that turns out to be more."""
        try:
            result = pipeline.answer(job, body, Budget(self.settings, granted))
        except Costlier as costlier:
            return costlier.cost
        return result if isinstance(result, Reply) else Reply(JSON, encode(result))

    async def _next_chunk(self) -> bytes:
        message = await self.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self.unread = message.get("more_body", False)
        chunk: bytes = message.get("body", b"")
        return chunk

    async def _receive_body(self) -> tuple[list[bytes], int]:
        now, patience = asyncio.get_running_loop().time, self.settings.stall_seconds
        chunks, size, deadline = [], 0, now() + patience
        try:
            async with asyncio.timeout_at(deadline) as limit:
                while self.unread:
                    chunks.append(chunk := await self._next_chunk())
                    if (size := size + len(chunk)) > self.settings.max_body_bytes:
                        raise cost.too_many_bytes(self.settings)
                    if self.unread:
                        deadline = min(deadline + len(chunk) / _SLOWEST_UPLOAD, now() + patience)
                        limit.reschedule(deadline)
                        self._hold(size).transfer = limit
                        await self.service.admission.turns.before_reading_on()
        except TimeoutError:
            detail = "The body stopped arriving, or arrived too slowly. Send it again."
            raise Refusal(ServiceCode.TIMEOUT, detail) from None
        finally:
            if self.outbox:
                self.outbox.transfer = None
        return chunks, size

    async def _answer_in_a_helper(
        self, job: Job, chunks: list[bytes], estimate: Cost, outbox: Outbox
    ) -> None:
        """Send the reply as it comes, but drop the work, begun or not, if the client leaves."""
        # With the body read, the next message can only be the disconnect.
        left = asyncio.ensure_future(self.receive())
        work = asyncio.ensure_future(self.service.admission.answer(job, chunks, estimate, outbox))
        for task in (left, work):
            task.add_done_callback(lambda _: outbox.changed.set())

        async def wait_for(size: float) -> None:
            while not work.done() and outbox.reply_bytes < size and not left.done():
                outbox.changed.clear()
                await outbox.changed.wait()
            if left.done():
                raise ClientDisconnect
            if work.done():
                work.result()

        try:
            await wait_for(_STREAMED if self.scope["http_version"] != "1.0" else float("inf"))
            assert outbox.reply
            await self._start(outbox.reply, outbox.reply_bytes if work.done() else None)
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as outbox.transfer:
                    while outbox.pieces or not work.done():
                        if outbox.pieces:
                            await self._write(outbox.take(), more=True)
                            await asyncio.sleep(0)  # or a quick reader would keep the loop
                        await wait_for(1)
                work.result()
                await self._write(b"")
        finally:
            outbox.transfer = None
            chunks.clear()
            left.cancel()
            work.cancel()

    async def _start(self, reply: Reply, length: int | None) -> None:
        headers = [(b"content-type", reply.media_type.encode()), *reply.headers]
        if length is not None:
            headers.append((b"content-length", b"%d" % length))
        if self.unread:
            headers.append((b"connection", b"close"))
        self.started, self.scope["regline.problem"] = True, reply.code
        await self.send({"type": "http.response.start", "status": reply.status, "headers": headers})

    async def _write(self, piece: bytes, *, more: bool = False) -> None:
        await self.send({"type": "http.response.body", "body": piece, "more_body": more})

    async def _send(self, reply: Reply) -> None:
        await self._start(reply, len(reply.body))
        await self._write(reply.body, more=self.unread)
        if self.unread:
            # Closing on unread bytes resets the connection, and the client never sees the refusal.
            with suppress(TimeoutError, ClientDisconnect):
                async with asyncio.timeout(self.settings.stall_seconds * (reply.status != 408)):
                    while self.unread:
                        await self._next_chunk()
            await self._write(b"")
