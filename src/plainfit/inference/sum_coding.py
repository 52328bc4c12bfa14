"""The coefficients as they would be if every category's levels were measured from their mean.

For `y ~ x * g` with k levels, the dummy `g[b]` becomes `g[b] - 1/k`, and so `x:g[b]` loses `x / k`.
The coefficient of x is then the mean of the levels' slopes: `x + (x:g[b] + x:g[c]) / 3`. Each
term's new columns span the same space as under R's `contr.sum`, and so have the same test.
"""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np
from scipy.sparse import csr_array, eye_array

from plainfit.design.columns import Cell, Levels, ModelColumn, Monomial
from plainfit.design.design import Design
from plainfit.formula.kinds import check


def sum_coding(design: Design) -> csr_array:
    """Times the model's coefficients, the new ones."""
    layout = design.layout
    entries = [
        (row, at, sign * share)
        for at, column in enumerate(layout.columns)
        for monomial, cell, share in _taken_away(design, column)
        # A model that lacks the lower term, as `x:z + x:g` lacks x, has only its own coding.
        for row, sign in (layout.express(monomial, cell, at) or {}).items()
    ]
    rows, columns, shares = np.array(entries).reshape(-1, 3).T
    places = rows.astype(np.intp), columns.astype(np.intp)
    taken = csr_array((shares, places), shape=(layout.width, layout.width))
    # The new columns are the old times I - taken. The series for its inverse ends, since each
    # power of `taken` leads to terms of a lower degree.
    total = power = eye_array(layout.width, format="csr")
    while (power := power @ taken).nnz:
        total = total + power
    return total


def _taken_away(design: Design, column: ModelColumn) -> Iterator[tuple[Monomial, Cell, float]]:
    """The lower columns that appear when the column's centred dummies are multiplied out."""
    plan = design.plan
    factors: list[int] = []
    flags: list[int] = []
    for variable in plan.codings[column.term]:
        if isinstance(variable, Levels):
            factors += [variable.factor] * variable.first
        elif len(own := variable.monomials[0]) == 1:
            # As in R, a true/false variable is a category of two levels.
            flags += [at for at, _ in own if check(plan.atoms[at].node, plan.types) == "boolean"]
    counts = [*(len(design.levels[factor]) for factor in factors), *(2 for _ in flags)]
    for going in product((False, True), repeat=len(counts)):
        if any(going):
            no_factors = {at for at, goes in zip(factors, going, strict=False) if goes}
            no_flags = {at for at, goes in zip(flags, going[len(factors) :], strict=True) if goes}
            yield (
                tuple(pair for pair in column.monomial if pair[0] not in no_flags),
                tuple(pair for pair in column.cell if pair[0] not in no_factors),
                -prod(-1 / count for count, goes in zip(counts, going, strict=True) if goes),
            )
