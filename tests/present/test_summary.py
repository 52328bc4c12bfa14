"""The printed summary, as its readers see it."""

import re

import numpy as np
from scipy.special import fdtrc

import plainfit
from plainfit.present.text.summary import summary

X = [1, 2, 3, 4, 5, 6, 7, 8]
TABLE = {
    "x": X,
    "y": [3, 5, 4, 8, 9, 12, 11, 15],
    "g": list("aabbccab"),
    "k": 1,
    "w": 2 * np.array(X),
}


def lines(formula, table=TABLE, **options):
    text = summary(plainfit.fit(formula, table, **options)._fit).text(200)
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_summary():
    found = lines("y ~ x + w", where="x > 0", weights="k")
    setting = "Fitted to 8 rows of the data where x > 0, weighted by k. Standard errors: classical."
    assert setting in found
    assert "x 1.655 0.188 8.82 0.00012 1.196 2.114" in found
    assert "w not estimated" in found
    assert "R² 0.9284 (adjusted 0.9165)" in found
    assert "F 77.8 on 1 and 6 degrees of freedom, p = 0.00012" in found
    assert found[-1] == "• w is not estimated: it repeats x."


def test_robust_and_clustered_errors_are_named_and_give_the_f_test():
    for options, words, degrees in [
        ({"std_errors": "HC3"}, "robust to unequal spread (HC3).", 6),
        ({"cluster": "g", "std_errors": "HC1"}, "clustered by g (HC1, 3 clusters).", 2),
    ]:
        model, text = plainfit.fit("y ~ x", TABLE, **options), "\n".join(lines("y ~ x", **options))
        slope = model.coefficients().row(1, named=True)
        np.testing.assert_allclose(
            [model.stats.f, model.stats.p_value], [slope["t"] ** 2, slope["p_value"]]
        )
        assert f"Standard errors: {words}" in text
        assert f"Robust F {model.stats.f:.4g} on 1 and {degrees} degrees" in text


def test_a_corrected_f_shows_the_degrees_of_freedom_that_give_its_p_value():
    model = plainfit.fit("price ~ area", plainfit.example("ames"), cluster="building_type")
    shown = float(re.search(r"on 1 and ([\d.]+) degrees", str(model))[1])
    least, most = (fdtrc(1, shown + step, model.stats.f) for step in (0.05, -0.05))
    assert shown < 4 and least <= model.stats.p_value <= most


def test_a_quantile_fit_shows_its_own_measures():
    # The groups' medians miss by 8, 11 and 3 in all, and the overall median by 27.
    found = lines("y ~ g", quantile=0.5)
    assert found[2].startswith("The median, fitted to 8 rows")
    assert "Mean absolute error 2.75" in found
    assert "R1 0.1852 (the share of absolute error removed)" in found
    assert not [line for line in found if line.startswith(("R²", "F ", "Residual SD"))]
    assert lines("y ~ x", quantile=0.9)[2].startswith("The 0.9 quantile, fitted")


def test_what_does_not_exist_is_left_out():
    found = lines("y ~ x", {"x": [1, 2], "y": [3, 5]})
    assert {"term estimate", "x 2", "Fitted to 2 rows of the data."} <= set(found)
    assert not [line for line in found if "nan" in line or "–" in line]


def test_hundreds_of_levels_are_folded_and_other_terms_stay():
    area, y = np.random.default_rng(0).normal(size=(2, 900))
    found = lines("y ~ C(town) + area", {"town": np.arange(900) % 301, "area": area, "y": y})
    assert len(found) < 30
    assert any(line.startswith("… and 290 more for C(town)") for line in found)
    assert any(line.startswith("area ") for line in found)
