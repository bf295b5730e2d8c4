import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regline.estimation import Labels, describe, predict
from regline.estimation.core.covariance import Covariance
from regline.estimation.errors import Refusal
from regline.estimation.methods.fit import fit
from regline.estimation.methods.moments import Moments, Origin, fit_grouped_moments, fit_moments
from regline.estimation.options import Options
from regline.estimation.sample import Sample
from tests.oracles import close


def moments(*rows):
    return Moments(*np.array(rows, float).reshape(-1, 6).T)


def regr(x, y):
    if not len(x):
        return 0, *[np.nan] * 5
    dx, dy = x - x.mean(), y - y.mean()
    return len(x), x.mean(), y.mean(), dx @ dx, dx @ dy, dy @ dy


@given(st.lists(st.integers(0, 60), max_size=12), st.sampled_from([0, 1.79e9]), st.booleans())
def test_any_split_gives_the_whole_samples_fit(cuts, offset, intercept):
    rng = np.random.default_rng(len(cuts))
    x = np.sort(rng.integers(0, 1000, 60)).astype(float)
    y = 50 + 0.1 * x + rng.normal(size=60)
    parts = map(regr, np.split(x, sorted(cuts)), np.split(y - 64, sorted(cuts)), strict=True)
    options = Options(intercept, Covariance.CLASSICAL, at=np.array([offset + 5]))
    merged = fit_moments(moments(*parts), options, Origin(offset, 64), Covariance.CLASSICAL)
    whole = fit(Sample(x + offset, y), options)
    for part in ("decomposition", "statistics"):
        assert vars(getattr(merged, part)) == close(vars(getattr(whole, part)), 1e-9)
    for name in ("intercept", "slope")[not intercept :]:
        ours, theirs = (vars(getattr(each.coefficients, name)) for each in (merged, whole))
        assert ours == close(theirs, 1e-9)
    assert merged.prediction.pi_upper == close(whole.prediction.pi_upper, 1e-11)
    assert merged.prediction.extrapolated is None


def test_residuals_lost_to_cancellation_are_not_reported():
    result = fit_moments(moments((10, 1, 2, 4, 8, 16 + 1e-12)), Options())
    assert [warning.code for warning in result.warnings] == ["unresolved_residuals"]
    assert result.coefficients.slope.estimate == 2
    assert math.isnan(result.decomposition.ssr)
    assert math.isnan(result.coefficients.slope.std_error)


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ([], "too_few_observations"),
        ([(10, 1, 2, 4, 80, 16)], "invalid_request"),
        ([(10, 1, 2, 4, np.nan, 16)], "invalid_request"),
        ([(1, 1, 2, 1, 2, 4), (1, 2, 3, 4, 6, 9)], "invalid_request"),
        ([(3, 0.1, 2, 0, 0, 1), (3, 0.10000000000000002, 5, 0, 0, 1)], "constant_x"),
        ([(3, 1e200, 2, 1, 0, 1), (3, -1e200, 2, 1, 0, 1)], "out_of_range"),
        ([(30, 1.79e18, 2, 1e8, 1, 1)], "insufficient_precision"),
        ([(100, 5, 1.7e18, 100, 4e4, 25e6)], "insufficient_precision"),
    ],
)
def test_refusals(rows, code):
    with pytest.raises(Refusal) as refused:
        fit_moments(moments(*rows), Options())
    assert refused.value.code == code


def test_y_that_varies_only_in_its_last_digits_keeps_its_slope():
    result = fit_moments(moments((4, 2.5, 1.7e15, 5, 2, 1)), Options())
    assert result.coefficients.slope.estimate == 0.4
    assert [warning.code for warning in result.warnings] == ["unresolved_residuals"]


def clustered(count, seed=0):
    rng = np.random.default_rng(seed)
    codes = np.sort(np.append(np.arange(count), rng.integers(count, size=4 * count)))
    x, y = rng.lognormal(size=len(codes)), rng.normal(size=len(codes))
    return x, y, codes, [regr(x[codes == g], y[codes == g]) for g in range(count)]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("count", "covariance"), [(2, Covariance.JACKKNIFE), (3, None), (30, None)]
)
def test_the_jackknife_over_partitions_is_that_over_their_rows(intercept, count, covariance):
    x, y, codes, parts = clustered(count)
    options = Options(intercept, at=[7.0])
    merged = fit_moments(moments(regr([], []), *parts), options, covariance=covariance)
    whole = fit(Sample(x, y, clusters=Labels.of(codes.tolist())), options)
    assert merged.inference == whole.inference
    assert vars(merged.coefficients.slope) == close(vars(whole.coefficients.slope), 1e-10)
    assert merged.prediction.ci_upper == close(whole.prediction.ci_upper, 1e-10)


def test_each_group_gets_the_fit_and_the_default_of_its_own_partitions():
    groups = {"few": clustered(2)[3], "empty": [regr([], [])], "many": clustered(3, 1)[3]}
    labels = Labels.of([key for key, parts in groups.items() for _ in parts])
    together = moments(*(part for parts in groups.values() for part in parts))
    few, empty, many = fit_grouped_moments(together, labels, Options(at=[7.0])).groups
    assert empty.error.code == "too_few_observations"
    for group, covariance in ((few, "classical"), (many, "jackknife")):
        alone = fit_moments(moments(*groups[group.key]), Options(at=[7.0]))
        assert group.fit.inference == alone.inference
        assert alone.inference.covariance == covariance
        assert ("few_clusters" in [w.code for w in alone.warnings]) == (covariance == "classical")
        assert vars(group.fit.coefficients.intercept) == close(
            vars(alone.coefficients.intercept), 1e-11
        )
        assert predict(group.fit.model, [7]).ci_upper == close(alone.prediction.ci_upper, 1e-11)


def test_random_buckets_give_the_robust_error_of_the_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 1000))
    y = x + abs(x) * rng.normal(size=x.shape)
    merged = fit_moments(moments(*map(regr, x, y, strict=True)), Options()).coefficients.slope
    whole = fit(Sample(x.ravel(), y.ravel())).coefficients.slope
    assert merged.std_error == close(whole.std_error, 0.1)
    assert merged.std_error > 1.5 * merged.classical_std_error


def test_the_moments_of_descriptions_merge_into_the_fit_of_all_their_rows():
    x, y = np.random.default_rng(0).normal(size=(2, 3, 20))
    days = [list(vars(describe(Sample(*day)).moments).values()) for day in zip(x, y, strict=True)]
    whole = fit(Sample(x.ravel(), y.ravel()))
    assert vars(fit_moments(moments(*days), Options()).statistics) == close(
        vars(whole.statistics), 1e-12
    )
