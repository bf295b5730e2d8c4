"""Each request's id and its one log line, which holds nothing that a user sent."""

import random
import re
import sys
import time
from datetime import UTC, datetime

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from regline.formats.json.encoding import encode
from regline.serving.metrics import count_request
from regline.serving.problems import as_response, internal_error
from regline.serving.service import Service

_CLIENT_LEFT = 499
_SAFE_ID = re.compile(rb"[\w.:-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})


def _request_id(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _SAFE_ID.fullmatch(value):
            return str(value, "ascii")
    return f"{random.getrandbits(64):016x}"


class Observed:
    """Middleware that gives each request its id, service and prefix, and counts and logs it."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service
        self.prefix = service.settings.root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), _CLIENT_LEFT
        request_id = scope["regline.request_id"] = _request_id(scope)
        scope["regline.service"] = self.service
        if self.prefix and not scope.get("root_path"):  # the server or a mount knows better
            self._add_prefix(scope)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except Exception as error:
            reply = internal_error(error, request_id)
            if status == _CLIENT_LEFT:
                await as_response(reply, scope)(scope, receive, send_with_id)
        finally:
            self._record(scope, status, time.perf_counter() - started)
        return None

    def _add_prefix(self, scope: Scope) -> None:
        """Some proxies strip the prefix and some pass it on."""
        scope["root_path"] = self.prefix
        if not scope["path"].startswith(self.prefix + "/"):
            scope["path"] = self.prefix + scope["path"]

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's own pattern, never the path that was asked for: labels stay bounded.
        route = getattr(scope.get("route"), "path", "other")
        count_request(route, status, seconds)
        if self.service.settings.access_log:
            entry = {
                "time": datetime.now(UTC),
                "request_id": scope["regline.request_id"],
                "method": scope["method"] if scope["method"] in _METHODS else "other",
                "route": route,
                "status": status,
                "code": scope.get("regline.problem"),
                "milliseconds": round(1000 * seconds, 3),
            }
            sys.stdout.write(encode(entry).decode() + "\n")
            sys.stdout.flush()
