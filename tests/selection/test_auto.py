"""`auto` on tables whose truth is known."""

import json
from datetime import date, timedelta

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError
from plainfit.cli import main
from plainfit.data import base
from plainfit.selection import sample


def table(truth, rows=600, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    columns = {"a": rng.uniform(-2, 2, rows), "b": rng.normal(size=rows)}
    columns |= {"c": rng.uniform(1, 50, rows), "g": rng.choice(list("pqr"), rows)}
    columns["truth"] = truth(**columns) + np.zeros(rows)
    columns["y"] = columns["truth"] + noise * rng.normal(size=rows)
    return pl.DataFrame(columns)


def found(rows, **options):
    return plainfit.auto("y ~ . - truth", rows, **options)


def predicted(model, rows):
    return model.predict(rows)["prediction"].to_numpy()


def test_a_line_is_written_as_a_line():
    model = found(table(lambda a, b, **_: 3 * a - 2 * b))
    assert model.formula == "y ~ a + b"
    assert [model.coef["a"], model.coef["b"]] == approx([3, -2], abs=0.12)


@pytest.mark.parametrize(
    "truth",
    [
        lambda a, **_: 3 * np.sin(3 * a),
        lambda a, b, **_: 2 * a * b,
        lambda a, g, **_: np.where(g == "p", 3 * a, -a) + (g == "q"),
        lambda a, c, **_: 3 * np.log(c) + 2 * np.abs(a),
        lambda a, b, c, **_: a * b * (c - 25) / 10 + a * b,
    ],
    ids=["wave", "product", "slopes", "log and kink", "three ways"],
)
def test_it_finds_curves_and_products(truth):
    model, new = found(table(truth)), table(truth, seed=1)
    assert np.sqrt(np.mean((predicted(model, new) - new["truth"].to_numpy()) ** 2)) < 0.3
    refit = plainfit.fit(model.formula, table(truth))
    assert list(refit.coef) == list(model.coef) and not np.isnan(list(refit.coef.values())).any()
    assert np.std(predicted(refit, new) - predicted(model, new)) < 0.2
    assert refit.stats.sse <= model.stats.sse == approx(model.score(table(truth)).rmse ** 2 * 600)


def test_an_exact_law_is_found_exactly():
    model = found(table(lambda a, b, c, **_: 1 + 2 * a - 3 * b + c / 2, noise=0))
    assert dict(model.coef) == approx({"Intercept": 1, "a": 2, "b": -3, "c": 0.5})


def test_it_logs_a_response_whose_errors_grow_with_it():
    rows = table(lambda a, b, **_: 8 + a + b / 2, noise=0.3)
    assert found(rows).formula.startswith("y ~")
    model = found(rows.with_columns(pl.col("y").exp()))
    assert model.formula.startswith("log(y) ~") and "y is logged" in " ".join(model.notes)
    assert plainfit.auto("sqrt(y)", rows.drop("truth")).formula.startswith("sqrt(y) ~")


@pytest.mark.parametrize("scale", [1e-9, 1e9, 1e100])
def test_units_do_not_matter(scale):
    rows = table(lambda a, b, **_: np.sin(2 * a) * 3 + a * b)
    other = rows.with_columns(pl.col("a", "y") * scale)
    assert predicted(found(other), other) / scale == approx(predicted(found(rows), rows), abs=1e-6)


@pytest.fixture(scope="module")
def export():
    rng, rows = np.random.default_rng(5), 800
    area, days = rng.lognormal(5, 0.4, rows).round(), rng.integers(0, 1_500, rows)
    town = rng.choice([f"t{at}" for at in range(40)], rows, p=np.arange(40, 0, -1) / 820)
    sold = [date(2018, 1, 1) + timedelta(int(each)) for each in days]
    rating = rng.normal(60, 10, rows).round()
    effects = np.array([int(each[1:]) % 5 for each in town]) * 20 + days / 20 + rating
    weekend = np.array([each.weekday() > 4 for each in sold])
    price = (300 + area + effects + 60 * weekend + rng.normal(0, 15, rows)).round(2)
    area[7], rating[::25], rating[3::25] = 99_000, np.nan, -999
    columns = {"price": price, "area": area, "town": town, "sold": sold, "rating": rating}
    columns |= {"listing_id": rng.permutation(rows) + 10_000, "country": ["NZ"] * rows}
    columns |= {"remark": [f"house number {at}" for at in range(rows)], "blank": [None] * rows}
    columns |= {"thousands": price / 1_000, "band": np.where(price > 650, "dear", "cheap")}
    columns |= {"price_per_m2": (price / area).round(4)}
    columns |= {"price_eur": price * rng.uniform(0.9, 0.91, rows)}
    return pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col("blank").cast(pl.String))


