"""Columns in memory that are numbers already. No rule applies, so they become blocks directly."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from plainfit.blocks import Block, ColumnType
from plainfit.data import base
from plainfit.data.base import Request, Table, loader_of
from plainfit.data.frames import FrameGrid
from plainfit.data.grid import NUMBER, Unusable


class TypedTable(Table):
    rows: int

    def __init__(
        self, grid: FrameGrid, places: dict[str, int], types: dict[str, ColumnType]
    ) -> None:
        self._grid, self._places = grid, places
        self.types, self.header, self.rows = types, grid.header, grid.rows
        self._whole: Block | None = None

    @staticmethod
    def of(grid: FrameGrid, request: Request, find_totals: bool) -> "TypedTable | None":
        """None if a name, a cell or a row needs a rule to read it."""
        if (
            request.everything
            or request.types
            or grid.headings
            or not (grid.rows and request.names)
        ):
            return None
        header = dict(zip(grid.header, range(len(grid.header)), strict=True))
        if len(header) < len(grid.header) or not header.keys() >= set(request.names):
            return None
        # A frame's totals are known by their labels.
        if find_totals and grid.text_columns():
            return None
        places = {name: header[name] for name in request.names}
        order = sorted(places, key=places.__getitem__)
        if (floats := grid.floats(sorted(places.values()))) is not None:
            table = TypedTable(grid, places, dict.fromkeys(places, NUMBER))
            table._whole = Block(grid.rows, dict(zip(order, floats, strict=True)))
            return table
        types = {}
        for name, at in places.items():
            try:
                stored = grid.stored(at)
            except Unusable:
                return None
            if stored is None or stored.kind == "category":
                return None
            types[name] = stored
        return TypedTable(grid, places, types)

    def sample(self) -> Block:
        return self._block(base.sample_rows(self.rows))

    def blocks(self) -> Iterator[Callable[[], Block]]:
        if self._whole and self.rows <= base.block_rows(len(self.types)):
            return iter([loader_of(self._whole)])
        return (partial(self._block, rows) for rows in self._grid.runs(list(self._places.values())))

    def _block(self, rows: slice) -> Block:
        column = self._grid.column
        columns: dict[str, Any] = {name: column(at).take(rows) for name, at in self._places.items()}
        return Block(len(range(self.rows)[rows]), columns)
