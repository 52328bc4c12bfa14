"""The way from a case's values to the formula's variables, as steps that need no formula function.

The page keeps a list of values, which begins with the fields'. Each step adds to it. For
`log(area / rooms)`, with `area` and `rooms` at places 0 and 1:

    {"of": [0, 1], "by": "/"}        puts their ratio at place 2
    {"of": [2], "starts": ...}       looks up its logarithm, and puts that at place 3
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plainfit.blocks import Block, Codes, Values, row_count, rows_at, taken
from plainfit.design.design import Design
from plainfit.formula import Call, Column, Literal, Node, calls_in, columns_of, without_wrapper
from plainfit.formula.evaluation import Evaluation, in_every_row
from plainfit.formula.kinds import check
from plainfit.formula.nodes import walk
from plainfit.formula.transforms.calendar import DatePart
from plainfit.linalg import Floats
from plainfit.present.report.probe.fields import Field
from plainfit.present.report.probe.lookup import (
    Function,
    Piecewise,
    compact,
    listed_table,
    tabulated,
)

# How far past the data a table goes, in its spans: the first of these that is not too long.
_REACHES = (10.0, 1.0, 0.25)
_ARITHMETIC = {"+": "+", "-": "-", "*": "*", "/": "/", "and": "*"}
_QUARTER_HOURS, _MOST_MOMENTS = 96, 400_000


class Untabulated(Exception):
    """These columns would have to be held still."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names


@dataclass(frozen=True)
class _Given(Evaluation):
    given: Mapping[Node, Values]

    def of(self, node: Node) -> Values:
        return self.given[node] if node in self.given else super().of(node)


