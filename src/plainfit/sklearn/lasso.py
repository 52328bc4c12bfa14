"""The lasso, with scikit-learn's parameters. Those that steer its iterations have no effect."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin
from sklearn.model_selection import check_cv
from sklearn.utils import column_or_1d

from plainfit.errors import PlainfitError
from plainfit.linalg import Floats
from plainfit.linalg.penalized.path import held_out_squares, solved
from plainfit.linalg.penalized.problem import PenalizedProblem
from plainfit.sklearn.linear import Linear
from plainfit.sklearn.penalized import Arrays, alphas_of


class Lasso(MultiOutputMixin, Linear):  # type: ignore[misc]
    """Minimizes `SSE / 2n + alpha * sum|b|` exactly, in place of scikit-learn's `Lasso`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha, self.fit_intercept, self.positive = alpha, fit_intercept, positive
        self.precompute, self.copy_X, self.max_iter, self.tol = precompute, copy_X, max_iter, tol
        self.warm_start, self.random_state, self.selection = warm_start, random_state, selection

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to these rows."""
        alpha, *others = alphas_of("alpha", self.alpha).tolist()
        if others:
            raise PlainfitError("alpha must be one number. To choose among several, use LassoCV.")
        X, y, weights = self._validated(X, y, sample_weight)
        arrays = Arrays(X, y, weights, self.fit_intercept, self.positive)
        estimates = arrays.estimates(arrays.sums(), alpha, 1)
        self.coef_, self.intercept_ = arrays.attributes(estimates, y)
        self.n_iter_ = 1
        return self


class LassoCV(Linear):
    """`Lasso` at the alpha with the least error in folds, in place of scikit-learn's `LassoCV`."""

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps, self.alphas, self.cv = eps, alphas, cv
        self.fit_intercept, self.positive = fit_intercept, positive
        self.precompute, self.copy_X, self.max_iter, self.tol = precompute, copy_X, max_iter, tol
        self.verbose, self.n_jobs = verbose, n_jobs
        self.random_state, self.selection = random_state, selection

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose `alpha_`, and fit to all these rows."""
        X, y, weights = self._validated(X, y, sample_weight)
        y = column_or_1d(y, warn=True)
        arrays = Arrays(X, y, weights, self.fit_intercept, self.positive)
        splits = [
            (np.arange(len(arrays.y))[train], np.arange(len(arrays.y))[test])
            for train, test in check_cv(self.cv).split(X, y)
        ]
        whole = arrays.task(arrays.sums())
        self.alphas_ = self._grid(whole.problem)
        pairs = ((arrays.task(train), test) for train, test in arrays.splits(splits))
        squares, weights = held_out_squares(pairs, self.alphas_, 1)
        self.mse_path_ = squares / weights
        self.alpha_ = self.alphas_[self.mse_path_.mean(axis=1).argmin()]
        estimates = whole.estimates(solved(whole, self.alpha_, 1))
        self.coef_, self.intercept_ = arrays.attributes([estimates], y)
        self.n_iter_ = 1
        return self

    def _grid(self, problem: PenalizedProblem) -> Floats:
        if not isinstance(self.alphas, Integral):
            return np.sort(alphas_of("alphas", self.alphas))[::-1]
        count, share = int(alphas_of("alphas", self.alphas, False)[0]), self.eps
        most = problem.outward(problem.target).max(initial=0)
        if most <= (resolution := np.finfo(np.float64).resolution):
            return np.full(count, resolution)
        return np.sort(np.geomspace(most, most * alphas_of("eps", share, False)[0], count))[::-1]
