"""The best subset of each size, by branch and bound, after Furnival and Wilson (1974).

Start from the fit of every term. Take the terms in turn, the weightiest first, and split each fit
in two: one keeps the term for good, and one loses it. Losing terms never lowers the SSE. So if the
fit without a has an SSE of 90, and a alone is known to give 80, nothing without a can be the best
of any size, and half of all the subsets are never tried.

The fits at one depth have the same terms still to settle, so they are worked on as one array.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.subsets.dropping import Fits
from plainfit.linalg.subsets.pool import Subset, TermPool
from plainfit.linalg.subsets.stepwise import backward, forward

# A subset is the bits of one integer.
MOST_TERMS = 50
# A batch of this many numbers stays in the processor's cache.
_BATCH = 400_000
# What a batch costs besides its numbers.
_OVERHEAD = 20_000
# To displace a subset, another must be better by more than rounding.
_BETTER = 1 - 1e-10


class OverBudget(Exception):
    pass


class _Batch(NamedTuple):
    depth: int
    fits: Fits
    lost: Indices
    """The bits of the terms taken out."""
    excluded: Indices
    """Those, and the terms that need them."""


class _Records:
    """For each rank, the least SSE of any subset with no more than that."""

    def __init__(self, pool: TermPool, most: int) -> None:
        self.sse, self._least = np.full(most + 1, np.inf), pool.least_sse
        self.terms = np.zeros(most + 1, dtype=np.intp)
        self._bars = np.append(self.sse, -1.0)
        """What an SSE must be under. The last is for every higher rank."""

    def offer(self, terms: Indices, ranks: Indices, sse: Floats) -> None:
        sse = np.maximum(sse, self._least)
        if not len(better := np.flatnonzero(self.may_beat(ranks, sse))):
            return
        better = better[np.lexsort((sse[better], ranks[better]))]
        for at in better[np.diff(ranks[better], prepend=-1) > 0].tolist():
            beaten = (np.arange(len(self.sse)) >= ranks[at]) & (sse[at] < self.sse * _BETTER)
            self.sse[beaten], self.terms[beaten] = sse[at], terms[at]
        self._bars[:-1] = np.where(self.sse > self._least, self.sse * _BETTER, -1.0)

    def may_beat(self, ranks: Indices, sse: Floats) -> Mask:
        return sse < self._bars.take(ranks, mode="clip")


def best(pool: TermPool, price: float, most: int, budget: float) -> list[Subset]:
    """By rank, up to `most`. A rank is left out if a smaller one does as well.

    `budget` counts the numbers worked on, so it does not depend on the machine.
    """
    order, records = backward(pool, price), _Records(pool, most)
    bits = np.zeros(len(pool.needs), dtype=np.intp)
    bits[order] = 1 << np.arange(len(order))
    for start in (forward(pool, price, most), order):
        _, ranks, sse, _ = zip(*pool.nested(start), strict=True)
        records.offer(np.cumsum([0, *bits[start]]), np.array(ranks), np.array(sse))
    root = Fits.of(pool).taken(slice(None), pool.places_of(order))
    shares, none = _shares(root, pool.widths[order]), np.zeros(1, dtype=np.intp)
    waiting = [_Batch(0, root, none, none)] if order else []
    while waiting:
        depth, fits, lost, excluded = waiting.pop()
        if (budget := budget - fits.rows.size - _OVERHEAD) < 0:
            raise OverBudget
        term, width = order[depth], pool.widths[order[depth]]
        is_live = _is_promising(fits, shares[depth], records)
        fits, lost, excluded = fits.taken(is_live), lost[is_live], excluded[is_live]
        may_keep = slice(None) if (is_free := excluded & bits[term] == 0).all() else is_free
        kept = _Batch(
            depth + 1, fits.taken(may_keep, np.s_[width:]), lost[may_keep], excluded[may_keep]
        )
        after, lost = fits.without_first(width), lost | bits[term]
        excluded = excluded | bits[term] | bits[pool.needs[:, term]].sum()
        records.offer(~lost, after.rank, np.where(lost == excluded, after.sse, np.inf))
        if depth + 1 < len(order):
            waiting += _batched(_Batch(depth + 1, after, lost, excluded), kept)
    winners = (np.flatnonzero(bits & each).tolist() for each in dict.fromkeys(records.terms))
    return [pool.nested(terms, len(terms))[0] for terms in winners]


def _is_promising(fits: Fits, shares: Floats, records: _Records) -> Mask:
    """Whether losing 1, 2, 3, ... more columns could set a record.

    To lose three costs at least the third least of their costs alone, and the three least shares.
    """
    alone = np.sort(fits.costs(), axis=1)
    together = np.sort(fits.rows[..., -1] ** 2 * shares, axis=1).cumsum(axis=1)
    ranks = fits.rank[:, None] - np.arange(1, len(shares) + 1)
    bounds = fits.sse[:, None] + np.maximum(alone, together)
    return np.asarray(records.may_beat(ranks, bounds).any(axis=1))


def _shares(root: Fits, widths: Indices) -> list[Floats]:
    """By depth: what each coefficient squared is sure to cost, whatever else goes with it.

    With C the products of their vectors, losing some costs b'C⁻¹b. That is at least the sum of
    b² / |v|² over the largest eigenvalue of their correlations. Other losses only make C smaller.
    """
    vectors, starts = root.rows[0, :, :-1], np.cumsum(widths) - widths
    if root.repetitions:
        return [np.zeros(len(vectors) - start) for start in starts]
    squares = np.vecdot(vectors, vectors)
    alike = vectors @ vectors.T / np.sqrt(np.outer(squares, squares))
    return [1 / squares[at:] / np.linalg.eigvalsh(alike[at:, at:])[-1] for at in starts]


def _batched(first: _Batch, second: _Batch) -> Iterator[_Batch]:
    """Small ones are joined. Otherwise the second is worked on first, as it sets more records."""
    one, other = first.fits, second.fits
    if one.rows.size + other.rows.size > _BATCH:
        yield from (each for each in (first, second) if len(each.lost))
    elif len(first.lost):
        rows, sse = np.concatenate([one.rows, other.rows]), np.append(one.sse, other.sse)
        rank = np.append(one.rank, other.rank)
        lost, excluded = map(np.concatenate, zip(first[2:], second[2:], strict=True))
        yield _Batch(first.depth, Fits(rows, sse, rank, one.repetitions), lost, excluded)
