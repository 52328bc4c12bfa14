"""What must not change a fit, and the fast kernels against plain dense algebra."""

import multiprocessing
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import threadpoolctl

import plainfit
from plainfit import PlainfitError
from plainfit.data import base

FORMULAS = [
    "y ~ 1",
    "y ~ a + b + c",
    "y ~ 0 + a + b",
    "y ~ a * g + h",
    "y ~ g * h + a:b",
    "y ~ 0 + a:g + h",
    "y ~ g / a + b^2",
    "y ~ a + a^2 + a^3 + g:h",
    "y ~ a * b * g + offset(c)",
    "y ~ a:g:h + b:h",
    "y ~ (a + b + c + flag)^3",
]


def table(seed, rows=600, gaps=True):
    rng = np.random.default_rng(seed)
    data = {name: rng.normal(rng.uniform(-3, 3), 1, rows) for name in "abcy"}
    data["flag"] = rng.random(rows) < 0.4
    # Sorted, so that the blocks hold different levels.
    data["g"] = np.sort(rng.choice(["k", "l", "m", "n"], rows))[::-1]
    data["h"] = rng.choice(["u", "v", "w"], rows)
    data["w"] = rng.choice([0, 0.5, 1, 3.7], rows)
    if gaps:
        data["y"][rng.random(rows) < 0.05] = np.nan
    return pl.DataFrame(data, nan_to_null=True)


def column_for(term, frame):
    values = np.ones(len(frame))
    for part in term.split(":") if term != "Intercept" else []:
        if level := re.fullmatch(r"(\w+)\[(\w+)]", part):
            values = values * (frame[level[1]] == level[2]).to_numpy()
        elif power := re.fullmatch(r"I\((\w+)\^(\d)\)", part):
            values = values * frame[power[1]].to_numpy() ** int(power[2])
        else:
            values = values * frame[part].to_numpy()
    return values


def dense_fit(terms, formula, frame, weights):
    """Dummies written out; a column is dropped when it does not raise the rank."""
    frame = frame.drop_nulls().filter(pl.col("w") > 0 if weights else True)
    root = np.sqrt(frame["w"].to_numpy()) if weights else np.ones(len(frame))
    x = np.array([column_for(term, frame) * root for term in terms]).T
    y = (frame["y"] - (frame["c"] if "offset" in formula else 0)).to_numpy() * root
    factor = np.linalg.qr(x, mode="r")
    ranks = [np.linalg.matrix_rank(factor[:, : j + 1], rtol=1e-10) for j in range(len(terms))]
    kept = np.diff([0, *ranks]) > 0
    inverse = np.linalg.pinv(x[:, kept])
    variance = np.sum((y - x[:, kept] @ (inverse @ y)) ** 2) / (len(y) - kept.sum())
    estimates, covariance = np.full(len(terms), np.nan), np.full((len(terms),) * 2, np.nan)
    estimates[kept], covariance[np.ix_(kept, kept)] = inverse @ y, variance * inverse @ inverse.T
    return estimates, covariance


def assert_same_fit(model, other, rtol=1e-11):
    assert list(model.coef) == list(other.coef)
    for column in ("estimate", "std_error"):
        found, expected = (each.coefficients()[column].to_numpy() for each in (model, other))
        np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-13)
    assert model.stats.r2 == pytest.approx(other.stats.r2, rel=rtol)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("rows", [300, 36_000])
