"""The line in words, with as many digits as it takes to give the line again."""

from regline.estimation.axis import Axis
from regline.estimation.core.arithmetic import choose
from regline.estimation.core.ols import Estimate
from regline.estimation.records import for_each

_FEWEST_DIGITS, _ALL_DIGITS = 6, 17
_TOLERANCE = 1e-4
"""How far the equation may miss the line over the data, as a part of y's range."""


def _signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"


def _digits(constant: float, slope: float, ends: tuple[float, float], tolerance: float) -> int:
    """The fewest that keep `constant + slope·x` within the tolerance at both ends, or 0."""
    size = abs(constant) + abs(slope) * max(-ends[0], ends[1])
    if size * 5 * 10.0**-_FEWEST_DIGITS <= tolerance:
        return _FEWEST_DIGITS
    room = tolerance - 4e-16 * size  # whoever evaluates it rounds too
    for digits in range(_FEWEST_DIGITS, _ALL_DIGITS + 1):
        lost, tilt = (float(f"{value:.{digits}g}") - value for value in (constant, slope))
        if max(abs(lost + tilt * end) for end in ends) <= room:
            return digits
    return 0


def _equation(
    slope: float, intercept: float, ends_from: float, ends_to: float, tolerance: float,
    pivot: float, height: float, x: str, y: str, has_intercept: bool,
) -> str:  # fmt: skip
    digits = _digits(intercept, slope, (ends_from, ends_to), tolerance)
    if not has_intercept:
        return f"{y} = {slope:.{digits or _ALL_DIGITS}g} * {x}"
    if not digits:  # the two terms cancel beyond what doubles hold, so x gets an origin
        intercept, x = height, f"({x} {_signed(-pivot, _ALL_DIGITS)})"
        ends = ends_from - pivot, ends_to - pivot
        digits = _digits(intercept, slope, ends, tolerance) or _ALL_DIGITS
    return f"{y} = {intercept:.{digits}g} {_signed(slope, digits)} * {x}"


def equation(line: Estimate, x: Axis, y: Axis, has_intercept: bool) -> str:
    y_range = line.y_max - line.y_min
    tolerance = _TOLERANCE * choose(y_range > 0, y_range, abs(line.y_max))
    height = line.level - line.slope * line.pivot_low
    numbers = line.slope, line.intercept, line.x_min, line.x_max, tolerance, line.pivot, height
    return for_each(_equation, *numbers, x.term(), y.term(), has_intercept)
