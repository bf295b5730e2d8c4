"""The standard deviation of the errors as a function of x, for the limits of a new observation.

After Altman (1993): a quadratic is fitted to the sizes of the residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.polynomial.polynomial import polyval

from regline.estimation.core.arithmetic import Array, Q, blocks, sqrt
from regline.estimation.core.line import Line
from regline.estimation.records import Length, Record

FEWEST_ROWS = 10
_EVIDENT = 3.2
"""The n·R² above which the quadratic is used. Equal variance reaches it one time in five, and then
costs little, whereas unequal variance that is missed costs much."""
_FLOOR = 0.2
_FEWEST_DF = 3
"""At a lone far x the quadratic rests on one row, but the other rows still bound the scatter."""
_COLLINEAR = 1e-9


@dataclass
class Scatter(Record):
    """The standard deviation of an error of weight 1, where it varies with x. The polynomials are
    in u, which runs from -1 at `x_min` to 1 at `x_max`. Beyond those, the standard deviation
    follows its tangent if that rises, and otherwise stays as it is."""

    std: Annotated[list[float], Length(3)]
    """The 3 coefficients of a quadratic, the constant first."""
    floor: float
    """The least standard deviation."""
    leverage: Annotated[list[float], Length(5)]
    """The 5 coefficients of a quartic: 1 over the degrees of freedom of `std`,
    which are at least 3."""

    def at(self, u: Array) -> tuple[Array, Array]:
        """The standard deviation and its degrees of freedom."""
        edge = np.clip(u, -1, 1)
        rise = np.maximum((self.std[1] + 2 * self.std[2] * edge) * (u - edge), 0)
        std = np.maximum(polyval(edge, self.std), self.floor) + rise
        return std, np.maximum(1 / polyval(edge, self.leverage), _FEWEST_DF)


def position(x: Array, x_min: Q, x_max: Q) -> Array:
    """u."""
    return (x - x_min) * (2 / (x_max - x_min)) - 1


def size_sums(line: Line[Q]) -> Sequence[Sequence[Q]]:
    """The products of 1, u, u² and the residuals' sizes, each at the variance of its error."""
    x, residuals, found = line.regressor.x, line.scaled_residuals(), line.estimate

    def columns(rows: slice) -> Array:
        u: Array = position(x[rows], found.x_min, found.x_max)
        block = np.empty((4, *u.shape))
        block[0], block[1], block[2] = 1, u, u * u
        block[3] = abs(residuals[rows]) / np.sqrt(line.one_minus_h[rows])
        return block

    return line.regressor.sums.products(map(columns, blocks(len(x))))


def scatter_of(sums: Sequence[Sequence[float]]) -> Scatter | None:
    """The fitted quadratic, from `size_sums`; None where equal variance explains the sizes."""
    (n, u, v, a), (_, uu, uv, ua), (_, _, vv, va), (*_, aa) = sums
    # Gram-Schmidt: v = u² becomes q = v − tilt·u − lift, which is orthogonal to 1 and to u.
    u_mean, a_mean = u / n, a / n
    suu, sua, saa = uu - u * u_mean, ua - u * a_mean, aa - a * a_mean
    if not (suu > 0 and saa > _COLLINEAR * aa):
        return None
    tilt = (uv - v * u_mean) / suu
    lift = v / n - tilt * u_mean
    sqq, sqa = vv - tilt * uv - lift * v, va - tilt * ua - lift * a
    if sqq < _COLLINEAR * vv:  # x has only two values
        sqq = np.inf
    slope, bend = sua / suu, sqa / sqq
    explained = slope * sua + bend * sqa
    if not n * explained / saa > _EVIDENT:
        return None
    # From the mean size to a standard deviation: the squares must add up as the residuals' do.
    scale = sqrt(aa / (a * a_mean + explained))
    std = a_mean - slope * u_mean - bend * lift, slope - bend * tilt, bend
    leverage = [
        1 / n + u_mean**2 / suu + lift**2 / sqq,
        -2 * u_mean / suu + 2 * lift * tilt / sqq,
        1 / suu + (tilt**2 - 2 * lift) / sqq,
        -2 * tilt / sqq,
        1 / sqq,
    ]
    return Scatter([scale * term for term in std], _FLOOR * scale * a_mean, leverage)
