"""The services that one would build without Regline: stock FastAPI around the usual libraries."""

import io
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import polars_ols  # noqa: F401  (it registers `least_squares` on expressions)
import statsmodels.api as sm
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from scipy import stats
from statsmodels.stats import diagnostic, stattools

app = FastAPI()


class Columns(BaseModel):
    x: list[float]
    y: list[float]


class Pairs(BaseModel):
    pairs: list[tuple[float, float]]


class Point(BaseModel):
    x: float
    y: float


class Points(BaseModel):
    points: list[Point]


class Fit(BaseModel):
    intercept: float
    slope: float
    intercept_std_error: float
    slope_std_error: float
    p_value: float
    r_squared: float
    tss: float
    ess: float
    ssr: float
    predicted: list[float]
    residuals: list[float]


def linregress(x, y):
    line = stats.linregress(x, y)
    predicted = line.intercept + line.slope * x
    residuals = y - predicted
    tss, ssr = y.var() * len(y), residuals @ residuals
    return Fit(
        intercept=line.intercept,
        slope=line.slope,
        intercept_std_error=line.intercept_stderr,
        slope_std_error=line.stderr,
        p_value=line.pvalue,
        r_squared=line.rvalue**2,
        tss=tss,
        ess=tss - ssr,
        ssr=ssr,
        predicted=predicted.tolist(),
        residuals=residuals.tolist(),
    )


@app.post("/scipy/fit")
async def scipy_fit(body: Columns) -> Fit:
    return linregress(np.array(body.x), np.array(body.y))


def fields_of(fit):
    return {
        "intercept": fit.params[0],
        "slope": fit.params[1],
        "intercept_std_error": fit.bse[0],
        "slope_std_error": fit.bse[1],
        "p_value": fit.pvalues[1],
        "r_squared": fit.rsquared,
        "tss": fit.centered_tss,
        "ess": fit.ess,
        "ssr": fit.ssr,
        "predicted": fit.fittedvalues.tolist(),
        "residuals": fit.resid.tolist(),
    }


@app.post("/statsmodels/fit")
async def statsmodels_fit(body: Columns) -> Fit:
    return Fit(**fields_of(sm.OLS(np.array(body.y), sm.add_constant(np.array(body.x))).fit()))


class RobustFit(Fit):
    ci_lower: list[float]
    ci_upper: list[float]


@app.post("/statsmodels/robust")
async def statsmodels_robust(body: Columns) -> RobustFit:
    """The same job as Regline's default: errors that allow for unequal variance, and intervals."""
    fit = sm.OLS(np.array(body.y), sm.add_constant(np.array(body.x))).fit(
        cov_type="HC3", use_t=True
    )
    lower, upper = fit.conf_int().T.tolist()
    return RobustFit(**fields_of(fit), ci_lower=lower, ci_upper=upper)


@app.post("/scipy/pairs")
async def scipy_pairs(body: Pairs) -> Fit:
    return linregress(*np.array(body.pairs).T)


@app.post("/scipy/points")
async def scipy_points(body: Points) -> Fit:
    return linregress(np.array([p.x for p in body.points]), np.array([p.y for p in body.points]))


class Readings(BaseModel):
    times: list[datetime]
    y: list[float]


@app.post("/scipy/times")
async def scipy_times(body: Readings) -> Fit:
    return linregress(np.array([t.timestamp() for t in body.times]) / 86_400, np.array(body.y))


@app.post("/pandas/csv")
async def pandas_csv(request: Request, x: str, y: str) -> Fit:
    frame = pd.read_csv(io.BytesIO(await request.body()), usecols=[x, y])
    return linregress(frame[x].to_numpy(), frame[y].to_numpy())


class Diagnosis(BaseModel):
    p_values: dict[str, float]
    influence: dict[str, list[float]]


