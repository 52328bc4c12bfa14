"""Least squares as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from plainfit.errors import PlainfitError
from plainfit.estimators.least_squares import LeastSquares
from plainfit.estimators.merging import merge_fits
from plainfit.fitting.arrays import from_arrays
from plainfit.fitting.fit import Fit
from plainfit.linalg import Floats
from plainfit.model import Model
from plainfit.sklearn.linear import Linear, refuse_gaps


class LinearRegression(MultiOutputMixin, Linear):  # type: ignore[misc]
    """Ordinary least squares, in place of scikit-learn's `LinearRegression`.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether the model has an intercept.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        Where many fit equally well, the shortest.
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int
        How many of the features are not redundant.
    model_ : plainfit.Model, or a list with one for each target
        For standard errors, tests and ranges. It holds no training rows.
    """

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to these rows alone."""
        return self._learn(X, y, sample_weight, earlier=[])

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is the fit to all the rows so far, whatever their order."""
        models = getattr(self, "model_", [])
        earlier = [model._fit for model in (models if isinstance(models, list) else [models])]
        return self._learn(X, y, sample_weight, earlier)

    def _learn(self, X: Any, y: Any, weights: Any, earlier: list[Fit]) -> Self:
        X, y, weights = self._validated(X, y, weights, is_first=not earlier)
        if earlier and weights is not None and not weights.any():
            return self
        fits = [self._fit_one(X, target, weights) for target in np.atleast_2d(y.T)]
        if earlier:
            if [f.design.layout.names for f in earlier] != [f.design.layout.names for f in fits]:
                raise PlainfitError(
                    "The number of targets, or fit_intercept, differs from the earlier batches'.\n"
                    "Call fit to start again."
                )
            fits = list(map(merge_fits, earlier, fits))
        self._adopt(fits, single=y.ndim == 1)
        return self

    def _fit_one(self, X: Any, y: Floats, weights: Floats | None) -> Fit:
        names = getattr(self, "feature_names_in_", None)
        names = names.tolist() if names is not None and all(names) else None
        spec, source = from_arrays(X, y, names, self.fit_intercept, weights, None)
        # A fit finds gaps at no cost, so X is searched only for scikit-learn's wording of them.
        try:
            fit = LeastSquares().fit(spec, spec.open(source))
        except PlainfitError:
            refuse_gaps(X, y)
            raise
        if fit.sums.rows < fit.sums.rows_read:
            refuse_gaps(X, y)
        return replace(fit, data=None, has_profile=False)

    def _adopt(self, fits: list[Fit], single: bool) -> None:
        start = int(self.fit_intercept)
        estimates = np.array([_shortest(fit) for fit in fits])
        intercepts = estimates[:, 0] if start else np.zeros(len(fits))
        models = list(map(Model, fits))
        self.coef_ = estimates[0, start:] if single else estimates[:, start:]
        self.intercept_ = intercepts[0] if single else intercepts
        self.model_ = models[0] if single else models
        self.rank_ = fits[0].solution.rank - start


def _shortest(fit: Fit) -> Floats:
    """Of all the best coefficients, those whose slopes have the least sum of squares."""
    solution = fit.solution
    if solution.kept.all():
        return solution.estimates
    null = fit.design.unshift().plain(np.pad(solution.null, ((0, 1), (0, 0))))[:-1]
    slopes = np.flatnonzero(solution.kept)[int(fit.design.plan.terms.intercept) :]
    # Giving t to the redundant columns adds M t to the others' b: minimize |b + M t|² + |t|².
    left, sizes, right = np.linalg.svd(null[slopes], full_matrices=False)
    given = -(solution.estimates[slopes] @ left * sizes / (1 + sizes**2)) @ right
    shortest: Floats = solution.estimates + null @ given
    return shortest
