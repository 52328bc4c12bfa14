"""The variables that a user names, and the values that `at` gives them."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from itertools import product
from math import isfinite, nan
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data.cleaned import series_of
from plainfit.data.text.labels import label_of
from plainfit.dates import days_of, iso_labels
from plainfit.errors import PlainfitError, in_quotes, listed, one_or_several, suggestion
from plainfit.formula import Column, columns_of, spell_number
from plainfit.predict.grid import InputVariable, ReferenceGrid, Value

Choices = dict[InputVariable, list[Value]]
MOST_SETTINGS = 10_000
_TRUTHS = {"true": 1.0, "false": 0.0}


def variables_for(grid: ReferenceGrid, names: Collection[object]) -> dict[str, InputVariable]:
    """Enough to set every term, among them any with these names.

    They are the columns, but that a term with levels of its own, such as `cut(x, 4)`, stands in for
    columns that nothing else reads. So does any such term that is named.
    """
    columns = grid.predictors
    found = {name: [column] for name, column in columns.items()}
    for each in grid.inputs:
        if isinstance(each.node, Column):
            continue
        own = [columns[name] for name in columns_of(each.node)]
        is_better = bool(each.levels) and all(c.factor is None and c.name not in names for c in own)
        if is_better or each.term in names or any(column.is_free_text for column in own):
            for column in own:
                found[column.name] = [e for e in found[column.name] if e is not column] + [each]
    return {each.term: each for several in found.values() for each in several}


def variable_named(
    variables: Mapping[str, InputVariable], option: str, name: object
) -> InputVariable:
    if isinstance(name, str) and name in variables:
        return variables[name]
    advice = suggestion(name, variables) if isinstance(name, str) else ""
    known = f"Its variables are {in_quotes(variables, most=16)}." if variables else "It has none."
    raise PlainfitError(
        f"{option} is {name!r:.60}, which is not a variable on the right of the formula.\n"
        f"{advice or known}"
    )


def named_in(at: object) -> list[Any]:
    if not isinstance(at, Mapping | None):
        raise PlainfitError(
            f"at is {at!r:.60}, but must map variables to values.\n"
            'Write it like at={"area": [1000, 2000], "pool": "yes"}.'
        )
    return list(at or ())


def choices_of(variables: Mapping[str, InputVariable], at: Mapping[str, Any] | None) -> Choices:
    found: Choices = {}
    for name, given in (at or {}).items():
        variable = variable_named(variables, "A name in at", name)
        values = one_or_several(f"{name}, in at,", given, MOST_SETTINGS, "Give fewer.")
        found[variable] = list(dict.fromkeys(_value_of(variable, each) for each in values))
        if not found[variable]:
            raise PlainfitError(f"at gives {name} no value.\nGive one, or a list of several.")
    return found


def _value_of(variable: InputVariable, given: Any) -> Value:
    """Text is read too, as a command line gives it."""
    value = label_of(given) if variable.kind == "category" else _number_of(variable, given)
    is_number = variable.kind == "number" and variable.factor is None
    if variable.levels and not is_number and value not in variable.levels:
        # 9 looks like 99, but is no likelier to be meant than any other number.
        advice = suggestion(str(given), variable.labels) if isinstance(given, str) else ""
        raise PlainfitError(
            f"at gives {variable.name} the value {given!r:.60}, which is not one of its levels.\n"
            f"{advice or f'They are {in_quotes(variable.labels, most=16)}.'}"
        )
    if not (isinstance(value, str) or isfinite(value)):
        wanted = "a date, such as '2024-03-01'" if variable.kind == "date" else "a finite number"
        raise PlainfitError(f"at gives {variable.name} the value {given!r:.60}.\nGive {wanted}.")
    return value


def _number_of(variable: InputVariable, given: Any) -> float:
    """NaN if it is none."""
    if variable.kind == "date":
        is_date = isinstance(given, str | date | np.datetime64)
        return nan if not is_date or (days := days_of(str(given), variable.zone)) is None else days
    if isinstance(given, str) and given.lower() in _TRUTHS:
        return _TRUTHS[given.lower()]
    try:
        return float(given) if isinstance(given, Real | str | np.bool_) else nan
    except (ValueError, OverflowError):
        return nan


def crossed(choices: Choices) -> Choices:
    """Every combination, as a list for each variable. The last changes fastest."""
    columns = zip(*product(*choices.values()), strict=True)
    return dict(zip(choices, map(list, columns), strict=True))


def refuse_too_many(count: int, most: int, what: str, names: Sequence[str]) -> None:
    if count > most:
        raise PlainfitError(
            f"{listed(names)} would give {count:,} {what}, and the limit is {most:,}.\n"
            "Name fewer variables, or choose some of their values with at."
        )


def text_of(variable: InputVariable, value: Value) -> str:
    if isinstance(value, str):
        return value
    if value in variable.levels:
        return variable.labels[list(variable.levels).index(value)]
    if variable.kind == "date":
        return iso_labels(np.array([value]), variable.zone)[0]
    return spell_number(float(f"{value:.12g}"))


def key_column(variable: InputVariable, values: Sequence[Value]) -> pl.Series:
    if variable.kind == "category":
        return pl.Series(variable.term, values, pl.String)
    type_ = ColumnType(variable.kind, zone=variable.zone)
    return series_of(variable.term, np.array(values, dtype=np.float64), type_)
