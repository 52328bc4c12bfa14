"""The rules for a source's columns: guessed from a sample, then from every cell if need be."""

import threading
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainfit.blocks import Block, Codes, ColumnType, Values
from plainfit.data.grid import NUMBER, Cells, Chunk, Grid
from plainfit.data.options import Options
from plainfit.data.text.convert import as_text, markers_for
from plainfit.data.text.labels import SHORTEST, tidied
from plainfit.data.text.numerals import Style
from plainfit.data.text.rules import (
    FormCounts,
    Rule,
    Setting,
    decide,
    form_of,
    is_doubtful,
    kind_of,
    shown_style,
    tally_of,
    with_options,
)
from plainfit.data.totals import is_label
from plainfit.dates import shared_zone
from plainfit.errors import PlainfitError
from plainfit.integers import reaches_long


class UsedColumn(NamedTuple):
    """A column as one job uses it."""

    positions: tuple[int, ...]
    """In each grid."""
    stored: tuple[ColumnType | None, ...]
    as_label: bool = False
    remembered: ColumnType | None = None
    from_every_cell: bool = False
    """Its kind may not be guessed from a sample."""


class Reading:
    """A source's grids, and what has been learnt about them, shared by the tables it opens."""

    def __init__(self, grids: Sequence[Grid], options: Options) -> None:
        self.grids = grids
        self.options = options
        filled = (at for at, grid in enumerate(grids) if not grid.empty)
        self.first_filled = next(filled, 0)
        self.rules: dict[UsedColumn, Rule] = {}
        self.kept: dict[Any, list[Block]] = {}
        self.verdicts: dict[Any, Any] = {}
        """What searches of the whole source found of totals rows, by the columns in use."""
        self._shown: dict[Style, bool] = {}
        self._samples: dict[frozenset[int], Chunk] = {}
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        learnt: dict[str, Any] = {"rules": dict(self.rules), "verdicts": dict(self.verdicts)}
        return Reading, (self.grids, self.options), learnt

    def sample(self, columns: Collection[int]) -> Chunk:
        """Of the first grid with rows. The last is kept, since a table asks for its guess's."""
        if (chunk := self._samples.get(key := frozenset(columns))) is None:
            chunk = self.grids[self.first_filled].sample(sorted(key))
            self._samples = {key: chunk}
        return chunk

    def rules_for(self, fields: dict[str, UsedColumn]) -> dict[str, Rule]:
        stored = {name: self._stored_rule(name, field) for name, field in fields.items()}
        if unknown := [f for name, f in fields.items() if not (stored[name] or f in self.rules)]:
            self._guess(unknown)
        rules = {name: stored[name] or self.rules[field] for name, field in fields.items()}
        for name, heading in zip(self.grids[0].header, self.grids[0].headings, strict=False):
            if name in rules:
                rules[name] = rules[name]._replace(type=replace(rules[name].type, heading=heading))
        return rules

    def _stored_rule(self, name: str, field: UsedColumn) -> Rule | None:
        """The rule where no text has to be looked at."""
        first, wanted = field.stored[0], field.remembered
        if wanted and wanted.kind in ("category", "boolean"):
            return Rule(wanted, remembered=True)
        if first and first.kind != "category" and len(field.stored) == 1:
            if wanted and wanted.notation and self.grids[0].written:
                # A spreadsheet's 12% is 0.12.
                return Rule(wanted, symbol=wanted.notation.sign, remembered=True)
            return Rule(wanted or with_options(first, self.options))
        kinds = {stored.kind if stored else "text" for stored in field.stored}
        if "text" in kinds or (wanted and "category" in kinds):
            return None
        if len(kinds) > 1:
            other = next(g for g, s in zip(self.grids, field.stored, strict=True) if s != first)
            raise PlainfitError(
                f"Column {name!r} is stored as one kind of value in {self.grids[0].name} and as "
                f"another in {other.name}. Save the files alike."
            )
        common = self._common_type([stored for stored in field.stored if stored])
        return Rule(wanted or with_options(common, self.options))

    def _common_type(self, stored: Sequence[ColumnType]) -> ColumnType:
        levels = None
        if all(each.levels is not None for each in stored):
            declared = tuple(level for each in stored for level in each.levels or ())
            levels = tidied(Codes(np.empty(0, np.int32), declared), self.options.missing).labels
        return ColumnType(
            stored[0].kind,
            levels,
            any(each.single for each in stored),
            shared_zone(each.zone for each in stored),
            tuple(dict.fromkeys(pair for each in stored for pair in each.codes)),
        )

    def _guess(self, fields: Sequence[UsedColumn]) -> None:
        index = self.first_filled
        sample = self.sample([field.positions[index] for field in fields])
        whole = sample.last and len(self.grids) == 1
        doubtful = []
        for field in fields:
            tally = self.tally(sample, field, index)
            self.rules[field] = rule = self._decide(field, tally, whole)
            if not whole and (field.from_every_cell or is_doubtful(tally, rule)):
                doubtful.append(field)
        if doubtful:
            self._decide_from_all(doubtful)

    def settle(self, field: UsedColumn) -> Rule:
        """The rule that every cell of the column leads to."""
        with self.lock:
            if not self.rules[field].final:
                self._decide_from_all([field])
            return self.rules[field]

    def _decide_from_all(self, fields: Sequence[UsedColumn]) -> None:
        tallies: dict[UsedColumn, FormCounts] = {field: Counter() for field in fields}
        for index, grid in enumerate(self.grids):
            for load in grid.chunks(sorted({field.positions[index] for field in fields})):
                chunk = load()
                for field, tally in tallies.items():
                    tally.update(self.tally(chunk, field, index))
        for field, tally in tallies.items():
            self.rules[field] = self._decide(field, tally, whole=True)

    def tally(self, chunk: Chunk, field: UsedColumn, index: int) -> FormCounts:
        cells, stored = chunk.cells[field.positions[index]], field.stored[index]
        if isinstance(cells, np.ndarray):
            form = "whole" if (stored or NUMBER).kind == "number" else (stored or NUMBER).kind
            return Counter({form: int(np.count_nonzero(cells == cells))})
        text = as_text(cells)
        if chunk.last and chunk.rows > 2 and not field.as_label and is_label(text[-1]):
            text = text[:-1]
        missing = markers_for(field.remembered, self.options.missing)
        return tally_of(text, missing, field.as_label and not field.remembered)

    def _decide(self, field: UsedColumn, tally: FormCounts, whole: bool) -> Rule:
        kind = field.remembered or kind_of(tally, field.as_label)
        setting = Setting(self.options, self.grids[0].separator, self._shows)
        return decide(tally, kind, setting, final=whole)

    def _shows(self, style: Style) -> bool:
        if style not in self._shown:
            grid = self.grids[self.first_filled]
            sample = grid.sample([at for at, kind in grid.usable_columns().items() if not kind])
            mark = "[0-9],[0-9]" if style == "comma" else r"[0-9]\.[0-9]"
            texts = map(as_text, sample.cells.values())
            tallies = (tally_of(text) for text in texts if text.str.contains(mark).any())
            self._shown[style] = any(
                kind_of(tally, as_label=False).kind == "number" and shown_style(tally) == style
                for tally in tallies
            )
        return self._shown[style]


def casts_doubt(cells: Cells, values: Values, rule: Rule, field: UsedColumn) -> bool:
    """Whether a block that fits its rule still calls into question what the sample suggested."""
    if isinstance(values, Codes):
        return not field.as_label and _has_few_words(values)
    if isinstance(cells, np.ndarray):
        return rule.whole and cells.dtype.kind == "f" and reaches_long(cells)
    if not rule.pattern:
        return False
    text = as_text(cells)
    if values.dtype.kind == "i" and rule.pattern == SHORTEST:
        text = text.filter(text < "1")  # only a sign or a zero in front can spoil a whole number
    else:
        text = text.filter(pl.Series(~np.isnan(values)))
    return not text.str.contains(rule.pattern).all()


def _has_few_words(values: Codes) -> bool:
    spaced = Counter(values.codes[:: len(values.codes) // 256 + 1].tolist())
    forms: Counter[str] = Counter()
    for code, count in spaced.items():
        forms[form_of(values.labels[code]) if code >= 0 else "missing"] += count
    filled = forms.total() - forms["missing"]
    return not filled or forms["word"] < 0.7 * filled
