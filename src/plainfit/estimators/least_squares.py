"""Fit by least squares, which the other estimators start from."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from math import log, nan, pi, sqrt
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import fdtrc

from plainfit.covariance.classical import classical_errors
from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.dataset import Dataset
from plainfit.design.cells import Labels, cells_for
from plainfit.design.design import Design
from plainfit.design.plan import Plan, plan_for
from plainfit.design.selection import Selection, refuse_too_many_levels
from plainfit.design.shifts import Shifts, refuse_tiny_values
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError
from plainfit.estimators.problem import RowProblem
from plainfit.fitting.estimator import Ability, Estimator, Stats, attempt, likelihood_figures
from plainfit.fitting.first_pass import Gathered, bind, gather, learn, without_each_fold
from plainfit.fitting.fit import Fit
from plainfit.fitting.folds import Folds
from plainfit.fitting.notes import row_notes, solution_notes
from plainfit.formula.evaluation import Learnt, Scope
from plainfit.formula.levels import order_levels
from plainfit.formula.terms import refuse_response_as_predictor
from plainfit.linalg import Floats
from plainfit.linalg.solve import MOST_DIGITS, Solution, digits_within, solve
from plainfit.notes import Note

# Between these widths BLAS would start threads that cost more than they save, and they would go
# on spinning through the next pass.
_THREADED_BLAS = range(24, 3_000)
_MOST_FOLD_CELLS = 10_000_000
_CANCELLING = 100


@dataclass(frozen=True)
class LeastSquares(Estimator):
    name = "squared"
    abilities = frozenset(Ability)
    method = "Linear regression"
    family = "a least-squares fit"

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        return data.with_restarts(partial(_bind, spec))

    @property
    def arguments(self) -> Mapping[str, object]:
        return {}

    def statistics(self, fit: Fit) -> Stats:
        """As R's `summary.lm`, `logLik`, `AIC` and `BIC` give them."""
        stats, intercept = super().statistics(fit), fit.design.plan.terms.intercept
        found = measures_of_fit(
            vars(stats), intercept, explained_squares(fit), fit.sums.log_weights
        )
        return replace(stats, **{name: value.item() for name, value in found.items()})

    def refits(
        self, fit: Fit, data: Dataset, folds: Folds, wanted: range
    ) -> Iterator[Fit | PlainfitError]:
        """From one pass, if no fold would change the columns."""
        design, plan = fit.design, fit.design.plan
        is_fixed = not (plan.learners or plan.has_bars)
        if not is_fixed or folds.count * fit.sums.products.dense.size > _MOST_FOLD_CELLS:
            yield from super().refits(fit, data, folds, wanted)
            return
        shifts, sample, found = gather(plan, design.scope, data, folds)
        for fold, rest in zip(wanted, without_each_fold(plan, found), strict=False):
            yield attempt(solved, plan, {}, shifts, sample, rest, [], folds.without(data, fold))

    def share_explained(self, fit: Fit) -> tuple[float, str]:
        return self.statistics(fit).r2, "of the variation accounted for (R²)"


_PLAIN = LeastSquares()


@np.errstate(all="ignore")
def measures_of_fit(
    stats: Mapping[str, Any], intercept: bool, explained: Any, log_weights: Any
) -> dict[str, Any]:
    """The fields of `Stats` that rest on squared error, for one fit or for arrays of fits."""
    n, df_model, df, sse = (np.asarray(stats[k]) for k in ("n", "df_model", "df_residual", "sse"))
    total, variance = explained + sse, np.where(df, sse / df, nan)
    f = np.where((df_model > 0) & (sse > 0), explained / df_model / variance, nan)
    adjusted = np.where(df_model, 1 - variance / total * (n - intercept), 0.0)
    misfit = n * (log(2 * pi) + 1 - np.log(n) + np.log(sse))
    log_likelihood = np.where(sse, (log_weights - misfit) / 2, nan)
    return {
        "sigma": np.sqrt(variance),
        "r2": explained / total,
        "adj_r2": np.where(total, adjusted, nan),
        "f": f,
        "p_value": fdtrc(df_model, df, f),
        **likelihood_figures(log_likelihood, n - df + 1, np.log(n)),
    }


def effects(fit: Fit) -> Floats:
    """The response along each orthonormal column, in term order. Squared, they are type 1 sums.

    The estimates are `root @ effects`.
    """
    solution = fit.solution
    if not solution.rank:
        return solution.estimates[:0]
    shifted = solution.shifted[solution.kept]
    result: Floats = solve_triangular(solution.whitener[solution.kept], shifted)
    lengths = np.sqrt(fit.sums.squares)
    parts = lengths[:-1][solution.kept] * np.abs(shifted)
    if parts.sum() > _CANCELLING * lengths[-1] and fit.supports(Ability.SUMS_OF_SQUARES):
        # Near twins have huge coefficients, whose rounding falls on the effects before them.
        # The response's own products are free of it, and each effect takes the surer route.
        reach = lengths[:-1] @ np.abs(solution.whitener) * lengths[-1]
        is_surer = parts[::-1].cumsum()[::-1] > _CANCELLING * reach
        result[is_surer] = fit.sums.with_response[:-1] @ solution.whitener[:, is_surer]
    if fit.design.plan.terms.intercept:
        result[0] += fit.design.shifts.response * sqrt(fit.sums.weight)
    else:
        result += fit.design.shifts.response * (fit.sums.totals[:-1] @ solution.whitener)
    return result


