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
_MANY_LEVELS = 256
# A level that keeps less of its squares may be redundant, which Cholesky's method must judge.
_CLEARLY_KEPT = 1e-6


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
        residuals = inner
        if basis is not None:
            # No residual leans on a column that was not kept, and those may be nearly all.
            residuals = basis[:, kept] @ inner[kept] + basis * ~kept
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
    if len(gram) > _MANY_LEVELS and (top := _through_levels(gram, floor)):
        return _after(gram, floor, *top)
    factor, failed = dpotrf(gram.T)
    lengths = factor.diagonal()
    # Past a failure, the diagonal is still the squares, and theirs could overflow.
    squares = lengths if failed else lengths * lengths
    kept = squares > floor
    if not failed and np.count_nonzero(kept) == len(kept):
        factor /= lengths[:, None].copy()
        return dtrtri(factor, unitdiag=1, overwrite_c=1)[0], squares, kept
    if len(gram) == 1 or not (gram.diagonal() > floor).any():
        return np.eye(len(gram), order="F"), gram.diagonal().copy(), np.zeros(len(gram), dtype=bool)
    half = len(gram) // 2
    return _after(gram, floor, *_in_order(gram[:half, :half], floor[:half]))


def _after(
    gram: Floats, floor: Floats, top: Floats, squares: Floats, kept: Mask
) -> tuple[Floats, Floats, Mask]:
    """`_in_order`, given its result for the first columns."""
    done, lengths = len(top), np.sqrt(squares[kept])[:, None]
    used = top if kept.all() else top[:, kept]
    shared = used.T @ gram[:done, done:] / lengths
    low, low_squares, low_kept = _in_order(gram[done:, done:] - shared.T @ shared, floor[done:])
    inner = np.zeros(gram.shape, order="F")
    inner[:done, :done], inner[done:, done:] = top, low
    inner[:done, done:] = used @ -(shared @ low / lengths)
    return inner, np.concatenate([squares, low_squares]), np.concatenate([kept, low_kept])


def _through_levels(gram: Floats, floor: Floats) -> tuple[Floats, Floats, Mask] | None:
    """`_in_order` up to the end of a category with many levels, if only a few columns precede it.

    Levels share no row. So a level's slopes on the first columns need only those columns' products
    within the earlier levels, and the time grows with the square of the levels, not the cube.
    """
    meets = np.append(np.flatnonzero(gram.diagonal(1)[:-1]), len(gram) - 2)
    edges = np.append(0, meets + 1)
    start, end = edges[(np.diff(edges) > _MANY_LEVELS).argmax() :][:2].tolist()
    own, sums = gram.diagonal()[start:end], gram[start:end, :start]
    if len(own) <= max(_MANY_LEVELS, start**2) or not start or not (own > 0).all():
        return None
    if np.count_nonzero(gram[start:end, start:end] != 0) > len(own):
        return None
    first, first_squares, first_kept = _in_order(gram[:start, :start], floor[:start])
    # Made orthonormal, so that their units and their near repeats play no part.
    whitener = first[:, first_kept] / np.sqrt(first_squares[first_kept])
    sums = sums @ whitener
    means = sums / own[:, None]
    between = np.zeros((len(own), sums.shape[1], sums.shape[1]))
    between[1:] = sums[:-1, :, None] * means[:-1, None]
    # Equal levels would all round one way. Short parts add exactly.
    short = (between + 4.0) - 4.0
    within = (np.eye(sums.shape[1]) - short.cumsum(axis=0)) - (between - short).cumsum(axis=0)
    try:
        slopes = np.linalg.solve(within, sums[..., None])[..., 0]
    except np.linalg.LinAlgError:
        return None
    squares = own - np.vecdot(sums, slopes)
    if not (squares > np.maximum(floor[start:end], _CLEARLY_KEPT * own)).all():
        return None
    inner = np.zeros((end, end), order="F")
    inner[:start, :start], inner[:start, start:] = first, whitener @ -slopes.T
    inner[start:, start:] = np.tril(slopes @ means.T, -1).T
    np.fill_diagonal(inner, 1.0)
    return inner, np.append(first_squares, squares), np.append(first_kept, squares > 0)
