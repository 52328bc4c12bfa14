"""Quantile fits, against quantreg, a general LP solver and exact arithmetic."""

import json
import math
import pickle
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.linalg.quantile import search

ANSWERS = json.loads((Path(__file__).parents[1] / "quantile_answers.json").read_text())
SMALL = {
    "x": [1, 2, 3, 4, 5, 6, 7, 8],
    "y": [3, 5, 4, 8, 9, 12, 11, 15],
    "g": list("aabbccab"),
}


@cache
def many_rows():
    i = np.arange(1, 60_001)

    def wave(step):
        return (i * i * step + i) % 1_000_003 / 1_000_003

    x, z, k = 10 * wave(7919), np.exp(3 * wave(104729)), i % 7
    y = 2 + x - z / 5 + k / 2 + (1 + x / 4) * np.tan(3 * (wave(611) - 0.5))
    return pl.DataFrame({"x": x, "z": z, "k": k, "w": 1 + i % 3, "y": y, "stars": np.floor(y / 4)})


def values(model):
    return np.array(list(model.coef.values()))


def check_loss(residuals, quantile, weights=1.0):
    return float(np.sum(weights * residuals * (quantile - (residuals < 0))))


@pytest.mark.parametrize("r", ANSWERS, ids=lambda r: f"{r['formula'][:40]}, {r['quantile']}")
def test_quantregs_answers(r):
    table = many_rows() if r["table"] == "many" else plainfit.example("ames")
    model = plainfit.fit(r["formula"], table, quantile=r["quantile"], weights=r.get("weights"))
    assert model.stats.loss == pytest.approx(r["loss"], rel=1e-11)
    if "estimates" in r:
        found = model.coefficients()
        assert found["estimate"].to_list() == pytest.approx(r["estimates"], rel=1e-9)
        # quantreg takes 1.5e-8 from each gap between the neighbouring fits, whatever the units.
        assert found["std_error"].to_list() == pytest.approx(r["std_errors"], rel=1e-5)
        assert found["p_value"].to_list() == pytest.approx(r["p_values"], abs=1e-5)
        if "aic" in r:
            assert model.stats.aic == pytest.approx(r["aic"], rel=1e-11)
        if "Intercept" in model.coef:
            assert model.stats.r1 == pytest.approx(1 - r["loss"] / r["baseline"], rel=1e-9)


@pytest.mark.parametrize("narrow_bands", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_the_coefficients_reach_a_general_solvers_minimum(seed, narrow_bands, monkeypatch):
    random = np.random.default_rng(seed)
    n = 900 if narrow_bands else random.choice([5, 12, 60])
    if narrow_bands:
        for name, rows in {"_SAMPLE_ROWS": 25, "_BAND_ROWS": 12, "_ROWS_A_COLUMN": 3}.items():
            monkeypatch.setattr(search, name, rows)
    x, g = random.normal(size=n), np.minimum(random.geometric(0.5, n), 6)
    y = x + g + random.standard_t(2, n) * g
    if seed % 2:
        x, y = np.round(x), np.round(y) / 10
    w = random.lognormal(0, 2, n) if seed % 3 == 0 else np.ones(n)
    quantile = random.choice([0.5, 0.5, 0.1, 0.75, 0.99])
    table = {"x": x, "y": y, "g": g, "w": w}
    model = plainfit.fit("y ~ x + C(g)", table, quantile=quantile, weights="w")

    X = np.column_stack([np.ones(n), x, g[:, None] == np.unique(g)[1:]])
    dual = linprog(-y, A_eq=X.T, b_eq=(1 - quantile) * w @ X, bounds=np.c_[0 * w, w])
    least = check_loss(y + X @ dual.eqlin.marginals, quantile, w)
    reached = check_loss(y - X @ np.nan_to_num(values(model)), quantile, w)
    assert reached == pytest.approx(least, rel=1e-9, abs=1e-12)
    assert model.stats.loss == pytest.approx(reached, rel=1e-11, abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_weights_that_span_ten_powers_of_ten(seed):
    random = np.random.default_rng(seed)
    g = np.minimum(random.geometric(0.5, 5_000), 12)
    y, w = np.round(g + random.standard_cauchy(len(g))), random.lognormal(0, 3, len(g))
    model = plainfit.fit("y ~ 0 + C(g)", {"y": y, "g": g, "w": w}, quantile=0.5, weights="w")
    medians = [
        np.quantile(y[g == level], 0.5, weights=w[g == level], method="inverted_cdf")
        for level in np.unique(g)
    ]
    np.testing.assert_allclose(values(model), medians, rtol=1e-13)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 10, 100, 30_000, 30_001])
