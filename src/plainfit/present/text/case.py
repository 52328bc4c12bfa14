"""One case in words: its prediction, its verdict and the reasons.

The command, the form and the report all take their sentences from `case_words`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, inf, isfinite, isnan
from typing import NamedTuple

import polars as pl

from plainfit.errors import counted, listed
from plainfit.fitting.fit import Fit
from plainfit.formatting import ABSENT, percent
from plainfit.predict.breakdown import Breakdown, Contribution
from plainfit.predict.cases import Case
from plainfit.predict.prediction import PredictOptions, predictor
from plainfit.predict.verdict import HIGH, LOW
from plainfit.present.document import Bullets, Document, Element, Paragraph, Tabular
from plainfit.present.labels import Labels
from plainfit.present.text.prediction import digits_for, meaning, snapped_to_zero
from plainfit.tables import frame

TYPICAL_ROW = "typical row"
_RANGES = {
    "calibrated": "{level} of such cases lie between {low} and {high}.",
    "prediction": "Its {level} prediction interval is {low} to {high}.",
    "confidence": "Its {level} confidence interval is {low} to {high}; single cases vary more.",
}
_MOST_REASONS = 5


class _Side(NamedTuple):
    verdict: str
    of_gap: str
    of_rank: str


_SIDES = _Side("low", "below", "lower"), _Side("high", "above", "higher")
_DATE_SIDES = _Side("early", "before", "earlier"), _Side("late", "after", "later")


class Reason(NamedTuple):
    name: str
    value: str
    typical: str
    """The value that it is compared with."""
    change: str
    size: float
    """The change, as a number."""


@dataclass(frozen=True)
class CaseWords:
    """What does not apply is empty."""

    prediction: str = ""
    """The amount alone."""
    predicted: str = ""
    range: str = ""
    verdict: str = ""
    """low, typical, high, or outside for a value beyond the data."""
    headline: str = ""
    """The verdict, as a sentence."""
    placing: str = ""
    """What it rests on."""
    start: str = ""
    """Introduces the reasons."""
    reasons: tuple[Reason, ...] = ()


def case_words(
    fit: Fit,
    case: Case,
    options: PredictOptions,
    labels: Labels | None = None,
    most: int = _MOST_REASONS,
) -> CaseWords:
    """There are reasons if the case has its breakdown: the `most` largest, and then the rest."""
    labels, column = labels or Labels(fit), fit.design.response.name
    name = labels.name(column)
    if isnan(case.prediction):
        return CaseWords(predicted=f"There is no prediction of {name} for this case.")
    amounts = _Amounts(labels, column, digits_for(case.prediction, case.low, case.high))
    prediction, low, high = map(amounts.of, snapped_to_zero(case.prediction, case.low, case.high))
    words = CaseWords(prediction, f"The predicted {name} is {prediction}.")
    if options.interval is not None and ABSENT not in (low, high):
        level = percent(options.level, 6)
        words = replace(
            words, range=_RANGES[options.interval].format(level=level, low=low, high=high)
        )
    if not isnan(case.actual):
        verdict, finding, placing = _judged(fit, case, options, amounts)
        headline = f"An actual {name} of {labels.value(column, case.actual)} is {finding}."
        words = replace(words, verdict=verdict, headline=headline, placing=placing)
    if case.breakdown and (reasons := main_reasons(fit, case.breakdown, labels, most)):
        typical = amounts.of(case.breakdown.typical)
        start = f"A case with the usual values is predicted at {typical}. This one differs:"
        words = replace(words, start=start, reasons=reasons)
    return words


class _Amounts(NamedTuple):
    labels: Labels
    column: str
    digits: int

    def of(self, value: float) -> str:
        return self.labels.amount(self.column, value, self.digits)

    def apart(self, value: float, actual: float) -> str:
        """With the digits that it takes not to read the same as the actual value."""
        own = self.labels.value(self.column, actual)
        texts = (self.labels.amount(self.column, value, n) for n in range(self.digits, 13))
        return next((text for text in texts if text != own), own)


def _judged(
    fit: Fit, case: Case, options: PredictOptions, amounts: _Amounts
) -> tuple[str, str, str]:
    """The verdict, the words for it, and the sentences that back it."""
    labels, column, digits = amounts
    model = predictor(fit)
    spread, is_date = model.profile.outcome, model.outcome_type.kind == "date"
    sides = _DATE_SIDES if is_date else _SIDES
    # The gap is that from the prediction as it is shown.
    gap = case.actual - case.prediction
    gap = round(gap, labels.decimals(column, case.prediction or gap, digits))
    if is_date:
        gap = ceil(case.actual - case.prediction - 1e-6) if spread.whole else gap
    is_same = not gap or labels.value(column, case.actual) == amounts.of(case.prediction)
    distance = f"{labels.change(column, abs(gap), 15)} {sides[gap > 0].of_gap} the prediction"
    if case.is_outside:
        least, most = (amounts.apart(end, case.actual) for end in (spread.min, spread.max))
        reason = f"The data run from {least} to {most}, so it is not ranked."
        return (
            "outside",
            "outside the data",
            f"{reason} It is {'as predicted' if is_same else distance}.",
        )
    if case.verdict is None:
        return "", "as predicted" if is_same else distance, ""
    _, *ends = snapped_to_zero(case.prediction, case.typical_low, case.typical_high)
    is_typical = case.verdict == "typical"
    low, high = (amounts.of(end) if is_typical else amounts.apart(end, case.actual) for end in ends)
    sentences = [
        "It is as predicted." if is_same else _ranked(distance, gap, case, sides),
        f"The middle {percent(HIGH - LOW)}, from {low} to {high}, count as typical.",
    ]
    word = "typical" if is_typical else sides[case.verdict == "high"].verdict
    is_inside = options.interval != "confidence" and case.low <= case.actual <= case.high
    if is_inside and not is_typical:
        level = percent(options.level, 6)
        sentences.append(f"The {level} range is wider: it takes in some {word} ones too.")
    return case.verdict, f"{word} for a case like this", " ".join(sentences)


def _ranked(distance: str, gap: float, case: Case, sides: tuple[_Side, _Side]) -> str:
    share = case.share_below
    side, beyond = sides[share >= 0.5].of_rank, max(share, 1 - share)
    count = "over 99%" if beyond > 0.99 else f"about {beyond:.0%}"
    if round(beyond, 2) == HIGH:
        count = f"just {'under' if case.verdict == 'typical' else 'over'} {beyond:.0%}"
    if round(beyond, 2) == 0.5:
        return f"It is {distance}, and near the middle of such cases."
    if (gap > 0) == (share >= 0.5):
        return f"It is {distance}, and {side} than in {count} of such cases."
    # Only a mean, or a quantile other than the median, can have most cases on one side.
    return f"It is {distance}, as most such cases are. It is {side} than in {count} of them."


def main_reasons(fit: Fit, found: Breakdown, labels: Labels, most: int) -> tuple[Reason, ...]:
    """Those that move the prediction. Past the `most` largest, they are summed."""
    parts = [part for part in found.parts if part.contribution]
    kept = parts if len(parts) <= most + 1 else parts[:most]
    rows = [(*_described(part, labels), part.contribution) for part in kept]
    if rest := parts[len(kept) :]:
        rows.append((counted(len(rest), "other"), "", "", sum(p.contribution for p in rest)))
    # All to one decimal place, so that they can be added by eye.
    sizes = [abs(size) for *_, size in rows if size and isfinite(size)]
    column = fit.design.response.name
    decimals = labels.decimals(column, max(sizes, default=1.0))
    if 0 < (spread := predictor(fit).profile.outcome.sd) < inf:
        decimals = min(decimals, labels.decimals(column, spread))
    if predictor(fit).outcome_type.kind == "date":
        decimals = min(decimals, 1)
    return tuple(
        Reason(name, own, usual, labels.change(column, round(size, decimals), 15, True), size)
        for name, own, usual, size in rows
    )


def _described(part: Contribution, labels: Labels) -> tuple[str, str, str]:
    own = (labels.value(name, value) for name, value in part.values.items())
    usual = (labels.value(name, value) for name, value in part.typical.items())
    names = listed(list(map(labels.name, part.values)), most=len(part.values))
    return names, ", ".join(own), ", ".join(usual) or "the average"


def breakdown_table(fit: Fit, found: Breakdown) -> pl.DataFrame:
    rows = [_described(part, Labels(fit)) for part in found.parts]
    return frame(
        {
            "term": [TYPICAL_ROW, *(name for name, _, _ in rows)],
            "value": pl.Series([None, *(value for _, value, _ in rows)], dtype=pl.String),
            "contribution": [found.typical, *(part.contribution for part in found.parts)],
        }
    )


def case_in_words(
    fit: Fit,
    case: Case,
    options: PredictOptions,
    unused: Sequence[str] = (),
    labels: Labels | None = None,
) -> Document:
    words = case_words(fit, case, options, labels)
    sentences = [(words.predicted, words.range), (words.headline, words.placing), (words.start,)]
    parts: list[Element] = [Paragraph(" ".join(each).strip()) for each in sentences if each[0]]
    if words.reasons:
        rows = [list(reason[:4]) for reason in words.reasons]
        parts.append(Tabular(["", "this case", "usual", "adds"], rows, "lllr"))
    notes = [
        words.prediction and meaning(fit, options, command_line=True),
        case.note,
        unused and f"The model does not use {listed(unused)}.",
    ]
    said = [note for note in notes if isinstance(note, str) and note]
    return Document(*parts, *([Bullets(said)] if said else []))
