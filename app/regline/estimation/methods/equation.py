"""The line in words, with as many digits as it takes to give the line again."""

from regline.estimation.axis import Axis
from regline.estimation.core.ols import Estimate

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


def equation(line: Estimate[float], x_axis: Axis, y_axis: Axis) -> str:
    x, y, constant, slope = x_axis.term(), y_axis.term(), line.intercept, line.slope
    tolerance = _TOLERANCE * (line.y_max - line.y_min or abs(line.y_max))
    digits = _digits(constant, slope, (line.x_min, line.x_max), tolerance)
    if not line.has_intercept:
        return f"{y} = {slope:.{digits or _ALL_DIGITS}g} * {x}"
    if not digits:  # the two terms cancel beyond what doubles hold, so x gets an origin
        constant = line.level - slope * line.pivot_low
        x = f"({x} {_signed(-line.pivot, _ALL_DIGITS)})"
        ends = line.x_min - line.pivot, line.x_max - line.pivot
        digits = _digits(constant, slope, ends, tolerance) or _ALL_DIGITS
    return f"{y} = {constant:.{digits}g} {_signed(slope, digits)} * {x}"
