"""Which group each row is in. A table of keys has the `by` columns, and a row for each group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainfit import blocks
from plainfit.blocks import Block, Codes, ColumnType, Values, row_count, taken
from plainfit.data.base import Request
from plainfit.data.cleaned import joined_series, series_of
from plainfit.data.grid import CATEGORY
from plainfit.data.passes.dataset import Dataset
from plainfit.data.table import GridTable
from plainfit.dates import MICROSECONDS_A_DAY, microseconds
from plainfit.errors import PlainfitError, counted, listed, require_text
from plainfit.formula.evaluation import is_missing
from plainfit.integers import from_polars, unrounded
from plainfit.linalg import Indices
from plainfit.summaries.groups import keys_and_codes
from plainfit.tables import unnamed

_TRIED_ROWS = 1_024


@dataclass(frozen=True)
class KeyColumns:
    """Distinct keys as a pass holds them. A Polars table for each block would slow its threads."""

    columns: Sequence[Values]

    def __len__(self) -> int:
        return row_count(self.columns[0])


class Keyed(NamedTuple):
    """The groups of one block."""

    keys: KeyColumns
    codes: Indices
    """Each row's place among the keys; -1 if it has none."""
    sizes: Indices
    keyless: int = 0
    """The rows with a missing key, not counting totals and empty rows."""


