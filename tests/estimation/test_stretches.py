"""How a series is cut into stretches, against a naive twin of the manual's rules."""

import numpy as np
import pytest
from scipy.signal import lfilter

from regline.estimation import Options, Sample, fit


def lag_one(values):
    return values[1:] @ values[:-1] / (values @ values)


def ever_longer_blocks(residuals):
    n, count = len(residuals), min(len(residuals) // 2, 1024)
    if n >= 8:
        yield residuals
    while count >= 8:
        yield np.array(
            [sum(residuals[i * n // count : (i + 1) * n // count]) for i in range(count)]
        )
        count //= 2


def naive_stretches(residuals):
    """How many stretches there are, or None for single rows."""
    stretches, critical = None, 1.28
    for sums in ever_longer_blocks(residuals):
        z = (lag_one(sums) + 2 / len(sums)) * len(sums) ** 0.5
        if z > critical or z > 2.33:
            stretches = max(min(len(sums) // 2, 1024) // 4, 4)
        critical = 0.67 if z > critical else np.inf
    return stretches


def naive_wanders(residuals):
    if lag_one(residuals) > 0.5 and len(residuals) * (1 - lag_one(residuals)) < 22:
        return True
    blocks = ever_longer_blocks(residuals)
    return any(len(sums) >= 32 and len(sums) * (1 - lag_one(sums)) < 10 for sums in blocks)


@pytest.mark.parametrize("n", [7, 9, 20, 40, 150, 700, 9000])
@pytest.mark.parametrize(
    ("rho", "noise"), [(0, 0), (0.1, 0), (0.5, 0), (0.9, 0), (1, 0), (0.97, 12), (1, 2)]
)
def test_stretches_and_the_warning_of_a_walk_follow_the_rules(n, rho, noise):
    rng = np.random.default_rng(n)
    for _ in range(12 if n < 1000 else 3):
        y = lfilter([1], [1, -rho], rng.normal(size=n)) + noise * rng.normal(size=n)
        result = fit(Sample(np.arange(n), y))
        inference, codes = result.inference, [warning.code for warning in result.warnings]
        found = inference.part_count if inference.parts == "stretches" else None
        assert found == naive_stretches(result.residuals)
        assert ("strong_autocorrelation" in codes) == naive_wanders(result.residuals)


@pytest.mark.parametrize(
    ("instants", "shared", "parts"),
    [(6, 3, ("stretches", 6)), (6, 0, ("rows", 30)), (3, 3, ("rows", 15))],
)
def test_instants_whose_rows_share_an_error_are_the_stretches(instants, shared, parts):
    x = np.repeat(np.arange(instants), 5)
    y = shared * (-1.0) ** x + np.tile([-2, 1, 0, 2, -1], instants)
    inference = fit(Sample(x, y, time_unit="day")).inference
    assert (inference.parts, inference.part_count) == parts


def test_the_rounding_of_a_perfect_line_is_no_correlation():
    x = np.arange(64.0)
    result = fit(Sample(x, 1e6 + x * 1e-11), Options())
    assert [warning.code for warning in result.warnings] == ["perfect_fit"]
    assert result.inference.parts == "rows"


@pytest.mark.parametrize(("period", "warned"), [(5, False), (7, True)])
def test_newey_west_warns_of_a_correlation_above_a_half(period, warned):
    x = np.arange(70)
    result = fit(Sample(x, np.sin(2 * np.pi * x / period)), Options(covariance="newey_west"))
    assert bool(result.warnings) == warned
