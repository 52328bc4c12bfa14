"""Formula functions, from fit to saved file. R's answers: scripts/make_function_answers.R."""

import io
import json
import re
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.fitting import learning
from plainfit.serve.page import FormPage

FOLDER = Path(__file__).parents[1] / "r"
ANSWERS = json.loads((FOLDER / "function_answers.json").read_text())
AIR = pl.read_csv(FOLDER / "airquality.csv", null_values="NA")


def made_table(rows=400):
    rng = np.random.default_rng(3)
    x, z = rng.lognormal(size=rows), rng.normal(size=rows)
    g = rng.choice(["pine", "oak", "yew", "ash"], rows).tolist()
    g[:3] = "rare1", "rare2", "rare2"
    days = [date(2020, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 900, rows)]
    y = np.log(x) + z**2 + rng.normal(size=rows)
    columns = {"y": y, "x": x, "z": z, "g": g, "d": days, "k": rng.poisson(2, rows)}
    return pl.DataFrame(columns | {"p": 1 / (1 + np.exp(-y / 4))})


TABLE = made_table()


def estimates(model):
    return list(model.coef.values())


def learnt(model):
    return model._fit.design.learnt


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer["formula"])
def test_coefficients_and_predictions_are_those_of_r(answer):
    rows = AIR if "where" in answer else AIR.drop_nulls()
    model = plainfit.fit(answer["formula"], rows, where=answer.get("where"))
    assert_allclose(estimates(model), answer["estimates"], rtol=1e-9)
    assert_allclose(model.coefficients()["std_error"], answer["std_errors"], rtol=1e-9)
    assert_allclose(model.predict(answer["new"])["prediction"], answer["predictions"], rtol=1e-9)
    if "cut" in answer["formula"]:
        assert list(model._fit.design.levels[0]) == answer["levels"]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ ns(x, 4) * lump(g, 10) + bs(z, 5) + ns(d, 3)",
        "y ~ clip(x, 0, quantile(x, 0.9)) + C(month(d)) + weekday(d) + lump(C(k), 20) + cut(z, 3)",
        "y ~ k + lump(C(k), 20) + ns(I(x > 1), 3) + year(d) + z + cut(z, 3)",
        'logit(p) ~ C(k > 1, Sum) * sin(z) + ifelse(x > 1, "a", "b") + log(x, 2) + round(k / 3)',
    ],
)
def test_a_model_explains_checks_plots_reports_and_saves(formula, tmp_path):
    model = plainfit.fit(formula, TABLE, where="x < max(x)")
    model.save(tmp_path / "model.json")
    loaded = plainfit.load(tmp_path / "model.json")
    assert loaded.predict(TABLE).equals(model.predict(TABLE))
    for text in (loaded.explain(), model.check()):
        assert not re.search(r"\b(nan|None)\b", str(text))
    assert FormPage(loaded._fit).filled({}).answer.prediction
    model.plot().savefig(io.BytesIO(), format="svg")
    model.report(tmp_path / "report.html")
    assert "rare1" not in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize("kind", ["frame", "file", "dask"])
def test_quantiles_are_exact_in_small_blocks(kind, monkeypatch, tmp_path):
    table = made_table(6_000).with_columns(pl.col("z").round(1))
    formula = "y ~ ns(x, 5) + bs(x, 6) + ns(z, 4) + I(k - median(z)) + lump(g, 2)"
    expected = learnt(plainfit.fit(formula, table))
    assert_allclose(expected["ns(x, 5)"], np.quantile(table["x"], np.arange(6) / 5), rtol=1e-13)
    monkeypatch.setattr(base, "block_rows", lambda columns: 700)
    for name in ("_MOST_VALUES", "_SMALLEST"):
        monkeypatch.setattr(learning, name, 128)
    table.write_parquet(tmp_path / "table.parquet")
    data = {"frame": table, "file": tmp_path / "table.parquet"}.get(kind)
    data = dd.from_pandas(table.drop("d").to_pandas(), npartitions=3) if data is None else data
    assert learnt(plainfit.fit(formula, data)) == expected


