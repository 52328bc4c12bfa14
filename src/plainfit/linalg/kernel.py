"""The one kernel: a piece's cross products in double precision, a cache-sized strip at a time."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import prod
from typing import Any

import numpy as np

from plainfit.linalg import Floats, Indices
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.matrix import Matrix
from plainfit.linalg.piece import Factors, Part, Piece
from plainfit.linalg.strips import NARROW, products_of_parts, strips_for

# Sums over this many cells stay in the cache.
_FEW_CELLS = 8_192
# BLAS makes about this many products in the time that a row takes to be added into one table.
_PRODUCTS_A_TABLE, _MANY_TABLES, _WRITTEN_ROWS = 60, 100, 2_048
# With a larger share of its cells filled, a sparse matrix multiplies faster as a dense one.
SPARSE_SHARE = 0.04


def strip_rows(columns: int, largest_table: int) -> int:
    if largest_table:
        # A strip must be long enough to pay for the tables that it fills.
        return max(32_768 if columns <= 32 else 8_192, largest_table // 4_096 * 8_192)
    for widest, rows in ((6, 140_000), (NARROW, 32_768), (32, 16_384), (1_000, 8_192)):
        if columns <= widest:
            return rows
    return 2_048


def cross_products(piece: Piece) -> CrossProducts:
    """Gives up if the first strip has a value that is not finite, which `is_finite` shows."""
    by_cell = _ByCell(piece) if piece.parts else None
    if (
        by_cell
        and by_cell.tables > _MANY_TABLES
        and piece.width**2 < _PRODUCTS_A_TABLE * by_cell.tables
    ):
        return _written_out(piece)
    step = strip_rows(len(piece.dense) + 1, by_cell.most_cells if by_cell else 0)
    if not by_cell and piece.rows > step:
        # Equal strips, since a short one would hold up the other threads.
        step = -(-piece.rows // (round(piece.rows / step) * 1_024)) * 1_024
    strips = strips_for(piece.dense, min(step, piece.rows), are_read=by_cell is not None)
    for start in range(0, piece.rows, step):
        rows = slice(start, min(start + step, piece.rows))
        root = None if piece.weights is None else np.sqrt(piece.weights[rows])
        strips.add(rows, root)
        if not start and rows.stop < piece.rows and not strips.is_finite():
            break
        if by_cell:
            by_cell.add(rows, root, strips.latest)
    total = strips.total()
    total[0, 0] = piece.rows if piece.weights is None else piece.weights.sum()
    return by_cell.products(total) if by_cell else CrossProducts.of(np.arange(len(total)), total)


def _written_out(piece: Piece) -> CrossProducts:
    """For many slopes in each of a few levels: dummies cost less than a table for each pair."""
    first, total = len(piece.dense) + 1, np.zeros((piece.width, piece.width))
    for start in range(0, piece.rows, _WRITTEN_ROWS):
        rows = slice(start, min(start + _WRITTEN_ROWS, piece.rows))
        strip, places = np.zeros((piece.width, rows.stop - start)), np.arange(rows.stop - start)
        strip[0] = 1.0
        for column, feature in zip(strip[1:], piece.dense, strict=False):
            values, shift = feature if isinstance(feature, tuple) else (feature, 0.0)
            np.subtract(values[rows], shift, out=column, dtype=np.float64)
        for part in piece.parts:
            columns = part.columns.take(piece.cells(part.factors, rows))
            strip[columns, places] = 1.0 if part.feature is None else _shifted(part, rows)
        if piece.weights is not None:
            strip *= np.sqrt(piece.weights[rows])
        total += strip @ strip.T
    pairs = np.array(np.nonzero(np.triu(total[first:, first:]))) + first
    return CrossProducts.of(np.arange(first), total[:first].copy(), pairs, total[*pairs])


def cross_products_of_parts(piece: Piece, parts: Sequence[Indices]) -> list[CrossProducts]:
    """For each of the sets that its rows are split into, such as folds."""
    if piece.parts or len(piece.dense) < NARROW or isinstance(piece.dense, np.ndarray):
        return [cross_products(piece.at(rows)) for rows in parts]
    totals = products_of_parts(piece.dense, piece.weights, parts)
    return [CrossProducts.of(np.arange(len(total)), total) for total in totals]


def products_of(matrix: Matrix, weights: Floats | None, ones: Sequence[int] = ()) -> CrossProducts:
    """`Z'WZ`. The columns in `ones` are the constant, and the matrix need not hold them."""
    first, coded = len(matrix.dense) + 1, matrix.coded
    columns = np.arange(first, first + matrix.width + 1)
    parts = [
        Part((at,), None if part.values is None else (part.values, 0.0), columns)
        for at, part in enumerate(coded)
    ]
    codes, counts = [part.columns for part in coded], [len(columns)] * len(coded)
    piece = Piece(matrix.rows, matrix.dense, weights, first + len(columns), parts, codes, counts)
    chosen = columns[:-1].copy() if coded else np.full(matrix.width, -1)
    chosen[matrix.dense_columns], chosen[list(ones)] = np.arange(1, first), 0
    return cross_products(piece).select(chosen)


def products_of_sparse(sparse: Any) -> Floats:
    """`sparse.T @ sparse`, for one of SciPy's compressed rows."""
    count, width = sparse.shape
    if sparse.nnz < SPARSE_SHARE * count * width:
        return np.asarray((sparse.T @ sparse).toarray())
    result = np.zeros((width, width))
    for start in range(0, count, _WRITTEN_ROWS):
        part = sparse[start : start + _WRITTEN_ROWS].toarray()
        result += part.T @ part
    return result


