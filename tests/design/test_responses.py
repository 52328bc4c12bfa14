"""Transformed responses: what is predicted, and where an actual value falls. Against NumPy."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from prediction_tables import shares
from pytest import approx
from scipy.special import expit

import plainfit
from plainfit import PlainfitError
from plainfit.predict.cases import one_case
from plainfit.predict.prediction import PredictOptions
from plainfit.present.text.case import case_in_words

RELEASED = Path(__file__).parents[1] / "model_files"
TABLE = shares()
X, P, Y = (TABLE[name].to_numpy() for name in "xpy")
LOGIT = np.log(P / (1 - P))


def words(document):
    return " ".join(document.text().split())


def line(values):
    return np.polyval(np.polyfit(X, values, 1), X)


@pytest.mark.parametrize(
    ("written", "values", "back", "name"),
    [
        ("log(p / (1 - p))", LOGIT, expit, "p"),
        ("log(p) - log(1 - p)", LOGIT, expit, "p"),
        ("log(1 / p - 1)", -LOGIT, lambda v: expit(-v), "p"),
        ("log(y / (100 - y))", np.log(Y / (100 - Y)), lambda v: 100 * expit(v), "y"),
        ("log((1 + p) / (1 - p)) / 2", np.arctanh(P), np.tanh, "p"),
        ("log(-log(1 - p))", np.log(-np.log1p(-P)), lambda v: -np.expm1(-np.exp(v)), "p"),
        ("log(log(y))", np.log(np.log(Y)), lambda v: np.exp(np.exp(v)), "y"),
        ("sqrt(log(y))", np.log(Y) ** 0.5, lambda v: np.exp(v**2), "y"),
        ("log(1 / y)", -np.log(Y), lambda v: np.exp(-v), "y"),
        ("log(y^3)", 3 * np.log(Y), lambda v: np.exp(v / 3), "y"),
        ("log(y + 1)", np.log1p(Y), np.expm1, "y"),
        ("log(price / area)", np.log(9 * P), np.exp, "price/area"),
        ("I(1 / y)", 1 / Y, np.asarray, "I(1/y)"),
        ("log(y^2)", 2 * np.log(Y), np.asarray, "log(y^2)"),
        ("log(y / (y + 1))", np.log(Y / (Y + 1)), np.asarray, "log(y/(y + 1))"),
        ("log(y / mean(y))", np.log(Y / Y.mean()), np.asarray, "log(y/mean(y))"),
    ],
)
def test_a_response_is_undone_wholly_or_not_at_all(written, values, back, name):
    model = plainfit.fit(f"{written} ~ x", TABLE)
    fitted = line(values)
    found = model.predict(TABLE, interval="prediction")
    assert found["prediction"].to_numpy() == approx(back(fitted))
    plain = plainfit.fit("v ~ x", {"v": values, "x": X}).predict(TABLE, interval="prediction")
    ends = np.sort(back(plain.select("low", "high").to_numpy()), axis=1)
    assert found.select("low", "high").to_numpy() == approx(ends)

    duan = back(fitted[:9, None] + (values - fitted)).mean(axis=1)
    means = model.predict(TABLE[:9], mean=True)
    assert means["prediction"].to_numpy() == approx(duan, rel=2e-4)
    assert pickle.loads(pickle.dumps(model)).predict(TABLE[:9], mean=True).equals(means)

    misses, score = back(fitted) - back(values), model.score(TABLE)
    assert (score.bias, score.median_error) == approx((misses.mean(), np.median(np.abs(misses))))
    case = one_case(model._fit, {"x": 2}, PredictOptions())
    assert f"The predicted {name} is" in words(case_in_words(model._fit, case, PredictOptions()))


def test_a_logit_is_explained_in_odds_and_in_shares():
    slope, intercept = np.polyfit(X, LOGIT, 1)
    text = words(plainfit.fit("log(p / (1 - p)) ~ x", TABLE).explain())
    assert f"goes with {100 * np.expm1(slope):.3g}% more in (p/(1 - p))" in text
    assert f"the prediction of p is {expit(intercept + 2 * slope):.3g} where x is 2" in text


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("logit", "log(p / (1 - p))"),
        ("log_difference", "log(p) - log(1 - p)"),
        ("log_square", "log(y^2)"),
    ],
)
def test_a_version_1_file_predicts_what_a_new_fit_does(name, written):
    loaded = plainfit.load(RELEASED / f"version_1_{name}.json")
    values, back = (2 * np.log(Y), np.asarray) if "y" in written else (LOGIT, expit)
    found, fitted = loaded.predict(TABLE), line(values)
    assert found["prediction"].to_numpy() == approx(back(fitted))
    assert found["note"].equals(plainfit.fit(f"{written} ~ x", TABLE).predict(TABLE)["note"])
    duan = back(fitted[:, None] + (values - fitted)).mean(axis=1)
    assert loaded.predict(TABLE, mean=True)["prediction"].to_numpy() == approx(duan, abs=0.005)
    assert loaded.score(TABLE).coverage == approx(0.95, abs=0.02)
    with pytest.raises(PlainfitError, match="did not measure its leave-one-out error"):
        loaded.score()
    attached = plainfit.load(RELEASED / f"version_1_{name}.json", TABLE).score()
    assert vars(attached) == approx(vars(plainfit.fit(f"{written} ~ x", TABLE).score()))
    assert "from the others" not in words(loaded.explain())


@pytest.mark.parametrize(
    ("written", "quantile", "claimed"),
    [
        ("log(y)", None, 0.5),
        ("sqrt(y)", None, 0.5),
        ("log(p / (1 - p))", None, 0.5),
        ("y", 0.5, 0.5),
        ("y", 0.8, 0.8),
        ("-log(y)", 0.8, 0.2),
    ],
)
@pytest.mark.parametrize("x", [0.2, 2.0, 3.8])
def test_a_prediction_lies_at_the_percentile_that_it_claims(written, quantile, claimed, x):
    fit = plainfit.fit(f"{written} ~ x", TABLE, quantile=quantile)._fit
    case = one_case(fit, {"x": x}, PredictOptions())

    def share(actual):
        return one_case(fit, {"x": x}, PredictOptions(), actual).share_below

    below, above = (share(case.prediction * factor) for factor in (0.9999, 1.0001))
    assert claimed - 0.005 < below < claimed < above < claimed + 0.005
    assert (share(case.low), share(case.high)) == approx((0.025, 0.975), abs=1e-4)
    assert (share(-1e6), share(1e6)) == approx((0, 1), abs=1e-9)


def test_a_value_between_the_median_and_the_mean_is_not_a_contradiction():
    random = np.random.default_rng(0)
    fit = plainfit.fit("log(y) ~ 1", {"y": random.lognormal(size=3000)})._fit
    case = one_case(fit, {"x": 1}, options := PredictOptions(mean=True), 1.4)
    # The median is 1, the mean is 1.65, and the normal distribution has 63% below log(1.4).
    assert case.share_below == approx(0.63, abs=0.02)
    text = words(case_in_words(fit, case, options))
    assert "below the prediction, as most such cases are. It is higher than in about 6" in text
