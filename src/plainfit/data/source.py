"""The one Source: it matches requested names to the columns of its grids."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from plainfit.data.base import MissingColumn, Request, Source, Table
from plainfit.data.formats.delimited import DelimitedGrid
from plainfit.data.formats.files import File, renewed
from plainfit.data.formats.header import explain_absence, headerless, looks_like_data, positions_of
from plainfit.data.formats.labelled import LabelledGrid
from plainfit.data.formats.paths import with_folder_columns
from plainfit.data.formats.records import json_grid
from plainfit.data.formats.scans import ColumnarGrid
from plainfit.data.formats.workbook import workbook_grid
from plainfit.data.frames import FrameGrid
from plainfit.data.grid import Grid, Origin, Unusable
from plainfit.data.options import Options
from plainfit.data.table import GridTable
from plainfit.data.text.labels import label_of, tidy
from plainfit.data.text.reading import Reading, UsedColumn
from plainfit.data.typed import TypedTable
from plainfit.errors import PlainfitError, in_quotes, listed
from plainfit.lazy import lazy
from plainfit.notes import Note

DEFAULTS = Options()


class GridSource(Source):
    """Grids that are known from the start."""

    def __init__(self, grid: Grid, find_totals: bool = True, options: Options = DEFAULTS) -> None:
        self.name, self.options = grid.name, options
        self._grid, self._find_totals = grid, find_totals

    def open(self, request: Request) -> Table:
        grid, find_totals = self._grid, self._find_totals
        is_plain = isinstance(grid, FrameGrid) and self.options is DEFAULTS
        if is_plain and (table := TypedTable.of(cast(FrameGrid, grid), request, find_totals)):
            return table
        return grid_table(self._reading, request, "frame" if find_totals else "arrays")

    @lazy
    def _reading(self) -> Reading:
        return Reading([self._grid], self.options)


class FileSource(Source):
    """Files as they were at one moment. The names first asked for settle the sheet and header."""

    def __init__(self, files: Sequence[File], options: Options, is_one_named: bool) -> None:
        self.files, self.options, self._is_one_named = files, options, is_one_named
        self.name = _joint_name(files)
        self._reading: Reading | None = None
        self._is_settled = False

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files if file.path]

    def renewed(self) -> "FileSource":
        """For a new job: the files as they are now, with what is known if they are the same."""
        source = FileSource(renewed(self.files), self.options, self._is_one_named)
        if source.files is self.files:
            source._reading = self._reading
        return source

    def verify(self) -> None:
        for file in self.files:
            if not file.small and file.has_changed():
                gone = "" if os.path.exists(file.path or "") else ": it is no longer there"
                raise PlainfitError(
                    f"{file.name} has changed since it was first read{gone}.\n"
                    "Fit the model again, or go back to the original file."
                )

    def open(self, request: Request) -> Table:
        self.verify()
        options, reading = self.options, self._reading
        if reading is None or not (
            self._is_settled
            or all(positions_of(name, reading.grids[0].header) for name in request.names)
        ):
            own = ((_grid(file, options, request.names), file.partition) for file in self.files)
            grids = [with_folder_columns(*each, self._is_one_named) for each in own]
            reading = Reading(grids, options)
        if all(grid.empty for grid in reading.grids):
            raise PlainfitError(f"{self.name} has a header but no rows. Check how it was saved.")
        self.name = _joint_name(reading.grids)
        table = grid_table(reading, request, "file")
        self._reading, self._is_settled = reading, True
        return table


def _joint_name(parts: Sequence[File] | Sequence[Grid]) -> str:
    return parts[0].name + (f" and {len(parts) - 1:,} more" if len(parts) > 1 else "")


def _grid(file: File, options: Options, names: Sequence[str]) -> Grid:
    kind = file.format()
    if kind == "archive":
        raise PlainfitError(f"{file.name} is packed in a way other than gzip. Unpack it first.")
    options.refuse_unless_for(kind, file.name)
    if kind in ("text", "json"):
        options = replace(options, encoding=file.marked_encoding() or options.encoding)
    if kind == "text":
        return DelimitedGrid(file, options, names)
    if kind == "json":
        return json_grid(file, options.encoding)
    file = file.unzipped()
    if kind == "workbook":
        return workbook_grid(file, options, names)
    if kind in ("stata", "spss"):
        return LabelledGrid(file, "Stata" if kind == "stata" else "SPSS", options, names)
    return ColumnarGrid(file, kind.capitalize())


def grid_table(reading: Reading, request: Request, origin: Origin) -> GridTable:
    grids = reading.grids
    fields = {name: _field(grids, name, request) for name in request.names}
    if request.everything:
        fields = _with_other_columns(grids, fields, request)
    rules = reading.rules_for(fields)
    notes = _notes(grids, fields)
    if not request.names and grids[0].written and looks_like_data(grids[0].header):
        notes += (Note(headerless(grids[0].header, grids[0].name)),)
    return GridTable(reading, fields, rules, request, origin, notes)


def _field(grids: Sequence[Grid], name: str, request: Request) -> UsedColumn:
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
    asked = (name in request.as_labels, request.types.get(name), name in request.from_every_cell)
    return UsedColumn(tuple(positions), tuple(stored), *asked)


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
            f"{in_quotes(grid.header)}. Make the headers agree, or leave "
            "that file out."
        )
    if grid.written:
        explain_absence(name, grid.header, grid.name)
    return MissingColumn(name, grid.header)


def _with_other_columns(
    grids: Sequence[Grid], requested: dict[str, UsedColumn], request: Request
) -> dict[str, UsedColumn]:
    """Every usable column that all the grids have, in order. Of duplicates, the first."""
    fields = dict(requested)
    taken = {field.positions[0] for field in requested.values()}
    header = grids[0].header
    for position in grids[0].usable_columns():
        name = tidy(header[position])
        if position in taken or name in fields:
            continue
        elsewhere = [positions_of(name, grid.header) for grid in grids[1:]]
        if not all(elsewhere):
            continue
        positions = (position, *(found[0] for found in elsewhere))
        asked = name in request.as_labels, request.types.get(name)
        with suppress(Unusable):
            stored = tuple(grid.stored(at) for grid, at in zip(grids, positions, strict=True))
            fields[name] = UsedColumn(positions, stored, *asked)
    return dict(sorted(fields.items(), key=lambda item: item[1].positions[0]))


def _notes(grids: Sequence[Grid], fields: dict[str, UsedColumn]) -> tuple[Note, ...]:
    notes: tuple[Note, ...] = ()
    first = grids[0]
    if first.remarks:
        remarks = ((name, first.remarks.get(field.positions[0])) for name, field in fields.items())
        notes = tuple(Note(remark, name) for name, remark in remarks if remark)
    for grid in grids[1:]:
        unshared = set(map(str.casefold, first.header)) ^ set(map(str.casefold, grid.header))
        if unshared:
            start, end = "The columns of {} and {} differ", ". Columns are matched by name."
            whole, names = start + ": only one of them has {}" + end, listed(sorted(unshared))
            return *notes, Note(whole, first.name, grid.name, names, shareable=start + end)
    return notes
