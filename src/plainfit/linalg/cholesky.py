"""Equations in the weighted cross products of a matrix that is held in memory."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrs, dpstrf

from plainfit.linalg import Floats, Indices
from plainfit.linalg.kernel import products_of
from plainfit.linalg.matrix import Matrix

# A column is dependent when earlier ones leave less than this share of its square.
_DEPENDENT = 1e-13
_NONE = np.empty(0, dtype=np.intp)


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
        # LAPACK holds every pivot to the tolerance but the first.
        if not left.diagonal().max(initial=0) > dependent:
            return Factor(gram, apart, rest[:0], on_apart[:0], left[:0, :0])
        lower, order, rank, _ = dpstrf(left.T, tol=dependent, lower=True, overwrite_a=True)
        chosen = order[:rank] - 1
        lower = np.asfortranarray(lower[:rank, :rank] * lengths[chosen, None])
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