def test_kernels_equal_dense_algebra(formula, weights, rows):
    frame = table(1, rows)
    model = plainfit.fit(formula, frame, weights=weights)
    estimates, covariance = dense_fit(list(model.coef), formula, frame, weights)
    np.testing.assert_allclose(list(model.coef.values()), estimates, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(model.covariance(), covariance, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("columns", [1, 2, 6, 7, 30, 70])
@pytest.mark.parametrize("layout", ["C", "F", "strided", "float32", "weighted"])
def test_every_array_layout_equals_dense_algebra(columns, layout):
    rng = np.random.default_rng(columns)
    rows = 140_001 if columns < 7 else 17_001
    x = rng.normal(5, 2, (rows, columns)).astype(np.float32 if layout == "float32" else float)
    y = x @ rng.normal(size=columns) + rng.normal(size=rows)
    given = np.repeat(x, 2, axis=1)[:, ::2] if layout == "strided" else x
    given = np.asfortranarray(x) if layout == "F" else given
    weights = rng.uniform(0.5, 2, rows) if layout == "weighted" else None
    model = plainfit.fit_arrays(given, y, weights=weights)
    root = np.ones(rows) if weights is None else np.sqrt(weights)
    expected = np.linalg.lstsq(np.column_stack([root, x * root[:, None]]), y * root)[0]
    np.testing.assert_allclose(list(model.coef.values()), expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("formula", [*FORMULAS, "y ~ poly(a, 3) + scale(b) * center(c)"])
def test_block_size_threads_and_row_order_change_nothing(formula, monkeypatch):
    frame = table(2)
    options = {"weights": "w", "where": "a > -4"}
    whole = plainfit.fit(formula, frame, **options)
    for rows, threads in ((23, 1), (101, 3)):
        monkeypatch.setattr(base, "block_rows", lambda columns, rows=rows: rows)
        monkeypatch.setenv("PLAINFIT_THREADS", str(threads))
        shuffled = frame[np.random.default_rng(rows).permutation(len(frame))]
        for each in (frame, shuffled):
            model = plainfit.fit(formula, each, **options)
            assert_same_fit(model, whole)
            assert model.notes == whole.notes


@pytest.mark.parametrize("unit", [1e-100, 1e-9, 3e7, 1e100])
def test_units_change_only_the_scale(unit):
    frame = table(3)
    plain = plainfit.fit("y ~ a * g + b", frame).coefficients()
    rescaled = plainfit.fit("y ~ a * g + b", frame.with_columns(pl.col("a", "y") * unit))
    np.testing.assert_allclose(rescaled.coefficients()["t"], plain["t"], rtol=1e-11)


@pytest.mark.parametrize("offset", [2015, 2**31, 2**40])
def test_offsets_leave_the_highest_terms(offset):
    frame = table(4).with_columns(a=(pl.col("a") * 64).round())
    formula = "y ~ a * g + a^2 + a^3"
    near = plainfit.fit(formula, frame)
    far = plainfit.fit(formula, frame.with_columns(pl.col("a") + offset))
    for term in ("I(a^3)", "a:g[l]"):
        assert far.coef[term] == pytest.approx(near.coef[term], rel=1e-11)
    assert far.stats.sse == pytest.approx(near.stats.sse, rel=1e-12)


def test_the_same_call_gives_the_same_bits(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 3_000)
    frame = table(5, 40_000)
    tables = [plainfit.fit("y ~ a * g + b + c", frame).coefficients() for _ in range(5)]
    assert all(each.equals(tables[0]) for each in tables)


def test_every_kind_of_table_gives_the_same_fit(tmp_path):
    frame = table(6)
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    columns = frame.to_dict(as_series=False)
    expected = plainfit.fit("y ~ a * g + flag", frame)
    for data in (frame.lazy(), columns, pd.DataFrame(columns), *tmp_path.iterdir()):
        assert_same_fit(plainfit.fit("y ~ a * g + flag", data), expected)


def _large_fit(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300_000, 3))
    y = x @ [1, 2, seed] + rng.normal(size=len(x))
    return list(plainfit.fit_arrays(x, y).coef.values())


def test_fits_from_several_threads_are_right_and_restore_blas():
    alone = [_large_fit(seed) for seed in range(6)]
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = threadpoolctl.threadpool_info()
        assert list(pool.map(_large_fit, range(6))) == alone
        assert threadpoolctl.threadpool_info() == before


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_array_fits_work_after_a_fork():
    alone = [_large_fit(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(_large_fit, range(2)).get(timeout=60) == alone


def test_a_refusal_that_is_kept_leaves_blas_as_it_was(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 3_000)
    k = np.arange(30_000)
    with threadpoolctl.threadpool_limits(2):
        before = threadpoolctl.threadpool_info()
        with pytest.raises(PlainfitError) as kept:
            plainfit.fit("y ~ C(k)", {"k": k, "y": np.sin(k)})
        assert "limit is 5,000" in str(kept.value)
        assert threadpoolctl.threadpool_info() == before
