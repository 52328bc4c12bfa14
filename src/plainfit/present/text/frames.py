"""Any table of results as a document, under its columns' own names."""

from collections.abc import Callable
from math import nan
from typing import Any

import numpy as np
import polars as pl

from plainfit import formatting
from plainfit.dates import iso_labels
from plainfit.errors import counted, listed
from plainfit.present.document import Document, Paragraph, Tabular
from plainfit.present.grid import GAP_ROW
from plainfit.tables import DataTable, unnamed

# A row for each term or column is there to be read, and a row for each row of data is not.
_MOST_ROWS, _MOST_NAMED_ROWS, _HEAD, _TAIL = 100, 500, 10, 5
_MOST_COLUMNS, _LONGEST_VALUE = 100, 60
_NAMES = {"term", "column"}
_PLACES = {"row", "step", "strength"}
_COUNTS = {"n", "missing", "levels", "rows_lost", "df", "df_model", "df_residual", "parameters"}
_SHARES = ("r2", "adj_r2", "within_r2", "pre", "adj_pre", "held_out_pre")
_FOUR_DIGITS = (
    *("f", "vif", "statistic", "leverage", "studentized", "cooks_d", "dffits", "covratio"),
    *("dfbetas", "distance", "percent", "percent_low", "percent_high"),
    *("percentile", "mean", "median", "sd"),
)
_FORMATS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("p_value", "unadjusted_p_value"), formatting.p_value),
    **dict.fromkeys(_SHARES, formatting.share),
    **dict.fromkeys(_FOUR_DIGITS, formatting.number),
    **dict.fromkeys(("aic", "bic", "log_likelihood", "digits"), lambda v: formatting.fixed(v, 1)),
}


def frame_document(table: pl.DataFrame) -> Document:
    if not table.width:
        return Document(Paragraph("A table with no columns."))
    is_data = isinstance(table, DataTable)
    is_named = not is_data and bool(_NAMES & set(table.columns))
    is_cut = len(table) > (_MOST_NAMED_ROWS if is_named else _MOST_ROWS)
    places = [*range(_HEAD), *range(len(table))[-_TAIL:]] if is_cut else range(len(table))
    shown = pl.concat([table.head(_HEAD), table.tail(_TAIL)]) if is_cut else table
    columns = shown.get_columns()[:_MOST_COLUMNS]
    if is_data:
        cells = {each.name: [_kind(each), *map(_as_stored, each)] for each in columns}
    else:
        cells = {each.name: _cells(each) for each in columns} | _together(columns)
        cells |= _described_dates(shown, cells)
    header, rows = list(cells), [list(row) for row in zip(*cells.values(), strict=True)]
    align = "".join("r" if each.dtype.is_numeric() else "l" for each in columns)
    keys = _keys(header) if is_named else 1
    if is_data or (align[0] == "r" and not is_named and header[0] not in _PLACES and rows[1:]):
        # Nothing else would tell the rows apart, where they are cut or their columns continue.
        numbers = [""] * is_data + [f"{at + 1:,}" for at in places]
        rows = [[number, *row] for number, row in zip(numbers, rows, strict=True)]
        header, align = ["#", *header], f"r{align}"
    remarks = []
    if is_cut:
        rows.insert(len(rows) - _TAIL, [GAP_ROW])
        remarks.append(
            f"Only the first {_HEAD} and last {_TAIL} of {len(table):,} rows are shown. "
            "See others with filter, sort or slice."
        )
    if others := table.columns[_MOST_COLUMNS:]:
        remarks.append(f"Not shown: {counted(len(others), 'more column')}, {listed(others)}.")
    if table.is_empty():
        remarks.append("There are no rows.")
    return Document(Tabular(header, rows, align, keys), *map(Paragraph, remarks))


def cell(name: str, value: float | None) -> str:
    """A figure, as suits its name."""
    if isinstance(value, int):
        return f"{value:,}"
    write = _FORMATS.get(name.partition("[")[0])
    return write(value) if write and value is not None else formatting.number(value, 6)


def _keys(names: list[str]) -> int:
    """How many columns it takes to say what a row is about."""
    first = next(at for at, name in enumerate(names) if name in _NAMES)
    last = names.index("estimate") if "estimate" in names else first + 1
    return last if 0 < last <= 4 else 1


def _cells(column: pl.Series) -> list[str]:
    values = column.to_list()
    if column.name == "advice" and column.dtype == pl.String:
        values = column.str.replace_all("\n", "; or ").to_list()
    if not column.dtype.is_numeric():
        return ["" if value is None else str(value) for value in values]
    is_figure = column.dtype.is_float() and not _are_years(values)
    if is_figure or column.name in _COUNTS | _FORMATS.keys():
        return [cell(column.name, value) for value in values]
    return list(map(_as_stored, values))


def _are_years(values: list[float | None]) -> bool:
    return all(value is None or (1000 <= value < 3000 and value.is_integer()) for value in values)


def _together(columns: list[pl.Series]) -> dict[str, list[str]]:
    """The figures that are written to suit each other: an estimate, its error and its range."""
    floats = {
        each.name: unnamed(each).fill_null(nan).to_list()
        for each in columns
        if each.dtype.is_float()
    }
    if {"estimate", "std_error"} <= floats.keys():
        centre, errors = "estimate", floats["std_error"]
    elif {"prediction", "low", "high"} <= floats.keys():
        ends = zip(floats["low"], floats["high"], strict=True)
        centre, errors = "prediction", [(high - low) / 4 for low, high in ends]
    else:
        return {}
    others = [name for name in ("low", "high") if name in floats]
    rows = list(map(formatting.with_error, floats[centre], errors, *(floats[n] for n in others)))
    names = [centre, "std_error", *others]
    cells = {name: [row[at] for row in rows] for at, name in enumerate(names) if name in floats}
    if centre == "estimate" and "t" in floats:
        cells["t"] = list(map(formatting.fixed, floats["t"]))
    return cells


def _described_dates(table: pl.DataFrame, cells: dict[str, list[str]]) -> dict[str, list[str]]:
    """`describe` holds a date as days since 1970, in the columns that it shares with numbers."""
    if table.schema.get("kind") != pl.String:
        return {}
    found = {}
    for name in {"mean", "median", "sd", "min", "max"} & cells.keys():
        found[name] = list(cells[name])
        for at, (kind, days) in enumerate(table.select("kind", name).iter_rows()):
            if kind == "date" and isinstance(days, float):
                is_span = name == "sd"
                found[name][at] = (
                    formatting.with_noun(cell(name, days), "day")
                    if is_span
                    else iso_labels(np.floor([days]))[0]
                )
    return found


def _kind(column: pl.Series) -> str:
    return column.dtype.base_type().__name__


def _as_stored(value: Any) -> str:
    """With no separators and no rounding, since it may be a year or a code."""
    if value is None:
        return formatting.ABSENT
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return formatting.shortened(text, _LONGEST_VALUE)
