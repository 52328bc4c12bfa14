"""The one record of a fit, which every analysis is given, and the results that it keeps."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from plainfit.blocks import Block
from plainfit.data.passes.dataset import Dataset
from plainfit.design.design import Design
from plainfit.design.selection import select
from plainfit.errors import PlainfitError
from plainfit.fitting.estimator import Ability, Estimator
from plainfit.fitting.hat import Hat, Split
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.fitting.sums import Sums
from plainfit.linalg import Floats
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.solve import Solution
from plainfit.notes import Note

P = ParamSpec("P")
T = TypeVar("T")


class _Kept(dict[Hashable, Any]):
    def __reduce__(self) -> tuple[type["_Kept"], tuple[()]]:
        return _Kept, ()


@dataclass(frozen=True, eq=False)
class Fit:
    design: Design
    sums: Sums
    solution: Solution
    estimator: Estimator
    errors: StandardErrors
    notes: tuple[Note, ...]
    source_name: str
    data: Dataset | None = None
    """None once the model is saved, until its rows are attached again."""
    has_profile: bool = True
    """False for a scikit-learn estimator's model, which never reads its rows a second time."""
    of_response: bool = True
    """As in `FittedRows`."""
    _own: _Kept = field(default_factory=_Kept, init=False, repr=False)
    _shared: _Kept = field(default_factory=_Kept, init=False, repr=False)

    @property
    def df_residual(self) -> int:
        return self.sums.rows - self.estimator.degrees(self)

    @property
    def residual_variance(self) -> float:
        return self.solution.sse / self.df_residual if self.df_residual else nan

    @property
    def overall_sums(self) -> Sums:
        """Of the columns as they stand, where `sums` are of what absorbed effects leave."""
        if (absorption := self.design.absorption) is None:
            return self.sums
        products = CrossProducts.of(np.arange(len(absorption.products)), absorption.products)
        return replace(self.sums, products=products)

    @property
    def all_notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.notes + self.errors.notes))

    @property
    def predicts_median(self) -> bool:
        """As a fit of the mean does, once a curve in its response is undone."""
        return self.design.response.curve is not None and self.supports(Ability.MEAN)

    def supports(self, ability: Ability) -> bool:
        return self.estimator.supports(ability)

    def with_errors(self, errors: StandardErrors) -> "Fit":
        return self if errors is self.errors else self._sharing(replace(self, errors=errors))

    def with_solution(self, solution: Solution, of_response: bool) -> "Fit":
        """Another regression among the same columns. It keeps only what concerns the effects."""
        other = replace(self, solution=solution, of_response=of_response)
        if self.design.absorption is not None:
            from plainfit.fitting.absorbed import effects_solver

            effects_solver.give(other, effects_solver(self))
        return other

    def with_data(self, data: Dataset | None) -> "Fit":
        """A result that keeps its fit keeps one without data, which workers can be sent."""
        return self._sharing(replace(self, data=data))

    def scanner(self, purpose: str, hat: Hat | None = None) -> Scanner:
        """For a pass over the rows. `purpose` names the caller in the refusal: 'check()'."""
        if self.data is None:
            holder, advice = "a saved model", "Attach them with plainfit.load(path, data)."
            if not self.has_profile:
                holder, advice = "an estimator's model", "Fit them with plainfit.fit_arrays(X, y)."
            raise PlainfitError(
                f"{purpose} needs the rows that the model was fitted to, and {holder} holds "
                f"none.\n{advice}"
            )
        return Scanner(
            self.design, self.sums, self.data, self.solution.shifted, hat, self.of_response
        )

    def rows_in(self, block: Block, hat: Hat | None = None) -> FittedRows:
        selection = select(self.design.plan, self.design.scope, block)
        return FittedRows(self.design, selection, self.solution.shifted, hat)

    def split(self, whitener: Floats) -> Split | None:
        if self.design.plan.has_bars:
            return None
        return Split.of(whitener, self.design.layout)

    def hat_with(self, whitener: Floats) -> Hat:
        return Hat.of(whitener, self.split(whitener))

    @property
    def hat(self) -> Hat:
        """With many levels it costs a good part of a fit."""
        return _hat(self)

    def _sharing(self, other: "Fit") -> "Fit":
        object.__setattr__(other, "_shared", self._shared)
        return other


class result(Generic[P, T]):
    """Marks a function of a fit, so that the fit keeps its value for each set of arguments."""

    _store = "_own"

    def __init__(self, compute: Callable[Concatenate[Fit, P], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __call__(self, fit: Fit, *arguments: P.args, **named: P.kwargs) -> T:
        key, values = (self, *arguments, *named.items()), getattr(fit, self._store)
        if key not in values:
            with fit._shared.setdefault("lock", threading.RLock()):
                if key not in values:
                    values[key] = self._compute(fit, *arguments, **named)
        value: T = values[key]
        return value

    def kept_by(self, fit: Fit) -> T | None:
        kept: T | None = getattr(fit, self._store).get((self,))
        return kept

    def give(self, fit: Fit, value: T) -> None:
        getattr(fit, self._store)[self,] = value


class shared_result(result[P, T]):
    """One that is the same whatever the standard errors."""

    _store = "_shared"


@shared_result
def _hat(fit: Fit) -> Hat:
    hat = fit.hat_with(fit.solution.whitener)
    if fit.design.absorption is None:
        return hat
    from plainfit.fitting.absorbed import effects_leverage

    return replace(hat, effects=effects_leverage(fit))
