"""The answer to a fit."""

from dataclasses import dataclass

from regline.estimation.calibration import Calibration
from regline.estimation.core.covariance import Covariance, PartKind, Widening
from regline.estimation.core.student import Alternative
from regline.estimation.model import Model
from regline.estimation.prediction import Prediction
from regline.estimation.records import Maybe, MaybeList, Record
from regline.estimation.warnings import ResultWarning


@dataclass
class Coefficient(Record):
    """An estimate and its inference."""

    estimate: float
    """The estimate."""
    std_error: Maybe
    """Its standard error under the chosen covariance."""
    t: Maybe
    """(estimate − null value) / std_error."""
    p_value: Maybe
    """The test of the null value: scale·t on Student's t with `df`, against the alternative."""
    ci_lower: Maybe
    """estimate − critical t · std_error / scale."""
    ci_upper: Maybe
    """estimate + critical t · std_error / scale."""
    classical_std_error: Maybe
    """The standard error under equal error variance, as Excel and R's lm give it."""
    df: Maybe
    """The degrees of freedom of its t: a real number under the jackknife; else `inference.df`."""
    scale: Maybe
    """The jackknife's a: how far it overstates the error where variances are equal. Otherwise 1."""

    def __str__(self) -> str:
        interval = f"{self.ci_lower:.4g} to {self.ci_upper:.4g}"
        return f"{self.estimate:.4g} ({interval}), p = {self.p_value:.2g}"


@dataclass
class Coefficients(Record):
    """The line y = intercept + slope·x."""

    intercept: Coefficient | None
    """ȳ − slope·x̄; null through the origin."""
    slope: Coefficient
    """Σw(x − x̄)(y − ȳ) / Σw(x − x̄)²; through the origin, Σwxy / Σwx²."""


@dataclass
class Inference(Record):
    """How standard errors, tests and intervals were made."""

    covariance: Covariance
    """The covariance estimator."""
    df: int
    """n − k for k coefficients; G − 1 for G clusters or stretches. See each coefficient's `df`."""
    confidence: float
    """The level of the intervals."""
    lags: int | None
    """The lags of Newey–West; null under any other covariance."""
    parts: PartKind | None
    """What the jackknife left out in turn; null under any other covariance."""
    part_count: int | None
    """How many of those there are."""
    ordered: bool
    """Whether the rows were taken as a series. Partitions of moments never are."""
    widened_for: Widening | None
    """Why intervals may be wider than the jackknife's own; null where none is."""
    null_slope: float
    """The value that the slope is tested against."""
    null_intercept: float | None
    """The value that the intercept is tested against; null through the origin."""
    alternative: Alternative
    """The alternative of both tests. Intervals are two-sided whatever it is."""


@dataclass
class Decomposition(Record):
    """TSS = ESS + SSR."""

    tss: float
    """The total sum of squares, Σw(y − ȳ)²."""
    ess: float
    """The explained sum of squares, Σw(ŷ − ȳ)²."""
    ssr: Maybe
    """The sum of squared residuals, Σw·û²; null only where moments cannot resolve it."""
    centered: bool
    """False through the origin, where 0 takes the place of ȳ."""
    f: Maybe
    """The classical ANOVA F: ESS / (SSR / (n − k))."""
    f_p_value: Maybe
    """Its p-value, with 1 and n − k degrees of freedom."""


@dataclass
class Statistics(Record):
    """How well the line fits."""

    r_squared: Maybe
    """ESS / TSS."""
    adjusted_r_squared: Maybe
    """1 − (SSR / TSS)·(n − 1) / (n − k); through the origin, n in place of n − 1."""
    correlation: Maybe
    """Pearson's r, weighted, and centred also through the origin."""
    ser: Maybe
    """The standard error of the regression, √(SSR / (n − k))."""
    rmse: Maybe
    """The root mean squared error, √(SSR / n); with weights, √(SSR / Σw)."""
    log_likelihood: Maybe
    """(Σ ln w − n·(ln(2π·SSR / n) + 1)) / 2, under normal errors."""
    aic: Maybe
    """−2·log_likelihood + 2(k + 1)."""
    bic: Maybe
    """−2·log_likelihood + (k + 1)·ln n."""


@dataclass
class Fit(Record):
    """A fitted line."""

    n: int
    """The rows in the fit: those that are complete and of positive weight."""
    n_dropped: int
    """The rows left out for a missing value."""
    equation: str
    """The line for people to read, rounded to within a ten-thousandth of y's range."""
    coefficients: Coefficients
    """The intercept and the slope."""
    inference: Inference
    """How their inference was made."""
    decomposition: Decomposition
    """The sums of squares."""
    statistics: Statistics
    """The measures of fit."""
    predicted: MaybeList | None
    """ŷ along the input in y's own units, null for a dropped row. Null without `per_row`."""
    residuals: MaybeList | None
    """û = y − ŷ along the input, like `predicted`; under a log of y, on the log's scale."""
    prediction: Prediction | None
    """The line at the values of `at` or `at_times`; null without them."""
    calibration: Calibration | None
    """Where the line reaches the values of `at_y`; null without them."""
    model: Model
    """What to store, in order to predict or calibrate later."""
    warnings: list[ResultWarning]
    """Why figures are null or need care. An ordinary fit has none."""

    def __repr__(self) -> str:
        statistics, level = self.statistics, f"{100 * self.inference.confidence:g}%"
        lines = [
            self.equation,
            f"n = {self.n:,}, R² = {statistics.r_squared:.3g}, SER = {statistics.ser:.4g}",
            f"slope, {level} {self.inference.covariance}: {self.coefficients.slope}",
        ]
        return "\n".join(lines + [f"warning: {each.message}" for each in self.warnings])
