"""Whether a series' growth rate drifts, by the local linear trend model (Harvey).

In that model the level and the slope each follow a random walk, and a reading has noise on top.
Only long swings show the slope's walk, so a few readings spread over the series are enough.
"""

import numpy as np

from regline.estimation.core.arithmetic import Array
from regline.estimation.core.carryover import gls, normalised

_READINGS = 24
_NOISES = [1e-4, 0.02, 0.2, 2, 100]
_RATES = [0, 1e2, 1e3, 1e4, 1e5]
"""The candidate variances of the noise and of the slope's walk, in units of the level's walk.
The unit of time is the series' span."""
_PRIOR = 0.05
"""That of each rate of drift, beside 1 for none."""


def slope_variance(times: Array, residuals: Array) -> float:
    """The variance that the slope gains in a unit of time; 0 unless it likelier drifts than not."""
    some = np.linspace(0, len(times) - 1, min(len(times), _READINGS)).round().astype(np.intp)
    span = times[-1] - times[0]
    t = 1 + (times[some] - times[0]) / span  # the line absorbs where the walks start
    earlier, later = np.minimum.outer(t, t), np.maximum.outer(t, t)
    of_level, of_slope = earlier, earlier**2 * (3 * later - earlier) / 6
    noises, rates = (each.ravel() for each in np.meshgrid(_NOISES, _RATES))
    covariances = of_level + np.multiply.outer(rates, of_slope)
    covariances += np.multiply.outer(noises, np.eye(len(t)))
    table = np.array([np.ones(len(t)), t, residuals[some]])
    products = table @ np.linalg.solve(covariances, table.T)
    fits = gls(products, np.linalg.slogdet(covariances).logabsdet, len(t))
    weights = normalised(fits.log_likelihood + np.log(np.where(rates > 0, _PRIOR, 1)))
    if not weights[rates > 0].sum() > 0.5:
        return 0.0
    return float(weights @ (fits.variance * rates) / span**3)
