"""Dense cross products, through one small buffer that stays in the cache.

A strip of each column is copied, less its shift, and multiplied in short runs. Short sums, added
pairwise at the end, are both faster and more exact than one long sum. Each strip takes as few
NumPy calls as it can: threads wait for the interpreter's lock between them.
"""

import threading
from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from plainfit.linalg import Floats, Indices
from plainfit.linalg.piece import Feature

# Up to this many columns, dot products beat BLAS's symmetric product.
NARROW = 8
_WIDE, _CACHED_CELLS = 64, 50_000
_DOT_ROWS, _PRODUCT_ROWS, _TILE_ROWS = 512, 1_024, 64
# NumPy lets other threads run only during a call that makes more products than this.
_UNLOCKED_DOTS = 500
_LOWER = np.tri(NARROW, dtype=bool)

_scratch = threading.local()


def longest_sum(columns: int, rows: int) -> float:
    """About how many terms a cross product adds one after another."""
    # A dot product runs in 16 lanes; a matrix product runs in panels of 256.
    return min(rows, _DOT_ROWS) / 16 if columns <= NARROW else min(rows, 256)


def strips_for(features: Sequence[Feature] | Floats, rows: int, are_read: bool) -> "Strips":
    """For strips of up to `rows` rows. If they `are_read`, `Strips.latest` holds each in turn."""
    if isinstance(features, np.ndarray):
        return Strips([(None, 0.0)] * len(features), rows, features if len(features) else None)
    matrix = _side_by_side(features) if rows * len(features) > _CACHED_CELLS else None
    is_whole = matrix is not None and len(matrix) == len(features) - 1 and matrix.flags.f_contiguous
    if is_whole and len(features) >= NARROW and not are_read:
        return _RowStrips(features, rows, matrix)
    return Strips(features, rows, matrix)


