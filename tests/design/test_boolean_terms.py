"""A true/false variable is coded as R codes a logical one. The figures are from R's lm."""

from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import plainfit

FOLDER = Path(__file__).parents[1]
CARS = pl.read_csv(FOLDER / "r" / "mtcars.csv").with_columns(
    b=pl.col("am") == 1, v=pl.col("vs") == 1
)
R = {
    "mpg ~ b:hp": {
        "Intercept": 30.12539010488,
        "b[False]:hp": -0.07886478874085,
        "b[True]:hp": -0.04910200220754,
    },
    "mpg ~ b / hp": {
        "Intercept": 26.62484786957,
        "b": 5.217653377742,
        "b[False]:hp": -0.05913698178057,
        "b[True]:hp": -0.05873409109464,
    },
    "mpg ~ hp + b:hp": {
        "Intercept": 30.12539010488,
        "hp": -0.07886478874085,
        "hp:b": 0.0297627865333,
    },
    "mpg ~ 0 + b + wt": {"b[False]": 37.3215513102, "b[True]": 37.29793609054, "wt": -5.3528114468},
    "mpg ~ I(wt > 3):hp": {
        "Intercept": 27.69232252807,
        "I(wt > 3)[False]:hp": -0.02989908970149,
        "I(wt > 3)[True]:hp": -0.0589117747422,
    },
    "mpg ~ v + v:b": {
        "Intercept": 15.05,
        "v": 5.692857142857,
        "v[False]:b": 4.7,
        "v[True]:b": 7.628571428571,
    },
}


@pytest.mark.parametrize("formula", R)
def test_booleans_get_rs_columns(formula, tmp_path):
    model = plainfit.fit(formula, CARS)
    assert list(model.coef) == list(R[formula]) and model.coef == approx(R[formula], rel=1e-10)
    assert model.predict(CARS)["prediction"].to_list() == approx(model.rows()["fitted"].to_list())
    one = CARS.select("b", "v", "hp", "wt").row(0, named=True)
    assert model.predict(one)["prediction"][0] == approx(model.rows()["fitted"][0])
    model.save(tmp_path / "model.json")
    assert plainfit.load(tmp_path / "model.json").predict(CARS).equals(model.predict(CARS))
    assert "C(" not in f"{model}{model.anova()}{model.explain()}"


def test_a_version_1_model_keeps_its_one_slope_and_its_circular_term(tmp_path):
    model = plainfit.load(FOLDER / "model_files" / "version_1_boolean_slope.json", CARS)
    saved = {"Intercept": -38.84323301224, "log(mpg)": 19.93632620846, "b:hp": -0.000545563797081}
    assert model.coef == approx(saved, rel=1e-11)
    model.save(tmp_path / "again.json")
    assert plainfit.load(tmp_path / "again.json").coefficients().equals(model.coefficients())