class Steps:
    """Columns that are not among the `fields` stay as they are in the row `start`."""

    def __init__(self, design: Design, fields: Sequence[Field], start: Block) -> None:
        self._design, self._start = design, start
        self._fields = {field.variable.name: field for field in fields}
        self._places: dict[Node, int] = {Column(name): at for at, name in enumerate(self._fields)}
        self._count = len(fields)
        self.records: list[dict[str, Any]] = []

    def number(self, node: Node) -> int:
        """The place of its value, or of the first of its columns."""
        field = self._fields.get(node.name) if isinstance(node, Column) else None
        if field is not None and field.levels is not None:
            return self._step(node, None)
        if node not in self._places:
            self._places[node] = self._step(node, None)
        return self._places[node]

    def level(self, factor: int) -> int:
        """The place of a category's number among the design's levels."""
        return self._step(self._design.plan.factors[factor], factor)

    def _step(self, node: Node, factor: int | None) -> int:
        names, bare = list(dict.fromkeys(self._moving(node))), without_wrapper(node)
        if not names:
            values = self._values(node, factor, None, np.zeros(1))[:, 0].tolist()
            return self._added({"of": [], "values": list(map(compact, values))}, len(values))
        if len(names) > 1 and factor is None and isinstance(bare, Call):
            is_binary = len(self._moving_arguments(bare)) == 2
            if is_binary and bare.function in _ARITHMETIC:
                places = [self.number(each) for each in bare.arguments]
                return self._added({"of": places, "by": _ARITHMETIC[bare.function]}, 1)
        operand = self._operand(node, names)
        place = self._places[operand] if isinstance(operand, Column) else self.number(operand)
        function = partial(self._values, node, factor, operand)
        if (table := self._table(node, operand, function)) is None:
            raise Untabulated(names)
        record = {"of": [place], **table.record()}
        if not self._has_levels(operand):
            record["gap"] = list(map(compact, function(np.array([np.nan]))[:, 0].tolist()))
        return self._added(record, len(table.pieces))

    def _added(self, record: dict[str, Any], values: int) -> int:
        self.records.append(record)
        self._count += values
        return self._count - values

    def _moving(self, node: Node) -> Iterator[str]:
        if isinstance(node, Column) and node.name in self._fields:
            yield node.name
        elif isinstance(node, Call) and not node.transform.is_constant:
            for argument in node.arguments:
                yield from self._moving(argument)

    def _moving_arguments(self, call: Call) -> list[Node]:
        return [each for each in call.arguments if any(True for _ in self._moving(each))]

    def _has_levels(self, node: Node) -> bool:
        return isinstance(node, Column) and self._fields[node.name].levels is not None

    def _is_stepwise(self, node: Node) -> bool:
        is_call = isinstance(node, Call) and node.transform.is_stepwise
        return is_call or check(node, self._design.plan.types) in ("boolean", "category")

    def _operand(self, node: Node, names: Sequence[str]) -> Node:
        """The one value that decides the node's."""
        column = Column(names[0])
        # Another table's rounding would move a jump, so that is found from the column itself.
        if len(names) == 1 and (self._has_levels(column) or self._is_stepwise(node)):
            return column
        while isinstance(node, Call) and len(moving := self._moving_arguments(node)) == 1:
            node = without_wrapper(moving[0])
            if check(node, self._design.plan.types) != "category":
                return node
        if len(names) > 1:
            raise Untabulated(names[1:])
        return column

    def _values(self, node: Node, factor: int | None, operand: Node | None, x: Floats) -> Floats:
        given: dict[Node, Values] = {}
        if (
            isinstance(operand, Column)
            and (levels := self._fields[operand.name].levels) is not None
        ):
            given[operand] = taken(levels, x.astype(np.intp))
        elif operand is not None:
            given[operand] = x
        values = self._evaluated(node, given, len(x))
        if not isinstance(values, Codes):
            return np.atleast_2d(np.asarray(in_every_row(values, len(x)), dtype=np.float64))
        assert factor is not None
        numbers = in_every_row(self._design.level_number(factor, values), len(x))
        return np.where(numbers < 0, np.nan, numbers)[None]

    def _evaluated(self, node: Node, given: Mapping[Node, Values], rows: int) -> Values:
        own = Block(1, {name: self._start.columns[name] for name in columns_of(node)})
        block = rows_at(own, np.zeros(rows, dtype=np.intp))
        moved = {each.name: values for each, values in given.items() if isinstance(each, Column)}
        block = replace(block, columns={**block.columns, **moved})
        with np.errstate(all="ignore"):
            return _Given(block, self._design.scope, given).of(node)

    def _table(self, node: Node, operand: Node, function: Function) -> Piecewise | None:
        if self._has_levels(operand):
            field = self._fields[columns_of(operand)[0]]
            return listed_table(function, np.arange(float(len(field.labels))))
        is_stepwise = self._is_stepwise(node)
        is_calendar = any(isinstance(call.transform, DatePart) for call in calls_in(node))
        for reach in _REACHES:
            low, high = self._span(operand, reach)
            if is_stepwise and is_calendar and isinstance(operand, Column):
                a_day = 1 if self._fields[operand.name].variable.spread.whole else _QUARTER_HOURS
                first, last = np.floor(low * a_day), np.ceil(high * a_day)
                is_short = last - first < _MOST_MOMENTS
                table = listed_table(function, np.arange(first, last) / a_day) if is_short else None
            else:
                table = tabulated(function, low, high, self._corners(node), is_stepwise)
            if table is not None:
                return table
        return None

    def _span(self, operand: Node, reach: float) -> tuple[float, float]:
        """Its least and greatest value, with a margin, as its columns go so far past the data."""
        if isinstance(operand, Column):
            return self._fields[operand.name].span(reach)
        fields = [self._fields[name] for name in dict.fromkeys(self._moving(operand))]
        draws, given = np.random.default_rng(0), dict[Node, Values]()
        for field in fields:
            tried = field.tried(reach)
            given[field.variable.node] = taken(tried, draws.permutation(4_000) % row_count(tried))
        values = np.asarray(self._evaluated(operand, given, 4_000), dtype=np.float64)
        known = values[np.isfinite(values)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        margin = (high - low) / 2 or 1.0
        return low - margin, high + margin

    def _corners(self, node: Node) -> Iterator[float]:
        """Its constants, and what it learnt, such as knots."""
        for part in walk(node):
            found: Sequence[Any] = ()
            if isinstance(part, Literal):
                found = part.value if isinstance(part.value, tuple) else (part.value,)
            elif isinstance(part, Call) and part.transform.learns(part):
                found = Evaluation(self._start, self._design.scope).state(part)
            yield from (each for each in found if isinstance(each, float))
