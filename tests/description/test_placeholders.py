"""Numbers that stand for a missing value, as describe() and check() point them out."""

import numpy as np
import polars as pl
import pytest

import plainfit


def notes(data):
    return dict(plainfit.describe(data).select("column", "note").iter_rows())


def checked(formula, data):
    return {row["check"]: row for row in plainfit.fit(formula, data).check().records()}


def sensors(rows, code, names):
    a, b = np.random.default_rng(0).normal([20, 10], 2, (rows, 2)).round(1).T
    data = {"a": a, "b": b}
    for name in names:
        data[name][7::25] = code
    return data


@pytest.mark.parametrize("rows", [50, 500, 20_000])
@pytest.mark.parametrize("code", [-200, -999, 9999, 99])
@pytest.mark.parametrize("names", ["ab", "a", "b"])
def test_a_code_is_pointed_out_with_its_count(rows, code, names):
    data = sensors(rows, code, names)
    described, found = notes(data), checked("a ~ b", data)
    assert [name for name in described if described[name]] == list(names)
    for name in names:
        assert f"{rows // 25} of {rows:,} rows are {code}." in described[name]
        assert described[name].endswith(f"missing={code}.")
        own = found["normality" if name == "a" else "linearity"]
        assert f"{name} is {code} in {rows // 25} rows (4%)" in own["size"]
        assert own["advice"].splitlines()[0] == f"plainfit.read(data, missing={code})"


def test_the_advice_keeps_the_codes_already_given(tmp_path):
    data = sensors(500, -200, "ab")
    data["a"][3::50] = -999
    pl.DataFrame(data).write_csv(path := tmp_path / "air.csv")
    checks = plainfit.fit("a ~ b", plainfit.read(path, missing=-999)).check()
    assert "plainfit.read(data, missing=['-999', -200])" in str(checks)
    assert "--missing=-999 --missing=-200" in checks.document(command_line=True).text()
    cured = plainfit.fit("a ~ b", plainfit.read(path, missing=["-999", -200]))
    assert cured.stats.r2 < 0.02 and "placeholder" not in str(cured.check())


def test_a_code_that_is_real_in_another_column_is_left_to_where():
    data = sensors(500, 99, "b") | {"score": 60 + np.arange(500) % 60}
    assert notes(data)["b"].endswith("where: b < 99.")
    assert checked("a ~ b + score", data)["linearity"]["advice"] == 'where="b < 99"'


def test_a_code_too_rare_for_the_sample_is_found_and_one_wild_value_is_none():
    data = sensors(100_000, 0, "")
    data["b"][[11, 70_001]], data["a"][0] = -999, 500
    found = checked("a ~ b", data)
    assert "b is -999 in 2 rows" in found["linearity"]["size"]
    assert "placeholder" not in found["normality"]["size"]
    assert notes(data)["a"] is None and "2 of 100,000 rows are -999" in notes(data)["b"]


def test_the_codes_of_surveys():
    draws = np.random.default_rng(0)
    coded = draws.random(600) < 0.05
    answers = {
        "agree": (draws.integers(1, 6, 600), draws.choice([98, 99], 600), "are 98 or 99"),
        "age": (draws.integers(18, 91, 600), 99, "are 99"),
        "yes": (draws.integers(1, 3, 600), 9, "are 9"),
        "visits": (draws.poisson(2, 600), -9, "are -9"),
        "days": (draws.integers(0, 400, 600), -1, "are -1"),
        "iq": (draws.normal(100, 15, 600), 99, "are 99"),
    }
    for name, (values, code, words) in answers.items():
        assert f"{words}." in notes({name: np.where(coded, code, values)})[name]


@pytest.mark.parametrize("seed", range(5))
def test_piles_that_are_real_values(seed):
    draws = np.random.default_rng(seed)
    x, some = draws.normal(size=1_000), draws.random(1_000) < 0.6
    real = {
        "stars": draws.choice([1, 2, 3, 4, 5], 1_000, p=[0.02, 0.01, 0.03, 0.1, 0.84]),
        "mean_stars": np.minimum(4.9 + x / 2, 5).round(2),
        "rating": np.minimum(98 + 9 * x, 100).round(),
        "visits": some * draws.poisson(7, 1_000),
        "rain": some * draws.exponential(5, 1_000).round(1),
        "income": np.minimum(np.exp(11 + x / 2), 99_999).round(),
        "age": np.minimum(75 + 15 * x, 99).round(),
        "dose": draws.choice([0, 1, 3, 9], 1_000),
    }
    assert set(notes(real).values()) == {None}
    for name, values in real.items():
        assert "placeholder" not in str(plainfit.fit("y ~ x", {"y": values, "x": x}).check()), name


def test_real_values_that_lie_apart():
    draws, rows = np.random.default_rng(0), np.arange(300)
    real = {
        "trend_after_law": np.where(rows >= 200, rows, 0),
        "log_other_income": np.where(rows % 3, draws.normal(9, 0.7, 300), 0),
        "hours_to_relapse": np.where(rows % 10, draws.uniform(0, 28, 300), 48),
        "top_coded_income": np.where(rows % 100, draws.uniform(0, 1e5, 300), 1_057_448),
    }
    assert set(notes(real).values()) == {None}
    for code in (0, 888, 255, 1_000):
        assert f"20 of 500 rows are {code}." in notes(sensors(500, code, "a"))["a"]
