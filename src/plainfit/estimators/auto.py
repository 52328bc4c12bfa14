"""`auto`: search a sample of the rows for a formula, and fit that to them all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from plainfit.data.passes.dataset import Dataset
from plainfit.design.plan import Plan, plan_for
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted, listed, require_text
from plainfit.estimators.chosen import ChosenTerms, Path
from plainfit.estimators.least_squares import LeastSquares
from plainfit.design.selection import select
from plainfit.fitting.first_pass import bind, rows_used, unfit_for_dot
from plainfit.fitting.fit import Fit
from plainfit.fitting.folds import dealt
from plainfit.formula import Column, Node, columns_of, learners, parse, spell
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.nodes import has_several_columns
from plainfit.design.response import response_of
from plainfit.notes import Note
from plainfit.selection.finding import Found, found_terms
from plainfit.selection.sample import Sample, drawn
from plainfit.selection.screening import left_out


@dataclass(frozen=True)
class Auto(ChosenTerms):
    name = "auto"
    method = "Linear regression, on terms that a search found"
    family = "a model that auto chose"
    folds: int | str = 5
    may_log: bool = True
    """False once the scale is chosen, so that every fold's predictions are on one scale."""

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        return data.with_restarts(partial(self._bound, spec))

    @property
    def arguments(self) -> Mapping[str, object]:
        return {}

    @property
    def fitted(self) -> str:
        return "Found by auto, and fitted"

    def _bound(self, spec: Spec, data: Dataset) -> Fit:
        spec = replace(spec, impute=False)
        skipped = unfit_for_dot(data) if data.request.everything else {}
        beside = [name for name in (self.folds, self.by) if isinstance(name, str)]
        plan, narrowed, _ = bind(spec, data, beside)
        _refuse_other_parts(plan)
        skipped = {name: why for name, why in skipped.items() if name not in plan.types}
        return narrowed.with_restarts(partial(self._searched, plan, skipped))

    def _searched(self, plan: Plan, skipped: Mapping[str, str], data: Dataset) -> Fit:
        spec, response = plan.spec, plan.terms.response
        bare = plan_for(replace(spec, formula=f"{spell(response)} ~ 1"), data.table.types)
        by = self.by or next(iter(spec.clusters), None)
        used = partial(rows_used, bare, Scope(bare.types))
        folds, grouped = dealt(data, self.folds, None if isinstance(self.folds, str) else by, used)
        sample, scope = drawn(bare, grouped), Scope(grouped.table.types)
        outcome = response_of(response)
        values = np.asarray(evaluate(outcome.outcome, sample.block, scope), dtype=np.float64)
        named = parse(spec.formula).names
        unnamed = {name: sample.block.columns[name] for name in plan.dot if name not in named}
        reasons = {**skipped, **left_out(unnamed, scope.types, values, outcome.name)}
        candidates = [n for n in _candidates(plan) if reasons.keys().isdisjoint(columns_of(n))]
        weights = select(bare, scope, sample.block).weights
        found = found_terms(response, candidates, self.may_log, sample, scope, folds, weights)
        listing = " + ".join(map(spell, candidates)) or "1"
        done = replace(self, candidates=f"{spell(found.response)} ~ {listing}", path=_path(found))
        plain = LeastSquares().fit(replace(spec, formula=found.formula, impute=True), data)
        fit = replace(done, may_log=False).finished(_shrunk(plain, found, sample))
        notes = (*_on_columns(reasons), *_on_the_search(found.response != response, sample, fit))
        return replace(fit, notes=(*notes, *fit.notes))


def _shrunk(fit: Fit, found: Found, sample: Sample) -> Fit:
    """The search's columns are mixes of the formula's, so its penalties carry over."""
    solution = fit.solution
    if not solution.sse or solution.rank < 2:
        return fit
    whitened = fit.design.new_rows(sample.block).matrix.times(solution.whitener) * found.roots
    known = np.isfinite(whitened).all(axis=0)
    whitened[:, ~known] = 0.0
    gram = whitened @ whitened.T
    gram += np.diag(np.full(len(gram), 1e-12 * gram.trace()))
    mixes = np.linalg.solve(gram, whitened @ found.columns.T)
    # In the search, the weights have a mean of 1.
    penalties = np.diag(found.penalties * fit.sums.weight / fit.sums.rows)
    plain = solve_triangular(solution.whitener[solution.kept], solution.shifted[solution.kept])
    change = mixes @ np.linalg.solve(mixes.T @ mixes + penalties, plain @ mixes) - plain
    shifted = solution.shifted + solution.whitener @ change
    estimates = solution.estimates + solution.root @ change
    sse = solution.sse + float(change @ change)
    return replace(fit, solution=replace(solution, shifted=shifted, estimates=estimates, sse=sse))


def _path(found: Found) -> Path:
    terms, widths, rmse, std_error = found.path
    return {
        "step": tuple(range(len(widths))),
        "change": ("", *(f"+ {term}" for term in terms)),
        "coefficients": tuple(widths),
        "held_out_rmse": tuple(rmse.tolist()),
        "std_error": tuple(std_error.tolist()),
        "chosen": tuple(at == found.size for at in range(len(widths))),
    }


def formula_for(response: str) -> str:
    require_text("response", response, "a column's name, or a formula")
    return response if "~" in response else f"{spell(Column(response))} ~ ."


def _refuse_other_parts(plan: Plan) -> None:
    terms = plan.terms
    if plan.has_bars or terms.offsets or not terms.intercept or learners(terms.response):
        raise PlainfitError(
            "auto takes a response and its candidates, with no bar, offset, + 0, or function that "
            "learns in the response.\nWrite it like price ~ . - id, and then edit model.formula."
        )


def _candidates(plan: Plan) -> Sequence[Node]:
    """It finds its own curves, so a function that learns stands for its columns."""
    nodes: list[Node] = []
    for node in plan.terms.variables:
        is_own = not (learners(node) or has_several_columns(node))
        nodes += [node] if is_own else map(Column, columns_of(node))
    return list(dict.fromkeys(nodes))


def _on_columns(reasons: Mapping[str, str]) -> Iterator[Note]:
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name, why in reasons.items() if why == reason]
        saved = "Some columns were left out of the search."
        yield Note("Left out {}: {}.", listed(names, most=30), reason, shareable=saved)


def _on_the_search(is_logged: bool, sample: Sample, fit: Fit) -> Iterator[Note]:
    if is_logged:
        yield Note("{} is logged, since that predicted it better.", fit.design.response.name)
    if sample.block.rows < sample.tally.used:
        rows = counted(sample.block.rows, "row")
        yield Note("The terms were found on a sample of {}, and then fitted to all.", rows)
