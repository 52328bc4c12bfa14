"""plainfit as a scikit-learn estimator."""

from dataclasses import replace
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from plainfit.data.frames import same_index
from plainfit.errors import PlainfitError
from plainfit.estimators.least_squares import LeastSquares
from plainfit.estimators.merging import merge_fits
from plainfit.fitting.arrays import from_arrays
from plainfit.fitting.fit import Fit
from plainfit.linalg import Floats
from plainfit.model import Model

try:
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.utils import assert_all_finite, check_array
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as absent:
    raise ImportError("plainfit.sklearn needs scikit-learn: pip install scikit-learn") from absent

_FLOATS = [np.float64, np.float32]


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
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

    def predict(self, X: Any) -> Floats:
        """The fitted value for each row."""
        check_is_fitted(self)
        X = validate_data(
            self, X, reset=False, accept_sparse="csr", dtype=_FLOATS, ensure_all_finite=False
        )
        with np.errstate(all="ignore"):
            predictions: Floats = X @ self.coef_.T
            predictions += self.intercept_
            # A gap in X shows in the predictions, so clean rows are read only once.
            if not (np.isfinite(predictions.sum()) and self.coef_.all()):
                assert_all_finite(X, input_name="X")
        return predictions

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of the predictions."""
        _refuse_reordered(X=X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _learn(self, X: Any, y: Any, weights: Any, earlier: list[Fit]) -> Self:
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise PlainfitError(f"fit_intercept is {self.fit_intercept!r}, not True or False.")
        _refuse_reordered(X=X, y=y, sample_weight=weights)
        checks = {"dtype": _FLOATS, "ensure_all_finite": False}
        each = (checks | {"accept_sparse": "csr"}, checks | {"ensure_2d": False})
        if _is_plain(X, 2) and _is_plain(y, 1):
            # Checking an array takes scikit-learn as long as a small fit takes.
            validate_data(self, X, reset=not earlier, skip_check_array=True, y=y)
        else:
            X, y = validate_data(self, X, y, reset=not earlier, validate_separately=each)
        targets = np.atleast_2d(y.T)
        if weights is not None:
            weights = np.full(len(y), weights) if np.isscalar(weights) else weights
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
            if earlier and not weights.any():
                return self
        fits = [self._fit_one(X, target, weights) for target in targets]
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
            _refuse_gaps(X, y)
            raise
        if fit.sums.rows < fit.sums.rows_read:
            _refuse_gaps(X, y)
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


def _is_plain(array: Any, dimensions: int) -> bool:
    is_array = type(array) is np.ndarray
    return is_array and array.dtype == np.float64 and array.ndim == dimensions and array.size > 0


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


def _refuse_reordered(**arguments: Any) -> None:
    """Rows pair by position, as a pipeline's new index needs. The same labels must agree."""
    indexed = [(name, each) for name, each in arguments.items() if hasattr(each, "iloc")]
    for pair in combinations(indexed, 2):
        mine, theirs = (each.index for _, each in pair)
        if not mine.equals(theirs) and set(mine) == set(theirs):
            same_index(dict(pair))


def _refuse_gaps(X: Any, y: Floats) -> None:
    assert_all_finite(X, input_name="X")
    assert_all_finite(y, input_name="y")
