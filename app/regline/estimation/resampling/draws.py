"""What the bootstrap and the simulation share: seeds, and chunks of replications."""

import secrets
from collections.abc import Iterator

import numpy as np

from regline.estimation.core.arithmetic import BLOCK


def seeded(seed: int | None) -> tuple[np.random.Generator, int]:
    """A generator and its seed. A drawn seed fits every client's integer type."""
    seed = secrets.randbits(31) if seed is None else seed
    return np.random.Generator(np.random.SFC64(seed)), seed


def chunks(n: int, replications: int) -> Iterator[int]:
    """How many samples of n rows to draw at a time, so that memory does not grow."""
    step = max(1, 2 * BLOCK // n)
    for start in range(0, replications, step):
        yield min(step, replications - start)
