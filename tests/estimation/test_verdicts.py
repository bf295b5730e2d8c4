import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.diagnostic import linear_reset

from regline.estimation import Labels, Sample, diagnose
from tests.oracles import R, close


def outliers(x, y):
    found = diagnose(Sample(x, y)).assumptions.no_large_outliers
    return found.verdict, found.rows


def form(*columns, **more):
    return diagnose(Sample(*columns, **more)).assumptions.zero_conditional_mean


@pytest.mark.parametrize("name", R["resistant"])
def test_the_resistant_line_is_lmrobs(name):
    frozen = R["resistant"][name]
    rows = dict(frozen["sample"])
    intercept = rows.pop("intercept", True)
    line = diagnose(Sample(**rows), intercept=intercept).resistant_line
    assert [line.intercept, line.slope][not intercept :] == close(frozen["coefficients"], 2e-3)


@pytest.mark.parametrize("name", ["stars", "phones", "animals"])
def test_outliers_that_mask_each_other_are_found(name):
    frozen = R["resistant"][name]
    verdict, rows = outliers(**frozen["sample"])
    assert verdict == "suspect"
    assert set(frozen["outliers"]) <= set(rows)


def test_the_resistant_line_keeps_its_digits_on_timestamps():
    rows = R["resistant"]["phones"]["sample"]
    near, far = (diagnose(Sample(np.add(rows["x"], o), rows["y"])) for o in (0, 1.79e15))
    assert far.resistant_line.slope == close(near.resistant_line.slope, 1e-12)


def test_a_tenth_of_a_long_sample_cannot_pull_it():
    x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    y += 2 * x
    x[:2000] += 12
    result = diagnose(Sample(x, y))
    assert result.resistant_line.slope == close(2, 0.03)
    assert result.assumptions.no_large_outliers.verdict == "suspect"
    assert max(result.assumptions.no_large_outliers.rows) < 2000


@pytest.mark.parametrize("draw", ["lognormal", "exponential"])
def test_a_merely_skewed_sample_is_unclear(draw):
    rng = np.random.default_rng(0)
    assert outliers(rng.normal(size=8000), getattr(rng, draw)(size=8000))[0] == "unclear"


def test_the_rarer_answer_to_a_yes_or_no_question_is_no_outlier():
    rng = np.random.default_rng(0)
    assert outliers(rng.normal(size=60), 1.0 * (rng.random(60) < 0.25))[0] != "suspect"


def test_one_far_x_near_the_line_is_unclear_and_named():
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    x[17], y[17] = 9, 0
    assert outliers(x, y) == ("unclear", [17])


def test_a_saturating_assay_is_never_cleared():
    rng, x = np.random.default_rng(0), np.array([1, 2, 5, 10, 20, 50, 100.0])
    verdicts = {form(x, x / (1 + x / 200) * rng.normal(1, 0.01, 7)).verdict for _ in range(50)}
    assert verdicts == {"suspect", "unclear"}


def test_lack_of_fit_alone_is_unclear_and_gives_both_explanations():
    x = np.repeat([0.0, 1, 2], 4)
    found = form(x, x * x + np.random.default_rng(0).normal(0, 0.05, 12))
    assert found.verdict == "unclear"
    assert "curved" in found.message
    assert "unequal variance" in found.message


def test_the_classical_reset_is_statsmodels():
    rows = R["fits"]["cars"]["sample"]
    peer = linear_reset(sm.OLS(rows["y"], sm.add_constant(rows["x"])).fit(), 3, use_f=True)
    found = diagnose(Sample(**rows)).tests.reset_classical
    assert [found.statistic, found.p_value] == close([peer.fvalue, peer.pvalue], 1e-8)


def test_reset_over_clusters_is_the_wald_test_of_their_refits():
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    codes, design = np.arange(60) % 10, np.vander(x, 4)

    def curve(rows):
        return np.linalg.lstsq(design[rows], y[rows])[0][:2]

    whole = curve(slice(None))
    shifts = np.array([curve(codes != g) - whole for g in range(10)])
    found = diagnose(Sample(x, y, clusters=Labels.of(codes.tolist()))).tests.reset
    assert found.statistic == close(whole @ np.linalg.solve(shifts.T @ shifts, whole) / 2, 1e-9)
    assert found.df_denominator == 9


def share_suspect(draw):
    rng = np.random.default_rng(0)
    return np.mean([outliers(*draw(rng))[0] == "suspect" for _ in range(100)])


STANDARDS = np.repeat([1.0, 2, 5, 10, 50, 100], 3)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: (STANDARDS, STANDARDS * rng.normal(1, 0.05, 18)),
        lambda rng: (x := rng.lognormal(size=100), x * rng.normal(1, 1, 100)),
        lambda rng: (rng.normal(size=200), 1.0 * (rng.random(200) < 0.06)),
        lambda rng: (rng.normal(size=50), rng.exponential(size=50)),
    ],
    ids=["assay", "scatter in proportion", "rare events", "skewed"],
)
def test_clean_data_of_an_awkward_kind_are_seldom_suspect(draw):
    assert share_suspect(draw) <= 0.15


@pytest.mark.parametrize("row", [0, 12, 29])
def test_one_gross_error_is_suspect_wherever_it_lies(row):
    x = np.arange(1.0, 31)
    assert share_suspect(lambda rng: (x, x + rng.normal(size=30) + 10 * (x == x[row]))) >= 0.95


def test_a_far_row_is_judged_by_its_weight():
    x, y = np.arange(40.0), np.random.default_rng(0).normal(size=40)
    y[7] += 30

    def verdict(scale, weight):
        weights = np.where(x == 7, weight, 1) * scale
        return diagnose(Sample(x, y, weights)).assumptions.no_large_outliers.verdict

    for scale in (1e-4, 1, 1e4):
        assert (verdict(scale, 1), verdict(scale, 1 / 900)) == ("suspect", "no_evidence")


def test_scatter_in_proportion_to_x_is_judged_alike_on_either_side_of_zero():
    rng = np.random.default_rng(0)
    for _ in range(20):
        x = rng.lognormal(0, 1, 40)
        y = x * rng.normal(1, 0.1, 40)
        assert outliers(-x, y) == outliers(x, y)


def test_a_perfect_fit_has_no_tests_and_no_studentized_residuals():
    found = diagnose(Sample(np.arange(9) / 10, np.arange(9) * 0.3))
    assert set(vars(found.tests).values()) == {None}
    assert np.isnan(found.influence.studentized_residuals).all()
    assert [warning.code for warning in found.warnings] == ["perfect_fit"]
