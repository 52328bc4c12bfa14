"""A source's columns, as they were understood, in a Polars frame."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType, Values
from plainfit.data.base import MissingColumn, Request, Source, Table, with_restarts
from plainfit.data.text.convert import as_text
from plainfit.dates import MIXED, datetimes
from plainfit.errors import PlainfitError
from plainfit.integers import is_exactly_whole, to_polars
from plainfit.tables import unnamed

# What pandas and Dask call a stored index that has no name.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def cleaned(source: Source) -> pl.DataFrame:
    found = source.open(Request((), everything=True))
    names = list(found.types)
    for name in found.header:
        if name not in found.types and not _UNNAMED_INDEX.fullmatch(name):
            with suppress(MissingColumn, PlainfitError):  # an index opens by name, and a list never
                source.open(Request((name,)))
                names.append(name)
    # Asked for by name, a column refuses the cells that do not fit it.
    return with_restarts(source.open(Request(tuple(names), data_only=True)), _frame)


def _frame(table: Table) -> pl.DataFrame:
    blocks = (load() for load in table.blocks())
    parts = [[series_of(n, b.columns[n], held) for n, held in table.types.items()] for b in blocks]
    return pl.DataFrame(list(map(joined_series, zip(*parts, strict=True), table.types.values())))


def series_of(name: str, values: Values, type_: ColumnType) -> pl.Series:
    if isinstance(values, Codes):
        return as_text(values).alias(name)
    if type_.kind == "date":
        return _dates(values, type_.zone).alias(name)
    series = to_polars(values)
    return (series.cast(pl.Boolean) if type_.kind == "boolean" else series).alias(name)


def _dates(days: NDArray[Any], zone: str | None) -> pl.Series:
    times = datetimes(days)
    if zone is None:
        return times if (np.nan_to_num(days) % 1).any() else times.cast(pl.Date)
    # Polars has no zone for an offset that is not a whole hour.
    is_known = zone != MIXED and (zone[0] not in "+-" or zone.endswith(":00"))
    return times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone if is_known else "UTC")


def joined_series(parts: Sequence[pl.Series], type_: ColumnType) -> pl.Series:
    name, parts = parts[0].name, list(map(unnamed, parts))
    has_numbers = type_.kind == "number" and not type_.single and any(p.count() for p in parts)
    if has_numbers and all(map(is_exactly_whole, parts)):
        parts = [part.cast(pl.Int64) if part.dtype.is_float() else part for part in parts]
    column = pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()
    if type_.levels is not None:
        levels = dict.fromkeys([*type_.levels, *column.drop_nulls().unique().sort()])
        column = column.cast(pl.Enum(list(levels)))
    return column.alias(name)
