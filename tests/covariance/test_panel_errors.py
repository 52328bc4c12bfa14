"""Clusters beside absorbed effects, multi-way clusters and the bootstrap."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panel_support import random_panel, slopes, without_singletons

import plainfit
from plainfit import PlainfitError
from plainfit.covariance import bootstrap, cr2

PANEL = without_singletons(random_panel(0, rows=400), "worker", "firm", "year")


def differences(seed, treated, states=40, years=6):
    """No true effect; errors persist within a state."""
    rng = np.random.default_rng(seed)
    state, year = np.divmod(np.arange(states * years), years)
    y = rng.normal(size=(states, years)).cumsum(axis=1).ravel()
    return pl.DataFrame(
        {"y": y, "d": (state < treated) * (year >= 3) * 1, "state": state, "year": year}
    )


@pytest.mark.parametrize("kind", ["HC2", "HC3", "classical"])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
@pytest.mark.parametrize("factors", ["worker", "worker + year", "firm + year", "firm + region"])
def test_corrected_errors_equal_those_of_dummies(factors, options, kind):
    options = options | {"cluster": "region", "std_errors": kind}
    found = plainfit.fit(f"y ~ x + z | {factors}", PANEL, **options)
    written = " + ".join(f"C({name})" for name in factors.split(" + "))
    options["std_errors"] = {"CR2": "HC2", "CR3": "HC3"}[found._fit.errors.kind]
    expected = plainfit.fit(f"y ~ {written} + x + z", PANEL, **options)
    assert_allclose(slopes(found, found.coef), slopes(expected, found.coef), rtol=1e-7)


def test_one_treated_unit_gets_no_test():
    model = plainfit.fit("y ~ d | state + year", differences(0, 1), cluster="state")
    assert model.coefficients()["p_value"][0] is None and "single cluster" in model.notes[0]


@pytest.mark.parametrize("cluster", ["state", ["state", "year"]])
def test_few_treated_units_keep_the_size_of_the_test(cluster):
    tables = [differences(seed, 2) for seed in range(150)]
    models = [plainfit.fit("y ~ d | state + year", each, cluster=cluster) for each in tables]
    safe = [each.coefficients()["p_value"][0] for each in models]
    usual = [each.with_std_errors("HC1", "state").coefficients()["p_value"][0] for each in models]
    assert np.mean(np.array(safe) < 0.05) < 0.08 and np.mean(np.array(usual) < 0.05) > 0.2


def test_past_the_limit_few_treated_units_get_no_test(monkeypatch):
    monkeypatch.setattr(cr2, "MOST_DIRECTIONS", 5)
    few, many = (differences(1, treated) for treated in (3, 20))
    found = [plainfit.fit("y ~ d | state + year", each, cluster="state") for each in (few, many)]
    assert [each.coefficients()["p_value"][0] is None for each in found] == [True, False]
    with pytest.raises(PlainfitError, match="absorbed levels that span clusters"):
        found[0].with_std_errors("HC2", "state")


def multiway(table, columns, names):
    x, y = table.with_columns(one=1.0).select("one", *columns).to_numpy(), table["y"].to_numpy()
    scores = np.linalg.pinv(x) * (y - x @ np.linalg.lstsq(x, y)[0])
    shared = np.any(
        [table[name].to_numpy()[:, None] == table[name].to_numpy() for name in names], 0
    )
    fewest = min(table[name].n_unique() for name in names)
    return scores @ shared @ scores.T * fewest / (fewest - 1) * (len(y) - 1) / (len(y) - x.shape[1])


@pytest.mark.parametrize(
    "names", [*combinations(["worker", "firm", "id"], 2), ("worker", "firm", "id")]
)
def test_rows_are_alike_if_they_share_any_cluster(names):
    table = random_panel(1, rows=900, workers=90, firms=60).with_columns(id=pl.int_range(900) % 211)
    model = plainfit.fit("y ~ x + z", table, cluster=list(names), std_errors="HC1")
    assert_allclose(model.covariance(), multiway(table, ["x", "z"], names), rtol=1e-8)
    later = plainfit.fit("y ~ x + z", table).with_std_errors("HC1", names)
    assert_allclose(later.covariance(), model.covariance(), rtol=1e-12)


def test_many_dummies_beside_two_ways():
    table = random_panel(1, rows=3_000, workers=400, firms=30)
    table = table.with_columns(id=pl.int_range(3_000) % 499)
    written = table.to_dummies("firm").drop("firm_f00")
    model = plainfit.fit("y ~ firm + x", table, cluster=["worker", "id"], std_errors="HC1")
    levels = sorted(name for name in written.columns if name.startswith("firm"))
    expected = multiway(written, [*levels, "x"], ["worker", "id"])
    assert_allclose(model.covariance(), expected, rtol=1e-7, atol=1e-12)


def test_with_enough_clusters_the_default_is_fixests():
    rng = np.random.default_rng(2)
    firm, year = np.divmod(np.arange(3_000), 10)
    x = rng.normal(size=3_000) + rng.normal(size=300)[firm]
    y = x + rng.normal(size=3_000) + rng.normal(size=300)[firm] + rng.normal(size=10)[year]
    table = pl.DataFrame({"y": y, "x": x, "firm": firm, "year": year})
    model = plainfit.fit("y ~ x", table, cluster=["firm", "year"])
    assert_allclose(model.covariance(), multiway(table, ["x"], ["firm", "year"]), rtol=1e-9)
    assert model.notes == () and model.test("x = 0").df_residual == 9


def test_a_negative_variance_is_repaired_for_one_coefficient_too():
    # The errors cancel within every firm and every year.
    firm, year = np.divmod(np.arange(900), 30)
    table = pl.DataFrame({"y": 5 + (-1.0) ** (firm + year), "firm": firm, "year": year})
    table = table.with_columns(pl.col("y") + 0.01 * (pl.col("firm").sin() + pl.col("year").cos()))
    assert multiway(table, [], ["firm", "year"]) < 0
    fixest = plainfit.fit("y ~ 1", table, cluster=["firm", "year"], std_errors="HC1")
    assert fixest.coefficients()["p_value"][0] is None and "negative variance" in fixest.notes[0]
    safe = fixest.with_std_errors(cluster=["firm", "year"])
    assert safe.covariance() == pytest.approx(fixest.with_std_errors("HC0").covariance())
    assert "negative variance" in safe.notes[0]


@pytest.mark.parametrize(
    ("formula", "cluster"),
    [
        ("y ~ x + z", None),
        ("y ~ x + z", "worker"),
        ("y ~ x | worker + year", "worker"),
        ("y ~ x | firm", None),
        ("y ~ x | year | v ~ u + z", "worker"),
    ],
)
def test_the_bootstrap_equals_fitting_each_resample(formula, cluster, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 12)
    table = PANEL.with_row_index("row")
    model = plainfit.fit(formula, table, weights="w", std_errors="bootstrap", cluster=cluster)
    units = table[cluster or "row"].rank("dense").to_numpy() - 1
    random, count = np.random.default_rng(0), units.max() + 1
    lots = random.permutation(count)[units] if cluster else units
    found = []
    for times in random.multinomial(count, np.full(count, 1 / count), 12):
        again = plainfit.fit(formula, table.with_columns(pl.col("w") * times[lots]), weights="w")
        found.append(list(again.coef.values()))
    assert_allclose(model.covariance(), np.cov(found, rowvar=False), rtol=1e-7)


def test_the_bootstrap_of_many_rows_is_near_the_sandwich():
    table = random_panel(3, rows=30_000, workers=5_000).sort("y")
    for cluster in (None, "worker"):
        models = (
            plainfit.fit("y ~ x + z", table, std_errors=kind, cluster=cluster)
            for kind in ("bootstrap", "HC1")
        )
        assert_allclose(*(each.coefficients()["std_error"] for each in models), rtol=0.08)


def test_the_bootstrap_gives_no_error_for_what_many_resamples_lack():
    model = plainfit.fit(
        "y ~ d | state + year", differences(0, 2), std_errors="bootstrap", cluster="state"
    )
    assert model.coefficients()["std_error"][0] is None and "resamples lack" in model.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": ["firm", "year"], "std_errors": "bootstrap"}, "clusters of one column"),
        ({"cluster": ["firm", "year", "g", "region", "worker"]}, "the limit is 4"),
        ({"cluster": ["firm", "yaer"]}, "Did you mean 'year'"),
        ({"cluster": "firm", "lags": 2}, "lags has no use"),
        ({"cluster": "firm", "std_errors": "HAC"}, "cluster has no use"),
        ({"cluster": "firm,year"}, r"take a list, \['firm', 'year'\]"),
        ({"cluster": "~firm + year"}, r"take a list, \['firm', 'year'\]"),
        ({"cluster": "firm^year"}, "add a column that joins them"),
    ],
)
def test_bad_choices_are_refused(options, message):
    with pytest.raises(PlainfitError, match=message):
        plainfit.fit("y ~ x", PANEL, **options)
