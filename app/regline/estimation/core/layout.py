"""How rows make up samples. The kernel is written once, and takes its sums through a layout."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from regline.estimation.core import arithmetic, lazy
from regline.estimation.core.arithmetic import ONE, Array, Flags, Indices, Whole
from regline.estimation.core.lazy import Lazy

_Item = TypeVar("_Item", bound=np.generic)
_Measure: TypeAlias = Callable[[Indices, Indices, "Layout"], Sequence[Array | Flags | Indices]]


class Layout:
    """One sample, whose quantities are scalars. Sums also serve a block of shape `(n, samples)`."""

    def __init__(self, sizes: Whole) -> None:
        self.sizes = cast(Indices, sizes)
        self.starts = cast(Indices, 0)

    total: Callable[[Array], Array] = staticmethod(arithmetic.total)
    dot: Callable[[Array, Array], Array] = staticmethod(arithmetic.dot)

    quick_dot: Callable[[Array, Array], Array] = staticmethod(np.dot)
    """For a block of rows, where the last digit does not matter."""

    def summed(self, sums: Callable[..., list[Array]], *columns: Array) -> list[Array]:
        """`sums(layout, *columns)`, for all of which lazy columns are worked out only once."""
        if Lazy in map(type, columns):
            return list(lazy.by_block(partial(sums, self), *columns).sum(axis=-1))
        return sums(self, *columns)

    def count(self, flags: Flags) -> Indices:
        return cast(Indices, np.count_nonzero(flags))

    def bounds(self, values: Array) -> tuple[Array, Array]:
        if isinstance(values, Lazy):
            values = lazy.by_block(self.bounds, values).ravel()
        return values[values.argmin()], values[values.argmax()]  # a third of min and max's cost

    def spread(self, quantity: NDArray[_Item]) -> NDArray[_Item]:
        """Each sample's quantity, ready to meet the sample's rows."""
        return quantity

    def resized(self, sizes: Indices) -> "Layout":
        """The same samples, with other numbers of items."""
        return type(self)(sizes)

    def steps(self) -> Indices:
        """Each row's number within its sample."""
        return lazy.from_rows(int(self.sizes), np.asarray)

    def lag_product(self, values: Array) -> Array:
        """The sum of each value times the one before it."""
        return self.dot(values[1:], values[:-1])

    def running(self, values: Array) -> tuple[Array, Array]:
        """Running sums from 0, whose differences are sums of neighbours; and their unit."""
        sums, start = np.zeros(len(values) + 1), 1
        for (block,) in lazy.blocks(values):
            sums[start : (start := start + len(block))] = block
        return np.cumsum(sums, out=sums), ONE

    def owners(self, rows: Indices) -> Indices:
        """The sample of each of the rows."""
        return np.zeros(len(rows), np.intp)

    def gather(self, values: Array, rows: Indices) -> Array:
        """For each sample, the sum of the values that belong to its own among the rows."""
        return arithmetic.total(values)

    def at(self, quantity: NDArray[_Item], rows: Indices) -> NDArray[_Item]:
        """The quantity of each row's sample."""
        return quantity[self.owners(rows)] if isinstance(quantity, np.ndarray) else quantity

    def without(
        self, rows: Indices, measure: _Measure, codes: Indices | None = None
    ) -> Sequence[Array]:
        """For each of the rows, a measure of its sample without it or, with codes, its part.

        `measure` is told which among the rows are left out, the rows that remain, and their layout.
        """
        if isinstance(steps := self.steps(), Lazy):  # one at a time, since each rest is long

            def rest_of(which: int, row: int) -> Sequence[Array | Flags | Indices]:
                kept = steps != row if codes is None else lazy.long(codes) != codes[row]
                members = np.flatnonzero(kept)
                return measure(cast(Indices, which), members, Layout(len(members)))

            found = map(rest_of, range(len(rows)), rows.tolist())
            return list(map(np.array, zip(*found, strict=True)))
        whole = Segments(np.broadcast_to(self.at(self.sizes, rows), rows.shape))
        members = whole.steps() + whole.spread(self.at(self.starts, rows))
        left_out = whole.spread(rows)
        kept = members != left_out if codes is None else codes[members] != codes[left_out]
        measures = measure(np.arange(len(rows)), members[kept], Segments(whole.count(kept)))
        return cast(Sequence[Array], measures)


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

    def summed(self, sums: Callable[..., list[Array]], *columns: Array) -> list[Array]:
        return sums(self, *map(np.asarray, columns))

    def count(self, flags: Flags) -> Indices:
        return np.add.reduceat(flags, self.starts, dtype=np.intp)

    def bounds(self, values: Array) -> tuple[Array, Array]:
        return np.minimum.reduceat(values, self.starts), np.maximum.reduceat(values, self.starts)

    def spread(self, quantity: NDArray[_Item]) -> NDArray[_Item]:
        return quantity.repeat(self.sizes) if isinstance(quantity, np.ndarray) else quantity

    def steps(self) -> Indices:
        return np.arange(int(self.sizes.sum())) - self.spread(self.starts)

    def lag_product(self, values: Array) -> Array:
        products = values * np.roll(values, 1)
        products[self.starts] = 0
        return self.total(products)

    def running(self, values: Array) -> tuple[Array, Array]:
        # Each sample is brought to size 1, or a large or failed one would spoil those after it.
        unit = self.dot(values, values) ** 0.5
        sized = np.nan_to_num(values / self.spread(unit), posinf=0, neginf=0)
        return super().running(sized)[0], unit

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
            present = np.zeros(int(labels.max()) + 1, bool)
            for (block,) in lazy.blocks(labels):
                present[block] = True
            codes = labels if present.all() else lazy.take(np.cumsum(present) - 1, labels)
            return cls(lazy.long(codes), Layout(int(np.count_nonzero(present))))
        owners = rows.owners(np.arange(len(labels)))
        keys, codes = np.unique(owners << 32 | labels, return_inverse=True)
        return cls(codes, Segments(np.bincount(keys >> 32)))

    @classmethod
    def starting_at(cls, firsts: Flags, rows: Layout) -> "Parts":
        """Runs of neighbours, each from a marked row on. A sample's first row gets marked."""
        firsts[rows.starts] = True
        starts = np.flatnonzero(firsts)
        if isinstance(firsts, Lazy) and not isinstance(rows, Segments):
            codes = lazy.from_rows(len(firsts), partial(_run_of, starts))
            return cls(codes, Layout(len(starts)), starts)
        return cls(np.cumsum(firsts) - 1, rows.resized(rows.count(firsts)), starts)

    def sums(self, *columns: Array) -> list[Array]:
        """Each column's sum over each part."""
        if not isinstance(self.codes, Lazy):
            columns = tuple(np.broadcast_to(values, len(self.codes)) for values in columns)
            if self.starts is not None:
                return [np.add.reduceat(values, self.starts) for values in columns]
            return [cast(Array, np.bincount(self.codes, values)) for values in columns]
        totals, read = [np.zeros(self.layout.sizes) for _ in columns], lazy.reader(*columns)
        for rows in lazy.spans(len(self.codes)):
            add = self._adder(rows)
            for total, values in zip(totals, read(rows), strict=True):
                add(total, np.broadcast_to(values, rows.stop - rows.start))
        return list(map(lazy.long, totals))

    def _adder(self, rows: slice) -> Callable[[Array, Array], None]:
        """What adds the values of a block of rows to their parts' totals."""
        if self.starts is None:
            codes = np.asarray(self.codes[rows])
            return lambda total, values: np.add.at(total, codes, values)
        first, last = _run_of(self.starts, np.array([rows.start, rows.stop - 1]))
        runs = np.arange(first, last + 1)
        starts = np.maximum(self.starts[runs] - rows.start, 0)
        # reduceat sums pairwise, and so keeps the digits of a long run.
        return lambda total, values: np.add.at(total, runs, np.add.reduceat(values, starts))

    def sums_of(self, parts: slice, *columns: Array) -> list[Array]:
        """Those over some parts of one sample."""
        if (count := parts.stop - parts.start) == self.layout.sizes:
            return self.sums(*columns)
        rows = np.flatnonzero((self.codes >= parts.start) & (self.codes < parts.stop))
        some = Parts(self.codes[rows] - parts.start, Layout(count))
        return some.sums(*lazy.take_all(columns, rows))

    def members(self, parts: Indices) -> Indices:
        """A row of each of some parts."""
        if self.starts is not None:
            return self.starts[parts]
        member, start = np.empty(int(np.sum(self.layout.sizes)), np.intp), 0
        for (codes,) in lazy.blocks(self.codes):
            member[codes] = np.arange(start, start := start + len(codes))
        return member[parts]


def _run_of(starts: Indices, rows: Indices) -> Indices:
    return starts.searchsorted(rows.astype(starts.dtype), "right") - 1
