"""What the page shows: the fields as they were filled in, and the answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

from plainfit.errors import PlainfitError, counted
from plainfit.fitting.fit import Fit
from plainfit.formatting import percent
from plainfit.formula import columns_of
from plainfit.predict.cases import Case, at_fault, one_case
from plainfit.predict.prediction import PredictOptions, predictor
from plainfit.present.labels import Labels
from plainfit.present.prose import explained
from plainfit.present.prose.instruments import structural
from plainfit.present.text.case import CaseWords, case_words
from plainfit.present.text.prediction import meaning
from plainfit.serve.fields import FormField, actual_field, fields_of

_OPTIONS = PredictOptions()
_MEDIAN = "This is a median: about half of such cases lie above it."
_OWN_KEYS = ("actual", "again")


@dataclass(frozen=True)
class Bar:
    """Places along an axis, in per cent."""

    range: tuple[float, float]
    prediction: float
    typical: tuple[float, float] | None = None
    actual: float | None = None


@dataclass(frozen=True)
class Answer:
    case: list[tuple[str, str]]
    """Each name with its value, as it was read."""
    words: CaseWords
    notes: str
    blanks: list[str]
    bar: Bar | None

    @property
    def prediction(self) -> str:
        return self.words.prediction


@dataclass(frozen=True)
class Filled:
    values: Mapping[FormField, str]
    errors: Mapping[FormField, str]
    answer: Answer | None
    is_example: bool
    refusal: str = ""
    """One that is no single field's."""


class FormPage:
    def __init__(self, fit: Fit) -> None:
        self._fit, self._labels = fit, Labels(fit)
        model, plan = predictor(fit), fit.design.plan
        self.response = model.response.name
        self.formula = " ".join(fit.estimator.formula(fit).split())
        self.rows = counted(fit.sums.rows, "row")
        self.level = percent(_OPTIONS.level)
        self.meaning = _MEDIAN if fit.predicts_median else meaning(fit, _OPTIONS)
        if fit.predicts_median and plan.terms.instruments:
            self.meaning = f"{structural(fit)} {_MEDIAN}"
        self.fields, self.actual = fields_of(fit), actual_field(fit)
        self.ids = {field: f"field-{at}" for at, field in enumerate((*self.fields, self.actual))}
        self.imputes = len(self.fields) > 1 and not any(field.required for field in self.fields)
        # No level of an absorbed factor is typical.
        self.example = "an example" if plan.absorbed else "a typical case"
        self.explanation = explained(fit)

    def filled(self, query: Mapping[str, str]) -> Filled:
        """With nothing filled in, it shows a typical case."""
        given = {field: _given(field, query) for field in self.ids}
        is_example = all(text is None for text in given.values())
        texts = {f: f.default if is_example else f.chosen(text or "") for f, text in given.items()}
        values, errors = {}, {}
        for field, text in texts.items():
            try:
                values[field] = field.read(text, self._fit.design.plan)
            except PlainfitError as refusal:
                errors[field] = str(refusal)
        if errors:
            return Filled(texts, {} if is_example else errors, None, is_example)
        actual = values.pop(self.actual)
        row = {field.name: field.cell(value) for field, value in values.items()}
        try:
            case = one_case(
                self._fit, row, _OPTIONS, actual and float(actual), reasons=not is_example
            )
        except PlainfitError as refusal:
            return Filled(texts, {}, None, is_example, str(refusal))
        if isnan(case.prediction):
            errors = self._faults(row)
        named = [
            (f.name, self._shown(f, value)) for f, value in values.items() if value is not None
        ]
        words = case_words(self._fit, case, _OPTIONS, self._labels)
        notes, blanks = _notes_and_blanks(case.note or "", row)
        answer = Answer(named, words, notes, blanks, _bar(case))
        return Filled(texts, errors, answer, is_example)

    def _shown(self, field: FormField, value: float | str) -> str:
        return (
            field.shown(value) if isinstance(value, str) else self._labels.value(field.name, value)
        )

    def _faults(self, row: dict[str, Any]) -> dict[FormField, str]:
        undefined, unseen = at_fault(self._fit, row)
        found = dict.fromkeys(columns_of(*unseen), "The model has seen no case with this value.")
        found |= dict.fromkeys(columns_of(*undefined), "The model cannot use this value.")
        return {field: found[field.name] for field in self.fields if field.name in found}


def _bar(case: Case) -> Bar | None:
    if not case.low < case.high:
        return None
    at = {name: round(8 + 84 * place, 2) for name, place in case.places().items()}
    ends, prediction = (at.get("low", nan), at.get("high", nan)), at.get("prediction", nan)
    if not at.keys() >= {"typical_low", "typical_high", "actual"}:
        return Bar(ends, prediction)
    return Bar(ends, prediction, (at["typical_low"], at["typical_high"]), at["actual"])


def _notes_and_blanks(note: str, row: Mapping[str, object]) -> tuple[str, list[str]]:
    """Thirty sentences on what stands in for a blank would bury a warning."""
    names = [re.escape(name) for name, value in row.items() if value is None]
    if not names:
        return note, []
    sentence = re.compile(rf"(?:^|(?<=\. ))(?:{'|'.join(names)}) is missing, so .*?\.(?: |$)")
    return sentence.sub("", note).strip(), list(
        dict.fromkeys(map(str.strip, sentence.findall(note)))
    )


def _given(field: FormField, query: Mapping[str, str]) -> str | None:
    """An address that is typed may leave out the prefix."""
    if field.key in query or field.is_actual or field.name in _OWN_KEYS:
        return query.get(field.key)
    return query.get(field.name)
