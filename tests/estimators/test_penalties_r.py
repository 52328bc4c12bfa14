"""Against glmnet, whose answers scripts/make_penalty_answers.R wrote, and ISLR's lab."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit

FOLDER = Path(__file__).parents[1] / "r"
ANSWERS = json.loads((FOLDER / "penalty_answers.json").read_text())


def table(name):
    return pl.read_csv(FOLDER / f"{name}.csv", null_values=["", "NA"]).drop_nulls()


def label(answer):
    return f"{answer['formula']}, {answer.get('l1_ratio')}, {answer.get('weights')}"


@pytest.mark.parametrize("answer", ANSWERS["given"], ids=label)
def test_a_given_strength_gives_glmnets_coefficients(answer):
    options = {name: answer.get(name) for name in ("strength", "l1_ratio", "weights")}
    model = plainfit.lasso(answer["formula"], table(answer["table"]), **options)
    assert_allclose(list(model.coef.values()), answer["estimates"], rtol=1e-7)


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("answer", ANSWERS["validated"], ids=label)
def test_the_same_folds_give_cv_glmnets_errors(answer, rule):
    rows = table(answer["table"]).with_columns(fold=pl.int_range(pl.len()) % 7)
    weights = answer.get("weights")
    model = plainfit.lasso(answer["formula"], rows, folds="fold", weights=weights, rule=rule)
    path = model.path()
    assert_allclose(path["strength"], answer["strengths"], rtol=1e-9)
    assert_allclose(path["held_out_rmse"] ** 2, answer["mse"], rtol=1e-7)
    assert_allclose(2 * path["held_out_rmse"] * path["std_error"], answer["std_errors"], rtol=1e-6)
    assert path["coefficients"].to_list()[1:] == answer["counts"][1:]
    assert model.stats.strength == pytest.approx(answer[rule])
    assert path.filter("chosen")["strength"].to_list() == [model.stats.strength]


def test_islrs_lab_on_hitters():
    hitters = table("Hitters")
    spread, grid = hitters["Salary"].std(ddof=0), 10 ** np.linspace(10, -2, 100)
    path = plainfit.ridge("Salary ~ .", hitters, strength=grid / spread).path(coefficients=True)
    slopes = path[:, 6:].to_numpy()
    # The book's 50th and 60th values of lambda, 11,498 and 705. Its glmnet stops at three digits.
    assert np.linalg.norm(slopes[[49, 59]], axis=1) == pytest.approx([6.36, 57.1], rel=2e-3)
    assert path["Intercept"][49] == pytest.approx(407.356, rel=1e-4)

    train, test = hitters[::2], hitters[1::2]
    errors = [
        way("Salary ~ .", train).score(test).rmse
        for way in (plainfit.lasso, plainfit.ridge, plainfit.fit)
    ]
    assert max(errors) < 0.9 * plainfit.fit("Salary ~ 1", train).score(test).rmse
    sparse = plainfit.lasso("Salary ~ .", hitters, strength=20)
    assert sparse.formula == "Salary ~ Hits + Walks + CRuns + CRBI + Division + PutOuts"
    assert sparse.coef["AtBat"] == 0
