"""What every registered estimator and covariance must do.

The cases come from the registries. One that no argument's value chooses needs an example here.
"""

import gc
import io
import re
import weakref
from dataclasses import asdict
from functools import cache

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plainfit
from plainfit import PlainfitError
from plainfit.checks import is_checkable
from plainfit.covariance import _COVARIANCES, covariance_named
from plainfit.data import base
from plainfit.estimators import _ESTIMATORS, estimator_named
from plainfit.estimators.chosen import naive
from plainfit.fitting.estimator import Ability
from plainfit.present.plots import KINDS

EXAMPLES = {
    # No level's rows times this share is a whole number, so the best fit is unique.
    "quantile": [{"quantile": 0.371}],
    "clustered": [{"cluster": "firm"}, {"cluster": "firm", "std_errors": "HC1"}],
    # Not with HC1, which follows fixest in a repair that depends on the units.
    "multiway": [{"cluster": ("firm", "site")}],
    # These are chosen by what follows the formula's terms.
    "absorbed": [{"bars": " | firm + shift"}],
    "instrumented": [{"bars": " | v ~ u + I(u^2)"}, {"bars": " | firm + shift | v ~ u"}],
    # These come from another function of plainfit, which `function` names.
    "select": [
        {"function": "select", "criterion": "aic"},
        {"function": "select", "method": "forward", "criterion": "cv"},
    ],
    "lasso": [{"function": "lasso"}],
    "ridge": [{"function": "ridge"}],
    "elastic_net": [{"function": "lasso", "l1_ratio": 0.5, "strength": 0.01}],
    "auto": [{"function": "auto"}],
    # It comes with an estimator.
    "native": [],
}
# What else a value of `std_errors` needs.
NEEDS = {"HAC": {"time": "day", "unit": "firm"}, "DK": {"time": "day"}}
# As in rlm, a weight is a precision: it scales a row's residual before the bend, as no repeat can.
SCALES_BY_WEIGHT = [{"loss": "huber"}]
FORMULA, ROWS = "y ~ x * kind + z + town", 700
# As a share of a standard error. Estimators that iterate stop near this.
CLOSE = 1e-6
DAY = pl.int_range(pl.len()).over("firm").alias("day")


def examples(name):
    assert name in EXAMPLES, f"Add arguments of plainfit.fit that choose {name!r} to EXAMPLES."
    return EXAMPLES[name]


def label(arguments):
    return ",".join(f"{name}={value}" for name, value in arguments.items())


ESTIMATORS = {
    estimator_named(name): [{argument: name}] if argument else examples(name)
    for name, (_, argument) in _ESTIMATORS.items()
}
COVARIANCES = [
    [{"std_errors": kind, **NEEDS.get(kind, {})} for kind in kinds] or examples(name)
    for name, (_, kinds) in _COVARIANCES.items()
    if name != "classical"  # the default
]
PLAIN = [arguments for each in ESTIMATORS.values() for arguments in each]
# A chosen model has no standard errors, and its folds go by the rows' places.
CHOSEN = [arguments for arguments in PLAIN if "function" in arguments]
CASES = PLAIN + [
    arguments | errors
    for estimator, (arguments, *_) in ESTIMATORS.items()
    if Ability.SANDWICH in estimator.abilities
    for kinds in COVARIANCES
    for errors in kinds
]
# Drawing is slow, so it takes each estimator and each covariance once.
DRAWN = PLAIN + [kinds[0] for kinds in COVARIANCES if kinds]

every_case = pytest.mark.parametrize("case", CASES, ids=label)
every_given_case = pytest.mark.parametrize("case", [c for c in CASES if c not in CHOSEN], ids=label)
every_chosen_case = pytest.mark.parametrize("case", CHOSEN, ids=label)
every_estimator = pytest.mark.parametrize("case", PLAIN, ids=label)


