"""The functions of the package."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from plainfit.data import as_source
from plainfit.data.passes.dataset import Dataset
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, listed
from plainfit.estimators.least_squares import fit_least_squares
from plainfit.fitting.arrays import from_arrays
from plainfit.fitting.study import STD_ERRORS, Study
from plainfit.model import Model

_SOLVERS = ("exact", "gradient")


def fit(
    formula: str,
    data: Any,
    *,
    where: str | None = None,
    weights: str | None = None,
    std_errors: str = "classical",
    cluster: str | None = None,
    quantile: float | None = None,
    solver: str = "exact",
    client: Any = None,
) -> Model:
    """Fit a linear regression.

    Args:
        formula: R's notation, such as `"price ~ bedrooms + log(area) + neighborhood"`.
        data: a path, glob or list of paths; a pandas, Polars, PyArrow or Dask table; a dict of
            columns; or the result of `read`.
        where: keep only the rows that meet this condition, such as `"price > 0"`.
        weights: the column of precision weights.
        std_errors: "classical", or "HC0" to "HC3".
        cluster: the column whose groups the standard errors are clustered by.
        quantile: fit this quantile (0.5 is the median) instead of the mean.
        solver: "exact", or "gradient" for gradient descent.
        client: a Dask client, whose workers then read the files.
    """
    spec = Spec(formula, where, weights, cluster)
    _check_options(std_errors, solver)
    return _fitted(spec, spec.open(as_source(data, client)), std_errors, quantile, solver)


def fit_arrays(
    X: ArrayLike,
    y: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    weights: ArrayLike | None = None,
    std_errors: str = "classical",
    cluster: ArrayLike | None = None,
    quantile: float | None = None,
    solver: str = "exact",
) -> Model:
    """Fit `y` on the columns of `X`, which are called x1, x2, ... unless named.

    `weights` and `cluster` are arrays with a value for each row. The rest is as in `fit`.
    """
    _check_options(std_errors, solver)
    spec, source = from_arrays(X, y, names, intercept, weights, cluster)
    return _fitted(spec, spec.open(source), std_errors, quantile, solver)


def load(path: str | os.PathLike[str], data: Any = None) -> Model:
    """A saved model. With `data`, its rows are attached again, if they are the same rows."""
    from plainfit.storage import load

    return Model(load(path, data))


def compare(compact: Model, augmented: Model, *more: Model) -> pl.DataFrame:
    """Test nested models, each against the one before it."""
    from plainfit.inference.comparison import compare

    return compare(_studies("compare", [compact, augmented, *more]))


def table(*models: Model, format: str = "text") -> str:
    """Any models side by side, as "text", "markdown", "latex" or "html"."""
    from plainfit.present.text.model_table import model_table

    return model_table(_studies("table", models), format)


def describe(data: Any, response: str | None = None) -> pl.DataFrame:
    """A row for each column. With `response`, they are ranked by the error that each removes."""
    from plainfit.description.description import describe

    return describe(as_source(data), response)


def correlation(data: Any) -> pl.DataFrame:
    """Pearson's r for each pair of numeric columns."""
    from plainfit.description.correlation import correlation

    return correlation(as_source(data))


def _check_options(std_errors: str, solver: str) -> None:
    for name, value, known in (
        ("std_errors", std_errors, STD_ERRORS),
        ("solver", solver, _SOLVERS),
    ):
        if value not in known:
            choices = listed([repr(choice) for choice in known], "or")
            raise PlainfitError(f"{name} is {value!r}, but must be {choices}.")


def _fitted(
    spec: Spec, data: Dataset, std_errors: str, quantile: float | None, solver: str
) -> Model:
    if quantile is not None:
        from plainfit.estimators.quantile import fit_quantile

        return Model(fit_quantile(spec, data, quantile, std_errors, solver))
    study = Study(*fit_least_squares(spec, data))
    if solver == "gradient":
        from plainfit.estimators.descent import by_descent

        study = by_descent(study)
    model = Model(study)
    if std_errors == "classical" and spec.cluster is None:
        return model
    return model.with_std_errors(std_errors, spec.cluster)


def _studies(function: str, models: Sequence[Model]) -> list[Study]:
    for model in models:
        if not isinstance(model, Model):
            raise PlainfitError(
                f"{function}() takes fitted models, not a {type(model).__name__}.\n"
                "Fit each formula with plainfit.fit first."
            )
    return [model._study for model in models]
