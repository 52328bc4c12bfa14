"""rows(), the sample for plots, and what all later passes share: blocks, and changed data."""

import os
import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rational import exactly

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.data.formats import files
from plainfit.present.plots.sample import SAMPLE_ROWS, plot_sample

X = np.arange(1.0, 9)
Y = np.array([3.0, 5, 4, 8, 9, 12, 11, 15])


def exact_leverage(x, degree):
    """By Gram-Schmidt on fractions."""
    x, basis = exactly(x), []
    for power in range(degree + 1):
        column = x**power
        for earlier in basis:
            column = column - earlier * ((column @ earlier) / (earlier @ earlier))
        basis.append(column)
    return sum(column * column / (column @ column) for column in basis).astype(float)


def test_leverage_on_filip(nist_folder):
    data = pl.read_csv(nist_folder / "Filip.csv")
    found = plainfit.fit("y ~ poly(x, 10, raw=True)", data).rows()["leverage"]
    np.testing.assert_allclose(found, exact_leverage(data["x"], 10), rtol=1e-9)


@pytest.mark.parametrize(
    ("start", "formula", "degree"), [(1_700_000_000, "y ~ t", 1), (2015, "y ~ t + t^2 + t^3", 3)]
)
def test_leverage_far_from_zero(start, formula, degree):
    found = plainfit.fit(formula, {"y": Y, "t": start + X}).rows()["leverage"]
    np.testing.assert_allclose(found, exact_leverage(start + X, degree), rtol=1e-9)


def test_closed_forms_equal_refitting_without_the_row():
    w = np.array([1, 2, 1, 3, 1, 0.5, 2, 1])
    table = plainfit.fit("y ~ x", {"y": Y, "x": X, "w": w}, weights="w").rows()
    design, root = np.column_stack([np.ones(8), X]), np.sqrt(w)

    def refit(keep):
        beta, (sse,), *_ = np.linalg.lstsq((design * root[:, None])[keep], (Y * root)[keep])
        return design @ beta, sse

    whole, sse = refit(X > 0)
    for row, found in enumerate(table.rows(named=True)):
        fitted, rest = refit(np.arange(8) != row)
        missed = Y[row] - fitted[row]
        assert found["loo_residual"] == pytest.approx(missed)
        assert found["cooks_d"] == pytest.approx(w @ (whole - fitted) ** 2 / (2 * sse / 6))
        assert found["studentized"] == pytest.approx(
            np.sign(missed) * (5 * (sse / rest - 1)) ** 0.5
        )


def test_rows_left_out_are_null_in_place():
    data = {"y": Y, "x": np.where(X == 2, np.nan, X), "w": X != 5}
    table = plainfit.fit("y ~ x", data, where="y < 15", weights="w").rows()
    for column in table:
        assert column.is_null().arg_true().to_list() == [1, 4, 7]
    np.testing.assert_allclose(
        (table["fitted"] + table["residual"]).drop_nulls(), Y[[0, 2, 3, 5, 6]]
    )


def test_what_does_not_exist_is_null():
    alone = plainfit.fit("y ~ x + u", {"y": Y, "x": X, "u": X == 8}).rows()
    assert alone.row(7) == (pytest.approx(15), 0, 1, None, None, None)
    exact = plainfit.fit("y ~ x", {"y": 0.1 * X + 0.3, "x": X}).rows()
    assert exact["residual"].to_list() == exact["loo_residual"].to_list() == [0] * 8
    assert exact["studentized"].null_count() == exact["cooks_d"].null_count() == 8
    three = plainfit.fit("y ~ x", {"y": Y[:3], "x": X[:3]}).rows()
    assert three["studentized"].null_count() == 3
    nothing = plainfit.fit("y ~ 0 + offset(x)", {"y": Y, "x": X}).rows()
    assert nothing["fitted"].to_list() == X.tolist()
    assert nothing["cooks_d"].null_count() == 8


