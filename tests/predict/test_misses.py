"""The typical miss, and what a score leaves out."""

import pickle
import re
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import plainfit
from plainfit.summaries.spreads import Sizes

AMES = plainfit.example("ames")
EIGHT = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 12, 11, 15], "g": list("aabbccab")}


def words(model):
    return " ".join(model.explain().text().split())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("price ~ area", {}),
        ("price ~ 1", {}),
        ("log(price) ~ area + offset(quality / 9)", {}),
        ("price ~ area", {"weights": "lot_area"}),
        ("price ~ area", {"quantile": 0.5}),
        ("sqrt(price) ~ area", {"quantile": 0.9}),
    ],
)
def test_half_of_the_rows_miss_by_less_than_the_typical_miss(formula, options):
    model = plainfit.fit(formula, AMES, **options)
    expected = (model.predict(AMES)["prediction"] - AMES["price"]).abs().median()
    sentence = f"A typical miss is {float(f'{expected:.3g}'):,.0f}"
    assert sentence in words(model) and sentence in words(pickle.loads(pickle.dumps(model)))
    assert re.search(rf"Typical miss +{expected:,.0f}\n", plainfit.table(model))
    assert model.score(AMES).median_error == approx(expected)


def test_the_leave_one_out_median_is_that_of_refitting():
    x, y = np.array(EIGHT["x"]), np.array(EIGHT["y"])
    misses = [np.polyval(np.polyfit(x[x != at], y[x != at], 1), at) for at in x] - y
    assert plainfit.fit("y ~ x", EIGHT).score().median_error == approx(np.median(np.abs(misses)))


@pytest.mark.parametrize("zeros", [0.0, 0.3, 0.7])
def test_the_median_of_many_misses_does_not_depend_on_the_blocks(zeros):
    random = np.random.default_rng(0)
    misses = random.standard_cauchy(450_000) * (random.random(450_000) >= zeros)

    def merged(values, blocks):
        return reduce(Sizes.merge, map(Sizes.of, np.array_split(values, blocks)))

    halves = merged(misses[:210_000], 3).merge(merged(misses[210_000:], 5))
    found = {halves.median, *(merged(misses[::-1], blocks).median for blocks in (1, 2, 97))}
    assert len(found) == 1 and found.pop() == approx(np.median(np.abs(misses)), rel=1.3e-4)
    assert sum(map(len, merged(misses, 97).runs)) <= 200_000


def test_a_version_1_file_names_no_typical_miss():
    model = plainfit.load(Path(__file__).parents[1] / "model_files" / "version_1_many_levels.json")
    assert "typical miss" not in words(model) and "(RMSE) is" in words(model)
    assert np.isnan(model.score().median_error) and model.score().rmse > 0


def test_a_score_counts_the_rows_that_it_leaves_out():
    score = plainfit.fit("y ~ x", EIGHT).score({"x": [1, None, None, 4], "y": [3, 5, 4, 8]})
    assert (score.n, score.unscored) == (2, 2) and "Not scored: 2 rows" in str(score)

    model = plainfit.fit("y ~ log(x) + g", EIGHT)
    new = {"x": [1, 2, -3, 4, 5, None], "y": [3, None, 4, 8, 9, 1], "g": list("aaazab")}
    assert (model.score(new).n, model.score(new).unscored) == (2, 4)
    chosen = model.score(new, where="x < 4.5")
    assert (chosen.n, chosen.unscored) == (1, 3)

    alone = plainfit.fit("y ~ x + I(x == 8)", EIGHT).score()
    assert (alone.n, alone.unscored) == (7, 1)


def test_totals_and_empty_lines_are_not_unscored_rows(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("name,x,y\na,1,3\n,,\nb,2,5\nc,3,\nd,4,8\nTotal,10,16\n")
    score = plainfit.fit("y ~ x", EIGHT).score(path)
    assert (score.n, score.unscored) == (3, 1)
