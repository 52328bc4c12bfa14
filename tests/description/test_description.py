import numpy as np
import pandas as pd
import polars as pl
import pytest

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.description import column_sums
from plainfit.summaries import median


def by_column(data, response=None):
    return {row["column"]: row for row in plainfit.describe(data, response).to_dicts()}


@pytest.fixture
def small_blocks(monkeypatch):
    """As for a table far larger than its sample."""
    monkeypatch.setattr(base, "block_rows", lambda columns: 4_000)
    monkeypatch.setattr(column_sums, "_SAMPLE_SIZES", (400, 400))


def awkward_numbers(rows):
    rng = np.random.default_rng(rows)
    normal = rng.normal(size=rows)
    return {
        "normal": normal,
        "sorted": np.sort(rng.exponential(size=rows)),
        "far": 1.7e9 + normal + rng.normal(size=rows),
        "whole": rng.integers(0, 10**9, rows),
        "few": rng.integers(0, 7, rows).astype(np.int8),
        "two": np.arange(rows) % 2 + 0.5,
        "tied": np.where(rng.random(rows) < 0.6, 0.25, normal),
        "gaps": np.where(rng.random(rows) < 0.3, np.nan, normal + rng.normal(size=rows)),
        "late": np.where(np.arange(rows) < 0.7 * rows, np.nan, 1e9 + normal),
        "single": normal.astype(np.float32),
    }


@pytest.mark.parametrize("rows", [10, 301, 30_000])
def test_summaries_are_exact_whatever_the_blocks(small_blocks, rows):
    data = awkward_numbers(rows)
    for name, row in by_column(data).items():
        values = data[name][~np.isnan(data[name])].astype(float)
        assert (row["n"], row["missing"]) == (len(values), rows - len(values))
        assert (row["median"], row["min"], row["max"]) == (
            np.median(values),
            min(values),
            max(values),
        )
        assert row["mean"] == pytest.approx(values.mean(), rel=1e-12)
        assert row["sd"] == pytest.approx(np.std(values - values[0], ddof=1), rel=1e-12)


def test_the_median_survives_a_misleading_sample(small_blocks, monkeypatch):
    monkeypatch.setattr(median, "_REACH", 0)
    data = awkward_numbers(20_001)
    for name, row in by_column(data).items():
        assert row["median"] == np.nanmedian(data[name].astype(float))


def test_kinds_levels_and_empty_columns():
    rows = by_column(
        {
            "g": ["b", "a", None, "b"],
            "yes": [True, False, True, True],
            "day": np.array(["1970-01-01", "1970-01-03", "NaT", "1970-01-11"], dtype="M8[D]"),
            "none": [np.nan] * 4,
            "same": [0.1] * 4,
            "huge": [1.0, np.inf, 3.0, np.nan],
        }
    )
    assert [rows[name]["kind"] for name in ("g", "yes", "day")] == ["category", "boolean", "date"]
    assert [rows["g"][key] for key in ("missing", "levels", "commonest", "mean")] == [
        1,
        2,
        "b",
        None,
    ]
    assert (rows["yes"]["mean"], rows["day"]["median"]) == (0.75, 2)
    assert (rows["none"]["mean"], rows["none"]["note"]) == (None, "It has no values.")
    assert (rows["same"]["sd"], rows["same"]["note"]) == (0, "It never varies.")
    assert (rows["huge"]["missing"], rows["huge"]["mean"]) == (1, 2)
    assert "infinite in 1 row" in rows["huge"]["note"]


