"""What check() says, and that its advice runs."""

import ast
import json
import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plainfit
from plainfit import PlainfitError
from plainfit.fitting.scan import Scanner

sys.path.insert(0, str(Path(__file__).parents[2]))
from benchmarks import check_rates

NAMES = ["linearity", "independence", "constant_variance", "normality", "influence", "collinearity"]
# Anscombe, "Graphs in Statistical Analysis", The American Statistician 27, 1973.
X = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]
ANSCOMBE = [
    (X, [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68]),
    (X, [9.14, 8.14, 8.74, 8.77, 9.26, 8.10, 6.13, 3.10, 9.13, 7.26, 4.74]),
    (X, [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73]),
    ([*[8] * 7, 19, 8, 8, 8], [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89]),
]


def normal(count, rows=400, seed=0):
    return np.random.default_rng(seed).standard_normal((count, rows))


def checked(formula, data, check_cluster=None, **options):
    """The checks by name, after fitting again with each piece of advice pasted in."""
    records = plainfit.fit(formula, data, **options).check(check_cluster).records()
    for line in {line for row in records for line in (row["advice"] or "").splitlines()}:
        if not line.endswith("."):
            pasted(line, formula, data, **options)
    return {row["check"]: row for row in records}


def pasted(line, formula, data, **options):
    if "~" in line:
        return plainfit.fit(line, data, **options)
    keywords = ast.parse(f"fit({line})", mode="eval").body.keywords
    changes = {each.arg: ast.literal_eval(each.value) for each in keywords}
    return plainfit.fit(formula, data, **options | changes)


def problems(found):
    return [name for name, row in found.items() if row["verdict"] == "problem"]


@pytest.mark.parametrize(
    ("number", "expected", "words"),
    [
        (0, [], ""),
        (1, ["linearity"], "The relation with x bends"),
        (2, ["influence"], "Row 3 lies far"),
        (3, ["influence"], "Row 8 alone sets the coefficient of x"),
    ],
)
def test_anscombe(number, expected, words):
    found = checked("y ~ x", dict(zip("xy", ANSCOMBE[number], strict=True)))
    assert problems(found) == expected
    assert all(words in found[name]["size"] for name in expected)
    assert expected or {row["verdict"] for row in found.values()} == {"ok"}


@pytest.mark.parametrize(("rows", "repeats"), [(50, 50), (1_000, 10), (50_000, 2)])
def test_clean_data_seldom_has_a_problem(rows, repeats):
    shares = [check_rates.false_alarms(design, rows, repeats)[0] for design in check_rates.DESIGNS]
    assert np.mean(shares) <= 0.05


@pytest.mark.parametrize("departure", check_rates.DEPARTURES)
def test_each_departure_is_caught_at_200_rows(departure):
    assert check_rates.power(departure, 3, 100) >= 0.9


@pytest.mark.parametrize("departure", check_rates.DEPARTURES)
def test_a_trivial_departure_in_a_million_rows_is_no_problem(departure):
    assert check_rates.trivial_problems(departure) == set()


@pytest.mark.parametrize(
    ("formula", "power", "advice"),
    [
        ("y ~ a + `b c`", 2, "y ~ a + ns(`b c`, 2)"),
        ("y ~ .", 2, "y ~ a + ns(`b c`, 2)"),
        ("y ~ a + `b c` + `b c`^2", 3, "y ~ a + ns(`b c`, 8)"),
        ("y ~ a + poly(`b c`, 2)", 3, "y ~ a + ns(`b c`, 8)"),
        ("y ~ a + I(`b c` / 2)", 2, "y ~ a + ns(`b c`/2, 2)"),
        ("y ~ a + scale(`b c`)", 2, "y ~ a + ns(scale(`b c`), 2)"),
    ],
)
def test_the_advised_curve_removes_the_bend(formula, power, advice):
    a, b, noise = normal(3)
    data = {"y": 9 * a + 0.5 * b**power + noise, "a": a, "b c": b}
    assert checked(formula, data)["linearity"]["advice"] == advice
    assert problems(checked(advice, data)) == []


def test_a_trend_in_spread_is_found_among_ten_predictors():
    assert check_rates.power("spread", 10, 100) >= 0.9


