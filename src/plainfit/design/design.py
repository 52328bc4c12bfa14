"""A plan with all that it learnt: the model's columns, and the way to make them from any block."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb, hypot, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, positions
from plainfit.design.cells import Labels
from plainfit.design.columns import Monomial, lower_monomials
from plainfit.design.layout import Layout, layout_for
from plainfit.design.plan import Plan, Recipe
from plainfit.design.selection import atoms_of, total
from plainfit.design.shifts import Shifts, centres_by_feature, features_of
from plainfit.formula.evaluation import Learnt, Scope, evaluate
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices
from plainfit.linalg.extended import Extended
from plainfit.linalg.matrix import Coded, Matrix
from plainfit.linalg.piece import Factors, Feature
from plainfit.linalg.solve import Unshift

# What rounding a stored value may carry, with room to spare.
DOUBLE_TOLERANCE, SINGLE_TOLERANCE = 1e-14, 1e-7


@dataclass(frozen=True)
class NewRows:
    """Every row of a block, whether or not it can be predicted."""

    matrix: Matrix
    """NaN where a number is missing. A missing or unseen level has no column."""
    offset: Floats | None
    atoms: Sequence[NDArray[Any]]
    factors: Sequence[Codes]
    levels: Sequence[Indices]
    """Each category's place in the design's levels; -1 if missing or unseen."""


@dataclass(frozen=True, eq=False)
class Design:
    plan: Plan
    learnt: Learnt
    shifts: Shifts
    levels: Labels
    """For each of the plan's factors, the levels in use, baseline first."""

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return Design, (self.plan, self.learnt, self.shifts, self.levels)

    @lazy
    def layout(self) -> Layout:
        return layout_for(self.plan, self.levels)

    @lazy
    def scope(self) -> Scope:
        return Scope(self.plan.types, self.learnt)

    def new_rows(self, block: Block) -> NewRows:
        """The predictors of rows that need have no response, and pass no `where`."""
        plan = self.plan
        atoms = atoms_of(plan, [evaluate(node, block, self.scope) for node in plan.variables])
        factors = [evaluate(node, block, self.scope) for node in plan.factors]
        categories = [each for each in factors if isinstance(each, Codes)]
        levels = self.level_numbers(categories)
        with np.errstate(all="ignore"):
            matrix = self.matrix(features_of(plan, self.shifts, atoms), levels, block.rows)
        offset = total([evaluate(node, block, self.scope) for node in plan.terms.offsets])
        return NewRows(matrix, offset, atoms, categories, levels)

    def level_numbers(self, factors: Sequence[Codes]) -> list[Indices]:
        return [
            np.append(positions(factor.labels, levels), -1).take(factor.codes)
            for factor, levels in zip(factors, self.levels, strict=True)
        ]

    def matrix(
        self, groups: Mapping[Factors, Sequence[Feature]], levels: Sequence[Indices], rows: int
    ) -> Matrix:
        layout = self.layout
        intercept = int(self.plan.terms.intercept)
        dense = np.empty((len(layout.dense_columns), rows))
        dense[:intercept] = 1.0
        for row, (values, shift) in zip(dense[intercept:], groups[()], strict=False):
            np.subtract(values, shift, out=row, dtype=np.float64)
        coded = []
        for (factors, feature), lookup in layout.lookups.items():
            columns = lookup[tuple(levels[factor] for factor in factors)]
            values, shift = groups[factors][feature - 1] if feature else (None, 0.0)
            shifted = None if values is None else np.subtract(values, shift, dtype=np.float64)
            coded.append(Coded(columns, shifted))
        return Matrix(layout.width, dense, layout.dense_columns, coded)

    def unshift(self) -> Unshift:
        layout, size = self.layout, self.layout.width + 1
        entries: dict[int, dict[int, Fraction | float]] = {}
        for (factors, feature), places in layout.places.items():
            for lower, weight in self._expansion(factors, feature):
                for at in places:
                    for row, sign in layout.sum_for(lower, at).items():
                        sums = entries.setdefault(row, {})
                        sums[at] = sums.get(at, 0) + sign * weight
        high, low = np.zeros((2, len(entries), size))
        rows = sorted(entries)
        for place, row in enumerate(rows):
            for at, value in entries[row].items():
                high[place, at] = rounded = float(value)
                if isinstance(value, Fraction):
                    low[place, at] = value - Fraction(rounded)
        return Unshift(np.array(rows, dtype=np.intp), Extended(high, low))

    def slack(self, lengths: Floats, cell_weights: Floats) -> Floats:
        """The length of the rounding that each shifted column, and the response, may carry."""
        sizes, tolerances = [0.0] * len(lengths), [DOUBLE_TOLERANCE] * len(lengths)
        for (factors, feature), places in self.layout.places.items():
            size, single = self._magnitude(factors, feature)
            for at in places:
                sizes[at] = size
                tolerances[at] = SINGLE_TOLERANCE if single else DOUBLE_TOLERANCE
        slack: Floats = (lengths + sizes * np.sqrt(cell_weights)) * tolerances
        return slack

    def rounded_lengths(self, lengths: Floats, cell_weights: Floats) -> Floats:
        """The length of each column's error from being worked out in doubles, in roundoffs."""
        rounded = lengths.copy()
        for (factors, feature), places in self.layout.places.items():
            recipe = self._recipe(factors, feature)
            steps = 1 + len(self.plan.terms.offsets) if recipe is None else recipe.degree
            if steps > 1:
                centre = abs(self._centres[factors][feature])
                rounded[places] = steps * (lengths[places] + centre * cell_weights[places] ** 0.5)
        return rounded

    @lazy
    def _centres(self) -> Mapping[Factors, list[float]]:
        centres = centres_by_feature(self.plan, self.shifts)
        centres[()].append(self.shifts.response)
        return centres

    def _recipe(self, factors: Factors, feature: int) -> Recipe | None:
        """None for the response, which comes after the dense features."""
        recipes = self.plan.recipes[factors]
        return recipes[feature - 1] if feature <= len(recipes) else None

    def _expansion(
        self, factors: Factors, feature: int
    ) -> Iterator[tuple[Monomial, Fraction | float]]:
        """The lower monomials that the shifts add to a feature, each with its exact weight."""
        if centre := self._centres[factors][feature]:
            yield (), -centre
        recipe = self._recipe(factors, feature)
        if recipe is None or not recipe.shifted:
            return
        (atom, power), *others = recipe.monomial
        if power == 1 and not others:
            yield (), -self.shifts.atoms[atom]
            return
        for lower in lower_monomials(recipe.monomial, recipe.shifted):
            left = dict(lower)
            yield (
                lower,
                prod(
                    comb(power, left.get(atom, 0))
                    * Fraction(-self.shifts.atoms[atom]) ** (power - left.get(atom, 0))
                    for atom, power in recipe.monomial
                ),
            )

    def _magnitude(self, factors: Factors, feature: int) -> tuple[float, bool]:
        """How much of a feature's size its shifts hide, and whether it comes from float32."""
        size, recipe = abs(self._centres[factors][feature]), self._recipe(factors, feature)
        if recipe is None:
            return size, self.plan.single[-1]
        shifts, spreads = self.shifts.atoms, self.shifts.spreads
        for moved in recipe.shifted:
            hidden = abs(shifts[moved])
            for atom, power in recipe.monomial:
                typical = hypot(spreads[atom], 0.0 if atom in recipe.shifted else shifts[atom])
                hidden *= prod([typical] * (power - (atom == moved)))
            size += hidden
        return size, any(self.plan.single[atom] for atom, _ in recipe.monomial)
