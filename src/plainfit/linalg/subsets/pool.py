"""The terms that a search may take, and least squares on some of them.

The columns are those of a square root of the cross products: as many rows as the candidates have
rank, and one more. Any regression among them is the same as among the table's own columns. Working
on them loses half as many digits to a near repeat as working on the cross products would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgeqrf, dtrtri

from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices, Mask

# A column that keeps a smaller share of its length beside others only repeats them.
REPEATED = 1e-11
# What is left of the response below this share of its squares is rounding.
_EXACT = 1e-22


class Subset(NamedTuple):
    terms: tuple[int, ...]
    rank: int
    sse: float
    coefficients: Floats
    """For each of the pool's columns."""


@dataclass(frozen=True, eq=False)
class TermPool:
    columns: Floats
    """Each has a length of about 1 at most."""
    response: Floats
    owners: Indices
    """Each column's term, in rising order."""
    needs: Mask
    """Whether a row's term may be taken only with a column's."""

    @lazy
    def places(self) -> list[Indices]:
        """Each term's columns. One that can never add anything has none."""
        ends = self.owners.searchsorted(np.arange(len(self.needs) + 1)).tolist()
        return list(map(np.arange, ends[:-1], ends[1:]))

    @lazy
    def widths(self) -> Indices:
        return np.bincount(self.owners, minlength=len(self.needs))

    @lazy
    def wide_terms(self) -> list[int]:
        """Those of several columns."""
        return [term for term, width in enumerate(self.widths.tolist()) if width > 1]

    @lazy
    def least_sse(self) -> float:
        """Exact fits all get this, so that the smallest of them wins."""
        return _EXACT * float(self.response @ self.response) or np.finfo(float).tiny

    def places_of(self, terms: Sequence[int]) -> Indices:
        return np.concatenate([self.owners[:0], *(self.places[term] for term in terms)])

    def nested(self, order: Sequence[int], first: int = 0) -> list[Subset]:
        """The fits of the `first` terms in this order, of one more, and so on to all of them."""
        places = self.places_of(order)
        kept, factor = independent(self.columns[:, places], self.response)
        along, rank = factor[:, -1], len(kept)
        left = np.maximum(np.cumsum(along[::-1] ** 2)[::-1], self.least_sse).tolist()
        coefficients = np.zeros((rank + 1, len(self.owners)))
        if rank:
            inverse = dtrtri(factor[:rank, :rank])[0]
            coefficients[1:, places[kept]] = np.cumsum(inverse * along[:rank], axis=1).T
        ranks = kept.searchsorted(np.cumsum([0, *self.widths[list(order)]])).tolist()
        return [
            Subset(tuple(order[:count]), size, left[size], coefficients[size])
            for count, size in enumerate(ranks[first:], first)
        ]


def independent(columns: Floats, last: Floats) -> tuple[Indices, Floats]:
    """Those that do not repeat earlier ones, and the triangular factor of them and `last`."""
    kept = np.flatnonzero(np.vecdot(columns.T, columns.T) > REPEATED**2)
    work, done = np.zeros((max(columns.shape) + 1, len(kept) + 1), order="F"), 0
    work[: len(columns)] = np.column_stack([columns[:, kept], last])
    while True:
        # With SciPy's default room to work in, LAPACK takes one column at a time.
        work[done:, done:] = np.triu(dgeqrf(work[done:, done:], lwork=64 * work.shape[1])[0])
        work = work[: len(kept) + 1]
        if not len(repeats := np.flatnonzero(np.abs(work.diagonal()[:-1]) <= REPEATED)):
            return kept, work
        done = int(repeats[0])
        kept, work = np.delete(kept, done), np.delete(work, done, axis=1)