def test_a_small_table_learns_its_knots_in_one_pass(monkeypatch):
    passes, run = [], Dataset.run
    monkeypatch.setattr(Dataset, "run", lambda *args: passes.append(args[1]) or run(*args))
    plainfit.fit("y ~ ns(x, 5) + bs(x, 4):z + ns(z, 9)", TABLE)
    assert sum("on_rows" in repr(each.function) for each in passes) == 1


@pytest.mark.parametrize(
    ("x", "columns"), [([0] * 70 + [*range(1, 31)], 2), ([0, 1] * 50, 1), ([1, 2, 3, 4] * 25, 3)]
)
@pytest.mark.parametrize("bars", ["", " | g", " | z ~ k"])
def test_tied_knots_are_merged(x, columns, bars, tmp_path):
    table = TABLE[3:103].with_columns(x=np.array(x))
    model = plainfit.fit(f"y ~ ns(x, 4){bars}", table)
    assert sum("ns" in name for name in model.coef) == columns
    assert np.isfinite(estimates(model)).all() and not model.notes
    model.save(tmp_path / "model.json")
    assert plainfit.load(tmp_path / "model.json").predict(table).equals(model.predict(table))


def test_a_spline_of_a_constant_is_not_estimated():
    model = plainfit.fit("y ~ z + bs(x, 4)", TABLE.with_columns(x=2.0))
    assert model.notes == ("bs(x, 4)[1] is not estimated: it never varies.",)


def test_dates_are_days_to_a_spline():
    days = TABLE.with_columns(pl.col("d").cast(pl.Int64))
    found = plainfit.fit('y ~ ns(clip(d, "2020-02-01", Inf), knots=["2021-01-01"])', TABLE)
    expected = plainfit.fit("y ~ ns(clip(d, 18293, Inf), knots=18628)", days)
    assert_allclose(estimates(found), estimates(expected), rtol=1e-12)


def test_date_parts_are_those_of_the_columns_zone():
    start = datetime(1968, 12, 31, 23, tzinfo=ZoneInfo("UTC"))
    times = pl.Series([start + timedelta(minutes=30 * 9_973 * at) for at in range(120)] + [None])
    table = pl.DataFrame({"t": times.dt.convert_time_zone("America/New_York")})
    t = pl.col("t").dt
    parts = t.year(), t.month(), t.weekday(), t.hour()
    table = table.with_columns(
        y=sum(k * p.cast(float) for k, p in enumerate(parts, 1)).fill_null(0)
    )
    model = plainfit.fit("y ~ 0 + year(t) + month(t) + weekday(t) + hour(t)", table)
    assert_allclose(estimates(model), [1, 2, 3, 4], rtol=1e-12)
    assert model.stats.n == 120


def test_rare_and_unseen_levels_share_the_pooled_one():
    model = plainfit.fit("y ~ lump(g, 10)", TABLE)
    assert model._fit.design.levels == (("ash", "oak", "pine", "yew", "other"),)
    found = model.predict({"g": ["rare1", "new", "oak", None]})
    assert_allclose(found["prediction"][:2], TABLE["y"][:3].mean())
    assert found["note"].to_list()[1:] == [
        "g is 'new', which is rare or not in the data, so it counts as 'other'.",
        None,
        "g is missing.",
    ]


def test_with_nothing_pooled_an_unseen_level_has_no_prediction():
    found = plainfit.fit("y ~ lump(g, 1)", TABLE).predict({"g": "new"})
    assert found["prediction"][0] is None and "not among the levels" in found["note"][0]


@pytest.mark.parametrize(
    ("term", "levels"),
    [
        ("lump(g, 2)", ("z", "other", "(other)")),
        ('lump(fill(g, "none"), 2)', ("none", "other", "z", "(other)")),
        ('lump(C(g, base="a"), 2)', ("a", "other", "z", "(other)")),
        ("lump(C(k), 3)", ("9", "10", "other")),
    ],
)
def test_the_pooled_level_comes_last(term, levels):
    g = ["a", "b", "other", "other", "z", "z", None, None]
    table = {"y": range(8), "g": g, "k": [1, 2, 10, 10, 10, 9, 9, 9]}
    (found,) = plainfit.fit(f"y ~ {term}", table)._fit.design.levels
    assert (found[-1], set(found)) == (levels[-1], set(levels))
    assert found == levels or term == "lump(g, 2)"


