"""Fit a line through data that stay in Spark. Only the moments of 1,000 buckets are sent.

    spark-submit examples/spark_fit.py PARQUET_PATH X Y [URL]

X and Y are numeric SQL expressions, such as `unix_micros(time) / 1e6`. If the service needs a
token, put it in REGLINE_TOKEN.
"""

import json
import os
import sys
import urllib.error
import urllib.request
from pathlib import Path

from pyspark.sql import SparkSession

QUERY = Path(__file__).with_name("moments.sql").read_text()


def moments(spark, frame, x, y):
    """The body for /v1/fit/moments."""
    observations = frame.selectExpr(f"{x} AS x", f"{y} AS y")
    observations.createOrReplaceTempView("observations")
    # Any complete row will do as the origin. Without one, timestamps lose up to 12 digits.
    origin = observations.dropna().first() or {"x": 0, "y": 0}
    offsets = {"x_offset": float(origin["x"]), "y_offset": float(origin["y"])}
    return {"partitions": [row.asDict() for row in spark.sql(QUERY, offsets).collect()], **offsets}


def main(path, x, y, url="http://127.0.0.1:8000"):
    spark = SparkSession.builder.getOrCreate()
    body = json.dumps(moments(spark, spark.read.parquet(path), x, y)).encode()
    headers = {"Authorization": f"Bearer {os.environ.get('REGLINE_TOKEN', '')}"}
    try:
        with urllib.request.urlopen(
            urllib.request.Request(f"{url}/v1/fit/moments", body, headers)
        ) as reply:
            print(reply.read().decode())
    except urllib.error.HTTPError as problem:
        sys.exit(problem.read().decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
