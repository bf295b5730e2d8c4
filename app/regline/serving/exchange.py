"""One POST over ASGI: check the token, receive the body, get the answer, and send it."""

import asyncio
import hashlib
import hmac
import importlib
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from typing import Any

from fastapi.routing import APIRoute, APIRouter
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from regline.estimation.errors import Refusal
from regline.serving import pipeline
from regline.serving.admission import Admission
from regline.serving.limits import too_many_bytes
from regline.serving.pipeline import SMALL_BYTES, Handler, Heavy, Job
from regline.serving.problems import ServiceCode, problem
from regline.serving.replies import JSON, Reply, encode

_SLOWEST_UPLOAD = 16_384
"""Bytes a second. Without a floor, a byte now and then would hold memory for ever."""


class PostRoutes:
    """Middleware that serves the POST routes, which FastAPI declares and documents.

    FastAPI's own way to a handler reads the body into Python floats, and its layers below this
    one cost a tenth of a small fit. Every other request goes on to them.
    """

    def __init__(self, app: ASGIApp, router: APIRouter, prefix: str) -> None:
        self.app = app
        self.routes = {prefix + r.path: r for r in router.routes if isinstance(r, APIRoute)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (route := self.routes.get(scope["path"])):
            scope["route"] = route
            await _Exchange(scope, receive, send).serve(route.endpoint)
        else:
            await self.app(scope, receive, send)


def _require_token(header: bytes, keys: list[str]) -> None:
    scheme, _, token = header.partition(b" ")
    # Digests have one length, and every key is compared, so that the time tells nothing.
    digest = hashlib.sha256(token.strip()).digest()
    matches = [hmac.compare_digest(digest, hashlib.sha256(key.encode()).digest()) for key in keys]
    if scheme.lower() != b"bearer" or not any(matches):
        detail = "This service needs a token. Send the header Authorization: Bearer <token>."
        raise Refusal(ServiceCode.UNAUTHORIZED, detail)


def _is_zipped(header: bytes) -> bool:
    encoding = header.strip().lower()
    if encoding not in (b"", b"identity", b"gzip", b"x-gzip"):
        detail = "That Content-Encoding is not supported. Send the body plain, or as gzip."
        raise Refusal(ServiceCode.UNSUPPORTED_ENCODING, detail)
    return encoding.endswith(b"gzip")


@cache
def _csv_reader_loaded() -> asyncio.Future[Any]:
    """polars takes longer to import than a small request may be kept waiting."""
    return asyncio.ensure_future(
        asyncio.to_thread(importlib.import_module, "regline.formats.tables.reader")
    )


class _Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.admission: Admission = scope["state"]["admission"]
        self.settings = self.admission.settings
        self.unread = True
        self.held = 0

    async def serve(self, handler: Handler) -> None:
        try:
            try:
                reply = await self._answer(handler)
            except Refusal as refusal:
                reply = problem(refusal)
            await self._send(reply)
        except ClientDisconnect:
            pass
        finally:
            self._hold(0)

    def _hold(self, size: int) -> None:
        self.admission.held_bytes += size - self.held
        self.held = size

    async def _answer(self, handler: Handler) -> Reply:
        headers = dict(self.scope["headers"])
        if self.settings.api_keys:
            _require_token(headers.get(b"authorization", b""), self.settings.api_keys)
        zipped = _is_zipped(headers.get(b"content-encoding", b""))
        if int(headers.get(b"content-length", 0)) > self.settings.max_body_bytes:
            raise too_many_bytes(self.settings)
        job = Job(handler, self.scope["query_string"], zipped, self.scope["state"]["request_id"])
        chunks = await self._receive_body()
        if not self.held:
            if "file" in pipeline.parameters(handler):
                await asyncio.shield(_csv_reader_loaded())
            try:
                result = pipeline.answer(job, b"".join(chunks), self.settings, only_if_small=True)
                return result if isinstance(result, Reply) else Reply(JSON, [encode(result)])
            except Heavy:
                pass
        return await self._while_wanted(self.admission.answer(job, chunks))

    async def _next_chunk(self, deadline: float) -> bytes:
        async with asyncio.timeout_at(deadline):
            message = await self.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self.unread = message.get("more_body", False)
        chunk: bytes = message.get("body", b"")
        return chunk

    async def _receive_body(self) -> list[bytes]:
        now, patience = asyncio.get_running_loop().time, self.settings.stall_seconds
        chunks, size, deadline = [], 0, now() + patience
        while self.unread:
            try:
                chunk = await self._next_chunk(deadline)
            except TimeoutError:
                detail = "The body stopped arriving, or arrived too slowly. Send it again."
                raise Refusal(ServiceCode.TIMEOUT, detail) from None
            chunks.append(chunk)
            size += len(chunk)
            deadline = min(deadline + len(chunk) / _SLOWEST_UPLOAD, now() + patience)
            if size > self.settings.max_body_bytes:
                raise too_many_bytes(self.settings)
            if size > SMALL_BYTES:
                self._hold(size)
                self.admission.require_room()
        return chunks

    async def _while_wanted(self, work: Coroutine[Any, Any, Reply]) -> Reply:
        """Wait for heavy work, but drop it, queued or running, if the client leaves."""
        # With the body read, the next message can only be the disconnect.
        left, answer = asyncio.ensure_future(self.receive()), asyncio.ensure_future(work)
        try:
            await asyncio.wait([left, answer], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise ClientDisconnect
            reply = answer.result()
            self._hold(reply.size())
            return reply
        finally:
            left.cancel()
            answer.cancel()

    async def _send(self, reply: Reply) -> None:
        headers = [
            (b"content-type", reply.media_type.encode()),
            (b"content-length", b"%d" % reply.size()),
            *reply.headers,
        ]
        if self.unread:
            self._hold(0)
            headers.append((b"connection", b"close"))
        await self.send({"type": "http.response.start", "status": reply.status, "headers": headers})
        reply.chunks.reverse()
        while reply.chunks:
            chunk, more = reply.chunks.pop(), bool(reply.chunks) or self.unread
            await self.send({"type": "http.response.body", "body": chunk, "more_body": more})
            if more:  # a client that reads as fast as this writes would never let go of the loop
                await asyncio.sleep(0)
        if self.unread:
            if reply.status != 408:
                await self._discard_body()
            await self.send({"type": "http.response.body"})

    async def _discard_body(self) -> None:
        """Closing on unread bytes resets the connection, and the client never sees the refusal."""
        deadline = asyncio.get_running_loop().time() + self.settings.stall_seconds
        with suppress(TimeoutError):
            while self.unread:
                await self._next_chunk(deadline)
