"""The service under careless callers, signals and failures. Nothing here measures speed."""

import asyncio
import gzip
import http.client
import io
import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx
import polars as pl
import psutil
import pytest

from regline import __version__
from regline.api.schemas.samples import FitRequest
from regline.serving.limits import AT_ONCE, Reservation
from regline.serving.pipeline import Job, answer
from regline.serving.problems import internal_error
from regline.serving.service import Service
from regline.settings import Settings
from tests.oracles import CALIFORNIA
from tests.service import eventually, serve

LINE = {"x": [1, 2, 3], "y": [1, 2, 4]}
HEAVY = json.dumps(CALIFORNIA | {"replications": 5000})
LARGE = json.dumps(CALIFORNIA | {"replications": 200_000})
"""Too many draws to count as small."""
LONG = json.dumps({"x": list(range(300_000)), "y": [i % 7 for i in range(300_000)]})
PADDED = json.dumps(LINE) + " " * 15_000_000
"""Its length alone makes it large."""


def parquet():
    pl.DataFrame(LINE).write_parquet(file := io.BytesIO())
    return file.getvalue()


def begin(service, path, body):
    """Send a request without waiting for its answer."""
    connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=60)
    connection.request("POST", path, body)
    return closing(connection)


def metric(service, series):
    found = re.search(rf"^{re.escape(series)} (\S+)", service.client.get("/metrics").text, re.M)
    return float(found[1]) if found else 0


def wait_for_heavy(service, count):
    eventually(lambda: metric(service, "regline_heavy_requests") == count)


def frozen_helper(service):
    """A stopped helper holds its request for as long as a test needs."""
    helper = service.family()[1]
    helper.suspend()
    return helper


def logged(service, route):
    lines = [json.loads(line) for line in service.log().splitlines() if line.startswith("{")]
    return [line for line in lines if line.get("route") == route]


def test_the_reservation_alone_decides_between_the_loop_and_a_helper():
    def rows(n):
        return json.dumps({"x": list(range(n)), "y": [i % 7 for i in range(n)]})

    at_once = [
        ("/v1/fit", rows(10_000)),
        ("/v1/fit", json.dumps({"times": ["2026-01-01", "2026-01-03"], "y": [1, 2]})),
        ("/v1/fit/csv", "x,y\n1,2\n2,3\n"),
        ("/v1/diagnose", rows(420)),
    ]
    by_helper = [
        ("/v1/fit", rows(20_000)),
        ("/v1/fit", json.dumps(LINE | {"at": [1] * 20_000})),
        ("/v1/fit/csv", parquet()),
        ("/v1/bootstrap", rows(5)),
    ]
    with serve() as service:
        for count, (path, body) in enumerate(at_once + by_helper, 1):
            assert service.client.post(path, content=body).status_code == 200
            eventually(lambda count=count: service.log().count('"/v1/') == count)
            reserved = logged(service, path)[-1]["reserved_bytes"]
            assert reserved is None if count <= len(at_once) else reserved > AT_ONCE


def test_small_requests_pass_while_large_ones_wait():
    with serve(helpers=1) as service, ExitStack() as stack:
        helper = frozen_helper(service)
        for count in range(1, 4):
            stack.enter_context(begin(service, "/v1/fit", PADDED))
            wait_for_heavy(service, count)
        assert service.client.post("/v1/fit", json=LINE).status_code == 200
        assert service.client.post("/v1/fit/csv", content=parquet()).status_code == 200
        assert service.client.post("/v1/plot", json=LINE).status_code == 200
        assert service.client.get("/healthz").status_code == 200
        assert metric(service, "regline_heavy_requests") == 3
        assert helper.status() == psutil.STATUS_STOPPED


def test_any_number_of_small_requests_may_wait():
    with serve(helpers=1) as service, ExitStack() as stack:
        helper = frozen_helper(service)
        waiting = [stack.enter_context(begin(service, "/v1/bootstrap", HEAVY)) for _ in range(40)]
        helper.resume()
        assert {each.getresponse().status for each in waiting} == {200}


def test_a_request_found_to_be_large_gives_up_the_spare_helper_and_is_answered_later():
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/fit", PADDED) as first:
            wait_for_heavy(service, 1)
            with begin(service, "/v1/bootstrap", LARGE) as second:
                wait_for_heavy(service, 2)
                assert service.client.post("/v1/plot", json=LINE).status_code == 200
                assert metric(service, "regline_heavy_requests") == 2
                first.close()
                assert second.getresponse().status == 200
        assert not helper.is_running()