def made_table():
    rng = np.random.default_rng(11)
    x, z = rng.normal(2_000, 8, ROWS), rng.normal(-5e5, 30, ROWS)
    kind, town, firm = (rng.integers(0, levels, ROWS) for levels in (3, 27, 40))
    noise = rng.standard_t(4, ROWS) * (1 + kind) + rng.normal(size=40)[firm]
    y = 1e4 + (0.5 + 0.2 * kind) * (x - 2_000) - 0.1 * (z + 5e5) + rng.normal(size=27)[town] + noise
    z[rng.random(ROWS) < 0.03], y[rng.random(ROWS) < 0.02] = np.nan, np.nan
    columns = {"y": y, "x": x, "z": z, "firm": firm, "times": rng.integers(1, 4, ROWS)}
    columns["kind"] = [None if at % 97 == 5 else "abc"[each] for at, each in enumerate(kind)]
    columns["town"] = [f"t{each:02}" for each in town]
    columns |= {"shift": rng.integers(0, 4, ROWS), "site": rng.integers(0, 45, ROWS)}
    columns["u"] = rng.normal(90, 2, ROWS)
    columns["v"] = columns["u"] + noise / 4 + rng.normal(size=ROWS)
    return pl.DataFrame(columns, nan_to_null=True).with_columns(DAY)


TABLE = made_table()
NEW = TABLE.drop_nulls().head(20)


def fit(formula, data, bars="", function="fit", **arguments):
    return getattr(plainfit, function)(formula + bars, data, **arguments)


@cache
def _fitted(formula, arguments):
    return fit(formula, TABLE, **dict(arguments))


def fitted(case, formula=FORMULA):
    return _fitted(formula, tuple(case.items()))


def estimates(model):
    return np.array(list(model.coef.values()))


def assert_same_estimates(found, expected):
    assert list(found.coef) == list(expected.coef)
    if expected._fit.estimator.is_chosen:
        assert found.coef == pytest.approx(expected.coef, rel=CLOSE)
        return
    errors = expected.coefficients()["std_error"].to_numpy()
    assert np.abs((estimates(found) - estimates(expected)) / errors).max() < CLOSE


def assert_same_fit(found, expected):
    assert_same_estimates(found, expected)
    if expected._fit.estimator.is_chosen:
        assert asdict(found.score()) == pytest.approx(asdict(expected.score()), rel=CLOSE)
        assert_allclose(found.path()["held_out_rmse"], expected.path()["held_out_rmse"], rtol=CLOSE)
        return
    errors = np.sqrt(expected.covariance().diagonal())
    apart = (found.covariance() - expected.covariance()) / np.outer(errors, errors)
    assert np.abs(apart).max() < CLOSE
    widths = (
        each.coefficients().select(pl.col("high") - pl.col("low")) for each in (found, expected)
    )
    assert_allclose(*widths, rtol=CLOSE)
    stats = [asdict(each.stats) | {"digits": 0} for each in (found, expected)]
    assert stats[0] == pytest.approx(stats[1], rel=CLOSE, nan_ok=True)


def test_every_registered_class_is_among_the_cases():
    fits = [fitted(case)._fit for case in CASES]
    assert {type(fit.estimator) for fit in fits} == set(ESTIMATORS)
    assert {type(fit.errors.covariance) for fit in fits} == set(map(covariance_named, _COVARIANCES))


@every_case
def test_the_size_of_the_blocks_does_not_matter(case, monkeypatch):
    expected = fitted(case)
    monkeypatch.setattr(base, "block_rows", lambda columns: 130)
    found = fit(FORMULA, TABLE, **case)
    assert len(list(found._fit.data.table.blocks())) > 4
    assert_same_fit(found, expected)


@every_given_case
def test_the_order_of_the_rows_does_not_matter(case):
    shuffled = TABLE.sample(fraction=1, shuffle=True, seed=1)
    if case.get("std_errors") == "bootstrap":  # It draws rows by their places.
        assert_same_estimates(fit(FORMULA, shuffled, **case), fitted(case))
        return
    assert_same_fit(fit(FORMULA, shuffled, **case), fitted(case))


@every_case
def test_dask_agrees_with_one_machine(case):
    frame = dd.from_pandas(TABLE.to_pandas(), npartitions=3)
    assert_same_fit(fit(FORMULA, frame, **case), fitted(case))


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@every_given_case
def test_units_do_not_matter(case, scale):
    def converted(table):
        return table.with_columns(x=(pl.col("x") - 7e3) / scale, y=(pl.col("y") + 3e4) * scale)

    found, expected = fit(FORMULA, converted(TABLE), **case), fitted(case)
    # The other coefficients are heights at x = 0, which has moved.
    tests = [
        each.coefficients().filter(pl.col("term").str.contains("^(x|z|town)"))["t", "p_value"]
        for each in (found, expected)
    ]
    assert_allclose(*tests, atol=10 * CLOSE)
    assert found.coef["x"] == pytest.approx(expected.coef["x"] * scale**2, rel=CLOSE, abs=0)
    mine = found.predict(converted(NEW), interval="confidence")["prediction", "low", "high"]
    theirs = expected.predict(NEW, interval="confidence")["prediction", "low", "high"]
    assert_allclose(mine.to_numpy() / scale - 3e4, theirs, rtol=0, atol=10 * CLOSE)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@every_chosen_case