@pytest.mark.parametrize("quantile", [0.5, 0.25, 0.9])
def test_an_intercept_alone_is_the_sample_quantile(n, quantile):
    y = np.random.default_rng(n).lognormal(size=n)
    expected = np.quantile(y, quantile, method="averaged_inverted_cdf")
    found = plainfit.fit("y ~ 1", {"y": y}, quantile=quantile).coef["Intercept"]
    assert found == pytest.approx(expected, rel=1e-15)


def test_each_level_gets_its_own_median_and_a_note_says_that_it_is_one_of_many():
    assert plainfit.fit("y ~ 1", SMALL, quantile=0.5).coef == {"Intercept": 8.5}
    model = plainfit.fit("y ~ g", SMALL, quantile=0.5)
    assert model.coef == {"Intercept": 5, "g[b]": 3, "g[c]": 5.5}
    assert "midway" in model.notes[0]
    ames = plainfit.example("ames")
    medians = ames.group_by("neighborhood").agg(pl.col("price").median()).sort("neighborhood")
    model = plainfit.fit("price ~ 0 + neighborhood", ames, quantile=0.5)
    assert values(model) == pytest.approx(medians["price"].to_numpy(), rel=1e-14)


@pytest.mark.parametrize("placeholder", [1e9, 1e18, 1e60])
def test_the_size_of_an_outlier_changes_nothing(placeholder):
    table = many_rows()[:301]

    def with_first(value):
        changed = table.with_columns(table["y"].clone().scatter(0, value))
        return plainfit.fit("y ~ x + z", changed, quantile=0.5)

    mild, wild = with_first(1000.0), with_first(placeholder)
    assert values(wild) == pytest.approx(values(mild), rel=1e-12)
    assert wild.covariance() == pytest.approx(mild.covariance(), rel=1e-9)
    predictions = (model.predict(table[:3], interval=None)["prediction"] for model in (wild, mild))
    np.testing.assert_allclose(*predictions, rtol=1e-12)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_change_no_test(unit):
    table = many_rows()[:500]
    scaled = table.with_columns(pl.col("y") * unit, pl.col("x") / unit)
    t = (plainfit.fit("y ~ x + z", d, quantile=0.3).coefficients()["t"] for d in (table, scaled))
    np.testing.assert_allclose(*t, rtol=1e-9)


def test_blocks_row_order_and_left_out_rows_change_nothing(monkeypatch):
    table, formula = many_rows()[:700], "y ~ x * C(k)"
    expected = plainfit.fit(formula, table.filter(pl.col("w") > 1), quantile=0.5).coefficients()
    monkeypatch.setattr(base, "block_rows", lambda columns: 37)
    found = plainfit.fit(formula, table.reverse(), quantile=0.5, where="w > 1").coefficients()
    np.testing.assert_allclose(found[:, 1:3], expected[:, 1:3], rtol=1e-9)


def test_redundant_terms_are_left_out():
    table = many_rows()[:401].with_columns(twice=2 * pl.col("x"), five=5)
    plain = plainfit.fit("y ~ x + C(k)", table, quantile=0.4).coefficients()
    model = plainfit.fit("y ~ five + x + twice + C(k) + k", table, quantile=0.4)
    assert [term for term, value in model.coef.items() if math.isnan(value)] == [
        "five",
        "twice",
        "k",
    ]
    np.testing.assert_allclose(model.coefficients().drop_nulls()[:, 1:3], plain[:, 1:3], rtol=1e-9)


