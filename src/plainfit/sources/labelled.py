"""Stata and SPSS files, whose numbers may carry labels."""

import io
from collections.abc import Mapping
from typing import Any

import polars as pl

from plainfit.errors import PlainfitError
from plainfit.sources.files import File, damaged
from plainfit.sources.frames import polars_grid
from plainfit.sources.grid import Grid


def labelled_grid(file: File, kind: str, encoding: str | None) -> Grid:
    try:
        import pyreadstat
    except ImportError:
        raise PlainfitError(
            f"Reading {file.name} needs pyreadstat. Install it with: pip install pyreadstat"
        ) from None
    read = pyreadstat.read_dta if kind == "Stata" else pyreadstat.read_sav
    location = io.BytesIO(file.location) if isinstance(file.location, bytes) else file.location
    try:
        data, about = read(location, output_format="polars", encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise damaged(file.name, kind, error) from None
    columns, remarks = [], {}
    for position, series in enumerate(pl.DataFrame(data)):
        levels = _levels(series, about.variable_value_labels.get(series.name, {}))
        if levels:
            series = series.replace_strict(levels, default=None, return_dtype=pl.String)
            series = series.cast(pl.Enum(list(dict.fromkeys(levels.values()))))
            remarks[position] = "{} has a label for each of its values, and is read as a category."
        elif about.readstat_variable_types[series.name] == "float" and series.dtype.is_float():
            series = series.cast(pl.Float32)
        columns.append(series)
    grid = polars_grid(pl.DataFrame(columns), file.name)
    grid.remarks = remarks
    return grid


def _levels(series: pl.Series, labels: Mapping[Any, str]) -> dict[Any, str]:
    """Labels in the order of their codes, if every value has one."""
    values = series.drop_nulls().unique().sort().to_list() if labels else []
    if not all(value in labels for value in values):
        return {}
    return {value: labels[value] for value in values}
