"""Rows that were read already, as a table that can be fitted again and again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from plainfit.blocks import Block, ColumnType, rows_at
from plainfit.data import base
from plainfit.data.base import Request, Source, Table, loader_of
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import pieces


class HeldTable(Table):
    def __init__(
        self, block: Block, types: Mapping[str, ColumnType], header: tuple[str, ...]
    ) -> None:
        self._block, self.types, self.header, self.rows = block, types, header, block.rows

    def sample(self) -> Block:
        return rows_at(self._block, np.r_[base.sample_rows(self._block.rows)])

    def blocks(self) -> Iterator[Callable[[], Block]]:
        return map(loader_of, pieces(self._block, base.block_rows(len(self.types))))


class _HeldSource(Source):
    def __init__(self, name: str, table: Table) -> None:
        self.name, self._table = name, table

    def open(self, request: Request) -> Table:
        return self._table


def held(block: Block, data: Dataset) -> Dataset:
    """`block` has some of the rows of `data`, and all of its columns."""
    table = HeldTable(block, data.table.types, data.table.header)
    request = replace(data.request, everything=False)
    return Dataset(_HeldSource(data.source.name, table), request, table)
