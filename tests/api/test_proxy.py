"""deploy/nginx.conf, in a real nginx in front of two replicas."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.oracles import CALIFORNIA
from tests.service import eventually, nginx, serve

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")


@contextmanager
def proxy(first, second):
    with (
        nginx(first.port, second.port) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        yield client


def test_replies_are_compressed(service):
    with proxy(service, service) as client:
        for path in ("/v1/fit", "/v1/report", "/v1/plot"):
            reply = client.post(path, json=CALIFORNIA)
            assert (reply.status_code, reply.headers["content-encoding"]) == (200, "gzip")


def test_the_503_of_a_replica_that_stops_goes_on_to_the_other(service):
    with (
        serve(shutdown_seconds=1) as first,
        proxy(first, service) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        first.family()[1].suspend()
        reply = pool.submit(client.post, "/v1/bootstrap", json=CALIFORNIA)
        eventually(lambda: "regline_heavy_requests 1" in first.client.get("/metrics").text)
        first.process.terminate()
        assert reply.result().status_code == 200
        eventually(lambda: '"status":503' in first.log())


def test_a_503_from_both_reaches_the_caller_and_shuts_nobody_else_out():
    with serve(lame_duck_seconds=20) as both, proxy(both, both) as client:
        both.process.terminate()
        eventually(lambda: both.client.get("/readyz").status_code == 503)
        refused = client.get("/readyz")
        assert (refused.json()["code"], refused.headers["retry-after"]) == ("overloaded", "2")
        assert client.post("/v1/fit", json=CALIFORNIA).status_code == 200
        both.process.kill()
