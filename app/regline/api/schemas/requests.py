"""The one definition of each request, and of the work that it asks for."""

import json
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from regline.api.schemas import fields
from regline.api.schemas.fields import FromText
from regline.estimation.core.covariance import Covariance
from regline.estimation.core.inference import Options
from regline.estimation.errors import Location
from regline.estimation.methods.fit import default_covariance
from regline.estimation.records import Choice, Record
from regline.estimation.resampling import bootstrap, simulation
from regline.estimation.resampling.population import ErrorDistribution, Population, XDistribution
from regline.estimation.sample import Labels, Sample
from regline.serving.limits import Demand

_EXAMPLE: dict[str, Any] = {"x": [1, 2, 3, 4, 5, 6], "y": [2.1, 3.9, 6.2, 7.8, 10.1, 12.3]}
_EXAMPLE_MODEL = json.loads(
    """{"version": 1, "pivot": 3.5, "pivot_low": 0, "level": 7.07, "level_low": 0, "slope": 2.03,
    "slope_low": 0, "waist": 0, "waist_std_error": 0.08, "slope_std_error": 0.05,
    "ser": 0.2, "df": 4, "confidence": 0.95, "weighted": false, "x_min": 1, "x_max": 6}"""
)


def _example(**example: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [example]})


def _invalid(message: str, field: str = "") -> PydanticCustomError:
    return PydanticCustomError("invalid", message, {"field": field})


class Missing(Choice):
    """`error` refuses a missing value by position; `drop` leaves its row out."""

    ERROR = "error"
    DROP = "drop"


class Request(BaseModel):
    model_config = Record.__pydantic_config__

    def demand(self) -> Demand:
        return Demand()

    def locate(self, place: Location) -> Location:
        """Where, in this request, stands what the estimation layer calls `place`."""
        return place


class _Names(Request):
    x_name: str = "x"
    """What to call x in the equation, the report and plots."""
    y_name: str = "y"
    """What to call y in the equation, the report and plots."""

    def demand(self) -> Demand:
        return Demand(texts={"x_name": [self.x_name], "y_name": [self.y_name]})


class WithMissing(Request):
    missing: Annotated[Missing, FromText] = Missing.ERROR
    """What to do with a missing x, y or weight. Per-row outputs are null for a dropped row."""


class _WithIntercept(Request):
    intercept: bool = Options.intercept
    """False fits through the origin, with uncentred sums of squares."""


class _WithConfidence(Request):
    confidence: fields.Confidence = Options.confidence
    """The level of the intervals, such as 0.95."""


class _WithPerRow(Request):
    per_row: bool = Options.per_row
    """False makes the lists that have one item a row null."""


class _WithAt(Request):
    at: fields.Numbers | None = None
    """New values of x. They fill `prediction`, as /v1/predict would."""


class _Random(Request):
    seed: fields.Seed | None = None
    """The same seed gives the same answer. Without one, a seed is drawn and returned."""


