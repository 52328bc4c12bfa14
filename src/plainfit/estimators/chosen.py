"""Models that the rows chose, for which no test is true: `lasso`, `ridge`, `select` and `auto`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import nan
from typing import ClassVar, TypeAlias

import numpy as np

from plainfit.covariance.classical import Native, classical_errors
from plainfit.data.passes.dataset import Dataset
from plainfit.design.layout import distinct
from plainfit.design.plan import Plan
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError
from plainfit.estimators.least_squares import LeastSquares
from plainfit.fitting.estimator import Ability, Estimator, Stats
from plainfit.fitting.first_pass import rows_used
from plainfit.fitting.fit import Fit, result
from plainfit.fitting.folds import USUAL_FOLDS, Folds, dealt
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.formula import columns_of
from plainfit.formula.evaluation import Scope
from plainfit.linalg import Floats
from plainfit.linalg.solve import Solution

# msgspec reads each cell as the first of these that it is.
Path: TypeAlias = Mapping[str, tuple[bool | int | float | str, ...]]

_NO_ERRORS = Native("none, since the same rows chose the model")


@dataclass(frozen=True)
class Chosen(Estimator):
    """`fit` takes a spec whose formula names the candidates, and reads only the options."""

    abilities = frozenset({Ability.MEAN})
    is_chosen = True
    path_columns: ClassVar[tuple[str, ...]] = ("step", "chosen")
    """Those that its path has from the start."""
    folds: int | str = USUAL_FOLDS
    by: str | None = None
    candidates: str = ""
    """The formula that it was given, with any dot spelled out."""
    path: Path = field(default_factory=dict)
    """The columns of `Model.path`. They end with held_out_rmse, std_error and chosen."""

    @property
    def function(self) -> str:
        return self.name

    @property
    def fold_arguments(self) -> dict[str, object]:
        """Those that are not the defaults."""
        given = {"folds": None if self.folds == USUAL_FOLDS else self.folds, "by": self.by}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def fold_columns(self) -> list[str]:
        return [name for name in (self.folds, self.by) if isinstance(name, str)]

    def dealt(self, plan: Plan, scope: Scope, data: Dataset) -> tuple[Folds, Dataset]:
        """Its folds, with the data that they need."""
        by = None if isinstance(self.folds, str) else self.groups_in(plan)
        return dealt(data, self.folds, by, partial(rows_used, plan, scope))

    def suits(self, fit: Fit) -> bool:
        return (
            self.path.keys() >= {*self.path_columns}
            and len(set(map(len, self.path.values()))) == 1
            and all(_fits_column(name, cell) for name, cells in self.path.items() for cell in cells)
            and self.path["chosen"].count(True) == 1
        )

    def posed(self, fit: Fit) -> Spec:
        return replace(fit.design.plan.spec, formula=self.candidates)

    def searched(self, fit: Fit) -> Dataset:
        data, wanted = super().searched(fit), self.posed(fit).request_among(fit.design.plan.types)
        if set(wanted.names) <= set(data.request.names) and wanted.series == data.request.series:
            return data
        names = tuple(dict.fromkeys((*data.request.names, *wanted.names)))
        labels = wanted.as_labels.difference(data.request.names) | data.request.as_labels
        series = data.request.series or wanted.series
        return data.reopened(replace(data.request, names=names, as_labels=labels, series=series))

    def coefficients_along(self, fit: Fit) -> Floats:
        """A row for each row of the path."""
        raise PlainfitError(
            f"Coefficients along the path are for lasso and ridge, and this is {self.noun}.\n"
            "Leave out coefficients."
        )

    def groups(self, fit: Fit) -> str | None:
        return self.groups_in(fit.design.plan)

    def groups_in(self, plan: Plan) -> str | None:
        """What its folds keep whole. A level that is held out whole has no prediction."""
        levels = columns_of(*plan.factors)
        return self.by or next((name for name in plan.spec.clusters if name not in levels), None)

    def refusal(self, ability: Ability, advice: str) -> str:
        if ability in (Ability.LEVERAGE, Ability.CHECKS):
            return (
                f"is for least squares with no penalty, and this is {self.noun}.\n"
                "Use it on plainfit.fit(model.formula, data)."
            )
        return (
            f"would ignore that {self.untested}, and this is {self.noun}.\n"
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

    def least_squares(self, fit: Fit) -> Solution:
        return fit.solution


def _fits_column(name: str, cell: object) -> bool:
    if name in ("terms", "change"):
        return isinstance(cell, str)
    return isinstance(cell, float) or (isinstance(cell, int) and 0 <= cell < 2**63)


def naive(fit: Fit) -> Fit:
    """A fit of `ChosenTerms`, as if its formula had been given. Any other is as it was."""
    return _as_given(fit) if isinstance(fit.estimator, ChosenTerms) else fit


@result
def _as_given(fit: Fit) -> Fit:
    assert isinstance(fit.estimator, ChosenTerms)
    solution = fit.estimator.least_squares(fit)
    errors = classical_errors(solution.sse, fit.df_residual)
    return replace(fit, solution=solution, estimator=LeastSquares(), errors=errors)


def path_of(fit: Fit) -> Path:
    if not isinstance(estimator := fit.estimator.completed(fit), Chosen):
        raise PlainfitError(
            "A path shows the models that a search tried, and this model's formula was given.\n"
            "Use plainfit.lasso, ridge, select or auto."
        )
    return estimator.path


def path_with_coefficients(fit: Fit) -> dict[str, Floats]:
    columns = {name: np.array(each) for name, each in path_of(fit).items()}
    assert isinstance(fit.estimator, Chosen)
    names = distinct([*columns, *fit.design.layout.names])[len(columns) :]
    return columns | dict(zip(names, fit.estimator.coefficients_along(fit).T, strict=True))
