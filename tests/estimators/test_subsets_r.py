"""`select` against leaps, and the labs of ISLR's chapters on resampling and selection."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit

FOLDER = Path(__file__).parents[1] / "r"
ANSWERS = json.loads((FOLDER / "subset_answers.json").read_text())


def table(name):
    return pl.read_csv(FOLDER / f"{name}.csv", null_values=["NA", ""]).drop_nulls()


def in_turn(frame):
    return frame.with_columns(fold=(pl.int_range(pl.len()) + 1) % 10)


@pytest.mark.parametrize("r", ANSWERS["searches"], ids=lambda r: f"{r['formula'][:9]}{r['method']}")
def test_each_size_is_that_of_leaps(r):
    options = {"method": r["method"], "weights": r.get("weights")}
    path = plainfit.select(r["formula"], table(r["table"]), **options).path()[1:]
    assert [set(each.split(" + ")) for each in path["terms"]] == list(map(set, r["terms"]))
    assert_allclose(path["cp"], r["cp"], rtol=1e-8, atol=1e-8)
    assert_allclose(np.diff(path["bic"]), np.diff(r["bic"]), atol=1e-8)
    assert path["chosen"].arg_max() == np.argmin(r["bic"])
    if "~ 0" not in r["formula"]:
        assert_allclose(path["r2", "adj_r2"], np.transpose([r["r2"], r["adj_r2"]]), rtol=1e-10)


def test_the_hitters_that_islr_prints():
    model = plainfit.select("Salary ~ .", FOLDER / "Hitters.csv")
    assert model.formula == "Salary ~ AtBat + Hits + Walks + CRBI + Division + PutOuts"
    printed = [91.5117981, -1.8685892, 7.6043976, 3.6976468, 0.6430169, -122.9515338, 0.2643076]
    assert_allclose(list(model.coef.values()), printed, atol=1e-7)


def test_cross_validation_searches_again_in_each_fold():
    model = plainfit.select("Salary ~ .", in_turn(table("Hitters")), criterion="cv", folds="fold")
    path = model.path()[1:]
    assert_allclose(path["held_out_rmse"] ** 2, ANSWERS["hitters_cv"], rtol=1e-9)
    assert len(model.coef) == 2 + np.argmin(ANSWERS["hitters_cv"])


def curves(frame, count):
    return [plainfit.fit(f"mpg ~ poly(horsepower, {k + 1})", frame) for k in range(count)]


def test_a_validation_set():
    auto, r = table("Auto"), ANSWERS["auto"]
    is_train = (pl.int_range(pl.len()) + 1).is_in(r["train"])
    found = [m.score(auto.filter(~is_train)).rmse ** 2 for m in curves(auto.filter(is_train), 3)]
    assert_allclose(found, r["validation"], rtol=1e-10)


def test_leaving_out_one_row_or_one_fold():
    models, r = curves(in_turn(table("Auto")), 5), ANSWERS["auto"]
    assert_allclose([m.score().rmse ** 2 for m in models], r["leave_one_out"], rtol=1e-10)
    assert_allclose([m.score(folds="fold").rmse ** 2 for m in models], r["ten_folds"], rtol=1e-10)
    assert_allclose([m.score(folds=10).rmse ** 2 for m in models], r["ten_folds"], rtol=0.03)


def test_the_bootstrap():
    model = plainfit.fit("mpg ~ horsepower", table("Auto"), std_errors="bootstrap")
    assert_allclose(model.coefficients()["std_error"], ANSWERS["auto"]["bootstrap"], rtol=0.07)
