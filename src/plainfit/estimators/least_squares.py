"""Fit by least squares."""

from contextlib import nullcontext
from functools import lru_cache, partial

import numpy as np

from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.dataset import Dataset
from plainfit.design.design import Design
from plainfit.design.expressions import Learnt, Scope, order_levels
from plainfit.design.plan import Plan, plan_for
from plainfit.design.selection import Selection, refuse_too_many_levels
from plainfit.design.shifts import Shifts, refuse_tiny_values, shifts_from
from plainfit.design.spec import Spec
from plainfit.design.tally import Tally
from plainfit.estimators.problem import LeastSquares
from plainfit.fitting.first_pass import bound, gather, learn, usable_sample
from plainfit.fitting.fit import Fit
from plainfit.fitting.notes import row_notes, solution_notes
from plainfit.formula.terms import refuse_response_as_predictor
from plainfit.linalg.cross_products import Moments
from plainfit.linalg.solve import solve

# Between these widths BLAS would start threads that cost more than they save, and they would go
# on spinning through the next pass.
_THREADED_BLAS = range(24, 3_000)


def fit_least_squares(spec: Spec, data: Dataset) -> tuple[Fit, Dataset]:
    """The fit, and the data as later passes should read it."""
    return data.settled(partial(_bind, spec))


def _bind(spec: Spec, data: Dataset) -> tuple[Fit, Dataset]:
    plan, narrowed, notes = bound(spec, data)
    if narrowed is data:
        return _fit(plan, notes, data)
    dot = plan.dot
    return narrowed.settled(lambda each: _fit(plan_for(spec, each.table.types, dot), notes, each))


def _fit(plan: Plan, notes: list[str], data: Dataset) -> tuple[Fit, Dataset]:
    _refuse_circular(plan)
    learnt = learn(plan, data)
    scope = Scope(plan.types, learnt)
    with np.errstate(all="ignore"):
        sample = usable_sample(plan, scope, data)
        shifts = shifts_from(plan, sample)
    tally, moments = gather(plan, scope, shifts, data, sample)
    tally.refuse_if_unusable(data.source.name, plan.spec.where)
    design = _designed(plan, learnt, shifts, moments)
    return _solved(design, tally, moments, sample, data, notes), data


@lru_cache(maxsize=64)
def _refuse_circular(plan: Plan) -> None:
    """Not part of the plan, since a saved model must open whatever its formula."""
    refuse_response_as_predictor(plan.terms)


def _designed(plan: Plan, learnt: Learnt, shifts: Shifts, moments: Moments) -> Design:
    levels = tuple(
        order_levels(node, moments.levels_in_use(at), plan.types)
        for at, node in enumerate(plan.factors)
    )
    refuse_too_many_levels(plan, [len(each) for each in levels])
    return Design(plan, learnt, shifts, levels)


def _solved(
    design: Design,
    tally: Tally,
    moments: Moments,
    sample: Selection,
    data: Dataset,
    notes: list[str],
) -> Fit:
    problem = LeastSquares(design, tally, moments, sample, data)
    if np.count_nonzero(problem.sums.squares) <= design.layout.width:
        refuse_tiny_values(design.plan, design.shifts, sample)
    with one_blas_thread() if design.layout.width in _THREADED_BLAS else nullcontext():
        solution = solve(problem)
    found = solution_notes(design, problem.sums, solution, problem.unshift, problem.cell_weights)
    all_notes = (*notes, *row_notes(design, tally), *found)
    return Fit(design, problem.sums, solution, all_notes, data.source.name)
