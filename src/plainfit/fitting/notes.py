"""Sentences on all that a fit dropped or assumed."""

from collections.abc import Iterator

import numpy as np

from plainfit.data import label_notes
from plainfit.design.absorbed import factor_name
from plainfit.design.design import Design
from plainfit.design.imputation import imputation_notes
from plainfit.design.tally import Tally
from plainfit.errors import counted, listed
from plainfit.fitting.sums import Sums
from plainfit.formula import Node, columns_of, label
from plainfit.formula.nodes import label_chain
from plainfit.formula.transforms.pooling import Lump, Pool
from plainfit.linalg import Floats
from plainfit.linalg.solve import Solution, Unshift
from plainfit.notes import Note

_MOST_NAMED = 12


def row_notes(design: Design, tally: Tally) -> Iterator[Note]:
    plan = design.plan
    where = plan.spec.where
    yield from tally.notes
    yield from map(Note, tally.reasons(where))
    yield from imputation_notes(plan, design.learnt) if plan.spec.impute else ()
    if plan.where and set(columns_of(plan.where)) & set(columns_of(plan.terms.response)):
        yield Note("The filter uses the response, so every answer holds only inside it: {}.", where)
    groups = [*map(factor_name, plan.terms.absorbed), *plan.spec.clusters]
    if groups and plan.spec.time is None and plan.spec.unit is None and plan.spec.lagged:
        yield Note(
            "With no time or unit, lags follow the order of the rows, even from one {} to another. "
            "If the rows are a panel, give both.",
            groups[0],
        )
    for at, (node, levels) in enumerate(zip(plan.factors, design.levels, strict=True)):
        name = label(node)
        if tally.left_out_levels and (lost := tally.left_out_levels[at].difference(levels)):
            # Notes are saved, so they hold nothing of a row that was left out.
            yield Note("With the rows left out, {} lost {}.", name, counted(len(lost), "level"))
        if len(levels) == 1:
            yield Note("{} never varies: it is {!r} in every row used.", name, levels[0])
        yield from map(Note, label_notes(name, {*levels} - _pooled_levels(node, design)))
    for name in sorted({name for name, _ in tally.markers}):
        markers = [level for each, level in tally.markers if each == name]
        yield from map(Note, label_notes(name, markers))


def _pooled_levels(node: Node, design: Design) -> set[str]:
    """Those that are not the user's own labels."""
    calls = (call for call in label_chain(node) if isinstance(call.transform, Lump))
    pools = (Pool.of(design.learnt[call.state_name]) for call in calls)
    return {pool.others for pool in pools if pool.has_level}


def solution_notes(
    design: Design,
    sums: Sums,
    solution: Solution,
    unshift: Unshift,
    cell_weights: Floats | None = None,
) -> Iterator[Note]:
    """Without `cell_weights`, a category's column is taken to have rows unless it is all zero."""
    width, response = design.layout.width, design.plan.terms.response
    if design.plan.with_instruments:
        return
    if solution.rank < width:
        yield from _redundancies(design, sums, solution, unshift, cell_weights)
    if sums.rows == solution.rank + design.absorbed_rank:
        terms = counted(width, "term")
        if design.absorption is not None:
            terms += f" beside {counted(design.absorbed_rank, 'effect')}"
        yield Note(
            f"With {counted(sums.rows, 'row')} and {terms}, the fit passes through every row. "
            "Nothing is left to measure error with, so there are no standard errors."
        )
    elif not solution.sse:
        constant = not solution.estimates[1:].any() and design.plan.terms.intercept
        cause = f"{label(response)} never varies, so the" if constant else "The"
        yield Note(
            "{} fit is exact: residuals are zero but for rounding, so nothing is tested.", cause
        )


def _redundancies(
    design: Design, sums: Sums, solution: Solution, unshift: Unshift, cell_weights: Floats | None
) -> Iterator[Note]:
    names, absorption = design.layout.names, design.absorption
    overall = sums.squares if absorption is None else absorption.products.diagonal()
    if cell_weights is None:
        cell_weights = overall[: len(names)] + [not each.cell for each in design.layout.columns]
    empty, absorbed, last, rest = [], [], [], []
    others: list[Note] = []
    for at, null in zip(np.flatnonzero(~solution.kept).tolist(), solution.null.T, strict=True):
        if not cell_weights[at]:
            empty.append(names[at])
        elif absorption is not None and overall[at] and not sums.squares[at]:
            absorbed.append(names[at])
        elif np.count_nonzero(solution.kept[:at]) + design.absorbed_rank == sums.rows:
            last.append(names[at])
        elif len(others) < _MOST_NAMED:
            others.append(_repetition(design, sums, solution, unshift, at, null))
        else:
            rest.append(names[at])
    if empty:
        yield Note(
            "No rows have the levels of {}, so no coefficient is estimated there.", listed(empty)
        )
    if absorbed:
        factors = listed(list(map(factor_name, design.plan.terms.absorbed)))
        verb, them = ("are", "them") if absorbed[1:] else ("is", "it")
        words = "{} {} not estimated: the effects of {} account for all that varies in {}."
        yield Note(words, listed(absorbed), verb, factors, them)
    yield from others
    if rest:
        yield Note("Also not estimated, as they repeat earlier terms: {}.", listed(rest))
    if last:
        yield Note("There are too few rows to estimate {}.", listed(last))


def _repetition(
    design: Design, sums: Sums, solution: Solution, unshift: Unshift, at: int, null: Floats
) -> Note:
    names, intercept = design.layout.names, int(design.plan.terms.intercept)
    parts = np.abs(null) * np.sqrt(sums.squares[:-1])
    parts[:intercept] = 0.0
    involved = np.where(parts > 1e-6 * parts.max(), null, 0.0)
    # A shifted power brings its lower powers with it; they count unless they cancel.
    mix = unshift.plain(np.append(involved, 0.0))[:-1]
    reach = unshift.reach(np.append(involved, 0.0))[:-1]
    repeated = (np.abs(mix) > 1e-9 * reach) & solution.kept
    earlier = [names[k] for k in np.flatnonzero(repeated).tolist() if k >= intercept]
    spread = sums.squares[at] - intercept * sums.totals[at] ** 2 / sums.weight
    if not earlier and spread > 1e-6 * sums.squares[at]:
        return Note(
            f"{names[at]} is not estimated: it varies only in its last digits, as rounding would "
            "make it. If they are real, subtract a constant from it."
        )
    if not earlier:
        return Note("{} is not estimated: it never varies.", names[at])
    relation = "it repeats" if len(earlier) == 1 else "it repeats a combination of"
    if design.absorption is not None:
        relation = f"beside the absorbed effects, {relation}"
    return Note("{} is not estimated: {} {}.", names[at], relation, listed(earlier))
