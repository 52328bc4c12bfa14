"""Give bare arrays names and a formula, so that they take the same path as any table."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from plainfit.data import array_source
from plainfit.data.base import Source
from plainfit.data.dask import is_dask_frame
from plainfit.data.frames import same_index
from plainfit.data.sparse import SparseSource
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted
from plainfit.formula import Column, spell
from plainfit.formula.tokens import back_ticked


def from_arrays(
    X: ArrayLike,
    y: ArrayLike,
    names: Sequence[str] | None,
    intercept: bool,
    weights: ArrayLike | None,
    cluster: ArrayLike | None,
) -> tuple[Spec, Source]:
    same_index({"X": X, "y": y, "weights": weights, "cluster": cluster})
    is_sparse = hasattr(X, "tocsr")
    matrix: Any = X if is_sparse or is_frame(X) else as_array("X", X)
    if len(matrix.shape) not in (1, 2):
        raise PlainfitError(f"X must be rows by columns, but its shape is {matrix.shape}.")
    rows, count = (*matrix.shape, 1)[:2]
    headings = headings_of(X)
    taken = _checked_names(_own_names(X, count) if names is None else names, count)
    columns = {} if is_sparse else dict(zip(taken, columns_in(matrix), strict=True))
    if not intercept:
        columns = {name: _as_number(values) for name, values in columns.items()}

    def add(name: str, values: ArrayLike) -> str:
        vector = _vector(name, values, rows)
        while name in columns or name in taken:
            name += "_"
        columns[name] = vector
        return name

    spec = Spec(
        _formula(add("y", y), taken, bool(intercept)),
        weights=None if weights is None else add("weights", weights),
        cluster=None if cluster is None else add("cluster", cluster),
    )
    source = array_source(columns, () if tuple(headings) == taken else headings)
    return spec, SparseSource(matrix.reshape(rows, count), taken, source) if is_sparse else source


def is_frame(X: object) -> bool:
    return hasattr(X, "columns") and hasattr(X, "shape") and not is_dask_frame(X)


def columns_in(matrix: Any) -> Any:
    """A frame's columns keep their own types: one array would lose categories and float32."""
    if isinstance(matrix, np.ndarray):
        return np.atleast_2d(matrix.T)
    if hasattr(matrix, "iloc"):
        return [column for _, column in matrix.items()]
    return matrix.get_columns() if hasattr(matrix, "get_columns") else matrix.columns


def headings_of(X: object) -> list[str]:
    """A frame's own column names, as text. An array has none."""
    return list(map(str, _column_names(X)))


def _column_names(X: Any) -> list[Any]:
    return list(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))


def _as_number(column: Any) -> Any:
    """With no intercept, a true or false column would get a coefficient for each value."""
    if isinstance(column, np.ndarray):
        return column.view(np.uint8) if column.dtype.kind == "b" else column
    if hasattr(column, "iloc"):
        return column.astype("UInt8") if column.dtype.kind == "b" else column
    if isinstance(column, pl.Series):
        return column.cast(pl.UInt8) if column.dtype == pl.Boolean else column
    return pl.Series(column).cast(pl.UInt8) if column.type == "bool" else column


def _own_names(X: object, count: int) -> list[str]:
    names = _column_names(X)
    if names and all(isinstance(name, str) and name for name in names):
        return names
    return [f"x{number}" for number in range(1, count + 1)]


@lru_cache(maxsize=16)
def _formula(response: str, names: tuple[str, ...], intercept: bool) -> str:
    # Beside a column named `a + b`, a bare a + b would be refused as ambiguous.
    ambiguous = any("+" in name or "~" in name for name in names)
    left, *right = (back_ticked(n) if ambiguous else spell(Column(n)) for n in (response, *names))
    return f"{left} ~ {' + '.join(right if intercept else ['0', *right]) or '1'}"


def _checked_names(names: Sequence[str], count: int) -> tuple[str, ...]:
    is_list = isinstance(names, Collection) and not isinstance(names, str | set)
    if not (is_list and all(isinstance(name, str) and name for name in names)):
        raise PlainfitError("names must be a list with a name, as text, for each column of X.")
    if len(names) != count:
        raise PlainfitError(
            f"X has {counted(count, 'column')}, but names has {counted(len(names), 'name')}."
        )
    if len(set(names)) < count:
        repeated = Counter(names).most_common(1)[0][0]
        raise PlainfitError(f"Two columns of X are named {repeated!r}. Give each its own name.")
    return tuple(names)


def as_array(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise PlainfitError(f"The rows of {name} differ in length. Make it rectangular.") from None
    return np.asarray(array) if isinstance(array, np.matrix) else array


def _vector(name: str, values: Any, rows: int) -> Any:
    # A series keeps its own type: as an array, long IDs with one gap would be rounded.
    is_series = hasattr(values, "null_count") or hasattr(values, "iloc")
    if is_series and not hasattr(values, "columns") and len(values) == rows:
        return values.copy(deep=False) if hasattr(values, "iloc") else values[:]
    array = as_array(name, values)
    if array.shape not in ((rows,), (rows, 1)):
        raise PlainfitError(
            f"X has {counted(rows, 'row')}, so {name} needs one value for each, "
            f"but its shape is {array.shape}."
        )
    return array if array.ndim == 1 else array[:, 0]
