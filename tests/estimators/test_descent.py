"""Gradient descent, against NIST, LAPACK and descent done on the rows."""

import json

import numpy as np
import pytest

import plainfit
from plainfit import PlainfitError
from plainfit.estimators.descent import descent_path

AMES = plainfit.example("ames")


def values(model):
    return np.array(list(model.coef.values()))


def test_the_path_is_gradient_descent_on_the_standardized_rows():
    X, y = AMES["area", "bedrooms", "year_built"].to_numpy(), AMES["price"].to_numpy()
    path = descent_path(plainfit.fit("price ~ area + bedrooms + year_built", AMES)._fit)
    Z, slopes = (X - X.mean(axis=0)) / X.std(axis=0), np.zeros(3)
    for step in range(20):
        residuals, raw = y - y.mean() - Z @ slopes, slopes / X.std(axis=0)
        assert path.steps[step] == step
        assert path.loss[step] == pytest.approx(np.mean(residuals**2))
        assert path.coefficients[step] == pytest.approx([y.mean() - X.mean(axis=0) @ raw, *raw])
        slopes = slopes + path.step_size * Z.T @ residuals / len(y)
    assert path.converged
    assert path.loss[-1] == pytest.approx(path.least_loss, rel=1e-14)


def test_the_fit_is_the_end_of_the_path_and_lapacks_answer():
    formula = "price ~ area + bedrooms"
    model = plainfit.fit(formula, AMES, solver="gradient")
    path = descent_path(plainfit.fit(formula, AMES)._fit)
    X = np.column_stack([np.ones(len(AMES)), AMES["area", "bedrooms"]])
    assert values(model) == pytest.approx(np.linalg.lstsq(X, AMES["price"])[0], rel=1e-10)
    assert values(model) == pytest.approx(path.coefficients[-1], rel=1e-15)
    assert f"took {path.steps[-1]} steps" in model.notes[-1]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("price ~ 1", {}),
        ("price ~ 0 + area + bedrooms", {}),
        ("price ~ 0 + building_type + area", {"weights": "quality"}),
        ("log(price) ~ area * building_type + offset(log(area))", {"std_errors": "HC3"}),
        ("price ~ area + I(2 * area) + neighborhood", {"where": "bedrooms > 1"}),
        ("price ~ year_built + year_built^2 + year_built^3", {}),
        ("I(2 * area + bedrooms) ~ area + bedrooms", {}),
        ("I(0 * area + 3) ~ bedrooms", {}),
    ],
)
def test_it_reaches_the_exact_fit(formula, options):
    model = plainfit.fit(formula, AMES, solver="gradient", **options)
    exact = plainfit.fit(formula, AMES, **options)
    np.testing.assert_allclose(
        model.coefficients()[:, 1:3], exact.coefficients()[:, 1:3], rtol=1e-7
    )
    assert 6 <= model.stats.digits <= exact.stats.digits


@pytest.mark.parametrize("name", ["Norris", "Pontius", "NoInt1", "Wampler1", "Wampler4"])
def test_the_digits_claimed_are_there(name, nist_folder):
    nist = json.loads((nist_folder / "certified.json").read_text())[name]
    model = plainfit.fit(nist["formula"], nist_folder / f"{name}.csv", solver="gradient")
    certified, errors = (np.array(nist[key], dtype=float) for key in ("estimates", "std_errors"))
    # NIST certifies 15 digits of the decimal data's answer, which doubles keep 13 of.
    allowed = np.maximum(np.abs(certified), errors) * 10 ** -min(model.stats.digits, 13)
    assert model.stats.digits >= 6
    assert (np.abs(values(model) - certified) <= allowed).all()


def test_nearly_repeated_columns_are_refused_and_still_have_a_path():
    formula = "price ~ bedrooms + area + I(area + bathrooms / 100)"
    with pytest.raises(PlainfitError, match=r"would need .* a mix of area and I\(area"):
        plainfit.fit(formula, AMES, solver="gradient")
    path = descent_path(plainfit.fit(formula, AMES)._fit)
    assert not path.converged
    assert (np.diff(path.loss) <= 0).all()
    assert path.loss[-1] > 1.001 * path.least_loss


def test_a_coefficient_that_rounding_swamps_is_refused():
    x, z = np.random.default_rng(0).normal(size=(2, 50))
    with pytest.raises(PlainfitError, match="6 are needed"):
        plainfit.fit("y ~ x + z", {"x": x, "z": z, "y": x + 1e-12 * z}, solver="gradient")


def test_a_quantile_fit_has_no_path():
    with pytest.raises(PlainfitError, match="rests on squared error"):
        descent_path(plainfit.fit("price ~ area", AMES, quantile=0.5)._fit)
