"""`effects`, `means` and `estimate`, against `predict`, the coefficients and each other."""

import datetime
import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from pytest import approx
from scipy.stats import studentized_range

import plainfit
from plainfit import PlainfitError
from plainfit.cli import main
from plainfit.inference.tukey import tukey_multiplier, tukey_p_values

FIGURES = ["estimate", "std_error", "t", "p_value", "low", "high"]


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(1), 400
    x, z, w = random.normal(50, 10, n), random.normal(size=n), random.normal(size=n)
    g, b = random.choice(list("abc"), n, p=[0.5, 0.3, 0.2]), random.random(n) < 0.4
    return pl.DataFrame(
        {
            "y": 40 + x + x * (g == "b") / 5 + 3 * z + 4 * b + random.normal(0, 4, n),
            "x": x,
            "z": z + w,
            "w": w,
            "g": g,
            "h": random.choice(list("uv"), n),
            "b": b,
            "t": random.integers(0, 8, n),
            "firm": random.integers(0, 12, n),
            "e": random.uniform(1, 3, n),
            "gaps": np.where(random.random(n) < 0.2, np.nan, x),
            "day": pl.Series(18_262 + random.integers(0, 900, n)).cast(pl.Date),
        }
    )


def figures(table):
    return table.select(FIGURES).to_numpy()


def predicted(model, table, **settings):
    rows = table.with_columns(**{name: pl.lit(value) for name, value in settings.items()})
    return model.predict(rows, interval=None)["prediction"].to_numpy()


@pytest.mark.parametrize(
    ("tail", "options"),
    [
        ("", {}),
        ("", {"weights": "e", "std_errors": "HC3"}),
        ("", {"cluster": "firm"}),
        ("", {"cluster": "firm", "std_errors": "HC2"}),
        ("", {"cluster": ["firm", "t"]}),
        ("", {"std_errors": "HAC"}),
        ("", {"quantile": 0.3}),
        ("", {"loss": "huber"}),
        ("| firm + t", {"cluster": "firm"}),
        ("| z ~ w", {"std_errors": "HC1"}),
    ],
)
def test_in_a_plain_model_they_are_the_coefficients(table, tail, options):
    model = plainfit.fit(f"y ~ x + g + b {tail}", table, **options)
    own = model.coefficients(0.9).filter(pl.col("term") != "Intercept")
    assert_allclose(figures(model.effects(level=0.9)), figures(own), rtol=1e-7)
    assert_allclose(figures(model.estimate(*own["term"], level=0.9)), figures(own), rtol=1e-7)
    pairs = model.means("g", pairs=True)
    assert pairs["contrast"].to_list() == ["a - b", "a - c", "b - c"]
    gap = model.estimate("g[b] - g[c]")
    assert_allclose(figures(pairs)[2, :3], figures(gap)[0, :3], rtol=1e-7)
    assert pairs["high"][2] > gap["high"][0]


def test_a_sum_has_the_covariances_error_and_the_tests_p_value(table):
    model = plainfit.fit("y ~ x * z + I(x^2)", table, std_errors="HC1")
    mix = np.array([1, 2, 0, 0, -0.25])
    found = model.estimate("Intercept + 2*x - x:z / 4 - 40").row(0, named=True)
    assert found["estimate"] == approx(mix @ list(model.coef.values()) - 40)
    assert found["std_error"] == approx((mix @ model.covariance() @ mix) ** 0.5)
    assert found["p_value"] == approx(model.test("Intercept + 2*x - x:z / 4 = 40").p_value)


@pytest.mark.parametrize(
    "terms",
    [
        "x * g * b",
        "C(g, Sum) * x + b",
        "0 + g:h + I(x * z):g + b:x",
        "x:I(g == 'a') + g + I(b and x > 50) + offset(b * x)",
        "lump(g, 100) * poly(x, 2) + b | firm",
    ],
)
def test_a_contrast_is_a_mean_difference_of_predictions(table, terms):
    model = plainfit.fit(f"y ~ {terms}", table, where="t > 0")
    rows = table.filter(pl.col("t") > 0)
    for name, start, end in (("g", "a", "b"), ("b", False, True)):
        found = model.effects(name, by="h", at={"x": [40, 60]}).group_by("h", "x").first()
        for h, x, value in found.select("h", "x", "estimate").rows():
            own = rows.filter(h=h)
            ends = [predicted(model, own, x=x, **{name: each}).mean() for each in (start, end)]
            assert value == approx(ends[1] - ends[0])


def test_a_mean_is_the_mean_of_its_cells(table):
    model = plainfit.fit("y ~ g * h + h:b + log(x):b + offset(2 * b)", table)
    cells = table.select("h", "b").unique().with_columns(x=table["x"].mean())
    expected = [predicted(model, cells, g=level).mean() for level in "abc"]
    assert model.means("g")["estimate"].to_list() == approx(expected)
    only = model.means("g", at={"h": "v"})["estimate"][0]
    assert only == approx(predicted(model, cells, g="a", h="v").mean())


