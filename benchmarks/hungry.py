"""For each route and format, the requests of n rows that cost most for their size."""

import gzip
import io

import numpy as np
import polars as pl

from benchmarks.harness import csv, dumps
from regline.estimation import Sample, fit

XY = "?x=x&y=y"
MODEL = fit(Sample([1, 2, 3, 5, 8], [2, 3, 7, 8, 15])).model
EXACT_MODEL = fit(Sample([1, 2, 3], [1, 2, 3])).model
"""Its intervals are null, and so its replies are short."""
TIME_MODEL = fit(Sample([1, 2, 3, 5, 8], [2.1, 3, 7, 8, 15], time_unit="day")).model
"""Each of its inverse estimates comes with three times."""


def digits(n):
    return np.random.default_rng().integers(1, 10, n)


def rows(n, **options):
    """One digit a value, and no per-row lists in the reply where those can be declined."""
    return dumps(x=digits(n), y=digits(n), **options)


def awkward(n, **options):
    """With a gap, a far x and a huge y, each of which takes the kernel a longer way."""
    x, y = [None, 1e9, *digits(n - 2).tolist()], [1, 1, 1e12, *digits(n - 3).tolist()]
    return dumps(x=x, y=y, missing="drop", **options)


def growing(n):
    """A few far rows, whose errors are in proportion to their x."""
    x, y = digits(n), digits(n)
    x[:4], y[:4] = 10_000, [9000, -9000, 8000, -8000]
    return dumps(x=x, y=y, per_row=False)


