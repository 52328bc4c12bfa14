"""Every kind of input as re-readable blocks of typed columns.

files, frames  ->  Grid   stored cells, a chunk at a time    formats/, frames
                   Rule   what a text column means           text/
                   Table  chunks through rules into blocks   table, totals/
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from plainfit.data.base import Request, Source, Table
from plainfit.data.cleaned import cleaned
from plainfit.data.dask import DaskFrameSource, is_dask_frame, with_client
from plainfit.data.formats.files import files_of
from plainfit.data.formats.paths import paths_of
from plainfit.data.formats.scans import ScanGrid
from plainfit.data.frames import FrameGrid, frame_grid, same_length
from plainfit.data.options import Options, marker_set, name_list
from plainfit.data.source import DEFAULTS, FileSource, GridSource
from plainfit.data.text.labels import label_notes
from plainfit.errors import PlainfitError
from plainfit.tables import DataTable

__all__ = ["array_source", "as_source", "label_notes", "read"]


def read(
    path: Any,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    header_row: int | None = None,
    names: str | Iterable[str] | None = None,
    date_order: str | None = None,
    totals: str | None = None,
    stray: str = "refuse",
    labels: bool = True,
    first_year: int | None = None,
) -> "Input":
    """Data with its reading options spelled out. Its `table()` shows what was understood.

    Args:
        path: a file, folder, glob or list of them, where "-" is standard input; or any table in
            memory that `fit` takes.
        sheet: a workbook's sheet, by name or by number from 1.
        separator: one character, or "tab". " " means any run of spaces and tabs.
        decimal: "." or ",".
        encoding: the text's encoding, if it is not UTF-8.
        missing: more cells that mean "missing", in every column: "unknown", -999.
        header_row: the line that holds the column names, counting from 1.
        names: the column names of a file with no header. With `header_row`, they replace its.
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/03.
        totals: "drop" or "keep", for rows that may only add up others.
        stray: "missing" counts as missing the cells that do not fit their column.
        labels: False gives the codes of a Stata or SPSS file in place of their labels.
        first_year: the earliest year that a two-digit year can mean, such as 1930.
    """
    options = Options(
        sheet,
        "\t" if separator in ("tab", "\\t") else separator,
        decimal,
        encoding,
        marker_set(missing),
        header_row,
        name_list(names),
        date_order.lower() if isinstance(date_order, str) else date_order,
        totals,
        stray,
        labels,
        first_year,
    )
    return Input(_source(path, options))


class Input(Source):
    """What `read` returns. Each job that is given it reads its files as they are then."""

    def __init__(self, source: Source) -> None:
        self.name, self._source = source.name, source

    def __repr__(self) -> str:
        return f"<plainfit input: {self.name}>"

    def current(self) -> Source:
        if isinstance(self._source, FileSource):
            self._source = self._source.renewed()
        return self._source

    def open(self, request: Request) -> Table:
        return self.current().open(request)

    def table(self) -> pl.DataFrame:
        """The columns as a fit understands them, without totals and empty rows."""
        return DataTable(cleaned(self.current()))


def _source(data: Any, options: Options) -> Source:
    if isinstance(data, str | os.PathLike):
        data = [data]
    if isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike):
        is_one_named = len(data) == 1 and os.path.isfile(os.path.expanduser(data[0]))
        return FileSource(files_of(paths_of(data)), options, is_one_named)
    if isinstance(data, Source):
        raise PlainfitError("This is the result of read already. Give all the options to one call.")
    source: Source
    if isinstance(data, pl.LazyFrame):
        grid = ScanGrid(data.clone(), "the lazy frame", kind=None, small=True)
        source = GridSource(grid, options=options)
    elif is_dask_frame(data):
        source = DaskFrameSource(data, options=options)
    else:
        source = GridSource(frame_grid(data), options=options)
    if options is not DEFAULTS:
        options.refuse_unless_for("frame", source.name)
    return source


def as_source(data: Any, client: Any = None) -> Source:
    """Whatever `fit` takes as its data."""
    if isinstance(data, Input):
        data = data.current()
    source = data if isinstance(data, Source) else _source(data, DEFAULTS)
    if client is None:
        return source
    for file in source.files if isinstance(source, FileSource) else ():
        if file.path is None and not file.small:
            raise PlainfitError(
                f"A client's workers cannot read {file.name}, which is a pipe.\n"
                "Save it as a file that they can reach, or leave out client (--scheduler)."
            )
    return with_client(source, client)


def array_source(columns: Mapping[str, NDArray[Any]], headings: Sequence[str] = ()) -> Source:
    """Arrays taken as they are: never copied, and with no row taken for a total."""
    arrays = list(columns.values())
    grid = FrameGrid("the arrays", list(columns), same_length(columns), arrays.__getitem__)
    grid.headings = headings
    return GridSource(grid, find_totals=False)