@pytest.fixture(scope="module")
def of_export(export, tmp_path_factory):
    export.write_csv(path := tmp_path_factory.mktemp("auto") / "export.csv")
    return plainfit.auto("price", path)


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ("listing_id", "an identifier"),
        ("remark", "identifier"),
        ("country", "the same in every row"),
        ("blank", "no values"),
        ("thousands", "restat"),
        ("band", "restat"),
        ("price_per_m2", "its product with area is the response"),
        ("price_eur", "all but a copy"),
    ],
)
def test_it_says_which_columns_it_left_out(of_export, column, reason):
    (note,) = (each for each in of_export.notes if column in each)
    assert reason in note and column not in of_export.formula


def test_a_raw_export_is_fitted_whole(of_export):
    assert of_export.stats.n == 800 and 15 < of_export.score().rmse < 26
    assert "weekday(sold)" in of_export.formula and "clip(area" in of_export.formula


def test_gaps_unseen_levels_and_wild_values_in_new_rows_get_sane_predictions(of_export):
    usual = {"area": 150, "town": "t3", "sold": date(2020, 5, 5), "rating": 60}
    odd = [{"area": None}, {"area": 1e9}, {"town": "new"}, {"town": None}, {"sold": None}]
    for change in [*odd, {"rating": None}, {"rating": -999}]:
        assert 450 < of_export.predict(usual | change)["prediction"][0] < 1_100, change


def test_a_column_that_is_named_is_a_candidate(export):
    assert "thousands" in plainfit.auto("price ~ . + thousands", export).formula


def test_groups_that_really_differ_do_not_restate_the_response():
    rows = table(lambda g, a, **_: a + 30.0 * (g == "p") + 60 * (g == "q"))
    assert found(rows).formula == "y ~ g + a"


def test_it_is_saved_whole_without_the_names_that_it_left_out(of_export, export, tmp_path):
    of_export.save(tmp_path / "model.json")
    loaded = plainfit.load(tmp_path / "model.json")
    assert loaded.predict(export).equals(of_export.predict(export))
    assert (loaded.score(), loaded.formula) == (of_export.score(), of_export.formula)
    assert loaded.path().equals(of_export.path())
    assert "listing_id" not in (tmp_path / "model.json").read_text()


def test_a_sample_is_searched_and_every_row_is_fitted(monkeypatch, tmp_path):
    rows = table(lambda a, g, **_: a * a + (g == "p"), rows=3_000)
    monkeypatch.setattr(sample, "MOST_ROWS", 500)
    expected = found(rows)
    assert expected.stats.n == 3_000 and "a sample of 500 rows" in " ".join(expected.notes)
    rows.write_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr(base, "block_rows", lambda columns: 700)
    for data in (tmp_path / "rows.parquet", dd.from_pandas(rows.to_pandas(), npartitions=4)):
        assert dict(found(data).coef) == approx(dict(expected.coef))


def test_weights_count():
    rows = table(lambda a, **_: a, noise=0.1).with_columns(
        w=pl.when(pl.col("b") > 0).then(1e-6).otherwise(1)
    )
    rows = rows.with_columns(y=pl.col("y") + 50 * (pl.col("b") > 0) * pl.col("a"))
    assert plainfit.auto("y ~ a + c", rows, weights="w").coef["a"] == approx(1, abs=0.02)


def test_with_groups_it_leaves_out_what_only_tells_them_apart():
    rng, firm = np.random.default_rng(2), np.arange(600) // 20
    columns = {f"z{at}": rng.normal(size=30)[firm] for at in range(4)} | {"firm": firm}
    x = rng.normal(size=600)
    rows = pl.DataFrame(columns | {"x": x, "y": 4 * x + 2 * rng.normal(size=30)[firm]})
    rows = rows.with_columns(pl.col("y") + rng.normal(size=600))
    model = plainfit.auto("y", rows, by="firm")
    assert len(model.coef) < len(plainfit.auto("y ~ . - firm", rows).coef) / 2
    assert model.score().rmse > 1.8 and model.path()["chosen"].sum() == 1


