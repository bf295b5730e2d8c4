"""How rows make up samples. The kernel is written once, and takes its sums through a layout."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from regline.estimation.core import arithmetic
from regline.estimation.core.arithmetic import CACHE_CELLS, ONE, Array, Flags, Indices, Whole

_Item = TypeVar("_Item", bound=np.generic)


class Layout:
    """One sample, whose quantities are scalars. Sums also serve a block of shape `(n, samples)`."""

    def __init__(self, sizes: Whole) -> None:
        self.sizes = cast(Indices, sizes)
        self.starts = cast(Indices, 0)

    total: Callable[[Array], Array] = staticmethod(arithmetic.total)
    dot: Callable[[Array, Array], Array] = staticmethod(arithmetic.dot)

    quick_dot: Callable[[Array, Array], Array] = staticmethod(np.dot)
    """For one of the `blocks`, where the last digit does not matter."""

    def count(self, flags: Flags) -> Indices:
        return cast(Indices, np.count_nonzero(flags))

    def bounds(self, values: Array) -> tuple[Array, Array]:
        return values[values.argmin()], values[values.argmax()]  # a third of min and max's cost

    def spread(self, quantity: NDArray[_Item]) -> NDArray[_Item]:
        """Each sample's quantity, ready to meet the sample's rows."""
        return quantity

    def resized(self, sizes: Indices) -> "Layout":
        """The same samples, with other numbers of items."""
        return type(self)(sizes)

    def steps(self) -> Indices:
        """Each row's number within its sample."""
        return np.arange(int(self.sizes))

    def blocks(self) -> Iterator[slice]:
        """Runs of rows that fit the cache. Sums over them add up to the samples' sums."""
        for start in range(0, int(self.sizes), CACHE_CELLS):
            yield slice(start, start + CACHE_CELLS)

    def lag_product(self, values: Array) -> Array:
        """The sum of each value times the one before it."""
        return self.dot(values[1:], values[:-1])

    def running(self, values: Array) -> tuple[Array, Array]:
        """Running sums from 0, whose differences are sums of neighbours; and their unit."""
        sums = np.zeros(len(values) + 1)
        np.cumsum(values, out=sums[1:])
        return sums, ONE

    def owners(self, rows: Indices) -> Indices:
        """The sample of each of the rows."""
        return np.zeros(len(rows), np.intp)

    def gather(self, values: Array, rows: Indices) -> Array:
        """For each sample, the sum of the values that belong to its own among the rows."""
        return arithmetic.total(values)

    def at(self, quantity: NDArray[_Item], rows: Indices) -> NDArray[_Item]:
        """The quantity of each row's sample."""
        return quantity[self.owners(rows)] if isinstance(quantity, np.ndarray) else quantity

    def others(self, rows: Indices, codes: Indices | None = None) -> tuple[Indices, "Segments"]:
        """For each of the rows, the rest of its sample; with codes, those of another code."""
        whole = Segments(np.broadcast_to(self.at(self.sizes, rows), rows.shape))
        members = whole.steps() + whole.spread(self.at(self.starts, rows))
        left_out = whole.spread(rows)
        kept = members != left_out if codes is None else codes[members] != codes[left_out]
        return members[kept], Segments(whole.count(kept))


class Segments(Layout):
    """Samples of any sizes but 0, one after another. Their quantities are arrays."""

    def __init__(self, sizes: Indices) -> None:
        self.sizes = sizes
        self.starts = np.cumsum(sizes) - sizes

    @cached_property
    def _owners(self) -> Indices:
        return self.spread(np.arange(len(self.sizes)))

    def total(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def dot(self, a: Array, b: Array) -> Array:
        return self.total(a * b)

    quick_dot = dot

    def count(self, flags: Flags) -> Indices:
        return np.add.reduceat(flags, self.starts, dtype=np.intp)

    def bounds(self, values: Array) -> tuple[Array, Array]:
        return np.minimum.reduceat(values, self.starts), np.maximum.reduceat(values, self.starts)

    def spread(self, quantity: NDArray[_Item]) -> NDArray[_Item]:
        return quantity.repeat(self.sizes) if isinstance(quantity, np.ndarray) else quantity

    def steps(self) -> Indices:
        return np.arange(int(self.sizes.sum())) - self.spread(self.starts)

    def blocks(self) -> Iterator[slice]:
        yield slice(None)

    def lag_product(self, values: Array) -> Array:
        products = values * np.roll(values, 1)
        products[self.starts] = 0
        return self.total(products)

    def running(self, values: Array) -> tuple[Array, Array]:
        # Each sample is brought to size 1, or a large or failed one would spoil those after it.
        unit = self.dot(values, values) ** 0.5
        return super().running(np.nan_to_num(values / self.spread(unit), posinf=0, neginf=0))[
            0
        ], unit

    def owners(self, rows: Indices) -> Indices:
        return self._owners[rows]

    def gather(self, values: Array, rows: Indices) -> Array:
        return cast(Array, np.bincount(self.owners(rows), values, len(self.sizes)))


class Parts(NamedTuple):
    """A cut of each sample's rows into parts, numbered from 0 in the order of the samples."""

    codes: Indices
    layout: Layout
    """How the parts make up the samples."""
    starts: Indices | None = None
    """Where each begins, if they are runs of neighbours."""

    @classmethod
    def of(cls, labels: Indices, rows: Layout) -> "Parts":
        """The rows of a sample that share a label, which is a small whole number."""
        if not isinstance(rows, Segments):
            ranks = np.cumsum(np.bincount(labels) > 0)
            return cls(ranks[labels] - 1, Layout(int(ranks[-1])))
        owners = rows.owners(np.arange(len(labels)))
        keys, codes = np.unique(owners << 32 | labels, return_inverse=True)
        return cls(codes, Segments(np.bincount(keys >> 32)))

    @classmethod
    def starting_at(cls, firsts: Flags, rows: Layout) -> "Parts":
        """Runs of neighbours, each from a marked row on. A sample's first row gets marked."""
        firsts[rows.starts] = True
        return cls(np.cumsum(firsts) - 1, rows.resized(rows.count(firsts)), np.flatnonzero(firsts))

    def sums(self, values: Array) -> Array:
        values = np.broadcast_to(values, self.codes.shape)
        if self.starts is not None:
            return np.add.reduceat(values, self.starts)
        return cast(Array, np.bincount(self.codes, values))
