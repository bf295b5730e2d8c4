"""100 million rows through Spark in local mode: python -m benchmarks.spark"""

import json
import os
import tempfile
import time

from pyspark.sql import SparkSession

from benchmarks.harness import post
from examples.spark_fit import moments
from tests.service import serve

ROWS = 100_000_000

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
with tempfile.TemporaryDirectory() as folder, serve() as service:
    rows = spark.range(ROWS, numPartitions=16).selectExpr(
        "1790000000 + id AS t", "2e-6 * id + randn(1) AS v"
    )
    rows.write.mode("overwrite").parquet(folder)
    started = time.perf_counter()
    body = json.dumps(moments(spark, spark.read.parquet(folder), "t", "v")).encode()
    fit = json.loads(post(service.port, "/v1/fit/moments", body)[1])
    seconds = time.perf_counter() - started
print(f"{fit['n']:,} rows in {seconds:.1f} s; {len(body)} bytes sent; {fit['equation']}")
