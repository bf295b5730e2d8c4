"""Data, clocks and tables that the benchmarks share."""

import http.client
import io
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import orjson
import polars as pl
from scipy.signal import lfilter


def draw(n, seed=None):
    """Fresh data on every run, so that nothing can be tuned to them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(20, 2, n)
    return x, 700 - 2.3 * x + rng.normal(0, 18, n)


def dumps(**fields):
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def columns(n, **options):
    x, y = draw(n)
    return dumps(x=x, y=y, **options)


def grouped(sizes, **options):
    codes = np.random.default_rng().permutation(np.repeat(np.arange(len(sizes)), sizes))
    return columns(len(codes), groups=[f"host-{code}" for code in codes.tolist()], **options)


def pairs(n):
    return dumps(pairs=np.column_stack(draw(n)))


def points(n):
    return dumps(points=[{"x": x, "y": y} for x, y in np.column_stack(draw(n)).tolist()])


def series(n, **options):
    drift = lfilter([1], [1, -0.8], np.random.default_rng().normal(size=n))
    return dumps(x=np.arange(n) + draw(1)[0], y=drift + np.arange(n) / n, **options)


def timestamps(n, seconds_apart=60):
    instants = np.datetime64("2026-01-01T00:00:00") + seconds_apart * np.arange(n)
    return np.datetime_as_string(instants, timezone="UTC").tolist()


def times(n):
    return dumps(times=timestamps(n), y=draw(n)[1])


def moments(n, **more):
    part = {"n": 9, "sxx": 4.5, "sxy": 1.5, "syy": 9.5, **more}
    rows = np.column_stack(draw(n)).tolist()
    return dumps(partitions=[{"mean_x": x, "mean_y": y, **part} for x, y in rows])


def table(n, write=pl.DataFrame.write_ipc, group_size=None):
    frame = pl.DataFrame(dict(zip("xy", draw(n), strict=True)))
    if group_size:
        frame = frame.with_columns(g=np.random.default_rng().permutation(n) // group_size)
    write(frame, file := io.BytesIO())
    return file.getvalue()


def csv(n, style="clean"):
    x, y = ((v if style == "full precision" else v.round(4)).tolist() for v in draw(n))
    if style == "dates":
        x = np.datetime_as_string(np.datetime64("2026-01-01T00:00:00") + 60 * np.arange(n))
    text = "id,x,y\n" + "".join(f"{i},{a},{b}\n" for i, (a, b) in enumerate(zip(x, y, strict=True)))
    if style == "export":
        text = "date,city,x,y\n" + "".join(
            f"2026-01-05,Zürich,{a},{b}\n" for a, b in zip(x, y, strict=True)
        )
    if style == "decimal commas":
        text = text.replace(",", ";").replace(".", ",")
    return text.encode()


def post(port, path, body, headers=None):
    """The status, the reply and the seconds that they took."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
    try:
        connection.connect()
        started = time.perf_counter()
        headers = {"content-type": "application/json", **(headers or {})}
        connection.request("POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read(), time.perf_counter() - started
    finally:
        connection.close()


def latencies(targets, seconds=3.0):
    """The median milliseconds of each (port, path, body). They take turns, so noise hits all."""
    times, deadline = [[] for _ in targets], None
    while deadline is None or len(times[0]) < 4 or time.monotonic() < deadline:
        for target, taken in zip(targets, times, strict=True):
            status, reply, elapsed = post(*target)
            assert status == 200, (target[1], reply[:300])
            taken.append(elapsed)
            if (
                elapsed > 0.02
            ):  # a server frees memory after a large reply: not on the next one's time
                time.sleep(0.05)
        deadline = deadline or time.monotonic() + seconds  # the first round only warms up
    return [1000 * statistics.median(taken[1:]) for taken in times]


def rates(targets):
    """The requests a second of each (port, path, body): the median of three turns of wrk."""
    turns = [[_wrk(*target) for target in targets] for _ in range(3)]
    return [statistics.median(each) for each in zip(*turns, strict=True)]


def _wrk(port, path, body):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "post.lua")
        script.write_text(
            'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n'
            f"wrk.body = [==[{body.decode()}]==]\n"
        )
        command = ["wrk", "-t1", "-c8", "-d2s", "-s", script, f"http://127.0.0.1:{port}{path}"]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
