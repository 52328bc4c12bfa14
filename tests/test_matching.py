"""What docs/guides/from-r.md says of statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr

import plainfit

sm = pytest.importorskip("statsmodels.api")
LinearRegression = pytest.importorskip("sklearn.linear_model").LinearRegression

FORMULA = "y ~ a + b + g"


@pytest.fixture(scope="module")
def data():
    draws = np.random.default_rng(0)
    a, b, noise = draws.standard_normal((3, 120))
    return pd.DataFrame(
        {
            "y": 3 + a + b / 4 + noise * np.exp(a / 3),
            "a": a,
            "b": a / 2 + b,
            "g": draws.choice(list("pqr"), 120),
            "w": draws.uniform(0.5, 2, 120),
            "firm": draws.integers(15, size=120),
        }
    )


def in_our_order(values):
    return values[["Intercept", "a", "b", "g[T.q]", "g[T.r]"]]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("kind", ["classical", "HC1", "HC3", "cluster"])
def test_coefficients_and_errors(data, kind, weights):
    ours, theirs = {"std_errors": kind}, {"cov_type": kind}
    if kind == "cluster":
        ours = {"cluster": "firm", "std_errors": "HC1"}
        theirs |= {"cov_kwds": {"groups": data.firm}}
    peer = sm.formula.wls(FORMULA, data, weights=data.w if weights else 1.0)
    result = peer.fit() if kind == "classical" else peer.fit(**theirs, use_t=True)
    model = plainfit.fit(FORMULA, data, weights=weights, **ours)
    expected = [in_our_order(each) for each in (result.params, result.bse, result.pvalues)]
    assert_allclose(
        model.coefficients()["estimate", "std_error", "p_value"], np.c_[*expected], 1e-9
    )
    test, peer_test = model.test("a = b"), result.f_test("a = b")
    assert_allclose([test.f, test.p_value], [peer_test.fvalue, peer_test.pvalue], 1e-9)


def test_analysis_of_variance(data):
    small, large = (sm.formula.ols(each, data).fit() for each in ("y ~ a", FORMULA))
    model = plainfit.fit(FORMULA, data)
    compared = plainfit.compare(plainfit.fit("y ~ a", data), model)
    assert_allclose(compared["f"][1], sm.stats.anova_lm(small, large).F[1], 1e-9)
    assert_allclose(model.anova(2)["f"][:3], sm.stats.anova_lm(large, typ=2).F[[*"abg"]], 1e-9)
    in_order = sm.stats.anova_lm(large)
    assert list(in_order.index[:3]) == [*"gab"]
    assert_allclose(plainfit.fit("y ~ g + a + b", data).anova(1)["sum_sq"], in_order.sum_sq, 1e-9)


def test_rows_and_predictions(data):
    model, result = plainfit.fit(FORMULA, data), sm.formula.ols(FORMULA, data).fit()
    peer = result.get_influence()
    expected = np.c_[peer.hat_matrix_diag, peer.resid_studentized_external, peer.cooks_distance[0]]
    assert_allclose(model.rows()["leverage", "studentized", "cooks_d"], expected, 1e-9)
    ranges = result.get_prediction(data[:5]).conf_int(obs=True)
    assert_allclose(model.predict(data[:5], interval="prediction")["low", "high"], ranges, 1e-9)


def test_where_statsmodels_differs(data):
    stats, result = plainfit.fit(FORMULA, data).stats, sm.formula.ols(FORMULA, data).fit()
    assert_allclose([stats.aic - result.aic, stats.bic - result.bic], [2, np.log(120)], 1e-9)
    robust = sm.formula.ols(FORMULA, data).fit(cov_type="HC3")
    t = plainfit.fit(FORMULA, data, std_errors="HC3").coefficients()["t"].to_numpy()
    assert_allclose(in_our_order(robust.pvalues), 2 * ndtr(-abs(t)), 1e-9)


def test_scikit_learn(data):
    X, y, w = data[["a", "b"]].to_numpy(), data.y.to_numpy(), data.w.to_numpy()
    for weights in (w, None):
        model, peer = plainfit.fit_arrays(X, y, weights=weights), LinearRegression()
        peer.fit(X, y, sample_weight=weights)
        assert_allclose(list(model.coef.values()), [peer.intercept_, *peer.coef_], 1e-9)
    assert_allclose(model.stats.mse, np.mean((y - peer.predict(X)) ** 2), 1e-9)

    peer = LinearRegression(fit_intercept=False).fit(X, y)
    stats = plainfit.fit_arrays(X, y, intercept=False).stats
    totals = stats.sse / (1 - np.array([stats.r2, peer.score(X, y)]))
    assert_allclose(totals, [y @ y, 120 * y.var()], 1e-9)


@pytest.mark.filterwarnings("ignore:.*(rank|singular)")
def test_both_share_a_coefficient_between_redundant_columns(data):
    X, y = data[["a", "a"]].to_numpy(), data.y.to_numpy()
    model, peer = plainfit.fit_arrays(X, y), LinearRegression().fit(X, y)
    assert np.isnan(model.coef["x2"])
    for shared in (peer.coef_, sm.OLS(y, sm.add_constant(X)).fit().params[1:]):
        assert_allclose(shared, model.coef["x1"] / 2, 1e-9)
    assert_allclose(model.rows()["fitted"], peer.predict(X), 1e-9)
