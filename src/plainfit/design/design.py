"""A plan with all that it learnt: the model's columns, and the way to make them from any block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb, hypot, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, Values
from plainfit.design.absorbed import AbsorbedScope, Absorption, factor_name
from plainfit.design.cells import Labels
from plainfit.design.columns import Monomial
from plainfit.design.layout import Layout, layout_for
from plainfit.design.plan import Plan, Recipe
from plainfit.design.response import Response, response_of
from plainfit.design.selection import atoms_of, total
from plainfit.design.shifts import Shifts, features_of
from plainfit.formula import Node
from plainfit.formula.evaluation import Learnt, Scope, evaluate
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices
from plainfit.linalg.extended import Extended
from plainfit.linalg.matrix import Coded, Matrix
from plainfit.linalg.piece import Factors, Feature
from plainfit.linalg.solve import Unshift


@dataclass(frozen=True)
class NewRows:
    """Every row of a block, whether or not it can be predicted."""

    matrix: Matrix
    """NaN where a number is missing. A missing or unseen level has no column."""
    offset: Floats | None
    """With the response's own absorbed effects."""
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
    absorption: Absorption | None = None

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return Design, (self.plan, self.learnt, self.shifts, self.levels, self.absorption)

    @lazy
    def layout(self) -> Layout:
        return layout_for(self.plan, self.levels)

    @lazy
    def scope(self) -> Scope:
        if self.absorption is not None:
            return AbsorbedScope(self.plan.types, self.learnt, self.absorption.groupings)
        return Scope(self.plan.types, self.learnt)

    @property
    def block_width(self) -> int:
        """How many arrays of a block's length its columns take. Within columns are all dense."""
        return self.layout.width + 1 if self.plan.has_bars else self.plan.width

    @property
    def absorbed_rank(self) -> int:
        return 0 if self.absorption is None else self.absorption.rank

    @property
    def absorbed_levels(self) -> dict[str, int]:
        """Each absorbed factor's name, with its count of levels."""
        groupings = () if self.absorption is None else self.absorption.groupings
        pairs = zip(self.plan.terms.absorbed, groupings, strict=True)
        return {factor_name(term): len(grouping) for term, grouping in pairs}

    @lazy
    def response(self) -> Response:
        return response_of(self.plan.terms.response)

    def new_rows(
        self,
        block: Block,
        given: Mapping[Node, Values] | None = None,
        groups: Sequence[Indices] = (),
    ) -> NewRows:
        """Rows that need have no response, and pass no `where`. Some variables may be `given`.

        They have the absorbed effects of their `groups`, or else the mean effect.
        """

        def values(node: Node) -> Values:
            return given[node] if given and node in given else evaluate(node, block, self.scope)

        plan = self.plan
        atoms = atoms_of(plan, list(map(values, plan.variables)))
        categories = [each for each in map(values, plan.factors) if isinstance(each, Codes)]
        levels = self.level_numbers(categories)
        with np.errstate(all="ignore"):
            matrix = self.matrix(features_of(plan, self.shifts, atoms), levels, block.rows)
        offset = total(list(map(values, plan.terms.offsets)))
        if self.absorption is not None:
            columns = np.vstack([matrix.written_out(), np.zeros(block.rows)])
            if groups:
                self.absorption.take_from(columns, groups)
            else:
                columns -= self.absorption.means[:, None]
            matrix, offset = (
                Matrix.of(columns[:-1]),
                (0.0 if offset is None else offset) - columns[-1],
            )
        return NewRows(matrix, offset, atoms, categories, levels)

    def numbers(self, node: Node, block: Block) -> Floats:
        return np.asarray(evaluate(node, block, self.scope), dtype=np.float64)

    def level_numbers(self, factors: Sequence[Codes]) -> list[Indices]:
        return [self.level_number(*each) for each in enumerate(factors)]

    def level_number(self, factor: int, values: Codes) -> Indices:
        return values.among(self.levels[factor])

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

    @lazy
    def column_shifts(self) -> Floats:
        """What is taken from each column as a whole, and from the response."""
        shifts = self.shifts
        numbers = np.array([0.0, shifts.response, *shifts.atoms, *shifts.centres])
        return numbers.take(self.layout.shifting.numbers)

    def unshift(self) -> Unshift:
        layout, shifting = self.layout, self.layout.shifting
        high, low = shifting.signs * self.column_shifts, np.zeros(shifting.signs.shape)
        entries: dict[tuple[int, int], Fraction | int] = {}
        for recipe, places in shifting.expanded:
            for lower, weight in _expansion(recipe, self.shifts.atoms):
                for at in places:
                    for row, sign in layout.sum_for(lower, at).items():
                        entries[row, at] = entries.get((row, at), 0) + sign * weight
        for (row, at), value in entries.items():
            place = shifting.rows.searchsorted(row), at
            high[place], low[place] = float(value), value - Fraction(float(value))
        return Unshift(shifting.rows, Extended(high, low))

    def slack(self, lengths: Floats, cell_weights: Floats) -> Floats:
        """The length of the rounding that each shifted column, and the response, may carry."""
        shifting, hidden = self.layout.shifting, np.abs(self.column_shifts)
        for recipe, places in shifting.expanded:
            hidden[places] = self._hidden_size(recipe)
        slack: Floats = lengths + hidden * np.sqrt(cell_weights)
        slack *= shifting.tolerances
        return slack

    def rounded_lengths(self, lengths: Floats, cell_weights: Floats) -> Floats:
        """The length of each column's error from being worked out in doubles, in roundoffs."""
        degrees = [sum(power for _, power in column.monomial) for column in self.layout.columns]
        steps = np.array([*degrees, 1 + len(self.plan.terms.offsets)])
        unshifted = lengths + np.abs(self.column_shifts) * np.sqrt(cell_weights)
        return np.where(steps > 1, steps * unshifted, lengths)

    def _hidden_size(self, recipe: Recipe) -> float:
        """How much of a product's size its atoms' shifts hide."""
        size, shifts, spreads = 0.0, self.shifts.atoms, self.shifts.spreads
        for moved in recipe.shifted:
            hidden = abs(shifts[moved])
            for atom, power in recipe.monomial:
                typical = hypot(spreads[atom], 0.0 if atom in recipe.shifted else shifts[atom])
                hidden *= prod([typical] * (power - (atom == moved)))
            size += hidden
        return size


def _expansion(recipe: Recipe, shifts: Sequence[float]) -> list[tuple[Monomial, Fraction | int]]:
    """The lower monomials that the shifts add to a product, each with its exact weight."""
    terms: list[tuple[Monomial, Fraction | int]] = [((), 1)]
    for atom, power in recipe.monomial:
        lost = range(1, power + 1) if atom in recipe.shifted else ()
        binomial = [(power - k, comb(power, k) * Fraction(-shifts[atom]) ** k) for k in lost]
        terms = [((*monomial, (atom, power)), weight) for monomial, weight in terms] + [
            ((*monomial, (atom, left)) if left else monomial, weight * factor)
            for monomial, weight in terms
            for left, factor in binomial
        ]
    return terms[1:]
