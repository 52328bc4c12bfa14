"""The first pass of a fit with absorbed effects: its rows, their levels, and how those meet."""

from functools import partial
from typing import NamedTuple

import numpy as np

from plainfit.blocks import Block, Codes, Values, taken
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.data.passes.threads import thread_count
from plainfit.design.absorbed import MOST_EFFECTS, AbsorbedScope, absorbed_values, factor_name
from plainfit.design.cells import Labels
from plainfit.design.design import Design
from plainfit.design.plan import Plan
from plainfit.design.selection import Selection, select
from plainfit.design.shifts import shifts_from
from plainfit.design.tally import Tally
from plainfit.errors import PlainfitError, counted, listed
from plainfit.fitting.first_pass import joint_labels, learn, usable_sample, with_markers
from plainfit.fitting.notes import row_notes
from plainfit.formula import Node, error_at, is_call, spell
from plainfit.formula.evaluation import Scope
from plainfit.formula.kinds import check
from plainfit.formula.levels import order_levels
from plainfit.linalg import Indices
from plainfit.linalg.absorb.solver import Solver
from plainfit.linalg.absorb.tables import LevelTables, beside_singletons, level_totals
from plainfit.notes import Note
from plainfit.summaries.levels import CellCounts, Grouping


class Survey(NamedTuple):
    design: Design
    """With nothing absorbed yet."""
    groupings: tuple[Grouping, ...]
    solver: Solver
    tally: Tally
    """Of the rows with the singletons."""
    rows: int
    """Without them."""
    sample: Selection
    notes: list[Note]


class _Found(NamedTuple):
    tally: Tally
    labels: Labels
    cells: CellCounts


def surveyed(plan: Plan, data: Dataset) -> Survey:
    """As in fixest, a formula's functions learn before the singletons go."""
    plan, learnt = learn(plan, data)
    scope = Scope(plan.types, learnt)
    sample = usable_sample(plan, scope, data)
    tally, labels, counts = _run(plan, scope, data)
    tally.refuse_if_unusable(data.source.name, plan.spec.where)
    cells = counts.joined()
    del counts
    indexes, groupings, codes = cells.indexes, list[Grouping](), list[Indices]()
    for term in plan.terms.absorbed:
        own = [plan.absorbed.index(node) for node in term]
        grouping, levels = Grouping.of([indexes[at] for at in own], [cells.codes[at] for at in own])
        groupings.append(grouping)
        codes.append(levels)
    cells, rows = cells._replace(codes=codes), tally.used
    margins = level_totals(codes, map(len, groupings), cells.rows)
    if (stay := beside_singletons(codes, margins)) is not None:
        cells, rows = cells.taken(stay), rows - int(np.count_nonzero(~stay))
    names = listed(list(map(factor_name, plan.terms.absorbed)), "or")
    if not rows:
        raise PlainfitError(
            f"No rows of {data.source.name} are left to fit: each is alone in its level of "
            f"{names}, or is once the others like it have gone.\n"
            "Absorb only columns whose values repeat."
        )
    codes = list(cells.codes)
    for at, filled in enumerate(each > 0 for each in margins):
        groupings[at], margins[at] = groupings[at].only(filled), margins[at][filled]
        if not filled.all():
            codes[at] = (filled.cumsum(dtype=codes[at].dtype) - 1).take(codes[at])
    used = tuple(groupings)
    if cells.weights is not None:
        margins = level_totals(codes, map(len, used), cells.weights)
    if rows < tally.used and plan.factors:
        labels = _run(plan, AbsorbedScope(plan.types, scope.learnt, used), data).labels
    ordered = tuple(
        order_levels(*pair, plan.types) for pair in zip(plan.factors, labels, strict=True)
    )
    design = Design(plan, scope.learnt, shifts_from(plan, sample), ordered)
    _refuse_too_many(sum(map(len, used)), design.layout.width + 1)
    notes = list(row_notes(design, tally))
    if rows < tally.used:
        words = "Left out {} (singletons): each was alone in its level of {}, so its own effect "
        notes.append(
            Note(words + "would fit it exactly.", counted(tally.used - rows, "row"), names)
        )
    solver = Solver(LevelTables.of(codes, margins, cells.total_weights), thread_count())
    return Survey(design, used, solver, tally, rows, sample, notes)


def _run(plan: Plan, scope: Scope, data: Dataset) -> _Found:
    most_rows = base.block_rows(plan.width + len(plan.absorbed))
    found: _Found = data.run(
        Pass(partial(_of_block, plan, scope), partial(_merge, plan), most_rows)
    )
    return found


@np.errstate(all="ignore")
def _of_block(plan: Plan, scope: Scope, block: Block) -> _Found:
    selection = select(plan, scope, block)
    values = [taken(each, selection.index) for each in absorbed_values(plan, scope, block)]
    for node, own in zip(plan.absorbed, values, strict=True):
        _refuse_fractions(plan, node, own)
    labels = tuple(map(_labels_in_use, selection.factors))
    return _Found(with_markers(plan, selection), labels, CellCounts.of(values, selection.weights))


def _labels_in_use(category: Codes) -> tuple[str, ...]:
    return tuple(category.labels[at] for at in np.flatnonzero(np.bincount(category.codes)).tolist())


def _merge(plan: Plan, a: _Found, b: _Found) -> _Found:
    labels = joint_labels(plan, a.labels, b.labels)
    return _Found(a.tally.merge(b.tally), labels, a.cells.merge(b.cells))


def _refuse_fractions(plan: Plan, node: Node, values: Values) -> None:
    """A measurement after the bar is most likely an instrument, written as ivreg takes it."""
    if isinstance(values, Codes) or values.dtype.kind != "f" or is_call(node, "C"):
        return
    if check(node, plan.types) == "number" and (fractional := values != np.rint(values)).any():
        raise error_at(
            node.place,
            f"{spell(node)} is to be absorbed, but holds fractions such as "
            f"{values[fractional.argmax()]:g}.",
            f"If it is an instrument for x, write y ~ w | x ~ {spell(node)}. If each of its values "
            f"is a group, write C({spell(node)}).",
        )


def _refuse_too_many(levels: int, columns: int) -> None:
    if levels * columns > MOST_EFFECTS:
        raise PlainfitError(
            f"The model has {levels:,} absorbed levels and {columns:,} columns, and the limit for "
            f"the two multiplied is {MOST_EFFECTS:,}.\nAbsorb any category that is among the terms."
        )
