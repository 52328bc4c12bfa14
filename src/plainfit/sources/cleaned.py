"""A source's columns, as they were understood, in a Polars frame."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from plainfit.blocks import Block, Codes, ColumnType, Values
from plainfit.errors import PlainfitError
from plainfit.sources.base import MissingColumn, Request, Source, Table, settled
from plainfit.sources.convert import as_text

# What pandas and Dask call a stored index that has no name.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def cleaned(source: Source) -> pl.DataFrame:
    found = source.open(Request((), everything=True))
    names = list(found.types)
    for name in found.header:
        if name not in found.types and not _UNNAMED_INDEX.fullmatch(name):
            with suppress(MissingColumn, PlainfitError):  # all but an index, which opens by name
                source.open(Request((name,)))
                names.append(name)
    # Asked for by name, a column refuses the cells that do not fit it.
    return settled(source.open(Request(tuple(names))), _frame)


def _frame(table: Table) -> pl.DataFrame:
    frames = [_rows(load(), table) for load in table.blocks()]
    frame = pl.concat(frames, how="vertical_relaxed")
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null())) if frame.width else frame
    return pl.DataFrame([_narrowed(column, table.types[column.name]) for column in frame])


def _rows(block: Block, table: Table) -> pl.DataFrame:
    """Totals are missing throughout, so they go with the empty rows."""
    return pl.DataFrame([series_of(n, block.columns[n], held) for n, held in table.types.items()])


def series_of(name: str, values: Values, type_: ColumnType) -> pl.Series:
    if isinstance(values, Codes):
        return as_text(values).alias(name)
    if type_.kind == "category":
        return pl.Series(name, values.tolist(), pl.String)
    if type_.kind == "date":
        moments = pl.Series(name, np.rint(values * 86_400e6), nan_to_null=True).cast(pl.Int64)
        timed = (np.nan_to_num(values) % 1).any()
        return moments.cast(pl.Datetime("us")).cast(pl.Datetime("us") if timed else pl.Date)
    series = pl.Series(name, values, nan_to_null=True)
    return series.cast(pl.Boolean) if type_.kind == "boolean" else series


def _narrowed(column: pl.Series, type_: ColumnType) -> pl.Series:
    if type_.levels is not None:
        levels = dict.fromkeys([*type_.levels, *column.drop_nulls().unique().sort()])
        return column.cast(pl.Enum(list(levels)))
    if column.dtype == pl.Float64 and column.count():
        whole = (column == column.floor()) & (column.abs() < 2**53)
        return column.cast(pl.Int64) if whole.all() else column
    return column
