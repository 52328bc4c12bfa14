"""What an estimator is: how it fits, what its fits support, and how they are spoken of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from math import log, nan, sqrt
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from plainfit.data.passes.dataset import Dataset
from plainfit.design.response import Response
from plainfit.design.spec import Spec
from plainfit.displayed import Displayed
from plainfit.errors import PlainfitError, listed
from plainfit.fitting.folds import Folds
from plainfit.formula import columns_of

if TYPE_CHECKING:
    from plainfit.fitting.fit import Fit
    from plainfit.fitting.standard_errors import Covariance, StandardErrors


class Ability(Enum):
    """What a feature may need of an estimator. The value is the reason that a refusal gives."""

    SUMS_OF_SQUARES = "rests on squared error"
    LEVERAGE = "needs leverage, which rests on squared error"
    CHECKS = "tests the assumptions of squared error"
    MEAN = "needs a fit of the mean, which rests on squared error"
    SANDWICH = "is for least squares"
    WALD_TESTS = "needs a smooth loss, such as squared error"
    BY_HAND = "rests on squared error in the columns as they stand"


@dataclass(frozen=True, repr=False)
class Stats(Displayed):
    n: int
    df_model: int
    df_residual: int
    sse: float
    mse: float
    """sse / n."""
    rmse: float
    sigma: float = nan
    """sqrt(sse / df_residual)."""
    r2: float = nan
    """Against the mean; against zero if the model has no intercept."""
    adj_r2: float = nan
    f: float = nan
    p_value: float = nan
    log_likelihood: float = nan
    aic: float = nan
    bic: float = nan
    digits: float = nan
    """Correct digits, at least: relative to the larger of a coefficient and its standard error."""
    within_r2: float = nan
    """With absorbed effects: R² of what they leave."""

    def with_likelihood(self, log_likelihood: float, parameters: int) -> Self:
        return replace(self, **likelihood_figures(log_likelihood, parameters, log(self.n)))


def likelihood_figures(log_likelihood: Any, parameters: Any, log_rows: Any) -> dict[str, Any]:
    aic, bic = (each * parameters - 2 * log_likelihood for each in (2, log_rows))
    return {"log_likelihood": log_likelihood, "aic": aic, "bic": bic}


class Words(Protocol):
    """The phrases that `explain` has for one model's response."""

    def size(self, value: float) -> str:
        """A miss, on the scale of the fit."""

    @property
    def scale(self) -> str:
        """' in log(price)', or nothing if the response is in its own units."""

    @property
    def response(self) -> Response: ...


@dataclass(frozen=True)
class Estimator(ABC):
    """Its fields are its options and the figures that fitting finds, and are saved as they are."""

    name: ClassVar[str]
    """As it is registered, and saved."""
    abilities: ClassVar[frozenset[Ability]] = frozenset()
    """A feature that needs any other is refused."""
    method: ClassVar[str]
    """A report's heading."""
    family: ClassVar[str]
    """'a quantile fit'."""
    statistic: ClassVar[str] = "mean"
    """What it predicts, unless that is a `fitted_quantile`."""
    is_chosen: ClassVar[bool] = False
    """Whether the rows choose its terms or penalty, so that only other rows can judge it."""
    untested: ClassVar[str] = "the same rows chose the model"
    """If so, why it gives no tests."""

    @abstractmethod
    def fit(self, spec: Spec, data: Dataset) -> "Fit": ...

    @property
    @abstractmethod
    def arguments(self) -> Mapping[str, object]:
        """Those of `plainfit.fit` that choose it."""

    @property
    def function(self) -> str:
        """The function of plainfit that takes those arguments."""
        return "fit"

    @property
    def noun(self) -> str:
        """What follows 'this is': 'a fit of the 0.9 quantile'."""
        return self.family

    @property
    def fitted(self) -> str:
        """What comes before 'to 20 rows' in a summary."""
        return "Fitted"

    @property
    def fitted_quantile(self) -> float | None:
        """The quantile of the response that it predicts, if it predicts one."""
        return None

    def statistics(self, fit: "Fit") -> Stats:
        """NaN for all that belongs to one estimator."""
        n, sse, digits = fit.sums.rows, fit.solution.sse, fit.solution.digits
        df_model = fit.solution.rank - fit.design.plan.terms.intercept
        return Stats(n, df_model, fit.df_residual, sse, sse / n, sqrt(sse / n), digits=digits)

    def share_explained(self, fit: "Fit") -> tuple[float, str]:
        """A report's headline figure, and what it is a share of."""
        return nan, ""

    def measures(self, fit: "Fit") -> Iterator[tuple[str, str]]:
        """Its own lines of a summary."""
        return iter(())

    def in_words(self, fit: "Fit", words: Words, has_ties: bool) -> Iterator[str]:
        """Its own sentences on how well it fits. With ties, most rows lie on the fit."""
        return iter(())

    def errors(self, fit: "Fit", covariance: "Covariance") -> "StandardErrors":
        return covariance.errors(fit)

    def degrees(self, fit: "Fit") -> int:
        """How many degrees of freedom the fit uses up."""
        return fit.solution.rank + fit.design.absorbed_rank

    def formula(self, fit: "Fit") -> str:
        return fit.design.plan.without_dot

    def suits(self, fit: "Fit") -> bool:
        """Whether its fields, which a model file gave, could be those of this fit."""
        return True

    def completed(self, fit: "Fit") -> "Estimator":
        """With any of its figures that are worked out only on demand."""
        return self

    def posed(self, fit: "Fit") -> Spec:
        """What its `fit` is given to do the same with other rows."""
        return replace(fit.design.plan.spec, formula=fit.design.plan.without_dot)

    def searched(self, fit: "Fit") -> Dataset:
        """The rows, with all the columns that `posed` needs."""
        return fit.scanner("The error in folds").data

    def groups(self, fit: "Fit") -> str | None:
        """What folds keep whole by default. A level that is held out whole has no prediction."""
        plan = fit.design.plan
        clusters = plan.spec.clusters if self.is_chosen else fit.errors.covariance.clusters
        levels = columns_of(*plan.factors, *plan.absorbed)
        return next((name for name in clusters if name not in levels), None)

    def refits(
        self, fit: "Fit", data: Dataset, folds: Folds, wanted: range
    ) -> Iterator["Fit | PlainfitError"]:
        """With each of the first folds left out in turn: the fit, or its refusal."""
        spec = self.posed(fit)
        return (attempt(self.fit, spec, folds.without(data, fold)) for fold in wanted)

    def supports(self, ability: Ability) -> bool:
        return ability in self.abilities

    def require(self, ability: Ability, purpose: str, advice: str = "") -> None:
        """The one refusal of what an estimator does not support. `purpose` names the feature."""
        if not self.supports(ability):
            raise PlainfitError(f"{purpose} {self.refusal(ability, advice)}")

    def refusal(self, ability: Ability, advice: str) -> str:
        without = f"Fit the same formula without {listed(list(self.arguments))} to use it."
        return f"{ability.value}, and this is {self.noun}.\n{advice or without}"


def attempt(fitting: Callable[..., "Fit"], *arguments: Any) -> "Fit | PlainfitError":
    try:
        return fitting(*arguments)
    except PlainfitError as refusal:
        return refusal


def against_zero(fit: "Fit") -> str:
    """What must follow a share of error removed, if it is not measured against a constant."""
    constant = fit.design.plan.terms.has_constant
    return "" if constant else ", measured against zero, as there is no intercept"
