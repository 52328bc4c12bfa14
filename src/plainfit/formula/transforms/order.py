"""Bounds, and the statistics that rest on the order of a column's values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf

import numpy as np

from plainfit.blocks import Kind, Values
from plainfit.formula.evaluation import Evaluation, State
from plainfit.formula.kinds import Types, check_alike, check_numbers, with_quoted_dates
from plainfit.formula.nodes import Call, Column, Literal, Node, constant_of, is_call
from plainfit.formula.transforms.base import Transform, Wanted
from plainfit.linalg import Floats
from plainfit.linalg.order import Quantiles

_INFINITIES = ("Inf", "inf", "np.inf", "numpy.inf", "math.inf")


@dataclass
class OrderStatistic(Transform):
    name: str
    share: float
    is_constant = True

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        check_numbers(call, kinds, types)
        return "date" if kinds[0] == "date" else "number"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        return np.array(evaluation.state(call)[0])

    def learns(self, call: Call) -> bool:
        return True

    def quantiles(self, call: Call, types: Types) -> Wanted:
        return Wanted(np.array([*map(constant_of, call.arguments[1:])] or [self.share]))

    def from_quantiles(self, call: Call, found: Quantiles, types: Types) -> State:
        return tuple(found.values.tolist())

    def stand_in(self, call: Call) -> State:
        return (1.0,)


class Extreme(OrderStatistic):
    parameters = ("x", "other")

    def argument(self, parameter: str, node: Node) -> Node:
        if parameter == "other":
            problem = f"gives one number for a whole column; p{self.name}(a, b) goes row by row"
            raise self.misuse(node.place, problem)
        return super().argument(parameter, node)


class Quantile(OrderStatistic):
    example = "quantile(x, 0.9)"
    parameters, required = ("x", "probs"), 2

    def argument(self, parameter: str, node: Node) -> Node:
        share = constant_of(node)
        if parameter == "probs" and not (isinstance(share, float) and 0 <= share <= 1):
            raise self.misuse(node.place, "needs one share from 0 to 1")
        return super().argument(parameter, node)


@dataclass
class Bound(Transform):
    """The first argument, held against each of the others in turn. A gap in any gives a gap."""

    name: str
    example: str
    parameters: tuple[str, ...]
    required: int
    functions: Sequence[np.ufunc] = ()

    def argument(self, parameter: str, node: Node) -> Node:
        is_negated = is_call(node, "-") and len(node.arguments) == 1
        inner = node.arguments[0] if isinstance(node, Call) and is_negated else node
        if isinstance(inner, Column) and inner.place.typed in _INFINITIES:
            return Literal(-inf if is_negated else inf, node.place)
        return super().argument(parameter, node)

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        kinds = with_quoted_dates(call, kinds, types)
        check_numbers(call, kinds, types)
        for other, kind in zip(call.arguments[1:], kinds[1:], strict=True):
            if constant_of(other) not in (-inf, inf):
                check_alike(call, other, kinds[0], kind, types)
        return "date" if kinds[0] == "date" else "number"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        first, *others = (evaluation.numbers(each, call) for each in call.arguments)
        steps = zip(self.functions, others, strict=False)
        return np.asarray(reduce(lambda values, step: step[0](values, step[1]), steps, first))

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        values, *others = (evaluation.numbers(each, call) for each in call.arguments)
        slope: Floats | float = float(at == 0)
        for place, (function, other) in enumerate(zip(self.functions, others, strict=False), 1):
            bounded = function(values, other)
            stays = np.where(values == other, 0.5, bounded == values)
            slope, values = stays * slope + (1 - stays) * (place == at), bounded
        return slope


class Clip(Bound):
    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        low, high = map(constant_of, call.arguments[1:])
        if isinstance(low, float) and isinstance(high, float) and low > high:
            raise self.misuse(call.place, "needs its low bound first")
        return super().kind(call, kinds, types)


_CLIP = "clip(x, 0, 100) or clip(x, -Inf, 100)"
FUNCTIONS = (
    OrderStatistic("median", 0.5),
    Extreme("min", 0.0),
    Extreme("max", 1.0),
    Quantile("quantile", 0.5),
    Clip("clip", _CLIP, ("x", "low", "high"), 3, (np.maximum, np.minimum)),
    Bound("pmin", "pmin(x, 100)", tuple("xyzuvw"), 2, (np.minimum,) * 5),
    Bound("pmax", "pmax(x, 0)", tuple("xyzuvw"), 2, (np.maximum,) * 5),
)