def test_a_missing_intercept_is_not_called_dependence():
    x, noise = normal(2)
    assert checked("y ~ 0 + x", {"y": 3 + x + noise, "x": x})["independence"]["verdict"] == "ok"


def test_a_fit_by_descent_is_not_advised_to_be_a_median():
    x, noise = normal(2)
    found = checked("y ~ x", {"y": x + noise**3, "x": x}, solver="gradient")
    assert "normality" in problems(found)


def test_two_thousand_small_levels_raise_no_alarm():
    x, noise = normal(2, 6_000)
    level = np.arange(6_000) // 3
    assert problems(checked("y ~ x + C(g)", {"y": x + noise + level, "x": x, "g": level})) == []


def test_a_missing_interaction_is_advised():
    a, b, noise = normal(3)
    found = checked("y ~ a + b", {"y": 2 * a + 2 * b + a * b + noise, "a": a, "b": b})
    assert found["linearity"]["advice"] == "y ~ a + b + a:b"


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_change_nothing(unit):
    a, b, noise = normal(3)
    data = pl.DataFrame({"y": a + b**2 + noise * np.exp(a / 2), "a": a, "b": b + 1e6})
    plain, scaled = (
        plainfit.fit("y ~ a + b", each).check().table() for each in (data, data * unit)
    )
    # The words give the RMSE, in its units.
    scaled, plain = (each.drop("advice_in_words") for each in (scaled, plain))
    assert_frame_equal(scaled, plain, rel_tol=1e-6, abs_tol=0)


def test_house_prices_get_logs_and_robust_errors():
    ames = plainfit.example("ames")
    dated = checked("price ~ area + year_built", ames)["constant_variance"]
    assert dated["advice"] == 'std_errors="HC3"\nlog(price) ~ log(area) + year_built'
    found = checked("price ~ area + bedrooms", ames)["constant_variance"]
    assert found["advice"] == 'std_errors="HC3"'
    classical, robust = (
        plainfit.fit("price ~ area + bedrooms", ames, std_errors=kind).coefficients()["std_error"][
            1
        ]
        for kind in ("classical", "HC3")
    )
    assert f"robust errors for area are {robust / classical:.1f} times larger" in found["size"]
    allowed = checked("price ~ area + bedrooms", ames, std_errors="HC3")["constant_variance"]
    assert allowed["verdict"] == "note" and "HC3" not in allowed["advice"]


def test_right_weights_clear_an_unequal_spread():
    x, noise = normal(2)
    data = {"y": x + noise * np.exp(x / 2), "x": x, "w": np.exp(-x)}
    assert "constant_variance" in problems(checked("y ~ x", data))
    assert problems(checked("y ~ x", data, weights="w")) == []


def test_a_spread_that_is_wide_at_both_ends_is_not_ok():
    x, noise = normal(2)
    x, noise = np.concatenate([x, -x]), np.concatenate([noise, -noise])
    found = checked("y ~ x", {"y": x + noise * x, "x": x})["constant_variance"]
    assert (found["verdict"], found["advice"]) == ("note", 'std_errors="HC3"')


def test_groups_are_seen_only_when_named():
    x, noise, shared, level = normal(4)
    group = np.random.default_rng(1).integers(40, size=400)
    x = x + level[group]
    data = {"y": x + noise + shared[group], "x": x, "school": group}
    unnamed = checked("y ~ x", data)["independence"]
    assert unnamed["verdict"] == "ok" and "Groups were not checked" in unnamed["size"]
    named = checked("y ~ x", data, "school")["independence"]
    assert (named["verdict"], named["advice"]) == ("problem", 'cluster="school"')
    assert "clustered errors for x" in named["size"]
    assert checked("y ~ x", data, cluster="school")["independence"]["verdict"] == "ok"
    assert checked("y ~ x", data | {"y": x + noise}, "school")["independence"]["verdict"] == "ok"
    with pytest.raises(PlainfitError, match="Did you mean 'school'"):
        checked("y ~ x", data, "scool")


def test_rows_sorted_by_the_response_are_not_called_dependent():
    x, noise = normal(2)
    found = checked("y ~ x", pl.DataFrame({"y": x + noise, "x": x}).sort("y"))["independence"]
    assert found["verdict"] == "note" and "sorted by y" in found["size"]


