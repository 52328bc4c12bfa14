"""Columns that a file's folders give, as in year=2024/part-0.parquet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data.formats.header import positions_of
from plainfit.data.formats.paths import Partition
from plainfit.data.grid import NO_TYPES, Chunk, Grid, Span


def with_folder_columns(grid: Grid, partition: Partition, by_name_only: bool) -> Grid:
    """A column of the file itself wins. `by_name_only` keeps the others out of `.`."""
    added = {key: value for key, value in partition.items() if not positions_of(key, grid.header)}
    return cast(Grid, _Extended(grid, added, by_name_only)) if added else grid


class _Extended:
    """A grid, with constant text columns after its own."""

    def __init__(self, grid: Grid, added: Partition, by_name_only: bool) -> None:
        self._grid, self._by_name_only = grid, by_name_only
        self._values = dict(enumerate(added.values(), len(grid.header)))
        self.header = (*grid.header, *added)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle asks before there is a grid
            raise AttributeError(name)
        return getattr(self._grid, name)

    def stored(self, column: int) -> ColumnType | None:
        return None if column in self._values else self._grid.stored(column)

    def usable_columns(self) -> dict[int, ColumnType | None]:
        return self._grid.usable_columns() | dict.fromkeys(
            () if self._by_name_only else self._values
        )

    def sample(self, columns: Sequence[int]) -> Chunk:
        return self._load(columns, partial(self._grid.sample, self._own(columns)))

    def chunks(
        self,
        columns: Sequence[int],
        bare: Mapping[int, type[pl.DataType]] = NO_TYPES,
        span: Span | None = None,
    ) -> Iterator[Callable[[], Chunk]]:
        loaders = self._grid.chunks(self._own(columns), bare, span)
        return (partial(self._load, columns, load) for load in loaders)

    def _own(self, columns: Sequence[int]) -> list[int]:
        return [column for column in columns if column not in self._values]

    def _load(self, columns: Sequence[int], load: Callable[[], Chunk]) -> Chunk:
        chunk = load()
        added = {
            column: pl.repeat(self._values[column], chunk.rows, dtype=pl.String, eager=True)
            for column in columns
            if column in self._values
        }
        return chunk._replace(cells={**chunk.cells, **added})
