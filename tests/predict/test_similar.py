"""The nearest rows, against distances worked out on the whole table."""

import datetime
import pickle

import numpy as np
import polars as pl
import pytest

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.present.text.prediction import comparables

AMES = plainfit.example("ames")
HOUSE = {"area": 1100, "bedrooms": 2, "neighborhood": "Edwards", "year_built": 1955, "quality": 5}


def by_brute_force(used, numbers, categories):
    squares = [((pl.col(name) - HOUSE[name]) / pl.col(name).std()) ** 2 for name in numbers]
    squares += [(pl.col(name) != HOUSE[name]).cast(float) for name in categories]
    found = used.with_columns(distance=pl.sum_horizontal(squares).sqrt())
    return found.sort(pl.col("distance").round(10), "row")


@pytest.mark.parametrize("block_rows", [257, 10_000])
@pytest.mark.parametrize(
    ("formula", "options", "on", "numbers", "categories"),
    [
        (
            "price ~ area + bedrooms + neighborhood",
            {},
            None,
            ["area", "bedrooms"],
            ["neighborhood"],
        ),
        ("log(price) ~ log(area) + C(quality)", {}, None, ["area"], ["quality"]),
        ("price ~ area + bedrooms", {"weights": "quality"}, None, ["area", "bedrooms"], []),
        (
            "price ~ bedrooms + neighborhood",
            {"quantile": 0.5},
            None,
            ["bedrooms"],
            ["neighborhood"],
        ),
        ("price ~ area", {}, ["year_built", "neighborhood"], ["year_built"], ["neighborhood"]),
        ("log(price) ~ 1", {}, "bedrooms", ["bedrooms"], []),
    ],
)
def test_rows_distances_and_ties(
    formula, options, on, numbers, categories, block_rows, monkeypatch
):
    monkeypatch.setattr(base, "block_rows", lambda columns: block_rows)
    found = plainfit.fit(formula, AMES, where="year_sold < 2010", **options).similar(HOUSE, 12, on)
    used = AMES.with_row_index("row", 1).filter(pl.col("year_sold") < 2010)
    expected = by_brute_force(used, numbers, categories)
    assert found["row", *AMES.columns].drop("pool").rows() == expected[:12, :-1].drop("pool").rows()
    np.testing.assert_allclose(found["distance"], expected["distance"][:12], rtol=1e-12)
    for row in found.iter_rows(named=True):
        prices = expected.filter((pl.col("distance") - row["distance"]).abs() < 1e-11)["price"]
        quartiles = np.quantile(prices, [0.25, 0.5, 0.75]).tolist()
        assert row["tied"] == len(prices)
        assert [row["tied_q1"], row["tied_median"], row["tied_q3"]] == (
            quartiles if len(prices) > 1 else [None] * 3
        )


def test_rows_that_differ_only_by_rounding_tie():
    model = plainfit.fit("y ~ x", {"x": [0.1, 0.3, 0.9, 0.1], "y": [1, 2, 4, 6]})
    found = model.similar({"x": 0.2}, k=1)
    assert found["row", "tied", "tied_median"].rows() == [(1, 3, 2.0)]


def test_several_new_rows_and_a_k_beyond_the_data():
    model = plainfit.fit("y ~ x", {"x": [1, 2, None, 5], "y": [1, 3, 0, 4]})
    found = model.similar({"x": [0, 9]}, k=10)
    assert found["new_row", "row"].rows() == [(1, 1), (1, 2), (1, 4), (2, 4), (2, 2), (2, 1)]


def test_a_files_other_columns_keep_their_kinds_and_names(tmp_path):
    path = tmp_path / "flats.csv"
    path.write_text(
        "y,x,distance,sold,agent\n1,1,0.5,2024-03-01,\x1b[2Jab\n3,2,,2024-05-01,cd\n6,5,2.5,,\n"
    )
    model = plainfit.fit("y ~ x", path)
    assert model.similar({"x": 1}, 3)["`distance`", "sold", "agent"].rows() == [
        (0.5, datetime.date(2024, 3, 1), "\x1b[2Jab"),
        (None, datetime.date(2024, 5, 1), "cd"),
        (2.5, None, None),
    ]
    assert model.similar({"sold": "2024-04-20"}, on="sold")["row"].to_list() == [2, 1]
    assert "\x1b" not in str(comparables(model._fit, {"x": 1}, 3, None))