def test_a_level_with_one_row_has_no_standard_error_and_spoils_no_other():
    table = many_rows()[:600].with_columns(odd=pl.int_range(600) == 7)
    model = plainfit.fit("y ~ x + odd", table, quantile=0.41)
    without = plainfit.fit("y ~ x", table.filter(~pl.col("odd")), quantile=0.41)
    *errors, own = model.coefficients()["std_error"]
    assert own is None
    assert "no standard error for odd" in model.notes[-1]
    # One more row narrows the bandwidth by a part in 1,800.
    assert errors == pytest.approx(without.coefficients()["std_error"].to_list(), rel=1e-3)


def exact_polynomial(xs, ys):
    """The coefficients of the polynomial through these points, by Lagrange's formula."""
    total = np.zeros(len(xs), dtype=object)
    for x, y in zip(xs, ys, strict=True):
        term = np.array([y], dtype=object)
        for other in set(xs) - {x}:
            term = (np.append(0, term) - other * np.append(term, 0)) / (x - other)
        total += term
    return total


def test_the_digits_claimed_on_filip_are_there(nist_folder):
    table = pl.read_csv(nist_folder / "Filip.csv")
    model = plainfit.fit("y ~ poly(x, 10, raw=True)", table, quantile=0.5)
    misses = (table["y"] - model.predict(table, interval=None)["prediction"]).abs()
    through = table[misses.arg_sort()[:11]]
    exact = exact_polynomial(*([*map(Fraction, through[name])] for name in "xy")).astype(float)
    sizes = np.maximum(np.abs(exact), model.coefficients()["std_error"].to_numpy())
    assert model.stats.digits >= 10
    assert (np.abs(values(model) - exact) <= sizes * 10**-model.stats.digits).all()


def test_exact_and_nearly_exact_fits():
    x = np.arange(20.0)
    exact = plainfit.fit("y ~ x", {"x": x, "y": 2 * x + 1}, quantile=0.8)
    assert (exact.coef, exact.stats.loss, exact.stats.r1) == ({"Intercept": 1, "x": 2}, 0, 1)
    mostly_zero = plainfit.fit("y ~ x", {"x": x, "y": x * (x % 7 == 3)}, quantile=0.3)
    assert mostly_zero.coef == {"Intercept": 0, "x": 0}
    assert mostly_zero.stats.digits > 12


