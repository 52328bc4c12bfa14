"""One ordinary row of a model whose terms are plain columns, without the machinery for blocks.

For one row nearly all of the time goes on calls. This does the same arithmetic in few of them, and
leaves any row that would need a note to the general route.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plainfit.analysis.novelty import rarities
from plainfit.analysis.profile import Profile
from plainfit.core import Floats
from plainfit.design.shifts import centres_by_feature
from plainfit.fitting.record import Fit
from plainfit.formula import Column

_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Shortcut:
    start: Floats
    """A row of the model's columns, and a spare place for a baseline level."""
    numbers: Mapping[str, tuple[int, float, float, float]]
    """Each one's column, shift, and least and greatest value."""
    levels: Mapping[str, Mapping[str, tuple[int, float]]]
    """Each level's column and rarity."""
    weights: Floats
    """The shifted coefficients above the whitener's columns."""
    shift: float
    most_novel: float

    @classmethod
    def of(cls, fit: Fit, profile: Profile) -> "Shortcut | None":
        if not _is_plain(fit):
            return None
        design, layout, plan = fit.design, fit.design.layout, fit.design.plan
        numbers, levels, rarity = {}, {}, rarities(fit)
        centres = centres_by_feature(plan, design.shifts)[()]
        for feature, recipe in enumerate(plan.recipes[()], 1):
            ((atom, _),) = recipe.monomial
            node, spread = plan.atoms[atom].node, profile.atoms[atom]
            assert isinstance(node, Column)
            shift = design.shifts.atoms[atom] if recipe.shifted else centres[feature]
            numbers[node.name] = (layout.places[(), feature][0], shift, spread.min, spread.max)
        for factor, node in enumerate(plan.factors):
            assert isinstance(node, Column)
            places = zip(
                layout.lookups[(factor,), 0].tolist(), rarity[factor].tolist(), strict=False
            )
            levels[node.name] = dict(zip(design.levels[factor], places, strict=True))
        start = np.zeros((layout.width + 1, 1))
        start[: int(plan.terms.intercept)] = 1.0
        weights = np.vstack([fit.solution.shifted, fit.solution.whitener.T]).copy(order="C")
        return cls(start, numbers, levels, weights, design.shifts.response, profile.novelty[0])

    def project(self, new: dict[str, Any]) -> tuple[Floats, Floats] | None:
        """The fitted value, and its variance over sigma squared."""
        row, rarity = self.start.copy(), 0.0
        for name, (column, shift, least, greatest) in self.numbers.items():
            value = new.get(name)
            if not ((type(value) is float or type(value) is int) and least <= value <= greatest):
                return None
            row[column, 0] = value - shift
        for name, levels in self.levels.items():
            value = new.get(name)
            if type(value) is not str or value not in levels:
                return None
            column, own_rarity = levels[value]
            row[column, 0] = 1.0
            rarity += own_rarity
        both = self.weights @ row[:-1]
        whitened = both[1:].T
        variance = np.vecdot(whitened, whitened)
        if len(self.numbers) + len(self.levels) > 1 and variance[0] - rarity > self.most_novel:
            return None
        return both[0] + self.shift, variance


def _is_plain(fit: Fit) -> bool:
    plan, width = fit.design.plan, fit.design.layout.width
    nodes = [node for term in plan.terms.terms for node in term]
    return (
        len(nodes) == len(plan.terms.terms)
        and all(isinstance(node, Column) for node in nodes)
        and all(type_.kind in ("number", "category") for type_ in plan.types.values())
        and all(len(levels) > 1 for levels in fit.design.levels)
        and not (plan.terms.offsets or plan.where or plan.specification.weights)
        and fit.solution.rank == width <= _MOST_COLUMNS
    )
