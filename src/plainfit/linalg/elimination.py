"""Take each column's residual on the columns before it, and judge which are redundant.

A Gram matrix in double precision resolves a residual only down to about 1e-6 of its column. A
smaller one is left undecided, and is not used against later columns. The caller then forms the
Gram matrix of the residuals themselves, which resolves another six digits, and so on.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from plainfit.linalg import Floats, Mask

# Shares of a column's squares: a residual above the first is real; rounding stays under the second.
RESOLVED = 1e-12
NOISE = 1e-13
# A response is called exact on stricter terms than a predictor is called redundant.
RESPONSE_STRICTNESS = 0.2


@dataclass(slots=True)
class Elimination:
    """The last column is the response, and it is `kept` unless the fit is exact."""

    gram: Floats
    basis: Floats | None
    """What the columns of `gram` are, in the model's shifted columns; None if they are those."""
    inner: Floats
    """Unit upper triangular. Column j makes residual j out of the columns of `gram`."""
    residuals: Floats
    """The same, out of the model's shifted columns."""
    squares: Floats
    kept: Mask
    undecided: Mask


def eliminate(
    gram: Floats, basis: Floats | None, slack: Floats, rows: int, redundant: Mask | None = None
) -> Elimination:
    """`slack` is the size of the rounding that each shifted column may have brought with it."""
    diagonal = np.abs(gram.diagonal())
    floor = RESOLVED * diagonal
    if basis is not None:
        floor = np.maximum(floor, _allowed(slack, basis))
    if redundant is not None:
        floor[redundant] = np.inf
    while True:
        inner, squares, kept = _in_order(gram, floor)
        residuals = inner if basis is None else basis @ inner
        spread = np.vecdot(inner.T * diagonal, inner.T)
        allowed = _allowed(slack, residuals)
        doubtful = kept & (squares <= np.maximum(RESOLVED * spread, allowed))
        if not np.count_nonzero(doubtful):
            break
        floor[doubtful.argmax()] = np.inf
    undecided = ~kept
    if np.count_nonzero(undecided):
        undecided &= np.maximum(squares, 0.0) + NOISE * spread > allowed
        # As many columns as rows leave nothing for any later one.
        undecided &= kept.cumsum() < rows
        if redundant is not None:
            undecided &= ~redundant
    return Elimination(gram, basis, inner, residuals, squares, kept, undecided)


def whole_number_dependencies(found: Elimination, indicators: Mask, least_weight: float) -> Mask:
    """Settle undecided indicators from the counts alone, and make their residuals exact.

    A whole-number mix of indicators is a whole number in each row. So its weighted squares sum
    either to zero, or to at least the least weight.
    """
    suspects = np.flatnonzero(found.undecided & indicators)
    mixes = np.rint(found.residuals[:, suspects]) * indicators[:, None]
    squares = np.vecdot(mixes.T, mixes.T @ found.gram)
    noise = NOISE * (found.gram.diagonal() @ mixes**2)
    is_zero = np.abs(squares) + noise < least_weight / 2
    proven = np.zeros_like(indicators)
    proven[suspects[is_zero]] = True
    found.residuals[:, proven] = mixes[:, is_zero]
    found.undecided[proven] = False
    return proven


def _allowed(slack: Floats, residuals: Floats) -> Floats:
    size: Floats = slack @ np.abs(residuals)
    size[-1] *= RESPONSE_STRICTNESS
    return size * size


def _in_order(gram: Floats, floor: Floats) -> tuple[Floats, Floats, Mask]:
    """Cholesky's method, passing over columns whose squared residual is at or below the floor."""
    factor, failed = dpotrf(gram.T)
    lengths = factor.diagonal()
    # Past a failure, the diagonal is still the squares, and theirs could overflow.
    squares = lengths if failed else lengths * lengths
    kept = squares > floor
    if not failed and np.count_nonzero(kept) == len(kept):
        factor /= lengths[:, None].copy()
        return dtrtri(factor, unitdiag=1, overwrite_c=1)[0], squares, kept
    if len(gram) == 1:
        return np.ones((1, 1)), gram[0].copy(), np.zeros(1, dtype=bool)
    half = len(gram) // 2
    top, top_squares, top_kept = _in_order(gram[:half, :half], floor[:half])
    whitener = top[:, top_kept] / np.sqrt(top_squares[top_kept])
    shared = whitener.T @ gram[:half, half:]
    low, low_squares, low_kept = _in_order(gram[half:, half:] - shared.T @ shared, floor[half:])
    inner = np.zeros(gram.shape)
    inner[:half, :half], inner[half:, half:] = top, low
    inner[:half, half:] = whitener @ -(shared @ low)
    return inner, np.concatenate([top_squares, low_squares]), np.concatenate([top_kept, low_kept])
