"""Inputs that trip other regression tools. The values are R 4.5's, or follow from them."""

import datetime
import math
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError

X = np.arange(1, 9)
Y = np.array([3, 5, 4, 8, 9, 12, 11, 15])
Z = np.array([2, 7, 1, 8, 2, 8, 1, 9])
G = list("aabbccab")

INTERCEPT, SLOPE, STD_ERROR = 0.9285714286, 1.6547619048, 0.1876023278


def fit(formula, weights=None, **columns):
    return plainfit.fit(formula, {"x": X, "y": Y, "z": Z, "g": G} | columns, weights=weights)


def close(expected):
    return approx(expected, rel=1e-9, abs=0)


def estimates(model):
    return list(model.coef.values())


def noted(model, *words):
    """Whether one note holds all these words."""
    return any(all(re.search(rf"\b{word}", note) for word in words) for note in model.notes)


def test_the_plain_fit():
    model = fit("y ~ x")
    assert dict(model.coef) == close({"Intercept": INTERCEPT, "x": SLOPE})
    assert model.coefficients()["std_error"][1] == close(STD_ERROR)
    assert model.stats.r2 == close(0.9284032483)
    assert model.notes == ()


def test_a_repeated_column_is_named():
    model = fit("y ~ x + w", w=2 * X)
    assert model.coef["x"] == close(SLOPE)
    assert math.isnan(model.coef["w"])
    assert model.coefficients().row(2) == ("w", *[None] * 6)
    assert noted(model, r"w\b", "repeats", r"x\b")


@pytest.mark.parametrize("constant", [0, 7, 0.1])
def test_a_constant_column_is_named(constant):
    model = fit("y ~ x + w", w=[constant] * 8)
    assert model.coef["x"] == close(SLOPE)
    assert math.isnan(model.coef["w"])
    assert noted(model, r"w\b", "never varies")


def test_a_timestamp_keeps_its_slope():
    assert fit("y ~ t", t=1_700_000_000 + X).coef["t"] == close(SLOPE)


def test_a_difference_of_timestamps_is_redundant():
    start = 1.7e9 + 1000.123 * X
    end = start + 60.456 * Z
    model = fit("y ~ start + end + duration", start=start, end=end, duration=end - start)
    assert [math.isnan(value) for value in estimates(model)] == [False, False, False, True]
    assert noted(model, "duration", "start", "end")


def test_tiny_units_keep_the_p_value():
    assert fit("y ~ s", s=X * 1e-9).coefficients()["p_value"][1] == approx(0.00011790972, rel=1e-7)


def test_a_huge_column_does_not_hide_a_small_one():
    assert estimates(fit("y ~ I(x * 1000000) + I(z > 5)"))[2] == close(1.675)


@pytest.mark.parametrize("terms", ["year + I(year^2) + I(year^3)", "poly(year, 3, raw=True)"])
def test_a_cubic_in_the_year_keeps_every_term(terms):
    model = fit(f"y ~ {terms}", year=2015 + X)
    assert np.isfinite(estimates(model)).tolist() == [True] * 4
    assert model.stats.sse == close(8.292207792)


def test_integers_neither_overflow_nor_xor():
    assert fit("y ~ I(k^2)", k=(10_000 * X).astype(np.int32)).stats.r2 == close(0.9103562313)


@pytest.mark.parametrize("square", ["x^2", "x**2"])
def test_a_bare_square_is_a_square(square):
    assert estimates(fit(f"y ~ x + {square}")) == close(
        [1.73214285714, 1.17261904762, 0.05357142857]
    )


def test_r2_without_an_intercept_is_against_zero():
    model = fit("I(y + 100) ~ 0 + x")
    assert model.stats.r2 == close(0.8215787872)
    assert "measured against zero" in str(model)


