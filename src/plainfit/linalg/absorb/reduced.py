"""The equations that are left for the other factors, once one is eliminated by division.

With workers and years, a worker's effect is the mean of what the years leave. Putting that into the
years' equations leaves `S = B - C' inv(W) C`, where W holds the workers' weights, B the years', and
C each worker's in each year. S has a row for each year, however many workers there are.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri
from scipy.sparse import csr_array, diags_array

from plainfit.linalg import Floats
from plainfit.linalg.absorb.tables import LevelTables, Table

# A level is fixed by the others where they leave less than this share of its weight.
_DEPENDENT = 1e-11


class Reduced:
    def __init__(self, tables: LevelTables, first: int | None, others: Sequence[int]) -> None:
        """With no `first`, nothing is eliminated."""
        self.tables, self.first, self.others = tables, first, others
        ends = list(accumulate((tables.sizes[factor] for factor in others), initial=0))
        self.spans = {each: slice(*span) for each, span in zip(others, pairwise(ends), strict=True)}
        """Where each factor's levels lie among the equations."""
        self.size = ends[-1]
        self.weights = np.concatenate([np.empty(0), *(tables.weights[each] for each in others)])
        self._blocks: dict[tuple[int, int], Table] = {}

    def means(self, effects: Floats) -> Floats:
        """Of the other factors' effects, in each level of the first."""
        assert self.first is not None
        total = np.zeros((self.tables.sizes[self.first], effects.shape[1]))
        for factor, span in self.spans.items():
            total += self.tables.between(self.first, factor) @ effects[span]
        total /= self.tables.weights[self.first][:, None]
        return total

    def spread(self, values: Floats) -> Floats:
        """`C' values`."""
        assert self.first is not None
        parts = [self.tables.between(factor, self.first) @ values for factor in self.others]
        return np.concatenate([values[:0], *parts])

    def times(self, effects: Floats) -> Floats:
        """`S @ effects`. Once any block of S is written out, they all are."""
        is_written = bool(self._blocks)
        result = np.zeros(effects.shape)
        if not is_written:
            result += self.weights[:, None] * effects - self.spread(self.means(effects))
        for a, rows in self.spans.items():
            for b, columns in self.spans.items():
                if is_written or a != b:
                    block = self.block(a, b) if is_written else self.tables.between(a, b)
                    result[rows] += block @ effects[columns]
        return result

    def block(self, a: int, b: int) -> Table:
        """The part of S for two factors."""
        if (b, a) in self._blocks and a != b:
            return self._blocks[b, a].T
        if (a, b) not in self._blocks:
            block = diags_array(self.tables.weights[a]) if a == b else self.tables.between(a, b)
            if self.first is not None:
                block = block - self.tables.between(a, self.first) @ self.shares(b)
            self._blocks[a, b] = block if isinstance(block, np.ndarray) else csr_array(block)
        return self._blocks[a, b]

    def shares(self, factor: int) -> Table:
        """How each level of the first factor is shared out among those of another."""
        assert self.first is not None
        table, weights = self.tables.between(self.first, factor), self.tables.weights[self.first]
        if isinstance(table, np.ndarray):
            return table / weights[:, None]
        table = csr_array(table)
        values = table.data / weights.repeat(np.diff(table.indptr))
        return csr_array((values, table.indices, table.indptr), table.shape)

    def diagonal(self) -> Floats:
        if self._blocks or self.first is None:
            return np.concatenate([self.block(each, each).diagonal() for each in self.others])
        inverse, squares = 1 / self.tables.weights[self.first], []
        for factor in self.others:
            squares.append(self.tables.between(factor, self.first) ** 2 @ inverse)
        diagonal: Floats = self.weights - np.concatenate(squares)
        return diagonal

    def writing_cost(self) -> tuple[float, float]:
        """In products: to write out the sparse blocks, and to use S once without that."""
        assert self.first is not None
        tables = (self.tables.between(self.first, factor) for factor in self.others)
        met = sum(np.diff(each.indptr) for each in tables if not isinstance(each, np.ndarray))
        return float(np.sum(np.square(met, dtype=float))), float(np.sum(met))

    def written_out(self) -> Floats:
        whole = np.empty((self.size, self.size))
        for a, rows in self.spans.items():
            for b, columns in self.spans.items():
                block = self.block(a, b)
                whole[rows, columns] = block if isinstance(block, np.ndarray) else block.toarray()
        return whole

    def whitener(self) -> Floats:
        """L, with a column for each independent level, and `L' S L` the identity."""
        lengths = np.sqrt(self.weights)
        scaled = self.written_out() / lengths / lengths[:, None]
        # LAPACK holds every pivot to the tolerance but the first.
        if not scaled.diagonal().max(initial=0.0) > _DEPENDENT:
            return np.zeros((self.size, 0))
        upper, order, rank, _ = dpstrf(scaled, tol=_DEPENDENT)
        result = np.zeros((self.size, rank))
        result[order[:rank] - 1] = np.triu(dtrtri(upper[:rank, :rank])[0])
        result /= lengths[:, None]
        return result
