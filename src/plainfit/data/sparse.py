"""A SciPy sparse matrix as a source, made dense one block at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from plainfit.blocks import Block, ColumnType
from plainfit.data import base
from plainfit.data.base import MissingColumn, Request, Source, Table
from plainfit.data.passes.loop import rows_of


class SparseSource(Source):
    def __init__(self, matrix: Any, names: Sequence[str], others: Source) -> None:
        """`others` holds the response and any weights."""
        self.name = others.name
        self._matrix, self._others = matrix.tocsr(), others
        self._places = {name: at for at, name in enumerate(names)}

    def open(self, request: Request) -> Table:
        rest = tuple(name for name in request.names if name not in self._places)
        try:
            others = self._others.open(Request(rest, request.everything, request.as_labels))
        except MissingColumn as absent:
            raise MissingColumn(absent.name, (*self._places, *absent.available)) from None
        return _SparseTable(self._matrix, self._places, others)


class _SparseTable(Table):
    def __init__(self, matrix: Any, places: Mapping[str, int], others: Table) -> None:
        self._matrix, self._places, self._others = matrix, places, others
        number = ColumnType("number", single=matrix.dtype == np.float32)
        self.types = {**dict.fromkeys(places, number), **others.types}
        self.header, self.rows = tuple(self.types), matrix.shape[0]

    def sample(self) -> Block:
        first = next(self._others.blocks())()
        return self._joined(rows_of(first, 0, min(first.rows, base.SAMPLE_ROWS)), 0)

    def blocks(self) -> Iterator[Callable[[], Block]]:
        done, step = 0, base.block_rows(len(self.types))
        for load in self._others.blocks():
            block = load()
            for start in range(0, block.rows or 1, step):
                part = rows_of(block, start, min(start + step, block.rows))
                yield partial(self._joined, part, done + start)
            done += block.rows

    def _joined(self, others: Block, start: int) -> Block:
        dense = self._matrix[start : start + others.rows].toarray(order="F")
        columns = {name: dense[:, at] for name, at in self._places.items()}
        return Block(others.rows, {**columns, **others.columns}, others.notes)
