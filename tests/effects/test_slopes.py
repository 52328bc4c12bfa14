"""Analytic slopes against central differences of `predict`, for every function of a formula."""

import datetime
import re

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit.formula import calls_in, expand, parse
from plainfit.formula.transforms import TRANSFORMS

# Each moves with x, or with day. A function that gives no number is crossed with one.
TERMS = [
    "I(x + z) + I(z + log(x))",
    "I(z - x) + I(x^2 - z) + I(-sqrt(x))",
    "I(2 * x) + I(log(x) * exp(x / 5)) + x:z:g",
    "I(x / z) + I(z / x)",
    "I(x^3) + I(x^-1.5) + I(z^x) + I(x^(x / 9))",
    "log(x) + log2(x + z) + log10(x * z + 1) + log1p(x^2)",
    "abs(x - 5) + offset(log(x))",
    "center(x) * center(z, 1) + center(x^2, 3) + scale(sqrt(x))",
    "I((x - mean(x))^2 / sd(x))",
    "I(x^2 / median(x)) + I(x - min(x)) + log(max(x) + x) + pmax(x, quantile(x, 0.503))",
    "poly(x, 4) * g + poly(log(x), 3, raw=True):z",
    "ns(x, 4) * z + ns(sqrt(x), knots=[2], Boundary.knots=[1.5, 2.7])",
    "bs(x, 6) + bs(x, knots=[4], degree=1):z",
    "clip(x, 3, 7) + clip(5, z, x) + ns(clip(x, 2.5, 8), 3):z",
    "pmin(x, 4 * z, 6) + pmax(z, x / 3) + sqrt(pmax(x - 4, 0))",
    "fill(log(gaps * x), 0) + missing(gaps):x",
    "x:I(x > 3 and x < 7) + x:I(x <= 2 or not z >= 1.5) + x:I(k == 1) + x:I(k != 2)",
    "x:I(k in [0, 3]) + x:contains(g, 'a')",
    "x:C(k) + log(x):lump(g, 80) + i(k, z, ref=1)",
    "x * cut(x, 3)",
    "sin(pi * x / 4) + cos(x * z) + logit(x / 10) + log(x + 1, 3) + as.numeric(x^2)",
    "x:round(x) + x:floor(x / 2) + log(x):ceiling(x)",
    "ifelse(x > 4, log(x - 4), x^2) + x:ifelse(z > 1.5, 'a', 'b')",
    "power(x, 3) + square(Q('x')) + x:relevel(g, 'b') + x:C(k, Treatment(1))",
    "log(x) * C(k, Sum)",
    "inverse(x) + bcPower(x, 0.5) + bcPower(x + z, 0)",
    "x + day * z + year(day) + month(day) + weekday(day) + hour(day) + ns(day, 3):x",
]


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(0), 240
    x, z = random.uniform(1, 9, n), random.uniform(1, 2, n)
    minutes = 60 * random.integers(0, 30_000, n) + 30
    return pl.DataFrame(
        {
            "y": np.sin(x) * z + x + random.normal(size=n),
            "x": x,
            "z": z,
            "g": random.choice(list("abc"), n),
            "k": random.integers(0, 4, n),
            "gaps": np.where(random.random(n) < 0.2, np.nan, random.uniform(1, 2, n)),
            "day": np.datetime64("2020-01-01", "us") + minutes.astype("m8[m]"),
        }
    )


def test_every_function_has_a_case():
    models = [expand(parse(f"y ~ {terms}"), frozenset("g"), ()) for terms in TERMS]
    used = {call.function for each in models for call in calls_in(*each.variables)}
    # Some are only other spellings, which leave no call.
    used |= set(re.findall(r"([\w.]+)\(", " ".join(TERMS)))
    assert set(TRANSFORMS) - used == set()


@pytest.mark.parametrize("terms", TERMS)
def test_slopes_are_central_differences(table, terms):
    model = plainfit.fit(f"y ~ {terms}", table)
    steps = {"x": (1e-6, 1e-6), "day": (datetime.timedelta(minutes=9), 9 / 1440)}
    for name, (step, size) in steps.items() if "day" in terms else [("x", steps["x"])]:
        above, below = (
            model.predict(table.with_columns(pl.col(name) + each), interval=None)["prediction"]
            for each in (step, -step)
        )
        slopes = table.select("k", slope=(above - below) / (2 * size))
        expected = slopes.group_by("k").agg(pl.mean("slope")).sort("k")["slope"].to_list()
        assert slopes["slope"].null_count() == 0
        assert model.effects(name, by="k")["estimate"].to_list() == approx(expected, rel=1e-6)


def test_an_imputed_column_has_the_slope_of_the_rows_that_have_it(table):
    model = plainfit.fit("y ~ poly(gaps, 2) * g + x", table, impute=True)
    rows = table.filter(pl.col("gaps").is_not_nan())
    above, below = (
        model.predict(rows.with_columns(pl.col("gaps") + each))["prediction"].mean()
        for each in (1e-6, -1e-6)
    )
    assert model.effects()["term"].to_list() == ["gaps", "g", "g", "x"]
    assert model.effects("gaps")["estimate"][0] == approx((above - below) / 2e-6, rel=1e-6)
