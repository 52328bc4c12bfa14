"""Stata and SPSS files, whose values may carry labels.

A column's kind follows from what the file declares, and never from its rows, so that every
extract of one survey is read alike.
"""

import io
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data.columns import polars_type
from plainfit.data.formats.files import File, damaged
from plainfit.data.frames import FrameGrid
from plainfit.data.grid import Grid
from plainfit.data.options import Options, spelled
from plainfit.data.text.labels import label_of, tidy
from plainfit.errors import PlainfitError, listed

# Surveys keep these codes for "refused" and the like: -1, 8, 9, 77, 88, 97, 99, 998.
_SPECIAL = re.compile(r"-.*|8|9|9+[0-9]|66+|77+|88+")
# Two labels that are further apart mark the ends of a scale, as do 0 "under 1" and 90 "90 or over".
_WIDEST_PAIR = 10
_AS_CATEGORY = (
    "{} has value labels, and is read as a category. For its codes, read the data with "
    "labels=False (--no-labels)."
)


class LabelledGrid(FrameGrid):
    """Its cells are the codes, and its types say what they stand for."""

    def __init__(self, name: str, frame: pl.DataFrame, types: Mapping[int, ColumnType]) -> None:
        super().__init__(name, frame.columns, frame.height, frame.to_series)
        self._types = types

    def stored(self, column: int) -> ColumnType | None:
        return self._types.get(column) or super().stored(column)


def labelled_grid(file: File, kind: str, options: Options) -> Grid:
    frame, about = _read(file, kind, options.encoding)
    columns, types, remarks = [], {}, {}
    for at, series in enumerate(frame):
        if about.readstat_variable_types[series.name] == "float" and series.dtype.is_float():
            series = series.cast(pl.Float32)
        labels = _labels(series, about.variable_value_labels.get(series.name, {}))
        codes = tuple((label_of(code), label) for code, label in labels.items())
        is_text = series.dtype == pl.String
        if labels and not options.labels:
            if is_text:  # so that new rows keep their codes too
                types[at] = ColumnType("category", codes=tuple((c, c) for c, _ in codes))
        elif labels and (is_text or _is_category(labels, about.variable_measure.get(series.name))):
            series, types[at] = _as_category(series, labels)
            remarks[at] = _AS_CATEGORY
        elif labels and (stored := polars_type(series.dtype)):
            types[at] = replace(stored, codes=codes)
            remarks[at] = _number_remark(series, labels, options.missing)
        columns.append(series)
    grid = LabelledGrid(file.name, pl.DataFrame(columns), types)
    grid.remarks = remarks
    return grid


def _read(file: File, kind: str, encoding: str | None) -> tuple[pl.DataFrame, Any]:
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
    return pl.DataFrame(data), about


def _labels(series: pl.Series, declared: Mapping[Any, str]) -> dict[Any, str]:
    """In the order of their codes. Those of Stata's .a to .z are for rows that are missing."""
    if series.dtype.is_temporal():
        return {}
    codes = [code for code in declared if isinstance(code, str) == (series.dtype == pl.String)]
    return {code: label for code in sorted(codes) if (label := tidy(declared[code]))}


def _is_category(codes: Collection[float], measure: str | None) -> bool:
    """`measure` is SPSS's. "scale" was long its default, so it does not overrule a full list."""
    if measure in ("nominal", "ordinal"):
        return True
    ordinary = _ordinary(codes)
    if len(ordinary) < 2:
        return False
    if measure == "scale":
        return ordinary[-1] - ordinary[0] < len(ordinary)
    return len(ordinary) > 2 or ordinary[1] - ordinary[0] <= _WIDEST_PAIR


def _ordinary(codes: Collection[float]) -> list[float]:
    """Special codes lie outside the others, so the 8 and 9 of grades 8 to 10 are not."""
    plain = (code for code in codes if not _SPECIAL.fullmatch(label_of(code)))
    highest = max(plain, default=-1)
    return [code for code in codes if 0 <= code <= highest]


def _as_category(series: pl.Series, labels: Mapping[Any, str]) -> tuple[pl.Series, ColumnType]:
    """A code with no label is a level under its own name."""
    held = series.drop_nulls().unique().to_list()
    texts = [label_of(code) for code in held]
    cells = series.replace_strict(held, texts, default=None, return_dtype=pl.String)
    names = dict(labels)
    for code, text in zip(held, texts, strict=True):
        if code not in labels and text in labels.values():
            names[code] = f"code {text}"
    levels = dict.fromkeys(names.get(code, label_of(code)) for code in sorted({*labels, *held}))
    codes = tuple((label_of(code), name) for code, name in names.items())
    return cells.cast(pl.Enum(texts)), ColumnType("category", tuple(levels), codes=codes)


def _number_remark(series: pl.Series, labels: Mapping[Any, str], missing: Collection[str]) -> str:
    kept = {
        label_of(code): label
        for code, label in labels.items()
        if label_of(code) not in missing and label not in missing and (series == code).any()
    }
    if not kept:
        return ""
    named = listed([f"{code} ({label!r})" for code, label in kept.items()])
    remark = f"is read as a number, with its labelled values as they stand: {named}."
    ordinary = set(map(label_of, _ordinary(labels)))
    if special := [code for code in kept if code not in ordinary]:
        option = spelled("missing", [*sorted(missing), *special])
        remark += f" To leave out those that are no measurements, read the data with {option}."
    return "{} " + remark.replace("{", "{{").replace("}", "}}")
