import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from regline.estimation.core.covariance import Covariance
from regline.estimation.core.inference import Options
from regline.estimation.errors import Refusal
from regline.estimation.methods.fit import fit
from regline.estimation.methods.groups import fit_groups
from regline.estimation.sample import Labels, Sample
from regline.serving.replies import encode
from tests.oracles import close


def flat(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in flat(item, f"{path}/{key}").items()}
    return {path: value}


def assert_same(ours, theirs, tolerance):
    """But for what is noise by design (the low parts) or numbered by request (rows)."""
    ours, theirs = (flat(json.loads(encode(fit))) for fit in (ours, theirs))
    skipped = ("_low", "/rows/", "/waist", "/equation")
    for path in ours | theirs:
        if not path.startswith(("/predicted", "/resid")) and not any(s in path for s in skipped):
            value = theirs[path]
            assert ours[path] == (close(value, tolerance) if type(value) is float else value), path


@given(
    st.integers(0, 2**32),
    st.sampled_from(Covariance),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_a_groups_fit_is_that_of_its_rows_alone(seed, covariance, intercept, weighted, drop):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(12), rng.integers(1, 9, 12)))
    n = len(labels)
    x, y = rng.integers(0, 4, n) * 1.1, rng.normal(size=n)
    y[labels == 0] = 0.7
    y[rng.integers(n, size=3)] = np.nan
    weights = rng.choice([0, 0.5, 1, 3], n) if weighted else None
    clusters = rng.integers(0, 4, n) if covariance == "cluster" else None
    lags = 2 if covariance == "newey_west" and seed % 2 else None
    options = Options(intercept, covariance, lags, at=np.array([0.5, 9.0]))

    def sample(rows):
        named = None if clusters is None else Labels.of(clusters[rows].tolist())
        w = None if weights is None else weights[rows]
        return Sample(x[rows], y[rows], w, clusters=named, drop_missing=drop)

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
            by_row = ours.code in ("rows_dropped", "leverage_one")
            assert ours.rows == (list(rows[theirs.rows]) if by_row else theirs.rows)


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
