"""Predictions in words, and as a short table."""

from collections.abc import Sequence
from math import floor, isnan, log10

import numpy as np
import polars as pl

from plainfit.errors import counted, listed
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import ABSENT, number, percent
from plainfit.formula import Column, label
from plainfit.formula.kinds import zone_in
from plainfit.predict.cases import Case
from plainfit.predict.prediction import Options, predictor
from plainfit.present.document import Bullets, Document, Paragraph, Part, Table
from plainfit.present.prediction_files import Written
from plainfit.present.prose.wording import day_of

_RANGES = {
    "calibrated": "{level} of such cases lie between {low} and {high}.",
    "prediction": "Its {level} prediction interval is {low} to {high}.",
    "confidence": "Its {level} confidence interval is {low} to {high}; single cases vary more.",
}


def case_in_words(fit: Fit, case: Case, options: Options, unused: Sequence[str] = ()) -> Document:
    name = predictor(fit).response.name
    notes = [*filter(None, [case.note])]
    if unused:
        notes.append(f"The model does not use {listed(unused)}.")
    parts: list[Part] = [Paragraph(f"There is no prediction of {name} for this case.")]
    if not isnan(case.prediction):
        prediction, low, high = shown(fit, case.prediction, case.low, case.high)
        sentences = [f"The predicted {name} is {prediction}."]
        if options.interval is not None and ABSENT not in (low, high):
            level = percent(options.level, 6)
            sentences.append(_RANGES[options.interval].format(level=level, low=low, high=high))
        parts = [Paragraph(" ".join(sentences))]
        if not isnan(case.actual):
            parts.append(Paragraph(placed(name, case)))
        notes[:0] = filter(None, [meaning(fit, options)])
    return Document(*parts, *([Bullets(notes)] if notes else []))


def meaning(fit: Fit, options: Options) -> str:
    """What a prediction is, where it is not the mean that people take it for."""
    model, quantile = predictor(fit), fit.estimator.fitted_quantile
    written = label(fit.design.plan.terms.response)
    if quantile is not None:
        share = model.response.quantile(quantile)
        which = "the median" if share == 0.5 else f"the {share:g} quantile"
        # Where most rows equal their prediction, few may lie below it.
        about = "at most" if model.profile.typical_miss == 0 else "about"
        below = f"{about} {percent(share, 6)} of such cases lie below it"
        return f"The model predicts {which}: {below}."
    if not fit.supports(Ability.MEAN):
        return f"The model predicts a {fit.estimator.statistic}, which need not be the mean."
    if model.response.curve is None:
        return ""
    if options.mean:
        return f"The model is of {written}; its prediction is scaled to a mean, to suit totals."
    return (
        f"The model is of {written}, so it predicts a median: about half of such cases lie above "
        "it. For a mean, which totals need, add --mean."
    )


def rows_in_words(fit: Fit, options: Options, written: Written, path: str) -> Document:
    sentences = [f"Wrote {counted(written.rows, 'row')} to {path}."]
    if written.noted:
        sentences.append(f"With a note: {written.noted:,}.")
    if written.unanswered:
        sentences.append(f"With no prediction: {written.unanswered:,}.")
    return Document(Paragraph(" ".join([*sentences, meaning(fit, options)]).rstrip()))


def first_rows(fit: Fit, options: Options, table: pl.DataFrame, more: bool) -> Document:
    kept = table.columns[:-4]
    rows = []
    for *copied, prediction, low, high, note in table.iter_rows():
        values = (np.nan if value is None else value for value in (prediction, low, high))
        cells = (ABSENT if cell is None else str(cell) for cell in copied)
        rows.append([*cells, *shown(fit, *values), note or ""])
    remarks = [meaning(fit, options)]
    if more:
        remarks.append(f"These are the first {len(rows)} rows. For all of them, add --out FILE.")
    grid = Table(table.columns, rows, "l" * len(kept) + "rrrl")
    return Document(grid, *map(Paragraph, filter(None, remarks)))


def shown(fit: Fit, prediction: float, low: float, high: float) -> list[str]:
    """With enough digits that the three never read the same."""
    values = (prediction, low, high)
    outcome, types = predictor(fit).response.outcome, fit.design.plan.types
    is_date = isinstance(outcome, Column) and types[outcome.name].kind == "date"
    if is_date and not any(abs(value) > 1e6 for value in values):
        return [day_of(value, zone_in(outcome, types)) for value in values]
    digits = 4
    if prediction and high > low:
        digits = min(15, max(digits, floor(log10(abs(prediction)) - log10(high - low)) + 3))
    # An end at a value that many rows share, such as zero, lies a hair beyond it.
    hair = 1e-9 * (high - low)
    return [number(0.0 if abs(value) < hair else value, digits) for value in values]


def placed(name: str, case: Case) -> str:
    subject = f"An actual {name} of {number(case.actual, 15)}"
    gap, share = case.actual - case.prediction, case.share_below
    distance = f"{number(abs(gap))} {'above' if gap > 0 else 'below'} the prediction"
    if abs(gap) <= 1e-12 * abs(case.actual):
        return f"{subject} is just what is predicted."
    if isnan(share):
        return f"{subject} is {distance}."
    side, beyond = ("higher", share) if share >= 0.5 else ("lower", 1 - share)
    count = "over 99%" if beyond > 0.99 else f"about {beyond:.0%}"
    if round(beyond, 2) == 0.5:
        return f"{subject} is {distance}, and near the middle of such cases."
    if (gap > 0) == (side == "higher"):
        return f"{subject} is {distance}, and {side} than in {count} of such cases."
    # Only a mean, or a quantile other than the median, can have most cases on one side.
    return f"{subject} is {distance}, as most such cases are. It is {side} than in {count} of them."