def test_lump_takes_many_labels():
    g = [f"id{at}" for at in range(100_000)] + ["a", "b"] * 10
    model = plainfit.fit("y ~ lump(g, 10)", {"g": g, "y": np.arange(len(g)) % 7})
    assert list(model.coef) == ["Intercept", "lump(g, 10)[b]", "lump(g, 10)[other]"]


def test_where_and_the_formula_learn_from_their_own_rows(tmp_path):
    table = {"x": np.arange(9.0), "y": np.arange(9.0) ** 2}
    plainfit.fit("y ~ I(x - median(x))", table, where="x >= median(x)").save(tmp_path / "m.json")
    model = plainfit.load(tmp_path / "m.json")
    assert learnt(model) == {"where median(x)": (4,), "median(x)": (6,)}
    assert "outside the filter" in model.predict({"x": 3})["note"][0]
    with pytest.raises(PlainfitError, match="learns from the rows of the fit"):
        model.score(table, where="x < median(x)")


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("ns(x, 0)", "whole df"),
        ("ns(x, 3, knots=[1])", "not both"),
        ("ns(x, knots=z)", "list of numbers"),
        ("ns(d, knots=[1])", "d is a date"),
        ("ns(x, Boundary.knots=[1, 1])", "two different"),
        ("ns(g, 3)", "needs numbers"),
        ("bs(x, 2)", "at least its degree"),
        ("log(ns(x, 2))", "term of its own"),
        ("ns(log(z), 2)", "undefined or infinite"),
        ("clip(x, 2, 1)", "low bound first"),
        ("clip(d, 0, 1)", "d is a date"),
        ("I(x - quantile(x, 90))", "from 0 to 1"),
        ("I(z + min(x, 3))", "pmin"),
        ("lump(g, 0.1)", "whole number of rows"),
        ("month(x)", "needs dates"),
        ("cut(x, 1)", "number of intervals"),
        ("log(x, 1)", "other than 1"),
        ("round(x, z)", "number of digits"),
        ("ifelse(x, 1, 0)", "needs a condition"),
        ("ifelse(x > 1, g, 0)", "two numbers, two dates or two texts"),
        ("as.numeric(g)", "needs numbers"),
        ("I(pi * x)", "np.pi"),
        ("C(g, Helmert)", "one of Sum, Treatment"),
        ('Treatment("a")', "same in every row"),
        ("0 + C(g, Sum)", "every level needs a column"),
        ("x:C(g, Sum)", "every level needs a column"),
        ("Q(x)", "name in quotes"),
    ],
)
def test_misuse_is_refused(term, words):
    with pytest.raises(PlainfitError, match=words):
        plainfit.fit(f"y ~ {term}", TABLE)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("np.log(x) + numpy.sqrt(x) + math.exp(z)", "log(x) + sqrt(x) + exp(z)"),
        ("np.power(x, 3) + np.square(z)", "I(x^3) + I(z^2)"),
        ("np.where(z > 0, x, 0) + np.ceil(x)", "ifelse(z > 0, x, 0) + ceiling(x)"),
        ("np.clip(x, -np.inf, 2) + np.maximum(z, 0)", "clip(x, -Inf, 2) + pmax(z, 0)"),
        ("C(g, Treatment('oak'))", 'C(g, base="oak")'),
        ("C(g, Treatment(reference='oak')) + C(k, Treatment)", 'C(g, base="oak") + C(k)'),
        ("relevel(g, 'yew')", 'C(g, base="yew")'),
        ("Q('x') + log(Q('p'))", "x + log(p)"),
    ],
)
def test_other_spellings(theirs, ours):
    assert plainfit.fit(f"y ~ {theirs}", TABLE).coef == plainfit.fit(f"y ~ {ours}", TABLE).coef


