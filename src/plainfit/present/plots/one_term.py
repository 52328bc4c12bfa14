"""One coefficient's line: what its column adds to the others, and what centring it does."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from plainfit.fitting.fit import Fit, result
from plainfit.formula import Node, columns_of
from plainfit.linalg import Floats
from plainfit.predict.intervals import Intervals
from plainfit.predict.profile import profile
from plainfit.present.plots.sample import PlotSample
from plainfit.present.plots.slices import typical_rows


def net_of_others(fit: Fit, column: int) -> Floats:
    """Times a row, the column's residual on all the other columns."""
    root = fit.solution.root[column]
    result: Floats = fit.solution.whitener @ root / (root @ root)
    return result


def added_variable(fit: Fit, sample: PlotSample, column: int) -> tuple[Floats, Floats]:
    """The column's residuals on all the other columns, and the response's (Frisch and Waugh)."""
    own = fit.rows_in(sample.block).matrix.times(net_of_others(fit, column))
    return own, fit.solution.estimates[column] * own + sample.residual


@dataclass(frozen=True)
class Centrable:
    """A variable that has one slope, which no other term shares."""

    node: Node
    atom: int
    column: int


def centrable(fit: Fit) -> list[Centrable]:
    plan, columns = fit.design.plan, fit.design.layout.columns
    if not plan.terms.intercept:
        return []
    nodes = (*(atom.node for atom in plan.atoms), *plan.factors, *plan.terms.offsets)
    readers = Counter(name for node in nodes for name in set(columns_of(node)))
    users = Counter(atom for column in columns for atom, _ in column.monomial)
    return [
        Centrable(plan.atoms[atom].node, atom, at)
        for at, column in enumerate(columns)
        if fit.solution.kept[at] and not column.cell and len(column.monomial) == 1
        for atom, power in column.monomial
        if power == users[atom] == 1
        and plan.atoms[atom].row is None
        and all(readers[name] == 1 for name in columns_of(plan.atoms[atom].node))
    ]


def intercepts(fit: Fit, variable: Centrable, centres: Floats) -> tuple[Floats, Floats]:
    """The intercept at each centre, and how far its 95% interval reaches on each side.

    The other predictors are centred at their typical values.
    """
    design, solution = fit.design, fit.solution
    typical = design.new_rows(typical_rows(fit, {}))
    row, moved = typical.matrix.to_dense()[:, 0], centres - typical.atoms[variable.atom][0]
    heights = row @ solution.shifted + moved * solution.shifted[variable.column]
    whitened = row @ solution.whitener + np.outer(moved, solution.whitener[variable.column])
    matrix = typical.matrix.taken(np.zeros(len(centres), dtype=np.intp))
    matrix.dense[matrix.dense_columns == variable.column] += moved
    intervals = _intervals(fit)
    ends = intervals.textbook(
        0.95, np.zeros(len(centres)), matrix, np.vecdot(whitened, whitened), 0.0
    )
    return heights + design.shifts.response, ends[1]


@result
def _intervals(fit: Fit) -> Intervals:
    return Intervals(fit, profile(fit).calibration)
