"""Checks with absorbed effects: equal to those with dummies, or sound for panels."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit
from benchmarks import check_rates
from plainfit.checks.sums import unit_steps
from plainfit.data import base

FOLDER = Path(__file__).parents[1] / "r"


def checked(formula, data, **options):
    return {row["check"]: row for row in plainfit.fit(formula, data, **options).check().records()}


def panel(units=40, periods=8, carried=0.0, seed=0):
    draws, (firm, year) = np.random.default_rng(seed), np.indices((units, periods))
    effect, (x, z, noise) = draws.normal(size=(units, 1)), draws.normal(size=(3, units, periods))
    for at in range(1, periods):
        noise[:, at] += carried * noise[:, at - 1]
    columns = {"firm": firm, "year": year, "x": 3 + x + effect, "z": z, "noise": noise}
    columns |= {"y": effect + x + noise, "w": draws.lognormal(size=x.shape)}
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def seeded():
    data = panel().sample(fraction=0.8, seed=1, shuffle=True)
    return data.with_columns(
        bent=pl.col("y") + 0.3 * pl.col("x") ** 2, snaked=pl.col("y") + 0.2 * pl.col("z") ** 3
    )


@pytest.mark.parametrize(
    ("table", "terms", "effects", "weights"),
    [
        (None, "y ~ x + z", ["firm"], None),
        (None, "bent ~ x + z", ["firm", "year"], "w"),
        (None, "snaked ~ x + z", ["firm", "year"], None),
        (None, "bent ~ poly(x, 1) + z + z^2", ["firm"], "w"),
        (None, "y ~ x + offset(z)", ["firm"], None),
        ("Fatalities", "rate ~ beertax + unemp + jail", ["state", "year"], "pop"),
        ("Grunfeld", "invest ~ value + capital", ["firm"], None),
        ("EmplUK", "log(emp) ~ log(wage) + capital", ["firm", "year"], None),
    ],
)
def test_rows_curves_and_outliers_are_those_with_dummies(table, terms, effects, weights):
    data = seeded() if table is None else FOLDER / f"{table}.csv"
    formulas = f"{terms} | {'+'.join(effects)}", f"{terms} + C({') + C('.join(effects)})"
    absorbed, dummies = (plainfit.fit(formula, data, weights=weights) for formula in formulas)
    assert_allclose(absorbed.rows().to_numpy(), dummies.rows().to_numpy(), rtol=1e-6, atol=1e-9)
    mine, theirs = (model.check().records() for model in (absorbed, dummies))
    for at in (0, 4):
        assert mine[at]["test"] == theirs[at]["test"]
        for column in ("statistic", "p_value"):
            assert mine[at][column] == pytest.approx(theirs[at][column], rel=1e-6)


@pytest.mark.parametrize("design", check_rates.PANELS)
def test_clean_panels_seldom_have_a_problem(design):
    assert check_rates.panel_problems(design, 4 if design == "no leverage" else 40)[0] <= 0.05


@pytest.mark.parametrize("departure", check_rates.DEPARTURES)
def test_faults_of_a_panel_are_found(departure):
    assert check_rates.panel_problems("shuffled, timed", 20, departure)[0] >= 0.9


def test_a_difference_in_differences_needs_no_order_to_be_advised_clusters():
    assert check_rates.panel_problems("shuffled", 20, "autocorrelation")[0] >= 0.6


@pytest.mark.parametrize("periods", [2, 3, 5])
def test_a_large_short_panel_has_not_even_a_note(periods):
    data = panel(20_000, periods).sample(fraction=0.9, seed=0).sort("firm", "year")
    found = checked("y ~ x | firm + year", data)
    assert [row["verdict"] for row in found.values()] == ["ok"] * 6


@pytest.mark.parametrize("order", [["firm", "year"], ["year", "firm"], ["w"]])
@pytest.mark.parametrize("as_text", [False, True])
def test_neighbours_are_those_in_time_whatever_the_blocks(order, as_text, monkeypatch):
    data = panel(carried=0.7).sample(fraction=0.9, seed=0).sort(order)
    data = data.with_columns(pl.format("f{}", "firm").alias("firm")) if as_text else data
    model = plainfit.fit("y ~ x | firm", data, time="year", unit="firm")
    ordered = data.with_columns(model.rows()["residual"]).sort("firm", "year")
    steps = ordered.select(pl.col("residual").diff().over("firm") ** 2).sum().item()
    monkeypatch.setattr(base, "block_rows", lambda width: 23)
    sums = unit_steps.unit_sums(model._fit, "year", "firm")
    assert sums[unit_steps.STEPS].sum() == pytest.approx(steps)
    found = model.check().records()[1]
    assert found["verdict"] == "problem"
    assert found["statistic"] == pytest.approx(steps / model.stats.sse)


def test_alike_neighbours_that_leave_the_errors_as_they_are_get_a_note():
    data = panel(2_000, carried=0.7).with_columns(after=(pl.col("year") > pl.col("firm") % 8) * 1)
    formulas = "y ~ x | firm", "y ~ x + after | firm"
    assert [checked(f, data)["independence"]["verdict"] for f in formulas] == ["note", "problem"]


def test_a_shuffled_series_is_judged_in_time_order():
    data = panel(1, 200, carried=0.6)
    timed = checked("y ~ x", data.sort("w"), time="year")["independence"]
    assert timed["statistic"] == pytest.approx(checked("y ~ x", data)["independence"]["statistic"])
    assert timed["advice"] == 'std_errors="HAC"'


def test_rows_that_share_a_time_are_checked_as_its_group():
    data = panel(30, 40).with_columns(pl.col("y", "x") + 2 * (pl.col("year") ** 2).sin())
    data = data.with_columns(pl.col("y") + 2 * (pl.col("year") ** 3).cos())
    found = checked("y ~ x", data, time="year")["independence"]
    assert (found["verdict"], found["advice"]) == ("problem", 'std_errors="DK"')
    assert checked("y ~ x", data, time="year", std_errors="DK")["independence"]["advice"] is None


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "firm"},
        {"cluster": "sector"},
        {"cluster": ["year", "firm"]},
        {"cluster": "firm", "std_errors": "bootstrap"},
        {"std_errors": "HAC", "time": "year", "unit": "firm"},
        {"std_errors": "DK", "time": "year"},
    ],
)
def test_errors_that_allow_for_a_panel_are_no_problem(options):
    data = panel(60, 25, carried=0.5).with_columns(sector=pl.col("firm") // 2)
    found = checked("y ~ x | firm", data, **options)["independence"]
    assert (found["verdict"], found["advice"]) == ("note", None)
    assert found["size"].count("already allow for it") == 1


def test_lags_do_not_allow_for_what_a_unit_always_shares():
    options = {"std_errors": "HAC", "time": "year", "unit": "nr", "lags": 1}
    found = checked("lwage ~ union + educ", FOLDER / "wagepan.csv", **options)["independence"]
    assert found["verdict"] == "note"
    assert found["advice"] == 'cluster="nr", std_errors="classical", lags=None'


def test_a_lag_of_the_response_in_a_short_panel_is_pointed_out():
    found = checked("y ~ lag(y) + x | firm", panel(), time="year", unit="firm")["independence"]
    assert "about 7 rows for each firm, its effects bias" in found["size"]


def test_collinearity_says_when_the_effects_leave_little():
    data = panel().with_columns(slow=pl.col("firm") + pl.col("z"), fixed=pl.col("firm") % 3)
    found = checked("y ~ x + slow + fixed | firm", data)["collinearity"]
    within = data.select(pl.col("x", "slow") - pl.col("x", "slow").mean().over("firm"))
    assert found["statistic"] == pytest.approx(1 / (1 - within.corr()[0, 1] ** 2))
    assert f"only {100 * within['slow'].var() / data['slow'].var():.2g}% of" in found["size"]
    assert "nothing to estimate for fixed" in found["size"]


@pytest.mark.parametrize(
    "formula",
    ["y ~ 1 | firm", "twice ~ x | firm", "y ~ x | year", "y ~ x | firm:half", "y ~ half | year"],
)
@pytest.mark.parametrize("options", [{}, {"time": "year", "unit": "firm"}, {"cluster": "firm"}])
def test_odd_models_have_six_findings(formula, options):
    data = panel().with_columns(half=pl.col("year") // 4, twice=2 * pl.col("x"))
    assert len(checked(formula, data, **options)) == 6


@pytest.mark.parametrize("options", [{"cluster": "firm"}, {"std_errors": "HAC", "unit": "firm"}])
def test_errors_that_drift_are_no_curve_where_the_model_allows_for_them(options):
    def verdict(seed, bend):
        data = panel(40, 20, 0.9, seed).with_columns(x=pl.col("z").cum_sum().over("firm"))
        data = data.with_columns(y=pl.col("x") + bend * pl.col("x") ** 2 + pl.col("noise"))
        return checked("y ~ x | firm", data, **options)["linearity"]["verdict"]

    straight = [verdict(seed, 0.0) for seed in range(20)]
    assert straight.count("problem") <= 2 < straight.count("note")
    assert verdict(0, 0.1) == "problem"


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x | firm"])
def test_one_unit_is_checked_as_a_series(formula):
    data, options = panel(3, 200, 0.8), {"time": "year", "unit": "firm"}
    found = checked(formula, data, where="firm == 1", **options)["independence"]
    assert found["advice"] == 'std_errors="HAC"'
    group = plainfit.fit_by(formula, data, "firm", std_errors="HAC", **options)[1]
    assert group.check().records()[1]["verdict"] == "note"


def test_a_factor_of_one_level_is_no_unit():
    found = checked("y ~ x | firm", panel(3, 200), where="firm == 1")["independence"]
    assert found["verdict"] == "ok"


def test_few_groups_are_put_down_to_the_column_that_has_them():
    size = checked("y ~ x | firm", panel(), cluster=["firm", "year"])["independence"]["size"]
    assert size.startswith("By firm and year, ")
    assert "only 8 groups in one of firm and year" in size
