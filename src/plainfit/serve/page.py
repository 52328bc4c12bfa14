"""What the page shows: the form as it was filled in, and the answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan

from plainfit.errors import PlainfitError, counted
from plainfit.fitting.fit import Fit
from plainfit.formatting import percent
from plainfit.predict.cases import Case, one_case
from plainfit.predict.prediction import PredictOptions, predictor
from plainfit.present.prose import explained
from plainfit.present.text.prediction import meaning, placed, shown
from plainfit.serve.fields import FormField, fields_of

_OPTIONS = PredictOptions()
_MEDIAN = "This is a median: about half of such cases lie above it."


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
        self.fields = fields_of(fit)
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
        actual = "" if isnan(case.actual) else placed(self.response, case)
        if not case.low < case.high:
            return Answer(prediction, "", actual, notes, None)
        sentence = f"{percent(_OPTIONS.level)} of such cases lie between {low} and {high}."
        return Answer(prediction, sentence, actual, notes, self._bar(case) if self.span else None)

    def _bar(self, case: Case) -> Bar:
        values = (self._outcome.min, self._outcome.max, case.low, case.high, case.prediction)
        known = [value for value in (*values, case.actual) if not isnan(value)]
        start, length = min(known), max(known) - min(known)
        least, most, low, high, prediction, actual = (
            round((value - start) / length * 100, 2) for value in (*values, case.actual)
        )
        return Bar((least, most), (low, high), prediction, None if isnan(actual) else actual)
