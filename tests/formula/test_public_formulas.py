"""Formulas from public examples, against the fitted values of lm and statsmodels."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError

FOLDER = Path(__file__).parent / "public"
TABLE = pl.read_csv(FOLDER / "table.csv")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
GATHERED = [
    line.split("\t")[::2] for line in (FOLDER / "formulas.tsv").read_text().splitlines()[1:]
]
# What marks each formula that is refused, and what it is told to write.
REFUSED = {
    "cbind(": "one response at a time: y1 ~ x",
    "nsk(": "Write ns(x, 4)",
    "base = 2": "Name the level in quotes",
    "Sum) - 1": "write C() with no coding",
    # The peers cannot fit these either.
    "Error(": "y ~ x | block",
    "residuals(": "Add that column of rows()",
    "c(1:3": "Expected ')'",
    **dict.fromkeys(
        ("linkfun(", "panel.number(", "breakfactor(", " g(", "times_two("), "as a column"
    ),
}


@cache
def digest_or_refusal(formula):
    table = TABLE["y", "x1", "x2", "g1", "g2"] if re.search(r"~ ?\.", formula) else TABLE
    try:
        fitted = plainfit.fit(formula, table).rows()["fitted"].to_numpy()
    except PlainfitError as refusal:
        return str(refusal)
    return np.cos(np.outer([0, 1, 2.3], np.arange(len(fitted)))) @ fitted / len(fitted)


@pytest.mark.parametrize("peer", ANSWERS)
def test_each_gives_the_peers_fitted_values_or_says_what_to_write(peer):
    for formula, wanted in ANSWERS[peer].items():
        found = digest_or_refusal(formula)
        if advice := next((words for mark, words in REFUSED.items() if mark in formula), None):
            assert advice in found, formula
        else:
            assert found == approx(wanted, rel=1e-8, abs=1e-9), formula


def test_the_share_that_is_accepted():
    formulas = [formula for peer, formula in GATHERED if ANSWERS[peer][formula]]
    accepted = sum(not isinstance(digest_or_refusal(formula), str) for formula in formulas)
    assert len(formulas) >= 200
    assert accepted / len(formulas) >= 0.96


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("y ~ x1 | 0", "y ~ x1"),
        ("y ~ x1 | 0 | x2 ~ x3", "y ~ x1 | x2 ~ x3"),
        ("d$y ~ log(d$`floor area`) + factor(d$k1) | d$g1", "y ~ log(`floor area`) + C(k1) | g1"),
        ("y ~ x1:base::log(x2) + dplyr::lag(x3)", "y ~ x1:log(x2) + lag(x3)"),
        ("y ~ inverse(x1 + 1) + bcPower(x2, 0)", "y ~ I(1 / (x1 + 1)) + log(x2)"),
        ("y ~ bcPower(x1, lambda=-0.5)", "y ~ I((x1^-0.5 - 1) / -0.5)"),
    ],
)
def test_other_spellings_give_our_model_and_can_be_saved(theirs, ours, tmp_path):
    plainfit.fit(theirs, TABLE).save(tmp_path / "model.json")
    assert plainfit.load(tmp_path / "model.json").coef == plainfit.fit(ours, TABLE).coef


def test_a_box_cox_response_is_predicted_in_its_own_units():
    one, other = (
        plainfit.fit(f"{y} ~ x1", TABLE).predict({"x1": 3}) for y in ("bcPower(y, 0.5)", "sqrt(y)")
    )
    assert one.row(0)[:3] == approx(other.row(0)[:3])


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("a$y ~ b$x1", "second table"),
        ("d$y ~ d$x01", "No column named 'x01'"),
        ("y ~ cost$x1", "Write it as `cost$x1`"),
        ("y ~ bcPower(x1, x2)", "needs a number as its power"),
        ("y ~ x1 | 0 | g1", "at most three parts"),
        ("y ~ weight(kg)", "write `weight(kg)`"),
    ],
)
def test_refusals(formula, words):
    with pytest.raises(PlainfitError, match=re.escape(words)):
        plainfit.fit(formula, TABLE.with_columns(pl.col("x2").alias("cost$x1")))


@pytest.mark.parametrize("call", ["sunab(k1, k2)", "te(x1, x2)", "rank(log(x1))"])
def test_a_call_is_not_taken_for_a_columns_name(call):
    with pytest.raises(PlainfitError, match="no function named") as refusal:
        plainfit.fit(f"y ~ {call}", TABLE)
    assert "`" not in str(refusal.value)
