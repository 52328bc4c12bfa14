"""Every kind of input as re-readable blocks of typed columns.

files, frames  ->  Grid   stored cells, a chunk at a time    delimited, scans, workbook, frames
                   Rule   what a text column means           rules, numerals, dates, reading
                   Table  chunks through rules into blocks   table, convert, footer
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl
from numpy.typing import NDArray

from plainfit.errors import PlainfitError
from plainfit.sources.base import Source
from plainfit.sources.dask import DaskFrameSource, is_dask_frame, with_client
from plainfit.sources.delimited import DelimitedGrid
from plainfit.sources.files import File, files_of
from plainfit.sources.frames import FrameGrid, frame_grid, same_length
from plainfit.sources.grid import Grid
from plainfit.sources.labelled import labelled_grid
from plainfit.sources.labels import label_notes
from plainfit.sources.options import Options, marker_set, name_list
from plainfit.sources.scans import ScanGrid, arrow_grid, json_grid, parquet_grid
from plainfit.sources.source import FileSource, GridSource
from plainfit.sources.workbook import workbook_grid

__all__ = ["array_source", "as_source", "label_notes", "read"]


def read(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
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
) -> Source:
    """A file, a glob or a list of files, with its reading options spelled out.

    Args:
        path: "-" is standard input.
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
    patterns = path if isinstance(path, list | tuple) else [path]
    if not patterns:
        raise PlainfitError("The list of files is empty. Give at least one path.")
    files = files_of(patterns)
    name = files[0].name if len(files) == 1 else f"{files[0].name} and {len(files) - 1:,} more"
    return FileSource(name, [partial(_file_grid, file) for file in files], options)


def _file_grid(file: File, options: Options, names: Sequence[str]) -> Grid:
    kind = file.format()
    if kind == "archive":
        raise PlainfitError(f"{file.name} is packed in a way other than gzip. Unpack it first.")
    usable = {
        "text": ("separator", "header_row", "names"),
        "workbook": ("sheet", "header_row", "names"),
    }
    for option in ("sheet", "separator", "header_row", "names"):
        if getattr(options, option) is not None and option not in usable.get(kind, ()):
            raise PlainfitError(f"The option {option} does not apply to {file.name}. Leave it out.")
    if kind == "text":
        return DelimitedGrid(file, options, names)
    if kind == "workbook":
        return workbook_grid(file, options, names)
    if kind == "json":
        return json_grid(file, options.encoding)
    if kind in ("stata", "spss"):
        return labelled_grid(file, "Stata" if kind == "stata" else "SPSS", options.encoding)
    return parquet_grid(file) if kind == "parquet" else arrow_grid(file)


def as_source(data: Any, client: Any = None) -> Source:
    """Whatever `fit` takes as its data."""
    if client is not None:
        return with_client(as_source(data), client)
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike) or (
        isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike)
    ):
        return read(data)
    if isinstance(data, pl.LazyFrame):
        return GridSource(ScanGrid(data.clone(), "the lazy frame", kind=None, small=True))
    return DaskFrameSource(data) if is_dask_frame(data) else GridSource(frame_grid(data))


def array_source(columns: Mapping[str, NDArray[Any]]) -> Source:
    """Arrays taken as they are: never copied, and with no row taken for a total."""
    arrays = list(columns.values())
    grid = FrameGrid("the arrays", list(columns), same_length(columns), arrays.__getitem__)
    return GridSource(grid, find_totals=False)
