"""Add one term at a time, or take one out.

Each step is the one that leaves the least log(SSE) + price * rank, as in R's `step`. Among terms of
one column that is the least SSE, as in leaps. Terms that tie are kept in the order written.
"""

import numpy as np
from scipy.linalg.blas import dgemm

from plainfit.linalg import Floats, Indices
from plainfit.linalg.subsets.dropping import Fits
from plainfit.linalg.subsets.pool import REPEATED, TermPool, independent

_TIE = 1e-10


def forward(pool: TermPool, price: float, most: int) -> list[int]:
    """The terms as they are added, until none adds anything within a rank of `most`."""
    left, residual = pool.columns.copy("F"), pool.response.copy()
    order, rank, count = list[int](), 0, len(pool.needs)
    is_out, waits = pool.widths > 0, pool.needs @ (pool.widths > 0).astype(np.intp)
    while (is_open := is_out & (waits == 0)).any():
        if (sse := float(residual @ residual)) <= pool.least_sse:
            break
        squares = np.vecdot(left.T, left.T)
        is_new = squares > REPEATED**2
        alone = (residual @ left) ** 2 / np.where(is_new, squares, np.inf)
        gains, sizes = (np.bincount(pool.owners, each, count) for each in (alone, is_new))
        for term in (term for term in pool.wide_terms if is_open[term] and sizes[term] > 1):
            kept, factor = independent(left[:, pool.places[term]], residual)
            gains[term], sizes[term] = factor[:-1, -1] @ factor[:-1, -1], len(kept)
        # A term that adds nothing is taken only to make way for its interactions.
        is_open &= (rank + sizes <= most) & ((sizes > 0) | pool.needs[is_out].any(axis=0))
        if not is_open.any():
            break
        scores = np.log(np.maximum(sse - gains, pool.least_sse)) + price * sizes
        term = int(_least(np.where(is_open, scores, np.inf))[0])
        own = left[:, pool.places[term]]
        if pool.widths[term] > 1:
            axes = np.linalg.qr(own[:, independent(own, residual)[0]]).Q
        else:
            axes = own / squares[pool.places[term]] ** 0.5 if sizes[term] else own[:, :0]
        if axes.size:
            left = dgemm(-1.0, axes, axes.T @ left, 1.0, left, overwrite_c=True)
            residual -= axes @ (residual @ axes)
            rank += axes.shape[1]
        order.append(term)
        is_out[term], waits = False, waits - pool.needs[:, term]
    return order


def backward(pool: TermPool, price: float) -> list[int]:
    """The terms, from the last to go to the first."""
    fit, owners, count = Fits.of(pool), pool.owners, len(pool.needs)
    order, is_in, every = list[int](), pool.widths > 0, slice(None)
    while is_in.any():
        is_open = is_in & ~pool.needs[is_in].any(axis=0)
        sse = fit.sse[0] + np.bincount(owners, fit.costs()[0], count)
        rank = fit.rank[0] - np.bincount(owners, ~fit.is_spare()[0], count)
        for term in (term for term in pool.wide_terms if is_open[term]):
            own = np.flatnonzero(owners == term)
            after = fit.taken(every, own).without_first(len(own))
            sse[term], rank[term] = after.sse[0], after.rank[0]
        scores = np.log(np.maximum(sse, pool.least_sse)) + price * rank
        term = int(_least(np.where(is_open, scores, np.inf))[-1])
        first = np.argsort(owners != term, kind="stable")
        fit = fit.taken(every, first).without_first(pool.widths[term])
        owners, is_in[term] = owners[owners != term], False
        order.append(term)
    return order[::-1]


def _least(scores: Floats) -> Indices:
    return np.flatnonzero(scores <= scores.min() + _TIE)
