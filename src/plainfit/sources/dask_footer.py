"""Find a totals row at the foot of a Dask frame, by the rule that serves every table.

Only the frame's last few rows are fetched. If they raise a suspicion, which ordinary rows seldom
do, the partitions are fetched one at a time to add up the columns.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from plainfit.blocks import ColumnType
from plainfit.sources.footer import footer_of
from plainfit.sources.frames import frame_grid
from plainfit.sources.grid import NO_TYPES, Chunk, Grid, Span
from plainfit.sources.reading import Reading
from plainfit.sources.table import GridTable

_TAIL_ROWS = 200


def tail_of(partition: Any, at: int) -> tuple[int, Any]:
    """On a worker: the partition's length and its last rows."""
    return len(partition), partition.iloc[-_TAIL_ROWS:].copy()


def footers_of(
    tail: GridTable, skipped: int, is_first: bool, partitions: Callable[[], Iterator[Any]]
) -> dict[Any, Any]:
    """The verdict, as a Reading remembers it. `skipped` rows of its partition precede the tail."""
    grid = tail.reading.grids[0]
    *_, last = grid.chunks([])
    chunk = last()._replace(
        first=is_first and not skipped, place=lambda row: f"row {skipped + row + 1} of {grid.name}"
    )
    *_, block = tail.blocks()
    reading = Reading([_Streamed(grid, partitions)], tail.reading.options)
    footer_of(reading, 0, chunk, tail.numbers(dict(block().columns)))
    return dict(reading.footers)


class _Streamed(Grid):
    def __init__(self, tail: Grid, partitions: Callable[[], Iterator[Any]]) -> None:
        self.name, self.header = tail.name, tail.header
        self._tail, self._partitions = tail, partitions

    def stored(self, column: int) -> ColumnType | None:
        return self._tail.stored(column)

    def usable_columns(self) -> dict[int, ColumnType | None]:
        return self._tail.usable_columns()

    def sample(self, columns: Sequence[int]) -> Chunk:
        return self._tail.sample(columns)

    def chunks(
        self,
        columns: Sequence[int],
        bare: Mapping[int, type[pl.DataType]] = NO_TYPES,
        span: Span | None = None,
    ) -> Iterator[Callable[[], Chunk]]:
        for partition in self._partitions():
            yield from frame_grid(partition).chunks(columns)
