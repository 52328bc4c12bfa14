"""Other tools' spellings. Each is stored as the expression that it stands for."""

from plainfit.formula.nodes import Call, Column, Literal, Node, constant_of, without_wrapper
from plainfit.formula.transforms.base import Transform


class PowerFunction(Transform):
    """NumPy's spelling of `I(x^2)`."""

    name, example = "power", "power(x, 2) or I(x^2)"
    parameters: tuple[str, ...] = ("x", "exponent")
    required = 2

    def stored(self, call: Call) -> Node:
        base, exponent, *_ = *map(without_wrapper, call.arguments), Literal(2.0)
        return Call("I", (Call("^", (base, exponent), (), call.place),), (), call.place)


class Square(PowerFunction):
    name, example = "square", "square(x) or I(x^2)"
    parameters, required = ("x",), 1


class Quoted(Transform):
    """Patsy's spelling of back-ticks."""

    name, example = "Q", 'Q("floor area")'

    def stored(self, call: Call) -> Node:
        if not (isinstance(name := constant_of(call.arguments[0]), str) and name):
            raise self.misuse(call.place, "needs a column's name in quotes")
        return Column(name, call.place)


class Inverse(Transform):
    """From emmeans."""

    name = "inverse"

    def stored(self, call: Call) -> Node:
        quotient = Call("/", (Literal(1.0), without_wrapper(call.arguments[0])), (), call.place)
        return Call("I", (quotient,), (), call.place)


class BoxCox(Transform):
    """From car: `(x^lambda - 1) / lambda`, whose limit at 0 is `log(x)`."""

    name, example = "bcPower", "bcPower(y, 0.5)"
    parameters, required = ("x", "lambda"), 2

    def argument(self, parameter: str, node: Node) -> Node:
        if parameter == "lambda" and not isinstance(constant_of(node), float):
            raise self.misuse(node.place, "needs a number as its power")
        return super().argument(parameter, node)

    def stored(self, call: Call) -> Node:
        node, power = map(without_wrapper, call.arguments)
        if not constant_of(power):
            return Call("log", (node,), (), call.place)
        for operator, operand in (("^", power), ("-", Literal(1.0)), ("/", power)):
            node = Call(operator, (node, operand), (), call.place)
        return Call("I", (node,), (), call.place)


FUNCTIONS = (PowerFunction(), Square(), Quoted(), Inverse(), BoxCox())
