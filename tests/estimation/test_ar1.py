import numpy as np
import pytest
import statsmodels.api as sm

from regline.estimation.errors import Refusal
from regline.estimation.methods.ar1 import fit_ar1
from regline.estimation.options import Options
from regline.estimation.sample import Sample
from tests.oracles import R, close

X, Y = (np.array(R["fits"]["huron"]["sample"][name], float) for name in "xy")


@pytest.mark.parametrize("intercept", [True, False])
def test_it_is_gls_at_the_rho_of_its_own_residuals(intercept):
    x, y = X - 1920, Y - 579
    result = fit_ar1(Sample(x, y), Options(intercept))
    u, lag = result.residuals, np.arange(len(x))
    assert result.rho == pytest.approx(u[1:] @ u[:-1] / (u[:-1] @ u[:-1]), abs=1e-6)
    sigma = result.rho ** abs(lag[:, None] - lag)
    gls = sm.GLS(y, sm.add_constant(x) if intercept else x, sigma).fit()
    found = [c for c in vars(result.coefficients).values() if c]
    assert [c.estimate for c in found] == close(list(gls.params), 1e-11)
    assert [c.std_error for c in found] == close(list(gls.bse), 1e-11)
    np.testing.assert_allclose(result.predicted, gls.fittedvalues, atol=1e-12)


def test_timestamps_lose_no_digits():
    near, far = (fit_ar1(Sample(X + origin, Y), Options()) for origin in (0, 1.79e12))
    assert vars(far.coefficients.slope) == close(vars(near.coefficients.slope), 1e-12)


def test_explosive_errors_and_gaps_are_refused():
    with pytest.raises(Refusal, match="not a stationary"):
        fit_ar1(Sample(range(60), 1.1 ** np.arange(60)), Options())
    with pytest.raises(Refusal, match="cannot skip"):
        fit_ar1(Sample([1, 2, 3, 4], [1, np.nan, 2, 5], drop_missing=True), Options())


def test_running_out_of_rounds_is_said(monkeypatch):
    monkeypatch.setattr("regline.estimation.methods.ar1.MAX_ROUNDS", 2)
    result = fit_ar1(Sample(X, Y), Options())
    assert (result.iterations, result.warnings[0].code) == (2, "not_converged")
