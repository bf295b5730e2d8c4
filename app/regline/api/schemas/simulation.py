"""The request that describes a population."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from regline.api.schemas import fields, lists
from regline.api.schemas.fields import FromText
from regline.estimation.inputs import LARGEST, SMALLEST
from regline.estimation.resampling import simulation
from regline.estimation.resampling.population import ErrorDistribution, Population, XDistribution
from regline.serving.limits import Size
from regline.serving.validation import Request, broken_rule, example

_Correlation = Annotated[float, Field(gt=-1, lt=1)]
_Moderate = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
_Scale = Annotated[float, Field(ge=SMALLEST, le=LARGEST)]
_Sizes = Annotated[
    list[fields.AtLeastTwo], Field(min_length=1, max_length=20, fail_fast=True), lists.first(21)
]
_PASSES = 5


class TrueLine(Request):
    """The population's line."""

    intercept: _Moderate = Population.intercept
    """The true intercept."""
    slope: _Moderate = Population.slope
    """The true slope."""


class XPopulation(Request):
    """The distribution of x."""

    distribution: Annotated[XDistribution, FromText] = Population.x_distribution
    """Its shape."""
    mean: _Moderate = Population.x_mean
    """Its mean. A lognormal's is at least a hundredth of `std`."""
    std: _Scale = Population.x_std
    """Its standard deviation."""

    @model_validator(mode="after")
    def _can_exist(self) -> Self:
        if self.distribution is XDistribution.LOGNORMAL and self.mean < self.std / 100:
            raise broken_rule("A lognormal needs a positive mean of at least std / 100", "mean")
        if abs(self.mean) > self.std * 1e30:
            raise broken_rule("The mean can be at most 1e30 times std", "mean")
        return self


class ErrorPopulation(Request):
    """The distribution of the errors, whose mean is 0."""

    distribution: Annotated[ErrorDistribution, FromText] = Population.error_distribution
    """Its shape."""
    df: Annotated[float, Field(gt=2)] | None = None
    """For `student_t`: the degrees of freedom, above 2 so that a variance exists. Without it, 5."""
    std: _Scale = Population.error_std
    """Its standard deviation."""
    heteroskedastic: bool = Population.heteroskedastic
    """True makes the standard deviation proportional to |x − mean|; Var(u) stays the same."""
    correlation_with_x: _Correlation = Population.correlation_with_x
    """Corr(x, u). Other than 0, it breaks the assumption of a zero conditional mean."""
    autocorrelation: _Correlation = Population.autocorrelation
    """The AR(1) coefficient of both x and the errors. Other than 0, it breaks independence."""

    @model_validator(mode="after")
    def _df_has_an_effect(self) -> Self:
        if self.df is not None and self.distribution is not ErrorDistribution.STUDENT_T:
            raise broken_rule("df has an effect only with the distribution student_t", "df")
        return self


class SimulateRequest(Request):
    """A population, and how many samples to draw from it."""

    model_config = example(errors={"heteroskedastic": True}, sizes=[25, 100], seed=1)

    population: TrueLine | None = None
    """The true line. Without it, y = x + u."""
    x: XPopulation | None = None
    """The distribution of x. Without it, normal with mean 1 and standard deviation 1."""
    errors: ErrorPopulation | None = None
    """The distribution of the errors. Without it, standard normal."""
    sizes: _Sizes | None = None
    """The sample sizes to simulate. Without it: 25, 100 and 400."""
    replications: fields.AtLeastTwo = simulation.REPLICATIONS
    """How many samples to draw at each size."""
    confidence: fields.Confidence
    seed: fields.Seed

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

    def size(self) -> Size:
        rows = sum(self.sizes or simulation.SIZES)
        return Size(rows, replications=self.replications, passes=_PASSES)