def sales(rows):
    rng = np.random.default_rng(3)
    area, zone, style = (
        rng.normal(1500, 300, rows),
        rng.integers(0, 20, rows),
        rng.integers(1, 6, rows),
    )
    price = np.rint(100 * area + 4e4 * (zone % 2) + 5e4 * (style % 2) + rng.normal(0, 1e4, rows))
    return {
        "id": rng.permutation(rows) + 10_000,
        "n": np.arange(1, rows + 1),
        "address": [f"{number} Main St" for number in range(rows)],
        "zip": 10_001 + zone,
        "style": style,
        "rooms": rng.poisson(3, rows),
        "area": np.where(rng.random(rows) < 0.1, np.nan, area),
        "price": np.where(np.arange(rows) < 7, np.nan, price),
        "recorded": np.where(np.arange(rows) % 3 == 0, np.arange(rows) % 2, price),
    }


@pytest.mark.parametrize("rows", [300, 9_000])
def test_identifiers_codes_and_placeholders_are_pointed_out(small_blocks, rows):
    notes = {name: row["note"] for name, row in by_column(sales(rows), "price").items()}
    for name in ("id", "n", "address"):
        assert notes[name].endswith(f"- {name}.")
    assert "C(zip)" in notes["zip"]
    assert "C(style)" in notes["style"]
    assert f"{rows // 3:,} of {rows:,} rows are 0 or 1" in notes["recorded"]
    assert "where: recorded > 1" in notes["recorded"]
    assert [notes[name] for name in ("rooms", "area", "price")] == [None] * 3


def test_each_columns_pre_is_that_of_its_own_fit(small_blocks):
    data = sales(9_000) | {"side": ["left", None, "right"] * 3_000}
    table = plainfit.describe(data, "price")
    ranked = table.drop_nulls("pre")
    assert ranked["term"][:3].to_list() == ["area", "C(style)", "C(zip)"]
    assert set(table["column"]) - set(ranked["column"]) == {"id", "n", "address", "price"}
    for row in ranked.to_dicts():
        stats = plainfit.fit(f"price ~ {row['term']}", data).stats
        assert (row["pre"], row["adj_pre"]) == pytest.approx((stats.r2, stats.adj_r2), rel=1e-9)
        assert row["rows_lost"] == 8_993 - stats.n


def test_values_too_large_to_square_get_no_figures_made_of_overflow():
    row = by_column({"x": [1e200, -1e200, 3.0], "y": [1, 2, 4]}, "y")["x"]
    assert (row["median"], row["sd"], row["pre"]) == (3, None, None)
    assert "too large" in row["note"]


def test_a_constant_or_absent_response_ranks_nothing():
    for y in ([0.1] * 4, [np.nan] * 4):
        table = plainfit.describe({"y": y, "x": [1, 2, 3, 5], "g": list("aabb")}, "y")
        assert table["pre"].null_count() == 3


def test_a_file_whose_late_rows_change_a_columns_kind(tmp_path):
    path = tmp_path / "late.csv"
    path.write_text("a,b\n" + "1,2\n" * 3_000 + "".join(f"x{k % 3},4.5\n" for k in range(9_000)))
    rows = by_column(path)
    assert (rows["a"]["kind"], rows["a"]["levels"], rows["b"]["median"]) == ("category", 4, 4.5)


