"""Two-stage least squares, against its definition."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panel_support import dummies, random_panel, slopes, without_singletons
from rational import exactly

import plainfit
from plainfit import PlainfitError

PANEL = random_panel(0, rows=300).with_columns(one=1.0)


def columns(table, *expressions):
    return table.select(e.alias(str(at)) for at, e in enumerate(expressions)).to_numpy() * 1.0


def two_stages(y, x, z):
    fitted = z @ np.linalg.lstsq(z, x)[0]
    estimates = np.linalg.lstsq(fitted, y)[0]
    return estimates, fitted, y - x @ estimates


def test_categories_products_and_powers_on_either_side():
    table = PANEL.with_columns(pl.col("x") - 495, pl.col("u", "v") - 28)
    one, x, u, v = map(pl.col, ("one", "x", "u", "v"))
    b, c = (pl.col("g") == level for level in "bc")
    model = plainfit.fit("y ~ x + g | v + v^2 + v:g ~ u + u^2 + u:g + u:x", table)
    regressors = columns(table, one, x, b, c, v, v**2, v * b, v * c)
    instruments = columns(table, one, x, b, c, u, u**2, u * b, u * c, u * x)
    estimates, fitted, residuals = two_stages(table["y"].to_numpy(), regressors, instruments)
    assert_allclose(list(model.coef.values()), estimates, rtol=1e-9)
    variance = residuals @ residuals / (len(table) - 8)
    assert_allclose(model.covariance(), variance * np.linalg.inv(fitted.T @ fitted), rtol=1e-7)
    # A prediction needs no instrument.
    found = model.predict(table.drop("u"), interval=None)["prediction"]
    assert_allclose(found, regressors @ estimates, rtol=1e-11)


def test_the_jackknife_holds_the_first_stage_fixed():
    model = plainfit.fit("y ~ z | v ~ u + x", PANEL, std_errors="HC3", cluster="region")
    x, z = PANEL["one", "z", "v"].to_numpy(), PANEL["one", "z", "u", "x"].to_numpy()
    _, fitted, residuals = two_stages(PANEL["y"].to_numpy(), x, z)
    others = [PANEL["region"].to_numpy() != region for region in range(8)]
    moves = np.array([np.linalg.lstsq(fitted[rows], residuals[rows])[0] for rows in others])
    assert_allclose(model.covariance(), moves.T @ moves, rtol=1e-7)


@pytest.mark.parametrize(
    "errors", [{}, {"std_errors": "HC3"}, {"std_errors": "HC2", "cluster": "region"}]
)
def test_absorbed_effects_equal_dummies(errors):
    table = without_singletons(PANEL, "worker", "year")
    found = plainfit.fit("y ~ z | worker + year | v ~ u + x", table, weights="w", **errors)
    expected = plainfit.fit("y ~ C(worker) + C(year) + z | v ~ u + x", table, weights="w", **errors)
    assert_allclose(slopes(found, found.coef), slopes(expected, found.coef), rtol=1e-8)
    assert_allclose(*(each.first_stage().row(0)[1:] for each in (found, expected)), rtol=1e-8)
    assert dummies(table, "worker", "year").shape[1] - 1 + 2 == len(table) - found.stats.df_residual


@pytest.mark.parametrize(
    "errors", [{}, {"std_errors": "HC1"}, {"cluster": "region"}, {"std_errors": "HAC"}]
)
def test_the_first_stage_has_the_models_errors(errors):
    model = plainfit.fit("y ~ z | v ~ u + x", PANEL, **errors)
    test = plainfit.fit("v ~ z + u + x", PANEL, **errors).test("u = 0", "x = 0")
    assert model.first_stage().row(0)[1:] == pytest.approx((test.f, 2, test.p_value), rel=1e-9)


def exact_estimates(y, x, z):
    def solved(a, b):
        table = np.hstack([a, b])
        for k in range(len(a)):
            table[k] = table[k] / table[k, k]
            for other in set(range(len(a))) - {k}:
                table[other] = table[other] - table[other, k] * table[k]
        return table[:, len(a) :]

    y, x, z = (
        np.array(list(map(exactly, each.to_numpy().T))).T + Fraction(0) for each in (y, x, z)
    )
    first = solved(z.T @ z, z.T @ x)
    return solved(first.T @ (z.T @ x), first.T @ (z.T @ y))[:, 0].astype(float)


@pytest.mark.parametrize("seed", range(24))
def test_the_digits_are_never_overstated(seed):
    """Weak, nearly repeated and invalid instruments, far from zero."""
    table = random_panel(seed, rows=150).with_columns(one=1.0)
    weak, near = 10.0 ** -(seed % 3 * 2), 10.0 ** -(seed // 3 % 4 * 2)
    rest = table[["one", "z", "u", "x"]].to_numpy()
    noise = table["w"].to_numpy() - rest @ np.linalg.lstsq(rest, table["w"])[0]
    table = table.with_columns(
        v=1e3 + weak * pl.col("u") + pl.lit(noise), x=pl.col("u") + near * pl.col("x")
    )
    table = table.with_columns(pl.col("y") + seed // 12 * 1e4 * pl.col("v"))
    model = plainfit.fit("y ~ z | v ~ u + x", table)
    expected = exact_estimates(table[["y"]], table["one", "z", "v"], table["one", "z", "u", "x"])
    found = model.coefficients()
    sizes = np.maximum(np.abs(expected), found["std_error"].to_numpy())
    assert (
        np.abs(found["estimate"].to_numpy() - expected) <= 10**-model.stats.digits * sizes
    ).all()
    assert model.stats.digits >= (10 if seed == 0 else 3)


def test_a_row_that_lacks_an_instrument_is_left_out_everywhere():
    table = PANEL.with_columns(pl.when(pl.int_range(pl.len()) % 7 > 0).then("u"))
    found, expected = (
        plainfit.fit("y ~ center(x) | v ~ scale(u)", each, std_errors="HC1")
        for each in (table, table.drop_nulls())
    )
    assert_allclose(slopes(found, found.coef), slopes(expected, found.coef), rtol=1e-11)
    assert_allclose(*(each.predict(PANEL)["low"] for each in (found, expected)), rtol=1e-11)
    assert "missing value in u" in found.notes[0]


def test_full_compliance_is_least_squares():
    table = PANEL.with_columns(offer=pl.col("v"), again=2 * pl.col("z"))
    model = plainfit.fit("y ~ z | v ~ offer + again", table)
    expected = plainfit.fit("y ~ z + v", table)
    assert_allclose(slopes(model, model.coef), slopes(expected, model.coef), rtol=1e-10)
    assert model.first_stage().row(0) == ("v", np.inf, 1, 0.0)
    assert model.notes[-1].startswith("Not used as instruments") and "again" in model.notes[-1]


def test_with_no_intercept():
    model = plainfit.fit("y ~ 0 + z | v ~ g", PANEL)
    z = np.column_stack([PANEL["z"], dummies(PANEL, "g")])
    estimates, _, residuals = two_stages(PANEL["y"].to_numpy(), PANEL["z", "v"].to_numpy(), z)
    assert_allclose(list(model.coef.values()), estimates, rtol=1e-10)
    assert model.stats.r2 == pytest.approx(1 - residuals @ residuals / (PANEL["y"] @ PANEL["y"]))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ z | v + x ~ u", r"2 endogenous columns \(v and x\), and only 1 instrument"),
        ("y ~ z | v ~ z", "a column that is not among the predictors"),
        ("y ~ z | worker | v ~ region", "region would add nothing to the absorbed effects"),
        ("y ~ z | worker | region ~ u", "nothing to instrument"),
        ("y ~ z + v | v ~ u", "v is endogenous, so it cannot be an ordinary term"),
        ("y ~ z | v ~ u + log(v)", r"log\(v\), which is made from it, cannot be an instrument"),
        ("y ~ z | v ~ y", "response is also among"),
        ("y ~ z | v ~ .", "The dot cannot"),
        ("y ~ 1 | a ~ b", "the instruments say nothing of a"),
    ],
)
def test_what_is_not_identified_is_refused(formula, message):
    table = PANEL.with_columns(a=pl.int_range(300) % 2, b=pl.int_range(300) % 3)
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit(formula, table)


def test_a_plain_fit_has_no_first_stage():
    with pytest.raises(PlainfitError, match="needs instruments"):
        plainfit.fit("y ~ x", PANEL).first_stage()
