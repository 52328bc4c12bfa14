"""`auto`: search a sample of the rows for a formula, and fit that to them all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import nan

import numpy as np

from plainfit.data.base import MissingColumn, Request, Source
from plainfit.data.passes.dataset import Dataset
from plainfit.design.plan import Plan, plan_for
from plainfit.design.response import response_of
from plainfit.design.selection import select
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted, listed, require_text
from plainfit.estimators.chosen import ChosenTerms, Path, naive
from plainfit.estimators.least_squares import effects, explained_squares, solved
from plainfit.fitting.estimator import Ability, Estimator, Stats
from plainfit.fitting.first_pass import bind, gather, learn, unfit_for_dot
from plainfit.fitting.fit import Fit
from plainfit.fitting.folds import with_places
from plainfit.formula import (
    Column,
    Node,
    columns_of,
    learners,
    parse,
    parse_expression,
    spell,
)
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.nodes import has_several_columns
from plainfit.linalg import Floats
from plainfit.linalg.solve import Solution
from plainfit.notes import Note
from plainfit.selection.finding import Found, found_terms
from plainfit.selection.sample import Sample, copies_in, drawn
from plainfit.selection.screening import left_out

_FEWEST_ROWS, _MANY_COPIES = 10, 0.1
# Shrinking moves the coefficients by far more, so further digits would not be worth a pass.
_DIGITS = 6


@dataclass(frozen=True)
class Auto(ChosenTerms):
    name = "auto"
    abilities = frozenset({Ability.MEAN, Ability.CHECKS})
    method = "Linear regression, on terms that a search found"
    family = "a model that auto found"
    fitted = "Found by auto, and fitted"
    path_columns = ("step", "held_out_rmse", "std_error", "chosen")
    shrinkage: tuple[float, ...] = ()
    """The way from least squares to its coefficients, along the whitened columns."""
    is_repeat: bool = False
    """True once it has searched, since its `fit` is then only for the error in folds."""

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        # The search writes out its own ways with gaps.
        return data.with_restarts(partial(self._bound, replace(spec, impute=False)))

    @property
    def arguments(self) -> Mapping[str, object]:
        return self.fold_arguments

    def suits(self, fit: Fit) -> bool:
        is_whole = len(self.shrinkage) in (0, fit.solution.rank)
        return super().suits(fit) and is_whole and bool(np.isfinite(self.shrinkage).all())

    def least_squares(self, fit: Fit) -> Solution:
        if not self.shrinkage:
            return fit.solution
        change = np.array(self.shrinkage)
        return _moved(fit.solution, -change, fit.solution.sse - float(change @ change))

    def statistics(self, fit: Fit) -> Stats:
        """Shrunk coefficients have no likelihood, and no exact values to count digits by."""
        plain = naive(fit)
        total = explained_squares(plain) + plain.solution.sse
        r2 = 1 - fit.solution.sse / total if total else nan
        return replace(Estimator.statistics(self, fit), r2=r2, digits=nan)

    def _bound(self, spec: Spec, data: Dataset) -> Fit:
        skipped = unfit_for_dot(data) if data.request.everything else {}
        beside = self.fold_columns
        plan, narrowed, _ = bind(spec, data, beside)
        _refuse_other_parts(plan)
        skipped = {n: why for n, why in skipped.items() if n not in (*plan.types, *beside)}
        return narrowed.with_restarts(partial(self._searched, plan, skipped))

    def _searched(self, plan: Plan, skipped: Mapping[str, str], data: Dataset) -> Fit:
        spec, response = plan.spec, plan.terms.response
        bare = plan_for(replace(spec, formula=f"{spell(response)} ~ 1"), data.table.types)
        scope = Scope(bare.types)
        folds, grouped = self.dealt(bare, scope, data)
        by = None if isinstance(self.folds, str) else folds.column
        sample = drawn(bare, grouped)
        if not self.is_repeat:
            _refuse_few(sample.tally.used, data.source.name)
        reasons = {**skipped, **_left_out(plan, sample, scope)}
        candidates = [n for n in _candidates(plan) if reasons.keys().isdisjoint(columns_of(n))]
        selection = select(bare, scope, sample.block)
        groups = folds.groups.find(sample.block.columns[by]) + 1 if by and folds.groups else None
        found = found_terms(
            response, candidates, self.is_repeat, sample, scope, folds, selection.weights, groups
        )

        chosen = replace(spec, formula=found.formula, impute=True)
        request = replace(data.request, names=chosen.request_among(plan.types).names)
        plain = data.reopened(request).with_restarts(partial(_least_squares, chosen))
        change = _shrinkage(plain, found, sample)
        done = replace(
            self,
            candidates=f"{spell(found.response)} ~ {' + '.join(map(spell, candidates)) or '1'}",
            path=_path(found),
            shrinkage=tuple(change.tolist()),
            is_repeat=True,
        )
        solution = _moved(plain.solution, change, plain.solution.sse + float(change @ change))
        notes = *_on_columns(reasons), *_on_the_search(response, found, sample), *plain.notes
        if folds.column is None and not self.is_repeat:
            notes += tuple(_on_copies(candidates, sample, selection.response))
        return done.finished(replace(plain, solution=solution, notes=notes))


def formula_for(response: str, source: Source) -> str:
    """From a column's name, an expression, or a formula. A name wins, whatever it looks like."""
    require_text("response", "" if response is None else response, "a column's name, or a formula")
    try:
        if not response.isidentifier():
            Dataset.of(source, Request((response,)))
    except MissingColumn as absent:
        if "~" in response:
            return response
        # Otherwise it is likelier a slip for a name, and is refused as one.
        with suppress(PlainfitError):
            node = parse_expression(response)
            if "(" in response or "`" in response or {*columns_of(node)} <= {*absent.available}:
                return f"{spell(node)} ~ ."
    return f"{spell(Column(response))} ~ ."


