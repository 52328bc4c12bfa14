import random

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from plainfit.blocks import Block, Codes, ColumnType
from plainfit.errors import PlainfitError
from plainfit.formula import is_category, learners, learning, parse_expression, spell
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.kinds import check
from plainfit.formula.levels import order_levels
from plainfit.formula.nodes import required_columns

TYPES = {
    **dict.fromkeys(["x", "k"], ColumnType("number")),
    **dict.fromkeys(["g", "h"], ColumnType("category")),
    "size": ColumnType("category", ("unused", "small", "large")),
    "pool": ColumnType("boolean"),
    "day": ColumnType("date"),
}
BLOCK = Block(
    4,
    {
        "x": np.array([10.0, 4.0, nan, -1.5]),
        "k": np.array([80_000, 2, 0, 2], dtype=np.int32),
        "g": Codes(np.array([1, 0, -1, 2], dtype=np.int8), ("apple", "pear", "Fig")),
        "h": Codes(np.array([0, 0, 1, 1]), ("pear", "Fig")),
        "size": Codes(np.array([0, 1, 1, -1]), ("large", "small")),
        "pool": np.array([True, False, True, False]),
        "day": np.array([19783.0, 19783.5, nan, 0.0]),  # 19783 is 2024-03-01.
    },
)


def value_of(text, block=BLOCK):
    node = parse_expression(text)
    check(node, TYPES)
    values = evaluate(node, block, Scope(TYPES))
    if isinstance(values, Codes):
        return [None if code < 0 else values.labels[code] for code in values.codes]
    return values


def block_of(x):
    return Block(len(x), {"x": np.asarray(x)})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k^2", [6.4e9, 4, 0, 4]),
        ("k * k - -k", [6.4e9 + 8e4, 6, 0, 6]),
        ("k^-1", [1 / 8e4, 0.5, inf, 0.5]),
        ("x^0 + 1^x", [2, 2, nan, 2]),
        ("pool + pool", [2, 0, 2, 0]),
        ("log2(x - 4)", [np.log2(6), -inf, nan, nan]),
        ("sqrt(abs(k) * 2)", [400, 2, 0, 2]),
        ("center(x, 3)", [7, 1, nan, -4.5]),
        ("2 + 3", [5, 5, 5, 5]),
        ("x > 4", [1, 0, nan, 0]),
        ("x != 4", [1, 0, nan, 1]),
        ("x not in [4, 10]", [0, 0, nan, 1]),
        ("x > 0 and not pool", [0, 1, 0, 0]),
        ("x > 0 and pool", [1, 0, nan, 0]),
        ("x > 0 or pool", [1, 1, 1, 0]),
        ("x > 0 or pool == False", [1, 1, nan, 1]),
        ("missing(x) + missing(g)", [0, 0, 2, 0]),
        ("fill(x, 7)", [10, 4, 7, -1.5]),
        ("g == 'pear'", [1, 0, nan, 0]),
        ("g != 'absent'", [1, 1, nan, 1]),
        ("g == h", [1, 0, nan, 1]),
        ("'b' > g", [0, 1, nan, 1]),
        ("size > 'small'", [1, 0, 0, nan]),
        ("g in ['Fig', 'pear']", [1, 0, nan, 1]),
        ("contains(g, 'p')", [1, 1, nan, 0]),
        ("contains(g, '.')", [0, 0, nan, 0]),
        ("day > '2024-03-01'", [0, 1, nan, 0]),
        ("day == '2024-03-01T13:00+01:00'", [0, 1, nan, 0]),
        ("day in ['1970-01-01', '2024-03-01']", [1, 0, nan, 1]),
        ("day + 1 >= '2024-03-02'", [1, 1, nan, 0]),
        ("day - '2024-02-28'", [2, 2.5, nan, -19781]),
        ("center(day, '2024-03-01')", [0, 0.5, nan, -19783]),
    ],
)
def test_numbers(text, expected):
    values = value_of(text)
    assert values.dtype == np.float64
    assert_allclose(values, expected, rtol=1e-15)


def test_a_bare_column_is_not_copied():
    assert value_of("k") is BLOCK.columns["k"]


def test_float32_is_widened_before_any_arithmetic():
    x = np.array([0.1, nan], dtype=np.float32)
    assert_array_equal(value_of("x * 3", block_of(x)), [float(x[0]) * 3, nan])
    assert_array_equal(value_of("fill(x, 0.1)", block_of(x)), [float(x[0]), 0.1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C(x)", ["10", "4", None, "-1.5"]),
        ("C(k)", ["80000", "2", "0", "2"]),
        ("C(pool)", ["True", "False", "True", "False"]),
        ("C(x > 4)", ["True", "False", None, "False"]),
        ("C(day)", ["2024-03-01", "2024-03-01T12:00", None, "1970-01-01"]),
        ("fill(g, 'none')", ["pear", "apple", "none", "Fig"]),
        ("fill(g, 'pear')", ["pear", "apple", "pear", "Fig"]),
        ("cut(x, [-1.5, 4, 10])", ["(4,10]", "(-1.5,4]", None, None]),
        ("cut(x, [-1.5, 4, 10], right=False)", [None, "[4,10)", None, "[-1.5,4)"]),
        ("cut(x, [0, 5, Inf])", ["(5,Inf]", "(0,5]", None, None]),
    ],
)
def test_categories(text, expected):
    assert value_of(text) == expected


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (np.array([127, -128] * 20, dtype=np.int8), ["127", "-128"] * 20),
        (np.array([2**53 + 1, 2**53]), ["9007199254740993", "9007199254740992"]),
        (np.array([2**64 - 1], dtype=np.uint64), ["18446744073709551615"]),
        (np.array([0.1, 2**30], dtype=np.float32), ["0.1", "1073741824"]),
        ([3.0, nan, -0.0, 0.0, 3.0], ["3", None, "0", "0", "3"]),
        ([inf, -0.0, 0.5], ["Inf", "0", "0.5"]),
        ([nan], [None]),
        ([], []),
    ],
)
def test_numbers_as_labels(x, expected):
    assert value_of("C(x)", block_of(x)) == expected


