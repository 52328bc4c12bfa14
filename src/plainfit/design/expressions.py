"""Work out an expression on one block of rows.

Missing is NaN throughout. A condition is 1, 0, or NaN where it is unknown, and follows R:
`unknown and false` is false, and `unknown or true` is true.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, ColumnType, Values
from plainfit.design.dates import days_of, microseconds
from plainfit.design.kinds import ORDERINGS, check, declared_order, text_of
from plainfit.design.levels import as_codes, cut, order_levels
from plainfit.design.polynomials import orthogonal_columns
from plainfit.formula import Call, Column, Literal, Node, degree_of, learns, spell

__all__ = ["Learnt", "Scope", "check", "evaluate", "order_levels", "required_columns"]

Learnt: TypeAlias = Mapping[str, tuple[float, ...]]
Floats: TypeAlias = NDArray[np.float64]

_ARITHMETIC: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "center": np.subtract,
}
_COMPARISONS: dict[str, Callable[..., NDArray[np.bool_]]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


@dataclass(frozen=True)
class Scope:
    """What an expression needs besides rows: the columns' types, and what its functions learnt."""

    types: Mapping[str, ColumnType]
    learnt: Learnt = field(default_factory=dict)


def evaluate(node: Node, block: Block, scope: Scope) -> Values:
    """A checked node's value in each row. Outside a function's domain it is NaN or infinite.

    The result may be the block's own array, or read-only. `poly(x, k)` gives k rows of values.
    """
    if isinstance(node, Column):
        return block.columns[node.name]
    with np.errstate(all="ignore"):
        values = _Evaluation(block, scope).of(node)
    if isinstance(values, Codes):
        return Codes(_in_every_row(values.codes, block.rows), values.labels)
    return _in_every_row(values, block.rows)


def required_columns(node: Node) -> tuple[str, ...]:
    """The columns whose missing values can make the node missing."""
    if isinstance(node, Column):
        return (node.name,)
    if isinstance(node, Literal) or node.function in ("missing", "fill", "mean", "sd"):
        return ()
    return tuple(dict.fromkeys(name for part in node.arguments for name in required_columns(part)))


def _in_every_row(values: NDArray[Any], rows: int) -> NDArray[Any]:
    return values if np.ndim(values) else np.broadcast_to(values, (rows,))