def test_statistics_of_squared_error_are_absent_and_the_rest_survive_saving():
    model = plainfit.fit("y ~ x", SMALL, quantile=0.25)
    stats, residuals = model.stats, SMALL["y"] - np.polyval(values(model)[::-1], SMALL["x"])
    assert np.isnan([stats.sigma, stats.r2, stats.adj_r2, stats.f, stats.p_value]).all()
    heavier = plainfit.fit("y ~ x", SMALL | {"w": 3}, quantile=0.25, weights="w")
    assert heavier.stats.aic == pytest.approx(stats.aic)
    assert stats.sse == pytest.approx(residuals @ residuals)
    assert str(pickle.loads(pickle.dumps(model))) == str(model)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(({"quantile": bad}, "between 0 and 1") for bad in (0, 1, 50, "0.5", math.nan, [0.1])),
        ({"std_errors": "HC3"}, "Leave out std_errors"),
        ({"cluster": "g"}, "Leave out cluster"),
        ({"solver": "gradient"}, "Leave out solver"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(PlainfitError, match=words):
        plainfit.fit("y ~ x", SMALL, **{"quantile": 0.5} | options)


def test_a_median_through_zeros_is_exactly_zero():
    model = plainfit.fit(
        "y ~ x", {"x": range(10), "y": [0, 0, 0, 5, 0, 0, 9, 0, 0, 0]}, quantile=0.5
    )
    assert model.coef == {"Intercept": 0, "x": 0}
    assert model.predict({"x": [0, 3, 40]})["prediction"].to_list() == [0, 0, 0]
    assert "e-" not in str(model.explain())


@pytest.mark.parametrize("lone", ["A", "z"])
def test_only_a_level_with_one_row_loses_its_range(lone):
    x, noise = np.random.default_rng(0).normal(size=(2, 121))
    rows = pl.DataFrame({"x": x, "g": [*"abc" * 40, lone], "y": x + noise})
    model = pickle.loads(pickle.dumps(plainfit.fit("y ~ x + g", rows, quantile=0.5)))
    ranges = model.predict({"x": 0.5, "g": [lone, "a", "b"]}, interval="confidence")
    assert ranges["low"].is_null().to_list() == [True, False, False]
    assert "more in the median of y (95% range" in model.explain().text(100)
    # The lone row tells nothing of the others, but for a slightly narrower bandwidth.
    without = plainfit.fit("y ~ x + g", rows[:-1], quantile=0.5)
    expected = without.predict({"x": 0.5, "g": ["a", "b"]}, interval="confidence")
    widths, wanted = ((each["high"] - each["low"]).to_list() for each in (ranges[1:], expected))
    assert widths == pytest.approx(wanted, rel=0.02)


def test_group_medians_where_most_of_many_rows_are_equal():
    draws = np.random.default_rng(1)
    x, noise, g = *draws.normal(size=(2, 300_000)), draws.integers(8, size=300_000)
    y = np.where(draws.random(len(g)) < 0.7, 0, 5 + x + noise)
    model = plainfit.fit("y ~ C(g)", {"g": g, "y": y}, quantile=0.5)
    assert values(model).tolist() == [0] * 8


def test_a_wide_tie_is_not_searched_band_by_band(monkeypatch):
    sizes, minimize = [], search.minimize
    monkeypatch.setattr(
        search, "minimize", lambda c, *rest: sizes.append(c.matrix.rows) or minimize(c, *rest)
    )
    draws = np.random.default_rng(0)
    x, noise = draws.normal(size=(2, 50_000))
    y = np.where(draws.random(len(x)) < 0.7, 0, np.exp(x + noise))
    assert values(plainfit.fit_arrays(x, y, quantile=0.5)).tolist() == [0, 0]
    assert sum(sizes) < 3.5 * len(x)


def test_the_ends_of_a_tie_between_two_large_categories_are_found():
    draws = np.random.default_rng(7)
    g, h = draws.integers(150, size=(2, 9_000))
    y = np.sin(g) + np.cos(h) + draws.normal(size=len(g))
    model = plainfit.fit("y ~ C(g) + C(h)", {"g": g, "h": h, "y": y}, quantile=0.5)
    assert "midway" in model.notes[0]
    assert model.stats.loss == pytest.approx(3489.484858322, rel=1e-10)  # quantreg's


@pytest.mark.parametrize("weight", [1e7, 1e9, 1e11])
def test_one_heavy_row_does_not_make_the_data_look_changed(weight):
    rows = {"x": [1, 2, 3], "p": [0.2, 0.4, 0.3], "w": [1, 5, weight]}
    model = plainfit.fit("p ~ x", rows, weights="w", quantile=0.5)
    assert model.predict({"x": 1})["prediction"][0] == pytest.approx(0.5)


@pytest.mark.parametrize("seed", [1, 3])
def test_group_medians_where_only_some_groups_are_mostly_zeros(seed):
    draws = np.random.default_rng(seed)
    g = draws.integers(6, size=60_000)
    y = np.where(draws.random(len(g)) < 0.35 + g / 12, 0, draws.lognormal(size=len(g)))
    model = plainfit.fit("y ~ C(g)", {"g": g, "y": y}, quantile=0.5)
    found = model.predict({"g": range(6)}, interval=None)["prediction"].to_list()
    assert found == pytest.approx([np.median(y[g == k]) for k in range(6)], abs=1e-12)
