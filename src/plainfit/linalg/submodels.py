"""Least squares on some columns of a Gram matrix, for a search to compare. It reads no rows.

The columns should be centred and of like size. The constant is a column like any other.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotri, dpstrf, dtrtrs

from plainfit.linalg import Floats, Indices

# A column that keeps a smaller share of its squares beside the others only repeats them.
REPEATED = 1e-9


class Submodel:
    """The columns must be independent. Any `penalties` add to their squares, and count in `sse`."""

    def __init__(self, gram: Floats, columns: Indices, response: int, penalties: Floats | None = None) -> None:
        self.gram, self.columns, self.response = gram, columns, response
        rows = gram.take(columns, 0)
        self.inverse = np.empty((0, 0))
        if len(columns):
            own = rows.take(columns, 1)
            if penalties is not None:
                own.flat[:: len(own) + 1] += penalties
            upper = dpotri(dpotrf(own.T, overwrite_a=1)[0], overwrite_c=1)[0]
            self.inverse = upper + np.triu(upper, 1).T
        self.coefficients: Floats = self.inverse @ rows[:, response]
        self.sse = float(gram[response, response] - self.coefficients @ rows[:, response])

    def left_of(self, others: Indices, dropped: Indices) -> Floats:
        """The Gram matrix of what it leaves of other columns, and last of the response.

        `dropped` are the places, among its own columns, of any to do without.
        """
        wanted = np.append(others, self.response)
        rows = self.gram.take(wanted, 0)
        shared = rows.take(self.columns, 1)
        slopes = shared @ self.inverse
        left: Floats = rows.take(wanted, 1) - slopes @ shared.T
        if len(dropped):
            freed = slopes.take(dropped, 1)
            left += freed @ dposv(self.inverse[dropped[:, None], dropped], freed.T)[1]
        return left


def with_columns(left: Floats, places: slice, squares: Floats) -> tuple[float, Indices]:
    """From `left_of`: the SSE once these are added, and those of them that add something.

    `squares` are the columns' own.
    """
    scale = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
    block = left[places, places] * scale * scale[:, None]
    if not (len(block) and block.diagonal().max() > REPEATED):
        return float(left[-1, -1]), np.empty(0, dtype=np.intp)
    factor, order, rank, _ = dpstrf(block, tol=REPEATED)
    kept = order[:rank] - 1
    along = dtrtrs(factor[:rank, :rank], (left[-1, places] * scale)[kept], trans=1)[0]
    return float(left[-1, -1] - along @ along), kept


def fold_coefficients(
    by_fold: Sequence[Floats], columns: Indices, response: int
) -> tuple[Floats, Floats]:
    """For each fold: the coefficients that the other folds give, and its own SSE under them."""
    wanted = np.append(columns, response)
    own = np.array([gram.take(wanted, 0).take(wanted, 1) for gram in by_fold])
    # The total less one fold would lose every digit to a wild value.
    others = np.tensordot(1 - np.eye(len(own)), own, axes=1)
    # A level that the other folds lack gets a coefficient of 0.
    places, mixes = np.arange(len(columns)), np.full((len(own), len(wanted)), -1.0)
    squares = others[:, places, places]
    others[:, places, places] += np.where(squares > 0, 1e-11 * squares, 1.0)
    for mix, gram in zip(mixes, others, strict=True):
        mix[:-1] = dposv(gram[:-1, :-1], gram[-1, :-1])[1] if len(columns) else 0.0
    return mixes[:, :-1], np.maximum(np.vecdot(mixes, (own @ mixes[..., None])[..., 0]), 0.0)


def pooled_error(squares: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean squared error and its standard error, as in glmnet. Folds are the last axis."""
    used = weights > 0
    means, shares = squares[..., used] / weights[used], weights[used] / weights.sum()
    mean: Floats = means @ shares
    return mean, np.sqrt((means - mean[..., None]) ** 2 @ shares / max(used.sum() - 1, 1))