@dataclass(frozen=True)
class By:
    types: Mapping[str, ColumnType]

    def of_block(self, block: Block) -> Keyed:
        columns = [block.columns[name] for name in self.types]
        index = None
        if any(map(_has_gaps, columns)):
            index = np.flatnonzero(~np.any([is_missing(each) for each in columns], axis=0))
        found = self._of_rows([taken(each, index) for each in columns])
        if index is None:
            return found
        codes = np.full(block.rows, -1)
        codes[index] = found.codes
        keyless = block.rows - len(index) - len(block.totals + block.empty)
        return found._replace(codes=codes, keyless=keyless)

    def _of_rows(self, columns: Sequence[Values]) -> Keyed:
        if (starts := _stretches(columns)) is not None:
            found = self._of_rows([taken(each, starts) for each in columns])
            lengths = np.diff(starts, append=row_count(columns[0]))
            sizes = np.bincount(found.codes, lengths).astype(np.intp)
            return Keyed(found.keys, found.codes.repeat(lengths), sizes)
        first, *others = (
            _distinct(each, type_) for each, type_ in zip(columns, self.types.values(), strict=True)
        )
        distinct, codes = [first[0]], first[1]
        for values, own in others:
            count = max(row_count(values), 1)
            pairs, codes = keys_and_codes(codes * count + own)
            earlier, latest = np.divmod(np.asarray(pairs), count)
            distinct = [*(taken(each, earlier) for each in distinct), taken(values, latest)]
        sizes = np.bincount(codes, minlength=row_count(distinct[0]))
        if not sizes.all():
            used = np.flatnonzero(sizes)
            distinct, codes = [taken(e, used) for e in distinct], ((sizes > 0).cumsum() - 1)[codes]
            sizes = sizes[used]
        return Keyed(KeyColumns(distinct), codes, sizes)

    def united(self, parts: Sequence[KeyColumns]) -> tuple[KeyColumns, list[Indices]]:
        """The keys of all the parts, in no set order, and where each part's have gone."""
        columns = zip(*(part.columns for part in parts), strict=True)
        found = self._of_rows(list(map(blocks.joined, columns)))
        return found.keys, np.split(found.codes, np.cumsum(list(map(len, parts)))[:-1])

    def sorted(self, keys: KeyColumns) -> tuple[pl.DataFrame, Indices]:
        """Their table, and the order that sorts them. A category keeps any declared order."""
        table = self._table(keys)
        order = _ranks(self._stacked([table], in_declared_order=True)).argsort()
        return table[order], order

    def places(self, keys: KeyColumns, among: pl.DataFrame) -> Indices:
        """Where each key stands among others, or -1."""
        ranks = _ranks(self._stacked([among, self._table(keys)], in_declared_order=False))
        places = np.full(len(ranks), -1)
        places[ranks[: len(among)]] = np.arange(len(among))
        return places[ranks[len(among) :]]

    def as_given(self, keys: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
        """With the dtypes of the user's frame, where it has any, so that the two can be joined."""
        own = {
            name: dtype
            for name in self.types
            if (dtype := schema.get(name)) is not None
            and (dtype.is_numeric() or isinstance(dtype, pl.Datetime | pl.Categorical))
        }
        shown = self._stacked([keys], in_declared_order=True)
        return shown.with_columns(shown[name].cast(dtype) for name, dtype in own.items())

    def keyless_notes(self, rows: int) -> list[str]:
        names = listed(list(self.types), "or")
        return [f"Left out {counted(rows, 'row')} with a missing value in {names}."] * bool(rows)

    def _table(self, keys: KeyColumns) -> pl.DataFrame:
        return pl.DataFrame(list(map(series_of, self.types, keys.columns, self.types.values())))

    def _stacked(self, tables: Sequence[pl.DataFrame], in_declared_order: bool) -> pl.DataFrame:
        return pl.DataFrame(
            joined_series(
                [table[name] for table in tables],
                type_ if in_declared_order else replace(type_, levels=None),
            )
            for name, type_ in self.types.items()
        )


def key_names(by: Any) -> tuple[str, ...]:
    names = by if isinstance(by, list | tuple) else [by]
    if not names or any(name is None for name in names):
        raise PlainfitError('by names no column.\nGive one or several, as in by="region".')
    for name in names:
        require_text("by", name, "a column's name, or a list of them")
    return tuple(dict.fromkeys(names))


def key_text(key: Sequence[object]) -> str:
    """'north', or '(north, 2020)'."""
    return f"({', '.join(map(str, key))})" if len(key) > 1 else str(key[0])


def with_keys(data: Dataset, names: Sequence[str], schema: Mapping[str, pl.DataType]) -> Dataset:
    """The same rows with these columns too. Text in a typed table stays text: '007' is not 7."""
    request = data.request
    added = [name for name in names if name not in request.names]
    labels = request.as_labels.union(added)
    request = replace(
        request, names=(*request.names, *added), as_labels=labels, finds_outliers=False
    )
    opened = data.reopened(request)
    only_labels = labels.intersection(names) - request.from_every_cell
    texts = {name: CATEGORY for name in only_labels if _is_read_as_other(opened, name, schema)}
    return data.reopened(replace(request, types={**request.types, **texts})) if texts else opened


def _ranks(keys: pl.DataFrame) -> Indices:
    """Each row's place among the distinct rows, sorted."""
    ranks, *others = (unnamed(each).rank("dense").to_numpy().astype(np.intp) - 1 for each in keys)
    for own in others:
        ranks = np.unique(ranks * len(keys) + own, return_inverse=True)[1]
    return ranks


def _is_read_as_other(data: Dataset, name: str, schema: Mapping[str, pl.DataType]) -> bool:
    """Whether it is text in a typed table, which the rules of reading would convert."""
    type_ = data.table.types[name]
    if type_.kind == "category" and type_.levels is None:
        return False
    table = data.source.open(Request((name,), as_labels=frozenset([name])))
    if not isinstance(table, GridTable) or table.reading.grids[0].written:
        return False
    # Python's own dates are stored as text too, and are better as dates.
    is_text = type_.kind != "date" or schema.get(name) == pl.String
    return is_text and table.fields[name].stored[0] is None


def _stretches(columns: Sequence[Values]) -> Indices | None:
    """Where the keys change, if they seldom do, as in sorted rows."""
    arrays = [each.codes if isinstance(each, Codes) else unrounded(each) for each in columns]
    for rows in (slice(_TRIED_ROWS), slice(None)):
        changes = reduce(np.logical_or, (a[rows][1:] != a[rows][:-1] for a in arrays))
        if 8 * np.count_nonzero(changes) >= len(changes):
            return None
    return np.append(0, np.flatnonzero(changes) + 1)


def _has_gaps(values: Values) -> bool:
    if isinstance(values, Codes):
        return bool(values.codes.min(initial=0) < 0)
    return values.dtype.kind == "f" and bool(np.isnan(values).any())


def _distinct(values: Values, type_: ColumnType) -> tuple[Values, Indices]:
    if type_.kind == "date" and not isinstance(values, Codes):
        values = microseconds(values) / MICROSECONDS_A_DAY
    keys, codes = keys_and_codes(values)
    if isinstance(keys, tuple):
        return Codes(np.arange(len(keys)), keys), codes
    if keys.dtype == object:  # whole numbers of over 64 bits
        return from_polars(pl.Series(keys.tolist(), dtype=pl.Int128)), codes
    return keys, codes
