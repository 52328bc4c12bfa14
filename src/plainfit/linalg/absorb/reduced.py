"""The equations that are left for the other factors, once one is eliminated by division.

With workers and years, a worker's effect is the mean of what the years leave. Putting that into the
years' equations leaves `S = B - C' inv(W) C`, where W holds the workers' weights, B the years', and
C each worker's in each year. S has a row for each year, however many workers there are.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import accumulate, pairwise
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csr_array, diags_array

from plainfit.lazy import lazy
from plainfit.linalg import Floats
from plainfit.linalg.absorb.tables import LevelTables, Table
from plainfit.linalg.cholesky import pivoted

# A level is fixed by the others where they leave less than this share of its weight.
_DEPENDENT = 1e-11
_LEAST_BAND = 10_000


class Reduced:
    def __init__(
        self, tables: LevelTables, first: int | None, others: Sequence[int], threads: int = 1
    ) -> None:
        """With no `first`, nothing is eliminated."""
        self.tables, self.first, self.others = tables, first, others
        ends = list(accumulate((tables.sizes[factor] for factor in others), initial=0))
        self.spans = {each: slice(*span) for each, span in zip(others, pairwise(ends), strict=True)}
        """Where each factor's levels lie among the equations."""
        self.size = ends[-1]
        self.weights = np.concatenate([np.empty(0), *(tables.weights[each] for each in others)])
        self._threads = threads
        self._blocks: dict[tuple[int, int], Table] = {}

    def means(self, effects: Floats) -> Floats:
        """Of the other factors' effects, in each level of the first."""
        return self._band(slice(None)).means(effects)

    def spread(self, values: Floats) -> Floats:
        """`C' values`."""
        return self._band(slice(None)).spread(values)

    def times(self, effects: Floats) -> Floats:
        """`S @ effects`. Once any block of S is written out, they all are."""
        is_written = bool(self._blocks)
        result = np.zeros_like(effects)
        if not is_written:
            result += self.weights[:, None] * effects
            with ThreadPoolExecutor(len(self._bands)) as pool:
                for part in pool.map(lambda band: band.spread(band.means(effects)), self._bands):
                    result -= part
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
        """A little too large, where a table lists some pairs twice and S is not written out."""
        if self._blocks or self.first is None:
            return np.concatenate([self.block(each, each).diagonal() for each in self.others])
        inverse, squares = 1 / self.tables.weights[self.first], []
        for factor in self.others:
            table = self.tables.between(factor, self.first).copy()
            values = table if isinstance(table, np.ndarray) else table.data
            values *= values
            squares.append(table @ inverse)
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
        upper, order = pivoted(self.written_out() / lengths / lengths[:, None], _DEPENDENT)
        result = np.zeros((self.size, rank := len(upper)))
        if rank:
            result[order[:rank]] = np.triu(dtrtri(upper[:, :rank])[0])
        result /= lengths[:, None]
        return result

    @lazy
    def _bands(self) -> list["_Band"]:
        assert self.first is not None
        size = self.tables.sizes[self.first]
        step = max(-(-size // self._threads), _LEAST_BAND)
        return [self._band(slice(start, start + step)) for start in range(0, size, step)]

    def _band(self, levels: slice) -> "_Band":
        assert self.first is not None
        tables = [self.tables.between(self.first, factor) for factor in self.others]
        tables = tables if levels == slice(None) else [table[levels] for table in tables]
        return _Band(self.tables.weights[self.first][levels], tables, list(self.spans.values()))


class _Band(NamedTuple):
    """Some levels of the first factor, which one thread works on."""

    weights: Floats
    tables: list[Table]
    spans: list[slice]

    def means(self, effects: Floats) -> Floats:
        parts = (_times(t, effects[span]) for t, span in zip(self.tables, self.spans, strict=True))
        total: Floats = reduce(iadd, parts)
        # One column at a time, since NumPy is slow along rows so short.
        for column in total.T:
            column /= self.weights
        return total

    def spread(self, values: Floats) -> Floats:
        return np.concatenate([_times(table.T, values) for table in self.tables])


def _times(table: Table, values: Floats) -> Floats:
    result: Floats = np.dot(table, values) if isinstance(table, np.ndarray) else table @ values
    return result
