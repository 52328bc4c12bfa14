"""The plain pass: a piece's moments in double precision, one cache-sized strip at a time."""

from math import isfinite, prod
from typing import TypeAlias

import numpy as np

from plainfit.linalg import Floats
from plainfit.linalg.cross_products import Factors, Moments, Piece, union
from plainfit.linalg.strips import NARROW, strips_for

# A feature, by its group and its number there.
_Name: TypeAlias = tuple[Factors, int]
_CONSTANT: _Name = ((), 0)
# Sums over this many cells stay in the cache.
_FEW_CELLS = 8_192


def strip_rows(columns: int, largest_table: int) -> int:
    if largest_table:
        # A strip must be long enough to pay for the tables that it fills.
        return max(32_768 if columns <= 32 else 8_192, largest_table // 4_096 * 8_192)
    for widest, rows in ((3, 131_072), (NARROW, 32_768), (32, 16_384), (1_000, 8_192)):
        if columns <= widest:
            return rows
    return 2_048


def moments(piece: Piece) -> Moments:
    """Gives up if the first strip has a value that is not finite, which `all_finite` shows."""
    dense = piece.groups[()]
    by_cell = _ByCell(piece) if len(piece.groups) > 1 else None
    step = strip_rows(len(dense) + 1, by_cell.most_cells if by_cell else 0)
    strips = strips_for(dense, min(step, piece.rows), are_read=by_cell is not None)
    for start in range(0, piece.rows, step):
        rows = slice(start, min(start + step, piece.rows))
        root = None if piece.weights is None else np.sqrt(piece.weights[rows])
        strips.add(rows, root)
        if not start and rows.stop < piece.rows and not isfinite(strips.total().trace()):
            break
        if by_cell:
            by_cell.add(rows, root, strips.latest)
    total = strips.total()
    total[0, 0] = piece.rows if piece.weights is None else piece.weights.sum()
    return Moments(piece.labels, {((), ()): total, **(by_cell.tables() if by_cell else {})})


def all_finite(sums: Moments) -> bool:
    return all(isfinite(np.add.reduce(table, axis=None)) for table in sums.tables.values())


class _ByCell:
    """The sums that involve a category.

    Where all the categories together have few cells, each product is summed once, over those
    cells, and serves every table that needs it.
    """

    def __init__(self, piece: Piece) -> None:
        self._piece = piece
        every = tuple(range(len(piece.labels)))
        self._joint = every if prod(piece.shape(every)) <= min(_FEW_CELLS, piece.rows) else None
        self._sums: dict[Factors, dict[tuple[_Name, _Name], Floats]] = {}
        for left, right in piece.pairs():
            factors = self._joint or union(left, right)
            sums = self._sums.setdefault(factors, {})
            for names in self._products(left, right):
                sums[names] = np.zeros(prod(piece.shape(factors)))
        self.most_cells = max(1, *(prod(piece.shape(factors)) for factors in self._sums))

    def add(self, rows: slice, root: Floats | None, strip: Floats) -> None:
        """`strip` holds the dense features, each times `root`, the root of the weights."""
        piece = self._piece
        columns: dict[_Name, Floats] = {((), at): values for at, values in enumerate(strip)}
        for factors, features in list(piece.groups.items())[1:]:
            for at, (values, shift) in enumerate(features, 1):
                shifted = np.subtract(values[rows], shift, dtype=np.float64)
                columns[factors, at] = shifted if root is None else shifted * root
        for factors, sums in self._sums.items():
            cells = piece.cells(factors, rows)
            for (first, second), total in sums.items():
                if second == _CONSTANT:
                    terms = None if piece.weights is None else piece.weights[rows]
                elif first == _CONSTANT and root is None:
                    terms = columns[second]
                else:
                    terms = columns[first] * columns[second]
                total += np.bincount(cells, terms, len(total))

    def tables(self) -> dict[tuple[Factors, Factors], Floats]:
        piece, tables = self._piece, {}
        for left, right in piece.pairs():
            wanted = union(left, right)
            factors = self._joint or wanted
            sums = [self._sums[factors][names] for names in self._products(left, right)]
            features = (len(piece.groups[left]) + 1, len(piece.groups[right]) + 1)
            table = np.array(sums).T.reshape(piece.shape(factors) + features)
            others = tuple(axis for axis, factor in enumerate(factors) if factor not in wanted)
            tables[left, right] = table.sum(axis=others) if others else table
        return tables

    def _products(self, left: Factors, right: Factors) -> list[tuple[_Name, _Name]]:
        """The entries of a table's last two axes, each with its lesser name first."""
        down, across = (
            [_CONSTANT, *((group, at + 1) for at in range(len(self._piece.groups[group])))]
            for group in (left, right)
        )
        return [(min(a, b), max(a, b)) for a in down for b in across]
