"""Long columns that take no memory: each is worked out a block at a time, whenever it is read.

A formula over rows is written once, for arrays. Given a `Lazy` column, numpy's operators make
another, and only a sum or a search runs through the rows. So the memory of a long sample is its
input and the few columns that are `held`, however many steps lie between. An array that a lazy
column was made from must not be written to afterwards.

A lazy column has an array's interface and is typed as one. Whatever this module does not know of
numpy gets the column as a real array, which costs memory and changes no result.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, TypeAlias, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

CACHE_CELLS = 16_384
"""How many doubles to work on at once, so that the temporaries stay in the cache."""
LONG = 100_000
"""Up to this many rows, every step can be an array, which is quicker."""
ROOMY = 750_000
"""Up to this many rows, there is room to hold a column only because it is slow to work out."""
_RANGES = 16
"""About so many parts of a longer column are sorted, one after another."""

_Item = TypeVar("_Item", bound=np.generic)
_Value = TypeVar("_Value")
_Block: TypeAlias = NDArray[np.generic]
Rows: TypeAlias = slice | NDArray[np.intp]
_Known: TypeAlias = dict[object, _Block]
"""The steps that have been worked out for some rows, so that a shared one is taken once."""
_Read: TypeAlias = Callable[[Rows, _Known], _Block]


class Lazy(NDArrayOperatorsMixin):
    ndim = 1

    def __init__(self, size: int, read: _Read, array: _Block | None = None) -> None:
        self.size, self.read = size, read
        self._array = array
        """The values, where they are held."""

    def __len__(self) -> int:
        return self.size

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self.read(slice(0, 0), {}).dtype

    def __array__(self, dtype: None = None, copy: bool | None = None) -> _Block:
        if self._array is not None:
            return np.array(self._array, dtype, copy=copy)
        whole = np.empty(self.size, dtype or self.dtype)
        for rows in spans(self.size):
            whole[rows] = self.read(rows, {})
        return whole

    def __array_ufunc__(
        self,
        ufunc: np.ufunc,
        method: str,
        *inputs: object,
        out: Sequence[object] = (),
        **options: object,
    ) -> object:
        if method != "__call__" or ufunc.nout > 1 or ufunc.signature or options:
            return getattr(ufunc, method)(*map(_whole, inputs), **options)
        result = each(ufunc, *inputs)
        for target in cast(Sequence[_Block], out):
            target[:] = result
            return target
        return result

    def __array_function__(
        self,
        function: Callable[..., object],
        _: object,
        arguments: Sequence[object],
        options: dict[str, object],
    ) -> object:
        if function in _BY_BLOCKS:
            return _BY_BLOCKS[function](*arguments, **options)
        return function(*map(_whole, arguments), **options)

    def __iter__(self) -> Iterator[object]:
        return iter(np.asarray(self))

    def __bool__(self) -> bool:
        raise ValueError("A column is neither true nor false.")

    def __getitem__(self, index: "int | slice | NDArray[np.intp]") -> object:
        read = self.read
        if isinstance(index, slice):
            index = cast(NDArray[np.intp], _shifted(range(self.size)[index]))
        elif np.ndim(index) == 0:
            return read(np.array([index]) % self.size, {})[0]
        elif cast(_Block, index).dtype.kind == "b":
            index = _where_true(cast(_Block, index))
        size, places = len(cast(_Block, index)), _reader(index)
        taken = Lazy(size, lambda rows, known: read(cast(Rows, places(rows, known)), {}))
        return taken if size > LONG else np.asarray(taken)

    def __setitem__(self, index: "int | slice | Lazy | NDArray[np.intp]", values: object) -> None:
        """Columns that were made from this one keep its old values, as they would an array's."""
        self._array = None
        if isinstance(index, slice):
            assert index == slice(None)
            self.read = _reader(values)
        elif not isinstance(index, int) and index.dtype.kind == "b":
            self.read = _reader(each(np.where, index, values, self))
        else:
            for place, value in np.broadcast(index, cast(_Block, values)):
                self.read = partial(_patched, self.read, int(place), value)

    take = __getitem__

    def astype(self, kind: type[np.generic]) -> object:
        return each(np.ndarray.astype, self, kind)

    def nonzero(self) -> tuple[NDArray[np.intp]]:
        return (_where_true(cast(_Block, self)),)

    def any(self) -> bool:
        return any(self.read(rows, {}).any() for rows in spans(self.size))

    def all(self) -> bool:
        return not (~self).any()

    def min(self) -> object:
        return np.min(by_block(np.min, self))

    def max(self) -> object:
        return np.max(by_block(np.max, self))


