"""Merge two fits of the same numeric columns, without the rows of either.

A fit determines a few stand-in rows with the same cross products as its own: the triangular factor
of its columns, and one row for its residual. The stand-ins of both fits are fitted together.
"""

from dataclasses import dataclass, replace
from math import log10, sqrt

import numpy as np
from scipy.linalg import solve_triangular

from plainfit.covariance.classical import classical_errors
from plainfit.design.design import Design
from plainfit.fitting.fit import Fit
from plainfit.fitting.notes import solution_notes
from plainfit.fitting.scan import Sums
from plainfit.linalg import ROUNDOFF, Floats, Mask
from plainfit.linalg.accuracy import Noise
from plainfit.linalg.extended import Extended, row_products
from plainfit.linalg.solve import Solution, Unshift, solve


@dataclass
class _StandIns:
    """The `Problem` of core.solve."""

    columns: Floats
    rows: int
    gram: Floats
    slack: Floats
    unshift: Unshift
    least_weight: float = 0.0

    def indicators(self) -> Mask:
        return np.zeros(len(self.gram), dtype=bool)

    def dense(self) -> Mask:
        return ~self.indicators()

    def noise(self) -> Noise:
        return Noise(0.0)

    def read_again(self, basis: Floats, mixed: Mask) -> tuple[Floats, Noise]:
        columns, lengths = basis.T @ self.columns, np.sqrt(self.gram.diagonal())
        gram = columns @ columns.T
        return gram, Noise.blurred(0.0, 1.0, basis, lengths, np.ones(len(gram)))

    def read_precisely(self) -> Extended:
        columns = Extended.of(self.columns)
        return row_products(columns, columns)


def merge_fits(first: Fit, second: Fit) -> Fit:
    """Both must come from `fit_arrays`, with the same columns."""
    design = _recentred(first, second)
    parts = [_stand_ins(fit, design) for fit in (first, second)]
    columns = np.concatenate([part for part, _ in parts], axis=1)
    gram = columns @ columns.T
    sums = Sums(
        rows_read=first.sums.rows_read + second.sums.rows_read,
        rows=first.sums.rows + second.sums.rows,
        weight=first.sums.weight + second.sums.weight,
        log_weights=first.sums.log_weights + second.sums.log_weights,
        totals=parts[0][1] + parts[1][1],
        with_response=gram[-1].copy(),
        squares=gram.diagonal().copy(),
    )
    weights, unshift = np.full(len(gram), sums.weight), design.unshift()
    slack = design.slack(np.sqrt(sums.squares), weights)
    solution = solve(_StandIns(columns, sums.rows, gram, slack, unshift))
    inherited = min(first.solution.digits, second.solution.digits, _digits_kept(solution, sums))
    solution = replace(solution, digits=min(solution.digits, inherited))
    notes = tuple(solution_notes(design, sums, solution, unshift, weights))
    errors = classical_errors(solution.sse, sums.rows - solution.rank)
    return replace(first, design=design, sums=sums, solution=solution, errors=errors, notes=notes)


def _shifts(design: Design) -> Floats:
    """What is taken from each column. Without an intercept, nothing is."""
    if not design.plan.terms.intercept:
        return np.zeros(design.layout.width + 1)
    return np.array([0.0, *design.shifts.atoms, design.shifts.response])


def _recentred(first: Fit, second: Fit) -> Design:
    """The design, shifted to the means of all the rows: the first batch may have been one row."""
    design = first.design
    if not design.plan.terms.intercept:
        return design
    start = _shifts(design)
    moved = second.sums.totals + second.sums.weight * (_shifts(second.design) - start)
    means = start + (first.sums.totals + moved) / (first.sums.weight + second.sums.weight)
    shifts = replace(design.shifts, atoms=tuple(means[1:-1].tolist()), response=float(means[-1]))
    return replace(design, shifts=shifts)


def _stand_ins(fit: Fit, design: Design) -> tuple[Floats, Floats]:
    """A row for each column and the response, and their totals, with the shifts of `design`."""
    solution = fit.solution
    kept, rank = np.flatnonzero(solution.kept), solution.rank
    mixes = np.zeros((rank, len(solution.kept) + 1))
    mixes[np.arange(rank), kept] = 1.0
    mixes[:, np.flatnonzero(~solution.kept)] = -solution.null[kept]
    mixes[:, -1] = solution.shifted[kept]
    columns = np.zeros((mixes.shape[1], rank + 1))
    if rank:
        columns[:, :-1] = solve_triangular(solution.whitener[kept], mixes).T
    columns[-1, -1] = sqrt(solution.sse)
    moves = _shifts(fit.design) - _shifts(design)
    return columns + np.outer(moves, columns[0]), fit.sums.totals + moves * fit.sums.weight


def _digits_kept(solution: Solution, sums: Sums) -> float:
    """The stand-ins are rounded at every merge, and there may have been one for each row."""
    condition = float(sums.squares[:-1] @ np.vecdot(solution.whitener, solution.whitener))
    signal = sqrt(sums.squares[-1] / solution.sse) if solution.sse else 1.0
    return max(0.0, round(-log10(10 * ROUNDOFF * sums.rows * max(condition, 1.0) * signal), 1))