def explained_squares(fit: Fit) -> float:
    """The model's sum of squares, beyond the intercept's."""
    intercept = int(fit.design.plan.terms.intercept)
    if not fit.solution.estimates[intercept:].any():
        return 0.0
    beyond = effects(fit)[intercept:]
    return float(beyond @ beyond)


def total_squares(fit: Fit, about_mean: bool) -> float:
    """The response's, before any effects are absorbed."""
    sums = fit.overall_sums
    mean = 0.0 if about_mean else fit.design.shifts.response + sums.totals[-1] / sums.weight
    return float(sums.centred(-1)[-1] + sums.weight * mean**2)


def with_shares(fit: Fit, stats: Stats, within: float) -> Stats:
    """R², against the response's own variation."""
    constant = fit.design.plan.terms.has_constant
    total = total_squares(fit, constant)
    if not total > 1e-14 * fit.overall_sums.squares[-1]:
        return replace(stats, r2=nan, adj_r2=nan)
    adjusted = 1 - fit.residual_variance / total * (stats.n - constant)
    return replace(stats, r2=1 - stats.sse / total, adj_r2=adjusted, within_r2=within)


def _bind(spec: Spec, data: Dataset) -> Fit:
    plan, narrowed, notes = bind(spec, data)
    if narrowed is data:
        return fit_of_plan(plan, notes, data)
    return narrowed.with_restarts(
        lambda each: fit_of_plan(plan_for(spec, each.table.types, plan.dot), notes, each)
    )


def fit_of_plan(plan: Plan, notes: list[Note], data: Dataset) -> Fit:
    _refuse_circular(plan)
    if plan.terms.instruments:
        from plainfit.estimators.instruments import instrumented_fit

        return instrumented_fit(plan, notes, data)
    if plan.terms.absorbed:
        from plainfit.estimators.absorbed import absorbed_fit

        return absorbed_fit(plan, notes, data)
    plan, learnt = learn(plan, data)
    return solved(plan, learnt, *gather(plan, Scope(plan.types, learnt), data), notes, data)


def solved(
    plan: Plan,
    learnt: Learnt,
    shifts: Shifts,
    sample: Selection,
    found: Gathered,
    notes: list[Note],
    data: Dataset,
    enough_digits: float = MOST_DIGITS,
) -> Fit:
    design, problem = problem_of(plan, learnt, shifts, sample, found, data)
    solution, tally = solution_of(design, problem, enough_digits), found.tally
    last = solution_notes(design, problem.sums, solution, problem.unshift, problem.cell_weights)
    all_notes = (*notes, *row_notes(design, tally), *last)
    errors = classical_errors(solution.sse, tally.used - solution.rank)
    return Fit(design, problem.sums, solution, _PLAIN, errors, all_notes, data.source.name, data)


def problem_of(
    plan: Plan, learnt: Learnt, shifts: Shifts, sample: Selection, found: Gathered, data: Dataset
) -> tuple[Design, RowProblem]:
    found.tally.refuse_if_unusable(data.source.name, plan.spec.where)
    design = Design(plan, learnt, shifts, levels_of(plan, found))
    problem = RowProblem(design, found, sample, data)
    if 0 in problem.sums.squares.tolist():
        refuse_tiny_values(plan, shifts, sample)
    return design, problem


def solution_of(
    design: Design, problem: RowProblem, enough_digits: float = MOST_DIGITS
) -> Solution:
    with one_blas_thread() if design.layout.width in _THREADED_BLAS else nullcontext():
        return solve(problem, enough_digits)


@lru_cache(maxsize=64)
def _refuse_circular(plan: Plan) -> None:
    """Not part of the plan, since a saved model must open whatever its formula."""
    refuse_response_as_predictor(plan.terms)


def levels_of(plan: Plan, found: Gathered) -> Labels:
    levels = []
    for at, (node, labels) in enumerate(zip(plan.factors, found.labels, strict=True)):
        used = cells_for(plan, found.labels).levels_in_use(found.products, at).tolist()
        levels.append(order_levels(node, [labels[level] for level in used], plan.types))
    refuse_too_many_levels(plan, list(map(len, levels)))
    return tuple(levels)


def unshifted(design: Design, solution: Solution, shifted: Floats, response: float = 1.0) -> Floats:
    """The user's coefficients, from shifted ones that least squares did not find.

    For a vector, or each column of a matrix. A change in coefficients has `response` 0.
    """
    unshift = design.unshift()

    def plain(values: Floats, last: float) -> Floats:
        return unshift.plain(np.concatenate([values, np.full((1, *values.shape[1:]), last)]))[:-1]

    result, redundant = plain(shifted, -response), ~solution.kept
    if result[redundant].any():
        # A shift has moved weight onto a redundant column. Pass it to the columns it repeats.
        null = plain(solution.null, 0.0)
        result -= null @ np.linalg.solve(null[redundant], result[redundant])
        result[redundant] = 0.0
    return result


def digits_of(errors: Floats, estimates: Floats, variances: Floats) -> float:
    """Correct digits, against the larger of each estimate and its standard error."""
    sizes = np.maximum(np.abs(estimates), np.sqrt(np.maximum(variances, 0.0)))
    worst = (errors[sizes > 0] / sizes[sizes > 0]).max(initial=10**-MOST_DIGITS)
    return digits_within(worst)
