"""Variables that models side by side measure from different values, so that they share a row."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from plainfit.fitting.fit import Fit
from plainfit.formatting import number
from plainfit.formula import Node, is_call, label, without_wrapper
from plainfit.formula.nodes import constant_of


class Centre(NamedTuple):
    written: Node
    at: str


def centres(fits: Sequence[Fit]) -> list[dict[str, Centre]]:
    """For each model, by the name of the variable. Only those whose centres differ are there."""
    found = list(map(_centres, fits))
    distinct = {(name, centre.written) for each in found for name, centre in each.items()}
    forms = Counter(name for name, _ in distinct)
    return [{name: each[name] for name in each if forms[name] > 1} for each in found]


def _centres(fit: Fit) -> dict[str, Centre]:
    """Without any variable that the model has in two forms."""
    found: dict[str, list[Centre]] = {}
    for written in fit.design.plan.terms.variables:
        variable, at = _measured_from(without_wrapper(written))
        found.setdefault(label(variable), []).append(Centre(written, at))
    return {name: each[0] for name, each in found.items() if len(each) == 1}


def _measured_from(node: Node) -> tuple[Node, str]:
    if not is_call(node, "center", "+", "-"):
        return node, "0"
    variable, *others = node.arguments
    if not others:
        return (variable, "its mean") if node.function == "center" else (node, "0")
    at = constant_of(others[0])
    if node.function == "-" and is_call(others[0], "mean") and others[0].arguments == (variable,):
        return variable, "its mean"
    if not isinstance(at, float | str):
        return node, "0"
    return variable, at if isinstance(at, str) else number(-at if node.function == "+" else at, 15)
