"""Weighted cross products of a matrix that is held in memory, and equations in them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrs, dpstrf

from plainfit.linalg import Floats, Indices
from plainfit.linalg.matrix import Coded, Matrix

_STRIP_CELLS = 60_000
# A column is dependent when earlier ones leave less than this share of its square.
_DEPENDENT = 1e-13
_NONE = np.empty(0, dtype=np.intp)


def rows_of(matrix: Matrix, index: Indices) -> Matrix:
    coded = [
        Coded(part.columns[index], None if part.values is None else part.values[index])
        for part in matrix.coded
    ]
    return Matrix(matrix.width, matrix.dense.take(index, axis=1), matrix.dense_columns, coded)


def term_sizes(matrix: Matrix, coefficients: Floats) -> Floats:
    """`|Z| @ |coefficients|`: what the rounding of each fitted value is proportional to."""
    coded = [
        part if part.values is None else Coded(part.columns, np.abs(part.values))
        for part in matrix.coded
    ]
    absolute = Matrix(matrix.width, np.abs(matrix.dense), matrix.dense_columns, coded)
    return absolute.times(np.abs(coefficients))


def weighted_gram(matrix: Matrix, weights: Floats) -> Floats:
    """`Z.T @ diag(weights) @ Z`, with no dummy written out."""
    dense, size = matrix.dense, matrix.width + 1
    among_dense = np.zeros((len(dense), len(dense)))
    strip = max(_STRIP_CELLS // max(len(dense), 1), 1_024)
    for start in range(0, matrix.rows, strip):
        columns = dense[:, start : start + strip]
        among_dense += (columns * weights[start : start + strip]) @ columns.T
    if not matrix.coded:
        return among_dense
    gram = np.zeros((size, size))
    gram[np.ix_(matrix.dense_columns, matrix.dense_columns)] = among_dense
    for at, part in enumerate(matrix.coded):
        weighted = _times_values(weights, part)
        for place, column in zip(matrix.dense_columns, dense, strict=True):
            gram[place] += np.bincount(part.columns, weighted * column, size)
        for earlier in matrix.coded[:at]:
            products = _times_values(weighted, earlier)
            np.add.at(gram.reshape(-1), earlier.columns * size + part.columns, products)
            np.add.at(gram.reshape(-1), part.columns * size + earlier.columns, products)
        gram.flat[:: size + 1] += np.bincount(part.columns, _times_values(weighted, part), size)
    gram[:, matrix.dense_columns] = gram[matrix.dense_columns].T
    return gram[:-1, :-1]


def factored(matrix: Matrix, weights: Floats, dependent: float = _DEPENDENT) -> "Factor":
    """The factor of `weighted_gram`, at little cost for the category with the most levels."""
    used = (
        np.bincount(part.columns, minlength=matrix.width)[: matrix.width] for part in matrix.coded
    )
    apart = max(map(np.flatnonzero, used), key=len, default=_NONE)
    return Factor.of(weighted_gram(matrix, weights), apart, dependent)


def _times_values(weights: Floats, part: Coded) -> Floats:
    return weights if part.values is None else weights * part.values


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
