"""What one period of a time column is, as a lag finds it."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import plainfit
from plainfit import PlainfitError


def series(times):
    x = np.random.default_rng(0).normal(size=(2, len(times)))
    return pl.DataFrame({"t": times, "x": x[0], "y": x[1]})


def fitted(times):
    return plainfit.fit("y ~ lag(x)", series(times), time="t")


def dates(first, last, interval, zone=None):
    if zone is None:
        return pl.date_range(first, last, interval, eager=True)
    return pl.datetime_range(first, last, interval, eager=True, time_zone=zone)


SPRING, NEW_YORK = (datetime(2024, 3, 1), datetime(2024, 3, 20)), "America/New_York"
MONTHS = dates(date(2022, 1, 1), date(2024, 12, 1), "1mo")
EVEN = {
    "years": (np.arange(1990, 2010), None),
    "small integers": (np.arange(-120, 120, 10).astype(np.int8), "10"),
    "unsigned": (np.arange(20, dtype=np.uint64), None),
    "whole floats": (np.arange(1950.0, 2020, 5), "5"),
    "nanoseconds": (1_700_000_000_000_000_001 + 3 * np.arange(20), "3"),
    "quarters": (2000 + np.arange(20) / 4, "0.25"),
    "months to 3 places": (np.round(1950 + np.arange(37) / 12, 3), "0.08333"),
    "months to 2 places": (np.round(1950 + np.arange(37) / 12, 2), "0.08333"),
    "single precision": ((np.arange(21) / 10).astype(np.float32), "0.1"),
    "days": (dates(*SPRING, "1d"), None),
    "weeks": (dates(date(2024, 1, 1), date(2024, 9, 1), "1w"), "7 days"),
    "months": (MONTHS, "1 month"),
    "month ends": (MONTHS.dt.month_end(), "1 month"),
    "quarter ends": (MONTHS.gather_every(3, 2).dt.month_end(), "3 months"),
    "leap years": (dates(date(2000, 7, 4), date(2020, 7, 4), "1y"), "12 months"),
    "days as clocks change": (dates(*SPRING, "1d", NEW_YORK), None),
    "days in UTC": (dates(*SPRING, "1d", "UTC").dt.convert_time_zone(NEW_YORK), None),
    "months in a zone": (MONTHS.cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"), "1 month"),
    "an hour is skipped": (dates(*SPRING, "1h", NEW_YORK), "1 hour"),
    "an hour comes twice": (
        dates(datetime(2024, 11, 2), datetime(2024, 11, 4), "30m", NEW_YORK),
        "30 minutes",
    ),
}


@pytest.mark.parametrize("name", EVEN)
def test_even_times_are_neighbours_and_a_gap_is_a_gap(name):
    times, period = EVEN[name]
    table = series(times)
    model = fitted(times)
    assert model.coef == plainfit.fit("y ~ lag(x)", table).coef
    assert model.notes[:-1] == ((f"One period of t is {period}.",) if period else ())
    skipping = pl.concat([table[:4], table[6:]]).reverse()
    model = plainfit.fit("y ~ lag(x)", skipping, time="t")
    assert model.stats.n == len(skipping) - 2
    assert any("t has 1 gap" in note and "counts as 3 periods" in note for note in model.notes)


def test_the_period_of_whole_numbers_divides_every_gap():
    assert "One period of t is 2." in fitted([0, 4, 10, 12, 14, 16, 18]).notes


def test_fractions_that_differ_by_rounding_are_one_time():
    times = np.r_[np.arange(9) * 0.1, np.arange(9) / 10]
    table = series(times).with_columns(u=np.arange(18) // 9)
    assert plainfit.fit("y ~ lag(x)", table, time="t", unit="u").stats.n == 16


@pytest.mark.parametrize(
    ("times", "example"),
    [
        (MONTHS.dt.strftime("%Y%m").cast(int), "202212 to 202301 counts as 89 periods"),
        (
            dates(*SPRING, "1d").filter(dates(*SPRING, "1d").dt.weekday() < 6),
            "2024-03-01 to 2024-03-04 counts as 3 periods",
        ),
    ],
)
def test_codes_and_weekends_are_gaps_and_the_note_gives_the_way_out(times, example, tmp_path):
    model = fitted(times)
    assert example in model.notes[0] and "leave out time" in model.notes[0]
    model.save(tmp_path / "model.json")
    assert example[:10] not in plainfit.load(tmp_path / "model.json").notes[0]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([0.5, 1.0, 1.7, 2.2], "uneven: 1 to 1.7 is no whole multiple of the smallest step, 0.5"),
        (["spring", "summer", "autumn", "winter"], "'t' is text.*\n.*numbers the periods"),
        ([1.0, 2.0, np.inf], "infinite"),
        ([0, 2, 5, 7], "No rows.*needs an earlier period.\nCheck time.*t has 3 gaps"),
        (pl.Series([None] * 3, dtype=pl.Float64), "No rows.*missing value in t"),
    ],
)
def test_refusals(times, message):
    with pytest.raises(PlainfitError, match=message):
        fitted(times)


@pytest.mark.parametrize("name", EVEN)
def test_new_rows_are_counted_in_the_models_period(name, tmp_path):
    table = series(EVEN[name][0])
    fitted(table["t"]).save(tmp_path / "model.json")
    model = plainfit.load(tmp_path / "model.json")
    assert model.predict(table[[3, 5, 7]])["prediction"].null_count() == 3
    found, expected = model.predict(table[[6, 7]]), model.predict(table)
    assert found["prediction"].to_list() == [None, pytest.approx(expected["prediction"][7])]


@pytest.mark.parametrize(
    ("name", "times"),
    [("whole floats", [2000, 2003]), ("months", [date(2025, 1, 31), date(2025, 2, 1)])],
)
def test_new_times_must_be_whole_periods_apart(name, times):
    with pytest.raises(PlainfitError, match="no whole multiple of the model's period"):
        fitted(EVEN[name][0]).predict(series(times))
