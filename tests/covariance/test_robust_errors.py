from decimal import Decimal, localcontext

import numpy as np
import polars as pl
import pytest

import plainfit
from plainfit import PlainfitError
from plainfit.data import base

X = np.arange(1.0, 9)
SMALL = {
    "x": X,
    "y": [3, 5, 4, 8, 9, 12, 11, 15],
    "z": [2, None, 1, 8, None, 8, 1, 9],
    "g": list("aabbccab"),
    "u": [0] * 7 + [1],
}


def errors(model):
    return model.coefficients()["std_error"].to_numpy()


@pytest.fixture(autouse=True)
def many_digits():
    with localcontext(prec=120):
        yield


def exactly(values):
    return np.array([Decimal(value) for value in np.asarray(values).tolist()], dtype=object)


def exact_hc3(columns, response):
    """Leverage and HC3 errors, in arithmetic of 120 digits."""
    matrix, size = np.column_stack(columns), len(columns)
    table = np.hstack([matrix.T @ matrix, matrix.T])
    for k in range(size):
        table[k] = table[k] / table[k, k]
        for other in set(range(size)) - {k}:
            table[other] = table[other] - table[other, k] * table[k]
    solver = table[:, size:]
    leverage = (matrix * solver.T).sum(axis=1)
    scaled = (response - matrix @ (solver @ response)) / (1 - leverage)
    return leverage.astype(float), np.sqrt(((solver * scaled) ** 2).sum(axis=1).astype(float))


def assert_exact(formula, data, columns, response):
    model = plainfit.fit(formula, data, std_errors="HC3")
    leverage, expected = exact_hc3(columns, exactly(response))
    np.testing.assert_allclose(errors(model), expected, rtol=1e-9)
    np.testing.assert_allclose(model.rows()["leverage"], leverage, rtol=1e-9)


@pytest.mark.parametrize(("origin", "degree"), [(1_700_000_000, 1), (2015, 3)])
def test_hc3_keeps_its_digits_far_from_zero(origin, degree):
    t = exactly(origin + X)
    data = {"t": origin + X, "y": SMALL["y"]}
    powers = [t**k for k in range(degree + 1)]
    assert_exact(f"y ~ poly(t, {degree}, raw=True)", data, powers, SMALL["y"])


def test_hc3_keeps_its_digits_on_filip(nist_folder):
    path = nist_folder / "Filip.csv"
    data = pl.read_csv(path)
    powers = [exactly(data["x"]) ** k for k in range(11)]
    assert_exact("y ~ poly(x, 10, raw=True)", data, powers, data["y"])


def test_hc3_keeps_its_digits_where_many_levels_explain_a_column():
    rng = np.random.default_rng(0)
    g = np.arange(104) % 26
    x, y = 1e5 * g + rng.integers(0, 9, 104), rng.integers(0, 99, 104)
    columns = [exactly(c) for c in (np.ones(104), x, *(1.0 * (g == k) for k in range(1, 26)))]
    assert_exact("y ~ x + C(g)", {"x": x, "y": y, "g": g}, columns, y)


def test_a_row_with_leverage_one_takes_away_only_the_errors_that_rest_on_it():
    model = plainfit.fit("y ~ x + u", SMALL, std_errors="HC3")
    assert errors(model)[1] == pytest.approx(0.2785529052, rel=1e-9)
    assert model.coefficients().row(2)[2:] == (None,) * 5
    assert "for u: row 8 has leverage 1" in model.notes[0]
    assert model.anova()["f"].is_null().to_list() == [False, True, True]
    with pytest.raises(PlainfitError, match="no standard error for u"):
        model.test("u = 0")
    assert "u is too small: row 8" in model.with_std_errors("HC1").notes[0]


def test_one_row_levels_among_many_are_named_by_input_row():
    model = plainfit.fit(
        "price ~ area + neighborhood",
        plainfit.example("ames"),
        where="area > 500",
        std_errors="HC2",
    )
    table = model.coefficients()
    assert table.filter(table["std_error"].is_null())["term"].to_list() == ["neighborhood[Landmrk]"]
    assert "row 2,789 has" in model.notes[-1]


def test_a_missing_cluster_leaves_the_row_out_of_everything():
    data = SMALL | {"g": ["a", "a", "b", None, "c", "c", "a", "b"]}
    model = plainfit.fit("y ~ x + z", data, cluster="g")
    complete = plainfit.fit("y ~ x + z", pl.DataFrame(data).drop_nulls(), cluster="g")
    assert model.stats.n == 5
    np.testing.assert_allclose(errors(model), errors(complete), rtol=1e-12)
    with pytest.raises(PlainfitError, match="Fit again with cluster='g'"):
        plainfit.fit("y ~ x + z", data).with_std_errors(cluster="g")


