"""Beside the peers, over HTTP: python -m benchmarks.speed [fit] [others] [forms] [routes] [start]

`others:csv` times only the requests whose name holds that word.
"""

import gzip
import json
import statistics
import sys
import time

import polars as pl

from benchmarks.harness import (
    columns,
    csv,
    draw,
    dumps,
    figure,
    grouped,
    heading,
    latencies,
    moments,
    pairs,
    points,
    post,
    rates,
    row,
    series,
    table,
    times,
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


def fit(ours, peers):
    heading(
        "pairs",
        "measure",
        "Regline",
        "scipy",
        "statsmodels",
        "the same, robust",
        "echo",
        "ratio",
        "target",
    )
    for n, target in ((20, 2), (420, 2.5), (10_000, 3), (1_000_000, 4)):
        body = columns(n)
        paths = ("/scipy/fit", "/statsmodels/fit", "/statsmodels/robust", "/echo")
        targets = [(ours, "/v1/fit", body), *((peers, path, body) for path in paths)]
        if n < 1000:
            measure, found = "requests a second", rates(targets)
            ratio = found[0] / max(found[1:3])
        else:
            measure, found = "milliseconds", latencies(targets, seconds=3 if n < 1e6 else 12)
            ratio = min(found[1:3]) / found[0]
        row(f"{n:,}", measure, *map(figure, found), f"{ratio:.1f}x", f"{target}x")


def others(ours, peers, only=""):
    def groups(sizes):
        return "/v1/fit/groups", "/polars-ols/groups", lambda: grouped(sizes, per_row=False)

    rows, by_group = "/v1/table/rows" + XY, XY + "&groups=g"
    cases = {
        "a series of 300,000": ("/v1/fit", "/scipy/fit", lambda: series(300_000)),
        "`pairs`, 100,000 rows": ("/v1/fit", "/scipy/pairs", lambda: pairs(100_000)),
        "`points`, 100,000 rows": ("/v1/fit", "/scipy/points", lambda: points(100_000)),
        "`times`, 100,000 rows": ("/v1/fit", "/scipy/times", lambda: times(100_000)),
        "`times`, 20 rows": ("/v1/fit", "/scipy/times", lambda: times(20)),
        "CSV, 400,000 rows": ("/v1/fit/csv" + XY, "/pandas/csv" + XY, lambda: csv(400_000)),
        "the same, at full precision": (
            "/v1/fit/csv" + XY,
            "/pandas/csv" + XY,
            lambda: csv(400_000, "full precision"),
        ),
        "the same, with two text columns": (
            "/v1/fit/csv" + XY,
            "/pandas/csv" + XY,
            lambda: csv(400_000, "export"),
        ),
        "CSV, 1,000 rows": ("/v1/fit/csv" + XY, "/pandas/csv" + XY, lambda: csv(1000)),
        "CSV, 20 rows": ("/v1/fit/csv" + XY, "/pandas/csv" + XY, lambda: csv(20)),
        "diagnose, 100,000 rows": ("/v1/diagnose", "/statsmodels/diagnose", lambda: columns(10**5)),
        "diagnose, 20 rows": ("/v1/diagnose", "/statsmodels/diagnose", lambda: columns(20)),
        "bootstrap, 9,999 × 420": ("/v1/bootstrap", "/scipy/bootstrap", lambda: columns(420)),
        "10,000 groups of 50": groups([50] * 10_000),
        "100,000 groups of 5": groups([5] * 100_000),
        "1,000 groups, sizes 3 to 1,002": groups(range(3, 1003)),
        "Arrow, a million rows in and out": (rows, "/statsmodels/arrow" + XY, lambda: table(10**6)),
        "the same, against linregress": (rows, "/scipy/arrow" + XY, lambda: table(10**6)),
        "Arrow, 10,000 groups of 50": (
            "/v1/table/fits" + by_group,
            "/polars-ols/arrow" + by_group,
            lambda: table(500_000, group_size=50),
        ),
    }
    heading("request", "Regline, ms", "peer", "peer, ms", "ratio")
    for name, (path, peer_path, make) in cases.items():
        if only.lower() not in name.lower():
            continue
        body = make()
        mine, theirs = latencies([(ours, path, body), (peers, peer_path, body)])
        row(name, figure(mine), peer_path.split("/")[1], figure(theirs), f"{theirs / mine:.1f}x")


def forms(ours, peers):
    """The same rows in another form."""
    heading("a million rows", "ms", "against", "ms", "ratio of times")
    for name, request, other, plain in (
        ("`times`", ("/v1/fit", times(10**6)), "numbers", (ours, "/v1/fit", columns(10**6))),
        (
            "Arrow",
            ("/v1/table/rows" + XY, table(10**6)),
            "JSON to scipy",
            (peers, "/scipy/fit", columns(10**6)),
        ),
    ):
        mine, theirs = latencies([(ours, *request), plain])
        row(name, figure(mine), other, figure(theirs), f"{mine / theirs:.2f}")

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
        "fit, a series": ("/v1/fit", series),
        "fit, `times`": ("/v1/fit", times),
        "fit, logs": ("/v1/fit", lambda n: columns(n, x_transform="log", y_transform="log")),
        "fit/csv, Parquet": ("/v1/fit/csv" + XY, lambda n: table(n, pl.DataFrame.write_parquet)),
        "fit/csv, gzip": ("/v1/fit/csv" + XY, lambda n: gzip.compress(csv(n), 1)),
        "table/rows, Arrow": ("/v1/table/rows" + XY, table),
        "table/rows, CSV": ("/v1/table/rows" + XY, csv),
        "table/fits, Arrow, groups of 20": (
            "/v1/table/fits" + XY + "&groups=g",
            lambda n: table(n, group_size=20),
        ),
        "columns/csv": ("/v1/columns/csv", csv),
        "fit/csv": ("/v1/fit/csv" + XY, csv),
        "sample/csv": ("/v1/sample/csv" + XY, csv),
        "fit/groups, of 20": ("/v1/fit/groups", lambda n: grouped([20] * (n // 20))),
        "fit/moments (partitions)": ("/v1/fit/moments", moments),
        "fit/groups/moments": ("/v1/fit/groups/moments", lambda n: moments(n, group="a")),
        "fit/ar1": ("/v1/fit/ar1", columns),
        "fit/deming": ("/v1/fit/deming", columns),
        "forecast": ("/v1/forecast", series),
        "analysis/csv": ("/v1/analysis/csv" + XY, csv),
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
    parts = {part.__name__: part for part in (fit, others, forms, routes, start)}
    with serve("--no-access-log") as ours, serve(*PEER_OPTIONS, command=PEERS) as peers:
        for name in names or parts:
            part, *only = name.split(":")
            parts[part](ours.port, peers.port, *only)


if __name__ == "__main__":
    main(sys.argv[1:])