def test_a_gap_that_the_formula_fills_counts_as_a_level():
    model = plainfit.fit("y ~ fill(x, 0)", {"x": [1, None, 3, 5], "y": [1, 2, 4, 3]})
    assert model.similar({"x": 1}, 3)["row", "distance"].rows() == [(1, 0), (2, 1), (3, 1)]
    assert model.similar({"x": [None]}, 2)["row", "distance"].rows() == [(2, 0), (1, 1)]


def test_a_model_of_arrays_takes_an_array():
    X = np.arange(20.0).reshape(10, 2) ** 2
    assert plainfit.fit_arrays(X, np.sin(X[:, 0])).similar(X[6], 1)["row"].to_list() == [7]


def test_comparables_say_how_many_tie():
    model = plainfit.fit("price ~ bedrooms + neighborhood", AMES)
    prices = AMES.filter(bedrooms=2, neighborhood="Edwards")["price"]
    text = " ".join(str(comparables(model._fit, HOUSE, 5, None)).split())
    assert f"{len(prices)} rows match exactly; the table has the first 5." in text
    assert f"Their median price is {prices.median():,.0f}," in text
    assert "236 0.00 83000 2 Edwards" in text


def test_comparables_read_the_same_distance_only_where_they_tie():
    model = plainfit.fit("y ~ x", {"x": [0, 1, 2, 4000], "y": [1, 3, 2, 9]})
    text = " ".join(str(comparables(model._fit, {"x": 0}, 3, None)).split())
    assert "1 0.0000 1 0 2 0.0005 3 1 3 0.0010 2 2" in text


@pytest.mark.parametrize(
    ("new", "options", "words"),
    [
        (HOUSE, {"k": 0}, "k is 0"),
        (HOUSE, {"k": 2.5}, "whole number"),
        (HOUSE, {"on": []}, "list of names"),
        (HOUSE, {"on": "bedroms"}, "Did you mean 'bedrooms'"),
        ({"bedrooms": 2}, {}, "No column named 'area'"),
        ({"area": [1, None]}, {}, "Row 2 .* no value for area"),
        ({"area": "large"}, {}, "large"),
        (AMES, {}, "more than 1,000 rows"),
        (AMES[:0], {}, "no row"),
    ],
)
def test_refusals(new, options, words):
    with pytest.raises(PlainfitError, match=words):
        plainfit.fit("price ~ area", AMES).similar(new, **options)


def test_it_needs_rows_and_something_to_compare():
    with pytest.raises(PlainfitError, match="no predictors"):
        plainfit.fit("price ~ 1", AMES).similar(HOUSE)
    with pytest.raises(PlainfitError, match="needs the rows"):
        pickle.loads(pickle.dumps(plainfit.fit("price ~ area", AMES))).similar(HOUSE)


def test_many_new_rows_get_what_each_would_alone():
    """Many are screened by a matrix product, which ties, gaps and wild values must not mislead."""
    rng = np.random.default_rng(0)
    a, b, c = 1e9 + rng.integers(0, 9, 2_000) / 10, *rng.normal(size=(2, 2_000))
    c[::7] = np.nan
    rows = pl.DataFrame({"y": b + 1, "a": a, "b": b.round(), "c": c, "g": ["p", "q"] * 1_000})
    model = plainfit.fit("y ~ a + b + g", rows)
    near = rows.drop_nans()[:4]
    for new in (near, pl.concat([near[:1].with_columns(b=1e200), near])):
        for on in (None, ["a", "c"]):
            together = model.similar(new, 3, on).drop("new_row")
            assert together.equals(
                pl.concat(model.similar(row, 3, on) for row in new.iter_slices(1))
            )
