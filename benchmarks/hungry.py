"""For each route and format, the request of n rows that costs most for its size."""

import gzip
import io

import numpy as np
import polars as pl

from benchmarks.harness import dumps
from regline.estimation import Sample, fit

XY = "?x=x&y=y"
MODEL = fit(Sample([1, 2, 3, 5, 8], [2, 3, 7, 8, 15])).model


def digits(n):
    return np.random.default_rng().integers(1, 10, n)


def rows(n, **options):
    """One digit a value, and no per-row lists in the reply where those can be declined."""
    return dumps(x=digits(n), y=digits(n), **options)


def text(n, header="x,y", cells=2):
    table = pl.DataFrame({str(i): digits(n) for i in range(cells)})
    return f"{header}\n{table.write_csv(include_header=False)}".encode()


def binary(n, write, **options):
    frame = pl.DataFrame({"x": digits(n), "y": digits(n), "g": np.arange(n) % 100_000 // 2})
    write(frame.cast({"x": pl.Int8, "y": pl.Int8, "g": pl.UInt16}), file := io.BytesIO(), **options)
    return file.getvalue()


def partitions(n, **more):
    part = {"n": 2, "mean_y": 1, "sxx": 1, "sxy": 0, "syy": 1, **more}
    return dumps(partitions=[{"mean_x": x, **part} for x in digits(n).tolist()])


def dates(n):
    days = np.datetime64("2026-01-01") + np.random.default_rng().integers(0, 9999, n)
    return dumps(times=np.datetime_as_string(days).tolist(), y=digits(n), per_row=False)


BRIEF = {"per_row": False}
WIDE = "x,y," + ",".join(f"c{i}" for i in range(98))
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
    "fit/moments": ("/v1/fit/moments", partitions),
    "fit/groups/moments": ("/v1/fit/groups/moments", lambda n: partitions(n, group=1)),
    "fit/ar1": ("/v1/fit/ar1", lambda n: rows(n, **BRIEF)),
    "predict": ("/v1/predict", lambda n: dumps(model=MODEL, x=digits(n))),
    "calibrate": ("/v1/calibrate", lambda n: dumps(model=MODEL, y=digits(n))),
    "describe": ("/v1/describe", rows),
    "diagnose": ("/v1/diagnose", lambda n: rows(n, **BRIEF)),
    "bootstrap": ("/v1/bootstrap", lambda n: rows(n, replications=20)),
    "simulate": ("/v1/simulate", lambda n: dumps(sizes=[n], replications=2)),
    "report": ("/v1/report", rows),
    "plot": ("/v1/plot", rows),
    "fit/csv": ("/v1/fit/csv" + XY + "&per_row=false", text),
    "fit/csv, a wide header": ("/v1/fit/csv" + XY + "&per_row=false", lambda n: text(n, WIDE)),
    "fit/csv, gzip": ("/v1/fit/csv" + XY + "&per_row=false", lambda n: gzip.compress(text(n), 1)),
    "sample/csv": ("/v1/sample/csv" + XY + "&groups=g", lambda n: text(n, "x,y,g", 3)),
    "columns/csv": ("/v1/columns/csv", text),
    "table/fits, Parquet": (
        "/v1/table/fits" + XY + "&groups=g",
        lambda n: binary(n, pl.DataFrame.write_parquet, compression="uncompressed"),
    ),
    "table/rows, Arrow": ("/v1/table/rows" + XY, lambda n: binary(n, pl.DataFrame.write_ipc)),
}
