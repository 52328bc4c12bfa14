"""Work out an expression on one block of rows.

Missing is NaN throughout. A condition is 1, 0, or NaN where it is unknown, and follows R:
`unknown and false` is false, and `unknown or true` is true.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import MARKERS_IN_ANY_CASE, Block, Codes, ColumnType, Values, as_seen
from plainfit.design.dates import days_of
from plainfit.design.kinds import ORDERINGS, check, declared_order, is_version_1, text_of, zone_in
from plainfit.design.levels import as_codes, breaks_of, cut, order_levels
from plainfit.design.polynomials import orthogonal_columns
from plainfit.formula import (
    Call,
    Column,
    Literal,
    Node,
    columns_of,
    degree_of,
    learns,
    spell,
    without_wrapper,
)
from plainfit.integers import LongInteger, exact, unrounded, with_gaps
from plainfit.lazy import lazy
from plainfit.zones import microseconds, moments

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

    @lazy
    def has_zones(self) -> bool:
        return any(type_.zone for type_ in self.types.values())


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
                return self._cut(call)
            case "missing":
                values = self._unmarked(subject)
                absent = values.codes < 0 if isinstance(values, Codes) else np.isnan(values)
                return np.asarray(absent, dtype=np.float64)
            case "fill":
                return self._filled(call)
            case "contains":
                category, text = self._codes(subject), self._label(text_of(call.arguments[1]), call)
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
        return _ARITHMETIC[call.function](*(self._numbers(each, call) for each in call.arguments))

    def _numbers(self, node: Node, within: Call | None = None) -> Floats:
        return np.asarray(self._stored(node, within or node), dtype=np.float64)

    def _stored(self, node: Node, within: Node) -> Any:
        """Numbers as they are held: a column in its own dtype, a constant as Python's number."""
        node = without_wrapper(node)
        if isinstance(node, Literal):
            return self._constant(node.value, within)
        values, types = self.of(node), self.scope.types
        # Beside a time with a zone, a date with none is in that zone, as one in quotes is.
        zone = zone_in(within, types) if self.scope.has_zones else None
        if zone and not zone_in(node, types) and check(node, types) == "date":
            return moments(np.atleast_1d(np.asarray(values)), zone)
        return values

    def _constant(self, value: Any, within: Node) -> Any:
        # Where numbers are wanted, the only text that passes the check is a date.
        if isinstance(value, str):
            return days_of(value, zone_in(within, self.scope.types))
        return value

    def _label(self, text: object, within: Node) -> str:
        """Text in quotes, spelled as the labels that it goes with are."""
        return str(text) if is_version_1(within, self.scope.types) else as_seen(str(text))

    def _codes(self, node: Node) -> Codes:
        values = self.of(node)
        if isinstance(values, Codes):
            return values
        types, values = self.scope.types, _in_every_row(values, self.block.rows)
        return as_codes(values, check(node, types), zone_in(node, types))

    def _learnt(self, call: Call) -> Floats:
        state = self.scope.learnt[spell(call)]
        if call.function in ("mean", "sd"):
            return np.array(state[0])
        values = self._numbers(call.arguments[0])
        if call.function == "poly":
            return orthogonal_columns(_in_every_row(values, self.block.rows), state)
        return values - state[0] if call.function == "center" else (values - state[0]) / state[1]

    def _unmarked(self, node: Node) -> Values:
        """With the usual markers, such as R's NA, as gaps."""
        values = self.of(node)
        if not isinstance(values, Codes) or MARKERS_IN_ANY_CASE.isdisjoint(values.labels):
            return values
        if is_version_1(node, self.scope.types):
            return values
        marked = np.array([*(label in MARKERS_IN_ANY_CASE for label in values.labels), True])
        return Codes(np.where(marked[values.codes], np.intp(-1), values.codes), values.labels)

    def _filled(self, call: Call) -> Values:
        subject, filler = call.arguments
        values = self._unmarked(subject)
        if not isinstance(values, Codes):
            gaps, wholes, value = np.isnan(values), unrounded(values), self._stored(filler, call)
            if wholes.dtype.kind != "f" and isinstance(value, float) and value.is_integer():
                return _filled_wholes(wholes, gaps, int(exact(value)))
            return np.where(gaps, self._numbers(filler, call), values).astype(
                np.float64, copy=False
            )
        text = self._codes(filler).labels[:1]
        labels = tuple(dict.fromkeys((*values.labels, *text)))
        code = labels.index(text[0]) if text else -1
        return Codes(np.where(values.codes < 0, np.intp(code), values.codes), labels)

    def _comparison(self, call: Call) -> Floats:
        if all(check(side, self.scope.types) == "category" for side in call.arguments):
            sides = alike = self._ranks(call)
        else:
            sides = [self._stored(side, call) for side in call.arguments]
            alike = self._alike(call.arguments, sides)
        return _unknown_where_missing(_COMPARISONS[call.function](*alike), *sides)

    def _alike(self, nodes: Sequence[Node], sides: Sequence[Any]) -> list[Any]:
        """The values of these nodes, and any constants, in the precision that Polars compares in.

        A constant takes its columns' precision, so a float32's 0.2 is not above 0.2.
        """
        types = self.scope.types
        if any(check(node, types) == "date" for node in nodes):
            return [microseconds(np.asarray(side, dtype=np.float64)) for side in sides]
        arrays = [unrounded(side) for side in sides if isinstance(side, np.ndarray)]
        has_long = len(arrays) == len(sides) or LongInteger in map(type, sides)
        if has_long and all(array.dtype.kind != "f" for array in arrays):
            return [unrounded(s) if isinstance(s, np.ndarray) else exact(s) for s in sides]
        widths = [self._width(name) for node in nodes for name in columns_of(node)]
        return [np.asarray(side, dtype=f"f{max(widths, default=8)}") for side in sides]

    def _width(self, name: str) -> int:
        """In bytes: of the floats that the column holds, or held when the model was fitted."""
        type_, values = self.scope.types[name], self.block.columns.get(name)
        if type_.version_1:
            return 8
        held = values.itemsize if isinstance(values, np.ndarray) and values.dtype.kind == "f" else 8
        return min(held, 4 if type_.single else 8)

    def _cut(self, call: Call) -> Codes:
        subject = call.arguments[0]
        values = _in_every_row(np.asanyarray(self._stored(subject, call)), self.block.rows)
        numbers, *breaks = self._alike([subject], [values, *breaks_of(call)])
        category = cut(numbers, breaks, call)
        category.codes[np.isnan(values)] = -1
        return category

    def _ranks(self, call: Call) -> list[Floats]:
        """Both sides of a comparison of categories, as positions in one order."""
        sides = [
            Codes(np.array(0), (self._label(text, call),))
            if (text := text_of(side))
            else self._codes(side)
            for side in call.arguments
        ]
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
            category, wanted = (
                self._codes(subject),
                {self._label(m, subject) for m in members.value},
            )
            return _by_label(category, [level in wanted for level in category.labels])
        values = np.asanyarray(self._stored(subject, subject))
        constants = (self._constant(member, subject) for member in members.value)
        numbers, *listed = self._alike([subject], [values, *constants])
        if numbers.dtype.kind in "iu":
            limits = np.iinfo(numbers.dtype)
            listed = [int(m) for m in listed if limits.min <= m <= limits.max and m == int(m)]
        return _unknown_where_missing(np.isin(numbers, np.array(listed, numbers.dtype)), values)


def _filled_wholes(wholes: NDArray[Any], gaps: NDArray[np.bool_], value: int) -> NDArray[Any]:
    if not gaps.any():
        return with_gaps(wholes, gaps)
    fits = (
        wholes.dtype == object or np.iinfo(wholes.dtype).min <= value <= np.iinfo(wholes.dtype).max
    )
    filled = wholes.astype(wholes.dtype if fits else object)
    filled[gaps] = value
    return with_gaps(filled, [])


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
