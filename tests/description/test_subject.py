"""`describe` with `where`, and with an expression for its response."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plainfit
from plainfit import PlainfitError

AMES = plainfit.example("ames")


@pytest.mark.parametrize("response", [None, "price"])
def test_where_gives_what_the_filtered_table_does(response, tmp_path):
    AMES.write_csv(path := tmp_path / "ames.csv")
    found = plainfit.describe(path, response, where="area > 2000 and garage_cars < 4")
    kept = AMES.filter(pl.col("area") > 2000, pl.col("garage_cars") < 4)
    assert_frame_equal(found, plainfit.describe(kept, response))


def test_where_may_learn():
    assert (
        plainfit.describe(AMES, where="area > median(area)")["n"][0] == (AMES["area"] > 1442).sum()
    )


def test_an_expression_gives_what_its_column_does():
    found = plainfit.describe(AMES, "log(price)")
    made = AMES.with_columns(pl.col("price").log().alias("log(price)")).drop("price")
    assert_frame_equal(
        found.filter(pl.col("column") != "price"), plainfit.describe(made, "log(price)")
    )
    assert found.filter(column="price")["term"].item() is None


def test_what_the_response_learns_and_where_it_is_undefined():
    scaled = plainfit.describe(AMES, "scale(price)", where="area > 2000").filter(
        column="scale(price)"
    )
    assert scaled.select("mean", "sd").row(0) == pytest.approx((0, 1))
    logged = plainfit.describe(AMES, "log(bedrooms)").filter(column="log(bedrooms)")
    assert logged["note"].item() == "It is missing or undefined in 8 rows, left out here."


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"response": "log(prce)"}, "Did you mean 'price'"),
        ({"response": "price ~ area"}, "whole formula"),
        ({"response": "C(price)"}, "must be a number"),
        ({"where": "area"}, "must be a condition"),
        ({"where": "area < 0"}, "No row of the data frame meets"),
        ({"where": 3}, "a condition such as"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(PlainfitError, match=words):
        plainfit.describe(AMES, **options)
