"""Student's t: p-values and critical values."""

from functools import lru_cache

import numpy as np
from scipy import special

from regline.estimation.core.arithmetic import PerSample


def two_sided_p(t: PerSample, df: PerSample) -> PerSample:
    return 2 * special.stdtr(df * 1.0, -abs(t))


@lru_cache(maxsize=4096)
def _critical(df: int, confidence: float) -> float:
    # From the lower tail, which keeps its digits as the confidence nears 1.
    return abs(float(special.stdtrit(float(df), (1 - confidence) / 2)))


def critical_t(df: PerSample, confidence: float) -> PerSample:
    if not isinstance(df, np.ndarray):
        return _critical(df, confidence)
    distinct, which = np.unique(df, return_inverse=True)
    return np.array([_critical(each, confidence) for each in distinct.tolist()])[which]
