"""Which rows, and differences of rows, the data can say anything about.

If `w` was `2x` in every row, nothing shows what happens where it is not. A row can be predicted
only if every mix of columns that was zero in the data is zero in it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.linalg import Floats, Mask
from plainfit.linalg.matrix import Matrix

# As a share of the mix's parts: far above the error of the mix itself.
_TOLERANCE = 1e-8
# One row's rounding may be several times the typical row's.
_ROUNDING_MARGIN = 8.0
_MOST_MIXES = 8


@dataclass(frozen=True)
class Estimability:
    mixes: Floats
    sizes: Floats
    floors: Floats

    @classmethod
    def of(cls, fit: Fit, without: Sequence[int] = ()) -> "Estimability | None":
        """None if every row is determined, once the redundant columns in `without` are gone."""
        remaining = ~np.isin(np.flatnonzero(~fit.solution.kept), without)
        null = np.ascontiguousarray(fit.solution.null[:, remaining])
        if not null.shape[1]:
            return None
        typical = np.sqrt(fit.sums.squares / fit.sums.weight)
        rounding = fit.design.slack(typical, np.ones(len(typical)))
        floors = (_TOLERANCE * typical + _ROUNDING_MARGIN * rounding)[:-1] @ np.abs(null)
        if null.shape[1] <= _MOST_MIXES:
            return cls(null, _TOLERANCE * np.abs(null), floors)
        # A row that breaks any of many mixes also breaks a few haphazard blends of them all.
        blends = np.sin(np.outer(np.arange(1, null.shape[1] + 1) ** 2, np.arange(_MOST_MIXES) + 1))
        blends /= np.maximum(floors / _TOLERANCE, floors == 0)[:, None]
        sizes = _TOLERANCE * np.abs(null) @ np.abs(blends)
        return cls(null @ blends, sizes, floors @ np.abs(blends))

    def undetermined(self, matrix: Matrix) -> Mask:
        allowed = matrix.term_sizes(self.sizes) + self.floors[:, None]
        return ~np.asarray((np.abs(matrix.times(self.mixes)) <= allowed).all(axis=0))
