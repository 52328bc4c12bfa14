"""Open a table of rows that a model has not seen, reading its columns as the model's were read."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from math import isfinite
from typing import Any

import numpy as np

from plainfit.blocks import Block, Codes, ColumnType, Values, as_seen
from plainfit.data import array_source, as_source
from plainfit.data.base import MissingColumn, Request, Series, Source
from plainfit.data.passes.dataset import Dataset
from plainfit.data.sparse import SparseSource
from plainfit.data.text.convert import marked_numbers, markers_for
from plainfit.data.text.labels import label_of, tidy
from plainfit.design.plan import Plan
from plainfit.errors import PlainfitError, counted, listed, suggestion
from plainfit.fitting.arrays import as_array, columns_in, headings_of, is_frame
from plainfit.fitting.fit import Fit
from plainfit.formula import lag_named
from plainfit.formula.lags import sources_of
from plainfit.integers import LONG

_TEXT = ColumnType("category")
SINGLE_VALUES = frozenset({float, int, str, bool, type(None)})
_FRACTIONS = (float, np.floating, Decimal)
_FIRST = np.zeros(1, dtype=np.intp)


def numbers_for_gaps(type_: ColumnType) -> frozenset[float]:
    """Those, such as -999, that meant "missing" when the model was fitted."""
    return marked_numbers(frozenset(markers_for(type_, ())))


def block_of(
    new: dict[str, Any], names: Sequence[str], types: Mapping[str, ColumnType]
) -> Block | None:
    """A lone row, if none of its values needs a rule to read it."""
    columns: dict[str, Values] = {}
    for name in names:
        value, type_ = new.get(name), types[name]
        kind, markers = type_.kind, markers_for(type_, ())
        if markers and (tidy(label_of(value)) in markers or value in numbers_for_gaps(type_)):
            return None
        if kind == "category" and isinstance(value, str) and (level := tidy(value)):
            is_code = type_.codes and all(level != label for _, label in type_.codes)
            if is_code or as_seen(level) != level:
                return None
            columns[name] = Codes(_FIRST, (level,))
        elif (kind == "boolean" and isinstance(value, bool)) or (
            kind == "number"
            and (type(value) is float or (type(value) is int and abs(value) < LONG))
        ):
            columns[name] = np.array([value], dtype=np.float64)
        else:
            return None
    return Block(1, columns)


def source_of(fit: Fit, new: Any, names: Sequence[str]) -> Source:
    """A model that was fitted to arrays also takes whatever `fit_arrays` does."""
    types = fit.design.plan.types
    if fit.source_name == array_source({}).name:
        headings = [(types[name].heading if name in types else None) or name for name in names]
        if source := _like_arrays(new, names, headings):
            return source
    elif isinstance(new, np.ndarray) and not new.dtype.names:
        raise PlainfitError(
            "A NumPy array has no column names, and this model finds its columns by name.\n"
            f"Give a table or a dict of columns, with {listed(names) or 'any name'}."
        )
    return named_source(new, types)


def named_source(new: Any, types: Mapping[str, ColumnType]) -> Source:
    """A table, a dict of columns or of single values, a list of dicts, or a Series."""
    if _is_labelled_column(new, types):
        new = new.to_frame()
    if type(new) is list and new and all(type(row) is dict for row in new):
        new = {name: [row.get(name) for row in new] for name in dict.fromkeys(chain(*new))}
    if type(new) is dict:
        new = {name: _one_notation(cells, types.get(name)) for name, cells in new.items()}
    elif (pd := sys.modules.get("pandas")) and isinstance(new, pd.DataFrame):
        for name, type_ in types.items():
            if _is_unlike_python(type_) and name in new.columns:
                new = new.copy(deep=False)
                new[name] = _one_notation(new[name], type_)
    return as_source(new)


def _is_labelled_column(new: Any, types: Mapping[str, ColumnType]) -> bool:
    """A Series with text for its index passes for a row, unless it is named for a column."""
    is_series = (pd := sys.modules.get("pandas")) and isinstance(new, pd.Series)
    return bool(is_series and new.name in types and not any(name in new.index for name in types))


def _like_arrays(new: Any, names: Sequence[str], headings: Sequence[str]) -> Source | None:
    """None for what has the model's names. `headings` are those of the frame that was fitted."""
    if is_frame(new):
        given = headings_of(new)
        if given == headings:  # which may repeat a name
            return None if given == list(names) else _by_position(new, names)
        if len(set(headings)) == len(names) and headings != list(names) and {*headings} <= {*given}:
            columns = dict(zip(given, columns_in(new), strict=True))
            return array_source(_renamed(columns, headings, names))
        if not all(map(str.isdigit, given)) or set(names) <= set(given):
            return None
    elif hasattr(new, "iloc") and not hasattr(type(new), "columns"):  # one row, or one column
        if len(names) > 1 or new.index.inferred_type == "string":
            row = {str(key): value for key, value in new.items()}
            for keys in (headings, names):
                if row.keys() >= set(keys):
                    return as_source(_renamed(row, keys, names))
            if len(names) > 1 and new.index.inferred_type == "string":
                return None
    elif not _is_array(new):
        return None
    return _by_position(new, names)


def _renamed(columns: dict[str, Any], old: Sequence[str], new: Sequence[str]) -> dict[str, Any]:
    return columns | {name: columns[key] for name, key in zip(new, old, strict=True)}


