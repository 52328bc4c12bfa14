"""The model's columns once the levels are known, and where each is found in the cross products."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import count

import numpy as np

from plainfit.design.cells import Labels, cells_for
from plainfit.design.columns import Cell, ColumnSpace, Monomial, columns_of_terms, lower_monomials
from plainfit.design.plan import Plan, Recipe
from plainfit.errors import listed
from plainfit.lazy import lazy
from plainfit.linalg import Indices, Mask
from plainfit.linalg.piece import Factors

# What rounding a stored value may carry, with room to spare.
DOUBLE_TOLERANCE, SINGLE_TOLERANCE = 1e-14, 1e-7


class Layout:
    """In a Gram matrix, the model's columns are followed by the response and then the constant."""

    def __init__(self, plan: Plan, levels: Labels) -> None:
        self._plan, self._levels = plan, levels
        self.columns = columns_of_terms(plan.codings, levels)
        self.width = len(self.columns)
        self.names = distinct([column.name for column in self.columns])
        self._span = ColumnSpace(self.columns, list(map(len, levels)), bool(plan.terms.absorbed))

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

    def express(self, monomial: Monomial, cell: Cell, before: int) -> dict[int, int] | None:
        """A monomial in a cell as a sum of earlier columns; None if they will not do."""
        return self._span.express(monomial, cell, before)

    def sum_for(self, monomial: Monomial, at: int) -> dict[int, int]:
        """A monomial in the cell of column `at` (or of the response), from earlier columns."""
        found = self.express(monomial, self.columns[at].cell if at < self.width else (), at)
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
    def shifting(self) -> "Shifting":
        return Shifting(self._plan, self)

    @lazy
    def _terms(self) -> Indices:
        return np.array([column.term for column in self.columns], dtype=np.intp)


class Shifting:
    """How each column and the response is shifted, whatever the shifts come to.

    Most have one number taken from them, which stands for a multiple of their cell's constant.
    """

    def __init__(self, plan: Plan, layout: Layout) -> None:
        self.numbers = np.zeros(layout.width + 1, dtype=np.intp)
        """Each one's place in: zero, the response's shift, the atoms', and then the centres."""
        single = np.zeros(layout.width + 1, dtype=bool)
        self.expanded: list[tuple[Recipe, list[int]]] = []
        """The others: products of shifted atoms, with their columns."""
        self.numbers[-1], single[-1] = plan.spans_constant, plan.single[-1]
        centres = count(2 + len(plan.atoms))
        for factors, recipes in plan.recipes.items():
            for feature, recipe in enumerate(recipes, 1):
                places = layout.places.get((factors, feature), [])
                single[places] = any(plan.single[atom] for atom, _ in recipe.monomial)
                if recipe.centred:
                    self.numbers[places] = next(centres)
                elif recipe.shifted and recipe.degree == 1:
                    self.numbers[places] = 2 + recipe.monomial[0][0]
                elif recipe.shifted:
                    self.expanded.append((recipe, places))
        self.tolerances = np.where(single, SINGLE_TOLERANCE, DOUBLE_TOLERANCE)
        """What rounding each one's stored values may carry."""
        entries = [
            (row, at, sign)
            for at in np.flatnonzero(self.numbers).tolist()
            for row, sign in layout.sum_for((), at).items()
        ]
        rows, columns, signs = np.array(entries, dtype=np.intp).reshape(-1, 3).T
        lower = (
            row
            for recipe, places in self.expanded
            for monomial in lower_monomials(recipe.monomial, recipe.shifted)
            for at in places
            for row in layout.sum_for(monomial, at)
        )
        self.rows = np.unique(np.array([*rows, *lower], dtype=np.intp))
        """The columns whose coefficients the shifts change."""
        self.signs = np.zeros((len(self.rows), layout.width + 1), dtype=np.float32)
        """Times each column's number, what it adds to each of those."""
        self.signs[self.rows.searchsorted(rows), columns] = -signs


layout_for = lru_cache(maxsize=16)(Layout)


def distinct(names: list[str]) -> tuple[str, ...]:
    """A data column may be called `Intercept`, or `g[b]`; back-ticks keep its coefficient apart."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name = f"`{name}`"
        seen[name] = None
    return tuple(seen)