@pytest.mark.parametrize(
    ("response", "message"),
    [("g", "holds labels"), ("yy", "Did you mean 'y'"), (3, "column's name")],
)
def test_a_bad_response_is_refused(response, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.describe({"y": [1, 2], "g": ["a", "b"]}, response)


def test_correlation_uses_the_rows_that_each_pair_has(small_blocks):
    data = awkward_numbers(30_000) | {"column": np.full(30_000, 0.1), "text": ["a", "b"] * 15_000}
    table = plainfit.correlation(data)
    frame = pd.DataFrame(data).drop(columns="text").astype(float)
    assert table["column_"].to_list() == table.columns[1:] == list(frame)
    expected = (frame - frame.median()).corr().to_numpy()
    np.testing.assert_allclose(table.drop("column_").to_numpy(), expected, rtol=1e-9)


def test_correlation_of_the_galton_lecture():
    table = plainfit.correlation(plainfit.example("galton_families"))
    r = table.filter(pl.col("column") == "midparent")["adjusted_height"].item()
    assert r == pytest.approx(0.497012253, rel=1e-8)


def test_correlation_needs_a_number():
    with pytest.raises(PlainfitError, match="no numeric column"):
        plainfit.correlation({"g": ["a", "b"]})


def test_a_quantity_is_not_taken_for_a_label_because_of_one_word_in_its_name():
    values = np.random.default_rng(0).choice(10_000, 200, replace=False)
    quantities = ["order_total", "price_index", "row_count", "lines_of_code", "tract_population"]
    labels = ["order_id", "OrderNo", "row number", "id_store", "Unnamed: 0", "PID", "zip_code"]
    rows = by_column(dict.fromkeys([*quantities, *labels, "y"], values), "y")
    assert [name for name in rows if rows[name]["pre"] is not None] == quantities
    assert [name for name in rows if "identifier" in (rows[name]["note"] or "")] == labels


def test_labels_that_may_be_missing_or_misspelt_are_pointed_out():
    rows = by_column({"g": ["a", "NA", "b"] * 3, "town": ["Ames", "ames", "Boone"] * 3})
    assert "'NA' is kept as a level" in rows["g"]["note"]
    assert "'Ames' / 'ames'" in rows["town"]["note"]


def refitted_share(y, columns, has):
    """Each row from a fit to the others, or from their mean where that fit cannot tell."""
    before = after = 0.0
    for row in range(len(y)):
        others = np.arange(len(y)) != row
        guess = mean = y[others].mean()
        rest = columns[others & has]
        if has[row] and np.linalg.matrix_rank(rest) == np.linalg.matrix_rank(columns[has]):
            guess = columns[row] @ np.linalg.lstsq(rest, y[others & has])[0]
        before, after = before + (y[row] - mean) ** 2, after + (y[row] - guess) ** 2
    return 1 - after / before


def test_columns_are_ranked_by_held_out_error_over_all_the_rows():
    draws = np.random.default_rng(0)
    x, noise, wild = draws.normal(size=(3, 100))
    y, rows = 1_000 + x + noise, np.arange(100)
    y[0], wild[0] = 1_004, 50_000
    numbers = {"rare": np.where(rows % 10 == 5, y, np.nan), "wild": wild, "x": x, "once": rows == 0}
    url = [f"http://shop/{max(row, 15)}" for row in rows]
    labels = {"url": url, "side": [None if row % 7 == 0 else "ab"[int(x[row] > 0)] for row in rows]}
    found = by_column({"y": y, **numbers, **labels}, "y")
    assert list(found)[:3] == ["x", "side", "rare"] and found["rare"]["pre"] == pytest.approx(1)
    for name, values in numbers.items():
        expected = refitted_share(y, np.column_stack([np.ones(100), values]), ~np.isnan(values))
        assert found[name]["held_out_pre"] == pytest.approx(expected, rel=1e-6, abs=1e-12)
    for name, values in labels.items():
        dummies = pd.get_dummies(values).to_numpy(float)
        expected = refitted_share(y, dummies, dummies.any(axis=1))
        assert found[name]["held_out_pre"] == pytest.approx(expected, rel=1e-9)


def test_held_out_error_of_many_rows_is_right_to_three_places(small_blocks):
    draws = np.random.default_rng(0)
    x = draws.uniform(size=20_000)
    y = x + draws.normal(size=20_000) / 3
    free = 1 - 1 / 20_000 - (x - x.mean()) ** 2 / (20_000 * x.var())
    press = (((y - np.polyval(np.polyfit(x, y, 1), x)) / free) ** 2).sum()
    expected = 1 - press / (20_000 * y.var() * (20_000 / 19_999) ** 2)
    found = by_column({"y": y, "x": x}, "y")["x"]["held_out_pre"]
    assert found == pytest.approx(expected, abs=1e-5)