def test_its_error_and_ranges_are_honest_and_noise_claims_nothing():
    def wide(seed, rows, signal):
        X = np.random.default_rng(seed).normal(size=(16, rows))
        columns = {f"x{at}": each for at, each in enumerate(X[1:])}
        return pl.DataFrame(columns | {"y": X[0] + signal * (X[1] + X[2] ** 2)})

    ratios, covered, new = [], [], wide(99, 4_000, 1)
    for seed in range(5):
        model = plainfit.auto("y", wide(seed, 200, 1))
        ratios.append(model.score().rmse / model.score(new).rmse)
        ranges = model.predict(new, level=0.9)
        covered.append(((ranges["low"] < new["y"]) & (new["y"] < ranges["high"])).mean())
        words = " ".join(str(plainfit.auto("y", wide(seed, 100, 0))).split())
        assert "does no better than the mean" in words
    assert 0.9 < np.median(ratios) < 1.1 and 0.85 < np.median(covered) < 0.95


def test_more_columns_than_rows():
    X = np.random.default_rng(1).normal(size=(300, 60))
    rows = pl.DataFrame({f"x{at}": each for at, each in enumerate(X)})
    model = plainfit.auto("y", rows.with_columns(y=5 * pl.col("x7") + pl.Series(X[:, 0][:60])))
    assert model.coef["x7"] == approx(5, abs=0.5) and len(model.coef) <= 5


