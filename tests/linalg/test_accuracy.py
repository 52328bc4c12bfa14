"""Correct digits, against NIST's certified values and exact arithmetic."""

import json
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hard_designs import KINDS, hard_design
from rational import correct_digits, exactly, least_squares, robust_errors

import plainfit
from plainfit.linalg.extended import Extended, row_products

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{k}" for k in range(1, 6)]


@pytest.mark.parametrize("name", NIST)
def test_nist_to_13_digits_in_any_row_order(name, nist_folder, tmp_path):
    certified = json.loads((nist_folder / "certified.json").read_text())[name]
    path = nist_folder / f"{name}.csv"
    header, *lines = path.read_text().splitlines()
    rng = np.random.default_rng(0)
    for order in range(6):
        model = plainfit.fit(certified["formula"], path)
        table = model.coefficients()
        for column, key in (("estimate", "estimates"), ("std_error", "std_errors")):
            expected = [float(value) for value in certified[key]]
            assert table[column].to_list() == pytest.approx(expected, rel=1e-13, abs=0)
        assert model.stats.sigma == pytest.approx(float(certified["sigma"]), rel=1e-13, abs=0)
        assert model.stats.r2 == pytest.approx(float(certified["r2"]), rel=1e-12)
        path = tmp_path / f"{order}.csv"
        path.write_text("\n".join([header, *rng.permutation(lines)]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("rows", "seeds", "promised"), [(40, 12, 13), (2500, 3, 12), (12000, 2, 10)]
)
def test_hard_designs_keep_their_digits_and_never_overstate(kind, rows, seeds, promised):
    for seed in range(seeds):
        formula, data, columns, weights = hard_design(kind, seed, rows)
        model = plainfit.fit(formula, data, weights=weights)
        estimates, std_errors, _ = least_squares(columns, data["y"], data.get("w"))
        correct = correct_digits(model, estimates, std_errors)
        assert promised <= model.stats.digits <= correct


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rows", "seeds"), [(40, 16), (700, 2)])
def test_robust_and_clustered_errors_never_overstate(kind, rows, seeds):
    for seed in range(seeds):
        formula, data, columns, _ = hard_design(kind, seed, rows)
        data["w"] = np.random.default_rng(seed).lognormal(0, seed % 6, rows)
        data["firm"] = np.arange(rows) % 7
        plain = plainfit.fit(formula, data, weights="w")
        for name, cluster in [("HC0", None), ("HC2", None), ("HC3", None), ("HC0", "firm")]:
            model = plain.with_std_errors(name, cluster)
            exact = robust_errors(columns, data["y"], data["w"], name, data.get(cluster))
            errors = np.abs(model.coefficients()["std_error"].to_numpy() / exact - 1)
            assert not (errors > 10**-model.stats.digits).any()


@pytest.mark.parametrize("far", [1e2, 1e3, 1e4, 1e5, 1e6, 1e8])
def test_digits_hold_where_one_row_nearly_decides_the_fit(far):
    # With a cluster for each row, the jackknife is HC3.
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(12, 2))
        x[0] *= far
        y, w = x @ [1, 2] + 1e-3 * rng.normal(size=12), np.where(np.arange(12), 1.0, 50.0)
        exact = robust_errors([np.ones(12), *x.T], y, w, "HC3")
        for options in ({"std_errors": "HC3"}, {"cluster": np.arange(12)}):
            model = plainfit.fit_arrays(x, y, weights=w, **options)
            if "cluster" in options and not any("CR3" in note for note in model.notes):
                continue
            errors = np.abs(model.coefficients()["std_error"].to_numpy() / exact - 1)
            assert not (np.minimum(errors, 1) > 10**-model.stats.digits).any()
            assert not any("test for :" in note for note in model.notes)


def test_a_coefficient_that_is_only_rounding_is_zero():
    x, noise = np.random.default_rng(0).normal(1_000, 3, (2, 500))
    data = {"x": x, "y": x + noise}
    scores = {name: (values - values.mean()) / values.std() for name, values in data.items()}
    for model in (plainfit.fit("y ~ x", scores), plainfit.fit("scale(y) ~ scale(x)", data)):
        assert model.coefficients().row(0)[1] == 0 and model.stats.digits > 10
    even = plainfit.fit("y ~ x", {"x": [0.1, 0.2, 0.3, 0.4, 0.5], "y": [0.7, 0.3, 0.1, 0.3, 0.7]})
    assert even.coef["x"] == 0
    for model in (even, even.with_std_errors("HC3")):
        assert model.stats.f == model.test("x").f == model.anova()["sum_sq"][0] == 0


def test_a_sample_that_misleads_costs_no_digits(tmp_path):
    rng = np.random.default_rng(3)
    x = np.concatenate([rng.normal(size=600), 1e9 + rng.normal(size=20_000)])
    frame = pl.DataFrame({"x": x, "y": x % 7 + rng.normal(size=len(x))})
    frame.write_parquet(tmp_path / "sorted.parquet")
    model = plainfit.fit("y ~ x + x^2", tmp_path / "sorted.parquet", where="x > 1000")
    kept = exactly(x[600:])
    exact = least_squares([np.ones(len(kept)), kept, kept**2], frame["y"][600:])
    assert 10 <= model.stats.digits <= correct_digits(model, *exact[:2])


