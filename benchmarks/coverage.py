"""How often 95% intervals hold the true slope, beside statsmodels: python -m benchmarks.coverage"""

import numpy as np
import statsmodels.api as sm
from scipy.signal import lfilter

from benchmarks.harness import heading, row
from regline.estimation import Labels, Sample, fit
from regline.estimation.core.covariance import default_lags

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
        "random walk of 100": series(100, 1),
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


if __name__ == "__main__":
    main()
