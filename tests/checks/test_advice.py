"""Each piece of advice can be pasted, and that on independence cures what it is given for."""

import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import plainfit
from plainfit.checks import Advice
from plainfit.present.text.checks import pasted

FOLDER = Path(__file__).parents[1] / "r"
PANEL = {"time": "year", "unit": "firm"}


def followed(advice, arguments):
    if advice.option == "formula":
        return arguments | {"formula": pasted(advice)}
    return arguments | eval(f"dict({pasted(advice)})")


@pytest.mark.parametrize(
    ("table", "formula", "options"),
    [
        ("Fatalities", "rate ~ beertax + unemp | state + year", {"weights": "pop"}),
        ("Fatalities", "rate ~ beertax + income", {"std_errors": "HC3"}),
        ("Fatalities", "rate ~ beertax + income | year", {"std_errors": "bootstrap"}),
        ("castle", "l_homicide ~ post | sid + year", {"cluster": "year"}),
        ("castle", "l_homicide ~ i(since, ref=-1) + poverty | sid", {"std_errors": "HC2"}),
        ("base_did", "exp(y / 9) ~ x1 + i(period, treat, ref=5) | id + period", {}),
        ("Grunfeld", "invest ~ value + capital", {}),
        ("Grunfeld", "invest ~ value + capital | firm", {}),
        ("Grunfeld", "invest ~ lag(value, 0:1) + lag(capital) | firm", PANEL),
        ("Grunfeld", "invest ~ lag(invest) + diff(value)", PANEL),
        ("Grunfeld", "invest ~ value | firm | capital ~ lag(capital, 1:2)", PANEL),
        ("EmplUK_gaps", "emp ~ wage + capital", PANEL),
        ("EmplUK", "emp ~ . - sector | firm + year", {}),
        ("EmplUK", "emp ~ capital + I(capital + wage / 99) | firm + year", {}),
        ("phillips", "inf ~ unem", {}),
        ("phillips", "inf ~ 1 | unem ~ lag(unem)", {}),
        ("FrozenJuice", "price ~ lag(fdd, 0:2)", {"std_errors": "HC1"}),
        ("trade", "Euros ~ dist_km | Origin + Destination + Product + Year", {}),
        ("card", "lwage ~ exper | region | educ ~ nearc2", {}),
    ],
)
def test_advice_can_be_followed(table, formula, options):
    arguments = {"formula": formula, "data": FOLDER / f"{table}.csv", **options}
    found = plainfit.fit(**arguments).check().findings
    pieces = [(each, advice) for each in found for advice in each.advice if advice.option]
    assert pieces
    for finding, advice in pieces:
        changed = plainfit.fit(**followed(advice, arguments))
        if advice.option == "quantile":
            continue
        after = {each.check: each for each in changed.check().findings}
        assert all(advice not in each.advice for each in after.values())
        if advice.option != "formula":
            assert after[finding.check].verdict != "problem"


def test_terms_are_added_and_dropped_before_the_bar():
    x, noise, rest = np.random.default_rng(0).normal(size=(3, 400))
    data = {"y": x**2 + rest, "x": x, "twin": x + noise / 20, "g": np.arange(400) % 9}
    found = plainfit.fit("y ~ x + twin  |  g", data).check().records()
    assert found[0]["advice"] == "y ~ ns(x, 2) + twin | g"
    assert found[5]["advice"] in ("y ~ x | g", "y ~ twin | g")


def test_a_series_is_given_its_time_only_where_that_would_be_accepted():
    data = pl.read_csv(FOLDER / "phillips.csv")
    dated = data.with_columns(pl.date("year", 1, 1).alias("when")).drop("year")
    uneven = data.with_columns(year=pl.col("unem").cum_sum())
    for table, time in ((data, ', time="year"'), (dated, ', time="when"'), (uneven, "")):
        advice = plainfit.fit("inf ~ unem", table).check().records()[1]["advice"]
        assert advice == f'std_errors="HAC"{time}'


def test_several_arguments_are_spelled_for_the_command():
    two_way = Advice("", "cluster", ("firm", "the year"), (("std_errors", "HC1"), ("lags", None)))
    words = ["--cluster", "firm", "--cluster", "the year", "--std-errors", "HC1"]
    assert shlex.split(pasted(two_way, command_line=True)) == words
    assert pasted(two_way) == 'cluster=["firm", "the year"], std_errors="HC1", lags=None'


def test_no_check_advises_against_what_another_advises(reference_data):
    listings = reference_data / "houses" / "airbnb-vancouver-2015.csv"
    table = plainfit.fit("price ~ bedrooms + accommodates + room_type", listings).check().table()
    words = " ".join(table["advice_in_words"].drop_nulls())
    assert "log(price) ~" in table["advice"][0] and "held-out RMSE" in words
    assert "log of price was tried" not in words
