"""Tables and records print whole, and tables stay Polars frames."""

import copy
import io
import pickle
import re
import sys
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plainfit
from plainfit.present.document import Document, WrappedFormula
from plainfit.tables import Table

HOUSE = {"bedrooms": 3, "area": 9000, "neighborhood": "NAmes"}
RESULTS = [
    *("model.coefficients()", "model.standardized()", "model.anova()", "model.vif()"),
    *("model.rows()", "small.rows(full=True)", "model.predict(HOUSE)", "model.predict(ames)"),
    *("model.similar(HOUSE)", "model.effects()", "logged.effects()", "model.estimate('area')"),
    *("model.means('neighborhood', pairs=True)", "small.check().table()", "lasso.path(True)"),
    *("plainfit.describe(ames, 'price')", "plainfit.correlation(ames)"),
    *("plainfit.compare(small, model, folds=2)", "plainfit.read(ames).table()"),
    *("panel.fixed_effects()", "panel.first_stage()", "logged.means('pool')"),
    *("groups.coefficients()", "groups.stats()", "groups.predict(ames)"),
]
RECORDS = [
    *("model.stats", "lasso.stats", "model.score()", "model.test('area = 0')", "panel.notes"),
    *("plainfit.fit('price ~ area', ames, quantile=0.5).stats", "groups.notes"),
    "plainfit.fit('price ~ area', ames, loss='huber').stats",
]


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(scope="module")
def names():
    ames = plainfit.example("ames")
    return globals() | {
        "ames": ames,
        "model": plainfit.fit("price ~ bedrooms + area + neighborhood", ames),
        "small": plainfit.fit("price ~ area", ames),
        "logged": plainfit.fit("log(price) ~ area + pool", ames),
        "lasso": plainfit.lasso("price ~ area + bedrooms", ames),
        "panel": plainfit.fit("price ~ 1 | neighborhood | area ~ garage_cars", ames),
        "groups": plainfit.fit_by("price ~ area", ames, "building_type"),
    }


def widest(text):
    return max(map(len, str(text).splitlines()))


@pytest.mark.parametrize("code", RESULTS + RECORDS)
def test_it_fits_80_columns_and_a_cp1252_stream(code, names, monkeypatch):
    settings, result = pl.Config.state(), eval(code, names)
    assert repr(result) == str(result) == f"{result}" and widest(result) <= 80
    assert not re.search(r"shape: |\w=nan|Stats\(", str(result))
    assert result._repr_html_().startswith('<div class="plainfit')
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    print(result)
    assert widest(result) <= 80 and pl.Config.state() == settings


@pytest.mark.parametrize("code", RESULTS)
def test_a_table_shows_every_column_and_is_a_polars_frame(code, names):
    table = eval(code, names)
    assert set(table.columns) <= set(str(table).split())
    plain = pl.DataFrame(table)
    assert type(plain) is pl.DataFrame and isinstance(table, pl.DataFrame)
    for same in (table, pickle.loads(pickle.dumps(table)), copy.deepcopy(table)):
        assert_frame_equal(same, plain)
        assert plain.equals(same) and same.equals(plain)
    assert len(pl.concat([table, plain, table])) == 3 * len(table)
    assert table.to_pandas().equals(plain.to_pandas())
    assert "no rows" in str(table.head(0))


def test_picked_rows_print_alike_and_tables_join_each_other_and_plain_frames(names):
    table, data = names["model"].coefficients(), plainfit.read(names["ames"]).table()
    picked = table.filter(pl.col("p_value") < 0.05).sort("t").select("term", "p_value").head(3)
    assert "<0.0001" in str(picked)
    assert table.join(names["model"].vif(), on="term")["term"].to_list() == ["bedrooms", "area"]
    assert len(pl.DataFrame({"term": ["area"]}).join(table, on="term")) == 1
    assert len(data.join(names["groups"].stats(), on="building_type")) == len(data)
    assert plainfit.fit("price ~ area", data).coef == names["small"].coef


