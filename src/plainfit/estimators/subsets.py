"""`select`: find a model of each size among a formula's terms, and keep the best of those."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import log, nan
from typing import Any

import numpy as np

from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.dataset import Dataset
from plainfit.design.design import Design
from plainfit.design.imputation import added_markers
from plainfit.design.plan import Plan, plan_for
from plainfit.design.selection import Selection
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted, listed, require_among
from plainfit.estimators.candidates import Candidates
from plainfit.estimators.chosen import ChosenTerms, Path
from plainfit.estimators.least_squares import LeastSquares, measures_of_fit, problem_of
from plainfit.estimators.problem import RowProblem
from plainfit.fitting.first_pass import (
    bind,
    gather,
    learn,
    without_each_fold,
)
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.folds import Folds, check_folds, pooled_error
from plainfit.formula import Term, parse
from plainfit.formula.evaluation import Scope
from plainfit.formula.spelling import spell_model, spell_term, term_label
from plainfit.formula.terms import refuse_response_as_predictor
from plainfit.linalg import Floats
from plainfit.linalg.subsets import best, stepwise
from plainfit.linalg.subsets.pool import Subset
from plainfit.notes import Note

_SEARCHES = {"best": "best subsets", "forward": "forward steps", "backward": "backward steps"}
_CRITERIA = {"bic": "BIC", "aic": "AIC", "cv": "cross-validation"}
# About five seconds of best subsets.
_BUDGET = 1e9
# A search that was allowed must not be refused when it is run again with a fold left out.
_AGAIN = 10
_USE_FORWARD = 'Use method="forward", or name fewer candidates.'


@dataclass(frozen=True)
class Subsets(ChosenTerms):
    name = "select"
    method = "Linear regression on chosen terms"
    family = "a fit of chosen terms"
    search: str = "best"
    criterion: str = "bic"

    def __post_init__(self) -> None:
        require_among("method", self.search, _SEARCHES)
        require_among("criterion", self.criterion, _CRITERIA)
        check_folds(self.folds, self.by)

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"method": self.search, "criterion": self.criterion, **self.fold_arguments}

    @property
    def fitted(self) -> str:
        return f"Chosen by {_SEARCHES[self.search]} and {_CRITERIA[self.criterion]}, and fitted"

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        if parse(spec.formula).absorbed or parse(spec.formula).instrumented:
            raise PlainfitError(
                "select chooses among ordinary terms, so its formula can have no bars.\n"
                "Write any effects as terms: + C(firm). For instruments, use plainfit.fit."
            )
        return data.with_restarts(partial(self._bound, spec))

    def completed(self, fit: Fit) -> "Subsets":
        """The path's error in folds takes ten more searches, so it waits until it is wanted."""
        return self if "held_out_rmse" in self.path else replace(self, path=_whole_path(fit))

    def _bound(self, spec: Spec, data: Dataset) -> Fit:
        plan, narrowed, notes = bind(spec, data, self.fold_columns)
        refuse_response_as_predictor(plan.terms)
        for name in self.fold_columns:
            # The folds may not be dealt until later, and a slip in a name should not wait.
            narrowed.with_column(name)
        return narrowed.with_restarts(
            lambda each: self._fitted(plan_for(spec, each.table.types, plan.dot), notes, each)
        )

    def _fitted(self, plan: Plan, notes: list[Note], data: Dataset) -> Fit:
        search = _Search(self, plan, data, with_folds=self.criterion == "cv")
        path = search.path()
        at = int(np.argmin(path["held_out_rmse"])) if self.criterion == "cv" else search.lowest()
        formula = spell_model(plan.terms, map(spell_term, search.terms(search.subsets[at])))
        path["chosen"] = tuple(each == at for each in range(len(search.subsets)))
        estimator = replace(self, candidates=plan.without_dot, path=path)
        fit = estimator.finished(LeastSquares().fit(replace(plan.spec, formula=formula), data))
        return replace(fit, notes=(*notes, *search.notes(at, fit.sums.rows), *fit.notes))


@shared_result
def _whole_path(fit: Fit) -> Path:
    estimator = fit.estimator
    assert isinstance(estimator, Subsets)
    fit.scanner("path()")

    def searched(data: Dataset) -> Path:
        plan, data, _ = bind(estimator.posed(fit), data)
        return _Search(estimator, plan, data, with_folds=True).path()

    return {**estimator.searched(fit).with_restarts(searched), "chosen": estimator.path["chosen"]}


