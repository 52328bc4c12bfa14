"""Newey-West and Driscoll-Kraay errors, against a weight for every pair of rows."""

import datetime

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from series_support import made_panel

import plainfit
from plainfit import PlainfitError
from plainfit.covariance import newey_west
from plainfit.data import base
from plainfit.present.report.sections import call

FORMULA = "y ~ x + z"
PANEL = {"time": "year", "unit": "firm"}
TABLE = made_panel()
ONE = made_panel(firms=1, years=300)


def pairwise(table, lags, time=None, unit=None, weights=None, std_errors="HAC"):
    table = table.drop_nulls()
    X, y, n = np.column_stack([np.ones(len(table)), table["x", "z"]]), table["y"], len(table)
    w = table[weights].to_numpy() if weights else np.ones(n)
    bread = np.linalg.inv(X.T * w @ X)
    scores = X * (w * (y.to_numpy() - X @ bread @ (X.T * w) @ y.to_numpy()))[:, None]
    counted = pl.int_range(pl.len()).over(unit) if unit else pl.int_range(pl.len())
    t = table.select(time or counted).to_series().to_numpy()
    alike = np.maximum(1 - np.abs(t[:, None] - t) / (lags + 1), 0)
    factor, periods = n / (n - 3), len(set(t))
    if std_errors == "DK":
        factor = (n - 1) / (n - 3) * periods / (periods - 1)
    elif unit:
        alike *= table[unit].to_numpy()[:, None] == table[unit].to_numpy()
    return factor * bread @ scores.T @ alike @ scores @ bread


LAYOUTS = {
    "sorted": TABLE,
    "by year": TABLE.sort("year", "firm"),
    "shuffled": made_panel(shuffled=True),
    "a firm in two runs": pl.concat([TABLE[20:], TABLE[:20]]),
    "numbered firms": TABLE.with_columns(firm=pl.col("firm").rank("dense").cast(int) + 2**60),
}
OPTIONS = [PANEL, {"unit": "firm"}, {}, PANEL | {"weights": "w"}, PANEL | {"std_errors": "DK"}]


@pytest.mark.parametrize("block_rows", [3, 37, 10_000])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_pair_has_bartletts_weight(layout, options, block_rows, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: block_rows)
    table, options = LAYOUTS[layout], {"std_errors": "HAC"} | options
    for lags in (0, 7) if block_rows == 3 else (1, 4, 500):
        found = plainfit.fit(FORMULA, table, lags=lags, **options).covariance()
        assert_allclose(found, pairwise(table, lags, **options), rtol=1e-9)


def test_rows_in_order_are_not_held(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 20)
    monkeypatch.delattr(newey_west, "_sorted")
    model = plainfit.fit(FORMULA, TABLE, std_errors="HAC", lags=3, **PANEL)
    assert_allclose(model.covariance(), pairwise(TABLE, 3, **PANEL), rtol=1e-9)


@pytest.mark.parametrize("kind", ["HAC", "DK"])
def test_rows_that_where_leaves_out_are_gaps(kind, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 5)
    options = {"time": "year", "std_errors": kind, "lags": 30}
    model = plainfit.fit(FORMULA, ONE, where="year < 2050 or year > 2070", **options)
    kept = ONE.filter(~pl.col("year").is_between(2050, 2070))
    assert_allclose(model.covariance(), pairwise(kept, **options), rtol=1e-9)


@pytest.mark.parametrize("layout", ["sorted", "shuffled"])
@pytest.mark.parametrize("kind", ["HAC", "DK"])
def test_files_and_dask_agree(kind, layout, tmp_path):
    table, options = LAYOUTS[layout], PANEL | {"std_errors": kind, "lags": 3}
    for at, part in enumerate(table.iter_slices(90)):
        part.write_csv(tmp_path / f"{at}.csv")
    for data in (tmp_path / "*.csv", dd.from_pandas(table.to_pandas(), npartitions=5)):
        found = plainfit.fit(FORMULA, data, **options).covariance()
        assert_allclose(found, pairwise(table, **options), rtol=1e-9)


def test_no_lags_give_hc1():
    found = plainfit.fit("y ~ x + g", TABLE, std_errors="HAC", lags=0).covariance()
    assert_allclose(found, plainfit.fit("y ~ x + g", TABLE, std_errors="HC1").covariance())


@pytest.mark.parametrize(
    ("table", "options", "label", "df"),
    [
        (ONE.drop_nulls()[:100], {"std_errors": "HAC"}, "HAC, 4 lags", 97),
        (ONE.drop_nulls()[:99], {"std_errors": "HAC", "time": "year"}, "HAC, 3 lags", 96),
        (TABLE, PANEL | {"std_errors": "HAC"}, "HAC, 3 lags", len(TABLE.drop_nulls()) - 3),
        (TABLE, {"std_errors": "DK", "time": "year"}, "DK, 2 lags", 39),
    ],
)
def test_the_default_lag_is_printed(table, options, label, df):
    model = plainfit.fit(FORMULA, table, **options)
    assert label in " ".join(str(model).split()) and label in plainfit.table(model)
    assert model._fit.errors.df == df
    again = {"plainfit": plainfit, "data": table}
    exec(text := call(model._fit), again)
    assert f"lags={label.split()[1]}" in text and str(again["model"]) == str(model)