@pytest.mark.parametrize(
    ("response", "rows", "message"),
    [
        ("why", 50, "No column named 'why'"),
        ("g", 50, "must be a number"),
        ("y ~ a | g", 50, "no bar"),
        ("scale(y) ~ a", 50, "learns from the rows"),
        ("y", 9, "at least 10 rows"),
    ],
)
def test_refusals(response, rows, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.auto(response, table(lambda a, **_: a, rows))


def test_the_command(tmp_path, capsys):
    rows = table(lambda a, **_: 2 * a, rows=100).drop("truth")
    rows.write_csv(tmp_path / "rows.csv")
    with pytest.raises(SystemExit, match="0"):
        main(["auto", str(tmp_path / "rows.csv"), "y", "--json"])
    record, model = json.loads(capsys.readouterr().out), plainfit.auto("y", rows)
    assert (record["formula"], record["score"]["rmse"]) == (
        model.formula,
        approx(model.score().rmse),
    )


def test_the_raw_house_files(reference_data):
    model = plainfit.auto("SalePrice", reference_data / "houses" / "AmesHousing.txt")
    assert model.stats.n == 2_930 and model.stats.r2 > 0.92
    assert "Left out Order and PID: an identifier." in model.notes
    assert len(plainfit.fit(model.formula, reference_data / "houses" / "AmesHousing.txt").coef) > 50


def test_weights_may_be_an_expression():
    rows = table(lambda a, **_: a, rows=100)
    model = plainfit.auto("y ~ a + b", rows, weights="1 / c")
    expected = plainfit.auto("y ~ a + b", rows.with_columns(w=1 / pl.col("c")), weights="w")
    assert dict(model.coef) == approx(dict(expected.coef))


def test_the_fewest_rows_can_still_be_held_out():
    rows = table(lambda a, **_: 5 * a, rows=10)
    model = plainfit.auto("y ~ a", rows)
    assert model.score().n == 10 and model.predict(rows)["low"].null_count() == 0


@pytest.mark.parametrize(
    ("name", "given", "left"),
    [
        ("~ cost", "~ cost", "`~ cost`"),
        ("log(y)", "log(y)", "`log(y)`"),
        ("net cost", "`net cost`", "`net cost`"),
        ("y", "y + 1", "I(y + 1)"),
    ],
)
def test_the_response_is_a_column_of_any_name_or_an_expression(name, given, left):
    rows = table(lambda a, **_: 3 * a, rows=60).select("a", "b", pl.col("y").alias(name))
    assert plainfit.auto(given, rows).formula == f"{left} ~ a"


def with_gaps(rows, *names):
    is_kept = pl.int_range(pl.len()) % 10 > 0
    return rows.with_columns(pl.when(is_kept).then(pl.col(name)).alias(name) for name in names)


def test_columns_that_lack_the_same_rows_can_all_join():
    rows = table(lambda g, b, **_: 4 * (g == "p") + 4 * (b > 0), rows=300, noise=0.3)
    rows = rows.select(
        "y", "g", h=pl.when(pl.col("b") > 0).then(pl.lit("u")).otherwise(pl.lit("v"))
    )
    model = plainfit.auto("y", rows := with_gaps(rows, "g", "h"))
    assert model.stats.r2 > 0.8
    assert not np.isnan(list(plainfit.fit(model.formula, rows).coef.values())).any()


def test_a_date_with_gaps_gives_all_its_parts():
    rng = np.random.default_rng(0)
    days = pl.Series(rng.integers(18_000, 19_500, 400)).cast(pl.Date)
    y = 4 * (days.dt.weekday() // 6 + days.dt.month() % 2).to_numpy() + rng.normal(size=400)
    formula = plainfit.auto("y", with_gaps(pl.DataFrame({"y": y, "d": days}), "d")).formula
    assert "weekday(" in formula and "month(" in formula


def test_gaps_are_not_taken_for_a_level_named_missing():
    rows = with_gaps(table(lambda g, **_: 4 * (g == "p"), rows=200, noise=0.1), "g")
    rows = rows.with_columns(pl.col("g").replace("p", "missing"))
    rows = rows.with_columns(y=pl.when(pl.col("g").is_null()).then(-4.0).otherwise("y"))
    assert predicted(plainfit.auto("y ~ g", rows), {"g": ["missing", None]}) == approx([4, -4], 0.1)


def test_a_gap_is_filled_with_a_short_number():
    rows = with_gaps(table(lambda c, **_: c, rows=100), "c")
    assert f"fill(c, {rows['c'].quantile(0.5, 'higher'):.4g})" in found(rows).formula


def test_a_wild_value_outside_the_sample_does_not_flatten_a_column_of_two_values(monkeypatch):
    rows = table(lambda b, **_: 5 * (b > 0), rows=2_000).select("y", z=1.0 * (pl.col("b") > 0))
    rows[1_234, "z"] = 99_999
    monkeypatch.setattr(sample, "MOST_ROWS", 100)
    assert predicted(plainfit.auto("y", rows), {"z": [0, 1]}) == approx([0, 5], abs=0.2)


def left_out(y, **columns):
    """Of 200 rows, with a column of noise beside these."""
    noise = np.random.default_rng(9).normal(size=200)
    notes = plainfit.auto("y", {"y": y, "noise": noise} | columns).notes
    return {name for name in columns if any(f"Left out {name}:" in note for note in notes)}


def test_counters_and_plain_leaks_are_left_out():
    x = np.sort(np.random.default_rng(0).uniform(1, 50, 200))
    assert left_out(np.sin(x), n=np.arange(1, 201)) == {"n"}
    assert left_out(x.round(), exact=np.log(x)) == {"exact"}
    assert left_out(x, copy=np.where(np.arange(200) == 50, 0, x)) == {"copy"}


def test_real_predictors_are_not_taken_for_the_response():
    x, error, other = np.random.default_rng(0).uniform(1, 50, (3, 200))
    assert not left_out(x.cumsum(), year=np.arange(1800, 2000))
    assert not left_out(x + error / 120, x=x, small=other / 2_000)
    assert not left_out(x + error / 30, y_last_year=x)
    assert not left_out(x, endless=np.where(other > 45, np.inf, other))
    rows = {"pop2020": x + error / 30, "pop2010": x, "other": other}
    assert "pop2010" in plainfit.auto("pop2020", rows).formula


def test_it_warns_of_copied_rows_but_not_of_rows_that_match_by_chance():
    rows = table(lambda a, **_: a, rows=50)
    assert "75% of the rows repeat" in " ".join(found(pl.concat([rows] * 4)).notes)
    coarse = rows.select("g", pl.col("y").round())
    assert "repeat" not in " ".join(plainfit.auto("y", coarse).notes)
