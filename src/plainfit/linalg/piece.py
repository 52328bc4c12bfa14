"""Rows that are ready to be summed, with their categories kept as codes.

For `y ~ x + g + x:g` the dense features are `x - 4.5` and `y - 8.25`. There are two parts: 1, and
`x - 4.5`, each times the indicator of every level of g. No dummy column is ever built.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.linalg import Floats, Indices

Factors: TypeAlias = tuple[int, ...]
# Values, and the shift to take from them. Only the precise pass has Extended values.
Feature: TypeAlias = tuple[Any, float]


class Part(NamedTuple):
    """A feature, with a column for each combination of the levels of some categories."""

    factors: Factors
    feature: Feature | None
    """None for the constant."""
    columns: Indices
    """With an axis for each of the categories."""


class Piece(NamedTuple):
    """Its columns are the constant, the dense features, and then those of the parts."""

    rows: int
    dense: Sequence[Feature] | Floats
    """Or a matrix with a row for each, if they need no shift."""
    weights: Floats | None
    width: int
    parts: Sequence[Part] = ()
    codes: Sequence[NDArray[Any]] = ()
    counts: Sequence[int] = ()
    """Of each category's levels."""

    def at(self, rows: Indices) -> "Piece":
        def taken(feature: Feature) -> Feature:
            return feature[0][rows], feature[1]

        dense = self.dense
        return self._replace(
            rows=len(rows),
            dense=dense[:, rows] if isinstance(dense, np.ndarray) else list(map(taken, dense)),
            weights=None if self.weights is None else self.weights[rows],
            parts=[p._replace(feature=p.feature and taken(p.feature)) for p in self.parts],
            codes=[codes[rows] for codes in self.codes],
        )

    def shape(self, factors: Factors) -> tuple[int, ...]:
        return tuple(self.counts[factor] for factor in factors)

    def cells(self, factors: Factors, rows: slice = slice(None)) -> Indices:
        """One code for each combination of levels."""
        cells = self.codes[factors[0]][rows].astype(np.intp, copy=len(factors) > 1)
        for factor in factors[1:]:
            cells *= self.counts[factor]
            cells += self.codes[factor][rows]
        return cells

    def columns_by_row(self, part: Part) -> Indices:
        return part.columns.take(self.cells(part.factors))
