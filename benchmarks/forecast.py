"""The forecast beside statsmodels, over HTTP: python -m benchmarks.forecast [speed] [coverage]

The peer fits the same model, a line with AR(1) errors and noise, by maximum likelihood. It takes
minutes for 2,000 hosts and fits each alone, so it is timed on a part of them.
"""

import json
import sys
import warnings

import numpy as np
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel
from scipy.signal import lfilter
from statsmodels.tsa.statespace.structural import UnobservedComponents

from benchmarks.harness import dumps, figure, heading, latencies, post, row, timestamps
from tests.service import serve

HOSTS, HOSTS_OF_THE_PEER, DRAWS, DRAWS_OF_THE_PEER = 2000, 100, 1000, 300
PATH = "/v1/forecast"

app = FastAPI()


class Readings(BaseModel):
    times: list[str] | None = None
    x: list[float] | None = None
    y: list[float]
    groups: list[str | int]
    at: list[float] = []
    at_times: list[str] = []
    at_y: list[float] = []
    period: float | None = None


def days(times):
    instants = pd.to_datetime(times, format="ISO8601", utc=True)
    return np.asarray((instants - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1))


def state_space(x, y, at, body):
    """It needs even spacing, and looks for `at_y` only up to twice the series' length ahead."""
    step = (x[-1] - x[0]) / (len(x) - 1)
    cycle = body.period and [{"period": body.period / step, "harmonics": 3}]
    model = UnobservedComponents(
        y,
        "dtrend",
        autoregressive=1,
        freq_seasonal=cycle,
        stochastic_freq_seasonal=cycle and [False],
    )
    ahead = np.rint((at - x[-1]) / step).astype(int)
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit(disp=False, cov_type="none")
        future = fit.get_forecast(int(max(*ahead, 2 * len(x) * bool(body.at_y))))
    curves = np.array([future.predicted_mean, *future.conf_int().T])
    names = "predicted", "lower", "upper"
    return {
        "forecast": dict(zip(names, curves[:, ahead - 1].tolist(), strict=True)),
        "reaches": [
            [x[-1] + step * (1 + past.argmax()) if past.any() else None for past in curves >= value]
            for value in body.at_y
        ],
    }


@app.post(PATH)
async def statsmodels_forecast(body: Readings) -> dict:
    x, at = (days(body.times), days(body.at_times)) if body.times else (body.x, np.array(body.at))
    hosts = pd.DataFrame({"x": x, "y": body.y, "host": body.groups}).groupby("host", sort=False)
    return {"series": [state_space(r.x.to_numpy(), r.y.to_numpy(), at, body) for _, r in hosts]}


def disks(hosts, readings):
    """Hourly readings of disks that fill by uneven steps, with noise."""
    rng = np.random.default_rng()
    steps = rng.normal(rng.uniform(0.01, 0.05, hosts), 0.1, (readings, hosts))
    used = 40 + steps.cumsum(axis=0) + rng.normal(0, 0.2, steps.shape)
    instants = timestamps(readings + 24, 3600)
    return dumps(
        times=[instant for instant in instants[:readings] for _ in range(hosts)],
        y=used.round(2).ravel(),
        groups=[f"host-{i}" for i in range(hosts)] * readings,
        at_times=instants[-1:],
        at_y=[90],
    )


def speed(ours, peer):
    heading("milliseconds", "Regline", "statsmodels", "ratio")
    # The peer's time depends on the data, so this is the median of many series.
    bodies = [disks(1, 500) for _ in range(15)]
    found = [latencies([(ours, PATH, body), (peer, PATH, body)], seconds=0) for body in bodies]
    one = np.median(found, axis=0)
    row("one series of 500", *map(figure, one), figure(one[1] / one[0]))
    targets = (ours, PATH, disks(HOSTS, 720)), (peer, PATH, disks(HOSTS_OF_THE_PEER, 720))
    many = latencies(targets, seconds=0) * np.array([1, HOSTS / HOSTS_OF_THE_PEER])
    row(f"{HOSTS:,} hosts of 720", *map(figure, many), figure(many[1] / many[0]))


def errors(rng, n):
    """Each design's name, its errors for DRAWS series, and its options."""

    def drift(rho):
        return lfilter([1], [1, -rho], rng.normal(size=(DRAWS, n + 100)))[:, 100:]

    cycle = 5 * np.sin(2 * np.pi * (np.arange(n) / 12 + rng.random((DRAWS, 1))))
    yield "independent", drift(0), {}
    yield "AR(1) of 0.9", drift(0.9), {}
    yield "random walk", drift(1), {}
    yield "walk under noise", drift(1) + 2 * drift(0), {}
    yield "cycle on an AR(1) of 0.5", cycle + drift(0.5), {"period": 12}
    yield "walk whose steps correlate at 0.5", drift(0.5).cumsum(axis=1), {}
    yield "growth rate that is a walk", drift(1).cumsum(axis=1), {}
    yield "the same, faint beside a walk", 0.2 * drift(1).cumsum(axis=1) + drift(1), {}


def held(port, y, n, options):
    """Coverage, and in brackets the median width over the least that would hold 95%."""
    at, draws = [n, n + n // 4, 3 * n], len(y)
    x, groups = np.tile(np.arange(n), draws), np.arange(draws).repeat(n)
    status, reply, _ = post(
        port, PATH, dumps(x=x, y=y[:, :n].ravel(), groups=groups, at=at, **options)
    )
    assert status == 200, reply[:300]
    forecasts = [series["forecast"] for series in json.loads(reply)["series"]]
    predicted, lower, upper = (
        np.array([each[name] for each in forecasts], float)
        for name in ("predicted", "lower", "upper")
    )
    rates = np.mean((lower <= y[:, at]) & (y[:, at] <= upper), axis=0)
    widths = np.median(upper - lower, 0) / 2 / np.quantile(abs(predicted - y[:, at]), 0.95, 0)
    return ", ".join(f"{rate:.0%} ({width:.1f})" for rate, width in zip(rates, widths, strict=True))


def coverage(ours, peer):
    rng = np.random.default_rng(0)
    heading("errors", "readings", "Regline", "statsmodels")
    for n in (50, 200):
        for name, u, options in errors(rng, 3 * n + 1):
            y = 0.3 * np.arange(3 * n + 1) + u
            row(name, n, held(ours, y, n, options), held(peer, y[:DRAWS_OF_THE_PEER], n, options))


def main(names):
    command = sys.executable, "-m", "uvicorn", "benchmarks.forecast:app"
    with serve("--no-access-log") as ours, serve("--no-access-log", command=command) as peer:
        for name in names or ("speed", "coverage"):
            {"speed": speed, "coverage": coverage}[name](ours.port, peer.port)


if __name__ == "__main__":
    main(sys.argv[1:])
