"""What a fit says of single rows: their residuals, the variance of their fit, their leverage."""

from dataclasses import dataclass

import numpy as np

from plainfit.core import Floats, Mask
from plainfit.core.matrix import Matrix
from plainfit.fitting.record import Fit
from plainfit.fitting.scan import Rows

# Within this of 1, what is left of 1 - leverage is mostly rounding.
_FULL_LEVERAGE = 1e-10
# With more columns of categories than this, indexing beats a row of the whitener for each row.
_MANY_LEVELS = 24


@dataclass(frozen=True)
class RowAlgebra:
    shifted: Floats
    whitener: Floats | None
    inverse: Floats | None
    """The inverse of Z'WZ, held in place of the whitener where there are many levels."""

    @classmethod
    def of(cls, fit: Fit) -> "RowAlgebra":
        solution = fit.solution
        whitener = solution.whitener
        if len(whitener) - fit.design.plan.width <= _MANY_LEVELS:
            return cls(solution.shifted, whitener, None)
        return cls(solution.shifted, None, whitener @ whitener.T)

    def shifted_fit(self, matrix: Matrix) -> Floats:
        """The fitted values, less the offset and the response's shift."""
        return matrix.times(self.shifted)

    def residuals(self, rows: Rows) -> Floats:
        """In the response's units: not multiplied by the weights."""
        return rows.response - self.shifted_fit(rows.matrix)

    def variance(self, matrix: Matrix) -> Floats:
        """`z' inv(Z'WZ) z` for each row z: the variance of its fitted value, over sigma squared."""
        if self.inverse is not None:
            return np.maximum(matrix.quadratic(self.inverse), 0.0)
        assert self.whitener is not None
        whitened = matrix.times(self.whitener)
        result: Floats = np.einsum("ij,ij->j", whitened, whitened)
        return result

    def leverage(self, rows: Rows) -> Floats:
        """The diagonal of the hat matrix. Where it is 1 but for rounding, it is exactly 1."""
        result = self.variance(rows.matrix)
        if rows.weights is not None:
            result *= rows.weights
        result[is_full(result)] = 1.0
        return result


def is_full(leverage: Floats) -> Mask:
    """The rows whose leverage is 1: the fit passes through them whatever their response."""
    return leverage > 1 - _FULL_LEVERAGE
