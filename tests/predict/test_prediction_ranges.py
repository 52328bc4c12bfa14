"""The calibrated range holds its level. benchmarks/coverage.py is the full study."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import ndtr

import plainfit
from plainfit.data import base
from plainfit.predict import profile as profiles
from plainfit.predict.profile import profile

STUDY = Path(__file__).resolve().parents[2] / "benchmarks" / "coverage.py"
coverage = SimpleNamespace(**runpy.run_path(str(STUDY)))


def fanning(rows, seed):
    random = np.random.default_rng(seed)
    x = random.lognormal(0, 0.6, rows)
    return pl.DataFrame({"x": x, "y": 100 + 5 * x + x * (random.exponential(size=rows) - 1)})


def by_fifth(model, table, level):
    found = model.predict(table, level=level).with_columns(y=table["y"]).sort("prediction")
    inside = found.select(pl.col("y").is_between("low", "high")).to_series().to_numpy()
    return [fifth.mean() for fifth in np.array_split(inside, 5)]


def test_ames():
    ours, textbook, _ = coverage.held_out(coverage.AMES, plainfit.example("ames"), "price", 2)
    assert coverage.holds(ours, textbook) and ours.score <= 0.85 * textbook.score


def test_vancouver(reference_data):
    table = coverage.listings(reference_data / "houses" / "airbnb-vancouver-2015.csv")
    ours, textbook, _ = coverage.held_out(coverage.VANCOUVER, table, "price", 2)
    assert coverage.holds(ours, textbook) and ours.score <= 0.85 * textbook.score


@pytest.mark.parametrize("rows", [20, 300])
def test_on_normal_data_it_keeps_its_level_and_is_no_wider(rows):
    random, levels = np.random.default_rng(rows), (0.5, 0.9, 0.99)
    covered, widths = [], []
    for _ in range(80):
        x, new = random.standard_normal(rows), random.standard_normal(20)
        model = plainfit.fit("y ~ x", {"x": x, "y": x + random.standard_normal(rows)})
        for level in levels:
            _, low, high = model.predict({"x": new}, level=level).drop("note").to_numpy().T
            textbook = model.predict({"x": new}, level=level, interval="prediction")
            covered.append(np.mean(ndtr(high - new) - ndtr(low - new)))
            widths.append(np.mean(high - low) / (textbook["high"] - textbook["low"]).mean())
    covered = np.reshape(covered, (-1, 3))
    error = covered.std(axis=0) / len(covered) ** 0.5
    assert (np.abs(covered.mean(axis=0) - levels) < 3.5 * error).all()
    assert np.mean(widths) < 1.01
    far = model.predict({"x": [0, 5, 50]})
    assert (far["high"] - far["low"]).diff().min() > 0


@pytest.mark.parametrize("level", [0.5, 0.83, 0.95])
def test_skewed_errors_that_fan_out(level):
    model = plainfit.fit("y ~ x", fanning(20_000, 0))
    assert by_fifth(model, fanning(50_000, 1), level) == approx([level] * 5, abs=0.025)
    assert model.score().coverage == approx(0.95, abs=0.005)


def test_a_higher_level_holds_a_lower_one_and_the_range_goes_on_widening():
    model, new = plainfit.fit("y ~ x", fanning(400, 2)), {"x": [0.1, 1, 3, 10, 100]}
    levels = (0.01, 0.5, 0.7, 0.9, 0.99, 0.995, 0.999, 0.999999)
    tables = [model.predict(new, level=level) for level in levels]
    assert (np.diff([table["low"] for table in tables], axis=0) <= 0).all()
    assert (np.diff([table["high"] for table in tables], axis=0) >= 0).all()
    assert (tables[3]["high"] - tables[3]["low"]).diff()[1:].min() > 0


@pytest.mark.parametrize("quantile", [None, 0.5])
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ g + x"])
def test_a_value_that_most_rows_share_is_inside(formula, quantile):
    random = np.random.default_rng(5)
    x, g = random.random(8_000), random.choice(list("abc"), 8_000)
    spend = (random.random(8_000) < 0.1 + 0.2 * x) * random.exponential(size=8_000)
    table = pl.DataFrame({"x": x, "g": g, "y": spend})
    model = plainfit.fit(formula, table[:3_000], quantile=quantile)
    assert 0.93 < model.score(table[3_000:]).coverage < 0.99


def test_units_change_nothing():
    table, new = fanning(3_000, 3), {"x": [0.2, 1, 9]}
    plain = plainfit.fit("y ~ x", table).predict(new).drop("note").to_numpy()
    scaled = plainfit.fit("I(y * -1e-9) ~ x", table).predict(new).drop("note").to_numpy()
    assert scaled[:, [0, 2, 1]] * -1e9 == approx(plain, rel=1e-9)


def test_in_a_sample_blocks_do_not_matter_and_little_is_lost(monkeypatch):
    table, new = fanning(600_000, 4), {"x": [0.4, 1, 3]}

    def reaches(rows):
        found = plainfit.fit("y ~ x", rows).predict(new, level=0.9).drop("note").to_numpy()
        return found[:, 1:] - found[:, :1]

    monkeypatch.setattr(profiles, "MOST_POINTS", 600_000)
    exact = reaches(table)
    monkeypatch.setattr(profiles, "MOST_POINTS", 400_000)
    counted = reaches(table)
    assert counted == approx(exact, rel=0.03) and not np.array_equal(counted, exact)
    monkeypatch.setattr(base, "block_rows", lambda columns: 7_000)
    assert reaches(table) == approx(counted, rel=1e-6)


def test_the_parts_of_a_dask_table_give_the_same_sample(monkeypatch):
    import dask.dataframe as dd

    monkeypatch.setattr(profiles, "MOST_POINTS", 1_000)
    table, new = fanning(3_000, 4).to_pandas(), {"x": [0.4, 1, 3]}
    whole, parted = (
        plainfit.fit("y ~ x", rows).predict(new).drop("note").to_numpy()
        for rows in (table, dd.from_pandas(table, npartitions=4))
    )
    assert parted == approx(whole, rel=1e-9)


@pytest.mark.parametrize("rows", [300, 3_000, 20_000])
def test_one_wild_value_does_not_widen_the_range_of_a_median_fit(monkeypatch, rows):
    monkeypatch.setattr(profiles, "MOST_POINTS", 8_000)
    random = np.random.default_rng(5)
    x = random.random(rows)
    y = x + random.normal(size=rows)
    y[5] = 1e9
    model = plainfit.fit("y ~ x", {"x": x, "y": y}, quantile=0.5)
    found = model.predict({"x": np.linspace(0.05, 0.95, 19)}, level=0.9)
    assert (found["high"] - found["low"]).to_numpy() == approx(2 * 1.645, rel=0.25)


def test_the_profile_describes_the_rows_used(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 300)
    ames = plainfit.example("ames")
    formula = "log(price) ~ sqrt(area) + building_type + I(bedrooms > 2)"
    found = profile(plainfit.fit(formula, ames, where="year_built > 1950")._fit)
    used = ames.filter(pl.col("year_built") > 1950)
    for spread, column in [
        (found.numbers["area"], used["area"]),
        (found.outcome, used["price"]),
        (found.response, used["price"].log()),
        (found.atoms[0], used["area"].sqrt()),
    ]:
        assert (spread.min, spread.max, spread.mean, spread.sd) == approx(
            (column.min(), column.max(), column.mean(), column.std())
        )
    assert found.numbers["area"].whole and not found.atoms[0].whole and found.atoms[1].binary
    assert found.categories == {"building_type": dict(used["building_type"].value_counts().rows())}


def test_many_wild_values_do_not_widen_the_range_of_a_median_fit():
    random = np.random.default_rng(1)
    x = random.uniform(0, 10, 1_000)
    y = 1 + 2 * x + random.normal(size=1_000)
    y[random.choice(1_000, 10, replace=False)] = 9_999
    found = plainfit.fit("y ~ x", {"x": x, "y": y}, quantile=0.5).predict({"x": range(11)})
    assert (found["high"] - found["low"]).to_numpy() == approx(2 * 1.96, rel=0.3)
