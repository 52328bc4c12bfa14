"""What the checks need of absorbed effects: their part in extra columns, and in leverage."""

from dataclasses import dataclass, replace

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat
from plainfit.fitting.rows import FittedRows
from plainfit.linalg import Floats
from plainfit.summaries.levels import LevelSums


@dataclass(frozen=True)
class ByLevel:
    """Some weighted columns' sums in each level of each absorbed factor, if there are any."""

    factors: tuple[LevelSums, ...] = ()

    @classmethod
    def of(cls, rows: FittedRows, weighted: Floats) -> "ByLevel":
        if (absorption := rows.design.absorption) is None:
            return cls()
        pairs = zip(map(len, absorption.groupings), rows.selection.groups, strict=True)
        return cls(tuple(LevelSums.of(*pair, weighted) for pair in pairs))

    def merge(self, later: "ByLevel") -> "ByLevel":
        return ByLevel(tuple(map(LevelSums.merge, self.factors, later.factors)))

    def explained(self, fit: Fit, squares: Floats) -> Floats:
        """What the effects take from the cross products of columns that have these squares."""
        from plainfit.fitting.absorbed import effects_solver

        totals = [each.total() for each in self.factors]
        return effects_solver(fit).solve(totals, np.sqrt(squares)).explained


def lower_bound_hat(fit: Fit) -> Hat:
    """Where leverage is not exact it is never too high, so no residual is scaled up too far."""
    hat = fit.hat
    return hat if hat.effects is None else replace(hat, effects=replace(hat.effects, rest=0.0))


def standardized(values: Floats, rows: FittedRows) -> Floats:
    """Residuals over the root of 1 - leverage: a level of two rows halves the variance of each.

    Where leverage is 1 there is nothing to restore, and they are 0.
    """
    return values / np.sqrt(np.where(rows.leverage == 1, np.inf, 1 - rows.leverage))
