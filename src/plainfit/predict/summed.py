"""What a fit's sums tell of its columns, for when the rows cannot be read again.

Means and spreads are weighted, and have no known limits.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, nan

import numpy as np

from plainfit.blocks import Block
from plainfit.design.design import Design
from plainfit.design.shifts import features_of
from plainfit.fitting.fit import Fit
from plainfit.formula import Column, Node, columns_of
from plainfit.formula.kinds import check
from plainfit.linalg import Floats
from plainfit.summaries.spreads import Spread

# A variance below this share of the mean square is rounding.
_CANCELLED = 1e-14
_SIZES = np.logspace(-30, 30, 601)
_GRID = np.concatenate([-_SIZES[::-1], _SIZES])


def atom_spreads(fit: Fit) -> tuple[Spread, ...]:
    """An atom that is only in products has no sums, and gets the centre that it was shifted by."""
    design, sums = fit.design, fit.overall_sums
    plan, shifts = design.plan, design.shifts
    moments = [(mean, sd * sd) for mean, sd in zip(shifts.atoms, shifts.spreads, strict=True)]
    zeros = features_of(plan, shifts, [np.zeros(())] * len(plan.atoms))[()]
    places = design.layout.dense_columns[int(plan.terms.intercept) :].tolist()
    for at, recipe, (_, shift) in zip(places, plan.recipes[()], zeros, strict=True):
        if recipe.degree == 1:
            squares = float(sums.centred(at)[at])
            variance = squares / sums.weight if squares > _CANCELLED * sums.squares[at] else 0.0
            moments[recipe.monomial[0][0]] = shift + float(sums.totals[at]) / sums.weight, variance
    return tuple(
        _spread(sums.rows, *pair, binary=check(atom.node, plan.types) == "boolean")
        for atom, pair in zip(plan.atoms, moments, strict=True)
    )


def column_spreads(fit: Fit) -> dict[str, Spread]:
    """Of the columns that are atoms, or can be worked back from one, as x from log(x)."""
    plan = fit.design.plan
    atoms = list(zip(plan.atoms, atom_spreads(fit), strict=True))
    found = {atom.node.name: spread for atom, spread in atoms if isinstance(atom.node, Column)}
    for atom, spread in atoms:
        names = columns_of(atom.node)
        is_alone = len(names) == 1 and not atom.row and not spread.binary
        if is_alone and names[0] not in found and plan.types[names[0]].kind != "category":
            back = _column_behind(fit, atom.node, spread)
            if back.sd > 0:
                found[names[0]] = back
    for name in set(columns_of(*plan.terms.offsets)) - {
        *columns_of(*plan.variables, *plan.factors)
    }:
        # No comparison depends on an offset, so any value will do.
        found[name] = _spread(fit.sums.rows, 1.0, 1.0, binary=False)
    return found


def level_counts(fit: Fit) -> tuple[tuple[int, ...], ...]:
    """Each level's share of the weight, in rows. The levels with no column share what is left."""
    design, sums = fit.design, fit.overall_sums
    counts = [np.full(len(levels), nan) for levels in design.levels]
    for at, column in enumerate(design.layout.columns):
        if len(column.cell) == 1 and not column.monomial:
            ((factor, level),) = column.cell
            counts[factor][level] = sums.totals[at] / sums.weight * sums.rows
    for each in counts:
        each[np.isnan(each)] = (sums.rows - np.nansum(each)) / max(np.isnan(each).sum(), 1)
    return tuple(tuple(max(round(count), 1) for count in each.tolist()) for each in counts)


def values_at(node: Node, values: Sequence[float] | Floats, design: Design) -> Floats:
    """A numeric variable of one column, at these values of it. For `poly`, its first column."""
    block = Block(len(values), {columns_of(node)[0]: np.asarray(values, dtype=np.float64)})
    found: Floats = np.atleast_2d(design.numbers(node, block))[0]
    return found


def _spread(rows: int, mean: float, variance: float, binary: bool) -> Spread:
    least, most = (mean, mean) if not variance else (0.0, 1.0) if binary else (-inf, inf)
    return Spread(rows, least, most, mean, variance * rows, binary)


def _column_behind(fit: Fit, node: Node, spread: Spread) -> Spread:
    at = partial(values_at, node, design=fit.design)
    low, middle, high = (_root(at, spread.mean + step * spread.sd) for step in (-1, 0, 1))
    sd = float(np.fmin(abs(high - middle), abs(middle - low)))
    least = _GRID[np.isfinite(at(_GRID)).argmax()]
    least = -inf if least == _GRID[0] else float(least)
    return Spread(spread.count, least, inf, middle, sd * sd * spread.count, False)


def _root(function: Callable[[Floats], Floats], level: float) -> float:
    """The greatest value at which a function passes a level, or NaN."""
    values = _GRID
    for _ in range(5):
        found = function(values)
        above = np.where(np.isfinite(found), found > level, nan)
        crossings = np.flatnonzero(np.abs(np.diff(above)) == 1)
        if not len(crossings):
            return nan
        values = np.linspace(values[crossings[-1]], values[crossings[-1] + 1], 1_000)
    return float(values[0])
