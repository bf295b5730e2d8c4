"""Populations to draw from, in standard units: x and the errors have mean 0 and variance 1."""

import math
from dataclasses import dataclass

import numpy as np

from regline.estimation.core.arithmetic import EPSILON, NAN, Array
from regline.estimation.records import Choice


class XDistribution(Choice):
    """The shape of the distribution of x."""

    NORMAL = "normal"
    UNIFORM = "uniform"
    LOGNORMAL = "lognormal"


class ErrorDistribution(Choice):
    """The shape of the distribution of the errors."""

    NORMAL = "normal"
    UNIFORM = "uniform"
    STUDENT_T = "student_t"


@dataclass
class Population:
    """y = intercept + slope·x + u. The API's `SimulateRequest` describes each field."""

    intercept: float = 0.0
    slope: float = 1.0
    x_distribution: XDistribution = XDistribution.NORMAL
    x_mean: float = 1.0
    x_std: float = 1.0
    error_distribution: ErrorDistribution = ErrorDistribution.NORMAL
    error_df: float = 5.0
    error_std: float = 1.0
    heteroskedastic: bool = False
    correlation_with_x: float = 0.0
    autocorrelation: float = 0.0

    def __post_init__(self) -> None:
        self.x_distribution = XDistribution(self.x_distribution)  # their names will do
        self.error_distribution = ErrorDistribution(self.error_distribution)

    def draw(self, rng: np.random.Generator, n: int, count: int) -> tuple[Array, Array]:
        """Standardised x and errors of `count` samples, each of the shape `(n, count)`."""
        x, errors = (
            _autoregress(self._standard(rng, name, (count, n)).T, self.autocorrelation)
            for name in (self.x_distribution, self.error_distribution)
        )
        if self.heteroskedastic:
            errors *= abs(x)
        if rho := self.correlation_with_x:
            errors = rho * x + math.sqrt(1 - rho * rho) * errors
        return x, errors

    def _standard(self, rng: np.random.Generator, name: str, size: tuple[int, int]) -> Array:
        match name:
            case XDistribution.UNIFORM:
                return rng.uniform(-math.sqrt(3), math.sqrt(3), size)
            case ErrorDistribution.STUDENT_T:
                return rng.standard_t(self.error_df, size) * math.sqrt(1 - 2 / self.error_df)
            case XDistribution.LOGNORMAL:
                ratio = self.x_std / self.x_mean
                variance = math.log1p(ratio * ratio)
                return np.expm1(rng.normal(-variance / 2, math.sqrt(variance), size)) / ratio
        return rng.standard_normal(size)

    def _x_shape(self) -> tuple[float, float]:
        """The skewness and kurtosis of x."""
        if self.x_distribution is XDistribution.LOGNORMAL:
            ratio = self.x_std / self.x_mean
            w = 1 + ratio * ratio
            return (w + 2) * ratio, w**4 + 2 * w**3 + 3 * w**2 - 3
        return 0.0, 1.8 if self.x_distribution is XDistribution.UNIFORM else 3.0

    def asymptotic_std(self, n: int) -> tuple[float, float]:
        """Of the intercept and of the slope; NaN where an assumption of the formulas is broken.

        With z for standardised x and m = mean/std, Var(H·u)/E(H²)² is Var((1 - m·z)·u).
        """
        if self.correlation_with_x or self.autocorrelation:
            return NAN, NAN
        third, fourth = self._x_shape() if self.heteroskedastic else (0.0, 1.0)
        m = self.x_mean / self.x_std
        return (
            self.error_std * math.sqrt((1 - 2 * m * third + m * m * fourth) / n),
            self.error_std / self.x_std * math.sqrt(fourth / n),
        )


def _autoregress(shocks: Array, rho: float) -> Array:
    """A stationary AR(1) series of variance 1. Each pass doubles the lags that it has summed."""
    shocks[1:] *= math.sqrt(1 - rho * rho)
    reach = 1
    while reach < len(shocks) and abs(rho) > EPSILON:
        shocks[reach:] += rho * shocks[:-reach]
        reach, rho = 2 * reach, rho * rho
    return shocks
