"""anova, test and standardized, beyond their agreement with R."""

import numpy as np
import pytest

import plainfit
from plainfit import PlainfitError

X = np.arange(1.0, 9)
Y = np.array([3.0, 5, 4, 8, 9, 12, 11, 15])
Z = np.array([2.0, 7, 1, 8, 2, 8, 1, 9])
SMALL = {"x": X, "y": Y, "z": Z, "g": list("aabbccab"), "w": 2 * X, "a-b": Z, "2": Z}


def sse(*columns):
    matrix = np.column_stack([np.ones(8), *columns])
    return np.sum((Y - matrix @ np.linalg.lstsq(matrix, Y)[0]) ** 2)


def test_type_1_takes_terms_in_the_order_written():
    for formula, terms in (("y ~ x + g", ["x", "g"]), ("y ~ g + x", ["g", "x"])):
        table = plainfit.fit(formula, SMALL).anova(1)
        assert table["term"].to_list() == [*terms, "Residuals"]
    assert table.columns == ["term", "df", "sum_sq", "pre", "f", "p_value"]


def test_pre_is_the_share_of_the_compact_models_error():
    model = plainfit.fit("y ~ x + z", SMALL)
    last = 1 - sse(X, Z) / sse(X)
    assert model.anova(1)["pre"][:2].to_list() == pytest.approx([0.9284032483, last])
    assert model.anova(2)["pre"][:2].to_list() == pytest.approx([1 - sse(X, Z) / sse(Z), last])


def test_a_term_that_another_repeats_adds_nothing():
    table = plainfit.fit("y ~ x + w + z", SMALL).anova()
    assert table["df"].to_list() == [0, 0, 1, 5]
    assert table["f"][:2].null_count() == 2


def test_anova_keeps_its_digits_far_from_zero():
    near = plainfit.fit("y ~ x * z", SMALL).anova()
    far = plainfit.fit("y ~ x * z", {"y": Y + 1e9, "x": X + 1.7e9, "z": Z + 1e8}).anova()
    np.testing.assert_allclose(far["sum_sq"], near["sum_sq"], rtol=1e-11)


def test_models_with_no_terms_or_no_error():
    for formula in ("y ~ 1", "y ~ 0 + offset(3)"):
        assert plainfit.fit(formula, SMALL).anova()["term"].to_list() == ["Residuals"]
        assert plainfit.fit(formula, SMALL, cluster="g").standardized().is_empty()
    exact = plainfit.fit("w ~ x + z", SMALL | {"w": 0.1 * X + 0.3}).anova()
    assert exact["sum_sq"].to_list() == [pytest.approx(0.01 * 42 * (1 - corr(X, Z) ** 2)), 0, 0]
    assert exact["f"].null_count() == 3


def corr(a, b):
    return np.corrcoef(a, b)[0, 1]


def test_robust_type_1_tests_the_last_term_as_its_coefficient_is_tested():
    model = plainfit.fit("y ~ x + z", SMALL, std_errors="HC3")
    assert model.anova(1)["p_value"][1] == pytest.approx(model.coefficients()["p_value"][2])


def test_too_few_clusters_for_a_test_is_said():
    model = plainfit.fit("y ~ x + z + x:z", SMALL, cluster="g", std_errors="HC1")
    assert model.test("x = 0").df_residual == 2
    with pytest.raises(PlainfitError, match="3 constraints, and 3 clusters allow 2"):
        model.test("x = z = x:z = 0")
    assert "at most 2 coefficients" in model.notes[-1]


@pytest.mark.parametrize(
    "hypotheses",
    [
        ["x = z"],
        ["x - z"],
        ["`x`==z"],
        ["-(x - z) / 2 = 0"],
        ["0.1*x + 1e2 = z*.1 + 100"],
        ["x = z", "3*z = 3*x"],
    ],
)
def test_ways_to_write_one_hypothesis(hypotheses):
    result = plainfit.fit("y ~ x + z", SMALL).test(*hypotheses)
    assert (result.df, result.df_residual) == (1, 5)
    assert result.f == pytest.approx((sse(X + Z) / sse(X, Z) - 1) * 5, rel=1e-11)


