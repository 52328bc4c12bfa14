"""Arithmetic, and the functions that take each row's numbers to a number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import e, inf, log, pi

import numpy as np

from plainfit.blocks import Kind, Values
from plainfit.formula.evaluation import Evaluation, unknown_where_missing
from plainfit.formula.kinds import Types, check_numbers, with_quoted_dates
from plainfit.formula.nodes import Call, Column, Literal, Named, Node, constant_of
from plainfit.formula.spelling import spell
from plainfit.formula.transforms.base import Transform
from plainfit.linalg import Floats


@dataclass
class Elementwise(Transform):
    name: str
    function: Callable[..., Floats]
    slopes: Callable[..., Sequence[Floats | float]] | None
    """Its derivative in each argument; None if it is stepwise."""
    defined: str = ""
    """Its domain, with the arguments by number: '{0} > 0'."""
    is_logarithm: bool = False

    def __post_init__(self) -> None:
        self.is_stepwise = self.slopes is None

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        return self.function(*(evaluation.numbers(each, call) for each in call.arguments))

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        assert self.slopes is not None
        return self.slopes(*(evaluation.numbers(each, call) for each in call.arguments))[at]

    def domain(self, call: Call) -> str | None:
        return self.defined.format(*map(spell, call.arguments)) or None


class Logarithm(Elementwise):
    example = "log(x) or log(x, 10)"
    parameters = ("x", "base")

    def argument(self, parameter: str, node: Node) -> Node:
        base = constant_of(node)
        if parameter == "base" and not (isinstance(base, float) and 0 < base != 1):
            raise self.misuse(node.place, "needs a positive number other than 1 as its base")
        return super().argument(parameter, node)

    def spelled_out(self, call: Call) -> Node:
        subject, *base = call.arguments
        natural = Call("log", (subject,))
        return Call("/", (natural, Literal(log(constant_of(base[0]))))) if base else call


class Logit(Elementwise):
    def spelled_out(self, call: Call) -> Node:
        (share,) = call.arguments
        return Call("log", (Call("/", (share, Call("-", (Literal(1.0), share)))),))


class Round(Elementwise):
    example = "round(x) or round(x, 2)"
    parameters = ("x", "digits")

    def argument(self, parameter: str, node: Node) -> Node:
        if parameter == "digits":
            self.require_whole(node, "number of digits", -20, 20)
        return super().argument(parameter, node)


class Periodic(Elementwise):
    """In here `pi` is the number. Anywhere else it may well be a column, such as inflation."""

    def argument(self, parameter: str, node: Node) -> Node:
        return _with_pi(super().argument(parameter, node))


def _with_pi(node: Node) -> Node:
    if isinstance(node, Call):
        return replace(node, arguments=tuple(map(_with_pi, node.arguments)))
    is_pi = isinstance(node, Column) and node.place.typed == "pi"
    return Named(pi, node.place, "pi") if is_pi else node


class AsNumber(Elementwise):
    is_linear = True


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


def _log(x: Floats, base: Floats | None = None) -> Floats:
    """As in R, the usual bases give whole numbers at their powers."""
    if base is None:
        return np.log(x)
    return np.log10(x) if base == 10 else np.log2(x) if base == 2 else np.log(x) / np.log(base)


FUNCTIONS = (
    Identity(),
    AsNumber("as.numeric", np.positive, lambda x: [1.0]),
    Logit(
        "logit", lambda p: np.log(p / (1 - p)), lambda p: [1 / (p * (1 - p))], "{0} > 0 and {0} < 1"
    ),
    Round("round", lambda x, digits=0: np.asarray(np.round(x, int(digits))), None),
    Elementwise("floor", np.floor, None),
    Elementwise("ceiling", np.ceil, None),
    Periodic("sin", np.sin, lambda x: [np.cos(x)]),
    Periodic("cos", np.cos, lambda x: [-np.sin(x)]),
    Logarithm("log", _log, lambda x, base=e: [1 / (x * log(base))], "{0} > 0", is_logarithm=True),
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
