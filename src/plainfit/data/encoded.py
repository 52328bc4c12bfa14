"""Columns that Polars holds as bare storage: bytes, and Arrow's extension types."""

import json
import re

import polars as pl

from plainfit.data.base import SAMPLE_ROWS
from plainfit.data.grid import Unusable
from plainfit.data.text.labels import label_of

_MONTHS = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_SECONDS = {"D": 86_400, "h": 3_600, "H": 3_600, "min": 60, "T": 60, "s": 1, "S": 1}
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_DAY_NAMES = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


def is_encoded(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Binary | pl.BaseExtension)


def decoded(series: pl.Series, is_judged: bool = False) -> pl.Series:
    """As text, dates or numbers. Raises Unusable, unless the first rows were judged already."""
    dtype = series.dtype
    if isinstance(dtype, pl.BaseExtension):
        series = series.ext.storage()
        if dtype.ext_name() == "pandas.period":
            return _period_starts(series, json.loads(dtype.ext_metadata() or "")["freq"])
        if dtype.ext_name().startswith("geoarrow."):
            raise Unusable("geometry")
    if series.dtype != pl.Binary:
        return series
    # Geometry and pictures have zero bytes near their start. Random identifiers seldom do.
    first = series.head(0 if is_judged else SAMPLE_ROWS).drop_nulls()
    if 2 * sum(b"\0" in cell for cell in first) > len(first):
        raise Unusable("bytes that are not text")
    try:
        return series.cast(pl.String)
    except pl.exceptions.ComputeError:
        return pl.Series(series.name, [label_of(cell) for cell in series], pl.String)


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from 1970, and names where years and weeks end: Q-MAR, W-SUN."""
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    if unit in _MONTHS:
        months = pl.lit(ordinals) * _MONTHS[unit] + (_MONTH_NAMES.index(end or "DEC") - 11)
        starts = pl.select(pl.date(1970 + months // 12, months % 12 + 1, 1)).to_series()
        return starts.alias(ordinals.name)
    if unit == "W":
        return (ordinals * 7 + (_DAY_NAMES.index(end) + 1) % 7 - 10).cast(pl.Date)
    if unit in _SECONDS:
        return (ordinals * (_SECONDS[unit] * 1_000)).cast(pl.Datetime("ms"))
    raise Unusable(f"periods of frequency {frequency}")
