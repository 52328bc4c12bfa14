"""Equations in the weighted cross products of a matrix that is held in memory."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dpstrf

from plainfit.linalg import Floats, Indices
from plainfit.linalg.kernel import products_of
from plainfit.linalg.matrix import Matrix

# A column is dependent when earlier ones leave less than this share of its square.
_DEPENDENT = 1e-13
_NONE = np.empty(0, dtype=np.intp)


def pivoted(gram: Floats, dependent: float) -> tuple[Floats, Indices]:
    """For columns of length 1 at most: the rows of Cholesky's upper factor, and its columns' order.

    It stops where no column has over `dependent` of its square left. It may overwrite `gram`.
    Only the upper triangle has any meaning.
    """
    # LAPACK holds every pivot to the tolerance but the first.
    if not gram.diagonal().max(initial=0.0) > dependent:
        return gram[:0], np.arange(len(gram))
    lower, order, rank, _ = dpstrf(gram.T, tol=dependent, lower=True, overwrite_a=True)
    return lower.T[:rank], order - 1


def damped(gram: Floats, ridge: float) -> Floats:
    """Cholesky's upper factor, with a ridge, and as little more as a singular matrix needs."""
    diagonal = gram.diagonal() + ridge
    for damping in (0.0, 1e-14, 1e-12, 1e-9, 1e-3):
        gram.flat[:: len(gram) + 1] = diagonal * (1 + damping)
        upper, failure = dpotrf(gram.T)
        if not failure:
            return upper  # type: ignore[no-any-return]
    return np.diag(np.full(len(gram), np.inf))


def factored(matrix: Matrix, weights: Floats, dependent: float = _DEPENDENT) -> "Factor":
    """The factor of `Z'WZ`, at little cost for the category with the most levels."""
    used = (np.bincount(part.columns)[: matrix.width] for part in matrix.coded)
    apart = max(map(np.flatnonzero, used), key=len, default=_NONE)
    return Factor.of(products_of(matrix, weights).gram(), apart, dependent)


@dataclass(frozen=True)
class Factor:
    """A pivoted Cholesky factor. Solutions are zero in the columns that depend on others."""

    gram: Floats
    apart: Indices
    """Columns that share no row, so that eliminating them first is only a division."""
    others: Indices
    """The independent ones among the rest."""
    on_apart: Floats
    """Their coefficients on the columns that are apart."""
    lower: Floats
    """The factor of what is left of them."""

    @staticmethod
    def of(gram: Floats, apart: Indices = _NONE, dependent: float = _DEPENDENT) -> "Factor":
        squares = gram.diagonal()
        apart, usable = apart[squares[apart] > 0], squares > 0
        usable[apart] = False
        rest = np.flatnonzero(usable)
        rows, lengths = gram[rest], np.sqrt(squares[rest])
        on_apart = rows[:, apart] / squares[apart]
        left = (rows[:, rest] - on_apart @ rows[:, apart].T) / lengths / lengths[:, None]
        upper, order = pivoted(left, dependent)
        chosen = order[: len(upper)]
        lower = np.asfortranarray(upper.T[: len(upper)] * lengths[chosen, None])
        return Factor(gram, apart, rest[chosen], on_apart[chosen], lower)

    @property
    def is_singular(self) -> bool:
        return len(self.apart) + len(self.others) < len(self.gram)

    def solve(self, right: Floats) -> Floats:
        result, first = np.zeros(right.shape), right[self.apart]
        if len(self.others):
            left = right[self.others] - self.on_apart @ first
            result[self.others] = dpotrs(self.lower, left, lower=True)[0]
        if len(self.apart):
            alone = (first.T / self.gram.diagonal()[self.apart]).T
            result[self.apart] = alone - self.on_apart.T @ result[self.others]
        return result

    def null_space(self) -> Floats:
        dependent = np.setdiff1d(np.arange(len(self.gram)), np.append(self.apart, self.others))
        null = -self.solve(self.gram[:, dependent])
        null[dependent, np.arange(len(dependent))] = 1.0
        return null
