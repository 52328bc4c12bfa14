"""The note on each predicted row: what is missing, unseen, or outside the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, ColumnType, Values, positions
from plainfit.dates import iso_labels
from plainfit.design.design import Design, NewRows
from plainfit.design.layout import SINGLE_TOLERANCE
from plainfit.errors import listed
from plainfit.formula import Column, Node, calls_in, columns_of, label, lag_named
from plainfit.formula.evaluation import Evaluation, is_missing
from plainfit.formula.lags import periods_needed, sources_of
from plainfit.formula.nodes import required_columns
from plainfit.linalg import Floats, Mask
from plainfit.predict.profile import Profile, predictor_columns
from plainfit.summaries.spreads import Spread

_NO_NOTE = pl.Series("note", [None], dtype=pl.String)
_LONGEST_LABEL = 60


class Notes:
    """Sentences for each row. Rows with the same sentences share a code, so few are ever built."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._codes: NDArray[np.uint32] | None = None
        self._texts = [""]

    def add(self, rows: Mask | None, sentence: str) -> None:
        """`rows` is None for all of them."""
        index = np.arange(self._rows) if rows is None else rows.nonzero()[0]
        if not len(index):
            return
        codes = self._coded()
        before = codes[index]
        used = np.bincount(before).nonzero()[0]
        after = np.zeros(used[-1] + 1, dtype=np.intp)
        after[used] = np.arange(len(used)) + len(self._texts)
        codes[index] = after[before]
        self._texts += [f"{self._texts[code]} {sentence}".lstrip() for code in used.tolist()]

    def add_by_label(self, rows: Mask, category: Codes, before: str, after: str) -> None:
        """A sentence that names each row's label."""
        if not rows.any():
            return
        codes, count = self._coded(), len(category.labels)
        by_row = codes[rows].astype(np.intp) * count + category.codes[rows]
        pairs, which = np.unique(by_row, return_inverse=True)
        codes[rows] = which + len(self._texts)
        for pair in pairs.tolist():
            text = category.labels[pair % count]
            shown = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 3]}..."
            self._texts.append(f"{self._texts[pair // count]} {before}{shown!r}{after}".lstrip())

    @classmethod
    def joined(cls, parts: Sequence["Notes"]) -> "Notes":
        """For consecutive runs of rows."""
        whole, start = cls(sum(part._rows for part in parts)), 0
        for part in parts:
            if part._codes is not None:
                noted = (part._codes != 0).nonzero()[0]
                whole._coded()[start + noted] = part._codes[noted] + len(whole._texts) - 1
                whole._texts += part._texts[1:]
            start += part._rows
        return whole

    def series(self) -> pl.Series:
        if self._codes is None:
            return _NO_NOTE if self._rows == 1 else _NO_NOTE.new_from_index(0, self._rows)
        if self._rows == 1:
            return pl.Series("note", [self._texts[self._codes[0]]], dtype=pl.String)
        texts = pl.Series("note", [None, *self._texts[1:]], dtype=pl.String)
        noted = np.flatnonzero(self._codes != 0)
        if len(noted) > self._rows // 10:
            return texts.gather(self._codes)
        blank = _NO_NOTE.new_from_index(0, self._rows)
        return blank.scatter(noted, texts.gather(self._codes[noted]))

    def _coded(self) -> NDArray[np.uint32]:
        if self._codes is None:
            self._codes = np.zeros(self._rows, dtype=np.uint32)
        return self._codes


@dataclass(frozen=True)
class Limits:
    """The range of a column in the data, and what to say of values beyond it."""

    low: float
    high: float
    too_low: str
    too_high: str

    @classmethod
    def of(cls, subject: str, spread: Spread, type_: ColumnType, margin: float = 0.0) -> "Limits":
        if not spread.count:
            return cls(-inf, inf, "", "")
        ends = np.array([spread.min, spread.max])
        if type_.single:
            margin += SINGLE_TOLERANCE * float(np.abs(ends).max())
        is_date = type_.kind == "date"
        low, high = iso_labels(ends, type_.zone) if is_date else map(_shown, ends.tolist())
        return cls(
            spread.min - margin,
            spread.max + margin,
            f"{subject} is below the range of the data ({low} to {high}).",
            f"{subject} is above the range of the data ({low} to {high}).",
        )

    def check(self, values: Floats, notes: Notes) -> list[Mask]:
        """Note the rows beyond each end, and return them."""
        if len(values) == 1:
            least = most = values.item()
        else:
            least, most = values.min().item(), values.max().item()
        found = []
        # A gap makes both NaN, and then the rows have to be looked at.
        if not least >= self.low:
            found.append(values < np.float64(self.low))
            notes.add(found[-1], self.too_low)
        if not most <= self.high:
            found.append(values > np.float64(self.high))
            notes.add(found[-1], self.too_high)
        return found