def test_units_do_not_matter_to_a_choice(case, scale):
    converted = TABLE.with_columns(z=pl.col("z") / scale)
    # Of the elastic net's two penalties, only one has the response's units.
    scale = 1 if "l1_ratio" in case else scale
    converted = converted.with_columns(pl.col("y") * scale)
    found = fit(FORMULA, converted, **case).score(converted).rmse / scale
    assert found == pytest.approx(fitted(case).score(TABLE).rmse, rel=1e-3)


@every_chosen_case
def test_a_chosen_model_gives_no_tests(case):
    model = fitted(case)
    assert (
        model.coefficients().drop("term", "estimate").null_count().row(0) == (len(model.coef),) * 5
    )
    assert np.isnan([model.stats.f, model.stats.p_value]).all() and "Held-out RMSE" in str(model)
    assert model.path().columns[-3:] == ["held_out_rmse", "std_error", "chosen"]
    assert model.path()["chosen"].sum() == 1
    with pytest.raises(PlainfitError, match=model._fit.estimator.untested):
        model.predict(NEW, interval="confidence")


@every_given_case
def test_whole_weights_give_the_coefficients_of_repeated_rows(case):
    if case in SCALES_BY_WEIGHT:
        root = pl.col("times").sqrt()
        rows = TABLE.with_columns(pl.col("x", "y", "z") * root, root=root)
        found = plainfit.fit("y ~ 0 + root + x + z", rows, **case)
        weighted = plainfit.fit("y ~ x + z", TABLE, weights="times", **case)
        assert_allclose(estimates(found), estimates(weighted), rtol=CLOSE)
        return
    repeated = TABLE[np.repeat(np.arange(ROWS), TABLE["times"])].with_columns(DAY)
    weighted = fit(FORMULA, TABLE, weights="times", **case)
    assert_same_estimates(fit(FORMULA, repeated, **case), weighted)


@every_case
def test_a_saved_model_gives_the_same_bits(case, tmp_path):
    model = fitted(case)
    model.save(tmp_path / "model.json")
    loaded = plainfit.load(tmp_path / "model.json")
    assert loaded.coefficients().equals(model.coefficients())
    assert_array_equal(loaded.covariance(), model.covariance())
    if case in CHOSEN:
        assert loaded.score() == model.score() and loaded.path().equals(model.path())
        assert str(loaded.explain()) == str(model.explain())
    for interval in ["calibrated"] if case in CHOSEN else ["calibrated", "confidence"]:
        assert loaded.predict(NEW, interval=interval).equals(model.predict(NEW, interval=interval))
    assert (repr(loaded.stats), loaded.notes) == (repr(model.stats), model.notes)
    assert str(loaded) == str(model)
    assert loaded._fit.estimator.arguments == model._fit.estimator.arguments
    assert loaded._fit.errors.covariance == model._fit.errors.covariance


@every_case
def test_it_prints_predicts_and_explains(case):
    model = fitted(case)
    for text in (str(model), model._repr_html_(), str(model.explain()), plainfit.table(model)):
        assert "town" in text and not re.search(r"\b(nan|None)\b", text)
    found = model.predict(NEW)
    assert (found["low"] < found["prediction"]).all() and (
        found["prediction"] < found["high"]
    ).all()
    assert found["prediction", "low", "high"].null_count().row(0) == (0, 0, 0)
    assert model.score(TABLE).rmse == pytest.approx(model.stats.rmse)


@every_estimator
def test_its_error_in_folds_is_a_little_over_its_own(case):
    model = fitted(case)
    assert 1 < model.score(folds=5).rmse / model.stats.rmse < 1.3


