"""Take columns out of a fit of them all, for many fits at once.

The fit keeps a row for each coefficient b: a vector v whose products give the inverse of the cross
products. Taking the column out raises the SSE by (b / |v|)², and each other row then loses its
part along v. With b = (3, 2) and v = (1, 0) and (1, 1), taking out the first costs 9, and leaves
the second with b = 2 - 3 = -1 and v = (0, 1).

If columns repeat each other, a row begins with its share in each repetition. While it has one,
the others can stand in for it: it goes at no cost, and the rank stays.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr, solve_triangular

from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.subsets.pool import REPEATED, TermPool

# A smaller squared share in the repetitions is rounding.
_NO_SHARE = 1e-15
_FEW_COLUMNS = 32


@dataclass(frozen=True, slots=True)
class Fits:
    rows: Floats
    """By fit and column: the shares, v, and last b."""
    sse: Floats
    rank: Indices
    repetitions: int

    @staticmethod
    def of(pool: TermPool) -> "Fits":
        """One fit, of every column."""
        basis, factor, order = qr(pool.columns, mode="economic", pivoting=True)
        width, rank = len(order), int(np.count_nonzero(np.abs(factor.diagonal()) > REPEATED))
        inverse, extra = solve_triangular(factor[:rank, :rank], np.eye(rank)), width - rank
        along, rows = pool.response @ basis[:, :rank], np.zeros((width, width + 1))
        rows[order[:rank], extra:] = np.column_stack([inverse, inverse @ along])
        if extra:
            null = np.vstack([-inverse @ factor[:rank, rank:], np.eye(extra)])
            rows[order, :extra] = np.linalg.qr(null)[0]
        left = pool.response - basis[:, :rank] @ along
        return Fits(rows[None], np.array([left @ left]), np.array([rank]), extra)

    def taken(self, fits: Mask | slice, columns: Indices | slice = slice(None)) -> "Fits":
        return Fits(self.rows[fits, columns], self.sse[fits], self.rank[fits], self.repetitions)

    def is_spare(self) -> Mask:
        """By fit and column: whether others can stand in for it."""
        shares = self.rows[..., : self.repetitions]
        spare: Mask = np.vecdot(shares, shares) > _NO_SHARE
        return spare

    def costs(self) -> Floats:
        """By fit and column: what the SSE gains if that alone is taken out."""
        vectors = self.rows[..., self.repetitions : -1]
        with np.errstate(all="ignore"):
            costs: Floats = self.rows[..., -1] ** 2 / np.einsum("fij,fij->fi", vectors, vectors)
        return np.where(self.is_spare(), 0.0, costs) if self.repetitions else costs

    def without_first(self, count: int) -> "Fits":
        fits, extra = self, self.repetitions
        if count > _FEW_COLUMNS and not self.taken(slice(None), slice(count)).is_spare().any():
            return self._without_many(count)
        for _ in range(count):
            going, rest = fits.rows[:, 0].copy(), fits.rows[:, 1:]
            pivot, is_real = going.copy(), np.ones(len(going), dtype=bool)
            pivot[:, -1] = 0.0
            if extra:
                is_real = ~replace(fits, rows=fits.rows[:, :1]).is_spare()[:, 0]
                going[is_real, :extra] = pivot[is_real, :extra] = pivot[~is_real, extra:] = 0.0
            squares = np.vecdot(pivot, pivot)
            slopes = (rest @ (pivot / -squares[:, None])[..., None])[..., 0]
            rows = np.einsum("fi,fj->fij", slopes, going)
            rows += rest
            sse = fits.sse + is_real * going[:, -1] ** 2 / squares
            fits = Fits(rows, sse, fits.rank - is_real, extra)
        return fits

    def _without_many(self, count: int) -> "Fits":
        """All at once, by LAPACK. No others can stand in for any of them."""
        extra = self.repetitions
        going, rows = self.rows[:, :count, extra:], self.rows[:, count:].copy()
        axes, factor = np.linalg.qr(going[..., :-1].mT)
        along = np.linalg.solve(factor.mT, going[..., -1:])
        rows[..., extra:] -= rows[..., extra:-1] @ axes @ np.concatenate([axes.mT, along], axis=2)
        return Fits(rows, self.sse + np.square(along).sum(axis=(1, 2)), self.rank - count, extra)
