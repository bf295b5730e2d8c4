"""The library, as a user of pandas or polars meets it."""

import dataclasses
import json
import pickle
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regline import estimation
from regline.estimation import Model, Options, Refusal, Sample, fit, fit_groups, forecast, predict
from regline.estimation.records import Record
from tests.oracles import DATA, close

TIMES = pd.Series(pd.date_range("2026-03-27", periods=12, tz="Europe/Berlin"))
IN_UTC = TIMES.dt.tz_convert(None).to_numpy()
Y = [1, 3, 2, 5, 6, 5.5, 8, 9.5, 9, 12, 11, 14]
HOSTS = ["a", "b"] * 6


@pytest.mark.parametrize(
    "times",
    [
        TIMES,
        pd.DatetimeIndex(TIMES),
        TIMES.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(TIMES),
        list(TIMES.dt.to_pydatetime()),
    ],
    ids=type,
)
def test_times_with_a_zone_are_taken_wherever_numbers_are(times):
    result, expected = fit(Sample(times, Y), Options(at=times)), fit(Sample(IN_UTC, Y))
    assert result.model == expected.model
    for found in (
        result.prediction,
        predict(result.model, times),
        predict(result.model, times=times),
    ):
        assert list(found.predicted) == close(list(expected.predicted), 1e-12)


def test_dates_and_texts_are_times_too():
    model = fit(Sample([time.date() for time in TIMES], Y)).model
    assert model == fit(Sample(pl.Series([time.date() for time in TIMES]), Y)).model
    at = (
        predict(model, times=["2026-04-01T02:00+02:00"]),
        predict(model, [datetime(2026, 4, 1, tzinfo=UTC)]),
    )
    assert at[0].predicted == at[1].predicted


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([1, None, 0, 1, 0], dtype="Int64"),
        pd.Series([True, None, False, True, False], dtype="boolean"),
        pd.Series([1, None, 0, 1, 0], dtype="float64[pyarrow]"),
        pl.Series([True, None, False, True, False]),
        pl.Series([1, None, 0, 1, 0]),
    ],
    ids=lambda y: str(y.dtype),
)
def test_each_kind_of_null_is_a_missing_value(y):
    result = fit(Sample(range(5), y, missing="drop"))
    assert result.model == fit(Sample([0, 2, 3, 4], [1, 0, 1, 0])).model
    with pytest.raises(Refusal, match="Row 1"):
        fit(Sample(range(5), y))


@pytest.mark.parametrize(
    "column",
    [
        list,
        pd.Series,
        pl.Series,
        lambda v: pd.Series(v, dtype="category"),
        lambda v: pd.Series(v, dtype="string"),
    ],
)
def test_a_plain_column_serves_as_labels(column):
    labels, sample = column([*HOSTS[:-1], None]), Sample(TIMES, Y, missing="drop")
    result = fit_groups(sample, labels)
    assert [(group.key, group.fit.n) for group in result.groups] == [("a", 6), ("b", 5)]
    assert np.isnan(result.predicted[-1])
    assert [series.n for series in forecast(sample, labels).series] == [6, 5]
    assert fit(Sample(TIMES, Y, clusters=labels, missing="drop")).inference.part_count == 2
    assert fit(sample).n == 12
    with pytest.raises(Refusal, match="Row 11 of groups"):
        fit_groups(Sample(TIMES, Y), labels)


def scalars(value):
    if isinstance(value, Record):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, list):
        for item in value:
            yield from scalars(item)
    elif not isinstance(value, np.ndarray):
        yield value


@pytest.mark.parametrize(
    ("path", "fields", "call"),
    [
        ("fit", {"at": [1], "at_y": [20]}, lambda s: fit(s, Options(at=[1], at_y=[20]))),
        (
            "fit/groups",
            {"groups": HOSTS, "reference": "a"},
            lambda s: fit_groups(s, HOSTS, reference="a"),
        ),
        ("fit/ar1", {}, estimation.fit_ar1),
        ("fit/deming", {}, estimation.fit_deming),
        ("forecast", {"at_y": [20, 0]}, lambda s: forecast(s, at_y=[20, 0])),
        ("describe", {}, estimation.describe),
        ("diagnose", {}, estimation.diagnose),
        ("bootstrap", {"seed": 1}, lambda s: estimation.bootstrap(s, seed=1)),
    ],
)
def test_a_result_is_the_services_reply_in_plain_python(post, path, fields, call):
    result = call(Sample(TIMES, Y))
    body = {"times": [time.isoformat() for time in TIMES], "y": Y}
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == post(
        f"/v1/{path}", body | fields
    )
    assert not [value for value in scalars(result) if isinstance(value, np.generic)]


def test_a_model_of_any_version_is_opened():
    for name in ("model_v2.json", "model_v3.json"):
        for frozen in json.loads((DATA / name).read_text()):
            asked = dict(frozen["request"])
            model = Model.from_dict(asked.pop("model"))
            assert Model.from_dict(model.to_dict()).to_dict() == model.to_dict()
            found = predict(model, **asked).to_dict()
            for field, expected in frozen["answer"].items():
                assert found[field] == close(expected, 1e-12)
    assert Model.from_dict(json.loads((DATA / "model_v1.json").read_text())).version == 3


def test_many_groups_print_in_a_few_lines():
    x, y = np.random.default_rng(0).normal(size=(2, 3000))
    lines = repr(fit_groups(Sample(x, y), np.arange(3000) // 10)).splitlines()
    assert (len(lines), lines[0], lines[-1][:12]) == (13, "300 groups", "common slope")


def test_numpys_scalars_are_taken_as_pythons():
    listed = Sample([*IN_UTC.astype("M8[us]"), None], [*Y, 1], missing="drop")
    assert fit(listed).model == fit(Sample(TIMES, Y)).model
    assert not fit(listed, Options(ordered=np.False_)).inference.ordered
    lagged = fit(listed, Options(covariance="newey_west", lags=np.int64(1)))
    assert json.loads(json.dumps(lagged.to_dict()))["inference"]["lags"] == 1
    assert fit_groups(Sample(TIMES, Y), np.arange(12) % 2, reference=1).groups[0].slope_difference


def test_a_refusal_can_cross_between_processes():
    with pytest.raises(Refusal) as refused:
        fit(Sample([1, 2, None], [1, 2, 3]))
    assert vars(pickle.loads(pickle.dumps(refused.value))) == vars(refused.value)