class _Rows(WithMissing, _Names):
    model_config = _example(**_EXAMPLE)

    x: fields.Column | None = None
    """The regressor. Send `x` with `y`, or `pairs`, or `points`."""
    y: fields.Column | None = None
    """The response, one for each x."""
    pairs: fields.Pairs | None = None
    """The rows as [[x, y], …]."""
    points: fields.Points | None = None
    """The rows as [{"x": …, "y": …}, …]."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        x, y = self.x is not None, self.y is not None
        if (x or y) + (self.pairs is not None) + (self.points is not None) != 1:
            raise _invalid("Send the data in exactly one form: x with y, or pairs, or points")
        if x != y:
            raise _invalid("Send x and y together", "y" if x else "x")
        return self

    def columns(self) -> Any:
        rows = self.points if self.pairs is None else self.pairs
        return (self.x, self.y) if rows is None else np.ascontiguousarray(rows.T)

    def sample(self, **columns: Any) -> Sample:
        return Sample(
            *self.columns(),
            drop_missing=self.missing is Missing.DROP,
            x_name=self.x_name,
            y_name=self.y_name,
            **columns,
        )

    def demand(self) -> Demand:
        demand = super().demand()
        demand.rows = next(len(f) for f in (self.x, self.pairs, self.points) if f is not None)
        return demand

    def locate(self, place: Location) -> Location:
        if self.x is not None or place[0] not in ("x", "y"):
            return place
        axis, row = place
        return ("points", row, axis) if self.pairs is None else ("pairs", row, int(axis == "y"))


class _WeightedRows(_Rows):
    weights: fields.Column | None = None
    """Inverse-variance weights, one a row, none negative. A row of weight 0 is in no statistic,
    and still gets a predicted value and a residual."""

    def sample(self, **columns: Any) -> Sample:
        return super().sample(weights=self.weights, **columns)


class FitOptions(_WithPerRow, _WithConfidence, _WithIntercept):
    covariance: Annotated[Covariance, FromText] | None = None
    """The covariance estimator. Without it: `cluster` where clusters are sent, otherwise `hc3`."""
    lags: fields.Count | None = None
    """For `newey_west`: 0 ≤ lags < n, with rows in time order. Without it, ⌊4·(n/100)^(2/9)⌋."""

    def options(self, sample: Sample, at: Any = None) -> Options:
        covariance = self.covariance or default_covariance(sample)
        return Options(self.intercept, covariance, self.lags, self.confidence, self.per_row, at)


class FitRequest(_WithAt, FitOptions, _WeightedRows):
    """A sample, and how to fit it."""

    clusters: fields.LabelColumn | None = None
    """One label a row. Errors may be correlated among rows that share a label (CR1)."""

    def sample(self, **columns: Any) -> Sample:
        return super().sample(clusters=self.clusters, **columns)

    def demand(self) -> Demand:
        demand = super().demand()
        demand.lags = self.lags or 0
        if self.at is not None:
            demand.predictions = len(self.at)
        if self.clusters is not None:
            demand.texts["clusters"] = self.clusters.keys
        return demand


class GroupsRequest(FitRequest):
    """A sample with a label on each row, and how to fit each group."""

    model_config = _example(**_EXAMPLE, groups=["a", "b", "a", "b", "a", "b"])

    groups: fields.LabelColumn
    """One label a row. Rows that share a label get a line of their own."""

    def demand(self) -> Demand:
        demand, groups = super().demand(), self.groups
        demand.texts["groups"] = groups.keys
        demand.groups = len(groups.keys)
        demand.group_sizes = _distinct_sizes(groups)
        demand.predictions *= demand.groups
        return demand


def _distinct_sizes(groups: Labels) -> int:
    return len(np.unique(np.bincount(groups.codes)))


class Ar1Request(_WithPerRow, _WithConfidence, _WithIntercept, _Rows):
    """A time series in order, with no row missing."""

    def demand(self) -> Demand:
        demand = super().demand()
        demand.passes = 10
        return demand


class MomentsRequest(_WithAt, _WithConfidence, _WithIntercept, _Names):
    """The moments of the parts of a sample."""

    model_config = _example(
        partitions=[{"n": 10, "mean_x": 1, "mean_y": 2, "sxx": 4, "sxy": 7, "syy": 16}]
    )

    partitions: fields.Partitions
    """Any split of the rows, in any order."""
    x_offset: float = 0.0
    """What the query subtracted from x."""
    y_offset: float = 0.0
    """What the query subtracted from y."""

    def demand(self) -> Demand:
        demand = super().demand()
        demand.predictions = 0 if self.at is None else len(self.at)
        return demand


class DescribeRequest(_Rows):
    """An unweighted sample to summarise."""

    probabilities: (
        Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(max_length=1001, fail_fast=True)]
        | None
    ) = None
    """Where to take quantiles. Without it: 0.1, 0.25, 0.4, 0.5, 0.6, 0.75 and 0.9."""


class DiagnoseRequest(_WithPerRow, _WithIntercept, _WeightedRows):
    """A sample whose fit is to be checked."""

    ordered: bool = False
    """Whether the rows are in time order. Only then is serial correlation tested."""

    def demand(self) -> Demand:
        demand = super().demand()
        demand.passes = 3
        return demand


class BootstrapRequest(_Random, _WithConfidence, _WithIntercept, _WeightedRows):
    """A sample to resample."""

    replications: fields.Size = bootstrap.REPLICATIONS
    """How many resamples to draw."""

    def demand(self) -> Demand:
        demand = super().demand()
        demand.replications = self.replications
        return demand


class _FromModel(Request):
    model: fields.StoredModel
    """The `model` of a fit, unchanged."""
    weights: fields.Numbers | None = None
    """The weight of each new observation; a mean of m readings has m. Without them it is 1, but
    a weighted model then gives no interval for a new observation."""
    confidence: fields.Confidence | None = None
    """The level of the intervals. Without it, the model's."""


