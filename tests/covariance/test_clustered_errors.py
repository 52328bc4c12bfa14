"""The default clustered errors: Stata's where they are sound, and otherwise clubSandwich's CR2."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import plainfit
from plainfit import PlainfitError
from plainfit.covariance import cr2
from plainfit.data import base

FOLDER = Path(__file__).parents[1] / "r"
CASES = json.loads((FOLDER / "cr2_answers.json").read_text(encoding="utf-8"))


def panel(sizes, treated, seed=0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(len(sizes)), sizes)
    x, y = rng.normal(size=(2, len(g)))
    return pl.DataFrame({"g": g, "x": x, "d": 1.0 * (g < treated), "y": y})


def by_hand(table, columns, contrast):
    """CR2's error and Bell and McCaffrey's degrees of freedom, from the whole hat matrix."""
    matrix = np.column_stack([np.ones(len(table)), *(table[name] for name in columns)])
    solver = np.linalg.pinv(matrix)
    leftover = np.eye(len(table)) - matrix @ solver
    weights, parts = np.asarray(contrast) @ solver, []
    for rows in (table["g"].to_numpy() == g for g in table["g"].unique()):
        values, vectors = np.linalg.eigh(leftover[np.ix_(rows, rows)])
        parts.append(weights[rows] @ (vectors / np.sqrt(values)) @ vectors.T @ leftover[rows])
    parts = np.array(parts)
    among = parts @ parts.T
    return np.linalg.norm(parts @ table["y"].to_numpy()), np.trace(among) ** 2 / (among**2).sum()


@pytest.mark.parametrize("case", CASES, ids=[case["formula"] for case in CASES])
def test_cr2_and_its_tests_equal_clubsandwich(case):
    path = FOLDER / f"{case['table']}.csv"
    data = path if path.exists() else plainfit.example(case["table"])
    options = {"weights": case["weights"], "cluster": case["cluster"], "std_errors": "HC2"}
    model = plainfit.fit(case["formula"], data, **options)
    table = model.coefficients().with_columns(
        error=np.array(case["std_errors"]), df=np.array(case["df"]), p=np.array(case["p_values"])
    )
    # With a dummy for each cluster, clubSandwich gives the dummies errors that mean nothing.
    nested = pl.col("term").str.contains(rf"^(C\()?{case['cluster']}\)?\[")
    if table.select(nested.any()).item():
        nested |= pl.col("term") == "Intercept"
    assert table["std_error"].is_null().equals(table.select(nested).to_series())
    table = table.drop_nulls("std_error")
    assert table["std_error"].to_list() == approx(table["error"].to_list(), rel=1e-9)
    assert table["p_value"].to_list() == approx(table["p"].to_list(), rel=1e-8)
    assert [model.test(term).df_residual for term in table["term"]] == approx(table["df"].to_list())

    before, last = table["term"][-2:]
    tests = {"contrast": [f"2 * {before} = {last}"], "joint": [last, f"2 * {before} = {last}"]}
    for name, hypotheses in tests.items():
        found = model.test(*hypotheses)
        if len(table) <= 16:
            assert [found.f, found.df_residual, found.p_value] == approx(case[name], rel=1e-8)
        else:
            assert 1 < found.df_residual <= case[name][1]  # a lower bound


@pytest.mark.parametrize("treated", [2, 3])
def test_few_treated_clusters_get_cr2(treated):
    table = panel([10] * 40, treated)
    model = plainfit.fit("y ~ d + x", table, cluster="g")
    error, df = by_hand(table, ["d", "x"], [0, 1, 0])
    _, estimate, found, _, p, low, _ = model.coefficients().row(1)
    assert found == approx(error, rel=1e-10)
    assert p == approx(2 * stats.t.sf(abs(estimate) / error, df), rel=1e-9)
    assert low == approx(estimate - stats.t.ppf(0.975, df) * error, rel=1e-9)
    assert model.anova()["p_value"][0] == approx(p) == model.test("d = 0").p_value
    assert plainfit.compare(plainfit.fit("y ~ x", table), model)["p_value"][1] == approx(p)
    assert "(CR2, 40 clusters)" in " ".join(str(model).split())
    assert "In effect, d rests on" in model.notes[-1]


@pytest.mark.parametrize("treated", [1, 2, 3])
def test_a_true_null_is_seldom_rejected(treated):
    fits = (plainfit.fit("y ~ d", panel([10] * 40, treated, s), cluster="g") for s in range(300))
    p_values = np.array([model.coefficients()["p_value"][1] for model in fits], dtype=float)
    assert (p_values < 0.05).mean() <= 0.09
    assert np.isnan(p_values).all() == (treated == 1) == np.isnan(p_values).any()


def test_a_range_for_the_mean_has_its_own_degrees_of_freedom():
    table = panel([10] * 40, 3)
    model = plainfit.fit("y ~ d + x", table, cluster="g")
    found = model.predict({"d": [0, 1], "x": [0.5, 0.5]}, interval="confidence")
    for d, (prediction, _, high, _) in enumerate(found.rows()):
        error, df = by_hand(table, ["d", "x"], [1, d, 0.5])
        assert high - prediction == approx(stats.t.ppf(0.975, df) * error, rel=1e-9)


def test_a_cluster_that_nearly_decides_a_coefficient_costs_no_digits():
    table = panel([5] * 12, 0).with_columns(x=pl.col("x") * (1 + 3_000 * (pl.col("g") == 4)))
    model = plainfit.fit("y ~ x", table, cluster="g")
    error, df = by_hand(table, ["x"], [0, 1])
    assert model.coefficients()["std_error"][1] == approx(error, rel=1e-7)
    assert model.test("x").df_residual == approx(df, rel=1e-6)


@pytest.mark.parametrize("clusters", [10, 40])
def test_effects_of_the_clusters_themselves_have_no_error(clusters):
    table = panel([30] * clusters, 0)
    model = plainfit.fit("y ~ x + C(g)", table, cluster="g")
    assert model.coefficients().drop_nulls("std_error")["term"].to_list() == ["x"]
    assert model.anova()["f"].is_null().to_list() == [False, True, True]
    assert model.predict({"x": 0, "g": 3}, interval="confidence").row(0)[1:3] == (None, None)
    with pytest.raises(PlainfitError, match="no standard error for"):
        model.test("C(g)[1] = C(g)[2]")
    stata = model.with_std_errors("HC1", "g").coefficients()
    assert stata["std_error"].null_count() == 0
    assert (model.coefficients().row(1) == stata.row(1)) == (clusters == 40)


def test_one_treated_unit_in_a_difference_in_differences_has_no_test():
    table = panel([8] * 30, 1).with_columns(t=pl.int_range(pl.len()) % 8)
    model = plainfit.fit("y ~ I(d * (t >= 4)) + x + C(t) + C(g)", table, cluster="g")
    assert model.coefficients()["p_value"][1:3].is_null().to_list() == [True, False]


@pytest.mark.parametrize(
    "sizes", [[10] * 60, [2] * 3_000, [*[2] * 2_500, *[150] * 8], list(range(1, 200))]
)
def test_with_enough_clusters_every_figure_is_statas(sizes):
    table = panel(sizes, 0).with_columns(d=pl.col("g") % 2)
    model = plainfit.fit("y ~ d + x", table, cluster="g")
    stata = plainfit.fit("y ~ d + x", table, cluster="g", std_errors="HC1")
    assert model.coefficients().equals(stata.coefficients())
    assert model.stats.f == stata.stats.f and model.stats.p_value == stata.stats.p_value
    assert model.test("d + x = 1") == stata.test("d + x = 1")
    new = {"d": 1, "x": 2}
    assert model.predict(new, interval="confidence").equals(
        stata.predict(new, interval="confidence")
    )
    assert f"(HC1, {len(sizes):,} clusters)" in " ".join(str(model).split())


def test_a_joint_test_of_many_sound_coefficients_is_corrected():
    rng, names = np.random.default_rng(0), [f"x{k}" for k in range(10)]
    table = pl.DataFrame(rng.normal(size=(1_500, 11)), schema=["y", *names])
    model = plainfit.fit("y ~ . - g", table.with_columns(g=np.arange(1_500) % 30), cluster="g")
    assert model.coefficients().equals(model.with_std_errors("HC1", "g").coefficients())
    assert model.test(*names) == model.with_std_errors("HC2", "g").test(*names)
    assert model.test(*names).df_residual < 21
    assert model.stats.p_value == approx(model.test(*names).p_value)


def test_past_the_limit_only_sound_coefficients_are_tested(monkeypatch):
    monkeypatch.setattr(cr2, "MOST_CELLS", 100)
    table = panel([20] * 40, 3).with_columns(z=pl.col("x") ** 3)
    model = plainfit.fit("y ~ x + z + d", table, cluster="g")
    stata = model.with_std_errors("HC1", "g").coefficients()
    sound = model.coefficients()["std_error"].is_not_null()
    assert sound[0] and not sound[3] and "too large" in model.notes[-1]
    assert model.coefficients().filter(sound).equals(stata.filter(sound))
    assert model.predict({"x": 0, "z": 0, "d": 1}, interval="confidence")["low"][0] is None
    with pytest.raises(PlainfitError, match="Give cluster alone"):
        model.with_std_errors("HC2", "g")


@pytest.mark.parametrize("as_text", [False, True])
def test_past_the_limit_clusters_with_no_rows_change_nothing(as_text, monkeypatch):
    monkeypatch.setattr(cr2, "MOST_CELLS", 100)
    table = panel(range(10, 50), 3).with_columns(number=pl.col("g").rank("dense"))
    rest = table.filter(pl.col("number") % 9 != 5)
    expected = plainfit.fit(
        "y ~ x + d", rest.with_columns(g=pl.col("g").rank("dense")), cluster="g"
    )
    table = table.with_columns(g=pl.format("g{}", "number") if as_text else pl.col("number"))
    where = "number != 5 and number != 14 and number != 23 and number != 32"
    model = plainfit.fit("y ~ x + d", table, cluster="g", where=where)
    assert model.coefficients()["std_error"].to_list() == approx(
        expected.coefficients()["std_error"].to_list()
    )


@pytest.mark.parametrize("formula", ["y ~ d * x", "y ~ x + d:x + C(g)", "y ~ d + C(t)"])
def test_blocks_order_and_saving_change_nothing(formula, monkeypatch, tmp_path):
    table = panel(range(20, 50), 3).with_columns(t=pl.int_range(pl.len()) % 20)
    model = plainfit.fit(formula, table, cluster="g")
    model.save(tmp_path / "model.json")
    loaded = plainfit.load(tmp_path / "model.json")
    assert loaded.coefficients().equals(model.coefficients()) and str(loaded) == str(model)
    assert loaded.anova().equals(model.anova())
    ranges = model.predict(table, interval="confidence")
    assert loaded.predict(table, interval="confidence").equals(ranges)

    monkeypatch.setattr(base, "block_rows", lambda columns: 97)
    again = plainfit.fit(formula, table.sample(fraction=1, shuffle=True, seed=0), cluster="g")
    for column in ("std_error", "p_value"):
        expected = model.coefficients()[column].to_numpy()
        np.testing.assert_allclose(again.coefficients()[column], expected, rtol=1e-9)


def alike_within_clusters(sizes, seed):
    table, rng = panel(sizes, len(sizes) // 2, seed), np.random.default_rng([1, seed])
    return table.with_columns(y=pl.col("y") + rng.normal(size=len(sizes))[table["g"]])


def test_a_dominant_cluster_gets_the_jackknife():
    table = alike_within_clusters([600, *[6] * 99], 0)
    model = plainfit.fit("y ~ d + x", table, cluster="g")

    def estimates(rows):
        return np.linalg.lstsq(rows.select(pl.lit(1.0), "d", "x"), rows["y"].to_numpy())[0]

    moves = [estimates(table.filter(pl.col("g") != g)) - estimates(table) for g in range(100)]
    assert model.coefficients()["std_error"].to_list() == approx(np.linalg.norm(moves, axis=0))
    assert model.test("d").df_residual == approx(by_hand(table, ["d", "x"], [0, 1, 0])[1])
    assert "jackknife" in model.notes[-1]


@pytest.mark.parametrize("largest", [600, 5_000])
def test_a_dominant_cluster_whose_rows_are_alike_makes_no_false_effects(largest):
    tables = (alike_within_clusters([largest, *[6] * 199], seed) for seed in range(100))
    fits = (plainfit.fit("y ~ d", table, cluster="g") for table in tables)
    assert sum(model.coefficients()["p_value"][1] < 0.05 for model in fits) <= 9


def test_a_cluster_named_like_a_gap_is_pointed_out():
    table = panel([10] * 30, 0).with_columns(
        pl.format("firm {}", "g").replace("firm 3", "NA").alias("g")
    )
    later = plainfit.fit("y ~ x", table).with_std_errors(cluster="g")
    for model in (later, plainfit.fit("y ~ x", table, cluster="g")):
        assert sum("'NA' is kept" in note for note in model.notes) == 1


def test_a_version_1_model_keeps_statas_errors():
    model = plainfit.load(FOLDER.parent / "model_files" / "version_1_clustered.json")
    saved = (-5.3528114467999, 0.9392471892392873, 0.002321315438205826)
    assert model.coefficients().select("estimate", "std_error", "p_value").row(1) == approx(saved)


def test_past_the_limit_a_dummy_for_each_pair_of_clusters_leaves_no_test():
    # The dummies take half of each cluster's error, and Stata's test rejects 17% of the time.
    table = panel([6] * 400, 0).with_columns(d=pl.col("g") % 2, pair=pl.col("g") // 2)
    model = plainfit.fit("y ~ d + x + C(pair)", table, cluster="g")
    errors = model.coefficients()["std_error"]
    assert errors[1] is None and "cluster by it instead" in model.notes[-1]
    assert errors[2] == model.with_std_errors("HC1", "g").coefficients()["std_error"][2]
    assert model.with_std_errors(cluster="pair").coefficients()["std_error"][1] > 0


def test_a_cluster_with_most_of_the_rows_leaves_single_tests_but_no_joint_one():
    model = plainfit.fit("y ~ d + x", alike_within_clusters([3_500, *[4] * 99], 0), cluster="g")
    assert model.coefficients()["p_value"].null_count() == 0 and np.isnan(model.stats.f)
    with pytest.raises(PlainfitError, match="too few clusters bear on it"):
        model.test("d", "x")


def test_a_wide_models_f_has_nearly_its_exact_degrees_of_freedom(monkeypatch):
    columns = np.random.default_rng(0).normal(size=(1_000, 21))

    def df():
        model = plainfit.fit_arrays(columns[:, 1:], columns[:, 0], cluster=np.arange(1_000) // 5)
        return model.test(*list(model.coef)[1:]).df_residual

    bound = df()
    monkeypatch.setattr(cr2, "_MOST_EXACT", 21)
    assert 0.9 * df() < bound <= df()


def test_two_equal_clusters_count_as_two():
    assert "rests on 2 of the 2" in plainfit.fit("y ~ 1", panel([20, 20], 0), cluster="g").notes[-1]


def test_a_large_cluster_that_sways_only_part_of_a_joint_test_leaves_it():
    table = alike_within_clusters([400, *[6] * 59], 0).with_columns(c=pl.col("g") % 4)
    model = plainfit.fit("y ~ x + C(c)", table, cluster="g")
    assert "jackknife" in model.notes[-1] and 0 < model.stats.p_value < 1
