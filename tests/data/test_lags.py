"""lag, lead and diff, against columns made by looking each row up."""

import io
import json
import pickle

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from series_support import looked_up, made_panel

import plainfit
from plainfit import PlainfitError
from plainfit.cli import main
from plainfit.data import base
from plainfit.formula import parse_expression, spell

PANEL = {"time": "year", "unit": "firm"}
TABLE = made_panel(shuffled=True)


def by_hand(table):
    def back(values, distance):
        return looked_up(table, values, distance)

    table = table.with_columns(
        x1=back("x", 1), x2=back("x", 2), y1=back("y", 1), z1=back("z", 1), ahead=back("x", -1)
    )
    table = table.with_columns(growth=pl.col("z").log() - pl.col("z1").log(), g1=back("g", 1))
    return table.with_columns(growth1=back("growth", 1), high1=back(pl.col("x") > 0, 1))


def assert_same(found, expected):
    assert found.stats.n == expected.stats.n
    mine, theirs = (each.coefficients()["estimate", "std_error"] for each in (found, expected))
    assert_allclose(mine, theirs, rtol=1e-9)


HAND = by_hand(TABLE)
SAME = {
    "y ~ lag(x)": "y ~ x1",
    "y ~ lag(y) + l(x, 2) + L(z)": "y ~ y1 + x2 + z1",
    "y ~ lag(x, -1:2)": "y ~ ahead + x + x1 + x2",
    "y ~ lag(x, c(2, 1)) + lead(x)": "y ~ x2 + x1 + ahead",
    "y ~ lag(x + z, 0:1)": "y ~ I(x + z) + I(x1 + z1)",
    "diff(y) ~ lag(y) + diff(x, k=2)": "I(y - y1) ~ y1 + I(x - x2)",
    "y ~ lag(diff(log(z)))": "y ~ growth1",
    "y ~ log(lag(z)) + I(x - lag(x))": "y ~ log(z1) + I(x - x1)",
    "y ~ lag(x, 1:2):g + poly(lag(z), 2)": "y ~ (x1 + x2):g + poly(z1, 2)",
    "y ~ lag(g) + lag(x > 0) + offset(lag(y))": "y ~ g1 + high1 + offset(y1)",
    "y ~ fill(lag(x), 0) + lag(x):z": "y ~ fill(x1, 0) + x1:z",
    "y ~ lag(x, 1:2) | firm + lag(g)": "y ~ x1 + x2 | firm + g1",
    "y ~ z | lag(y) ~ lag(x, 1:2)": "y ~ z | y1 ~ x1 + x2",
    "diff(y) ~ 1 | year | diff(x) ~ lag(x, 2)": "I(y - y1) ~ 1 | year | I(x - x1) ~ x2",
    "diff(y) ~ . + log(lag(z))": "I(y - y1) ~ x + z + w + g + log(z1)",
}


@pytest.mark.parametrize("block_rows", [11, 10_000])
@pytest.mark.parametrize("formula", SAME)
def test_a_lag_is_the_value_so_many_periods_before(formula, block_rows, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: block_rows)
    assert_same(plainfit.fit(formula, TABLE, **PANEL), plainfit.fit(SAME[formula], HAND))


@pytest.mark.parametrize(
    ("where", "plain"), [("year > 1999", "year > 1999"), ("diff(z) > 0", "z > z1")]
)
def test_lags_come_before_where(where, plain):
    found = plainfit.fit("y ~ lag(x)", TABLE, where=where, **PANEL)
    assert_same(found, plainfit.fit("y ~ x1", HAND, where=plain))


@pytest.mark.parametrize("options", [{"quantile": 0.371}, {"loss": "huber"}, {"cluster": "g"}])
def test_other_estimators_and_errors_see_an_ordinary_column(options):
    found = plainfit.fit("y ~ lag(x)", TABLE, **PANEL, **options)
    assert_same(found, plainfit.fit("y ~ x1", HAND, **options))


def test_with_no_time_each_row_is_a_period():
    for unit, shifted in ((None, pl.col("x").shift()), ("firm", pl.col("x").shift().over("firm"))):
        expected = plainfit.fit("y ~ x1", TABLE.with_columns(x1=shifted))
        assert_same(plainfit.fit("y ~ lag(x)", TABLE, unit=unit), expected)


