"""Why a case's prediction differs from a typical row's: a contribution for each variable.

Say `y = a * b`, a typical row has a = 2 and b = 10, and the case has a = 3 and b = 14.

    typical row                 20
    a alone                    +10
    b alone                     +8
    what the two add together   +4, of which each gets half

So a contributes 12 and b contributes 10. These are Shapley's values, and no order comes into them.
They are found on the scale of the fit. For a logged response, all are then multiplied by the one
factor that makes them add up in the response's own units.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import isfinite, isnan
from typing import NamedTuple, TypeAlias

import numpy as np

from plainfit.blocks import Block, Codes, Values, taken
from plainfit.design.absorbed import absorbed_values, levels_of
from plainfit.fitting.fit import Fit, result
from plainfit.formula import columns_of
from plainfit.inference.combination import estimability
from plainfit.integers import array_of, unrounded
from plainfit.linalg import Floats, Mask
from plainfit.predict.grid import InputVariable, Value, reference_grid
from plainfit.predict.prediction import predictor

# Columns that get one contribution. Nearly always it is a single column.
Group: TypeAlias = frozenset[str]
# A term of more variables than this has too many subsets to try, so they count as one.
_MOST_SHARING = 8
_ROUNDING = 1e-12


class Contribution(NamedTuple):
    values: Mapping[str, Value | None]
    """The case's, by column; None for a gap. Several columns, if they cannot be told apart."""
    typical: Mapping[str, Value]
    """The typical row's. It has none for an absorbed column, where it takes the mean effect."""
    contribution: float


@dataclass(frozen=True)
class Breakdown:
    """In the response's own units."""

    typical: float
    parts: tuple[Contribution, ...]
    """The largest first."""
    prediction: float


def of_row(fit: Fit, row: Block, fitted: float, mean: bool) -> Breakdown | None:
    """`fitted` is the row's. None if the model is undefined at the typical row."""
    model, variables = predictor(fit), reference_grid(fit).predictors
    values = {name: _only(row.columns[name]) for name in model.columns}
    with np.errstate(all="ignore"):
        if (shares := _shares(fit, values)) is None:
            return None
        for group, effect in _absorbed(fit, row):
            shares[group] = shares.get(group, 0.0) + effect
        start, factor = _in_own_units(fit, fitted, sum(shares.values()), mean)
        prediction = float(model.in_own_units(np.array([fitted]), mean)[0])
    if not isfinite(start + factor):
        return None
    shares |= {frozenset([name]): 0.0 for name in values.keys() - frozenset().union(*shares)}
    absorbed, parts = columns_of(*fit.design.plan.absorbed), []
    for group, share in shares.items():
        names = sorted(group)
        typical = {name: variables[name].typical for name in names if name not in absorbed}
        parts.append(
            Contribution({name: values[name] for name in names}, typical, share * factor + 0.0)
        )
    parts.sort(key=lambda part: (-float(f"{abs(part.contribution):.9g}"), list(part.values)))
    return Breakdown(start, tuple(parts), prediction)


def _only(values: Values) -> Value | None:
    if isinstance(values, Codes):
        return None if values.codes[0] < 0 else values.labels[values.codes[0]]
    return None if isnan(values[0]) else unrounded(values).tolist()[0]


