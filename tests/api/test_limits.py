import gzip
import json
import socket
import urllib.error
import urllib.request

import pytest

from regline.serving.limits import Reservation
from regline.settings import MIB, Settings
from tests.service import serve

LINE = {"x": [1, 2, 3], "y": [1, 2, 4]}
LIMITS = {"max_body_bytes": 2_000_000, "max_rows": 1000, "max_groups": 2, "max_work": 10_000}


@pytest.fixture(scope="module")
def strict():
    with serve(**LIMITS, max_label_length=5) as running:
        yield running


def rows(n):
    return {"x": list(range(n)), "y": [i % 7 for i in range(n)]}


@pytest.mark.parametrize(
    ("path", "body", "setting"),
    [
        ("fit", rows(1001), "MAX_ROWS"),
        ("fit", {"pairs": [[1, None]] * 1001}, "MAX_ROWS"),
        ("fit", {"x": [0, [0] * 20_000]}, "MAX_ROWS"),
        ("fit", {"data": [[{}] * 20_000]}, "MAX_ROWS"),
        ("fit/csv", "x,y\n" + "1,2\n" * 1001, "MAX_ROWS"),
        ("fit/groups", LINE | {"groups": [1, 2, 3]}, "MAX_GROUPS"),
        ("fit/groups", LINE | {"groups": [1, 2, 2], "at": [0] * 600}, "MAX_ROWS"),
        ("fit", LINE | {"x_name": "longer"}, "MAX_LABEL_LENGTH"),
        ("fit", LINE | {"clusters": ["a", "b", "longer"]}, "MAX_LABEL_LENGTH"),
        ("fit/csv", "longer,y\n1,2\n2,3\n", "MAX_LABEL_LENGTH"),
        ("bootstrap", LINE | {"replications": 3334}, "MAX_WORK"),
        ("simulate", {"sizes": [10], "replications": 201}, "MAX_WORK"),
    ],
)
def test_past_a_limit_the_refusal_names_its_setting(strict, path, body, setting):
    content = body if isinstance(body, str) else json.dumps(body)
    reply = strict.client.post(f"/v1/{path}", content=content)
    assert (reply.status_code, reply.json()["code"]) == (413, "too_large")
    assert setting in reply.json()["detail"]


def test_at_the_limit_there_is_an_answer(strict):
    assert strict.client.post("/v1/fit", json=rows(1000)).json()["n"] == 1000
    assert (
        strict.client.post("/v1/fit/csv", content="x,y\n" + "1,2\n2,5\n" * 500).json()["n"] == 1000
    )


def test_too_many_bytes_are_refused_however_they_come(strict):
    body = b" " * 30_000_000
    chunked = iter([body[:1_000_000]] * 30)
    zipped = {"content": gzip.compress(body), "headers": {"content-encoding": "gzip"}}
    for request in ({"content": body}, {"content": chunked}, zipped):
        assert "MAX_BODY_BYTES" in strict.client.post("/v1/fit", **request).json()["detail"]


def test_a_client_that_sends_all_before_it_reads_gets_the_refusal_and_no_reset(strict):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refused:
        opener.open(f"{strict.url}/v1/fit", b" " * 30_000_000)
    with refused.value as reply:
        assert json.load(reply)["code"] == "too_large"


def test_a_client_that_asks_first_is_spared_the_upload(strict):
    with socket.create_connection(("127.0.0.1", strict.port), timeout=30) as client:
        client.sendall(
            b"POST /v1/fit HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999\r\n"
            b"Expect: 100-continue\r\n\r\n"
        )
        assert client.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("opening", [b"[", b"[["])
def test_a_list_too_long_for_simdjson_to_count_is_refused(post, opening):
    items = b"1," * 17_000_000 + b"1"
    post("/v1/fit", b'{"x":%b%b%b,"y":[1]}' % (opening, items, b"]" * len(opening)), 413)


@pytest.mark.parametrize(
    ("body", "granted"), [(6, 30), (12, 100), (120, 600 + 192), (500, 2560)], ids=str
)
def test_a_large_reservation_allows_for_what_allocators_keep(body, granted):
    reservation = Reservation(Settings(), "/v1/fit", 0, lambda _: True)
    reservation.for_body(body * MIB)
    assert reservation.granted == granted * MIB
