"""What a fit says of single rows: their residuals, the variance of their fit, their leverage.

With many levels, whitening each row would cost as much as its dummies. So the whitened space is
split in two. For `y ~ x + g`, one part is spanned by 1 and x less their means in each level of g,
and is worked out row by row. The other is spanned by g's columns, and is looked up by level.
"""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.scan import Rows
from plainfit.linalg import Floats, Mask
from plainfit.linalg.matrix import Matrix
from plainfit.linalg.solve import Solution

# Within this of 1, what is left of 1 - leverage is mostly rounding.
_FULL_LEVERAGE = 1e-10
# With more columns of categories than this, indexing beats whitening.
_MANY_LEVELS = 24


@dataclass(frozen=True)
class Split:
    """The whitener is `dense @ axes.T + coded`, and `coded` is zero for the dense columns."""

    dense: Floats
    axes: Floats
    coded: Floats

    @classmethod
    def of(cls, fit: Fit) -> "Split | None":
        """None where there are too few levels for it to pay."""
        whitener, dense = fit.solution.whitener, fit.design.layout.dense_columns
        if not _has_many_levels(fit):
            return None
        axes = np.linalg.qr(whitener[dense[fit.solution.kept[dense]]].T).Q
        along = whitener @ axes
        coded = along @ -axes.T
        coded += whitener
        coded[dense] = 0.0
        return cls(along, axes, coded)

    def whitened(self, products: Floats) -> Floats:
        """From the cross products of the coded columns, in place, and then of the dense part."""
        change = np.concatenate([self.coded, self.axes.T])
        result: Floats = change.T @ products @ change
        return result


@dataclass(frozen=True)
class RowAlgebra:
    shifted: Floats
    whitener: Floats
    """All of it, or the dense part of its split."""
    coded_inverse: Floats | None
    """The inverse cross products of the categories' columns, if it is split."""

    @classmethod
    def of(cls, fit: Fit) -> "RowAlgebra":
        if not _has_many_levels(fit):
            return cls.from_split(fit, None)
        if fit.solution not in _SPLIT_ALGEBRAS:
            _SPLIT_ALGEBRAS[fit.solution] = _in_one_layout(fit, fit.solution.whitener)
        return _SPLIT_ALGEBRAS[fit.solution]

    @classmethod
    def from_split(cls, fit: Fit, split: Split | None) -> "RowAlgebra":
        if split is None:
            return cls(fit.solution.shifted, fit.solution.whitener, None)
        return cls(fit.solution.shifted, split.dense, split.coded @ split.coded.T)

    def shifted_fit(self, matrix: Matrix) -> Floats:
        """The fitted values, less the offset and the response's shift."""
        return matrix.times(self.shifted)

    def residuals(self, rows: Rows) -> Floats:
        """In the response's units: not multiplied by the weights."""
        return rows.response - self.shifted_fit(rows.matrix)

    def variance(self, matrix: Matrix, whitened: Floats | None = None) -> Floats:
        """`z' inv(Z'WZ) z` for each row z: the variance of its fitted value, over sigma squared.

        A caller that has `matrix.times(whitener)` already may pass it.
        """
        if whitened is None:
            whitened = matrix.times(self.whitener)
        result: Floats = np.einsum("ij,ij->j", whitened, whitened)
        if self.coded_inverse is not None:
            coded = replace(matrix, dense=matrix.dense[:0], dense_columns=matrix.dense_columns[:0])
            result += coded.quadratic(self.coded_inverse)
        return result

    def leverage(self, rows: Rows, whitened: Floats | None = None) -> Floats:
        """The diagonal of the hat matrix. Where it is 1 but for rounding, it is exactly 1."""
        result = self.variance(rows.matrix, whitened)
        if rows.weights is not None:
            result *= rows.weights
        result[is_full(result)] = 1.0
        return result


# Each costs a good part of a fit, and most analyses need it.
_SPLIT_ALGEBRAS: WeakKeyDictionary[Solution, RowAlgebra] = WeakKeyDictionary()


def algebra_with(fit: Fit, whitener: Floats) -> RowAlgebra:
    is_shared = whitener is fit.solution.whitener and _has_many_levels(fit)
    return RowAlgebra.of(fit) if is_shared else _in_one_layout(fit, whitener)


def _has_many_levels(fit: Fit) -> bool:
    layout = fit.design.layout
    return layout.width - len(layout.dense_columns) > _MANY_LEVELS


def _in_one_layout(fit: Fit, whitener: Floats) -> RowAlgebra:
    """BLAS rounds by the layout in memory, so one layout gives a loaded model the same bits."""
    solution = replace(
        fit.solution,
        whitener=np.ascontiguousarray(whitener),
        shifted=np.ascontiguousarray(fit.solution.shifted),
    )
    fit = replace(fit, solution=solution)
    return RowAlgebra.from_split(fit, Split.of(fit))


def is_full(leverage: Floats) -> Mask:
    """The rows whose leverage is 1: the fit passes through them whatever their response."""
    return leverage > 1 - _FULL_LEVERAGE
