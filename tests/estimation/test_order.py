"""What makes rows a series where the caller does not say, and what does not."""

import numpy as np
import pytest
from scipy.signal import lfilter

from regline.estimation import Labels, Options, Sample, bootstrap, diagnose, fit, fit_groups
from tests.oracles import CALIFORNIA, close


def drift(rng, n=100, rho=0.8):
    return lfilter([1], [1, -rho], rng.normal(size=n))


def by(key, *columns):
    return [column[np.argsort(key, kind="stable")] for column in columns]


def sorted_curve(rng, curve):
    x = np.sort(rng.lognormal(0, 1.5, 200))
    return x, curve(x) + rng.normal(size=200)


def sorted_funnel(rng):
    x = np.sort(rng.lognormal(0, 1.5, 200))
    return x, x * rng.normal(size=200)


def sorted_by_y(rng):
    x = rng.normal(size=100)
    y = x + rng.normal(size=100)
    return by(y, x, y)


def sorted_by_both(rng):
    x, y = rng.integers(0, 6, 120), rng.normal(size=120)
    return x[np.lexsort((y, x))], y[np.lexsort((y, x))]


SWAPPED = np.array([1, 0, *range(2, 100)])
DESIGNS = {
    "one series on another": (0.9, 1, lambda rng: (drift(rng), drift(rng))),
    "two rows a year": (0.9, 1, lambda rng: (np.arange(100) // 2, drift(rng))),
    "before and after": (0.9, 1, lambda rng: (np.arange(100) // 50, drift(rng))),
    "two rows swapped, no drift": (1, 1, lambda rng: (SWAPPED, drift(rng, rho=0))),
    "months, no drift": (1, 1, lambda rng: (np.cumsum([31, 28, 31, 30] * 5), drift(rng, 20, 0))),
    "weekdays, no drift": (1, 1, lambda rng: (np.cumsum([3, 1, 1, 1, 1] * 3), drift(rng, 15, 0))),
    "a jittery clock": (
        0.9,
        1,
        lambda rng: (np.arange(40) + rng.random(40) / 3, drift(rng, 40, 0)),
    ),
    "two short walks": (0.48, 1, lambda rng: (drift(rng, 20, 1), drift(rng, 20, 1))),
    "a short uneven walk": (0.75, 1, lambda rng: (np.sort(rng.random(30)), drift(rng, 30, 1))),
    "drift that x does not share": (0, 0.12, lambda rng: (rng.normal(size=100), drift(rng))),
    "drift in x alone": (0, 0.04, lambda rng: (drift(rng), rng.normal(size=100))),
    "a sorted parabola": (0, 0.04, lambda rng: sorted_curve(rng, np.square)),
    "a sorted logarithm": (0, 0.04, lambda rng: sorted_curve(rng, np.log)),
    "a short sorted line": (0, 0.04, lambda rng: (np.sort(rng.random(12)), drift(rng, 12, 0))),
    "a sorted funnel": (0, 0.02, sorted_funnel),
    "an exact cubic": (0, 0, lambda rng: (x := np.sort(rng.random(30)), x**3)),
    "seven sorted rows": (0, 0, lambda rng: (np.cumsum([1, 9] * 3 + [1]), drift(rng, 7, 1))),
    "sorted by y": (0, 0, sorted_by_y),
    "sorted by x and then y": (0, 0, sorted_by_both),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_how_often_rows_are_taken_as_a_series(design):
    (least, most, draw), rng = DESIGNS[design], np.random.default_rng(0)
    assert least <= np.mean([fit(Sample(*draw(rng))).inference.ordered for _ in range(300)]) <= most


@pytest.mark.parametrize("design", DESIGNS)
def test_every_method_decides_alike(design):
    rng = np.random.default_rng(1)
    samples = [DESIGNS[design][2](rng) for _ in range(5)]
    labels = Labels.of(np.repeat(range(5), len(samples[0][0])).tolist())
    groups = fit_groups(Sample(*np.hstack(samples)), labels, Options(covariance="hc1")).groups
    for (x, y), group in zip(samples, groups, strict=True):
        sample = Sample(x, y)
        checks, ordered = diagnose(sample), fit(sample).inference.ordered
        assert ordered == checks.ordered == bootstrap(sample, replications=9).ordered
        assert ordered == group.fit.inference.ordered == (checks.tests.breusch_godfrey is not None)


def test_california_is_no_series_though_its_counties_stand_together():
    assert not fit(Sample(**CALIFORNIA)).inference.ordered


def test_clusters_that_stand_together_make_no_series():
    x, y = np.random.default_rng(0).normal(size=(2, 20)).repeat(8, axis=1)
    assert fit(Sample(x, y)).inference.ordered
    assert not fit(Sample(x, y, clusters=Labels.of(np.arange(160) // 8))).inference.ordered


def test_warnings_of_a_series_name_the_other_reading():
    sample = Sample(np.arange(100), np.sin(np.arange(100) / 5))
    (warning,) = fit(sample).warnings
    assert all(words in warning.message for words in ("a cycle", "period", '"ordered": false'))
    assert '"ordered": false' in diagnose(sample).assumptions.independence.message


def test_serial_tests_ignore_the_order_of_rows_within_an_instant():
    rng = np.random.default_rng(0)
    x, y = np.arange(90) // 3, drift(rng, 90)
    first, second = (
        diagnose(Sample(x[rows], y[rows], time_unit="day"))
        for rows in (slice(None), rng.permutation(90))
    )
    assert second.tests.breusch_godfrey.statistic == close(
        first.tests.breusch_godfrey.statistic, 1e-10
    )
    assert second.durbin_watson == close(first.durbin_watson, 1e-10)
    assert first.tests.breusch_godfrey.p_value < 0.01


def test_a_sorted_curve_is_no_series_under_weights_either():
    rng, taken = np.random.default_rng(0), []
    for _ in range(100):
        x, weights = np.sort(rng.uniform(0, 9, 200)), rng.lognormal(0, 1, 200)
        y = x**3 + rng.normal(size=200) / np.sqrt(weights)
        taken.append(fit(Sample(x, y, weights)).inference.ordered)
    assert np.mean(taken) <= 0.04
