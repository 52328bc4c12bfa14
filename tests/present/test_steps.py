"""The worked calculation, against figures worked by hand and with dense NumPy algebra."""

import pickle
import re

import numpy as np
import pytest
from pytest import approx

import plainfit
from plainfit.cli import main
from plainfit.data import base
from plainfit.present.document import Equation
from plainfit.present.steps.workings import workings

THREE = {"x": [1, 2, 3], "y": [2, 4, 5]}


def words(formula, data, **options):
    return " ".join(plainfit.fit(formula, data, **options).steps().text(200).split())


def result(text, start):
    """The last number on the line of working that starts so."""
    return float(
        re.search(re.escape(start) + r" .*?= (-?[\d.,]+)(?= [^-+=/×\d]|$)", text)[1].replace(
            ",", ""
        )
    )


@pytest.fixture(scope="module")
def data():
    random, n = np.random.default_rng(5), 500
    x, g = random.uniform(1, 9, n), random.choice(list("abc"), n)
    y = np.exp(0.2 * x + (g == "b") + random.normal(0, 0.3, n))
    y[[0, 3]] = np.nan
    return {"x": x, "g": g, "y": y, "k": random.uniform(0.5, 3, n), "z": random.normal(size=n)}


def test_three_points_by_hand():
    text = words("y ~ x", THREE)
    for line in (
        "x̄ = Σ x / n = 6 / 3 = 2",
        "ȳ = Σ y / n = 11 / 3 = 3.66667",
        "1 1 2 -1 -1.66667 1.66667 1 2 2 4 0 0.333333 0 0 3 3 5 1 1.33333 1.33333 1 sum 3 2",
        "b1 = Sxy / Sxx = 3 / 2 = 1.5",
        "b0 = ȳ - b1 x̄ = 3.66667 - 1.5 × 2 = 0.666667",
        "2 4 3.66667 0.333333 0.111111",
        "MSE = SSE / n = 0.166667 / 3 = 0.0555556",
        "Σ e 0.333333 -0.333333 0 Σ x e 0.666667 -0.666667 0",
        "SSM + SSE = 4.5 + 0.166667 = 4.66667",
        "R² = SSM / SST = 4.5 / 4.66667 = 0.964286",
        "3 / √(2 × 4.66667) = 0.981981",
        "r(y, ŷ)² = (0.981981)² = 0.964286",
        "(4.66667 - 0.166667) / 4.66667 = 0.964286",
        "(4.5 ÷ 1) / (0.166667 ÷ 1) = 27",
        "p = 0.121",
    ):
        assert line in text


def test_a_notebook_gets_latex():
    document = plainfit.fit("y ~ x", THREE).steps()
    assert document._repr_html_() is None
    assert r"b_{1} &= \frac{S_{xy}}{S_{xx}} = \frac{3}{2} = 1.5" in document._repr_markdown_()
    data = {"y": [1e4, 3e4, 2e4, 7e4], "x": [1, 2, 3, 4], "z": [1e-12, 0, 0, 3e-12]}
    parts = plainfit.fit("y ~ x + z", data).steps().parts
    math = "\n".join(part.math for part in parts if isinstance(part, Equation))
    assert r"\begin{bmatrix} 4 & 10 & 4\cdot 10^{-12} \\" in math and "130{,}000" in math
    assert math.isascii() and math.count("{") == math.count("}")


def test_a_large_offset_keeps_its_digits():
    text = words("y ~ t", {"t": [1_700_000_001, 1_700_000_002, 1_700_000_004], "y": [2, 4, 5]})
    assert "= 1,700,000,002.33" in text and "Sxx = Σ (x - x̄)² = 4.66667" in text


@pytest.mark.parametrize("weights", [None, "k"])
@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("log(y) ~ x", lambda x, b, c, z: [x**0, x]),
        ("log(y) ~ I(x^2) + offset(z)", lambda x, b, c, z: [x**0, x * x]),
        ("log(y) ~ 0 + x", lambda x, b, c, z: [x]),
        ("log(y) ~ 0 + g + x", lambda x, b, c, z: [1 - b - c, b, c, x]),
        ("log(y) ~ x + I(2 * x) + x^2 + z", lambda x, b, c, z: [x**0, x, x * x, z]),
        ("log(y) ~ x * g", lambda x, b, c, z: [x**0, x, b, c, x * b, x * c]),
    ],
)
def test_the_sums_are_those_of_dense_algebra(data, formula, columns, weights, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda width: 4 if weights else 64)
    used = {name: values[~np.isnan(data["y"])] for name, values in data.items()}
    X = np.array(columns(used["x"], 1.0 * (used["g"] == "b"), 1.0 * (used["g"] == "c"), used["z"]))
    y = np.log(used["y"]) - ("offset" in formula) * used["z"]
    w = used["k"] if weights else np.ones(len(y))
    fitted = np.linalg.solve((X * w) @ X.T, X @ (w * y)) @ X
    centre = 0 if "0 +" in formula else np.average(y, weights=w)
    covariance = np.cov(y, fitted, aweights=w)

    model = plainfit.fit(formula, data, weights=weights)
    found, both = workings(model._fit), np.vstack([X[:5], y])
    assert found.first.numbers.tolist() == [2, 3, 5, 6, 7, 8]
    assert found.first.residuals == approx((y - fitted)[:6])
    assert found.products == approx((both * w) @ both.T)
    assert found.signed_products[0] == approx(np.maximum(X[:5] * w * (y - fitted), 0).sum(axis=1))
    assert found.signed_products[1] == approx(-found.signed_products[0])
    assert found.sse == approx(w @ (y - fitted) ** 2)
    assert found.total_squares == approx(w @ (y - centre) ** 2)
    assert found.model_squares == approx(w @ (fitted - centre) ** 2)
    assert found.r_fitted == approx(covariance[0, 1] / np.sqrt(covariance.diagonal().prod()))

    text = " ".join(model.steps().text(200).split())
    assert "… and 492 more rows" in text
    assert ("need not equal the squared correlation" in text) == ("0 +" in formula)
    shown = (result(text, start) for start in ("R² =", "F =", "MSE ="))
    assert list(shown) == approx([model.stats.r2, model.stats.f, model.stats.mse], rel=1e-5)


