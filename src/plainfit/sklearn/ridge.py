"""Ridge, with scikit-learn's parameters. Those that choose or steer a solver have no effect."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from plainfit.errors import PlainfitError
from plainfit.linalg import Floats
from plainfit.linalg.penalized.gram import Gram
from plainfit.sklearn.linear import Linear
from plainfit.sklearn.penalized import Arrays, alphas_of


class Ridge(MultiOutputMixin, Linear):  # type: ignore[misc]
    """Minimizes `SSE + alpha * sum b²`, in place of scikit-learn's `Ridge`."""

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha, self.fit_intercept, self.positive = alpha, fit_intercept, positive
        self.copy_X, self.max_iter, self.tol = copy_X, max_iter, tol
        self.solver, self.random_state = solver, random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to these rows. `alpha` may have a value for each target."""
        alphas = alphas_of("alpha", self.alpha)
        X, y, weights = self._validated(X, y, sample_weight)
        arrays = Arrays(X, y, weights, self.fit_intercept, self.positive)
        if len(alphas) not in (1, targets := arrays.y.shape[1]):
            raise PlainfitError(f"alpha has {len(alphas)} values, but y has {targets} targets.")
        estimates = arrays.estimates(arrays.sums(), alphas, 0)
        self.coef_, self.intercept_ = arrays.attributes(estimates, y)
        self.n_iter_ = 1
        return self


class RidgeCV(MultiOutputMixin, Linear):  # type: ignore[misc]
    """`Ridge` at the best of `alphas`, in place of scikit-learn's `RidgeCV`.

    With no `cv`, each row is left out in turn, at the cost of about one more pass.
    """

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas, self.fit_intercept, self.scoring, self.cv = alphas, fit_intercept, scoring, cv
        self.gcv_mode, self.store_cv_results = gcv_mode, store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose `alpha_`, and fit to all these rows."""
        alphas = alphas_of("alphas", self.alphas, may_be_zero=self.cv is not None)
        X, y, weights = self._validated(X, y, sample_weight)
        arrays = Arrays(X, y, weights, self.fit_intercept)
        sums = arrays.sums()
        if self.cv is None:
            scores = self._left_out(arrays, sums, alphas, np.shape(y))
        else:
            scores = self._in_folds(X, y, weights, alphas)
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=0)
        self.alpha_, self.best_score_ = alphas[best], np.fmax.reduce(scores, axis=0)
        self.coef_, self.intercept_ = arrays.attributes(arrays.estimates(sums, self.alpha_, 0), y)
        return self

    def _in_folds(self, X: Any, y: Any, weights: Floats | None, alphas: Floats) -> Any:
        if self.store_cv_results or self.alpha_per_target:
            raise PlainfitError("store_cv_results and alpha_per_target need cv=None.")
        each = Ridge(fit_intercept=self.fit_intercept)
        search = GridSearchCV(
            each, {"alpha": alphas}, cv=self.cv, scoring=self.scoring, refit=False
        )
        search.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
        return search.cv_results_["mean_test_score"]

    def _left_out(self, arrays: Arrays, sums: Gram, alphas: Floats, shape: tuple[int, ...]) -> Any:
        """By alpha, and then by target if each has its own."""
        found, targets = _left_out_misses(arrays, sums, alphas), arrays.y.shape[1]
        apart = self.alpha_per_target and targets > 1
        if self.scoring is None:
            found = np.square(found, out=found)
            scores = -found.mean(axis=0 if apart else (0, 1)).T
        else:
            weights = arrays.weights
            with np.errstate(all="ignore"):
                found /= 1.0 if weights is None else np.sqrt(weights)[:, None, None]
            found = arrays.y[..., None] - found
            scorer = check_scoring(self, self.scoring)
            given = {} if weights is None else {"sample_weight": weights}
            parts: Any = range(targets) if apart else [slice(None) if len(shape) > 1 else 0]
            scores = np.array(
                [
                    [scorer(_AsGiven(), each[:, at], arrays.y[:, at], **given) for at in parts]
                    for each in found.transpose(2, 0, 1)
                ]
            )[:, slice(None) if apart else 0]
        if self.store_cv_results:
            self.cv_results_ = found.reshape(*shape, len(alphas))
        return scores


class _AsGiven(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Hands a scorer predictions that are made already."""

    def predict(self, X: Floats) -> Floats:
        return X


@np.errstate(all="ignore")
def _left_out_misses(arrays: Arrays, sums: Gram, alphas: Floats) -> Floats:
    """By row, target and alpha: the weighted residual, over 1 less the leverage.

    Each is that of least squares, plus the share of each direction that the penalty gives back.
    Summed so, they keep their digits where least squares passes through every row.
    """
    task, width = arrays.task(sums), arrays.first + arrays.X.shape[1]
    values, vectors = task.problem.gram.spectrum()
    whitener = vectors * task.scales / np.sqrt(values * task.weight)[:, None]
    given_back = alphas / (values[:, None] * task.weight + alphas)
    means = sums.row(-1)[:-1] / task.weight * arrays.first
    with_targets = np.array([sums.row(width + at)[:width] for at in range(arrays.y.shape[1])])
    along = whitener @ (with_targets - task.weight * np.outer(means[width:], means[:width])).T
    rows = len(arrays.y) if arrays.weights is None else np.count_nonzero(arrays.weights)
    misses, has_rest = [], len(values) + arrays.first < rows
    for block in arrays.blocks(len(arrays.y)):
        columns = arrays.columns(block)
        roots, centred = columns[-1], columns[:-1] - np.outer(means, columns[-1])
        axes = (whitener @ centred[:width]).T
        rest = (centred[width:].T - axes @ along) * has_rest
        free = 1 - np.vecdot(axes, axes) - arrays.first * roots**2 / task.weight
        residuals = rest[..., None] + np.tensordot(axes, along[..., None] * given_back[:, None], 1)
        room = np.where(roots, free.clip(0.0) * has_rest, 1.0)[:, None] + axes**2 @ given_back
        misses.append(residuals / room[:, None])
    return np.concatenate(misses)
