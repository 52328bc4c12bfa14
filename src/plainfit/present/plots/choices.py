"""The parts of the model that a plot shows: chosen by its options, placed and named."""

from collections.abc import Collection

import numpy as np

from plainfit.blocks import Block, Codes
from plainfit.dates import iso_labels
from plainfit.errors import PlainfitError, in_quotes, listed, suggestion
from plainfit.fitting.fit import Fit
from plainfit.formatting import number_or_year
from plainfit.formula import Column, Node, label
from plainfit.formula.nodes import unimputed
from plainfit.linalg import Floats
from plainfit.predict.grid import InputVariable, Value, reference_grid
from plainfit.predict.profile import formula_columns, profile
from plainfit.present.plots.chart import Zones
from plainfit.present.plots.simple_fits import numeric_variables


def chosen(option: str, value: object, known: Collection[str], what: str = "") -> str:
    """`what` says what the known names are, where that helps: 'a predictor'."""
    if isinstance(value, str) and value in known:
        return value
    names = in_quotes(known, "or", most=16)
    wanted = f"{what}: {names or 'this model has none'}" if what else names
    near = suggestion(value, known) if isinstance(value, str) else ""
    raise PlainfitError(f"{option} is {value!r:.60}, but must be {wanted}.\n{near}".rstrip())


def response_name(fit: Fit) -> str:
    return label(fit.design.plan.terms.response)


def is_predictor(fit: Fit, name: object) -> bool:
    return isinstance(name, str) and name in predictors(fit)


def predictor_named(fit: Fit, option: str, name: object) -> InputVariable:
    known = {name: each for name, each in predictors(fit).items() if not each.is_free_text}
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
    node = unimputed(node)
    return isinstance(node, Column) and fit.design.plan.types[node.name].kind == "date"


def date_axes(fit: Fit, **nodes: Node) -> Zones:
    """For `Chart.axes`, from what each axis shows."""
    types = fit.design.plan.types
    return {at: types[label(node)].zone for at, node in nodes.items() if is_date(fit, node)}


def response_dates(fit: Fit, axes: str) -> Zones:
    return date_axes(fit, **dict.fromkeys(axes, fit.design.plan.terms.response))


def predictors(fit: Fit) -> dict[str, InputVariable]:
    """An axis runs between the limits of the data, so this refuses a fit that has lost them."""
    profile(fit)
    return reference_grid(fit).predictors


def movable(fit: Fit) -> list[InputVariable]:
    """The predictors along which the fit can be drawn."""
    varying = [each for each in predictors(fit).values() if each.varies and not each.is_redundant]
    grid = reference_grid(fit)
    return [each for each in varying if not grid.is_absorbed(each)] if grid.absorbed else varying


def places_along(fit: Fit, variable: InputVariable, block: Block) -> Floats:
    """Each row's number, or else the place of its level: -1 for none."""
    values = block.columns[variable.name]
    if variable.factor is not None:
        values = fit.rows_in(block).levels[variable.factor]
    elif isinstance(values, Codes):
        values = values.among(variable.labels)
    elif variable.levels:
        matches = np.equal.outer(values, np.array(list(variable.levels), dtype=np.float64))
        values = np.where(matches.any(axis=1), matches.argmax(axis=1), -1)
    return np.asarray(values, dtype=np.float64)


def setting_in_words(variable: InputVariable, setting: Value, digits: int = 15) -> str:
    if variable.levels:
        return variable.labels[list(variable.levels).index(setting)]
    value = float(setting)
    if variable.kind == "boolean":
        return "true" if value else "false"
    if variable.kind == "date":
        moment = np.array([round(value) if variable.spread.whole else value])
        return iso_labels(moment, variable.zone)[0]
    return number_or_year(value, digits)


def held_in_words(fit: Fit, free: Collection[str], most: int = 8) -> str:
    """'area = 1500 and pool = no', or '' if nothing is held."""
    held = (v for name, v in predictors(fit).items() if not (name in free or v.is_redundant))
    words = [f"{each.name} = {setting_in_words(each, each.typical) or 'blank'}" for each in held]
    return listed(words, most=most)


def redundant_in_words(fit: Fit) -> str:
    names = [name for name, each in predictors(fit).items() if each.is_redundant]
    is_zeroed = fit.estimator.is_chosen and not fit.solution.null.size
    reason = "by the penalty" if is_zeroed else "as redundant"
    return f"Left out, {reason}: {listed(names, most=4)}." if names else ""
