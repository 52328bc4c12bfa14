"""Equations in the weighted cross products of a matrix that is held in memory."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dpstrf

from plainfit.linalg import Floats, Indices
from plainfit.linalg.kernel import products_of
from plainfit.linalg.matrix import Matrix

# A column is dependent when earlier ones leave less than this share of its square.
_DEPENDENT = 1e-13
_NONE, _FEW_CELLS = np.empty(0, dtype=np.intp), 50_000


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
    if not matrix.coded and matrix.dense.size <= _FEW_CELLS:
        # Iterations call this many times, and the kernel's preparations would be most of the cost.
        columns = matrix.written_out() * np.sqrt(weights)
        return Factor.of(np.dot(columns, columns.T), _NONE, dependent)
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
        usable = squares > 0
        apart = apart[usable[apart]]
        usable[apart] = False
        rest = usable.nonzero()[0]
        rows, lengths = gram.take(rest, 0), np.sqrt(squares[rest])
        left, on_apart = rows.take(rest, 1), rows.take(apart, 1)
        if len(apart):
            shared, on_apart = on_apart, on_apart / squares[apart]
            left -= on_apart @ shared.T
        upper, order = pivoted(left / lengths / lengths[:, None], dependent)
        chosen = order[: len(upper)]
        lower = np.asfortranarray(upper.T[: len(upper)] * lengths[chosen, None])
        return Factor(gram, apart, rest[chosen], on_apart[chosen], lower)

    @property
    def is_singular(self) -> bool:
        return len(self.apart) + len(self.others) < len(self.gram)

    def solve(self, right: Floats) -> Floats:
        result, left = np.zeros(right.shape), right[self.others]
        if len(self.apart):
            left -= self.on_apart @ right[self.apart]
        if len(left):
            result[self.others] = dpotrs(self.lower, left, lower=True)[0]
        if len(self.apart):
            alone = (right[self.apart].T / self.gram.diagonal()[self.apart]).T
            result[self.apart] = alone - self.on_apart.T @ result[self.others]
        return result

    def null_space(self) -> Floats:
        dependent = np.setdiff1d(np.arange(len(self.gram)), np.append(self.apart, self.others))
        null = -self.solve(self.gram[:, dependent])
        null[dependent, np.arange(len(dependent))] = 1.0
        return null
