"""`select` against the fits of every subset, and on awkward tables."""

from itertools import combinations

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.estimators import subsets

METHODS = ["best", "forward", "backward"]


def made(seed, rows=90):
    rng = np.random.default_rng(seed)
    x, z, u, v, noise = rng.normal(size=(5, rows))
    g, h = rng.integers(0, 4, rows), rng.integers(0, 3, rows)
    y = rng.normal(size=6) @ [x, z, x * z, g == 1, x * (h == 2), u * u] / 2 + noise + 3
    columns = {"y": y, "x": x + 5, "z": z + x, "u": u, "v": v, "w": rng.uniform(0.2, 3, rows)}
    columns |= {"g": [f"g{e}" for e in g], "h": [f"h{e}" for e in h], "b": v > u}
    # k shares one level with g, and n lies within it.
    columns["k"] = np.where(g == 0, "none", np.where(v > 0, "k1", "k2"))
    columns["n"] = np.where(g < 2, "low", "high")
    columns |= {"sum": 2 * x - z + u, "same": 7.0 + 0 * x, "far": 1e9 + x, "wide": 1e7 + z}
    columns |= {"year": np.round(2000 + 4 * u), "near": x + 5 + 1e-7 * (noise + v)}
    return pl.DataFrame(columns).with_columns(firm=pl.int_range(pl.len()) % 15)


def noise_table(rows, columns, real=0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows))
    y = x[:real].sum(axis=0) + rng.normal(size=rows)
    return pl.DataFrame({f"x{at}": each for at, each in enumerate(x)} | {"y": y})


def every_subset(start, terms):
    for size in range(len(terms) + 1):
        for taken in combinations(terms, size):
            parts = {part for term in taken for part in term.split(":")}
            if parts.intersection(terms) <= set(taken):
                yield " + ".join([start, *taken])


DESIGNS = {
    "interactions": ("y ~ 1", "x z g h x:z x:h g:h"),
    "repeats": ("y ~ 1", "x z u sum same g k n"),
    "curves": ("y ~ offset(v)", "poly(x,2) ns(u,3) z b z:b g"),
    "powers": ("y ~ 1", "year I(year^2) I(year^3) x I(x^2) I(x*z) z"),
    "far from zero": ("I(y + 1e8) ~ 1", "far wide far:wide h far:h u"),
    "near repeats": ("y ~ 1", "x near z u v g"),
    "no intercept": ("y ~ 0", "x z u v x:z"),
    "no intercept, with levels": ("y ~ 0", "x z g h b x:h"),
}


@pytest.mark.parametrize(("seed", "weights"), [(0, None), (1, "w")])
@pytest.mark.parametrize("name", DESIGNS)
def test_the_best_of_every_subset(name, seed, weights):
    (start, terms), data = DESIGNS[name], made(seed)
    fits = [
        plainfit.fit(f, data, weights=weights).stats for f in every_subset(start, terms.split())
    ]
    formula = " + ".join([start, *terms.split()])
    for criterion in ("aic", "bic"):
        model = plainfit.select(formula, data, criterion=criterion, weights=weights)
        least = min(getattr(each, criterion) for each in fits)
        assert getattr(model.stats, criterion) == pytest.approx(least, abs=1e-6)
    for size, aic in model.path()["coefficients", "aic"].rows():
        least = min(each.aic for each in fits if each.n - each.df_residual == size)
        assert aic == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", DESIGNS)
def test_each_step_is_the_fit_of_its_formula(name, method):
    (start, terms), data = DESIGNS[name], made(2)
    model = plainfit.select(" + ".join([start, *terms.split()]), data, method=method)
    assert plainfit.fit(model.formula, data).coef == pytest.approx(
        model.coef, rel=0, abs=0, nan_ok=True
    )
    for row in model.path().to_dicts():
        stats = plainfit.fit(f"{start} + {row['terms']}".rstrip(" +"), data).stats
        assert row["coefficients"] == stats.n - stats.df_residual
        assert [row["aic"], row["r2"]] == pytest.approx([stats.aic, stats.r2], abs=1e-6)


