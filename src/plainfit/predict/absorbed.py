"""New rows' absorbed levels: which are known, and how uncertain their effects are."""

from typing import NamedTuple

import numpy as np

from plainfit.blocks import Block
from plainfit.design.absorbed import absorbed_values, as_it_stands, factor_name, levels_of
from plainfit.errors import listed
from plainfit.fitting.absorbed import effects_leverage, effects_null
from plainfit.fitting.fit import Fit
from plainfit.formula import label
from plainfit.formula.evaluation import is_missing
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.absorb.leverage import undetermined
from plainfit.predict.cautions import Notes

_ROUGH = (
    "The range allows for the uncertainty of the largest factor's effect, and only on average for "
    "that of the others."
)
_AS_INDEPENDENT = "The effects' own uncertainty is taken as if the rows were independent and alike."


class RowLevels(NamedTuple):
    groups: list[Indices]
    """Level 0 stands in for one that is not known."""
    unknown: Mask
    variance: Floats
    """Of each row's effects, over sigma squared."""


class AbsorbedLevels:
    def __init__(self, fit: Fit) -> None:
        assert fit.design.absorption is not None
        self._design, self._groupings = fit.design, fit.design.absorption.groupings
        self._leverage, self._null = effects_leverage(fit), effects_null(fit)
        self._is_classical = fit.errors.is_classical

    def of(self, block: Block, interval: str | None, notes: Notes) -> RowLevels:
        plan, unknown = self._design.plan, np.zeros(block.rows, dtype=bool)
        values = absorbed_values(plan, self._design.scope, block)
        gaps = dict(zip(plan.absorbed, map(is_missing, values), strict=True))
        for node, rows in gaps.items():
            # The predictors have notes of their own.
            if as_it_stands(node) not in plan.predictors:
                notes.add(rows, f"{label(as_it_stands(node))} is missing.")
        groups = levels_of(plan, self._groupings, values)
        for term, levels in zip(plan.terms.absorbed, groups, strict=True):
            unseen = (levels < 0) & ~np.any([gaps[node] for node in term], axis=0)
            words = "is not among those that the model was fitted to, so its effect is unknown."
            notes.add(unseen, f"This level of {factor_name(term)} {words}")
            unknown |= levels < 0
        groups = [np.maximum(levels, 0) for levels in groups]
        apart = undetermined(self._null, groups) & ~unknown
        names = listed(list(map(factor_name, plan.terms.absorbed)))
        notes.add(apart, f"The data cannot tell: no chain of rows links these levels of {names}.")
        unknown |= apart
        if interval is not None and self._leverage.rest:
            notes.add(~unknown, _ROUGH)
        if interval == "confidence" and not self._is_classical:
            notes.add(~unknown, _AS_INDEPENDENT)
        return RowLevels(groups, unknown, self._leverage.variance(groups))
