"""The form's fields: one for each column that a prediction needs, and how its text is read."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from math import isfinite, isnan
from typing import Literal, TypeAlias
from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from plainfit.blocks import ColumnType, Notation
from plainfit.data import as_source
from plainfit.dates import MIXED, days_of, iso_labels, wall_clock
from plainfit.design.absorbed import as_it_stands
from plainfit.design.plan import Plan
from plainfit.errors import PlainfitError, suggestion
from plainfit.fitting.fit import Fit
from plainfit.formula import Column, spell_number
from plainfit.formula.nodes import required_columns
from plainfit.inference.events import further_references
from plainfit.inference.fixed_effects import index_labels
from plainfit.integers import exact, number_of
from plainfit.lazy import lazy
from plainfit.linalg import Floats
from plainfit.predict.grid import InputVariable, reference_grid
from plainfit.predict.new_rows import comma_advice, read_cell
from plainfit.predict.prediction import predictor
from plainfit.predict.profile import needed_columns
from plainfit.present.escaping import for_html, for_terminal
from plainfit.present.prose.wording import among

_MOST_CHOICES = 200
_ANSWERS = {"true": "yes", "false": "no"}
_WHOLE = re.compile(r"-?[0-9]+")
_PLAIN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# What a browser's control can hold. It would wipe anything else.
_HOLDS = {
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
    "datetime-local": re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d{1,3})?)?"),
}
Control: TypeAlias = Literal["number", "date", "datetime-local", "text", "select"]


@dataclass(frozen=True, eq=False)
class FormField:
    name: str
    type: ColumnType
    control: Control
    default: str = ""
    hint: str = ""
    choices: tuple[str, ...] = ()
    required: bool = False
    is_positive: bool = False
    """Then a phone may offer its keypad, which has no minus."""
    is_actual: bool = False

    @lazy
    def key(self) -> str:
        """Its name in the address. The prefix keeps a column apart from the form's own fields."""
        if self.is_actual:
            return "actual"
        # A browser would change a line break in a name.
        return f"x.{self.name if for_terminal(self.name) == self.name else quote(ascii(self.name))}"

    def input_type(self, text: str) -> str:
        """Never 'number', which drops what it does not like: 30x50 would be sent as 3050."""
        holds = _HOLDS.get(self.control)
        is_held = holds and (not text or (holds.fullmatch(text) and days_of(text) is not None))
        return self.control if is_held else "text"

    def shown(self, choice: str) -> str:
        return _ANSWERS.get(choice, choice) if self.type.kind == "boolean" else choice

    def options(self, value: str) -> Markup:
        """The list's HTML, most of which is the same for every request."""
        own = f'<option value="{escape(value)}"'
        return Markup(self._options.replace(f"{own}>", f"{own} selected>", 1))

    @lazy
    def _options(self) -> str:
        return "".join(
            f'<option value="{escape(each)}">{for_html(self.shown(each))}</option>'
            for each in self.choices
        )

    def chosen(self, text: str) -> str:
        """The choice that a browser sends as this text, or else the text."""
        if text in self.choices:
            return text
        return next((each for each in self.choices if _as_sent(each) == _as_sent(text)), text)

    def read(self, text: str, plan: Plan) -> float | str | None:
        value: float | str | None = text if text in self.choices else _as_sent(text) or None
        if value and self.choices and value not in self.choices:
            near = suggestion(str(value), self.choices)
            raise PlainfitError(f"Choose one from the list. {near}".rstrip())
        if isinstance(value, str) and self.control == "number":
            value = self._number(value, plan)
        elif isinstance(value, str) and self.control in _HOLDS:
            value = self._date(value, plan)
        if value is None and self.required:
            raise PlainfitError("Give a value.")
        return value

    def cell(self, value: float | str | None) -> float | str | None:
        """A choice among whole numbers, or of yes or no, as a value that needs no more reading."""
        if isinstance(value, str) and self.choices:
            if self.type.kind == "boolean" and value.lower() in _ANSWERS:
                return value.lower() == "true"
            if self.type.kind == "number" and _WHOLE.fullmatch(value):
                return int(value)
        return value

    def _number(self, text: str, plan: Plan) -> float | None:
        is_plain = _PLAIN.fullmatch(text)
        # With a decimal comma, 1.500 is not what Python takes it for.
        if not is_plain or (_has_decimal_comma(self.type) and not _WHOLE.fullmatch(text)):
            with suppress(PlainfitError):
                return self._as_read(text, plan)
        if is_plain:
            return _finite(exact(number_of(text)))
        if advice := comma_advice(text, self.type):
            raise PlainfitError(advice)
        example = "2,5" if _has_decimal_comma(self.type) else "2.5"
        raise PlainfitError(f"Give a number alone, such as 1500 or {example}.")

    def _date(self, text: str, plan: Plan) -> float | str | None:
        if (day := days_of(text, self.type.zone)) is not None and not self.is_actual:
            return text
        if day is None:
            try:
                day = self._as_read(text, plan)
            except PlainfitError:
                raise PlainfitError(
                    "Give a date with its year first, such as 2024-03-31."
                ) from None
        return (
            day if day is None or self.is_actual else iso_labels(np.array([day]), self.type.zone)[0]
        )

    def _as_read(self, text: str, plan: Plan) -> float | None:
        """As the command reads it."""
        value = read_cell(plan, as_source({"cell": text}), "cell", self.type)
        return None if isnan(value) else _finite(value)


