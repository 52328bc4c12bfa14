"""Bind a formula to a table, learn what its functions need, and sum the cross products."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np

from plainfit.blocks import Block, Codes, rows_at, taken
from plainfit.data import base
from plainfit.data.passes.blas import blas_for
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass, pieces
from plainfit.design.cells import Labels, relabelled
from plainfit.design.imputation import without_repeated_levels
from plainfit.design.plan import Plan, plan_for
from plainfit.design.selection import Selection, refuse_too_many_levels, select
from plainfit.design.shifts import Shifts, piece_of, shifts_from
from plainfit.design.spec import Spec
from plainfit.design.tally import Tally
from plainfit.errors import listed
from plainfit.fitting.folds import Folds, rows_by_fold
from plainfit.fitting.learning import learnt_in_stage
from plainfit.formula import Call, Column, Node, calls_in, columns_of, is_call, parse
from plainfit.formula.evaluation import Learnt, Scope, is_missing
from plainfit.formula.lags import sources_of
from plainfit.formula.learning import stages
from plainfit.formula.levels import markers_in
from plainfit.linalg import Floats, Indices, kernel
from plainfit.linalg.cross_products import CrossProducts
from plainfit.notes import Note

# Text with this share of distinct values in a sample of at least so many rows is an identifier.
_IDENTIFIER_SHARE, _IDENTIFIER_ROWS = 0.9, 5


def bind(spec: Spec, data: Dataset, beside: Sequence[str] = ()) -> tuple[Plan, Dataset, list[Note]]:
    """The plan, the data with only the columns that it reads, and notes on what `.` skipped.

    The dot does not stand for the columns `beside`.
    """
    if not data.request.everything:
        return plan_for(spec, data.table.types), data, []
    skipped = {name: why for name, why in unfit_for_dot(data).items() if name not in beside}
    weights = columns_of(*filter(None, [spec.weights_among(data.table.types)]))
    roles = (*weights, *spec.roles, *beside)
    roles += (*sources_of(parse(spec.formula).response), *(lag.name for lag in spec.lagged))
    offered = tuple(name for name in data.table.types if name not in skipped and name not in roles)
    plan = plan_for(spec, data.table.types, offered)
    terms = plan.terms
    others = (*terms.offsets, *plan.instruments, *filter(None, [plan.where]))
    used = columns_of(*terms.variables, terms.response, *others)
    names = tuple(dict.fromkeys([*data.request.names, *used]))
    # A column that the formula only takes out may hold anything.
    as_labels = data.request.as_labels | (
        set(names) - {*used, *sources_of(*spec.lagged), *weights, spec.time}
    )
    request = replace(data.request, names=names, as_labels=as_labels, everything=False, in_use=None)
    narrowed = replace(
        data, request=request, table=Dataset.open(data.source, request, spec.texts).table
    )
    notes = []
    for reason in dict.fromkeys(skipped.values()):
        these = [name for name, why in skipped.items() if why == reason and name not in names]
        if these:
            saved = "The dot leaves out some columns: {1}."
            notes.append(Note("The dot leaves out {}: {}.", listed(these), reason, shareable=saved))
    dot = tuple(name for name in offered if name in names)
    return plan_for(spec, narrowed.table.types, dot), narrowed, notes


def unfit_for_dot(data: Dataset) -> dict[str, str]:
    skipped, blank = {}, []
    for name, values in data.table.sample().columns.items():
        present = int(np.count_nonzero(~is_missing(values)))
        if not present:
            blank.append(name)
        elif isinstance(values, Codes) and present >= _IDENTIFIER_ROWS:
            distinct = len(np.unique(values.codes[values.codes >= 0]))
            if distinct >= _IDENTIFIER_SHARE * present:
                skipped[name] = "text that differs in nearly every row, like an identifier"
    if blank:
        filled = data.run(Pass(partial(_filled, blank), operator.or_, base.block_rows(1)))
        skipped |= {name: "no values" for name in blank if name not in filled}
    return skipped


def _filled(names: list[str], block: Block) -> frozenset[str]:
    return frozenset(name for name in names if not is_missing(block.columns[name]).all())


def learn(plan: Plan, data: Dataset) -> tuple[Plan, Learnt]:
    """With the plan to use from then on, since a model's columns may depend on what is learnt."""
    if not plan.learners:
        return plan, {}
    learnt: Learnt = {}
    for calls in stages(plan.learners):
        learnt = {**learnt, **learnt_in_stage(plan, Scope(plan.types, learnt), calls, data)}
    learnt = without_repeated_levels(plan, learnt) if plan.spec.impute else learnt
    return plan.given(learnt), learnt


