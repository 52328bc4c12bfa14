"""A Gram matrix, written out, or left as its rows where those are fewer than its columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrs

from plainfit.linalg import ROUNDOFF, Floats, Indices
from plainfit.linalg.cholesky import Factor, damped

# Columns whose squares differ by more than this would hide each other's eigenvalues.
_UNEVEN = 1e3
# A smaller share of the largest eigenvalue keeps under ten digits.
_BLURRED = 1e-6
# A penalty under this share of the trace may keep under eight.
_SLIGHT = 1e-8

Solver: TypeAlias = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Square:
    values: Floats

    @property
    def most_rank(self) -> int:
        return len(self.values)

    def squares(self) -> Floats:
        return self.values.diagonal()

    def row(self, at: int) -> Floats:
        return self.values[at]  # type: ignore[no-any-return]

    def among(self, columns: Indices) -> Floats:
        return self.values.take(columns, 0).take(columns, 1)

    def taken(self, columns: Indices) -> "Square":
        return Square(self.among(columns))

    def times(self, mixes: Floats) -> Floats:
        """A vector, or each row of a matrix."""
        return mixes @ self.values

    def quadratic(self, mixes: Floats) -> Floats:
        """The squared length of each mix of the columns."""
        return np.maximum(np.vecdot(mixes @ self.values, mixes), 0.0)  # type: ignore[no-any-return]

    def mixed(self, places: Indices, additions: Floats) -> "Square":
        """Once each column has gained its `additions` of the columns in `places`."""
        if not len(places):
            return self
        half = np.dot(additions.T, self.values[places])
        half += self.values
        half += np.dot(half[:, places], additions)
        return Square(half)

    def scaled(self, scales: Floats) -> "Square":
        """Of as many columns as there are scales."""
        values = self.values[: len(scales), : len(scales)] * scales
        values *= scales[:, None]
        return Square(values)

    def solver(self, columns: Indices, ridge: float) -> Solver:
        return _solver(self.among(columns), ridge)

    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues that are not zero, and a row for each one's vector."""
        if _is_uneven(self.squares()):
            factor = Factor.of(self.values)
            root: Floats = solve_triangular(factor.lower, self.values[factor.others], lower=True)
            return _spectrum(root, 0.0)
        return _eigenpairs(self.values)


@dataclass(frozen=True)
class Root:
    columns: Floats
    """A row for each column of the data, times the roots of the weights."""

    @property
    def most_rank(self) -> int:
        return int(min(self.columns.shape))

    def squares(self) -> Floats:
        return np.vecdot(self.columns, self.columns)  # type: ignore[no-any-return]

    def row(self, at: int) -> Floats:
        return self.columns @ self.columns[at]  # type: ignore[no-any-return]

    def among(self, columns: Indices) -> Floats:
        return (own := self.columns[columns]) @ own.T

    def taken(self, columns: Indices) -> "Root":
        return Root(self.columns[columns])

    def times(self, mixes: Floats) -> Floats:
        return mixes @ self.columns @ self.columns.T

    def quadratic(self, mixes: Floats) -> Floats:
        return np.square(mixes @ self.columns).sum(axis=-1)  # type: ignore[no-any-return]

    def mixed(self, places: Indices, additions: Floats) -> "Root":
        if not len(places):
            return self
        return Root(self.columns + np.dot(additions.T, self.columns[places]))

    def scaled(self, scales: Floats) -> "Root":
        return Root(self.columns[: len(scales)] * scales[:, None])

    def solver(self, columns: Indices, ridge: float) -> Solver:
        own = self.columns[columns]
        if not ridge or len(own) <= own.shape[1]:
            return _solver(own @ own.T, ridge)
        if is_slight(ridge, whole := Root(own)):
            return partial(_by_spectrum, *whole.spectrum(), ridge)
        # Woodbury's identity leaves a system of the rows' size.
        among_rows = _solver(own.T @ own, ridge)
        return lambda right: (right - own @ among_rows(right @ own)) / ridge

    def spectrum(self) -> tuple[Floats, Floats]:
        tolerance = 8 * ROUNDOFF * len(self.columns)
        if not _is_uneven(self.squares()):
            # The rows' products have the same eigenvalues, but blur the small ones.
            values, vectors = np.linalg.eigh(self.columns.T @ self.columns)
            mixes, largest = vectors.T @ self.columns.T, values.max(initial=0)
            clear = values > _BLURRED * largest
            if np.square(mixes[~clear]).sum() <= tolerance**2 * largest:
                return values[clear], mixes[clear] / np.sqrt(values[clear])[:, None]
        return _spectrum(self.columns.T, tolerance)


Gram: TypeAlias = Square | Root


def is_slight(ridge: float, gram: Gram) -> bool:
    """Whether the Gram matrix's rounding would blur a penalty this small."""
    return bool(ridge < _SLIGHT * gram.squares().sum())


def _by_spectrum(values: Floats, vectors: Floats, ridge: float, right: Floats) -> Floats:
    rest = right - (along := vectors @ right) @ vectors
    # The rest is magnified, so none of its rounding may lie where it would change the fit.
    rest -= vectors @ rest @ vectors
    return along / (values + ridge) @ vectors + rest / ridge


def _is_uneven(squares: Floats) -> bool:
    return bool(squares.max(initial=0) > _UNEVEN * squares.min(initial=np.inf, where=squares > 0))


def _eigenpairs(square: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(square)
    real = values > 8 * ROUNDOFF * len(values) * values.max(initial=0)
    return values[real], vectors.T[real]


def _spectrum(root: Floats, tolerance: float) -> tuple[Floats, Floats]:
    vectors, sizes, _ = np.linalg.svd(root.T, full_matrices=False)
    real = sizes > tolerance * sizes.max(initial=0)
    return sizes[real] ** 2, vectors.T[real]


def _solver(square: Floats, ridge: float) -> Solver:
    """If it is singular, the answer is a very long step along a mix that changes no fit."""
    if not len(square):
        return np.copy
    upper = damped(square, ridge)
    return lambda right: dpotrs(upper, right)[0]
