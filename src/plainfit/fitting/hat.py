"""The variance of single rows' fitted values, which gives their leverage.

With many levels, whitening each row would cost as much as its dummies. So the whitened space is
split in two. For `y ~ x + g`, one part is spanned by 1 and x less their means in each level of g,
and is worked out row by row. The other is spanned by g's columns, and is looked up by level.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from plainfit.design.layout import Layout
from plainfit.linalg import Floats, Mask
from plainfit.linalg.matrix import Matrix

if TYPE_CHECKING:
    from plainfit.linalg.absorb.leverage import Leverage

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
    def of(cls, whitener: Floats, layout: Layout) -> "Split | None":
        """None where there are too few levels for it to pay."""
        dense = layout.dense_columns
        if layout.width - len(dense) <= _MANY_LEVELS:
            return None
        axes = np.linalg.qr(whitener[dense[whitener[dense].any(axis=1)]].T).Q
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
class Hat:
    whitener: Floats
    """All of it, or the dense part of its split."""
    coded_inverse: Floats | None
    """The inverse cross products of the categories' columns, if it is split."""
    effects: "Leverage | None" = None
    """What absorbed effects add to a row's leverage, where that is wanted."""

    @classmethod
    def of(cls, whitener: Floats, split: Split | None) -> "Hat":
        if split is None:
            return cls(whitener, None)
        return cls(split.dense, split.coded @ split.coded.T)

    def variance(self, matrix: Matrix, whitened: Floats | None = None) -> Floats:
        """`z' inv(Z'WZ) z` for each row z: the variance of its fitted value, over sigma squared.

        A caller that has `matrix.times(whitener)` already may pass it.
        """
        if whitened is None:
            whitened = matrix.times(self.whitener)
        result: Floats = np.einsum("ij,ij->j", whitened, whitened)
        if self.coded_inverse is not None:
            # A mean of rows has its categories' columns written out.
            part = matrix if len(matrix.dense) == matrix.width else matrix.coded_only()
            result += part.quadratic(self.coded_inverse)
        return result


def is_full(leverage: Floats) -> Mask:
    """The rows whose leverage is 1: the fit passes through them whatever their response."""
    return leverage > 1 - _FULL_LEVERAGE
