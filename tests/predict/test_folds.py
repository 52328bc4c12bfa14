"""The error in folds, against fits to each training set."""

import json

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError
from plainfit.cli import main
from plainfit.data import base


def made_table(rows=240):
    rng = np.random.default_rng(3)
    x, z, firm = rng.normal(2_000, 5, rows), rng.uniform(1, 9, rows), rng.integers(0, 24, rows)
    y = 50 + (x - 2_000) + z + 3 * rng.normal(size=24)[firm] + rng.normal(size=rows)
    z[::37] = np.nan
    columns = {"y": y, "x": x, "z": z, "firm": firm, "w": rng.uniform(1, 3, rows)}
    columns |= {"fold": rng.integers(1, 6, rows), "g": rng.choice(list("abc"), rows)}
    return pl.DataFrame(columns | {"v": x + rng.normal(size=rows)}, nan_to_null=True)


TABLE = made_table()


def by_refitting(formula, table, column, **options):
    misses = []
    for fold in table[column].unique():
        held = table.filter(pl.col(column) == fold)
        model = plainfit.fit(formula, table.filter(pl.col(column) != fold), **options)
        misses += (model.predict(held)["prediction"] - held["y"]).drop_nulls().to_list()
    return np.array(misses)


def test_it_is_the_error_of_least_squares_on_the_other_folds():
    rows = TABLE.drop_nulls()
    X, y = np.c_[np.ones(len(rows)), rows["x"] - 2_000, rows["z"]], rows["y"].to_numpy()
    misses = np.concatenate(
        [
            X[held] @ np.linalg.lstsq(X[~held], y[~held])[0] - y[held]
            for held in (rows["fold"].to_numpy() == fold for fold in range(1, 6))
        ]
    )
    score = plainfit.fit("y ~ x + z", TABLE).score(folds="fold")
    assert (score.n, score.unscored) == (len(rows), 0)
    expected = np.mean(misses**2) ** 0.5, misses.mean(), np.median(abs(misses))
    assert (score.rmse, score.bias, score.median_error) == approx(expected, rel=1e-10)
    assert 0.9 < score.coverage < 1


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(y) ~ x * g + z", {"weights": "w"}),
        ("y ~ poly(x, 5, raw=True) + offset(z)", {}),
        ("y ~ I(x > mean(x)) + poly(z, 2)", {}),
        ("y ~ . - fold - v", {}),
        ("y ~ x + z | firm", {}),
        ("y ~ z | x ~ v", {}),
        ("y ~ x + z", {"loss": "huber"}),
        ("y ~ x + z", {"quantile": 0.371}),
    ],
)
def test_each_kind_of_model_is_fitted_afresh(formula, options):
    misses = by_refitting(formula, TABLE, "fold", **options)
    score = plainfit.fit(formula, TABLE, **options).score(folds="fold")
    assert (score.n, score.rmse) == (len(misses), approx(np.mean(misses**2) ** 0.5, rel=1e-8))


def test_a_wild_value_costs_the_other_folds_no_digits():
    wild = TABLE.with_columns(TABLE["x"].clone().scatter(1, 1e13))
    misses = by_refitting("y ~ x + z", wild, "fold")
    score = plainfit.fit("y ~ x + z", wild).score(folds="fold")
    assert (score.median_error, score.mae) == approx((np.median(abs(misses)), abs(misses).mean()))


def test_as_many_folds_as_rows_leave_out_one_at_a_time():
    model = plainfit.fit("y ~ x + g", TABLE.head(40))
    assert vars(model.score(folds=40)) == approx(vars(model.score()))


