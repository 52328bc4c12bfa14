"""Other tools' ways to choose a category's coding, and sum coding itself."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plainfit.blocks import Block, Kind, Values
from plainfit.formula.evaluation import Evaluation, Scope, State
from plainfit.formula.kinds import Types
from plainfit.formula.levels import order_levels, rows_by_level
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Call, Literal, Node, is_call
from plainfit.formula.spelling import spell
from plainfit.formula.transforms.base import Transform, are_numbers

# Each level takes a dense column.
_MOST_LEVELS = 500


class Treatment(Transform):
    """It has a meaning only inside `C`, which takes its baseline."""

    name, example = "Treatment", 'C(g, Treatment("b"))'
    parameters: tuple[str, ...] = ("reference",)
    required = 0

    def argument(self, parameter: str, node: Node) -> Node:
        if not isinstance(node, Literal) or isinstance(node.value, tuple):
            raise self.misuse(node.place, "needs a level: a number, or text in quotes")
        return node

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        raise self.misuse(call.place, "goes inside C()")


class Relevel(Treatment):
    name, example = "relevel", 'relevel(g, ref="b")'
    parameters, required = ("x", "ref"), 2

    def argument(self, parameter: str, node: Node) -> Node:
        own = Treatment if parameter == "ref" else Transform
        return own.argument(self, parameter, node)

    def stored(self, call: Call) -> Node:
        subject, base = call.arguments
        assert isinstance(base, Literal)
        is_plain = is_call(subject, "C") and len(subject.arguments) == 1
        arguments = subject.arguments if isinstance(subject, Call) and is_plain else (subject,)
        return Call("C", arguments, (("base", base),), call.place)


class _Levels(NamedTuple):
    rows: Counter[str]
    types: Types


class SumCoding(Transform):
    """`C(g, Sum)`: for each level but the last, 1 in that level and -1 in the last.

    To the fit these are columns of numbers. It learns the levels, and then the rows in each.
    """

    name, example = "C", "C(g, Sum)"
    takes_any_kind = codes_levels = True

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        found, levels = evaluation.codes(call.arguments[0]), self.levels(evaluation.state(call))
        codes = found.among(list(levels))
        columns = np.asarray(np.arange(len(levels) - 1)[:, None] == codes, dtype=np.float64)
        columns[:, codes == len(levels) - 1], columns[:, codes < 0] = -1.0, np.nan
        return columns

    def learns(self, call: Call) -> bool:
        return True

    def summarize(self, call: Call, block: Block, scope: Scope) -> _Levels:
        return _Levels(
            rows_by_level(Evaluation(block, scope).codes(call.arguments[0])), scope.types
        )

    def merge(self, a: _Levels, b: _Levels) -> _Levels:
        return _Levels(a.rows + b.rows, a.types)

    def finish(self, call: Call, summary: _Levels) -> State:
        if not 2 <= (count := len(summary.rows)) <= _MOST_LEVELS:
            subject = spell(call.arguments[0])
            message = f"Sum coding needs 2 to {_MOST_LEVELS} levels, but {subject} has {count:,}."
            raise error_at(call.place, message, f"Write C({subject}).")
        levels = order_levels(call.arguments[0], summary.rows, summary.types)
        return tuple(each for level in levels for each in (level, float(summary.rows[level])))

    def accepts(self, call: Call, state: State) -> bool:
        labels = {level for level in state[::2] if isinstance(level, str)}
        return 4 <= len(state) == 2 * len(labels) and are_numbers(state[1::2])

    def levels(self, state: State) -> Mapping[str, int]:
        return dict(zip(state[::2], map(int, state[1::2]), strict=True))

    def columns(self, call: Call) -> Sequence[str]:
        return ("[]",)

    def learnt_columns(self, call: Call, state: State) -> Sequence[str]:
        return [f"[{level}]" for level in self.levels(state)][:-1]


SUM_CODING = SumCoding()
