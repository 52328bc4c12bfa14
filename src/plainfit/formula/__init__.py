"""R's formula notation: from text to immutable terms. Nothing is ever run as Python."""

from plainfit.formula.grammar import Formula, parse
from plainfit.formula.messages import error_at, missing_column, refuse_unquoted
from plainfit.formula.nodes import (
    AsCategory,
    Call,
    Column,
    Lagged,
    Literal,
    Node,
    Place,
    Term,
    Terms,
    calls_in,
    columns_of,
    is_call,
    is_category,
    learners,
    variables_of,
    walk,
    without_wrapper,
)
from plainfit.formula.parser import column_named, lag_named, parse_condition, parse_expression
from plainfit.formula.spelling import label, spell, spell_number
from plainfit.formula.terms import expand

__all__ = [
    "AsCategory",
    "Call",
    "Column",
    "Formula",
    "Lagged",
    "Literal",
    "Node",
    "Place",
    "Term",
    "Terms",
    "calls_in",
    "column_named",
    "columns_of",
    "error_at",
    "expand",
    "is_call",
    "is_category",
    "label",
    "lag_named",
    "learners",
    "missing_column",
    "parse",
    "parse_condition",
    "parse_expression",
    "refuse_unquoted",
    "spell",
    "spell_number",
    "variables_of",
    "walk",
    "without_wrapper",
]
