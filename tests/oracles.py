"""Independent answers to test against: exact fractions, and values frozen from R."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).parent / "data"
R = json.loads((DATA / "reference.json").read_text())
CALIFORNIA = json.loads((DATA.parent.parent / "examples" / "california.json").read_text())


def exact_fit(x, y, weights=None, intercept=True):
    """The textbook formulas in rational arithmetic, with nothing rounded before the end."""
    x, y = [Fraction(float(v)) for v in x], [Fraction(float(v)) for v in y]
    w = [Fraction(1)] * len(x) if weights is None else [Fraction(float(v)) for v in weights]

    def total(*columns):
        return sum(math.prod(row) for row in zip(w, *columns, strict=True))

    x_mean, y_mean = (total(x) / sum(w), total(y) / sum(w)) if intercept else (0, 0)
    dx, dy = [v - x_mean for v in x], [v - y_mean for v in y]
    sxx, slope = total(dx, dx), total(dx, dy) / total(dx, dx)
    u = [b - slope * a for a, b in zip(dx, dy, strict=True)]
    share = 1 / sum(w) if intercept else 0
    slack = [1 - wi * (share + d * d / sxx) for wi, d in zip(w, dx, strict=True)]

    def hc3(pull):
        rows = zip(w, dx, u, slack, strict=True)
        return math.sqrt(sum((wi * pull(d) * ui / s) ** 2 for wi, d, ui, s in rows))

    exact = {
        "intercept": y_mean - slope * x_mean,
        "slope": slope,
        "tss": total(dy, dy),
        "ess": slope * slope * sxx,
        "ssr": total(u, u),
    }
    if all(slack):
        exact["slope_std_error"] = hc3(lambda d: d / sxx)
        exact["intercept_std_error"] = hc3(lambda d: share - x_mean * d / sxx)
    return {name: float(value) for name, value in exact.items()} | {"residuals": np.array(u, float)}


def hard_samples(seed, n=40):
    """Kinds of data on which least squares in doubles is known to lose digits."""
    rng = np.random.default_rng(seed)
    i, noise, spread = np.arange(n, dtype=float), rng.normal(size=n), rng.uniform(1, 1000, n)
    trend = 5 + 0.01 * i + 0.02 * noise
    return {
        "ordinary": (spread, 30 + 0.2 * spread + 10 * noise),
        "seconds since 1970": (1.79e9 + 10 * i, trend),
        "microseconds since 1970": (1.79e15 + 3 * i, trend),
        "nanoseconds, a minute apart": (1.79e18 + 6e10 * i, trend),
        "a counter near 1e12": (i, 1e12 + 0.5 * i + noise),
        "one clock against another": (1.79e9 + 60 * i, 1.79e9 + 60.0006 * i + 1e-3 * noise),
        "a near-perfect line": (spread, 0.25 + 1.002 * spread + 1e-8 * noise),
        "tiny units": (spread * 1e-50, (spread + 100 * noise + 500) * 1e-50),
        "tiny x, huge y": (spread * 1e-50, (spread + 100 * noise + 500) * 1e47),
        "huge x, tiny y": (spread * 1e47, (spread + 100 * noise + 500) * 1e-50),
    }


def close(expected, tolerance):
    """A relative comparison only: pytest's default absolute slack would pass any tiny number."""
    return pytest.approx(expected, rel=tolerance, abs=0, nan_ok=True)


def exact_jackknife(x, y, weights=None, parts=None, intercept=True):
    """A function that gives v, a and K for the line at any x, or for the slope at None.

    Each refit is a linear map of y, so v² is a quadratic form whose moments are traces.
    """
    x, y = ([Fraction(float(v)) for v in column] for column in (x, y))
    w = [Fraction(1)] * len(x) if weights is None else [Fraction(float(v)) for v in weights]
    parts = list(range(len(x)) if parts is None else parts)

    def pulls(left_out, at):
        kept = [wi * (part != left_out) for wi, part in zip(w, parts, strict=True)]
        mean = np.dot(kept, x) / sum(kept) * intercept
        dx = np.array(x) - mean
        slope = kept * dx / np.dot(kept, dx * dx)
        level = np.array(kept) / sum(kept) * intercept
        return slope if at is None else level + slope * (Fraction(at) - mean)

    def moments(at):
        whole = pulls(None, at)
        shifts = np.array([pulls(part, at) - whole for part in set(parts)])
        gram = (shifts / w) @ shifts.T
        mean, variance = np.trace(gram), (gram * gram).sum()
        v = math.sqrt(((shifts @ y) ** 2).sum())
        return [v, math.sqrt(mean / (whole * whole / w).sum()), float(mean * mean / variance)]

    return moments


def flat(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in flat(item, f"{path}/{key}").items()}
    return {path: value}
