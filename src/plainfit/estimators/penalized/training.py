"""Read the sums that a penalized fit needs: of all the rows, of each fold, and of all but each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from plainfit.data.passes.dataset import Dataset
from plainfit.design.design import Design
from plainfit.design.plan import Plan, plan_for
from plainfit.design.shifts import refuse_tiny_values
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted
from plainfit.estimators.chosen import Chosen
from plainfit.estimators.least_squares import levels_of
from plainfit.estimators.problem import refuse_out_of_range, sums_of
from plainfit.fitting.first_pass import Gathered, bind, gather, learn, without_each_fold
from plainfit.fitting.fit import Fit
from plainfit.fitting.folds import Folds
from plainfit.fitting.notes import row_notes
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.sums import Sums
from plainfit.formula.evaluation import Scope
from plainfit.formula.terms import refuse_response_as_predictor
from plainfit.linalg import Floats
from plainfit.linalg.penalized.gram import Gram, Root, Square
from plainfit.linalg.penalized.problem import Shift, Standardized
from plainfit.notes import Note

# Up to this many numbers, sums are kept by fold before it is known that the rows are not few.
_HOPEFUL_CELLS = 5_000_000
# Each block in hand has sums of this size: 320 MB.
MOST_FOLD_CELLS = 40_000_000

# For each fold that has rows: the sums of the others, and its own.
Splits = Callable[[], Iterator[tuple[Gram, Gram]]]


@dataclass(frozen=True)
class Training:
    design: Design
    sums: Sums
    data: Dataset
    notes: tuple[Note, ...]
    gram: Gram
    whole: Standardized
    splits: Splits

    @property
    def is_wide(self) -> bool:
        return isinstance(self.gram, Root)


def read(spec: Spec, data: Dataset, options: Chosen, is_validated: bool) -> Training:
    def bound(data: Dataset) -> Training:
        plan, data, notes = bind(spec, data, options.fold_columns)
        refuse_response_as_predictor(plan.terms)
        if column := options.folds if isinstance(options.folds, str) else options.groups_in(plan):
            data = data.with_column(column)

        def revised(data: Dataset) -> Training:
            types = {name: data.table.types[name] for name in plan.types}
            validating = options if is_validated else None
            return _read(plan_for(spec, types, plan.dot), data, notes, validating)

        return data.with_restarts(revised)

    return data.with_restarts(bound)


def standardized_again(fit: Fit) -> Standardized:
    """With more columns than rows it needs the rows, since the fit keeps few of their sums."""
    gram: Gram = Square(fit.sums.products.gram())
    if _is_wide(fit.design, fit.sums):
        gram = Root(_held(fit.scanner("A path with more coefficients than rows"), None)[:-1])
    return Standardized.of(gram, _shift(fit.design))


def _read(plan: Plan, data: Dataset, notes: list[Note], validating: Chosen | None) -> Training:
    plan, learnt = learn(plan, data)
    scope, folds = Scope(plan.types, learnt), None
    if validating is not None:
        folds, data = validating.dealt(plan, scope, data)
        if not plan.spec.where and (data.table.rows or 0) > 2 * plan.width:
            _refuse_too_large(folds, plan.width - 1)
    is_hopeful = folds is not None and folds.count * plan.width**2 <= _HOPEFUL_CELLS
    shifts, sample, found = gather(plan, scope, data, folds if is_hopeful else None)
    found.tally.refuse_if_unusable(data.source.name, plan.spec.where)
    design = Design(plan, learnt, shifts, levels_of(plan, found))
    sums = sums_of(design, found)
    refuse_out_of_range(design, sums.squares.tolist(), sums.weight)
    if not sums.squares.all():
        refuse_tiny_values(plan, shifts, sample)

    gram: Gram
    if _is_wide(design, sums):
        held = _held(Scanner(design, sums, data), folds)
        gram, splits = Root(held[:-1]), partial(_splits_of_rows, held[:-1], held[-1])
        filled = len(np.unique(held[-1]))
    else:
        if folds is not None and not is_hopeful:
            _refuse_too_large(folds, plan.width - 1)
            found = gather(plan, scope, data, folds)[2]
        gram, splits = Square(sums.products.gram()), partial(_splits_of_sums, design, found)
        filled = sum(part.tally.used > 0 for part in found.by_fold)
    if folds is not None and filled < 2:
        raise PlainfitError(
            f"The strength cannot be chosen from {counted(sums.rows, 'row')} in one fold.\n"
            "Give a strength, or more rows."
        )
    all_notes = (*notes, *row_notes(design, found.tally))
    whole = Standardized.of(gram, _shift(design))
    return Training(design, sums, data, all_notes, gram, whole, splits)


def _is_wide(design: Design, sums: Sums) -> bool:
    """If so, the rows are smaller than their Gram matrix."""
    return sums.rows < design.layout.width


def _shift(design: Design) -> Shift:
    unshift = design.unshift()
    additions = np.column_stack([unshift.undone(), np.zeros(len(unshift.rows))])
    return Shift(unshift.rows, additions, design.plan.terms.intercept)


def _refuse_too_large(folds: Folds, columns: int) -> None:
    if folds.count * columns**2 > MOST_FOLD_CELLS:
        most = MOST_FOLD_CELLS // columns**2
        fewer = f"folds={most}, " if most > 1 else ""
        raise PlainfitError(
            f"{folds.count:,} folds of {columns:,} numeric columns are too many to choose a "
            f"strength from: the limit for folds x columns² is {MOST_FOLD_CELLS:,}, unless the "
            f"columns outnumber the rows.\nGive {fewer}a strength, or fewer terms."
        )


def _splits_of_sums(design: Design, found: Gathered) -> Iterator[tuple[Gram, Gram]]:
    for own, rest in zip(found.by_fold, without_each_fold(design.plan, found), strict=True):
        if own.tally.used:
            others, held_out = (sums_of(design, each).products.gram() for each in (rest, own))
            yield Square(others), Square(held_out)


def _splits_of_rows(columns: Floats, folds: Floats) -> Iterator[tuple[Gram, Gram]]:
    for fold in np.unique(folds):
        others, own = (columns.compress(rows, axis=1) for rows in (folds != fold, folds == fold))
        yield Root(others), Root(own)


def _held(scanner: Scanner, folds: Folds | None) -> Floats:
    """The weighted columns, response and constant, and last each row's fold."""

    return np.hstack(list(scanner.in_order().stream(partial(_of_rows, folds))))


def _of_rows(folds: Folds | None, rows: FittedRows) -> Floats:
    columns = np.vstack([rows.matrix.written_out(), rows.response, np.ones((2, rows.count))])
    columns *= np.sqrt(rows.weights_or_ones)
    columns[-1] = 0 if folds is None else folds.of(rows.block)[rows.index]
    return columns
