"""The functions that a formula may call, and the one form in which each call is stored."""

from collections.abc import Mapping, Sequence

from plainfit.errors import suggestion
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Call, Node, Place
from plainfit.formula.queries import calls_in, learns
from plainfit.formula.tokens import KEYWORDS, back_ticked
from plainfit.formula.transforms import TRANSFORMS

_SYNONYMS = {"factor": "C", "as.factor": "C"}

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
    if function in TRANSFORMS:
        return function
    named = [each for each in TRANSFORMS if each.isidentifier() and each not in KEYWORDS]
    bare = name.removeprefix("np.").removeprefix("numpy.").removeprefix("math.")
    advice = _INSTEAD.get(bare) or suggestion(bare, [*named, *_SYNONYMS])
    whole = place.text[place.start : place.text.find(")", place.end) + 1]
    if whole and (" (" in whole or not advice):
        advice = f"{advice} If this is a column's name, write {back_ticked(whole[:80])}.".lstrip()
    raise error_at(place, f"There is no function named {name!r}.", advice)


def make_call(
    function: str, positional: Sequence[Node], named: Mapping[str, Node], place: Place
) -> Call:
    """Match the arguments to the function's parameters, and check those that are constants."""
    transform = TRANSFORMS[function]
    parameters, defaults = transform.parameters, transform.options
    if len(positional) > len(parameters):
        raise transform.misuse(positional[len(parameters)].place, "has too many arguments")
    given = dict(zip(parameters, positional, strict=False))
    for name, value in named.items():
        if name in given or name not in (*parameters, *defaults):
            raise transform.misuse(value.place, f"cannot take {name}= here")
        given[name] = value
    if any(name not in given for name in parameters[: transform.required]):
        raise transform.misuse(place, "lacks an argument")
    arguments = tuple(transform.argument(name, given[name]) for name in parameters if name in given)
    options = [(name, transform.option(name, given[name])) for name in named if name in defaults]
    changed = tuple(pair for pair in options if pair[1].value != defaults[pair[0]])
    call = Call(function, arguments, changed, place)
    if learns(call):
        refuse_learning(arguments[0], f"inside {function}(), which learns from them too")
    return call


def refuse_learning(node: Node, where: str) -> None:
    for part in calls_in(node):
        if learns(part):
            raise error_at(
                part.place,
                f"{part.function}() learns from the rows of the fit, so it cannot go {where}.",
                "Write out the number that it stands for, or add the result to the table.",
            )
