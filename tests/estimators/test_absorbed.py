"""Absorbed effects: against dummies, exact arithmetic and sparse least squares."""

import datetime

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panel_support import dummies, random_panel, slopes, without_singletons
from rational import exactly, least_squares

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.linalg.absorb import solver
from plainfit.summaries import levels

PANEL = random_panel(0)
TERMS = ["x + z", "x * z + g", "x + I(x^2) + x:g + offset(z)", "poly(x, 2, raw=True) + g * z"]


def both(terms, table, factors, **options):
    absorbed = plainfit.fit(f"y ~ {terms} | {' + '.join(factors)}", table, **options)
    left = without_singletons(table, *factors)
    written = " + ".join(f"C({factor})" for factor in factors)
    return absorbed, plainfit.fit(f"y ~ {written} + {terms}", left, **options), left


@pytest.mark.parametrize("iterated", [False, True])
@pytest.mark.parametrize("seed", range(16))
def test_it_equals_the_model_with_dummies(seed, iterated, monkeypatch):
    if iterated:
        monkeypatch.setattr(solver, "MOST_DIRECT", 0)
    table = random_panel(seed, islands=1 + seed % 3)
    factors = ["worker", "firm"][: 2 if seed % 5 else 1]
    options = {"weights": "w"} if seed % 2 else {}
    found, expected, left = both(TERMS[seed // 4], table, factors, **options)
    for kind in ("classical", "HC1"):
        pair = (each.with_std_errors(kind) for each in (found, expected))
        assert_allclose(*(slopes(each, found.coef) for each in pair), rtol=1e-8)
    for name in ("n", "df_residual", "sse", "sigma", "r2", "adj_r2", "log_likelihood", "aic"):
        if "offset" not in TERMS[seed // 4] or name not in ("r2", "adj_r2"):
            assert getattr(found.stats, name) == pytest.approx(getattr(expected.stats, name)), name
    # Rows paired anew: some pairs lie on different islands, and have no prediction.
    new = left.with_columns(pl.col("firm").reverse(), pl.col("x") + 1)
    predictions = [each.predict(new)["prediction"].to_numpy() for each in (found, expected)]
    assert_allclose(*predictions, rtol=1e-9)
    assert np.isnan(predictions[0]).any() == (seed % 3 > 0 and len(factors) > 1)


@pytest.mark.parametrize("factors", [["worker"], ["worker", "firm"], ["firm", "year", "worker"]])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_leverage_and_all_that_rests_on_it_equal_those_of_dummies(factors, options):
    found, expected, left = both("x + z", random_panel(3, rows=260), factors, **options)
    for kind in ("HC2", "HC3"):
        pair = (each.with_std_errors(kind) for each in (found, expected))
        assert_allclose(*(slopes(each, found.coef) for each in pair), rtol=1e-8)
    new = left.with_columns(pl.col("firm", "year").reverse())
    for interval in ("confidence", "prediction", "calibrated"):
        ranges = (each.predict(new, interval=interval)["low", "high"] for each in (found, expected))
        assert_allclose(*ranges, rtol=1e-9)
    assert found.score().rmse == pytest.approx(expected.score().rmse, rel=1e-9)
    assert found.test("x = z").f == pytest.approx(expected.test("x = z").f, rel=1e-9)
    scaled = (each.standardized().filter(term="x")["estimate"][0] for each in (found, expected))
    assert_allclose(*scaled, rtol=1e-9)


def test_anova_and_compare_equal_those_of_dummies():
    found, expected, left = both("x * z + g", PANEL, ["worker", "firm"])
    for kind in (1, 2):
        assert_allclose(*(m.anova(kind).tail(5)["df", "sum_sq", "f"] for m in (found, expected)))
    compact, written, _ = both("I(x + z)", PANEL, ["worker", "firm"])
    tables = plainfit.compare(compact, found), plainfit.compare(written, expected)
    assert_allclose(*(each["parameters", "df", "f"] for each in tables), rtol=1e-9)
    with pytest.raises(PlainfitError, match="absorb different effects"):
        plainfit.compare(plainfit.fit("y ~ x | worker", left), found)


def test_singletons_go_again_and_again_and_are_counted():
    # Worker 3 is alone; then so is firm c, then worker 2, and so on down the chain.
    chain = {"worker": [0, 0, 9, 9, 1, 1, 2, 2, 3], "firm": list("azazabbcc")}
    table = pl.DataFrame(
        chain | {"x": [1, 5, 2, 9, 3, 4, 8, 6, 7], "y": [2, 1, 7, 4, 1, 5, 9, 2, 6]}
    )
    model = plainfit.fit("y ~ 1 | worker + firm", table)
    assert model.stats.n == 4 and "Left out 5 rows (singletons)" in model.notes[0]
    with pytest.raises(PlainfitError, match="each is alone in its level of x"):
        plainfit.fit("y ~ 1 | x", table)


def test_a_level_that_only_singletons_have_gets_no_column():
    alone = PANEL[0].with_columns(worker=pl.lit(999, pl.Int64), g=pl.lit("A"))
    model = plainfit.fit("y ~ g | worker", pl.concat([alone, PANEL]))
    assert list(model.coef) == ["g[b]", "g[c]"]


@pytest.mark.parametrize("iterated", [False, True])
@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_what_the_effects_absorb_is_not_estimated(scale, iterated, monkeypatch):
    monkeypatch.setattr(solver, "MOST_DIRECT", 0 if iterated else 1_000)
    born = (1950 + pl.col("worker").sin() * 20) * scale
    table = PANEL.with_columns(born=born, age=pl.col("year") * scale - born)
    table = table.with_columns(mixed=pl.col("x") * scale + pl.col("age"))
    model = plainfit.fit("y ~ born + x + age + mixed | worker + year", table)
    expected = plainfit.fit("y ~ x | worker + year", table)
    assert np.isnan([model.coef[name] for name in ("born", "age", "mixed")]).all()
    assert_allclose(slopes(model, ["x"]), slopes(expected, ["x"]), rtol=1e-9)
    assert "born and age are not estimated: the effects of worker and year" in "".join(model.notes)
    assert "beside the absorbed effects, it repeats x" in "".join(model.notes)
    predictions = (each.predict(table)["prediction"] for each in (model, expected))
    assert_allclose(*predictions, rtol=1e-9)
    younger = model.predict(table.with_columns(pl.col("age") - scale))
    assert younger["prediction"].is_null().all()


@pytest.mark.parametrize("iterated", [False, True])
@pytest.mark.parametrize("seed", range(18))
def test_the_digits_are_never_overstated(seed, iterated, monkeypatch):
    """Effects that dwarf what varies within them, near repeats, and a near-perfect fit."""
    monkeypatch.setattr(solver, "MOST_DIRECT", 0 if iterated else 1_000)
    table = without_singletons(random_panel(seed, 130, 12, 4), "worker", "firm")
    large = 10.0 ** (seed % 6 * 2) * (pl.col("worker").cos() + pl.col("firm").rank("dense").sqrt())
    table = table.with_columns(x=pl.col("x") + large, y=pl.col("y") + 2 * large)
    if seed // 6 == 1:
        table = table.with_columns(z=pl.col("x") + 1e-3 * pl.col("z"))
    if seed // 6 == 2:
        table = table.with_columns(y=3 * pl.col("x") + 1e-3 * pl.col("y").sin())
    weights = table["w"].to_numpy() if seed % 2 else None
    model = plainfit.fit("y ~ x + z | worker + firm", table, weights="w" if seed % 2 else None)
    columns = [table["x"], table["z"], *dummies(table, "worker", "firm").T[:-1]]
    estimates, errors, _ = least_squares(list(map(exactly, columns)), exactly(table["y"]), weights)
    found, allowed = model.coefficients(), 10**-model.stats.digits
    sizes = np.maximum(np.abs(estimates), errors)[:2]
    assert (np.abs(found["estimate"].to_numpy() - estimates[:2]) <= allowed * sizes).all()
    assert (np.abs(found["std_error"].to_numpy() / errors[:2] - 1) <= allowed).all()
    assert model.stats.digits >= (11 if seed == 0 else 0)


def thin_panel(kind, workers=12_000):
    rng = np.random.default_rng(5)
    worker, year = np.divmod(np.arange(4 * workers), 4)
    firms = 1_501
    if kind == "chain":
        firm = np.arange(len(worker)) % firms
    elif kind == "random":
        firm = rng.integers(0, firms, len(worker))
    else:
        moves = (rng.random((workers, 4)) < 0.1) * rng.integers(-9, 10, (workers, 4))
        moves[:, 0] = rng.integers(0, firms, workers)
        moves[rng.random(workers) < 0.01, 2] = 700
        firm = moves.cumsum(axis=1).ravel() % firms
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm] + 0.1 * year
    x = 50 + effects + rng.normal(size=len(worker))
    columns = {"worker": worker, "year": year, "firm": firm, "x": x}
    return pl.DataFrame(columns | {"y": 2 * x + 3 * effects + rng.normal(size=len(x))})


@pytest.mark.parametrize("kind", ["random", "chain", "movers"])
def test_residuals_balance_in_every_level_of_a_large_panel(kind):
    """With the slope's own equation, that is what defines least squares."""
    table = thin_panel(kind)
    model = plainfit.fit("y ~ x | worker + year + firm", table)
    found = model.predict(table, interval=None)["prediction"]
    used = table.with_columns(residual=pl.col("y") - found).drop_nulls()
    assert len(used) == model.stats.n
    for factor in ("worker", "year", "firm"):
        assert used.group_by(factor).agg(pl.col("residual").mean())["residual"].abs().max() < 1e-10
    assert abs(used["residual"] @ (used["x"] - 50)) < 1e-7
    assert used["residual"] @ used["residual"] == pytest.approx(model.stats.sse, rel=1e-11)
    assert "may be a few too many" in "".join(model.notes)
    assert "only on average" in model.predict(used[0])["note"][0]
    for refused in (model.rows, model.score, lambda: model.with_std_errors("HC3")):
        with pytest.raises(PlainfitError, match="needs leverage"):
            refused()


def test_a_solve_that_does_not_converge_is_refused(monkeypatch):
    monkeypatch.setattr(solver, "MOST_STEPS", 2)
    monkeypatch.setattr(solver, "_MOST_FACTORING", 0)
    with pytest.raises(PlainfitError, match="effects of worker and firm did not converge"):
        plainfit.fit("y ~ x | worker + firm", thin_panel("random"))


@pytest.mark.parametrize("iterated", [False, True])
def test_three_factors_predict_only_what_they_determine(iterated, monkeypatch):
    """Age, period and cohort: each pair is connected, and yet a trend can pass among all three."""
    monkeypatch.setattr(solver, "MOST_DIRECT", 0 if iterated else 1_000)
    table = random_panel(1, 400).with_columns(age=pl.col("year") - pl.col("region"))
    model = plainfit.fit("y ~ x | age + year + region", table)
    used = without_singletons(table, "age", "year", "region")
    rank = np.linalg.matrix_rank(dummies(used, "age", "year", "region"))
    assert model.stats.df_residual == len(used) - 1 - rank - iterated
    assert model.predict(used)["prediction"].is_not_null().all()
    older = model.predict(used.filter(pl.col("age") == 1999).with_columns(age=2000))
    assert older["prediction"].is_null().all() and "no chain of rows" in older["note"][0]


def test_unknown_and_missing_levels_predict_null():
    model = plainfit.fit("y ~ x | worker + firm", PANEL)
    new = {"x": [500.0] * 4, "worker": [0, 777, None, 0], "firm": ["f01", "f01", "f01", "new"]}
    found = model.predict(new)
    assert found["prediction"].is_null().to_list() == [False, True, True, True]
    assert "level of worker is not among" in found["note"][1]
    assert found["note"][2] == "worker is missing." and "level of firm" in found["note"][3]
    with pytest.raises(PlainfitError, match="The model needs x, worker and firm"):
        model.predict({"x": 500})


@pytest.mark.parametrize("terms", ["x * z + g", "x + old * late"])
def test_the_effects_add_up_to_the_predictions(terms):
    table = random_panel(2, islands=2).with_columns(
        old=pl.col("worker") % 2 * 3, late=pl.col("firm").rank("dense") % 3
    )
    table = without_singletons(table, "worker", "firm")
    model = plainfit.fit(f"y ~ {terms} | worker + firm", table)
    effects = model.fixed_effects()
    total = pl.lit(0.0)
    for factor in ("worker", "firm"):
        own = effects.filter(factor=factor)
        total += pl.col(factor).cast(pl.String).replace_strict(own["level"], own["estimate"])
    for name, value in model.coef.items():
        if value == value:
            parts = (pl.col("g") == p[2] if "[" in p else pl.col(p) for p in name.split(":"))
            total += pl.reduce(lambda a, b: a * b, [pl.lit(value), *parts])
    assert_allclose(table.select(total).to_series(), model.predict(table)["prediction"], rtol=1e-10)
    assert effects.filter(factor="firm")["estimate"][:2].to_list() == [0, 0]
    assert effects.filter(factor="worker")["level"].cast(int).is_sorted()
    with pytest.raises(PlainfitError, match="needs absorbed effects"):
        plainfit.fit("y ~ x", table).fixed_effects()


KEYS = {
    "text": lambda c: c.cast(pl.String),
    "category": lambda c: c.cast(pl.String).cast(pl.Categorical),
    "floats": lambda c: c.cast(pl.Float64),
    "far apart": lambda c: c * 10**12 - 5,
    "long": lambda c: c + 2**62,
    "longer": lambda c: c.cast(pl.Int128) + 2**100,
    "bytes": lambda c: c.cast(pl.UInt8),
    "dates": lambda c: pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days=c),
}


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("effects", ["worker + firm", "worker:g + firm^year"])
def test_any_kind_of_column_names_the_levels(key, effects, monkeypatch, tmp_path):
    table = random_panel(4, rows=500).with_columns(
        pl.when(pl.int_range(pl.len()) % 50 > 0).then("worker")
    )
    expected = plainfit.fit(f"y ~ x | {effects}", table)
    monkeypatch.setattr(base, "block_rows", lambda columns: 64)
    monkeypatch.setattr(levels, "_MOST_LOOSE_CELLS", 100)
    changed = table.with_columns(worker=KEYS[key](pl.col("worker")))
    plainfit.fit(f"y ~ x | {effects}", changed).save(tmp_path / "model.json")
    found = plainfit.load(tmp_path / "model.json")
    assert_allclose(slopes(found, ["x"]), slopes(expected, ["x"]), rtol=1e-9)
    assert_allclose(found.predict(changed)["low"], expected.predict(table)["low"], rtol=1e-9)
    assert found.fixed_effects().unique(["factor", "level"]).height == len(expected.fixed_effects())


def test_combined_factors_are_one_factor_of_the_pairs():
    table = PANEL.with_columns(pair=pl.format("{}:{}", "firm", "year"))
    found, expected = (plainfit.fit(f"y ~ x | {each}", table) for each in ("firm:year", "pair"))
    assert_allclose(slopes(found, ["x"]), slopes(expected, ["x"]), rtol=1e-12)
    assert found.fixed_effects()["level"].equals(expected.fixed_effects()["level"])


def test_files_and_dask_give_the_same(tmp_path):
    formula, table = "y ~ x + g | worker + firm | v ~ u", random_panel(6, rows=900)
    expected = plainfit.fit(formula, table, cluster="region")
    table.write_csv(tmp_path / "panel.csv")
    table.write_parquet(tmp_path / "panel.parquet", row_group_size=200)
    frame = dd.from_pandas(table.to_pandas(), npartitions=4)
    for data in (tmp_path / "panel.csv", tmp_path / "panel.parquet", frame):
        found = plainfit.fit(formula, data, cluster="region")
        assert_allclose(slopes(found, found.coef), slopes(expected, found.coef), rtol=1e-8)


def test_a_loaded_model_takes_its_own_rows_and_no_others(tmp_path):
    model = plainfit.fit("y ~ x | worker + firm | v ~ u", PANEL)
    model.save(tmp_path / "model.json")
    loaded = plainfit.load(tmp_path / "model.json", PANEL)
    found, expected = (each.with_std_errors("HC2", "region") for each in (loaded, model))
    assert_allclose(slopes(found, model.coef), slopes(expected, model.coef), rtol=1e-9)
    with pytest.raises(PlainfitError, match="the data has changed"):
        plainfit.load(tmp_path / "model.json", PANEL.with_columns(pl.col("firm").reverse()))


def test_a_model_file_has_no_level_of_a_row_that_was_left_out(tmp_path):
    alone = PANEL[0].with_columns(firm=pl.lit("a secret"))
    plainfit.fit("y ~ x | firm:year + firm", pl.concat([alone, PANEL])).save(tmp_path / "m.json")
    assert "secret" not in (tmp_path / "m.json").read_text()


def test_an_exact_fit_and_a_model_with_no_terms():
    table = PANEL.with_columns(y=2 * pl.col("x") + pl.col("worker") / 7 + pl.col("year") / 3)
    model = plainfit.fit("y ~ x + z | worker + year", table)
    assert model.stats.sse == 0 and model.coef == pytest.approx({"x": 2, "z": 0}, abs=1e-11)
    means = plainfit.fit("y ~ 1 | firm", PANEL, cluster="region")
    expected = PANEL.group_by("firm").agg(pl.col("y").mean()).sort("firm")["y"]
    assert means.coef == {} and "firm" in str(means)
    assert_allclose(means.fixed_effects()["estimate"], expected, rtol=1e-13)


def test_the_dot_leaves_out_what_follows_the_bars():
    model = plainfit.fit("y ~ . | worker | v ~ u", PANEL["y", "x", "z", "u", "v", "worker"])
    assert list(model.coef) == ["x", "z", "v"]


def test_too_many_levels_are_refused_with_the_formula_that_absorbs_them():
    table = thin_panel("random")
    with pytest.raises(PlainfitError, match=r"absorb them: y ~ x \| year \+ worker$"):
        plainfit.fit("y ~ x + C(worker) | year", table)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ v + x | u + x", {}, r"as in ivreg, write: y ~ x \| v ~ u"),
        ("y ~ v | u", {}, r"holds fractions .*\n.*\n.*\n.*write y ~ w \| x ~ u"),
        ("y ~ x + C(year) | year", {}, "year is on both sides of the bar"),
        ("y ~ x + (1 | firm)", {}, r"y ~ x \| group"),
        ("y ~ x | firm | (v ~ u) | worker", {}, "at most three parts"),
        ("y ~ x | 0 | 0 | worker", {}, "at most three parts"),
        ("y ~ x | firm | 0 | worker", {}, "at most three parts"),
        ("y ~ x | v ~ u | firm", {}, "at most three parts"),
        ("y ~ x | firm[x]", {}, r"x:C\(group\)"),
        ("y ~ x | firm * year", {}, "firm:year"),
        ("y ~ x |", {}, "a column to absorb"),
        ("y ~ x | scale(year)", {}, "cannot be absorbed"),
        ("y ~ x | C(y)", {}, "response is also among"),
        ("y ~ x | frim", {}, "Did you mean 'firm'"),
        ("y ~ x | firm", {"quantile": 0.5}, "Leave out quantile"),
        ("y ~ x | v ~ u", {"loss": "huber"}, "Leave out loss"),
        ("y ~ x | firm", {"solver": "gradient"}, "Leave out solver"),
    ],
)
def test_other_notations_are_refused_with_ours(formula, options, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit(formula, PANEL, **options)


def test_fractions_are_absorbed_when_asked():
    table = PANEL.with_columns(quarter=pl.col("year") / 4)
    found, expected = (plainfit.fit(f"y ~ x | {each}", table) for each in ("C(quarter)", "year"))
    assert found.coef == pytest.approx(expected.coef, rel=1e-13)


@pytest.mark.parametrize("treated", [pl.col("worker") % 2, pl.col("worker") % 2 == 1])
def test_i_gives_a_column_for_each_period_but_the_references(treated):
    table = PANEL.with_columns(d=treated)
    model = plainfit.fit("y ~ i(year, d, ref=[2003, 2001]) | worker + year", table)
    years = 2002, 2004, 2005
    table = table.with_columns(
        (pl.col("d").cast(int) * (pl.col("year") == t)).alias(f"t{t}") for t in years
    )
    expected = plainfit.fit("y ~ t2002 + t2004 + t2005 | worker + year", table)
    assert list(model.coef) == [f"i(year)[{year}]:d" for year in years]
    assert_allclose(slopes(model, model.coef), slopes(expected, expected.coef), rtol=1e-10)
    with pytest.raises(PlainfitError, match="has no level '1999'"):
        plainfit.fit("y ~ i(year, d, ref=1999) | year", table)