def test_an_outlier_is_named_by_its_input_row():
    x, noise = normal(2)
    x[:50], noise[299] = np.nan, 12
    found = checked("y ~ x", {"y": x + noise, "x": x})
    assert problems(found) == ["influence"] and "Row 300 lies" in found["influence"]["size"]


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x * g", "y ~ x + I(g == 'a')"])
def test_a_level_with_one_row_is_only_a_note(formula):
    x, noise = normal(2)
    found = checked(formula, {"y": x + noise, "x": x, "g": ["a", *"bcd" * 133]})["influence"]
    assert found["verdict"] == "note" and "Row 1 has leverage 1" in found["size"]


def test_collinearity_is_a_problem_between_variables_but_not_between_powers():
    a, b, noise = normal(3)
    data = {"y": a + noise, "a": a, "b": a + b / 10, "year": 2000 + b}
    for formula in ("y ~ a + b", "y ~ a * b"):
        found = checked(formula, data)["collinearity"]
        assert found["verdict"] == "problem"
        assert checked(found["advice"], data)["collinearity"]["verdict"] == "ok"
    powers = checked("y ~ a + year + year^2", data)["collinearity"]
    assert powers["verdict"] == "note" and powers["statistic"] > 1e6
    assert checked("y ~ a + I(2 * a)", data)["collinearity"]["verdict"] == "note"


@pytest.mark.parametrize("rows", [300, 30_000])
def test_placeholder_prices_are_pointed_out(rows):
    area, noise = normal(2, rows)
    price = np.round(300_000 + 40_000 * area + 20_000 * noise)
    price[::6], price[1::6] = 0, 1
    data = {"price": price, "area": area}
    assert 'where="price > 1"' in checked("price ~ area", data)["normality"]["advice"]
    filtered = checked("price ~ area", data, where="area > 0 or area < -1")["normality"]
    assert 'where="(area > 0 or area < -1) and price > 1"' in filtered["advice"]
    assert problems(checked("price ~ area", data, where="price > 1")) == []


def test_identifiers_and_postcodes_are_pointed_out():
    x, noise = normal(2)
    data = {"y": x + noise, "x": x, "id": np.arange(400), "zip": 4_100 + np.arange(400) % 12}
    found = checked("y ~ x + id + zip", data)["linearity"]
    assert found["verdict"] == "note"
    assert set(found["advice"].splitlines()) == {"y ~ x + zip", "y ~ x + id"}
    data["y"] += data["zip"] % 2
    assert "y ~ x + id + C(zip)" in checked("y ~ x + id + zip", data)["linearity"]["advice"]


@pytest.mark.parametrize(
    ("formula", "rows", "unmade"),
    [
        ("exact ~ x", 50, NAMES[:5]),
        ("constant ~ x", 50, NAMES[:5]),
        ("y ~ x", 2, NAMES[:5]),
        ("y ~ x", 3, NAMES[:5]),
        ("y ~ x", 5, NAMES[:5]),
        ("y ~ 1", 1, NAMES),
        ("y ~ 1", 50, ["linearity", "constant_variance", "collinearity"]),
        ("y ~ 0 + offset(x)", 50, ["linearity", "constant_variance", "collinearity"]),
        ("y ~ g", 50, ["linearity"]),
        ("y ~ I(x > 0)", 50, ["linearity"]),
    ],
)
def test_a_check_that_cannot_be_made_says_so(formula, rows, unmade):
    x, y = normal(2, 50)
    data = pl.DataFrame({"x": x, "y": y, "exact": 2 * x + 1, "constant": 0.1, "g": [*"abcde" * 10]})
    found = checked(formula, data.head(rows))
    assert [name for name in found if found[name]["size"].startswith("Not checked")] == unmade
    assert {found[name]["verdict"] for name in unmade} == {"note"}


def test_every_form_of_the_result():
    x, noise = normal(2)
    name = "<b>\x1b[31m"
    checks = plainfit.fit(f"y ~ `{name}`", {"y": x * x + noise, name: x}).check()
    table = checks.table()
    assert " ".join(table.columns) == (
        "check verdict statistic p_value size advice test adjusted_for unadjusted_p_value "
        "advice_in_words"
    )
    assert table["check"].to_list() == NAMES
    assert json.loads(json.dumps(checks.records(), allow_nan=False)) == table.to_dicts()
    assert "bends" in str(checks) and "\x1b" not in str(checks)
    assert "<b>" not in checks._repr_html_()