def test_coefficients_have_the_figures_of_the_summary(names):
    rows = [line.split() for line in str(names["model"].coefficients()).splitlines()[2:]]
    summary = [line.split() for line in str(names["model"]).splitlines()]
    assert len(rows) == 30 and all(row in summary for row in rows)


def test_notes_and_means_are_not_cut(names):
    predicted = names["model"].predict(HOUSE)
    assert predicted["note"][0] in " ".join(str(predicted).split())
    assert "180,796" in str(plainfit.describe(names["ames"]))
    assert re.search(r"\b1960 +2010\b", str(plainfit.read(names["ames"]).table()))


def test_records_keep_their_fields(names):
    score, notes = names["model"].score(), names["panel"].notes
    assert list(asdict(score))[:2] == ["n", "rmse"] and "median_error" in str(score)
    assert notes == tuple(notes) == pickle.loads(pickle.dumps(notes)) and "• " in str(notes)


def test_a_million_rows_are_abridged():
    table = Table({"fitted": np.arange(1e6)})
    for text in (str(table), table._repr_html_()):
        assert "of 1,000,000 rows" in text and "999,999" in text and len(text) < 5_000


@pytest.mark.parametrize("name", ["x" * 90, "a long name " * 7 + "too", "面积" * 12])
def test_long_names_leave_the_figures_whole(name):
    model = plainfit.fit(f"y ~ `{name}`", {name: [1, 2, 3, 5], "y": [2e6, 4e6, 5e6, 7e6]})
    text = str(model.coefficients())
    assert widest(text) <= 80 and name.replace(" ", "") in "".join(text.split())
    assert text.splitlines()[-1].split()[-6:-4] == ["1,200,000", "151,186"]


def test_cells_stay_text():
    table = Table({"<b>": ["<script>\x1b[0m"], "list": [[1, 2]], "none": [None]})
    assert not re.search("<b>|<script>", table._repr_html_()) and "\x1b" not in str(table)


@pytest.mark.parametrize("width", [30, 50, 80])
def test_a_wrapped_formula_is_the_same_formula(width):
    terms = (f'ifelse(`a + b {at}` > 1 + {at}, "x  + y", "z)")' for at in range(9))
    formula = f"y ~ {' + '.join(terms)}"
    text = Document(WrappedFormula(formula)).text(width)
    data = {f"a + b {at}": np.arange(40) * (at + 1) % 13 for at in range(9)} | {"y": np.arange(40)}
    assert widest(text) <= width
    assert list(plainfit.fit(text, data).coef) == list(plainfit.fit(formula, data).coef)


def test_a_chosen_model_has_a_line_for_each_term(names):
    model = plainfit.ridge("price ~ ns(area, 3) + neighborhood + bedrooms", names["ames"])
    text = str(model)
    assert re.search(r"ns\(area, 3\) +a curve of 3 coefficients\nneighborhood +28 values", text)
    assert text.index("Held-out RMSE") < text.index("Intercept")
    assert "28 coefficients" in plainfit.table(model)


def test_a_wide_chosen_model_shows_the_terms_that_matter_most():
    x = np.random.default_rng(0).normal(size=(61, 200))
    data = {f"x{at}": x[at] for at in range(60)} | {"y": x[60] + x[59]}
    text = str(plainfit.ridge("y ~ .", data, strength=0.1))
    assert "\nx59 " in text and "30 terms that matter less" in text and text.count("\n") < 55


def test_a_long_spline_is_one_line_everywhere_but_in_coefficients(names):
    model = plainfit.fit("price ~ ns(area, 8)", names["ames"])
    for text in (str(model), plainfit.table(model)):
        assert "ns(area, 8)" in text and "[1]" not in text
    assert "+ (a curve in area)\n" in str(model.explain())
    assert "ns(area, 8)[8]" in str(model.coefficients())


def test_describe_prints_dates_as_dates():
    table = {"sold": ["2024-03-01", "2024-03-03", "2024-03-08"], "price": [1, 2, 6]}
    text = str(plainfit.describe(table))
    assert all(f"2024-03-0{day}" in text for day in (1, 3, 4, 8)) and "3.606 days" in text