def _as_sent(text: str) -> str:
    """A browser sends every line break as CR LF."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd").strip()


def _finite(value: float) -> float:
    if not isfinite(value):
        raise PlainfitError("Give a finite number.")
    return value


def _notation(type_: ColumnType) -> Notation:
    return type_.notation or Notation()


def _has_decimal_comma(type_: ColumnType) -> bool:
    return _notation(type_).decimal == ","


def actual_field(fit: Fit) -> FormField:
    model = predictor(fit)
    type_, spread = model.outcome_type, model.profile.outcome
    control: Control = "number"
    if type_.kind == "date":
        control = "date" if spread.whole or not fit.has_profile else "datetime-local"
    name, hint = f"Actual {model.response.name}", "To see if it is low, typical or high"
    return FormField(name, type_, control, hint=hint, is_positive=spread.min >= 0, is_actual=True)


def fields_of(fit: Fit) -> tuple[FormField, ...]:
    plan = fit.design.plan
    required = required_columns(*plan.predictors)
    predictors = reference_grid(fit).predictors
    fields = {name: _field(fit, each, name in required) for name, each in predictors.items()}
    fields |= {field.name: field for field in _level_fields(fit)}
    # What is left is read by an absorbed expression, such as cut(age, [20, 40, 60]).
    for name in needed_columns(plan):
        if name not in fields:
            control: Control = "number" if plan.types[name].kind == "number" else "text"
            fields[name] = FormField(name, plan.types[name], control, required=True)
    # There is no need to ask for what a penalty dropped.
    fields = {name: field for name, field in fields.items() if name in predictor(fit).columns}
    hint = "It only sets how wide the range is. Leave it blank for a usual case."
    for name in plan.weight_columns:
        control = "text" if plan.types[name].kind in ("category", "date") else "number"
        fields.setdefault(name, FormField(name, plan.types[name], control, hint=hint))
    return tuple(fields.values())


def _level_fields(fit: Fit) -> Iterator[FormField]:
    """For the absorbed columns. Each factor opens on one of its own levels."""
    design = fit.design
    groupings = () if design.absorption is None else design.absorption.groupings
    # Combined factors come last, and so prevail: not every pair of their values occurs.
    pairs = zip(design.plan.terms.absorbed, groupings, strict=True)
    for term, grouping in sorted(pairs, key=lambda pair: len(pair[0])):
        parts = zip(map(as_it_stands, term), grouping.indexes, grouping.members(), strict=True)
        for node, index, members in parts:
            if not isinstance(node, Column):
                continue
            type_ = design.plan.types[node.name]
            (default,), _ = index_labels(design, node, index.taken(members[:1]))
            if len(index) > _MOST_CHOICES:
                hint = f"One of the data's {len(index):,} values"
                yield FormField(node.name, type_, "text", default, hint, required=True)
                continue
            labels, ranks = index_labels(design, node, index)
            choices = tuple(labels[at] for at in ranks.argsort().tolist())
            yield FormField(node.name, type_, "select", default, "", choices, required=True)


def _field(fit: Fit, variable: InputVariable, required: bool) -> FormField:
    name, kind, spread, labels = variable.name, variable.kind, variable.spread, variable.labels
    type_ = fit.design.plan.types[name]
    if variable.is_free_text:
        return FormField(name, type_, "text", hint="Any text", required=required)
    if kind == "category" or variable.factor is not None or (labels and not spread.count):
        default = labels[list(variable.levels).index(variable.typical)]
        if variable.factor is not None:
            labels += tuple(further_references(fit.design, variable.factor))
        return FormField(name, type_, "select", default, "", labels, required)
    typical = float(variable.typical)
    if kind == "boolean":
        default = "true" if typical else "false"
        return FormField(name, type_, "select", default, "", ("false", "true"), required)
    if not spread.count:
        return FormField(name, type_, "number" if kind == "number" else "date", required=required)
    if kind == "date":
        clock = wall_clock(np.array([typical, spread.min, spread.max]), type_.zone)
        is_day = spread.whole and not (clock % 1).any()
        default, *ends = _moments(clock, is_day)
        control: Control = "date" if is_day else "datetime-local"
        zone = f", in the zone {type_.zone.replace(MIXED, 'UTC')}" if type_.zone else ""
        return FormField(name, type_, control, default, _span(ends) + zone, required=required)
    # The hint is written as the field would read it.
    mark = "," if _has_decimal_comma(type_) else "."
    limits = (among(end, spread).replace(",", "") for end in (spread.min, spread.max))
    hint = _span(limits).replace(".", mark) if fit.has_profile else ""
    if hint and (sign := _notation(type_).sign):
        hint += f", in {sign}"
    default = spell_number(typical).replace(".", mark)
    return FormField(name, type_, "number", default, hint, (), required, spread.min >= 0)


def _moments(days: Floats, is_day: bool) -> list[str]:
    """To the second, and all in one form, as the browser's control wants."""
    if is_day:
        return iso_labels(days)
    seconds = np.rint(days * 86_400).astype("datetime64[s]")
    return [str(text) for text in np.datetime_as_string(seconds)]


def _span(ends: Iterable[str]) -> str:
    return f"Data: {' to '.join(ends)}"
