"""Columns of values as the Polars frames that users get."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl


def frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    """NaN in an array of floats becomes null."""
    first, *others = (_series(name, values) for name, values in columns.items())
    # The constructor would infer a schema, at a cost that shows in a small fit.
    return first.to_frame().hstack(others, in_place=True)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray):
        return pl.Series(name, values, nan_to_null=values.dtype.kind == "f")
    return pl.Series(name, values)
