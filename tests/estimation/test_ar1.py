import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter

from regline.estimation.errors import Refusal
from regline.estimation.methods.ar1 import fit_ar1
from regline.estimation.options import Options
from regline.estimation.sample import Sample
from tests.oracles import R, close

X, Y = (np.array(R["fits"]["huron"]["sample"][name], float) for name in "xy")


@pytest.mark.parametrize("intercept", [True, False])
def test_it_is_gls_at_the_rho_of_its_own_residuals(intercept):
    x, y = X - 1920, Y - 579
    result = fit_ar1(Sample(x, y), Options(intercept, "classical"))
    u, lag = result.residuals, np.arange(len(x))
    assert result.rho == pytest.approx(u[1:] @ u[:-1] / (u[:-1] @ u[:-1]), abs=1e-6)
    sigma = result.rho ** abs(lag[:, None] - lag)
    gls = sm.GLS(y, sm.add_constant(x) if intercept else x, sigma).fit()
    found = [c for c in vars(result.coefficients).values() if c]
    assert [c.estimate for c in found] == close(list(gls.params), 1e-11)
    assert [c.std_error for c in found] == close(list(gls.bse), 1e-11)
    np.testing.assert_allclose(result.predicted, gls.fittedvalues, atol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_default_error_is_that_of_dense_gls_averaged_over_rho(intercept):
    x, y, n = X[:30] - 1860, Y[:30] - 579, 30
    result = fit_ar1(Sample(x, y), Options(intercept, confidence=0.9))
    known = fit_ar1(Sample(x, y), Options(intercept, "classical"))
    found, classical = ([c for c in vars(r.coefficients).values() if c] for r in (result, known))
    estimates = [c.estimate for c in found]
    assert estimates == [c.estimate for c in classical]
    assert [c.classical_std_error for c in found] == close([c.std_error for c in classical], 1e-13)

    lag, weights, errors = np.arange(n), [], []
    angles = np.linspace(-np.pi / 2, np.pi / 2, 1001)[1::2]
    for rho, prior in [*((np.sin(angle), 1 / 500) for angle in angles), (1, 0.1)]:
        sigma = min(rho, 1 - 1 / (4 * n)) ** abs(lag[:, None] - lag)
        gls = sm.GLS(y, sm.add_constant(x) if intercept else x, sigma).fit()
        determinants = np.linalg.det(gls.normalized_cov_params) / np.linalg.det(sigma)
        weights.append(prior * (determinants / gls.scale**gls.df_resid) ** 0.5)
        errors.append(gls.bse**2 + (gls.params - estimates) ** 2)
    assert [c.std_error for c in found] == close(list(np.average(errors, 0, weights) ** 0.5), 0.01)
    for c in found:
        t = stats.t(n - len(found))
        assert (c.df, c.scale, c.t) == (n - len(found), 1, close(c.estimate / c.std_error, 1e-13))
        assert c.p_value == close(2 * t.sf(abs(c.t)), 1e-12)
        assert c.ci_upper == close(c.estimate + t.isf(0.05) * c.std_error, 1e-12)


def test_the_default_interval_holds_where_the_classical_one_does_not():
    errors = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(300, 80)))[:, 50:]

    def coverage(options):
        slopes = (fit_ar1(Sample(range(30), u), options).coefficients.slope for u in errors)
        return np.mean([slope.ci_lower < 0 < slope.ci_upper for slope in slopes])

    assert coverage(Options()) > 0.93
    assert coverage(Options(covariance="classical")) < 0.85


@pytest.mark.parametrize("rho", [-0.9, 0, 0.7, 0.95])
def test_a_long_series_settles_rho_so_the_default_is_classical(rho):
    u = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=200_000))
    slope = fit_ar1(Sample(np.arange(len(u)), u), Options()).coefficients.slope
    assert slope.std_error == close(slope.classical_std_error, 0.005)


def test_a_covariance_that_would_have_no_effect_is_refused():
    with pytest.raises(Refusal, match="default covariance or classical"):
        fit_ar1(Sample(X, Y), Options(covariance="hc3"))


def test_timestamps_lose_no_digits():
    near, far = (fit_ar1(Sample(X + origin, Y), Options()) for origin in (0, 1.79e12))
    assert vars(far.coefficients.slope) == close(vars(near.coefficients.slope), 1e-12)


def test_explosive_errors_and_gaps_are_refused():
    with pytest.raises(Refusal, match="not a stationary"):
        fit_ar1(Sample(range(60), 1.1 ** np.arange(60)), Options())
    with pytest.raises(Refusal, match="cannot skip"):
        fit_ar1(Sample([1, 2, 3, 4], [1, np.nan, 2, 5], missing="drop"), Options())


def test_running_out_of_rounds_is_said(monkeypatch):
    monkeypatch.setattr("regline.estimation.methods.ar1.MAX_ROUNDS", 2)
    result = fit_ar1(Sample(X, Y), Options())
    assert (result.iterations, result.warnings[0].code) == (2, "not_converged")
