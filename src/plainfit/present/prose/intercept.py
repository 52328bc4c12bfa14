"""The case that the intercept predicts, and whether the data holds anything like it."""

from collections.abc import Iterator
from math import exp, isfinite, isnan, log

import numpy as np

from plainfit.design.design import Design
from plainfit.errors import listed
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formula import Call, Column, Literal, Node, calls_in, columns_of, label, spell
from plainfit.formula.nodes import unimputed
from plainfit.inference.coefficients import coefficient_columns
from plainfit.predict.grid import InputVariable, ReferenceGrid, Settings, Value, reference_grid
from plainfit.predict.summed import values_at
from plainfit.present.labels import in_units
from plainfit.present.prose import shapes
from plainfit.present.prose.effects import LEVEL, Estimate, estimated
from plainfit.present.prose.wording import Wording, named, setting, shown

# A root is rounded, so a term is zero there only to this share of its typical size.
_NEAR = 1e-7
_MOST_NAMED = 5


def intercept_in_words(fit: Fit) -> str:
    words, plan, grid = Wording(fit), fit.design.plan, reference_grid(fit)
    if absorbed := list(fit.design.absorbed_levels):
        levels = listed([f"of {name}" for name in absorbed])
        return f"Each level {levels} has an effect of its own, which fixed_effects() lists."
    if not plan.terms.intercept:
        if not fit.solution.rank:
            return "There is no coefficient to fit."
        if plan.spans_constant:
            return "There is no intercept: the levels' own coefficients take its place."
        return (
            f"There is no intercept, so the fit is forced to give {words.written} a value of zero "
            f"where every term is zero{_before_offset(fit)}."
        )
    table = coefficient_columns(fit, LEVEL)
    estimate = Estimate(*(float(table[name][0]) for name in ("estimate", "low", "high")))
    estimate = estimate if estimate.low < estimate.high else Estimate(estimate.value)
    as_fitted = words.level(estimate, as_fitted=True)
    inputs = [each for each in grid.inputs if each.columns and not each.is_redundant]
    # The case in which every other term is zero, if there is one.
    origin = {each: at for each in inputs if (at := _origin(each, fit.design)) is not None}
    rounding = _NEAR * (abs(estimate.value) + fit.sums.response_size)
    if len(origin) < len(inputs) or not abs(_net(grid, origin).value - estimate.value) <= rounding:
        return (
            f"The intercept is {as_fitted}. It sets the height of the fit, and is best not read "
            "as a prediction: in no plain case are all the other terms zero."
        )
    if not (origin or plan.terms.offsets):
        return _lone_intercept(fit, estimate, words)
    outside = [each for each, at in origin.items() if _is_outside(each, at)]
    settings = [setting(each, value) for each, value in origin.items()]
    where = f" where {listed(settings)}" if settings else ""
    if len(settings) > _MOST_NAMED:
        where = " where every numeric term is zero"
        where += " and every category is at its baseline" if plan.factors else ""
    sentence = f"The intercept is the prediction{where}: {words.level(estimate)}."
    if plan.terms.offsets or words.response.curve:
        sentence = f"The intercept is the predicted {words.written}{where}{_before_offset(fit)}: "
        sentence += f"{as_fitted}."
        if not (plan.terms.offsets or outside):
            sentence += f" For {words.predicted}, that is {words.level(estimate)}."
    return " ".join([sentence, *_centering(grid, origin, outside, words)])


def _before_offset(fit: Fit) -> str:
    return ", before the offset is added" if fit.design.plan.terms.offsets else ""


def _lone_intercept(fit: Fit, estimate: Estimate, words: Wording) -> str:
    weighted = "weighted " if fit.design.plan.spec.weights else ""
    if fit.estimator.fitted_quantile:
        meaning = words.predicted.replace("the ", f"the {weighted}", 1)
    elif not fit.supports(Ability.MEAN):
        meaning = f"a {fit.estimator.statistic} of {words.predicted}"
    elif words.response.curve:
        meaning = f"the {weighted}mean of {words.written}, turned back into {words.predicted}"
    else:
        meaning = f"the {weighted}mean of {words.written}"
    return f"Every row gets the same prediction, which is {meaning}: {words.level(estimate)}."


def _runs(input_: InputVariable, origin: Value) -> str:
    """An end that would read as the origin, which lies beyond it, keeps its digits."""
    low, high = (
        in_units(input_.name, end, 10)
        if shown(input_, end) == shown(input_, origin)
        else shown(input_, end)
        for end in (input_.spread.min, input_.spread.max)
    )
    return f"{named(input_)} runs from {low} to {high}"


