"""One POST over ASGI: check the token, receive the body, get the answer, and send it."""

import asyncio
import hashlib
import hmac
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from regline.estimation.errors import Refusal
from regline.formats.json.encoding import encode
from regline.serving import limits, pipeline
from regline.serving.limits import AT_ONCE, TINY, NeedsMore, Reservation
from regline.serving.pipeline import Handler, Job
from regline.serving.pool import Claim
from regline.serving.problems import JSON, Reply, ServiceCode, problem
from regline.serving.service import Call

ARRIVED = "regline.arrived"
"""In a request's state once the server has all of its body, which then needs no timer."""
_SLOWEST_UPLOAD = 16_384
"""Bytes a second. Without a floor, a byte now and then would hold memory for ever."""
_READER = "regline.formats.tables.reader"


def _position_of_key(header: bytes, keys: list[str]) -> int:
    """Which of the keys the token is, from 1."""
    scheme, _, token = header.partition(b" ")
    # Digests have one length, and every key is compared, so that the time tells nothing.
    digest = hashlib.sha256(token.strip()).digest()
    matches = [hmac.compare_digest(digest, hashlib.sha256(key.encode()).digest()) for key in keys]
    if scheme.lower() != b"bearer" or not any(matches):
        detail = "This service needs a token. Send the header Authorization: Bearer <token>."
        if header:
            detail = "The token is not one of this service's. Send Authorization: Bearer <token>."
        raise Refusal(ServiceCode.UNAUTHORIZED, detail)
    return matches.index(True) + 1


def _is_zipped(header: bytes) -> bool:
    encoding = header.strip().lower()
    if encoding not in (b"", b"identity", b"gzip", b"x-gzip"):
        detail = "That Content-Encoding is not supported. Send the body plain, or as gzip."
        raise Refusal(ServiceCode.UNSUPPORTED_ENCODING, detail)
    return encoding.endswith(b"gzip")


