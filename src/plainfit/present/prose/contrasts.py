"""Differences between the fitted values of made-up cases, with their ranges.

Every sentence on a term is one of these, so it agrees with `predict` whatever the formula.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from plainfit.blocks import Block, Codes, Values
from plainfit.design.selection import atoms_of
from plainfit.design.shifts import features_of
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, result
from plainfit.formula import AsCategory, Column, Node
from plainfit.formula.evaluation import evaluate
from plainfit.integers import array_of
from plainfit.linalg import Floats
from plainfit.linalg.matrix import Coded, Matrix
from plainfit.predict.estimability import Estimability
from plainfit.predict.intervals import Intervals
from plainfit.predict.profile import profile as whole_profile
from plainfit.predict.profile import profile_for_predicting
from plainfit.present.prose.inputs import Input, Value, inputs_of

LEVEL = 0.95
# In an exact fit, a change below this share of the response's spread is a zero that was rounded.
_ROUNDING = 1e-12
# In any other, so is a change below this share of its classical standard error.
_NOISE = 1e-10

# An input that is not named is at its typical value.
Case: TypeAlias = Mapping[Input, Value]


@dataclass(frozen=True)
class Estimate:
    """On the scale of the fit. NaN stands for what the data cannot tell."""

    value: float
    low: float = np.nan
    high: float = np.nan


@result
def contrasts(fit: Fit) -> "Contrasts":
    return Contrasts(fit)


class Contrasts:
    def __init__(self, fit: Fit) -> None:
        self.fit = fit.with_data(None)
        profile = profile_for_predicting(fit)
        try:
            self.inputs = inputs_of(fit.design, profile)
        except KeyError:
            # The sums tell nothing of some column, such as x in cut(x, 5): that needs the rows.
            self.inputs = inputs_of(fit.design, whole_profile(fit))
        self.columns = self._columns_of_inputs()
        kept = fit.solution.kept
        self.redundant = tuple(
            each for each, columns in self.columns.items() if columns and not kept[columns].any()
        )
        self._hat = fit.hat
        self._intervals = Intervals(fit, profile.calibration)
        # Without its redundant inputs the model is whole, and it is that model that is explained.
        dropped = [at for each in self.redundant for at in self.columns[each]]
        self._estimability = _estimability(fit, dropped, among=False)

    def differences(self, pairs: Sequence[tuple[Case, Case]]) -> list[Estimate]:
        """For each pair, the second's fitted value less the first's."""
        before, after = zip(*pairs, strict=True)
        return self.sums([(1.0, after), (-1.0, before)])

    def fitted(self, case: Case) -> Estimate:
        return self.sums([(1.0, [case])])[0]

    def sums(self, parts: Sequence[tuple[float, Sequence[Case]]]) -> list[Estimate]:
        """Each part is a sign and a case for every sum."""
        with np.errstate(all="ignore"):
            matrix, values = self.combined(parts)
            values += matrix.times(self.fit.solution.shifted)
            if self._estimability is not None:
                values[self._estimability.undetermined(matrix)] = np.nan
            values[~np.isfinite(values)] = np.nan
            variance = self._hat.variance(matrix)
            if self.fit.supports(Ability.SUMS_OF_SQUARES):
                error = np.sqrt(variance * self.fit.residual_variance)
                values[np.abs(values) < _NOISE * error] = 0.0
            else:
                rounding = _ROUNDING * matrix.term_sizes(self.fit.solution.shifted)
                rounding += np.spacing(abs(self.fit.design.shifts.response))
                values[np.abs(values) < rounding] = 0.0
            low, high = self._intervals.textbook(LEVEL, values, matrix, variance, 0.0)
        if not self.fit.solution.sse:
            low = high = np.full(len(values), np.nan)
            sums = self.fit.sums
            values[np.abs(values) < _ROUNDING * (sums.squares[-1] / sums.weight) ** 0.5] = 0.0
        return list(map(Estimate, values.tolist(), low.tolist(), high.tolist()))

    def dragged(self, before: Case, after: Case) -> tuple[Input, ...]:
        """The redundant inputs that cannot stay put on the way from one case to the other."""
        matrix, _ = self.combined([(1.0, [after]), (-1.0, [before])])
        checks = ((e, _estimability(self.fit, self.columns[e], among=True)) for e in self.redundant)
        return tuple(each for each, check in checks if check and check.undetermined(matrix)[0])

    def combined(self, parts: Sequence[tuple[float, Sequence[Case]]]) -> tuple[Matrix, Floats]:
        """The signed sum of the cases' shifted columns, and of what is added to their fit."""
        design = self.fit.design
        dense, coded, added = [], [], []
        for sign, cases in parts:
            matrix, offset = self._rows(cases)
            dense.append(sign * matrix.dense)
            added.append(sign * offset)
            for part in matrix.coded:
                values = np.ones(len(cases)) if part.values is None else part.values
                coded.append(Coded(part.columns, sign * values))
        shift = sum(sign for sign, _ in parts) * design.shifts.response
        whole = Matrix(design.layout.width, np.sum(dense, axis=0), matrix.dense_columns, coded)
        return whole, np.sum(added, axis=0) + shift

    def offset(self, case: Case) -> float:
        with np.errstate(all="ignore"):
            return float(self._rows([case])[1][0])

    def _rows(self, cases: Sequence[Case]) -> tuple[Matrix, Floats]:
        design, plan = self.fit.design, self.fit.design.plan
        given = {each.node: _column(each, cases) for each in self.inputs}
        named = {node.name: values for node, values in given.items() if isinstance(node, Column)}
        block = Block(len(cases), named)

        def values(node: Node) -> Values:
            return given[node] if node in given else evaluate(node, block, design.scope)

        atoms = atoms_of(plan, [values(node) for node in plan.variables])
        factors = [each for each in map(values, plan.factors) if isinstance(each, Codes)]
        levels = design.level_numbers(factors)
        matrix = design.matrix(features_of(plan, design.shifts, atoms), levels, block.rows)
        offset = np.zeros(block.rows)
        for node in plan.terms.offsets:
            offset += np.asarray(values(node))
        for numbers in levels:
            offset[numbers < 0] = np.nan
        return matrix, offset

    def _columns_of_inputs(self) -> dict[Input, list[int]]:
        plan = self.fit.design.plan
        movers: dict[Node, list[Input]] = {}
        for each in self.inputs:
            for node in each.variables:
                movers.setdefault(node, []).append(each)
        found: dict[Input, list[int]] = {each: [] for each in self.inputs}
        for at, column in enumerate(self.fit.design.layout.columns):
            nodes = [plan.atoms[atom].node for atom, _ in column.monomial]
            nodes += [plan.factors[factor] for factor, _ in column.cell]
            for each in {each for node in nodes for each in movers.get(node, ())}:
                found[each].append(at)
        return found


def _column(input_: Input, cases: Sequence[Case]) -> Values:
    values = [case.get(input_, input_.typical) for case in cases]
    if isinstance(input_.node, AsCategory):
        values = [str(bool(value)) for value in values]
    elif input_.kind != "category":
        return array_of(values)
    codes = {str(value): code for code, value in enumerate(dict.fromkeys(values))}
    return Codes(np.array([codes[str(value)] for value in values]), tuple(codes))


def _estimability(fit: Fit, columns: Sequence[int], *, among: bool) -> Estimability | None:
    """Judged by the redundant columns that are among these, or by those that are not."""
    solution = fit.solution
    chosen = np.isin(np.flatnonzero(~solution.kept), columns) == among
    return Estimability.of(replace(fit, solution=replace(solution, null=solution.null[:, chosen])))
