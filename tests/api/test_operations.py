"""The service under careless callers, signals and failures. Nothing here measures speed."""

import http.client
import json
import re
import signal
import socket
import time
from contextlib import ExitStack, closing

import httpx
import psutil
import pytest

from regline.serving.problems import internal_error
from tests.oracles import CALIFORNIA
from tests.service import eventually, serve

LINE = {"x": [1, 2, 3], "y": [1, 2, 4]}
HEAVY = json.dumps(CALIFORNIA | {"replications": 5000})
LONGEST = json.dumps(
    CALIFORNIA | {"replications": 1_000_000, "x": CALIFORNIA["x"] * 2, "y": CALIFORNIA["y"] * 2}
)
LONG = json.dumps({"x": list(range(300_000)), "y": [i % 7 for i in range(300_000)]})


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


def test_the_queue_is_bounded_by_work_while_cheap_requests_pass():
    with serve(helpers=1, queue_seconds=20) as service, ExitStack() as stack:
        helper = frozen_helper(service)
        # One runs, and four wait with more than five seconds of work each.
        for count in range(1, 6):
            stack.enter_context(begin(service, "/v1/bootstrap", LONGEST))
            wait_for_heavy(service, count)
        refused = service.client.post("/v1/bootstrap", content=LONGEST)
        assert (refused.json()["code"], refused.headers["retry-after"]) == ("overloaded", "2")
        assert service.client.post("/v1/fit", json=LINE).status_code == 200
        assert service.client.post("/v1/fit/csv", content="1,2\n2,3\n").status_code == 200
        assert service.client.post("/v1/plot", json=LINE).status_code == 200
        assert service.client.post("/v1/fit", content=LONG).status_code == 200
        assert service.client.get("/healthz").status_code == 200
        assert helper.status() == psutil.STATUS_STOPPED


def test_any_number_of_short_requests_may_wait():
    with serve(helpers=1) as service, ExitStack() as stack:
        helper = frozen_helper(service)
        waiting = [stack.enter_context(begin(service, "/v1/bootstrap", HEAVY)) for _ in range(40)]
        wait_for_heavy(service, 40)
        helper.resume()
        assert {each.getresponse().status for each in waiting} == {200}


def test_a_request_found_to_be_long_gives_up_the_spare_helper_and_is_answered_later():
    padded = json.dumps(CALIFORNIA | {"replications": 250_000}) + " " * 600_000
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/bootstrap", LONGEST) as first:
            wait_for_heavy(service, 1)
            with begin(service, "/v1/bootstrap", padded) as second:
                wait_for_heavy(service, 2)
                assert service.client.post("/v1/plot", json=LINE).status_code == 200
                assert metric(service, "regline_heavy_requests") == 2
                first.close()
                assert second.getresponse().status == 200
        assert not helper.is_running()


def test_requests_that_do_not_fit_in_memory_together_take_turns():
    groups = {"x": [1] * 1000, "y": [1] * 1000, "groups": list(range(1000))}
    body = json.dumps(groups | {"at": [1] * 600})
    with serve(max_working_bytes=250_000_000) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/fit/groups", body) as first:
            wait_for_heavy(service, 1)
            with begin(service, "/v1/fit/groups", body) as second:
                wait_for_heavy(service, 2)
                assert len(service.family()) == 2
                helper.resume()
                assert [first.getresponse().status, second.getresponse().status] == [200, 200]
        refused = service.client.post("/v1/fit/groups", json=groups | {"at": [1] * 1000})
        assert "MAX_WORKING_BYTES" in refused.json()["detail"]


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
    limits = {"max_body_bytes": len(LONG), "max_held_bytes": 1}
    with serve(helpers=1, queue_seconds=0.2, **limits) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/fit", LONG):
            wait_for_heavy(service, 1)
            assert service.client.post("/v1/bootstrap", content=HEAVY).status_code == 503
            assert service.client.post("/v1/fit", content=LONG).status_code == 503
        eventually(lambda: not helper.is_running())
        assert service.client.post("/v1/fit", content=LONG).status_code == 200


def test_work_for_a_client_that_left_is_dropped():
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/bootstrap", HEAVY):
            wait_for_heavy(service, 1)
            with begin(service, "/v1/bootstrap", HEAVY):
                wait_for_heavy(service, 2)
            wait_for_heavy(service, 1)
            assert helper.is_running()
        eventually(lambda: not helper.is_running())
        assert metric(service, 'regline_requests_total{route="/v1/bootstrap",status="499"}') == 2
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


def test_a_binary_file_that_brings_down_its_helper_is_called_damaged():
    with serve(helpers=1) as service:
        helper = frozen_helper(service)
        with begin(service, "/v1/fit/csv", b"PAR1" + bytes(99) + b"PAR1") as connection:
            wait_for_heavy(service, 1)
            helper.kill()
            assert json.load(connection.getresponse())["code"] == "unreadable_table"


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
            eventually(lambda: "/v1/diagnose" in service.log())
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


def test_each_request_logs_one_line_with_its_id_and_none_of_its_data():
    with serve() as service:
        replies = [
            service.client.post("/v1/plot", json=LINE | {"x_name": "secret 秘"}),
            service.client.post("/v1/fit/csv?x=secret", content="secret,secret\n1,2\n"),
            service.client.get("/secret", headers={"x-request-id": 'secret "x'}),
            service.client.request("PROPFIND", "/healthz", headers={"x-request-id": "trace-7"}),
        ]
        eventually(lambda: "trace-7" in service.log())
        lines = [json.loads(line) for line in service.log().splitlines() if line.startswith("{")]
        assert [(line["request_id"], line["status"]) for line in lines[1:]] == [
            (reply.headers["x-request-id"], reply.status_code) for reply in replies
        ]
        assert [line["code"] for line in lines[1:]] == [
            None,
            "unreadable_table",
            "not_found",
            "method_not_allowed",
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
        assert service.client.get(f"{sent}/openapi.json").json()["servers"] == [{"url": "/stats"}]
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
