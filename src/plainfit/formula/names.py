"""The names that a function goes by, and what to say of one that is unknown."""

import re
from collections.abc import Iterable

from plainfit.errors import in_quotes
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Place
from plainfit.formula.tokens import KEYWORDS, back_ticked
from plainfit.formula.transforms import TRANSFORMS

_SAME_IN_NUMPY = (
    *("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "floor", "round"),
    *("clip", "mean", "median", "min", "max", "quantile", "power", "square"),
)
_OTHER_IN_NUMPY = {
    "absolute": "abs",
    "fabs": "abs",
    "ceil": "ceiling",
    "around": "round",
    "minimum": "pmin",
    "maximum": "pmax",
    "where": "ifelse",
    "isnan": "missing",
}
_SYNONYMS = {"factor": "C", "as.factor": "C"}
_PREFIXES = ("np", "numpy", "math")
# Such as weight(kg). With a comma or more brackets, it is surely a call.
_NAME_WITH_UNIT = re.compile(r"[^(]+\([^(),]+\)")

# What other tools' users type out of habit.
_INSTEAD = {
    "ln": "The natural logarithm is log(x).",
    "standardize": "For z-scores, write scale(x).",
    **dict.fromkeys(("is.na", "isna", "isnull", "is_null"), "Write missing(x)."),
    **dict.fromkeys(("coalesce", "fillna", "fill_null"), "Write fill(x, 0)."),
    "pow": "Write a power as x^2.",
    **dict.fromkeys(("cr", "rcs", "s"), "For a natural cubic spline, write ns(x, 4)."),
    **dict.fromkeys(("d", "D"), "The change from the period before is diff(x)."),
    **dict.fromkeys(("f", "F", "shift"), "Write lag(x) for the period before, or lead(x)."),
    "cbind": "Fit one response at a time: y1 ~ x, and then y2 ~ x. Join predictors with '+'.",
    "nsk": "Write ns(x, 4), with Boundary.knots=[low, high] at the 5% and 95% quantiles.",
    "Error": "There are no error strata. Write blocks as effects, y ~ x | block, or use cluster.",
    "sunab": (
        "For an event study, write i(years_since, ref=-1). For a path in each cohort, which "
        "sunab() would average, write i(years_since, ref=-1):C(cohort)."
    ),
    **dict.fromkeys(("resid", "residuals", "fitted"), "Add that column of rows() to the table."),
    "std": "Write sd(x), which divides by n - 1.",
    "percentile": "Write quantile(x, 0.9), with a share from 0 to 1.",
    "if_else": "Write ifelse(x > 0, 1, 0).",
    "qlogis": "Write logit(p).",
    **dict.fromkeys(("fct_lump", "fct_lump_min"), "Write lump(g, 10)."),
    **dict.fromkeys(("wday", "dayofweek"), "Write weekday(day), in which Monday is 1."),
    **{name: f"Write {ours}()." for name, ours in _OTHER_IN_NUMPY.items()},
}


def function_named(name: str, place: Place) -> str:
    """The name under which a function is registered. `place` is that of the name."""
    prefix, _, bare = name.partition(".")
    if prefix not in _PREFIXES:
        bare = name
    elif bare in _SAME_IN_NUMPY or bare in _OTHER_IN_NUMPY:
        return _OTHER_IN_NUMPY.get(bare, bare)
    if (function := _SYNONYMS.get(name, name)) in TRANSFORMS:
        return function
    advice = _INSTEAD.get(bare) or _suggestion(bare)
    whole = place.text[place.start : place.text.find(")", place.end) + 1]
    may_be_name = " (" in whole or (not advice and _NAME_WITH_UNIT.fullmatch(whole))
    advice = advice or "Work it out first, and add it to the table as a column."
    if may_be_name:
        advice += f" If this is a column's name, write {back_ticked(whole[:80])}."
    raise error_at(place, f"There is no function named {name!r}.", advice)


def _suggestion(typed: str) -> str:
    named = [each for each in TRANSFORMS if each[0].isalpha() and each not in KEYWORDS]
    known = [*named, *_SYNONYMS, "lag", "lead", "diff"]
    near = [name for name in known if name.lower() == typed.lower()]
    near = near or [name for name in known if _is_slip(typed.lower(), name.lower())]
    return f"Did you mean {in_quotes(near, 'or')}?" if near else ""


def _is_slip(typed: str, name: str) -> bool:
    """One letter away. Short names that differ by a letter are other functions, as sinh is."""
    swaps = (name[:at] + name[at + 1] + name[at] + name[at + 2 :] for at in range(len(name) - 1))
    doubled = (name[: at + 1] + name[at:] for at in range(len(name)))
    if typed in (*swaps, *doubled):
        return True
    is_word = len(name) > 3 and typed.isalpha() and name.isalpha()
    return is_word and not {typed, *_shortened(typed)}.isdisjoint({name, *_shortened(name)})


def _shortened(name: str) -> Iterable[str]:
    """A first letter is seldom the slip."""
    return (name[:at] + name[at + 1 :] for at in range(1, len(name)))