@pytest.mark.parametrize(
    ("breaks", "labels"),
    [  # R 4.5: levels(cut(1, breaks))
        ("0, 1000, 1234.5, 1e5", ("(0,1e+03]", "(1e+03,1.23e+03]", "(1.23e+03,1e+05]")),
        ("1, 1.0001, 2", ("(1,1.0001]", "(1.0001,2]")),
        ("1900, 1950, 2000, 2004", ("(1900,1950]", "(1950,2000]", "(2000,2004]")),
        ("-1.5, 0.00001, 0.25", ("(-1.5,1e-05]", "(1e-05,0.25]")),
    ],
)
def test_cut_labels_are_those_of_r(breaks, labels):
    assert evaluate(parse_expression(f"cut(x, [{breaks}])"), BLOCK, Scope(TYPES)).labels == labels


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("g", ("10", "9", "Fig", "apple")),
        ("size", ("small", "large")),
        ("C(size, base='large')", ("large", "small")),
        ("fill(size, 'absent')", ("small", "large", "absent")),
        ("C(x)", ("-1.5", "9", "10")),
        ("C(x, base=10)", ("10", "-1.5", "9")),
        ("fill(C(x, base='9'), 'none')", ("9", "-1", "10", "none")),
        ("C(pool)", ("False", "True")),
        ("C(pool, base=True)", ("True", "False")),
        ("C(day, base='2024-03-01 00:00')", ("2024-03-01", "1970-01-01", "2024-02-01")),
        ("cut(x, [0, 5, 10, 20, 30])", ("(0,5]", "(5,10]", "(20,30]")),
    ],
)
def test_order_of_levels(text, levels):
    assert order_levels(parse_expression(text), reversed(levels), TYPES) == levels


def test_a_baseline_that_is_not_in_use():
    with pytest.raises(PlainfitError, match=r"(?s)no level 'aple'.*Did you mean 'apple'"):
        order_levels(parse_expression("C(g, base='aple')"), ["apple", "Fig"], TYPES)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("log(g)", "log() needs numbers, but g is text"),
        ("x + g", "'+' needs numbers"),
        ("poly(C(x), 2)", "needs numbers"),
        ("x == 'a'", "Compare it with a number"),
        ("1 == g", "Compare it with text in quotes"),
        ("g in ['a', 1]", "but 1 is a number"),
        ("pool == 'yes'", "True or False"),
        ("day > 2024-03-01", "a date in quotes"),
        ("day > '01/03/2024'", "not an ISO date"),
        ("x == 1 or 2", "needs conditions"),
        ("contains(x, '1')", "needs text"),
        ("fill(x, 'none')", "Fill it with a number"),
        ("size > 'smal'", "Did you mean 'small'"),
        ("C(x) > '4'", "cannot be compared"),
        ("size < g", "cannot be compared"),
    ],
)
def test_operations_with_no_meaning(text, words):
    with pytest.raises(PlainfitError) as caught:
        check(parse_expression(text), TYPES)
    assert words in str(caught.value)
    assert "^" in str(caught.value)


def test_required_columns():
    node = parse_expression("log(k) * fill(x, mean(x)) + missing(g) + center(day) + k")
    assert required_columns(node) == ("k", "day")


FORMS = [
    *(f"({{}} {sign} {{}})" for sign in ["+", "-", "*", "/", "^", "<", "==", "and", "or"]),
    *(f"{name}({{}})" for name in ["I", "C", "log", "exp", "missing", "center", "scale", "mean"]),
    *["(not {})", "(-{})", "fill({}, {})", "cut({}, [0, 1, 5])", "contains({}, 'a')"],
    *["({} in [1, 2])", "({} in ['small'])", "({} in [])", "center({}, '2024-03-01')"],
]
LEAVES = [*TYPES, "0", "2", "1e300", "True", "'small'", "'2024-03-01'"]


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(LEAVES)
    return rng.choice(FORMS).format(*(random_expression(rng, depth - 1) for _ in range(2)))


def test_whatever_passes_the_check_can_be_evaluated():
    rng = random.Random(0)
    evaluated = 0
    for _ in range(6000):
        try:
            node = parse_expression(random_expression(rng, 3))
            kind = check(node, TYPES)
            calls = learners(node)
            learnt = {}
            for stage in learning.stages(calls):
                summaries = learning.summarize(stage, BLOCK, Scope(TYPES, learnt))
                learnt |= learning.finish(stage, summaries)
        except PlainfitError:
            continue
        evaluated += 1
        assert parse_expression(spell(node)) == node
        values = evaluate(node, BLOCK, Scope(TYPES, learnt))
        assert isinstance(values, Codes) == (kind == "category")
        assert is_category(node, {"g", "h", "size"}) == (kind == "category")
        if isinstance(values, Codes):
            assert sorted(order_levels(node, values.labels, TYPES)) == sorted(values.labels)
            values = values.codes
        assert values.shape == (4,)
    assert evaluated > 1500
