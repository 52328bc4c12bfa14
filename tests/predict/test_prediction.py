"""Predictions, their textbook intervals and their notes. Expected numbers are R 4.5's."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError
from plainfit.data import base

X = np.arange(1, 9)
Y = np.array([3, 5, 4, 8, 9, 12, 11, 15])
DATA = {"x": X, "y": Y, "z": [2, 7, 1, 8, 2, 8, 1, 9], "g": list("aabbccab"), "w": 2 * X}
NEW = {"x": [2.5, 9], "z": [3, 6], "g": ["b", "c"]}


def ranges(model, interval, new=NEW, **options):
    return model.predict(new, interval=interval, level=0.9, **options).drop("note").to_numpy()


def one(formula, new, data=DATA, **options):
    return plainfit.fit(formula, data, **options).predict(new).row(0, named=True)


def close(*rows):
    return approx(np.array(rows), rel=1e-10)


@pytest.mark.parametrize(
    ("formula", "confidence", "prediction"),
    [
        ("y ~ x + z", (14.5420822786, 16.7801268177), (13.8442368901, 17.4779722062)),
        ("y ~ x * g", (5.7340458122, 36.2659541878), (5.43172034055, 36.5682796594)),
        ("y ~ 0 + x", (14.9202683829, 17.8150257348), (13.6526954665, 19.0825986511)),
        ("y ~ poly(x, 2) + g", (12.0217790053, 25.2652746808), (11.2060062787, 26.0810474074)),
        ("y ~ x + offset(z)", (11.138128331, 19.361871669), (8.56007347265, 21.9399265273)),
    ],
)
def test_intervals_are_those_of_r(formula, confidence, prediction):
    model = plainfit.fit(formula, DATA)
    assert ranges(model, "confidence")[1] == close(np.mean(confidence), *confidence)
    assert ranges(model, "prediction")[1] == close(np.mean(prediction), *prediction)
    assert ranges(model, "calibrated")[1, 1:] == close(*prediction)
    assert model.predict(NEW, interval=None).null_count().row(0)[:3] == (0, 2, 2)


def test_a_new_row_has_its_own_weight():
    model = plainfit.fit("y ~ x", DATA, weights="z")
    for interval in ("prediction", "calibrated"):
        assert ranges(model, interval)[0] == close(5.5304107425, 3.63402068058, 7.42680080441)
        unit = {"x": 2.5, "z": 1}
        assert ranges(model, interval, unit)[0, 1:] == close(2.40792526594, 8.65289621906)
    notes = model.predict({"x": 4, "z": [1, None, 0]})["note"]
    assert notes[0] is None and "like those fitted" in notes[1] and "above zero" in notes[2]


def test_confidence_intervals_use_the_robust_errors():
    model = plainfit.fit("y ~ x + z", DATA)
    model.predict(NEW)
    robust, clustered = model.with_std_errors("HC3"), model.with_std_errors("HC1", "g")
    assert ranges(robust, "confidence")[0, 1:] == close(3.65616117688, 5.94705796075)
    assert ranges(clustered, "confidence")[0, 1:] == close(3.24208293486, 6.36113620276)


def test_a_robust_interval_that_rests_on_one_row_does_not_exist():
    model = plainfit.fit("y ~ x + u", DATA | {"u": X == 8}, std_errors="HC3")
    table = model.predict({"x": [4, 8], "u": [False, True]}, interval="confidence")
    assert table["low"].is_null().to_list() == [False, True]
    assert "no range" in table["note"][1]


def test_a_logged_response_comes_back_as_a_median_or_a_smeared_mean():
    row = one("log(y) ~ x", {"x": 8})
    assert row["prediction"] == approx(15.9769707) and "median of y" in row["note"]
    model = plainfit.fit("log(y) ~ x", DATA)
    assert ranges(model, "prediction")[0] == close(4.72020656658, 3.13716907991, 7.10205585472)
    assert ranges(model, "prediction", mean=True)[0, 1:] == close(3.13716907991, 7.10205585472)
    smeared = close(4.7835912947, 4.02140580941, 5.69023539508)
    assert ranges(model, "confidence", mean=True)[0] == smeared


def test_an_end_that_overflows_is_null_and_says_so():
    row = one("log(y) ~ x", {"x": 3000})
    assert row["prediction"] > 1e280 and row["high"] is None and "An end of the" in row["note"]


def test_a_square_root_comes_back_and_never_turns_up_again_below_zero():
    model = plainfit.fit("sqrt(y) ~ x", DATA)
    assert ranges(model, "prediction")[0] == close(4.89364477274, 3.0230032713, 7.21265251174)
    assert ranges(model, None, mean=True)[:, 0] == close(4.9301364144, 17.2014375533)
    assert ranges(model, "prediction", {"x": -100}).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("response", "y", "back"),
    [
        ("log2(y)", Y, lambda v: v),
        ("log10(y)", Y, lambda v: v),
        ("I(100 * log(y) - 3)", Y, lambda v: v),
        ("I(-log(y))", Y, lambda v: v),
        ("log1p(y)", Y - 1, lambda v: v - 1),
        ("log(y + 1)", Y - 1, lambda v: v - 1),
        ("log(y / 1000)", Y * 1000, lambda v: v * 1000),
        ("log(20 - y)", 20 - Y, lambda v: 20 - v[[0, 2, 1]]),
        ("log(y / x)", Y * X, lambda v: v),
    ],
)
def test_every_way_of_writing_a_logarithm_is_undone(response, y, back):
    model = plainfit.fit(f"{response} ~ x", DATA | {"y": y})
    median = back(np.array([4.72020656658, 3.13716907991, 7.10205585472]))
    mean = back(np.array([4.7835912947, 4.02140580941, 5.69023539508]))
    assert ranges(model, "prediction")[0] == close(*median)
    assert ranges(model, "confidence", mean=True)[0] == close(*mean)


@pytest.mark.parametrize("term", ["I(x - mean(x))", "center(x)", "scale(x)"])
def test_what_was_learnt_is_not_learnt_again(term):
    assert one(f"y ~ {term}", {"x": 8})["prediction"] == approx(14.16666667)


@pytest.mark.parametrize(
    "new",
    [
        {"z": 2, "x": 1},
        {"z": "2", "x": "1", "y": "unknown"},
        [{"z": 2.0, "x": 1.0}],
        pd.DataFrame({"z": [2], "other": ["a"], "x": [1]}),
        pl.LazyFrame({"z": [2], "x": [1]}),
    ],
)
def test_columns_match_by_name(new):
    assert one("y ~ x + z", new)["prediction"] == approx(2.209243946)


@pytest.mark.parametrize(
    ("formula", "new", "note"),
    [
        ("y ~ g", {"g": "zz"}, "g is 'zz', which is not among the levels"),
        ("y ~ x:g", {"x": 1, "g": "zz"}, "g is 'zz'"),
        ("y ~ C(z)", {"z": 3}, "C(z) is '3'"),
        ("y ~ g", {"g": " "}, "g is missing."),
        ("y ~ x + z", {"x": None, "z": np.nan}, "x is missing. z is missing."),
        ("y ~ x + w", {"x": 1, "w": None}, "w is missing."),
        ("y ~ poly(x, 2)", {"x": None}, "x is missing."),
        ("y ~ x + offset(z)", {"x": 1, "z": None}, "z is missing."),
        ("y ~ log(x)", {"x": -1}, "log(x) is undefined"),
        ("y ~ cut(x, [0, 4, 8])", {"x": 9}, "is undefined"),
        ("y ~ x", {"x": np.inf}, "x is infinite."),
        ("y ~ x^2", {"x": 1e200}, "too large"),
        ("log(y) ~ x", {"x": 1e6}, "too large"),
        ("y ~ x + w", {"x": 1, "w": 5}, "The data cannot tell"),
        ("y ~ x + I(0 * w + (z > 20))", {"x": 1, "w": 2, "z": 21}, "The data cannot tell"),
        ("y ~ g * I(x > 4)", {"g": "c", "x": 1}, "The data cannot tell"),
    ],
)
def test_a_row_with_no_answer_says_why(formula, new, note):
    row = one(formula, new)
    assert (row["prediction"], row["low"], row["high"]) == (None, None, None)
    assert note in row["note"]


def test_a_redundant_term_is_harmless_while_the_new_row_keeps_to_it():
    assert one("y ~ x + w", {"x": 8, "w": 16})["prediction"] == approx(14.16666667)
    assert one("y ~ x + w", {"x": 1e9 / 3, "w": 2e9 / 3})["prediction"] is not None
    random = np.random.default_rng(0)
    start, length = 1.7e9 + 100 * random.random(300), 10 * random.random(300)
    times = {"start": start, "end": start + length, "length": length, "y": random.random(300)}
    model = plainfit.fit("y ~ start + end + length", times)
    assert np.isnan(model.coef["length"]) and not model.predict(times)["prediction"].has_nulls()
    assert model.predict(times | {"length": length + 0.01})["prediction"].is_null().all()


def test_of_many_empty_cells_each_is_refused_and_no_other():
    random = np.random.default_rng(1)
    a, b = random.integers(12, size=(2, 200))
    model = plainfit.fit("y ~ C(a) * C(b)", {"a": a, "b": b, "y": random.random(200)})
    cells = [(i, j) for i in range(12) for j in range(12)]
    table = model.predict([{"a": i, "b": j} for i, j in cells])
    seen = set(zip(a, b, strict=True))
    assert table["prediction"].is_not_null().to_list() == [cell in seen for cell in cells]


def test_notes_on_rows_outside_the_data():
    model = plainfit.fit("y ~ x + z", DATA)
    assert model.predict({"x": [4, 9, -5], "z": [4, 1, 4]})["note"].to_list() == [
        None,
        "x is above the range of the data (1 to 8).",
        "x is below the range of the data (1 to 8). "
        "The predicted y is below the range of the data (3 to 15).",
    ]
    assert "'zz', which is not in the data" in one('y ~ I(g == "a")', {"g": "zz"})["note"]
    days = [datetime.date(2024, 1, day) for day in X]
    late = one("y ~ day", {"day": "2024-01-09"}, DATA | {"day": days})
    assert "(2024-01-01 to 2024-01-08)" in late["note"]


def test_an_unseen_combination_is_noted_despite_outliers_and_rare_levels():
    ames = plainfit.example("ames")
    model = plainfit.fit("price ~ area + bedrooms + neighborhood", ames)
    table = model.predict({"area": [3500, 1500], "bedrooms": [0, 3], "neighborhood": "NAmes"})
    assert "high leverage" in table["note"][0] and table["note"][1] is None
    assert not model.predict(ames)["note"].str.contains("leverage").any()


def test_filters_are_noted():
    assert (
        "only inside the filter on the response: y < 15"
        in (one("y ~ x", {"x": 4}, where="y < 15")["note"])
    )
    model = plainfit.fit("y ~ x", DATA, where='g != "c" and not missing(z)')
    notes = model.predict({"x": 4, "z": 1, "g": ["a", "c"]})["note"]
    assert notes[0] is None and "outside the filter" in notes[1]
    assert model.predict({"x": 4})["note"][0] is None


def test_fits_with_no_error_left():
    exact = one("y ~ x", {"x": 3}, {"x": X, "y": 2 * X + 1})
    assert exact == {"prediction": approx(7), "low": approx(7), "high": approx(7), "note": None}
    spent = one("y ~ x", {"x": 1.5}, {"x": [1, 2], "y": [1, 3]})
    assert spent["prediction"] == approx(2) and spent["low"] is None and "no range" in spent["note"]


def test_no_rows_and_no_predictors():
    empty = plainfit.fit("y ~ x + g", DATA).predict(pl.DataFrame(DATA).clear())
    assert empty.shape == (0, 4) and empty.dtypes == [pl.Float64] * 3 + [pl.String]
    assert plainfit.fit("y ~ 1", DATA).predict(NEW)["prediction"].to_list() == [8.375, 8.375]


def test_a_model_of_arrays_takes_an_array():
    model = plainfit.fit_arrays(np.column_stack([X, DATA["z"]]), Y)
    assert model.predict(np.array([[1, 2]]))["prediction"][0] == approx(2.209243946)
    with pytest.raises(PlainfitError, match="needs 2 columns"):
        model.predict(np.ones((2, 3)))


def test_a_cubic_in_the_year_keeps_its_digits():
    far = plainfit.fit("y ~ t + t^2 + t^3", DATA | {"t": X + 2015})
    near = plainfit.fit("y ~ t + t^2 + t^3", DATA | {"t": X})
    expected = close(*ranges(near, "confidence", {"t": [2.5, 9]}))
    assert ranges(far, "confidence", {"t": [2017.5, 2024]}) == expected


def test_neither_blocks_nor_company_change_a_row(monkeypatch):
    ames = plainfit.example("ames")
    model = plainfit.fit("price ~ area + bedrooms + neighborhood", ames[:2000])
    new = pl.concat([ames] * 25).with_columns(area=pl.when(pl.col("area") % 50 > 0).then("area"))
    whole = model.predict(new)
    assert whole["note"].n_unique() > 3
    monkeypatch.setattr(base, "block_rows", lambda columns: 1_000)
    singles = pl.concat(model.predict(row) for row in new[2200:2400].to_dicts())
    for found, expected in ((model.predict(new), whole), (singles, whole[2200:2400])):
        assert found["note"].equals(expected["note"])
        np.testing.assert_allclose(found.drop("note"), expected.drop("note"), rtol=1e-11)


@pytest.mark.parametrize(
    "formula",
    [
        "price ~ area + bedrooms + neighborhood",
        "I(-log(price)) ~ 0 + area + building_type + lot_area + pool",
        "sqrt(price) ~ 0 + area",
        "price ~ area * building_type",
        "price ~ poly(area, 2) + log(lot_area) * bedrooms + I(year_built > 1990) + pool",
        "price ~ area:bedrooms + I(area^2) + I(area / bedrooms^0.5 > 900) + building_type:pool",
        "price ~ I(1 / (area - 1500.5)) + center(year_built):building_type",
    ],
)
def test_a_dict_of_single_values_gives_the_bits_of_a_table_of_one_row(formula):
    ames = plainfit.example("ames")
    model = plainfit.fit(formula, ames[:2000])
    rows = ames[2000::40].to_dicts()
    odd = [{"area": 3500, "bedrooms": 0}, {"area": 9e3}, {"area": None}, {"neighborhood": " NAmes"}]
    odd += [{"area": 1500.5}, {"building_type": None}, {"pool": 1}]
    for row in (*rows, *(rows[0] | change for change in odd)):
        assert model.predict(row, mean=True).equals(model.predict([row], mean=True))


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        ({"xx": 1}, {}, "No column named 'x'.*\n.*Did you mean 'xx'"),
        ({"x": "tall"}, {}, "'tall'.*needs a number"),
        (np.ones((1, 1)), {}, "no column names"),
        ({"x": 1}, {"level": 95}, "between 0 and 1"),
        ({"x": 1}, {"mean": "no"}, "True or False"),
        ({"x": 1}, {"interval": "wide"}, "'calibrated'"),
    ],
)
def test_refusals(new, options, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit("y ~ x", DATA).predict(new, **options)


def test_a_quantile_fit_has_a_range_about_its_own_residuals():
    random = np.random.default_rng(2)
    x = random.random(6000)
    table = pl.DataFrame({"x": x, "y": x + random.exponential(size=6000)})
    model = plainfit.fit("y ~ x", table[:3000], quantile=0.9)
    assert model.score(table[3000:]).coverage == approx(0.95, abs=0.015)
    predicted = model.predict({"x": 0.0}, interval="confidence").row(0)
    error = model.coefficients().row(0, named=True)
    assert predicted[:3] == approx((error["estimate"], error["low"], error["high"]))
    for options in ({"interval": "prediction"}, {"mean": True}):
        with pytest.raises(PlainfitError, match=r"0\.9 quantile"):
            model.predict({"x": 0.5}, **options)
    with pytest.raises(PlainfitError, match="leave-one-out error needs leverage"):
        model.score()


def expected_score(predicted, actual):
    misses = predicted - actual
    r2 = 1 - np.sum(misses**2) / np.sum((actual - actual.mean()) ** 2)
    return len(actual), np.mean(misses**2) ** 0.5, np.abs(misses).mean(), misses.mean(), r2


@pytest.mark.parametrize(("response", "back"), [("y", lambda v: v), ("log(y)", np.exp)])
def test_the_leave_one_out_score_is_that_of_refitting(response, back):
    y, weights = (Y if response == "y" else np.log(Y)), np.sqrt(DATA["z"])
    lines = [np.polyfit(X[x != X], y[x != X], 1, w=weights[x != X]) for x in X]
    predicted = back(np.array([np.polyval(line, x) for line, x in zip(lines, X, strict=True)]))
    score = plainfit.fit(f"{response} ~ x", DATA, weights="z").score()
    assert (score.n, score.rmse, score.mae, score.bias, score.r2) == approx(
        expected_score(predicted, Y)
    )


def test_the_score_on_new_rows_counts_those_that_have_an_answer():
    model = plainfit.fit("y ~ x", DATA)
    new = {"x": [1, 4, 8, None, 2, 3], "y": [2, 30, 14, 1, None, 9], "k": list("aaaaab")}
    score = model.score(new, where='k == "a"')
    expected = expected_score(0.9285714286 + 1.6547619048 * X[[0, 3, 7]], np.array([2, 30, 14]))
    assert (score.n, score.rmse, score.mae, score.bias, score.r2) == approx(expected)
    assert score.coverage == approx(2 / 3)
    assert plainfit.fit("y ~ x + u", DATA | {"u": X == 8}).score().n == 7
    for data, where, message in [
        (new, "x > 100", "nothing to score"),
        (new, "x + 1", "condition"),
        (new, "q > 1", "No column named 'q'"),
        ({"x": 1}, None, "No column named 'y'"),
        (None, "x > 1", "needs data"),
    ]:
        with pytest.raises(PlainfitError, match=message):
            model.score(data, where)


def test_a_blank_that_fill_fills_is_noted():
    model = plainfit.fit("y ~ fill(x, mean(x)) + fill(g, 'a')", DATA)
    assert model.predict({"x": [None, 4, 4], "g": ["b", None, "b"]})["note"].to_list() == [
        "x is missing, so it counts as mean(x).",
        'g is missing, so it counts as "a".',
        None,
    ]


def test_a_refused_range_names_those_that_work():
    model = plainfit.fit("y ~ 1 | x ~ z", DATA)
    with pytest.raises(PlainfitError, match=r"Leave out interval.*'confidence'"):
        model.predict(NEW, interval="prediction")
    assert np.isfinite([ranges(model, kind) for kind in ("calibrated", "confidence")]).all()


def test_the_advice_on_an_ambiguous_comma_works():
    model, new = plainfit.fit("y ~ x", DATA), {"x": "1,500"}
    with pytest.raises(PlainfitError, match=r"leave the comma out.*read\(rows, decimal='.'\)"):
        model.predict(new)
    assert model.predict(plainfit.read(new, decimal=".")).equals(model.predict({"x": 1500}))
