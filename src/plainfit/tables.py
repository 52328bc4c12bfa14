"""Columns of values as the Polars frames that users get."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl


def frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    """NaN in an array of floats becomes null."""
    first, *others = (_series(name, values) for name, values in columns.items())
    # The constructor would infer a schema, at a cost that shows in a small fit.
    return first.to_frame().hstack(others, in_place=True)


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
    return keys.hstack(figures)


@lru_cache(maxsize=16)
def _labels(name: str, labels: tuple[str, ...]) -> pl.DataFrame:
    return pl.Series(name, labels, pl.String).to_frame()


def _series(name: str, values: Any) -> pl.Series:
    is_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    return pl.Series(name, values, nan_to_null=is_floats)
