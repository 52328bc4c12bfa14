"""The precise pass: a piece's moments to about 31 digits."""

from collections.abc import Sequence
from math import prod

import numpy as np

from plainfit.linalg.cross_products import Feature, Moments, Piece, union
from plainfit.linalg.extended import Extended, row_products, sums_by_code


def piece_rows(columns: int) -> int:
    """Few enough rows to keep 19 bits in a slice, and the slices in the cache."""
    return max(512, min(8_000, 48_000 // columns))


def moments(piece: Piece) -> Moments:
    plain = {factors: _shifted(features, piece.rows) for factors, features in piece.groups.items()}
    weighted = plain
    if piece.weights is not None:
        weighted = {factors: columns * piece.weights for factors, columns in plain.items()}
    tables = {((), ()): row_products(weighted[()], plain[()])}
    return Moments(
        piece.labels,
        tables
        | {
            (left, right): _by_cell(piece, union(left, right), weighted[left], plain[right])
            for left, right in piece.pairs()
        },
    )


def _shifted(features: Sequence[Feature], rows: int) -> Extended:
    high, low = np.ones((len(features) + 1, rows)), np.zeros((len(features) + 1, rows))
    for at, (values, _) in enumerate(features, 1):
        if isinstance(values, Extended):
            high[at], low[at] = values.high, values.low
        else:
            high[at] = values
    return Extended(high, low) - np.array([0.0, *(shift for _, shift in features)])[:, None]


def _by_cell(piece: Piece, factors: tuple[int, ...], left: Extended, right: Extended) -> Extended:
    cells, shape = piece.cells(factors), piece.shape(factors)
    table = Extended.of(np.zeros((prod(shape), len(left.high), len(right.high))))
    for i in range(len(left.high)):
        is_one = i == 0 and piece.weights is None
        products = right if is_one else right * Extended(left.high[i], left.low[i])
        for j in range(len(right.high)):
            sums = sums_by_code(cells, Extended(products.high[j], products.low[j]), prod(shape))
            table.high[:, i, j], table.low[:, i, j] = sums.high, sums.low
    return table.apply(lambda part: part.reshape(shape + part.shape[1:]))
