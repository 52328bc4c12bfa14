"""Two-stage least squares: its estimate, and the standard errors that go with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from math import isnan, nan, sqrt

import numpy as np
from scipy.special import fdtrc

from plainfit import formatting
from plainfit.covariance.classical import Classical, classical_errors
from plainfit.covariance.sandwich import PURPOSE
from plainfit.data.passes.dataset import Dataset
from plainfit.design.design import Design
from plainfit.design.plan import Plan
from plainfit.design.spec import Spec
from plainfit.errors import listed
from plainfit.estimators.least_squares import LeastSquares, explained_squares, with_shares
from plainfit.estimators.stages import Stages, stages, stages_of
from plainfit.fitting.estimator import Ability, Estimator, Stats
from plainfit.fitting.fit import Fit
from plainfit.fitting.notes import solution_notes
from plainfit.fitting.standard_errors import Covariance, FirstStage, StandardErrors
from plainfit.formula.spelling import term_label
from plainfit.notes import Note


@dataclass(frozen=True)
class TwoStage(Estimator):
    name = "instrumented"
    abilities = frozenset({Ability.MEAN, Ability.SANDWICH, Ability.WALD_TESTS})
    method = "Two-stage least squares"
    family = "a fit with instruments"
    fitted = "Fitted by two-stage least squares"
    first_stages: tuple[FirstStage, ...] = ()
    """Under classical errors, which need no rows."""

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        return LeastSquares().fit(spec, data)

    @property
    def arguments(self) -> Mapping[str, object]:
        return {}

    def refusal(self, ability: Ability, advice: str) -> str:
        instead = "To test terms, use test(). For fitted values, use predict(data)."
        return (
            f"rests on the least squared error, which {self.family} does not seek."
            f"\n{advice or instead}"
        )

    def errors(self, fit: Fit, covariance: Covariance) -> StandardErrors:
        """Scores are the first stages' fitted values times the residuals of the actual columns."""
        if covariance == Classical():
            return replace(covariance.errors(fit), first_stages=self.first_stages)
        data = fit.scanner(PURPOSE).data
        found = stages(fit).with_data(data)
        errors = covariance.errors(found.second_stage())
        if (small := errors.small_sample) is not None:
            own = small.coefficient_df[: fit.design.layout.width]
            errors = replace(errors, small_sample=replace(small, coefficient_df=own))
        return replace(errors, first_stages=found.first_stages(covariance))

    def statistics(self, fit: Fit) -> Stats:
        """R² may be negative, and F is Wald's. There is no likelihood."""

        stats, variance = super().statistics(fit), fit.residual_variance
        within, total = nan, float(fit.sums.squares[-1])
        if fit.design.absorption and total:
            within = 1 - stats.sse / total
        f = explained_squares(fit) / stats.df_model / variance if stats.sse else nan
        p_value = float(fdtrc(stats.df_model, fit.df_residual, f))
        return replace(with_shares(fit, stats, within), sigma=sqrt(variance), f=f, p_value=p_value)

    def measures(self, fit: Fit) -> Iterator[tuple[str, str]]:
        yield "Instruments", listed(list(map(term_label, fit.design.plan.terms.instruments)))
        stages = fit.errors.first_stages
        strengths = [
            f"{'none' if isnan(each.f) else formatting.number(each.f)} for {each.endogenous}"
            for each in stages
        ]
        yield "First-stage F", listed(strengths) + (", each given the others" if stages[1:] else "")


def instrumented_fit(plan: Plan, notes: list[Note], data: Dataset) -> Fit:
    found = stages_of(plan, notes, data)
    wide, solution = found.wide, found.solution
    design, width = _narrowed(plan, wide.design, found.width), found.width
    products = wide.sums.products
    kept = np.r_[:width, products.width - 2 : products.width]
    sums = replace(wide.sums, products=products.select(kept).compact())
    last = solution_notes(design, sums, solution, design.unshift())
    estimator = TwoStage(found.first_stages(Classical()))
    errors = classical_errors(solution.sse, wide.df_residual + wide.solution.rank - solution.rank)
    errors = replace(errors, first_stages=estimator.first_stages)
    all_notes = (*wide.notes, *last, *_on_instruments(found))
    fit = Fit(design, sums, solution, estimator, errors, all_notes, wide.source_name, data)
    stages.give(fit, found.with_data(None))
    if design.absorption is not None:
        from plainfit.fitting.absorbed import effects_solver

        effects_solver.give(fit, effects_solver(wide))
    return fit


def _narrowed(plan: Plan, wide: Design, width: int) -> Design:
    """The model's atoms, factors and columns are the first of those with the instruments."""
    plan = plan.given(wide.learnt)
    shifts, atoms = wide.shifts, len(plan.atoms)
    are_own = [
        at < len(plan.recipes.get(factors, ()))
        for factors, recipes in wide.plan.recipes.items()
        for at, recipe in enumerate(recipes)
        if recipe.centred
    ]
    own = compress(shifts.centres, are_own)
    shifts = replace(
        shifts, atoms=shifts.atoms[:atoms], spreads=shifts.spreads[:atoms], centres=tuple(own)
    )
    absorption = wide.absorption and wide.absorption.narrowed(width)
    return Design(plan, wide.learnt, shifts, wide.levels[: len(plan.factors)], absorption)


def _on_instruments(found: Stages) -> Iterator[Note]:
    if found.idle:
        others = "the effects, " if found.wide.design.absorption else ""
        yield Note(
            "Not used as instruments, since {}the other terms and instruments give them: {}.",
            others,
            listed(found.idle),
        )