@pytest.mark.parametrize("options", [{"folds": 7}, {"by": "firm"}, {"folds": "fold"}])
@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ scale(x) + z"])
def test_folds_do_not_depend_on_blocks_files_or_dask(formula, options, monkeypatch, tmp_path):
    expected = vars(plainfit.fit(formula, TABLE).score(**options))
    TABLE.write_csv(tmp_path / "rows.csv")
    monkeypatch.setattr(base, "block_rows", lambda columns: 53)
    for data in (TABLE, tmp_path / "rows.csv", dd.from_pandas(TABLE.to_pandas(), npartitions=3)):
        assert vars(plainfit.fit(formula, data).score(**options)) == approx(expected)


def test_groups_are_kept_whole_and_clusters_are_the_default():
    model = plainfit.fit("y ~ x + z", TABLE)
    misses = by_refitting("y ~ x + z", TABLE, "firm")
    assert model.score(folds=24, by="firm").mae == approx(abs(misses).mean())
    clustered = model.with_std_errors(cluster="firm")
    assert clustered.score(folds=5) == model.score(folds=5, by="firm") != model.score(folds=5)
    # A firm that is held out whole would have no effect to predict with.
    assert plainfit.fit("y ~ x | firm", TABLE, cluster="firm").score(folds=5).n > 200


def test_a_level_that_the_other_folds_lack_is_unscored():
    lone = TABLE.with_columns(TABLE["g"].clone().scatter(3, "A"))
    score = plainfit.fit("y ~ x + g", lone).score(folds=10)
    assert (score.n, score.unscored) == (239, 1)


def test_a_file_with_totals_and_empty_rows(tmp_path):
    rows = TABLE.select("g", "x", "y", "fold").head(60)
    lines = rows.write_csv().splitlines()
    total = f"Total,{rows['x'].sum()},{rows['y'].sum()},{rows['fold'].sum()}"
    (tmp_path / "rows.csv").write_text("\n".join([*lines[:20], ",,,", *lines[20:], total]))
    for formula in ("y ~ x + g", "y ~ poly(x, 6, raw=True)", "y ~ scale(x)"):
        found = plainfit.fit(formula, tmp_path / "rows.csv").score(folds="fold")
        assert vars(found) == approx(vars(plainfit.fit(formula, rows).score(folds="fold")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "whole number from 2"),
        ({"folds": 2.5}, "whole number from 2"),
        ({"folds": "fold", "by": "firm"}, "by has no part"),
        ({"folds": "z"}, "z is missing in some of the rows"),
        ({"by": "firms"}, "Did you mean 'firm'"),
        ({"by": "g"}, "No row can be predicted"),
        ({"folds": 5, "data": TABLE}, "Leave out data"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit("y ~ x + g", TABLE).score(**options)


def test_compare_and_table_show_it():
    small, large = (plainfit.fit(formula, TABLE) for formula in ("y ~ x", "y ~ x + g"))
    errors = [each.score(folds=5).rmse for each in (small, large)]
    assert plainfit.compare(small, large, folds=5)["held_out_rmse"].to_list() == approx(errors)
    (line,) = (s for s in plainfit.table(small, large, folds=5).splitlines() if "out RMSE" in s)
    assert list(map(float, line.split()[2:])) == approx(errors, rel=1e-3)


def run(*arguments):
    with pytest.raises(SystemExit, match="0"):
        main(["score", *arguments])


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("rows.csv")
    model = plainfit.fit("y ~ x + z", "rows.csv")
    model.save("model.json")
    for arguments, expected in [
        (["rows.csv", "y ~ x + z"], model.score(folds=10)),
        (
            ["rows.csv", "y ~ x + z", "--by", "firm", "--folds", "4"],
            model.score(folds=4, by="firm"),
        ),
        (["model.json", "rows.csv", "--folds", "fold"], model.score(folds="fold")),
        (["model.json", "rows.csv", "--where", "x > 2000"], model.score(TABLE, "x > 2000")),
    ]:
        run(*arguments, "--json")
        assert json.loads(capsys.readouterr().out) == approx(vars(expected))
    run("rows.csv", "y ~ x + z", "--by", "firm")
    assert "each firm kept whole" in " ".join(capsys.readouterr().out.split())
