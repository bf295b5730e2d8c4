import numpy as np
import pytest
from scipy.signal import lfilter

from regline.estimation import Labels, Options, Sample, bootstrap, fit, fit_ar1, fit_groups
from tests.oracles import R, close, exact_jackknife

YEARS, LEVELS = (np.array(R["fits"]["huron"]["sample"][name], float) for name in "xy")
SHUFFLED = np.random.default_rng(0).permutation(98)


def autoregressive(rho, *shape, seed=0):
    shocks = np.random.default_rng(seed).normal(size=(*shape[:-1], shape[-1] + 100))
    return lfilter([1], [1, -rho], shocks)[..., 100:]


def coverage(x, errors, clusters=None):
    draws, n = errors.shape
    labels = None if clusters is None else Labels.of(np.tile(clusters, draws).tolist())
    sample = Sample(np.broadcast_to(x, errors.shape).ravel(), errors.ravel(), clusters=labels)
    groups = Labels.of(np.repeat(np.arange(draws), n).tolist())
    slopes = [group.fit.coefficients.slope for group in fit_groups(sample, groups).groups]
    return np.mean([slope.ci_lower <= 0 <= slope.ci_upper for slope in slopes])


def test_a_correlated_series_is_jackknifed_over_equal_stretches():
    result = fit(Sample(YEARS, LEVELS))
    count, slope = result.inference.part_count, result.coefficients.slope
    assert (result.inference.parts, result.inference.df) == ("stretches", count - 1)
    exact = exact_jackknife(YEARS, LEVELS, parts=(2 * np.arange(98) + 1) * count // 196)
    assert [slope.std_error, slope.scale, slope.df] == close(exact(None), 1e-10)


@pytest.mark.parametrize(
    ("rows", "sample", "ordered", "parts"),
    [
        (slice(None, None, -1), {}, None, "stretches"),
        (slice(None), {}, False, "rows"),
        (SHUFFLED, {}, None, "rows"),
        (SHUFFLED, {"time_unit": "year"}, None, "stretches"),
        (SHUFFLED, {"time_unit": "year"}, False, "rows"),
    ],
)
def test_what_makes_rows_a_series(rows, sample, ordered, parts):
    result = fit(Sample(YEARS[rows], LEVELS[rows], **sample), Options(ordered=ordered))
    assert result.inference.parts == parts


def test_the_callers_word_makes_a_series_of_any_x():
    sample = Sample(autoregressive(0, 200, seed=1), autoregressive(0.8, 200))
    assert fit(sample).inference.parts == "rows"
    assert fit(sample, Options(ordered=True)).inference.parts == "stretches"


@pytest.mark.parametrize(
    ("method", "covariance"), [(fit, "jackknife"), (fit, "newey_west"), (fit_ar1, "classical")]
)
def test_times_are_taken_in_order_however_they_are_sent(method, covariance):
    in_order, shuffled = (
        method(Sample(YEARS[rows], LEVELS[rows], time_unit="year"), Options(covariance=covariance))
        for rows in (slice(None), SHUFFLED)
    )
    assert vars(shuffled.coefficients.slope) == vars(in_order.coefficients.slope)
    assert list(shuffled.residuals) == list(in_order.residuals[SHUFFLED])


def test_rows_of_one_instant_share_a_stretch_in_any_order():
    rng = np.random.default_rng(0)
    x = np.repeat(np.arange(30.0), 7)
    y = np.repeat(rng.normal(size=30), 7) + 0.3 * rng.normal(size=210)
    first, second = (
        fit(Sample(x[o], y[o], time_unit="day")) for o in (slice(None), rng.permutation(210))
    )
    assert first.inference.parts == "stretches"
    assert first.inference.part_count <= 30
    assert vars(second.coefficients.slope) == close(vars(first.coefficients.slope), 1e-10)


@pytest.mark.parametrize(
    "method", [fit, fit_ar1, lambda sample, _: bootstrap(sample, replications=99)]
)
@pytest.mark.parametrize(("rho", "warned"), [(0.3, False), (1, True)])
def test_a_random_walk_is_warned_of(method, rho, warned):
    result = method(Sample(np.arange(300), autoregressive(rho, 300, seed=3)), Options())
    assert ("strong_autocorrelation" in [w.code for w in result.warnings]) == warned


@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_the_interval_holds_on_a_drifting_series(rho):
    assert 0.93 < coverage(np.arange(150.0), autoregressive(rho, 2000, 150)) < 0.98


def test_the_interval_holds_on_few_uneven_clusters():
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(6), [2, 3, 5, 8, 14, 28])
    x, u = rng.normal(size=(2, 2000, 6))[..., codes] + rng.normal(size=(2, 2000, 60))
    assert 0.93 < coverage(x, u * (1 + abs(x)), codes) < 0.99
