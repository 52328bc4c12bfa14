"""A check blames the right cause, and its advice cures it."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import plainfit
from plainfit.data import base


def normal(count, rows=200, seed=0):
    return np.random.default_rng(seed).standard_normal((count, rows))


def checked(formula, data, **options):
    return {row["check"]: row for row in plainfit.fit(formula, data, **options).check().records()}


def problems(found):
    return [name for name, row in found.items() if row["verdict"] == "problem"]


def carried_over(steps, share):
    return np.convolve(steps, share ** np.arange(60))[: len(steps)]


def sse(y, *columns, weights=1.0):
    roots = np.sqrt(weights) * np.ones(len(y))
    return np.linalg.lstsq(np.column_stack(columns) * roots[:, None], y * roots)[1][0]


@pytest.mark.parametrize("sizes", [[1, 2], [1, 1, 2], [2], [1, 1, 1, 9]])
def test_small_clusters_allow_for_their_own_neighbours(sizes):
    g = np.repeat(np.arange(600), np.resize(sizes, 600))
    x, shared, noise = normal(3, len(g))
    found = checked("y ~ x", {"y": x + 2 * shared[g] + noise / 2, "x": x, "g": g}, cluster="g")
    assert found["independence"]["verdict"] == "note"
    assert "too small" not in found["independence"]["size"]


def test_a_panel_sorted_by_date_has_no_likeness_across_its_firms():
    (x, noise), firm = normal(2, 1_000), np.tile(np.arange(10), 100)
    data = {"y": x + firm / 2 + noise, "x": x, "firm": firm}
    assert checked("y ~ x", data, cluster="firm")["independence"]["verdict"] == "note"


@pytest.mark.parametrize(("run", "verdict"), [(2, "problem"), (3, "problem"), (50, "note")])
def test_errors_that_carry_over_from_cluster_to_cluster(run, verdict, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 150)
    (x, steps), g = normal(2, 3_000), np.arange(3_000) // run
    y = x + carried_over(steps, 0.7)
    found = checked("y ~ x", {"y": y, "x": x, "g": g}, cluster="g")["independence"]
    errors, borders = y - np.polyval(np.polyfit(x, y, 1), x), np.flatnonzero(np.diff(g))
    before, after = errors[borders], errors[borders + 1]
    across = 2 * before @ after / (before @ before + after @ after)
    assert found["verdict"] == verdict
    assert f"(correlation {across:.2g}) even where they differ in g" in found["size"]


def families():
    x, shared, noise = normal(3, 1_000)
    family = np.arange(1_000) // 5
    return {"y": x + shared[family] + noise, "x": x}, family


@pytest.mark.parametrize(
    "column",
    [
        lambda g: np.round(69 + 2.5 * np.sin(g), 1),
        lambda g: np.round(175 + 9 * np.sin(g)),
        lambda g: 160 + g // 8,
    ],
    ids=["inches", "centimetres", "sorted"],
)
def test_only_a_column_that_names_groups_is_advised(column):
    data, family = families()
    data["other"] = column(family)
    assert checked("y ~ x", data)["independence"]["advice"] == 'std_errors="HAC"'
    for name, values in (("family", 7_000 - 3 * family), ("g", family)):
        found = checked("y ~ x", data | {name: values})["independence"]
        assert found["advice"] == f'cluster="{name}"\ny ~ x | {name}'


@pytest.mark.parametrize("kind", [float, str])
def test_a_column_that_varies_only_in_the_first_winter_is_not_advised(kind):
    (x, steps), hours = normal(2, 40_000), np.arange(40_000)
    snowfall = np.where(hours < 2_000, 1 + hours // 50, 0).astype(kind)
    found = checked("y ~ x", {"y": x + carried_over(steps, 0.5), "x": x, "snowfall": snowfall})
    assert found["independence"]["advice"] == 'std_errors="HAC"'


def test_groups_are_counted_in_the_rows_that_were_fitted():
    data, family = families()
    data |= {"family": family, "county": family // 10}
    assert checked("y ~ x", data)["independence"]["advice"] == 'cluster="county"'
    found = checked("y ~ x", data, where="county < 4")["independence"]
    assert found["advice"] == 'cluster="family"\ny ~ x | family'


def overlapping():
    a, b, c, noise = normal(4)
    groups = {"g": [*"pq" * 100], "h": [*"uuvv" * 50]}
    return {"y": a + noise, "a": 50 + a, "b": 50 + a + b / 20, "c": c, **groups}


@pytest.mark.parametrize(
    "terms", ["g / (a + b)", "g / h / (a + b)", "g / a + b", "0 + g / (a + b)", "0 + g + a + b"]
)
def test_overlap_within_groups_is_a_problem(terms):
    found = checked(f"y ~ {terms}", overlapping())["collinearity"]
    assert found["verdict"] == "problem"
    assert checked(found["advice"], overlapping())["collinearity"]["verdict"] != "problem"


def test_overlap_between_two_variables_powers_is_a_problem():
    data = overlapping()
    data |= {"a": data["a"] - 50, "b": data["b"] - 50}
    found = checked("y ~ a + a^2 + b^2", data)["collinearity"]
    assert found["verdict"] == "problem"
    assert checked(found["advice"], data)["collinearity"]["verdict"] != "problem"
    assert "no harm" in checked("y ~ a + a^2 + c + c^2", overlapping())["collinearity"]["size"]


def test_overlap_within_groups_has_the_size_of_each_groups_own():
    data = overlapping()
    r = np.array([np.corrcoef(data["a"][at::2], data["b"][at::2])[0, 1] for at in (0, 1)])
    widening = np.prod(1 - r**2) ** -0.25
    assert f"{widening:.0f} times wider" in checked("y ~ g / (a + b)", data)["collinearity"]["size"]


@pytest.mark.parametrize("terms", ["g / (a + c)", "a + c + I(a * c)", "g / (a + a^2)"])
def test_overlap_by_design_does_no_harm(terms):
    assert "no harm" in checked(f"y ~ {terms}", overlapping())["collinearity"]["size"]


@pytest.mark.parametrize("rows", [200, 5_000])
@pytest.mark.parametrize("far", [[30], [29, 30, 31], [-30, 30]])
def test_far_rows_are_blamed_and_not_a_curve(rows, far):
    x, noise = normal(2, rows)
    data = {"x": np.append(np.sort(x), far)}
    data["y"] = np.append(1 + 2 * np.sort(x) + noise, [-40] * len(far))
    found = checked("y ~ x", data)
    assert problems(found) == ["influence"]
    assert found["linearity"]["advice"] is None
    for row in range(rows + 1, rows + len(far) + 1):
        assert str(row) in found["linearity"]["size"] and str(row) in found["influence"]["size"]


def test_a_far_row_is_found_among_gaps_filters_weights_and_levels():
    x, noise, z = normal(3, 300)
    y = 2 * x + noise
    x[5], x[250], y[250] = np.nan, 30, -40
    data = {"y": y, "x": x.astype(np.float32), "z": z, "w": 2 + z / 9, "g": [*"abc" * 100]}
    found = checked("y ~ x + g", data, where="z > -2 or x > 9", weights="w")
    assert problems(found) == ["influence"] and "row 251" in found["linearity"]["size"]


def test_a_true_curve_is_still_one_beside_a_far_row():
    x, noise = normal(2)
    data = {"x": np.append(x, 30), "y": np.append(x**2 + noise, -40)}
    assert checked("y ~ x", data)["linearity"]["advice"].startswith("y ~ ns(")


@pytest.mark.parametrize(
    ("terms", "advice"),
    [("x", "ns(x, 8)"), ("z + x", "z + ns(x, 8)"), ("poly(x, 1)", "ns(x, 8)")],
)
def test_an_s_shaped_curve_is_a_curve_in_its_predictor(terms, advice):
    (z, noise), x = normal(2), np.random.default_rng(0).permutation(np.linspace(-3, 3, 200))
    y = x**3 + z + noise
    data, columns = {"y": y, "x": x, "z": z}, [x**0, x, *[z] * ("z" in terms)]
    found = checked(f"y ~ {terms}", data)["linearity"]
    removed = 1 - sse(y, *columns, x**2, x**3) / sse(y, *columns)
    assert f"with x bends: a curve would remove {removed:.0%}" in found["size"]
    assert found["advice"] == f"y ~ {advice}"
    assert problems(checked(found["advice"], data)) == []


@pytest.mark.parametrize("start", [-5, 0, 200])
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_missing_intercept_is_advised(start, weights):
    (z, noise), x = normal(2), start + np.random.default_rng(1).uniform(0, 10, 200)
    y, w = 100 + 2 * x + noise, 1 + np.arange(200) % 2 * bool(weights)
    found = checked("y ~ 0 + x + z", {"y": y, "x": x, "z": z, "w": w}, weights=weights)["linearity"]
    without, within = sse(y, x, z, weights=w), sse(y, x**0, x, z, weights=w)
    assert (found["verdict"], found["advice"]) == ("problem", "y ~ x + z")
    assert found["statistic"] == pytest.approx((without - within) / (within / 197))


def test_a_curve_through_zero_needs_no_intercept():
    noise, x = normal(1)[0], np.random.default_rng(1).uniform(0, 10, 200)
    found = checked("y ~ 0 + x", {"y": x**2 + noise, "x": x})["linearity"]
    assert found["advice"] == "y ~ 0 + x + x^2"


def test_a_p_value_is_its_statistics_own_and_an_adjusted_one_is_called_so():
    checks = plainfit.fit("height ~ father + sex", plainfit.example("galton")).check()
    line, _, _, _, outlier, _ = checks.records()
    added = 2 if line["test"] == "RESET F" else 1
    assert line["unadjusted_p_value"] == pytest.approx(
        stats.f.sf(line["statistic"], added, 895 - added)
    )
    assert line["p_value"] == pytest.approx(min(2 * line["unadjusted_p_value"], 1))
    assert outlier["unadjusted_p_value"] == pytest.approx(
        2 * stats.t.sf(abs(outlier["statistic"]), 894)
    )
    assert (line["adjusted_for"], outlier["adjusted_for"]) == ("2 tests", "898 rows")
    text = " ".join(str(checks).split())
    assert "adjusted for 2 tests, p" in text and "adjusted for 898 rows, p" in text


def test_durbin_watson_has_its_own_p_value_where_the_residuals_share_a_mean():
    x, noise = normal(2)
    found = checked("y ~ 0 + x", pl.DataFrame({"y": 9 + x + noise, "x": x}))["independence"]
    assert found["statistic"] < 0.1 and found["unadjusted_p_value"] < 1e-9
    assert found["verdict"] == "ok" and found["p_value"] > 0.005


@pytest.mark.parametrize("rows", [40, 200, 30_000])
@pytest.mark.parametrize("weights", [None, "w"])
def test_an_s_shape_is_found_in_a_weak_predictor(rows, weights):
    (z, noise), x = normal(2, rows), np.random.default_rng(0).permutation(np.linspace(-3, 3, rows))
    y, w = x**3 + 300 * z + noise, 1 + np.arange(rows) % 2
    found = checked("y ~ x + z", {"y": y, "x": x, "z": z, "w": w}, weights=weights)["linearity"]
    before, after = (
        sse(y, x**0, x, z, *powers, weights=w if weights else 1.0) for powers in ([], [x**2, x**3])
    )
    assert found["statistic"] == pytest.approx((before - after) / 2 / (after / (rows - 5)))
    assert found["advice"] == f"y ~ ns(x, {5 if rows == 40 else 8}) + z"
    assert found["adjusted_for"] == "5 tests"


def test_a_median_is_not_advised_where_it_follows_the_far_row():
    x = np.append(np.arange(8.0), 30)
    data = {"x": x, "y": np.append(2 * x[:8] + normal(1, 8)[0] / 2, 0)}
    assert plainfit.fit("y ~ x", data, quantile=0.5).coef["x"] < 0
    assert checked("y ~ x", data)["influence"]["advice"].startswith("Look for a mistake")


@pytest.mark.parametrize("terms", ["x + C(g)", "x * C(g)"])
def test_groups_that_each_have_a_term_leave_nothing_to_share(terms):
    (x, noise), g = normal(2), np.arange(200) % 4
    found = checked(f"y ~ {terms}", {"y": x + g + noise, "x": x, "g": g}, cluster="g")
    assert found["independence"]["statistic"] == 0
    size = found["independence"]["size"]
    assert size.startswith("The model already fits the mean of each g")
    assert ("No term has an error" in size) == ("*" in terms) and "too small" not in size


def test_overlap_is_judged_beside_a_term_that_has_no_columns():
    a, b, y = normal(3)
    data = {"y": y, "a": a, "b": a + b / 50, "t": np.zeros(200, dtype=bool)}
    assert checked("y ~ t / (a + b)", data)["collinearity"]["verdict"] == "problem"


def test_rounding_is_not_printed_as_a_result():
    x = np.arange(20) / 7
    balanced = {"y": np.tile(np.log(x + 1), 2), "g": np.repeat(["a", "b"], 20)}
    assert "Breusch-Pagan 0," in " ".join(str(plainfit.fit("y ~ g", balanced).check()).split())
    exact = str(plainfit.table(plainfit.fit("y ~ x", {"y": 0.1 + x / 3, "x": x})))
    assert "Leave-one-out RMSE 0 " in " ".join(exact.split())