def test_requests_that_do_not_fit_in_memory_together_run_one_after_the_other():
    with serve(max_working_bytes=100_000_000) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/fit", PADDED) as first:
            wait_for_heavy(service, 1)
            with begin(service, "/v1/fit", PADDED) as second:
                wait_for_heavy(service, 2)
                assert len(service.family()) == 2
                helper.resume()
                assert [first.getresponse().status, second.getresponse().status] == [200, 200]
        groups = {"x": [1] * 1000, "y": [1] * 1000, "groups": list(range(1000))}
        refused = service.client.post("/v1/fit/groups", json=groups | {"at": [1] * 1000})
        assert "MAX_WORKING_BYTES" in refused.json()["detail"]


def test_a_slow_reader_is_dropped_when_another_needs_its_memory():
    with serve(stall_seconds=1) as service:
        service.client.post("/v1/diagnose", content=LONG)
        (line,) = eventually(lambda: logged(service, "/v1/diagnose"))
    with (
        serve(max_working_bytes=line["reserved_bytes"], stall_seconds=1) as service,
        begin(service, "/v1/diagnose", LONG) as slow,
        slow.getresponse() as reply,
        ThreadPoolExecutor(1) as pool,
    ):
        other = pool.submit(service.client.post, "/v1/diagnose", content=LONG)
        with suppress(http.client.IncompleteRead, ConnectionError):
            while not other.done() and reply.read(200_000):
                time.sleep(0.1)
        assert other.result().status_code == 200
        assert logged(service, "/v1/diagnose")[0]["status"] == 499