def test_a_weighted_line_and_a_two_level_category():
    text = words("y ~ x", THREE | {"k": [1, 2, 1]}, weights="k")
    assert "ȳ = Σ w y / Σ w = 15 / 4 = 3.75" in text and "Sxy / Sxx = 3 / 2 = 1.5" in text
    text = words("y ~ g", {"g": list("aabb"), "y": [1, 3, 0, -2]})
    assert "x is 1 for g[b] and 0 otherwise" in text and "ŷ = 2 - 3 x" in text


def test_the_mean_and_the_median():
    text = words("y ~ 1", {"y": [1, 2, 4, 13]})
    assert "ȳ = Σ y / n = 20 / 4 = 5" in text and "median = (2 + 4) / 2 = 3" in text
    assert "mean 5 90 16 median 3 106 14" in text


@pytest.mark.parametrize("seed", range(12))
def test_the_median_is_exact(seed, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda width: 50)
    random, n = np.random.default_rng(seed), 200 + seed // 4
    y = [
        random.normal(size=n),
        random.integers(-2, 3, n) * -1.0,
        1e9 + random.random(n) * 1e-3,
        random.choice([-1, 1], n) * 10 ** random.uniform(-100, 100, n),
    ][seed % 4]
    counts = random.integers(1, 4, n)
    for weights, values in ((None, y), ("k", y.repeat(counts))):
        model = plainfit.fit("y ~ 1", {"y": y, "k": counts}, weights=weights)
        middle = workings(model._fit).middle
        assert middle.median == np.median(values)
        assert middle.absolute_about_median == approx(np.abs(values - middle.median).sum())


def test_fits_with_nothing_left_or_nothing_to_fit():
    exact = words("y ~ x", {"x": [0.1, 0.2, 0.7], "y": [0.3, 0.6, 2.1]})
    assert "SSE = Σ e² = 0" in exact and "there is no F" in exact and "e-1" not in exact
    assert "there is no R²" in words("y ~ x", {"x": [1, 2, 3], "y": [0.1] * 3})
    assert "SSE = Σ e² = 9" in words("y ~ 0 + offset(x)", THREE)


def test_refusals():
    with pytest.raises(plainfit.PlainfitError, match=r"steps\(\) shows rests on squared error"):
        plainfit.fit("y ~ x", THREE, quantile=0.5).steps()
    with pytest.raises(plainfit.PlainfitError, match=r"steps\(\) needs the rows"):
        pickle.loads(pickle.dumps(plainfit.fit("y ~ x", THREE))).steps()


def test_the_command(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("x;y\n1;2\n2;4\n3;5\n9;0\n")
    with pytest.raises(SystemExit) as ending:
        main(["steps", str(tmp_path / "a.csv"), "y ~ x", "--where", "x < 9"])
    assert ending.value.code == 0
    assert "b1 = Sxy / Sxx = 3 / 2 = 1.5" in capsys.readouterr().out


@pytest.mark.parametrize(
    "formula",
    ["price ~ area * pool + I(year_built^3)", "log(price) ~ 0 + pool + offset(log(area))"],
)
def test_the_products_of_a_new_case_add_up_to_its_prediction(formula):
    model = plainfit.fit(formula, plainfit.example("ames"))
    case = {"area": 1500, "pool": "yes", "year_built": 1990}
    lines = str(model.steps(case)).partition("A prediction")[2].splitlines()
    first, last = (next(i for i, s in enumerate(lines) if s.startswith(w)) for w in ("term", "sum"))
    *products, total = (float(s.split()[-1].replace(",", "")) for s in lines[first + 2 : last + 1])
    predicted = model.predict(case)["prediction"].item()
    wanted = np.log(predicted) if "log" in formula else predicted
    assert (sum(products), total) == pytest.approx((wanted, wanted), rel=2e-5)
    with pytest.raises(plainfit.PlainfitError, match="not among the levels"):
        model.steps(case | {"pool": "maybe"})
