"""Open a table of rows that a model has not seen, reading its columns as the model's were read."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from plainfit.blocks import Block, Codes, ColumnType, Values
from plainfit.design.plan import Plan
from plainfit.errors import PlainfitError, counted, listed, suggestion
from plainfit.fitting.record import Fit
from plainfit.integers import LONG
from plainfit.passes.dataset import Dataset
from plainfit.sources import array_source, as_source
from plainfit.sources.base import MissingColumn, Request, Source
from plainfit.sources.convert import marked_numbers, markers_for
from plainfit.sources.labels import label_of, tidy

_TEXT = ColumnType("category")
_PLAIN = frozenset({float, int, str, bool, type(None)})
_FIRST = np.zeros(1, dtype=np.intp)


def is_lone_row(new: Any) -> bool:
    return type(new) is dict and _PLAIN.issuperset(map(type, new.values()))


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
        kind = type_.kind
        if (markers := markers_for(type_, ())) and (
            tidy(label_of(value)) in markers or value in numbers_for_gaps(type_)
        ):
            return None
        if kind == "category" and isinstance(value, str) and (level := tidy(value)):
            if type_.codes and all(level != label for _, label in type_.codes):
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
    """A model that was fitted to arrays also takes an array, with its columns in that order."""
    if not isinstance(new, np.ndarray) or new.dtype.names:
        return as_source(new)
    if fit.source_name != array_source({}).name:
        raise PlainfitError(
            "A NumPy array has no column names, and this model finds its columns by name.\n"
            f"Give a table or a dict of columns, with {listed(names) or 'any name'}."
        )
    matrix = np.asarray(new) if isinstance(new, np.matrix) else new
    matrix = matrix.reshape(-1, 1) if matrix.ndim < 2 and len(names) == 1 else np.atleast_2d(matrix)
    if matrix.ndim != 2 or matrix.shape[1] != len(names):
        raise PlainfitError(
            f"The model needs {counted(len(names), 'column')}, but the array's shape is "
            f"{new.shape}.\nGive a row for each case, with {listed(names)} in that order."
        )
    return array_source(dict(zip(names, matrix.T, strict=True)))


def open_new(
    plan: Plan,
    source: Source,
    names: Sequence[str],
    optional: Iterable[str] = (),
    texts: Sequence[str] = (),
    every_row: bool = True,
) -> Dataset:
    """`optional` columns are opened if they are there. Of `texts`, unknown ones stay text."""
    types = {**dict.fromkeys(texts, _TEXT), **plan.types} if texts else plan.types
    request = Request(tuple(dict.fromkeys([*names, *texts])), types=types, every_row=every_row)
    try:
        data = Dataset(source, request, source.open(request))
    except MissingColumn as absent:
        raise _lacking(absent, source.name, names) from None
    for name in optional:
        if name not in data.request.names:
            request = replace(request, names=(*data.request.names, name))
            with suppress(MissingColumn, PlainfitError):
                data = Dataset(source, request, source.open(request))
    return data


def _lacking(absent: MissingColumn, source_name: str, names: Sequence[str]) -> PlainfitError:
    spare = [name for name in absent.available if name not in names]
    advice = suggestion(absent.name, spare)
    if absent.name in names:
        advice = f"The model needs {listed(names, most=20)}. {advice}"
    return PlainfitError(f"No column named {absent.name!r} in {source_name}.\n{advice}".rstrip())
