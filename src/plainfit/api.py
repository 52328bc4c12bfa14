"""The functions of the package."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl
from numpy.typing import ArrayLike

from plainfit.covariance import chosen_covariance, with_covariance
from plainfit.data import as_source
from plainfit.data.base import Source
from plainfit.design.spec import Spec, cluster_names
from plainfit.errors import PlainfitError, listed
from plainfit.estimators import chosen_estimator
from plainfit.fitting.arrays import from_arrays
from plainfit.fitting.estimator import Ability, Estimator
from plainfit.fitting.fit import Fit
from plainfit.fitting.folds import USUAL_FOLDS
from plainfit.fitting.standard_errors import Covariance, ErrorOptions
from plainfit.formula import parse
from plainfit.model import Model
from plainfit.tables import Table

if TYPE_CHECKING:
    from plainfit.models import Models


def fit(
    formula: str,
    data: Any,
    *,
    where: str | None = None,
    weights: str | None = None,
    impute: bool = False,
    std_errors: str = "classical",
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    unit: str | None = None,
    lags: int | None = None,
    quantile: float | None = None,
    loss: str = "squared",
    solver: str = "exact",
    client: Any = None,
) -> Model:
    """Fit a linear regression.

    Args:
        formula: R's notation, such as `"price ~ bedrooms + log(area) + neighborhood"`. Effects to
            absorb, and then instruments, follow bars: `"y ~ w | firm + year | x ~ z"`.
        data: a path, glob or list of paths; a pandas, Polars, PyArrow or Dask table; a dict of
            columns; or the result of `read`.
        where: keep only the rows that meet this condition, such as `"price > 0"`.
        weights: the column of precision weights, or an expression such as `"1 / variance"`.
        impute: fill the predictors' gaps and pool their rare levels, rather than leave rows out.
        std_errors: "classical", "HC0" to "HC3", "HAC", "DK" or "bootstrap".
        cluster: the column, or columns, whose groups the standard errors are clustered by.
        time: the column that orders the rows, for `lag`, `lead`, `diff`, "HAC" and "DK".
        unit: the column that names each series of a panel.
        lags: how many periods apart "HAC" and "DK" allow errors to be alike.
        quantile: fit this quantile (0.5 is the median) instead of the mean.
        loss: what the fit minimizes. The reference lists the choices.
        solver: "exact", or "gradient" for gradient descent.
        client: a Dask client, whose workers then read the files.
    """
    spec = _spec(formula, where, weights, cluster, time, unit, impute)
    method = _method(spec, quantile, loss, solver, std_errors, lags)
    return _fitted(spec, as_source(data, client), *method)


def fit_by(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    *,
    where: str | None = None,
    weights: str | None = None,
    impute: bool = False,
    std_errors: str = "classical",
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    unit: str | None = None,
    lags: int | None = None,
    quantile: float | None = None,
    loss: str = "squared",
    solver: str = "exact",
    client: Any = None,
) -> "Models":
    """Fit the formula to each group of rows that share their values of the columns `by`.

    The rest is as in `fit`.
    """
    from plainfit.groups.fits import fit_groups
    from plainfit.models import Models

    spec = _spec(formula, where, weights, cluster, time, unit, impute)
    method = _method(spec, quantile, loss, solver, std_errors, lags)
    return Models(fit_groups(spec, *method, data, client, by))


def select(
    formula: str,
    data: Any,
    *,
    method: str = "best",
    criterion: str = "bic",
    folds: int | str = USUAL_FOLDS,
    by: str | None = None,
    where: str | None = None,
    weights: str | None = None,
    impute: bool = False,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    unit: str | None = None,
    client: Any = None,
) -> Model:
    """Choose among the formula's terms, and fit those by least squares.

    Args:
        method: "best" for the best subset of each size, "forward" or "backward".
        criterion: what chooses the size: "bic", "aic", or "cv" for the error in folds.
        folds: how many, or the column that holds them.
        by: the column whose groups the folds keep whole. By default, that of `cluster`.

    The rest is as in `fit`.
    """
    from plainfit.estimators.subsets import Subsets

    spec = _spec(formula, where, weights, cluster, time, unit, impute)
    estimator = Subsets(folds, by, search=method, criterion=criterion)
    return Model(estimator.fit(spec, spec.open(as_source(data, client))))


def auto(
    response: str,
    data: Any,
    *,
    folds: int | str = USUAL_FOLDS,
    by: str | None = None,
    where: str | None = None,
    weights: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    unit: str | None = None,
    client: Any = None,
) -> Model:
    """Find a formula that predicts `response` from a raw table, and fit it.

    `response` is a column, or a formula that names the candidates: `"price ~ . - id"`. The rest is
    as in `select`.
    """
    from plainfit.estimators.auto import Auto, formula_for

    source = as_source(data, client)
    spec = _spec(formula_for(response, source), where, weights, cluster, time, unit)
    return Model(Auto(folds, by).fit(spec, spec.open(source)))


def fit_arrays(
    X: ArrayLike,
    y: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    weights: ArrayLike | None = None,
    std_errors: str = "classical",
    cluster: ArrayLike | None = None,
    lags: int | None = None,
    quantile: float | None = None,
    loss: str = "squared",
    solver: str = "exact",
) -> Model:
    """Fit `y` on the columns of `X`, which are called x1, x2, ... unless named.

    `weights` and `cluster` are arrays with a value for each row. The rest is as in `fit`.
    """
    spec, source = from_arrays(X, y, names, intercept, weights, cluster)
    return _fitted(spec, source, *_method(spec, quantile, loss, solver, std_errors, lags))


def lasso(
    formula: str,
    data: Any,
    *,
    strength: float | Sequence[float] | None = None,
    l1_ratio: float = 1,
    folds: int | str = USUAL_FOLDS,
    by: str | None = None,
    rule: str = "min",
    where: str | None = None,
    weights: str | None = None,
    impute: bool = False,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    unit: str | None = None,
    client: Any = None,
) -> Model:
    """Fit with a penalty that shrinks the coefficients, and sets the weakest to 0.

    Args:
        strength: of the penalty, on standardized columns. Cross-validation chooses among several,
            or by default among 100 that suit the data.
        l1_ratio: 1 is the lasso, 0 is ridge, and the elastic net lies between.
        folds: how many, or the column that holds them.
        by: the column whose groups the folds keep whole. By default it is `cluster`.
        rule: "min" takes the least held-out error; "1se" the strongest penalty whose error is
            within one standard error of that.

    The rest is as in `fit`.
    """
    from plainfit.estimators.penalized import penalized

    spec = _spec(formula, where, weights, cluster, time, unit, impute)
    estimator = penalized(strength, l1_ratio, folds, by, rule)
    return Model(estimator.fit(spec, spec.open(as_source(data, client))))


def ridge(formula: str, data: Any, **options: Any) -> Model:
    """Fit with a penalty that shrinks every coefficient. The options are those of `lasso`."""
    known = (lasso.__kwdefaults__ or {}).keys() - {"l1_ratio"}
    for name in options.keys() - known:
        raise TypeError(f"ridge() got an unexpected keyword argument {name!r}")
    return lasso(formula, data, l1_ratio=0, **options)


def load(path: str | os.PathLike[str], data: Any = None) -> Model:
    """A saved model. With `data`, its rows are attached again, if they are the same rows."""
    from plainfit.storage import load

    return Model(load(path, data))


def compare(
    compact: Model,
    augmented: Model,
    *more: Model,
    folds: int | str | None = None,
    by: str | None = None,
) -> pl.DataFrame:
    """Test nested models, each against the one before it. `folds` and `by` are as in `score`."""
    from plainfit.inference.comparison import compare
    from plainfit.predict.scoring import error_in

    return compare(_fits("compare", [compact, augmented, *more]), error_in(folds, by))


def table(
    *models: Model,
    format: str = "text",
    intervals: bool = False,
    folds: int | str | None = None,
    by: str | None = None,
) -> str:
    """Any models side by side, as "text", "markdown", "latex" or "html".

    With `intervals`, 95% confidence intervals take the place of standard errors.
    With `folds` or `by`, as in `score`, it shows the error in folds for the leave-one-out error.
    """
    from plainfit.present.text.model_table import model_table

    return model_table(_fits("table", models), format, folds, by, intervals)


def describe(data: Any, response: str | None = None, *, where: str | None = None) -> pl.DataFrame:
    """A row for each column. With `response`, they are ranked by the error that each removes.

    `response` may be an expression, such as `"log(price)"`. `where` is as in `fit`.
    """
    from plainfit.description.description import description

    return Table(description(as_source(data), response, where).table)


def correlation(data: Any) -> pl.DataFrame:
    """Pearson's r for each pair of numeric columns."""
    from plainfit.description.correlation import correlation

    return correlation(as_source(data))


