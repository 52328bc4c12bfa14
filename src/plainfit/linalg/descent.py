"""Gradient descent on a sum of squares.

With standardized columns, the gradient of half the mean squared error is `C @ b - c`: C holds the
columns' correlations, and c their covariances with the response. So a step reads no rows. For one
column C is 1 and the step size is 1/2, and each step halves what is left:

    c = 8    b = 0, 4, 6, 7, 7.5, ...
"""

from dataclasses import dataclass
from math import inf, log, sqrt

import numpy as np

from plainfit.linalg import ROUNDOFF, Floats, Indices

# Every step up to here is recorded. After that, one in this many of those taken so far.
_RECORDED = 32


@dataclass(frozen=True)
class Quadratic:
    """The squared error as a function of the standardized coefficients."""

    correlations: Floats
    covariances: Floats
    flattest: float
    steepest: float
    """The least and the greatest curvature, in any direction."""

    @staticmethod
    def of(correlations: Floats, covariances: Floats) -> "Quadratic":
        curvatures = np.linalg.eigvalsh(correlations) if len(covariances) else np.ones(1)
        steepest = float(curvatures[-1])
        flattest = max(float(curvatures[0]), ROUNDOFF * steepest)
        return Quadratic(correlations, covariances, flattest, steepest)

    @property
    def step_size(self) -> float:
        """Short enough never to overshoot, in any direction."""
        return 1 / (self.steepest + self.flattest)

    @property
    def floor(self) -> float:
        """A gradient that is under this share of the coefficients' length is only rounding."""
        return 4 * ROUNDOFF * self.steepest * sqrt(max(len(self.covariances), 1))

    @property
    def steps_needed(self) -> float:
        """About the most that it can take, since the flattest direction shrinks the slowest."""
        if self.floor >= self.flattest:
            return inf
        return (1 + log(self.flattest / self.floor)) / (self.step_size * self.flattest)


@dataclass(frozen=True)
class Descent:
    steps: Indices
    """Those that were recorded, from 0 to the last."""
    coefficients: Floats
    """A row for each of them."""
    converged: bool


def descend(loss: Quadratic, most_steps: int) -> Descent:
    """From zero, until the gradient is lost in rounding."""
    coefficients = np.zeros(len(loss.covariances))
    scaled, aim = loss.step_size * loss.correlations, loss.step_size * loss.covariances
    steps, path = [0], [coefficients.copy()]
    while True:
        gradient = loss.correlations @ coefficients - loss.covariances
        converged = bool(np.linalg.norm(gradient) <= loss.floor * np.linalg.norm(coefficients))
        if converged or steps[-1] >= most_steps:
            return Descent(np.array(steps), np.array(path), converged)
        stride = min(steps[-1] // _RECORDED + 1, most_steps - steps[-1])
        for _ in range(stride):
            coefficients -= scaled.dot(coefficients) - aim
        steps.append(steps[-1] + stride)
        path.append(coefficients.copy())
