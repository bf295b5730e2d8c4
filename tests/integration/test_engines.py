"""The documented query, on real engines, against /v1/fit on the same rows."""

import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

from tests.oracles import close
from tests.service import ROOT


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    """Six Parquet files of timestamps and decimals, some null, and the same rows as a sample."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("observations")
    x = (1_790_000_000_000 + np.cumsum(rng.integers(1, 9, 6000))).tolist()
    y = (5000 + 1e-4 * np.arange(6000) + rng.normal(0, 0.2, 6000)).round(4).tolist()
    x[0] = x[77] = y[3000] = y[5999] = None
    frame = pl.DataFrame({"x": x, "y": y}).with_columns(pl.col("y").cast(pl.Decimal(12, 4)))
    for i, part in enumerate(frame.iter_slices(1000)):
        part.write_parquet(folder / f"{i}.parquet")
    return folder, {"x": x, "y": y, "missing": "drop", "covariance": "classical"}


def assert_same(fit, whole):
    assert fit["n"] == whole["n"] == 5996
    for name in ("intercept", "slope"):
        assert fit["coefficients"][name] == close(whole["coefficients"][name], 1e-9)
    assert fit["statistics"] == close(whole["statistics"], 1e-9)


def test_duckdb(post, observations):
    folder, sample = observations
    offsets = {"x_offset": sample["x"][1], "y_offset": sample["y"][1]}
    query = (ROOT / "examples" / "moments.sql").read_text()
    for name, value in offsets.items():
        query = query.replace(f":{name}", repr(value))
    with duckdb.connect() as engine:
        engine.read_parquet(f"{folder}/*.parquet").create_view("observations")
        result = engine.sql(query)
        partition = dict(zip(result.columns, result.fetchall()[0], strict=True))
    assert_same(
        post("/v1/fit/moments", {"partitions": [partition], **offsets}), post("/v1/fit", sample)
    )


def test_spark(service, post, observations, tmp_path):
    folder, sample = observations
    programs = Path(sys.executable).parent
    options = ["--master", "local[3]", "--conf", "spark.ui.enabled=false"]
    done = subprocess.run(
        [
            programs / "spark-submit",
            *options,
            ROOT / "examples" / "spark_fit.py",
            folder,
            "x",
            "y",
            service.url,
        ],
        env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    (answer,) = (line for line in done.stdout.splitlines() if line.startswith('{"n"'))
    assert_same(json.loads(answer), post("/v1/fit", sample))
