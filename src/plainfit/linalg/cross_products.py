"""Cross products of shifted columns, with categories kept as codes.

Columns are grouped by the categories that they are multiplied with. For `y ~ x + g + x:g`:

    group ()     1, x - 4.5, y - 8.25
    group (g,)   1, x - 4.5             each times the indicator of every level of g

Each pair of groups has a table, with an axis for every category in either, and two more for their
features. No dummy column is ever built, and no baseline is chosen until all rows are seen.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.linalg import Floats, Indices
from plainfit.linalg.extended import Extended

Factors: TypeAlias = tuple[int, ...]
Labels: TypeAlias = tuple[tuple[str, ...], ...]
# Values, and the shift to take from them. Only the precise pass has Extended values.
Feature: TypeAlias = tuple[Any, float]


@dataclass(frozen=True)
class Piece:
    """Rows that are ready to be summed."""

    rows: int
    groups: Mapping[Factors, Sequence[Feature]]
    """Group () comes first. Every group also has the constant, as its feature 0."""
    codes: Sequence[NDArray[Any]]
    labels: Labels
    weights: Floats | None

    def pairs(self) -> list[tuple[Factors, Factors]]:
        """The pairs of groups that involve a category."""
        groups = list(self.groups)
        return [(left, right) for at, left in enumerate(groups) if at for right in groups[: at + 1]]

    def shape(self, factors: Factors) -> tuple[int, ...]:
        return tuple(len(self.labels[factor]) for factor in factors)

    def cells(self, factors: Factors, rows: slice = slice(None)) -> Indices:
        """One code for each combination of levels."""
        cells = self.codes[factors[0]][rows].astype(np.intp, copy=len(factors) > 1)
        for factor in factors[1:]:
            cells *= len(self.labels[factor])
            cells += self.codes[factor][rows]
        return cells


@dataclass(frozen=True)
class Placement:
    """Where one group's columns go in a matrix, and the feature and levels of each."""

    columns: Indices
    features: Indices
    levels: Indices
    """A row for each of the group's categories."""


@dataclass(frozen=True)
class Moments:
    labels: Labels
    tables: Mapping[tuple[Factors, Factors], Any]
    """Floats, or Extended from the precise pass."""

    def merge(self, other: "Moments") -> "Moments":
        pairs = zip(self.labels, other.labels, strict=True)
        labels = tuple(tuple(dict.fromkeys(mine + theirs)) for mine, theirs in pairs)
        first, second = self.relabelled(labels).tables, other.relabelled(labels).tables
        return Moments(labels, {pair: table + second[pair] for pair, table in first.items()})

    def relabelled(self, labels: Labels) -> "Moments":
        """The same sums on other levels: zero for new ones, and without those left out."""
        if labels == self.labels:
            return self
        sources = [positions(new, old) for new, old in zip(labels, self.labels, strict=True)]
        tables = {}
        for pair, table in self.tables.items():
            move = partial(_moved, sources=[sources[factor] for factor in union(*pair)])
            tables[pair] = table.apply(move) if isinstance(table, Extended) else move(table)
        return Moments(labels, tables)

    def extended(self) -> "Moments":
        return Moments(self.labels, {pair: Extended.of(t) for pair, t in self.tables.items()})

    def rounded(self) -> "Moments":
        return Moments(self.labels, {pair: table.high for pair, table in self.tables.items()})

    def levels_in_use(self, factor: int) -> list[str]:
        factors = next(left for left, right in self.tables if factor in left and not right)
        weights = np.moveaxis(self.tables[factors, ()][..., 0, 0], factors.index(factor), 0)
        used = weights.any(axis=tuple(range(1, len(factors))))
        return [self.labels[factor][level] for level in np.flatnonzero(used)]

    def gram(self, placements: Mapping[Factors, Placement], size: int) -> Floats:
        return _assembled(self.tables, placements, size)

    def precise_gram(self, placements: Mapping[Factors, Placement], size: int) -> Extended:
        lows = {pair: table.low for pair, table in self.tables.items()}
        return Extended(self.rounded().gram(placements, size), _assembled(lows, placements, size))

    def cell_weights(self, placements: Mapping[Factors, Placement], size: int) -> Floats:
        """For each column, the total weight of the rows where it can differ from zero."""
        weights = np.empty(size)
        for factors, placed in placements.items():
            weights[placed.columns] = self.tables[factors, ()][(*placed.levels, 0, 0)]
        return weights


def union(left: Factors, right: Factors) -> Factors:
    return tuple(sorted({*left, *right}))


def positions(labels: Sequence[str], among: Sequence[str]) -> Indices:
    """Where each label stands among others, or -1."""
    place = {label: at for at, label in enumerate(among)}
    return np.array([place.get(label, -1) for label in labels], dtype=np.intp)


def _moved(table: Floats, sources: Sequence[Indices]) -> Floats:
    for axis, source in enumerate(sources):
        zeros = np.zeros((*table.shape[:axis], 1, *table.shape[axis + 1 :]))
        table = np.concatenate([table, zeros], axis).take(source, axis)
    return table


def _assembled(
    tables: Mapping[tuple[Factors, Factors], Floats],
    placements: Mapping[Factors, Placement],
    size: int,
) -> Floats:
    gram = np.zeros((size, size))
    for (left, right), table in tables.items():
        down, across = placements[left], placements[right]
        if not left:
            dense = table.take(down.features, axis=0).take(down.features, axis=1)
            if len(tables) == 1:
                return dense
            gram[down.columns[:, None], down.columns] = dense
            continue
        # Two columns overlap only if they agree on the categories that they share.
        overlap = np.ones((len(down.columns), len(across.columns)), dtype=bool)
        for factor in set(left) & set(right):
            overlap &= (
                down.levels[left.index(factor), :, None] == across.levels[right.index(factor)]
            )
        i, j = np.divmod(np.flatnonzero(overlap), max(overlap.shape[1], 1))
        levels = [
            down.levels[left.index(factor), i]
            if factor in left
            else across.levels[right.index(factor), j]
            for factor in union(left, right)
        ]
        values = table[(*levels, down.features[i], across.features[j])]
        gram[down.columns[i], across.columns[j]] = values
        gram[across.columns[j], down.columns[i]] = values
    return gram
