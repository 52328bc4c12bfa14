"""Sums over neighbouring rows, for Durbin-Watson. Blocks carry their end rows to the merge."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats
from plainfit.linalg.matrix import Coded, Matrix
from plainfit.summaries import merged_fields


def order_matters(fit: Fit) -> bool:
    """Whether the order of the predictors could move Durbin-Watson's z-score by 0.05 or more."""
    return 400 * fit.solution.rank**2 > fit.sums.rows


class _Run(NamedTuple):
    z: Floats
    response: Floats
    columns: Matrix | None


@dataclass(frozen=True)
class RowOrder:
    steps: float = 0.0
    """The sum of squared steps from one scaled residual to the next."""
    model_steps: float = 0.0
    """The same for the model's orthonormal columns, if `order_matters`."""
    rises: int = 0
    falls: int = 0
    """How often the response goes up, and down, from one row to the next."""
    ends: tuple[_Run, ...] = ()

    @classmethod
    def of(cls, rows: FittedRows, z: Floats, roots: Floats | None, hat: Hat | None) -> "RowOrder":
        if not rows.count:
            return cls()

        def run(which: slice | list[int]) -> _Run:
            columns = _scaled(rows.matrix, which, roots) if hat else None
            return _Run(z[which], rows.selection.response[which], columns)

        within = _steps(hat, run(slice(-1)), run(slice(1, None)))
        return replace(within, ends=(run([0]), run([-1])))

    def merge(self, later: "RowOrder", hat: Hat | None) -> "RowOrder":
        if not (self.ends and later.ends):
            return self if self.ends else later
        border, ends = _steps(hat, self.ends[1], later.ends[0]), (self.ends[0], later.ends[1])
        return merged_fields(merged_fields(self, later), border, ends=ends)


def _scaled(matrix: Matrix, which: slice | list[int], roots: Floats | None) -> Matrix:
    """Some rows, times the roots of their weights. Unlike `Matrix.taken`, a slice is no copy."""
    scale = 1.0 if roots is None else roots[which]
    coded = []
    for part in matrix.coded:
        columns = part.columns[which]
        values = np.ones(len(columns)) if part.values is None else part.values[which]
        coded.append(Coded(columns, values * scale))
    dense = matrix.dense[:, which]
    return replace(matrix, dense=dense if roots is None else dense * scale, coded=coded)


def _steps(hat: Hat | None, before: _Run, after: _Run) -> RowOrder:
    """From each row of one run to the same row of the other."""
    steps, model_steps = after.z - before.z, 0.0
    if hat and (earlier := before.columns) and (later := after.columns):
        removed = [Coded(p.columns, -p.values) for p in earlier.coded if p.values is not None]
        moves = replace(later, dense=later.dense - earlier.dense, coded=[*later.coded, *removed])
        model_steps = float(hat.variance(moves).sum())
    rises = int(np.count_nonzero(after.response > before.response))
    falls = int(np.count_nonzero(after.response < before.response))
    return RowOrder(float(np.dot(steps, steps)), model_steps, rises, falls)