@pytest.mark.parametrize("kind", ["classical", "HC1"])
def test_errors_with_many_levels(table, kind):
    model = plainfit.fit(
        "y ~ x + C(t):C(k)", table.with_columns(k=pl.col("firm") % 5), std_errors=kind
    )
    own = model.coefficients().drop_nulls()
    assert_allclose(figures(model.estimate(*own["term"])), figures(own), rtol=1e-7)


def test_many_categories_need_no_list_of_all_their_cells():
    random = np.random.default_rng(2)
    data = {f"g{k}": random.choice(list("abcd"), 500) for k in range(30)}
    model = plainfit.fit("y ~ .", data | {"y": random.normal(size=500)})
    others = sum(value for name, value in model.coef.items() if name[:3] not in ("Int", "g0["))
    assert model.means("g0")["estimate"][0] == approx(model.coef["Intercept"] + others / 4)


def test_means_beside_absorbed_effects_have_the_range_of_the_mean_effect(table):
    found = plainfit.fit("y ~ x | firm", table).means("x").row(0, named=True)
    dummies = plainfit.fit("y ~ x + C(firm)", table)
    assert found["estimate"] == approx(table["y"].mean())
    assert found["std_error"] == approx(dummies.stats.sigma / 20)


def test_what_the_data_cannot_tell_is_null(table):
    gapped = plainfit.fit("y ~ g * h + x", table, where="not (g == 'c' and h == 'v')")
    assert gapped.means("g")["estimate"].is_null().to_list() == [False, False, True]
    assert gapped.effects("g", by="h")["estimate"].is_null().to_list() == [False] * 3 + [True]
    assert gapped.estimate("g[c]:h[v] + x").row(0)[2:] == (None,) * 6
    rows = table.with_columns(big=1e12 * pl.col("x"), same=1, treated=pl.col("firm") < 6)
    tied = plainfit.fit("y ~ x + big + same + big:z", rows).effects("x", "big", "same")
    assert tied["estimate"].is_null().to_list() == [True, True, True]
    did = plainfit.fit("y ~ treated * b | firm", rows)
    assert did.effects()["estimate"].is_null().to_list() == [True, False]
    assert did.means("treated")["estimate"].null_count() == 2


def test_a_variable_that_moves_by_steps_gets_contrasts(table):
    model = plainfit.fit("y ~ I(x > 45) + I(x > 55) + cut(z, [-9, 0, 9]) + I(w > 0)", table)
    found = model.effects()
    assert found.select("term", "contrast").rows() == [
        ("x", "58 - 40"),
        ("cut(z, [-9, 0, 9])", "(0,9] - (-9,0]"),
        ("w > 0", "true - false"),
    ]
    _, first, second, *others = model.coef.values()
    assert found["estimate"].to_list() == approx([first + second, *others])


def test_a_filled_value_has_no_slope(table):
    model = plainfit.fit("y ~ fill(gaps, 0) + missing(gaps)", table)
    assert model.effects(by="h")["estimate"].to_list() == approx([model.coef["fill(gaps, 0)"]] * 2)


def test_a_logged_response_is_also_in_percentages_and_its_own_units(table):
    model = plainfit.fit("log2(y) ~ g + x", table)
    for found in (model.effects(), model.means("g", pairs=True), model.estimate("2 * x")):
        logs = found.select("estimate", "low", "high").to_numpy()
        assert_allclose(found.select("^percent.*$").to_numpy(), 100 * (2**logs - 1))
    assert model.estimate("Intercept + x")["percent"][0] is None
    own = model.predict({"g": list("abc"), "x": [table["x"].mean()] * 3}, interval="confidence")
    assert_allclose(model.means("g").select("^prediction.*$").to_numpy(), own[:, :3].to_numpy())


def test_keys_keep_their_kinds_and_come_first(table):
    rows = table.with_columns(t=pl.when(pl.col("t") > 0).then("t"))
    model = plainfit.fit("y ~ x * day * b", rows)
    found = model.effects("x", by="t", at={"day": datetime.date(2021, 1, 1), "b": [True, False]})
    assert found.columns[:5] == ["by_t", "day", "b", "term", "contrast"] and len(found) == 14
    assert found.row(1)[:3] == (1, datetime.date(2021, 1, 1), False)
    assert plainfit.fit("y ~ 1", table).effects().is_empty()


def test_a_chosen_model_has_no_errors(table):
    model = plainfit.select("y ~ x + z + g + b + w", table)
    naive = plainfit.fit(model.formula, table)
    for ask in (
        lambda model: model.effects(),
        lambda model: model.means("g", pairs=True),
        lambda model: model.estimate("2 * Intercept"),
    ):
        assert ask(model)["estimate"].to_list() == approx(ask(naive)["estimate"].to_list())
        assert np.isnan(figures(ask(model))[:, 1:]).all()