def order_by_key(keys: Indices, count: int) -> Indices:
    """What sorts keys below `count`, stably. NumPy sorts small integers by radix, much faster."""
    return keys.astype(np.min_scalar_type(count), copy=False).argsort(kind="stable")


def products_by_key(columns: Floats, keys: Indices, count: int) -> Floats:
    """The cross products of dense columns among the rows of each of `count` keys."""
    order = order_by_key(keys, count)
    by_row, sizes = np.ascontiguousarray(columns.T), np.bincount(keys, minlength=count)
    starts, sums = sizes.cumsum() - sizes, np.zeros((count, len(columns), len(columns)))
    # Keys with as many rows stack into one product, and few sizes can occur.
    for size in np.unique(sizes[sizes > 0]).tolist():
        these = np.flatnonzero(sizes == size)
        stack = by_row.take(order.take(starts[these, None] + np.arange(size)), axis=0)
        sums[these] = stack.mT @ stack
    return sums


class _ByCell:
    """The sums that involve a category.

    Features are numbered: 0 is the constant, then come the dense ones, and then the parts' own.
    Where all the categories together have few cells, each product of two features is summed once,
    over those cells, and serves every pair of columns that needs it.
    """

    def __init__(self, piece: Piece) -> None:
        self._piece, self._dense = piece, len(piece.dense) + 1
        every = tuple(range(len(piece.counts)))
        self._joint = every if prod(piece.counts) <= min(_FEW_CELLS, piece.rows) else None
        self._parts = [
            (part, 0 if part.feature is None else at)
            for at, part in enumerate(piece.parts, self._dense)
        ]
        self._sums: dict[Factors, dict[tuple[int, int], Floats]] = {}
        for part, feature in self._parts:
            for other in range(self._dense):
                self._table(part.factors, feature, other)
        for (left, first), (right, second) in combinations_with_replacement(self._parts, 2):
            if (factors := self._tabled(left, right)) is not None:
                self._table(factors, first, second)
        self.tables = sum(map(len, self._sums.values()))
        self.most_cells = max(1, *(prod(piece.shape(factors)) for factors in self._sums))

    def add(self, rows: slice, root: Floats | None, strip: Floats) -> None:
        """`strip` holds the dense features, each times `root`, the root of the weights."""
        piece, features = self._piece, dict(enumerate(strip))
        for part, feature in self._parts:
            if feature:
                shifted = _shifted(part, rows)
                features[feature] = shifted if root is None else shifted * root
        for factors, sums in self._sums.items():
            cells = piece.cells(factors, rows)
            for (first, second), total in sums.items():
                if not second:
                    terms = None if piece.weights is None else piece.weights[rows]
                elif not first and root is None:
                    terms = features[second]
                else:
                    terms = features[first] * features[second]
                total += np.bincount(cells, terms, len(total))

    def products(self, among_dense: Floats) -> CrossProducts:
        piece, pairs, values = self._piece, [], []
        dense = np.zeros((self._dense, piece.width))
        dense[:, : self._dense] = among_dense
        for part, feature in self._parts:
            dense[:, part.columns] += self._margins(part.factors, feature, range(self._dense))
        for (left, first), (right, second) in combinations_with_replacement(self._parts, 2):
            if (factors := self._tabled(left, right)) is None:
                pairs.append([piece.columns_by_row(left), piece.columns_by_row(right)])
                terms = np.ones(piece.rows) if piece.weights is None else piece.weights
                values.append(prod((_shifted(p) for p in (left, right) if p.feature), start=terms))
            else:
                table = self._margins(factors, first, [second])[0]
                met = np.nonzero(table != 0)
                cells = dict(zip(factors, met, strict=True))
                pairs.append([p.columns[*map(cells.get, p.factors)] for p in (left, right)])
                values.append(table[met])
        return CrossProducts.of(np.arange(len(dense)), dense, np.hstack(pairs), np.hstack(values))

    def _tabled(self, left: Part, right: Part) -> Factors | None:
        """The categories of both, unless they have too many cells for the rows to fill."""
        factors = tuple(sorted({*left.factors, *right.factors}))
        most = max(4 * self._piece.rows, _FEW_CELLS, left.columns.size, right.columns.size)
        return factors if prod(self._piece.shape(factors)) <= most else None

    def _table(self, factors: Factors, first: int, second: int) -> Floats:
        factors = self._joint or factors
        sums, names = self._sums.setdefault(factors, {}), (min(first, second), max(first, second))
        if names not in sums:
            sums[names] = np.zeros(prod(self._piece.shape(factors)))
        return sums[names]

    def _margins(self, factors: Factors, first: int, seconds: Sequence[int]) -> Floats:
        """A table for each of `seconds`, with an axis for each of these categories alone."""
        every = self._joint or factors
        tables = np.array([self._table(factors, first, second) for second in seconds])
        others = tuple(axis for axis, each in enumerate(every, 1) if each not in factors)
        margins: Floats = tables.reshape(len(tables), *self._piece.shape(every)).sum(axis=others)
        return margins


def _shifted(part: Part, rows: slice = slice(None)) -> Floats:
    assert part.feature is not None
    shifted: Floats = np.subtract(part.feature[0][rows], part.feature[1], dtype=np.float64)
    return shifted
