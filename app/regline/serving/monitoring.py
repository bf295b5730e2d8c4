"""Health, metrics, and the one log line of each request. None holds anything that a user sent."""

import os
import random
import re
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

import prometheus_client as prometheus
from fastapi import APIRouter, Response
from prometheus_client import multiprocess
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from regline.estimation.records import Record
from regline.serving.problems import MEDIA_TYPE, internal_error
from regline.serving.replies import encode
from regline.settings import Settings

_REQUESTS = prometheus.Counter("regline_requests", "Requests answered.", ["route", "status"])
_SECONDS = prometheus.Histogram(
    "regline_request_duration_seconds",
    "From a request's head to the end of its reply.",
    ["route"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30),
)
HEAVY_REQUESTS = prometheus.Gauge(
    "regline_heavy_requests", "Heavy requests running or queued.", multiprocess_mode="livesum"
)

_CLIENT_LEFT = 499
_SAFE_ID = re.compile(rb"[\w.:-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})

router = APIRouter()


@dataclass
class Health(Record):
    """The service is up."""

    status: str
    """Always `ok`."""


@router.get("/healthz", operation_id="health", tags=["operations"])
async def health() -> Health:
    """Say that the service is up. This is never queued or refused, and needs no token."""
    return Health("ok")


def _forget_dead_workers(directory: str) -> None:
    """A worker that died took its queue with it, but left its share of the gauge behind."""
    for pid in map(int, re.findall(r"gauge_livesum_(\d+)", " ".join(os.listdir(directory)))):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]


@router.get("/metrics", include_in_schema=False)
async def metrics() -> Response:
    registry = prometheus.REGISTRY
    if directory := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        _forget_dead_workers(directory)
        registry = prometheus.CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST)


@cache
def _series(route: str, status: int) -> tuple[Any, Any]:
    return _REQUESTS.labels(route, status), _SECONDS.labels(route)


def _request_id(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _SAFE_ID.fullmatch(value):
            return str(value, "ascii")
    return f"{random.getrandbits(64):016x}"


class Observed:
    """Middleware that gives each request its id and path prefix, and counts and logs it."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.prefix = settings.root_path
        self.access_log = settings.access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), _CLIENT_LEFT
        request_id = scope["state"]["request_id"] = _request_id(scope)
        if self.prefix:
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
                response = Response(reply.chunks[0], reply.status, media_type=MEDIA_TYPE)
                await response(scope, receive, send_with_id)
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
        counter, histogram = _series(route, status)
        counter.inc()
        histogram.observe(seconds)
        if self.access_log:
            entry = {
                "time": datetime.now(UTC),
                "request_id": scope["state"]["request_id"],
                "method": scope["method"] if scope["method"] in _METHODS else "other",
                "route": route,
                "status": status,
                "milliseconds": round(1000 * seconds, 3),
            }
            sys.stdout.buffer.write(encode(entry) + b"\n")
            sys.stdout.buffer.flush()