def test_totals_and_empty_rows_are_no_periods(tmp_path):
    rows = ["a,1,2", "b,4,3", ",,", "c,2,7", "d,8,1", "e,5,5", "f,3,4"]
    (path := tmp_path / "sales.csv").write_text("\n".join(["id,y,x", *rows, "Total,23,22\n"]))
    expected = plainfit.fit("y ~ x", {"y": [1, 4, 2, 8, 5], "x": [3, 7, 1, 5, 4]})
    model = plainfit.fit("y ~ lead(x)", path)
    assert_same(model, expected)
    assert model.score(path).rmse == pytest.approx(expected.stats.rmse)
    changes = plainfit.fit("diff(y) ~ diff(x)", path)
    assert changes.score(path).n == changes.stats.n == 5


def test_a_row_with_no_time_or_unit_is_in_no_series(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 50)
    table = TABLE.with_columns(firm=pl.col("firm").rank("dense").cast(int) + 2**60)
    strays = [table[:3].with_columns(pl.lit(None, pl.Int64).alias(name)) for name in PANEL.values()]
    found = plainfit.fit("y ~ lag(x)", pl.concat([*strays, table]), **PANEL)
    assert_same(found, plainfit.fit("y ~ x1", HAND))


@pytest.mark.parametrize("kind", ["csv", "parquet", "dask", "pandas"])
def test_any_source_serves_every_pass(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 40)
    data = TABLE.to_pandas()
    if kind == "dask":
        data = dd.from_pandas(data, npartitions=4)
    elif kind != "pandas":
        for at, part in enumerate(TABLE.iter_slices(100)):
            getattr(part, f"write_{kind}")(tmp_path / f"{at}.{kind}")
        data = tmp_path / f"*.{kind}"
    model = plainfit.fit("y ~ lag(y) + lag(g)", data, **PANEL)
    expected = plainfit.fit("y ~ y1 + g1", HAND)
    assert_same(model, expected)
    assert_same(*(each.with_std_errors("HC1", cluster="g") for each in (model, expected)))
    assert_allclose(model.rows()["leverage"], expected.rows()["leverage"])
    assert_allclose(model.predict(data)["prediction"], expected.predict(HAND)["prediction"])
    model.save(tmp_path / "model.json")
    assert plainfit.load(tmp_path / "model.json", data).rows().equals(model.rows())


def test_a_late_cell_may_change_a_columns_kind(tmp_path):
    x = np.random.default_rng(0).integers(0, 2, 30_000).astype(object)
    x[-5:] = 2.5
    table = pl.DataFrame({"y": np.sin(np.arange(len(x))), "x": list(map(str, x))})
    table.write_csv(tmp_path / "long.csv", quote_style="never")
    expected = plainfit.fit("y ~ x", table.with_columns(pl.col("x").cast(float).shift()))
    assert_same(plainfit.fit("y ~ lag(x)", tmp_path / "long.csv"), expected)


def test_a_saved_model_keeps_the_order_of_levels_compared_inside_a_lag():
    table = TABLE.with_columns(pl.col("g").cast(pl.Enum(["c", "a", "b"])))
    model = plainfit.fit('y ~ lag(g > "a")', table, **PANEL)
    assert pickle.loads(pickle.dumps(model)).predict(TABLE).equals(model.predict(table))


def test_other_rows_cannot_be_attached(tmp_path):
    plainfit.fit("y ~ lag(x)", TABLE, **PANEL).save(tmp_path / "model.json")
    with pytest.raises(PlainfitError, match="not those that the model was fitted to"):
        plainfit.load(tmp_path / "model.json", TABLE.with_columns(year=-pl.col("year")))


def test_models_are_compared_on_the_rows_that_the_longest_lag_leaves():
    models = [plainfit.fit(f"y ~ lag(x, 0:{most})", TABLE, **PANEL) for most in range(3)]
    plain = [plainfit.fit(f"y ~ {terms}", HAND) for terms in ("x", "x + x1", "x + x1 + x2")]
    with pytest.warns(UserWarning, match="compared on the 140 rows"):
        assert_allclose(plainfit.compare(*models)["f"], plainfit.compare(*plain)["f"])


def test_advice_spells_a_lag_as_a_formula_takes_it():
    model = plainfit.fit("y ~ lag(year)", TABLE, **PANEL)
    assert "center(lag(year, 1), 2000)" in " ".join(str(model.explain()).split())


