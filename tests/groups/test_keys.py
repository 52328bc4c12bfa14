"""Keys of every kind keep their values, their dtype and their order."""

from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_series_equal

import plainfit
from plainfit.data import base
from plainfit.data.text.labels import coded

PARIS = ZoneInfo("Europe/Paris")
KEYS = [
    pl.Series(["", "b", "a", "É"]).tail(3),
    pl.Series(["007", "7", "10"]),
    pl.Series(["01/02/2020", "13/02/2020", "01/03/2020"]),
    pl.Series(["low", "high", "mid"], dtype=pl.Enum(["low", "mid", "none", "high"])),
    pl.Series(["q", "p", "r"], dtype=pl.Categorical),
    pl.Series([10, -2, 3], dtype=pl.Int8),
    pl.Series([1.0, 10.0, 2.0]),
    pl.Series([0.1, -0.0, 1e300]),
    pl.Series([0.1, 2, 3], dtype=pl.Float32),
    pl.Series([Decimal("1.10"), Decimal("0.25")]),
    pl.Series([True, False]),
    pl.Series([2**62 + 1, 2**62, 5]),
    pl.Series([2**64 - 1, 2**64 - 2, 5], dtype=pl.UInt64),
    pl.Series([2**100 + 1, 2**100, 5], dtype=pl.Int128),
    pl.Series([date(2021, 1, 1), date(1960, 5, 5)]),
    pl.Series([datetime(2021, 1, 1, 3, 4, 5, 678), datetime(2021, 1, 1)]),
    pl.Series([datetime(2021, 1, 2), datetime(2021, 1, 1)], dtype=pl.Datetime("ns")),
    pl.Series([datetime(2021, 7, 1, tzinfo=PARIS), datetime(2021, 1, 1, tzinfo=PARIS)]),
]


def with_slopes(keys, each=30):
    """The slope in a group is its place among the keys."""
    place, draw = np.repeat(np.arange(len(keys)), each), np.random.default_rng(0)
    x = draw.normal(size=len(place))
    return keys[place].with_columns(x=x, y=place * x + draw.normal(0, 0.1, len(place)))


@pytest.mark.parametrize("options", [{}, {"std_errors": "HC1"}])
@pytest.mark.parametrize("keys", KEYS, ids=lambda keys: str(keys.dtype))
def test_any_kind_of_key(keys, options, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 25)
    frame = with_slopes(keys.to_frame("g"))
    frame = pl.concat([frame, frame.clear(1).with_columns(x=1.0, y=1.0)], rechunk=True)
    models = plainfit.fit_by("y ~ x", frame, "g", **options)
    assert_series_equal(models.stats()["g"], keys.sort().alias("g"))
    slopes = models.coefficients().filter(term="x")["estimate"].round()
    assert slopes.to_list() == keys.arg_sort().to_list()
    assert [round(models[key].coef["x"]) for key in keys] == list(range(len(keys)))
    assert models.notes == ("Left out 1 row with a missing value in g.",)
    predicted = models.predict(keys.to_frame("g").with_columns(x=1.0))["prediction"]
    assert predicted.round().to_list() == list(range(len(keys)))


def test_several_columns(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 40)
    keys = pl.DataFrame({"s": list("bbaa"), "year": [2021, 1999, 2021, 5], "^.*$": [0.5] * 4})
    models = plainfit.fit_by("y ~ x", with_slopes(keys), keys.columns)
    assert list(models) == sorted(keys.rows())
    assert [round(models[key].coef["x"]) for key in keys.rows()] == [0, 1, 2, 3]
    assert "y ~ x, by s, year and ^.*$" in repr(models)


def test_long_whole_numbers_in_a_file(tmp_path):
    keys = pl.DataFrame({"g": [10**18 + 1, 10**18, None]})
    with_slopes(keys).write_csv(tmp_path / "t.csv")
    models = plainfit.fit_by("y ~ x", tmp_path / "t.csv", "g")
    assert list(models) == [10**18, 10**18 + 1]
    assert round(models[10**18].coef["x"]) == 1


def test_text_in_pandas_stays_text():
    frame = with_slopes(pl.DataFrame({"g": ["02134", "10001"]})).to_pandas()
    assert list(plainfit.fit_by("y ~ x", frame, "g")) == ["02134", "10001"]


def test_a_key_whose_name_the_table_uses():
    models = plainfit.fit_by("y ~ x", with_slopes(pl.DataFrame({"term": [36, 60]})), "term")
    assert models.coefficients().columns[:2] == ["by_term", "term"]
    assert models.stats().columns[:2] == ["term", "n"]


def test_thousands_of_labels_are_coded_exactly():
    text = "key" + pl.Series(np.random.default_rng(0).integers(0, 9_000, 60_000)).cast(pl.String)
    text = text.scatter([3, 500], None)
    found = coded(text)
    assert len(found.labels) == text.drop_nulls().n_unique()
    assert [(*found.labels, None)[code] for code in found.codes] == text.to_list()