def test_advice_for_the_command_line_is_quoted_for_a_shell():
    ames = plainfit.example("ames").rename({"price": "it's $5"})
    model = plainfit.fit("`it's $5` ~ area + year_built", ames)
    text = model.check().document(command_line=True).text()
    lines = [shlex.split(line) for line in text.splitlines() if line[:4] == "    " != line[1:5]]
    assert ["--std-errors", "HC3"] in lines and ["log(`it's $5`) ~ log(area) + year_built"] in lines


def panel():
    """Errors that carry over from year to year within each of 40 firms."""
    x, steps = normal(2)
    return {
        "y": x + steps.reshape(40, 10).cumsum(axis=1).ravel(),
        "x": x,
        "firm": [f"firm {row // 10}" for row in range(400)],
        "batch": np.random.default_rng(1).integers(40, size=400),
        "usually_0": np.where(np.arange(400) % 30, 0, np.arange(400)),
    }


@pytest.mark.parametrize(
    ("formula", "named", "options", "advice"),
    [
        ("y ~ x", None, {}, 'cluster="firm"\ny ~ x | firm'),
        ("y ~ x + firm", "firm", {}, 'cluster="firm"'),
        ("y ~ x", None, {"cluster": "batch"}, 'cluster=["batch", "firm"]\ny ~ x | firm'),
        ("y ~ x", "firm", {"std_errors": "HC3"}, 'cluster="firm"'),
    ],
)
def test_alike_neighbours_are_advised_the_column_that_they_share(formula, named, options, advice):
    found = checked(formula, panel(), named, **options)["independence"]
    assert (found["verdict"], found["advice"]) == ("problem", advice)
    assert checked(formula, panel(), cluster="firm")["independence"]["verdict"] == "note"


def test_no_cluster_is_advised_where_neighbours_share_nothing():
    data = {name: values for name, values in panel().items() if name != "firm"}
    found = checked("y ~ x", data)["independence"]
    assert found["verdict"] == "problem" and found["advice"] == 'std_errors="HAC"'


def test_each_problem_of_the_demo_has_advice_for_a_shell():
    formula, ames = "price ~ bedrooms + area + pool + year_built", plainfit.example("ames")
    found = checked(formula, ames)
    assert found["independence"]["advice"] == f'cluster="neighborhood"\n{formula} | neighborhood'
    assert found["linearity"]["advice"] == "log(price) ~ bedrooms + log(area) + pool + year_built"
    assert "()" not in plainfit.fit(formula, ames).check().document(command_line=True).text()


def test_postcodes_are_pointed_out_when_few_repeat_or_a_file_is_sorted_by_them(tmp_path):
    x, noise = normal(2, 60_000)
    data = pl.DataFrame({"y": x + noise, "x": x, "zip": 10_000 + np.arange(60_000) // 2})
    assert checked("y ~ x + zip", data)["linearity"]["advice"] == "y ~ x"
    data.with_columns(pl.col("zip") // 2_000).write_csv(path := tmp_path / "sorted.csv")
    assert checked("y ~ x + zip", path)["linearity"]["advice"] == "y ~ x + C(zip)"


def test_unequal_spread_and_skew_take_one_pass_and_one_to_try_advice(monkeypatch):
    x, noise = normal(2, 20_000)
    data = {"y": x + np.exp(x / 2 + noise / 2), "x": x, "w": 1 + np.arange(20_000) % 3}
    model, passes = plainfit.fit("y ~ x", data, weights="w"), []
    make = Scanner._pass
    monkeypatch.setattr(Scanner, "_pass", lambda *all_: passes.append(all_[0].sums) or make(*all_))
    found = {row["check"]: row for row in model.check().records()}
    assert {"constant_variance", "normality"} <= set(problems(found))
    assert [each.rows for each in passes].count(20_000) == 2
    ratio = (model.with_std_errors("HC3").covariance()[1, 1] / model.covariance()[1, 1]) ** 0.5
    assert f"for x are {ratio:.1f} times larger" in found["constant_variance"]["size"]