async def _load_reader(job: Job, body: bytes) -> None:
    """polars, which reads files and times, takes longer to import than the loop may be held."""
    loaded = hasattr(sys.modules.get(_READER), "read")
    if not loaded and (pipeline.signature(job.handler).file or b'times"' in body):
        await asyncio.to_thread(import_module, _READER)


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.call = Call.of(scope)
        self.service, self.settings = self.call.service, self.call.service.settings
        self.service.arrivals += 1
        self.chunks: list[bytes] = []
        self.unread = True
        """Whether more of the body is to come."""
        self.claim: Claim | None = None
        """None while the body has come in one piece and needs no helper."""

    async def serve(self, route: str, handler: Handler) -> None:
        try:
            job = self._read_head(route, handler)
            await self._receive_body()
            await self._answer(job)
        except Refusal as refusal:
            self._release()
            await self._send(problem(refusal))
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:
            if self.call.status or not self.service.stopping:
                raise
            detail = "The service stopped before this request was done. Send it again."
            self.unread = False
            await self._send(problem(Refusal(ServiceCode.OVERLOADED, detail)))
        finally:
            self._release()

    def _read_head(self, route: str, handler: Handler) -> Job:
        headers = dict(self.scope["headers"])
        if keys := self.settings.api_keys:
            self.call.key = _position_of_key(headers.get(b"authorization", b""), keys)
        zipped = _is_zipped(headers.get(b"content-encoding", b""))
        limits.require_body(float(headers.get(b"content-length", 0)), self.settings)
        return Job(route, handler, self.scope["query_string"], zipped, self.call.request_id)

    def _hold(self) -> Claim:
        """Count the body, which is about to be held while other requests run."""
        self.claim = self.claim or Claim(self.chunks)
        self.service.pool.hold(self.claim, self.call.body_bytes)
        return self.claim

    def _release(self) -> None:
        self.chunks.clear()
        if self.claim:
            self.service.pool.release(self.claim)
            self.claim = None

    async def _next_chunk(self) -> bytes:
        message = await self.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self.unread = message.get("more_body", False)
        chunk: bytes = message.get("body", b"")
        return chunk

    def _keep(self, chunk: bytes) -> None:
        self.chunks.append(chunk)
        self.call.body_bytes += len(chunk)
        limits.require_body(self.call.body_bytes, self.settings)

    async def _receive_body(self) -> None:
        if ARRIVED in self.scope.get("state", ()):
            return self._keep(await self._next_chunk())
        try:
            async with asyncio.timeout(self.settings.stall_seconds) as stall:
                self._keep(await self._next_chunk())
                if self.unread:
                    await self._receive_rest(stall)
        except TimeoutError:
            detail = "The body stopped arriving, or arrived too slowly. Send it again."
            raise Refusal(ServiceCode.TIMEOUT, detail) from None

    async def _receive_rest(self, stall: asyncio.Timeout) -> None:
        """Each chunk earns the client more time, but never more than it began with."""
        now, patience = asyncio.get_running_loop().time, self.settings.stall_seconds
        deadline = now() + patience
        async with self.service.pool.transfer(self._hold()):
            while self.unread:
                await self.service.give_way(rounds=1)
                self._keep(chunk := await self._next_chunk())
                self._hold()
                deadline = min(deadline + len(chunk) / _SLOWEST_UPLOAD, now() + patience)
                stall.reschedule(deadline)

    async def _answer(self, job: Job) -> None:
        """At once while the reservation stays within `AT_ONCE`, and otherwise by a helper."""
        needed = limits.to_start(self.settings, job.route, self.call.body_bytes)
        while needed <= AT_ONCE:
            try:
                return await self._answer_at_once(job, needed)
            except NeedsMore as more:
                needed = more.needed
        return await self._answer_by_helper(job, needed)

    async def _answer_at_once(self, job: Job, needed: int) -> None:
        """A tiny request runs now, and any other once the tiny ones have gone first."""
        body = b"".join(self.chunks)
        if needed > TINY:
            await _load_reader(job, body)
            await self.service.give_way()
        reservation = Reservation(self.settings, job.route, AT_ONCE if needed > TINY else TINY)
        result = pipeline.answer(job, body, reservation)
        await self._send(result if isinstance(result, Reply) else Reply(JSON, encode(result)))

    async def _answer_by_helper(self, job: Job, needed: int) -> None:
        """Drop the work, begun or not, if the client leaves."""
        claim = self._hold()
        claim.needed = needed
        # With the body read, the next message can only be the disconnect.
        left = asyncio.ensure_future(self.receive())
        work = asyncio.ensure_future(self.service.pool.answer(job, claim))
        try:
            await asyncio.wait((left, work), return_when=asyncio.FIRST_COMPLETED)
            if not left.done():
                await self._start(work.result(), claim.unsent_bytes)
                with suppress(TimeoutError):
                    await self._send_pieces(claim, left.done)
        finally:
            self.call.reserved_bytes = claim.needed
            left.cancel()
            work.cancel()

    async def _send_pieces(self, claim: Claim, has_left: Callable[[], bool]) -> None:
        async with self.service.pool.transfer(claim):
            while claim.pieces and not has_left():
                await self._write(claim.pieces[0], more=len(claim.pieces) > 1)
                claim.pieces.popleft()  # only now, since it counts until it is sent
                await asyncio.sleep(0)  # or a quick reader would keep the loop

    async def _start(self, reply: Reply, length: int) -> None:
        headers = [
            (b"content-type", reply.media_type.encode()),
            (b"content-length", b"%d" % length),
            *reply.headers,
        ]
        if self.unread:
            headers.append((b"connection", b"close"))
        self.call.code = reply.code
        await self.send({"type": "http.response.start", "status": reply.status, "headers": headers})

    async def _write(self, piece: bytes, *, more: bool = False) -> None:
        await self.send({"type": "http.response.body", "body": piece, "more_body": more})

    async def _send(self, reply: Reply) -> None:
        await self._start(reply, len(reply.body))
        await self._write(reply.body, more=self.unread)
        if self.unread:
            # Closing on unread bytes resets the connection, and the client never sees the refusal.
            patience = 0 if reply.code == ServiceCode.TIMEOUT else self.settings.stall_seconds
            with suppress(TimeoutError, ClientDisconnect):
                async with asyncio.timeout(patience):
                    while self.unread:
                        await self._next_chunk()
            await self._write(b"")
