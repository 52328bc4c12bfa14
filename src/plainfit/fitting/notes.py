"""Sentences on all that a fit dropped or assumed."""

from collections.abc import Iterator

import numpy as np

from plainfit.data import label_notes
from plainfit.design.design import Design
from plainfit.design.tally import Tally
from plainfit.errors import counted, listed
from plainfit.fitting.sums import Sums
from plainfit.formula import columns_of, label
from plainfit.linalg import Floats
from plainfit.linalg.solve import Solution, Unshift

_MOST_NAMED = 12


def row_notes(design: Design, tally: Tally) -> Iterator[str]:
    plan = design.plan
    where = plan.spec.where
    yield from tally.notes
    yield from tally.reasons(where)
    if plan.where is not None and set(columns_of(plan.where)) & set(
        columns_of(plan.terms.response)
    ):
        yield f"The filter uses the response, so every answer holds only inside it: {where}."
    for at, (node, levels) in enumerate(zip(plan.factors, design.levels, strict=True)):
        name = label(node)
        if tally.left_out_levels and (lost := tally.left_out_levels[at].difference(levels)):
            # Notes are saved, so they hold nothing of a row that was left out.
            yield f"With the rows left out, {name} lost {counted(len(lost), 'level')}."
        if len(levels) == 1:
            yield f"{name} never varies: it is {levels[0]!r} in every row used."
        yield from label_notes(name, levels)
    for name in sorted({name for name, _ in tally.markers}):
        yield from label_notes(name, [level for each, level in tally.markers if each == name])


def solution_notes(
    design: Design, sums: Sums, solution: Solution, unshift: Unshift, cell_weights: Floats
) -> Iterator[str]:
    width, response = design.layout.width, design.plan.terms.response
    if solution.rank < width:
        yield from _redundancies(design, sums, solution, unshift, cell_weights)
    if sums.rows == solution.rank:
        yield (
            f"With {counted(sums.rows, 'row')} and {counted(width, 'term')}, the fit passes "
            "through every row. Nothing is left to measure error with, so there are no standard "
            "errors."
        )
    elif not solution.sse:
        constant = not solution.estimates[1:].any() and design.plan.terms.intercept
        cause = f"{label(response)} never varies, so the" if constant else "The"
        yield f"{cause} fit is exact: residuals are zero but for rounding, so nothing is tested."


def _redundancies(
    design: Design, sums: Sums, solution: Solution, unshift: Unshift, cell_weights: Floats
) -> Iterator[str]:
    names = design.layout.names
    empty, last = [], []
    others: list[str] = []
    for at, null in zip(np.flatnonzero(~solution.kept).tolist(), solution.null.T, strict=True):
        if not cell_weights[at]:
            empty.append(names[at])
        elif np.count_nonzero(solution.kept[:at]) == sums.rows:
            last.append(names[at])
        elif len(others) < _MOST_NAMED:
            others.append(_repetition(design, sums, solution, unshift, at, null))
        else:
            others.append(names[at])
    if empty:
        yield f"No rows have the levels of {listed(empty)}, so no coefficient is estimated there."
    yield from others[:_MOST_NAMED]
    if rest := others[_MOST_NAMED:]:
        yield f"Also not estimated, as they repeat earlier terms: {listed(rest)}."
    if last:
        yield f"There are too few rows to estimate {listed(last)}."


def _repetition(
    design: Design, sums: Sums, solution: Solution, unshift: Unshift, at: int, null: Floats
) -> str:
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
        return (
            f"{names[at]} is not estimated: it varies only in its last digits, as rounding would "
            "make it. If they are real, subtract a constant from it."
        )
    if not earlier:
        return f"{names[at]} is not estimated: it never varies."
    relation = "it repeats" if len(earlier) == 1 else "it repeats a combination of"
    return f"{names[at]} is not estimated: {relation} {listed(earlier)}."