def test_a_saved_model_needs_rows_only_for_effects(table, tmp_path):
    model, path = plainfit.fit("log(y) ~ ns(x, 3) * g", table, cluster="firm"), tmp_path / "m.json"
    model.save(path)
    assert_frame_equal(plainfit.load(path).means("g", pairs=True), model.means("g", pairs=True))
    assert_frame_equal(plainfit.load(path).estimate("g[b]"), model.estimate("g[b]"))
    assert_frame_equal(plainfit.load(path, table).effects(), model.effects())
    with pytest.raises(PlainfitError, match=r"effects\(\) needs the rows"):
        plainfit.load(path).effects()


def test_files_and_dask_give_the_same(table, tmp_path):
    import dask.dataframe as dd
    from distributed import Client

    rows, formula = table.sort("t", "g").drop("day"), "y ~ ns(x, 3) * g + b"
    expected = plainfit.fit(formula, rows).effects(by=["t", "h"])
    for at, part in enumerate(rows.iter_slices(70)):
        part.write_csv(tmp_path / f"{at}.csv")
    found = plainfit.fit(formula, tmp_path / "*.csv").effects(by=["t", "h"])
    assert_frame_equal(found, expected, check_dtypes=False)
    with Client(processes=False, n_workers=1, dashboard_address=None):
        found = plainfit.fit(formula, dd.from_pandas(rows.to_pandas(), 5)).effects(by=["t", "h"])
    assert_frame_equal(found, expected, check_dtypes=False)


@pytest.mark.parametrize(("means", "df"), [(3, 1.0), (4, 2.3), (10, 30.0), (100, 5.0), (28, 3e3)])
def test_tukeys_distribution(means, df):
    t = np.array([0.0, 0.5, 2.5, 4.5])
    expected = studentized_range.sf(t * 2**0.5, means, df)
    assert_allclose(tukey_p_values(t, means, np.full(4, df)), expected, rtol=2e-6)
    (reach,) = tukey_multiplier(0.95, means, np.array([df]))
    assert studentized_range.sf(reach * 2**0.5, means, df) == approx(0.05, rel=1e-6)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.effects("xx"), "not a variable on the right"),
        (lambda m: m.effects(["x"]), "Its variables are 'x', 'g' and 'day'"),
        (lambda m: m.means("y"), "not a variable on the right"),
        (lambda m: m.effects(by="none"), "No column named 'none'"),
        (lambda m: m.effects(by="g", at={"g": "a"}), "both by and at"),
        (lambda m: m.effects(at=[1]), "must map variables"),
        (lambda m: m.effects(at={"g": "d"}), "not one of its levels"),
        (lambda m: m.effects(at={"x": "big"}), "a finite number"),
        (lambda m: m.effects(at={"day": 3}), "Give a date"),
        (lambda m: m.effects(at={"x": []}), "no value"),
        (lambda m: m.effects(level=95), "between 0 and 1"),
        (lambda m: m.means("g", by="g"), "Leave it out of by"),
        (lambda m: m.means("x", pairs=True), "several values of x"),
        (lambda m: m.means("x", at={"x": range(200)}, pairs=True), "19,900 pairs"),
        (lambda m: m.estimate(), "takes each sum as text"),
        (lambda m: m.estimate("x = 1"), r"test\(\) takes equations"),
        (lambda m: m.estimate("x - x"), "no coefficient in it"),
        (lambda m: m.estimate("g"), "Name its coefficients"),
    ],
)
def test_refusals(table, ask, message):
    with pytest.raises(PlainfitError, match=message):
        ask(plainfit.fit("y ~ x * g + day", table))


def test_the_command(table, tmp_path, capsys):
    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main(["effects", *map(str, arguments)])
        assert stop.value.code == code
        return "".join(capsys.readouterr())

    file, saved, formula = tmp_path / "rows.parquet", tmp_path / "m.json", "log(y) ~ x * g + b"
    table.write_parquet(file)
    model = plainfit.fit(formula, file, cluster="firm")
    model.save(saved)
    expected = model.effects("g", by="h", at={"x": [40, 60], "b": True})
    flags = ["g", "--by", "h", "--at", "x=40", "--at", "x=60", "--at", "b=true", "--json"]
    for start in ([file, formula, "--cluster", "firm"], [saved, file]):
        assert_frame_equal(pl.DataFrame(json.loads(run(*start, *flags))["effects"]), expected)
    assert "b - a" in run(file, formula) and "Tukey" in run(saved, "g", "--pairs")
    assert "a saved model holds none" in run(saved, code=2)
    assert "takes no --where" in run(saved, file, "--where", "x > 1", code=2)
    assert "one variable" in run(file, formula, "--means", code=2)
    assert "NAME=VALUE" in run(file, formula, "--at", "x", code=2)


def test_a_number_that_is_no_level_gets_the_levels_and_no_guess():
    model = plainfit.fit("y ~ C(k)", {"y": [1, 2, 4, 3], "k": [8, 8, 9, 9]})
    with pytest.raises(PlainfitError, match="They are '8' and '9'"):
        model.means("k", at={"k": 99})