def _centering(
    grid: ReferenceGrid,
    origin: dict[InputVariable, Value],
    outside: list[InputVariable],
    words: Wording,
) -> Iterator[str]:
    if not outside:
        return
    ranges = [_runs(each, origin[each]) for each in outside[:_MOST_NAMED]]
    if len(outside) > _MOST_NAMED:
        ranges = [f"{ranges[0]}, for one"]
    yield f"That lies outside the data ({'; '.join(ranges)}), so it only anchors the equation."
    design = grid.fit.design
    far = {e for e in origin if not e.levels and abs(e.spread.mean) > 2 * e.spread.sd}.union(
        outside
    )
    centres = {each: each.typical for each in _centrable([e for e in origin if e in far], design)}
    if not centres.keys() >= set(outside) or isnan((moved := _net(grid, origin | centres)).value):
        return
    if len(centres) > _MOST_NAMED:
        yield "Wrap the numeric terms in center() to move it among the rows, with the same fit."
        return
    centred = listed([_centred(each, design) for each in centres])
    replaced = listed([label(each.variables[0]) for each in centres])
    has_offset = bool(design.plan.terms.offsets)
    value = words.level(moved, as_fitted=has_offset)
    result = f"becomes {value}"
    if words.response.curve and not has_offset:
        result = f"then puts {words.predicted} at {value}"
    yield f"With {centred} in place of {replaced}, the fit is the same, and the intercept {result}."


def _centred(input_: InputVariable, design: Design) -> str:
    variable = unimputed(input_.variables[0])
    is_logged = shapes.degree(input_, design, in_log=True) < shapes.degree(input_, design)
    if is_logged and isinstance(variable, Call):
        ratio = Call("/", (input_.node, Literal(input_.typical)))
        return spell(Call(variable.function, (ratio, *variable.arguments[1:])))
    at = shown(input_, input_.typical) if input_.kind == "date" else input_.typical
    return spell(Call("center", (input_.node, Literal(at))))


def _net(grid: ReferenceGrid, case: Settings) -> Estimate:
    """Its fitted value, before any offset is added."""
    with np.errstate(all="ignore"):
        (whole,), offset = estimated(grid, (1, case)), grid.rows(case)[1].item()
    return Estimate(whole.value - offset, whole.low - offset, whole.high - offset)


def _is_outside(input_: InputVariable, value: Value) -> bool:
    spread = input_.spread
    return not input_.levels and spread.count > 0 and not spread.min <= float(value) <= spread.max


def _origin(input_: InputVariable, design: Design) -> Value | None:
    plan, node = design.plan, input_.node
    if input_.levels:
        return next(iter(input_.levels))
    if not isinstance(node, Column):
        return 0.0
    columns = (design.layout.columns[at] for at in input_.columns)
    numeric = {plan.atoms[atom].node for column in columns for atom, _ in column.monomial}
    atoms = [e for e in input_.variables if e in numeric and columns_of(e) == (node.name,)]
    stops = input_.stops
    for value in (0.0, 1.0, *(_roots(atoms[0], stops, design) if atoms else ())):
        found = [values_at(e, [value, stops[0], stops[-1]], design).tolist() for e in atoms]
        if all(abs(there) <= _NEAR * abs(high - low) for there, low, high in found):
            return value
    return None


def _roots(node: Node, stops: tuple[float, ...], design: Design) -> list[float]:
    """Where the variable would be zero, were it a line in the column or in its logarithm."""
    start, end = stops[0], stops[-1]
    low, high = values_at(node, [start, end], design).tolist()
    if not (isfinite(high - low) and high != low):
        return []
    share = -low / (high - low)
    roots = [start + share * (end - start)]
    if start > 0 and abs(power := share * log(end / start)) < 200:
        roots.append(start * exp(power))
    return roots


def _centrable(inputs: list[InputVariable], design: Design) -> Iterator[InputVariable]:
    """Moving a zero must leave the same model, as it does where every lower term is present."""
    plan = design.plan
    unshifted = {
        plan.atoms[atom].node
        for recipe in plan.all_recipes
        for atom, _ in recipe.monomial
        if atom not in recipe.shifted
    }
    for each in inputs:
        calls = calls_in(*map(unimputed, each.variables))
        if (
            len(each.variables) == 1
            and unshifted.isdisjoint(each.variables)
            and all(call.transform.is_logarithm for call in calls)
            and any(isfinite(shapes.degree(each, design, in_log=b)) for b in (False, True))
        ):
            yield each