@pytest.mark.parametrize(
    ("term", "name"), [("`a-b`", "a-b"), ("`a-b`", "`a-b`"), ("`2`", "`2`"), ("I(z*1)", "I(z * 1)")]
)
def test_awkward_names(term, name):
    result = plainfit.fit(f"y ~ x + {term}", SMALL).test(f"{name} = 0, x = 0")
    assert result.f == pytest.approx((sse() / sse(X, Z) - 1) * 5 / 2, rel=1e-11)


@pytest.mark.parametrize(
    ("hypotheses", "message"),
    [
        ([], "each hypothesis as text"),
        ([["x = 0"]], "each hypothesis as text"),
        ([""], "Expected a coefficient"),
        (["x = "], "Expected a coefficient"),
        (["xx = 0"], "no coefficient named 'xx'"),
        (["g = 0"], r"Name its coefficients, 'g\[b\]' and 'g\[c\]'"),
        (["g[a] = 0"], r"no coefficient named 'g\[a\]'"),
        (["g[b] = g[a]"], "If 'a' is the baseline, write 0 in its place"),
        (["x > 0"], "linear equation"),
        (["x * z = 1"], "not linear"),
        (["x / 0 = 1"], "divides by zero"),
        (["x z"], "Expected a sign"),
        (["(x = 1"], "closing bracket"),
        (["(" * 2000 + "x"], "fewer brackets"),
        (["x = x"], "says nothing"),
        (["x = 0", "x = 1"], "contradict"),
        (["x = 1e99 * 1e99 * 1e99 * 1e99"], "too extreme"),
        (["w = 0"], "no estimate of w"),
    ],
)
def test_bad_hypotheses_are_refused(hypotheses, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit("y ~ x + z + w + g", SMALL).test(*hypotheses)


def test_what_rests_on_squared_error_is_refused_for_a_quantile():
    median, mean = plainfit.fit("y ~ x", SMALL, quantile=0.5), plainfit.fit("y ~ 1", SMALL)
    for attempt in (
        median.anova,
        lambda: median.test("x = 0"),
        lambda: median.with_std_errors("HC3"),
        lambda: plainfit.compare(mean, median),
    ):
        with pytest.raises(
            PlainfitError, match=r"(squared error|least squares), and this is a fit of the 0\.5"
        ):
            attempt()
    with pytest.raises(PlainfitError, match="must be 1"):
        mean.anova(4)


@pytest.mark.parametrize("weights", [None, "z"])
@pytest.mark.parametrize(
    "formula", ["y ~ x * g", "y ~ 0 + x + z", "y ~ 0 + g + x", "y ~ x + x^2 + w"]
)
def test_standardized_scales_by_the_columns_spreads(formula, weights):
    model = plainfit.fit(formula, SMALL, weights=weights, std_errors="HC1")
    columns = {"x": X, "z": Z, "w": 2 * X, "I(x^2)": X**2}
    for level in "abc":
        columns[f"g[{level}]"] = 1.0 * (np.array(SMALL["g"]) == level)
        columns[f"x:g[{level}]"] = X * columns[f"g[{level}]"]

    def sd(values):
        return np.sqrt(np.cov(values, aweights=Z if weights else None))

    plain = model.coefficients(0.9)
    plain, table = plain.filter(plain["term"] != "Intercept"), model.standardized(0.9)
    assert table["term"].equals(plain["term"])
    assert table["p_value"].equals(plain["p_value"])
    ratios = np.array([sd(columns[term]) / sd(Y) for term in plain["term"]])
    for name in ("estimate", "std_error", "low", "high"):
        np.testing.assert_allclose(table[name], plain[name].to_numpy() * ratios, rtol=1e-10)


def test_one_standardized_slope_is_the_correlation():
    table = plainfit.fit("y ~ t", {"y": Y, "t": X + 1.7e9}).standardized()
    assert table["estimate"].to_list() == pytest.approx([0.9284032483**0.5], rel=1e-9)
