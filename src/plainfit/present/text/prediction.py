"""Predictions in words and as a short table, and the rows most like a new one."""

from collections.abc import Iterator, Sequence
from math import floor, log10
from typing import Any

import numpy as np
import polars as pl

from plainfit import formatting
from plainfit.errors import counted, listed
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import ABSENT, number, percent
from plainfit.formula import Column, columns_of, label
from plainfit.formula.kinds import zone_in
from plainfit.predict.neighbours import Neighbours, neighbours
from plainfit.predict.prediction import PredictOptions, predictor
from plainfit.present.document import Document, Element, Heading, Paragraph, Tabular
from plainfit.present.labels import LAST_DAY, Labels, day_of
from plainfit.present.prediction_files import Written

# Beyond the response and the columns that are compared, others fill the table up to this many.
_MOST_COLUMNS = 8
_LONGEST_TEXT = 40


def meaning(fit: Fit, options: PredictOptions, *, command_line: bool = False) -> str:
    """What a prediction is, where it is not the mean that people take it for."""
    statistic = _statistic(fit, options, command_line)
    if not fit.design.plan.terms.instruments:
        return statistic
    from plainfit.present.prose.instruments import structural

    return f"{structural(fit)} {statistic}".rstrip()


def _statistic(fit: Fit, options: PredictOptions, command_line: bool) -> str:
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
    advice = " For a mean, which totals need, add --mean." * command_line
    return (
        f"The model is of {written}, so it predicts a median: about half of such cases lie above "
        f"it.{advice}"
    )


def rows_in_words(fit: Fit, options: PredictOptions, written: Written, path: str) -> Document:
    sentences = [f"Wrote {counted(written.rows, 'row')} to {path}."]
    if written.noted:
        sentences.append(f"With a note: {written.noted:,}.")
    if written.unanswered:
        sentences.append(f"With no prediction: {written.unanswered:,}.")
    return Document(
        Paragraph(" ".join([*sentences, meaning(fit, options, command_line=True)]).rstrip())
    )


def first_rows(fit: Fit, options: PredictOptions, table: pl.DataFrame, more: bool) -> Document:
    first = table.columns.index("prediction")
    judged = table.columns[first + 4 :]
    rows = []
    for row in table.iter_rows():
        *values, note = row[first : first + 4]
        cells = [ABSENT if cell is None else str(cell) for cell in row[:first]]
        cells += _with_range(fit, *(np.nan if value is None else value for value in values))
        if judged:
            actual, percentile, verdict = row[-3:]
            own = Labels(fit).amount(fit.design.response.name, actual, 12)
            cells += own, formatting.fixed(percentile, 1), verdict or ABSENT
        rows.append([*cells, note or ""])
    remarks = [meaning(fit, options, command_line=True)]
    if more:
        remarks.append(f"These are the first {len(rows)} rows. For all of them, add --out FILE.")
    names = [*table.columns[: first + 3], *judged, "note"]
    grid = Tabular(names, rows, "l" * first + "rrr" + "rrl" * bool(judged) + "l")
    return Document(grid, *map(Paragraph, filter(None, remarks)))


def _with_range(fit: Fit, prediction: float, low: float, high: float) -> list[str]:
    """With enough digits that the three never read the same."""
    values = (prediction, low, high)
    outcome, types = fit.design.response.outcome, fit.design.plan.types
    is_date = isinstance(outcome, Column) and types[outcome.name].kind == "date"
    if is_date and not any(abs(value) > LAST_DAY for value in values):
        return [day_of(value, zone_in(outcome, types)) for value in values]
    digits = digits_for(*values)
    return [number(value, digits) for value in snapped_to_zero(*values)]


def digits_for(prediction: float, low: float, high: float) -> int:
    if not (prediction and high > low):
        return 4
    return min(15, max(4, floor(log10(abs(prediction)) - log10(high - low)) + 3))


def snapped_to_zero(prediction: float, low: float, high: float) -> list[float]:
    """An end at a value that many rows share, such as zero, lies just beyond it."""
    least = 1e-9 * (high - low)
    return [0.0 if abs(value) < least else value for value in (prediction, low, high)]


def comparables(
    fit: Fit, new: Any, k: int = 5, on: str | Sequence[str] | None = None, scale: bool = True
) -> Document:
    found = neighbours(fit, new, k, on, scale)
    units = "standard deviations" if scale else "the columns' own units"
    names = found.cells[0].columns
    first = list(dict.fromkeys([*columns_of(found.outcome), *found.on]))
    others = [name for name in names if name not in first]
    room = max(_MOST_COLUMNS - len(first), 2)
    shown, hidden = first + others[:room], others[room:]
    parts: list[Element] = [
        Heading("Similar rows"),
        Paragraph(
            f"The nearest rows of {fit.source_name} in {listed(found.on)}. Distance is in "
            f"{units}, and a different category counts as one."
        ),
    ]
    for at, (measures, cells) in enumerate(zip(found.measures, found.cells, strict=True), 1):
        if len(found.measures) > 1:
            parts.append(Heading(f"New row {at:,}", level=2))
        parts += _section(found, measures, cells, shown)
    if hidden:
        parts.append(Paragraph(f"Not shown: {listed(hidden, most=4)}. similar() gives them all."))
    return Document(*parts)


def _section(
    found: Neighbours, measures: pl.DataFrame, cells: pl.DataFrame, shown: list[str]
) -> Iterator[Element]:
    if measures.is_empty():
        yield Paragraph(f"No row that the model used has a value for all of {listed(found.on)}.")
        return
    columns = [cells.get_column(name) for name in shown]
    decimals = _decimals(set(measures["distance"]))
    records = zip(measures["row"], measures["distance"], *columns, strict=True)
    rows = [[str(row), f"{far:.{decimals}f}", *map(_cell, rest)] for row, far, *rest in records]
    align = "rr" + "".join("r" if column.dtype.is_numeric() else "l" for column in columns)
    yield Tabular(["row", "distance", *shown], rows, align)
    _, distance, tied, *quartiles = measures.row(-1)
    in_table = int((measures["distance"] == distance).sum())
    if tied > in_table:
        low, median, high = map(formatting.number, quartiles)
        how = "match exactly" if distance == 0 else f"tie at distance {distance:.{decimals}f}"
        yield Paragraph(
            f"{counted(tied, 'row')} {how}; the table has the first {in_table:,}. Their median "
            f"{label(found.outcome)} is {median}, and the middle half lie from {low} to {high}."
        )


def _decimals(distances: set[float]) -> int:
    """Enough that only ties read the same, and only an exact match reads as zero."""
    values = distances | {0.0}
    apart = (n for n in range(2, 6) if len({round(value, n) for value in values}) == len(values))
    return next(apart, 6)


def _cell(value: Any) -> str:
    if value is None:
        return formatting.ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        # No thousands marks, which would disfigure a year or an identifier.
        return formatting.number(value, 6).replace(",", "")
    return formatting.shortened(str(value), _LONGEST_TEXT)
