"""The fast routes to a prediction: one product for a block, and few calls for one row.

For one row nearly all of the time goes on calls. The shortcut leaves any row that would need a
note to the general route.
"""

from math import isfinite
from typing import Any

import numpy as np

from plainfit.blocks import Block
from plainfit.design.selection import atoms_of
from plainfit.design.shifts import features_of
from plainfit.fitting.fit import Fit
from plainfit.formula import Column, Node, columns_of
from plainfit.integers import LONG
from plainfit.linalg import Floats
from plainfit.linalg.matrix import Matrix
from plainfit.predict.new_rows import numbers_for_gaps
from plainfit.predict.profile import Profile, predictor_columns, rarities


class Projection:
    """Each row's shifted fit, and its variance over sigma squared, from one product."""

    # Up to here, writing out a few rows' dummies costs less than the calls that avoid it.
    FEW_ROWS, FEW_COLUMNS = 16, 200

    def __init__(self, fit: Fit) -> None:
        self._hat, shifted = fit.hat, fit.solution.shifted
        self._both = np.vstack([shifted, self._hat.whitener.T]).copy(order="C").T
        self._in_full = None
        if fit.design.layout.width <= self.FEW_COLUMNS:
            self._in_full = np.vstack([shifted, fit.solution.whitener.T]).copy(order="C")

    def of(self, matrix: Matrix) -> tuple[Floats, Floats]:
        if self._in_full is not None and matrix.rows <= self.FEW_ROWS:
            return self.of_dense(matrix.to_dense() if matrix.coded else matrix.dense)
        both = matrix.times(self._both)
        return both[0], self._hat.variance(matrix, both[1:])

    def of_dense(self, columns: Floats) -> tuple[Floats, Floats]:
        assert self._in_full is not None
        both = self._in_full @ columns
        return both[0], np.vecdot(whitened := both[1:].T, whitened)


class Shortcut:
    """Puts the design's own features and levels in their columns, with Python's numbers."""

    def __init__(self, fit: Fit, profile: Profile, projection: Projection) -> None:
        self._design = design = fit.design
        plan, self._projection = design.plan, projection
        spreads = ((n, profile.numbers[n]) for n in predictor_columns(plan) if n in profile.numbers)
        self._limits = [(n, max(s.min, 1 - LONG), min(s.max, LONG - 1)) for n, s in spreads]
        gaps = ((name, numbers_for_gaps(plan.types[name])) for name, _, _ in self._limits)
        self._gaps = [(name, numbers) for name, numbers in gaps if numbers]
        self._levels = [
            (columns_of(node)[0], {level: at for at, level in enumerate(levels)})
            for node, levels in zip(plan.factors, design.levels, strict=True)
        ]
        self._rarity = [(factor, parts.tolist()) for factor, parts in rarities(fit).items()]
        self._most_novel = profile.novelty[0] if len(predictor_columns(plan)) > 1 else np.inf
        self._dense = design.layout.dense_columns[int(plan.terms.intercept) :].tolist()
        # The spare last place takes the baseline levels.
        self._start = np.zeros(design.layout.width + 1)
        self._start[: int(plan.terms.intercept)] = 1.0

    @staticmethod
    def suits(fit: Fit) -> bool:
        plan = fit.design.plan
        return (
            all(plan.types[name].kind == "number" for name in columns_of(*plan.variables))
            and all(isinstance(node, Column) for node in plan.factors)
            and not (plan.terms.offsets or plan.where or plan.spec.weights or plan.absorbed)
            and fit.solution.rank == fit.design.layout.width <= Projection.FEW_COLUMNS
        )

    def project(self, new: dict[str, Any]) -> tuple[Floats, Floats] | None:
        """The fitted value, and its variance over sigma squared."""
        for name, least, greatest in self._limits:
            value = new.get(name)
            if not ((type(value) is float or type(value) is int) and least <= value <= greatest):
                return None
        for name, numbers in self._gaps:
            if new[name] in numbers:
                return None
        levels = [places.get(new.get(name, ""), -1) for name, places in self._levels]
        if -1 in levels:
            return None
        shifted, variance = self._projection.of_dense(self._row(new, levels))
        novelty = variance.item()
        for factor, parts in self._rarity:
            novelty -= parts[levels[factor]]
        if not (isfinite(novelty) and novelty <= self._most_novel):
            return None
        return shifted + self._design.shifts.response, variance

    def _row(self, new: dict[str, Any], levels: list[int]) -> Floats:
        design, plan, row = self._design, self._design.plan, self._start.copy()
        atoms = atoms_of(plan, [self._value(node, new) for node in plan.variables])
        groups: Any = features_of(plan, design.shifts, atoms)
        for column, (value, shift) in zip(self._dense, groups[()], strict=True):
            row[column] = value - shift
        for (factors, feature), lookup in design.layout.lookups.items():
            value, shift = groups[factors][feature - 1] if feature else (1.0, 0.0)
            row[lookup[tuple([levels[factor] for factor in factors])]] = value - shift
        return row[:-1, None]

    def _value(self, node: Node, new: dict[str, Any]) -> Any:
        if isinstance(node, Column):
            return float(new[node.name])
        block = Block(1, {name: np.array([float(new[name])]) for name, _, _ in self._limits})
        return self._design.numbers(node, block)[..., 0]
