"""One case at the head of a report: its verdict, range, reasons and comparables."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

from plainfit.blocks import Block
from plainfit.data.base import Request
from plainfit.errors import counted, listed
from plainfit.fitting.fit import Fit
from plainfit.formula import columns_of
from plainfit.predict.cases import Case, one_case, only_row
from plainfit.predict.grid import reference_grid
from plainfit.predict.neighbours import neighbours
from plainfit.predict.new_rows import source_of
from plainfit.predict.prediction import PredictOptions, predictor
from plainfit.present.labels import Labels
from plainfit.present.ranking import by_importance
from plainfit.present.report.pictures import Picture, picture
from plainfit.present.report.probe.fields import level_in
from plainfit.present.text.case import CaseWords, case_words
from plainfit.present.text.prediction import meaning

_COMPARABLES, _MOST_COMPARED, _MOST_REASONS = 5, 6, 7
# In points. The waterfall has long names beside its bars.
_WIDE = 500


@dataclass(frozen=True)
class Comparables:
    """Only what is shown of those rows: this is all that the page holds of them."""

    names: list[str]
    own: list[str]
    rows: list[list[str]]
    reveals: str


@dataclass(frozen=True)
class Subject:
    row: Block
    words: CaseWords
    note: str
    meaning: str
    gauge: dict[str, Any] | None
    waterfall: Picture | None
    typical: str
    comparables: Comparables | None


def subject(fit: Fit, new: Any, labels: Labels) -> Subject:
    model, options, response = predictor(fit), PredictOptions(), fit.design.response
    row = model.open(new).with_restarts(only_row)
    header = source_of(fit, new, model.columns).open(Request(())).header
    read = columns_of(response.outcome)
    actual = read[0] if read and set(read) <= set(header) else None
    case = one_case(fit, new, options, actual, reasons=True)
    words = case_words(fit, case, options, labels, _MOST_REASONS)
    said = meaning(fit, options) if words.prediction else ""
    typical = case.breakdown.typical if case.breakdown else None
    return Subject(
        row,
        words,
        labels.in_sentences(case.note or ""),
        labels.in_sentences(said),
        _gauge(fit, case, labels),
        picture(fit, "breakdown", _WIDE, case=new, labels=labels) if words.reasons else None,
        labels.amount(response.name, typical),
        _comparables(fit, new, row, case, labels),
    )


def _gauge(fit: Fit, case: Case, labels: Labels) -> dict[str, Any] | None:
    """Places on a line, in per cent: the range, its typical part, and the two values."""
    if not (case.high > case.low and isfinite(case.prediction)):
        return None
    gauge: dict[str, Any] = {name: round(100 * at, 1) for name, at in case.places().items()}
    column = fit.design.response.name
    return gauge | {"own": labels.value(column, case.actual) if "actual" in gauge else ""}


def _comparables(fit: Fit, new: Any, row: Block, case: Case, labels: Labels) -> Comparables | None:
    """Nearest in the columns that matter most, which are the columns shown."""
    ranked = by_importance(fit, list(reference_grid(fit).predictors.values()))
    # Free text would say more of a row than its likeness needs.
    names = [each.name for each in ranked if not each.is_free_text and each.name in row.columns]
    on = list(dict.fromkeys([*columns_of(*fit.design.plan.absorbed), *names]))[:_MOST_COMPARED]
    if fit.data is None or not on:
        return None
    response, (cells,) = fit.design.response, neighbours(fit, new, _COMPARABLES, on).cells
    outcome = [name for name in columns_of(response.outcome) if name not in on]
    shown = [*outcome, *on]
    rows = [
        [_cell(labels, name, value) for name, value in zip(shown, values, strict=True)]
        for values in cells.select(shown).iter_rows()
    ]
    has_actual = outcome == [response.name] and isfinite(case.actual)
    own = [labels.value(name, case.actual) if has_actual else "" for name in outcome]
    own += [_cell(labels, name, level_in(row.columns[name])) for name in on]
    titles = list(map(labels.name, shown))
    reveals = (
        f"This table reveals {listed(titles, most=len(titles))} for "
        f"{counted(len(rows), 'real row')} of the data, and nothing else about them."
    )
    return Comparables(titles, own, rows, reveals) if rows else None


def _cell(labels: Labels, name: str, value: Any) -> str:
    if value is None or value != value:
        return labels.value(name, None)
    if isinstance(value, float):
        # Fractions that a computer worked out run to many digits.
        value = round(value, 2) if abs(value) > 10_000 else float(f"{value:.6g}")
    return labels.value(name, value if isinstance(value, int | float) else str(value))
