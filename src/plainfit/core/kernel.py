"""The plain pass: a piece's moments in double precision, one cache-sized strip at a time."""

from math import isfinite, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.core import Floats, Indices
from plainfit.core.moments import Factors, Moments, Piece, union
from plainfit.core.strips import NARROW, Strips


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
    dense, pairs = piece.groups[()], piece.pairs()
    step = strip_rows(len(dense) + 1, piece.largest_table() if pairs else 0)
    tables: dict[tuple[Factors, Factors], Floats] = {}
    for left, right in pairs:
        features = (len(piece.groups[left]) + 1, len(piece.groups[right]) + 1)
        tables[left, right] = np.zeros(piece.shape(union(left, right)) + features)
    strips = Strips(dense, min(step, piece.rows), rows_apart=bool(pairs))
    for start in range(0, piece.rows, step):
        rows = slice(start, min(start + step, piece.rows))
        root = None if piece.weights is None else np.sqrt(piece.weights[rows])
        strip = strips.add(rows, root)
        if not start and rows.stop < piece.rows and not isfinite(strips.total().trace()):
            break
        if pairs:
            _add_categories(tables, piece, rows, [root, *strip[1:]])
    total = strips.total()
    total[0, 0] = piece.rows if piece.weights is None else piece.weights.sum()
    return Moments(piece.labels, {((), ()): total, **tables})


def all_finite(sums: Moments) -> bool:
    return all(isfinite(np.add.reduce(table, axis=None)) for table in sums.tables.values())


def _add_categories(
    tables: dict[tuple[Factors, Factors], Floats],
    piece: Piece,
    rows: slice,
    dense: list[Floats | None],
) -> None:
    """`dense` is the strip's rows, each times the root of the weights; None stands for ones."""
    root = dense[0]
    columns: dict[Factors, list[Floats | None]] = {(): dense}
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
