"""How the fitted value depends on one numeric column, read from the formula."""

from collections.abc import Collection, Mapping
from math import inf

from plainfit.dates import days_of
from plainfit.design.design import Design
from plainfit.design.plan import Atom
from plainfit.formula import (
    AsCategory,
    Call,
    Column,
    Literal,
    Node,
    calls_in,
    is_call,
    walk,
    without_wrapper,
)
from plainfit.formula.kinds import ORDERINGS
from plainfit.formula.nodes import constant_of, unimputed
from plainfit.predict.grid import InputVariable

_EQUALITIES = ("==", "!=", "in")


def degree(
    input_: InputVariable, design: Design, *, in_log: bool = False, same: Collection[Node] = ()
) -> float:
    """As a polynomial in the input, or in its logarithm. Infinite if it is not one.

    Some nodes may count as the `same` as the input.
    """
    plan = design.plan
    if any(node in plan.factors for node in input_.variables):
        return inf
    subject = {unimputed(input_.node), *same}
    degrees = {node: _degree(unimputed(node), subject, in_log) for node in input_.variables}
    of_terms = [
        sum(_atom_degree(plan.atoms[atom], degrees) * power for atom, power in monomial)
        for monomial in {design.layout.columns[at].monomial for at in input_.columns}
    ]
    return max([0, *of_terms, *(degrees.get(node, 0) for node in plan.terms.offsets)])


def thresholds(input_: InputVariable) -> list[tuple[float, bool]]:
    """The values, within the data, at which a comparison or a `cut` changes its answer.

    Beside each is whether it changes for that value alone, as `x == 0` does.
    """
    found: set[tuple[float | None, bool]] = set()
    for call in calls_in(*map(unimputed, input_.variables)):
        has_thresholds = call.transform.is_binning or call.function in (*ORDERINGS, *_EQUALITIES)
        if has_thresholds and input_.node in call.arguments:
            for side in call.arguments:
                given = side.value if isinstance(side, Literal) else ()
                for value in given if isinstance(given, tuple) else (given,):
                    at = days_of(value, input_.zone) if isinstance(value, str) else float(value)
                    found.add((at, call.function in _EQUALITIES))
    low, high = input_.spread.min, input_.spread.max
    return sorted((at, is_exact) for at, is_exact in found if at is not None and low <= at <= high)


def clips(input_: InputVariable) -> tuple[list[Node], tuple[float, float]]:
    """The calls that clip it at fixed numbers, and the stretch within which none does anything."""
    found: list[Node] = []
    low, high = -inf, inf
    for call in calls_in(*map(unimputed, input_.variables)):
        ends = [constant_of(each) for each in call.arguments[1:]]
        is_own = call.function == "clip" and _unfilled(call.arguments[0]) == input_.node
        if is_own and all(isinstance(each, float) for each in ends):
            found, low, high = [*found, call], max(low, ends[0]), min(high, ends[1])
    return found, (low, high)


def _unfilled(node: Node) -> Node:
    return node.arguments[0] if is_call(node, "fill") else node


def has_steps(input_: InputVariable, design: Design) -> bool:
    """Whether it is rounded, or put in classes, so that no smooth curve describes it."""
    is_stepwise = any(call.transform.is_stepwise for call in calls_in(*input_.variables))
    # A condition may only bend a line, as in `I(x > 5):I(x - 5)`.
    classes = (node for node in input_.variables if not isinstance(node, AsCategory))
    return is_stepwise or any(node in design.plan.factors for node in classes)


def is_sum(node: Node, one: Node, other: Node) -> bool:
    """Whether the node adds up parts, of which none reads both of these."""
    if not (isinstance(node, Call) and {one, other} <= set(walk(node))):
        return True
    moving = [part for part in node.arguments if not {one, other}.isdisjoint(walk(part))]
    is_scaled = node.function == "*" or (node.function == "/" and moving[0] is node.arguments[0])
    is_linear = node.transform.is_linear or (is_scaled and len(moving) == 1)
    return is_linear and all(is_sum(part, one, other) for part in moving)


def _atom_degree(atom: Atom, degrees: Mapping[Node, float]) -> float:
    """Where several columns make a polynomial, they rise evenly to its degree."""
    node, whole = atom.node, degrees.get(atom.node, 0)
    if atom.row is None:
        return whole
    assert isinstance(node, Call)
    return whole / len(node.transform.columns(node)) * (atom.row + 1)


def _degree(node: Node, subject: Collection[Node], in_log: bool) -> float:
    if node in subject:
        return inf if in_log else 1
    if not isinstance(node, Call) or node.transform.is_constant:
        return 0
    parts = [_degree(part, subject, in_log) for part in node.arguments]
    if not any(parts):
        return 0
    if in_log and node.transform.is_logarithm and _is_proportional(node.arguments[0], subject):
        return 1
    return node.transform.degree(node, parts)


def _is_proportional(node: Node, subject: Collection[Node]) -> bool:
    """Whether multiplying the subject multiplies the node by a factor that never changes."""
    node = without_wrapper(node)
    if isinstance(node, Column | Literal) or node in subject or not _degree(node, subject, False):
        return True
    if node.function == "^":
        base, power = node.arguments
        return isinstance(power, Literal) and _is_proportional(base, subject)
    scales = node.function in ("*", "/", "sqrt")
    return scales and all(_is_proportional(part, subject) for part in node.arguments)
