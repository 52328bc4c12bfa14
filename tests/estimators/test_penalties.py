"""`lasso` and `ridge` on awkward tables. The conformance tests cover blocks, Dask and saving."""

from fractions import Fraction

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit
from plainfit import PlainfitError
from plainfit.data import base

every_penalty = pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])


def made(rows=120, width=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    g = rng.choice(list("abc"), rows, p=[0.5, 0.3, 0.2])
    y = 3 + 2 * X[:, 0] - X[:, 1] + 2 * (g == "a") + rng.normal(size=rows)
    return pl.DataFrame({"y": y, **{f"x{at}": x for at, x in enumerate(X.T)}, "g": g})


TABLE = made()


def estimates(model):
    return np.array(list(model.coef.values()))


def predictions(model, rows):
    return model.predict(rows, interval=None)["prediction"].to_numpy()


def test_every_level_has_a_column_but_two_share_one():
    rows = TABLE.with_columns(h=pl.when(pl.col("x4") > 0).then(pl.lit("p")).otherwise(pl.lit("q")))
    model = plainfit.ridge("y ~ g + h", rows, strength=0.3)
    assert list(model.coef) == ["Intercept", "g[a]", "g[b]", "g[c]", "h[q]"]
    other = plainfit.ridge('y ~ C(g, base="c") + h', rows, strength=0.3)
    assert_allclose(predictions(model, rows), predictions(other, rows))


@every_penalty
@pytest.mark.parametrize("terms", ["x0 * x1 + I(x0^2)", "x0 * g", "0 + x0 * x1", "0 + g + x0:g"])
def test_the_penalty_is_on_the_columns_as_written(terms, l1_ratio):
    rows = TABLE.with_columns(pl.col("x0") + 9, pl.col("x1") - 4, pl.col("y") + 50)
    model = plainfit.lasso(f"y ~ {terms}", rows, strength=0.02, l1_ratio=l1_ratio)
    parts = {"x0": rows["x0"], "x1": rows["x1"], "I(x0^2)": rows["x0"] ** 2}
    parts |= {f"g[{level}]": rows["g"] == level for level in "abc"}
    names = [name for name in model.coef if name != "Intercept"]
    X = np.array(
        [np.prod([parts[p].to_numpy() for p in n.split(":")], axis=0) for n in names], float
    )
    written = pl.DataFrame({"y": rows["y"], **{f"c{at}": x for at, x in enumerate(X)}})
    formula = "y ~ ." if "Intercept" in model.coef else "y ~ 0 + ."
    plain = plainfit.lasso(formula, written, strength=0.02, l1_ratio=l1_ratio)
    assert_allclose(estimates(model), estimates(plain), rtol=1e-7)
    assert_allclose(predictions(model, rows), predictions(plain, written), rtol=1e-9)
    assert model.stats.r2 == pytest.approx(plain.stats.r2)
    assert_allclose(*(each.standardized()["estimate"] for each in (model, plain)), rtol=1e-7)
    assert_allclose(*(each.predict(t)["high"] for each, t in ((model, rows), (plain, written))))


@every_penalty
@pytest.mark.parametrize("shape", [(120, 5), (30, 50)])
def test_the_held_out_error_is_that_of_fits_to_the_other_folds(shape, l1_ratio):
    rows = made(*shape).drop("g").with_columns(fold=pl.int_range(pl.len()) % 4)
    rows = rows.with_columns(w=1 + pl.int_range(pl.len()) % 3)
    rows[0, "x2"] = 1e9
    options = {"l1_ratio": l1_ratio, "weights": "w"}
    path = plainfit.lasso("y ~ .", rows, strength=[1, 0.1, 0.01], folds="fold", **options).path()
    for strength, rmse in path["strength", "held_out_rmse"].rows():
        squares = 0.0
        for fold in range(4):
            own, others = rows.filter(fold=fold), rows.remove(fold=fold).drop("fold")
            model = plainfit.lasso("y ~ .", others, strength=strength, **options)
            X = np.c_[np.ones(len(own)), own.select("^x.*$").to_numpy()]
            squares += own["w"].dot((own["y"] - X @ estimates(model)) ** 2)
        assert rmse == pytest.approx((squares / rows["w"].sum()) ** 0.5, rel=1e-7)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("way", [plainfit.lasso, plainfit.ridge])
def test_units_and_timestamps_do_not_matter(way, scale):
    rows = TABLE.with_columns(x1=(pl.col("x1") * 100).round())
    moved = rows.with_columns(pl.col("x0") / scale, pl.col("x1") + 1.7e12, pl.col("y") * scale)
    model, other = way("y ~ .", rows), way("y ~ .", moved)
    assert other.coef["x1"] == pytest.approx(model.coef["x1"] * scale, rel=1e-10, abs=0)
    assert_allclose(other.path()["held_out_rmse"] / scale, model.path()["held_out_rmse"])
    assert other.stats.digits > 9


def test_the_lasso_keeps_the_first_of_two_copies_and_ridge_shares():
    rows = TABLE.with_columns(copy=pl.col("x0") * 2.54 + 1, same=pl.lit(0.1))
    alone, lasso = plainfit.lasso("y ~ .", TABLE), plainfit.lasso("y ~ .", rows)
    assert lasso.coef == pytest.approx({**alone.coef, "copy": 0, "same": 0}, abs=1e-12)
    assert "never varies has a coefficient of 0: same" in lasso.notes[0]
    assert "take the place of columns that were kept: copy" in lasso.notes[1]
    ridge = plainfit.ridge("y ~ .", rows).coef
    assert ridge["x0"] == pytest.approx(2.54 * ridge["copy"]) and ridge["same"] == 0


@every_penalty
@pytest.mark.parametrize("formula", ["y ~ 1", "flat ~ x0 + g", "y ~ flat", "y ~ 0 + flat"])
def test_nothing_to_fit_is_no_error(formula, l1_ratio, tmp_path):
    rows = TABLE.with_columns(flat=pl.lit(0.3))
    model = plainfit.lasso(formula, rows, l1_ratio=l1_ratio)
    assert not any(value for name, value in model.coef.items() if name != "Intercept")
    model.save(tmp_path / "model.json")
    assert plainfit.load(tmp_path / "model.json").predict(rows).equals(model.predict(rows))
    assert str(model) and str(model.explain())


@every_penalty
def test_more_columns_than_rows(l1_ratio, tmp_path, monkeypatch):
    rows = made(50, 200)
    model = plainfit.lasso("y ~ .", rows, l1_ratio=l1_ratio, folds=3)
    assert model.coef["x0"] > 0 and model.stats.digits > 6 and model.stats.df_residual >= 0
    model.save(tmp_path / "model.json")
    loaded, new = plainfit.load(tmp_path / "model.json"), made(20, 200, seed=1)
    assert loaded.predict(new).equals(model.predict(new))
    assert model.predict(new)["high"].null_count() == 0
    assert (tmp_path / "model.json").stat().st_size < 200_000
    with pytest.raises(PlainfitError, match="needs the rows"):
        loaded.path(coefficients=True)
    attached = plainfit.load(tmp_path / "model.json", rows)
    assert_allclose(*(each.path(coefficients=True)["x0"] for each in (attached, model)))

    monkeypatch.setattr(base, "block_rows", lambda columns: 16)
    rows.write_csv(tmp_path / "rows.csv")
    in_blocks = plainfit.lasso("y ~ .", tmp_path / "rows.csv", l1_ratio=l1_ratio, folds=3)
    assert_allclose(estimates(in_blocks), estimates(model), atol=1e-9)


@every_penalty
def test_a_saved_model_gives_the_coefficients_along_its_path(l1_ratio, tmp_path):
    rows = TABLE.rename({"x1": "strength"})
    plainfit.lasso("y ~ .", rows, l1_ratio=l1_ratio).save(tmp_path / "model.json")
    path = plainfit.load(tmp_path / "model.json").path(coefficients=True)
    assert path.columns[5:8] == ["Intercept", "x0", "`strength`"]
    assert path["coefficients"].dtype == pl.Int64
    alone = plainfit.lasso("y ~ .", rows, l1_ratio=l1_ratio, strength=path["strength"][30])
    assert_allclose(path.row(30)[5:], estimates(alone), atol=1e-9)
    assert alone.path(coefficients=True)[:, :5].equals(
        path[:, :5].with_columns(chosen=pl.int_range(100) == 30)
    )


@pytest.mark.parametrize("origin", [0, 1e3, 1e6])
def test_the_digits_are_not_overstated(origin):
    rows = TABLE.with_columns(x=(pl.col("x0") * 8).round() + origin)
    model = plainfit.ridge("y ~ x + I(x^2)", rows, strength=1e-9)
    x, y = (np.array(list(map(Fraction, rows[name]))) for name in ("x", "y"))
    a, b = (each - each.mean() for each in (x, x * x))
    aa, bb = ((1 + Fraction(1e-9)) * (each @ each) for each in (a, b))
    exact = np.array([bb * (a @ y) - (a @ b) * (b @ y), aa * (b @ y) - (a @ b) * (a @ y)])
    exact, spreads = (
        (exact / (aa * bb - (a @ b) ** 2)).astype(float),
        np.sqrt([float(aa), float(bb)]),
    )
    error = np.abs((estimates(model)[1:] - exact) * spreads).max() / np.abs(exact * spreads).max()
    assert error <= 10**-model.stats.digits < 1e-3


def test_a_nearly_exact_fit_keeps_the_digits_of_its_error():
    rows = TABLE.with_columns(y=2 * pl.col("x0") + 1e-9 * pl.col("x4"))
    model = plainfit.ridge("y ~ x0", rows, strength=1e-12)
    assert model.stats.rmse == pytest.approx(1e-9, rel=0.2)


def test_a_best_strength_at_an_edge_has_a_note():
    noise = plainfit.lasso("y ~ x", {"x": [0, 0, 1, 1] * 10, "y": [0, 1, 0, 1.01] * 10})
    assert noise.formula == "y ~ 1" and "No term was found" in noise.notes[0]
    assert "A weaker one may" in plainfit.lasso("y ~ .", TABLE, strength=[2, 1]).notes[0]
    assert not plainfit.lasso("y ~ .", TABLE).notes


def test_the_grid_of_an_elastic_net_suits_a_response_in_large_units():
    model = plainfit.lasso("y ~ .", TABLE.with_columns(pl.col("y") * 1e6), l1_ratio=0.5)
    assert model.coef["x0"] == pytest.approx(2e6, rel=0.2)


def test_clusters_are_the_groups_of_the_folds_and_no_predictors():
    rows = TABLE.with_columns(firm=pl.int_range(pl.len()) // 6)
    by, clustered = (plainfit.lasso("y ~ .", rows, **{k: "firm"}) for k in ("by", "cluster"))
    assert by.path().equals(clustered.path()) and "firm" not in by.coef
    assert not by.path().equals(plainfit.lasso("y ~ .", TABLE).path())
    assert by.score() == clustered.score()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strength": 0}, "use plainfit.fit"),
        ({"strength": "1"}, "strength is '1'"),
        ({"strength": []}, r"strength is \[\]"),
        ({"strength": np.array([1, np.nan])}, "strength is nan"),
        ({"l1_ratio": 2}, "must lie from 0 to 1"),
        ({"rule": "max"}, "1se"),
        ({"folds": 1}, "folds is 1"),
        ({"folds": "absent"}, "No column named 'absent'"),
        ({"formula": "y ~ x0 | g"}, "Leave out the bars"),
        ({"formula": "y ~ x0 | x1 ~ x2"}, "Leave out the bars"),
        ({"data": TABLE[:1]}, "cannot be chosen from 1 row"),
        ({"data": made(500, 220), "folds": 1_000}, "Give folds=8"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.lasso(**{"formula": "y ~ .", "data": TABLE} | options)


def test_ridge_takes_no_ratio():
    with pytest.raises(TypeError, match=r"ridge\(\) got an unexpected keyword argument 'l1_ratio'"):
        plainfit.ridge("y ~ x0", TABLE, l1_ratio=1)


def test_what_is_said_of_shrunk_and_dropped_terms(tmp_path):
    model = plainfit.lasso("y ~ x0 + x1 + x2", TABLE, strength=0.5)
    model.report(tmp_path / "report.html")
    words = " ".join(f"{model} {model.explain()}".split())
    for phrase in ("shrunk towards zero", "1 coefficient to zero: x2", "2 of 3", "(as given)"):
        assert phrase in words
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "rows chose the model, so they would" not in words and "as redundant" not in report


def test_dask_holds_few_rows_of_many_columns():
    rows = made(40, 60)
    found = plainfit.lasso("y ~ .", dd.from_pandas(rows.to_pandas(), npartitions=3))
    assert_allclose(estimates(found), estimates(plainfit.lasso("y ~ .", rows)), atol=1e-10)


def test_imputed_gaps_cost_no_rows(tmp_path):
    gaps = pl.int_range(pl.len()) % 7 == 0
    rows = TABLE.with_columns(pl.when(~gaps).then(pl.col("x0", "g")), w=pl.col("x3") ** 2 + 1)
    model = plainfit.lasso("y ~ .", rows, impute=True, weights="1 / w")
    assert model.stats.n == model.score().n == len(rows) and "w" not in model.coef
    assert plainfit.fit(model.formula, rows, impute=True).stats.n == len(rows)
    model.save(tmp_path / "model.json")
    assert plainfit.load(tmp_path / "model.json").predict(rows).equals(model.predict(rows))


@pytest.mark.parametrize("impute", [False, True])
def test_a_prediction_needs_no_column_that_the_lasso_dropped(impute):
    rng = np.random.default_rng(0)
    rows = {"a": rng.normal(size=80), "b": rng.uniform(1, 9, 80), "g": rng.choice(list("pqr"), 80)}
    rows["y"] = 3 * rows["a"] + rng.normal(size=80)
    model = plainfit.lasso("y ~ a + log(b) + g", rows, strength=0.6, impute=impute)
    assert model.formula == "y ~ a"
    expected = model.predict({"a": 0.5, "b": 2.0, "g": "p"})
    assert expected["prediction"][0] == pytest.approx(model.coef["Intercept"] + model.coef["a"] / 2)
    for new in ({"a": 0.5}, {"a": [0.5]}, {"a": 0.5, "b": None, "g": "new"}):
        assert model.predict(new).row(0) == pytest.approx(expected.row(0))
    assert model.score({"a": rows["a"], "y": rows["y"]}) == model.score(rows)
