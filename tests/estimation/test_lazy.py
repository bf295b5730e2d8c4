"""Lazy columns against numpy's arrays, and lean samples against ordinary ones."""

import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regline import estimation
from regline.estimation import Labels, Options, Refusal, Sample
from regline.estimation.core import lazy
from regline.estimation.core.lazy import Lazy
from regline.estimation.resampling.population import Population
from regline.estimation.resampling.simulation import simulate
from regline.formats import plots, report
from regline.formats.images import ImageFormat, PlotKind
from regline.formats.json.encoding import encode
from tests.oracles import close, exact_fit, flat, hard_samples

BRIEF = Options(per_row=False)


def shorten(patch):
    """Makes a few rows a long column of several blocks."""
    for name, rows in (("LONG", 9), ("CACHE_CELLS", 7), ("ROOMY", 0)):
        patch.setattr(lazy, name, rows)


@pytest.fixture
def short(monkeypatch):
    shorten(monkeypatch)


def written_to(values, place, value):
    values = values * 1
    before = values + 1
    values[place] = value
    return before * values


STEPS = {
    "arithmetic": lambda v, _: np.sqrt(abs(v - 3) * v**2) + (v > 0),
    "where": lambda v, _: np.where(v < 0, 5.0, v),
    "a slice": lambda v, _: v[3:] - v[:-3],
    "marked rows": lambda v, _: v[v > -1],
    "given rows": lambda v, rows: (v * 2)[rows],
    "the rows before": lambda v, _: lazy.previous(v),
    "the rows before given ones": lambda v, rows: lazy.previous(v)[rows],
    "a row written to": lambda v, _: written_to(v, 8, 2.5),
    "rows written to, then taken": lambda v, rows: written_to(v, rows[:2], 2.5)[rows],
    "marked rows written to": lambda v, _: written_to(v, np.asarray(v) > 0, 0),
    "sorting": lambda v, _: np.sort(v) + v[np.argsort(v)],
    "ranks": lambda v, _: lazy.inverse(np.argsort(v, kind="stable")),
    "searches": lambda v, _: [v[-1], v.min(), v.max(), np.count_nonzero(v > 0), (v > -9).all()],
    "a function that is not known": lambda v, _: np.cumsum(v),
}


@pytest.mark.parametrize("step", STEPS)
@settings(max_examples=15)
@given(st.integers(10, 40), st.integers(0, 2**32))
def test_a_lazy_column_gives_what_its_array_would(step, n, seed):
    rng = np.random.default_rng(seed)
    values, rows = rng.normal(size=n).round(1), rng.integers(n, size=rng.integers(2, 30))
    expected, original = STEPS[step](values, rows), values.copy()
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch)
        assert isinstance(lazy.long(values), Lazy)
        np.testing.assert_array_equal(np.asarray(STEPS[step](lazy.long(values), rows)), expected)
    np.testing.assert_array_equal(values, original)


@pytest.mark.parametrize("common", [0.0, -0.0, np.nan, np.inf, 0.3])
@pytest.mark.parametrize("share", [0, 0.02, 0.6, 1])
def test_sorting_by_ranges_gives_numpys_order(short, common, share):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(1500) < share, common, rng.normal(size=1500).round(2))
    order = np.argsort(lazy.long(values), kind="stable")
    np.testing.assert_array_equal(order, np.argsort(values, kind="stable"))
    np.testing.assert_array_equal(values[np.argsort(lazy.long(values))], np.sort(values))


@pytest.mark.parametrize("kind", hard_samples(0))
def test_a_lean_fit_keeps_its_digits(short, kind):
    x, y = hard_samples(1)[kind]
    exact, result = exact_fit(x, y), estimation.fit(Sample(x, y, lean=True), Options(ordered=False))
    assert result.coefficients.slope.estimate == close(exact["slope"], 1e-15)
    assert result.coefficients.intercept.estimate == close(exact["intercept"], 1e-15)
    assert result.coefficients.slope.std_error == close(exact["slope_std_error"], 1e-13)
    assert result.decomposition.ssr == close(exact["ssr"], 1e-14)
    assert type(result.residuals) is type(result.predicted) is np.ndarray


def samples(n):
    """One for each of the ways through the kernel."""
    rng, rows = np.random.default_rng(0), np.arange(n)
    x, y, w = rng.uniform(1, 9, (3, n))

    def but(values, *changes):
        values = values.copy()
        for row, value in changes:
            values[row] = value
        return values

    gap = {"drop_missing": True}
    return {
        "plain": (x, y, {}),
        "ties": (x.round(), y, {}),
        "weights": (x, y, {"weights": but(w, (3, 0))}),
        "a missing value": (but(x, (5, np.nan)), y, gap),
        "logs": (but(x, (5, np.nan)), y, {"y_transform": "log", "variance_power": 1.5, **gap}),
        "tied times": (x.round(1), y + np.sin(x), {"time_unit": "day"}),
        "a series": (rows * 1.0, y + 9 * np.sin(rows * 20 / n), {}),
        "a far x": (but(x, (7, 3e3)), y, {}),
        "two heavy rows": (x, y, {"weights": but(w, (1, 1e5), (8, 1e5))}),
        "a pivotal row": (but(0 * x, (2, 1)), y, {}),
        "a huge y": (x, but(y, (9, 1e12)), {}),
        "outliers": (x, but(y, (4, 90), (11, 95)), {}),
        "scatter that grows": (but(x, (4, 90), (6, 95)), but(x * y, (4, 900), (6, 50)), {}),
        "many strays": (x, np.where(w < 4.5, y, 5), {}),
        "a perfect line": (x.round(), 2 * x.round(), {}),
        "clusters": (x, y, {"clusters": Labels.of((rows % 19).tolist())}),
        "a far cluster": (but(x, (7, 3e3)), y, {"clusters": Labels.of((rows % 19).tolist())}),
    }