def _is_array(new: Any) -> bool:
    if isinstance(new, list | tuple) and new:
        is_path = isinstance(new[0], os.PathLike) or (isinstance(new[0], str) and glob.glob(new[0]))
        return not (is_path or isinstance(new[0], Mapping))
    if hasattr(type(new), "columns") or getattr(getattr(new, "dtype", None), "names", None):
        return False
    return hasattr(new, "__array__") or hasattr(new, "tocsr") or isinstance(new, range)


def _by_position(new: Any, names: Sequence[str]) -> Source:
    is_sparse = hasattr(new, "tocsr")
    matrix = given = new if is_sparse or is_frame(new) else as_array("X", new)
    if len(matrix.shape) < 2:
        matrix = matrix.reshape((-1, 1) if len(names) == 1 else (1, -1))
    if matrix.shape[1:] != (len(names),):
        raise PlainfitError(
            f"The model needs {counted(len(names), 'column')}, but the array's shape is "
            f"{given.shape}.\nGive a row for each case, with {listed(names)} in that order."
        )
    if is_sparse:
        return SparseSource(matrix, names, array_source({"": np.empty(matrix.shape[0])}))
    return array_source(dict(zip(names, columns_in(matrix), strict=True)))


def _is_unlike_python(type_: ColumnType) -> bool:
    """Whether the text of a Python float would mean something else in this column."""
    notation = type_.notation if type_.kind == "number" else None
    return bool(notation and (notation.decimal == "," or notation.sign == "%"))


def _one_notation(cells: Any, type_: ColumnType | None) -> Any:
    """True numbers among text are read as text too, so they are written as the model's were."""
    if not (type_ and type_.notation and _is_unlike_python(type_)):
        return cells
    if hasattr(cells, "cat") and hasattr(cells, "iloc"):  # pandas' categories are read as text
        cells = cells.tolist()
    may_mix = isinstance(cells, list | tuple) or getattr(cells, "dtype", None) is np.dtype(object)
    if not may_mix or str not in map(type, cells):
        return cells
    unit = type_.notation.sign

    # As 125e-3, a number has no decimal mark, and so says nothing of the mark in the other cells.
    def written(number: object) -> str:
        sign, digits, exponent = Decimal(str(number)).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}{unit}"

    return [written(c) if isinstance(c, _FRACTIONS) and isfinite(c) else c for c in cells]


def open_new(
    plan: Plan,
    source: Source,
    names: Sequence[str],
    optional: Iterable[str] = (),
    texts: Sequence[str] = (),
    every_row: bool = True,
    also: Mapping[str, ColumnType] | None = None,
) -> Dataset:
    """`optional` columns are opened if they are there. Of `texts`, unknown ones stay text."""
    types = {**dict.fromkeys(texts, _TEXT), **plan.types} if texts else plan.types
    types = {**types, **also} if also else types
    wanted, series = tuple(dict.fromkeys([*names, *texts, *(also or ())])), plan.spec.request.series
    request = Request(wanted, types=types, every_row=every_row, series=series)
    try:
        data = Dataset.of(source, request)
    except MissingColumn as absent:
        advice = suggestion(absent.name, [name for name in absent.available if name not in names])
        if absent.name in names:
            advice = f"The model needs {listed(names, most=20)}. {advice}"
            if plan.spec.impute:
                advice = (
                    f"{advice.rstrip()}\nGive one that you do not know as blank: None, or name=."
                )
        elif series and absent.name not in (*texts, *(also or ())):
            lacking = [name for name in names if name not in absent.available]
            advice = f"{_ways_to_give_lags(lacking, series)} {advice}"
        message = f"No column named {absent.name!r} in {source.name}.\n{advice}"
        raise PlainfitError(message.rstrip()) from None
    for name in optional:
        if name not in data.request.names:
            request = replace(request, names=(*data.request.names, name))
            with suppress(MissingColumn, PlainfitError):
                data = Dataset.of(source, request)
    return data


def read_cell(plan: Plan, source: Source, name: str, type_: ColumnType) -> float:
    """The number or the date in a table of one row."""
    data = open_new(plan, source, (), also={name: type_})
    blocks = data.with_restarts(lambda rows: list(rows.stream(lambda block: block)))
    return next((float(np.asarray(b.columns[name])[0]) for b in blocks if b.rows), np.nan)


def comma_advice(text: str, type_: ColumnType) -> str:
    """What to type for a number like 180,000, where the fitted data showed no decimal mark."""
    digits = re.fullmatch(r"\W*?(-?[0-9]{1,3}),([0-9]{3})\W*", text)
    if not digits or (type_.notation and type_.notation.decimal):
        return ""
    whole, fraction = "".join(digits.groups()), float(".".join(digits.groups()))
    return f"Write {whole}, with no comma. If the comma is a decimal point, write {fraction:g}."


def _ways_to_give_lags(lacking: Sequence[str], series: Series) -> str:
    lags = [lag for name in lacking if (lag := lag_named(name))]
    sources = list(dict.fromkeys([*sources_of(*lags), *filter(None, series)]))
    return (
        f"The model needs {listed([lag.name for lag in lags])}. Give {'each' if lags[1:] else 'it'}"
        f" under that very name, or give a row for each period, with {listed(sources)}."
    )
