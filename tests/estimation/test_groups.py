import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from regline.estimation.core.covariance import Covariance
from regline.estimation.errors import Refusal
from regline.estimation.methods.fit import fit
from regline.estimation.methods.groups import fit_groups
from regline.estimation.options import Options
from regline.estimation.sample import Labels, Sample
from regline.formats.frames import fits_table
from regline.formats.json.encoding import encode
from tests.oracles import close, exact_jackknife, flat


def assert_same(ours, theirs, tolerance):
    """But for what is noise by design (the low parts) or numbered by request (rows)."""
    ours, theirs = (flat(json.loads(encode(fit))) for fit in (ours, theirs))
    skipped = ("_low", "/rows/", "/waist", "/equation", "/adjustment", "/scatter/leverage")
    for path in ours | theirs:
        if not path.startswith(("/predicted", "/resid")) and not any(s in path for s in skipped):
            value = theirs[path]
            assert ours[path] == (close(value, tolerance) if type(value) is float else value), path


def assert_each_is_its_own_fit(labels, options, x, y, weights=None, clusters=None, **more):
    def sample(rows):
        named = None if clusters is None else Labels.of(clusters[rows].tolist())
        w = None if weights is None else weights[rows]
        return Sample(x[rows], y[rows], w, clusters=named, **more)

    result = fit_groups(sample(slice(None)), Labels.of(labels.tolist()), options)
    assert [group.key for group in result.groups] == [str(k) for k in dict.fromkeys(labels)]
    for group in result.groups:
        rows = np.flatnonzero(labels == int(group.key))
        try:
            alone = fit(sample(rows), options)
        except Refusal as refusal:
            alone = refusal.code
        if group.error:
            assert (group.fit, group.error.code) == (None, alone)
            assert np.isnan(result.predicted[rows]).all()
            continue
        assert_same(group.fit, alone, 1e-9)
        np.testing.assert_allclose(result.predicted[rows], alone.predicted, atol=1e-12)
        np.testing.assert_allclose(result.residuals[rows], alone.residuals, atol=1e-12)
        for ours, theirs in zip(group.fit.warnings, alone.warnings, strict=True):
            by_row = ours.code in ("rows_dropped", "leverage_one", "degenerate_covariance")
            assert ours.rows == (list(rows[theirs.rows]) if by_row else theirs.rows)


