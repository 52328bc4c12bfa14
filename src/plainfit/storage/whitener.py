"""The whitener of a model with thousands of levels, in a fraction of its size and to the bit.

Its columns are orthogonal to the dummies of earlier levels. So in the rows of the largest category,
what lies above the diagonal follows from the few other rows: `W[i, j] = sum of lean[i, k] W[k, j]`
over those rows k. That guess is off by rounding alone. The file keeps the other rows, the leans,
and how many doubles each true value lies from its guess: a small integer, which compresses well.
"""

from functools import partial
from typing import Any

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.linalg import Floats, Indices, Mask
from plainfit.storage.fields import Fields, matrix, packed

_FEWEST_LEVELS = 100
# A guess costs a pass over the matrix for each other row.
_MOST_OTHER_ROWS = 64
_BAND = 32


def whitener_record(fit: Fit) -> dict[str, Any]:
    whitener, kept = fit.solution.whitener, fit.solution.kept
    rows = _rows_to_guess(fit)
    plain = np.delete(np.arange(len(kept)), rows)
    others, first = np.ascontiguousarray(whitener[plain]), _first_columns(kept, rows)
    lean = _leans(fit, rows, plain) if len(rows) else np.zeros((0, len(plain)))
    gaps = _guess(lean, others, first).view(np.int64)
    for top in range(0, len(rows), _BAND):
        band = slice(top, top + _BAND)
        gap = whitener[rows[band]].view(np.int64) - gaps[band]
        # With the sign in the last bit, a small gap of either sign has leading zeros.
        gaps[band] = (gap << 1) ^ (gap >> 63)
    return {
        "guessed_rows": rows.tolist(),
        "other_rows": matrix(others),
        "lean": matrix(lean),
        "gaps": packed(gaps),
    }


def _leans(fit: Fit, rows: Indices, plain: Indices) -> Floats:
    """W's kept rows are the inverse of a triangular R, and R'R holds the dummies' sums."""
    from scipy.linalg import solve_triangular

    whitener, kept = fit.solution.whitener, fit.solution.kept
    solve = partial(solve_triangular, whitener[kept], check_finite=False)
    units = np.flatnonzero(kept)[:, None] == plain
    products: Floats = solve(solve(1.0 * units), trans="T")[kept.cumsum()[rows] - 1]
    return -products / fit.sums.squares[rows, None]


def whitener_of(fields: Fields, kept: Mask) -> Floats:
    width, rank = len(kept), int(kept.sum())
    rows = np.array(fields.counts("guessed_rows", below=width), dtype=np.intp)
    if (np.diff(rows) <= 0).any() or (len(rows) and width - len(rows) > _MOST_OTHER_ROWS):
        raise fields.wrong("guessed_rows")
    others = fields.matrix("other_rows", width - len(rows), rank)
    lean = fields.matrix("lean", len(rows), len(others))
    folded = fields.words("gaps", len(rows) * rank).reshape(len(rows), rank)
    gaps = (folded.view(np.uint64) >> np.uint64(1)).view(np.int64) ^ -(folded & 1)
    guess = _guess(lean, others, _first_columns(kept, rows))
    whitener = np.empty((width, rank))
    whitener[np.delete(np.arange(width), rows)] = others
    whitener[rows] = (guess.view(np.int64) + gaps).view(np.float64)
    return whitener


def _rows_to_guess(fit: Fit) -> Indices:
    layout, kept = fit.design.layout, np.append(fit.solution.kept, False)
    dummies = [lookup.ravel() for (_, feature), lookup in layout.lookups.items() if not feature]
    none = np.empty(0, dtype=np.intp)
    rows = max((np.sort(each[kept[each]]) for each in dummies), key=len, default=none)
    worthwhile = len(rows) >= _FEWEST_LEVELS and layout.width - len(rows) <= _MOST_OTHER_ROWS
    return rows if worthwhile else none


def _first_columns(kept: Mask, rows: Indices) -> Indices:
    """For each row, the first column past its diagonal."""
    return kept.astype(np.intp).cumsum()[rows]


def _guess(lean: Floats, others: Floats, first: Indices) -> Floats:
    """Each product and each sum is rounded by itself, in order, so every machine agrees."""
    guess = np.zeros((len(lean), others.shape[1]))
    with np.errstate(all="ignore"):
        for top in range(0, len(lean), _BAND):
            band, left = slice(top, top + _BAND), first[top]
            for weights, row in zip(lean[band].T, others, strict=True):
                guess[band, left:] += weights[:, None] * row[left:]
            part = guess[band]
            part[(np.arange(others.shape[1]) < first[band, None]) | ~np.isfinite(part)] = 0.0
    return guess