def test_the_bounds_lose_no_subset_among_many_alike_terms():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(60, 12)).cumsum(axis=1)
    y = x @ rng.normal(size=12) / 4 + rng.normal(size=60)
    path = plainfit.select("y ~ .", pl.from_numpy(x).with_columns(y=y)).path()
    x, y = x - x.mean(axis=0), y - y.mean()
    least = [
        min(np.linalg.lstsq(x[:, each], y)[1][0] for each in combinations(range(12), size))
        for size in range(1, 13)
    ]
    assert_allclose((1 - path["r2"][1:]) * (y @ y), least)


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_error_along_the_path_is_that_of_searches_in_the_other_folds(weights):
    data, formula = made(3).with_columns(fold=pl.col("firm") % 3), "y ~ x * z + u + I(u^2) + b"
    options = {"method": "forward", "weights": weights}
    path = plainfit.select(formula, data, folds="fold", **options).path()
    squares, w = np.zeros(len(path)), data["w"] ** (1 if weights else 0)
    for fold in range(3):
        rest = data.filter(pl.col("fold") != fold)
        for at, terms in enumerate(plainfit.select(formula, rest, **options).path()["terms"]):
            model = plainfit.fit(f"y ~ {terms or 1}", rest, weights=weights)
            misses = model.predict(data)["prediction"] - data["y"]
            squares[at] += (w * misses**2).filter(data["fold"] == fold).sum()
    assert_allclose(path["held_out_rmse"] ** 2, squares / w.sum())


@pytest.mark.parametrize("method", ["best", "backward"])
def test_categories_of_many_levels_go_in_the_order_of_their_fits(method):
    rng = np.random.default_rng(0)
    g, h, x = rng.integers(40, size=900), rng.integers(40, size=900), rng.normal(size=900)
    y = rng.normal(size=40)[g] + 0.3 * rng.normal(size=40)[h] + 0.1 * x + rng.normal(size=900)
    table = {"y": y, "g": g, "h": h, "x": x}
    path = plainfit.select("y ~ C(h) + C(g) + x", table, method=method, folds=2).path()
    assert path["terms"][-2] == "C(h) + C(g)" if method == "best" else "C(g)" in path["terms"][1]
    for terms, r2 in path.select("terms", "r2")[1:].rows():
        assert_allclose(r2, plainfit.fit(f"y ~ {terms}", table).stats.r2)


def test_more_columns_than_rows():
    data = noise_table(60, 150, real=3)
    model = plainfit.select("y ~ .", data, method="forward", criterion="cv")
    assert model.formula.startswith("y ~ x0 + x1 + x2") and len(model.coef) < 10
    assert model.path()["coefficients"].max() == 30
    last = model.path().row(-1, named=True)
    assert plainfit.fit(f"y ~ {last['terms']}", data).stats.aic == pytest.approx(last["aic"])
    assert 'criterion="cv"' in " ".join(plainfit.select("y ~ .", data, method="forward").notes)
    with pytest.raises(PlainfitError, match='method="forward"'):
        plainfit.select("y ~ .", data, method="backward")


def test_too_large_a_search_is_refused(monkeypatch):
    with pytest.raises(PlainfitError, match=r'(?s)limit for best subsets is 50.*"forward"'):
        plainfit.select("y ~ .", noise_table(200, 51))
    monkeypatch.setattr(subsets, "_BUDGET", 1e6)
    with pytest.raises(PlainfitError, match=r'(?s)too long.*"forward"'):
        plainfit.select("y ~ .", noise_table(200, 30))


@pytest.mark.parametrize("method", METHODS)
def test_an_exact_fit_takes_no_more_terms_than_it_needs(method):
    data = noise_table(40, 6).with_columns(y=2 * pl.col("x1") - pl.col("x4"))
    assert plainfit.select("y ~ .", data, method=method).formula == "y ~ x1 + x4"
    flat = plainfit.select("y ~ .", data.with_columns(y=3.0), method=method, criterion="cv")
    assert flat.formula == "y ~ 1" and "No term was kept" in str(flat)


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ same", "y ~ x + z + g"])
def test_next_to_nothing_to_search(formula, rows):
    model = plainfit.select(formula, made(0)[:rows])
    assert "nan" not in f"{model}{model.explain()}"