def small_groups(seed):
    """Of 1 to 8 rows, some alike in size, with so few values of x that some are degenerate."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(20), [*rng.integers(1, 9, 12), *[6] * 8]))
    x, y = rng.integers(0, 4, len(labels)) * 1.1, rng.normal(size=len(labels))
    y[labels == 0] = 0.7
    return rng, labels, x, y


seeds = given(st.integers(0, 2**32))
few = settings(max_examples=12)


@pytest.mark.parametrize("covariance", sorted(set(Covariance) - {"cluster"}))
@pytest.mark.parametrize("intercept", [True, False])
@few
@seeds
def test_a_groups_fit_is_that_of_its_rows_alone(covariance, intercept, seed):
    _, labels, x, y = small_groups(seed)
    assert_each_is_its_own_fit(labels, Options(intercept, covariance), x, y)


@pytest.mark.parametrize("covariance", ["cluster", "jackknife"])
@few
@seeds
def test_with_clusters(covariance, seed):
    rng, labels, x, y = small_groups(seed)
    clusters = rng.integers(0, 4, len(x))
    assert_each_is_its_own_fit(labels, Options(covariance=covariance), x, y, clusters=clusters)


@few
@seeds
def test_with_lags_that_some_groups_are_too_short_for(seed):
    _, labels, x, y = small_groups(seed)
    assert_each_is_its_own_fit(labels, Options(covariance="newey_west", lags=2), x, y)


@few
@seeds
def test_with_weights(seed):
    rng, labels, x, y = small_groups(seed)
    weights = rng.choice([0, 0.5, 1, 3], len(x))
    assert_each_is_its_own_fit(labels, Options(at=[0.5]), x, y, weights)


@pytest.mark.parametrize("drop", [True, False])
@few
@seeds
def test_with_missing_values(drop, seed):
    rng, labels, x, y = small_groups(seed)
    y[rng.integers(len(y), size=5)] = np.nan
    assert_each_is_its_own_fit(labels, Options(), x, y, missing="drop" if drop else "error")


@few
@seeds
def test_with_predictions_and_calibration(seed):
    _, labels, x, y = small_groups(seed)
    assert_each_is_its_own_fit(labels, Options(at=[0.5, 9.0], at_y=[0.3, 40]), x, y)


@pytest.mark.parametrize("timed", [False, True])
def test_series_of_which_only_some_are_correlated(timed):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(9), [5, 20, 20, 33, 50, 64, 90, 200, 301]))
    x = np.arange(len(labels)) * 1.0
    y = rng.normal(size=len(x)) + 3 * (labels % 2) * np.sin(x / 60)
    rows, unit = (rng.permutation(len(x)), "day") if timed else (slice(None), None)
    x = x // 4 if timed else x
    assert_each_is_its_own_fit(labels[rows], Options(), x[rows], y[rows], time_unit=unit)


def test_no_rows_make_no_groups():
    assert encode(fit_groups(Sample([], []), Labels.of([]), Options(at=[1])).groups) == b"[]"


def test_long_groups_on_timestamps_keep_their_digits():
    rng = np.random.default_rng(1)
    labels = np.arange(60_000) % 3
    x = 1.79e15 + 3.0 * np.arange(60_000)
    y = 1e-3 * (x - x[0]) + rng.normal(size=60_000)
    for group in fit_groups(Sample(x, y), Labels.of(labels.tolist()), Options()).groups:
        rows = labels == int(group.key)
        assert_same(group.fit, fit(Sample(x[rows], y[rows])), 1e-13)


def test_when_every_group_fails_each_says_why():
    result = fit_groups(Sample([1, 1, 2], [1, 2, 3]), Labels.of([7, "7", "b"]), Options())
    assert [group.error.code for group in result.groups] == ["constant_x", "too_few_observations"]
    assert np.isnan(result.residuals).all()


def test_a_huge_row_of_weight_zero_fails_only_its_group():
    sample = Sample([1, 2, 1, 2, 1e70], [1, 3, 2, 1, 1], [1, 1, 1, 1, 0])
    first, second = fit_groups(sample, Labels.of(list("aabbb")), Options()).groups
    assert (first.error, second.error.code) == (None, "out_of_range")


@pytest.mark.parametrize("weighted", [False, True])
def test_the_common_slope_is_that_of_a_fit_with_a_constant_for_each_group(weighted):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(range(6), [3, 5, 8, 8, 13, 40]))
    x, w = rng.lognormal(size=77) + groups, rng.uniform(0.5, 2, 77) if weighted else np.ones(77)
    y = x - 5 * groups + rng.normal(size=77)
    sample, labels = Sample(x, y, w if weighted else None), Labels.of(groups.tolist())

    def within(kept):
        design = np.c_[x, np.eye(6)[groups]]
        return sm.WLS(y[kept], design[kept][:, design[kept].any(axis=0)], w[kept]).fit()

    whole = within(groups >= 0)
    found = fit_groups(sample, labels, Options(covariance="classical")).common_slope
    expected = [whole.params[0], whole.bse[0], whole.pvalues[0], whole.df_resid]
    assert [found.estimate, found.std_error, found.p_value, found.df] == close(expected, 1e-10)

    found = fit_groups(sample, labels).common_slope
    shifts = [within(groups != g).params[0] - whole.params[0] for g in range(6)]
    assert found.std_error == close(np.linalg.norm(shifts), 1e-10)
    means = np.bincount(groups, w * x) / np.bincount(groups, w)
    exact = exact_jackknife(x - means[groups], y, w, groups, intercept=False)(None)
    assert [found.scale, found.df] == close(exact[1:], 1e-10)


def test_where_there_is_no_common_slope():
    x, y, labels = [1, 2, 4, 1, 2, 4], [1, 3, 4, 2, 2, 7], Labels.of("aaabbb")
    assert fit_groups(Sample(x, y), labels, Options(intercept=False)).common_slope is None
    assert fit_groups(Sample(x, y), Labels.of("aaaaab")).common_slope is None
    assert fit_groups(Sample(x, y, clusters=Labels.of("pqrpqr")), labels).common_slope is None
    assert fit_groups(Sample(x, y, clusters=Labels.of("pqrstu")), labels).common_slope
    parallel = fit_groups(Sample(x, [1, 3, 4, 2, 4, 5]), labels)
    assert np.isnan(parallel.common_slope.std_error)
    assert [warning.code for warning in parallel.warnings] == ["undefined"]


def stacked(kind, n):
    """120 groups of one size, each at the edge of a decision that a single fit takes."""
    rng = np.random.default_rng(n)
    x, y = rng.normal(size=(2, 120, n))
    steps = np.tile(np.arange(n * 1.0), (120, 1))
    slow = np.sin(steps / 9 + y[:, :1])
    return {
        "plain": (x, y * (1 + abs(x))),
        "even series": (steps, y + 0.5 * slow),
        "tied series": (steps // 2, y + 0.5 * slow),
        "sorted": (np.sort(x), y + slow),
        "both drift": (x + 2 * slow, y + 2 * np.roll(slow, 5, axis=1)),
        "mostly zero": (x, 1.0 * (y > 0.2)),
        "far rows": (np.exp(2 * x), y),
        "huge": (x * 10.0 ** rng.integers(-70, 70, (120, 1)), y),
    }[kind]


@pytest.mark.parametrize("unit", [None, "day"])
@pytest.mark.parametrize("n", [7, 40])
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "even series",
        "tied series",
        "sorted",
        "both drift",
        "mostly zero",
        "far rows",
        "huge",
    ],
)
def test_a_stack_of_groups_decides_as_their_single_fits_do(kind, n, unit):
    x, y = stacked(kind, n)
    labels = np.arange(120).repeat(n)
    assert_each_is_its_own_fit(labels, Options(at=[0.7]), x.ravel(), y.ravel(), time_unit=unit)


@pytest.mark.parametrize("covariance", ["jackknife", "classical"])
def test_a_table_of_stacked_groups_has_the_figures_of_their_fits(covariance):
    x, y = stacked("even series", 12)
    sample = Sample(x.ravel().astype("datetime64[D]"), y.ravel())
    labels, options = (
        Labels.of(np.arange(120).repeat(12)),
        Options(covariance=covariance, null_slope=0.1),
    )
    by_column = fits_table(sample, labels, options, None)[1]
    by_record = fits_table(sample, labels, options, "0")[1]
    for name, column in by_column.items():
        expected = list(by_record[name])
        assert list(column) == (close(expected, 1e-12) if column.dtype == float else expected)
