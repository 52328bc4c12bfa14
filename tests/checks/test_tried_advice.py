"""Advice that changes predictions is tried: it helps, says by how much, and comes to an end."""

import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import plainfit
from plainfit.checks import proposals
from plainfit.data import base
from plainfit.formatting import rounded
from plainfit.present.text.checks import pasted

sys.path.insert(0, str(Path(__file__).parents[2]))
from benchmarks import advice_error

FOLDER = Path(__file__).parents[1] / "r"
SHAPES = {
    "quadratic": lambda x: (x - 4) ** 2 / 4,
    "logarithmic": lambda x: 3 * np.log(x),
    "s-shaped": lambda x: 4 * np.tanh(x - 5),
    "kink": lambda x: 2 * np.maximum(x - 6, 0),
}


def table(shape="quadratic", rows=500, seed=0):
    rng = np.random.default_rng(seed)
    x, (z, noise) = rng.uniform(0.1, 10, rows), rng.normal(size=(2, rows))
    g = rng.integers(25, size=rows)
    return pl.DataFrame({"y": SHAPES[shape](x) + z + noise, "x": x, "z": z, "g": g})


def finding(model, check="linearity"):
    return next(each for each in model.check().findings if each.check == check)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_a_real_curve_gets_a_formula_that_cures_it(shape, seed):
    data = table(shape, seed=seed).rename({"x": "x's $"})
    model = plainfit.fit("y ~ `x's $` + z", data)
    advice = finding(model).advice[0]
    formula = model.check().records()[0]["advice"].splitlines()[0]
    assert shlex.split(pasted(advice, command_line=True)) == [formula]
    assert "^" not in formula and ("log(" in formula) == (shape == "logarithmic")
    better = plainfit.fit(formula, data)
    assert finding(better).verdict == "ok"
    before, after = (rounded(each.score().rmse) for each in (model, better))
    assert advice.words.endswith(f"lowers the held-out RMSE from {before} to {after}")


@pytest.mark.parametrize(
    "curve", ["ns(x, 2)", "bs(x, 3)", "poly(x, 2)", "x + x^2", "clip(x, 1, 9)"]
)
@pytest.mark.parametrize("impute", [False, True])
def test_a_curve_that_is_too_stiff_is_replaced(curve, impute):
    data = table("s-shaped", 2_000)
    found = finding(plainfit.fit(f"y ~ {curve} + z", data, impute=impute))
    formula = found.advice[0].value
    assert found.terms[0] in ("x", "clip(x, 1, 9)")
    assert formula.startswith("y ~ ns(") and formula.count("x") == 1
    assert finding(plainfit.fit(formula, data)).verdict != "problem"


def test_a_spline_that_fits_raises_no_alarm():
    models = (plainfit.fit("y ~ ns(x, 8) + z", table("s-shaped", 200, seed)) for seed in range(40))
    assert sum(finding(model).verdict == "problem" for model in models) <= 1


def test_a_curve_goes_into_an_interaction_only_where_that_helps():
    data = table().with_columns(b=pl.col("g") % 2 == 0)
    assert finding(plainfit.fit("y ~ x * b + z", data)).advice[0].value.endswith(" + x:b")
    data = data.with_columns(y=pl.col("y") + pl.col("b") * (pl.col("x") - 4) ** 2 / 2)
    assert finding(plainfit.fit("y ~ x * b + z", data)).advice[0].value.endswith("):b")


def test_a_dot_is_kept_where_that_is_shorter():
    rest = np.random.default_rng(1).normal(size=(6, 500))
    data = table().with_columns(**{f"other_{at}": each for at, each in enumerate(rest)})
    assert finding(plainfit.fit("y ~ . - g", data)).advice[0].value == "y ~ . - x - g + ns(x, 2)"


def test_clusters_are_kept_whole():
    """Each has its own x and its own error, so a curve can only learn the clusters by heart."""
    rng = np.random.default_rng(3)
    (x, shared), g = rng.normal(size=(2, 12)), rng.permutation(600) % 12
    data = {"y": x[g] + shared[g] + rng.normal(size=600) / 5, "x": x[g], "g": g}
    assert finding(plainfit.fit("y ~ x", data)).advice[0].option == "formula"
    assert not any(a.option for a in finding(plainfit.fit("y ~ x", data, cluster="g")).advice)
    model = plainfit.fit("y ~ x + z", table(), cluster="g")
    assert f"from {rounded(model.score(folds=5).rmse)} to" in finding(model).advice[0].words


