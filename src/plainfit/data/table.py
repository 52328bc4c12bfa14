"""The one Table: chunks of any grid, through the columns' rules, into blocks."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from plainfit.blocks import Block, Codes, Values, rows_at
from plainfit.data import base, totals
from plainfit.data.base import Request, Revised, Table, loader_of
from plainfit.data.grid import SEARCHED_ROWS, Chunk, Grid, Origin, Span
from plainfit.data.options import spelled
from plainfit.data.text.convert import Misfit, Strays, convert, refusal
from plainfit.data.text.reading import Reading, UsedColumn, casts_doubt
from plainfit.data.text.rules import Rule
from plainfit.data.totals import Outcome, suspicion
from plainfit.data.totals.ledger import Page, Verdict, text_columns, verdict_on
from plainfit.errors import PlainfitError
from plainfit.integers import with_gaps
from plainfit.notes import Note

# A small file's blocks are kept, up to this many cells, so that it is parsed once.
KEPT_CELLS = 4_000_000


@dataclass(eq=False, repr=False)
class GridTable(Table):
    reading: Reading
    fields: dict[str, UsedColumn]
    rules: dict[str, Rule]
    request: Request
    origin: Origin
    notes: tuple[Note, ...] = ()
    part: tuple[int, Span | None] | None = None
    """One grid, or one span of it, in place of the whole source."""
    strays: dict[str, Strays] = dataclasses.field(default_factory=dict)
    """For the columns whose stray cells have been counted."""

    def __post_init__(self) -> None:
        self._sample: Block | None = None
        self.header = self.reading.grids[0].header
        self.types = {name: rule.type for name, rule in self.rules.items()}
        self.in_use = self._numbers_in_use()
        grids = self.reading.grids if self.part is None else [self.reading.grids[self.part[0]]]
        counts = [grid.rows for grid in grids if grid.rows is not None]
        self.rows = sum(counts) if len(counts) == len(grids) else None
        if self.rows is not None and self.part and self.part[1]:
            self.rows = self.part[1].stop - self.part[1].start

    def _numbers_in_use(self) -> tuple[str, ...]:
        """The columns by which totals are judged. With none, every row is data."""
        request = self.request
        if request.every_row or self.origin == "arrays" or self.reading.options.totals == "keep":
            return ()
        return tuple(
            name
            for name, field in self.fields.items()
            if self.types[name].kind == "number"
            and (not field.as_label if request.in_use is None else name in request.in_use)
        )

    @property
    def verdict(self) -> Verdict | None:
        return self.reading.verdicts.get(frozenset(self.in_use))

    def parts(self) -> list[Table]:
        grids = self.reading.grids
        return [replace(self, part=(i, span)) for i, g in enumerate(grids) for span in g.spans()]

    def revised(self, table: Table | None) -> Table:
        """What a worker's copy of the source has learnt holds for every later opening too."""
        assert isinstance(table, GridTable)
        self.reading.rules.update(table.reading.rules)
        self.reading.verdicts.update(table.reading.verdicts)
        return replace(table, reading=self.reading)

    def searching_for_outliers(self) -> Table | None:
        grid = self.reading.grids[0]
        if (
            self._job_finds_outliers(grid)
            and self.in_use
            and self.verdict is None
            and grid.text_columns()
        ):
            return replace(self, request=replace(self.request, finds_outliers=False))
        return None

    def _job_finds_outliers(self, grid: Grid) -> bool:
        """In a long table in memory, one more look at each number would slow the fit."""
        held = self.origin == "frame" and not grid.scanned
        return self.request.finds_outliers and held and (grid.rows or 0) > SEARCHED_ROWS

    def sample(self) -> Block:
        if self._sample is None:
            index = self.reading.first_filled
            chunk = self.reading.sample(self._positions(index))
            self._sample = self._block(index, chunk, sampling=not self._sample_is_all())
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
        if rows is None or self.part or len(self.reading.grids) > 1 or self.origin == "partition":
            return False
        for name, field in self.fields.items():
            if self.types[name] is not field.stored[0] and self.types[name].kind != "category":
                return False
        return rows < base.SAMPLE_ROWS and rows <= base.block_rows(len(self.fields))

    def _keeping(self, loaders: Iterator[Callable[[], Block]]) -> Iterator[Callable[[], Block]]:
        size = base.block_rows(len(self.fields))
        job = (*(vars(self.request) | {"types": None}).values(), self.verdict is None, size)
        key = (*self.fields.items(), *self.rules.values(), job)
        if key in self.reading.kept:
            yield from map(loader_of, self.reading.kept[key])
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

    def _chunks(
        self, index: int, span: Span | None = None, others: Mapping[int, bool] = {}
    ) -> Iterator[Callable[[], Chunk]]:
        """`others` are more columns to read, and whether each is likely to be plain numbers."""
        grid = self.reading.grids[index]
        bare: dict[int, type[pl.DataType]] = {}
        if grid.parses_numbers:
            uses = Counter(field.positions[index] for field in self.fields.values())
            for name, rule in self.rules.items():
                position = self.fields[name].positions[index]
                if rule.bare and uses[position] == 1:
                    bare[position] = pl.Int64 if rule.style == "whole" else pl.Float64
        mine = self._positions(index)
        bare |= {at: pl.Float64 for at, plain in others.items() if plain and at not in mine}
        return grid.chunks(list(dict.fromkeys([*mine, *others])), bare, span)

    def _loaders(self, index: int, span: Span | None = None) -> Iterator[Callable[[], Block]]:
        return (partial(self._load, index, load) for load in self._chunks(index, span))

    def _load(self, index: int, load: Callable[[], Chunk]) -> Block:
        return self._block(index, load(), sampling=False)

    def _block(self, index: int, chunk: Chunk, sampling: bool) -> Block:
        columns, misfits = self._converted(index, chunk, sampling)
        notes = [*self.notes, *map(Note, chunk.notes)]
        notes += [Note(note, name) for name, rule in self.rules.items() for note in rule.notes]
        if not sampling and self._may_hold_totals(index, chunk, columns, misfits):
            self._revise_for_totals()
        left_out: tuple[int, ...] = ()
        if (verdict := self.verdict) is not None:
            entries, rows = verdict.within(index, chunk)
            outcomes = verdict.outcomes[entries]
            if not sampling and (doubtful := outcomes == Outcome.DOUBTFUL).any():
                doubtful &= ~self._excluded(chunk.rows, columns, None)[rows]
                for at in np.flatnonzero(doubtful):
                    raise verdict.refusal(entries[at], chunk.place(rows[at]), self.origin)
            left_out = tuple(rows[outcomes == Outcome.LEFT_OUT].tolist())
            notes += map(Note, verdict.notes(entries, rows, chunk))
            columns = {name: _blanked(values, left_out) for name, values in columns.items()}
        if not sampling:
            notes += map(Note, self._on_strays(self._judged(index, chunk, columns, misfits)))
            if self.reading.grids[index].written and not self.request.every_row:
                self._refuse_infinity(index, chunk, columns)
        block = Block(chunk.rows, columns, tuple(notes), left_out, chunk.empty)
        if self.request.data_only and (others := left_out + chunk.empty):
            block = rows_at(block, np.delete(np.arange(block.rows), others))
            return replace(block, notes=tuple(notes))
        return block

    def _converted(
        self, index: int, chunk: Chunk, sampling: bool
    ) -> tuple[dict[str, Values], dict[str, Misfit]]:
        columns: dict[str, Values] = {}
        misfits = {}
        missing = self.reading.options.missing
        for name, field in self.fields.items():
            rule, stored = self.rules[name], field.stored[index]
            cells = chunk.cells[field.positions[index]]
            if rule.type is stored and not missing and isinstance(cells, np.ndarray):
                columns[name] = cells
                continue
            columns[name], misfit = convert(cells, stored, rule, missing)
            if sampling:
                if misfit:  # a guess keeps an ambiguous column from passing for an empty one
                    columns[name] = convert(cells, stored, rule.guessing(), missing)[0]
            elif misfit:
                misfits[name] = misfit
                self._settle(name)
            elif not rule.final and casts_doubt(cells, columns[name], rule, field):
                self._settle(name)
        return columns, misfits

    def _settle(self, name: str) -> None:
        """Look at the whole column, and start again if it says otherwise than the sample did."""
        rule = self.rules[name]
        if not (rule.final or self.reading.settle(self.fields[name]).reads_like(rule)):
            raise Revised(replace(self, rules=self.reading.rules_for(self.fields), part=None))

    def _excluded(self, rows: int, columns: Mapping[str, Values], unread: str | None) -> Any:
        """The rows in which nothing is refused, since the job leaves them out."""
        excluded, block = np.zeros(rows, dtype=bool), Block(rows, columns)
        for condition in self.request.where:
            excluded |= condition(block, self.types, unread)
        return excluded

    def shows_totals(self) -> bool:
        """Whether a short table has any sign of them."""
        chunk = next(self._chunks(0))()
        columns, misfits = self._converted(0, chunk, sampling=False)
        return self._may_hold_totals(0, chunk, columns, misfits)

    def _may_hold_totals(
        self, index: int, chunk: Chunk, columns: Mapping[str, Any], misfits: Mapping[str, Misfit]
    ) -> bool:
        if not self.in_use or self.verdict is not None:
            return False
        grid, numbers = self.reading.grids[index], [columns[name] for name in self.in_use]
        if self.reading.options.totals == "drop":
            return chunk.rows > 0
        if any(misfit.cells.str.contains(totals.MARK).any() for misfit in misfits.values()):
            return True
        if self.origin == "partition":
            return suspicion.has_outlier(numbers)
        if suspicion.at_the_ends(grid, chunk, numbers, self.origin == "file"):
            return True
        coded = [values for values in columns.values() if isinstance(values, Codes)]
        return suspicion.within(grid, chunk, numbers, coded, self._job_finds_outliers(grid))

    def _revise_for_totals(self) -> None:
        """Earlier blocks may have held totals, so the job starts again, unless there are none."""
        if self.origin == "partition":
            raise Revised(None)
        self.judge_totals()
        if not self._sample_is_all():
            raise Revised(replace(self, part=None))

    def judge_totals(self) -> None:
        with self.reading.lock:
            if self.in_use and self.verdict is None:
                in_file, drop = self.origin == "file", self.reading.options.totals == "drop"
                verdict = verdict_on(self._pages(), self.in_use, in_file, drop)
                self.reading.verdicts[frozenset(self.in_use)] = verdict

    def _pages(self) -> Iterator[Page]:
        for index, grid in enumerate(self.reading.grids):
            for load in self._chunks(index, others=text_columns(grid)):
                chunk = load()
                columns: Mapping[str, Any] = self._converted(index, chunk, sampling=False)[0]
                places = [self.fields[name].positions[index] for name in self.in_use]
                yield Page(index, chunk, places, [columns[name] for name in self.in_use])

    def _judged(
        self, index: int, chunk: Chunk, columns: Mapping[str, Values], misfits: Mapping[str, Misfit]
    ) -> dict[str, Misfit]:
        """The misfits that are in neither a totals row nor a row that the job leaves out."""
        judged = {}
        for name, misfit in misfits.items():
            excused = self._excluded(chunk.rows, columns, name)
            if (verdict := self.verdict) is not None:
                entries, rows = verdict.within(index, chunk)
                # A doubtful row has a refusal of its own.
                excused[rows[verdict.outcomes[entries] > Outcome.KEPT]] = True
            if len(kept := np.flatnonzero(~excused[misfit.rows])):
                judged[name] = Misfit(misfit.rows[kept], misfit.cells[kept])
        return judged

    def _on_strays(self, names: Collection[str]) -> list[str]:
        """Notes on these columns, or a refusal if they were asked for by name."""
        asked = self.request.names
        if self.request.in_use is not None:  # the job only passes over the other columns
            names = [name for name in names if name in asked]
        if not names:
            return []
        if not self.strays:
            if self.origin == "partition":
                raise Revised(None)
            self.count_strays()
        refuse = self.reading.options.stray == "refuse"
        found = [strays for strays in self.strays.values() if strays.count]
        if refused := [s for s in found if s.name in asked and (refuse or s.ambiguity)]:
            # A lone row has nothing left if its cell goes, so it gets no advice on options.
            origin = "arrays" if self.rows == 1 else self.origin
            raise PlainfitError(refusal(refused, origin, self.request.everything))
        return [
            strays.note() + ("" if name in asked else f" {strays.ambiguity or strays.finding()}")
            for name in names
            if (strays := self.strays[name]).count
        ]

    def count_strays(self) -> None:
        with self.reading.lock:
            if self.strays:
                return
            found = {
                name: Strays(name, self.rules[name], field.remembered is not None)
                for name, field in self.fields.items()
            }
            for index in range(len(self.reading.grids)):
                for load in self._chunks(index):
                    chunk = load()
                    columns, misfits = self._converted(index, chunk, sampling=False)
                    if self._may_hold_totals(index, chunk, columns, misfits):
                        self._revise_for_totals()
                    for name, misfit in self._judged(index, chunk, columns, misfits).items():
                        found[name].add(misfit, chunk)
            self.strays.update(found)

    def _refuse_infinity(self, index: int, chunk: Chunk, columns: dict[str, Values]) -> None:
        """Only here is the line known. Elsewhere a row's number is place enough, so a fit tells."""
        for name, values in columns.items():
            if isinstance(values, Codes) or name not in self.request.names:
                continue
            infinite = np.isinf(values)
            if infinite.any():
                infinite &= ~self._excluded(chunk.rows, columns, None)
            if infinite.any():
                row = int(infinite.argmax())
                cells = chunk.cells[self.fields[name].positions[index]]
                cell = cells[row].strip() if isinstance(cells, pl.Series) else str(values[row])
                raise PlainfitError(
                    f"Column {name!r} has {cell!r} in {chunk.place(row)}, which is infinite. "
                    f"Correct the cell, or read the data with {spelled('missing', cell)} to leave "
                    "such rows out."
                )


def _blanked(values: Values, rows: Sequence[int]) -> Values:
    if not rows:
        return values
    if not isinstance(values, Codes):
        return with_gaps(values, list(rows))
    codes = values.codes.copy()
    codes[list(rows)] = -1
    return Codes(codes, values.labels)
