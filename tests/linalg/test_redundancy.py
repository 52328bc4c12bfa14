"""Redundant terms are found, named and dropped; terms that only look so are kept."""

import math

import numpy as np
import pytest
from rational import correct_digits, exactly, least_squares

import plainfit
from plainfit import PlainfitError
from plainfit.data import base


def dropped(model):
    return [term for term, value in model.coef.items() if math.isnan(value)]


def draws(rows, names="abuy"):
    rng = np.random.default_rng(rows)
    return rng, {name: rng.normal(3, 1, rows) for name in names}


def assert_exact(model, columns, y):
    assert 10 <= model.stats.digits <= correct_digits(model, *least_squares(columns, y)[:2])


@pytest.fixture(params=[30, 20_000])
def rows(request):
    return request.param


def test_a_total_repeats_its_parts(rows):
    _, d = draws(rows)
    model = plainfit.fit("y ~ a + b + total + u", d | {"total": d["a"] + d["b"]})
    assert model.notes == ("total is not estimated: it repeats a combination of a and b.",)
    assert_exact(model, [np.ones(rows), d["a"], d["b"], d["u"]], d["y"])


def test_a_float32_total_is_redundant_at_its_own_precision(rows):
    _, d = draws(rows)
    a, b = d["a"].astype(np.float32), d["b"].astype(np.float32)
    model = plainfit.fit("y ~ a + b + total", {"a": a, "b": b, "total": a + b, "y": d["y"]})
    assert dropped(model) == ["total"]


def test_a_slight_difference_is_kept_and_then_repeated(rows):
    _, d = draws(rows)
    d["near"] = d["a"] + 1e-9 * d["u"]
    model = plainfit.fit("y ~ a + near + u + b", d)
    assert dropped(model) == ["u"]
    assert_exact(model, [np.ones(rows), d["a"], d["near"], d["b"]], d["y"])


def test_a_shifted_product_may_lean_on_a_dropped_column(rows):
    _, d = draws(rows)
    d["twice"] = 2 * d["a"]
    model = plainfit.fit("y ~ twice + a * b", d)
    assert dropped(model) == ["a"]
    product = exactly(d["a"]) * exactly(d["b"])
    assert_exact(model, [np.ones(rows), d["twice"], d["b"], product], d["y"])


def test_powers_of_a_two_valued_column_repeat_it(rows):
    rng, d = draws(rows)
    model = plainfit.fit("y ~ x + x^2 + x^3", d | {"x": rng.choice([2015.1, 2016.3], rows)})
    assert dropped(model) == ["I(x^2)", "I(x^3)"]
    assert model.notes[0] == "I(x^2) is not estimated: it repeats x."


@pytest.mark.parametrize("weights", [None, "b"])
def test_nested_categories_are_settled_from_the_counts(weights):
    rng, d = draws(30_000)
    town = rng.integers(0, 300, 30_000)
    d |= {"town": town, "county": town // 10, "b": np.abs(d["b"]) + 0.1}
    model = plainfit.fit("y ~ a + C(county) + C(town)", d, weights=weights)
    assert dropped(model) == [f"C(town)[{last}]" for last in range(19, 300, 10)]
    assert model._fit.solution.method != "precise"
    alone = plainfit.fit("y ~ a + C(town)", d, weights=weights)
    assert model.coef["a"] == pytest.approx(alone.coef["a"], rel=1e-10)


@pytest.mark.parametrize(
    ("terms", "expected"), [("x + C(g)", "C(g)[2]"), ("C(g) + x", "x"), ("0 + C(g) + x", "x")]
)
def test_a_number_that_is_constant_within_levels(rows, terms, expected):
    _, d = draws(rows)
    g = np.arange(rows) % 3
    model = plainfit.fit(f"y ~ {terms}", d | {"g": g, "x": np.array([0.1, 0.7, 1.9])[g]})
    assert dropped(model) == [expected]


def test_an_empty_cell_is_named():
    data = {"g": list("aabbbaab"), "h": list("uvuuuuvu"), "y": [1, 3, 2, 5, 4, 7, 9, 8]}
    model = plainfit.fit("y ~ g * h", data)
    assert dropped(model) == ["g[b]:h[v]"]
    assert "No rows have the levels of g[b]:h[v]" in model.notes[0]


def test_more_columns_than_rows_fit_the_first_ones():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 300)), rng.normal(size=20)
    model = plainfit.fit_arrays(x, y)
    expected = np.linalg.solve(np.column_stack([np.ones(20), x[:, :19]]), y)
    assert list(model.coef.values())[:20] == pytest.approx(expected, rel=1e-10)
    assert len(dropped(model)) == 281