def _shares(fit: Fit, values: Mapping[str, Value | None]) -> dict[Group, float] | None:
    """On the scale of the fit, for the predictors that differ from the typical row's."""
    typical = {name: each.typical for name, each in reference_grid(fit).predictors.items()}
    # A column that a penalty dropped need not be given.
    values = {**typical, **values}
    groups = {frozenset([name]) for name in typical if values[name] != typical[name]}
    while True:
        group_of = {name: group for group in groups for name in group}
        terms = {frozenset(filter(None, map(group_of.get, term))) for term in _terms(fit)}
        if len(joined := max(terms, key=len, default=frozenset())) <= _MOST_SHARING:
            mixes = sorted({frozenset(), *(s for term in terms for s in _subsets(term))}, key=len)
            fitted, known = _fitted(fit, values, [frozenset().union(*mix) for mix in mixes])
            unknown = [mix for mix, is_known in zip(mixes, known, strict=True) if not is_known]
            # A town moved without its region is a row that the data cannot speak of.
            joined = frozenset().union(*(mix for mix in unknown if len(mix) == len(unknown[0])))
            if len(joined) == 1:
                near = frozenset().union(*(term for term in terms if term > joined))
                joined = near or frozenset(groups)
            if len(joined) < 2:
                break
        groups = groups - joined | {frozenset().union(*joined)}
    if not np.isfinite(fitted).all():
        return None
    shares, at = dict.fromkeys(groups, 0.0), dict(zip(mixes, fitted.tolist(), strict=True))
    for mix in mixes[1:]:
        together = sum((-1) ** (len(mix) - len(some)) * at[some] for some in _subsets(mix))
        if abs(together) > _ROUNDING * max(abs(at[mix]), abs(fitted[0])):
            for group in mix:
                shares[group] += together / len(mix)
    return shares


def _subsets(groups: frozenset[Group]) -> Iterable[frozenset[Group]]:
    return (frozenset(s) for size in range(len(groups) + 1) for s in combinations(groups, size))


@result
def _terms(fit: Fit) -> frozenset[Group]:
    """The columns that each term or offset reads."""
    readers: dict[int, set[str]] = {}
    for name, variable in reference_grid(fit).predictors.items():
        for column in variable.columns:
            readers.setdefault(column, set()).add(name)
    offsets = map(columns_of, fit.design.plan.terms.offsets)
    return frozenset(map(frozenset, (*readers.values(), *offsets)))


def _fitted(
    fit: Fit, values: Mapping[str, Value | None], mixes: list[Group]
) -> tuple[Floats, Mask]:
    """A row for each mix: typical, but for those columns. Also which of them the data determine."""
    grid = reference_grid(fit)
    is_own = {name: np.zeros(len(mixes), dtype=np.intp) for name in grid.predictors}
    for row, mix in enumerate(mixes):
        for name in mix:
            is_own[name][row] = 1
    settings = {
        each: taken(_typical_and_own(each, values[name]), is_own[name])
        for name, each in grid.predictors.items()
    }
    if not settings:
        return np.zeros(1), np.ones(1, dtype=bool)
    matrix, offset = grid.rows(settings, settings)
    fitted = matrix.times(fit.solution.shifted) + offset
    known = np.isfinite(fitted)
    if fit.design.absorption is None and (check := estimability(fit, grid.without)):
        undetermined = check.undetermined(matrix)
        known &= ~undetermined | undetermined[0]
    return fitted, known


def _typical_and_own(variable: InputVariable, own: Value | None) -> Values:
    if variable.kind != "category":
        return array_of([variable.typical, own])
    labels = tuple(str(v) for v in dict.fromkeys((variable.typical, own)) if v is not None)
    return Codes(np.array([0, -1 if own is None else len(labels) - 1]), labels)


def _absorbed(fit: Fit, row: Block) -> Iterable[tuple[Group, float]]:
    """Each factor's effect, against the mean over its levels."""
    design, shifted = fit.design, fit.solution.shifted
    if (absorption := design.absorption) is None:
        return
    plan = design.plan
    levels = levels_of(plan, absorption.groupings, absorbed_values(plan, design.scope, row))
    for term, effects, level in zip(plan.terms.absorbed, absorption.effects, levels, strict=True):
        apart = effects[:, level[0]] - effects.mean(axis=1)
        yield frozenset(columns_of(*term)), float(apart[-1] - shifted @ apart[:-1])


def _in_own_units(fit: Fit, fitted: float, change: float, mean: bool) -> tuple[float, float]:
    """The typical row's prediction, and what turns shares of the change into those units."""
    if fit.design.response.curve is None:
        return float(fitted - change), 1.0
    # Where the shares cancel, the factor is the curve's slope.
    least = 1e-8 * abs(fitted) or 1e-8
    step = change if abs(change) > least else least
    start, before, end = predictor(fit).in_own_units(fitted - np.array([change, step, 0]), mean)
    return float(start), float((end - before) / step)
