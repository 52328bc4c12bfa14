"""The rows of a quantile fit, held in memory, and their loss."""

from dataclasses import dataclass

import numpy as np

from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.matrix import Matrix


@dataclass(frozen=True)
class Cases:
    """The columns must be independent, and not badly conditioned."""

    matrix: Matrix
    response: Floats
    weights: Floats
    variances: Floats
    """For each row z, `z' inverse(Z'WZ) z`: how far an error in the coefficients moves its fit."""
    sum_noise: Floats
    """The most that rounding can add to each column's weighted sum."""

    def at(self, index: Indices) -> "Cases":
        values = (each[index] for each in (self.response, self.weights, self.variances))
        response, weights, variances = values
        return Cases(self.matrix.taken(index), response, weights, variances, self.sum_noise)

    def residuals(self, coefficients: Floats) -> Floats:
        fitted = self.matrix.times(coefficients)
        return np.subtract(self.response, fitted, out=fitted)

    def totals(self, rows: Mask | None = None) -> Floats:
        """Each column's weighted sum, over some rows or all."""
        return self.matrix.transposed_times(self.weights if rows is None else self.weights * rows)

    def slopes(self, residuals: Floats, quantile: float) -> Floats:
        """Each row's loss is its residual times this."""
        slopes: Floats = np.subtract(quantile, residuals < 0)
        slopes *= self.weights
        return slopes

    def loss(self, residuals: Floats, quantile: float) -> float:
        return float(residuals @ self.slopes(residuals, quantile))