class Strips:
    """Sums the cross products of the constant and the features, but for the constant's own."""

    def __init__(self, features: Sequence[Feature], rows: int, matrix: NDArray[Any] | None) -> None:
        """`matrix` holds the leading features, where they can be copied in one call."""
        self._width = width = len(features) + 1
        self._run = _DOT_ROWS if width <= NARROW else _PRODUCT_ROWS
        if width > _WIDE or (width > NARROW and rows <= 4 * _PRODUCT_ROWS):
            self._run = rows
        self._products: list[Floats] = []
        self._matrix, together = matrix, 0 if matrix is None else len(matrix)
        if together:
            self._shifts = np.array([shift for _, shift in features[:together]])
        self._apart = list(enumerate(features, 1))[together:]
        self._is_unshifted = bool(together) and not (self._apart or self._shifts.any())
        self._allocate(rows)

    def _allocate(self, rows: int) -> None:
        if rows <= _DOT_ROWS:
            self._memory = np.empty((self._width, rows))
        else:
            # The padding keeps the features from competing for the same cache lines.
            self._memory = _reused(self._width, (rows + -rows % self._run) // 8 * 8 + 72)
        self._memory[0] = 1.0

    def add(self, rows: slice, root: Floats | None) -> None:
        """Add these rows, each times `root`. Only the last strip may be short."""
        count = rows.stop - rows.start
        strip = self.latest = self._memory[:, :count]
        if root is not None and self._is_unshifted:
            np.multiply(self._matrix[:, rows], root, out=strip[1:])  # type: ignore[index]
        elif self._matrix is not None:
            together = strip[1 : len(self._matrix) + 1]
            np.subtract(self._matrix[:, rows], self._shifts[:, None], out=together)
        for at, (values, shift) in self._apart:
            np.subtract(values[rows], shift, out=strip[at], dtype=np.float64)
        if root is not None:
            strip[0] = root
            if not self._is_unshifted:
                strip[1:] *= root
        runs = self._runs(self._memory, count)
        if self._width > NARROW:
            self._keep(_summed(runs @ runs.transpose(0, 2, 1)))
            return
        # Given no `out`, NumPy takes the runs innermost, and each leaves the cache unfinished.
        products = np.zeros((len(runs), self._width - 1, self._width))
        if 2 * len(runs) > _UNLOCKED_DOTS:
            for at in range(1, self._width):
                np.vecdot(runs[:, at, None], runs[:, : at + 1], out=products[:, at - 1, : at + 1])
        else:
            np.vecdot(runs[:, 1:, None], runs[:, None], out=products)
        self._products.append(products)

    def is_finite(self) -> bool:
        return isfinite(self._products[-1].sum())

    def total(self) -> Floats:
        if not self._products:
            return np.zeros((self._width, self._width))
        sums: Floats = self._products[0][0]
        if len(self._products) > 1 or len(self._products[0]) > 1:
            # NumPy adds pairwise only along a contiguous axis.
            sums = np.concatenate(self._products).transpose(1, 2, 0).copy().sum(axis=2)
        if self._width > NARROW:
            return sums
        total = np.zeros((self._width, self._width))
        total[1:] = sums
        return np.where(_LOWER[: self._width, : self._width], total, total.T)

    def _runs(self, memory: Floats, count: int) -> Floats:
        """The first `count` of each row, by run. Zeros fill the last run."""
        if count <= self._run:
            return memory[None, :, :count]
        padded = count + -count % self._run
        if padded > count:
            memory[:, count:padded] = 0.0
        return memory[:, :padded].reshape(len(memory), -1, self._run).transpose(1, 0, 2)

    def _keep(self, products: Floats) -> None:
        if self._width > _WIDE and self._products:
            self._products[0] += products
        else:
            self._products.append(products[None])


class _RowStrips(Strips):
    """For a C-ordered array and one more feature. Its rows are copied as they lie, unturned."""

    def _allocate(self, rows: int) -> None:
        rows += -rows % self._run
        self._memory, self._ends = _reused(rows, self._width - 2), np.ones((2, rows))
        self._tile = np.tile(self._shifts, _TILE_ROWS)

    def add(self, rows: slice, root: Floats | None) -> None:
        assert self._matrix is not None
        count, tile = rows.stop - rows.start, self._tile
        given, strip = self._matrix.T[rows], self._memory[:count]
        tiled = count - count % _TILE_ROWS
        # Many rows at a time, since NumPy pays for each turn of its inner loop.
        flat = strip[:tiled].reshape(-1, len(tile))
        np.subtract(given[:tiled].reshape(flat.shape), tile, out=flat)
        if tiled < count:
            np.subtract(given[tiled:], self._shifts, out=strip[tiled:])
        ((_, (values, shift)),) = self._apart
        np.subtract(values[rows], shift, out=self._ends[1, :count], dtype=np.float64)
        if root is not None:
            strip *= root[:, None]
            self._ends[0, :count] = root
            self._ends[1, :count] *= root
        inner, ends = self._runs(self._memory.T, count), self._runs(self._ends, count)
        products = np.empty((self._width, self._width))
        edge = slice(None, None, self._width - 1)
        products[1:-1, 1:-1] = _summed(inner @ inner.transpose(0, 2, 1))
        products[edge, 1:-1] = _summed(ends @ inner.transpose(0, 2, 1))
        products[1:-1, edge] = products[edge, 1:-1].T
        products[edge, edge] = _summed(np.vecdot(ends[:, None], ends[:, :, None]))
        self._keep(products)


def products_of_parts(
    features: Sequence[Feature], weights: Floats | None, parts: Sequence[Indices]
) -> list[Floats]:
    """The parts hold every row once. Each feature is moved, so that a part's rows lie together."""
    order = np.concatenate(parts)
    memory = _reused(len(features) + 2, len(order) // 8 * 8 + 72)[:, : len(order)]
    moved, spare = memory[:-1], memory[-1]
    for row, (values, shift) in zip(moved[1:], features, strict=True):
        # Read in order, it is in the cache for the move. "clip" spares NumPy a copy.
        np.subtract(values, shift, out=spare, dtype=np.float64).take(order, out=row, mode="clip")
    moved[0] = 1.0
    if weights is not None:
        moved *= np.sqrt(weights[order])
    sets = np.split(moved, np.cumsum(list(map(len, parts[:-1]))), axis=1)
    return list(map(_in_runs, sets))


def _in_runs(columns: Floats) -> Floats:
    count = columns.shape[1] // _PRODUCT_ROWS * (len(columns) <= _WIDE)
    runs, rest = np.split(columns, [count * _PRODUCT_ROWS], axis=1)
    runs = runs.reshape(len(columns), count, _PRODUCT_ROWS).transpose(1, 0, 2)
    total: Floats = rest @ rest.T
    return total + _summed(runs @ runs.transpose(0, 2, 1)) if count else total


def _summed(by_run: Floats) -> Floats:
    total: Floats = by_run[0] if len(by_run) == 1 else by_run.sum(axis=0)
    return total


def _reused(rows: int, columns: int) -> Floats:
    """This thread's memory, on a cache line's edge. Fresh pages would cost more than the sums."""
    size = rows * columns
    memory: Floats | None = getattr(_scratch, "memory", None)
    if memory is None or len(memory) < size:
        memory = np.empty(size + 8)
        memory = _scratch.memory = memory[-memory.ctypes.data % 64 // 8 :]
    return memory[:size].reshape(rows, columns)


def _side_by_side(features: Sequence[Feature]) -> NDArray[Any] | None:
    """The leading features as the rows of one matrix, if they are neighbours in a C-ordered array.

    Read one by one, such columns would each drag the whole array through the cache.
    """
    if len(features) < 2 or features[0][0].flags.contiguous:
        return None
    first = features[0][0]
    start, count = first.ctypes.data, 0
    for values, _ in features:
        beside = values.ctypes.data == start + count * first.itemsize
        if not (beside and values.strides == first.strides and values.dtype == first.dtype):
            break
        count += 1
    strides = (first.itemsize, first.strides[0])
    return as_strided(first, (count, len(first)), strides, writeable=False)
