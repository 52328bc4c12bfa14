"""Work out an expression on one block of rows. Missing is NaN throughout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import MARKERS_IN_ANY_CASE, Block, Codes, Values, as_seen
from plainfit.dates import days_of, microseconds, moments
from plainfit.formula.kinds import Types, check, is_version_1, zone_in
from plainfit.formula.levels import as_codes
from plainfit.formula.nodes import Call, Column, Literal, Node, columns_of, without_wrapper
from plainfit.integers import LongInteger, exact, unrounded
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Mask

# What one call learnt: numbers, or labels.
State: TypeAlias = tuple[Any, ...]
Learnt: TypeAlias = Mapping[str, State]


@dataclass(frozen=True)
class Scope:
    """What an expression needs besides rows: the columns' types, and what its functions learnt."""

    types: Types
    learnt: Learnt = field(default_factory=dict)

    @lazy
    def has_zones(self) -> bool:
        return any(type_.zone for type_ in self.types.values())


def evaluate(node: Node, block: Block, scope: Scope) -> Values:
    """A checked node's value in each row. Outside a function's domain it is NaN or infinite.

    The result may be the block's own array, or read-only. A call with k columns gives k rows.
    """
    if isinstance(node, Column):
        return block.columns[node.name]
    with np.errstate(all="ignore"):
        values = Evaluation(block, scope).of(node)
    if isinstance(values, Codes):
        return Codes(in_every_row(values.codes, block.rows), values.labels)
    return in_every_row(values, block.rows)


def is_missing(values: Values) -> Mask:
    return values.codes < 0 if isinstance(values, Codes) else np.isnan(values)


def in_every_row(values: NDArray[Any], rows: int) -> NDArray[Any]:
    return values if np.ndim(values) else np.broadcast_to(values, (rows,))


@dataclass(frozen=True)
class Evaluation:
    """What a transform works with. Constants stay zero-dimensional, and NumPy spreads them."""

    block: Block
    scope: Scope

    def of(self, node: Node) -> Values:
        if isinstance(node, Column):
            return self.block.columns[node.name]
        if isinstance(node, Literal):
            if isinstance(node.value, str):
                return Codes(np.array(0), (node.value,))
            return np.array(node.value, dtype=np.float64)
        return node.transform.apply(node, self)

    def state(self, call: Call) -> State:
        """What the call learnt."""
        return self.scope.learnt[call.state_name]

    def numbers(self, node: Node, within: Call | None = None) -> Floats:
        return np.asarray(self.stored(node, within or node), dtype=np.float64)

    def stored(self, node: Node, within: Node) -> Any:
        """Numbers as they are held: a column in its own dtype, a constant as Python's number."""
        node = without_wrapper(node)
        if isinstance(node, Literal):
            return self.constant(node.value, within)
        values, types = self.of(node), self.scope.types
        # Beside a time with a zone, a date with none is in that zone, as one in quotes is.
        zone = zone_in(within, types) if self.scope.has_zones else None
        if zone and not zone_in(node, types) and check(node, types) == "date":
            return moments(np.atleast_1d(np.asarray(values)), zone)
        return values

    def constant(self, value: Any, within: Node) -> Any:
        # Where numbers are wanted, the only text that passes the check is a date.
        if isinstance(value, str):
            return days_of(value, zone_in(within, self.scope.types))
        return value

    def label(self, text: object, within: Node) -> str:
        """Text in quotes, spelled as the labels that it goes with are."""
        return str(text) if is_version_1(within, self.scope.types) else as_seen(str(text))

    def codes(self, node: Node) -> Codes:
        values = self.of(node)
        if isinstance(values, Codes):
            return values
        types, values = self.scope.types, in_every_row(values, self.block.rows)
        return as_codes(values, check(node, types), zone_in(node, types))

    def unmarked(self, node: Node) -> Values:
        """With the usual markers, such as R's NA, as gaps."""
        values = self.of(node)
        if not isinstance(values, Codes) or MARKERS_IN_ANY_CASE.isdisjoint(values.labels):
            return values
        if is_version_1(node, self.scope.types):
            return values
        marked = np.array([*(label in MARKERS_IN_ANY_CASE for label in values.labels), True])
        return Codes(np.where(marked[values.codes], np.intp(-1), values.codes), values.labels)

    def alike(self, nodes: Sequence[Node], sides: Sequence[Any]) -> list[Any]:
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
        widths = [self._width(name) for name in columns_of(*nodes)]
        return [np.asarray(side, dtype=f"f{max(widths, default=8)}") for side in sides]

    def _width(self, name: str) -> int:
        """In bytes: of the floats that the column holds, or held when the model was fitted."""
        type_, values = self.scope.types[name], self.block.columns.get(name)
        if type_.version_1:
            return 8
        held = values.itemsize if isinstance(values, np.ndarray) and values.dtype.kind == "f" else 8
        return min(held, 4 if type_.single else 8)


def by_label(category: Codes, answers: Sequence[float]) -> Floats:
    """Each row's answer, from one answer a label. The code -1 picks the NaN at the end."""
    return np.asarray(np.array([*answers, np.nan]).take(category.codes))


def unknown_where_missing(values: NDArray[Any], *operands: Floats) -> Floats:
    result = np.asarray(values, dtype=np.float64)
    for operand in operands:
        missing = np.isnan(operand)
        if missing.any():
            result = np.where(missing, np.nan, result)
    return result
