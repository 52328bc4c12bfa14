"""Least squares with absorbed effects, in two passes.

The first finds the levels, and counts the rows in each combination of them. The second gives the
cross products and each level's sums. The effects are then solved for on those alone, and the within
cross products are the plain ones less what the effects explain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan

from plainfit.covariance.classical import classical_errors
from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.dataset import Dataset
from plainfit.design.absorbed import factor_name
from plainfit.design.plan import Plan
from plainfit.errors import listed
from plainfit.estimators.least_squares import (
    LeastSquares,
    explained_squares,
    with_shares,
)
from plainfit.estimators.survey import surveyed
from plainfit.estimators.within import WithinProblem
from plainfit.fitting.absorbed import effects_solver
from plainfit.fitting.estimator import Ability, Stats
from plainfit.fitting.fit import Fit
from plainfit.fitting.notes import solution_notes
from plainfit.linalg.absorb import leverage, solver
from plainfit.notes import Note


@dataclass(frozen=True)
class Absorbed(LeastSquares):
    name = "absorbed"
    abilities = LeastSquares.abilities - {Ability.BY_HAND}
    method = "Linear regression with absorbed effects"
    family = "a fit with absorbed effects"
    has_leverage: bool = True

    def supports(self, ability: Ability) -> bool:
        return super().supports(ability) and (self.has_leverage or ability != Ability.LEVERAGE)

    def refusal(self, ability: Ability, advice: str) -> str:
        if ability == Ability.LEVERAGE:
            return leverage_limit(
                advice or "Absorb fewer factors. For fitted values, use predict(data)."
            )
        instead = "Write the effects as terms, such as + C(firm), to use it."
        return super().refusal(ability, advice or instead)

    def statistics(self, fit: Fit) -> Stats:
        """R² counts the effects, as with dummies. F tests the terms alone."""
        explained = explained_squares(fit)
        within = explained / total if (total := explained + fit.solution.sse) else nan
        return with_shares(fit, super().statistics(fit), within)

    def share_explained(self, fit: Fit) -> tuple[float, str]:
        within = self.statistics(fit).within_r2
        return within, "of what the effects leave is accounted for (within R²)"


def leverage_limit(advice: str) -> str:
    return (
        f"needs leverage. With absorbed effects, that allows {solver.MOST_DIRECT:,} levels beside "
        f"those of the largest factor, and {leverage.MOST_CELLS:,} for the two counts multiplied."
        f"\n{advice}"
    )


def absorbed_fit(plan: Plan, notes: list[Note], data: Dataset) -> Fit:
    survey = surveyed(plan, data)
    with one_blas_thread():
        problem = WithinProblem(survey, data)
        solution = problem.solution()
    design, sums = problem.design, problem.sums
    last = solution_notes(design, sums, solution, problem.unshift)
    all_notes = (*notes, *survey.notes, *_on_the_count(plan, survey.solver), *last)
    errors = classical_errors(solution.sse, problem.rows - solution.rank)
    estimator = Absorbed(leverage.is_affordable(survey.solver))
    fit = Fit(design, sums, solution, estimator, errors, all_notes, data.source.name, data)
    effects_solver.give(fit, survey.solver)
    return fit


def _on_the_count(plan: Plan, found: solver.Solver) -> Iterator[Note]:
    names, sizes = listed(list(map(factor_name, plan.terms.absorbed))), found.tables.sizes
    if not found.has_exact_rank:
        yield Note(
            "The effects are counted as {:,} degrees of freedom. With three factors this large, "
            "that may be a few too many, which would make the errors a little too large.",
            found.rank,
        )
    elif len(sizes) == 2 and 1 < (groups := sum(sizes) - found.rank) < min(sizes):
        yield Note(
            "The levels of {} fall into {:,} groups that share no row. Effects can be compared "
            "only within a group.",
            names,
            groups,
        )