def _whole(value: object) -> object:
    if isinstance(value, list | tuple):
        return type(value)(map(_whole, value))
    return np.asarray(value) if isinstance(value, Lazy) else value


def _reader(operand: object) -> _Read:
    if isinstance(operand, Lazy):
        return operand.read
    if isinstance(operand, np.ndarray) and operand.ndim:
        return lambda rows, _: operand[rows] if isinstance(rows, slice) else operand.take(rows)
    return lambda *_: cast(_Block, operand)


def _shifted(places: range) -> Lazy:
    """Rows that follow each other. They are read as a slice, which copies nothing."""
    assert places.step == 1

    def read(rows: Rows, _: _Known) -> _Block:
        if isinstance(rows, slice):
            return cast(_Block, slice(places.start + rows.start, places.start + rows.stop))
        return rows + places.start

    return Lazy(len(places), read)


def _patched(read: _Read, place: int, value: np.generic, rows: Rows, known: _Known) -> _Block:
    if isinstance(rows, slice) and not rows.start <= place < rows.stop:
        return read(rows, known)
    values = read(rows, known).copy()
    values[_numbers(rows) == place] = value
    return values


def _numbers(rows: Rows) -> NDArray[np.intp]:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows.astype(np.intp)


def _count(rows: Rows) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def _where_true(flags: _Block) -> NDArray[np.intp]:
    found, count, read = np.empty(len(flags), np.int32), 0, _reader(flags)
    for rows in spans(len(flags)):
        places = read(rows, {}).nonzero()[0]
        found[count : (count := count + len(places))] = places + rows.start
    found.resize(count, refcheck=False)
    return _narrow(cast(NDArray[np.intp], found))


def _narrow(positions: NDArray[np.intp]) -> NDArray[np.intp]:
    """In half the usual bytes, where there are many."""
    kind = np.int32 if len(positions) > LONG else np.intp
    return cast(NDArray[np.intp], positions.astype(kind, copy=False))


def _sorted(values: Lazy) -> _Block:
    whole = np.array(values)
    whole.sort()
    return long(whole)


def _order(values: Lazy, kind: Literal["stable"] | None = None) -> NDArray[np.intp]:
    """A range of values at a time, since numpy's argsort takes two whole columns."""
    if len(values) <= ROOMY:
        return _narrow(np.asarray(values).argsort(kind=kind))
    column = cast(_Block, values)
    drawn = np.sort(column[np.random.default_rng(0).integers(len(values), size=_RANGES**2)])
    cuts = np.unique(np.asarray(drawn)[_RANGES::_RANGES])

    def range_of(block: _Block) -> NDArray[np.uint8]:
        """Odd for a value that is a cut. Those need no sorting, so ties make no range long."""
        return (cuts.searchsorted(block) + cuts.searchsorted(block, "right")).astype(np.uint8)

    ranges, order, end = held(each(range_of, column)), np.empty(len(values), np.int32), 0
    for number in range(2 * len(cuts) + 1):
        rows = _where_true(ranges == number)
        if number % 2 == 0:
            rows = rows[np.asarray(column[rows]).argsort(kind=kind)]
        order[end : (end := end + len(rows))] = rows
    return cast(NDArray[np.intp], order)


def _full_like(like: Lazy, value: float) -> Lazy:
    dtype = like.dtype
    return Lazy(len(like), lambda rows, _: np.full(_count(rows), value, dtype))


def spans(size: int) -> Iterator[slice]:
    for start in range(0, size, CACHE_CELLS):
        yield slice(start, min(start + CACHE_CELLS, size))


def _lazy_size(operands: Sequence[object]) -> int | None:
    for operand in operands:
        if isinstance(operand, Lazy):
            return operand.size
    return None


def long(values: NDArray[_Item]) -> NDArray[_Item]:
    """The same column, from which all that follows is lazy if it is long."""
    if len(values) <= LONG or isinstance(values, Lazy):
        return values
    return cast(NDArray[_Item], Lazy(len(values), _reader(values), values))


def held(values: NDArray[_Item]) -> NDArray[_Item]:
    """The same column, worked out once and kept."""
    return long(np.asarray(values)) if isinstance(values, Lazy) else values


def held_if_roomy(values: NDArray[_Item]) -> NDArray[_Item]:
    return held(values) if len(values) <= ROOMY else values


def from_rows(size: int, function: Callable[[NDArray[np.intp]], NDArray[_Item]]) -> NDArray[_Item]:
    """The column that is a function of its rows' numbers."""
    if size <= LONG:
        return function(np.arange(size))
    return cast(NDArray[_Item], Lazy(size, lambda rows, _: function(_numbers(rows))))


