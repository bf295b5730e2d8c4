"""Heavy and careless callers, on loopback and bounded. Needs Linux, nginx and wrk.

python -m benchmarks.stress [neighbours] [memory] [hungriest[:word[:rows]]]
[queues[:word]] [crowds] [refusals] [container] [careless] [failover] [soak]
"""

import gzip
import json
import random
import re
import socket
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import Manager
from pathlib import Path

import httpx

from benchmarks.harness import (
    columns,
    csv,
    dumps,
    figure,
    grouped,
    heading,
    latencies,
    pairs,
    points,
    post,
    row,
)
from benchmarks.hungry import CASES, HUNGRIER, WIDE, XY, empty_partitions, partitions, rows, text
from regline.serving.limits import AT_ONCE
from regline.settings import MIB, Settings
from tests.service import REGLINE, contained, eventually, nginx, serve

SMALL = columns(20)
SIZES = 500_000, 5_000_000


def each_in_megabytes(service, field="VmRSS"):
    """Of the worker, and then of its helpers."""
    sizes = []
    for process in service.family():
        with suppress(OSError, TypeError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            sizes.append(int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6)
    return sizes


def megabytes(service, field="VmRSS"):
    """VmHWM is each process's peak, so its sum is a ceiling."""
    return sum(each_in_megabytes(service, field))


@contextmanager
def warm(access_log=False, **options):
    with serve(access_log=access_log, **options) as service:
        post(service.port, "/v1/fit", SMALL)
        for path, body in (
            ("/v1/fit/csv" + XY, csv(20)),
            ("/v1/fit/csv" + XY, csv(40_000)),
            ("/v1/plot", SMALL),
        ):
            post(service.port, path, body)  # so that the libraries are loaded
        yield service


@contextmanager
def meanwhile(action, threads=1, seconds=120):
    """Repeat an action, for at most so many seconds, and collect what it returns."""
    found, done, deadline = [], threading.Event(), time.monotonic() + seconds

    def repeat():
        while not done.wait(0.002) and time.monotonic() < deadline:
            found.append(action())

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield found
        finally:
            done.set()
    for each in running:
        each.result()


def slowest_small_fit(port, ready, done):
    """Runs in a process of its own, so that it does not wait for the heavy callers' GIL."""
    with meanwhile(lambda: post(port, "/v1/fit", SMALL)) as small:
        ready.set()
        done.wait(120)
    assert {status for status, _, _ in small} == {200}
    return 1000 * max(seconds for _, _, seconds in small)


def together(service, path, body, copies, each=1):
    """The answers of so many callers at once, and the slowest small fit meanwhile."""
    with Manager() as events, ProcessPoolExecutor(1) as probe, ThreadPoolExecutor(copies) as pool:
        ready, done = events.Event(), events.Event()
        wait = probe.submit(slowest_small_fit, service.port, ready, done)
        ready.wait(60)
        statuses = Counter(
            pool.map(lambda _: post(service.port, path, body)[0], range(copies * each))
        )
        done.set()
        answers = ", ".join(f"{count} × {status}" for status, count in sorted(statuses.items()))
        return answers, figure(wait.result())


def beside(path, body, copies):
    with warm() as service:
        before = megabytes(service)
        with meanwhile(lambda: megabytes(service)) as sizes:
            found = together(service, path, body, copies)
        return *found, figure(max(sizes) - before)


def neighbours():
    heading("beside", "their answers", "slowest small fit, ms", "memory growth, MB")
    million = columns(1_000_000)
    row("twelve fits of a million pairs", *beside("/v1/fit", million, 12))
    row("a bootstrap, 9,999 × 20,000", *beside("/v1/bootstrap", columns(20_000), 1))
    row("a plot of a million points", *beside("/v1/plot", million, 1))
    row("a CSV of two million rows", *beside("/v1/fit/csv?x=x&y=y", csv(2_000_000), 1))
    row("100,000 groups of 5", *beside("/v1/fit/groups", grouped([5] * 100_000), 1))
    row("100 fits of 16,000 pairs", *beside("/v1/fit", columns(16_000), 100))
    row("30 small plots", *beside("/v1/plot", SMALL, 30))
    row("50 reports of 99,000 one-digit rows", *beside("/v1/report", rows(99_000), 50))
    tiny = dumps(sizes=[3] * 20, replications=20)
    row("20 simulations of 20 tiny sizes", *beside("/v1/simulate", tiny, 20))
    wide = "x,y," + ",".join(f"c{i}" for i in range(1998))
    row("a CSV of 2,000 columns", *beside("/v1/fit/csv" + XY, text(3, wide, 2000), 1))
    marks = text(3, "x,y,a" + "\u0316\u0301" * 10_000, 3)
    row("a header cell of 20,000 combining marks", *beside("/v1/fit/csv" + XY, marks, 1))
    row("twenty bodies of a million partitions", *beside("/v1/fit/moments", partitions(10**6), 20))


def memory():
    heading("request", "body, MB", "seconds", "memory growth, MB", "times the body")
    for name, path, make in (
        ("fit, 1,000,000 pairs", "/v1/fit", lambda: columns(1_000_000)),
        ("fit, 5,000,000 pairs", "/v1/fit", lambda: columns(5_000_000)),
        ("diagnose, 5,000,000 pairs", "/v1/diagnose", lambda: columns(5_000_000)),
        ("100,000 groups of 50", "/v1/fit/groups", lambda: grouped([50] * 100_000)),
        ("CSV, 5,000,000 rows", "/v1/fit/csv?x=x&y=y", lambda: csv(5_000_000)),
        (
            "500,000 rows of 2 cells under 100 names",
            "/v1/fit/csv" + XY,
            lambda: text(500_000, WIDE),
        ),
        (
            "48 mostly empty columns",
            "/v1/fit/csv" + XY,
            lambda: text(5_000_000, WIDE[:183]).replace(b"\n", b"," * 46 + b"\n"),
        ),
        ("5,000,000 `points`", "/v1/fit", lambda: points(5_000_000)),
    ):
        body = make()
        with warm() as service:
            before = megabytes(service)
            assert post(service.port, path, body)[0] == 200
            growth, size = megabytes(service, "VmHWM") - before, len(body) / 1e6
            seconds = latencies([(service.port, path, body)], seconds=0)[0] / 1000
        row(name, figure(size), figure(seconds), figure(growth), f"{growth / size:.1f}")


def hungriest(only="", rows=None):
    """Each at a tenth of the limit on rows, and at the limit. Fails if a peak was not reserved."""
    sizes, uncovered = [int(rows)] if rows else SIZES, []
    heading("request", "status", *(f"{n:,}: seconds, MB taken, MB reserved" for n in sizes), "")
    for name, (path, make) in (CASES | HUNGRIER).items():
        if only in name:
            found = [growth(path, make(n)) for n in sizes]
            if any(taken > reserved for _, _, taken, reserved in found):
                uncovered.append(name)
            cells = (", ".join(map(figure, each[1:])) for each in found)
            row(name, found[-1][0], *cells, "OVER" * (name in uncovered))
    assert not uncovered, uncovered


def queues(only=""):
    """More of each route's hungriest than the queue takes, by their bytes or by their wait."""
    heading("at the limit on rows", "their answers", "slowest small fit, ms", "memory growth, MB")
    for name, (path, make) in CASES.items():
        if only in name:
            body = make(SIZES[-1])
            row(name, *beside(path, body, min(60, Settings().max_held_bytes // len(body) + 4)))


def growth(path, body):
    """The status, the seconds, and the megabytes that were taken and that were reserved.

    The worker counts as holding the whole reply, as it would for a slow reader.
    The reservation is that of the log, with the body that the worker holds.
    """
    with warm(access_log=True) as service:
        for process in service.family():
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # which resets the peak
        before = each_in_megabytes(service)
        status, reply, seconds = post(service.port, path, body, {"x-request-id": "measured"})
        peaks = each_in_megabytes(service, "VmHWM")
        taken = max(peaks[0] - before[0], len(reply) / 1e6) + sum(peaks[1:]) - sum(before[1:])
        line = json.loads(eventually(lambda: re.search(r".*measured.*\n", service.log()))[0])
    return status, seconds, taken, ((line["reserved_bytes"] or AT_ONCE) + len(body)) / 1e6


def largest_at_once(service, path, make):
    """The largest body that no helper is troubled with, by doubling and then bisection."""

    def is_at_once(n):
        helpers = service.family()[1:]
        before = sum(each.io_counters().read_chars for each in helpers)
        assert post(service.port, path, make(n))[0] == 200, (path, n)
        return before == sum(each.io_counters().read_chars for each in helpers)

    low, high = 0, 30
    while is_at_once(high):
        low, high = high, 2 * high
    while low and high - low > low / 20:
        middle = (low + high) // 2
        low, high = (middle, high) if is_at_once(middle) else (low, middle)
    return low


def crowds():
    """Smaller requests too, since those need not take turns, and so can hold the loop longer."""
    heading(
        "50 callers, each with the most that is answered at once",
        "rows",
        "their answers",
        "slowest small fit, ms",
        "the same with a quarter, a 16th and a 64th of the rows",
    )
    with warm() as service:
        for name, (path, make) in CASES.items():
            if n := largest_at_once(service, path, make):
                bodies = (make(max(30, n // part)) for part in (1, 4, 16, 64))
                most, *fewer = (together(service, path, body, 50, each=4) for body in bodies)
                row(name, f"{n:,}", *most, ", ".join(wait for _, wait in fewer))


def insist(port, path, body):
    """The status, for a caller that sends a request again after a 503, up to ten times."""
    for _ in range(10):
        if (status := post(port, path, body)[0]) != 503:
            break
        time.sleep(0.5)
    return status


def mixed_load(memory, cases, sizes):
    """The answers to six callers, and the peak in megabytes, where a container allows `memory`."""
    requests = [(path, make(n)) for path, make in cases for n in sizes]
    random.Random(0).shuffle(requests)
    with (
        contained(memory, access_log=False) as service,
        meanwhile(lambda: megabytes(service), seconds=600) as held,
        ThreadPoolExecutor(6) as pool,
    ):
        statuses = Counter(pool.map(lambda each: insist(service.port, *each), requests))
    return statuses, max(held)


def container():
    heading("container, MB", "answers to every hungry request at three sizes", "peak, MB")
    for mebibytes, most in ((512, 320_000), (1024, 1_000_000), (2048, 1_500_000)):
        cases, sizes = (CASES | HUNGRIER).values(), (2000, most // 4, most)
        statuses, peak = mixed_load(mebibytes * MIB, cases, sizes)
        row(figure(mebibytes * MIB / 1e6), dict(statuses), figure(peak))


def careless():
    """How long clients that stall or leave hold anything."""
    body = columns(2_000_000)
    request = (
        b"POST /v1/diagnose HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(body) + body
    )
    heading("four clients that", "seconds until all are let go", "memory left over, MB")
    for name, sent, leave in (
        ("stop half-way through the upload", request[: len(request) // 2], False),
        ("never read the reply", request, False),
        ("leave before the reply", request, True),
    ):
        with serve() as service, ExitStack() as stack:
            for _ in range(2):
                together(service, "/v1/diagnose", body, 2)
            before, started = megabytes(service), time.monotonic()
            for _ in range(4):
                client = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
                client.sendall(sent)
            if leave:
                stack.close()
            eventually(lambda: service.log().count("/v1/diagnose") == 8, seconds=90)
            row(name, figure(time.monotonic() - started), figure(megabytes(service) - before))


def refusals():
    zipped = {"content-encoding": "gzip"}
    cases = {
        "a million bad elements": ("fit", dumps(x=["a"] * 10**6, y=["b"] * 10**6)),
        "six million rows": ("fit", columns(6_000_000)),
        "six million one-digit rows": ("fit", dumps(x=[1] * 6_000_000, y=[2] * 6_000_000)),
        "six million pairs": ("fit", pairs(6_000_000)),
        "six million points": ("fit", dumps(points=[{"x": 1, "y": 2}] * 6_000_000)),
        "five million objects in an unknown field": (
            "fit",
            dumps(data=[{"x": 1.5, "y": 2.5}] * 5_000_000),
        ),
        "six million partitions": ("fit/moments", empty_partitions(6_000_000)),
        "six million CSV rows": ("fit/csv", b"x,y\n" + b"1.5,2.5\n" * 6_000_000),
        "400 MB once unzipped": ("fit", gzip.compress(b'{"x":[' + b"1," * 200_000_000, 1), zipped),
        "100,000 levels of nesting": ("fit", b'{"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}"),
        "an excessive bootstrap": ("bootstrap", columns(100_000, replications=1_000_000)),
    }
    heading("with 2 GB of address space", "status", "seconds", "bytes of reply", "peak memory, MB")
    for name, (path, *request) in cases.items():
        with warm(command=("prlimit", f"--as={2 * 10**9}", REGLINE)) as service:
            status, reply, seconds = post(service.port, f"/v1/{path}", *request)
            row(name, status, f"{seconds:.3f}", len(reply), figure(megabytes(service, "VmHWM")))


def failover():
    heavy = columns(100_000)
    with (
        warm(lame_duck_seconds=1) as first,
        warm() as second,
        nginx(first.port, second.port) as port,
        meanwhile(lambda: post(port, "/v1/fit", SMALL)[0], threads=6) as small,
        meanwhile(lambda: post(port, "/v1/fit", heavy)[0], threads=2) as large,
    ):
        time.sleep(3)
        first.process.terminate()
        first.process.wait(30)
        time.sleep(3)
    print(f"\nTwo replicas behind nginx, one stopped under load: {dict(Counter(small + large))}")

    with warm() as first, warm() as second, nginx(first.port, second.port) as port:
        first.family()[0].suspend()
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(lambda _: post(port, "/v1/fit", SMALL), range(200)))
        first.family()[0].resume()
    statuses, slowest = Counter(each[0] for each in found), max(each[2] for each in found)
    print(f"One frozen: {dict(statuses)}, the slowest in {slowest:.0f} s")


def soak():
    common = [("/v1/fit", SMALL)] * 90 + [("/v1/fit", b'{"x":[true]}'), ("/v1/none", b"")] * 2
    common += [(f"/v1/{name}", SMALL) for name in ("describe", "diagnose", "report", "fit/ar1")]
    common += [("/v1/fit/csv?x=x&y=y", csv(20)), ("/v1/fit", columns(20_000))]
    rare = [
        ("/v1/plot", SMALL),
        ("/v1/bootstrap", columns(420)),
        ("/v1/fit/groups", grouped([5] * 999)),
    ]
    found = []
    with warm() as service, httpx.Client(base_url=service.url, trust_env=False) as client:
        for thousand in range(1, 201):
            for path, body in (common * 10)[len(rare) :] + rare:
                assert client.post(path, content=body).status_code < 500
            if thousand % 40 == 0 or thousand == 10:
                found.append(f"{megabytes(service):.0f} MB after {thousand},000")
    print("\nMemory over mixed requests:", "; ".join(found))


if __name__ == "__main__":
    every = neighbours, memory, hungriest, queues, crowds, refusals
    every += container, careless, failover, soak
    parts = {part.__name__: part for part in every}
    for argument in sys.argv[1:] or parts:
        name, *only = argument.split(":")
        parts[name](*only)
