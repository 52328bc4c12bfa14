"""What the page shows: a field for each column that a prediction needs, and the answer."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import isfinite, isnan
from typing import Literal, TypeAlias

import numpy as np

from plainfit.dates import MIXED, days_of, iso_labels, wall_clock
from plainfit.design.absorbed import as_it_stands
from plainfit.errors import PlainfitError, counted
from plainfit.fitting.fit import Fit
from plainfit.formatting import percent
from plainfit.formula import Column, spell_number
from plainfit.formula.nodes import required_columns
from plainfit.inference.events import further_references
from plainfit.inference.fixed_effects import index_labels
from plainfit.integers import exact, number_of
from plainfit.linalg import Floats
from plainfit.predict.cases import Case, one_case
from plainfit.predict.grid import InputVariable, reference_grid
from plainfit.predict.prediction import PredictOptions, predictor
from plainfit.predict.profile import needed_columns
from plainfit.present.prose import explained
from plainfit.present.prose.instruments import structural
from plainfit.present.prose.wording import among
from plainfit.present.text.case import case_words
from plainfit.present.text.prediction import meaning, shown

_OPTIONS = PredictOptions()
_MOST_CHOICES = 200
_MEDIAN = "This is a median: about half of such cases lie above it."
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


@dataclass(frozen=True)
class Bar:
    """Places along an axis that spans the data and the answer, in per cent."""

    data: tuple[float, float]
    range: tuple[float, float]
    prediction: float
    actual: float | None


@dataclass(frozen=True)
class Answer:
    prediction: str
    """Empty where there is none, as are the sentences."""
    range: str
    actual: str
    notes: str
    bar: Bar | None


@dataclass(frozen=True)
class Filled:
    values: Mapping[str, str]
    errors: Mapping[str, str]
    """By the field's key; under '' for one that is no single field's."""
    answer: Answer | None
    is_example: bool


class FormPage:
    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        model, plan = predictor(fit), fit.design.plan
        self._outcome = model.profile.outcome
        self.response = model.response.name
        self.formula = " ".join(plan.spec.formula.split())
        self.rows = counted(fit.sums.rows, "row")
        self.meaning = _MEDIAN if fit.predicts_median else meaning(fit, _OPTIONS)
        if fit.predicts_median and plan.terms.instruments:
            self.meaning = f"{structural(fit)} {_MEDIAN}"
        self.fields = fields_of(fit)
        # No level of an absorbed factor is typical.
        self.example = "an example" if plan.absorbed else "a typical case"
        hint = "To see where it falls"
        self.actual = FormField("actual", f"Actual {self.response}", "number", hint=hint)
        least, most = self._outcome.min, self._outcome.max
        self.span = " to ".join(shown(fit, least, least, most)[1:]) if fit.has_profile else ""
        self.explanation = explained(fit)

    def filled(self, query: Mapping[str, str]) -> Filled:
        """With nothing filled in, it shows a typical case."""
        fields = (*self.fields, self.actual)
        is_example = not any(field.key in query for field in fields)
        texts = {f.key: f.default if is_example else query.get(f.key, "") for f in fields}
        values, errors, answer = {}, {}, None
        for field in fields:
            try:
                values[field] = field.read(texts[field.key])
            except PlainfitError as refusal:
                errors[field.key] = str(refusal)
        if not errors:
            actual = values.pop(self.actual)
            row = {field.name: value for field, value in values.items()}
            try:
                case = one_case(self._fit, row, _OPTIONS, None if actual is None else float(actual))
                answer = self._answer(case)
            except PlainfitError as refusal:
                errors[""] = str(refusal)
        return Filled(texts, {} if is_example else errors, answer, is_example)

    def _answer(self, case: Case) -> Answer:
        notes = case.note or ""
        if isnan(case.prediction):
            return Answer("", "", "", notes, None)
        prediction, low, high = shown(self._fit, case.prediction, case.low, case.high)
        actual = " ".join([(w := case_words(self._fit, case, _OPTIONS)).headline, w.placing])
        if not case.low < case.high:
            return Answer(prediction, "", actual, notes, None)
        sentence = f"{percent(_OPTIONS.level)} of such cases lie between {low} and {high}."
        return Answer(prediction, sentence, actual, notes, self._bar(case) if self.span else None)

    def _bar(self, case: Case) -> Bar:
        values = (self._outcome.min, self._outcome.max, case.low, case.high, case.prediction)
        known = [value for value in (*values, case.actual) if not isnan(value)]
        start, length = min(known), max(known) - min(known)
        places = (round((value - start) / length * 100, 2) for value in (*values, case.actual))
        least, most, low, high, prediction, actual = places
        return Bar((least, most), (low, high), prediction, None if isnan(actual) else actual)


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
            fields[name] = FormField(f"x.{name}", name, control, required=True)
    role = "The row's weight" if isinstance(plan.weights, Column) else "For the row's weight"
    hint = f"{role}, which sets the range's width. Blank is a row like those fitted."
    for name in plan.weight_columns:
        control = "text" if plan.types[name].kind in ("category", "date") else "number"
        fields.setdefault(name, FormField(f"x.{name}", name, control, hint=hint))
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
            key = f"x.{node.name}"
            (default,), _ = index_labels(design, node, index.taken(members[:1]))
            if len(index) > _MOST_CHOICES:
                hint = f"One of the data's {len(index):,} values"
                yield FormField(key, node.name, "text", default, hint, required=True)
                continue
            labels, ranks = index_labels(design, node, index)
            choices = tuple(labels[at] for at in ranks.argsort().tolist())
            yield FormField(key, node.name, "select", default, "", choices, required=True)


def _field(fit: Fit, variable: InputVariable, required: bool) -> FormField:
    name, kind, spread, labels = variable.name, variable.kind, variable.spread, variable.labels
    key, type_ = f"x.{name}", fit.design.plan.types[name]
    if labels == ("",):
        return FormField(key, name, "text", hint="Any text", required=required)
    if kind == "category" or variable.factor is not None or (labels and not spread.count):
        default = labels[list(variable.levels).index(variable.typical)]
        if variable.factor is not None:
            labels += tuple(further_references(fit.design, variable.factor))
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
