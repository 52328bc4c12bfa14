"""Choose what to take from each column before it is summed, and build the shifted features.

A shift need only be near the mean, so one sample fixes it for the whole table, and the sums of
blocks simply add. If the sample misleads, the digits show it and the solve reads again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import frexp, ldexp, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.design.cells import cells_for
from plainfit.design.plan import Plan, Recipe
from plainfit.design.selection import Selection
from plainfit.errors import PlainfitError
from plainfit.formula import label
from plainfit.linalg import Floats
from plainfit.linalg.extended import Extended
from plainfit.linalg.piece import Factors, Feature, Piece

# Squares of values beyond these, and their rounding errors, do not fit in a double.
LARGEST, SMALLEST = 1e130, 1e-120


@dataclass(frozen=True)
class Shifts:
    atoms: tuple[float, ...]
    spreads: tuple[float, ...]
    """The atoms' standard deviations in the sample, roughly."""
    response: float
    centres: tuple[float, ...]
    """For the centred recipes, in the plan's order."""


def shifts_from(plan: Plan, sample: Selection) -> Shifts:
    sample, atoms = sample.few, len(sample.atoms)
    values = sample.in_order
    if centred := [recipe for recipe in plan.all_recipes if recipe.centred]:
        products = [product_of(recipe, sample.atoms, (), precisely=False) for recipe in centred]
        values = np.vstack([values, np.sort(np.array(products))])
    if not values.size:
        values = np.zeros((len(values), 1))
    rows, shifts, spreads = values.shape[1], [], []
    for least, low, high, most in values.take([0, rows // 4, ~(rows // 4), -1], axis=1).tolist():
        # Between the quartiles, so that one placeholder cannot carry it far from the rest.
        shifts.append(_short(low / 2 + high / 2, high - low))
        spreads.append((high - low) * 0.75 or (most - least) / 4)
    response, centres = shifts[atoms] if plan.spans_constant else 0.0, shifts[atoms + 1 :]
    return Shifts(tuple(shifts[:atoms]), tuple(spreads[:atoms]), response, tuple(centres))


def _short(centre: float, spread: float) -> float:
    """With few digits, so that whole numbers stay short, and add with no rounding."""
    if not SMALLEST < spread < LARGEST:
        return centre
    step = frexp(spread)[1] - 4
    return ldexp(round(ldexp(centre, -step)), step)


def piece_of(plan: Plan, shifts: Shifts, selection: Selection, precisely: bool = False) -> Piece:
    """In the `Cells` of the block's own labels."""
    groups = features_of(plan, shifts, selection.atoms, precisely)
    response: Any = selection.response
    if selection.offset is not None:
        response = (Extended.of(response) if precisely else response) - selection.offset
    dense, rows = [*groups[()], (response, shifts.response)], selection.tally.used
    if not (factors := selection.factors):
        return Piece(rows, dense, selection.weights, len(dense) + 1)
    cells = cells_for(plan, tuple(factor.labels for factor in factors))
    codes, counts = [each.codes for each in factors], [len(each.labels) for each in factors]
    return Piece(rows, dense, selection.weights, cells.width, cells.parts(groups), codes, counts)


def features_of(
    plan: Plan, shifts: Shifts, atoms: Sequence[NDArray[Any]], precisely: bool = False
) -> dict[Factors, list[Feature]]:
    centres = iter(shifts.centres)
    groups: dict[Factors, list[Feature]] = {}
    for factors, recipes in plan.recipes.items():
        features = groups[factors] = []
        for recipe in recipes:
            atom, power = recipe.monomial[0]
            if recipe.shifted and power == 1 and len(recipe.monomial) == 1:
                features.append((atoms[atom], shifts.atoms[atom]))
            else:
                values = product_of(recipe, atoms, shifts.atoms, precisely)
                features.append((values, next(centres) if recipe.centred else 0.0))
    return groups


def product_of(
    recipe: Recipe, atoms: Sequence[NDArray[Any]], shifts: Sequence[float], precisely: bool
) -> Floats | Extended:
    result: Any = None
    for atom, power in recipe.monomial:
        base: Any = Extended.of(atoms[atom]) if precisely else np.asarray(atoms[atom], np.float64)
        if atom in recipe.shifted:
            base = base - shifts[atom]
        for _ in range(power):
            result = base if result is None else result * base
    return result  # type: ignore[no-any-return]


def slope_of_product(
    recipe: Recipe,
    atoms: Sequence[NDArray[Any]],
    shifts: Sequence[float],
    slopes: Mapping[int, Floats],
) -> Floats:
    """By the product rule, from the slopes of the atoms that have any."""
    total: Any = 0.0
    for atom, power in recipe.monomial:
        if atom in slopes:
            rest = tuple((other, each - (other == atom)) for other, each in recipe.monomial)
            others: Any = product_of(replace(recipe, monomial=rest), atoms, shifts, False)
            total = total + power * slopes[atom] * (1.0 if others is None else others)
    return np.asarray(total)


def out_of_range(name: str, size: str) -> PlainfitError:
    return PlainfitError(
        f"The values of {name} are too {size} to square: sizes from {SMALLEST:g} to {LARGEST:g} "
        f"can be fitted.\nChange the units, or check the column for placeholders."
    )


def refuse_tiny_values(plan: Plan, shifts: Shifts, sample: Selection) -> None:
    """Squares that underflow would make a column look constant."""
    weight = 1.0 if sample.weights is None else float(sample.weights.max()) ** 0.5
    response = [(plan.terms.response, sample.response, shifts.response, 1)]
    features = (
        [
            (plan.atoms[a].node, sample.atoms[a], shifts.atoms[a] * (a in recipe.shifted), power)
            for a, power in recipe.monomial
        ]
        for recipe in plan.all_recipes
    )
    for parts in (response, *features):
        sizes = [np.abs(np.subtract(x, by, dtype=np.float64)).max() for _, x, by, _ in parts]
        if all(sizes):
            powers = (power * log10(size) for size, (*_, power) in zip(sizes, parts, strict=True))
            if sum(powers) + log10(weight) < log10(SMALLEST):
                raise out_of_range(label(parts[0][0]), "small")
