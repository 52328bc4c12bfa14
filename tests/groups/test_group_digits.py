"""Against exact arithmetic: each group keeps its digits, and never claims more than it has."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from rational import correct_digits, exactly, least_squares

import plainfit
from plainfit.data import base

FORMULAS = {
    "y ~ a + b": lambda one, a, b: [one, a, b],
    "y ~ 0 + a + b": lambda one, a, b: [a, b],
    "y ~ a * b + I(a^2)": lambda one, a, b: [one, a, b, a * a, a * b],
}


def awkward_group(draw, key, rows):
    """Of its own place and scale, and perhaps with ties, a wild row or nearly equal columns."""
    a, b, noise = draw.normal(size=(3, rows))
    if draw.random() < 0.3:
        a, b = np.where(a > 0, 0.1, 0.7), b.round(1)
        a[:3] = 0.2, 0.3, 0.5
    if draw.random() < 0.3:
        b = a + b * 10 ** draw.uniform(-5, 0)
    if draw.random() < 0.3:
        a[draw.choice([0, -1])] = 10 ** draw.uniform(1, 4)
    y = a - b + noise * 10 ** draw.uniform(-4, 1)
    a, b, y = (
        (each + draw.choice([0, 1, 10 ** draw.uniform(0, 7)])) * 10 ** draw.uniform(-9, 9)
        for each in (a, b, y)
    )
    return pl.DataFrame({"g": key, "a": a, "b": b, "y": y, "w": draw.lognormal(0, 2, rows)})


def claimed_and_correct(formula, frame, columns, weights=None):
    models = plainfit.fit_by(formula, frame, "g", weights=weights)
    coefficients = models.coefficients()
    for key, claimed in models.stats().select("g", "digits").rows():
        own, found = frame.filter(g=key), coefficients.filter(g=key)
        if not (found["std_error"] > 0).all(ignore_nulls=False):
            continue
        *exact, _ = least_squares(columns(own), own["y"], weights and own[weights])
        correct = correct_digits(SimpleNamespace(coefficients=lambda found=found: found), *exact)
        yield claimed, correct, key not in models._fits.alone


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("order", ["sorted", "shuffled", "shuffled, in blocks"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_digits_are_never_overstated(formula, order, weights, monkeypatch):
    draw = np.random.default_rng([len(formula), len(order), bool(weights)])
    sizes = draw.choice([8, 30, 300], 40)
    frame = pl.concat(awkward_group(draw, key, rows) for key, rows in enumerate(sizes))
    if order != "sorted":
        frame = frame[draw.permutation(len(frame))]
    if "blocks" in order:
        monkeypatch.setattr(base, "block_rows", lambda columns: 500)

    def columns(own):
        return FORMULAS[formula](np.ones(len(own)), exactly(own["a"]), exactly(own["b"]))

    found = claimed_and_correct(formula, frame, columns, weights)
    claimed, correct, from_sums = np.array(list(found)).T
    assert (correct >= claimed).all()
    assert claimed.min() >= 10
    assert 0 < from_sums.sum() < len(from_sums)


@pytest.mark.parametrize("width", [1, 9])
@pytest.mark.parametrize("order", ["sorted", "in turn"])
def test_slopes_on_timestamps_come_from_the_sums(order, width):
    """Each group spans seconds, and the groups lie years apart. Ties make the worst long sums."""
    draw, rows = np.random.default_rng(0), 40_000
    g = np.arange(rows) % 2 if order == "in turn" else np.arange(rows) // (rows // 2)
    seconds = draw.choice([0.1, 0.7, 30.3], (width, rows))
    times = {f"t{at}": 1.7e9 - 3e8 * g + each for at, each in enumerate(seconds)}
    frame = pl.DataFrame({"g": g, "y": 0.1 * seconds[0] + draw.choice([0.3, 1.1], rows), **times})

    def columns(own):
        return [np.ones(len(own)), *own.select(*times)]

    found = claimed_and_correct(f"y ~ {' + '.join(times)}", frame, columns)
    claimed, correct, from_sums = np.array(list(found)).T
    assert from_sums.tolist() == [True, True]
    assert (correct >= claimed).all()


def test_float32_columns_are_redundant_as_in_one_fit():
    draw = np.random.default_rng(0)
    a = (1e4 + draw.normal(size=100)).astype(np.float32)
    frame = pl.DataFrame({"g": 1, "a": a, "b": a * np.float32(1.1), "y": draw.normal(size=100)})
    found = plainfit.fit_by("y ~ a + b", frame, "g").coefficients()
    assert found["estimate"].is_null().to_list() == [False, False, True]
