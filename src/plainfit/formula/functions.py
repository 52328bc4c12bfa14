"""The functions that a formula may call, and the one form in which each call is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from plainfit.errors import PlainfitError, suggestion
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Call, Column, Literal, Node, Place
from plainfit.formula.queries import learns, walk
from plainfit.formula.tokens import back_ticked
from plainfit.integers import exact

MAX_POLY_DEGREE = 25
_MATHEMATICAL = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")


@dataclass(frozen=True)
class _Signature:
    example: str
    parameters: tuple[str, ...] = ("x",)
    required: int = 1
    options: tuple[str, ...] = ()


_SIGNATURES = {
    **{
        name: _Signature(f"{name}(x)")
        for name in (*_MATHEMATICAL, "missing", "scale", "mean", "sd", "offset")
    },
    "I": _Signature("I(x + 1)"),
    "C": _Signature('C(x) or C(x, base="a")', options=("base",)),
    "cut": _Signature("cut(x, [0, 10, 20])", ("x", "breaks"), 2, ("right",)),
    "fill": _Signature('fill(x, 0), fill(x, mean(x)) or fill(x, "none")', ("x", "value"), 2),
    "center": _Signature("center(x) or center(x, 3)", ("x", "at")),
    "poly": _Signature("poly(x, 2) or poly(x, 2, raw=True)", ("x", "degree"), 2, ("raw",)),
    "contains": _Signature('contains(x, "text")', ("x", "text"), 2),
}
_SYNONYMS = {"factor": "C", "as.factor": "C"}
_SWITCH_DEFAULTS = {"raw": False, "right": True}

# What other tools' users type out of habit.
_INSTEAD = {
    "Q": "Put an awkward name in back-ticks: `floor area`.",
    "ln": "The natural logarithm is log(x).",
    "standardize": "For z-scores, write scale(x).",
    **dict.fromkeys(("Treatment", "relevel"), 'To choose the baseline, write C(x, base="a").'),
    **dict.fromkeys(("is.na", "isna", "isnull", "is_null"), "Write missing(x)."),
    **dict.fromkeys(("power", "pow", "square"), "Write a power as x^2."),
    **dict.fromkeys(("bs", "ns", "cr", "s"), "There are no splines. For a curve, try poly(x, 3)."),
    "cbind": "Fit one response at a time.",
}


def known_function(name: str, place: Place) -> str:
    """The name under which a function is stored. `place` is that of the name."""
    function = _SYNONYMS.get(name, name)
    if function in _SIGNATURES:
        return function
    bare = name.removeprefix("np.").removeprefix("numpy.").removeprefix("math.")
    advice = _INSTEAD.get(bare) or suggestion(bare, [*_SIGNATURES, *_SYNONYMS])
    whole = place.text[place.start : place.text.find(")", place.end) + 1]
    if whole and (" (" in whole or not advice):
        advice = f"{advice} If this is a column's name, write {back_ticked(whole[:80])}.".lstrip()
    raise error_at(place, f"There is no function named {name!r}.", advice)


def make_call(
    function: str, positional: Sequence[Node], named: Mapping[str, Node], place: Place
) -> Call:
    """Match the arguments to the function's parameters, and check those that are constants."""
    signature = _SIGNATURES[function]
    if len(positional) > len(signature.parameters):
        extra = positional[len(signature.parameters)]
        raise _misuse(function, extra.place, "has too many arguments")
    given = dict(zip(signature.parameters, positional, strict=False))
    for name, value in named.items():
        if name in given or name not in (*signature.parameters, *signature.options):
            raise _misuse(function, value.place, f"cannot take {name}= here")
        given[name] = value
    if any(name not in given for name in signature.parameters[: signature.required]):
        raise _misuse(function, place, "lacks an argument")
    arguments = tuple(
        _argument(function, name, given[name]) for name in signature.parameters if name in given
    )
    options = [
        (name, _option(function, name, given[name])) for name in named if name in signature.options
    ]
    changed = tuple(pair for pair in options if pair[1].value is not _SWITCH_DEFAULTS.get(pair[0]))
    call = Call(function, arguments, changed, place)
    if learns(call):
        refuse_learning(arguments[0], f"inside {function}(), which learns from them too")
    return call


def refuse_learning(node: Node, where: str) -> None:
    for part in walk(node):
        if isinstance(part, Call) and learns(part):
            raise error_at(
                part.place,
                f"{part.function}() learns from the rows of the fit, so it cannot go {where}.",
                "Write out the number that it stands for, or add the result to the table.",
            )


def refuse_as_operand(node: Node) -> None:
    """Refuse what is not one value a row: a list, an offset or a polynomial."""
    if isinstance(node, Literal) and isinstance(node.value, tuple):
        raise error_at(node.place, "A list cannot go here.", "Lists go after 'in', and in cut().")
    if isinstance(node, Call) and node.function in ("offset", "poly"):
        raise error_at(
            node.place,
            f"{node.function}() cannot be part of an expression or the response.",
            "Make it a term of its own, after the '~'.",
        )


def is_constant(node: Node) -> bool:
    """Whether the node has the same value in every row."""
    if isinstance(node, Call):
        return node.function in ("mean", "sd") or all(map(is_constant, node.arguments))
    return isinstance(node, Literal)


def _argument(function: str, parameter: str, node: Node) -> Node:
    value = node.value if isinstance(node, Literal) else None
    if parameter == "breaks":
        return _breaks(node)
    refuse_as_operand(node)
    if parameter == "degree" and (
        type(value) is not float or value not in range(1, MAX_POLY_DEGREE + 1)
    ):
        raise _misuse(function, node.place, f"needs a whole degree from 1 to {MAX_POLY_DEGREE}")
    if parameter == "at" and not isinstance(value, float | str):
        raise _misuse(function, node.place, "needs a number or a date to center at")
    if parameter == "text" and not isinstance(value, str):
        raise _misuse(function, node.place, "needs text in quotes")
    if parameter == "value" and not is_constant(node):
        raise _misuse(function, node.place, "needs one value for all rows")
    return node


def _breaks(node: Node) -> Literal:
    values = node.value if isinstance(node, Literal) else None
    if not isinstance(values, tuple) or not all(isinstance(value, float) for value in values):
        raise _misuse("cut", node.place, "needs a list of numbers as its breaks")
    breaks = sorted((value for value in values if isinstance(value, float)), key=exact)
    if len(breaks) < 2 or len(set(map(exact, breaks))) < len(breaks):
        raise _misuse("cut", node.place, "needs two or more breaks, all different")
    return Literal(tuple(breaks), node.place)


def _option(function: str, name: str, node: Node) -> Literal:
    if name in _SWITCH_DEFAULTS:
        if isinstance(node, Column) and node.name in ("T", "F", "true", "false"):
            return Literal(node.name in ("T", "true"), node.place)
        if not (isinstance(node, Literal) and isinstance(node.value, bool)):
            raise _misuse(function, node.place, f"needs True or False for {name}=")
    if not isinstance(node, Literal) or isinstance(node.value, tuple):
        raise _misuse(function, node.place, f"needs a number, or text in quotes, for {name}=")
    return node


def _misuse(function: str, place: Place, problem: str) -> PlainfitError:
    return error_at(
        place, f"{function}() {problem}.", f"Write it like {_SIGNATURES[function].example}."
    )
