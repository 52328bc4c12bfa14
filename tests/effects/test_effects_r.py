"""Means against emmeans, and average slopes and contrasts against marginaleffects."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit

FOLDER = Path(__file__).parents[1] / "r"
ANSWERS = json.loads((FOLDER / "effect_answers.json").read_text())
FIGURES = ["estimate", "std_error", "p_value", "low", "high"]
R_FIGURES = ["estimate", "std.error", "p.value", "conf.low", "conf.high"]


def fitted(answer):
    name = answer["table"]
    data = plainfit.example(name) if name in ("ames", "galton") else FOLDER / f"{name}.csv"
    return plainfit.fit(answer["formula"], data, **dict(answer["arguments"]))


def assert_agree(table, theirs, tolerance, ends):
    ours, theirs = table.select(FIGURES).to_numpy(), np.array(theirs, dtype=float)
    assert_allclose(ours[:, :2], theirs[:, :2], rtol=tolerance, atol=1e-11)
    assert_allclose(ours[:, 2], theirs[:, 2], rtol=100 * tolerance, atol=1e-6)
    in_errors = (ours[:, 3:] - theirs[:, 3:]) / ours[:, 1:2]
    assert_allclose(in_errors, 0 * theirs[:, 3:], atol=ends)


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer["formula"])
def test_agreement(answer):
    model = fitted(answer)
    for question in answer["means"]:
        # R's qtukey is good to four digits.
        assert_agree(model.means(**question["arguments"]), question["figures"], 1e-7, 2e-4)
    for question in answer["effects"]:
        arguments = dict(question["arguments"])
        table = model.effects(*arguments.pop("names"), **arguments)
        keys = [*filter(None, [arguments.get("by")]), "term", "contrast"]
        theirs = pl.DataFrame(question["rows"], infer_schema_length=None)
        theirs = theirs.with_columns(pl.col("contrast").replace("dY/dX", "slope")).sort(keys)
        table = table.sort(keys)
        assert table.select(keys).rows() == theirs.select(keys).rows()
        # marginaleffects takes finite differences.
        assert_agree(table, theirs.select(R_FIGURES).rows(), 1e-5, 1e-4)


def test_the_answers_cover_empty_cells():
    figures = [row for each in ANSWERS for question in each["means"] for row in question["figures"]]
    assert len(ANSWERS) >= 20 and sum(row[0] is None for row in figures) > 10
