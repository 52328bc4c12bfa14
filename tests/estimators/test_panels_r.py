"""Absorbed effects, instruments, clusters and series, against fixest, sandwich and estimatr."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit

FOLDER = Path(__file__).parents[1] / "r"
ANSWERS = json.loads((FOLDER / "panel_answers.json").read_text(encoding="utf-8"))
CLOSE = 1e-7


def with_key(key):
    places = [at for at, answer in enumerate(ANSWERS) if key in answer]
    names = [f"{at}-{ANSWERS[at]['table']}" for at in places]
    return pytest.mark.parametrize("at", places, ids=names)


def path(at):
    return FOLDER / f"{ANSWERS[at]['table']}.csv"


@cache
def fitted(at):
    return plainfit.fit(ANSWERS[at]["formula"], path(at), **dict(ANSWERS[at]["arguments"]))


def is_jackknife(at):
    arguments = dict(ANSWERS[at]["arguments"])
    return arguments.get("std_errors") == "HC3" and "cluster" in arguments


def assert_close(found, expected, **more):
    found, expected = (np.array(each, dtype=float) for each in (found, expected))
    assert_allclose(found, expected, **{"rtol": CLOSE} | more)


@with_key("estimates")
def test_coefficients(at):
    answer, model = ANSWERS[at], fitted(at)
    table = model.coefficients()
    assert model.stats.n == answer["n"]
    assert_close(table["estimate"].to_numpy(), answer["estimates"])
    errors = table["std_error"].to_numpy()
    if is_jackknife(at):
        # R's figure is vcovJK's. Ours is vcovCL's HC3, which lacks its (G - 1) / G. With
        # instruments R fits the first stage again, and test_instruments.py has our definition.
        if "first_stage_f" not in answer:
            clusters = answer["df_tests"] + 1
            assert_close(errors * (1 - 1 / clusters) ** 0.5, answer["std_errors"])
    else:
        assert_close(errors, answer["std_errors"])
        assert_close(table["p_value"].to_numpy(), answer["p_values"], rtol=1e-5, atol=1e-300)


@with_key("sse")
def test_the_overall_fit(at):
    answer, stats = ANSWERS[at], fitted(at).stats
    for name in {"df_residual", "sse", "r2", "adj_r2", "within_r2"} & answer.keys():
        assert getattr(stats, name) == pytest.approx(answer[name], rel=CLOSE), name


@with_key("first_stage_f")
def test_the_first_stage(at):
    answer, found = ANSWERS[at], fitted(at).first_stage()
    if fitted(at)._fit.errors.corrected and found["df"][0] > 1:
        # R's is Wald's F, which Hotelling's test scales down. Ours is that of test().
        response, *before, last = answer["formula"].split("|")
        endogenous, instruments = last.split("~")
        terms = [f"{response.partition('~')[2]} + {instruments}", *before]
        first = plainfit.fit(f"{endogenous} ~ {'|'.join(terms)}", path(at), **answer["arguments"])
        test = first.test(*(f"{name} = 0" for name in instruments.split("+")))
        assert found.row(0)[1:] == pytest.approx((test.f, test.df, test.p_value), rel=CLOSE)
    else:
        assert_close(found["f"], np.ravel(answer["first_stage_f"]))


@with_key("fixed_effects")
def test_the_effects(at):
    """fixest puts the first level that it meets at zero, so compare what each row gets."""
    answer, found = ANSWERS[at], fitted(at).fixed_effects()
    known = fitted(at).predict(path(at))["prediction"].is_not_null()
    used = pl.read_csv(path(at), infer_schema_length=None).filter(known)
    totals = np.zeros((2, len(used)))
    for factor, expected in answer["fixed_effects"].items():
        own = dict(found.filter(factor=factor).select("level", "estimate").iter_rows())
        assert own.keys() == expected.keys()
        totals += [[each[str(level)] for level in used[factor]] for each in (own, expected)]
    assert_close(*totals, atol=1e-9)


@with_key("fitted")
def test_predictions(at):
    found = fitted(at).predict(path(at))["prediction"].to_numpy()
    found = np.log(found) if ANSWERS[at]["formula"].startswith("log(") else found
    assert_close(found[np.array(ANSWERS[at]["fitted_rows"]) - 1], ANSWERS[at]["fitted"])
