"""R packages' names for powers. Each is stored as the arithmetic that it stands for."""

from plainfit.formula.nodes import Call, Literal, Node, constant_of, without_wrapper
from plainfit.formula.transforms.base import Transform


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


FUNCTIONS = (Inverse(), BoxCox())
