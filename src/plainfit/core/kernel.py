"""The plain pass: a piece's moments in double precision, one cache-sized strip at a time."""

from collections.abc import Sequence
from math import isfinite, prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from plainfit.core import Floats, Indices
from plainfit.core.moments import Factors, Feature, Moments, Piece, union

# Up to this many columns, dot products beat BLAS's symmetric product.
NARROW = 8
# Short sums, added pairwise afterwards, are both faster and more exact than one long sum.
DOT_ROWS = 256
PRODUCT_ROWS = 1024


def strip_rows(columns: int, largest_table: int) -> int:
    if largest_table:
        # A strip must be long enough to pay for the tables that it fills.
        return max(32_768 if columns <= 32 else 8_192, 2 * largest_table)
    for widest, rows in ((3, 131_072), (NARROW, 32_768), (32, 16_384), (1_000, 8_192)):
        if columns <= widest:
            return rows
    return 2_048


def longest_sum(columns: int, rows: int) -> float:
    """About how many terms a dense cross product adds one after another."""
    # A dot product runs in 16 lanes; a matrix product runs in panels of 256.
    return min(rows, 256) / (16 if columns <= NARROW else 1)


def moments(piece: Piece) -> Moments:
    """Stops at the first strip with a value that is not finite, which `all_finite` then shows."""
    dense = piece.groups[()]
    width = len(dense) + 1
    step = strip_rows(width, piece.largest_table())
    tables: dict[tuple[Factors, Factors], Floats] = {((), ()): np.zeros((width, width))}
    for left, right in piece.pairs():
        features = (len(piece.groups[left]) + 1, len(piece.groups[right]) + 1)
        tables[left, right] = np.zeros(piece.shape(union(left, right)) + features)
    buffer = Buffer(dense, min(step, piece.rows), by_rows=len(tables) == 1 and width > NARROW)
    for start in range(0, piece.rows, step):
        rows = slice(start, min(start + step, piece.rows))
        strip = buffer.filled(rows)
        root = None
        if piece.weights is not None:
            strip[0] = root = np.sqrt(piece.weights[rows])
            strip[1:] *= root
        tables[(), ()] += cross_products(strip)
        if not isfinite(tables[(), ()].trace()):
            break
        if len(tables) > 1:
            _add_categories(tables, piece, rows, [root, *strip[1:]])
    return Moments(piece.labels, tables)


def all_finite(sums: Moments) -> bool:
    return all(isfinite(table.sum()) for table in sums.tables.values())


def cross_products(strip: Floats) -> Floats:
    """`strip @ strip.T`."""
    width, rows = strip.shape
    length = DOT_ROWS if width <= NARROW else PRODUCT_ROWS
    if rows <= length or width > 64:
        return np.vecdot(strip[:, None], strip) if width <= NARROW else strip @ strip.T
    whole = rows - rows % length
    runs = strip[:, :whole].reshape(width, -1, length).transpose(1, 0, 2)
    if width <= NARROW:
        products = np.zeros((width, width, len(runs)))
        for row in range(width):
            np.vecdot(runs[:, : row + 1], runs[:, row, None], out=products[row, : row + 1].T)
        lower = products.sum(axis=2)
        total: Floats = np.where(np.tri(width, dtype=bool), lower, lower.T)
    else:
        total = (runs @ runs.transpose(0, 2, 1)).sum(axis=0)
    return total if whole == rows else total + cross_products(strip[:, whole:])


class Buffer:
    """A row of ones and then the shifted features, for any run of rows, in reused memory."""

    def __init__(self, features: Sequence[Feature], rows: int, by_rows: bool = False) -> None:
        self._matrix = _row_major(features) if rows > DOT_ROWS else None
        together = 0 if self._matrix is None else len(self._matrix)
        self._shifts = np.array([shift for _, shift in features[:together]])[:, None]
        self._apart = list(enumerate(features, 1))[together:]
        if together and by_rows:
            self._memory = np.empty((rows, len(features) + 1)).T
        else:
            # The padding keeps the rows from competing for the same cache lines.
            self._memory = np.empty((len(features) + 1, rows + 8))
        self._memory[0] = 1.0

    def filled(self, rows: slice) -> Floats:
        strip = self._memory[:, : rows.stop - rows.start]
        if self._matrix is not None:
            np.subtract(self._matrix[:, rows], self._shifts, out=strip[1 : len(self._matrix) + 1])
        for at, (values, shift) in self._apart:
            np.subtract(values[rows], shift, out=strip[at], dtype=np.float64)
        return strip


def _row_major(features: Sequence[Feature]) -> NDArray[Any] | None:
    """The leading features as one matrix, if they are neighbours in a C-ordered array.

    Read one by one, such columns would each drag the whole array through the cache.
    """
    if len(features) < 2 or features[0][0].flags.contiguous:
        return None
    first = features[0][0]
    start, count = first.__array_interface__["data"][0], 0
    for values, _ in features:
        beside = values.__array_interface__["data"][0] == start + count * first.itemsize
        if not (beside and values.strides == first.strides and values.dtype == first.dtype):
            break
        count += 1
    strides = (first.itemsize, first.strides[0])
    return as_strided(first, (count, len(first)), strides, writeable=False)


def _add_categories(
    tables: dict[tuple[Factors, Factors], Floats],
    piece: Piece,
    rows: slice,
    dense: list[Floats | None],
) -> None:
    """`dense` is the strip's rows, each times the root of the weights; None stands for ones."""
    root = dense[0]
    columns = {(): dense}
    for factors, features in list(piece.groups.items())[1:]:
        shifted = (np.subtract(values[rows], by, dtype=np.float64) for values, by in features)
        columns[factors] = [root, *(_times(root, values) for values in shifted)]
    cells: dict[Factors, Indices] = {}
    weights: dict[Factors, NDArray[Any]] = {}
    for left, right in piece.pairs():
        factors = union(left, right)
        size = prod(piece.shape(factors))
        if factors not in cells:
            cells[factors] = piece.cells(factors, rows)
            total = None if piece.weights is None else piece.weights[rows]
            weights[factors] = np.bincount(cells[factors], total, size)
        table = tables[left, right].reshape(size, len(columns[left]), len(columns[right]))
        for i, first in enumerate(columns[left]):
            for j, second in enumerate(columns[right]):
                if i or j:
                    table[:, i, j] += np.bincount(cells[factors], _times(first, second), size)
        table[:, 0, 0] += weights[factors]


def _times(first: Floats | None, second: Floats | None) -> Floats | None:
    if first is None or second is None:
        return second if first is None else first
    return first * second
