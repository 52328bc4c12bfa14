"""The streaming median against a sort, with ties, weights and an even split."""

from fractions import Fraction
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pytest

from plainfit.data.passes.loop import merged
from plainfit.summaries import median
from plainfit.summaries.sampling import Sample

ROWS = 20_000
VALUES = {
    "smooth": lambda rng: 1e9 + rng.normal(size=ROWS),
    "ties": lambda rng: rng.integers(-2, 3, ROWS) * 1.0,
    "two halves": lambda rng: rng.permutation(np.repeat([-0.0, 5.0], ROWS // 2)),
    "sorted": lambda rng: np.sort(rng.normal(size=ROWS)) * 1e300,
    "periodic": lambda rng: np.arange(ROWS) % 64 + rng.uniform(size=ROWS),
}
WEIGHTS = {
    "none": lambda rng: None,
    "tenths": lambda rng: np.full(ROWS, 0.1),
    "whole": lambda rng: rng.integers(1, 4, ROWS) * 1.0,
    "skewed": lambda rng: np.exp(6 * rng.normal(size=ROWS)),
    "one heavy": lambda rng: np.where(np.arange(ROWS) == 777, 0.9 * ROWS, 1.0),
}


class Rows(NamedTuple):
    values: np.ndarray
    weights: np.ndarray | None


def found_by_passes(values, weights):
    passes, weight = [], ROWS if weights is None else weights.sum()

    def run(function, merge):
        passes.append(function)
        parts = [slice(0, 0), *(slice(at, at + 3_001) for at in range(0, ROWS, 3_001))]
        rows = (Rows(values[part], None if weights is None else weights[part]) for part in parts)
        return merged(map(function, rows), merge)

    with np.errstate(over="ignore"):
        found = median.middle(run, attrgetter("values"), weight, 0.0)
    return (found.lower, found.upper), len(passes)


def found_by_sorting(values, weights):
    order = values.argsort()
    reached = list(accumulate([1] * ROWS if weights is None else map(Fraction, weights[order])))
    at = next(at for at, weight in enumerate(reached) if 2 * weight >= reached[-1])
    return values[order[at]], values[order[at + (2 * reached[at] == reached[-1])]]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("values", VALUES)
def test_the_middle_is_exact_in_few_passes_even_if_samples_mislead(values, weights, monkeypatch):
    rng = np.random.default_rng(0)
    values, weights = VALUES[values](rng), WEIGHTS[weights](rng)
    expected = found_by_sorting(values, weights)
    monkeypatch.setattr(median, "_FIRST_SIZE", ROWS)
    assert found_by_passes(values, weights) == (expected, 2)
    monkeypatch.setattr(median, "_FIRST_SIZE", 400)
    found, passes = found_by_passes(values, weights)
    assert found == expected and passes <= 5
    monkeypatch.setattr(median, "_REACH", 0)
    assert found_by_passes(values, weights)[0] == expected


def test_other_rows_on_a_later_pass_are_refused():
    values = np.arange(1_000.0)
    first = {"x": (len(values), Sample.of(values, 100))}
    with pytest.raises(median.OtherRows):
        median.middles(lambda function, _: function(values[1:]), lambda x, _: (x, None), first)
