"""A new formula function is one Transform and its place in the registry, with no other change."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.formula.learning import finite_values
from plainfit.formula.transforms import TRANSFORMS
from plainfit.formula.transforms.base import Transform
from plainfit.formula.transforms.elementwise import Elementwise


class Hinges(Transform):
    """How far a value lies below, and above, the middle of the range."""

    name = "hinges"

    def columns(self, call):
        return ("[below]", "[above]")

    def apply(self, call, evaluation):
        distance = evaluation.numbers(call.arguments[0]) - evaluation.state(call)[0]
        return np.stack([np.minimum(distance, 0), np.maximum(distance, 0)])

    def learns(self, call):
        return True

    def summarize(self, call, block, scope):
        values = finite_values(call, block, scope)
        return (values.min(), values.max()) if len(values) else None

    def merge(self, a, b):
        return min(a[0], b[0]), max(a[1], b[1])

    def finish(self, call, summary):
        return (float(sum(summary) / 2),)

    def stand_in(self, call):
        return (0.0,)


class HingesAtFive(Hinges):
    name = "hinges5"

    def learns(self, call):
        return False

    def apply(self, call, evaluation):
        distance = evaluation.numbers(call.arguments[0]) - 5
        return np.stack([np.minimum(distance, 0), np.maximum(distance, 0)])


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    arccosh = Elementwise("arccosh", np.arccosh, lambda x: [(x * x - 1) ** -0.5], "{0} >= 1")
    for transform in (Hinges(), HingesAtFive(), arccosh):
        monkeypatch.setitem(TRANSFORMS, transform.name, transform)


def by_hand(data):
    return data.with_columns(
        below=(pl.col("x") - 5).clip(upper_bound=0),
        above=(pl.col("x") - 5).clip(lower_bound=0),
        a=pl.col("z").arccosh(),
    )


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, z = np.linspace(0, 10, 200), rng.uniform(1, 9, 200)
    y = np.abs(x - 5) + np.arccosh(z) + rng.normal(0, 0.1, 200)
    return pl.DataFrame({"y": y, "x": x, "z": z})


@pytest.mark.parametrize("name", ["hinges", "hinges5"])
def test_new_functions_are_fitted_explained_saved_and_loaded(name, data, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda width: 64)
    model = plainfit.fit(f"y ~ {name}(x) + arccosh(z)", data)
    expected = plainfit.fit("y ~ below + above + a", by_hand(data))
    assert list(model.coef) == ["Intercept", f"{name}(x)[below]", f"{name}(x)[above]", "arccosh(z)"]
    assert_allclose(list(model.coef.values()), list(expected.coef.values()))

    # The middle of these rows is not that of the fit.
    new = pl.DataFrame({"x": [1.0, 6.0], "z": [2.0, 3.0]})
    predictions = expected.predict(by_hand(new))["prediction"]
    assert_allclose(model.predict(new)["prediction"], predictions)
    assert "y falls until x is about 5, and then rises" in model.explain().text(1_000)

    model.save(tmp_path / "model.json")
    loaded = plainfit.load(tmp_path / "model.json")
    assert loaded.coef == model.coef
    assert_allclose(loaded.predict(new)["prediction"], predictions)


def test_columns_that_are_no_polynomial_are_not_raised_to_a_power(data):
    checks = plainfit.fit(
        "y ~ hinges(x)", data.with_columns(y=pl.col("y") + pl.col("x") ** 3)
    ).check()
    assert "hinges(x)^" not in str(checks)


@pytest.mark.parametrize(
    ("formula", "where", "message"),
    [
        ("y ~ hinge(x)", None, "Did you mean 'hinges'"),
        ("y ~ hinges(x, 2)", None, "Write it like hinges(x)."),
        ("y ~ log(hinges(x))", None, "hinges() cannot be part of an expression"),
        ("y ~ hinges(x)", "x > 10", "hinges() cannot learn"),
        ("y ~ arccosh(C(x))", None, "arccosh() needs numbers"),
        ("y ~ arccosh(x)", None, "Leave those rows out with where: x >= 1"),
    ],
)
def test_new_functions_get_the_usual_errors(formula, where, message, data):
    with pytest.raises(PlainfitError) as error:
        plainfit.fit(formula, data, where=where)
    assert message in str(error.value)
