"""How often 95% intervals hold the true slope, beside statsmodels: python -m benchmarks.coverage"""

import numpy as np
import statsmodels.api as sm
from scipy.signal import lfilter

from benchmarks.harness import heading, row
from regline.estimation import (
    Labels,
    Options,
    Refusal,
    Sample,
    bootstrap,
    describe,
    fit,
    fit_ar1,
    fit_deming,
    fit_groups,
)
from regline.estimation.core.covariance import default_lags
from regline.estimation.methods.moments import Moments, fit_moments

DRAWS = 2000
PEERS = ("classical", "HC3", "cluster", "HAC")


def designs(rng):
    """Each design's name, and a function that draws x, errors and clusters. The slope is 0."""

    def rows(n, x, spread):
        return lambda: (drawn := x(size=n), rng.normal(size=n) * spread(drawn), None)

    def clusters(sizes, treated=0):
        codes = np.repeat(np.arange(len(sizes)), sizes)

        def draw():
            x, u = rng.normal(size=(2, len(sizes)))[:, codes] + rng.normal(size=(2, len(codes)))
            x = 1.0 * (rng.permutation(len(sizes)) < treated)[codes] if treated else x
            return x, u * (1 + abs(x)), codes

        return draw

    def series(n, rho, noise=0.0):
        def draw():
            drift = lfilter([1], [1, -rho], rng.normal(size=n + 200))[200:]
            return np.arange(n), drift + noise * rng.normal(size=n), None

        return draw

    def on_series(rho):
        return lambda: (series(100, rho)()[1], series(100, rho)()[1], None)

    def spaced(x, rho):
        return lambda: (drawn := x(), series(len(drawn), rho)()[1], None)

    def sorted_curve():
        x = np.sort(rng.uniform(-2, 2, 200))
        return x, 0.3 * x * x + rng.normal(size=200), None

    def rare_events():
        return 1.0 * (rng.permutation(430) < 30), 1.0 * (rng.random(430) < 0.05), None

    return {
        "50 rows, equal variance": rows(50, rng.normal, lambda x: 1),
        "20 rows, skewed x, unequal variance": rows(20, rng.lognormal, lambda x: 0.3 + x),
        "200 rows, skewed x, unequal variance": rows(200, rng.lognormal, lambda x: 0.3 + x),
        "40 equal clusters": clusters([10] * 40),
        "6 uneven clusters": clusters([3, 4, 7, 12, 20, 34]),
        "12 clusters, 2 treated": clusters([10] * 12, treated=2),
        "series of 100, independent": series(100, 0),
        "series of 100, ρ = 0.5": series(100, 0.5),
        "series of 400, ρ = 0.9": series(400, 0.9),
        "series of 30, ρ = 0.9": series(30, 0.9),
        "series of 15, ρ = 0.8": series(15, 0.8),
        "series of 100, faint drift under noise": series(100, 0.97, noise=10),
        "trend with two rows a year, ρ = 0.8": spaced(lambda: np.arange(100) // 2, 0.8),
        "30 rows at uneven x, ρ = 0.7": spaced(lambda: np.sort(rng.random(30)), 0.7),
        "20 weekdays, ρ = 0.7": spaced(lambda: np.cumsum([3, 1, 1, 1, 1] * 4), 0.7),
        "one series on another, ρ = 0.8": on_series(0.8),
        "a curve, merely sorted by x": sorted_curve,
        "random walk of 100": series(100, 1),
        "random walk of 30": series(30, 1),
        "one random walk on another": on_series(1),
        "events in 5%, arms of 400 and 30": rare_events,
    }


def intervals(x, y, clusters):
    """The estimate, and the half-width of our interval and of each peer's that applies."""
    labels = None if clusters is None else Labels.of(clusters.tolist())
    slope = fit(Sample(x, y, clusters=labels)).coefficients.slope
    model, lags = sm.OLS(y, sm.add_constant(x)), int(default_lags(len(x)))

    def half_width(kind, **options):
        return (
            np.ptp(model.fit(cov_type=kind, cov_kwds=options or None, use_t=True).conf_int()[1]) / 2
        )

    return (
        slope.estimate,
        slope.ci_upper - slope.estimate,
        half_width("nonrobust"),
        half_width("HC3"),
        np.nan if clusters is None else half_width("cluster", groups=clusters),
        half_width("HAC", maxlags=lags, use_correction=True),
    )


def other_defaults(rng):
    """Each design's name, and a function that draws whether the interval holds."""

    def holds(coefficient, truth=0):
        return coefficient.ci_lower <= truth <= coefficient.ci_upper

    def drift(n, rho):
        return lfilter([1], [1, -rho], rng.normal(size=n + 200))[200:]

    def new_value(n, at, std):
        x = rng.uniform(1, 100, n)
        found = fit(Sample(x, std(x) * rng.normal(size=n)), Options(at=[at])).prediction
        return found.pi_lower[0] <= std(at) * rng.normal() <= found.pi_upper[0]

    def daily_moments():
        days = zip(np.arange(168).reshape(7, 24), drift(168, 0.9).reshape(7, 24), strict=True)
        rows = [list(vars(describe(Sample(*day)).moments).values()) for day in days]
        return holds(fit_moments(Moments(*np.transpose(rows)), Options()).coefficients.slope)

    def skewed_bootstrap():
        x = rng.lognormal(size=200)
        found = bootstrap(Sample(x, x * rng.normal(size=200)), replications=999)
        return holds(found.coefficients.slope)

    def deming(n):
        x, y = rng.normal(0, 3, n) + rng.normal(size=(2, n))
        return holds(fit_deming(Sample(x, y)).coefficients.slope, 1)

    def common_slope():
        x, tilts = rng.normal(size=(12, 10)), rng.normal(size=(12, 1))
        y = tilts * x + rng.normal(size=x.shape)
        groups = Labels.of(np.arange(120) // 10)
        return holds(fit_groups(Sample(x.ravel(), y.ravel()), groups).common_slope)

    def ar1():
        try:
            return holds(fit_ar1(Sample(range(100), drift(100, 0.9)), Options()).coefficients.slope)
        except Refusal:
            return False

    return {
        "new value, noisy end of a funnel, 20 rows": lambda: new_value(20, 95, lambda x: x),
        "the same, 100 rows": lambda: new_value(100, 95, lambda x: x),
        "moments of 7 days of hours, ρ = 0.9": daily_moments,
        "AR(1) fit of 100, ρ = 0.9": ar1,
        "bootstrap, 200 rows, skewed x, unequal variance": skewed_bootstrap,
        "Deming, 20 rows": lambda: deming(20),
        "Deming, 100 rows": lambda: deming(100),
        "common slope of 12 groups whose own slopes differ": common_slope,
    }


def main():
    heading("coverage (width)", "Regline", *PEERS)
    for name, draw in designs(np.random.default_rng()).items():
        estimates, *widths = np.transpose([intervals(*draw()) for _ in range(DRAWS)])
        oracle = np.quantile(abs(estimates), 0.95)
        cells = (
            f"{np.mean(abs(estimates) <= each):.0%} ({np.median(each) / oracle:.2f})"
            * (not np.isnan(each).all())
            for each in widths
        )
        row(name, *cells)
    heading("other defaults", "coverage")
    for name, draw in other_defaults(np.random.default_rng()).items():
        row(name, f"{np.mean([draw() for _ in range(DRAWS)]):.0%}")


if __name__ == "__main__":
    main()
