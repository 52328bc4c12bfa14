"""The checks of two-stage least squares."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chi2

import plainfit
from benchmarks.check_rates import problems

FOLDER = Path(__file__).parents[1] / "r"
ANSWERS = json.loads((FOLDER / "panel_answers.json").read_text(encoding="utf-8"))
INSTRUMENTED = [answer for answer in ANSWERS if "wu_hausman" in answer]


def checked(model):
    return {row["check"]: row for row in model.check().records()}


def drawn(rows=500, strength=1.0, direct=0.0, seed=0):
    w, a, b, shared, noise = np.random.default_rng(seed).normal(size=(5, rows))
    x = strength * (a + b) + w + shared
    return {"y": x + w + direct * b + shared + noise, "x": x, "w": w, "a": a, "b": b}


def residuals(y, *columns):
    matrix = np.column_stack([np.ones(len(y)), *columns])
    return y - matrix @ np.linalg.lstsq(matrix, y)[0]


@pytest.mark.parametrize("answer", INSTRUMENTED, ids=lambda answer: answer["table"])
def test_the_statistics_are_those_of_r(answer):
    path, arguments = FOLDER / f"{answer['table']}.csv", dict(answer["arguments"])
    model = plainfit.fit(answer["formula"], path, **arguments)
    own, classical = checked(model), checked(model.with_std_errors())
    assert own["instrument_strength"]["statistic"] == model.first_stage()["f"].min()
    for check, key in (("endogeneity", "wu_hausman"), ("overidentification", "sargan")):
        if key not in answer:
            assert classical[check]["size"].startswith("Not checked")
            continue
        found = classical[check]["statistic"], classical[check]["unadjusted_p_value"]
        assert found == pytest.approx((answer[key]["statistic"], answer[key]["p_value"]), rel=1e-7)


def test_the_robust_forms_and_the_spread_by_hand():
    data = drawn()
    y, x, w, a, b = data.values()
    model = plainfit.fit("y ~ w | x ~ a + b", data, std_errors="HC0")
    found, ones = checked(model), np.ones(len(y))
    u = y - model.predict(data, interval=None)["prediction"].to_numpy()
    columns, instruments = np.column_stack([ones, w, x]), np.column_stack([ones, w, a, b])
    # Hansen's J is the least of the two-step criterion.
    whitener = np.linalg.inv(np.linalg.cholesky((instruments.T * u**2) @ instruments))
    j = np.linalg.lstsq(whitener @ instruments.T @ columns, whitener @ instruments.T @ y)[1][0]
    assert found["overidentification"]["statistic"] == pytest.approx(j)
    assert found["overidentification"]["p_value"] == pytest.approx(chi2.sf(j, 1))
    control = plainfit.fit("y ~ w + x + v", data | {"v": residuals(x, w, a, b)}, std_errors="HC0")
    assert found["endogeneity"]["statistic"] == pytest.approx(control.test("v = 0").f)
    r2 = 1 - residuals(u**2, w, a, b).var() / (u**2).var()
    assert found["constant_variance"]["statistic"] == pytest.approx(len(y) * r2)
    assert found["independence"]["statistic"] == pytest.approx(np.sum(np.diff(u) ** 2) / (u @ u))


def test_sizes_give_the_estimates_of_the_other_models():
    data = drawn(direct=1.0)
    found = checked(plainfit.fit("y ~ w | x ~ a + b", data))
    assert found["overidentification"]["verdict"] == "problem"
    for formula, check, words in [
        ("y ~ w | x ~ a", "overidentification", "a gives"),
        ("y ~ w | x ~ b", "overidentification", "b gives"),
        ("y ~ w + x", "endogeneity", "would give"),
    ]:
        estimate = plainfit.fit(formula, data).coefficients()["estimate"][-1]
        assert f"{words} {estimate:.3g}" in found[check]["size"]


@pytest.mark.parametrize(("strength", "verdict"), [(0.05, "problem"), (0.3, "note"), (2, "ok")])
def test_strength(strength, verdict):
    found = checked(plainfit.fit("y ~ w + b | x ~ a", drawn(strength=strength)))
    assert found["instrument_strength"]["verdict"] == verdict
    assert found["instrument_strength"]["advice"] == ("y ~ w + b + a" if strength < 0.1 else None)


@pytest.mark.parametrize("bar", ["", "| pair"])
def test_valid_instruments_seldom_have_a_problem(bar):
    tables = (drawn(seed=seed) | {"pair": np.arange(500) // 2} for seed in range(60))
    models = (plainfit.fit(f"y ~ w {bar} | x ~ a + b", table) for table in tables)
    assert sum(bool(problems(model)) for model in models) <= 3


def test_a_loaded_model_is_checked_alike_and_never_called_valid(tmp_path):
    model = plainfit.fit("y ~ w | x ~ a + b", drawn())
    model.save(tmp_path / "model.json")
    with pytest.raises(plainfit.PlainfitError, match=r"check\(\) needs the rows"):
        plainfit.load(tmp_path / "model.json").check()
    assert str(plainfit.load(tmp_path / "model.json", drawn()).check()) == str(model.check())
    assert "No check can show that an instrument is valid" in str(model.check())


def test_weak_instruments_do_not_clear_least_squares():
    found = checked(plainfit.fit("y ~ w | x ~ a", drawn(strength=0.01)))["endogeneity"]
    assert (found["verdict"], found["advice"]) == ("note", None)
    assert "cannot tell" in found["size"]
