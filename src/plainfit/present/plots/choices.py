"""Turn a plot's options into parts of the model, or refuse them."""

from collections.abc import Collection

import numpy as np

from plainfit.errors import PlainfitError, listed, suggestion
from plainfit.fitting.fit import Fit
from plainfit.formatting import number
from plainfit.formula import Column, Node
from plainfit.formula.dates import iso_labels
from plainfit.predict.profile import formula_columns
from plainfit.present.plots.chart import Zones
from plainfit.present.plots.simple_fits import name_of, numeric_variables
from plainfit.present.plots.slices import Dial, dials


def chosen(option: str, value: object, known: Collection[str], what: str = "") -> str:
    """`what` says what the known names are, where that helps: 'a predictor'."""
    if isinstance(value, str) and value in known:
        return value
    names = listed([repr(name) for name in known], "or", most=16)
    wanted = f"{what}: {names or 'this model has none'}" if what else names
    near = suggestion(value, known) if isinstance(value, str) else ""
    raise PlainfitError(f"{option} is {value!r:.60}, but must be {wanted}.\n{near}".rstrip())


def switch(option: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise PlainfitError(f"{option} is {value!r:.60}, but must be True or False.")
    return value


def response_name(fit: Fit) -> str:
    return name_of(fit.design.plan.terms.response)


def predictor_named(fit: Fit, option: str, name: object) -> Dial:
    known = {name: dial for name, dial in dials(fit).items() if dial.levels != ("",)}
    return known[chosen(option, name, known, "a column on the right of the formula")]


def variable_named(fit: Fit, kind: str, option: str, name: object) -> Node:
    """A numeric variable or column of the model; by default its first numeric predictor."""
    design = fit.design
    known = numeric_variables(design)
    if name is None:
        if not known:
            raise PlainfitError(
                f"plot({kind!r}) needs a numeric predictor, and this model has none.\n"
                "Add one to the formula, or look at plot('fit')."
            )
        return next(iter(known.values()))
    known[response_name(fit)] = design.plan.terms.response
    for column in formula_columns(design.plan):
        if design.plan.types[column].kind != "category":
            known.setdefault(column, Column(column))
    return known[chosen(option, name, known, "a numeric variable of the model")]


def is_date(fit: Fit, node: Node) -> bool:
    return isinstance(node, Column) and fit.design.plan.types[node.name].kind == "date"


def date_axes(fit: Fit, **nodes: Node) -> Zones:
    """For `Chart.axes`, from what each axis shows."""
    types = fit.design.plan.types
    return {at: types[name_of(node)].zone for at, node in nodes.items() if is_date(fit, node)}


def response_dates(fit: Fit, axes: str) -> Zones:
    return date_axes(fit, **dict.fromkeys(axes, fit.design.plan.terms.response))


def setting_in_words(dial: Dial, setting: float, digits: int = 15) -> str:
    if dial.levels:
        return dial.levels[int(setting)]
    if dial.is_date:
        return iso_labels(np.array([round(setting) if dial.spread.whole else setting]), dial.zone)[
            0
        ]
    text = number(setting, digits)
    # Years are written without a comma.
    return text.replace(",", "") if abs(setting) < 1e4 else text


def held_in_words(fit: Fit, free: Collection[str], most: int = 8) -> str:
    """'area = 1500 and pool = no', or '' if nothing is held."""
    held = (dial for name, dial in dials(fit).items() if not (name in free or dial.follows))
    words = [f"{dial.name} = {setting_in_words(dial, dial.typical) or 'blank'}" for dial in held]
    return listed(words, most=most)


def followers_in_words(fit: Fit) -> str:
    names = [name for name, dial in dials(fit).items() if dial.follows]
    return f"Left out, as redundant: {listed(names, most=4)}." if names else ""
