"""The cross products of several factors' dummies: each level's weight, and level against level."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from plainfit.linalg import Floats, Indices, Mask

# A NumPy array, or a SciPy one where most pairs of levels never meet.
Table: TypeAlias = Any


def level_totals(
    codes: Sequence[Indices], sizes: Iterable[int], values: Floats | None
) -> list[Floats]:
    """Of each cell's value, or of ones."""
    return [np.bincount(c, values, n).astype(float) for c, n in zip(codes, sizes, strict=True)]


def beside_singletons(codes: Sequence[Indices], counts: Sequence[Floats]) -> Mask | None:
    """The cells that stay once each row that is alone in a level has gone, again and again.

    A cell is a combination of levels. The `counts` of each level's rows are lowered in place.
    None if all of them stay.
    """
    sizes = list(map(len, counts))
    if not any((each == 1).any() for each in counts):
        return None
    # Where a level has one cell left, the sum of its cells' numbers is that cell's.
    cells = np.arange(len(codes[0]))
    sums, stay = [np.zeros(size, dtype=np.intp) for size in sizes], np.ones(len(cells), dtype=bool)
    for own, total in zip(codes, sums, strict=True):
        np.add.at(total, own, cells)
    suspects = [np.arange(size) for size in sizes]
    while True:
        alone = [s[at][c[at] == 1] for s, c, at in zip(sums, counts, suspects, strict=True)]
        if not len(going := np.unique(np.concatenate(alone))):
            return stay
        stay[going], suspects = False, [own[going] for own in codes]
        for count, total, levels in zip(counts, sums, suspects, strict=True):
            np.subtract.at(count, levels, 1)
            np.subtract.at(total, levels, going)


@dataclass(frozen=True, eq=False)
class LevelTables:
    weights: Sequence[Floats]
    """Of each factor's levels."""
    tables: Mapping[tuple[int, int], Table]
    """The weight of each pair of levels. The factor with more levels gives the rows."""

    @staticmethod
    def of(
        codes: Sequence[Indices], margins: Sequence[Floats], weights: Floats | None
    ) -> "LevelTables":
        """From cells, with their weights, and those added up by `level_totals`."""
        sizes = list(map(len, margins))
        order = sorted(range(len(sizes)), key=lambda factor: -sizes[factor])
        tables = {
            (a, b): _table(codes[a], codes[b], (sizes[a], sizes[b]), weights)
            for a, b in combinations(order, 2)
        }
        return LevelTables(margins, tables)

    @property
    def sizes(self) -> list[int]:
        return list(map(len, self.weights))

    def between(self, a: int, b: int) -> Table:
        return self.tables[a, b] if (a, b) in self.tables else self.tables[b, a].T

    def components(self, a: int, b: int) -> tuple[Indices, Indices]:
        """For the levels of each: which of the groups that share no level it is in, from 0."""
        if (a, b) not in self.tables:
            return self.components(b, a)[::-1]
        table = self.tables[a, b]
        # Most panels are joined up by a few of their rows.
        for part in (table[: 8 * table.shape[1]], table):
            count, labels = _components(csr_array(part))
            if count == 1:
                return np.zeros(table.shape[0], np.intp), np.zeros(table.shape[1], np.intp)
            if part.shape == table.shape:
                break
        firsts = (table > 0).argmax(axis=1) if isinstance(table, np.ndarray) else _firsts(table)
        return labels[firsts], labels


def _table(
    rows: Indices, columns: Indices, shape: tuple[int, int], weights: Floats | None
) -> Table:
    cells = rows.astype(np.intp) * shape[1]
    cells += columns
    if shape[0] * shape[1] <= 3 * len(cells):
        return (
            np.bincount(cells, weights, shape[0] * shape[1])
            .astype(float, copy=False)
            .reshape(shape)
        )
    # Runs of one pair, as of a worker who stays with a firm, are cheap to add up first.
    is_new = np.ones(len(cells), dtype=bool)
    np.not_equal(cells[1:], cells[:-1], out=is_new[1:])
    if 2 * np.count_nonzero(is_new) < len(cells):
        starts = np.flatnonzero(is_new)
        rows, columns = rows[starts], columns[starts]
        lengths = np.diff(starts, append=len(cells)).astype(float)
        weights = lengths if weights is None else np.add.reduceat(weights, starts)
    del cells
    values = np.ones(len(rows)) if weights is None else weights
    if (rows[1:] < rows[:-1]).any():
        return csr_array((values, (rows, columns)), shape)
    # A pair may then be listed twice, which costs less than sorting every row to find out.
    ends = rows.searchsorted(np.arange(shape[0] + 1, dtype=rows.dtype))
    return csr_array((values, columns, ends), shape, copy=True)


def _firsts(table: Table) -> Indices:
    """A column that each row meets."""
    firsts: Indices = table.indices[table.indptr[:-1]]
    return firsts


def _components(table: Table) -> tuple[int, Indices]:
    """Of the columns, where each row joins all its own to its first."""
    starts, size = _firsts(table).repeat(np.diff(table.indptr)), table.shape[1]
    joins = np.flatnonzero(starts != table.indices)
    ends = starts[joins], table.indices[joins]
    graph = csr_array((np.ones(len(joins), dtype=bool), ends), (size, size))
    count, labels = connected_components(graph, directed=False)
    return count, labels.astype(np.intp)
