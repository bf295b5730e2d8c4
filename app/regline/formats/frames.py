"""Fits as the columns of a table, with one row for each group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from regline import estimation
from regline.estimation.calibration import IntervalKind, InverseEstimate
from regline.estimation.core.adjustment import slope_distribution
from regline.estimation.core.arithmetic import NAN, NO_ROWS, Array, Indices, quietly
from regline.estimation.core.band import std_error_at
from regline.estimation.core.covariance import Covariance
from regline.estimation.core.student import Uncertainty
from regline.estimation.inputs import Column
from regline.estimation.methods.groups import Group, GroupedFit, GroupLines, SlopeDifference
from regline.estimation.methods.stacks import Stack
from regline.estimation.options import Options
from regline.estimation.records import Record
from regline.estimation.results import Fit
from regline.estimation.sample import Labels, Sample
from regline.estimation.warnings import ResultWarning, WarningCode

type Columns = dict[str, NDArray[np.generic]]

NO_GROUP = np.array([None])
_OF_INTERCEPT = ("intercept", "intercept_std_error")
_OF_SLOPE = ("slope", "slope_std_error", "slope_p_value", "slope_ci_lower", "slope_ci_upper")
_FIGURES = (*_OF_INTERCEPT, *_OF_SLOPE, "r_squared", "ser", "tss", "ess", "ssr")
_PREDICTED = ("predicted", "std_error", "ci_lower", "ci_upper", "pi_lower", "pi_upper")


def _figures(fit: Fit) -> tuple[float, ...]:
    intercept, slope, sums = fit.coefficients.intercept, fit.coefficients.slope, fit.decomposition
    return (
        *((intercept.estimate, intercept.std_error) if intercept else (NAN, NAN)),
        *(slope.estimate, slope.std_error, slope.p_value, slope.ci_lower, slope.ci_upper),
        *(fit.statistics.r_squared, fit.statistics.ser, sums.tss, sums.ess, sums.ssr),
    )


def _figures_of_stack(stack: Stack, options: Options) -> tuple[Array, ...]:
    line, slope, std_error = stack.estimate, stack.estimate.slope, stack.band.slope_std_error
    of_slope = Uncertainty(std_error, np.ones_like(slope), np.full_like(slope, line.df))
    if stack.polynomials:
        of_slope.scale, of_slope.df = slope_distribution(*stack.polynomials)
    _, p = of_slope.test(slope - options.null_slope, options.alternative)
    margin = of_slope.margin(options.confidence)
    return (
        *(line.intercept, std_error_at(stack.band, -line.pivot - line.pivot_low)),
        *(slope, std_error, p, slope - margin, slope + margin),
        *(line.r_squared, np.sqrt(line.error_variance), line.tss, line.ess, line.ssr),
    )


def _labels(values: Column) -> list[str]:
    array = np.asarray(values)
    if array.dtype.kind == "M":
        return [str(text) for text in np.datetime_as_string(array, "auto")]
    return [repr(float(value)).removesuffix(".0") for value in array]


def _predictions(fits: Sequence[Fit | None], at: Column) -> Columns:
    labels = _labels(at)
    table = np.full((len(labels), len(_PREDICTED), len(fits)), NAN)
    for group, fit in enumerate(fits):
        for field, name in enumerate(_PREDICTED):
            if fit and (values := getattr(fit.prediction, name)) is not None:
                table[:, field, group] = values
    return {
        f"{name}_at_{label}": table[i, field]
        for i, label in enumerate(labels)
        for field, name in enumerate(_PREDICTED)
    }


def _field(records: Sequence[Record | None], name: str) -> NDArray[np.generic]:
    """One field of each record, and null for a missing record."""
    values = [getattr(record, name, None) for record in records]
    if name.endswith("time"):
        return np.array([time and time.replace(tzinfo=None) for time in values], "datetime64[us]")
    return np.array(values, object if name == "kind" else float)


def _calibrations(fits: Sequence[Fit | None], at_y: Column, timed: bool) -> Columns:
    """Two rays have their limits in columns of their own, so that none is read as a bound."""
    columns: Columns = {}
    names = [name for name in InverseEstimate.__annotations__ if timed or "time" not in name]
    limits = [name for name in names if name.startswith(("lower", "upper"))]
    for i, label in enumerate(_labels(at_y)):
        found = [fit.calibration.estimates[i] if fit and fit.calibration else None for fit in fits]
        rays = [each if each and each.kind is IntervalKind.TWO_RAYS else None for each in found]
        bounded = [None if ray else each for each, ray in zip(found, rays, strict=True)]
        for name in names:
            columns[f"{name}_at_y_{label}"] = _field(bounded if name in limits else found, name)
        columns |= {f"excluded_{name}_at_y_{label}": _field(rays, name) for name in limits}
    return columns


def _differences(groups: Sequence[Group]) -> Columns:
    differences = [group.slope_difference for group in groups]
    estimate, *others = SlopeDifference.__annotations__
    columns = {f"slope_difference_{name}": _field(differences, name) for name in others}
    return {"slope_difference": _field(differences, estimate)} | columns


def _codes(warnings: Sequence[ResultWarning]) -> str | None:
    """The codes, separated by spaces."""
    found = {warning.code for warning in warnings}
    return " ".join(code for code in WarningCode if code in found) if found else None


def _columns(result: GroupedFit, sample: Sample, options: Options, compared: bool) -> Columns:
    fits = [group.fit for group in result.groups]
    figures = np.full((len(_FIGURES), len(fits)), NAN)
    for group, fit in enumerate(fits):
        if fit:
            figures[:, group] = _figures(fit)
    columns: Columns = dict(zip(_FIGURES, figures, strict=True))
    if (at := options.at_times if options.at is None else options.at) is not None:
        columns |= _predictions(fits, at)
    if options.at_y is not None:
        columns |= _calibrations(fits, options.at_y, timed=sample.x_axis.unit is not None)
    if compared:
        columns |= _differences(result.groups)
    warnings = [fit and _codes(fit.warnings + result.warnings) for fit in fits]
    errors = [group.error and group.error.code for group in result.groups]
    return columns | {"warnings": np.array(warnings, object), "error": np.array(errors, object)}


@quietly
def fits_table(
    sample: Sample, labels: Labels | None, options: Options, reference: str | None
) -> tuple[Indices, Columns]:
    """Each group's position among the labels' keys, and all columns but those keys.

    Without labels the whole sample is one group, whose error is raised.
    """
    options = replace(options, per_row=False)
    if labels is None:
        whole = estimation.fit(sample, options)
        result = GroupedFit([Group("", whole, None, None)], None, None, None, [])
        counts: Columns = {"n": np.array([whole.n]), "n_dropped": np.array([whole.n_dropped])}
        return NO_ROWS, counts | _columns(result, sample, options, compared=False)
    lines, compared = GroupLines(sample, labels, options, reference), reference is not None
    # Where only the lines are asked for, stacks fill their rows without a record for each group.
    plain = lines.specification.at is None and lines.specification.at_y is None and not compared
    result = lines.fits([] if plain else lines.stacks, pooled=False)
    columns = _columns(result, sample, options, compared)
    for stack in lines.stacks if plain else []:
        for name, values in zip(_FIGURES, _figures_of_stack(stack, options), strict=True):
            columns[name][stack.groups[stack.ordinary]] = values[stack.ordinary]
    counts = {"n": lines.grouping.counted.sizes, "n_dropped": lines.grouping.dropped.sizes}
    return lines.grouping.kept, counts | columns


def rows_table(sample: Sample, labels: Labels | None, options: Options) -> Columns:
    if options.covariance is Covariance.JACKKNIFE and sample.clusters is None:
        # The rows do not show the covariance, and this is quickest.
        options = replace(options, covariance=Covariance.CLASSICAL, ordered=False)
    if labels is None:
        whole = estimation.fit(sample, options)
        predicted, residuals = whole.predicted, whole.residuals
    else:
        predicted, residuals = GroupLines(sample, labels, options).per_row()
    return {"predicted": np.asarray(predicted), "residual": np.asarray(residuals)}
