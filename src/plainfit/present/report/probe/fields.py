"""The values of a case that a reader can set."""

from dataclasses import dataclass, replace
from math import floor, isnan, log10
from typing import Any

import numpy as np

from plainfit.blocks import Block, Codes, Values, joined_blocks, row_count, rows_at
from plainfit.fitting.fit import Fit
from plainfit.predict.cautions import Notes
from plainfit.predict.grid import InputVariable, reference_grid, typical_rows
from plainfit.present.report.probe.lookup import compact

_MOST_LEVELS = 200
# How far a slider goes past the data, in its spans.
_BEYOND = 0.2
_FEWEST_STOPS = 40


@dataclass(frozen=True)
class Field:
    variable: InputVariable
    start: float
    """A number, NaN for a gap, or the place of a level."""
    levels: Values | None = None
    labels: tuple[str, ...] = ()

    def span(self, reach: float) -> tuple[float, float]:
        """The data's, and the start, with so many spans to each side."""
        spread = self.variable.spread
        ends = [spread.min, spread.max, *([] if isnan(self.start) else [self.start])]
        room = reach * max(spread.max - spread.min, float(spread.whole))
        return min(ends) - room, max(ends) + room

    def tried(self, reach: float) -> Values:
        """Values that stand for all those within reach."""
        if self.levels is not None:
            return self.levels
        spread = self.variable.spread
        within = np.linspace(spread.min, spread.max, 300)
        near_zero = spread.min * np.geomspace(1e-3, 1, 10)
        return np.concatenate([within, near_zero, np.linspace(*self.span(reach), 300), [np.nan]])


def field_of(variable: InputVariable, start: Block) -> Field:
    own = Block(1, {variable.name: start.columns[variable.name]})
    value = own.columns[variable.name]
    if not variable.levels:
        return Field(variable, float(np.asarray(value)[0]))
    places = variable.commonest(_MOST_LEVELS)
    levels, labels = variable.levels_at(places), [variable.labels[at] for at in places]
    rows, _ = typical_rows([variable], {variable: levels})
    if (level := level_in(value)) not in levels:
        # The case's own level is offered too, though it is rare, new or missing.
        rows, levels = joined_blocks([rows, own]), [*levels, level]
        labels.append(
            level if isinstance(level, str) else "(missing)" if isnan(level) else str(level)
        )
    return Field(variable, levels.index(level), rows.columns[variable.name], tuple(labels))


def level_in(value: Values) -> str | float:
    """Of one row. NaN if it is missing."""
    if isinstance(value, Codes):
        return value.labels[value.codes[0]] if value.codes[0] >= 0 else np.nan
    return float(value[0])


def record_of(fit: Fit, field: Field, start: Block) -> dict[str, Any]:
    variable, spread = field.variable, field.variable.spread
    if field.levels is not None:
        notes = _notes(fit, variable, field.levels, start)
        return {"start": field.start, "levels": field.labels, "notes": notes}
    span, is_date = spread.max - spread.min, variable.kind == "date"
    beyond = max(_BEYOND * span, float(spread.whole))
    low = max(spread.min - beyond, 0.0) if spread.min >= 0 and not is_date else spread.min - beyond
    power = floor(log10((spread.max + beyond - low) / _FEWEST_STOPS))
    is_daily = is_date and spread.whole
    step = 1.0 if is_daily or (spread.whole and span >= 20 and power < 0) else 10.0**power
    ends = np.ceil(low / step) * step, np.floor((spread.max + beyond) / step) * step
    return {
        "start": compact(field.start),
        "slider": [float(f"{each:.15g}") for each in (*ends, step)],
        "data": [spread.min, spread.max],
        # One more is no help where all the data lies within one.
        "unit": 1 if span >= 2 or spread.whole else 10.0 ** floor(log10(span / 2)),
        "gap": _notes(fit, variable, np.array([np.nan]), start)[0],
        "date": is_date and ("day" if is_daily else "time"),
    }


def _notes(fit: Fit, variable: InputVariable, values: Values, start: Block) -> list[str]:
    """What `predict` says where one value counts as another."""
    count = row_count(values)
    rows, notes = rows_at(start, np.zeros(count, dtype=np.intp)), Notes(count)
    rows = replace(rows, columns={**rows.columns, variable.name: values})
    reference_grid(fit).predictor.inputs.replaced(rows, notes, variable.name)
    return [note or "" for note in notes.series()]
