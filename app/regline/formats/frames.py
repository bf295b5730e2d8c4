"""Fits as the columns of a table: one row for each group, with no Python object for each."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from regline.estimation.core.arithmetic import anywhere
from regline.estimation.methods.groups import GroupLines
from regline.estimation.options import Options
from regline.estimation.records import Batch, Masked
from regline.estimation.results import Fit
from regline.estimation.warnings import Concern, WarningCode

Columns: TypeAlias = dict[str, NDArray[np.generic]]

NO_GROUP = np.array([None])
_PREDICTED = ("predicted", "std_error", "ci_lower", "ci_upper", "pi_lower", "pi_upper")


def _labels(values: object) -> list[str]:
    array = np.asarray(values)
    if array.dtype.kind == "M":
        return np.datetime_as_string(array, "auto").tolist()  # type: ignore[no-any-return]
    return [repr(float(value)).removesuffix(".0") for value in array]


def _by_value(fields: dict[str, object], word: str, labels: Sequence[str]) -> dict[str, object]:
    """A column for each field and each value that it was asked at."""
    # Where a masked list is absent, its numbers are NaN.
    lists = {name: v.value if isinstance(v, Masked) else v for name, v in fields.items()}
    return {
        f"{name}_{word}_{label}": values[i] if isinstance(values, np.ndarray) else np.nan
        for i, label in enumerate(labels)
        for name, values in lists.items()
    }


def _numbers(fit: Fit, options: Options) -> dict[str, object]:
    intercept, slope, sums = fit.coefficients.intercept, fit.coefficients.slope, fit.decomposition
    columns: dict[str, object] = {
        "intercept": intercept.estimate if intercept else np.nan,
        "intercept_std_error": intercept.std_error if intercept else np.nan,
        "slope": slope.estimate,
        "slope_std_error": slope.std_error,
        "slope_p_value": slope.p_value,
        "slope_ci_lower": slope.ci_lower,
        "slope_ci_upper": slope.ci_upper,
        "r_squared": fit.statistics.r_squared,
        "ser": fit.statistics.ser,
        "tss": sums.tss,
        "ess": sums.ess,
        "ssr": sums.ssr,
    }
    if fit.prediction:
        at = options.at_times if options.at is None else options.at
        fields = {name: getattr(fit.prediction, name) for name in _PREDICTED}
        columns |= _by_value(fields, "at", _labels(at))
    if fit.calibration and isinstance(estimates := fit.calibration.estimates, Batch):
        fields = {k: v for k, v in vars(estimates.columns).items() if v is not None}
        columns |= _by_value(fields, "at_y", _labels(options.at_y))
    return columns


def _codes(concerns: list[Concern], size: int) -> NDArray[np.object_]:
    """Each sample's warning codes, parted by spaces."""
    bits, codes = np.zeros(size, np.intp), list(WarningCode)
    for concern in concerns:
        if anywhere(concern.found):
            bits |= np.where(concern.found, 1 << codes.index(concern.code), 0)
    sets, which = np.unique(bits, return_inverse=True)
    texts = [" ".join(c for i, c in enumerate(codes) if each >> i & 1) or None for each in sets]
    return np.array(texts, object)[which]


def _shown(values: object, present: NDArray[np.bool_]) -> NDArray[np.generic]:
    column = np.asarray(values)
    blank = {"M": np.datetime64("NaT"), "O": None}.get(column.dtype.kind, np.nan)
    return np.where(present, column, np.array(blank))


def fits_table(lines: GroupLines, options: Options) -> Columns:
    """All columns but the groups' keys."""
    fit, grouping = lines.answer.fit, lines.grouping
    fitted = ~grouping.failed
    columns = {name: _shown(values, fitted) for name, values in _numbers(fit, options).items()}
    if lines.difference:
        for name, values in vars(lines.difference).items():
            key = "slope_difference" + f"_{name}" * (name != "estimate")
            columns[key] = _shown(values, lines.compared)
    return {
        "n": grouping.counts,
        "n_dropped": np.broadcast_to(fit.n_dropped, fitted.shape),
        **columns,
        "warnings": _shown(_codes(lines.answer.concerns, grouping.size), fitted),
        "error": grouping.errors.code,
    }


def rows_table(lines: GroupLines) -> Columns:
    assert lines.predicted is not None
    assert lines.residuals is not None
    return {"predicted": lines.predicted, "residual": lines.residuals}
