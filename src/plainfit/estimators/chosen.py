"""Models that the rows chose, for which no test is true: `lasso`, `ridge`, `select` and `auto`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import nan

import numpy as np

from plainfit.covariance.classical import Native, classical_errors
from plainfit.data.passes.dataset import Dataset
from plainfit.design.layout import distinct
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError
from plainfit.estimators.least_squares import LeastSquares
from plainfit.fitting.estimator import Ability, Estimator, Stats
from plainfit.fitting.fit import Fit
from plainfit.fitting.folds import USUAL_FOLDS
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.linalg import Floats

_NO_ERRORS = Native("none, since the same rows chose the model")


@dataclass(frozen=True)
class Chosen(Estimator):
    """`fit` takes a spec whose formula names the candidates, and reads only the options."""

    abilities = frozenset({Ability.MEAN})
    is_chosen = True
    folds: int | str = USUAL_FOLDS
    by: str | None = None
    candidates: str = ""
    """The formula that it was given, with any dot spelled out."""
    path: Mapping[str, tuple[float | int | str | bool, ...]] = field(default_factory=dict)
    """The columns of `Model.path`. They end with held_out_rmse, std_error and chosen."""

    def posed(self, fit: Fit) -> Spec:
        return replace(fit.design.plan.spec, formula=self.candidates)

    def searched(self, fit: Fit) -> Dataset:
        data, wanted = super().searched(fit), self.posed(fit).request
        if set(wanted.names) <= set(data.request.names):
            return data
        names = tuple(dict.fromkeys((*data.request.names, *wanted.names)))
        labels = wanted.as_labels.difference(data.request.names) | data.request.as_labels
        return data.reopened(replace(data.request, names=names, as_labels=labels))

    def coefficients_along(self, fit: Fit) -> Floats:
        """A row for each row of the path."""
        raise PlainfitError(
            f"Coefficients along the path are for lasso and ridge, and this is {self.noun}.\n"
            "Leave out coefficients."
        )

    def groups(self, fit: Fit) -> str | None:
        return self.by or super().groups(fit)

    def refusal(self, ability: Ability, advice: str) -> str:
        return (
            f"would ignore that the same rows chose the model, and this is {self.noun}.\n"
            "For its error on other rows, use score(). For figures that ignore the choice, use "
            "plainfit.fit(model.formula, data)."
        )

    def finished(self, fit: Fit) -> Fit:
        """The fit as this estimator's, with no standard errors."""
        every = tuple(range(fit.design.layout.width))
        errors = StandardErrors(_NO_ERRORS, "none", np.array(nan), fit.df_residual, undefined=every)
        return replace(fit, estimator=self, errors=errors)


@dataclass(frozen=True)
class ChosenTerms(Chosen):
    """Least squares, on terms that a search found."""

    abilities = frozenset({Ability.MEAN, Ability.LEVERAGE, Ability.CHECKS})

    def statistics(self, fit: Fit) -> Stats:
        return replace(LeastSquares().statistics(fit), f=nan, p_value=nan)

    def fitted_to(self, spec: Spec, data: Dataset) -> Fit:
        """`spec` has the terms that were found, and `data` has their columns among others."""
        return self.finished(LeastSquares().fit(spec, data))


def naive(fit: Fit) -> Fit:
    """A fit of `ChosenTerms`, as if its formula had been given."""
    errors = classical_errors(fit.solution.sse, fit.df_residual)
    return replace(fit, estimator=LeastSquares(), errors=errors)


def path_of(fit: Fit) -> Mapping[str, tuple[float | str | bool, ...]]:
    if not isinstance(fit.estimator, Chosen):
        raise PlainfitError(
            "A path shows the models that a search tried, and this model's formula was given.\n"
            "Use plainfit.lasso, ridge, select or auto."
        )
    return fit.estimator.path


def path_with_coefficients(fit: Fit) -> dict[str, Floats]:
    columns = {name: np.array(each) for name, each in path_of(fit).items()}
    assert isinstance(fit.estimator, Chosen)
    names = distinct([*columns, *fit.design.layout.names])[len(columns) :]
    return columns | dict(zip(names, fit.estimator.coefficients_along(fit).T, strict=True))
