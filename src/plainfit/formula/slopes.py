"""The derivative of an expression in one of its parts, by the chain rule."""

import numpy as np

from plainfit.formula.evaluation import Evaluation
from plainfit.formula.kinds import Types, check
from plainfit.formula.nodes import Call, Node
from plainfit.linalg import Floats


def has_slope(node: Node, subject: Node, types: Types) -> bool:
    """False if it does not move with the subject, or only by jumps, as a condition does."""
    if node == subject or not isinstance(node, Call):
        return node == subject
    if node.transform.is_constant or node.transform.is_stepwise or node.transform.codes_levels:
        return False
    moves = any(has_slope(each, subject, types) for each in node.arguments)
    return moves and check(node, types) in ("number", "date")


def slope_of(node: Node, subject: Node, evaluation: Evaluation) -> Floats:
    """For a node that `has_slope`. One that is the same in every row may be a single number."""
    if node == subject:
        return np.ones(())
    assert isinstance(node, Call)
    total = np.zeros(())
    for at, argument in enumerate(node.arguments):
        if has_slope(argument, subject, evaluation.scope.types):
            outer = node.transform.derivative(node, evaluation, at)
            inner = slope_of(argument, subject, evaluation)
            product = outer * inner
            if np.isnan(product).any():
                # Where one link is flat the other may be undefined, as in sqrt(pmax(x, 0)).
                product = np.where((outer == 0) | (inner == 0), 0.0, product)
            total = total + product
    return total
