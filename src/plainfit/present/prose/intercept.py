"""The case that the intercept predicts, and whether the data holds anything like it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import exp, isfinite, log, sqrt

from plainfit.design.design import Design
from plainfit.fitting.fit import Fit
from plainfit.formula import Column, Node, calls_in, columns_of
from plainfit.inference.coefficients import coefficient_columns
from plainfit.present.prose import shapes
from plainfit.present.prose.contrasts import LEVEL, Contrasts, Estimate, contrasts
from plainfit.present.prose.inputs import Input, Value, values_at

# A root is rounded, so a term is zero there only to this share of its typical size.
_NEAR = 1e-7


@dataclass(frozen=True)
class Intercept:
    estimate: Estimate
    origin: Mapping[Input, Value] | None = None
    """Each input's value where every other term is zero. None if there is no such case."""
    outside: tuple[Input, ...] = ()
    """Those whose value there lies beyond the data."""
    to_center: tuple[Input, ...] = ()
    """Those, and any others whose zero is far from most rows."""
    centred: Estimate | None = None
    """The intercept once they are centered at their typical values, if that keeps the fit."""


def intercept(fit: Fit) -> Intercept | None:
    found = contrasts(fit)
    if not fit.design.plan.terms.intercept:
        return None
    table = coefficient_columns(fit, LEVEL)
    value, low, high = (float(table[name][0]) for name in ("estimate", "low", "high"))
    estimate = Estimate(value, low, high) if low < high else Estimate(value)
    inputs = [each for each in found.inputs if found.columns[each] and each not in found.redundant]
    origin = {each: at for each in inputs if (at := _origin(each, fit.design)) is not None}
    rounding = _NEAR * (abs(value) + sqrt(fit.sums.squares[-1] / fit.sums.weight))
    if len(origin) < len(inputs) or not abs(_net(found, origin).value - value) <= rounding:
        return Intercept(estimate)
    outside = tuple(each for each, at in origin.items() if _is_outside(each, at))
    result = Intercept(estimate, origin, outside)
    if not (outside and all(_can_be_centred(each, fit.design) for each in outside)):
        return result
    far = (e for e in origin if not e.levels and abs(e.spread.mean) > 2 * e.spread.sd)
    moved = {*outside, *(each for each in far if _can_be_centred(each, fit.design))}
    centres = {each: each.typical for each in origin if each in moved}
    return replace(result, to_center=tuple(centres), centred=_net(found, origin | centres))


def is_logged(input_: Input, design: Design) -> bool:
    return shapes.degree(input_, design, in_log=True) < shapes.degree(input_, design)


def _net(found: Contrasts, case: Mapping[Input, Value]) -> Estimate:
    whole, offset = found.fitted(case), found.offset(case)
    return Estimate(whole.value - offset, whole.low - offset, whole.high - offset)


def _is_outside(input_: Input, value: Value) -> bool:
    spread = input_.spread
    return not input_.levels and spread.count > 0 and not spread.min <= float(value) <= spread.max


def _origin(input_: Input, design: Design) -> Value | None:
    plan, node = design.plan, input_.node
    if input_.levels:
        return next(iter(input_.levels))
    if not isinstance(node, Column):
        return 0.0
    atoms = [each for each in input_.variables if each in plan.variables]
    atoms = [each for each in atoms if columns_of(each) == (node.name,)]
    stops = input_.stops
    for value in (0.0, 1.0, *(_roots(atoms[0], node.name, stops, design) if atoms else ())):
        found = [values_at(each, node.name, [value, stops[0], stops[-1]], design) for each in atoms]
        if all(abs(there) <= _NEAR * abs(high - low) for there, low, high in found):
            return value
    return None


def _roots(node: Node, name: str, stops: tuple[float, ...], design: Design) -> list[float]:
    """Where the variable would be zero, were it a line in the column or in its logarithm."""
    start, end = stops[0], stops[-1]
    low, high = values_at(node, name, [start, end], design)
    if not (isfinite(high - low) and high != low):
        return []
    share = -low / (high - low)
    roots = [start + share * (end - start)]
    if start > 0 and abs(power := share * log(end / start)) < 200:
        roots.append(start * exp(power))
    return roots


def _can_be_centred(input_: Input, design: Design) -> bool:
    """Moving its zero must leave the same model, as it does where every lower term is present."""
    plan = design.plan
    only_logs = all(call.transform.is_logarithm for call in calls_in(*input_.variables))
    is_polynomial = any(isfinite(shapes.degree(input_, design, in_log=b)) for b in (False, True))
    if not is_polynomial or not only_logs or len(input_.variables) > 1:
        return False
    return all(
        atom in recipe.shifted
        for recipes in plan.recipes.values()
        for recipe in recipes
        for atom, _ in recipe.monomial
        if plan.atoms[atom].node in input_.variables
    )
