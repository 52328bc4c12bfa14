import json
import math
import pickle
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plainfit.blocks import Block, ColumnType
from plainfit.errors import PlainfitError
from plainfit.formula import learners, parse_expression, spell
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.learning import finish, merge, summarize

TYPES = {"x": ColumnType("number")}
Z = [2, 7, 1, 8, 2, 8, 1, 9]


def block_of(x):
    return Block(len(x), {"x": np.asarray(x)})


def learn_and_evaluate(text, x, blocks=1, at=None):
    node = parse_expression(text)
    calls = learners(node)
    states = (summarize(calls, block_of(part), Scope(TYPES)) for part in np.array_split(x, blocks))
    state = reduce(merge, (pickle.loads(pickle.dumps(state)) for state in states))
    learnt = json.loads(json.dumps(finish(calls, state), allow_nan=False))
    return evaluate(node, block_of(x if at is None else at), Scope(TYPES, learnt))


def exact_poly(x, degree):
    """Gram-Schmidt on the powers, in rational arithmetic."""
    x = np.array([Fraction(value) for value in x.tolist()])
    columns = [x**0]
    for _ in range(degree):
        column = x * columns[-1]
        for earlier in columns[-2:]:
            column = column - earlier * (column @ earlier / (earlier @ earlier))
        columns.append(column)
    lengths = [column @ column for column in columns]
    return [
        [math.sqrt(value**2 / length) * (1 if value > 0 else -1) for value in column]
        for column, length in zip(columns[1:], lengths[1:], strict=True)
    ]


@pytest.mark.parametrize("blocks", [1, 3, 12])
def test_poly_and_scale_are_those_of_r(blocks):
    # R 4.5: predict(poly(z, 3), c(0, 4.5)), poly(z, 3)[8, ] and scale(z)[1:2]
    expected = [
        [-0.50779635963360625, -0.026726124191242435, 0.45434411125112145],
        [1.0794173314696645, -0.96333048869877336, 0.59071075403417472],
        [-1.844147927370253, 0.41361012819472254, 0.44524181349602909],
    ]
    assert_allclose(learn_and_evaluate("poly(x, 3)", Z, blocks, [0, 4.5, 9]), expected, rtol=1e-13)
    scaled = learn_and_evaluate("scale(x)", Z, blocks)
    assert_allclose(scaled[:2], [-0.7778174593052023, 0.63639610306789274], rtol=1e-14)
    assert_allclose(learn_and_evaluate("(x - mean(x)) / sd(x)", Z, blocks), scaled, rtol=1e-15)


SAMPLES = {
    "times": lambda rng: 1.7e9 + rng.integers(0, 4000, 60) / 8,
    "sorted": lambda rng: 1.7e9 + np.arange(60.0),
    "just enough values": lambda rng: 1.7e9 + np.repeat(np.arange(11.0), rng.integers(1, 9, 11)),
    "huge": lambda rng: rng.integers(0, 500, 40) * 2.0**600,
    "tiny": lambda rng: rng.integers(0, 500, 40) * 2.0**-600,
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_degree_ten_equals_exact_arithmetic_in_any_blocks(sample):
    x = SAMPLES[sample](np.random.default_rng(0))
    expected = exact_poly(x, 10)
    for blocks in (1, 2, 7, 100):
        assert_allclose(learn_and_evaluate("poly(x, 10)", x, blocks), expected, rtol=0, atol=1e-12)


def test_a_rare_value_counts_as_distinct():
    x = np.tile([0.0, 1.0], 5000)
    x[4321] = 3
    columns = learn_and_evaluate("poly(x, 2)", x, 3)
    assert_allclose(columns @ columns.T, np.eye(2), atol=1e-12)


@pytest.mark.parametrize("blocks", [1, 2, 3, 5])
def test_a_whole_mean_is_exact(blocks):
    x = np.array([-7, 1, 2, 0, 11, -3, -4])
    assert_array_equal(learn_and_evaluate("center(x)", x, blocks), x)


def test_the_mean_of_the_values_that_are_there():
    assert_array_equal(learn_and_evaluate("fill(x, mean(x))", [np.nan, 1, 4], 3), [2.5, 1, 4])


@pytest.mark.parametrize("blocks", [1, 4])
@pytest.mark.parametrize(
    ("text", "x", "words"),
    [
        ("scale(x)", [0.1] * 7, "x is 0.1 in every row"),
        ("x / sd(x)", [3], "values that vary"),
        ("poly(x, 5)", Z, "has 5 distinct values"),
        ("poly(x, 2)", [0.3, 0.1 + 0.2, 1], "unevenly spread"),
        ("poly(x, 6)", [*range(80), 10_000], "unevenly spread"),
        ("center(x)", [np.nan], "no value"),
        ("center(x)", [], "no value"),
        ("center(x)", [1e308, -1e308], "too large"),
        ("x - mean(log(x))", [1, 2, -1], "infinite or undefined"),
    ],
)
def test_what_cannot_be_learnt(text, x, words, blocks):
    with pytest.raises(PlainfitError, match=words):
        learn_and_evaluate(text, x, blocks)


def test_learners_and_their_stand_ins():
    texts = ["center(x) + center(x, 3)", "x / mean(x) / sd(x)", "poly(x, 2, raw=True)"]
    nodes = [parse_expression(text) for text in [*texts, "poly(x, 2)", "center(x) * scale(x)"]]
    calls = learners(*nodes)
    assert [*map(spell, calls)] == ["center(x)", "mean(x)", "sd(x)", "poly(x, 2)", "scale(x)"]
    learnt = {spell(call): call.transform.stand_in(call) for call in calls}
    for node in nodes:
        values = evaluate(node, block_of([0, np.nan, 2]), Scope(TYPES, learnt))
        assert (np.isfinite(values) == [True, False, True]).all()
