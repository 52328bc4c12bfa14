"""The lasso, ridge and the elastic net, with a strength that is given or cross-validated.

They minimize `SSE / 2n + strength * (l1_ratio * sum|b| + (1 - l1_ratio) / 2 * sum b²)`, where b are
the coefficients of the user's columns once each has a standard deviation of 1.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf, nan
from numbers import Real

import numpy as np

from plainfit import formatting
from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.dataset import Dataset
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, counted, one_or_several, require_among
from plainfit.estimators.chosen import Chosen, Path
from plainfit.estimators.least_squares import total_squares
from plainfit.estimators.penalized import strengths
from plainfit.estimators.penalized.solution import penalized_fit
from plainfit.estimators.penalized.training import Training, read, standardized_again
from plainfit.fitting.estimator import Stats, Words
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.folds import check_folds
from plainfit.formula import parse
from plainfit.formula.spelling import spell_model, spell_term
from plainfit.linalg import Floats
from plainfit.linalg.penalized.path import paths, polished, solved

MOST_STRENGTHS = 1_000


@dataclass(frozen=True, kw_only=True, repr=False)
class PenalizedStats(Stats):
    """R² is of the rows that were fitted. Sigma, F and the likelihood are NaN."""

    strength: float
    l1_ratio: float


@dataclass(frozen=True)
class Penalized(Chosen):
    untested = "a penalty shrank the fit"
    path_columns = ("strength", "held_out_rmse", "std_error", "chosen")
    l1_ratio: float = 1.0
    given: tuple[float, ...] = ()
    """The strengths to choose among, falling. With none, they come from the data."""
    rule: str = "min"
    strength: float = nan
    effective: int = 0
    """The sum of the leverages, rounded: the degrees of freedom that the penalty leaves in use."""

    def fit(self, spec: Spec, data: Dataset) -> Fit:
        if parse(spec.formula).absorbed or parse(spec.formula).instrumented:
            raise PlainfitError(
                "Absorbed effects and instruments are for exact least squares, and this is "
                f"{self.noun}.\nLeave out the bars, and write any effects as terms: + C(firm)."
            )
        spec = replace(spec, every_level=True)
        training = read(spec, data, self, is_validated=len(self.given) != 1)
        with one_blas_thread():
            path, coefficients = self._searched(training)
            strength = path["strength"][path["chosen"].index(True)]
            fit, effective = penalized_fit(training, coefficients, strength, self.l1_ratio)
        candidates = fit.design.plan.without_dot
        found = replace(
            self, candidates=candidates, path=path, strength=strength, effective=effective
        )
        notes = (*fit.notes, *strengths.edge_notes(path, bool(self.given)))
        return found.finished(replace(fit, estimator=found, notes=notes))

    def _searched(self, training: Training) -> tuple[strengths.Columns, Floats]:
        whole = training.whole
        if len(self.given) == 1:
            found = solved(whole, self.given[0], self.l1_ratio)
            return strengths.alone(self.given[0], found), found
        grid = np.array(self.given)
        if not self.given:
            grid = strengths.grid(whole.problem, self.l1_ratio, training.is_wide)
        path, start = strengths.validated(training, grid, self.l1_ratio, self.rule)
        strength = path["strength"][path["chosen"].index(True)]
        return path, polished(whole.problem, strength, self.l1_ratio, start)

    def suits(self, fit: Fit) -> bool:
        are_positive = all(0 < each < inf for each in (self.strength, *self.given))
        return super().suits(fit) and are_positive and 0 <= self.l1_ratio <= 1

    def completed(self, fit: Fit) -> "Penalized":
        """A strength that was given is set among others only once the path is wanted."""
        return self if len(self.path["strength"]) > 1 else replace(self, path=_around_given(fit))

    def coefficients_along(self, fit: Fit) -> Floats:
        whole, path = standardized_again(fit), self.completed(fit).path
        with one_blas_thread():
            ((_, found),) = paths([whole], np.array(path["strength"]), self.l1_ratio)
        estimates = whole.estimates(found)
        estimates[path["chosen"].index(True)] = fit.solution.estimates
        return estimates

    @property
    def arguments(self) -> Mapping[str, object]:
        given = {
            "strength": self.given[0] if len(self.given) == 1 else list(self.given) or None,
            "l1_ratio": self.l1_ratio if 0 < self.l1_ratio < 1 else None,
            "rule": None if self.rule == "min" else self.rule,
        }
        return {k: value for k, value in given.items() if value is not None} | self.fold_arguments

    @property
    def function(self) -> str:
        return "lasso" if self.l1_ratio else "ridge"

    def degrees(self, fit: Fit) -> int:
        return self.effective

    def formula(self, fit: Fit) -> str:
        terms, layout, kept = fit.design.plan.terms, fit.design.layout, fit.solution.kept
        used = (t for at, t in enumerate(terms.terms) if kept[layout.columns_of_term(at)].any())
        return spell_model(terms, map(spell_term, used))

    def statistics(self, fit: Fit) -> PenalizedStats:
        stats, intercept = super().statistics(fit), fit.design.plan.terms.intercept
        total = total_squares(fit, intercept)
        r2 = nan if total <= 0 else 1 - stats.sse / total if stats.df_model else 0.0
        found = vars(replace(stats, r2=r2, df_model=self.effective - intercept))
        return PenalizedStats(**found, strength=self.strength, l1_ratio=self.l1_ratio)

    def share_explained(self, fit: Fit) -> tuple[float, str]:
        return self.statistics(fit).r2, "of the variation in these rows accounted for (R²)"

    def measures(self, fit: Fit) -> Iterator[tuple[str, str]]:
        how = "as given"
        if len(self.given) != 1:
            how = "the least held-out error"
            if self.rule == "1se":
                how = f"the strongest within a standard error of {how}"
        mix = f", l1_ratio {self.l1_ratio:g}" if 0 < self.l1_ratio < 1 else ""
        yield "Strength", f"{formatting.number(self.strength)}{mix} ({how})"
        if self.l1_ratio:
            first = int(fit.design.plan.terms.intercept)
            kept = fit.solution.kept[first:]
            rest = "" if kept.all() else "; the rest are 0"
            yield "Kept", f"{kept.sum():,} of {counted(len(kept), 'coefficient')}{rest}"

    def in_words(self, fit: Fit, words: Words, has_ties: bool) -> Iterator[str]:
        first = int(fit.design.plan.terms.intercept)
        if fit.solution.kept[first:].any():
            yield (
                "The coefficients are shrunk towards zero on purpose, which often predicts new "
                "rows better. So they tend to understate each predictor's part."
            )
        if self.l1_ratio and (dropped := ~fit.solution.kept).any():
            yield (
                f"The penalty set {counted(int(dropped.sum()), 'coefficient')} to zero: "
                f"{fit.design.layout.listed(dropped)}. That does not show that there is no effect, "
                "since a predictor that was kept may stand in for one that was not."
            )


@dataclass(frozen=True)
class Lasso(Penalized):
    name, method, family = "lasso", "Lasso regression", "a lasso fit"
    fitted = "Fitted by the lasso"


@dataclass(frozen=True)
class Ridge(Penalized):
    name, method, family = "ridge", "Ridge regression", "a ridge fit"
    fitted = "Fitted by ridge regression"


@dataclass(frozen=True)
class ElasticNet(Penalized):
    name, method, family = "elastic_net", "Elastic net regression", "an elastic net"
    fitted = "Fitted by the elastic net"


@shared_result
def _around_given(fit: Fit) -> Path:
    """It stays alone where the rows have gone, or cannot be dealt into folds."""
    options = fit.estimator
    assert isinstance(options, Penalized)
    try:
        training = read(options.posed(fit), options.searched(fit), options, is_validated=True)
    except PlainfitError:
        return options.path
    with one_blas_thread():
        grid = strengths.grid(training.whole.problem, options.l1_ratio, training.is_wide)
        grid = np.union1d(grid, options.given)[::-1]
        path = strengths.validated(training, grid, options.l1_ratio, options.rule)[0]
    return {**path, "chosen": tuple((grid == options.strength).tolist())}


def penalized(
    strength: object, l1_ratio: float, folds: int | str, by: str | None, rule: str
) -> Penalized:
    """From the user's arguments."""
    check_folds(folds, by)
    require_among("rule", rule, ["min", "1se"])
    if not (_is_number(l1_ratio) and 0 <= l1_ratio <= 1):
        raise PlainfitError(
            f"l1_ratio is {l1_ratio!r}, but must lie from 0 to 1.\n"
            "1 is the lasso, 0 is ridge, and the elastic net lies between."
        )
    kind = Lasso if l1_ratio == 1 else ElasticNet if l1_ratio else Ridge
    folds = folds if isinstance(folds, str) else int(folds)
    return kind(folds, by, l1_ratio=float(l1_ratio), given=_given(strength), rule=rule)


def _given(strength: object) -> tuple[float, ...]:
    if strength is None:
        return ()
    given = np.ravel(strength) if isinstance(strength, np.ndarray) else strength
    values = one_or_several("strength", given, MOST_STRENGTHS, "Give fewer, in equal ratios.")
    values = [each.item() if isinstance(each, np.generic) else each for each in values]
    for value in values or [strength]:
        if not (_is_number(value) and 0 < value < inf):
            raise PlainfitError(
                f"strength is {value!r}, but must be a number above 0, or a list of them.\n"
                "Leave it out to have it chosen. For no penalty at all, use plainfit.fit."
            )
    return tuple(sorted(set(map(float, values)), reverse=True))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
