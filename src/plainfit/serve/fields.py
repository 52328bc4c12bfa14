"""The form's fields: one for each column that a prediction needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from typing import Literal, TypeAlias

import numpy as np

from plainfit.dates import MIXED, days_of, iso_labels, wall_clock
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.formula import spell_number
from plainfit.formula.nodes import required_columns
from plainfit.integers import exact, number_of
from plainfit.linalg import Floats
from plainfit.predict.grid import InputVariable, reference_grid
from plainfit.present.prose.wording import among

Control: TypeAlias = Literal["number", "date", "datetime-local", "text", "select"]


@dataclass(frozen=True)
class FormField:
    key: str
    """Its name in the address. The prefix keeps a column apart from the form's own fields."""
    name: str
    control: Control
    default: str = ""
    hint: str = ""
    choices: tuple[str, ...] = ()
    required: bool = False

    def read(self, text: str) -> float | str | None:
        # A browser sends every line break as CR LF.
        text = text if text in self.choices else text.replace("\r\n", "\n").strip()
        if not text and self.required:
            raise PlainfitError("Give a value.")
        if not text:
            return None
        if self.control == "number":
            return _number(text)
        if self.control in ("date", "datetime-local") and days_of(text) is None:
            raise PlainfitError("Give a date, such as 2024-03-31.")
        if self.choices and text not in self.choices:
            raise PlainfitError("Choose one from the list.")
        return text


def fields_of(fit: Fit) -> tuple[FormField, ...]:
    plan = fit.design.plan
    required = required_columns(*plan.predictors)
    predictors = reference_grid(fit).predictors
    fields = [_field(fit, each, name in required) for name, each in predictors.items()]
    weights = plan.spec.weights
    if weights is not None and weights not in predictors:
        hint = "The row's weight, which sets the range's width. Blank is a row like those fitted."
        fields.append(FormField(f"x.{weights}", weights, "number", hint=hint))
    return tuple(fields)


def _field(fit: Fit, variable: InputVariable, required: bool) -> FormField:
    name, kind, spread, labels = variable.name, variable.kind, variable.spread, variable.labels
    key, type_ = f"x.{name}", fit.design.plan.types[name]
    if labels == ("",):
        return FormField(key, name, "text", hint="Any text", required=required)
    if kind == "category" or variable.factor is not None:
        default = labels[list(variable.levels).index(variable.typical)]
        return FormField(key, name, "select", default, "", labels, required)
    typical = float(variable.typical)
    if kind == "boolean":
        default = "true" if typical else "false"
        return FormField(key, name, "select", default, "", ("false", "true"), required)
    if not spread.count:
        return FormField(key, name, "number" if kind == "number" else "date", required=required)
    if kind == "date":
        clock = wall_clock(np.array([typical, spread.min, spread.max]), type_.zone)
        is_day = spread.whole and not (clock % 1).any()
        default, *ends = _moments(clock, is_day)
        control: Control = "date" if is_day else "datetime-local"
        zone = f", in the zone {type_.zone.replace(MIXED, 'UTC')}" if type_.zone else ""
        return FormField(key, name, control, default, _span(ends) + zone, required=required)
    limits = (among(value, spread) for value in (spread.min, spread.max))
    hint = _span(limits) if fit.has_profile else ""
    if hint and type_.notation and type_.notation.sign:
        hint += f", in {type_.notation.sign}"
    return FormField(key, name, "number", spell_number(typical), hint, required=required)


def _moments(days: Floats, is_day: bool) -> list[str]:
    """To the second, and all in one form, as the browser's control wants."""
    if is_day:
        return iso_labels(days)
    seconds = np.rint(days * 86_400).astype("datetime64[s]")
    return [str(text) for text in np.datetime_as_string(seconds)]


def _span(ends: Iterable[str]) -> str:
    return f"Data: {' to '.join(ends)}"


def _number(text: str) -> float:
    try:
        value = number_of(text)
    except ValueError:
        raise PlainfitError("Give a number, such as 1500 or 2.5.") from None
    if not isfinite(value):
        raise PlainfitError("Give a finite number.")
    return exact(value)
