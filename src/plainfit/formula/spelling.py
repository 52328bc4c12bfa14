"""Nodes, terms and models back to text, with the fewest brackets that keep their meaning."""

import math
from collections.abc import Iterable

from plainfit.formula.nodes import (
    Call,
    Column,
    Imputed,
    Lagged,
    Literal,
    Named,
    Node,
    Terms,
    Unfiltered,
    as_written,
    is_call,
)
from plainfit.formula.tokens import back_ticked, is_plain
from plainfit.integers import LongInteger

# How tightly each operator holds its operands, as in R and Python.
OR, AND, NOT, COMPARISON, SUM, PRODUCT, NEGATION, POWER, ATOM = range(1, 10)
BINDING = {
    "or": OR,
    "and": AND,
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "in"), COMPARISON),
    "+": SUM,
    "-": SUM,
    "*": PRODUCT,
    "/": PRODUCT,
    "^": POWER,
}


def spell(node: Node) -> str:
    """Canonical text, which `parse_expression` reads back as an equal node."""
    node = as_written(node)
    if isinstance(node, Column):
        return (
            node.name if isinstance(node, Lagged) or is_plain(node.name) else back_ticked(node.name)
        )
    if isinstance(node, Literal):
        return node.name if isinstance(node, Named) else _spell_value(node.value)
    binding = binding_of(node)
    if binding == ATOM:
        options = [f"{name}={spell(value)}" for name, value in node.options]
        return f"{node.function}({', '.join([*map(spell, node.arguments), *options])})"
    if len(node.arguments) == 1:
        return ("not " if binding == NOT else "-") + _operand(node.arguments[0], binding)
    left = _operand(node.arguments[0], binding + (binding in (COMPARISON, POWER)))
    right = _operand(node.arguments[1], NEGATION if binding == POWER else binding + 1)
    space = "" if node.function in ("^", "/") else " "
    return f"{left}{space}{node.function}{space}{right}"


def label(node: Node) -> str:
    """A variable's name among the coefficients."""
    node = as_written(node)
    if isinstance(node, Column):
        return node.name
    if is_call(node, "C", "i"):
        return spell(Call(node.function, node.arguments))
    return spell(node)


def state_name(call: Call) -> str:
    """Under which a model keeps what the call learnt."""
    if isinstance(call, Imputed):
        return f"impute {call.function} of {', '.join(map(spell, call.arguments))}"
    return f"where {spell(call)}" if isinstance(call, Unfiltered) else spell(call)


def spell_number(value: float) -> str:
    """The shortest text that reads back as `value`: '4', '0.1', '1e+20'."""
    if isinstance(value, LongInteger):
        return str(value.exact)
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return repr(value + 0.0).removesuffix(".0")


def binding_of(node: Node) -> int:
    if isinstance(node, Literal):
        return NEGATION if isinstance(node.value, float) and node.value < 0 else ATOM
    if isinstance(node, Column):
        return ATOM
    if len(node.arguments) == 1:
        return {"not": NOT, "-": NEGATION}.get(node.function, ATOM)
    return BINDING.get(node.function, ATOM)


def _operand(node: Node, least_binding: int) -> str:
    return spell(node) if binding_of(node) >= least_binding else f"({spell(node)})"


def _spell_value(value: float | str | bool | tuple[float | str | bool, ...]) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_spell_value, value))}]"
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return str(value) if isinstance(value, bool) else spell_number(value)


def term_label(term: Iterable[Node]) -> str:
    """As a table shows it."""
    return ":".join(map(label, term))


def spell_term(term: Iterable[Node]) -> str:
    """As a formula takes it."""
    return ":".join(map(spell, term))


def spell_model(model: Terms, terms: Iterable[str]) -> str:
    """The formula with these terms, and all the rest of the model. Endogenous terms stay so."""
    endogenous = list(map(spell_term, model.terms[model.exogenous :]))
    parts = [] if model.has_constant else ["0"]
    parts += [term for term in terms if term not in endogenous]
    parts += [f"offset({spell(node)})" for node in model.offsets]
    text = f"{spell(model.response)} ~ {' + '.join(parts) or '1'}"
    if model.absorbed:
        text += f" | {spell_sum(model.absorbed)}"
    if endogenous:
        text += f" | {' + '.join(endogenous)} ~ {spell_sum(model.instruments)}"
    return text


def spell_sum(terms: Iterable[Iterable[Node]]) -> str:
    return " + ".join(map(spell_term, terms))