def _spec(
    formula: str,
    where: str | None,
    weights: str | None,
    cluster: str | Sequence[str] | None,
    time: str | None,
    unit: str | None,
    impute: bool = False,
) -> Spec:
    clusters = cluster_names(cluster)
    cluster = clusters if clusters[1:] else next(iter(clusters), None)
    return Spec(formula, where, weights, cluster, time, unit, impute)


def _method(
    spec: Spec, quantile: float | None, loss: str, solver: str, std_errors: str, lags: int | None
) -> tuple[Estimator, Covariance]:
    estimator = chosen_estimator(quantile, loss, solver)
    if estimator.arguments and (parse(spec.formula).absorbed or parse(spec.formula).instrumented):
        raise PlainfitError(
            "Absorbed effects and instruments are for exact least squares, and this is "
            f"{estimator.noun}.\nLeave out {listed(list(estimator.arguments))}. Or leave out the "
            "bars, and write any effects as terms: + C(firm)."
        )
    covariance = chosen_covariance(
        ErrorOptions(std_errors, spec.clusters, lags, spec.time, spec.unit)
    )
    if covariance.arguments:
        option = "std_errors" if spec.cluster is None else "cluster"
        advice = f"Such a fit has standard errors of its own. Leave out {option}."
        estimator.require(Ability.SANDWICH, option, advice)
    return estimator, covariance


def _fitted(spec: Spec, source: Source, estimator: Estimator, covariance: Covariance) -> Model:
    fit = estimator.fit(spec, spec.open(source))
    return Model(with_covariance(fit, covariance) if covariance.arguments else fit)


def _fits(function: str, models: Sequence[Model]) -> list[Fit]:
    for model in models:
        if not isinstance(model, Model):
            raise PlainfitError(
                f"{function}() takes fitted models, not a {type(model).__name__}.\n"
                "Fit each formula with plainfit.fit first."
            )
    return [model._fit for model in models]