@dataclass(frozen=True)
class _Evaluation:
    """Constants stay zero-dimensional here, and NumPy spreads them over the rows."""

    block: Block
    scope: Scope

    def of(self, node: Node) -> Values:
        if isinstance(node, Column):
            return self.block.columns[node.name]
        if isinstance(node, Literal):
            if isinstance(node.value, str):
                return Codes(np.array(0), (node.value,))
            return np.array(node.value, dtype=np.float64)
        if learns(node):
            return self._learnt(node)
        if node.function in _COMPARISONS:
            return self._comparison(node)
        if node.function in ("and", "or", "not"):
            return _logic(node.function, *map(self._numbers, node.arguments))
        return self._function(node)

    def _function(self, call: Call) -> Values:
        subject = call.arguments[0]
        match call.function:
            case "I":
                return self.of(subject)
            case "C":
                return self._codes(subject)
            case "cut":
                return cut(_in_every_row(self._numbers(subject), self.block.rows), call)
            case "missing":
                values = self.of(subject)
                absent = values.codes < 0 if isinstance(values, Codes) else np.isnan(values)
                return np.asarray(absent, dtype=np.float64)
            case "fill":
                return self._filled(subject, call.arguments[1])
            case "contains":
                category, text = self._codes(subject), text_of(call.arguments[1]) or ""
                return _by_label(category, [text in level for level in category.labels])
            case "in":
                return self._membership(subject, call.arguments[1])
            case "^":
                return _power(*map(self._numbers, call.arguments))
            case "poly":
                base = self._numbers(subject)
                return np.stack([base**power for power in range(1, degree_of(call) + 1)])
            case "-" if len(call.arguments) == 1:
                return -self._numbers(subject)
        return _ARITHMETIC[call.function](*map(self._numbers, call.arguments))

    def _numbers(self, node: Node) -> Floats:
        # Where numbers are wanted, the only text that passes the check is a date.
        text = text_of(node)
        return np.asarray(self.of(node) if text is None else days_of(text), dtype=np.float64)

    def _codes(self, node: Node) -> Codes:
        values = self.of(node)
        if isinstance(values, Codes):
            return values
        return as_codes(_in_every_row(values, self.block.rows), check(node, self.scope.types))

    def _learnt(self, call: Call) -> Floats:
        state = self.scope.learnt[spell(call)]
        if call.function in ("mean", "sd"):
            return np.array(state[0])
        values = self._numbers(call.arguments[0])
        if call.function == "poly":
            return orthogonal_columns(_in_every_row(values, self.block.rows), state)
        return values - state[0] if call.function == "center" else (values - state[0]) / state[1]

    def _filled(self, subject: Node, filler: Node) -> Values:
        values = self.of(subject)
        if not isinstance(values, Codes):
            return np.where(np.isnan(values), self._numbers(filler), values).astype(
                np.float64, copy=False
            )
        text = self._codes(filler).labels[:1]
        labels = tuple(dict.fromkeys((*values.labels, *text)))
        code = labels.index(text[0]) if text else -1
        return Codes(np.where(values.codes < 0, np.intp(code), values.codes), labels)

    def _comparison(self, call: Call) -> Floats:
        kinds = {check(side, self.scope.types) for side in call.arguments}
        if kinds == {"category"}:
            left, right = self._ranks(call)
        else:
            left, right = map(self._numbers, call.arguments)
            if "date" in kinds:
                left, right = microseconds(left), microseconds(right)
        return _unknown_where_missing(_COMPARISONS[call.function](left, right), left, right)

    def _ranks(self, call: Call) -> list[Floats]:
        """Both sides of a comparison of categories, as positions in one order."""
        sides = [self._codes(side) for side in call.arguments]
        order: Sequence[str] = sorted({level for side in sides for level in side.labels})
        if call.function in ORDERINGS:
            for side in call.arguments:
                order = declared_order(side, self.scope.types) or order
        rank = {level: position for position, level in enumerate(order)}
        return [
            _by_label(side, [rank.get(level, np.nan) for level in side.labels]) for side in sides
        ]

    def _membership(self, subject: Node, members: Node) -> Floats:
        assert isinstance(members, Literal) and isinstance(members.value, tuple)
        kind = check(subject, self.scope.types)
        if kind == "category":
            category, wanted = self._codes(subject), set(members.value)
            return _by_label(category, [level in wanted for level in category.labels])
        values = self._numbers(subject)
        numbers = np.array(
            [days_of(m) if isinstance(m, str) else m for m in members.value], dtype=np.float64
        )
        if kind == "date":
            values, numbers = microseconds(values), microseconds(numbers)
        return _unknown_where_missing(np.isin(values, numbers), values)


def _by_label(category: Codes, answers: Sequence[float]) -> Floats:
    """Each row's answer, from one answer a label. The code -1 picks the NaN at the end."""
    return np.asarray(np.array([*answers, np.nan])[category.codes])


def _unknown_where_missing(values: NDArray[Any], *operands: Floats) -> Floats:
    result = np.asarray(values, dtype=np.float64)
    for operand in operands:
        missing = np.isnan(operand)
        if missing.any():
            result = np.where(missing, np.nan, result)
    return result


def _power(base: Floats, exponent: Floats) -> Floats:
    if exponent.ndim == 0 and abs(exponent) > 0:
        return np.asarray(base ** float(exponent))
    # By IEEE's rules, NaN^0 and 1^NaN are 1.
    return _unknown_where_missing(base**exponent, base, exponent)


def _logic(operator: str, *operands: Floats) -> Floats:
    if operator == "not":
        return 1.0 - operands[0]
    left, right = operands
    if operator == "and":
        return np.where((left == 0) | (right == 0), 0.0, left * right)
    return np.where((left == 1) | (right == 1), 1.0, left + right)
