"""The model's columns once the levels are known, and where each is found in the cross products."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from plainfit.design.cells import Labels, cells_for
from plainfit.design.columns import Monomial, Span, columns_of_terms
from plainfit.design.plan import Plan
from plainfit.errors import listed
from plainfit.lazy import lazy
from plainfit.linalg import Indices, Mask
from plainfit.linalg.piece import Factors


class Layout:
    """In a Gram matrix, the model's columns are followed by the response and then the constant."""

    def __init__(self, plan: Plan, levels: Labels) -> None:
        self._plan, self._levels = plan, levels
        self.columns = columns_of_terms(plan.codings, levels)
        self.width = len(self.columns)
        self.names = _distinct([column.name for column in self.columns])
        self._span = Span(self.columns, [len(labels) for labels in levels])

        cells = cells_for(plan, levels)
        dense, sources = [], []
        # The columns of each feature other than a constant.
        self.places: dict[tuple[Factors, int], list[int]] = {}
        for at, column in enumerate(self.columns):
            feature = plan.features[column.term, column.monomial]
            factors, cell = tuple(zip(*column.cell, strict=True)) or ((), ())
            if factors:
                sources.append([cells.columns[factors, each][cell] for each in (feature, 0)])
            else:
                dense.append(at)
                sources.append([feature, 0])
            if feature:
                self.places.setdefault((factors, feature), []).append(at)
        self.places[(), cells.dense - 1] = [self.width]
        self.dense_columns: Indices = np.array(dense, dtype=np.intp)
        # Among the `Cells`: each column, and the indicator of the rows where it is not zero.
        self.sources, self.supports = np.array([*sources, [cells.dense - 1, 0], [0, 0]]).T.copy()

    def sum_for(self, monomial: Monomial, at: int) -> dict[int, int]:
        """A monomial in the cell of column `at` (or of the response), from earlier columns."""
        found = self._span.express(monomial, self.columns[at].cell if at < self.width else (), at)
        assert found is not None, "the plan shifts only where the lower terms are there"
        return found

    def listed(self, columns: Mask) -> str:
        """Their names: 'a, b and c'."""
        return listed([self.names[at] for at in columns.nonzero()[0].tolist()])

    def columns_of_term(self, term: int) -> Indices:
        """`term` counts in `plan.terms.terms`, which leaves out the intercept."""
        return np.flatnonzero(self._terms == term + self._plan.terms.intercept)

    @lazy
    def indicators(self) -> Mask:
        """The columns that hold only zeros and ones by nature; False for the response."""
        return np.array([*(not column.monomial for column in self.columns), False])

    @lazy
    def lookups(self) -> Mapping[tuple[Factors, int], Indices]:
        """For each feature of a category, each cell's column or `width`. Level -1 has none."""
        cells, lookups = cells_for(self._plan, self._levels), {}
        places = np.full(cells.width, self.width)
        places[self.sources[: self.width]] = np.arange(self.width)
        for key, columns in cells.columns.items():
            if (own := places[columns]).min(initial=self.width) < self.width:
                lookups[key] = np.pad(own, (0, 1), constant_values=self.width)
        return lookups

    @lazy
    def _terms(self) -> Indices:
        return np.array([column.term for column in self.columns], dtype=np.intp)


@lru_cache(maxsize=16)
def layout_for(plan: Plan, levels: Labels) -> Layout:
    return Layout(plan, levels)


def _distinct(names: list[str]) -> tuple[str, ...]:
    """A data column may be called `Intercept`, or `g[b]`; back-ticks keep its coefficient apart."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name = f"`{name}`"
        seen[name] = None
    return tuple(seen)
