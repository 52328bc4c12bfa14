"""A saved model with absorbed effects: its form, its JSON, and its other ways to predict."""

import json
import re
import subprocess
import sys

import polars as pl
import pytest
from panel_tables import table, with_dummies

import plainfit
from plainfit.serve import create_app

DEATHS = table("Fatalities")
ROW = DEATHS.select("beertax", "state", "year").row(10, named=True)
FITTED = DEATHS["rate"].to_numpy() - with_dummies(DEATHS, "rate", ["beertax"], "state", "year")[1]


@pytest.fixture
def saved(tmp_path):
    def save(formula="rate ~ beertax | state + year", data=DEATHS):
        plainfit.fit(formula, data).save(tmp_path / "model.json")
        return tmp_path / "model.json"

    return save


def form(path, row=()):
    query = {f"x.{name}": value for name, value in dict(row).items()}
    return create_app(path).test_client().get("/", query_string=query).text


def choices(page, name):
    select = re.search(rf'<select [^>]*name="x\.{name}".*?</select>', page, re.DOTALL)[0]
    return re.findall(r'<option value="(.*?)"', select)


def prediction(page):
    return float(re.search(r'class="prediction">(.*?)<', page)[1])


def test_few_levels_are_listed_and_predict_as_dummies_do(saved):
    page = form(saved(), ROW)
    assert choices(page, "year") == [str(year) for year in range(1982, 1989)]
    assert choices(page, "state") == sorted(set(DEATHS["state"]))
    assert prediction(page) == pytest.approx(FITTED[10], abs=1e-3)


def test_many_levels_are_typed_and_stay_text(saved):
    codes = [f"<i>{at // 2:04}" for at in range(600)]
    path = saved("y ~ 1 | code", {"code": codes, "y": [float(at) for at in range(600)]})
    page = form(path, {"code": "<i>0007"})
    assert "<select" not in page
    assert "<i>" not in page
    assert prediction(page) == 14.5
    assert "not among those" in form(path, {"code": "<i>7"})


def test_a_combined_factor_opens_on_a_pair_that_occurs(saved):
    data = {"a": list("xxyy"), "b": list("qqpp"), "y": [1.0, 3.0, 7.0, 9.0]}
    assert prediction(form(saved("y ~ 1 | a:b", data))) in (2, 8)


def test_an_absorbed_expression_asks_for_its_column(saved):
    path = saved("rate ~ 1 | cut(unemp, [0, 6, 30])")
    expected = DEATHS.filter(pl.col("unemp") <= 6)["rate"].mean()
    assert prediction(form(path, {"unemp": 5})) == pytest.approx(expected, abs=1e-3)


def test_every_reference_can_be_chosen(saved):
    path = saved("l_homicide ~ i(since, ref=[-1, -1000]) | sid + year", table("castle"))
    assert {"-1", "-1000"} <= set(choices(form(path), "since"))


def test_json_needs_the_absorbed_columns(saved):
    client = create_app(saved()).test_client()
    assert client.post("/predict", json=ROW).json["prediction"] == pytest.approx(FITTED[10])
    assert "has no 'state'" in client.post("/predict", json={"beertax": 1}).json["error"]


def test_the_command_predicts_one_case(saved):
    values = [f"{name}={value}" for name, value in ROW.items()]
    command = [sys.executable, "-m", "plainfit", "predict", str(saved()), *values, "--json"]
    assert json.loads(subprocess.check_output(command))["prediction"] == pytest.approx(FITTED[10])


def test_a_loaded_model_writes_and_scores(saved, tmp_path):
    model = plainfit.load(saved())
    model.write_predictions(DEATHS, tmp_path / "out")
    assert pl.read_parquet(tmp_path / "out" / "*")["prediction"].to_numpy() == pytest.approx(FITTED)
    assert model.score(DEATHS).rmse == pytest.approx((DEATHS["rate"].to_numpy() - FITTED).std())


def test_similar_counts_absorbed_columns_as_categories(saved):
    found = plainfit.load(saved(), DEATHS).similar(ROW, 7)
    assert set(found["state"]) | set(found["year"]) >= {ROW["state"], ROW["year"]}
    gaps = (found["beertax"] - ROW["beertax"]) / DEATHS["beertax"].std()
    apart = sum((found[name] != ROW[name]).cast(int) for name in ("state", "year"))
    assert found["distance"].to_numpy() == pytest.approx((gaps**2 + apart).sqrt().to_numpy())
