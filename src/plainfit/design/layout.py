"""The model's columns once the levels are known, and where each is found in the moments."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from plainfit.design.columns import Monomial, Span, columns_of_terms
from plainfit.design.plan import Plan
from plainfit.errors import listed
from plainfit.lazy import lazy
from plainfit.linalg import Indices, Mask
from plainfit.linalg.cross_products import Factors, Labels, Placement


class Layout:
    """In a Gram matrix, the model's columns are followed by the response and then the constant."""

    def __init__(self, plan: Plan, levels: Labels) -> None:
        self._plan, self._levels = plan, levels
        self.columns = columns_of_terms(plan.codings, levels)
        self.width = len(self.columns)
        self.names = _distinct([column.name for column in self.columns])
        self._span = Span(self.columns, [len(labels) for labels in levels])

        members: dict[Factors, list[tuple[int, ...]]] = {factors: [] for factors in plan.recipes}
        for at, column in enumerate(self.columns):
            feature = plan.features[column.term, column.monomial]
            factors = tuple(factor for factor, _ in column.cell)
            members[factors].append((at, feature, *(level for _, level in column.cell)))
        self.dense_columns: Indices = np.array([at for at, _ in members[()]], dtype=np.intp)
        members[()] += [(self.width, len(plan.recipes[()]) + 1), (self.width + 1, 0)]

        self.placements: dict[Factors, Placement] = {}
        # The columns of each feature other than a constant.
        self.places: dict[tuple[Factors, int], list[int]] = {}
        for factors, rows in members.items():
            table = np.array(rows, dtype=np.intp).reshape(len(rows), len(factors) + 2).T
            self.placements[factors] = Placement(table[0], table[1], table[2:])
            for at, feature, *_ in rows:
                if feature:
                    self.places.setdefault((factors, feature), []).append(at)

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
        lookups = {}
        for factors, placed in list(self.placements.items())[1:]:
            shape = [len(self._levels[factor]) + 1 for factor in factors]
            for feature in np.unique(placed.features).tolist():
                mine = placed.features == feature
                lookup = lookups[factors, feature] = np.full(shape, self.width, dtype=np.intp)
                lookup[tuple(placed.levels[:, mine])] = placed.columns[mine]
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