def test_an_offset_is_taken_without_rounding():
    rng = np.random.default_rng(4)
    x, base = rng.normal(size=50), rng.normal(size=50)
    y = 1e9 + x + base + rng.normal(size=50)
    model = plainfit.fit("y ~ x + offset(base)", {"x": x, "y": y, "base": base})
    exact = least_squares([np.ones(50), x], exactly(y) - exactly(base))
    assert 13 <= model.stats.digits <= correct_digits(model, *exact[:2])


@pytest.mark.parametrize("length", [1, 7, 8000])
def test_extended_products_have_30_digits(length):
    rng = np.random.default_rng(length)
    high = rng.uniform(0.9, 1, (2, length)) * [[1e-9], [-3e7]]
    values = Extended(high, high * rng.uniform(-1e-17, 1e-17, high.shape))
    first, second = (exactly(values.high[k]) + exactly(values.low[k]) for k in range(2))
    found = row_products(values, values)
    total = exactly(found.high[0]) + exactly(found.low[0])
    assert abs(total[1] / (first @ second) - 1) < 1e-30
    assert abs(total[0] / (first @ first) - 1) < 1e-30


@pytest.mark.parametrize("terms", ["x:C(g)", "x * C(g)"])
def test_a_placeholder_in_one_level_costs_the_others_nothing(terms):
    rng = np.random.default_rng(0)
    g, x = np.arange(40) % 2, rng.normal(size=40)
    y = 1 + g * x + 1e-6 * rng.normal(size=40)
    x[0] = 9_999_999_999
    model = plainfit.fit(f"y ~ {terms}", {"x": x, "y": y, "g": g})
    columns = [x * (1 - g), x * g] if ":" in terms else [x, g, x * g]
    exact = least_squares([np.ones(40), *columns], y)
    assert 13 <= model.stats.digits <= correct_digits(model, *exact[:2])


@pytest.mark.parametrize("seed", range(6))
def test_digits_hold_where_values_repeat_in_runs_as_long_as_the_samples_step(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(50, 10, (8, 128)).repeat(40, axis=1)
    y = columns[0] + rng.normal(size=128).repeat(40)
    model = plainfit.fit_arrays(columns.T, y)
    estimates, std_errors, _ = least_squares([np.ones(len(y)), *columns], y, None)
    assert 12 <= model.stats.digits <= correct_digits(model, estimates, std_errors)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ g + x"])
@pytest.mark.parametrize("spread", [1.0, 1e-2])
def test_many_levels_have_the_digits_that_they_claim(formula, spread):
    rng, levels, size = np.random.default_rng(0), 700, 3
    x = rng.normal(50, 10, (levels, 1)) + spread * rng.normal(size=(levels, size))
    y = x + rng.normal(size=(levels, 1)) + rng.normal(size=(levels, size))
    labels = np.repeat([f"a{at:03}" for at in range(levels)], size)
    model = plainfit.fit(formula, {"y": y.ravel(), "x": x.ravel(), "g": labels})

    x, y = (np.vectorize(Fraction)(each) for each in (x, y))
    x_means, y_means = x.sum(axis=1) / size, y.sum(axis=1) / size
    x, y = x - x_means[:, None], y - y_means[:, None]
    squares = (x * x).sum()
    slope = (x * y).sum() / squares
    variance = ((y - slope * x) ** 2).sum() / (x.size - levels - 1)
    apart = (x_means - x_means[0])[1:]
    estimates = ((y_means - y_means[0])[1:] - slope * apart).astype(float)
    errors = np.sqrt((variance * (Fraction(2, size) + apart**2 / squares)).astype(float))

    found = model.coefficients().filter(pl.col("term").str.starts_with("g"))
    allowed = 10**-model.stats.digits
    assert model.stats.digits >= 10
    assert (
        abs(found["estimate"] - estimates) <= allowed * np.maximum(abs(estimates), errors)
    ).all()
    assert (abs(found["std_error"] / errors - 1) <= allowed).all()


@pytest.mark.parametrize("gap", [1e-5, 1e-7, 1e-9])
@pytest.mark.parametrize("weighted", [False, True])
def test_sums_of_squares_keep_their_digits_beside_near_twins(gap, weighted):
    rng = np.random.default_rng(5)
    x, z, noise, apart = rng.normal(size=(4, 300))
    columns = {"x": x + 50, "twin": x + 50 + gap * apart, "z": z}
    y, w = x + z + apart + noise, rng.uniform(1, 3, 300) if weighted else None
    data = columns | {"y": y} | ({"w": w} if weighted else {})
    model = plainfit.fit("y ~ x + twin + z", data, weights="w" if weighted else None)
    matrix = [np.ones(300), *columns.values()]
    left = np.array([least_squares(matrix[:k], y, w)[2] for k in range(1, 5)])
    assert model.stats.r2 == pytest.approx(1 - left[-1] / left[0], rel=1e-12, abs=0)
    assert model.anova(1)["sum_sq"][:-1].to_list() == pytest.approx(
        -np.diff(left), rel=1e-11, abs=0
    )
