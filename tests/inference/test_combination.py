"""`linear_combination` against plain dense algebra."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import plainfit
from plainfit.inference.combination import linear_combination
from plainfit.linalg.matrix import Matrix
from plainfit.predict.grid import reference_grid

ROWS = 400


def table(levels=3):
    draws = np.random.default_rng(3)
    x, g = draws.normal(500, 4, ROWS), np.arange(ROWS) % levels
    y = 1_000 + 2 * x + g + draws.normal(0, 1 + g % 3)
    columns = {"x": x, "g": [f"g{k:02}" for k in g], "y": y, "w": draws.integers(1, 4, ROWS)}
    return pl.DataFrame(columns | {"site": draws.integers(0, 100, ROWS), "twice": 2 * x})


def at(fit, *parts):
    """Each part is a weight, and settings by name."""
    grid = reference_grid(fit)
    named = {each.name: each for each in grid.inputs}
    return grid.contrast(*((w, {named[n]: v for n, v in each.items()}) for w, each in parts))


def dense(x, g, levels):
    return np.column_stack([np.ones(len(x)), np.array(x) - 500, np.eye(levels)[g, 1:]])


@pytest.mark.parametrize("levels", [3, 40])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("kind", ["classical", "HC0", "HC3"])
def test_fitted_values_and_differences(levels, weights, kind):
    data = table(levels)
    fit = plainfit.fit("y ~ x + g", data, weights=weights, std_errors=kind)._fit
    root = np.sqrt(data["w"].to_numpy()) if weights else np.ones(ROWS)
    columns = root[:, None] * dense(data["x"], np.arange(ROWS) % levels, levels)
    solver, y, df = np.linalg.pinv(columns), root * data["y"].to_numpy(), ROWS - levels - 1
    residuals, leverage = y - columns @ solver @ y, np.diag(columns @ solver)
    squares = {
        "classical": residuals @ residuals / df,
        "HC0": residuals**2,
        "HC3": (residuals / (1 - leverage)) ** 2,
    }[kind]
    after, before = {"x": [490.0, 512.0], "g": ["g00", "g02"]}, {"x": [500.0] * 2, "g": "g01"}
    rows = dense(after["x"], [0, 2], levels), dense(before["x"], [1, 1], levels)
    for weight in (0, -1, 0.5):
        mix = (rows[0] + weight * rows[1]) @ solver
        estimate, error = mix @ y, np.sqrt((mix**2 * squares).sum(axis=1))
        found = linear_combination(fit, *at(fit, (1, after), (weight, before)))
        assert found.estimate == approx(estimate, rel=1e-10)
        assert found.std_error == approx(error, rel=1e-10) and found.df == df
        ends = stats.t.interval(0.9, df, estimate, error)
        assert found.range(0.9) == approx(np.array(ends), rel=1e-10)
        t, p_value = found.test()
        assert t == approx(estimate / error, rel=1e-10)
        assert p_value == approx(2 * stats.t.sf(abs(estimate / error), df), rel=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"cluster": "site"}, {"cluster": "site", "std_errors": "HC2"}, {"quantile": 0.25}],
)
def test_one_coefficient_has_its_row_of_the_table(options):
    model = plainfit.fit("y ~ x + g", table(), **options)
    found = linear_combination(model._fit, Matrix(4, np.eye(4)[:, 1:], np.arange(4), []))
    ours = np.array([found.estimate, found.std_error, *found.test(), *found.range(0.95)])
    assert approx(model.coefficients()[1:, 1:].to_numpy(), rel=1e-8) == ours.T


def test_what_the_data_cannot_determine_is_nan():
    fit = plainfit.fit("y ~ x + twice", table())._fit
    rows, constant = at(fit, (1, {"x": [501.0, 501.0], "twice": [1_002.0, 990.0]}))
    slope, intercept = np.polyfit(*table()["x", "y"], 1)
    found = linear_combination(fit, rows, constant)
    assert found.estimate == approx([intercept + 501 * slope, np.nan], nan_ok=True)
    assert np.isnan(found.std_error).tolist() == [False, True]
    without = linear_combination(fit, rows, constant, without=(2,))
    assert without.range(0.95) == approx(found.range(0.95)[:, [0, 0]])


def test_what_the_clusters_cannot_measure_has_an_estimate_and_no_error():
    fit = plainfit.fit("y ~ x + g", table(10), cluster="g")._fit
    after, before = {"x": [501.0, 500.0], "g": ["g00", "g01"]}, {"x": [500.0] * 2, "g": "g00"}
    found = linear_combination(fit, *at(fit, (1, after), (-1, before)))
    assert np.isfinite(found.estimate).all()
    assert np.isnan(found.range(0.95)).tolist() == [[False, True]] * 2
