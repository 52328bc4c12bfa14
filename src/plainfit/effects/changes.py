"""How the model's columns change with one variable, summed over the rows of a block.

A fitted value is linear in the columns, so the mean slope of the fit is the fit of the columns'
mean slopes. In `y ~ x + x^2 + z` those are (0, 1, 2 mean(x), 0). Only the columns that move are
worked out, and what is the same in every row stays one number.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, Values
from plainfit.design.design import Design
from plainfit.design.plan import Recipe
from plainfit.design.shifts import product_of, slope_of_product
from plainfit.formula import Node, columns_of
from plainfit.formula.evaluation import Evaluation, evaluate
from plainfit.formula.slopes import has_slope, slope_of
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.piece import Factors
from plainfit.predict.grid import InputVariable, Value, typical_rows

_ONE = np.ones(())


# Its categories, its place among their features, and its recipe. Their indicator has none.
_Feature: TypeAlias = tuple[Factors, int, Recipe | None]


class Dependents:
    """What is made from each variable. Searching for it would be slow in a wide model."""

    def __init__(self, design: Design) -> None:
        plan = design.plan
        self._atoms: dict[Node, list[tuple[int, int | None]]] = {}
        for at, atom in enumerate(plan.atoms):
            self._atoms.setdefault(atom.node, []).append((at, atom.row))
        self.factors = {node: at for at, node in enumerate(plan.factors)}
        centred = (recipe for recipe in plan.all_recipes if recipe.centred)
        self.centres = dict(zip(centred, design.shifts.centres, strict=True))
        self._features: dict[Node, list[_Feature]] = {}
        for factors, recipes in plan.recipes.items():
            for feature, recipe in enumerate([None, *recipes]):
                numbers = [plan.atoms[at].node for at, _ in recipe.monomial] if recipe else []
                for node in (*numbers, *(plan.factors[at] for at in factors)):
                    self._features.setdefault(node, []).append((factors, feature, recipe))

    def features(self, variable: InputVariable) -> Iterable[_Feature]:
        return dict.fromkeys(e for node in variable.variables for e in self._features.get(node, ()))

    def atoms(self, values: Mapping[Node, Any]) -> dict[int, Floats]:
        """By their places, given the values of some variables."""
        return {
            at: own if row is None else own[row]
            for node, own in values.items()
            for at, row in self._atoms.get(node, ())
        }


@dataclass(frozen=True)
class VariedRows:
    """Each array has a value for each row, or one for them all."""

    design: Design
    dependents: Dependents
    block: Block
    atoms: Sequence[NDArray[Any]]
    levels: Sequence[Indices]
    offsets: Mapping[Node, Floats]
    groups: Indices | None
    """None if there is one."""
    counts: Floats
    """The rows in each group."""
    unseen: Floats
    """Those that a setting has moved to a level that the data lacks."""

    def at(self, variable: InputVariable, value: Value) -> "VariedRows":
        """The same rows, with one variable set."""
        design = self.design
        one, given = typical_rows([variable], {variable: value})
        columns = {name: _repeated(each, self.block.rows) for name, each in one.columns.items()}
        block = Block(self.block.rows, {**self.block.columns, **columns})
        values = {
            node: given[node]
            if node in given
            else evaluate(node, block if columns_of(node)[1:] else one, design.scope)
            for node in variable.variables
        }
        atoms, levels, unseen = list(self.atoms), list(self.levels), self.unseen
        for at, own in self.dependents.atoms(values).items():
            atoms[at] = own
        for node, found in values.items():
            if isinstance(found, Codes):
                at = self.dependents.factors[node]
                levels[at] = design.level_number(at, found)
                unseen = unseen + self._by_group(np.where(levels[at] < 0, 1.0, 0.0))
        offsets = {node: np.asarray(values.get(node, own)) for node, own in self.offsets.items()}
        return replace(
            self, block=block, atoms=atoms, levels=levels, offsets=offsets, unseen=unseen
        )

    def without(self, some: Mask) -> "VariedRows":
        """They go to a spare group, after the others."""
        spare = len(self.counts)
        groups = np.where(some, spare, 0 if self.groups is None else self.groups)
        counts = np.bincount(groups, minlength=spare + 1).astype(np.float64)
        return replace(self, groups=groups, counts=counts, unseen=np.append(self.unseen, 0.0))

    def sums(self, variable: InputVariable) -> Floats:
        """For each group: the sums of the columns that it moves, then of the offsets it moves."""
        shifts, centres = self.design.shifts, self.dependents.centres

        def values(recipe: Recipe | None) -> Any:
            if recipe is None:
                return _ONE
            found: Any = product_of(recipe, self.atoms, shifts.atoms, precisely=False)
            return found - centres[recipe] if recipe.centred else found

        offsets = [own for node, own in self.offsets.items() if node in variable.variables]
        return self._summed(variable, values, offsets)

    def slopes(self, variable: InputVariable) -> Floats:
        """As `sums`, of their derivatives."""
        design, evaluation = self.design, Evaluation(self.block, self.design.scope)
        found = {
            node: slope_of(node, variable.node, evaluation)
            for node in variable.variables
            if has_slope(node, variable.node, design.plan.types)
        }
        slopes = self.dependents.atoms(found)

        def values(recipe: Recipe | None) -> Floats:
            if recipe is None:
                return 0 * _ONE
            return slope_of_product(recipe, self.atoms, design.shifts.atoms, slopes)

        return self._summed(variable, values, [found[n] for n in self.offsets if n in found])

    def _summed(
        self,
        variable: InputVariable,
        values_of: Callable[[Recipe | None], Floats],
        offsets: Sequence[Floats],
    ) -> Floats:
        layout = self.design.layout
        sums = np.zeros((len(self.counts), layout.width + 1))
        for factors, feature, recipe in self.dependents.features(variable):
            values = values_of(recipe)
            if not factors:
                columns = np.array(layout.places[(), feature])
            elif (lookup := layout.lookups.get((factors, feature))) is not None:
                columns = lookup[tuple(self.levels[factor] for factor in factors)]
            else:
                continue
            if columns.size == 1:
                sums[:, columns.item()] += self._by_group(values)
            else:
                cells = columns if self.groups is None else self.groups * sums.shape[1] + columns
                weights = np.broadcast_to(values, cells.shape)
                sums += np.bincount(cells, weights, sums.size).reshape(sums.shape)
        # Until now the last place held the rows that have no column, as a baseline has none.
        sums[:, -1] = sum(map(self._by_group, offsets))
        sums[self.unseen > 0, -1] = np.nan
        return sums

    def _by_group(self, values: Floats) -> Floats:
        if values.size == 1:
            return values.item() * self.counts
        if self.groups is None:
            return np.array([values.sum()])
        return np.bincount(self.groups, values, len(self.counts)).astype(np.float64)


def _repeated(one: Values, rows: int) -> Values:
    if isinstance(one, Codes):
        return Codes(np.broadcast_to(one.codes, rows), one.labels)
    return np.broadcast_to(one, rows)
