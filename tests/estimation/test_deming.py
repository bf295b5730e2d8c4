"""Deming's line, against its textbook formula in 300 digits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from regline.estimation import Options, Refusal, Sample, fit_deming
from tests.oracles import close, hard_samples


def textbook(x, y, ratio):
    dx, dy = x - x.mean(), y - y.mean()
    excess, sxy = dy @ dy - ratio * (dx @ dx), dx @ dy
    slope = (excess + (excess**2 + 4 * ratio * sxy**2).sqrt()) / (2 * sxy)
    return np.array([y.mean() - slope * x.mean(), slope])


def assert_as_defined(x, y, ratio):
    result, n = fit_deming(Sample(x, y), variance_ratio=ratio), len(x)
    with localcontext(prec=300):
        x, y = (np.array([Decimal(float(value)) for value in column]) for column in (x, y))
        whole = textbook(x, y, Decimal(ratio))
        each = np.array([textbook(*np.delete([x, y], i, 1), Decimal(ratio)) for i in range(n)])
        variances = ((each - each.sum(axis=0) / n) ** 2).sum(axis=0) * (n - 1) / n
    found = vars(result.coefficients).values()
    assert [c.estimate for c in found] == close(list(whole.astype(float)), 1e-13)
    assert [c.std_error for c in found] == close([float(v.sqrt()) for v in variances], 1e-11)
    assert [(c.df, c.scale) for c in found] == [(n - 2, 1)] * 2


@pytest.mark.parametrize("ratio", [1, 0.01, 25])
@pytest.mark.parametrize("kind", hard_samples(0))
def test_hard_data_keep_their_digits(kind, ratio):
    assert_as_defined(*hard_samples(0)[kind], ratio)


def test_a_far_row_costs_the_jackknife_no_digits():
    assert_as_defined([1, 2, 3, 4, 5, 1e7], [1.2, 1.9, 3.4, 3.9, 5.2, 1.1e7], 2)


def test_dates_are_counted_in_their_unit():
    x, y = np.array([1, 2, 4, 7, 9]), [1.2, 1.9, 4.4, 6.9, 9.2]
    dated, plain = (fit_deming(Sample(v, y)) for v in (x.astype("datetime64[D]"), x))
    assert vars(dated.coefficients.slope) == close(vars(plain.coefficients.slope), 1e-12)


def test_the_interval_holds_where_least_squares_is_biased():
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 2, (1000, 1, 50)) + rng.normal(size=(1000, 2, 50))
    slopes = [
        fit_deming(Sample(*each), Options(null_slope=1)).coefficients.slope for each in samples
    ]
    assert 0.93 < np.mean([slope.p_value > 0.05 for slope in slopes]) < 0.97


def test_a_line_with_no_direction_is_refused_or_has_no_inference():
    with pytest.raises(Refusal) as refused:
        fit_deming(Sample([1, 2, 3, 4, 5], [1, 4, 7, 4, 1]))
    assert refused.value.code == "uncorrelated"
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    for height, known in ((1, False), (9, False), (0.1, True)):
        result = fit_deming(Sample(x, height * y))
        assert np.isfinite(result.coefficients.slope.ci_upper) == known == (not result.warnings)


@pytest.mark.parametrize(
    ("x", "y", "slope", "code"),
    [
        ([1, 2, 4], [3, 5, 9], 2, "perfect_fit"),
        ([1, 2], [3, 6], 3, "no_degrees_of_freedom"),
        ([1, 2, 4], [3, 3, 3], 0, "constant_y"),
        ([1, 1, 1, 9], [0.99, 1, 1.01, 9], 1, "degenerate_covariance"),
    ],
)
def test_undefined_inference_has_its_reason(x, y, slope, code):
    result = fit_deming(Sample(x, y))
    assert result.coefficients.slope.estimate == close(slope, 1e-5)
    assert np.isnan(result.coefficients.slope.std_error)
    assert [warning.code for warning in result.warnings] == [code]


def test_a_ratio_beyond_the_range_of_magnitudes_is_refused():
    with pytest.raises(Refusal, match="variance_ratio"):
        fit_deming(Sample([1, 2, 3, 4], [1, 3, 2, 5]), variance_ratio=1e-100)