def test_rows_that_lack_only_a_term_left_out_come_back():
    data = noise_table(100, 4, real=2)
    data = data.with_columns(x3=pl.when(pl.int_range(100) >= 10).then("x3"))
    model = plainfit.select("y ~ .", data)
    assert model.stats.n == 100 and model.coef == plainfit.fit("y ~ x0 + x1", data).coef
    assert model.notes[0] == "The search kept 2 of 4 terms, and left out x2 and x3."
    assert "the 90 rows with a value for every candidate" in model.notes[1]
    assert model.predict({"x0": 1, "x1": 1})["low"][0] is not None


@pytest.mark.parametrize("method", METHODS)
def test_an_imputed_column_brings_its_marker(method):
    place = pl.int_range(pl.len())
    gaps = {"x": place % 5 > 0, "u": place % 5 > 0, "z": place % 7 > 0, "g": place % 4 > 0}
    data = made(7, 200).with_columns(pl.when(known).then(name) for name, known in gaps.items())
    model = plainfit.select("y ~ x * z + u + v + g", data, method=method, impute=True)
    assert model.stats.n == model.score().n == 200 and "of 6 terms" in model.notes[0]
    assert model.coef == plainfit.fit(model.formula, data, impute=True).coef
    for terms, aic in model.path()["terms", "aic"].rows():
        assert plainfit.fit(f"y ~ {terms or 1}", data, impute=True).stats.aic == pytest.approx(aic)


def test_a_spline_stays_under_the_slopes_that_lean_on_it():
    data = made(8)
    for terms, aic in plainfit.select("y ~ ns(x, 3) + h + x:h", data).path()["terms", "aic"].rows():
        assert plainfit.fit(f"y ~ {terms or 1}", data).stats.aic == pytest.approx(aic)


def test_blocks_files_and_dask_agree(tmp_path, monkeypatch):
    data, formula = made(5, 400), "y ~ x * h + z + u + v + g"
    options = {"criterion": "cv", "cluster": "firm", "where": "u > -2", "weights": "1 / w"}
    expected = plainfit.select(formula, data, **options)
    assert "each firm kept whole" in " ".join(str(expected).split())
    data.write_csv(tmp_path / "a.csv")
    monkeypatch.setattr(base, "block_rows", lambda columns: 150)
    for source in (data, tmp_path / "a.csv", dd.from_pandas(data.to_pandas(), npartitions=2)):
        found = plainfit.select(formula, source, **options)
        assert found.coef == pytest.approx(expected.coef)
        assert_allclose(found.path().drop("terms"), expected.path().drop("terms"), atol=1e-9)


def test_a_model_loaded_with_its_rows_can_search_them_again(tmp_path):
    data = made(6).with_columns(t=pl.int_range(pl.len()))
    model = plainfit.select("y ~ x + z + g + lag(v) + w", data, time="t")
    assert "lag" not in model.formula
    model.save(tmp_path / "m.json")
    assert plainfit.load(tmp_path / "m.json", data).score(folds=4) == model.score(folds=4)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x | g", {}, "no bars"),
        ("y ~ x | u ~ v", {}, "no bars"),
        ("y ~ x + log(y)", {}, "also among the predictors"),
        ("y ~ x", {"method": "exhaustive"}, "method is 'exhaustive'"),
        ("y ~ x", {"criterion": "BIC"}, "criterion is 'BIC'"),
        ("y ~ x", {"folds": 1}, "folds is 1"),
        ("y ~ x", {"by": "frim"}, "firm"),
        ("y ~ .", {"folds": "frim"}, "firm"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(PlainfitError, match=words):
        plainfit.select(formula, made(0), **options)
