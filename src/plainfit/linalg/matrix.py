"""A block of the model matrix, with its categories still codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plainfit.linalg import Floats, Indices


@dataclass(frozen=True)
class Coded:
    """Columns of which each row uses at most one, such as the levels of a category."""

    columns: Indices
    """The column that each row uses, or the matrix's width for none."""
    values: Floats | None
    """Each row's value there; None for ones."""

    def times(self, scale: Floats) -> Floats:
        return scale if self.values is None else scale * self.values


@dataclass(frozen=True)
class Matrix:
    """Z, the shifted columns. As everywhere, the data's rows run along the last axis."""

    width: int
    dense: Floats
    dense_columns: Indices
    coded: Sequence[Coded]

    @staticmethod
    def of(columns: Floats) -> "Matrix":
        return Matrix(len(columns), columns, np.arange(len(columns)), ())

    @property
    def rows(self) -> int:
        return int(self.dense.shape[1])

    def taken(self, rows: Indices) -> "Matrix":
        coded = [
            Coded(c.columns[rows], None if c.values is None else c.values[rows]) for c in self.coded
        ]
        return Matrix(self.width, self.dense.take(rows, axis=1), self.dense_columns, coded)

    def coded_only(self) -> "Matrix":
        return Matrix(self.width, self.dense[:0], self.dense_columns[:0], self.coded)

    def absolute(self) -> "Matrix":
        coded = [Coded(c.columns, None if c.values is None else abs(c.values)) for c in self.coded]
        return Matrix(self.width, np.abs(self.dense), self.dense_columns, coded)

    def term_sizes(self, coefficients: Floats) -> Floats:
        """`|Z| @ |coefficients|`: what the rounding of each fitted value is proportional to."""
        return self.absolute().times(np.abs(coefficients))

    def times(self, weights: Floats) -> Floats:
        """`(Z @ weights).T`, for a vector or a matrix."""
        result: Floats = weights[self.dense_columns].T @ self.dense
        if self.coded:
            padded = np.concatenate([weights, np.zeros((1, *weights.shape[1:]))]).T
            for part in self.coded:
                result += part.times(padded.take(part.columns, axis=-1))
        return result

    def transposed_times(self, vector: Floats) -> Floats:
        """`Z.T @ vector`."""
        result = np.zeros(self.width + 1)
        # `@` keeps the interpreter's lock when its result is small; `dot` lets other threads run.
        result[self.dense_columns] = np.dot(self.dense, vector)
        for part in self.coded:
            result += np.bincount(part.columns, part.times(vector), self.width + 1)
        return result[:-1]

    def mean_of_each(self, runs: int) -> Floats:
        """`Z.T`, with its rows averaged in so many runs of equal length."""
        result, length = np.zeros((self.width + 1, runs)), self.rows // runs
        result[self.dense_columns] = self.dense.reshape(-1, runs, length).sum(axis=2)
        for part in self.coded:
            places = part.columns, np.arange(self.rows) // length
            np.add.at(result, places, 1.0 if part.values is None else part.values)
        return result[:-1] / length

    def quadratic(self, symmetric: Floats) -> Floats:
        """`z' A z` for each row z, at a cost that does not grow with the number of levels.

        `times` a root of A keeps more digits, so prefer it where the matrix is narrow.
        """
        among_dense = symmetric[np.ix_(self.dense_columns, self.dense_columns)]
        result: Floats = np.einsum("ij,ij->j", among_dense @ self.dense, self.dense)
        with_dense = symmetric[self.dense_columns]
        parts = [self._within(part) for part in self.coded]
        for at, (columns, values) in enumerate(parts):
            shared = np.einsum("ij,ij->j", with_dense.take(columns, axis=1), self.dense)
            for earlier, earlier_values in parts[:at]:
                shared += symmetric[columns, earlier] * earlier_values
            result += values * (2 * shared + symmetric.diagonal()[columns] * values)
        return result

    def written_out(self) -> Floats:
        """`to_dense`, with no copy if it is dense already."""
        return self.dense if len(self.dense) == self.width else self.to_dense()

    def to_dense(self) -> Floats:
        """`Z.T`, with its dummies written out."""
        result = np.zeros((self.width + 1, self.rows))
        result[self.dense_columns] = self.dense
        for part in self.coded:
            result[part.columns, np.arange(self.rows)] = 1.0 if part.values is None else part.values
        return result[:-1]

    def _within(self, part: Coded) -> tuple[Indices, Floats]:
        used = part.columns < self.width
        return part.columns * used, np.where(used, 1.0 if part.values is None else part.values, 0.0)
