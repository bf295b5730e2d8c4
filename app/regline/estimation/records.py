"""What results are made of: records and warnings."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import repeat
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np

from regline.estimation.core.arithmetic import Indices

Maybe: TypeAlias = float | None
"""A number that can be undefined: NaN in Python, null in JSON."""

MAX_ROWS_NAMED = 20


class Record:
    """The base of every result. Its annotations and docstrings are its JSON schema.

    In Python a list of numbers is a numpy array, and the record of a batch holds an array
    in every numeric field until `unstack` parts it.
    """

    __pydantic_config__: ClassVar[Any] = {
        "use_attribute_docstrings": True,
        "extra": "forbid",
        "strict": True,
        "allow_inf_nan": False,
        "json_schema_serialization_defaults_required": True,
    }


_Record = TypeVar("_Record", bound=Record)


def unstack(batch: _Record, count: int) -> list[_Record]:
    """One record a sample, from a record whose arrays have the samples on their last axis."""

    def part(value: object) -> Any:
        if isinstance(value, Record):
            return unstack(value, count)
        return value.T.tolist() if isinstance(value, np.ndarray) else repeat(value, count)

    return list(map(type(batch), *map(part, vars(batch).values())))


class Choice(StrEnum):
    """An option that takes any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((member for member in cls if member == str(value).lower()), None)


class WarningCode(StrEnum):
    """Why a figure is null, or should be read with care."""

    NO_DEGREES_OF_FREEDOM = "no_degrees_of_freedom"
    CONSTANT_Y = "constant_y"
    PERFECT_FIT = "perfect_fit"
    LEVERAGE_ONE = "leverage_one"
    DEGENERATE_COVARIANCE = "degenerate_covariance"
    FEW_CLUSTERS = "few_clusters"
    STRONG_AUTOCORRELATION = "strong_autocorrelation"
    ROWS_DROPPED = "rows_dropped"
    EXTRAPOLATION = "extrapolation"
    WEIGHTS_NEEDED = "weights_needed"
    NOT_CONVERGED = "not_converged"
    UNRESOLVED_RESIDUALS = "unresolved_residuals"
    UNDEFINED = "undefined"


@dataclass
class Caveat(Record):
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
    WarningCode.DEGENERATE_COVARIANCE: "The scores of a coefficient vanish, or are lost to "
    "rounding beside a far outlier, so this covariance gives it no standard error.",
    WarningCode.FEW_CLUSTERS: "With fewer than 30 clusters, cluster-robust standard errors tend "
    "to be too small.",
    WarningCode.STRONG_AUTOCORRELATION: "Neighbouring residuals have a correlation above 0.5, "
    "where Newey-West standard errors tend to be too small. Consider /v1/fit/ar1.",
    WarningCode.ROWS_DROPPED: "Rows with a missing value were left out.",
    WarningCode.EXTRAPOLATION: "Some values of x lie outside the range that the line was "
    "fitted on.",
    WarningCode.WEIGHTS_NEEDED: "The model is weighted, so the interval of a new observation "
    "needs its weight. Send the model with weights to /v1/predict or /v1/calibrate.",
    WarningCode.NOT_CONVERGED: "rho was still changing in the last round, whose estimates "
    "these are.",
    WarningCode.UNRESOLVED_RESIDUALS: "The residual sum of squares is too small a part of the "
    "total to recover from moments, so it and inference are undefined. Send rows to /v1/fit.",
}


def first_rows(rows: Sequence[int] | Indices) -> list[int]:
    return [int(row) for row in rows[:MAX_ROWS_NAMED]]


def caveat(code: WarningCode, rows: Sequence[int] | Indices = ()) -> Caveat:
    return Caveat(code, _MESSAGES[code], first_rows(rows))


def undefined(message: str, rows: Sequence[int] | Indices = ()) -> Caveat:
    return Caveat(WarningCode.UNDEFINED, message, first_rows(rows))