def test_an_exact_fit_of_many_rows_has_exact_zeros():
    _, d = draws(50_000)
    model = plainfit.fit("y ~ a + b", d | {"y": 2 * d["a"] + 1})
    assert model.coef == {
        "Intercept": pytest.approx(1, 1e-13),
        "a": pytest.approx(2, 1e-14),
        "b": 0,
    }
    assert (model.stats.sse, model.stats.r2) == (0, 1)


def test_rows_left_out_are_counted_by_reason(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 3)
    data = {
        "x": [1, None, 3, 4, 5, 6, 7, 8, 9, 10],
        "y": [3, None, None, 8, 9, 12, 11, 15, 14, 19],
        "g": list("azababaqab"),
        "w": [1, 1, 1, 0, 1, 1, 1, 1, 1, 1],
    }
    assert plainfit.fit("y ~ x + g", data, where='g != "q"', weights="w").notes == (
        'Left out 1 row not meeting: g != "q".',
        "Left out 2 rows with a missing value in y (2) and x (1).",
        "Left out 1 row with a weight of zero.",
        "With the rows left out, g lost 1 level.",
    )


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, math.inf, 4], {}, "infinite.*row 3"),
        ([1e-170, 2e-170, 5e-170, 3e-170], {}, "too small"),
        ([1e170, 2e170, 5e170, 3e170], {}, "too large"),
        ([1, 2, -3, 4], {"weights": "x"}, "negative in 1 row.*row 3"),
        ([None, None, None, math.nan], {}, "No rows.*missing value in x"),
        ([1, 2, 3, 4], {"where": "x > 9"}, "No rows.*x > 9"),
        ([1, 2, 3, 4], {"where": "x + 1"}, "must be a condition"),
        ([1, 2, 3, 4], {"weights": [1, 1, 1, 1]}, "column's name"),
    ],
)
def test_refusals_say_where_and_what(x, options, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit("y ~ x", {"x": x, "y": [1.0, 3, 2, 5]}, **options)


def test_an_identifier_is_refused_as_a_category():
    _, d = draws(200_000, "y")
    with pytest.raises(PlainfitError, match=r"limit is 5,000: C\(id\) has"):
        plainfit.fit("y ~ C(id)", d | {"id": np.arange(200_000)})


def test_the_dot_skips_identifiers_empty_columns_and_weights():
    _, d = draws(30, "ay")
    d |= {"id": [f"r{row}" for row in range(30)], "blank": [None] * 30, "w": np.arange(1, 31)}
    model = plainfit.fit("y ~ .", d, weights="w")
    assert list(model.coef) == ["Intercept", "a"]
    assert [note.split(":")[0] for note in model.notes] == [
        "The dot leaves out id",
        "The dot leaves out blank",
    ]


@pytest.mark.parametrize(
    ("formula", "unit", "weights"), [("y ~ x + x^2", 1e-100, None), ("y ~ x", 1e-110, "x")]
)
def test_products_that_underflow_are_refused(formula, unit, weights):
    data = {"x": np.arange(1, 9) * unit, "y": [3, 5, 4, 8, 9, 12, 11, 15]}
    with pytest.raises(PlainfitError, match="too small"):
        plainfit.fit(formula, data, weights=weights)


def test_variation_in_the_last_digits_is_not_called_constant():
    data = {"t": 1.7e15 + np.arange(1, 9), "y": [3, 5, 4, 8, 9, 12, 11, 15]}
    assert "subtract a constant" in plainfit.fit("y ~ t", data).notes[0]
    shifted = plainfit.fit("y ~ I(t - 1.7e15)", data)
    assert list(shifted.coef.values())[1] == pytest.approx(1.6547619048)


def test_totals_are_neither_missing_values_nor_scored_and_no_folder_is_named(tmp_path):
    paths = [tmp_path / "secret" / "north" / "d.csv", tmp_path / "private" / "d.csv"]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text("shop,x,y\na,1,2\nb,2,4\nc,3,5\nTotal,6,11\n")
    model = plainfit.fit("y ~ x", paths)
    assert model.notes == tuple(
        f"Line 5 of d.csv (file {number}) is a totals row, and is left out." for number in (1, 2)
    )
    assert model.score(paths[0]).n == 3
    assert len(model.predict(paths[0])) == 4
