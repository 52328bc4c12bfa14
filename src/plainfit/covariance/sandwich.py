"""Robust and clustered standard errors, as R's sandwich package and Stata give them."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from plainfit.covariance.cluster import clustered_errors
from plainfit.covariance.contrasts import coefficient_directions
from plainfit.covariance.digits import error_digits
from plainfit.covariance.row_scores import RowScores, row_scores
from plainfit.errors import PlainfitError, counted, listed
from plainfit.fitting.fit import Fit
from plainfit.fitting.study import STD_ERRORS, Cache, StandardErrors, Study
from plainfit.formula.term_text import coefficient_names
from plainfit.inference.coefficients import residual_variance

T = TypeVar("T")


# The share of a coefficient's classical variance below which there is only rounding.
_NO_VARIANCE = 1e-14
_SLIGHT_WEIGHT, _ROUNDING_MARGIN = 1e-5, 30
# What is cached under these names is the same whatever the standard errors.
_SHARED = frozenset({"profile", "diagnostics", "plot sample", "descent", "collinearity"})


class _SharingCache(Cache):
    def __init__(self, earlier: Cache) -> None:
        super().__init__()
        self._first: Cache = earlier._first if isinstance(earlier, _SharingCache) else earlier

    def __contains__(self, key: Hashable) -> bool:
        return key in self._first if key in _SHARED else super().__contains__(key)

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self._first.get(key, compute) if key in _SHARED else super().get(key, compute)


def with_errors(study: Study, kind: str, cluster: str | None) -> Study:
    _check(kind, cluster)
    study.require_least_squares("with_std_errors()")
    errors = None
    if kind != "classical" or cluster is not None:
        errors = robust_errors(study, kind, cluster)
    if errors is study.errors:
        return study
    return replace(study, errors=errors, cache=_SharingCache(study.cache))


def robust_errors(study: Study, kind: str, cluster: str | None = None) -> StandardErrors:
    """With a cluster, 'classical' stands for the default."""
    if study.errors is not None and study.errors.asked == (kind, cluster):
        return study.errors
    return study.cache.get(("errors", kind, cluster), lambda: _errors(study, kind, cluster))


def errors_name(errors: StandardErrors | None) -> str:
    """'classical', 'HC3', or 'clustered by town (HC1, 40 clusters)'."""
    if errors is None:
        return "classical"
    if errors.cluster is None:
        return errors.kind
    return f"clustered by {errors.cluster} ({errors.kind}, {counted(errors.clusters, 'cluster')})"


def _check(kind: str, cluster: str | None) -> None:
    if not isinstance(kind, str) or kind not in STD_ERRORS:
        choices = listed([repr(choice) for choice in STD_ERRORS], "or")
        raise PlainfitError(f"The kind of standard errors is {kind!r}, but must be {choices}.")
    if not isinstance(cluster, str | None):
        raise PlainfitError(f"cluster must be one column's name, not a {type(cluster).__name__}.")
    if cluster is not None and kind == "HC3":
        raise PlainfitError(
            "HC3 does not combine with cluster: its correction is for single rows.\n"
            "Give cluster alone, which corrects the errors where the clusters are few."
        )


def _errors(study: Study, kind: str, cluster: str | None) -> StandardErrors:
    fit, scanner = study.fit, study.scanner("A new kind of standard errors")
    # An exact fit's residuals are rounding noise, which is no measure of anything.
    noiseless = np.full((fit.solution.rank,) * 2, residual_variance(fit) * 0.0)
    errors, leverage = StandardErrors(kind, noiseless, fit.df_residual), 0.0
    if cluster is not None:
        errors, leverage = clustered_errors(fit, scanner, kind, cluster)
    elif fit.solution.sse and fit.solution.rank:
        scores = row_scores(fit, scanner, kind)
        errors, leverage = replace(errors, middle=scores.middle), scores.leverage
        errors = _with_pinned_rows(fit, errors, scores) if len(scores.pinned) else errors
    if not fit.solution.sse:
        return replace(errors, middle=noiseless)
    errors = without_noise(fit, errors)
    return replace(errors, digits=error_digits(fit, errors, leverage))


def _with_pinned_rows(fit: Fit, errors: StandardErrors, scores: RowScores) -> StandardErrors:
    weights = np.abs(coefficient_directions(fit) @ scores.directions.T).max(axis=1)
    slight = _SLIGHT_WEIGHT * weights.max()
    rows = listed([f"{row + 1:,}" for row in scores.pinned.tolist()])
    cause = f"row {rows} has" if len(scores.pinned) == 1 else f"rows {rows} have"
    cause += " leverage 1, which leaves no residual to measure error by"
    if errors.kind in ("HC0", "HC1"):
        leaning = weights > slight
        note = (
            f"The {errors.kind} error of {coefficient_names(fit, leaning)} is too small: {cause}."
        )
        return replace(errors, notes=(note,))
    # HC2 and HC3 divide by 1 - leverage, so any weight above rounding would count in full.
    # Where rounding swamps even the largest weight, none can be told from zero.
    rounding = _ROUNDING_MARGIN * 10**-fit.solution.digits
    leaning = weights > min(rounding, slight) if weights.max() > rounding else fit.solution.kept
    note = (
        f"There is no {errors.kind} error or test for {coefficient_names(fit, leaning)}: {cause}."
    )
    return errors.without(leaning, note)


def without_noise(fit: Fit, errors: StandardErrors) -> StandardErrors:
    """Residuals can cancel exactly, as they do when a category is clustered by itself."""
    size = max(residual_variance(fit), errors.middle.diagonal().max(initial=0.0))
    directions = coefficient_directions(fit)
    variances = np.vecdot(directions @ errors.middle, directions)
    noise = fit.solution.kept & ~(variances > _NO_VARIANCE * size)
    noise[list(errors.undefined)] = False
    if not noise.any():
        return errors
    where = "are zero" if errors.cluster is None else f"cancel within each {errors.cluster}"
    note = (
        f"There is no standard error or test for {coefficient_names(fit, noise)}: the residuals "
        f"that would measure it {where}."
    )
    return errors.without(noise, note)
