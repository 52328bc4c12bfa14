"""Functions that make a category."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from plainfit.blocks import Codes, Kind, Values
from plainfit.formula.evaluation import Evaluation, State, in_every_row
from plainfit.formula.kinds import Types, wrong_kind
from plainfit.formula.levels import level_named
from plainfit.formula.nodes import Call, Literal, Named, Node, SumCoded, constant_of, is_call
from plainfit.formula.spelling import spell_number
from plainfit.formula.transforms.base import Transform, Wanted
from plainfit.integers import exact
from plainfit.linalg.order import Quantiles

_MOST_INTERVALS, _FEW_BREAKS = 1_000, 100
_INTERVAL = re.compile(r"[(\[](-?[0-9]+\.?[0-9]*(?:e[-+][0-9]+)?),.+")


class Categorical(Transform):
    name, example = "C", 'C(x), C(x, base="a") or C(x, Sum)'
    parameters = ("x", "contrast")
    options: Mapping[str, object] = {"base": None}
    gives, passes_labels, takes_any_kind = "category", True, True

    def stored(self, call: Call) -> Node:
        subject, *contrast = call.arguments
        if not contrast:
            return call
        (given,), name = contrast, contrast[0].place.typed.strip("\"'")
        if name in ("Sum", "contr.sum") and not call.options:
            return SumCoded("C", (subject, Named(0.0, given.place, "Sum")), (), call.place)
        if name in ("Treatment", "contr.treatment"):
            return Call("C", (subject,), call.options, call.place)
        if not is_call(given, "Treatment") or call.options:
            raise self.misuse(given.place, "takes one of Sum, Treatment and base=")
        base = [("base", level) for level in given.arguments if isinstance(level, Literal)]
        return Call("C", (subject,), tuple(base), call.place)

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        return evaluation.codes(call.arguments[0])

    def baseline(self, call: Call) -> Literal | None:
        return dict(call.options).get("base")


class Indicators(Categorical):
    """`i(period, ref=5)`, whose reference never has a column. Several references share one level.

    The grammar turns `i(period, treat)` into `i(period):treat`.
    """

    name, example = "i", "i(period, treat, ref=5)"
    parameters = ("x", "by")
    options: Mapping[str, object] = {"ref": None}
    keeps_levels = True

    def stored(self, call: Call) -> Node:
        return call

    def argument(self, parameter: str, node: Node) -> Node:
        if isinstance(node, Literal):
            raise self.misuse(node.place, "takes columns, and then its reference as ref=")
        return super().argument(parameter, node)

    def option(self, name: str, node: Node) -> Literal:
        if isinstance(node, Literal) and isinstance(node.value, tuple) and node.value:
            return node
        return super().option(name, node)

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        if len(kinds) > 1:
            raise self.misuse(call.place, "of two columns must be a term of its own")
        return super().kind(call, kinds, types)

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        found, subject = evaluation.codes(call.arguments[0]), call.arguments[0]
        if len(self.references(call)) < 2:
            return found
        types = evaluation.scope.types
        first, *others = (level_named(each, subject, types) for each in self.references(call))
        merged = [first if level in others else level for level in found.labels]
        return Codes.merging(found.codes, merged)

    def baseline(self, call: Call) -> Literal | None:
        return next(iter(self.references(call)), None)

    @staticmethod
    def references(call: Call) -> list[Literal]:
        if (given := dict(call.options).get("ref")) is None:
            return []
        values = given.value if isinstance(given.value, tuple) else [given.value]
        return [Literal(value, given.place) for value in values]


class Cut(Transform):
    """The interval that each value lies in, or missing outside them all."""

    name, example = "cut", "cut(x, [0, 10, 20]) or cut(x, 4)"
    parameters, required = ("x", "breaks"), 2
    options: Mapping[str, object] = {"right": True}
    gives, is_binning = "category", True

    def argument(self, parameter: str, node: Node) -> Node:
        if parameter != "breaks":
            return super().argument(parameter, node)
        if isinstance(values := constant_of(node), float):
            return self.require_whole(node, "number of intervals", 2, _MOST_INTERVALS)
        if not isinstance(values, tuple) or not all(isinstance(value, float) for value in values):
            raise self.misuse(node.place, "needs a list of numbers as its breaks")
        breaks = sorted(values, key=exact)
        if len(breaks) < 2 or len(set(map(exact, breaks))) < len(breaks):
            raise self.misuse(node.place, "needs two or more breaks, all different")
        return Literal(tuple(breaks), node.place)

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        if kinds[0] == "date":
            advice = 'Cut the days since a date: cut(day - "2024-01-01", [0, 30, 60]).'
            raise wrong_kind(call, 0, "date", "numbers", advice)
        return super().kind(call, kinds, types)

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        subject, closed_right = call.arguments[0], "right" not in dict(call.options)
        stored = np.asanyarray(evaluation.stored(subject, call))
        stored = in_every_row(stored, evaluation.block.rows)
        ends = evaluation.state(call) if self.learns(call) else constant_of(call.arguments[1])
        values, *breaks = evaluation.alike([subject], [stored, *ends])
        if values.dtype.kind == "f" and len(breaks) > _FEW_BREAKS:
            codes = np.searchsorted(breaks, values, side="left" if closed_right else "right") - 1
        else:  # a search is slower, and would round whole numbers
            codes = np.full(len(values), -1, np.int8 if len(breaks) <= _FEW_BREAKS else np.intp)
            for end in breaks:
                codes += values > end if closed_right else values >= end
        codes[(codes == len(breaks) - 1) | np.isnan(stored)] = -1
        return Codes(codes, _intervals(ends, closed_right))

    def learns(self, call: Call) -> bool:
        return isinstance(constant_of(call.arguments[1]), float)

    def quantiles(self, call: Call, types: Types) -> Wanted:
        return Wanted(np.array([0.0, 1.0]))

    def from_quantiles(self, call: Call, found: Quantiles, types: Types) -> State:
        """R's breaks: evenly spaced, with each end moved out by a thousandth of the range."""
        (low, high), count = found.values.tolist(), len(self.stand_in(call))
        margin = (high - low or abs(low) or 1.0) / 1000
        outer = low - margin, high + margin
        inner = np.linspace(*((low, high) if low < high else outer), count)[1:-1]
        return (outer[0], *inner.tolist(), outer[1])

    def stand_in(self, call: Call) -> State:
        return tuple(map(float, range(int(constant_of(call.arguments[1])) + 1)))

    def level_order(self, call: Call, labels: Sequence[str]) -> Sequence[str]:
        if not self.learns(call):
            return _intervals(constant_of(call.arguments[1]), call.option("right", True))
        lows = {level: found[1] for level in labels if (found := _INTERVAL.fullmatch(level))}
        return sorted(lows, key=lambda level: float(lows[level]))


def _intervals(breaks: Sequence[float], closed_right: bool) -> tuple[str, ...]:
    """R's labels: three significant digits, or as many as tell the breaks apart."""
    for digits in range(3, 18):
        ends = [f"{value:.{digits}g}".replace("inf", "Inf") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    else:
        ends = list(map(spell_number, breaks))
    form = "({},{}]" if closed_right else "[{},{})"
    return tuple(form.format(low, high) for low, high in pairwise(ends))
