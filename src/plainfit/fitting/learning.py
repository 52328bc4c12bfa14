"""Run the passes in which a formula's functions learn.

Each stage takes the functions whose arguments are known by then. For

    y ~ ns(fill(x, median(x)), 3) + scale(z),   where z < quantile(z, 0.99)

they are the quantile; then the median and the scale; and then the knots.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from plainfit.blocks import Block
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.design.plan import Plan
from plainfit.design.selection import rows_to_learn_from
from plainfit.fitting.scan import changed
from plainfit.formula import Call, Node, columns_of, learning
from plainfit.formula.evaluation import Learnt, Scope
from plainfit.formula.nodes import Unfiltered
from plainfit.formula.spelling import state_name
from plainfit.linalg import Floats
from plainfit.linalg.order import quantiles_from, ranks_of
from plainfit.summaries.median import OtherRows, Ranked, at_ranks

# A table with no more values to order than this is sorted whole, after one pass.
_MOST_VALUES = 1 << 22
# Of a column's sample, otherwise.
_SMALLEST, _LARGEST = 1 << 14, 1 << 16


class _Subject(NamedTuple):
    """Values whose quantiles are wanted. Every function that wants them shares one search."""

    node: Node
    low: float
    high: float


_Summaries: TypeAlias = tuple[learning.Summaries, dict[_Subject, Ranked]]


@dataclass(frozen=True)
class _Stage:
    plan: Plan
    scope: Scope
    calls: Sequence[Call]
    readers: Mapping[_Subject, Call]

    def on_rows(self, function: Callable[[Block], Any], block: Block) -> Any:
        names, is_filtered = columns_of(*self.calls), not isinstance(self.calls[0], Unfiltered)
        with np.errstate(all="ignore"):
            return function(rows_to_learn_from(self.plan, self.scope, block, names, is_filtered))

    def values(self, rows: Block, subject: _Subject) -> tuple[Floats, None]:
        _, low, high = subject
        values = learning.finite_values(self.readers[subject], rows, self.scope)
        return values if high == inf else values[(low <= values) & (values <= high)], None

    def summaries(self, others: Sequence[Call], most: int, rows: Block) -> _Summaries:
        ranked = {each: Ranked.of(self.values(rows, each)[0], most) for each in self.readers}
        return learning.summarize(others, rows, self.scope), ranked


def learnt_in_stage(plan: Plan, scope: Scope, calls: Sequence[Call], data: Dataset) -> Learnt:
    wanted = {call: each for call in calls if (each := call.transform.quantiles(call, plan.types))}
    subjects = {call: _Subject(call.arguments[0], *each[1:]) for call, each in wanted.items()}
    # A constant reads last, and so is kept: it alone must refuse undefined values.
    in_turn = sorted(wanted, key=lambda call: call.transform.is_constant)
    stage = _Stage(plan, scope, calls, {subjects[call]: call for call in in_turn})

    def run(function: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
        most_rows = base.block_rows(len(plan.types))
        return data.run(Pass(partial(stage.on_rows, function), merge, most_rows))

    room, rows = _MOST_VALUES // max(len(stage.readers), 1), data.table.rows
    most = rows if rows and rows <= room else max(_SMALLEST, min(room, _LARGEST))
    others = [call for call in calls if call not in wanted]
    summaries, ranked = run(partial(stage.summaries, others, most), _merged)
    learnt = dict(learning.finish(others, summaries))
    ranks, searches = {}, {subject: (each, set[int]()) for subject, each in ranked.items()}
    for call, subject in subjects.items():
        if not ranked[subject].count:
            raise learning.nothing_to_learn(call)
        ranks[call] = ranks_of(ranked[subject].count, wanted[call].shares)
        searches[subject][1].update(ranks[call].ravel().tolist())
    try:
        found = at_ranks(run, stage.values, searches)
    except OtherRows:
        raise changed(data.source.name) from None
    for call, subject in subjects.items():
        neighbours = np.array([[found[subject][at] for at in row] for row in ranks[call].tolist()])
        quantiles = quantiles_from(ranked[subject].count, wanted[call].shares, neighbours)
        learnt[state_name(call)] = call.transform.from_quantiles(call, quantiles, plan.types)
    return learnt


def _merged(a: _Summaries, b: _Summaries) -> _Summaries:
    return learning.merge(a[0], b[0]), {each: a[1][each].merge(b[1][each]) for each in a[1]}
