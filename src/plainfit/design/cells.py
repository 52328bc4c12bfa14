"""The columns that a pass sums: one for every level, since no baseline is known until the end.

Each block has its own labels. The first pass moves two blocks to their joint labels to add them.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import TypeAlias

import numpy as np

from plainfit.blocks import positions
from plainfit.design.plan import Plan
from plainfit.linalg import Indices
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.piece import Factors, Feature, Part

Labels: TypeAlias = tuple[tuple[str, ...], ...]


class Cells:
    """The constant, the dense features and the response; then each feature of each category."""

    def __init__(self, plan: Plan, counts: tuple[int, ...]) -> None:
        self.dense = self.width = len(plan.recipes[()]) + 2
        self.columns: dict[tuple[Factors, int], Indices] = {}
        for factors, recipes in list(plan.recipes.items())[1:]:
            shape = [counts[factor] for factor in factors]
            for feature in range(len(recipes) + 1):
                self.columns[factors, feature] = self.width + np.arange(prod(shape)).reshape(shape)
                self.width += prod(shape)

    def parts(self, groups: Mapping[Factors, Sequence[Feature]]) -> list[Part]:
        return [
            Part(factors, groups[factors][feature - 1] if feature else None, columns)
            for (factors, feature), columns in self.columns.items()
        ]

    def levels_in_use(self, products: CrossProducts, factor: int) -> Indices:
        factors = next(factors for factors, _ in self.columns if factor in factors)
        weights = products.dense[0][self.columns[factors, 0]]
        others = tuple(axis for axis, each in enumerate(factors) if each != factor)
        return np.flatnonzero(weights.any(axis=others))


def cells_for(plan: Plan, labels: Labels) -> Cells:
    return _cells_for(plan, tuple(map(len, labels)))


_cells_for = lru_cache(maxsize=16)(Cells)


def relabelled(plan: Plan, products: CrossProducts, old: Labels, new: Labels) -> CrossProducts:
    """The same sums on other levels: zero for new ones, and without those left out."""
    return products if new == old else products.select(relabelling(plan, old, new))


def relabelling(plan: Plan, old: Labels, new: Labels) -> Indices:
    """For each of the new labels' cells, its place among the old ones', or -1."""
    cells, places = cells_for(plan, old), list(map(positions, new, old))
    chosen = [np.arange(cells.dense)]
    for (factors, _), columns in cells.columns.items():
        padded = np.full([count + 1 for count in columns.shape], -1)
        padded[tuple(map(slice, columns.shape))] = columns
        chosen.append(padded[np.ix_(*(places[factor] for factor in factors))].ravel())
    return np.concatenate(chosen)
