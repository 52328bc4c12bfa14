"""Whether one model lies within another, and what the larger one adds."""

from dataclasses import dataclass
from functools import partial
from math import isclose
from operator import add

import numpy as np

from plainfit.data import base
from plainfit.design.design import Design
from plainfit.design.selection import select
from plainfit.estimators.least_squares import effects
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.inference.wald import Submodels
from plainfit.linalg import Floats
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.kernel import products_of
from plainfit.linalg.matrix import Coded, Matrix
from plainfit.linalg.subspaces import complement

# Two routes to one sum agree far more closely than this.
SAME = 1e-9
# A column lies within a model that leaves no larger share of its squares.
_WITHIN = 1e-13


@dataclass(frozen=True)
class Addition:
    """What the augmented model has and the compact one lacks, in the former's whitened basis."""

    directions: Floats
    along: Floats
    """The response along them. Squared, it sums to the fall in SSE."""
    columns: tuple[int, ...]
    """The augmented model's coefficients that the compact one does not name."""


def addition_from_sums(compact: Fit, augmented: Fit) -> Addition | None:
    """If the compact model is the augmented one less some columns, on the same rows.

    Names suggest it. The proof is that the augmented model's sums give the compact one's SSE.
    """
    small, large = compact.design, augmented.design
    if not (
        compact.sums.rows == augmented.sums.rows
        and set(small.layout.names) <= set(large.layout.names)
        and set(small.plan.terms.offsets) == set(large.plan.terms.offsets)
    ):
        return None
    columns = _added_columns(compact, augmented)
    directions = Submodels(augmented).lost_without(np.isin(range(large.layout.width), columns))
    along = effects(augmented) @ directions
    implied = augmented.solution.sse + along @ along
    rounding = SAME**2 * augmented.sums.squares[-1]
    if len(along) == augmented.solution.rank - compact.solution.rank and isclose(
        implied, compact.solution.sse, rel_tol=SAME, abs_tol=rounding
    ):
        return Addition(directions, along, columns)
    return None


def addition_from_rows(compact: Fit, augmented: Fit) -> Addition | None:
    """For fits to the same rows of one dataset, however they are written. None if not nested."""
    large, scanner = augmented, augmented.scanner("compare()")
    if compact.solution.rank > large.solution.rank:
        return None
    most_rows = base.block_rows(compact.design.plan.width + large.design.plan.width)
    width = large.design.layout.width
    both = scanner.run(partial(_products, compact.design), add, most_rows)
    products = both.gram()[:width, width + 1 :]
    whitener = large.solution.whitener
    inside = whitener.T @ products[:, :-1] @ compact.solution.whitener
    offsets = whitener.T @ products[:, -1]
    # If any of the compact model's columns sticks out, so does a random mix of them.
    mix = np.random.default_rng(0).standard_normal(compact.solution.rank)
    probes = compact.solution.whitener @ mix, whitener @ (inside @ mix), whitener @ offsets
    left, whole = scanner.run(partial(_leftovers, compact.design, *probes), add)
    if (left > _WITHIN * whole).any():
        return None
    directions = complement(inside)
    along = (effects(large) - offsets) @ directions
    return Addition(directions, along, _added_columns(compact, large))


def _added_columns(compact: Fit, augmented: Fit) -> tuple[int, ...]:
    shared = set(compact.design.layout.names)
    return tuple(at for at, name in enumerate(augmented.design.layout.names) if name not in shared)


def _beside(compact: Design, rows: FittedRows) -> tuple[FittedRows, Floats, Floats]:
    """The compact model's view of the same rows, what its offset adds, and the weights."""
    other = FittedRows(compact, select(compact.plan, compact.scope, rows.block))
    offset = np.zeros(rows.count)
    for sign, selection in ((1, other.selection), (-1, rows.selection)):
        if selection.offset is not None:
            offset += sign * selection.offset
    return other, offset, np.ones(rows.count) if rows.weights is None else rows.weights


def _products(compact: Design, rows: FittedRows) -> CrossProducts:
    """Of the augmented model's columns, a spare one, the compact model's, and the offset."""
    other, offset, _ = _beside(compact, rows)
    left, right, start = rows.matrix, other.matrix, rows.matrix.width + 1
    dense = np.vstack([left.dense, right.dense, offset])
    columns = np.r_[left.dense_columns, start + right.dense_columns, start + right.width]
    coded = [*left.coded, *(Coded(start + each.columns, each.values) for each in right.coded)]
    return products_of(Matrix(start + right.width + 1, dense, columns, coded), rows.weights)


def _leftovers(
    compact: Design, mix: Floats, mix_within: Floats, offset_within: Floats, rows: FittedRows
) -> Floats:
    """For the mix and the offset: the squares that the augmented model leaves, and all of them."""
    other, offset, weights = _beside(compact, rows)
    whole = np.stack([other.matrix.times(mix), offset])
    left = whole - rows.matrix.times(np.column_stack([mix_within, offset_within]))
    result: Floats = np.stack([left, whole]) ** 2 @ weights
    return result
