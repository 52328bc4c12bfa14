"""Each group's figures are those of an ordinary fit to its rows alone."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.data.table import GridTable
from plainfit.groups import fits, sums

R = Path(__file__).parents[1] / "r"


def table(rows=600, groups=5, seed=0):
    draw = np.random.default_rng(seed)
    g = draw.integers(0, groups, rows)
    x, z, e = draw.normal(size=(3, rows))
    c = draw.choice(list("abc"), rows)
    columns = {"g": g, "x": x + g, "z": z, "c": c, "w": draw.uniform(0.5, 2, rows)}
    columns |= {"k": draw.integers(0, 12, rows), "u": x + draw.normal(size=rows)}
    return pl.DataFrame({"y": 20 + g * x - z + (c == "b") + e, **columns})


def assert_as_alone(models, formula, frame, **options):
    coefficients, stats = models.coefficients(0.9), models.stats()
    assert stats["g"].to_list() == list(models) == frame["g"].unique().sort().to_list()
    for key in models:
        alone = plainfit.fit(formula, frame.filter(g=key), **options)
        found = coefficients.filter(g=key).drop("g")
        assert_frame_equal(found, alone.coefficients(0.9), rel_tol=1e-8, abs_tol=1e-12)
        own = stats.filter(g=key).drop("g", "note", "digits").fill_null(np.nan).row(0, named=True)
        expected = {name: value for name, value in asdict(alone.stats).items() if name != "digits"}
        assert own == pytest.approx(expected, rel=1e-8, nan_ok=True)


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(base, "block_rows", lambda columns: 70)


@pytest.fixture
def passes(monkeypatch):
    """The tables that were read from a file, once for each pass."""
    read, original = [], GridTable.blocks
    monkeypatch.setattr(GridTable, "blocks", lambda self: read.append(self) or original(self))
    return read


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ 1", {}),
        ("y ~ 0 + x + z", {"weights": "w"}),
        ("log(y + 50) ~ x * z + I(x^2)", {"where": "z < 1"}),
        ("y ~ x + offset(2 * z)", {"weights": "w"}),
        ("y ~ x + c", {}),
        ("y ~ 0 + c + x:c", {"weights": "w"}),
        ("y ~ x + C(k) + c * z", {"weights": "w"}),
        ("y ~ x + I(z > 0)", {"time": "u"}),
    ],
)
def test_least_squares_comes_from_the_sums(blocks, formula, options, is_sorted):
    frame = table().sort("g") if is_sorted else table()
    models = plainfit.fit_by(formula, frame, "g", **options)
    assert_as_alone(models, formula, frame, **options)
    assert not models._fits.alone


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 2) + scale(z)", {}),
        ("center(y) ~ center(x) * c", {"weights": "w", "where": "z < 1"}),
        ("y ~ x + c", {"std_errors": "HC3"}),
        ("y ~ x", {"cluster": "k"}),
        ("y ~ x", {"quantile": 0.3}),
        ("y ~ x", {"loss": "huber"}),
        ("y ~ x + g", {}),
        ("y ~ x | k + c", {"weights": "w"}),
        ("y ~ z | x ~ u", {}),
        ("y ~ z | c | x ~ u", {"cluster": ["k", "c"]}),
        ("y ~ x", {"std_errors": "HAC", "lags": 2}),
        ("y ~ x", {"std_errors": "bootstrap"}),
    ],
)
def test_all_else_is_fitted_group_by_group(blocks, formula, options):
    models = plainfit.fit_by(formula, table(), "g", **options)
    assert_as_alone(models, formula, table(), **options)


@pytest.mark.parametrize("case", json.loads((R / "group_answers.json").read_text()))
def test_agreement_with_r(case):
    def assert_agrees(found, expected):
        np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-9)

    data = plainfit.read(R / f"{case['table']}.csv")
    models = plainfit.fit_by(case["formula"], data, case["by"], weights=case.get("weights"))
    for name in ("estimate", "std_error", "p_value"):
        expected = [value for group in case["groups"] for value in group[name]]
        assert_agrees(models.coefficients()[name], expected)
    for name in ("sigma", "aic"):
        expected = [group[name] for group in case["groups"]]
        assert_agrees(models.stats()[name], expected)


@pytest.mark.parametrize("options", [{}, {"std_errors": "HC1"}])
def test_lags_are_taken_before_the_split(blocks, options):
    frame = table().with_row_index("day")
    lagged = frame.with_columns(before=pl.col("x").shift())
    models = plainfit.fit_by("y ~ lag(x, 1)", frame.reverse(), "g", time="day", **options)
    plain = plainfit.fit_by("y ~ before", lagged, "g", **options)
    assert_frame_equal(models.coefficients().drop("term"), plain.coefficients().drop("term"))
    assert len(models.notes) == 1
    assert_frame_equal(models.predict(frame).drop("note"), plain.predict(lagged).drop("note"))
    # This reads the group's rows again, for another column.
    found, expected = (m[2].with_std_errors(cluster="k").coefficients() for m in (models, plain))
    assert_frame_equal(found.drop("term"), expected.drop("term"))


def test_each_unit_of_a_panel_is_a_group():
    frame = table().with_columns(pl.format("00{}", "g"), day=pl.int_range(pl.len()).over("g"))
    options = {"time": "day", "unit": "g", "std_errors": "HAC", "lags": 3}
    models = plainfit.fit_by("diff(y) ~ lag(y, 1)", frame, "g", **options)
    assert_as_alone(models, "diff(y) ~ lag(y, 1)", frame, **options)


def test_long_clusters_beside_a_block_with_gaps(tmp_path):
    long, short = table(), table(seed=1)
    long.with_columns(pl.col("k") + 2**62).write_parquet(tmp_path / "1.parquet")
    short.with_columns(pl.when(pl.col("k") > 0).then("k")).write_parquet(tmp_path / "2.parquet")
    models = plainfit.fit_by("y ~ x", tmp_path, "g", cluster="k")
    assert_as_alone(models, "y ~ x", pl.read_parquet(tmp_path), cluster="k")


def test_levels_differ_by_group(blocks):
    frame = table().filter((pl.col("g") != 1) | (pl.col("c") != "a"))
    frame = frame.filter((pl.col("g") != 2) | (pl.col("c") == "b"))
    models = plainfit.fit_by("y ~ x + c", frame, "g")
    assert_as_alone(models, "y ~ x + c", frame)
    assert models.notes == (
        "The group 1: The baseline of c is 'b', since no row has 'a'.",
        "The group 2: c never varies: it is 'b' in every row used.",
    )
    based = plainfit.fit_by('y ~ C(c, base="a")', frame, "g").stats()
    assert based["n"].is_null().to_list() == [False, True, True, False, False]
    assert "has no level 'a'" in based["note"][1]


def test_levels_that_are_few_in_each_group_may_be_many_in_all():
    frame = table(30_000, 60).with_columns(c=pl.format("{}-{}", "g", pl.int_range(pl.len()) % 90))
    models = plainfit.fit_by("y ~ x + c", frame, "g")
    assert frame["c"].n_unique() > 5_000
    alone = plainfit.fit("y ~ x + c", frame.filter(g=7))
    assert_frame_equal(models.coefficients().filter(g=7).drop("g"), alone.coefficients())


def test_a_bad_group_harms_no_other(blocks):
    def in_group(key, value, name):
        return pl.when(g=key).then(value).otherwise(name).alias(name)

    whole = table(1_600, 9)
    frame = whole.with_columns(in_group(1, 3.0, "x"), in_group(2, 7.0, "y"))
    frame = frame.with_columns(in_group(3, None, "x"), in_group(4, 2 * pl.col("x"), "z"))
    frame = frame.with_columns(in_group(5, -1.0, "w"), in_group(6, 1e200 * pl.col("x"), "x"))
    frame = pl.concat([frame.filter(pl.col("g") != 7), frame.filter(g=7).head(2)])
    models = plainfit.fit_by("y ~ x + z + log(w)", frame, "g")
    notes = models.stats()["note"].to_list()
    for key, words in enumerate(
        ["x is not estimated: it never varies", "y never varies", "No rows"], 1
    ):
        assert words in notes[key]
    assert "z is not estimated: it repeats x" in notes[4]
    assert "log(w) is undefined" in notes[5]
    assert "too large to square" in notes[6]
    assert "too few rows" in notes[7]
    found = models.coefficients()
    assert found.filter(pl.col("g").is_in([3, 5, 6]))["estimate"].to_list() == [None] * 12
    for key in (0, 1, 2, 4, 7, 8):
        alone = plainfit.fit("y ~ x + z + log(w)", frame.filter(g=key)).coefficients()
        assert_frame_equal(found.filter(g=key).drop("g"), alone, rel_tol=1e-9)
    with pytest.raises(PlainfitError, match="The group 3 has no model"):
        models[3]


@pytest.mark.parametrize("options", [{}, {"std_errors": "HC1"}])
def test_rows_left_out_are_counted_once(blocks, options):
    frame = table().with_row_index()
    frame = frame.with_columns(
        g=pl.when(pl.col("index") >= 4).then("g"), x=pl.when(pl.col("index") < 590).then("x")
    )
    models = plainfit.fit_by("y ~ x", frame, "g", **options)
    assert models.notes == (
        "Left out 4 rows with a missing value in g.",
        "Left out 10 rows with a missing value in x.",
    )
    assert_as_alone(models, "y ~ x", frame.drop_nulls("g"), **options)


def test_a_gap_that_the_sample_misses():
    frame = table(5_000).with_columns(x=pl.when(pl.int_range(pl.len()) != 1).then("x"))
    assert_as_alone(plainfit.fit_by("y ~ x", frame, "g"), "y ~ x", frame)


def test_the_dot_leaves_out_the_keys():
    frame = table().select("y", "x", "g", "c")
    models = plainfit.fit_by("y ~ .", frame, "g")
    assert_as_alone(models, "y ~ x + c", frame)
    assert models.notes == ()


def test_a_totals_row_is_no_group(tmp_path):
    frame = table(60).select(pl.format("g{}", "g"), pl.col("x", "y").abs().round(2))
    total = frame.select(pl.lit("Total").alias("g"), pl.col("x", "y").sum().round(2))
    pl.concat([frame, total]).write_csv(tmp_path / "t.csv")
    models = plainfit.fit_by("y ~ x", tmp_path / "t.csv", "g")
    assert_as_alone(models, "y ~ x", frame)
    assert len(models.notes) == 1
    assert "Total" in models.notes[0] or "total" in models.notes[0]


@pytest.mark.parametrize(
    ("formula", "options", "count"),
    [
        ("y ~ x + c", {}, 1),
        ("y ~ x + I(2 * x)", {}, 2),
        ("y ~ x | k", {}, 1),
        ("y ~ poly(x, 2)", {"cluster": "k"}, 1),
    ],
)
def test_passes_do_not_grow_with_the_groups(tmp_path, passes, formula, options, count):
    table(3_000, 20).write_parquet(tmp_path / "t.parquet")
    models = plainfit.fit_by(formula, tmp_path / "t.parquet", "g", **options)
    assert len(passes) == count
    assert sum(model.stats.n for model in models.values()) == 3_000
    assert len(passes) <= count + 1


def test_a_look_up_holds_only_so_many_rows(tmp_path, passes, monkeypatch):
    monkeypatch.setattr(fits, "_HELD_CELLS", 3 * 1_100)
    table(3_000, 30).write_parquet(tmp_path / "t.parquet")
    models = plainfit.fit_by("y ~ x", tmp_path / "t.parquet", "g")
    assert [model.stats.n for model in models.values()] == models.stats()["n"].to_list()
    assert len(passes) == 1 + 3


@pytest.mark.parametrize("options", [{}, {"std_errors": "HC1"}])
def test_dask(options):
    dd = pytest.importorskip("dask.dataframe")
    frame = table().with_columns(g=pl.format("g{}", "g"))
    models = plainfit.fit_by("y ~ x + c", dd.from_pandas(frame.to_pandas(), 4), "g", **options)
    assert_as_alone(models, "y ~ x + c", frame, **options)
    assert models["g1"].stats.n == len(frame.filter(g="g1"))


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}])
def test_the_limit(monkeypatch, options):
    monkeypatch.setattr(sums, "MOST_CELLS", 79)
    with pytest.raises(PlainfitError, match=r"5 groups, each with 4 columns.*is 79\."):
        plainfit.fit_by("y ~ x + z", table(), "g", **options)


def test_an_identifier_is_refused_at_once():
    with pytest.raises(PlainfitError, match=r"100,001 groups that each need.*has 1 row\."):
        plainfit.fit_by("y ~ x", table(100_001).with_row_index(), "index")


@pytest.mark.parametrize(
    ("formula", "by", "options", "message"),
    [
        ("y ~ x", "gg", {}, "No column named 'gg'"),
        ("y ~ x", [], {}, "by names no column"),
        ("y ~ x", 3, {}, "by must be a column's name"),
        ("y ~ xx", "g", {}, "No column named 'xx'"),
        ("y ~ log(y)", "g", {}, "y"),
        ("y ~ x", "g", {"where": "x > 99"}, "No rows of the data frame are left"),
        ("y ~ log(z)", "g", {"loss": "huber"}, "No group could be fitted.*log"),
        ("y ~ x", "none", {}, "No rows of the data frame are in a group"),
        ("y ~ x", "none", {"loss": "huber"}, "No rows of the data frame are in a group"),
    ],
)
def test_refusals(formula, by, options, message):
    frame = table().with_columns(none=pl.lit(None, pl.Float64))
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit_by(formula, frame, by, **options)


def test_an_unknown_option():
    with pytest.raises(TypeError, match=r"fit_by.*'wieghts'"):
        plainfit.fit_by("y ~ x", table(), "g", wieghts="w")


def test_a_plain_fit_imports_none_of_this():
    code = (
        "import sys, plainfit; plainfit.fit('y ~ x', {'x': [1, 2, 4], 'y': [1, 3, 2]});"
        "print([m for m in sys.modules if m.startswith(('plainfit.groups', 'plainfit.models'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