def test_a_finding_stands_when_nothing_helps():
    model = plainfit.fit("price ~ area + bedrooms", plainfit.example("ames"))
    found = finding(model, "constant_variance")
    assert found.verdict == "problem" and found.advice[0].option == "std_errors"
    assert found.advice[1].option is None
    assert "log of price was tried, and is not advised" in found.advice[1].words


@pytest.mark.parametrize("seed", [3, 4])
def test_a_curve_under_a_log_is_not_left_to_run_away(seed):
    rng = np.random.default_rng(seed)
    x = rng.exponential(size=300)
    data = {"x": x, "y": np.exp(x / 4 + 0.08 * x**2 + rng.normal(size=300) / 2)}
    formula = finding(plainfit.fit("log(y) ~ x", data)).advice[0].value
    free, advised = (
        plainfit.fit(each, data).predict({"x": 2 * x.max()})["prediction"][0]
        for each in ("log(y) ~ ns(x, 2)", formula)
    )
    assert advised < 2 * data["y"].max() < free


def test_a_median_is_advised_only_where_it_costs_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1_000)
    for noise, is_advised in (
        (rng.standard_t(3, 1_000), True),
        (rng.exponential(size=1_000), False),
    ):
        found = finding(plainfit.fit("y ~ x", {"y": x + noise, "x": x}), "normality")
        assert (found.advice[0].option == "quantile") == is_advised


def test_a_log_is_not_advised_of_a_column_that_has_a_zero_outside_the_sample():
    data = table("logarithmic", 40_000)
    assert finding(plainfit.fit("y ~ x + z", data)).advice[0].value == "y ~ log(x) + z"
    data[7, "x"] = 0.0
    assert "log" not in finding(plainfit.fit("y ~ x + z", data)).advice[0].value


def test_the_sample_depends_on_neither_blocks_nor_dask(monkeypatch):
    import dask.dataframe as dd

    data = table(rows=30_000)
    (advice,) = finding(plainfit.fit("y ~ x + z", data)).advice
    assert "In a sample of 6,000 rows, that lowers" in advice.words
    monkeypatch.setattr(base, "block_rows", lambda columns: 4_321)
    for rows in (data, dd.from_pandas(data.to_pandas(), npartitions=3)):
        assert finding(plainfit.fit("y ~ x + z", rows)).advice == (advice,)


def test_a_large_panel_is_sampled_by_its_units():
    data = table(rows=60_000).with_columns(g=np.arange(60_000) // 3)
    assert finding(plainfit.fit("y ~ x + z | g", data)).advice[0].value.startswith("y ~ ns(x, ")


def test_a_clean_model_tries_nothing(monkeypatch):
    monkeypatch.setattr(proposals, "Trial", None)
    assert finding(plainfit.fit("y ~ x + x^2 + z", table())).verdict == "ok"


def test_a_chosen_model_gets_a_curve_but_keeps_what_the_search_kept():
    gap = np.random.default_rng(1).normal(size=500)
    data = table().with_columns(twin=pl.col("z") + gap / 20, y=pl.col("y") + gap)
    model = plainfit.select("y ~ x + z + twin", data)
    assert "ns(x, 2)" in finding(model).advice[0].value
    found = finding(model, "collinearity")
    assert found.verdict == "problem" and not any(each.option for each in found.advice)


@pytest.mark.parametrize(
    ("rows", "formula"),
    [
        (lambda: plainfit.example("ames"), "price ~ area + bedrooms + year_built + garage_cars"),
        (
            lambda: pl.read_csv(FOLDER / "Hitters.csv"),
            "Salary ~ .",
        ),
    ],
    ids=["ames", "hitters"],
)
def test_following_the_first_advice_ends_and_does_no_harm(rows, formula):
    splits = (advice_error.split(rows(), seed) for seed in range(3))
    runs = [advice_error.followed(formula, *each) for each in splits]
    assert all(1 < len(run.steps) <= 10 for run in runs)
    assert np.median([max(run.ratios) for run in runs]) <= advice_error.WORST
    assert np.median([run.ratios[-1] for run in runs]) < 0.97