class PredictRequest(_FromModel):
    """A model, and where to evaluate it."""

    model_config = _example(model=_EXAMPLE_MODEL, x=[2.5, 8], changes=[-2])

    x: fields.Numbers | None = None
    """New values of x."""
    changes: fields.Numbers | None = None
    """Changes in x whose effects are wanted."""

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.x is None and self.changes is None:
            raise _invalid("Send x, changes, or both", "x")
        return self

    def demand(self) -> Demand:
        return Demand(predictions=sum(len(v) for v in (self.x, self.changes) if v is not None))


class CalibrateRequest(_FromModel):
    """A model, and observed values of y."""

    model_config = _example(model=_EXAMPLE_MODEL, y=[5])

    y: fields.Numbers
    """The values whose x is wanted."""

    def demand(self) -> Demand:
        return Demand(predictions=len(self.y))


class TrueLine(Request):
    """The population's line."""

    intercept: fields.Moderate = Population.intercept
    """The true intercept."""
    slope: fields.Moderate = Population.slope
    """The true slope."""


class XPopulation(Request):
    """The distribution of x."""

    distribution: Annotated[XDistribution, FromText] = Population.x_distribution
    """Its shape."""
    mean: fields.Moderate = Population.x_mean
    """Its mean. A lognormal's is at least a hundredth of `std`."""
    std: fields.Scale = Population.x_std
    """Its standard deviation."""

    @model_validator(mode="after")
    def _can_exist(self) -> Self:
        if self.distribution is XDistribution.LOGNORMAL and self.mean < self.std / 100:
            raise _invalid("A lognormal needs a positive mean of at least std / 100", "mean")
        if abs(self.mean) > self.std * 1e30:
            raise _invalid("The mean can be at most 1e30 times std", "mean")
        return self


class ErrorPopulation(Request):
    """The distribution of the errors, whose mean is 0."""

    distribution: Annotated[ErrorDistribution, FromText] = Population.error_distribution
    """Its shape."""
    df: Annotated[float, Field(gt=2)] | None = None
    """For `student_t`: the degrees of freedom, above 2 so that a variance exists. Without it, 5."""
    std: fields.Scale = Population.error_std
    """Its standard deviation."""
    heteroskedastic: bool = Population.heteroskedastic
    """True makes the standard deviation proportional to |x − mean|; Var(u) stays the same."""
    correlation_with_x: fields.Correlation = Population.correlation_with_x
    """Corr(x, u). Other than 0, it breaks the assumption of a zero conditional mean."""
    autocorrelation: fields.Correlation = Population.autocorrelation
    """The AR(1) coefficient of both x and the errors. Other than 0, it breaks independence."""

    @model_validator(mode="after")
    def _df_has_an_effect(self) -> Self:
        if self.df is not None and self.distribution is not ErrorDistribution.STUDENT_T:
            raise _invalid("df has an effect only with the distribution student_t", "df")
        return self


class SimulateRequest(_Random, _WithConfidence):
    """A population, and how many samples to draw from it."""

    model_config = _example(errors={"heteroskedastic": True}, sizes=[25, 100], seed=1)

    population: TrueLine | None = None
    """The true line. Without it, y = x + u."""
    x: XPopulation | None = None
    """The distribution of x. Without it, normal with mean 1 and standard deviation 1."""
    errors: ErrorPopulation | None = None
    """The distribution of the errors. Without it, standard normal."""
    sizes: (
        Annotated[list[fields.Size], Field(min_length=1, max_length=20, fail_fast=True)] | None
    ) = None
    """The sample sizes to simulate. Without it: 25, 100 and 400."""
    replications: fields.Size = simulation.REPLICATIONS
    """How many samples to draw at each size."""

    def described(self) -> Population:
        line, x = self.population or TrueLine(), self.x or XPopulation()
        errors = self.errors or ErrorPopulation()
        return Population(
            intercept=line.intercept,
            slope=line.slope,
            x_distribution=x.distribution,
            x_mean=x.mean,
            x_std=x.std,
            error_distribution=errors.distribution,
            error_df=errors.df or Population.error_df,
            error_std=errors.std,
            heteroskedastic=errors.heteroskedastic,
            correlation_with_x=errors.correlation_with_x,
            autocorrelation=errors.autocorrelation,
        )

    def demand(self) -> Demand:
        rows = sum(self.sizes or simulation.SIZES)
        return Demand(rows=rows, replications=self.replications, passes=len(simulation.COVARIANCES))
