"""Dense cross products, through one small buffer that stays in the cache.

A strip of each column is copied, less its shift, and multiplied in short runs. Short sums, added
pairwise at the end, are both faster and more exact than one long sum. Each strip takes as few
NumPy calls as it can: threads wait for the interpreter's lock between them.
"""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from plainfit.core import Floats
from plainfit.core.moments import Feature

# Up to this many columns, dot products beat BLAS's symmetric product.
NARROW = 8
_WIDE = 64
_DOT_ROWS, _PRODUCT_ROWS = 512, 1_024

_scratch = threading.local()


def longest_sum(columns: int, rows: int) -> float:
    """About how many terms a cross product adds one after another."""
    # A dot product runs in 16 lanes; a matrix product runs in panels of 256.
    return min(rows, _DOT_ROWS) / 16 if columns <= NARROW else min(rows, 256)


class Strips:
    """Sums the cross products of the constant and the features, but for the constant's own."""

    def __init__(self, features: Sequence[Feature], rows: int, rows_apart: bool) -> None:
        """`rows_apart` keeps each feature's strip contiguous, for a caller that reads it."""
        self._width = width = len(features) + 1
        self._run = _DOT_ROWS if width <= NARROW else _PRODUCT_ROWS if width <= _WIDE else rows
        self._products: list[Floats] = []
        self._matrix = None
        if rows <= _DOT_ROWS:
            self._memory = np.empty((width, rows))
        else:
            self._matrix = _row_major(features)
            rows += -rows % self._run
            if self._matrix is not None and width > NARROW and not rows_apart:
                self._memory = _reused(rows, width).T
            else:
                # The padding keeps the features from competing for the same cache lines.
                self._memory = _reused(width, rows - rows % 8 + 72)
        together = 0 if self._matrix is None else len(self._matrix)
        if together:
            self._shifts = np.array([shift for _, shift in features[:together]])[:, None]
        self._apart = list(enumerate(features, 1))[together:]
        self._memory[0] = 1.0

    def add(self, rows: slice, root: Floats | None) -> Floats:
        """Add these rows, each times `root`, and give their strip. Only the last may be short."""
        count = rows.stop - rows.start
        strip = self._memory[:, :count]
        if self._matrix is not None:
            np.subtract(self._matrix[:, rows], self._shifts, out=strip[1 : len(self._matrix) + 1])
        for at, (values, shift) in self._apart:
            np.subtract(values[rows], shift, out=strip[at], dtype=np.float64)
        if root is not None:
            strip[0] = root
            strip[1:] *= root
        runs = strip[None]
        if count > self._run:
            padded = count + -count % self._run
            if padded > count:
                self._memory[:, count:padded] = 0.0
            runs = self._memory[:, :padded].reshape(self._width, -1, self._run).transpose(1, 0, 2)
        if self._width <= NARROW:
            self._products.append(np.vecdot(runs[:, 1:, None], runs[:, None]))
        elif self._width <= _WIDE:
            self._products.append((runs @ runs.transpose(0, 2, 1)).sum(axis=0, keepdims=True))
        elif self._products:
            self._products[0] += strip @ strip.T
        else:
            self._products.append((strip @ strip.T)[None])
        return strip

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
        total[1:], total[0, 1:] = sums, sums[:, 0]
        return total


def _reused(rows: int, columns: int) -> Floats:
    """This thread's memory, on a cache line's edge. Fresh pages would cost more than the sums."""
    size = rows * columns
    memory: Floats | None = getattr(_scratch, "memory", None)
    if memory is None or len(memory) < size:
        memory = np.empty(size + 8)
        memory = _scratch.memory = memory[-memory.ctypes.data % 64 // 8 :]
    return memory[:size].reshape(rows, columns)


def _row_major(features: Sequence[Feature]) -> NDArray[Any] | None:
    """The leading features as one matrix, if they are neighbours in a C-ordered array.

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
