"""The weighted cross products of some columns, sparse between the levels of categories.

For `y ~ x + g + h`, the constant, x and y are dense: each has its product with every column.
A level of g meets only itself, and those levels of h that it shares a row with.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from plainfit.linalg import Floats, Indices
from plainfit.linalg.extended import Extended, sums_by_code

_NO_PAIRS, _NO_VALUES = np.empty((2, 0), dtype=np.intp), np.empty(0)


@dataclass(frozen=True, slots=True)
class CrossProducts:
    """The numbers are Floats, or Extended where more digits are needed."""

    dense_columns: Indices
    dense: Any
    """A row for each of those, with its product with every column."""
    pairs: Indices
    """Two rows: the other columns that meet, the lesser first. A pair that repeats adds up."""
    values: Any

    @staticmethod
    def of(
        dense_columns: Indices, dense: Any, pairs: Indices = _NO_PAIRS, values: Any = _NO_VALUES
    ) -> "CrossProducts":
        """`pairs` may be in either order. Those with a column of -1 are left out."""
        if not pairs.size or not len(known := np.flatnonzero((lesser := np.minimum(*pairs)) >= 0)):
            none = Extended.of(_NO_VALUES) if isinstance(dense, Extended) else _NO_VALUES
            return CrossProducts(dense_columns, dense, _NO_PAIRS, none)
        pairs = np.array([lesser[known], np.maximum(*pairs)[known]])
        return CrossProducts(dense_columns, dense, pairs, _taken(values, known))

    def compact(self) -> "CrossProducts":
        """With each pair once, in order, and none whose product is zero."""
        if not self.pairs.size:
            return self
        cells, values = self.pairs[0] * self.width + self.pairs[1], self.values
        if isinstance(values, Extended) or self.width**2 > 8 * len(cells) + 65_536:
            cells, codes = np.unique(cells, return_inverse=True)
            add = sums_by_code if isinstance(values, Extended) else np.bincount
            values = add(codes, values, len(cells))
            met = np.flatnonzero(_high(values) != 0)
            cells = cells[met]
        else:
            values = np.bincount(cells, values)
            met = cells = np.flatnonzero(values != 0)
        pairs = np.array(np.divmod(cells, self.width))
        return CrossProducts(self.dense_columns, self.dense, pairs, _taken(values, met))

    @property
    def width(self) -> int:
        return int(self.dense.shape[1])

    def __add__(self, other: "CrossProducts") -> "CrossProducts":
        """For the rows of both."""
        dense, pairs = self.dense + other.dense, self.pairs
        if pairs is other.pairs or np.array_equal(pairs, other.pairs):
            return CrossProducts(self.dense_columns, dense, pairs, self.values + other.values)
        pairs, values = np.hstack([pairs, other.pairs]), joined([self.values, other.values])
        return CrossProducts(self.dense_columns, dense, pairs, values).compact()

    def select(self, columns: Indices) -> "CrossProducts":
        """These columns, in this order. A dense one may repeat, and -1 is a column of zeros."""
        if len(self.dense_columns) == self.width and -1 not in columns.tolist():
            dense = _each(self.dense, lambda each: each.take(columns, 0).take(columns, 1))
            return CrossProducts(np.arange(len(columns)), dense, self.pairs, self.values)
        rows, places = np.full((2, self.width + 1), -1)
        rows[self.dense_columns] = np.arange(len(self.dense_columns))
        places[columns] = np.arange(len(columns))
        dense_columns = np.flatnonzero(rows[columns] >= 0)
        chosen = rows[columns[dense_columns], None], columns
        dense = _each(self.dense, lambda each: np.where(columns < 0, 0.0, each[chosen]))
        return CrossProducts.of(dense_columns, dense, places[self.pairs], self.values)

    def gram(self) -> Any:
        """The square matrix. If every column is dense, it is not a copy."""
        if len(self.dense_columns) == self.width:
            return self.dense
        if isinstance(self.dense, Extended):
            whole = self.compact()
            parts = (self.dense.high, whole.values.high), (self.dense.low, whole.values.low)
            return Extended(*(whole._written_out(*part) for part in parts))
        return self._written_out(self.dense, self.values)

    def diagonal(self) -> Floats:
        if len(self.dense_columns) == self.width:
            return np.array(self.dense.diagonal())
        squares, own = np.zeros(self.width), self.pairs[0] == self.pairs[1]
        np.add.at(squares, self.pairs[0, own], self.values[own])
        squares[self.dense_columns] = self.dense[np.arange(len(self.dense)), self.dense_columns]
        return squares

    def column(self, at: int) -> Floats:
        """Its product with every column."""
        if at in self.dense_columns:
            return np.array(self.dense[self.dense_columns.searchsorted(at)])
        products, own = np.zeros(self.width), (self.pairs == at).any(axis=0)
        np.add.at(products, self.pairs[:, own].sum(axis=0) - at, self.values[own])
        products[self.dense_columns] = self.dense[:, at]
        return products

    def extended(self) -> "CrossProducts":
        dense, values = Extended.of(self.dense), Extended.of(self.values)
        return CrossProducts(self.dense_columns, dense, self.pairs, values)

    def rounded(self) -> "CrossProducts":
        return CrossProducts(self.dense_columns, _high(self.dense), self.pairs, _high(self.values))

    def is_finite(self) -> bool:
        """For the kernel's products, whose dense columns come first. A gap shows in a square."""
        squares = sum(self.dense.diagonal().tolist())
        return isfinite(squares + (self.values.size and self.values.sum()))

    def _written_out(self, dense: Floats, values: Floats) -> Floats:
        gram, (first, second) = np.zeros((self.width, self.width)), self.pairs
        cells, upper = gram.reshape(-1), first * self.width + second
        np.add.at(cells, upper, values)
        cells[second * self.width + first] = cells.take(upper)
        gram[:, self.dense_columns] = dense.T
        gram[self.dense_columns] = dense
        return gram


def joined(parts: list[Any]) -> Any:
    """Floats or Extended, end to end."""
    if not isinstance(parts[0], Extended):
        return np.concatenate(parts)
    return Extended(joined([p.high for p in parts]), joined([p.low for p in parts]))


def _each(values: Any, exact: Callable[[Floats], Floats]) -> Any:
    return values.apply(exact) if isinstance(values, Extended) else exact(values)


def _taken(values: Any, places: Indices) -> Any:
    return _each(values, lambda each: each.take(places))


def _high(values: Any) -> Floats:
    return values.high if isinstance(values, Extended) else values
