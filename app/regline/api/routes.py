"""The POST routes. A handler is a plain function from a valid request to a result."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from regline import estimation
from regline.api import uploads
from regline.api.schemas import files, models, moments, samples
from regline.api.schemas.analysis import AnalysisQuery, FileAnalysis
from regline.api.schemas.forecast import ForecastRequest
from regline.api.schemas.samples import options_of
from regline.api.schemas.simulation import SimulateRequest
from regline.estimation.calibration import Calibration
from regline.estimation.diagnostics.description import Description
from regline.estimation.diagnostics.diagnosis import Diagnosis
from regline.estimation.forecasting.forecast import Forecast
from regline.estimation.methods import moments as from_moments
from regline.estimation.methods.ar1 import Ar1Fit
from regline.estimation.methods.deming import DemingFit
from regline.estimation.methods.groups import GroupedFit
from regline.estimation.prediction import Prediction
from regline.estimation.resampling import simulation
from regline.estimation.resampling.bootstrap import Bootstrap
from regline.estimation.results import Fit
from regline.formats import frames
from regline.formats import report as text_report
from regline.formats.findings import Analysis
from regline.formats.images import ImageFormat
from regline.formats.tables.reading import CsvColumns, TableFormat
from regline.serving.limits import Size
from regline.serving.pipeline import Handler, Upload
from regline.serving.problems import Reply
from regline.serving.route import GuardedRoute
lazy from regline.formats import plots
lazy from regline.formats.tables import reader
lazy from regline.formats.tables.writer import write

router = APIRouter(route_class=GuardedRoute, generate_unique_id_function=lambda route: route.name)

File = Annotated[
    Upload,
    GetPydanticSchema(lambda *_: core_schema.str_schema()),
    Body(
        media_type="text/csv",
        title="File",
        description="A text table, Parquet or Arrow, gzipped or not, whatever the Content-Type.",
        examples=["x,y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n"],
    ),
]


def post_for_bytes[H: Handler](path: str, summary: str, *media_types: str) -> Callable[[H], H]:
    """A route whose answer is not JSON."""
    schema = {"type": "string"} | ({} if media_types == ("text/plain",) else {"format": "binary"})
    content = {media_type: {"schema": schema} for media_type in media_types}
    post = partial(router.post, response_model=None, response_class=Response)
    return post(path, tags=["files"], summary=summary, responses={200: {"content": content}})


@router.post("/v1/fit", tags=["fit"], summary="Fit a line")
def fit(request: samples.FitRequest) -> Fit:
    """Least squares, allowing for unequal variance, leverage, clusters and serial correlation."""
    return estimation.fit(request.sample(), options_of(request))


@router.post("/v1/fit/groups", tags=["fit"], summary="Fit a line for each group")
def fit_groups(request: samples.GroupsRequest) -> GroupedFit:
    """Fit one line for each group. A bad group carries its own error and fails no other."""
    return request.call(estimation.fit_groups, request.sample(), options=options_of(request))


@router.post("/v1/fit/moments", tags=["fit"], summary="Fit a line from moments")
def fit_moments(request: moments.MomentsRequest) -> Fit:
    """Fit a line from the SQL moments of data too large to send."""
    return from_moments.fit_moments(
        request.partitions, options_of(request), request.origin(), request.covariance
    )


@router.post("/v1/fit/groups/moments", tags=["fit"], summary="Fit each group from moments")
def fit_group_moments(request: moments.GroupMomentsRequest) -> GroupedFit:
    """Fit one line for each group, from the SQL moments of its partitions."""
    parts, labels = request.partitions
    return from_moments.fit_grouped_moments(
        parts, labels, options_of(request), request.origin(), request.covariance, request.reference
    )


@router.post("/v1/fit/ar1", tags=["fit"], summary="Fit a series with AR(1) errors")
def fit_ar1(request: samples.Ar1Request) -> Ar1Fit:
    """Fit a time series whose errors are AR(1), by feasible GLS (iterated Prais–Winsten)."""
    return estimation.fit_ar1(request.sample(), options_of(request))


@router.post("/v1/forecast", tags=["fit"], summary="Forecast a series")
def forecast(request: ForecastRequest) -> Forecast:
    """Forecast each series from where it is now, and say when it reaches a value."""
    return request.call(estimation.forecast, request.sample())


@router.post("/v1/fit/deming", tags=["fit"], summary="Fit a line with errors in both x and y")
def fit_deming(request: samples.DemingRequest) -> DemingFit:
    """Fit a line where x has errors too, as when two methods measure the same things."""
    return estimation.fit_deming(request.sample(), options_of(request), request.variance_ratio)


@router.post("/v1/predict", tags=["models"], summary="Predict y from x")
def predict(request: models.PredictRequest) -> Prediction:
    """Predict from a stored model, with intervals, and give the effect of a change in x."""
    return request.call(estimation.predict)


@router.post("/v1/calibrate", tags=["models"], summary="Estimate x from y")
def calibrate(request: models.CalibrateRequest) -> Calibration:
    """Estimate x from an observed y, by inverting a stored model's prediction interval."""
    return request.call(estimation.calibrate)