@pytest.mark.parametrize("case", DRAWN, ids=label)
def test_it_plots_and_reports(case, tmp_path):
    model = fitted(case)
    model.plot().savefig(io.BytesIO(), format="svg")
    model.report(tmp_path / "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


@every_estimator
def test_each_plot_that_needs_no_ability_is_drawn(case):
    for kind in KINDS.keys() - {kind for kinds in PLOTS.values() for kind in kinds}:
        if kind == ("event" if case in CHOSEN else "path"):
            continue
        formula = "y ~ i(site, ref=0)" if kind == "event" else "y ~ x"
        options = {"case": NEW[:1]} if kind == "breakdown" else {}
        assert fitted(case, formula).plot(kind, **options).axes[0].has_data(), kind


PLOTS = {
    Ability.SUMS_OF_SQUARES: ("added_variable",),
    Ability.BY_HAND: ("projection", "descent"),
    Ability.LEVERAGE: ("influence",),
}
# Each takes a model, the arguments that chose it, and a folder that does not exist yet.
FEATURES = {
    Ability.SUMS_OF_SQUARES: [
        lambda model, *_: model.anova(),
        lambda model, *_: model.anova(3),
        lambda model, *_: model.predict(NEW, interval="prediction"),
        lambda model, case, _: plainfit.compare(
            fitted({} if case in CHOSEN else case, "y ~ 1"), model
        ),
    ],
    Ability.LEVERAGE: [
        lambda model, *_: model.rows(),
        lambda model, *_: model.rows(full=True),
        lambda model, _, folder: model.write_rows(folder),
    ],
    Ability.CHECKS: [lambda model, *_: model.check()],
    Ability.MEAN: [
        lambda model, *_: model.predict(NEW, mean=True),
        lambda model, _, folder: model.write_predictions(NEW, folder, mean=True),
    ],
    Ability.SANDWICH: [
        lambda model, *_: model.with_std_errors("HC1"),
        lambda model, *_: model.with_std_errors(cluster="firm"),
    ],
    Ability.BY_HAND: [lambda model, *_: model.steps()],
    Ability.WALD_TESTS: [lambda model, *_: model.test("x = 0")],
}
# For a chosen model, score() and cluster mean something else, and there is no std_errors.
OF_GIVEN = {
    Ability.LEVERAGE: [lambda model, *_: model.score()],
    Ability.SANDWICH: [
        lambda _, case, __: fit("y ~ x", TABLE, std_errors="HC1", **case),
        lambda _, case, __: fit("y ~ x", TABLE, cluster="firm", **case),
    ],
}


@pytest.mark.parametrize("ability", Ability, ids=lambda ability: ability.name)
@every_estimator
def test_a_feature_works_or_gives_the_one_refusal(case, ability, tmp_path):
    model = fitted(case, "y ~ x")
    plots = [lambda model, *_, kind=kind: model.plot(kind) for kind in PLOTS.get(ability, ())]
    refusal = re.escape(model._fit.estimator.refusal(ability, "").partition("\n")[0])
    works = is_checkable(model._fit) if ability == Ability.CHECKS else model._fit.supports(ability)
    for feature in (
        FEATURES[ability] + ([] if case in CHOSEN else OF_GIVEN.get(ability, [])) + plots
    ):
        if works or (feature in plots and naive(model._fit).supports(ability)):
            feature(model, case, tmp_path / "out")
        else:
            with pytest.raises(PlainfitError, match=refusal):
                feature(model, case, tmp_path / "out")
            assert not any(tmp_path.iterdir())


@every_case
def test_a_wald_test_of_one_coefficient_is_its_t_test(case):
    model = fitted(case)
    if model._fit.supports(Ability.WALD_TESTS):
        for row in model.coefficients().head(3).to_dicts():
            test = model.test(f"`{row['term']}` = 0")
            assert (test.f, test.p_value) == pytest.approx((row["t"] ** 2, row["p_value"]))


@pytest.mark.parametrize("case", DRAWN, ids=label)
def test_a_used_model_is_freed_without_the_cycle_collector(case):
    gc.disable()
    try:
        model = fit(FORMULA, TABLE, **case)
        figure = model.plot()
        str(model), model.predict(NEW), model.explain()
        held = [weakref.ref(each) for each in (model._fit, model._fit.sums, model._fit.data.table)]
        del model
        assert [each() for each in held] == [None] * 3 and figure.axes
    finally:
        gc.enable()
