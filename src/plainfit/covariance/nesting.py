"""Which absorbed effects lie within clusters, and what follows for those that do not.

An effect within one cluster costs no degree of freedom, and needs no correction: the cluster's sum
of residuals is all that is used. The others must be allowed for as if they were terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from plainfit.design.absorbed import as_it_stands
from plainfit.fitting.fit import Fit
from plainfit.fitting.groups import cells_with
from plainfit.fitting.scan import Scanner
from plainfit.formula import Column
from plainfit.linalg import Indices

if TYPE_CHECKING:
    from plainfit.linalg.absorb.leverage import Directions
    from plainfit.summaries.levels import Cells


@dataclass(frozen=True)
class Nesting:
    fit: Fit
    nested: Sequence[bool] = ()
    """For each absorbed factor, whether it is in any one of the cluster columns."""

    @property
    def df_residual(self) -> int:
        """n less fixest's count of the parameters."""
        if not any(self.nested):
            return self.fit.df_residual
        others = (
            size - 1 for size, inside in zip(self._sizes, self.nested, strict=True) if not inside
        )
        return max(
            self.fit.sums.rows - self.fit.solution.rank - 1 - sum(others), self.fit.df_residual
        )

    @property
    def direction_count(self) -> int:
        """No fewer than `directions` has."""
        return sum(self._sizes[factor] for factor in self._order[1])

    def directions(self) -> "Directions | None":
        """Those that the effects add to the largest nested factor's, unless all are nested."""
        if not self.direction_count:
            return None
        from plainfit.fitting.absorbed import effects_solver
        from plainfit.linalg.absorb.leverage import Directions
        from plainfit.linalg.absorb.reduced import Reduced

        reduced = Reduced(effects_solver(self.fit).tables, *self._order)
        return Directions.of(reduced, reduced.whitener())

    @property
    def _sizes(self) -> list[int]:
        absorption = self.fit.design.absorption
        return [] if absorption is None else list(map(len, absorption.groupings))

    @property
    def _order(self) -> tuple[int | None, list[int]]:
        factors = range(len(self.nested))
        first = max(
            (f for f in factors if self.nested[f]), key=self._sizes.__getitem__, default=None
        )
        return first, [] if all(self.nested) else [factor for factor in factors if factor != first]


def nesting(
    fit: Fit,
    scanner: Scanner,
    columns: Sequence[str],
    cells: "Cells | None" = None,
    fewest: int = 0,
) -> Nesting:
    """`cells` are `cells_with` those columns. A factor of under `fewest` levels is in none."""
    if (absorption := fit.design.absorption) is None:
        return Nesting(fit)
    nested = []
    for at, term in enumerate(fit.design.plan.terms.absorbed):
        if not set(map(Column, columns)).isdisjoint(map(as_it_stands, term)):
            nested.append(True)
        elif not columns or len(absorption.groupings[at]) < fewest:
            nested.append(False)
        else:
            cells = cells or cells_with(scanner, columns)
            levels, size = cells.codes[at], len(cells.keys[at])
            nested.append(any(_is_within(levels, size, c) for c in cells.codes[-len(columns) :]))
    return Nesting(fit, nested)


def _is_within(levels: Indices, size: int, clusters: Indices) -> bool:
    last = np.empty(size, dtype=clusters.dtype)
    last[levels] = clusters
    return bool((last[levels] == clusters).all())
