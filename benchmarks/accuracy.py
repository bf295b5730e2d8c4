"""Correct digits against exact fractions: python -m benchmarks.accuracy"""

import math
import warnings

import statsmodels.api as sm
from scipy import stats

from benchmarks.harness import heading, row
from regline.estimation.methods.fit import fit
from regline.estimation.sample import Sample
from tests.oracles import exact_fit, hard_samples

SEEDS = range(100, 120)
QUANTITIES = ("slope", "intercept", "ssr")


def with_regline(x, y):
    result = fit(Sample(x, y))
    line = result.coefficients
    return line.slope.estimate, line.intercept.estimate, result.decomposition.ssr


def with_scipy(x, y):
    line = stats.linregress(x, y)
    residuals = y - (line.intercept + line.slope * x)
    return line.slope, line.intercept, residuals @ residuals


def with_statsmodels(x, y):
    result = sm.OLS(y, sm.add_constant(x, has_constant="add")).fit()
    return result.params[1], result.params[0], result.ssr


def digits(found, exact):
    error = abs(found - exact) / abs(exact)
    return min(16, max(0, -math.log10(error or 1e-99))) if math.isfinite(error) else 0


def main():
    warnings.simplefilter("ignore")  # statsmodels warns of the ill conditioning that is the point
    heading("digits of slope / intercept / SSR", "Regline", "scipy", "statsmodels")
    for kind in hard_samples(0):
        samples = [hard_samples(seed)[kind] for seed in SEEDS]
        truths = [exact_fit(*sample) for sample in samples]
        cells = []
        for method in (with_regline, with_scipy, with_statsmodels):
            found = [method(*sample) for sample in samples]
            worst = (
                min(digits(each[i], truth[name]) for each, truth in zip(found, truths, strict=True))
                for i, name in enumerate(QUANTITIES)
            )
            cells.append(" / ".join(f"{value:.1f}" for value in worst))
        row(kind, *cells)


if __name__ == "__main__":
    main()
