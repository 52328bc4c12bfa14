"""Type 3 tests, VIFs and deletion measures, against car and R."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import plainfit
from plainfit import PlainfitError
from plainfit.data import base

FOLDER = Path(__file__).parents[1] / "r"
ANSWERS = json.loads((FOLDER / "term_answers.json").read_text())
CARS, AMES = pl.read_csv(FOLDER / "mtcars.csv"), plainfit.example("ames")
every_answer = pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer["formula"])


def fitted(answer, **options):
    path = FOLDER / f"{answer['table']}.csv"
    table = path if path.exists() else plainfit.example(answer["table"])
    return plainfit.fit(answer["formula"], table, weights=answer.get("weights"), **options)


def figures(values):
    return np.array(values, dtype=float)


@every_answer
def test_type_3(answer):
    table = fitted(answer).anova(3)[:-1]
    assert table["df"].to_list() == answer["df"]
    assert figures(table["sum_sq"]) == approx(answer["sum_sq"], rel=1e-8, abs=1e-9)
    for name in ("f", "p_value"):
        assert figures(table[name]) == approx(figures(answer[name]), rel=1e-7, nan_ok=True)


@every_answer
def test_type_3_under_robust_errors(answer):
    found, wanted = figures(fitted(answer, std_errors="HC1").anova(3)["f"][:-1]), answer["robust_f"]
    assert found == approx(figures(wanted), nan_ok=True, rel=1e-7)


@pytest.mark.parametrize("answer", [a for a in ANSWERS if a["vif"]], ids=lambda a: a["formula"])
def test_vif(answer):
    table = fitted(answer).vif()
    assert table["vif"].to_list() == approx(answer["vif"], rel=1e-8)
    assert table["df"].to_list() == answer["df"]


@every_answer
def test_deletion_measures(answer):
    model = fitted(answer)
    rows = model.rows(full=True)[[row - 1 for row in answer["rows"]]]
    for name in ("dffits", "covratio"):
        assert figures(rows[name]) == approx(figures(answer[name]), rel=1e-7, nan_ok=True)
    estimated = [f"dfbetas[{name}]" for name, b in model.coef.items() if not np.isnan(b)]
    free = (rows["leverage"] < 1).to_numpy()
    assert rows[estimated].to_numpy()[free] == approx(figures(answer["dfbetas"])[free], abs=1e-8)
    assert all(
        rows[name].null_count() == len(rows) for name in rows.columns[8:] if name not in estimated
    )


@pytest.mark.parametrize(
    "other",
    [
        "C(cyl, base=8) * C(gear, base=5)",
        "C(-cyl) * C(-gear)",
        "C(cyl, Sum) * C(gear)",
        "C(cyl, Sum) * C(gear, Sum)",
    ],
)
def test_type_3_is_the_same_under_any_coding_even_with_an_empty_cell(other):
    one, two = (
        plainfit.fit(f"mpg ~ {each}", CARS).anova(3) for each in ("C(cyl) * C(gear)", other)
    )
    assert_frame_equal(one.drop("term"), two.drop("term"))


def test_type_3_keeps_its_digits_far_from_zero():
    near, far = (
        plainfit.fit("mpg ~ C(cyl) * hp", CARS.with_columns(pl.col("hp") + shift)).anova(3)
        for shift in (0, 10**10)
    )
    assert_frame_equal(near[1:], far[1:], rel_tol=1e-9)


def test_absorbed_effects_give_the_figures_of_dummies():
    several = "neighborhood != 'Landmrk'"
    absorbed, dummies = (
        plainfit.fit(f"log(price) ~ area * building_type {sign} neighborhood", AMES, where=several)
        for sign in "|+"
    )
    assert_frame_equal(
        absorbed.anova(3), dummies.anova(3).filter(term=pl.col("term").replace("neighborhood", ""))
    )
    rows = absorbed.rows(full=True).drop_nulls()
    assert_frame_equal(rows, dummies.rows(full=True).drop_nulls().select(rows.columns))


def test_vif_of_redundant_lone_and_absent_terms():
    table = plainfit.fit("mpg ~ wt + hp + I(wt + hp)", CARS).vif()
    assert table.rows() == [
        *map(approx, plainfit.fit("mpg ~ wt + hp", CARS).vif().rows()),
        ("I(wt + hp)", None, 0),
    ]
    assert plainfit.fit("mpg ~ C(cyl)", CARS).vif().rows() == [("C(cyl)", 1.0, 2)]
    assert plainfit.fit("mpg ~ 1", CARS).vif().schema == table.schema


def test_vif_is_that_of_the_predictors_in_every_kind_of_fit():
    formula = "mpg ~ wt + C(cyl) + hp"
    expected = plainfit.fit(formula, CARS).vif()
    hp = 1 / (1 - plainfit.fit("hp ~ wt + C(cyl)", CARS).stats.r2)
    assert expected["vif"][-1] == approx(hp)
    for model in (
        plainfit.fit(formula, CARS, quantile=0.5),
        plainfit.fit(formula, CARS, loss="huber"),
        plainfit.fit("mpg ~ wt + C(cyl) | hp ~ disp + qsec", CARS),
        plainfit.ridge(formula, CARS, strength=1),
        plainfit.lasso(formula, CARS, strength=3),
    ):
        assert_frame_equal(model.vif(), expected)
    powers = "mpg ~ wt + I(wt^2) + hp"
    assert_frame_equal(plainfit.ridge(powers, CARS).vif(), plainfit.fit(powers, CARS).vif())


def test_full_rows_are_streamed_and_written(tmp_path, monkeypatch):
    model = plainfit.fit("price ~ area + neighborhood", AMES, where="bedrooms > 1")
    whole = model.rows(full=True)
    monkeypatch.setattr(base, "BLOCK_CELLS", 3_000)
    model.write_rows(tmp_path / "rows", full=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "rows"), whole)
    assert_frame_equal(whole[:, :6], model.rows())
    assert whole["dffits"].null_count() >= (AMES["bedrooms"] <= 1).sum() > 0
    with pytest.raises(PlainfitError, match="full is 'yes', but must be True or False"):
        model.rows(full="yes")
