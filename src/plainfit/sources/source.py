"""The one Source: it matches requested names to the columns of its grids."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from plainfit.errors import PlainfitError, listed
from plainfit.sources.base import MissingColumn, Request, Source, Table
from plainfit.sources.grid import Grid, Unusable
from plainfit.sources.header import explain_absence, headerless, looks_like_data, positions_of
from plainfit.sources.labels import label_of, tidy
from plainfit.sources.options import Options
from plainfit.sources.reading import Field, Reading
from plainfit.sources.table import GridTable

DEFAULTS = Options()
Finder: TypeAlias = Callable[[Options, Sequence[str]], Grid]


class GridSource(Source):
    """Grids that are known from the start."""

    def __init__(self, grid: Grid, find_totals: bool = True) -> None:
        self.name = grid.name
        self._reading = Reading([grid], DEFAULTS)
        self._find_totals = find_totals

    def open(self, request: Request) -> Table:
        return _table(self._reading, request, self._find_totals)


class FileSource(Source):
    """Files, whose header row and sheet are found by the names that are asked for."""

    def __init__(self, name: str, finders: Sequence[Finder], options: Options) -> None:
        self.name = name
        self._finders = finders
        self.options = options
        self._readings: dict[Options, Reading] = {}

    def open(self, request: Request) -> Table:
        options = replace(self.options, keep_empty_rows=request.every_row)
        reading = self._readings.get(options)
        if reading is None or not all(
            positions_of(name, reading.grids[0].header) for name in request.names
        ):
            reading = Reading([find(options, request.names) for find in self._finders], options)
        if all(grid.empty for grid in reading.grids):
            raise PlainfitError(f"{self.name} has a header but no rows. Check how it was saved.")
        table = _table(reading, request, find_totals=True)
        self._readings[options] = reading
        return table


def _table(reading: Reading, request: Request, find_totals: bool) -> GridTable:
    grids = reading.grids
    fields = {name: _field(grids, name, request) for name in request.names}
    if request.everything:
        fields = _with_other_columns(grids, fields, request)
    rules = reading.rules_for(fields)
    strict = frozenset(request.names)
    notes = _notes(grids, fields)
    if not strict and grids[0].written and looks_like_data(grids[0].header):
        notes += (headerless(grids[0].header, grids[0].name),)
    return GridTable(reading, fields, rules, strict, find_totals and not request.every_row, notes)


def _field(grids: Sequence[Grid], name: str, request: Request) -> Field:
    if label_of(name) != name:
        raise PlainfitError(f"The name {name!r} is not valid Unicode. Rename the column.")
    positions, stored = [], []
    for grid in grids:
        found = positions_of(name, grid.header)
        if len(found) != 1:
            raise _unmatched(grids, grid, name, found)
        positions.append(found[0])
        try:
            stored.append(grid.stored(found[0]))
        except Unusable as holding:
            raise PlainfitError(
                f"Column {name!r} of {grid.name} holds {holding}. Give it one number, date or "
                "label in each row."
            ) from None
    return Field(
        tuple(positions), tuple(stored), name in request.as_labels, request.types.get(name)
    )


def _unmatched(grids: Sequence[Grid], grid: Grid, name: str, found: Sequence[int]) -> Exception:
    if found:
        numbers = listed([str(position + 1) for position in found])
        return PlainfitError(
            f"Duplicate column name: {name!r} is the name of columns {numbers} in {grid.name}. "
            "Rename all but one."
        )
    holder = next((other for other in grids if positions_of(name, other.header)), None)
    if holder:
        return PlainfitError(
            f"The files' columns differ: {holder.name} has {name!r}, but {grid.name} has only "
            f"{listed([repr(held) for held in grid.header])}. Make the headers agree, or leave "
            "that file out."
        )
    if grid.written:
        explain_absence(name, grid.header, grid.name)
    return MissingColumn(name, grid.header)


def _with_other_columns(
    grids: Sequence[Grid], requested: dict[str, Field], request: Request
) -> dict[str, Field]:
    """Every usable column that all the grids have, in order. Of duplicates, the first."""
    fields = dict(requested)
    taken = {field.positions[0] for field in requested.values()}
    header = grids[0].header
    for position, held in enumerate(header[: len(header) - grids[0].index_columns]):
        name = tidy(held)
        if position in taken or name in fields:
            continue
        elsewhere = [positions_of(name, grid.header) for grid in grids[1:]]
        if not all(elsewhere):
            continue
        positions = (position, *(found[0] for found in elsewhere))
        try:
            stored = tuple(grid.stored(at) for grid, at in zip(grids, positions, strict=True))
        except Unusable:
            continue
        fields[name] = Field(positions, stored, name in request.as_labels, request.types.get(name))
    return dict(sorted(fields.items(), key=lambda item: item[1].positions[0]))


def _notes(grids: Sequence[Grid], fields: dict[str, Field]) -> tuple[str, ...]:
    notes: tuple[str, ...] = ()
    first = grids[0]
    if first.remarks:
        remarks = ((name, first.remarks.get(field.positions[0])) for name, field in fields.items())
        notes = tuple(remark.format(name) for name, remark in remarks if remark)
    for grid in grids[1:]:
        unshared = set(map(str.casefold, first.header)) ^ set(map(str.casefold, grid.header))
        if unshared:
            return (
                *notes,
                f"The columns of {first.name} and {grid.name} differ: only one of them has "
                f"{listed(sorted(unshared))}. Columns are matched by name.",
            )
    return notes