def halves(sample):
    return Labels(np.arange(len(sample.x)) // 5 % 2, ["a", "b"])


METHODS = {
    "fit": lambda s, options: estimation.fit(s, options),
    "origin": lambda s, options: estimation.fit(s, Options(False, per_row=options.per_row)),
    "newey_west": lambda s, _: estimation.fit(s, Options(True, "newey_west", 40, per_row=False)),
    "groups": lambda s, options: estimation.fit_groups(s, halves(s), options),
    "ar1": lambda s, options: estimation.fit_ar1(s, options),
    "describe": lambda s, _: estimation.describe(s),
    "diagnose": lambda s, options: estimation.diagnose(s, per_row=options.per_row),
    "bootstrap": lambda s, _: estimation.bootstrap(s, replications=3, seed=1),
}


def answer(method, x, y, more, **lean):
    try:
        found = flat(json.loads(encode(METHODS[method](Sample(x, y, **more, **lean), Options()))))
    except Refusal as refusal:
        return {"refused": refusal.code}
    # Two are what rounding leaves, and one is the same polynomial about any centre.
    skipped = ("_low", "/identities", "/adjustment")
    return {k: v for k, v in found.items() if not any(part in k for part in skipped)}


def alike(expected):
    return {
        path: pytest.approx(value, rel=1e-9, abs=1e-12) if type(value) is float else value
        for path, value in expected.items()
    }


@pytest.mark.parametrize("kind", samples(20))
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("lean", [True, False])
def test_a_long_sample_gets_the_answer_of_a_short_one(monkeypatch, method, kind, lean):
    sample = samples(60)[kind]
    monkeypatch.setattr("regline.estimation.resampling.bootstrap.chunks", lambda _, r: [1] * r)
    expected = answer(method, *sample)
    shorten(monkeypatch)
    assert answer(method, *sample, lean=lean) == alike(expected)


@pytest.mark.parametrize("kind", ["weights", "a pivotal row"])
def test_resamples_are_alike_one_at_a_time_and_side_by_side(monkeypatch, kind):
    x, y, more = samples(61 if kind == "weights" else 60)[kind]  # an even count shares no bits
    together = answer("bootstrap", x, y, more)
    shorten(monkeypatch)
    assert answer("bootstrap", x, y, more, lean=True) == alike(together)


@pytest.mark.parametrize("kind", PlotKind)
def test_a_lean_sample_is_drawn_alike(monkeypatch, kind):
    x, y, _ = samples(3000)["outliers"]
    expected = plots.draw(Sample(x, y), BRIEF, kind, ImageFormat.PNG, 400)
    monkeypatch.setattr(lazy, "LONG", 2900)
    monkeypatch.setattr(lazy, "CACHE_CELLS", 512)
    assert plots.draw(Sample(x, y, lean=True), BRIEF, kind, ImageFormat.PNG, 400) == expected


@pytest.mark.parametrize(
    "population",
    [Population(), Population(autocorrelation=0.9, heteroskedastic=True, x_distribution="uniform")],
)
def test_a_long_simulated_sample_is_the_same_each_time_it_is_read(monkeypatch, population):
    expected = population.draw(np.random.default_rng(1), 50, 1)
    shorten(monkeypatch)
    for ours, theirs in zip(
        population.draw(np.random.default_rng(1), 50, 1), expected, strict=True
    ):
        assert isinstance(ours, Lazy)
        np.testing.assert_allclose(ours, theirs, atol=1e-14)
        np.testing.assert_allclose(ours[np.array([40, 3])], theirs[[40, 3]], atol=1e-14)


ROWS = 60_000


def peak_bytes_a_row(monkeypatch, work):
    for name, rows in (("LONG", 1500), ("CACHE_CELLS", 512), ("ROOMY", 0)):
        monkeypatch.setattr(lazy, name, rows)
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / ROWS
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["plain", "logs", "tied times", "a far x", "a huge y"])
@pytest.mark.parametrize("method", ["fit", "newey_west", "describe", "bootstrap"])
def test_a_lean_sample_takes_under_four_columns(monkeypatch, method, kind):
    x, y, more = samples(ROWS)[kind]

    def work():
        return METHODS[method](Sample(x, y, **more, lean=True), BRIEF)

    assert peak_bytes_a_row(monkeypatch, work) < 32


def test_a_long_simulated_sample_takes_under_two_columns(monkeypatch):
    def work():
        return simulate(Population(), sizes=[ROWS], replications=2)

    assert peak_bytes_a_row(monkeypatch, work) < 16


def test_a_report_warns_of_values_that_it_does_not_show_and_checks_them_all():
    sample, at = Sample([1, 2, 3, 5], [2, 3, 7, 8]), np.full(ROWS, 2.0)
    at[60] = 500
    text = report.write(sample, Options(at=at))
    assert "59950 more" in text
    assert "Rows: 60." in " ".join(text.split())
    at[-1] = 1e99
    with pytest.raises(Refusal, match="Row 59999 of at"):
        report.write(sample, Options(at=at))
