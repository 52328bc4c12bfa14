"""The rows of some groups, gathered in one pass and held, each group as a table of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from plainfit.blocks import Block, Codes, Values, joined, rows_at, taken, without_unused_labels
from plainfit.data.base import Request, Source, Table
from plainfit.data.held import HeldTable
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import rows_of
from plainfit.groups.keys import By, Keyed
from plainfit.linalg import Indices
from plainfit.linalg.kernel import order_by_key


@dataclass(frozen=True)
class GroupedRows:
    data: Dataset
    """All the rows, with the `by` columns."""
    by: By
    keys: pl.DataFrame
    block: Block
    """Group after group, each in the table's order."""
    edges: Indices
    keyless: int

    def dataset(self, at: int, request: Request, name: str) -> Dataset:
        """For a job that asks for `request`, which need not have the `by` columns."""
        source = _GroupSource(name, self.data, self.by, self.keys[at])
        return Dataset(source, request, self.table(at, request))

    def table(self, at: int, request: Request) -> "HeldTable":
        types = {
            name: type_
            for name, type_ in self.data.table.types.items()
            if request.everything or name in request.names or name not in self.by.types
        }
        block = rows_of(self.block, int(self.edges[at]), int(self.edges[at + 1]))
        # Copied, so that one model does not keep the rows of all the others.
        columns = {name: _own(block.columns[name]) for name in types}
        return HeldTable(replace(block, columns=columns), types, _header(self.data))


def grouped_rows(data: Dataset, by: By, wanted: pl.DataFrame | None = None) -> GroupedRows:
    """The groups with these keys, in this order; or else all of them, sorted."""
    found, blocks = zip(*data.stream(partial(_wanted_rows, by, wanted)), strict=True)
    if wanted is None:
        keys, places = by.united([each.keys for each in found])
        wanted, order = by.sorted(keys)
        ranks = order.argsort()
        codes = np.concatenate([ranks[p][k.codes] for p, k in zip(places, found, strict=True)])
    else:
        codes = np.concatenate([each.codes for each in found])
    order, edges = by_group(codes, len(wanted))
    keyless = sum(each.keyless for each in found)
    return GroupedRows(data, by, wanted, stacked(blocks, order), edges, keyless)


def by_group(codes: Indices, count: int) -> tuple[Indices, Indices]:
    """The rows in the order of their groups, and where each group starts and the last one ends."""
    return order_by_key(codes, count), np.append(0, np.bincount(codes, minlength=count).cumsum())


def stacked(blocks: Sequence[Block], order: Indices) -> Block:
    """These rows of the blocks, counted through them all."""
    columns = {
        name: taken(joined([block.columns[name] for block in blocks]), order)
        for name in blocks[0].columns
    }
    notes = dict.fromkeys(chain.from_iterable(block.notes for block in blocks))
    return Block(len(order), columns, tuple(notes))


def _wanted_rows(by: By, wanted: pl.DataFrame | None, block: Block) -> tuple[Keyed, Block]:
    keyed = by.of_block(block)
    codes = keyed.codes
    if wanted is not None:
        codes = np.append(by.places(keyed.keys, wanted), -1)[codes]
    if not (is_wanted := codes >= 0).all():
        index = np.flatnonzero(is_wanted)
        block, codes = replace(rows_at(block, index), notes=block.notes), codes[index]
    return keyed._replace(codes=codes), block


def _header(data: Dataset) -> tuple[str, ...]:
    """With the lags, so that they are not worked out again from one group's rows."""
    return tuple(dict.fromkeys([*data.table.header, *data.table.types]))


def _own(values: Values) -> Values:
    if not isinstance(values, Codes):
        return values[np.arange(len(values))]
    return without_unused_labels(values)


class _GroupSource(Source):
    """Other columns of one group's rows, such as `similar` asks for, take a pass over them all."""

    def __init__(self, name: str, data: Dataset, by: By, key: pl.DataFrame) -> None:
        self.name, self._data, self._by, self._key = name, data, by, key

    def open(self, request: Request) -> Table:
        names = tuple(dict.fromkeys([*request.names, *self._by.types]))
        labels = request.as_labels.union(names[len(request.names) :])
        types = {**request.types, **self._by.types}
        keyed = replace(request, names=names, as_labels=labels, types=types, finds_outliers=False)
        # What the request leaves open stays as it was, so that the rows and their lags do too.
        stated = {name: value for name, value in vars(keyed).items() if value is not None}
        data = Dataset.open(self._data.source, replace(self._data.request, **stated))
        held = data.with_restarts(lambda each: grouped_rows(each, self._by, self._key))
        table = held.table(0, request)
        table.header = _header(self._data)
        return table