def test_a_cluster_missing_only_in_unused_rows_does_no_harm():
    data = SMALL | {"g": ["a", None, "b", "b", "c", "c", "a", "b"]}
    later = plainfit.fit("y ~ z", data).with_std_errors(cluster="g")
    np.testing.assert_allclose(errors(later), errors(plainfit.fit("y ~ z", SMALL, cluster="g")))


def test_residuals_that_cancel_in_each_cluster_give_no_errors():
    model = plainfit.fit("y ~ g", SMALL, cluster="g")
    assert np.isnan(errors(model)).all()
    assert "single cluster of g" in model.notes[-1]
    assert model.predict({"g": "a"}, interval="confidence")["low"][0] is None
    model = model.with_std_errors("HC1", "g")
    assert np.isnan(errors(model)).all()
    assert model.predict({"g": "a"}, interval="confidence")["low"][0] is None
    assert "cancel within each g" in model.notes[-1]


@pytest.mark.parametrize("options", [{"std_errors": "HC3"}, {"cluster": "g"}])
def test_an_exact_fit_is_not_tested(options):
    model = plainfit.fit("w ~ x", SMALL | {"w": 0.1 * X + 0.3}, **options)
    assert model.coefficients()["p_value"].null_count() == 2
    assert np.isnan(model.test("x = 1").f)
    saturated = plainfit.fit("y ~ C(x)", SMALL, **options)
    assert np.isnan(errors(saturated)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("hc3",), "must be 'classical', 'HC0'"),
        (("HC3", ["g", "u"]), "takes the clusters of one column"),
        (("HC1", ["g", 3]), "a column's name, or a list of them, not a int"),
        (("HC1", "gg"), "Did you mean 'g'"),
        (("HC1", "one"), "two clusters or more"),
    ],
)
def test_bad_choices_are_refused(arguments, message):
    model = plainfit.fit("y ~ x", SMALL | {"one": [1] * 8})
    with pytest.raises(PlainfitError, match=message):
        model.with_std_errors(*arguments)


def test_changing_the_errors_leaves_the_first_model_alone():
    model = plainfit.fit("y ~ x", SMALL)
    ranges = model.predict({"x": 3}, interval="confidence")
    robust = model.with_std_errors("HC3")
    assert robust.coef == model.coef
    assert errors(robust)[1] != errors(model)[1] == pytest.approx(0.1876023278)
    assert robust.with_std_errors("classical").coefficients().equals(model.coefficients())
    assert model.predict({"x": 3}, interval="confidence").equals(ranges)


def test_a_saved_model_keeps_its_errors_and_can_drop_them(tmp_path):
    model = plainfit.fit("y ~ x", SMALL, cluster="g")
    model.save(tmp_path / "model.json")
    loaded = plainfit.load(tmp_path / "model.json")
    assert loaded.test("x = 1") == model.test("x = 1")
    assert loaded.with_std_errors("classical").score() == model.score()
    with pytest.raises(PlainfitError, match="a saved model holds none"):
        loaded.with_std_errors("HC3")


@pytest.mark.parametrize("options", [{"kind": "HC3"}, {"cluster": "x1"}])
def test_an_array_edited_after_the_fit_is_refused(options):
    y = np.array(SMALL["y"], dtype=float)
    model = plainfit.fit_arrays(X, y)
    y[3] += 1
    with pytest.raises(PlainfitError, match="changed"):
        model.with_std_errors(**options)


@pytest.mark.parametrize("levels", [3, 40])
@pytest.mark.parametrize("cluster", [None, "whole", "far", "label", "g"])
def test_many_blocks_agree_with_plain_algebra(monkeypatch, levels, cluster):
    monkeypatch.setattr(base, "block_rows", lambda columns: 333)
    rng, n = np.random.default_rng(levels), 3_000
    g, x, w = np.sort(rng.integers(0, levels, n)), rng.normal(5, 2, n), rng.uniform(1, 3, n)
    whole = rng.integers(-50, 900, n)
    y = x + g + rng.normal(size=n) * x
    data = {"y": y, "x": x, "g": g, "w": w, "whole": whole, "far": whole * 1e9 + 0.5}
    data["label"] = [f"firm {number}" for number in whole]
    kind = "HC3" if cluster is None else "HC0"
    model = plainfit.fit("y ~ x + x:C(g)", data, weights="w", std_errors=kind, cluster=cluster)

    matrix = np.column_stack([np.ones(n), x, *(x * (g == k) for k in range(1, levels))])
    solver = np.linalg.pinv(matrix * np.sqrt(w)[:, None]) * np.sqrt(w)
    scores = solver * (y - matrix @ (solver @ y))
    if cluster is None:
        scores /= 1 - (matrix * solver.T).sum(axis=1)
    else:
        groups = g if cluster == "g" else whole
        members = groups[:, None] == np.unique(groups)
        scores = scores @ members * np.sqrt(members.shape[1] / (members.shape[1] - 1))
    expected = scores @ scores.T
    np.testing.assert_allclose(model.covariance(), expected, rtol=1e-8, atol=1e-11 * expected.max())
