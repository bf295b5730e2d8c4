"""The request for a forecast."""

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from regline.api.schemas import fields
from regline.api.schemas.lists import total_length
from regline.api.schemas.samples import Rows
from regline.serving.limits import Size
from regline.serving.validation import example

_PREDICTIONS_IN_A_REACH = 3


class ForecastRequest(Rows):
    """Readings in any order and at any spacing, and what to ask of their future."""

    model_config = example(
        x=[1, 2, 3, 4, 5, 6], y=[61.2, 62.9, 65.4, 66.1, 68.8, 70.3], at=[7], at_y=[90]
    )

    x_transform: SkipJsonSchema[fields.XTransform]  # not offered: a forecast refuses it
    groups: fields.LabelColumn | None = None
    """One label a row. Rows that share a label are a series of their own."""
    period: float | None = Field(None, gt=0)
    """The length of a cycle, in x's unit or `time_unit`: 1 for a daily cycle in days."""
    confidence: fields.Confidence
    at: fields.Numbers | None = None
    """Where to forecast: values of x from the last reading on."""
    at_times: fields.Times | None = None
    """In place of `at`, where x is a time: RFC 3339 times or plain dates."""
    at_y: fields.Numbers | None = None
    """Values of y. They fill `reaches`: when does the series get there?"""

    def size(self) -> Size:
        size = super().size()
        size.predictions = total_length(self.at, self.at_times)
        size.predictions += _PREDICTIONS_IN_A_REACH * total_length(self.at_y)
        return size
