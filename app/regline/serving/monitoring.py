"""Each request's id and its one log line, which holds nothing that a user sent, and the problems
that arise outside a guarded route."""

import asyncio
import random
import re
import sys
import time
from collections.abc import Awaitable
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


def _request_id(scope: Scope) -> str:
    for name, value in scope["headers"]:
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


class Observed:
    """Middleware that gives each request its id, service and prefix, and counts and logs it."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service
        self.prefix = service.settings.root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, reply_bytes, whole = time.perf_counter(), 0, 0, False
        call = scope["regline.call"] = Call(self.service, _request_id(scope))
        if self.prefix and not scope.get("root_path"):  # the server or a mount knows better
            self._add_prefix(scope)
        if "fastapi.telemetry" in scope:
            _redact_span(call.request_id)

        def send_and_note(message: Message) -> Awaitable[None]:
            nonlocal status, reply_bytes, whole
            if message["type"] == "http.response.start":
                status, named = message["status"], (b"x-request-id", call.request_id.encode())
                message["headers"] = [*message["headers"], named]
            else:
                reply_bytes += len(message.get("body", b""))
                whole = not message.get("more_body")
            return send(message)

        cut_short = _CLIENT_LEFT
        try:
            await self.app(scope, receive, send_and_note)
        except asyncio.CancelledError:
            cut_short = 503 if self.service.stopping else _CLIENT_LEFT
            raise
        except Exception as error:
            cut_short = 500
            response = _as_response(internal_error(error, call.request_id), scope)
            if not status:
                await response(scope, receive, send_and_note)
        finally:
            seconds = time.perf_counter() - started
            self._record(scope, status if whole else cut_short, reply_bytes, seconds)
        return None

    def _add_prefix(self, scope: Scope) -> None:
        """Some proxies strip the prefix and some pass it on."""
        scope["root_path"] = self.prefix
        if not scope["path"].startswith(self.prefix + "/"):
            scope["path"] = self.prefix + scope["path"]

    def _record(self, scope: Scope, status: int, reply_bytes: int, seconds: float) -> None:
        # The route's own pattern, never the path that was asked for: labels stay bounded.
        route = getattr(scope.get("route"), "path", "other")
        count_request(route, status, seconds)
        if self.service.settings.access_log and not (status == 200 and route in PROBES):
            call = Call.of(scope)
            entry = {
                "time": datetime.now(UTC),
                "request_id": call.request_id,
                "method": scope["method"] if scope["method"] in _METHODS else "other",
                "route": route,
                "status": status,
                "code": call.code,
                "milliseconds": round(1000 * seconds, 3),
                "key": call.key,
                "body_bytes": call.body_bytes,
                "reply_bytes": reply_bytes,
                "reserved_bytes": call.reserved_bytes,
            }
            sys.stdout.write(encode(entry).decode() + "\n")
            sys.stdout.flush()