def from_blocks(size: int, block: Callable[[int], NDArray[np.float64]]) -> NDArray[np.float64]:
    """The column that has a function for its `spans`, by their numbers."""

    def read(rows: Rows, _: _Known) -> _Block:
        if (
            isinstance(rows, slice)
            and rows.start % CACHE_CELLS == 0
            and _count(rows) <= CACHE_CELLS
        ):
            return block(rows.start // CACHE_CELLS)[: _count(rows)]
        (numbers, places), values = np.divmod(_numbers(rows), CACHE_CELLS), np.empty(_count(rows))
        for number in set(numbers.tolist()):
            values[numbers == number] = block(number)[places[numbers == number]]
        return values

    return cast(NDArray[np.float64], Lazy(size, read))


def each(function: Callable[..., _Value], *operands: object) -> _Value:
    """A function that works row by row, of columns and numbers: lazily, if a column is lazy."""
    if (size := _lazy_size(operands)) is None:
        return function(*operands)
    readers, step = list(map(_reader, operands)), object()

    def read_step(rows: Rows, known: _Known) -> _Block:
        if step not in known:
            known[step] = cast(_Block, function(*[read(rows, known) for read in readers]))
        return known[step]

    return cast(_Value, Lazy(size, read_step))


def reader(*columns: NDArray[_Item] | Lazy) -> Callable[[Rows], Sequence[NDArray[_Item]]]:
    """What gives some rows of all the columns, whose shared steps are taken once."""
    readers = list(map(_reader, columns))

    def read_all(rows: Rows) -> Sequence[NDArray[_Item]]:
        known: _Known = {}
        return cast(Sequence[NDArray[_Item]], [read(rows, known) for read in readers])

    return read_all


def blocks(*columns: NDArray[_Item] | Lazy) -> Iterator[Sequence[NDArray[_Item]]]:
    """The columns as arrays: a block at a time if any is lazy, and otherwise whole."""
    if (size := _lazy_size(columns)) is None:
        return iter([cast(Sequence[NDArray[_Item]], columns)])
    return map(reader(*columns), spans(size))


def by_block(function: Callable[..., object], *columns: object) -> NDArray[np.float64]:
    """A function's values for all blocks, which lie along the last axis."""
    found = [function(*block) for block in blocks(*cast(Sequence[_Block], columns))]
    return np.ascontiguousarray(np.transpose(cast(list[float], found)))


def take(values: NDArray[_Item], rows: NDArray[np.intp]) -> NDArray[_Item]:
    """`values[rows]`, lazily if the rows are many."""
    if len(rows) > LONG or isinstance(values, Lazy):
        return cast(NDArray[_Item], Lazy(len(values), _reader(values))[rows])
    return values.take(rows)


def take_all(columns: Sequence[NDArray[_Item]], rows: NDArray[np.intp]) -> list[NDArray[_Item]]:
    """The same rows of several columns."""
    if not 0 < len(rows) <= LONG:
        return [take(column, rows) for column in columns]
    pieces = map(reader(*columns), (rows[span] for span in spans(len(rows))))
    return list(map(np.concatenate, zip(*pieces, strict=True)))


def put(target: NDArray[_Item], rows: NDArray[np.intp], values: NDArray[_Item]) -> None:
    """`target[rows] = values`."""
    for places, block in blocks(cast(_Block, rows), cast(_Block, values)):
        target[cast(NDArray[np.intp], places)] = block


def inverse(order: NDArray[np.intp]) -> NDArray[np.intp]:
    """Where each row stands in an order of all rows."""
    places = np.empty_like(order)
    put(places, order, from_rows(len(order), np.asarray))
    return long(places)


def previous(values: NDArray[_Item]) -> NDArray[_Item]:
    """The value of the row before; for the first row, that of the last."""
    if not isinstance(values, Lazy):
        return np.roll(values, 1)
    read, size = values.read, len(values)

    def read_previous(rows: Rows, _: _Known) -> _Block:
        if isinstance(rows, slice) and rows.start:
            return read(slice(rows.start - 1, rows.stop - 1), {})
        return read((_numbers(rows) - 1) % size, {})

    return cast(NDArray[_Item], Lazy(size, read_previous))


_BY_BLOCKS: dict[object, Callable[..., object]] = {
    np.where: partial(each, np.where),
    np.full_like: _full_like,
    np.count_nonzero: lambda flags: int(by_block(np.count_nonzero, flags).sum()),
    np.flatnonzero: _where_true,
    np.sort: _sorted,
    np.argsort: _order,
    np.ndim: lambda _: 1,
}