class Inputs:
    """Compares the predictors of new rows with those that the model was fitted to."""

    def __init__(self, design: Design, profile: Profile) -> None:
        plan = design.plan
        self._design = design
        calls = calls_in(*plan.predictors)
        self._replacing = dict.fromkeys(call for call in calls if call.transform.replaces)
        # A column that only gives a factor its levels is judged by those levels.
        cuts = (call for call in calls_in(*plan.factors) if call.transform.is_binning)
        numeric = set(columns_of(*plan.variables, *plan.terms.offsets, *cuts))
        names = predictor_columns(plan)
        self.limits = {
            name: Limits.of(name, profile.numbers[name], plan.types[name])
            for name in names
            if name in numeric and name in profile.numbers
        }
        self._compared = {
            name: tuple(profile.categories[name])
            for name in names
            if profile.categories.get(name) and name in numeric and Column(name) not in plan.factors
        }

    def replaced(self, block: Block, notes: Notes, column: str | None = None) -> None:
        """Note the rows that are predicted with one value in place of another, in any column."""
        for call in self._replacing:
            if column is not None and column not in columns_of(call):
                continue
            for each in call.transform.replaced(call, Evaluation(block, self._design.scope)):
                if each.labels is None:
                    notes.add(each.rows, each.before)
                else:
                    notes.add_by_label(each.rows, each.labels, each.before, each.after)

    def outside(self, block: Block, notes: Notes) -> list[Mask]:
        """Note the rows that can be predicted, but only by going beyond the data."""
        found = []
        for name, limits in self.limits.items():
            found += limits.check(np.asarray(block.columns[name]), notes)
        for name, levels in self._compared.items():
            category = block.columns[name]
            assert isinstance(category, Codes)
            unseen = np.append(positions(category.labels, levels) < 0, False)[category.codes]
            notes.add_by_label(unseen, category, f"{name} is ", ", which is not in the data.")
            found.append(unseen)
        return found

    def unusable(self, block: Block, new: NewRows, notes: Notes) -> Mask:
        """Note the rows that have a missing, undefined or unseen value."""
        plan = self._design.plan
        faults = [
            *((atom.node, ~np.isfinite(v)) for atom, v in zip(plan.atoms, new.atoms, strict=True)),
            *((node, c.codes < 0) for node, c in zip(plan.factors, new.factors, strict=True)),
            *((n, ~np.isfinite(self._design.numbers(n, block))) for n in plan.terms.offsets),
        ]
        found = np.zeros(block.rows, dtype=bool)
        gaps: dict[str, Mask] = {}
        undefined = {}
        for node, rows in faults:
            if not rows.any():
                continue
            found |= rows
            undefined[node] = rows
            for name in required_columns(node):
                absent = is_missing(block.columns[name]) & rows
                gaps[name] = gaps.get(name, absent) | absent
                undefined[node] = undefined[node] & ~absent
        _note_gaps(gaps, notes)
        for node, rows in undefined.items():
            fault = "infinite" if type(node) is Column else "undefined for this row"
            notes.add(rows, f"{label(node)} is {fault}.")
        for node, category, levels in zip(plan.factors, new.factors, new.levels, strict=True):
            unseen = (levels < 0) & (category.codes >= 0)
            after = ", which is not among the levels in the data."
            notes.add_by_label(unseen, category, f"{label(node)} is ", after)
            found |= unseen
        return found


def _note_gaps(gaps: Mapping[str, Mask], notes: Notes) -> None:
    told: dict[str, Mask] = {}
    for name, rows in gaps.items():
        if (lag := lag_named(name)) is None:
            notes.add(rows, f"{name} is missing.")
            continue
        periods = "this and " * lag.differenced + periods_needed([lag])
        needed = f"{listed(sources_of(lag))} from {periods}"
        # Of a run of lags, the first that a row lacks speaks for the others.
        before = told.get(needed, np.zeros_like(rows))
        notes.add(rows & ~before, f"{name} has no value: it needs {needed}, in the same table.")
        told[needed] = before | rows


def note_filter(design: Design, block: Block, notes: Notes) -> None:
    """A condition on a column that the new rows lack is unknown, and is not held against them."""
    plan = design.plan
    assert plan.where is not None
    where, names = plan.spec.where, columns_of(plan.where)
    labels, numbers = Codes(np.full(block.rows, -1), ()), np.full(block.rows, np.nan)
    blanks: dict[str, Values] = {
        name: labels if plan.types[name].kind == "category" else numbers for name in names
    }
    whole = Block(block.rows, {**blanks, **block.columns})
    fails = design.numbers(plan.where, whole) == 0
    if not _asks_for_gaps(plan.where, set(names) - set(block.columns)):
        notes.add(fails, f"This row is outside the filter that the model was fitted with: {where}.")
    if set(names) & set(columns_of(plan.terms.response)):
        notes.add(None, f"The answer holds only inside the filter on the response: {where}.")


def _asks_for_gaps(where: Node, absent: set[str]) -> bool:
    """`missing` and `fill` would take a column that was not given for one with gaps."""
    fillers = (call for call in calls_in(where) if call.transform.sees_gaps)
    return not absent.isdisjoint(columns_of(*fillers))


def _shown(value: float) -> str:
    if value.is_integer() and abs(value) < 1e15:
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value:,.7g}"