@pytest.mark.parametrize(
    ("formula", "y", "expected"),
    [
        ("y ~ x", [5] * 8, [5, 0]),
        ("y ~ x", [0.1] * 8, [0.1, 0]),
        ("y ~ x + z", 2 * X + 1, [1, 2, 0]),
        ("y ~ x + z", 0.2 * X + 0.1, [0.1, 0.2, 0]),
    ],
)
def test_an_exact_fit_says_so_and_tests_no_rounding_noise(formula, y, expected):
    model = fit(formula, y=y)
    assert estimates(model) == approx(expected, abs=1e-13)
    assert noted(model, "exact")
    assert model.coefficients().select("t", "p_value").rows() == [(None, None)] * len(expected)
    assert math.isnan(model.stats.f) and math.isnan(model.stats.p_value)
    assert math.isnan(model.stats.r2) if np.ptp(y) == 0 else model.stats.r2 == close(1)
    assert not re.search(r"\b(nan|inf)\b", str(model))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"y": Y, "g": pd.Categorical(G, ["unused", "a", "b", "c"])}),
        pl.DataFrame({"y": Y, "g": pl.Series(G, dtype=pl.Enum(["unused", "a", "b", "c"]))}),
    ],
    ids=["pandas", "polars"],
)
def test_an_unused_level_is_never_the_baseline(table):
    expected = {"Intercept": 6.333333333, "g[b]": 2.666666667, "g[c]": 4.166666667}
    assert dict(plainfit.fit("y ~ g", table).coef) == close(expected)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "Float64", "double[pyarrow]"])
def test_any_float_type_gives_the_float64_result(dtype):
    table = pd.DataFrame({"x": X / 7, "y": Y / 3}).astype(dtype)
    x, y = (table[name].to_numpy(dtype=np.float64) for name in "xy")
    assert estimates(plainfit.fit("y ~ x", table)) == approx(np.polyfit(x, y, 1)[::-1], rel=1e-12)


@pytest.mark.parametrize("dtype", ["Int64", "UInt8", "Float64", "int32[pyarrow]"])
def test_nullable_columns_leave_out_their_missing_rows(dtype):
    table = pd.DataFrame({"x": [*X, None], "y": [*Y, 99]}, dtype=dtype)
    model = plainfit.fit("y ~ x", table)
    assert estimates(model) == close([INTERCEPT, SLOPE])
    assert noted(model, "1 row")


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pa.table,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).astype({"high": "boolean"}),
        lambda columns: pd.DataFrame(columns).astype({"high": "bool[pyarrow]"}),
    ],
)
def test_booleans_count_as_zero_and_one(make):
    table = make({"y": Y, "high": Z > 5})
    assert estimates(plainfit.fit("y ~ high", table)) == close([6.75, 3.25])
    assert estimates(plainfit.fit("high ~ y", table)) == close(np.polyfit(Y, Z > 5, 1)[::-1])


@pytest.mark.parametrize("name", ["floor area", "x-z"])
def test_an_odd_name_takes_back_ticks(name):
    assert estimates(fit(f"y ~ `{name}`", **{name: X})) == close([INTERCEPT, SLOPE])
    with pytest.raises(PlainfitError, match=f"`{name}`"):
        fit(f"y ~ {name}", **{name: X})


@pytest.mark.parametrize(
    "make", [dict, pl.DataFrame, pa.table, lambda c: pd.DataFrame(c).astype({"day": "M8[ns]"})]
)
def test_a_date_counts_in_days(make):
    days = [datetime.date(2024, 2, 25) + datetime.timedelta(days=int(x)) for x in X]
    model = plainfit.fit("y ~ day", make({"y": Y, "day": days}))
    assert list(model.coef) == ["Intercept", "day"]
    assert model.coef["day"] == close(SLOPE)


def test_a_log_outside_its_domain_counts_the_rows_and_names_the_first():
    with pytest.raises(PlainfitError) as refusal:
        fit("y ~ log(z - 2)")
    for words in (r"\b4 rows", r"\brow 1\b", "where"):
        assert refusal.match(words)


def test_rows_of_zero_weight_do_not_count():
    model = fit("y ~ x", weights="w", w=[1, 1, 1, 1, 1, 0, 0, 0])
    assert (model.stats.n, model.stats.df_residual) == (5, 3)
    assert model.coefficients().row(1)[1:3] == close((1.5, 0.3785938897))


@pytest.mark.parametrize(
    ("rows", "expected"), [(2, [1, 2, math.nan]), (3, [20 / 11, 7 / 11, 3 / 11])]
)
def test_no_more_rows_than_terms(rows, expected):
    model = plainfit.fit("y ~ x + z", {"x": X[:rows], "y": Y[:rows], "z": Z[:rows]})
    assert estimates(model) == approx(expected, rel=1e-12, nan_ok=True)
    assert model.coefficients()["std_error"].to_list() == [None] * 3
    assert noted(model, "rows")
