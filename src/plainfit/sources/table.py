"""The one Table: chunks of any grid, through the columns' rules, into blocks."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, Values
from plainfit.errors import PlainfitError
from plainfit.sources import base, totals
from plainfit.sources.base import Revised, Table, loader_of
from plainfit.sources.convert import Misfit, complaint, convert
from plainfit.sources.footer import blanked, footer_of, left_out
from plainfit.sources.grid import Chunk, Span
from plainfit.sources.options import spelled
from plainfit.sources.reading import Field, Reading
from plainfit.sources.rules import SAFE_DIGITS, Rule, form_of

# A small file's blocks are kept, up to this many cells, so that it is parsed once.
KEPT_CELLS = 4_000_000


@dataclass(eq=False, repr=False)
class GridTable(Table):
    reading: Reading
    fields: dict[str, Field]
    rules: dict[str, Rule]
    strict: frozenset[str]
    """The requested columns. In the others, a cell that breaks the rule is missing and noted."""
    find_totals: bool
    notes: tuple[str, ...] = ()
    part: tuple[int, Span | None] | None = None
    """One grid, or one span of it, in place of the whole source."""

    def __post_init__(self) -> None:
        self._sample: Block | None = None
        self.header = self.reading.grids[0].header
        self.types = {name: rule.type for name, rule in self.rules.items()}
        grids = self.reading.grids if self.part is None else [self.reading.grids[self.part[0]]]
        self.rows = 0
        for grid in grids:
            if grid.rows is None:
                self.rows = None
                return
            self.rows += grid.rows
        if self.part and self.part[1]:
            self.rows = self.part[1].stop - self.part[1].start

    def parts(self) -> list[Table]:
        grids = self.reading.grids
        return [replace(self, part=(i, span)) for i, g in enumerate(grids) for span in g.spans()]

    def revised(self, table: Table) -> Table:
        """What a worker's copy of the source has learnt holds for every later opening too."""
        assert isinstance(table, GridTable)
        self.reading.rules.update(table.reading.rules)
        return replace(table, reading=self.reading)

    def sample(self) -> Block:
        if self._sample is None:
            index = self.reading.first_filled
            chunk = self.reading.grids[index].sample(self._positions(index))
            self._sample = self._block(index, chunk, sampling=True)
        return self._sample

    def blocks(self) -> Iterator[Callable[[], Block]]:
        if self._sample_is_all():
            return iter((self.sample,))
        if self.part:
            return self._loaders(*self.part)
        grids = self.reading.grids
        if len(grids) == 1 and not grids[0].small:
            return self._loaders(0)
        loaders = (load for index in range(len(grids)) for load in self._loaders(index))
        return self._keeping(loaders) if all(grid.small for grid in grids) else loaders

    def _sample_is_all(self) -> bool:
        """A sample lets bad cells pass, so it stands in only for a table that can have none."""
        rows = self.rows
        if rows is None or self.part or len(self.reading.grids) > 1:
            return False
        for name, field in self.fields.items():
            if self.types[name] is not field.stored[0] and self.types[name].kind != "category":
                return False
        return rows < base.SAMPLE_ROWS and rows <= base.block_rows(len(self.fields))

    def _keeping(self, loaders: Iterator[Callable[[], Block]]) -> Iterator[Callable[[], Block]]:
        size = base.block_rows(len(self.fields))
        key = (*self.fields.items(), *self.rules.values(), self.strict, self.find_totals, size)
        if key in self.reading.kept:
            yield from (loader_of(block) for block in self.reading.kept[key])
            return
        blocks, cells = [], 0
        for load in loaders:
            blocks.append(load())
            yield loader_of(blocks[-1])
            cells += blocks[-1].rows * len(self.fields)
            if cells > KEPT_CELLS:
                blocks.clear()
                yield from loaders
                return
        self.reading.kept = dict([*self.reading.kept.items(), (key, blocks)][-3:])

    def _positions(self, index: int) -> list[int]:
        return list({field.positions[index]: None for field in self.fields.values()})

    def _chunks(self, index: int, span: Span | None = None) -> Iterator[Callable[[], Chunk]]:
        grid = self.reading.grids[index]
        bare: dict[int, type[pl.DataType]] = {}
        if grid.separator:
            uses = Counter(field.positions[index] for field in self.fields.values())
            for name, rule in self.rules.items():
                position = self.fields[name].positions[index]
                if rule.bare and uses[position] == 1:
                    bare[position] = pl.Int64 if rule.style == "whole" else pl.Float64
        return grid.chunks(self._positions(index), bare, span)

    def _loaders(self, index: int, span: Span | None = None) -> Iterator[Callable[[], Block]]:
        return (partial(self._load, index, load) for load in self._chunks(index, span))

    def _load(self, index: int, load: Callable[[], Chunk]) -> Block:
        return self._block(index, load(), sampling=False)

    def _block(self, index: int, chunk: Chunk, sampling: bool) -> Block:
        columns, notes, total = self._converted(index, chunk, sampling)
        if self.find_totals and not sampling and self.reading.grids[index].written:
            self._refuse_infinity(index, chunk, columns)
        if self.find_totals and chunk.last:
            if total is None:
                footer = footer_of(self.reading, index, chunk, self.numbers(columns))
            else:
                footer = left_out(chunk, [total])
            notes += footer.notes
            if footer.rows:
                blank = blanked(columns, footer.rows)
                return Block(chunk.rows, blank, tuple(notes), tuple(footer.rows))
        return Block(chunk.rows, columns, tuple(notes))

    def _converted(
        self, index: int, chunk: Chunk, sampling: bool
    ) -> tuple[dict[str, Values], list[str], int | None]:
        """The columns, the notes on them, and the row with "Total" where a number belongs."""
        columns: dict[str, Values] = {}
        notes = [*self.notes, *chunk.notes]
        total = None
        missing = self.reading.options.missing
        for name, field in self.fields.items():
            rule, stored = self.rules[name], field.stored[index]
            cells = chunk.cells[field.positions[index]]
            if rule.type is stored and not missing and isinstance(cells, np.ndarray):
                columns[name] = cells
                continue
            columns[name], misfit = convert(cells, stored, rule, missing)
            notes += [note.format(name) for note in rule.notes]
            if misfit and self._is_total_label(misfit, chunk):
                total = misfit.row
            elif sampling:
                if misfit:  # a guess keeps an ambiguous column from passing for an empty one
                    columns[name] = convert(cells, stored, rule.guessing(), missing)[0]
            elif misfit:
                notes.append(self._refuse(name, misfit, chunk))
            elif not rule.final and _belies_guess(columns[name], field):
                self._settle(name)
        return columns, notes, total

    def _is_total_label(self, misfit: Misfit, chunk: Chunk) -> bool:
        last = chunk.last and misfit.row == chunk.rows - 1
        return self.find_totals and last and totals.is_label(misfit.cell)

    def _settle(self, name: str) -> Rule:
        """Look at the whole column, and start again if it says otherwise than the sample did."""
        if self.rules[name].final:
            return self.rules[name]
        rule = self.reading.settle(self.fields[name])
        if not rule.reads_like(self.rules[name]):
            rules = self.reading.rules_for(self.fields)
            raise Revised(replace(self, rules=rules, part=None))
        return rule

    def _refuse(self, name: str, misfit: Misfit, chunk: Chunk) -> str:
        rule = self._settle(name)
        note = f"In {name}, cells that cannot be read as {rule.type.kind}s count as missing."
        if name not in self.strict and not chunk.first:
            return note
        remembered = self.fields[name].remembered is not None
        message = complaint(name, misfit.cell, chunk.place(misfit.row), rule, remembered)
        if name in self.strict:
            raise PlainfitError(message)
        return f"{note} {message}"

    def _refuse_infinity(self, index: int, chunk: Chunk, columns: dict[str, Values]) -> None:
        """Only here is the line known. Elsewhere a row's number is place enough, so a fit tells."""
        for name, values in columns.items():
            if name in self.strict and not isinstance(values, Codes) and np.isinf(values).any():
                row = int(np.isinf(values).argmax())
                cells = chunk.cells[self.fields[name].positions[index]]
                cell = cells[row].strip() if isinstance(cells, pl.Series) else str(values[row])
                raise PlainfitError(
                    f"Column {name!r} has {cell!r} in {chunk.place(row)}, which is infinite. "
                    f"Correct the cell, or read the data with {spelled('missing', cell)} to leave "
                    "such rows out."
                )

    def numbers(self, columns: dict[str, Values]) -> list[NDArray[Any]]:
        """Requested ones if there are any, so that opening more columns drops the same row."""
        asked: list[NDArray[Any]] = []
        others: list[NDArray[Any]] = []
        for name, values in columns.items():
            if self.types[name].kind == "number" and isinstance(values, np.ndarray):
                (asked if name in self.strict else others).append(values)
        return asked or others


def _belies_guess(values: Values, field: Field) -> bool:
    """Whether a block that fits its rule still casts doubt on the kind guessed from the sample."""
    if not isinstance(values, Codes):
        # Long identifiers would run together as numbers.
        return field.as_label and bool((abs(values) >= 10.0**SAFE_DIGITS).any())
    if field.as_label:
        return False
    spaced = Counter(values.codes[:: len(values.codes) // 256 + 1].tolist())
    forms: Counter[str] = Counter()
    for code, count in spaced.items():
        forms[form_of(values.labels[code]) if code >= 0 else "missing"] += count
    filled = forms.total() - forms["missing"]
    return not filled or forms["word"] < 0.7 * filled
