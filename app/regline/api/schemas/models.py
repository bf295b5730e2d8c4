"""The requests that carry a stored model."""

from typing import Annotated, Self

from pydantic import WrapValidator, model_validator

from regline.api.schemas import fields
from regline.api.schemas.lists import total_length
from regline.estimation.model import Model
from regline.serving.limits import Size
from regline.serving.validation import Request, broken_rule, example

_EXAMPLE = {
    "version": 1, "pivot": 3.5, "pivot_low": 0, "level": 7.07, "level_low": 0, "slope": 2.03,
    "slope_low": 0, "waist": 0, "waist_std_error": 0.08, "slope_std_error": 0.05, "ser": 0.2,
    "df": 4, "confidence": 0.95, "weighted": False, "x_min": 1, "x_max": 6,
}  # fmt: skip


class _FromModel(Request):
    model: Annotated[Model, WrapValidator(lambda stored, _: Model.from_dict(stored))]
    """The `model` of a fit, unchanged."""
    weights: fields.Numbers | None = None
    """The weight of each new observation; a mean of m readings has m. Without them it is 1, but
    a weighted model then gives no interval for a new observation. Under a `variance_power`, they
    multiply the weight that x gives."""
    confidence: fields.Share | None = None
    """The level of the intervals. Without it, the model's."""


class PredictRequest(_FromModel):
    """A model, and where to evaluate it."""

    model_config = example(model=_EXAMPLE, x=[2.5, 8], changes=[-2])

    x: fields.Numbers | None = None
    """New values of x."""
    times: fields.Times | None = None
    """In place of `x`, for a model whose x is a time: RFC 3339 times or plain dates."""
    changes: fields.Numbers | None = None
    """Changes in x whose effects are wanted. Under a log of x, changes in the log."""

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.x is None and self.times is None and self.changes is None:
            raise broken_rule("Send x or times, or changes, or both", "x")
        return self

    def size(self) -> Size:
        return Size(predictions=total_length(self.x, self.times, self.changes))


class CalibrateRequest(_FromModel):
    """A model, and observed values of y."""

    model_config = example(model=_EXAMPLE, y=[5])

    y: fields.Numbers
    """The values whose x is wanted."""

    def size(self) -> Size:
        return Size(predictions=len(self.y), times=len(self.y) if self.model.time_unit else 0)