def messy(rows):
    draws = np.random.default_rng(5)
    x, g = draws.standard_normal(rows), draws.integers(40, size=rows)
    y = x + 0.2 * x**2 + draws.standard_t(4, rows) + np.sin(g) + np.sin(np.arange(rows) / 9)
    y[rows // 2] += 90
    x[draws.random(rows) < 0.1] = np.nan
    x[700:1_500] = np.nan  # Whole blocks with no usable row.
    columns = {"y": y, "x": x, "g": [f"g{k}" for k in g], "w": draws.uniform(0.5, 2, rows)}
    return pl.DataFrame(columns | {"site": np.arange(rows) // 30})


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + g", "y ~ x * g"])
def test_block_size_changes_nothing(formula, monkeypatch):
    def results():
        model = plainfit.fit(formula, messy(5_000), weights="w")
        checks = pl.concat([model.check().table(), model.check("site").table()])
        return model.rows(), checks, plot_sample(model._fit)

    rows, checks, sample = results()
    monkeypatch.setattr(base, "block_rows", lambda columns: 311)
    cut_rows, cut_checks, cut_sample = results()
    np.testing.assert_allclose(cut_rows.to_numpy(), rows.to_numpy(), rtol=1e-7)
    assert_frame_equal(cut_checks, checks, rel_tol=1e-7, abs_tol=0)
    assert cut_sample.row_numbers.tolist() == sample.row_numbers.tolist()


def test_the_sample_holds_its_rows_own_values_and_the_influential_ones():
    data = messy(30_000)
    model = plainfit.fit("y ~ x + g", data, weights="w")
    sample, table = plot_sample(model._fit), model.rows()
    at = sample.row_numbers - 1
    assert not sample.complete and (np.diff(at) > 0).all()
    assert np.count_nonzero(~sample.added) == SAMPLE_ROWS
    assert set(table["cooks_d"].fill_null(0).arg_sort(descending=True)[:20]) <= set(at)
    for name in ("fitted", "residual", "leverage", "studentized", "cooks_d"):
        np.testing.assert_allclose(getattr(sample, name), table[name][at], rtol=1e-9)
    levels = sample.block.columns["g"]
    assert [levels.labels[code] for code in levels.codes] == data["g"][at].to_list()
    assert sample.weights.tolist() == data["w"][at].to_list()


def test_copies_of_a_row_do_not_distort_the_sample():
    x = np.arange(50_000) % 4
    sample = plot_sample(plainfit.fit("y ~ x", {"x": x, "y": x**2})._fit)
    counts = np.bincount(sample.block.columns["x"][~sample.added].astype(int))
    assert counts.min() > 430 and counts.max() < 570


def test_a_small_sample_is_complete_and_a_median_has_no_leverage():
    sample = plot_sample(plainfit.fit("y ~ 1", {"y": Y[:7]}, quantile=0.5)._fit)
    assert sample.complete and not sample.added.any()
    np.testing.assert_allclose(sample.residual, Y[:7] - 8, atol=1e-12)
    assert sample.leverage is sample.studentized is sample.cooks_d is None


LATER_PASSES = [plainfit.Model.rows, plainfit.Model.check, lambda model: plot_sample(model._fit)]


@pytest.mark.parametrize("later", LATER_PASSES)
def test_an_array_edited_in_place_is_refused(later):
    x, y = np.random.default_rng(0).standard_normal((2, 1_100_000))
    model = plainfit.fit_arrays(x, y)
    y[123_456] += 1
    with pytest.raises(PlainfitError, match="has changed"):
        later(model)


@pytest.mark.parametrize("later", LATER_PASSES)
def test_a_large_file_rewritten_is_refused(later, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    path = tmp_path / "rows.csv"
    pl.DataFrame({"y": Y, "x": X}).write_csv(path)
    model, before = plainfit.fit("y ~ x", path), path.stat()
    # The same size and time, so that only the rows themselves can tell.
    pl.DataFrame({"y": Y[::-1], "x": X}).write_csv(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(PlainfitError, match="changed"):
        later(model)


@pytest.mark.parametrize("method", ["rows", "check"])
def test_quantile_fits_and_saved_models_refuse(method):
    data = {"y": Y, "x": X}
    with pytest.raises(PlainfitError, match=rf"{method}\(\) .* squared error"):
        getattr(plainfit.fit("y ~ x", data, quantile=0.5), method)()
    with pytest.raises(PlainfitError, match=rf"{method}\(\) needs the rows"):
        getattr(pickle.loads(pickle.dumps(plainfit.fit("y ~ x", data))), method)()
