"""The large matrices of a model, in a fraction of their size and to the bit.

The whitener's columns are orthogonal to the dummies of earlier levels. So in the rows of the
largest category, what lies above the diagonal follows from the few other rows: `W[i, j] = sum of
lean[i, k] W[k, j]` over those rows k. That guess is off by rounding alone. The file keeps the other
rows, and how many doubles each true value lies from its guess: a small integer, which packs well.
"""

from collections.abc import Iterator

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.sums import Sums
from plainfit.linalg import Floats, Indices, Mask
from plainfit.storage.schema import SavedWhitener

_FEWEST_LEVELS = 100
# A guess costs a pass over the matrix for each other row.
MOST_OTHER_ROWS = 64
_BAND = 32


def mirrored(dense: Floats, columns: Indices) -> Floats:
    """Below the diagonal, only the bits that differ from those above. Doing it twice undoes it."""
    bits = dense.view(np.int64).copy()
    bits[:, columns] ^= np.triu(bits[:, columns], 1).T
    return bits.view(np.float64)


def leans(sums: Sums, rows: Indices) -> Floats:
    """Less the mean of each other column, within the level of each of these rows."""
    others = np.delete(np.arange(len(sums.squares) - 1), rows).tolist() if len(rows) else []
    products = np.array([sums.products.column(at)[rows] for at in others])
    return -products.reshape(len(others), len(rows)).T / sums.squares[rows, None]


def folded(fit: Fit) -> SavedWhitener:
    whitener, rows = fit.solution.whitener, _rows_to_guess(fit)
    others = np.ascontiguousarray(np.delete(whitener, rows, axis=0))
    gaps = np.empty((len(rows), fit.solution.rank), dtype=np.int64)
    for band, guess in _guesses(rows, leans(fit.sums, rows), others, fit.solution.kept):
        gap = whitener[rows[band]].view(np.int64) - guess
        # With the sign in the last bit, a small gap of either sign has leading zeros.
        gaps[band] = (gap << 1) ^ (gap >> 63)
    return SavedWhitener(rows, others, gaps)


def unfolded(saved: SavedWhitener, lean: Floats, kept: Mask) -> Floats:
    rows, others = saved.guessed_rows, saved.other_rows
    whitener = np.empty((len(kept), others.shape[1]), order="F")
    whitener[np.delete(np.arange(len(kept)), rows)] = others
    for band, guess in _guesses(rows, lean, others, kept):
        gaps = saved.gaps[band]
        gap = (gaps.view(np.uint64) >> np.uint64(1)).view(np.int64) ^ -(gaps & 1)
        whitener[rows[band]] = (guess + gap).view(np.float64)
    return whitener


def _rows_to_guess(fit: Fit) -> Indices:
    layout, kept = fit.design.layout, np.append(fit.solution.kept, False)
    dummies = [lookup.ravel() for (_, feature), lookup in layout.lookups.items() if not feature]
    none = np.empty(0, dtype=np.intp)
    rows = max((np.sort(each[kept[each]]) for each in dummies), key=len, default=none)
    worthwhile = len(rows) >= _FEWEST_LEVELS and layout.width - len(rows) <= MOST_OTHER_ROWS
    return rows if worthwhile else none


def _guesses(
    rows: Indices, lean: Floats, others: Floats, kept: Mask
) -> Iterator[tuple[slice, Indices]]:
    """Their bits. Each product and sum is rounded by itself, in order, so every machine agrees."""
    past_diagonal = kept.astype(np.intp).cumsum()[rows]
    for top in range(0, len(rows), _BAND):
        band, left = slice(top, top + _BAND), past_diagonal[top]
        guess = np.zeros((len(rows[band]), others.shape[1]))
        for weights, row in zip(lean[band].T, others, strict=True):
            guess[:, left:] += weights[:, None] * row[left:]
        guess[(np.arange(others.shape[1]) < past_diagonal[band, None]) | ~np.isfinite(guess)] = 0.0
        yield band, guess.view(np.int64)
