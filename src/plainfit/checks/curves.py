"""The formulas that give one predictor a curve, in the place of whatever it has.

    y ~ x + x^2 + z   ->   y ~ log(x) + z,   y ~ ns(x, 2) + z,   y ~ ns(log(x), 2) + z,   ...

Each goes on straight past the data, or levels off. A power would run away there.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import floor, log10

import numpy as np

from plainfit.checks import remedies
from plainfit.checks.trial import Entry, Trial
from plainfit.design.design import Design
from plainfit.design.plan import Plan
from plainfit.formula import Call, Column, Literal, Node, Term, columns_of, spell, without_wrapper
from plainfit.formula.nodes import unimputed

_SPLINE_COLUMNS = (2, 3, 5, 8, 12)
_ROWS_EACH = 3
# A logarithm is close to a straight line over a narrower range, so it would change little.
WIDE_RANGE = 3.0
_CLIPPED = 0.005


def variable_of(node: Node) -> Node:
    """`x`, for `x`, `poly(x, 2)` or `ns(x, 3)`."""
    node = unimputed(node)
    return (node.transform.curve_of(node) if isinstance(node, Call) else None) or node


def curves(design: Design, variable: Node, trial: Trial) -> Iterator[str]:
    """From the simplest up. Where it interacts, a curve is tried in those terms too."""
    plan, inner = design.plan, without_wrapper(variable)
    own = _own_terms(design, variable)
    if not plan.spans_constant:
        yield from _through_zero(plan, inner, sum(own.values()))
        return
    sizes = [size for size in _SPLINE_COLUMNS if size * _ROWS_EACH <= trial.block.rows]
    if trial.is_wide:  # Each trial is slow, and a later step can go further.
        sizes = [size for size in sizes if size > sum(own.values())][:2]
    logged, clipped = _logged(plan, inner, trial), _clipped(plan, inner, trial)
    forms = [each for each in (logged, clipped) if each]
    bases = [inner, *forms[:1]] if clipped and not trial.is_wide else [inner]
    forms += [Call("ns", (base, Literal(float(size)))) for size in sizes for base in bases]
    if design.response.curve is not None and (values := _values(plan, inner, trial)):
        # Under a log, even a straight end runs away. These stay level past the data.
        level = _clip(inner, values[0], values[-1], values[-1] - values[0])
        forms += [Call("ns", (level, Literal(float(size)))) for size in sizes[:2]]
    terms = [tuple(map(unimputed, term)) for term in plan.terms.terms]
    for form in forms:
        alone = [(form,) if at in own else term for at, term in enumerate(terms)]
        everywhere = [tuple(form if variable_of(n) == variable else n for n in t) for t in alone]
        for changed in dict.fromkeys(map(tuple, (alone, everywhere))):
            if list(changed) != terms:
                yield remedies.with_terms(plan, changed)


def with_far_values_bounded(plan: Plan, trial: Trial, entry: Entry) -> list[Term]:
    """The terms, with a log or a clip for each column whose far values pull on that entry."""

    def bounded(node: Node) -> Node:
        variable = variable_of(node)
        clipped = _clipped(plan, variable, trial)
        if clipped is None or not trial.pull(entry, columns_of(variable)[0], clipped) > 1:
            return node
        form = _logged(plan, variable, trial) or clipped
        if isinstance(node, Call):
            return replace(node, arguments=(form, *node.arguments[1:]))
        return form

    return [tuple(bounded(unimputed(node)) for node in term) for term in plan.terms.terms]


def _own_terms(design: Design, variable: Node) -> dict[int, int]:
    """The places of the terms that have this variable and no other, with their columns' count."""
    plan, layout, own = design.plan, design.layout, {}
    for at, term in enumerate(plan.terms.terms):
        columns = layout.columns_of_term(at)
        atoms = {atom for column in columns for atom, _ in layout.columns[column].monomial}
        if len(term) == 1 and {variable_of(plan.atoms[a].node) for a in atoms} == {variable}:
            own[at] = len(columns)
    return own


def _through_zero(plan: Plan, variable: Node, degree: int) -> Iterator[str]:
    """A spline would pass through its first knot instead, so these are powers, up to the cube."""
    added = []
    for power in range(max(degree, 1) + 1, 4):
        raised = Call("^", (variable, Literal(float(power))))
        added.append(spell(raised if isinstance(variable, Column) else Call("I", (raised,))))
        yield remedies.adding(plan, " + ".join(added))


def _values(plan: Plan, node: Node, trial: Trial) -> list[float] | None:
    """A column of numbers at its least, in its lower tail, middle and upper tail, and greatest."""
    if not (isinstance(node, Column) and plan.types[node.name].kind == "number"):
        return None
    values = np.asarray(trial.block.columns[node.name], dtype=np.float64)
    if not (values := values[np.isfinite(values)]).size:
        return None
    return [float(each) for each in np.quantile(values, [0, _CLIPPED, 0.5, 1 - _CLIPPED, 1])]


def _logged(plan: Plan, node: Node, trial: Trial) -> Node | None:
    if isinstance(node, Column) and (values := _values(plan, node, trial)):
        return (
            Call("log", (node,)) if 0 < WIDE_RANGE * trial.least[node.name] <= values[-1] else None
        )
    return None


def _clipped(plan: Plan, node: Node, trial: Trial) -> Node | None:
    """If on either side the last few values lie half as far out again as the rest reach."""
    if (values := _values(plan, node, trial)) is None:
        return None
    least, low, middle, high, most = values
    is_far = low - least > (middle - low) / 2, most - high > (high - middle) / 2
    if low == high or not any(is_far):
        return None
    return _clip(node, low if is_far[0] else least, high if is_far[1] else most, high - low)


def _clip(node: Node, low: float, high: float, spread: float) -> Node:
    digits = 2 - floor(log10(spread or 1.0))
    return Call("clip", (node, Literal(round(low, digits)), Literal(round(high, digits))))
