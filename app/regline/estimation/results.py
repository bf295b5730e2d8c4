"""The answer to a fit."""

from dataclasses import dataclass

from regline.estimation.core.covariance import Covariance
from regline.estimation.methods.prediction import Prediction
from regline.estimation.model import Model
from regline.estimation.records import Caveat, Maybe, Record


@dataclass
class Coefficient(Record):
    """An estimate and its inference."""

    estimate: float
    """The least squares estimate."""
    std_error: Maybe
    """Its standard error under the chosen covariance."""
    t: Maybe
    """estimate / std_error."""
    p_value: Maybe
    """P(|T| > |t|) for Student's T: the test that the coefficient is 0."""
    ci_lower: Maybe
    """estimate − critical t · std_error."""
    ci_upper: Maybe
    """estimate + critical t · std_error."""
    classical_std_error: Maybe
    """The standard error under equal error variance, as Excel and R's lm give it."""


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
    """The degrees of freedom of Student's t: n − k for k coefficients, G − 1 for G clusters."""
    confidence: float
    """The level of the intervals."""
    lags: int | None
    """The lags of Newey–West; null under any other covariance."""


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
    """The line for people to read: the one thing that is rounded."""
    coefficients: Coefficients
    """The intercept and the slope."""
    inference: Inference
    """How their inference was made."""
    decomposition: Decomposition
    """The sums of squares."""
    statistics: Statistics
    """The measures of fit."""
    predicted: list[Maybe] | None
    """ŷ along the input, null for a dropped row. Null where per-row lists were not asked for."""
    residuals: list[Maybe] | None
    """û = y − ŷ along the input, like `predicted`."""
    prediction: Prediction | None
    """The line at the values of `at`; null without them."""
    model: Model
    """What to store, and to send to /v1/predict and /v1/calibrate."""
    warnings: list[Caveat]
    """Why figures are null or need care. An ordinary fit has none."""
