import numpy as np
import pytest
from scipy import stats
from statsmodels.graphics.gofplots import ProbPlot

from regline.estimation.diagnostics.diagnosis import diagnose
from regline.estimation.diagnostics.influence import normal_scores
from regline.estimation.methods.fit import fit
from regline.estimation.sample import Sample
from tests.oracles import R, close, exact_fit


def verdicts(result):
    return tuple(each.verdict for each in vars(result.assumptions).values())


@pytest.mark.parametrize("name", R["fits"])
@pytest.mark.parametrize("origin", [0, 2**40])
def test_matches_r_wherever_x_starts(name, origin):
    frozen = R["fits"][name]
    rows = frozen["sample"]
    intercept = rows.get("intercept", True)
    shift = origin if intercept and name != "california" else 0
    sample = Sample(np.add(rows["x"], shift), rows["y"], rows.get("weights"))
    result = diagnose(sample, intercept=intercept, ordered=True)
    for test, expected in frozen["tests"].items():
        found = getattr(result.tests, test)
        assert {key: getattr(found, key) for key in expected} == close(expected, 1e-8), test
    for measure, expected in frozen["influence"].items():
        assert list(getattr(result.influence, measure)[:10]) == close(expected, 1e-8), measure
    assert result.durbin_watson == close(frozen["durbin_watson"], 1e-10)
    assert abs(result.identities.residual_x_sum) < 1e-9
    assert abs(result.identities.decomposition_gap) < 1e-9
    assert (abs(result.identities.residual_sum) < 1e-9) == intercept


def test_anscombes_sets_share_a_line_and_differ_in_their_verdicts():
    samples = [Sample(**rows) for rows in R["anscombe"]]
    assert {round(fit(sample).coefficients.slope.estimate, 2) for sample in samples} == {0.5}
    results = list(map(diagnose, samples))
    assert [verdicts(result)[::2] for result in results] == [
        ("no_evidence", "no_evidence"),
        ("suspect", "no_evidence"),
        ("no_evidence", "suspect"),
        ("not_checked", "suspect"),
    ]
    assert [result.assumptions.no_large_outliers.rows for result in results] == [[], [], [2], [7]]


def test_a_huge_outlier_is_studentized_by_the_other_rows_exactly():
    x, y = np.arange(9.0), np.random.default_rng(0).normal(size=9)
    y[4] = 1e12
    others = exact_fit(np.delete(x, 4), np.delete(y, 4))
    deleted = y[4] - others["intercept"] - others["slope"] * 4
    expected = deleted / np.sqrt(others["ssr"] / 6 * (1 + 1 / 8))
    assert diagnose(Sample(x, y)).tests.outlier.statistic == close(expected, 1e-12)


def test_an_exact_curve_or_a_lone_stray_is_suspect_without_a_test_on_noise():
    x = np.arange(10) / 10
    curve = diagnose(Sample(x, x * x))
    assert (curve.tests.reset, verdicts(curve)[0]) == (None, "suspect")
    stray = diagnose(Sample([np.nan, *x], [0, *np.where(x == 0.3, 5, 3 * x)], missing="drop"))
    assert (stray.tests.outlier, verdicts(stray)[2]) == (None, "suspect")
    assert stray.assumptions.no_large_outliers.rows == [4]


def test_residuals_of_one_size_give_no_test_of_their_variance():
    result = diagnose(Sample([1, 1, 2, 2, 3, 3], [0.1, 0.3, 1.1, 1.3, 2.1, 2.3]))
    assert (result.tests.breusch_pagan, result.tests.white) == (None, None)


def test_a_binary_regressor_gives_white_one_degree_of_freedom():
    result = diagnose(Sample([0, 1] * 10, np.random.default_rng(0).normal(size=20)))
    assert result.tests.white.df == 1
    assert result.tests.white == result.tests.breusch_pagan


def test_serial_correlation_is_offered_as_the_cause_of_a_curve():
    result = diagnose(Sample(**R["fits"]["huron"]["sample"]), ordered=True)
    assert verdicts(result)[:2] == ("suspect", "suspect")
    assert "Serial correlation" in result.assumptions.zero_conditional_mean.message


def test_reset_runs_beside_a_far_x():
    x, y = [*range(1, 11), 999], [1, 4, 9, 17, 25, 36, 48, 64, 81, 101, 50]
    assert diagnose(Sample(x, y)).tests.reset.statistic == close(266.6007, 1e-6)  # R's value


def test_white_never_drops_its_square_in_silence():
    result = diagnose(Sample([1, 2, 3, 4, 5, 1e12], [2, 4, 9, 4, 3, 5]))
    assert result.tests.white is None
    assert any("white" in warning.message for warning in result.warnings)


@pytest.mark.parametrize(("n", "offset"), [(10, 3 / 8), (11, 1 / 2)])
def test_normal_scores_are_those_of_qqnorm(n, offset):
    expected = stats.norm.ppf(ProbPlot(np.arange(n), a=offset).theoretical_percentiles)
    assert list(normal_scores(-np.arange(1.0 * n))) == pytest.approx(list(expected[::-1]))
