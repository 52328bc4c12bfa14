from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plainfit.blocks import Block
from plainfit.data.passes.loop import merged
from plainfit.summaries.sampling import Sample, Sampler


def drawn(sampler, edges, used=None):
    """The places in the table, from blocks with these edges."""
    found = []
    for start, stop in pairwise(edges):
        index = None if used is None else np.flatnonzero(used[start:stop])
        at = sampler.drawn(Block(stop - start, {}, start=start), index)
        found.append(start + (at if index is None else index[at]))
    return np.concatenate(found)


@pytest.mark.parametrize(("rows", "size"), [(5, 9), (9, 9), (10, 9), (1_000, 1), (10_007, 300)])
def test_one_row_is_drawn_from_each_stretch_however_the_blocks_fall(rows, size):
    sampler, count = Sampler(rows, size), min(rows, size)
    whole, edges = drawn(sampler, [0, rows]), np.arange(count + 1) * rows // count
    assert len(whole) == count and ((edges[:-1] <= whole) & (whole < edges[1:])).all()
    cuts = np.sort(np.random.default_rng(rows).integers(0, rows + 1, 40)).tolist()
    assert_array_equal(drawn(sampler, [0, *cuts, rows]), whole)


def test_rows_that_are_left_out_are_passed_over():
    used = np.random.default_rng(0).random(20_000) < 0.3
    used[:500] = False
    sampler = Sampler(int(used.sum()), 1_000)
    found, every = drawn(sampler, [0, 500, 7_777, 20_000], used), drawn(sampler, [0, 20_000])
    assert_array_equal(found, every[used[every]])
    assert 900 < len(found) < 1_100 and found[-1] > 19_900


def test_a_period_in_the_data_does_not_mislead():
    places = drawn(Sampler(64_000, 4_000), [0, 64_000])
    blocks = np.split(np.arange(64_000), 16)
    sample = merged((Sample.of(block, 4_000) for block in blocks), Sample.merge)
    for found in (places, sample.values.astype(int)):
        assert np.abs(np.bincount(found % 16) - 250).max() < 60


def test_a_weighted_sample_keeps_the_whole_weight_and_a_heavy_row():
    values, weights = np.arange(10_000.0), np.ones(10_000)
    weights[4_321] = 1e7
    parts = (Sample.of(values[part], 100, weights[part]) for part in np.split(np.arange(10_000), 5))
    sample = merged(parts, Sample.merge)
    assert len(sample.values) <= 100 and sample.weights.sum() == weights.sum()
    assert sample.values[sample.weights.argmax()] == 4_321
