"""A request hands its fields on by name, so a renamed parameter would be ignored in silence."""

import inspect

import pytest

from regline import estimation
from regline.api.schemas import files, models, samples
from regline.api.schemas.forecast import ForecastRequest
from regline.api.schemas.simulation import SimulateRequest
from regline.estimation.options import Options
from regline.estimation.resampling.simulation import simulate
from regline.estimation.sample import Sample
from regline.formats.tables.reading import ROLES, Reading

FORMS = {"times", "pairs", "points"}
MEASURES = {"x_transform", "y_transform", "variance_power"}


@pytest.mark.parametrize(
    ("schema", "functions", "by_hand"),
    [
        (samples.GroupsRequest, [Sample, Options, estimation.fit_groups], FORMS),
        (samples.Ar1Request, [Sample, Options], FORMS),
        (samples.DemingRequest, [Sample, Options], FORMS | {"variance_ratio"}),
        (samples.DescribeRequest, [Sample, estimation.describe], FORMS),
        (samples.DiagnoseRequest, [Sample, estimation.diagnose], FORMS),
        (samples.BootstrapRequest, [Sample, estimation.bootstrap], FORMS),
        (ForecastRequest, [Sample, estimation.forecast], FORMS),
        (models.PredictRequest, [estimation.predict], set()),
        (models.CalibrateRequest, [estimation.calibrate], set()),
        (SimulateRequest, [simulate], {"population", "x", "errors"}),
        (files.SampleCsvQuery, [Reading], {*ROLES, "missing", *MEASURES}),
    ],
)
def test_every_field_reaches_a_parameter_with_the_same_default(schema, functions, by_hand):
    defaults = {
        name: parameter.default
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
    }
    for name in schema.model_fields.keys() - by_hand:
        field = schema.model_fields[name]
        assert name in defaults
        assert field.is_required() or field.default in (None, defaults[name]), name
