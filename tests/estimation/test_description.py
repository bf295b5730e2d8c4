import numpy as np
import pytest
from scipy import stats

from regline.estimation.diagnostics.description import describe
from regline.estimation.sample import Sample
from tests.oracles import CALIFORNIA, close


def test_the_california_summary_is_the_textbooks():
    result = describe(Sample(**CALIFORNIA))
    ratio = [19.64, 1.89, 17.35, 18.58, 19.27, 19.72, 20.08, 20.87, 21.87]
    score = [654.16, 19.05, 630.4, 640.05, 649.07, 654.45, 659.4, 666.66, 678.86]
    for variable, expected in ((result.x, ratio), (result.y, score)):
        found = [variable.mean, variable.std, *variable.quantiles]
        assert found == pytest.approx(expected, abs=0.0051)
    assert result.conditional_means is None


def test_timestamps_have_the_moments_of_their_offsets():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 500, 50).astype(float), rng.normal(size=50)
    result = describe(Sample(x + 1.79e15, y), [0, 0.33, 1])
    assert result.x.std == close(x.std(ddof=1), 1e-14)
    assert result.x.skewness == close(stats.skew(x), 1e-12)
    assert result.x.kurtosis == close(stats.kurtosis(x, fisher=False), 1e-13)
    assert result.covariance == close(np.cov(x, y)[0, 1], 1e-13)
    assert result.y.quantiles == close(list(np.quantile(y, [0, 0.33, 1])), 1e-15)


def test_conditional_means_run_in_order_of_x():
    classes = describe(Sample([22, 20, 20, 22], [640, 650, 660, 644])).conditional_means
    assert [(c.x, c.n, c.mean) for c in classes] == [(20, 2, 655), (22, 2, 642)]


def test_constant_x_is_described():
    result = describe(Sample([0.1] * 7, range(7)))
    assert (result.x.mean, result.x.std, result.covariance) == (0.1, 0, 0)
    assert np.isnan([result.x.skewness, result.correlation]).all()
