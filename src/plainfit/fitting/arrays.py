"""Give bare arrays names and a formula, so that they take the same path as any table."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainfit.errors import PlainfitError, counted
from plainfit.fitting.first_pass import Question
from plainfit.fitting.sparse import SparseSource
from plainfit.formula import Column, spell
from plainfit.sources import array_source
from plainfit.sources.base import Source


def from_arrays(
    X: ArrayLike,
    y: ArrayLike,
    names: Sequence[str] | None,
    intercept: bool,
    weights: ArrayLike | None,
    cluster: ArrayLike | None,
) -> tuple[Question, Source]:
    is_sparse = hasattr(X, "tocsr")
    matrix: Any = X if is_sparse else _array("X", X)
    if matrix.ndim not in (1, 2):
        raise PlainfitError(f"X must be rows by columns, but its shape is {matrix.shape}.")
    rows, count = matrix.shape[0], matrix.shape[1] if matrix.ndim == 2 else 1
    if names is None:
        names = list(getattr(X, "columns", ()))
        if not (names and all(isinstance(name, str) for name in names)):
            names = [f"x{number}" for number in range(1, count + 1)]
    _check_names(names, count)
    taken = tuple(names)
    columns = {} if is_sparse else dict(zip(names, np.atleast_2d(matrix.T), strict=True))

    def add(name: str, values: ArrayLike) -> str:
        vector = _vector(name, values, rows)
        while name in columns or name in taken:
            name += "_"
        columns[name] = vector
        return name

    question = Question(
        _formula(add("y", y), taken, bool(intercept)),
        weights=None if weights is None else add("weights", weights),
        cluster=None if cluster is None else add("cluster", cluster),
    )
    source = array_source(columns)
    return question, SparseSource(matrix, names, source) if is_sparse else source


@lru_cache(maxsize=16)
def _formula(response: str, names: tuple[str, ...], intercept: bool) -> str:
    terms = [*([] if intercept else ["0"]), *(spell(Column(name)) for name in names)]
    return f"{spell(Column(response))} ~ {' + '.join(terms) or '1'}"


def _check_names(names: Sequence[str], count: int) -> None:
    if isinstance(names, str) or not all(isinstance(name, str) and name for name in names):
        raise PlainfitError("names must be a list with a name, as text, for each column of X.")
    if len(names) != count:
        raise PlainfitError(
            f"X has {counted(count, 'column')}, but names has {counted(len(names), 'name')}."
        )
    if len(set(names)) < count:
        repeated = Counter(names).most_common(1)[0][0]
        raise PlainfitError(f"Two columns of X are named {repeated!r}. Give each its own name.")


def _array(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise PlainfitError(f"The rows of {name} differ in length. Make it rectangular.") from None
    return np.asarray(array) if isinstance(array, np.matrix) else array


def _vector(name: str, values: ArrayLike, rows: int) -> NDArray[Any]:
    array = _array(name, values)
    if array.shape not in ((rows,), (rows, 1)):
        raise PlainfitError(
            f"X has {counted(rows, 'row')}, so {name} needs one value for each, "
            f"but its shape is {array.shape}."
        )
    return array if array.ndim == 1 else array[:, 0]
