"""Huber fits, against MASS::rlm and the equations that define them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError
from plainfit.cli import main
from plainfit.estimators import huber

FOLDER = Path(__file__).parents[1] / "r"
ANSWERS = json.loads((FOLDER / "huber_answers.json").read_text())
AMES = plainfit.example("ames")


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer["formula"])
def test_agreement_with_rlm(answer):
    table = AMES if answer["table"] == "ames" else FOLDER / f"{answer['table']}.csv"
    model = plainfit.fit(answer["formula"], table, weights=answer.get("weights"), loss="huber")
    found = model.coefficients()
    assert found["estimate"].to_list() == approx(answer["estimates"], rel=1e-8)
    assert found["std_error"].to_list() == approx(answer["std_errors"], rel=1e-8)
    assert model.stats.scale == approx(answer["scale"], rel=1e-9)
    assert model.stats.downweighted == answer["downweighted"]
    # By default rlm stops early.
    assert (
        (found["estimate"] - np.array(answer["by_default"])).abs() < found["std_error"] / 100
    ).all()


def imbalance(model, X, y):
    """The largest of each column's pulls, summed, as a share of the most that it could be."""
    residuals = y - X @ np.array(list(model.coef.values()))
    scale = np.median(np.abs(residuals)) / 0.6745
    assert model.stats.scale == approx(scale, rel=1e-7)
    return np.abs(np.clip(residuals / scale, -1.345, 1.345) @ X / np.abs(X).sum(axis=0)).max()


@pytest.mark.parametrize("seed", range(40))
def test_the_pulls_balance_on_awkward_tables(seed):
    random = np.random.default_rng(seed)
    rows, columns = int(random.choice([9, 20, 60, 500])), int(random.integers(1, 4))
    X = random.standard_t(2, (rows, columns))
    y = X.sum(axis=1) + random.standard_t(1 + seed % 3, rows)
    y[: rows // 5] += 10.0 ** (seed % 7)
    model = plainfit.fit_arrays(X, y, loss="huber")
    assert imbalance(model, np.column_stack([np.ones(rows), X]), y) < 1e-8


@pytest.mark.parametrize("unit", [1e-100, 1e-9, -1e12, 1e100])
def test_any_units(unit):
    plain, scaled = (
        plainfit.fit(f"I(price * {each}) ~ area", AMES, loss="huber").coefficients()
        for each in (1, unit)
    )
    assert (scaled["estimate"] / unit).to_list() == approx(plain["estimate"].to_list(), rel=1e-11)
    assert scaled["t"].abs().to_list() == approx(plain["t"].abs().to_list(), rel=1e-11)


def test_the_size_of_a_wild_value_makes_no_difference():
    def fitted(wild):
        prices = AMES["price"].cast(pl.Float64).scatter(7, wild)
        return plainfit.fit("price ~ area", AMES.with_columns(prices), loss="huber")

    assert fitted(1e17).coef == approx(fitted(1e7).coef, rel=1e-11)


def test_a_scale_of_zero():
    x = np.arange(20.0)
    y = 3 + 0.1 * x
    y[[4, 9, 15]] += [5, -2, 30]
    model = plainfit.fit("y ~ x", {"x": x, "y": y}, loss="huber")
    assert model.coef == approx({"Intercept": 3, "x": 0.1}, rel=1e-12)
    assert (model.stats.scale, model.stats.downweighted) == (0, 3)
    assert model.coefficients()["std_error"].is_null().all() and "scale is 0" in model.notes[0]
    assert model.predict({"x": 30})["prediction"].item() == approx(6)
    with pytest.raises(PlainfitError, match="no standard error"):
        model.test("x = 0")
    exact = plainfit.fit("y ~ x", {"x": x, "y": 3 + 2 * x}, loss="huber")
    assert exact.coef == {"Intercept": 3, "x": 2} and exact.stats.scale == 0


def test_a_wald_test_agrees_with_the_table():
    model = plainfit.fit("price ~ area + bedrooms", AMES, loss="huber")
    assert model.test("bedrooms = 0").f == approx(model.coefficients()["t"][2] ** 2)


def test_a_fit_that_has_not_settled_is_refused(monkeypatch):
    monkeypatch.setattr(huber, "_MOST_STEPS", 2)
    with pytest.raises(PlainfitError, match="did not settle"):
        plainfit.fit("price ~ area", AMES, loss="huber")


def test_the_command(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(FOLDER / "mtcars.csv"), "mpg ~ wt + hp", "--loss", "huber", "--json"])
    assert json.loads(capsys.readouterr().out)["stats"]["scale"] == approx(ANSWERS[0]["scale"])


def test_wild_values_cost_the_other_rows_no_digits():
    row = np.arange(200)
    x, y = np.sin(row), 1 + 2 * np.sin(row) + np.cos(7 * row)
    many = {"x": x, "y": np.where(row % 15 < 4, 999_999_999_999, y)}
    mild = {"x": x, "y": np.where(row % 15 < 4, 999, y)}
    found, expected = (plainfit.fit("y ~ x", each, loss="huber") for each in (many, mild))
    assert found.coef == approx(expected.coef, rel=1e-11)
    assert found.coef == approx(
        {"Intercept": 2.90378152372, "x": 2.17346440521}, rel=1e-10
    )  # rlm's
    alone = [{"x": x, "y": np.r_[wild, y[1:]], "g": row == 0} for wild in (1e11, 50)]
    found, expected = (plainfit.fit("y ~ x + g", each, loss="huber") for each in alone)
    assert list(found.coef.values())[:2] == approx(list(expected.coef.values())[:2], rel=1e-9)


def test_a_level_of_two_rows_far_apart_has_a_note():
    x = np.arange(22.0)
    table = {"x": x, "y": np.r_[x[:20] + np.sin(x[:20]), 3, 60], "g": ["a"] * 20 + ["b"] * 2}
    assert "Other fits are as good" in plainfit.fit("y ~ x + g", table, loss="huber").notes[0]
    assert not plainfit.fit("y ~ x", table, loss="huber").notes


def test_wild_values_move_neither_the_plots_trend_nor_the_range():
    random = np.random.default_rng(1)
    x = random.uniform(0, 10, 1_000)
    y = 1 + 2 * x + random.normal(size=1_000)
    y[random.choice(1_000, 10, replace=False)] = 9_999
    model = plainfit.fit("y ~ x", {"x": x, "y": y}, loss="huber")
    trend = model.plot("residuals").axes[0].lines[-1]
    assert np.abs(trend.get_ydata()).max() < 0.3
    found = model.predict({"x": range(11)})
    assert (found["high"] - found["low"]).to_numpy() == approx(2 * 1.96, rel=0.3)
