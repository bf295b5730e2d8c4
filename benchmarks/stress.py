"""Heavy and careless callers, on loopback and bounded. Needs Linux, nginx and wrk.

python -m benchmarks.stress [neighbours] [memory] [refusals] [failover] [soak]
"""

import gzip
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import Manager
from pathlib import Path

import httpx
import psutil

from benchmarks.harness import columns, csv, dumps, figure, grouped, heading, latencies, post, row
from benchmarks.speed import pairs
from tests.service import REGLINE, ROOT, eventually, free_port, serve

SMALL = columns(20)


def megabytes(service, field="VmRSS"):
    """Summed over the worker and its helpers. VmHWM is each one's peak, so its sum is a ceiling."""
    total = 0
    for process in service.family():
        with suppress(OSError, TypeError):
            total += int(
                re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
            )
    return total * 1024 / 1e6


@contextmanager
def warm(**options):
    with serve("--no-access-log", **options) as service:
        post(service.port, "/v1/fit", SMALL)
        post(service.port, "/v1/fit", columns(20_000))
        yield service


@contextmanager
def meanwhile(action, threads=1):
    """Repeat an action, for at most two minutes, and collect what it returns."""
    found, done, deadline = [], threading.Event(), time.monotonic() + 120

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


def beside(path, body, copies):
    with Manager() as events, ProcessPoolExecutor(1) as probe, warm() as service:
        before, ready, done = megabytes(service), events.Event(), events.Event()
        wait = probe.submit(slowest_small_fit, service.port, ready, done)
        ready.wait(60)
        with ThreadPoolExecutor(copies) as pool:
            statuses = Counter(pool.map(lambda _: post(service.port, path, body)[0], range(copies)))
        done.set()
        answers = ", ".join(f"{count} × {status}" for status, count in sorted(statuses.items()))
        return answers, figure(wait.result()), figure(megabytes(service, "VmHWM") - before)


def neighbours():
    heading("beside", "their answers", "slowest small fit, ms", "memory growth, MB")
    million = columns(1_000_000)
    row("twelve fits of a million pairs", *beside("/v1/fit", million, 12))
    row("a bootstrap, 9,999 × 20,000", *beside("/v1/bootstrap", columns(20_000), 1))
    row("a plot of a million points", *beside("/v1/plot", million, 1))
    row("a CSV of two million rows", *beside("/v1/fit/csv?x=x&y=y", csv(2_000_000), 1))
    row("100,000 groups of 5", *beside("/v1/fit/groups", grouped([5] * 100_000), 1))


def memory():
    heading("request", "body, MB", "seconds", "memory growth, MB", "times the body")
    for name, path, make in (
        ("fit, 1,000,000 pairs", "/v1/fit", lambda: columns(1_000_000)),
        ("fit, 5,000,000 pairs", "/v1/fit", lambda: columns(5_000_000)),
        ("diagnose, 5,000,000 pairs", "/v1/diagnose", lambda: columns(5_000_000)),
        ("100,000 groups of 50", "/v1/fit/groups", lambda: grouped([50] * 100_000)),
        ("CSV, 5,000,000 rows", "/v1/fit/csv?x=x&y=y", lambda: csv(5_000_000)),
    ):
        body = make()
        with warm() as service:
            before = megabytes(service)
            assert post(service.port, path, body)[0] == 200
            growth, size = megabytes(service, "VmHWM") - before, len(body) / 1e6
            seconds = latencies([(service.port, path, body)], seconds=0)[0] / 1000
        row(name, figure(size), figure(seconds), figure(growth), f"{growth / size:.1f}")


def refusals():
    zipped = {"content-encoding": "gzip"}
    cases = {
        "a million bad elements": ("fit", dumps(x=["a"] * 10**6, y=["b"] * 10**6)),
        "six million rows": ("fit", columns(6_000_000)),
        "six million one-digit rows": ("fit", dumps(x=[1] * 6_000_000, y=[2] * 6_000_000)),
        "six million pairs": ("fit", pairs(6_000_000)),
        "six million points": ("fit", dumps(points=[{"x": 1, "y": 2}] * 6_000_000)),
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


@contextmanager
def nginx(first, second):
    port = free_port()
    site = (ROOT / "deploy" / "nginx.conf").read_text()
    for old, new in ((":8001", first), (":8002", second), (":8080", port)):
        site = site.replace(old, f":{new}")
    with tempfile.TemporaryDirectory() as folder:
        paths = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy"))
        config = Path(folder, "nginx.conf")
        config.write_text(
            f"daemon off; master_process off; pid {folder}/pid; events {{}}"
            f"http {{ access_log off; {paths} {site} }}"
        )
        with subprocess.Popen(["nginx", "-e", f"{folder}/log", "-c", config]) as process:
            try:
                eventually(lambda: psutil.Process(process.pid).net_connections())
                yield port
            finally:
                process.terminate()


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
    parts = {part.__name__: part for part in (neighbours, memory, refusals, failover, soak)}
    for name in sys.argv[1:] or parts:
        parts[name]()