def walk(n, groups=None, **options):
    """Series in shuffled order, whose neighbours are correlated."""
    rng = np.random.default_rng()
    x, y, order = np.arange(n), np.cumsum(digits(n) - 5) % 1000, rng.permutation(n)
    labels = {"groups": (x * groups // n)[order]} if groups else {}
    return dumps(x=x[order], y=y[order], time_unit="hour", **labels, **options)


def strays(n):
    """Nearly half of the rows lie off the resistant line."""
    return dumps(x=digits(n), y=np.where(digits(n) < 5, digits(n), 5))


def failing_groups(groups, values):
    """A short body whose reply has a refusal and a list of nulls for each group."""
    ones = np.ones(groups, int)
    return dumps(x=ones, y=ones, groups=np.arange(groups), at=digits(values))


def mixed(first, rest, n):
    return b'{"y":[1],"x":[%b%b]}' % (first, (b"," + rest) * (n - 1))


def text(n, header="x,y", cells=2, **more):
    table = pl.DataFrame({str(i): digits(n) for i in range(cells)} | more)
    return f"{header}\n{table.write_csv(include_header=False)}".encode()


def binary(n, write, **options):
    frame = pl.DataFrame({"x": digits(n), "y": digits(n), "g": np.arange(n) % 100_000 // 2})
    write(frame.cast({"x": pl.Int8, "y": pl.Int8, "g": pl.UInt16}), file := io.BytesIO(), **options)
    return file.getvalue()


def partitions(n, **more):
    part = {"n": 2, "mean_y": 1, "sxx": 1, "sxy": 0, "syy": 1, **more}
    return dumps(partitions=[{"mean_x": x, **part} for x in digits(n).tolist()])


def empty_partitions(n):
    return partitions(9).replace(b"[", b"[" + b'{"n":0},' * (n - 9))


def days(n):
    later = (999 * digits(n) + digits(n)).astype("timedelta64[D]")
    return np.datetime_as_string(np.datetime64("2026-01-01") + later).tolist()


def dates(n):
    return dumps(times=days(n), y=digits(n), per_row=False)


BRIEF = {"per_row": False}
DERIVED = {"x_transform": "log", "y_transform": "log", "variance_power": 1.5}
WIDE = "x,y," + ",".join(f"c{i}" for i in range(98))
CSV = "/v1/fit/csv" + XY + "&per_row=false"
CASES = {
    "fit": ("/v1/fit", lambda n: rows(n, **BRIEF)),
    "fit, pairs": ("/v1/fit", lambda n: dumps(pairs=digits(2 * n).reshape(-1, 2), **BRIEF)),
    "fit, points": (
        "/v1/fit",
        lambda n: dumps(points=[{"x": x, "y": x % 4} for x in digits(n).tolist()], **BRIEF),
    ),
    "fit, times": ("/v1/fit", dates),
    "fit, a cluster a row": ("/v1/fit", lambda n: rows(n, clusters=np.arange(n), **BRIEF)),
    "fit, Newey–West": ("/v1/fit", lambda n: rows(n, covariance="newey_west", lags=n - 1, **BRIEF)),
    "fit/groups": (
        "/v1/fit/groups",
        lambda n: rows(n, groups=np.arange(n) // 3 % 100_000, **BRIEF),
    ),
    "fit/moments": ("/v1/fit/moments", lambda n: partitions(n * 24 // 25)),
    "fit/groups/moments": ("/v1/fit/groups/moments", lambda n: partitions(n * 4 // 5, group=1)),
    "fit/ar1": ("/v1/fit/ar1", lambda n: rows(n, **BRIEF)),
    "fit/deming": ("/v1/fit/deming", lambda n: dumps(x=(x := digits(n)), y=x + digits(n))),
    "forecast": ("/v1/forecast", lambda n: walk(n, at=[2 * n])),
    "predict": ("/v1/predict", lambda n: dumps(model=MODEL, x=digits(n))),
    "calibrate": ("/v1/calibrate", lambda n: dumps(model=MODEL, y=digits(n))),
    "describe": ("/v1/describe", rows),
    "diagnose": ("/v1/diagnose", lambda n: rows(n, **BRIEF)),
    "bootstrap": ("/v1/bootstrap", lambda n: rows(n, replications=20)),
    "simulate": ("/v1/simulate", lambda n: dumps(sizes=[n], replications=2)),
    "report": ("/v1/report", rows),
    "plot": ("/v1/plot", rows),
    "fit/csv": (CSV, text),
    "fit/csv, a wide header": (CSV, lambda n: text(n, WIDE)),
    "fit/csv, gzip": (CSV, lambda n: gzip.compress(text(n), 1)),
    "sample/csv": ("/v1/sample/csv" + XY + "&groups=g", lambda n: text(n, "x,y,g", 3)),
    "columns/csv": ("/v1/columns/csv", text),
    "analysis/csv": ("/v1/analysis/csv?kind=fit", text),
    "table/fits, Parquet": (
        "/v1/table/fits" + XY + "&groups=g",
        lambda n: binary(n, pl.DataFrame.write_parquet, compression="uncompressed"),
    ),
    "table/rows, Arrow": ("/v1/table/rows" + XY, lambda n: binary(n, pl.DataFrame.write_ipc)),
}

HUNGRIER = {
    "fit, with its rows": ("/v1/fit", lambda n: dumps(x=(x := digits(n)), y=x)),
    "fit, awkward, logs": ("/v1/fit", lambda n: awkward(n, intercept=False, **DERIVED, **BRIEF)),
    "fit, awkward, in time": ("/v1/fit", lambda n: awkward(n, time_unit="day", **BRIEF)),
    "fit, awkward, Newey–West": ("/v1/fit", lambda n: awkward(n, covariance="newey_west", **BRIEF)),
    "fit, weights, clusters": (
        "/v1/fit",
        lambda n: awkward(n, weights=digits(n) - 1, clusters=digits(n), **BRIEF),
    ),
    "fit, five digits": (
        "/v1/fit",
        lambda n: dumps(x=11111 * digits(n), y=11111 * digits(n), **BRIEF),
    ),
    "fit, UTF-16": ("/v1/fit", lambda n: rows(n, **BRIEF).decode().encode("utf-16")),
    "fit, a NaN": ("/v1/fit", lambda n: rows(n - 1).replace(b"]", b",NaN]")),
    "fit, cut short": ("/v1/fit", lambda n: rows(n)[:-9]),
    "fit, an unknown field": ("/v1/fit", lambda n: b'{"data":[' + b"{}," * (n - 1) + b"{}]}"),
    "fit, one huge item": ("/v1/fit", lambda n: b'{"y":[1],"x":[' + dumps(x=digits(n)) + b"]}"),
    "fit, a number, then objects": ("/v1/fit", lambda n: mixed(b"1", b'{"x":1,"y":2}', n)),
    "fit, a number, then lists": ("/v1/fit", lambda n: mixed(b"1", b"[[1.5]]", n)),
    "fit, a list, then strings": ("/v1/fit", lambda n: mixed(b"[1]", b'"ab"', n)),
    "fit, a string, then numbers": (
        "/v1/fit",
        lambda n: mixed(b'"a"', b"1e14", n).replace(b'"x"', b'"times"'),
    ),
    "fit, many keys": (
        "/v1/fit",
        lambda n: b'{"x":{%b"y":1}}' % b"".join(b'"%x":1.5,' % i for i in range(n)),
    ),
    "fit, wide labels": (
        "/v1/fit",
        lambda n: rows(n // 10, clusters=[f"\N{GRINNING FACE}{i:0200}" for i in range(n // 10)]),
    ),
    "fit, at": ("/v1/fit", lambda n: dumps(x=[1, 2, 3], y=[1, 2, 3], at=digits(n))),
    "fit/groups, one group": ("/v1/fit/groups", lambda n: awkward(n, groups=[1] * n, **BRIEF)),
    "fit/groups, a group a row": ("/v1/fit/groups", lambda n: rows(n, groups=np.arange(n))),
    "fit/groups, all failing, at": ("/v1/fit/groups", lambda n: failing_groups(n // 250, 200)),
    "fit/groups, at_y": (
        "/v1/fit/groups",
        lambda n: rows(n // 50, groups=np.arange(n // 50) // 5, at_y=digits(50), time_unit="day"),
    ),
    "fit/moments, empty": ("/v1/fit/moments", empty_partitions),
    "fit/ar1, in time": ("/v1/fit/ar1", lambda n: rows(n, time_unit="day", **BRIEF)),
    "fit, a series": ("/v1/fit", lambda n: walk(n, at=[n])),
    "fit/groups, series": ("/v1/fit/groups", lambda n: walk(n, n // 500, at=[n], at_y=[1])),
    "fit/deming, awkward": ("/v1/fit/deming", awkward),
    "forecast, a cycle": ("/v1/forecast", lambda n: walk(n, period=24, at_y=[1])),
    "forecast, groups": ("/v1/forecast", lambda n: walk(n // 10, n // 500, at=[n], at_y=[1])),
    "forecast, at": ("/v1/forecast", lambda n: walk(999, period=24, at=999 + digits(n))),
    "forecast, at_y": ("/v1/forecast", lambda n: walk(99, at_y=digits(n // 100))),
    "calibrate, in time": ("/v1/calibrate", lambda n: dumps(model=TIME_MODEL, y=digits(n))),
    "predict, changes": ("/v1/predict", lambda n: dumps(model=MODEL, changes=digits(n))),
    "predict, no intervals": ("/v1/predict", lambda n: dumps(model=EXACT_MODEL, x=digits(n))),
    "describe, awkward": ("/v1/describe", lambda n: awkward(n, time_unit="day")),
    "diagnose, with its rows": ("/v1/diagnose", lambda n: dumps(x=(x := digits(n)), y=x)),
    "diagnose, awkward, logs": ("/v1/diagnose", lambda n: awkward(n, **DERIVED, **BRIEF)),
    "diagnose, scatter that grows": ("/v1/diagnose", growing),
    "diagnose, a cluster a row": (
        "/v1/diagnose",
        lambda n: rows(n, clusters=np.arange(n), **BRIEF),
    ),
    "bootstrap, awkward": ("/v1/bootstrap", lambda n: awkward(n, replications=2, **DERIVED)),
    "bootstrap, replications": ("/v1/bootstrap", lambda n: rows(9, replications=n // 5)),
    "simulate, replications": ("/v1/simulate", lambda n: dumps(sizes=[3], replications=n // 5)),
    "report, awkward, in time": ("/v1/report", lambda n: awkward(n, time_unit="day")),
    "report, at": ("/v1/report", lambda n: rows(9, at=digits(n // 2), at_y=digits(n // 2))),
    "plot, Q-Q, awkward": ("/v1/plot?kind=qq", awkward),
    "plot, forecast": ("/v1/plot?kind=forecast", lambda n: dumps(x=np.arange(n), y=digits(n))),
    "analysis/csv, forecasts": (
        "/v1/analysis/csv" + XY + "&groups=g&kind=forecast",
        lambda n: text(n, "y,x,g", 1, x=np.arange(n), g=np.arange(n) // (n - 9)),
    ),
    "plot, strays": ("/v1/plot?kind=influence", strays),
    "fit/csv, a gap": (CSV + "&missing=drop", lambda n: text(n - 1).replace(b"\n", b"\nNA,1\n", 1)),
    "fit/csv, a gap, five digits": (
        CSV + "&missing=drop",
        lambda n: text(n - 1, "x,y\n1,NA", 0, x=11110 * digits(n - 1), y=111110 * digits(n - 1)),
    ),
    "fit/csv, empty lines": (CSV, lambda n: text(n // 2).replace(b"\n", b"\n\n")),
    "fit/csv, spaces": (CSV, lambda n: text(n).replace(b",", b" ")),
    "fit/csv, dates": (CSV, lambda n: text(n, "y,x", 1, x=days(n))),
    "fit/csv, clusters": (CSV + "&clusters=g", lambda n: text(n, "x,y,g", 3)),
    "fit/csv, a cluster a row": (CSV + "&clusters=g", lambda n: text(n, "x,y,g", g=np.arange(n))),
    "fit/csv, long labels": (
        CSV + "&clusters=g",
        lambda n: text(n, "x,y,g", g=[f"{i:045}" for i in range(n)]),
    ),
    "fit/csv, full precision": (CSV, lambda n: csv(n, "full precision")),
    "fit/csv, Windows-1252": (
        CSV,
        lambda n: text(n // 10, "x,y,g", g=["€" * 300] * (n // 10)).decode().encode("cp1252"),
    ),
    "fit/csv, one wide character": (
        CSV,
        lambda n: text(n // 10, "x,y,\N{GRINNING FACE}", g=["a" * 300] * (n // 10)),
    ),
    "analysis/csv, groups, a gap": (
        "/v1/analysis/csv" + XY + "&groups=g&kind=fit&missing=drop&time_unit=day",
        lambda n: text(n - 1, "x,y,g\n1,NA,1", 3),
    ),
    "table/rows, CSV": (
        "/v1/table/rows" + XY,
        lambda n: text(n, "x,y", 0, x=(x := digits(n)), y=x),
    ),
    "table/rows, groups": (
        "/v1/table/rows" + XY + "&groups=g",
        lambda n: text(n, "x,y,g", g=np.arange(n) % 100_000),
    ),
    "table/fits, at_y": (
        "/v1/table/fits" + XY + "&groups=g&time_unit=day&at_y=" + ",".join(map(str, range(50))),
        lambda n: text(n // 100, "x,y,g", g=np.arange(n // 100) // 5),
    ),
    "sample/csv, a cluster a row": (
        "/v1/sample/csv" + XY + "&clusters=g",
        lambda n: text(n, "x,y,g", g=np.arange(n)),
    ),
    "table/fits, failed groups": (
        "/v1/table/fits" + XY + "&groups=g",
        lambda n: text(n // 50, "x,y,g", g=np.arange(n // 50)),
    ),
    "table/fits, many groups": (
        "/v1/table/fits" + XY + "&groups=g&format=parquet",
        lambda n: text(n // 16, "x,y,g", g=np.arange(n // 16) % 100_000),
    ),
}
"""Options and data that take more than a route's plain request does. They need 1,000 rows."""