@pytest.mark.parametrize("kind", ["HAC", "DK"])
def test_time_and_unit_may_come_after_the_fit(kind, tmp_path):
    dated = TABLE.with_columns(day=pl.date("year", 12, 31).dt.strftime("%d %b %Y"))
    dated.write_csv(path := tmp_path / "panel.csv")
    model = plainfit.fit(FORMULA, path).with_std_errors(kind, lags=2, time="day", unit="firm")
    assert_allclose(model.covariance(), pairwise(TABLE, 2, **PANEL, std_errors=kind), rtol=1e-9)
    assert "One period of day is 12 months." in model.notes


def test_the_period_is_that_of_the_models_lags():
    table = ONE.drop_nulls().with_columns(year=5 * pl.col("year"))
    options = {"time": "year", "std_errors": "HAC", "lags": 1, "where": "odd == 1"}
    table = table.with_columns(odd=pl.col("year") % 2)
    model = plainfit.fit("y ~ lag(x)", table, **options)
    assert_allclose(model.covariance(), model.with_std_errors("HC1").covariance())
    assert [note for note in model.notes if "One period" in note] == ["One period of year is 5."]


def test_models_are_compared_with_their_errors():
    options = PANEL | {"std_errors": "HAC", "lags": 2}
    small, large = (plainfit.fit(formula, TABLE, **options) for formula in ("y ~ z", FORMULA))
    with pytest.warns(UserWarning, match="different rows"):
        found = plainfit.compare(small, large)
    assert found["f"][1] == pytest.approx(large.test("x = 0").f)


def test_few_periods_or_many_lags_bring_a_note():
    short = plainfit.fit(FORMULA, TABLE, where="year < 1990", std_errors="DK", time="year")
    assert any("With only 10 periods in year" in note for note in short.notes)
    long = plainfit.fit(FORMULA, ONE.drop_nulls()[:50], std_errors="HAC", lags=20)
    assert any("With 20 lags and only 50 periods" in note for note in long.notes)
    assert not plainfit.fit(FORMULA, TABLE.drop_nulls(), std_errors="DK", time="year").notes


def test_an_exact_fit_has_no_errors():
    table = {"y": [1.0, 2.0], "x": [1.0, 3.0], "t": [1, 2]}
    for kind in ("HAC", "DK"):
        found = plainfit.fit("y ~ x", table, std_errors=kind, time="t").coefficients()
        assert found["std_error"].fill_nan(None).null_count() == 2


@pytest.mark.parametrize("block_rows", [1, 1_000])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "t"}, r"several have t 2024-01-01\.\n.*give unit"),
        ({"time": "t", "unit": "u"}, "several have u 'b' and t 2024-01-02"),
        ({"time": "u"}, "'u' is text"),
        ({"lags": -1}, "lags is -1, but must be a whole number"),
        ({"lags": 1.5}, "lags is 1.5"),
        ({"lags": True}, "lags is True"),
        ({"cluster": "u"}, "give unit"),
        ({"std_errors": "DK"}, "they need time"),
        ({"std_errors": "DK", "time": "one"}, "need several periods"),
    ],
)
def test_refusals(options, message, block_rows, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: block_rows)
    days = [datetime.date(2024, 1, day) for day in (1, 2, 1, 2, 2)]
    table = {"y": [1.0, 3, 2, 5, 4], "u": list("aabbb"), "t": days, "one": [1] * 5}
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit("y ~ 1", table, **{"std_errors": "HAC"} | options)


def test_a_late_time_must_be_in_every_row():
    with pytest.raises(PlainfitError, match="Fit again with time='x'"):
        plainfit.fit("y ~ z", TABLE).with_std_errors("HAC", time="x")


@pytest.mark.parametrize("kind", ["HAC", "DK"])
def test_absorbed_effects_and_first_stages_have_these_errors_too(kind):
    def fitted(formula):
        return plainfit.fit(formula, LAYOUTS["shuffled"], std_errors=kind, lags=2, **PANEL)

    found, expected = fitted("y ~ lag(x) | firm"), fitted("y ~ lag(x) + firm")
    assert found.covariance()[0, 0] == pytest.approx(expected.covariance()[1, 1])
    assert_allclose(found.predict(TABLE)["prediction"], expected.predict(TABLE)["prediction"])
    first = fitted("y ~ 1 | firm | z ~ lag(x)").first_stage()
    assert first["f"][0] == pytest.approx(fitted("z ~ lag(x) | firm").stats.f)
