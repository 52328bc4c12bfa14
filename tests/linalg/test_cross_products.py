"""Cross products and their kernel, against plain dense algebra."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plainfit
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.kernel import products_by_key, products_of
from plainfit.linalg.matrix import Coded, Matrix

# The levels of each category: none; one joint table; a table for each pair; too many for a table.
SHAPES = [(), (4,), (3, 5), (30, 40), (150, 200, 2)]


def made(levels, rows, seed=0, weighted=True):
    """Dense columns lie on both sides of the coded ones, of which the second has values."""
    rng = np.random.default_rng(seed)
    width, coded = 3 + sum(levels), []
    for at, count in enumerate(levels):
        columns = 2 + sum(levels[:at]) + rng.integers(0, count, rows)
        columns[rng.random(rows) < 0.2] = width
        coded.append(Coded(columns, rng.normal(size=rows) if at == 1 else None))
    matrix = Matrix(width, rng.normal(3, 1, (3, rows)), np.array([0, 1, width - 1]), coded)
    return matrix, rng.uniform(0.1, 3, rows) if weighted else None


def dense_gram(matrix, weights):
    columns = matrix.to_dense()
    return (columns if weights is None else columns * weights) @ columns.T


def assert_holds(products, gram):
    assert products.width == len(gram)
    assert_allclose(products.gram(), gram, rtol=1e-12, atol=1e-10)
    assert_array_equal(products.diagonal(), products.gram().diagonal())
    for at, column in enumerate(products.gram()):
        assert_array_equal(products.column(at), column)
    compact = products.compact()
    assert_allclose(compact.gram(), gram, rtol=1e-12, atol=1e-10)
    first, second = compact.pairs
    assert (first <= second).all() and len(set(zip(first, second, strict=True))) == len(first)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [0, 1, 500])
@pytest.mark.parametrize("levels", SHAPES, ids=str)
def test_the_kernel(levels, rows, weighted):
    matrix, weights = made(levels, rows, weighted=weighted)
    assert_holds(products_of(matrix, weights), dense_gram(matrix, weights))


@pytest.mark.parametrize("levels", SHAPES[:3], ids=str)
def test_the_kernel_over_several_strips(levels):
    matrix, weights = made(levels, 70_001)
    assert_holds(products_of(matrix, weights), dense_gram(matrix, weights))


@pytest.mark.parametrize("levels", SHAPES, ids=str)
def test_a_constant_that_the_matrix_does_not_hold(levels):
    matrix, weights = made(levels, 300)
    matrix.dense[1] = 1.0
    without = Matrix(matrix.width, matrix.dense[::2], matrix.dense_columns[::2], matrix.coded)
    assert_holds(products_of(without, weights, ones=[1]), dense_gram(matrix, weights))


@pytest.mark.parametrize("levels", SHAPES, ids=str)
def test_adding_gives_the_products_of_both_sets_of_rows(levels):
    parts = [made(levels, rows, seed) for seed, rows in enumerate([200, 3, 200])]
    a, b, c = (products_of(*part) for part in parts)
    grams = [dense_gram(*part) for part in parts]
    assert_holds(a + b + c, sum(grams))
    assert_holds(a + a, 2 * grams[0])


@pytest.mark.parametrize("levels", SHAPES, ids=str)
def test_selecting_reorders_drops_repeats_and_pads(levels):
    matrix, weights = made(levels, 300)
    products, padded = products_of(matrix, weights), np.pad(dense_gram(matrix, weights), (0, 1))
    mixed = np.random.default_rng(1).permutation(matrix.width)
    for columns in (mixed, mixed[::2], [0, -1, 0, 2, -1], [1, 0], [2], [-1], []):
        columns = np.array(columns, dtype=np.intp)
        assert_holds(products.select(columns), padded[np.ix_(columns, columns)])
        extended = products.extended().select(columns).rounded()
        assert_holds(extended, padded[np.ix_(columns, columns)])


def test_pairs_may_repeat_in_either_order_or_be_left_out():
    pairs = np.array([[1, 2, 2, -1, 1, 1], [2, 1, 2, 2, 1, 1]])
    values = np.array([1.0, 2.0, 4.0, 8.0, 16.0, -16.0])
    products = CrossProducts.of(np.array([0]), np.array([[5.0, 6.0, 7.0]]), pairs, values)
    assert_holds(products, np.array([[5, 6, 7], [6, 0, 3], [7, 3, 4]]))


@pytest.mark.parametrize("levels", SHAPES[:4], ids=str)
def test_extended_sums_keep_what_doubles_round_away(levels):
    (first, weights), second = made(levels, 40), made(levels, 40, seed=1)
    parts = products_of(first, weights * 1e12), products_of(*second)
    total = (parts[0].extended() + parts[1].extended()).gram()
    exact = np.vectorize(Fraction, otypes=[object])
    expected = exact(parts[0].gram()) + exact(parts[1].gram())
    assert (abs(exact(total.high) + exact(total.low) - expected) <= abs(expected) * 1e-28).all()


def test_two_large_crossed_categories_stay_sparse():
    rng = np.random.default_rng(0)
    g, h = rng.integers(0, 300, (2, 2_000))
    data = {"y": rng.normal(size=2_000), "x": rng.normal(size=2_000), "g": g, "h": h}
    products = plainfit.fit("y ~ x + C(g) + C(h)", data)._fit.sums.products
    assert products.width > 590 and len(products.dense) <= 4
    assert len(products.values) <= len(set(zip(g, h, strict=True))) + 600


def test_centred_products_count_columns_as_the_other_vectors_of_sums_do():
    x, y = np.random.default_rng(0).normal(50, 1, (2, 100))
    sums = plainfit.fit("y ~ 0 + x", {"x": x, "y": y})._fit.sums
    assert sums.totals[-1] == pytest.approx(y.sum())
    for response in (1, -1):
        assert sums.centred(response) == pytest.approx(99 * np.cov(x, y)[1])


@pytest.mark.parametrize(("rows", "count"), [(0, 3), (50, 1), (400, 7), (900, 256), (900, 70_000)])
def test_products_by_key(rows, count):
    rng = np.random.default_rng(rows)
    columns, keys = rng.normal(size=(3, rows)), rng.integers(0, count, rows)
    expected = np.zeros((count, 3, 3))
    np.add.at(expected, keys, columns.T[:, :, None] * columns.T[:, None, :])
    assert_allclose(products_by_key(columns, keys, count), expected, atol=1e-12)
