"""Sums over the rows of one sample, of a stack of samples, or of the parts of a sample."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Generic, NamedTuple

import numpy as np

from regline.estimation.core.arithmetic import Array, Indices, Q

SHORT = 512
"""BLAS sums quickest, but its error grows with the length, so it sums no more terms than this."""
_ONES = np.ones(SHORT)


class Sums(ABC, Generic[Q]):
    """The only steps in which one sample and many differ."""

    @abstractmethod
    def constant(self, value: float, like: Array) -> Q:
        """The same value for each sample of a column."""

    @abstractmethod
    def total(self, values: Array) -> Q: ...

    @abstractmethod
    def dot(self, a: Array, b: Array) -> Q: ...

    @abstractmethod
    def bounds(self, values: Array) -> tuple[Q, Q]:
        """The smallest value and the largest."""

    @abstractmethod
    def products(self, blocks: Iterable[Array]) -> Sequence[Sequence[Q]]:
        """The dot product of every two of some columns, which come a block of rows at a time."""


class _OfOne(Sums[float]):
    def constant(self, value: float, like: Array) -> float:
        return value

    def total(self, values: Array) -> float:
        n = len(values)
        return float(_ONES[:n].dot(values) if n <= SHORT else np.add.reduce(values))

    def dot(self, a: Array, b: Array) -> float:
        if len(a) <= SHORT:
            return float(a.dot(b))
        whole = len(a) - len(a) % SHORT
        of_runs = np.vecdot(a[:whole].reshape(-1, SHORT), b[:whole].reshape(-1, SHORT))
        return self.total(of_runs) + float(a[whole:].dot(b[whole:]))

    def bounds(self, values: Array) -> tuple[float, float]:
        # On a short column this takes a third of the time of min and max.
        return values.item(values.argmin()), values.item(values.argmax())

    def products(self, blocks: Iterable[Array]) -> list[list[float]]:
        each = [np.matvec(block, block) for block in blocks]  # BLAS is slow at block @ block.T
        products: list[list[float]] = reduce(np.add, each).tolist()
        return products


class _OfStack(Sums[Array]):
    def constant(self, value: float, like: Array) -> Array:
        return np.full(like.shape[1], value)

    def total(self, values: Array) -> Array:
        totals: Array = np.ones(len(values)) @ values
        return totals

    def dot(self, a: Array, b: Array) -> Array:
        products: Array = np.vecdot(a.T, b.T)
        return products

    def bounds(self, values: Array) -> tuple[Array, Array]:
        return values.min(axis=0), values.max(axis=0)

    def products(self, blocks: Iterable[Array]) -> list[list[Array]]:
        each = (np.einsum("irs,jrs->ijs", block, block) for block in blocks)
        return [list(row) for row in reduce(np.add, each)]


ONE: Sums[float] = _OfOne()
"""For one sample. A column has the shape `(rows,)`, and a sum is a float."""
STACK: Sums[Array] = _OfStack()
"""For samples of one size, at most `SHORT`. A column has the shape `(rows, samples)`, and a sum is
an array with an element for each sample."""

total, dot, bounds = ONE.total, ONE.dot, ONE.bounds


class Parts(NamedTuple):
    """A cut of one sample's rows into parts, such as clusters."""

    codes: Indices
    """The part of each row, numbered from 0."""
    size: int
    starts: Indices | None = None
    """The first row of each part, where the parts are runs of neighbours."""

    @classmethod
    def of(cls, labels: Indices) -> Parts:
        """The rows that share a label, which is a whole number from 0."""
        if labels.max() >= 4 * len(labels):  # a small group of a request with many labels
            distinct, codes = np.unique(labels, return_inverse=True)
            return cls(codes, len(distinct))
        numbers = np.cumsum(np.bincount(labels) > 0) - 1
        return cls(numbers[labels], int(numbers[-1]) + 1)

    @classmethod
    def runs(cls, values: Array | Indices) -> Parts:
        """The runs of equal neighbours."""
        firsts = np.ones(len(values), bool)
        np.not_equal(values[1:], values[:-1], out=firsts[1:])
        starts = firsts.nonzero()[0]
        return cls(firsts.cumsum() - 1, len(starts), starts)

    def sums(self, values: Array) -> Array:
        if self.starts is None:
            return np.bincount(self.codes, values).astype(np.float64, copy=False)
        return np.add.reduceat(values, self.starts)