def _refuse_other_parts(plan: Plan) -> None:
    terms = plan.terms
    if plan.has_bars or terms.offsets or not terms.intercept:
        raise PlainfitError(
            "auto takes a response and its candidates, with no bar, offset or + 0.\n"
            "Write it like price ~ . - id. Then edit model.formula, and give that to fit."
        )
    for call in learners(terms.response, *filter(None, [plan.where, plan.weights])):
        raise PlainfitError(
            f"auto cannot have {spell(call)} in its response, weights or where, since that learns "
            "from the rows.\nWrite the number in its place."
        )


def _refuse_few(rows: int, source: str) -> None:
    if rows < _FEWEST_ROWS:
        raise PlainfitError(
            f"auto needs at least {_FEWEST_ROWS} rows to search, and {source} has {rows} that can "
            "be fitted.\nGive a formula of your own to fit."
        )


def _left_out(plan: Plan, sample: Sample, scope: Scope) -> dict[str, str]:
    """A column that the user named is never left out."""
    response, named = response_of(plan.terms.response), parse(plan.spec.formula).names
    outcome = np.asarray(evaluate(response.outcome, sample.block, scope), dtype=np.float64)
    columns = {name: sample.block.columns[name] for name in plan.dot if name not in named}
    return left_out(columns, scope.types, outcome, response.name, with_places(sample.block)[1])


def _candidates(plan: Plan) -> Sequence[Node]:
    """It finds its own curves, so a function that learns stands for its columns."""
    nodes: list[Node] = []
    for node in plan.terms.variables:
        is_own = not (learners(node) or has_several_columns(node))
        nodes += [node] if is_own else map(Column, columns_of(node))
    return list(dict.fromkeys(nodes))


def _least_squares(spec: Spec, data: Dataset) -> Fit:
    plan, learnt = learn(plan_for(spec, data.table.types), data)
    gathered = gather(plan, Scope(plan.types, learnt), data)
    return solved(plan, learnt, *gathered, [], data, _DIGITS)


def _shrinkage(fit: Fit, found: Found, sample: Sample) -> Floats:
    """The search's columns are mixes of the formula's, so its penalties carry over."""
    solution = fit.solution
    if not solution.sse or solution.rank < 2:
        return np.zeros(solution.rank)
    columns, whitener = fit.design.new_rows(sample.block).matrix.to_dense(), solution.whitener
    columns *= found.roots
    gram = whitener.T @ (columns @ columns.T) @ whitener
    # A level may be missing from a sample.
    gram += np.eye(len(gram)) * 1e-12 * gram.trace()
    mixes = np.linalg.solve(gram, whitener.T @ (columns @ found.columns.T))
    # In the search, the weights have a mean of 1.
    penalties = np.diag(found.penalties * fit.sums.weight / fit.sums.rows)
    plain = np.append(0.0, effects(fit)[1:])
    change: Floats = mixes @ np.linalg.solve(mixes.T @ mixes + penalties, plain @ mixes) - plain
    return change


def _moved(solution: Solution, change: Floats, sse: float) -> Solution:
    shifted = solution.shifted + solution.whitener @ change
    estimates = solution.estimates + solution.root @ change
    return replace(solution, shifted=shifted, estimates=estimates, sse=max(sse, 0.0))


def _path(found: Found) -> Path:
    terms, widths, rmse, std_error = found.path
    return {
        "step": tuple(range(len(widths))),
        "change": ("", *(f"+ {term}" for term in terms)),
        "coefficients": tuple(widths),
        "held_out_rmse": tuple(rmse.tolist()),
        "std_error": tuple(std_error.tolist()),
        "chosen": tuple(at == len(terms) for at in range(len(widths))),
    }


def _on_columns(reasons: Mapping[str, str]) -> Iterator[Note]:
    for reason in dict.fromkeys(reasons.values()):
        names = listed([name for name, why in reasons.items() if why == reason], most=30)
        saved = "The search left out a column or more that it should not use."
        yield Note("Left out {}: {}.", names, reason, shareable=saved)


def _on_copies(candidates: Sequence[Node], sample: Sample, response: Floats) -> Iterator[Note]:
    columns = [sample.block.columns[name] for name in columns_of(*candidates)]
    if (share := copies_in(columns, response) / len(response)) > _MANY_COPIES:
        yield Note(
            "{} of the rows repeat another in the response and every candidate. A row's copy then "
            "helps to predict it, so the held-out error may be far too low. Remove the copies, or "
            "name their groups with by.",
            f"{share:.0%}",
        )


def _on_the_search(asked: Node, found: Found, sample: Sample) -> Iterator[Note]:
    if found.response != asked:
        yield Note("{} is logged, since it fits clearly better so.", columns_of(asked)[0])
    if sample.block.rows < sample.tally.used:
        rows = counted(sample.block.rows, "row")
        yield Note("The terms were found in a sample of {}, and then fitted to all.", rows)
    if found.path.terms:
        yield Note(
            "Coefficients are shrunk where the rows leave them unsure. Fitting the same formula "
            "gives the unshrunk ones."
        )
