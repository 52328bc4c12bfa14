"""Find the totals at the foot of a grid.

The job's own columns only raise the suspicion, cheaply. The verdict is drawn from all the grid's
columns, so that it is the same for every formula.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, Values
from plainfit.errors import counted
from plainfit.sources import totals
from plainfit.sources.convert import convert
from plainfit.sources.grid import Chunk, Grid
from plainfit.sources.options import Options
from plainfit.sources.reading import Field, Reading

# Footnotes, or a row of averages, may follow the totals row.
_FOOTER_ROWS = 8
_COMPARED_ROWS = 50
# Subtotals are looked for, row by row, in a table of up to this many.
_SUBTOTALLED_ROWS = 20_000


class Footer(NamedTuple):
    """Rows of the last chunk to leave out, and what to say."""

    rows: Sequence[int] = ()
    notes: tuple[str, ...] = ()


NO_FOOTER = Footer()


def left_out(chunk: Chunk, rows: Sequence[int]) -> Footer:
    return Footer(rows, tuple(_about(chunk, r, "is a totals row, and is left out.") for r in rows))


def _about(chunk: Chunk, row: int, words: str) -> str:
    place = chunk.place(row)
    return f"{place[0].upper()}{place[1:]} {words}"


def footer_of(
    reading: Reading, index: int, chunk: Chunk, numbers: Sequence[NDArray[Any]]
) -> Footer:
    """`chunk` is the last of grid `index`, and `numbers` are the job's columns of it."""
    row = _last_filled(numbers, chunk.rows)
    if row is None or (chunk.first and row < 2):
        return NO_FOOTER
    key = (index, chunk.rows - row)
    if key not in reading.footers:
        grid = reading.grids[index]
        # A scan reaches its other columns only by running again, which a long one is not worth.
        words = chunk.words(row) if chunk.first or not grid.scanned else []
        nameless = chunk.first and bool(words) and not words[0].strip()
        labelled = _has_own_label(chunk, row, words)
        if not (nameless or labelled or totals.stands_out(numbers, row, chunk.first)):
            return NO_FOOTER
        judge = _by_label if _has_own_label(chunk, row, chunk.words(row)) else _by_chance
        footer = judge(_Ledger(grid, reading.options), chunk, row)
        reading.footers[key] = [chunk.rows - at for at in footer.rows], footer.notes
    from_end, notes = reading.footers[key]
    return Footer([chunk.rows - back for back in from_end if back <= chunk.rows], notes)


def _last_filled(columns: Sequence[NDArray[Any]], rows: int) -> int | None:
    for row in range(rows - 1, max(rows - 1 - _FOOTER_ROWS, -1), -1):
        for values in columns:
            if not math.isnan(values.item(row)):
                return row
    return None


def _has_own_label(chunk: Chunk, row: int, words: Sequence[str]) -> bool:
    """A word that the rows above have too, as "Average" among grades, is only a level."""
    labels = set(filter(totals.is_label, words))
    for above in range(max(row - _COMPARED_ROWS, 0), row) if labels else ():
        labels -= set(chunk.words(above))
        if not labels:
            break
    return bool(labels)


def _by_chance(ledger: "_Ledger", chunk: Chunk, row: int) -> Footer:
    sums, nameless = ledger.sums(chunk.rows - row)
    chance = totals.chance_of(sums)
    if chance * (totals.NAMELESS if nameless else 1) < totals.SURE:
        return left_out(chunk, [row])
    if chance < totals.SUSPECT:
        doubt = (
            "is the sum of the rows above. That may be chance, so it is kept. If it is a totals "
            "row, remove it."
        )
        return Footer((), (_about(chunk, row, doubt),))
    return NO_FOOTER


def _by_label(ledger: "_Ledger", chunk: Chunk, row: int) -> Footer:
    top = row
    while top > max(row - 2, 2 * chunk.first) and any(map(totals.is_label, chunk.words(top - 1))):
        top -= 1
    for start in range(top, row + 1):
        sums = ledger.sums(chunk.rows - start)[0]
        if totals.bears_out_label(sums):
            return left_out(chunk, range(start, row + 1))
    if totals.has_subtotals(sums):
        return _with_subtotals(chunk, row)
    doubt = "is labelled like a totals row, but is not the sum of the rows above, so it is kept."
    return Footer((), (_about(chunk, row, doubt),))


def _with_subtotals(chunk: Chunk, row: int) -> Footer:
    above = range(row if chunk.first and row <= _SUBTOTALLED_ROWS else 0)
    found = [at for at in above if any(map(totals.names_subtotal, chunk.words(at)))]
    if found:
        count = counted(len(found), "row")
        note = f"Left out {count} of subtotals; the first is {chunk.place(found[0])}."
    else:
        note = _about(chunk, row, "is half the sum of the rows above. Remove any subtotals there.")
    return Footer([*found, row], (*left_out(chunk, [row]).notes, note))


class _Ledger:
    """Every column of numbers in a grid, and its first column, which may name the rows."""

    def __init__(self, grid: Grid, options: Options) -> None:
        self.grid, self.missing = grid, options.missing
        self.stored = grid.usable_columns()
        fields = {str(at): Field((at,), (stored,)) for at, stored in self.stored.items()}
        rules = Reading([grid], options).rules_for(fields)
        self.rules = {int(at): rule.guessing() for at, rule in rules.items()}
        self.numbers = [at for at, rule in self.rules.items() if rule.type.kind == "number"]
        self.columns = sorted({*list(self.stored)[:1], *self.numbers})

    def sums(self, back: int) -> tuple[list[totals.Sum], bool]:
        """For the row this far from the end; and whether it alone has an empty first cell."""
        if not self.numbers:
            return [], False
        sums = dict.fromkeys(self.numbers, totals.Sum())
        first, gaps = self.columns[0], 0
        held = dict.fromkeys(self.columns, np.empty(0))
        for run in self._runs():
            joined = {at: np.append(held[at], run[at]) for at in self.columns}
            held = {at: values[-back:] for at, values in joined.items()}
            sums = {at: column.extended(joined[at][:-back]) for at, column in sums.items()}
            gaps += int(np.isnan(joined[first][:-back]).sum())
        ended = [sums[at].ended(held[at].item(0)) for at in sums if np.isfinite(held[at][0])]
        return ended, math.isnan(held[first][0]) and not gaps

    def _runs(self) -> Iterator[dict[int, NDArray[Any]]]:
        for load in self.grid.chunks(self.columns):
            run = {}
            for at, cells in load().cells.items():
                values = convert(cells, self.stored[at], self.rules[at], self.missing)[0]
                if isinstance(values, Codes):
                    values = np.where(values.codes < 0, np.nan, 0)
                run[at] = values
            yield run


def blanked(columns: Mapping[str, Values], rows: Sequence[int]) -> dict[str, Values]:
    """The same columns with these rows missing throughout."""
    result: dict[str, Values] = {}
    for name, values in columns.items():
        if isinstance(values, Codes):
            codes = values.codes.copy()
            codes[list(rows)] = -1
            result[name] = Codes(codes, values.labels)
        else:
            numbers = values.astype(np.float64)
            numbers[list(rows)] = np.nan
            result[name] = numbers
    return result
