"""Frames, sparse vectors and awkward names in place of plain arrays."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy.sparse import coo_array

from plainfit import PlainfitError, fit_arrays
from plainfit.sklearn import LinearRegression

X = np.arange(1.0, 9)
Y = np.array([3.0, 5, 4, 8, 9, 12, 11, 15])
Z = np.array([2.0, 7, 1, 8, 2, 8, 1, 9])
SLOPE = 1.6547619048


def test_a_frames_categories_stay_categories_in_their_declared_order():
    frame = pd.DataFrame({"k": pd.Categorical([1, 1, 2, 2, 3, 3, 1, 2], [3, 1, 2])})
    means = {"Intercept": 10.5, "k[1]": 19 / 3 - 10.5, "k[2]": 9 - 10.5}
    assert dict(fit_arrays(frame, Y).coef) == approx(means)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_float32_beside_float64_keeps_its_own_tolerance(frame):
    a, b = (X / 7).astype(np.float32), (Z / 7).astype(np.float32)
    coef = fit_arrays(frame({"a": a, "b": b, "total": a + b, "c": X**2}), Y).coef
    assert [name for name, value in coef.items() if np.isnan(value)] == ["total"]


def test_a_sparse_vector_is_one_column():
    assert fit_arrays(coo_array(X), Y).coef["x1"] == approx(SLOPE)


@pytest.mark.parametrize("names", [["a", "b", "a + b"], ["a", "b", "y ~ a"], ["", "b", "c"]])
def test_no_feature_name_is_refused(names):
    columns = np.c_[X, Z, X * Z]
    expected = np.linalg.lstsq(np.c_[np.ones(8), columns], Y)[0][1:]
    assert LinearRegression().fit(pd.DataFrame(columns, columns=names), Y).coef_ == approx(expected)


@pytest.mark.parametrize("names", [3, "ab", {"a", "b"}, ["a", 2]])
def test_names_are_a_list_of_text(names):
    with pytest.raises(PlainfitError, match="names must be a list"):
        fit_arrays(np.c_[X, Z], Y, names=names)


@pytest.mark.parametrize("argument", ["y", "weights", "cluster"])
def test_series_whose_indexes_differ_are_refused(argument):
    x = pd.Series([1.0, 2, 4, 8, 9, 11])
    given = {"y": 2 * x, argument: (2 * x)[::-1]}
    for X in (x, x.to_frame()):
        with pytest.raises(PlainfitError, match=f"indexes of .* and '{argument}' differ"):
            fit_arrays(X, **given)


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        pl.DataFrame,
        pa.table,
        lambda columns: np.column_stack(list(columns.values())),
    ],
)
def test_true_or_false_columns_have_one_coefficient_each_with_no_intercept(make):
    X = make({"x1": [True, True, False, False, False], "x2": [False, False, True, True, False]})
    model = fit_arrays(X, [1, 3, 10, 20, 7], intercept=False)
    assert model.coef == pytest.approx({"x1": 2, "x2": 15})
    assert model.predict({"x1": False, "x2": True})["prediction"][0] == pytest.approx(15)


@pytest.mark.parametrize("make", [pl.Series, pa.array, lambda ids: pd.Series(ids, dtype="Int64")])
def test_long_ids_with_a_gap_stay_apart_as_clusters(make):
    ids = [1234567890123456780 + at % 6 for at in range(30)] + [None]
    x, y = np.random.default_rng(0).normal(size=(2, 31))
    model = fit_arrays(x, y, cluster=make(ids), std_errors="HC1")
    small = fit_arrays(x[:30], y[:30], cluster=np.arange(30) % 6, std_errors="HC1")
    assert model.covariance() == pytest.approx(small.covariance())