def test_a_run_of_lags_gets_one_note():
    found = plainfit.fit("y ~ lag(z, 1:3)", TABLE).predict({"z": [1.0, 1.0]})["note"]
    assert [note.count("has no value") for note in found] == [1, 1] and "lag(z, 2)" in found[1]


def test_it_is_explained_checked_tested_and_drawn(tmp_path):
    wild = TABLE.with_columns(TABLE["x"].clone().scatter(5, 60.0))
    model = plainfit.fit("y ~ lag(x, 0:1)", wild, **PANEL)
    expected = plainfit.fit("y ~ x + x1", by_hand(wild), **PANEL)
    assert model.test("x + lag(x, 1) = 0").f == pytest.approx(expected.test("x + x1 = 0").f)
    for mine, theirs in zip(model.check().findings, expected.check().findings, strict=True):
        assert (mine.verdict, mine.size) == (theirs.verdict, theirs.size.replace("x1", "lag(x, 1)"))
    assert "lag(x, 1)" in str(model.explain())
    near = model.similar({"x": 0.0, "lag(x, 1)": 1.0})
    assert near["row"].equals(expected.similar({"x": 0.0, "x1": 1.0})["row"])
    model.plot().savefig(io.BytesIO(), format="svg")
    model.report(tmp_path / "report.html")
    assert "time=" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("l(x)", "lag(x, 1)"),
        ("lag(x, -2)", "lead(x, 2)"),
        ("diff(x,1)", "diff(x)"),
        ("lag(I(`a b`+1), n=2)", "lag(`a b` + 1, 2)"),
        ("log(L(diff(x, 4)))", "log(lag(diff(x, 4), 1))"),
        ("lag(x, 0)", "x"),
        ("lag + l", "lag + l"),
    ],
)
def test_each_has_one_spelling(typed, name):
    node = parse_expression(typed)
    assert spell(node) == name and parse_expression(name) == node == pickle.loads(
        pickle.dumps(node)
    )


