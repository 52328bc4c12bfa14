"""Terms and whole models as text."""

from collections.abc import Iterable

from plainfit.formula import Node, Terms, label, spell


def term_label(term: Iterable[Node]) -> str:
    """As a table shows it."""
    return ":".join(map(label, term))


def spell_term(term: Iterable[Node]) -> str:
    """As a formula takes it."""
    return ":".join(map(spell, term))


def spell_model(model: Terms, terms: Iterable[str]) -> str:
    """The formula with the model's response, intercept and offsets, and these terms."""
    parts = [] if model.intercept else ["0"]
    parts += [*terms, *(f"offset({spell(node)})" for node in model.offsets)]
    return f"{spell(model.response)} ~ {' + '.join(parts) or '1'}"
