"""HTTP as real clients speak it, byte by byte."""

import re
import shutil
import socket
import subprocess
import time

import pytest

from tests.service import serve

BODY = "größe,y\n1,2\n2,3\n".encode()
FITTED = '"y = 1 + 1 * größe"'
OFFER = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


def head(target="/v1/fit/csv", more="", length=None, version="1.1", close=True):
    more += "Connection: close\r\n" * close
    length = len(BODY) if length is None else length
    start = f"POST {target} HTTP/{version}\r\nHost: a\r\n"
    return f"{start}{more}Content-Length: {length}\r\n\r\n".encode()


def exchange(service, *pieces):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as client:
        for piece in pieces:
            client.sendall(piece)
            time.sleep(0.02)  # so that each is read on its own
        return b"".join(iter(lambda: client.recv(99_999), b"")).decode()


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (head("/v1/fit/csv?x=größe"), FITTED),
        (head("http://a/v1/fit/csv?y=y"), FITTED),
        (head(length=f"  {len(BODY)}  "), FITTED),
        (head(length="0" * 5000 + str(len(BODY))), FITTED),
        (head(more="Connection: Keep-Alive\r\n", version="1.0", close=False), FITTED),
        (head(more="X-A: b\r\n" * 150), FITTED),
        (head(more="X-A: b\r\n" * 300), "Send fewer or shorter headers"),
        (head("/v1/fit/csv?x=a b"), "Percent-encode"),
        (head("http://a:99999/v1/fit/csv"), "(Invalid URL)"),
        (head(more="Host: b\r\n"), "(Invalid Host header)"),
        (head().replace(b"Host: a\r\n", b""), "(Invalid Host header)"),
        (head(length="12, 13"), "Content-Length"),
        (b"CONNECT a:80 HTTP/1.1\r\nHost: a\r\n\r\n", "not a proxy"),
    ],
    ids=range(13),
)
def test_a_request_gets_its_answer_or_its_cure(service, sent, expected):
    assert expected in exchange(service, sent + BODY)


def test_a_head_that_never_ends_is_refused(service):
    pieces = [b"POST /v1/fit HTTP/1.1\r\nX-A: "] + [b"a" * 30_000] * 5
    assert exchange(service, *pieces).startswith("HTTP/1.1 431")


@pytest.mark.parametrize("cut", [10, -5, None])
def test_an_offer_of_http2_loses_neither_its_body_nor_the_next_request(service, cut):
    first = head(more=OFFER, close=False)
    pieces = first[:cut], first[len(first[:cut]) :] + BODY + head() + BODY
    assert exchange(service, *pieces).count(FITTED) == 2


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_that_offers_http2(service):
    command = ["curl", "-s", "--http2", "--data-binary", "@-", f"{service.url}/v1/fit/csv?x=Größe"]
    assert FITTED.encode() in subprocess.run(command, input=BODY, capture_output=True).stdout


CHUNKED = b"POST /v1/fit/csv HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunked(trailers):
    start = CHUNKED.replace(b"Host", b"Connection: close\r\nHost")
    return b"%b%x\r\n%b\r\n0\r\n%b\r\n\r\n" % (start, len(BODY), BODY, trailers)


def statuses(replies):
    return [int(status) for status in re.findall(r"HTTP/1.1 (\d+) \w", replies)]


@pytest.mark.parametrize("good", [1, 3])
@pytest.mark.parametrize(
    ("bad", "status"),
    [
        (b"NOT HTTP\r\n\r\n", 400),
        (CHUNKED + b"no chunk\r\n", 400),
        (CHUNKED + b"1\r\nab", 400),
        (head(more="X-A: b\r\n" * 300), 431),
    ],
    ids=range(4),
)
def test_a_bad_request_is_answered_after_those_before_it(service, good, bad, status):
    replies = exchange(service, (head(close=False) + BODY) * good + bad)
    assert statuses(replies) == [200] * good + [status]
    assert replies.count(FITTED) == good


@pytest.mark.parametrize(
    "sent",
    [
        b"NOT HTTP\r\n\r\n",
        b"\r\n" * 40_000,
        CHUNKED + b"no chunk\r\n",
        head(more="X-A: b\r\n" * 300),
    ],
    ids=range(4),
)
def test_a_refusal_of_bad_http_has_an_id_that_is_in_the_log(service, sent):
    (request_id,) = re.findall(r"x-request-id: (\w+)\r\n", exchange(service, sent))
    assert f'"request_id":"{request_id}"' in service.log()


def test_a_head_that_is_too_long_keeps_the_callers_id(service):
    reply = exchange(service, head(more="X-Request-ID: too-long\r\n" + "X-A: b\r\n" * 300))
    assert statuses(reply) == [431]
    assert "x-request-id: too-long\r\n" in reply


def test_a_bad_chunk_alone_is_refused(service):
    assert statuses(exchange(service, CHUNKED, b"no chunk\r\n")) == [400]


@pytest.mark.parametrize(
    ("headers", "length", "status"),
    [(1, 60_000, 200), (1, 66_000, 431), (1, 250_000, 431), (100, 700, 431), (1, 3_000_000, 431)],
)
def test_a_long_head_is_refused_even_in_one_write(service, headers, length, status):
    sent = head(more=f"X-A: {'a' * length}\r\n" * headers) + BODY
    assert statuses(exchange(service, sent)) == [status]


def test_a_trailer_is_no_header(service):
    assert FITTED in exchange(service, chunked(b"Content-Encoding: gzip"))
    assert "x-request-id: mine" not in exchange(service, chunked(b"X-Request-ID: mine"))
    with serve(api_keys="sesame") as locked:
        assert statuses(exchange(locked, chunked(b"Authorization: Bearer sesame"))) == [401]


def test_a_trailer_that_never_ends_is_refused(service):
    pieces = [chunked(b"X-A: ")[:-4]] + [b"a" * 30_000] * 5
    assert statuses(exchange(service, *pieces)) == [431]
