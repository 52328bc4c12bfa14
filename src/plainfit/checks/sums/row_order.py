"""Sums over neighbouring rows, for Durbin-Watson. Blocks carry their end rows to the merge."""

from dataclasses import dataclass, replace

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats
from plainfit.linalg.matrix import Coded, Matrix


def needs_lags(fit: Fit) -> bool:
    """Whether the order of the predictors could move Durbin-Watson's z-score by 0.05 or more."""
    return 400 * fit.solution.rank**2 > fit.sums.rows


@dataclass(frozen=True)
class _End:
    z: float
    response: float
    columns: Matrix


@dataclass(frozen=True)
class RowOrder:
    steps: float = 0.0
    """The sum of squared steps from one scaled residual to the next."""
    model_steps: float = 0.0
    """The same for the model's orthonormal columns, if `needs_lags`."""
    rises: int = 0
    falls: int = 0
    """How often the response goes up, and down, from one row to the next."""
    ends: tuple[_End, _End] | None = None

    @classmethod
    def of(cls, rows: FittedRows, z: Floats, roots: Floats | None, hat: Hat | None) -> "RowOrder":
        if not rows.count:
            return cls()
        matrix, response, steps = rows.matrix, rows.selection.response, np.diff(z)
        first, last = (
            _End(float(z[at]), float(response[at]), taken_rows(matrix, [at], roots))
            for at in (0, -1)
        )
        model_steps = 0.0
        if hat is not None:
            earlier, later = (
                taken_rows(matrix, part, roots) for part in (slice(-1), slice(1, None))
            )
            model_steps = _squared_steps(hat, earlier, later)
        return cls(
            steps=float(np.dot(steps, steps)),
            model_steps=model_steps,
            rises=int(np.count_nonzero(response[1:] > response[:-1])),
            falls=int(np.count_nonzero(response[1:] < response[:-1])),
            ends=(first, last),
        )

    def merge(self, later: "RowOrder", hat: Hat | None) -> "RowOrder":
        if self.ends is None or later.ends is None:
            return later if self.ends is None else self
        before, after = self.ends[1], later.ends[0]
        model_step = _squared_steps(hat, before.columns, after.columns) if hat else 0.0
        return RowOrder(
            steps=self.steps + later.steps + (after.z - before.z) ** 2,
            model_steps=self.model_steps + later.model_steps + model_step,
            rises=self.rises + later.rises + (after.response > before.response),
            falls=self.falls + later.falls + (after.response < before.response),
            ends=(self.ends[0], later.ends[1]),
        )


def taken_rows(matrix: Matrix, which: slice | list[int], roots: Floats | None = None) -> Matrix:
    """Some rows, times the roots of their weights."""
    scale = 1.0 if roots is None else roots[which]
    coded = []
    for part in matrix.coded:
        columns = part.columns[which]
        values = np.ones(len(columns)) if part.values is None else part.values[which]
        coded.append(Coded(columns, values * scale))
    dense = matrix.dense[:, which]
    return Matrix(
        matrix.width, dense if roots is None else dense * scale, matrix.dense_columns, coded
    )


def _squared_steps(hat: Hat, earlier: Matrix, later: Matrix) -> float:
    removed = [Coded(p.columns, -p.values) for p in earlier.coded if p.values is not None]
    steps = replace(later, dense=later.dense - earlier.dense, coded=[*later.coded, *removed])
    return float(hat.variance(steps).sum())
