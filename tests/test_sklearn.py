"""The scikit-learn estimator, against scikit-learn's own checks and answers."""

import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from rational import correct_digits, least_squares
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import plainfit
from plainfit.sklearn import LinearRegression


def arrays(rows=200, offset=5.0):
    rng = np.random.default_rng(0)
    x = rng.normal(offset, 1, (rows, 3))
    return x, x @ [1, -2, 0.5] + rng.normal(size=rows), rng.uniform(0.1, 2, rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_it_passes_scikit_learns_checks(fit_intercept):
    results = check_estimator(LinearRegression(fit_intercept=fit_intercept))
    assert {result["status"] for result in results} <= {"passed", "skipped"}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("targets", [None, 2])
def test_it_equals_scikit_learn(fit_intercept, targets):
    x, y, w = arrays()
    y = np.column_stack([y, y**2]) if targets else y
    ours = LinearRegression(fit_intercept=fit_intercept).fit(x, y, sample_weight=w)
    theirs = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(x, y, sample_weight=w)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-11)
    np.testing.assert_allclose(ours.predict(x + 1), theirs.predict(x + 1), rtol=1e-10)


def test_a_redundant_column_gets_zero_and_the_same_predictions():
    x, y, _ = arrays()
    x = np.column_stack([x, x[:, 0] + x[:, 1]])
    ours = LinearRegression().fit(x, y)
    assert (ours.coef_[3], ours.rank_) == (0, 3)
    theirs = linear_model.LinearRegression().fit(x, y)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-11)


@pytest.mark.parametrize("batch", [1, 7, 120])
@pytest.mark.parametrize(("fit_intercept", "offset"), [(True, 1.7e9), (True, 0), (False, 50)])
def test_batches_merge_into_the_exact_fit(batch, fit_intercept, offset):
    x, y, w = arrays(offset=offset)
    with_repeat = np.column_stack([x, 2 * x[:, 0]])
    estimator = LinearRegression(fit_intercept=fit_intercept)
    for start in range(0, len(x), batch):
        rows = slice(start, start + batch)
        estimator.partial_fit(with_repeat[rows], y[rows], sample_weight=w[rows])
    exact = least_squares([np.ones(len(x))] * fit_intercept + list(x.T), y, w)
    digits = correct_digits(estimator.model_, *exact[:2])
    assert digits >= max(11, estimator.model_.stats.digits)
    assert (estimator.coef_[3], estimator.model_.stats.n) == (0, len(x))


def test_feature_names_become_terms():
    x, y, _ = arrays()
    frame = pd.DataFrame(x, columns=["floor area", "y", "rooms"])
    model = LinearRegression().fit(frame, y).model_
    assert list(model.coef) == ["Intercept", "floor area", "y", "rooms"]


def test_pipelines_and_grid_search():
    x, y, _ = arrays()
    pipeline = make_pipeline(PolynomialFeatures(), LinearRegression())
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2]}).fit(x, y + x[:, 0] ** 2)
    assert search.best_params_ == {"polynomialfeatures__degree": 2}


def test_sparse_dummies_give_the_group_means():
    _, y, _ = arrays(30_000)
    g = (np.arange(len(y)) % 300)[:, None]
    fitted = make_pipeline(OneHotEncoder(), LinearRegression()).fit(g, y).predict(g[:300])
    np.testing.assert_allclose(fitted, y.reshape(-1, 300).mean(axis=0), rtol=1e-10)


def test_it_keeps_no_rows_and_gives_textbook_ranges():
    x, y, _ = arrays()
    new = {"x1": 5, "x2": 4, "x3": 6}
    textbook = plainfit.fit_arrays(x, y).predict(new, interval="prediction").row(0)[:3]
    estimator, watch = LinearRegression().fit(x, y), weakref.ref(x)
    del x
    gc.collect()
    assert watch() is None
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        *values, note = each.model_.predict(new).row(0)
        assert values == pytest.approx(textbook, rel=1e-12)
        assert "textbook" in note
