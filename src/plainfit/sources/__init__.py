"""Every kind of input as re-readable blocks of typed columns."""

import glob
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, Values
from plainfit.sources.base import MissingColumn, Request, Source, Table
from plainfit.sources.frames import FrameGrid, frame_grid, polars_grid, same_length
from plainfit.sources.grid import CATEGORY, Chunk, Grid
from plainfit.sources.labels import coded, label_notes, tidied

__all__ = ["array_source", "as_source", "label_notes", "read"]


class GridTable(Table):
    def __init__(self, grid: Grid, at: dict[str, int]) -> None:
        self.grid, self.at, self.rows = grid, at, grid.rows
        self.types = {name: grid.stored(column) or CATEGORY for name, column in at.items()}

    def _block(self, load: Callable[[], Chunk]) -> Block:
        chunk = load()
        columns: dict[str, Values] = {}
        for name, column in self.at.items():
            cells = chunk.cells[column]
            cells = coded(cells) if isinstance(cells, pl.Series) else cells
            columns[name] = tidied(cells) if isinstance(cells, Codes) else cells
        return Block(chunk.rows, columns)

    def sample(self) -> Block:
        return self._block(partial(self.grid.sample, list(self.at.values())))

    def blocks(self) -> Iterator[Callable[[], Block]]:
        return (partial(self._block, load) for load in self.grid.chunks(list(self.at.values())))


class GridSource(Source):
    def __init__(self, grid: Grid) -> None:
        self.grid, self.name = grid, grid.name

    def open(self, request: Request) -> Table:
        header = self.grid.header
        for name in request.names:
            if name not in header:
                raise MissingColumn(name, header)
        names = header if request.everything else request.names
        return GridTable(self.grid, {name: header.index(name) for name in names})


def read(path: Any, *, separator: str | None = None, **options: Any) -> Source:
    paths = [path] if isinstance(path, str | os.PathLike) else path
    files = [file for each in paths for file in sorted(glob.glob(os.fspath(each)))]
    if files[0].endswith(".parquet"):
        return GridSource(polars_grid(pl.read_parquet(files), files[0]))
    separator = separator or ("\t" if files[0].endswith((".txt", ".tsv")) else ",")
    frame = pl.read_csv(files, separator=separator, infer_schema_length=None)
    return GridSource(polars_grid(frame, os.path.basename(files[0])))


def as_source(data: Any) -> Source:
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return read(data)
    return GridSource(frame_grid(data.collect() if isinstance(data, pl.LazyFrame) else data))


def array_source(columns: Mapping[str, NDArray[Any]]) -> Source:
    arrays = [np.asanyarray(array) for array in columns.values()]
    grid = FrameGrid("the arrays", list(columns), same_length(columns), arrays.__getitem__)
    return GridSource(grid)
