"""Why a figure is null, or should be read with care."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from regline.estimation.records import Record

MAX_ROWS_NAMED = 20


class WarningCode(StrEnum):
    """The kinds of warning."""

    NO_DEGREES_OF_FREEDOM = "no_degrees_of_freedom"
    CONSTANT_Y = "constant_y"
    PERFECT_FIT = "perfect_fit"
    LEVERAGE_ONE = "leverage_one"
    DEGENERATE_COVARIANCE = "degenerate_covariance"
    FEW_CLUSTERS = "few_clusters"
    STRONG_AUTOCORRELATION = "strong_autocorrelation"
    LIMITS_OF_THE_FIT = "limits_of_the_fit"
    ROWS_DROPPED = "rows_dropped"
    EXTRAPOLATION = "extrapolation"
    WEIGHTS_NEEDED = "weights_needed"
    NOT_CONVERGED = "not_converged"
    UNRESOLVED_RESIDUALS = "unresolved_residuals"
    BEFORE_LAST_READING = "before_last_reading"
    NOT_REACHED = "not_reached"
    UNDEFINED = "undefined"


@dataclass
class ResultWarning(Record):
    """A warning that comes with an answer."""

    code: WarningCode
    """The kind of warning, for programs."""
    message: str
    """The cause and its effect, for people."""
    rows: list[int]
    """The first 20 rows concerned, as zero-based positions in the request."""


_MESSAGES = {
    WarningCode.NO_DEGREES_OF_FREEDOM: "There are only as many rows as coefficients, so nothing "
    "is left to estimate the error variance from, and inference is undefined.",
    WarningCode.CONSTANT_Y: "y does not vary, so the slope is 0, and R², the correlation and "
    "inference are undefined.",
    WarningCode.PERFECT_FIT: "The points lie on a line to within their own rounding, so "
    "inference is undefined.",
    WarningCode.LEVERAGE_ONE: "One row alone sets the slope, so its error cannot be seen, and "
    "all but classical inference is undefined.",
    WarningCode.DEGENERATE_COVARIANCE: "One cluster or stretch alone sets the slope, or the scores "
    "of a coefficient vanish or are lost beside a far outlier, so this covariance gives it no "
    "standard error.",
    WarningCode.FEW_CLUSTERS: "With fewer than 30 clusters, these standard errors tend to be too "
    "small. The covariance jackknife allows for that.",
    WarningCode.STRONG_AUTOCORRELATION: "The residuals move in long swings, which may be a random "
    "walk, a cycle or a curve. The intervals allow for a random walk. For a cycle, send its period "
    'to /v1/forecast. If the rows are independent and merely sorted, send "ordered": false.',
    WarningCode.ROWS_DROPPED: "Rows with a missing value were left out.",
    WarningCode.WEIGHTS_NEEDED: "The model is weighted, so the interval of a new observation "
    "needs its weight. Predict or calibrate from the model, with the new observations' weights.",
    WarningCode.NOT_CONVERGED: "rho was still changing in the last round, whose estimates "
    "these are.",
    WarningCode.UNRESOLVED_RESIDUALS: "The residual sum of squares is too small a part of the "
    "total to recover from moments, so it and inference are undefined. Fit the rows themselves.",
}


def first_rows(rows: Sequence[int] | NDArray[np.intp]) -> list[int]:
    return [int(row) for row in rows[:MAX_ROWS_NAMED]]


def warning(
    code: WarningCode, rows: Sequence[int] | NDArray[np.intp] = (), message: str = ""
) -> ResultWarning:
    return ResultWarning(code, message or _MESSAGES[code], first_rows(rows))


def undefined(message: str) -> ResultWarning:
    return warning(WarningCode.UNDEFINED, message=message)


def about(code: WarningCode, concerned: NDArray[np.bool_], message: str) -> list[ResultWarning]:
    """A warning of the marked values of a list, if there are any."""
    rows = concerned.nonzero()[0]
    return [warning(code, rows, message)] if len(rows) else []