@pytest.mark.parametrize(
    ("formula", "note"),
    [
        ("y ~ lag(y, 1:2)", "2 rows with no value of lag(y, 2), which needs an earlier period."),
        ("y ~ lead(y)", "1 row with no value of lead(y, 1), which needs a later period."),
        (
            "y ~ x + lag(y)",
            "2 rows with a missing value in x (1), or no value of lag(y, 1), which needs an "
            "earlier period.",
        ),
    ],
)
def test_the_note_says_why_rows_were_left_out(formula, note):
    table = {"y": [1.0, 4, 2, 8, 5, 7, 1], "x": [1, 2, 3, None, 5, 6, 9]}
    assert plainfit.fit(formula, table).notes == (f"Left out {note}",)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ lag(y, 0:1)", "The response is also among the predictors"),
        ("y ~ diff(y)", "The response is also among the predictors"),
        ("y ~ lag(scale(x))", r"scale\(\) learns .* cannot go inside lag"),
        ("y ~ lag(C(x))", r"as in C\(lag\(x\)\)"),
        ("y ~ lag(fill(g, 'a'))", "makes labels"),
        ("y ~ diff(g)", r"write I\(g != lag\(g\)\)"),
        ("y ~ lag(poly(x, 2, raw=True))", "cannot be part of an expression"),
        ("y ~ log(lag(z, 1:2))", "Several lags cannot"),
        ("lag(y, 1:2) ~ x", "Several lags cannot"),
        ("y ~ lag(x, 1.5)", "whole number"),
        ("y ~ lag(x, z)", "whole number"),
        ("y ~ lag(x, [])", "whole number"),
        ("y ~ lag(x, 1, 2)", "too many arguments"),
        ("y ~ lag(x, 1e30)", "reaches at most"),
        ("y ~ lag(x, 1:9999)", "at most 5,000 terms"),
        ("y ~ diff(x, 0)", "1 period or more"),
        ("y ~ lag()", "lacks an argument"),
        ("y ~ lag(3)", "needs a column"),
        ("y ~ lag(x", "never closed"),
        ("y ~ lag(xx)", r"No column named 'xx'.*\n.*\n {12}\^\^\n"),
        ("y ~ lag(log(x))", r"lag\(log\(x\), 1\) is undefined or infinite"),
        ("y ~ lag(x, 99)", "No rows.*\nCheck time, unit and the lags' lengths"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit(formula, TABLE, **PANEL)


def test_a_time_that_repeats_is_refused():
    with pytest.raises(PlainfitError, match=r"several have year 1980\.\n.*give unit"):
        plainfit.fit("y ~ lag(x)", TABLE, time="year")
    firm, year = TABLE.row(9)[:2]
    with pytest.raises(PlainfitError, match=f"several have firm '{firm}' and year {year}"):
        plainfit.fit("y ~ lag(x)", pl.concat([TABLE, TABLE[9]]), **PANEL)


def test_a_fit_never_mistakes_a_column_for_the_lag_of_its_name():
    table = HAND.rename({"x2": "lag(x, 1)"})
    with pytest.raises(PlainfitError, match=r"To use it, write `lag\(x, 1\)`"):
        plainfit.fit("y ~ lag(x)", table, **PANEL)
    found = plainfit.fit("y ~ `lag(x, 1)` + lag(y)", table, **PANEL)
    assert_same(found, plainfit.fit("y ~ x2 + y1", HAND))


def test_new_rows_give_their_lags_by_name_or_by_their_periods():
    model = plainfit.fit("y ~ lag(y) + lag(diff(log(z)))", TABLE, **PANEL)
    new = by_hand(made_panel(seed=1, shuffled=True))
    expected = plainfit.fit("y ~ y1 + growth1", HAND).predict(new)["prediction", "low", "high"]
    named = new.rename({"y1": "lag(y, 1)", "growth1": "lag(diff(log(z)), 1)"})
    for table in (new, named.drop("y", "z", "year", "firm"), named.drop("lag(y, 1)", "z")):
        assert_allclose(model.predict(table)["prediction", "low", "high"], expected)


def test_scoring_takes_lags_before_its_where():
    model, expected = plainfit.fit("diff(y) ~ x", TABLE, **PANEL), plainfit.fit("y - y1 ~ x", HAND)
    found, wanted = model.score(TABLE, "lag(z) > 1"), expected.score(HAND, "z1 > 1")
    assert (found.n, found.rmse) == pytest.approx((wanted.n, wanted.rmse))


def test_the_next_period_is_forecast_from_a_row_with_no_response():
    model = plainfit.fit("y ~ lag(y)", TABLE, **PANEL)
    found = model.predict({"firm": ["new", "new"], "year": [2020, 2021], "y": [3.0, None]})
    assert found["prediction"][0] is None
    assert found["note"][0].startswith("lag(y, 1) has no value: it needs y from an earlier period")
    forecast = model.coef["Intercept"] + 3 * model.coef["lag(y, 1)"]
    assert found["prediction"][1] == pytest.approx(forecast)
    assert model.predict({"lag(y, 1)": 3.0})["prediction"][0] == pytest.approx(forecast)
    with pytest.raises(PlainfitError, match="a row for each period, with y, year and firm"):
        model.predict({"y": 3.0})


def test_the_command_fits_and_predicts(tmp_path, monkeypatch, capsys):
    def printed(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([*arguments, "--json"])
        assert not ending.value.code
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("panel.csv")
    flags = "--time", "year", "--unit", "firm", "--std-errors", "HAC", "--lags", "2"
    printed("fit", "panel.csv", "y ~ lag(x)", *flags, "--save", "model.json")
    model = plainfit.fit("y ~ lag(x)", TABLE, std_errors="HAC", lags=2, **PANEL)
    assert_same(plainfit.load("model.json"), model)
    rows = printed("predict", "model.json", "panel.csv", "--keep", "year")["rows"]
    assert_allclose(pl.DataFrame(rows)["prediction"], model.predict(TABLE)["prediction"])
    for name in ("lag(x, 1)", "lag(x)"):
        found = printed("predict", "model.json", f"{name}=1")["prediction"]
        assert found == pytest.approx(sum(model.coef.values()))
    with pytest.raises(SystemExit):
        main(["predict", "model.json", "x=1", "year=2000", "firm=a", "w=1"])
    assert "The model does not use w." in capsys.readouterr().out


@pytest.mark.parametrize(("bar", "options"), [("| g", {}), ("", {"cluster": "g"})])
def test_lags_that_cross_the_groups_of_a_panel_get_a_note(bar, options):
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    data = {"x": x, "y": y, "g": np.arange(40) // 8}
    for unit in (None, "g"):
        notes = plainfit.fit(f"y ~ lag(x) {bar}", data, unit=unit, **options).notes
        assert any("from one g to another" in note for note in notes) == (unit is None)