@app.post("/statsmodels/diagnose")
async def statsmodels_diagnose(body: Columns) -> Diagnosis:
    x, y = np.array(body.x), np.array(body.y)
    n, dx = len(x), x - x.mean()
    design = sm.add_constant(x)
    fit = sm.OLS(y, design).fit()
    u, sxx = fit.resid, dx @ dx
    h = 1 / n + dx * dx / sxx
    deleted_s = np.sqrt((fit.ssr - u * u / (1 - h)) / (n - 3))
    studentized = u / (deleted_s * np.sqrt(1 - h))
    cubic = sm.OLS(y, np.vander(dx / dx.std(), 4)).fit(cov_type="HC3")
    p_values = {
        "reset": float(cubic.f_test(np.eye(4)[:2]).pvalue),
        "breusch_pagan": diagnostic.het_breuschpagan(u, design)[1],
        "white": diagnostic.het_white(u, design)[1],
        "jarque_bera": stattools.jarque_bera(u)[1],
        "outlier": min(1, 2 * n * stats.t.sf(abs(studentized).max(), n - 3)),
    }
    influence = {
        "leverage": h,
        "studentized_residuals": studentized,
        "cooks_distance": u * u * h / (2 * fit.scale * (1 - h) ** 2),
        "dffits": studentized * np.sqrt(h / (1 - h)),
        "dfbetas_slope": dx * u / ((1 - h) * deleted_s * np.sqrt(sxx)),
    }
    return Diagnosis(p_values=p_values, influence={k: v.tolist() for k, v in influence.items()})


class Bootstrap(BaseModel):
    std_error: list[float]
    ci_lower: list[float]
    ci_upper: list[float]


def coefficients(x, y, axis):
    x_mean, y_mean = x.mean(axis, keepdims=True), y.mean(axis, keepdims=True)
    dx = x - x_mean
    slope = np.vecdot(dx, y - y_mean, axis=axis) / np.vecdot(dx, dx, axis=axis)
    return np.stack([y_mean.squeeze(axis) - slope * x_mean.squeeze(axis), slope])


@app.post("/scipy/bootstrap")
async def scipy_bootstrap(body: Columns) -> Bootstrap:
    data = np.array(body.x), np.array(body.y)
    result = stats.bootstrap(data, coefficients, paired=True, vectorized=True, batch=100)
    lower, upper = result.confidence_interval
    return Bootstrap(
        std_error=result.standard_error.tolist(), ci_lower=lower.tolist(), ci_upper=upper.tolist()
    )


class Grouped(Columns):
    groups: list[str]


class GroupFit(BaseModel):
    key: str
    r2: float
    mse: float
    coefficients: list[float]
    standard_errors: list[float]
    t_values: list[float]
    p_values: list[float]


@app.post("/polars-ols/groups")
async def polars_groups(body: Grouped) -> list[GroupFit]:
    frame = pl.DataFrame({"x": body.x, "y": body.y, "key": body.groups})
    fit = pl.col("y").least_squares.ols(pl.col("x"), add_intercept=True, mode="statistics")
    fits = frame.group_by("key", maintain_order=True).agg(fit)
    return fits.unnest("statistics").to_dicts()


def arrow(frame):
    return Response(frame.write_ipc(None).getvalue())


@app.post("/statsmodels/arrow")
async def statsmodels_arrow(request: Request, x: str, y: str) -> Response:
    frame = pl.read_ipc(await request.body(), columns=[x, y])
    fit = sm.OLS(frame[y].to_numpy(), sm.add_constant(frame[x].to_numpy())).fit()
    return arrow(pl.DataFrame({"predicted": fit.fittedvalues, "residual": fit.resid}))


@app.post("/scipy/arrow")
async def scipy_arrow(request: Request, x: str, y: str) -> Response:
    frame = pl.read_ipc(await request.body(), columns=[x, y])
    line = stats.linregress(frame[x].to_numpy(), frame[y].to_numpy())
    predicted = line.intercept + line.slope * frame[x]
    return arrow(pl.DataFrame({"predicted": predicted, "residual": frame[y] - predicted}))


@app.post("/polars-ols/arrow")
async def polars_arrow(request: Request, x: str, y: str, groups: str) -> Response:
    frame = pl.read_ipc(await request.body(), columns=[x, y, groups])
    fit = pl.col(y).least_squares.ols(pl.col(x), add_intercept=True, mode="statistics")
    return arrow(frame.group_by(groups, maintain_order=True).agg(fit).unnest("statistics"))


@app.post("/echo")
async def echo(request: Request) -> Response:
    """The floor: the same bytes in and out, and no work."""
    return Response(await request.body())