def test_a_slow_upload_is_dropped_when_another_needs_its_room():
    with (
        serve(max_body_bytes=len(LONG), max_held_bytes=1, stall_seconds=1) as service,
        socket.create_connection(("127.0.0.1", service.port), timeout=30) as slow,
    ):
        slow.sendall(b"POST /v1/fit HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(LONG))
        for _ in range(8):
            slow.sendall(b" " * 100_000)
            time.sleep(0.2)
        assert service.client.post("/v1/fit", content=LONG).status_code == 200
        assert slow.recv(100).startswith(b"HTTP/1.1 408")


def test_waiting_too_long_and_holding_too_much_are_503():
    with serve(helpers=1, queue_seconds=0.2, max_held_bytes=20_000_000) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/fit", PADDED):
            wait_for_heavy(service, 1)
            for path, body in (("/v1/bootstrap", LARGE), ("/v1/fit", LONG + " " * 2_000_000)):
                refused = service.client.post(path, content=body)
                assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
            assert service.client.post("/v1/bootstrap", content=HEAVY).status_code == 200
        eventually(lambda: not helper.is_running())
        assert service.client.post("/v1/fit", content=PADDED).status_code == 200


def test_work_for_a_client_that_left_is_dropped():
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/fit", PADDED):
            wait_for_heavy(service, 1)
            with begin(service, "/v1/fit", PADDED):
                wait_for_heavy(service, 2)
            wait_for_heavy(service, 1)
            assert helper.is_running()
        eventually(lambda: not helper.is_running())
        assert metric(service, 'regline_requests_total{route="/v1/fit",status="499"}') == 2
        assert service.client.post("/v1/bootstrap", content=HEAVY).status_code == 200


def test_a_helper_that_dies_costs_one_request_and_reveals_nothing():
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/bootstrap", HEAVY) as connection:
            wait_for_heavy(service, 1)
            helper.kill()
            reply = connection.getresponse()
            problem = json.load(reply)
        assert (reply.status, problem["code"], problem["errors"]) == (500, "internal_error", [])
        assert reply.headers["x-request-id"] in service.log()
        assert service.client.post("/v1/bootstrap", content=HEAVY).status_code == 200
        assert metric(service, "regline_helper_restarts_total") == 1


@pytest.mark.parametrize("body", [parquet(), gzip.compress(b"1,2\n2,3\n")], ids=["Parquet", "gzip"])
def test_a_valid_file_is_not_blamed_for_the_death_of_its_helper(body):
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/fit/csv", body) as connection:
            wait_for_heavy(service, 1)
            helper.kill()
            assert json.load(connection.getresponse())["code"] == "internal_error"


def test_a_reply_that_is_cut_off_is_not_logged_or_counted_as_a_success():
    body = json.dumps(LINE | {"at": [1.5] * 500_000})
    with serve(shutdown_seconds=1) as service:
        with begin(service, "/v1/fit", body) as connection, connection.getresponse() as reply:
            assert reply.status == 200
        assert eventually(lambda: logged(service, "/v1/fit"))[0]["status"] == 499
        assert metric(service, 'regline_requests_total{route="/v1/fit",status="200"}') == 0
        with begin(service, "/v1/fit", body) as connection, connection.getresponse() as reply:
            assert reply.status == 200
            service.process.terminate()
            eventually(lambda: len(logged(service, "/v1/fit")) == 2)
        assert logged(service, "/v1/fit")[1]["status"] == 503


def test_a_whole_reply_is_a_success_however_soon_the_client_then_leaves():
    with serve() as service:
        for _ in range(30):
            with begin(service, "/v1/bootstrap", json.dumps(LINE)) as connection:
                connection.getresponse().read()
        eventually(lambda: len(logged(service, "/v1/bootstrap")) == 30)
        assert {line["status"] for line in logged(service, "/v1/bootstrap")} == {200}


def test_a_helper_has_its_workers_priority_and_stops_computing_when_that_is_killed():
    endless = {"x": list(range(100_000)), "y": [1, 2] * 50_000, "replications": 1_000_000}
    with serve(max_work=10**11) as service:
        worker, helper = service.family()
        assert helper.nice() == worker.nice()
        with begin(service, "/v1/bootstrap", json.dumps(endless)):
            eventually(lambda: helper.cpu_times().user > 2)
            worker.kill()
            try:
                eventually(lambda: not helper.is_running() or helper.status() == "zombie", 10)
            finally:
                with suppress(psutil.NoSuchProcess):
                    helper.kill()


def test_a_panic_is_a_problem_like_any_other_failure(capsys):
    def panics(request: FitRequest):
        raise pl.exceptions.PanicException("salary 98765")

    job = Job("/v1/fit", panics, b"", False, "id-1")
    reply = answer(job, json.dumps(LINE).encode(), Reservation(Settings(), job.route, AT_ONCE))
    assert (reply.status, json.loads(reply.body)["code"]) == (500, "internal_error")
    assert "98765" not in capsys.readouterr().err


def test_steps_that_hold_the_loop_wait_while_requests_arrive():
    service, order = Service(Settings(), "regline.api.routes"), []

    async def step():
        await service.give_way()
        order.append("step")

    async def arrive():
        for _ in range(5):
            for _ in range(4):  # a new connection takes several rounds to bring its request
                await asyncio.sleep(0)
            service.arrivals += 1
            order.append("tiny")

    async def together():
        await asyncio.gather(step(), step(), arrive())

    asyncio.run(together())
    assert order == ["tiny"] * 5 + ["step"] * 2


def test_the_message_of_an_exception_is_neither_sent_nor_logged(capsys):
    reply = internal_error(ValueError("salary 98765"), "id-1")
    assert b"98765" not in reply.body
    assert json.loads(capsys.readouterr().err) == {
        "request_id": "id-1",
        "exception": "ValueError",
        "traceback": [],
    }


def test_stalled_clients_are_let_go():
    with serve(stall_seconds=0.5) as service:
        address = "127.0.0.1", service.port
        with socket.create_connection(address, timeout=30) as upload:
            upload.sendall(b"POST /v1/fit HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{")
            assert upload.recv(100).startswith(b"HTTP/1.1 408")
        with socket.create_connection(address, timeout=30) as head:
            head.sendall(b"POST /v1/fit HTT")
            assert head.recv(100) == b""
        with begin(service, "/v1/diagnose", LONG) as reader:
            assert eventually(lambda: logged(service, "/v1/diagnose"))[0]["status"] == 499
            with (
                pytest.raises((http.client.IncompleteRead, ConnectionError)),
                reader.getresponse() as reply,
            ):
                reply.read()


def test_sigterm_finishes_requests_and_is_not_held_by_a_stalled_upload():
    with serve(shutdown_seconds=2, stall_seconds=600) as service:
        service.client.post("/v1/bootstrap", content=HEAVY)
        helper = frozen_helper(service)
        with (
            socket.create_connection(("127.0.0.1", service.port)) as stalled,
            begin(service, "/v1/bootstrap", HEAVY) as in_flight,
        ):
            stalled.sendall(b"POST /v1/fit HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{")
            wait_for_heavy(service, 1)
            for process in service.family():  # as systemd does
                process.send_signal(signal.SIGTERM)
            eventually(lambda: "Shutting down" in service.log())
            helper.resume()
            assert in_flight.getresponse().status == 200
            service.process.wait(30)
        assert not helper.is_running()


def test_work_that_outlasts_the_shutdown_gets_a_503_and_readiness_ends_at_once():
    with serve(lame_duck_seconds=2, shutdown_seconds=1) as service:
        frozen_helper(service)
        assert service.client.get("/readyz").status_code == 200
        with begin(service, "/v1/bootstrap", HEAVY) as in_flight:
            wait_for_heavy(service, 1)
            service.process.terminate()
            eventually(lambda: service.client.get("/readyz").status_code == 503, seconds=2)
            assert service.client.get("/healthz").status_code == 200
            reply = in_flight.getresponse()
            assert (reply.status, reply.headers["retry-after"]) == (503, "2")
            assert json.load(reply)["code"] == "overloaded"
        service.process.wait(30)
        assert '"route":"/v1/bootstrap","status":503,"code":"overloaded"' in service.log()


def test_metrics_add_up_across_workers_and_a_dead_worker_is_replaced():
    def workers():
        """The children that have a helper of their own."""
        parents = {each.pid: each.info["ppid"] for each in psutil.process_iter(["ppid"])}
        return {pid for pid in parents.values() if parents.get(pid) == service.process.pid}

    with serve("--workers", "2") as service:
        eventually(lambda: len(workers()) == 2)
        for _ in range(30):
            service.client.post("/v1/fit", json=LINE, headers={"connection": "close"})
        eventually(lambda: service.log().count("/v1/fit") == 30)
        victim = workers().pop()
        assert psutil.Process(victim).environ()["OPENBLAS_NUM_THREADS"] == "1"
        psutil.Process(victim).kill()
        eventually(lambda: len(workers() - {victim}) == 2)
        assert metric(service, 'regline_requests_total{route="/v1/fit",status="200"}') == 30
        assert metric(service, f'regline_info{{version="{__version__}"}}') == 1
        assert all(map(json.loads, service.log().splitlines()))


def test_each_request_logs_one_line_with_its_id_and_none_of_its_data():
    with serve() as service:
        replies = [
            service.client.post("/v1/plot", json=LINE | {"x_name": "secret 秘"}),
            service.client.post("/v1/fit/csv?x=secret", content="secret,secret\n1,2\n"),
            service.client.get("/secret", headers={"x-request-id": 'secret "x'}),
            service.client.request("PROPFIND", "/healthz", headers={"x-request-id": "trace-7"}),
        ]
        eventually(lambda: "trace-7" in service.log())
        everything = map(json.loads, service.log().splitlines())  # the start-up lines too
        lines = [line for line in everything if "route" in line]  # and no probe among them
        assert [(line["request_id"], line["status"]) for line in lines] == [
            (reply.headers["x-request-id"], reply.status_code) for reply in replies
        ]
        assert [line["code"] for line in lines] == [
            None,
            "unreadable_table",
            "not_found",
            "method_not_allowed",
        ]
        assert [(line["body_bytes"], line["reply_bytes"]) for line in lines] == [
            (len(reply.request.content), len(reply.content)) for reply in replies
        ]
        assert "secret" not in (service.log() + service.client.get("/metrics").text).lower()
        assert "Glyph" not in service.log()


def test_tokens_are_checked_before_the_body_is_read():
    with serve(api_keys="one, two") as service:
        for header, status in (
            ("Bearer two", 200),
            ("bearer one", 200),
            ("Bearer on", 401),
            ("two", 401),
        ):
            reply = service.client.post("/v1/fit", json=LINE, headers={"authorization": header})
            assert reply.status_code == status
        assert reply.headers["www-authenticate"] == "Bearer"
        with socket.create_connection(("127.0.0.1", service.port), timeout=5) as client:
            client.sendall(b"POST /v1/fit HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n")
            assert client.recv(100).startswith(b"HTTP/1.1 401")
        assert service.client.get("/healthz").status_code == 200
        assert [line["key"] for line in logged(service, "/v1/fit")][:4] == [2, 1, None, None]


def test_the_metrics_give_the_wait_the_reserved_bytes_and_the_version():
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with (
            begin(service, "/v1/fit", PADDED) as first,
            begin(service, "/v1/fit", PADDED) as second,
        ):
            wait_for_heavy(service, 2)
            assert metric(service, "regline_reserved_bytes") == 5 * len(PADDED)
            time.sleep(0.1)
            helper.resume()
            assert [first.getresponse().status, second.getresponse().status] == [200, 200]
        assert metric(service, "regline_reserved_bytes") == 0
        assert metric(service, "regline_queue_wait_seconds_count") == 2
        assert metric(service, "regline_queue_wait_seconds_sum") >= 0.1
        assert metric(service, f'regline_info{{version="{__version__}"}}') == 1


TRACED = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from regline.cli import main

exporter = export.ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + "\\n")
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
main()
"""


def test_a_request_is_a_span_in_its_callers_trace_with_none_of_its_data():
    parent = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    with serve(command=(sys.executable, "-c", TRACED), access_log=False) as service:
        file = "secret,y\n1,2\n2,3\n"
        reply = service.client.post("/v1/fit/csv?x=secret&y=y", content=file, headers=parent)
        service.client.post("/v1/fit", json={"secret": 1})
        service.client.get("/secret")
        eventually(lambda: service.log().count("span_id") == 3)
        assert "secret" not in service.log()
        span = next(json.loads(line) for line in service.log().splitlines() if "span_id" in line)
    assert (span["context"]["trace_id"], span["parent_id"]) == ("0x" + "a" * 32, "0x" + "b" * 16)
    assert span["name"] == "POST /v1/fit/csv"
    assert span["attributes"]["regline.request_id"] == reply.headers["x-request-id"]


def test_cors_is_off_unless_configured(service):
    origin = {"origin": "https://app.example"}
    allowed = "access-control-allow-origin"
    assert allowed not in service.client.post("/v1/fit", json=LINE, headers=origin).headers
    with serve(cors_origins="https://app.example") as open_service:
        reply = open_service.client.post("/v1/fit", json=LINE, headers=origin)
        assert reply.headers[allowed] == "https://app.example"


@pytest.mark.parametrize("sent", ["", "/stats"])
def test_a_path_prefix_works_whether_or_not_the_proxy_strips_it(sent):
    with serve(root_path="/stats") as service:
        assert service.client.post(f"{sent}/v1/fit", json=LINE).status_code == 200
        assert service.client.get(f"{sent}/openapi.json").json()["servers"][0] == {"url": "/stats"}
        script = re.search(r'src="/stats(/[^"]+)"', service.client.get(f"{sent}/docs").text)[1]
        for path in (script, "/", "/static/page.js"):
            assert service.client.get(sent + path).status_code == 200


def test_it_listens_on_loopback_unless_told_otherwise(service):
    listening = [c for c in service.family()[0].net_connections() if c.status == "LISTEN"]
    assert [c.laddr.ip for c in listening] == ["127.0.0.1"]
    assert httpx.head(f"{service.url}/healthz", trust_env=False).status_code == 200


def test_the_body_of_a_pipelined_request_is_not_taken_for_a_url():
    def head(path, body):
        return f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n".encode()

    body = "größe,y\n1,2\n2,3\n".encode()
    with serve() as service, socket.create_connection(("127.0.0.1", service.port), 30) as client:
        helper = frozen_helper(service)
        client.sendall(head("/v1/bootstrap", HEAVY) + b"\r\n" + HEAVY.encode())
        client.sendall(head("/v1/fit/csv", body) + b"Connection: close\r\n\r\n")
        wait_for_heavy(service, 1)
        client.sendall(body)
        wait_for_heavy(service, 1)  # by its answer, the worker has read the body
        helper.resume()
        assert '"y = 1 + 1 * größe"'.encode() in b"".join(iter(lambda: client.recv(9999), b""))


def test_a_pipelined_head_that_stalls_does_not_cost_the_request_before_it_its_answer():
    with serve(stall_seconds=0.2) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/bootstrap", HEAVY) as connection:
            wait_for_heavy(service, 1)
            connection.sock.sendall(b"POST /v1/fit HTT")
            time.sleep(0.5)
            helper.resume()
            assert connection.getresponse().status == 200


def test_work_for_a_client_that_left_after_pipelining_is_dropped():
    request = (
        f"POST /v1/bootstrap HTTP/1.1\r\nHost: a\r\nContent-Length: {len(HEAVY)}\r\n\r\n{HEAVY}"
    )
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with socket.create_connection(("127.0.0.1", service.port), 30) as client:
            client.sendall(2 * request.encode())
            wait_for_heavy(service, 1)
        wait_for_heavy(service, 0)
        eventually(lambda: not helper.is_running())


def test_the_service_starts_without_its_heavy_libraries():
    program = "import sys, regline.main; regline.main.create_app().openapi(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "regline.api.routes" in loaded
    assert {"polars", "matplotlib"}.isdisjoint(loaded)
