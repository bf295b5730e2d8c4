"""HTTP as real clients speak it, byte by byte."""

import shutil
import socket
import subprocess
import time

import pytest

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
        (head(length="12, 13"), "Content-Length"),
        (b"CONNECT a:80 HTTP/1.1\r\nHost: a\r\n\r\n", "not a proxy"),
    ],
    ids=range(10),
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


def test_a_bad_request_does_not_take_the_place_of_the_answer_before_it(service):
    reply = exchange(service, head(close=False) + BODY + b"NOT HTTP\r\n\r\n")
    assert reply.startswith("HTTP/1.1 200")
    assert FITTED in reply