def test_pi_is_a_column_outside_sin_and_cos():
    model = plainfit.fit("y ~ pi + sin(pi * x) + I(np.pi * k)", TABLE.rename({"z": "pi"}))
    expected = plainfit.fit(f"y ~ z + sin({np.pi} * x) + I({np.pi} * k)", TABLE)
    assert list(model.coef)[1:] == ["pi", "sin(pi * x)", "I(np.pi * k)"]
    assert estimates(model) == estimates(expected)


@pytest.mark.parametrize(
    ("written", "in_full"), [("logit(p)", "log(p / (1 - p))"), ("log(x, 10)", "log10(x)")]
)
def test_a_response_is_undone(written, in_full):
    found, expected = (plainfit.fit(f"{each} ~ z + k", TABLE) for each in (written, in_full))
    for mean in (False, True):
        tables = (each.predict(TABLE, mean=mean).drop("note") for each in (found, expected))
        assert_allclose(*tables, rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "meant"),
    [("lgo", "log"), ("Log", "log"), ("sqr", "sqrt"), ("meadian", "median"), ("np.lgo", "log")]
    + [(name, None) for name in ("tan", "sinh", "asin", "sign", "rank", "var", "log3", "probit")],
)
def test_only_a_likely_function_is_suggested(name, meant):
    with pytest.raises(PlainfitError, match="no function named") as refusal:
        plainfit.fit(f"y ~ {name}(x)", TABLE)
    assert re.findall(r"Did you mean '(\w+)'", str(refusal.value)) == ([meant] if meant else [])


@pytest.mark.parametrize("formula", ["y ~ z + g", "y ~ . - d - p"])
def test_weights_may_be_an_expression(formula, tmp_path):
    table = TABLE.with_columns((pl.col("x").mean() / pl.col("x")).alias("1 - w"))
    # A column's name is taken as it stands, whatever it would mean as an expression.
    expected = plainfit.fit(formula, table.drop("x"), weights="1 - w")
    plainfit.fit(formula, TABLE, weights="mean(x) / x").save(tmp_path / "found.json")
    expected.save(tmp_path / "expected.json")
    found, expected = (
        plainfit.load(tmp_path / "found.json", TABLE),
        plainfit.load(tmp_path / "expected.json"),
    )
    assert found.coef == pytest.approx(expected.coef, rel=1e-12)
    assert_allclose(*(each.predict(table).drop("note") for each in (found, expected)), rtol=1e-9)
    assert "not given" in found.predict(TABLE.drop("x"))["note"][0]
    assert found.score(TABLE).rmse == pytest.approx(expected.score(table).rmse)
    assert "x" in [field.name for field in FormPage(found._fit).fields]


def test_groups_take_weights_as_an_expression():
    models = plainfit.fit_by("y ~ z", TABLE[3:], "g", weights="1 / x")
    assert models["oak"].coef == pytest.approx(
        plainfit.fit("y ~ z", TABLE, weights="1 / x", where="g == 'oak'").coef
    )


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ("1 / xx", "No column named 'xx'"),
        ("z / 2", "negative"),
        ("1 / k", "infinite"),
        ("1 /", "Expected"),
        ("1 / lag(x)", "cannot use a lag"),
        ("C(k)", "must be numbers"),
    ],
)
def test_bad_weights_are_refused(weights, words):
    with pytest.raises(PlainfitError, match=words):
        plainfit.fit("y ~ x", TABLE, weights=weights)


def test_the_pooled_level_is_not_taken_for_a_misspelt_label():
    table = {"y": [1, 4, 2, 8, 5, 7], "g": ["Other", "Other", "z", "z", "a", "b"]}
    assert "letter case" not in " ".join(plainfit.fit("y ~ lump(g, 2)", table).notes)
    table["g"][4:] = "other", "other"
    assert "'Other' / 'other'" in " ".join(plainfit.fit("y ~ lump(g, 2)", table).notes)