class _Search:
    def __init__(self, options: Subsets, plan: Plan, data: Dataset, with_folds: bool) -> None:
        if options.search == "best" and (count := len(plan.terms.terms)) > best.MOST_TERMS:
            raise PlainfitError(
                f"There are {count:,} terms, and the limit for best subsets is {best.MOST_TERMS}.\n"
                f"{_USE_FORWARD}"
            )
        plan, learnt = learn(plan, data)
        self._options, self._plan = options, plan
        scope, folds = Scope(plan.types, learnt), None
        if with_folds:
            folds, data = options.dealt(plan, scope, data)
        shifts, sample, self._found = gather(plan, scope, data, folds)
        design, problem = problem_of(plan, learnt, shifts, sample, self._found, data)
        self._rows, self._intercept = problem.rows, int(plan.terms.intercept)
        self._all, self.subsets = self._subsets(design, problem, is_first=not options.path)
        self._errors = None if folds is None else self._held_out(folds, sample, data)

    def terms(self, subset: Subset) -> list[Term]:
        return [self._plan.terms.terms[at] for at in self._all.with_needs(subset.terms)]

    def lowest(self) -> int:
        """By AIC or BIC, which `path` cannot give for an exact fit."""
        price = self._price(self._rows)
        scores = [log(each.sse) + price * each.rank for each in self.subsets]
        return min(range(len(scores)), key=lambda at: (scores[at], len(self.subsets[at].terms)))

    def path(self) -> dict[str, tuple[Any, ...]]:
        rows, every = self._rows, self._all
        sse = np.array([each.sse * (each.sse > every.pool.least_sse) for each in self.subsets])
        ranks = np.array([each.rank for each in self.subsets])
        sizes, total = ranks + self._intercept, sse.max()
        stats = {"n": rows, "df_model": ranks, "df_residual": rows - sizes, "sse": sse}
        found = measures_of_fit(
            stats, self._plan.terms.intercept, total - sse, self._found.tally.log_weights
        )
        variance = every.sse / (rows - every.rank) if every.sse and rows > every.rank else nan
        labels = list(map(term_label, self._plan.terms.terms))
        named = ([labels[at] for at in every.with_needs(each.terms)] for each in self.subsets)
        columns = {
            "step": np.arange(len(sse)),
            "terms": np.array(list(map(" + ".join, named))),
            "coefficients": sizes,
            **{name: found[name] for name in ("r2", "adj_r2", "aic", "bic")},
            "cp": sse / variance - rows + 2 * sizes,
            **(self._errors or {}),
        }
        return {name: tuple(values.tolist()) for name, values in columns.items()}

    def notes(self, at: int, rows_fitted: int) -> Iterator[Note]:
        taken, markers = set(self.terms(self.subsets[at])), added_markers(self._plan)
        terms = [term for term in self._plan.terms.terms if term not in markers]
        others = [term_label(term) for term in terms if term not in taken]
        yield Note(
            "The search kept {} of {}{}.",
            len(taken),
            counted(len(terms), "term"),
            f", and left out {listed(others, most=12)}" if others else "",
        )
        if rows_fitted != self._rows:
            yield Note(
                "The search used the {} with a value for every candidate. The chosen terms are "
                "fitted to all {:,} that have their own.",
                counted(self._rows, "row"),
                rows_fitted,
            )
        if self._all.rank >= self._rows:
            words = "The candidates together would pass through every row, so the search stopped "
            words += f"at {counted(max(self._rows // 2, 1), 'coefficient')}, half of the rows."
            if (criterion := self._options.criterion) != "cv":
                words += f' {_CRITERIA[criterion]} then keeps too many terms: use criterion="cv".'
            yield Note(words)

    def _price(self, rows: int) -> float:
        """Of a coefficient, in log(SSE)."""
        return (log(rows) if self._options.criterion == "bic" else 2.0) / rows

    def _subsets(
        self, design: Design, problem: RowProblem, is_first: bool
    ) -> tuple[Candidates, list[Subset]]:
        """From the smallest to the largest."""
        every, rows, search = Candidates.of(design, problem), problem.rows, self._options.search
        pool, price, is_full = every.pool, self._price(rows), every.rank >= rows
        most = max((rows // 2 if is_full else every.rank) - self._intercept, 0)
        if search == "backward" and is_full and is_first:
            raise PlainfitError(
                "Backward steps start from all the candidates, and those pass through every one "
                f"of the {counted(rows, 'row')}.\n{_USE_FORWARD}"
            )
        with one_blas_thread():
            if not most:
                return every, pool.nested([])
            if search == "forward":
                return every, pool.nested(stepwise.forward(pool, price, most))
            if search == "backward":
                steps = pool.nested(stepwise.backward(pool, price))
                return every, [each for each in steps if each.rank <= most]
            try:
                return every, best.best(pool, price, most, _BUDGET * (1 if is_first else _AGAIN))
            except best.OverBudget:
                raise PlainfitError(
                    f"Best subsets among these {len(pool.needs)} terms would take too long: too "
                    f"many fit about equally well.\n{_USE_FORWARD}"
                ) from None

    def _held_out(self, folds: Folds, sample: Selection, data: Dataset) -> dict[str, Floats]:
        """Each size's error in a fold is that of the model of that size which the others find."""
        design, parts = self._all.design, self._found.by_fold
        sizes = [each.rank for each in self.subsets]
        squares, weights = np.zeros((len(sizes), folds.count)), np.zeros(folds.count)
        rests = without_each_fold(self._plan, self._found)
        for fold, (part, rest) in enumerate(zip(parts, rests, strict=True)):
            if part.tally.used and rest.tally.used:
                problem = RowProblem(design, rest, sample, folds.without(data, fold))
                every, subsets = self._subsets(design, problem, is_first=False)
                same = np.searchsorted([each.rank for each in subsets], sizes, "right") - 1
                squares[:, fold] = every.squared_errors(subsets, part)[same]
                weights[fold] = part.products.dense[0, 0]
        if not weights.any():
            raise PlainfitError(
                "All the rows used are in one fold, so there is nothing to hold out.\n"
                "Give more rows, or other folds."
            )
        rmse, std_error = pooled_error(squares, weights)
        return {"held_out_rmse": rmse, "std_error": std_error}
