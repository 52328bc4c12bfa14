"""What the estimators share: checking their input, and predicting from coefficients."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from plainfit.data.frames import same_index
from plainfit.errors import PlainfitError
from plainfit.linalg import Floats

_FLOATS = [np.float64, np.float32]


class Linear(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    coef_: Floats
    intercept_: Any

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

    def _validated(
        self, X: Any, y: Any, weights: Any, is_first: bool = True
    ) -> tuple[Any, Any, Any]:
        """All but gaps, which a fit finds at no cost."""
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise PlainfitError(f"fit_intercept is {self.fit_intercept!r}, not True or False.")
        _refuse_reordered(X=X, y=y, sample_weight=weights)
        checks = {"dtype": _FLOATS, "ensure_all_finite": False}
        each = (checks | {"accept_sparse": "csr"}, checks | {"ensure_2d": False})
        if is_first and _is_plain(X, 2) and _is_plain(y, 1):
            # Checking an array takes scikit-learn as long as a small fit takes.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            X, y = validate_data(self, X, y, reset=is_first, validate_separately=each)
        if weights is not None:
            weights = np.full(len(y), weights) if np.isscalar(weights) else weights
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
        return X, y, weights


def _is_plain(array: Any, dimensions: int) -> bool:
    is_array = type(array) is np.ndarray
    return is_array and array.dtype == np.float64 and array.ndim == dimensions and array.size > 0


def _refuse_reordered(**arguments: Any) -> None:
    """Rows pair by position, as a pipeline's new index needs. The same labels must agree."""
    indexed = [(name, each) for name, each in arguments.items() if hasattr(each, "iloc")]
    for pair in combinations(indexed, 2):
        mine, theirs = (each.index for _, each in pair)
        if not mine.equals(theirs) and set(mine) == set(theirs):
            same_index(dict(pair))


def refuse_gaps(X: Any, y: Floats) -> None:
    assert_all_finite(X, input_name="X")
    assert_all_finite(y, input_name="y")
