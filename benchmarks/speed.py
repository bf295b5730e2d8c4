"""Beside the peers, over HTTP: python -m benchmarks.speed [fit] [others] [routes] [start]"""

import json
import statistics
import sys
import time

import numpy as np

from benchmarks.harness import (
    columns,
    csv,
    draw,
    dumps,
    figure,
    grouped,
    heading,
    latencies,
    post,
    rates,
    row,
)
from tests.service import serve

# The options that the regline command gives uvicorn.
PEERS = (
    sys.executable,
    "-m",
    "uvicorn",
    "benchmarks.peers:app",
    "--http",
    "httptools",
    "--ws",
    "none",
)
PEER_OPTIONS = ("--no-access-log", "--no-proxy-headers", "--no-server-header")
SIZES = (20, 1_000, 100_000, 1_000_000)
XY = "?x=x&y=y"


def pairs(n):
    return dumps(pairs=np.column_stack(draw(n)))


def points(n):
    return dumps(points=[{"x": x, "y": y} for x, y in np.column_stack(draw(n)).tolist()])


def fit(ours, peers):
    heading("pairs", "measure", "Regline", "scipy", "statsmodels", "echo", "ratio", "target")
    for n, target in ((20, 2), (420, 2.5), (10_000, 3), (1_000_000, 3)):
        body = columns(n)
        paths = ("/scipy/fit", "/statsmodels/fit", "/echo")
        targets = [(ours, "/v1/fit", body), *((peers, path, body) for path in paths)]
        if n < 1000:
            measure, found = "requests a second", rates(targets)
            ratio = found[0] / max(found[1:3])
        else:
            measure, found = "milliseconds", latencies(targets, seconds=3 if n < 1e6 else 12)
            ratio = min(found[1:3]) / found[0]
        row(f"{n:,}", measure, *map(figure, found), f"{ratio:.1f}x", f"{target}x")


def others(ours, peers):
    def groups(sizes):
        return "/v1/fit/groups", "/polars-ols/groups", lambda: grouped(sizes, per_row=False)

    cases = {
        "`pairs`, 100,000 rows": ("/v1/fit", "/scipy/pairs", lambda: pairs(100_000)),
        "`points`, 100,000 rows": ("/v1/fit", "/scipy/points", lambda: points(100_000)),
        "CSV, 400,000 rows": ("/v1/fit/csv" + XY, "/pandas/csv" + XY, lambda: csv(400_000)),
        "the same, with two text columns": (
            "/v1/fit/csv" + XY,
            "/pandas/csv" + XY,
            lambda: csv(400_000, "export"),
        ),
        "CSV, 20 rows": ("/v1/fit/csv" + XY, "/pandas/csv" + XY, lambda: csv(20)),
        "diagnose, 100,000 rows": ("/v1/diagnose", "/statsmodels/diagnose", lambda: columns(10**5)),
        "diagnose, 20 rows": ("/v1/diagnose", "/statsmodels/diagnose", lambda: columns(20)),
        "bootstrap, 9,999 × 420": ("/v1/bootstrap", "/scipy/bootstrap", lambda: columns(420)),
        "10,000 groups of 50": groups([50] * 10_000),
        "100,000 groups of 5": groups([5] * 100_000),
        "1,000 groups, sizes 3 to 1,002": groups(range(3, 1003)),
    }
    heading("request", "Regline, ms", "peer", "peer, ms", "ratio")
    for name, (path, peer_path, make) in cases.items():
        body = make()
        mine, theirs = latencies([(ours, path, body), (peers, peer_path, body)])
        row(name, figure(mine), peer_path.split("/")[1], figure(theirs), f"{theirs / mine:.1f}x")

    styles = ("clean", "decimal commas", "dates")
    found = latencies([(ours, "/v1/fit/csv" + XY, csv(400_000, style)) for style in styles])
    heading("CSV, 400,000 rows", "ms", "times the clean file")
    for style, taken in zip(styles, found, strict=True):
        row(style, figure(taken), f"{taken / found[0]:.1f}")


def one_odd_value(n, value, **options):
    x, y = draw(n)
    return dumps(x=x, y=[value, *y[1:].tolist()], **options)


def rounded(n, convert):
    x, y = draw(n)
    return dumps(x=convert(x), y=convert(y))


def moments(n):
    part = {"n": 9, "sxx": 4.5, "sxy": 1.5, "syy": 9.5}
    rows = np.column_stack(draw(n)).tolist()
    return dumps(partitions=[{"mean_x": x, "mean_y": y, **part} for x, y in rows])


def routes(ours, peers):
    model = json.loads(post(ours, "/v1/fit", columns(50))[1])["model"]
    cases = {
        "echo (the floor)": ("/echo", columns),
        "fit": ("/v1/fit", columns),
        "fit, `pairs`": ("/v1/fit", pairs),
        "fit, `points`": ("/v1/fit", points),
        "fit, integers": ("/v1/fit", lambda n: rounded(n, lambda v: (100 * v).astype(int))),
        "fit, two decimals": ("/v1/fit", lambda n: rounded(n, lambda v: v.round(2))),
        "fit, one integer": ("/v1/fit", lambda n: one_odd_value(n, 650)),
        "fit, one null": ("/v1/fit", lambda n: one_odd_value(n, None, missing="drop")),
        "fit, weights": ("/v1/fit", lambda n: columns(n, weights=draw(n)[0])),
        "fit, clusters": (
            "/v1/fit",
            lambda n: columns(n, clusters=[f"c{i % 50}" for i in range(n)]),
        ),
        "fit, Newey–West": ("/v1/fit", lambda n: columns(n, covariance="newey_west")),
        "fit/csv": ("/v1/fit/csv" + XY, csv),
        "sample/csv": ("/v1/sample/csv" + XY, csv),
        "fit/groups, of 20": ("/v1/fit/groups", lambda n: grouped([20] * (n // 20))),
        "fit/moments (partitions)": ("/v1/fit/moments", moments),
        "fit/ar1": ("/v1/fit/ar1", columns),
        "predict": ("/v1/predict", lambda n: dumps(model=model, x=draw(n)[0])),
        "calibrate": ("/v1/calibrate", lambda n: dumps(model=model, y=draw(n)[1])),
        "describe": ("/v1/describe", columns),
        "diagnose": ("/v1/diagnose", columns),
        "bootstrap, 99 draws": ("/v1/bootstrap", lambda n: columns(n, replications=99)),
        "simulate, 10 draws": ("/v1/simulate", lambda n: dumps(sizes=[n], replications=10)),
        "report": ("/v1/report", columns),
        "plot": ("/v1/plot", columns),
    }
    heading("milliseconds at rows", *(f"{n:,}" for n in SIZES))
    for name, (path, make) in cases.items():
        port = peers if path == "/echo" else ours
        row(name, *(figure(latencies([(port, path, make(n))], seconds=0.3)[0]) for n in SIZES))


def start(*_):
    def once():
        started = time.perf_counter()
        with serve("--no-access-log") as service:
            assert post(service.port, "/v1/fit", columns(20))[0] == 200
            return time.perf_counter() - started

    print(f"\nFrom start to the first fit: {statistics.median(once() for _ in range(5)):.2f} s")


def main(names):
    parts = {part.__name__: part for part in (fit, others, routes, start)}
    with serve("--no-access-log") as ours, serve(*PEER_OPTIONS, command=PEERS) as peers:
        for name in names or parts:
            parts[name](ours.port, peers.port)


if __name__ == "__main__":
    main(sys.argv[1:])
