"""The penalized estimators, beside scikit-learn's own run to convergence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.utils.estimator_checks import check_estimator

from plainfit import sklearn as ours

TIGHT = {"tol": 1e-14, "max_iter": 10**6}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")


def made(rows, width, targets=()):
    rng = np.random.default_rng(rows)
    X = rng.normal(1, 1, (rows, width)) * rng.uniform(0.3, 30, width)
    y = X[:, :3] @ rng.normal(size=(3, *targets)) + 5 * rng.normal(4, 1, (rows, *targets))
    return X, y, rng.uniform(0.5, 3, rows)


def assert_same(name, X, y, weights, attributes=(), rtol=1e-7, **options):
    mine, theirs = (
        getattr(home, name)(**options).fit(X, y, weights) for home in (ours, linear_model)
    )
    for each in ("coef_", "intercept_", *attributes):
        assert np.shape(getattr(mine, each)) == np.shape(getattr(theirs, each)), each
        assert_allclose(getattr(mine, each), getattr(theirs, each), rtol, 1e-9, err_msg=each)


@pytest.mark.parametrize("name", ["Lasso", "LassoCV", "Ridge", "RidgeCV"])
def test_it_passes_check_estimator_with_scikit_learns_parameters(name):
    check_estimator(getattr(ours, name)())
    assert getattr(ours, name)().get_params() == getattr(linear_model, name)().get_params()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(80, 12), (20, 30)])
class TestAnswers:
    @pytest.mark.parametrize("targets", [(), (1,), (3,)])
    def test_at_one_alpha(self, shape, fit_intercept, weighted, targets):
        X, y, weights = made(*shape, targets)
        data, options = (X, y, weights if weighted else None), {"fit_intercept": fit_intercept}
        assert_same("Ridge", *data, alpha=np.arange(np.prod(targets)) + 30.0, **options)
        for positive in (False, True):
            assert_same("Lasso", *data, alpha=2.0, positive=positive, **options, **TIGHT)

    @pytest.mark.parametrize(
        "cv", [None, ShuffleSplit(2, test_size=5, random_state=0), TimeSeriesSplit(2)]
    )
    def test_lasso_in_folds(self, shape, fit_intercept, weighted, cv):
        X, y, weights = made(*shape)
        options = {"fit_intercept": fit_intercept, "cv": cv, "alphas": 8, "eps": 0.01, **TIGHT}
        attributes = ("alpha_", "alphas_", "mse_path_")
        assert_same("LassoCV", X, y, weights if weighted else None, attributes, **options)

    @pytest.mark.parametrize(
        ("targets", "options"),
        [
            ((), {"store_cv_results": True}),
            ((), {"store_cv_results": True, "scoring": "r2"}),
            ((2,), {"store_cv_results": True}),
            ((2,), {"alpha_per_target": True}),
            ((2,), {"alpha_per_target": True, "scoring": "neg_mean_absolute_error"}),
            ((), {"cv": KFold(3)}),
        ],
    )
    def test_ridge_chooses(self, shape, fit_intercept, weighted, targets, options):
        X, y, weights = made(*shape, targets)
        attributes = ["alpha_", "best_score_"] + ["cv_results_"] * ("store_cv_results" in options)
        options = options | {"fit_intercept": fit_intercept, "alphas": [0.1, 100.0, 1e4]}
        assert_same("RidgeCV", X, y, weights if weighted else None, attributes, 1e-6, **options)


def test_positive_ridge_and_no_penalty():
    X, y, _ = made(80, 12)
    stacked = np.vstack([X, 3 * np.eye(12)]), np.r_[y, np.zeros(12)]
    expected = linear_model.LinearRegression(positive=True, fit_intercept=False).fit(*stacked)
    found = ours.Ridge(9, positive=True, fit_intercept=False).fit(X, y)
    assert_allclose(found.coef_, expected.coef_, atol=1e-10)
    for free in (ours.Ridge(0), ours.Lasso(0)):
        assert_allclose(free.fit(X, y).coef_, ours.LinearRegression().fit(X, y).coef_)


@pytest.mark.parametrize("name", ["Lasso", "LassoCV", "Ridge", "RidgeCV"])
def test_sparse_input_and_far_origins_give_the_same_slopes(name):
    X, y, _ = made(80, 12)
    X = X.round() * (X > 3)
    expected = getattr(ours, name)().fit(X, y).coef_
    for other in (sparse.csc_array(X), X + 1e12, X.astype(np.float32)):
        assert_allclose(getattr(ours, name)().fit(other, y).coef_, expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["Ridge", "RidgeCV", "Lasso"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_matrix_that_stays_sparse_gives_the_dense_answer(name, fit_intercept):
    X, y, weights = made(300, 60, (2,))
    X[:, 1:] *= np.random.default_rng(0).random((300, 59)) < 0.015
    X[:, 0] += 1e3
    estimator = getattr(ours, name)(fit_intercept=fit_intercept)
    expected = estimator.fit(X, y, weights).coef_
    assert_allclose(estimator.fit(sparse.csr_matrix(X), y, weights).coef_, expected, 1e-7, 1e-10)


def test_leaving_one_out_holds_for_columns_of_very_different_sizes():
    X, y, _ = made(30, 4)
    X *= [1e9, 1, 1e-1, 1]
    found = ours.RidgeCV([1.0], store_cv_results=True).fit(X, y).cv_results_[0, 0]
    assert found == pytest.approx((ours.Ridge().fit(X[1:], y[1:]).predict(X[:1])[0] - y[0]) ** 2)


def by_svd(X, y, alpha):
    left, sizes, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    real = sizes > 1e-13 * sizes[0]
    return (left[:, real].T @ (y - y.mean()) * sizes[real] / (sizes[real] ** 2 + alpha)) @ right[
        real
    ]


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("kind", ["amounts", "shared factor", "wild row", "repeated columns"])
def test_ridge_keeps_its_digits_where_the_penalty_is_slight(kind, alpha):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 400))
    y = X[:, :20].sum(axis=1) + rng.normal(size=50)
    X = {
        "amounts": np.exp(14 + X),
        "shared factor": X + 1e5 * rng.normal(size=(50, 1)),
        "wild row": np.vstack([1e5 * rng.uniform(1, 2, 400), X[1:]]),
        "repeated columns": 1e7 * X[:, [0, 1, 2, 0]],
    }[kind]
    expected = by_svd(X, y, alpha)
    assert_allclose(ours.Ridge(alpha).fit(X, y).coef_, expected, 0, 1e-9 * abs(expected).max())


def test_wide_ridge_in_large_units_fits_with_positive_coefficients_too():
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(14, 1, (50, 400)), rng.normal(size=50)
    assert ours.Ridge(positive=True).fit(X, y).score(X, y) == pytest.approx(1, abs=1e-9)
