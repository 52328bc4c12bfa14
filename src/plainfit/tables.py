"""Columns of values as the Polars frames that users get."""

from collections.abc import Callable, Mapping
from functools import lru_cache, wraps
from typing import Any

import numpy as np
import polars as pl

from plainfit.displayed import Displayed


class Table(Displayed, pl.DataFrame):
    """A Polars frame that prints whole, as the command's tables do. `Table(frame)` copies no data.

    Picking its rows or columns gives another. `polars.DataFrame(table)` is the plain frame.
    """


class DataTable(Table):
    """The user's own columns, whose values print unrounded, under their types."""


def _keeping_class(method: Callable[..., pl.DataFrame]) -> Callable[..., Table]:
    @wraps(method)
    def kept(self: Table, /, *arguments: Any, **options: Any) -> Table:
        return type(self)(method(self, *arguments, **options))

    return kept


# Polars keeps the class through head, tail and slice, but not through these.
for _name in ("filter", "sort", "select", "drop", "drop_nulls", "with_columns", "rename"):
    setattr(Table, _name, _keeping_class(getattr(pl.DataFrame, _name)))


def frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    """NaN in an array of floats becomes null."""
    first, *others = (_series(name, values) for name, values in columns.items())
    # The constructor would infer a schema, at a cost that shows in a small fit.
    return Table(first.to_frame()).hstack(others, in_place=True)


def labelled_frame(name: str, labels: tuple[str, ...], columns: Mapping[str, Any]) -> pl.DataFrame:
    """For short columns of floats. Polars takes as long over one long series as over each."""
    rows = len(labels)
    values = pl.Series("", np.concatenate(list(columns.values())), nan_to_null=True)
    others = [values.slice(at * rows, rows).alias(each) for at, each in enumerate(columns)]
    return _labels(name, labels).hstack(others)


def beside(keys: pl.DataFrame, figures: pl.DataFrame) -> pl.DataFrame:
    """The keys come first. One that has a figure's name, such as t, becomes by_t."""
    for name in set(keys.columns) & set(figures.columns):
        free = name
        while free in (*keys.columns, *figures.columns):
            free = f"by_{free}"
        keys = keys.rename({name: free})
    return Table(keys.hstack(figures))


@lru_cache(maxsize=16)
def _labels(name: str, labels: tuple[str, ...]) -> pl.DataFrame:
    return Table(pl.Series(name, labels, pl.String).to_frame())


def _series(name: str, values: Any) -> pl.Series:
    is_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    return pl.Series(name, values, nan_to_null=is_floats)


def unnamed(series: pl.Series) -> pl.Series:
    """Polars takes a name such as ^x$ for a pattern, and most methods of that Series then fail."""
    return series.alias("")
