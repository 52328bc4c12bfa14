"""`ns` and `bs`, as in R's splines package. What they learn is their knots, boundaries and all."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import inf, isfinite

import numpy as np

from plainfit.blocks import Kind, Values
from plainfit.dates import days_of
from plainfit.formula.evaluation import Evaluation, State, in_every_row
from plainfit.formula.kinds import Types, check, check_alike, zone_in
from plainfit.formula.nodes import Call, Literal, Node, constant_of
from plainfit.formula.transforms.base import Transform, Wanted, are_numbers
from plainfit.linalg import Floats
from plainfit.linalg.order import Quantiles
from plainfit.linalg.splines import b_spline_basis, knots_at, natural_basis

MOST_COLUMNS, MAX_DEGREE = 200, 10
_BOUNDARY = "Boundary.knots"


class NaturalSpline(Transform):
    name, example = "ns", "ns(x, 4) or ns(x, knots=[10, 20])"
    parameters = ("x", "df")
    options: Mapping[str, object] = {"knots": None, _BOUNDARY: None}
    is_spline = True

    def least_columns(self, call: Call) -> int:
        """With no knot but the boundaries."""
        return 1

    def basis(self, call: Call, values: Floats, knots: Floats, slopes: bool = False) -> Floats:
        return natural_basis(values, knots, slopes)

    def argument(self, parameter: str, node: Node) -> Node:
        if parameter == "df":
            self.require_whole(node, "df", 1, MOST_COLUMNS)
        return super().argument(parameter, node)

    def option(self, name: str, node: Node) -> Literal:
        given = constant_of(node)
        values = given if isinstance(given, tuple) else (given,)
        if not all(isinstance(v, str) or (isinstance(v, float) and isfinite(v)) for v in values):
            raise self.misuse(node.place, f"needs a list of numbers or dates for {name}=")
        if name == _BOUNDARY and not len(values) == len(set(values)) == 2:
            raise self.misuse(node.place, f"needs two different values for {name}=")
        if len(values) > MOST_COLUMNS:
            raise self.misuse(node.place, f"takes at most {MOST_COLUMNS} knots")
        return Literal(values, node.place)

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        kind = super().kind(call, kinds, types)
        if call.arguments[1:] and "knots" in dict(call.options):
            raise self.misuse(call.place, "takes df or knots=, but not both")
        if len(self.columns(call)) < (least := self.least_columns(call)):
            raise self.misuse(call.place, f"needs df of at least its degree, {least}")
        for _, listed in call.options:
            for value in listed.value if isinstance(listed.value, tuple) else ():
                knot = Literal(value, listed.place)
                check_alike(call, knot, kinds[0], check(knot, types), types)
        return kind

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        values = in_every_row(evaluation.numbers(call.arguments[0]), evaluation.block.rows)
        return self.basis(call, values, np.array(evaluation.state(call)))

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        values = in_every_row(evaluation.numbers(call.arguments[0]), evaluation.block.rows)
        return self.basis(call, values, np.array(evaluation.state(call)), slopes=True)

    def learns(self, call: Call) -> bool:
        return True

    def quantiles(self, call: Call, types: Types) -> Wanted:
        gaps = len(self.columns(call)) - self.least_columns(call) + 1 if call.arguments[1:] else 1
        low, high = _given(call, _BOUNDARY, types) or (-inf, inf)
        return Wanted(np.linspace(0, 1, gaps + 1), low, high)

    def from_quantiles(self, call: Call, found: Quantiles, types: Types) -> State:
        if ends := _given(call, _BOUNDARY, types):
            inner = found.values[1:-1].tolist()
        else:
            ends, inner = found.values[[0, -1]].tolist(), knots_at(found).tolist()
        inner = _given(call, "knots", types) or inner
        return tuple(sorted({*ends, *(knot for knot in inner if ends[0] < knot < ends[1])}))

    def accepts(self, call: Call, state: State) -> bool:
        is_rising = are_numbers(state) and all(a < b for a, b in pairwise(state))
        return is_rising and 0 < len(state) <= len(self.columns(call)) + 1

    def columns(self, call: Call) -> Sequence[str]:
        if call.arguments[1:]:
            return _numbered(int(constant_of(call.arguments[1])))
        return _numbered(self.least_columns(call) + len(call.option("knots", ())))

    def includes(self, call: Call, node: Node) -> bool:
        """Its own line, and a spline whose knots are every second or third of its own."""
        if isinstance(node, Call) and node.function == call.function == "ns":
            is_alike = node.arguments[0] == call.arguments[0] and not (node.options or call.options)
            return is_alike and not len(self.columns(call)) % len(self.columns(node))
        return node == call.arguments[0]

    def curve_of(self, call: Call) -> Node:
        return call.arguments[0]

    def knots(self, state: State) -> Sequence[float]:
        return tuple(map(float, state))

    def learnt_columns(self, call: Call, state: State) -> Sequence[str]:
        return _numbered(self.least_columns(call) + len(state) - 2 if state[1:] else 1)


class BSpline(NaturalSpline):
    name, example = "bs", "bs(x, 5) or bs(x, knots=[10, 20], degree=2)"
    options: Mapping[str, object] = {**NaturalSpline.options, "degree": 3}

    def least_columns(self, call: Call) -> int:
        return int(call.option("degree", 3))

    def basis(self, call: Call, values: Floats, knots: Floats, slopes: bool = False) -> Floats:
        return b_spline_basis(values, knots, self.least_columns(call), slopes)

    def option(self, name: str, node: Node) -> Literal:
        if name != "degree":
            return super().option(name, node)
        return self.require_whole(node, "degree", 1, MAX_DEGREE)


def _given(call: Call, option: str, types: Types) -> list[float]:
    zone, values = zone_in(call, types), call.option(option, ())
    return sorted((days_of(v, zone) or 0.0) if isinstance(v, str) else float(v) for v in values)


def _numbered(count: int) -> list[str]:
    return [f"[{number}]" for number in range(1, count + 1)]
