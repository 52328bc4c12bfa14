"""A weighted fit's range for a row that has no weight."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from prediction_tables import weighted
from pytest import approx

import plainfit

RELEASED = Path(__file__).parents[1] / "model_files"


def covered(model, kind, **options):
    new = weighted(kind, 4000, seed=99)
    found = model.predict(new.drop("w"), **options)
    return ((found["low"] <= new["y"]) & (new["y"] <= found["high"])).mean()


@pytest.mark.parametrize("kind", ["people", "shares", "precisions"])
@pytest.mark.parametrize(
    ("formula", "quantile", "interval"),
    [
        ("y ~ x", None, "calibrated"),
        ("y ~ x", None, "prediction"),
        ("log(y) ~ x", None, "calibrated"),
        ("y ~ x", 0.75, "calibrated"),
    ],
)
def test_it_covers_rows_like_those_fitted(kind, formula, quantile, interval):
    models = (
        plainfit.fit(formula, weighted(kind, seed=seed), weights="w", quantile=quantile)
        for seed in range(5)
    )
    shares = [covered(model, kind, interval=interval) for model in models]
    assert np.mean(shares) == approx(0.95, abs=0.015)


@pytest.mark.parametrize("factor", [1e-30, 1e-6, 1e30])
@pytest.mark.parametrize(("formula", "quantile"), [("log(y) ~ x", None), ("y ~ x", 0.5)])
def test_the_scale_of_the_weights_never_matters(factor, formula, quantile):
    table = weighted("precisions")
    scaled = table.with_columns(pl.col("w") * factor)
    one, other = (plainfit.fit(formula, t, weights="w", quantile=quantile) for t in (table, scaled))
    bare = table.drop("w")
    for ours, theirs in ((table, scaled), (bare, bare)):
        expected = one.predict(ours).drop("note").to_numpy()
        assert other.predict(theirs).drop("note").to_numpy() == approx(expected, rel=1e-7)
        expected = dataclasses.astuple(one.score(ours))
        assert dataclasses.astuple(other.score(theirs)) == approx(expected, rel=1e-6)
    assert str(other.explain()) == str(one.explain())


def test_the_weighted_rmse_is_in_the_responses_units():
    x, y, w = weighted("people").to_numpy().T
    misses = y - np.polyval(np.polyfit(x, y, 1, w=np.sqrt(w)), x)
    model = plainfit.fit("y ~ x", weighted("people"), weights="w")
    expected = np.average(misses**2, weights=w) ** 0.5
    assert re.search(rf"Weighted RMSE +{expected:.4g} ", str(model))
    assert re.search(rf"weighted RMSE = .* = {expected:.6g}", str(model.steps()))


@pytest.mark.parametrize("interval", ["calibrated", "prediction"])
def test_equal_weights_are_no_weights(interval):
    table = weighted("precisions").with_columns(w=1000.0)
    plain, heavy = (
        plainfit.fit("y ~ x", table, weights=name).predict(table.drop("w"), interval=interval)
        for name in (None, "w")
    )
    assert heavy.drop("note").to_numpy() == approx(plain.drop("note").to_numpy())


def test_rows_with_and_without_a_weight_can_be_mixed():
    model = plainfit.fit("y ~ x", weighted("precisions"), weights="w")
    alone = pl.concat([model.predict({"x": 1.0}), model.predict({"x": 9.0, "w": 4.0})])
    mixed = model.predict({"x": [1.0, 9.0], "w": [None, 4.0]})
    assert mixed.drop("note").to_numpy() == approx(alone.drop("note").to_numpy())
    assert mixed["note"].equals(alone["note"])


@pytest.mark.parametrize("kind", ["people", "precisions"])
def test_a_version_1_file_gets_such_a_range_too(kind):
    model = plainfit.load(RELEASED / f"version_1_{kind}.json")
    assert covered(model, kind) == approx(0.95, abs=0.02)
    low, high = model.predict({"x": 5}).row(0)[1:3]
    assert 55 < high - low < 80
