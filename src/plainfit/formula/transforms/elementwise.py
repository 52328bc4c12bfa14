"""Arithmetic, and the functions that take each row's numbers to a number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, log

import numpy as np

from plainfit.blocks import Kind, Values
from plainfit.formula.evaluation import Evaluation, unknown_where_missing
from plainfit.formula.kinds import Types, check_numbers, with_quoted_dates
from plainfit.formula.nodes import Call, constant_of
from plainfit.formula.spelling import spell
from plainfit.formula.transforms.base import Transform
from plainfit.linalg import Floats


@dataclass
class Elementwise(Transform):
    name: str
    function: Callable[..., Floats]
    slopes: Callable[..., Sequence[Floats | float]]
    """Its derivative in each argument."""
    defined: str = ""
    """Its domain, with the arguments by number: '{0} > 0'."""
    is_logarithm: bool = False

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        return self.function(*(evaluation.numbers(each, call) for each in call.arguments))

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        return self.slopes(*(evaluation.numbers(each, call) for each in call.arguments))[at]

    def domain(self, call: Call) -> str | None:
        return self.defined.format(*map(spell, call.arguments)) or None


class Identity(Transform):
    name, example = "I", "I(x + 1)"
    passes_labels = is_linear = True

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        return kinds[0]

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        return evaluation.of(call.arguments[0])

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        return 1.0


class Additive(Elementwise):
    """A date moved by some days is a date, and the gap between two dates is a number."""

    is_linear = True

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        kinds = with_quoted_dates(call, kinds, types) if self.name == "-" else kinds
        check_numbers(call, kinds, types)
        moves_a_date = len(kinds) == 2 and kinds.count("date") == 1
        return "date" if moves_a_date and (self.name == "+" or kinds[0] == "date") else "number"


class Multiplicative(Elementwise):
    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return inf if self.name == "/" and degrees[1] else sum(degrees)


class Exponentiation(Transform):
    name = "^"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        base, exponent = map(evaluation.numbers, call.arguments)
        if exponent.ndim == 0 and abs(exponent) > 0:
            return np.asarray(base ** float(exponent))
        # By IEEE's rules, NaN^0 and 1^NaN are 1.
        return unknown_where_missing(base**exponent, base, exponent)

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        base, power = map(evaluation.numbers, call.arguments)
        return np.asarray(base**power * np.log(base) if at else power * base ** (power - 1))

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        power = constant_of(call.arguments[1])
        return degrees[0] * power if isinstance(power, float) and power in range(1, 31) else inf


FUNCTIONS = (
    Identity(),
    Elementwise("log", np.log, lambda x: [1 / x], "{0} > 0", is_logarithm=True),
    Elementwise("log2", np.log2, lambda x: [1 / (x * log(2))], "{0} > 0", is_logarithm=True),
    Elementwise("log10", np.log10, lambda x: [1 / (x * log(10))], "{0} > 0", is_logarithm=True),
    Elementwise("log1p", np.log1p, lambda x: [1 / (1 + x)], "{0} > -1"),
    Elementwise("exp", np.exp, lambda x: [np.exp(x)]),
    Elementwise("sqrt", np.sqrt, lambda x: [0.5 / np.sqrt(x)], "{0} >= 0"),
    Elementwise("abs", np.abs, lambda x: [np.sign(x)]),
    Elementwise("offset", np.positive, lambda x: [1.0]),  # `expand` takes it out of the terms
)
OPERATORS = (
    Additive("+", np.add, lambda a, b: [1.0, 1.0]),
    Additive(
        "-", lambda a, b=None: -a if b is None else a - b, lambda *sides: [1.0, -1.0][-len(sides) :]
    ),
    Multiplicative("*", np.multiply, lambda a, b: [b, a]),
    Multiplicative("/", np.divide, lambda a, b: [1 / b, -a / b / b], "{1} != 0"),
    Exponentiation(),
)
