"""The POST routes. A handler is a plain function from a valid request to a result."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Body, Query, Response
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from regline.api.schemas import queries, requests
from regline.estimation.core.inference import Options
from regline.estimation.diagnostics import description, diagnosis
from regline.estimation.methods import ar1, calibration, groups, moments, prediction
from regline.estimation.methods.fit import fit as fit_line
from regline.estimation.resampling import bootstrap, simulation
from regline.estimation.results import Fit
from regline.formats import report as text_report
from regline.formats.options import CsvColumns, CsvSample, Reading, TooManyRows
from regline.serving.limits import Demand, too_many_rows
from regline.serving.pipeline import Handler, Upload
from regline.serving.replies import Reply

router = APIRouter()

_Handler = TypeVar("_Handler", bound=Handler)
CsvFile = Annotated[
    Upload,
    GetPydanticSchema(lambda *_: core_schema.str_schema()),
    Body(media_type="text/csv", title="File", examples=["x,y\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n"]),
]


def post(path: str, tag: str, **options: Any) -> Callable[[_Handler], _Handler]:
    return router.post(
        path, tags=[tag], generate_unique_id_function=lambda route: route.name, **options
    )


@post("/v1/fit", "fit")
def fit(request: requests.FitRequest) -> Fit:
    """Fit a line by least squares, with inference that is robust to unequal error variance."""
    sample = request.sample()
    return fit_line(sample, request.options(sample, request.at))


@post("/v1/fit/groups", "fit")
def fit_groups(request: requests.GroupsRequest) -> groups.GroupedFit:
    """Fit one line for each group. A bad group carries its own error and fails no other."""
    sample = request.sample()
    return groups.fit_groups(sample, request.groups, request.options(sample, request.at))


@post("/v1/fit/moments", "fit")
def fit_moments(request: requests.MomentsRequest) -> Fit:
    """Fit a line, with classical inference, from the SQL moments of data too large to send."""
    return moments.fit_moments(
        moments.Moments(*request.partitions.T),
        Options(intercept=request.intercept, confidence=request.confidence, at=request.at),
        x_offset=request.x_offset,
        y_offset=request.y_offset,
        x_name=request.x_name,
        y_name=request.y_name,
    )


@post("/v1/fit/ar1", "fit")
def fit_ar1(request: requests.Ar1Request) -> ar1.Ar1Fit:
    """Fit a time series whose errors are AR(1), by feasible GLS (iterated Prais–Winsten)."""
    options = Options(request.intercept, confidence=request.confidence, per_row=request.per_row)
    return ar1.fit_ar1(request.sample(), options)


@post("/v1/predict", "models")
def predict(request: requests.PredictRequest) -> prediction.Prediction:
    """Predict from a stored model, with intervals, and give the effect of a change in x."""
    return prediction.predict(**dict(request))


@post("/v1/calibrate", "models")
def calibrate(request: requests.CalibrateRequest) -> calibration.Calibration:
    """Estimate x from an observed y, by inverting a stored model's prediction interval."""
    return calibration.calibrate(**dict(request))


@post("/v1/describe", "analysis")
def describe(request: requests.DescribeRequest) -> description.Description:
    """Summarise x and y, their covariance and correlation, and the mean of y at each x."""
    given = request.probabilities
    return description.describe(
        request.sample(), description.PROBABILITIES if given is None else given
    )


@post("/v1/diagnose", "analysis")
def diagnose(request: requests.DiagnoseRequest) -> diagnosis.Diagnosis:
    """Test the model, measure each row's influence, and judge the least squares assumptions."""
    return diagnosis.diagnose(
        request.sample(),
        intercept=request.intercept,
        ordered=request.ordered,
        per_row=request.per_row,
    )


@post("/v1/bootstrap", "analysis", name="bootstrap")
def resample(request: requests.BootstrapRequest) -> bootstrap.Bootstrap:
    """Estimate the sampling distribution by resampling rows, with BCa intervals."""
    return bootstrap.bootstrap(
        request.sample(),
        intercept=request.intercept,
        confidence=request.confidence,
        replications=request.replications,
        seed=request.seed,
    )


@post("/v1/simulate", "analysis")
def simulate(request: requests.SimulateRequest) -> simulation.Simulation:
    """Draw the sampling distribution of the estimator under a population that you describe."""
    return simulation.simulate(
        request.described(),
        sizes=request.sizes or simulation.SIZES,
        replications=request.replications,
        confidence=request.confidence,
        seed=request.seed,
    )


def _read(file: Upload, reading: Reading, lags: int | None = None) -> CsvSample:
    from regline.formats.tables import reader

    try:
        table = reader.read(file.content, reading, file.settings.max_rows)
    except TooManyRows:
        raise too_many_rows(file.settings) from None
    Demand(rows=len(table.x), lags=lags or 0, texts=table.texts()).require_within(file.settings)
    return table


@post("/v1/fit/csv", "files")
def fit_csv(file: CsvFile, query: Annotated[queries.FitCsvQuery, Query()]) -> Fit:
    """Fit a line through two columns of a CSV file, as a spreadsheet or an export saved it."""
    sample = _read(file, query.reading(), query.lags).sample()
    sample.x_name, sample.y_name = query.x_name or sample.x_name, query.y_name or sample.y_name
    return fit_line(sample, query.options(sample))


@post("/v1/sample/csv", "files", response_model=CsvSample)
def sample_csv(file: CsvFile, query: Annotated[queries.SampleCsvQuery, Query()]) -> dict[str, Any]:
    """Read a CSV file into a JSON sample, ready to pipe into another route."""
    return _read(file, query.reading()).fields()


@post("/v1/columns/csv", "files")
def columns_csv(file: CsvFile) -> CsvColumns:
    """List the columns of a CSV file, as the other CSV routes would find them."""
    from regline.formats.tables import reader

    return reader.list_columns(file.content)


def _returns(description: str, schema: dict[str, str], *media_types: str) -> dict[str, Any]:
    content = {media_type: {"schema": schema} for media_type in media_types}
    return {
        "response_model": None,
        "response_class": Response,
        "responses": {200: {"description": description, "content": content}},
    }


@post("/v1/report", "files", **_returns("The report", {"type": "string"}, "text/plain"))
def report(request: requests.FitRequest) -> Reply:
    """Write the whole analysis as plain text, for a terminal."""
    sample = request.sample()
    text = text_report.write(sample, request.options(sample, request.at))
    return Reply("text/plain; charset=utf-8", [text.encode()])


_IMAGE = {"type": "string", "format": "binary"}


@post("/v1/plot", "files", **_returns("The image", _IMAGE, "image/svg+xml", "image/png"))
def plot(request: requests.FitRequest, query: Annotated[queries.PlotQuery, Query()]) -> Reply:
    """Draw the fit, its residuals, their normal Q-Q plot, or each row's influence."""
    from regline.formats import plots

    sample = request.sample()
    image = plots.draw(sample, request.options(sample, request.at), query.kind, query.format)
    return Reply(query.format.media_type, [image])
