"""The scikit-learn estimator, against scikit-learn's own checks and answers."""

import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from rational import correct_digits, least_squares
from scipy.sparse import csr_array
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


def undetermined(kind):
    """Rows to fit, and new rows that break the repetition."""
    rng = np.random.default_rng(1)
    if kind == "wide":
        return rng.normal(3, 1, (40, 100)), rng.normal(size=(9, 100))
    if kind == "one-hot":
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        return encoder.fit_transform(rng.integers(5, size=(40, 2))), encoder.transform([[7, 1]])
    x = rng.normal(3, 1, (40, 3))
    extras = [x[:, 0], 3 * x[:, 1] - x[:, 2] + 2, np.full(40, 2.5), np.zeros(40)]
    return np.column_stack([*extras, x]), rng.normal(size=(9, 7))


@pytest.mark.parametrize("kind", ["wide", "one-hot", "repeats"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("route", ["dense", "sparse", "batches"])
def test_of_many_best_fits_it_takes_scikit_learns(kind, fit_intercept, route):
    (x, new), (_, y, w) = undetermined(kind), arrays(40)
    y = np.column_stack([y, y**2])
    ours = LinearRegression(fit_intercept=fit_intercept)
    for rows in np.array_split(np.arange(40), 7 if route == "batches" else 1):
        ours.partial_fit(csr_array(x[rows]) if route == "sparse" else x[rows], y[rows], w[rows])
    theirs = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(x, y, w)
    assert ours.rank_ == theirs.rank_
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    np.testing.assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-8)


def test_rows_pair_by_position_unless_their_labels_are_in_another_order():
    x = pd.DataFrame({"x": [1.0, 2, 4, 8]})
    y = 2 * x["x"]
    fitted = LinearRegression().fit(x, y.set_axis([7, 3, 9, 5]))
    assert fitted.coef_ == pytest.approx([2])
    for method in (fitted.fit, fitted.partial_fit, fitted.score):
        for arguments in ((y[::-1],), (y, y[::-1])):
            with pytest.raises(plainfit.PlainfitError, match="indexes of 'X' and"):
                method(x, *arguments)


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
    assert estimator.coef_[3] == pytest.approx(2 * estimator.coef_[0], rel=1e-9)
    assert estimator.model_.stats.n == len(x)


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
