"""Weighted cross products of a matrix that is held in memory, and equations in them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrs, dpstrf

from plainfit.core import Floats, Indices
from plainfit.core.matrix import Coded, Matrix

_STRIP_CELLS = 60_000
# A column is dependent when earlier ones leave less than this share of its square.
_DEPENDENT = 1e-13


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
    half = np.zeros((size, size))
    half[np.ix_(matrix.dense_columns, matrix.dense_columns)] = among_dense / 2
    for at, part in enumerate(matrix.coded):
        weighted = _times_values(weights, part)
        for place, column in zip(matrix.dense_columns, dense, strict=True):
            half[place] += np.bincount(part.columns, weighted * column, size)
        for earlier in matrix.coded[:at]:
            cells = earlier.columns * size + part.columns
            np.add.at(half.reshape(-1), cells, _times_values(weighted, earlier))
        half.flat[:: size + 1] += np.bincount(part.columns, _times_values(weighted, part), size) / 2
    return half[:-1, :-1] + half[:-1, :-1].T


def _times_values(weights: Floats, part: Coded) -> Floats:
    return weights if part.values is None else weights * part.values


@dataclass(frozen=True)
class Factor:
    """A pivoted Cholesky factor. Solutions are zero in the columns that depend on others."""

    gram: Floats
    lower: Floats
    independent: Indices
    lengths: Floats

    @staticmethod
    def of(gram: Floats, dependent: float = _DEPENDENT) -> "Factor":
        lengths = np.sqrt(gram.diagonal())
        lengths[lengths == 0] = 1.0
        scaled = gram / lengths
        scaled /= lengths[:, None]
        lower, order, rank, _ = dpstrf(scaled.T, tol=dependent, lower=True, overwrite_a=True)
        independent = order[:rank].astype(np.intp) - 1
        return Factor(
            gram, np.asfortranarray(lower[:rank, :rank]), independent, lengths[independent]
        )

    @property
    def is_singular(self) -> bool:
        return len(self.independent) < len(self.gram)

    def solve(self, right: Floats) -> Floats:
        result = np.zeros(right.shape)
        if len(self.independent):
            lengths = self.lengths if right.ndim == 1 else self.lengths[:, None]
            scaled, _ = dpotrs(self.lower, right[self.independent] / lengths, lower=True)
            result[self.independent] = scaled / lengths
        return result

    def null_space(self) -> Floats:
        dependent = np.setdiff1d(np.arange(len(self.gram)), self.independent)
        null = -self.solve(self.gram[:, dependent])
        null[dependent, np.arange(len(dependent))] = 1.0
        return null
