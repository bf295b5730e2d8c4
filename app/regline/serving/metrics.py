"""The metrics, which add up across workers. None holds anything that a user sent."""

import os
import re
from functools import cache

import prometheus_client as prometheus
from prometheus_client import multiprocess

from regline import __version__

MEDIA_TYPE = prometheus.CONTENT_TYPE_LATEST
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30)

_REQUESTS = prometheus.Counter("regline_requests", "Requests answered.", ["route", "status"])
_SECONDS = prometheus.Histogram(
    "regline_request_duration_seconds",
    "From a request's head to the end of its reply.",
    ["route"],
    buckets=_BUCKETS,
)
HEAVY_REQUESTS = prometheus.Gauge(
    "regline_heavy_requests", "Heavy requests running or queued.", multiprocess_mode="livesum"
)
QUEUE_SECONDS = prometheus.Histogram(
    "regline_queue_wait_seconds", "Each wait for a helper and for memory.", buckets=_BUCKETS
)
RESERVED_BYTES = prometheus.Gauge(
    "regline_reserved_bytes", "Reserved by running heavy requests.", multiprocess_mode="livesum"
)
HELPER_RESTARTS = prometheus.Counter(
    "regline_helper_restarts", "Helpers started in place of one that died or was stopped."
)
_INFO = prometheus.Gauge("regline_info", "Always 1.", ["version"], multiprocess_mode="max")
_INFO.labels(__version__).set(1)


@cache
def _series(route: str, status: int) -> tuple[prometheus.Counter, prometheus.Histogram]:
    return _REQUESTS.labels(route, status), _SECONDS.labels(route)


def count_request(route: str, status: int, seconds: float) -> None:
    counter, histogram = _series(route, status)
    counter.inc()
    histogram.observe(seconds)


def _forget_dead_workers(directory: str) -> None:
    """A worker that died took its queue with it, but left its part of the gauges behind."""
    for pid in map(int, re.findall(r"gauge_livesum_(\d+)", " ".join(os.listdir(directory)))):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]


def exposition() -> bytes:
    registry = prometheus.REGISTRY
    if directory := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        _forget_dead_workers(directory)
        registry = prometheus.CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return prometheus.generate_latest(registry)
