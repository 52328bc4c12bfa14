"""The precise pass: a piece's cross products to about 31 digits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plainfit.linalg.cross_products import CrossProducts, joined
from plainfit.linalg.extended import Extended, row_products, sums_by_code
from plainfit.linalg.piece import Piece


def piece_rows(columns: int) -> int:
    """Few enough rows to keep 19 bits in a slice, and the slices in the cache."""
    return max(512, min(8_000, 48_000 // columns))


def cross_products(piece: Piece) -> CrossProducts:
    plain = _shifted(list(piece.dense), piece.rows)
    weighted = plain if piece.weights is None else plain * piece.weights
    among_dense, count = row_products(weighted, plain), len(plain.high)
    if not piece.parts:
        return CrossProducts.of(np.arange(count), among_dense)
    dense = among_dense.apply(lambda part: np.pad(part, ((0, 0), (0, piece.width - count))))
    columns = [piece.columns_by_row(part) for part in piece.parts]
    features = [
        part.feature and _row(_shifted([part.feature], piece.rows), 1) for part in piece.parts
    ]
    pairs, values = [], []
    for at, (own, feature) in enumerate(zip(columns, features, strict=True)):
        products = weighted if feature is None else weighted * feature
        for row in range(count):
            sums = sums_by_code(own, _row(products, row), piece.width)
            dense.high[row] += sums.high
            dense.low[row] += sums.low
        for other, earlier in zip(columns[: at + 1], features, strict=False):
            pairs.append([other, own])
            values.append(_row(products, 0) if earlier is None else _row(products, 0) * earlier)
    return CrossProducts.of(np.arange(count), dense, np.hstack(pairs), joined(values)).compact()


def _row(values: Extended, at: int) -> Extended:
    return Extended(values.high[at], values.low[at])


def _shifted(features: Sequence[Any], rows: int) -> Extended:
    high, low = np.ones((len(features) + 1, rows)), np.zeros((len(features) + 1, rows))
    for at, (values, _) in enumerate(features, 1):
        if isinstance(values, Extended):
            high[at], low[at] = values.high, values.low
        else:
            high[at] = values
    return Extended(high, low) - np.array([0.0, *(shift for _, shift in features)])[:, None]