def usable_sample(plan: Plan, scope: Scope, data: Dataset) -> Selection:
    """Some rows that the fit will use, unless there are none at all."""
    block = data.table.sample()
    sample = select(plan, scope, block)
    if sample.tally.used >= min(16, block.rows or 1) or block.rows == data.table.rows:
        return sample
    for found in data.stream(partial(_sample_of_block, plan, scope)):
        if found is not None:
            return select(plan, scope, found)
    return sample


def _sample_of_block(plan: Plan, scope: Scope, block: Block) -> Block | None:
    for piece in pieces(block, base.block_rows(plan.width)):
        selection = select(plan, scope, piece)
        if selection.tally.used:
            index = np.arange(piece.rows) if selection.index is None else selection.index
            return rows_at(piece, index[:: -(-len(index) // base.SAMPLE_ROWS)])
    return None


class Gathered(NamedTuple):
    tally: Tally
    labels: Labels
    products: CrossProducts
    """Of the `Cells` of those labels."""
    by_fold: tuple["Gathered", ...] = ()
    """If folds were given. They have the same labels, and their tallies have only the counts."""


@np.errstate(all="ignore")
def gather(
    plan: Plan, scope: Scope, data: Dataset, folds: Folds | None = None
) -> tuple[Shifts, Selection, Gathered]:
    """With the sample that the shifts came from. A small table is its own sample."""
    block = data.only_block()
    if block is not None and block.rows <= base.block_rows(plan.width):
        with blas_for(block.rows * plan.width, plan.width + 1):
            shifts, sample, found = _of_block(plan, scope, folds, None, True, block)
    else:
        sample = usable_sample(plan, scope, data)
        shifts = shifts_from(plan, sample)
        # If the sample has no gaps, each block is first summed on the chance that it has none.
        function = partial(_gathered, plan, scope, folds, shifts, sample.index is None)
        found = data.run(Pass(function, partial(_merge, plan), base.block_rows(plan.width)))
    if (
        found.tally.used
        and (table := data.table.searching_for_outliers())
        and _may_hold_total(plan, shifts, sample.thinned(base.SAMPLE_ROWS), found.products.dense)
    ):
        counting = Pass(operator.attrgetter("rows"), operator.add, base.block_rows(1))
        replace(data, table=table).run(counting)
    return shifts, sample, found


def _may_hold_total(plan: Plan, shifts: Shifts, sample: Selection, dense: Floats) -> bool:
    """Whether a row could be the sum of the others, which swells the squares past the sample's."""
    if not isinstance(plan.terms.response, Column):
        return True  # a logarithm would hide it
    products = dense[:, : len(dense)]
    weight, sums, squares = products[0, 0], products[0, 1:], products.diagonal()[1:]
    features = piece_of(plan, shifts, sample).dense
    origins = np.array([shift for _, shift in features])
    spread = (np.array([values for values, _ in features], dtype=float) - origins[:, None]) ** 2
    # The sample may hold the row itself.
    swelling = squares / weight / ((spread.sum(axis=1) - spread.max(axis=1)) / spread.shape[1])
    if (is_swollen := bool((swelling > 100).any())) or sample.weights is not None:
        return is_swollen
    # A grand total that swells them less is still at least half of the whole sum.
    room = squares >= 0.9 * np.square((sums + weight * origins) / 2 - origins)
    return bool(((swelling > 1.3) & room).any())


@np.errstate(all="ignore")
def _gathered(
    plan: Plan, scope: Scope, folds: Folds | None, shifts: Shifts, hopeful: bool, block: Block
) -> Gathered:
    found = _of_block(plan, scope, folds, shifts, hopeful, block)[2]
    return found._replace(products=found.products.compact())


def _of_block(
    plan: Plan, scope: Scope, folds: Folds | None, given: Shifts | None, hopeful: bool, block: Block
) -> tuple[Shifts, Selection, Gathered]:
    selection = select(plan, scope, block, hopeful)
    if hopeful and selection.index is not None:
        return _of_block(plan, scope, folds, given, False, block)
    shifts = given or shifts_from(plan, selection)
    labels = tuple([factor.labels for factor in selection.factors])
    parts: tuple[Gathered, ...] = ()
    if folds is None:
        products = kernel.cross_products(piece_of(plan, shifts, selection))
    else:
        parts = tuple(_by_fold(plan, shifts, selection, labels, folds))
        products = reduce(operator.add, (part.products for part in parts))
    if hopeful and not products.is_finite():
        return _of_block(plan, scope, folds, given, False, block)
    return shifts, selection, Gathered(with_markers(plan, selection), labels, products, parts)


def _by_fold(
    plan: Plan, shifts: Shifts, selection: Selection, labels: Labels, folds: Folds
) -> Iterator[Gathered]:
    own = folds.of(selection.block)
    used = list(rows_by_fold(taken(own, selection.index), folds.count))
    read = np.array(list(map(len, used)))
    if selection.index is not None:
        read = np.bincount(np.delete(own, selection.block.empty), minlength=folds.count)
    parts = kernel.cross_products_of_parts(piece_of(plan, shifts, selection), used)
    for rows, index, products in zip(read.tolist(), used, parts, strict=True):
        logs = 0.0 if selection.weights is None else float(np.log(selection.weights[index]).sum())
        tally = Tally(rows, len(index), least_weight=selection.tally.least_weight, log_weights=logs)
        yield Gathered(tally, labels, products.compact())


def without_each_fold(plan: Plan, found: Gathered) -> Iterator[Gathered]:
    """The sum of the others: the total less one would lose every digit to a wild value."""
    merge, parts = partial(_merge, plan), found.by_fold
    before = [None, *accumulate(parts[:-1], merge)]
    after = [*accumulate(parts[:0:-1], merge)][::-1]
    for pair in zip_longest(before, after):
        yield reduce(merge, filter(None, pair))


def rows_used(plan: Plan, scope: Scope, block: Block) -> Indices | None:
    """None for all of them."""
    with np.errstate(all="ignore"):
        return select(plan, scope, block).index


def with_markers(plan: Plan, selection: Selection) -> Tally:
    """For the columns of labels that are not simply terms, whose levels tell of their own."""
    columns = selection.block.columns
    if not any(markers_in(each, None) for each in columns.values() if isinstance(each, Codes)):
        return selection.tally
    nodes = (plan.terms.response, *plan.predictors, *plan.absorbed)
    names = [*plan.spec.roles, *_as_they_stand(nodes)]
    reading = dict.fromkeys(names, selection.index)
    if plan.where is not None:
        # Where the condition looks for gaps too, only the markers that get through it matter.
        looks = any(call.transform.sees_gaps for call in calls_in(plan.where))
        reading |= dict.fromkeys(_as_they_stand([plan.where]), selection.index if looks else None)
    terms = [f.arguments[0] if is_call(f, "C") else f for f in plan.factors]
    markers = frozenset(
        (name, level)
        for name, index in reading.items()
        if Column(name) not in terms
        for level in markers_in(columns[name], index)
    )
    return replace(selection.tally, markers=markers)


def _as_they_stand(nodes: Sequence[Node]) -> Iterator[str]:
    """The columns that are read other than by `missing` and `fill`, which see the markers."""
    for node in nodes:
        if isinstance(node, Column):
            yield node.name
        elif isinstance(node, Call) and not node.transform.sees_gaps:
            yield from _as_they_stand(node.arguments)


@np.errstate(all="ignore")
def _merge(plan: Plan, first: Gathered, second: Gathered) -> Gathered:
    labels = joint_labels(plan, first.labels, second.labels)
    mine = relabelled(plan, first.products, first.labels, labels)
    theirs = relabelled(plan, second.products, second.labels, labels)
    by_fold = tuple(map(partial(_merge, plan), first.by_fold, second.by_fold))
    return Gathered(first.tally.merge(second.tally), labels, mine + theirs, by_fold)


def joint_labels(plan: Plan, first: Labels, second: Labels) -> Labels:
    pairs = zip(first, second, strict=True)
    labels = tuple(tuple(dict.fromkeys(mine + theirs)) for mine, theirs in pairs)
    if first != second:
        refuse_too_many_levels(plan, list(map(len, labels)))
    return labels
