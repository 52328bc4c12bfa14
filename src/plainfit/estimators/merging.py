"""Merge two fits of the same numeric columns, without the rows of either.

Their cross products are moved to one centre and added, in extended precision.
"""

from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np

from plainfit.covariance.classical import classical_errors
from plainfit.design.design import Design
from plainfit.fitting.fit import Fit
from plainfit.fitting.notes import solution_notes
from plainfit.fitting.sums import Sums
from plainfit.linalg import ROUNDOFF, Floats
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.extended import Extended, row_products
from plainfit.linalg.solve import Problem, Solution, Unshift, digits_within, solve


@dataclass
class _Merged(Problem):
    precise: Extended
    rows: int
    gram: Floats
    slack: Floats
    unshift: Unshift

    def read_precisely(self) -> Extended:
        return self.precise


def merge_fits(first: Fit, second: Fit) -> Fit:
    """Both must come from `fit_arrays`, with the same columns."""
    design = _recentred(first, second)
    precise = _moved(first, design) + _moved(second, design)
    a, b = first.sums, second.sums
    products = CrossProducts.of(a.products.dense_columns, precise.high)
    sums = Sums(a.rows_read + b.rows_read, a.rows + b.rows, a.log_weights + b.log_weights, products)
    precise = precise.apply(lambda part: part[:-1, :-1])
    weights, unshift = np.full(len(sums.squares), sums.weight), design.unshift()
    slack = design.slack(np.sqrt(np.abs(sums.squares)), weights)
    solution = solve(_Merged(precise, sums.rows, precise.high, slack, unshift))
    inherited = min(
        first.solution.digits, second.solution.digits, _digits_kept(solution, sums, slack)
    )
    solution = replace(solution, digits=min(solution.digits, inherited))
    notes = tuple(solution_notes(design, sums, solution, unshift, weights))
    errors = classical_errors(solution.sse, sums.rows - solution.rank)
    return replace(first, design=design, sums=sums, solution=solution, errors=errors, notes=notes)


def _recentred(first: Fit, second: Fit) -> Design:
    """The design, shifted to the means of all the rows: the first batch may have been one row."""
    design = first.design
    if not design.plan.terms.intercept:
        return design
    start = design.column_shifts
    moved = second.sums.totals + second.sums.weight * (second.design.column_shifts - start)
    means = start + (first.sums.totals + moved) / (first.sums.weight + second.sums.weight)
    shifts = replace(design.shifts, atoms=tuple(means[1:-1].tolist()), response=float(means[-1]))
    return replace(design, shifts=shifts)


def _moved(fit: Fit, design: Design) -> Extended:
    """The fit's cross products, with the shifts of `design`."""
    solution, products = fit.solution, Extended.of(fit.sums.products.gram().copy())
    if not (solution.method == "plain" and solution.kept.all() and solution.sse):
        # The solve knew more than double precision holds: further digits, or an exact zero.
        factor = Extended.of(solution.factor())
        refined = row_products(factor, factor)
        products.high[:-1, :-1], products.low[:-1, :-1] = refined.high, refined.low
    if not design.plan.terms.intercept:
        return products
    moves = Extended.of(np.append(fit.design.column_shifts, 0.0)) - np.append(
        design.column_shifts, 0.0
    )
    for _ in range(2):
        products = products + products.apply(lambda part: part[:, :1]) * moves
        products = products.apply(np.transpose)
    return products


def _digits_kept(solution: Solution, sums: Sums, slack: Floats) -> float:
    """The sums are rounded at every merge, and there may have been one for each row."""
    condition = float(sums.squares[:-1] @ np.vecdot(solution.whitener, solution.whitener))
    signal = sqrt(sums.squares[-1] / solution.sse) if solution.sse else 1.0
    # A batch may have taken a residual within the data's rounding for zero.
    unseen = float(slack @ np.abs(np.append(solution.shifted, 1.0))) / sqrt(solution.sse or inf)
    return digits_within(10 * ROUNDOFF * sums.rows * max(condition, 1.0) * signal + unseen)
