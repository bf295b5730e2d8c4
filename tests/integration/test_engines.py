"""The documented query, on real engines, against /v1/fit on the same rows."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

from tests.oracles import close
from tests.service import ROOT

QUERY = (ROOT / "examples" / "moments.sql").read_text()
RANDOM_BUCKET = "FLOOR(1000 * RANDOM())"


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    """Six Parquet files of timestamps and decimals, some null, and the same rows as a sample."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("observations")
    x = (1_790_000_000_000 + np.cumsum(rng.integers(1, 9, 6000))).tolist()
    noise = rng.normal(0, 0.4, 6000) * np.linspace(-1, 1, 6000)
    y = (5000 + 1e-4 * np.arange(6000) + noise).round(4).tolist()
    x[0] = x[77] = y[3000] = y[5999] = None
    frame = pl.DataFrame({"x": x, "y": y, "site": rng.integers(40, size=6000)})
    frame = frame.with_columns(pl.col("y").cast(pl.Decimal(12, 4)))
    for i, part in enumerate(frame.iter_slices(1000)):
        part.write_parquet(folder / f"{i}.parquet")
    return folder, frame, {"x": x, "y": y, "missing": "drop", "ordered": False}


def assert_same(fit, whole):
    """But for the robust error, which random buckets give to within a few percent."""
    assert fit["n"] == whole["n"] == 5996
    for name in ("intercept", "slope"):
        ours, theirs = fit["coefficients"][name], whole["coefficients"][name]
        for figure in ("estimate", "classical_std_error"):
            assert ours[figure] == close(theirs[figure], 1e-9)
        assert ours["std_error"] == close(theirs["std_error"], 0.12)
        assert ours["std_error"] > 1.15 * ours["classical_std_error"]
    assert fit["statistics"] == close(whole["statistics"], 1e-9)


@pytest.fixture(scope="module")
def on_duckdb(observations):
    def run(query):
        result = engine.sql(query)
        return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]

    with duckdb.connect() as engine:
        engine.read_parquet(f"{observations[0]}/*.parquet").create_view("observations")
        yield run


@pytest.fixture(scope="module")
def on_postgresql(observations):
    """A server of its own, on a socket in its own folder. It refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = "postgres" if os.geteuid() == 0 else None

    def call(program, *arguments, **options):
        command = [programs / program, *arguments]
        return subprocess.run(command, user=user, cwd=folder, check=True, text=True, **options)

    def psql(command, **options):
        arguments = "-h", folder, "-d", "postgres", "-XAtc", command
        return call("psql", *arguments, stdout=subprocess.PIPE, **options).stdout

    def run(query):
        query = query.replace("AS DOUBLE", "AS DOUBLE PRECISION")
        return json.loads(psql(f"SELECT json_agg(q) FROM ({query}) q"))

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        call("initdb", "-D", "data", "--no-sync", capture_output=True)
        call("pg_ctl", "-D", "data", "-l", "log", "-o", f"-k {folder} -h ''", "-w", "start")
        try:
            psql("CREATE TABLE observations (x bigint, y numeric(12, 4), site integer)")
            psql("COPY observations FROM STDIN CSV HEADER", input=observations[1].write_csv())
            yield run
        finally:
            call("pg_ctl", "-D", "data", "-m", "immediate", "stop")


@pytest.fixture(params=["on_duckdb", "on_postgresql"])
def moments(request):
    def body(query, x_offset=0, y_offset=0):
        query = query.replace(":x_offset", repr(x_offset)).replace(":y_offset", repr(y_offset))
        partitions = request.getfixturevalue(request.param)(query)
        return {"partitions": partitions, "x_offset": x_offset, "y_offset": y_offset}

    return body


def test_random_buckets_give_the_fit_of_the_rows(post, observations, moments):
    sample = observations[2]
    body = moments(QUERY, sample["x"][1], sample["y"][1])
    assert_same(post("/v1/fit/moments", body), post("/v1/fit", sample))


def test_grouping_by_a_cluster_gives_the_clustered_fit(post, observations, moments):
    _, frame, sample = observations
    body = moments(QUERY.replace(RANDOM_BUCKET, "site"), sample["x"][1], sample["y"][1])
    whole = post("/v1/fit", sample | {"clusters": frame["site"].to_list()})
    slope = post("/v1/fit/moments", body)["coefficients"]["slope"]
    assert slope == close(whole["coefficients"]["slope"], 1e-7)


def test_a_partition_for_each_group_gives_the_common_slope(post, observations, moments):
    _, frame, sample = observations
    body = moments(QUERY.replace(RANDOM_BUCKET, "site"), sample["x"][1], sample["y"][1])
    for label, partition in enumerate(body["partitions"]):
        partition["group"] = label
    whole = post("/v1/fit/groups", sample | {"groups": frame["site"].to_list()})
    slope = post("/v1/fit/groups/moments", body | {"covariance": "classical"})["common_slope"]
    for figure in ("estimate", "classical_std_error"):
        assert slope[figure] == close(whole["common_slope"][figure], 1e-9)


@pytest.mark.parametrize("constant", ["0.1", "1e-7 / 3", "1234.5678", "2.7"])
@pytest.mark.parametrize("part", ["1", "site", RANDOM_BUCKET])
def test_a_constant_column_stays_constant(post, moments, constant, part):
    query = QUERY.replace(RANDOM_BUCKET, part)
    body = moments(query.replace("CAST(x AS", f"CAST({constant} AS"))
    assert post("/v1/fit/moments", body, 422)["code"] == "constant_x"
    body = moments(query.replace("CAST(y AS", f"CAST({constant} AS"), 1_790_000_000_000)
    fit = post("/v1/fit/moments", body)
    assert (fit["coefficients"]["slope"]["estimate"], fit["warnings"][0]["code"]) == (
        0,
        "constant_y",
    )


def test_spark(service, post, observations, tmp_path):
    folder, _, sample = observations
    submit = Path(sys.executable).with_name("spark-submit")
    options = ["--master", "local[3]", "--conf", "spark.ui.enabled=false"]
    done = subprocess.run(
        [submit, *options, ROOT / "examples" / "spark_fit.py", folder, "x", "y", service.url],
        env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    (answer,) = (line for line in done.stdout.splitlines() if line.startswith('{"n"'))
    assert_same(json.loads(answer), post("/v1/fit", sample))
