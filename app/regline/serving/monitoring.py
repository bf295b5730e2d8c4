"""Each request's id and its one log line, which holds nothing that a user sent, and the problems
that arise outside a guarded route."""

import asyncio
import random
import re
import sys
import time
from collections.abc import Awaitable, Iterable
from datetime import UTC, datetime

from opentelemetry import trace
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from regline.estimation.errors import Refusal
from regline.formats.json.encoding import encode
from regline.serving.metrics import count_request
from regline.serving.problems import Reply, ServiceCode, internal_error, problem
from regline.serving.service import Call, Service

_CLIENT_LEFT = 499
PROBES = ("/healthz", "/readyz")
_SAFE_ID = re.compile(rb"[\w.:-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})


def id_of_request(headers: Iterable[tuple[bytes, bytes]]) -> str:
    """The caller's own, if it is safe to log, or else a new one."""
    for name, value in headers:
        if name == b"x-request-id" and _SAFE_ID.fullmatch(value):
            return str(value, "ascii")
    return f"{random.getrandbits(64):016x}"


def _redact_span(request_id: str) -> None:
    """FastAPI's span holds the URL, which is the caller's text. Its `http.route` stays."""
    hidden = dict.fromkeys(("url.path", "url.query"), "REDACTED")
    trace.get_current_span().set_attributes({**hidden, "regline.request_id": request_id})


def _as_response(reply: Reply, scope: Scope) -> Response:
    Call.of(scope).code = reply.code
    headers = {name.decode(): value.decode() for name, value in reply.headers}
    return Response(reply.body, reply.status, headers, reply.media_type)


async def problem_response(request: Request, error: Exception) -> Response:
    """For what is raised by the router, or by a GET."""
    refusal = Refusal(ServiceCode.NOT_FOUND, "There is no such path. /docs lists them.")
    if isinstance(error, Refusal):
        refusal = error
    elif isinstance(error, HTTPException) and error.status_code == 405:
        detail = "This path does not take that method. See the Allow header, or /docs."
        refusal = Refusal(ServiceCode.METHOD_NOT_ALLOWED, detail)
    response = _as_response(problem(refusal), request.scope)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _record(call: Call, scope: Scope, seconds: float) -> None:
    # The route's own pattern, never the path that was asked for: labels stay bounded.
    route = getattr(scope.get("route"), "path", "other")
    count_request(route, call.status, seconds)
    if not call.service.settings.access_log or (call.status == 200 and route in PROBES):
        return
    entry = {
        "time": datetime.now(UTC),
        "request_id": call.request_id,
        "method": scope["method"] if scope["method"] in _METHODS else "other",
        "route": route,
        "status": call.status,
        "code": call.code,
        "milliseconds": round(1000 * seconds, 3),
        "key": call.key,
        "body_bytes": call.body_bytes,
        "reply_bytes": call.reply_bytes,
        "reserved_bytes": call.reserved_bytes,
    }
    sys.stdout.write(encode(entry).decode() + "\n")
    sys.stdout.flush()


class Observed:
    """Middleware that gives each request its id, service and prefix, and counts and logs it."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service
        self.prefix = service.settings.root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.service.listen_for_sigterm()  # by now the server has set its own handler
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        call = scope["regline.call"] = Call(self.service, id_of_request(scope["headers"]))
        if self.prefix and not scope.get("root_path"):  # the server or a mount knows better
            self._add_prefix(scope)
        if "fastapi.telemetry" in scope:
            _redact_span(call.request_id)
        return await self._observe(call, scope, receive, send)

    async def _observe(self, call: Call, scope: Scope, receive: Receive, send: Send) -> None:
        started, finished = time.perf_counter(), False

        def send_and_note(message: Message) -> Awaitable[None]:
            nonlocal finished
            if message["type"] == "http.response.start":
                call.status = message["status"]
                named = b"x-request-id", call.request_id.encode()
                message["headers"] = [*message["headers"], named]
            else:
                call.reply_bytes += len(message.get("body", b""))
                finished = not message.get("more_body")
            return send(message)

        status_if_unfinished = _CLIENT_LEFT
        try:
            await self.app(scope, receive, send_and_note)
        except asyncio.CancelledError:
            if self.service.stopping:
                status_if_unfinished = 503
            raise
        except Exception as error:
            status_if_unfinished = 500
            response = _as_response(internal_error(error, call.request_id), scope)
            if not call.status:
                await response(scope, receive, send_and_note)
        finally:
            if not finished:
                call.status = status_if_unfinished
            _record(call, scope, time.perf_counter() - started)

    def _add_prefix(self, scope: Scope) -> None:
        """Some proxies strip the prefix and some pass it on."""
        scope["root_path"] = self.prefix
        if not scope["path"].startswith(self.prefix + "/"):
            scope["path"] = self.prefix + scope["path"]