@router.post("/v1/describe", tags=["analysis"], summary="Describe a sample")
def describe(request: samples.DescribeRequest) -> Description:
    """Summarise x and y, their covariance and correlation, and the mean of y at each x."""
    return request.call(estimation.describe, request.sample())


@router.post("/v1/diagnose", tags=["analysis"], summary="Check a fit's assumptions")
def diagnose(request: samples.DiagnoseRequest) -> Diagnosis:
    """Test the model, measure each row's influence, and judge the least squares assumptions."""
    return request.call(estimation.diagnose, request.sample())


@router.post("/v1/bootstrap", tags=["analysis"], summary="Resample a fit")
def bootstrap(request: samples.BootstrapRequest) -> Bootstrap:
    """Estimate the sampling distribution by resampling rows."""
    return request.call(estimation.bootstrap, request.sample())


@router.post("/v1/simulate", tags=["analysis"], summary="Simulate fits from a population")
def simulate(request: SimulateRequest) -> simulation.Simulation:
    """Draw the sampling distribution of the estimator under a population that you describe."""
    return request.call(simulation.simulate, request.described())


@router.post("/v1/fit/csv", tags=["files"], summary="Fit a line from a file")
def fit_csv(file: File, query: Annotated[files.FitCsvQuery, Query()]) -> Fit:
    """Fit a line through two columns of a file, as it was saved or published."""
    with uploads.fitting(file, query) as (_, sample):
        return estimation.fit(sample, options_of(query))


@router.post(
    "/v1/sample/csv", tags=["files"], summary="Read a file", response_model=files.CsvSample
)
def sample_csv(file: File, query: Annotated[files.SampleCsvQuery, Query()]) -> dict[str, object]:
    """Read a file into a JSON sample, ready to pipe into another route."""
    table = uploads.read(file, query)
    file.reservation.for_work(Size(len(table.y)))
    return uploads.sample_fields(table, query)


@router.post("/v1/columns/csv", tags=["files"], summary="List a file's columns")
def columns_csv(file: File, query: Annotated[files.ReadingQuery, Query()]) -> CsvColumns:
    """List the columns and the first rows of a file, as the other file routes would find them."""
    return reader.list_columns(file.content, query.reading(), file.reservation.for_table)


@router.post("/v1/analysis/csv", tags=["files"], summary="Analyse a file")
def analysis_csv(file: File, query: Annotated[AnalysisQuery, Query()]) -> FileAnalysis:
    """Fit, check, word and plot a file's line, and those of its groups, in one reading."""
    with uploads.fitting(file, query) as (table, sample):
        return FileAnalysis.of(table, sample, query)


_TABLES = [each.media_type for each in TableFormat]


@post_for_bytes("/v1/table/fits", "Tabulate the fit of each group", *_TABLES)
def table_fits(file: File, query: Annotated[files.TableQuery, Query()]) -> Reply:
    """Fit a line for each group of a file, and answer with a table of the fits."""
    with uploads.fitting(file, query) as (table, sample):
        options = uploads.table_options(table, query)
        kept, columns = frames.fits_table(sample, table.groups, options, query.reference)
    keys = frames.NO_GROUP if table.group_keys is None else table.group_keys[kept]
    kind = query.format or table.format
    return Reply(kind.media_type, write({"group": keys, **columns}, kind))


@post_for_bytes("/v1/table/rows", "Tabulate each row's prediction and residual", *_TABLES)
def table_rows(file: File, query: Annotated[files.TableQuery, Query()]) -> Reply:
    """Fit a line, or one for each group, and give each row's predicted value and residual."""
    uploads.require_only_rows(query)
    with uploads.fitting(file, query) as (table, sample):
        columns = frames.rows_table(sample, table.groups, uploads.table_options(table, query))
    kind = query.format or table.format
    return Reply(kind.media_type, write({**columns}, kind))


@post_for_bytes("/v1/report", "Write a report", "text/plain")
def report(request: samples.FitRequest) -> Reply:
    """Write the whole analysis as plain text, for a terminal."""
    text = text_report.write(request.sample(), options_of(request))
    return Reply("text/plain; charset=utf-8", text.encode())


@post_for_bytes("/v1/plot", "Draw a plot", *(each.media_type for each in ImageFormat))
def plot(request: samples.FitRequest, query: Annotated[files.PlotQuery, Query()]) -> Reply:
    """Draw the fit, its residuals, their normal Q-Q plot, each row's influence, or a forecast."""
    analysis = Analysis.of(request.sample(), options_of(request), plots.LONGEST_NAME)
    image = plots.draw(analysis, query.kind, query.format, query.width)
    return Reply(query.format.media_type, image)
