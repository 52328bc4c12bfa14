"""Seeded problems, each held to the conditions that define its minimum."""

import numpy as np
import pytest

from plainfit.linalg.kernel import cross_products_of_parts
from plainfit.linalg.penalized import path
from plainfit.linalg.penalized.gram import Root, Square
from plainfit.linalg.penalized.problem import Shift, Standardized
from plainfit.linalg.piece import Piece

KINDS = ["plain", "correlated", "repeated", "dummies", "ties", "wild", "exact"]


def made(seed):
    """With a column of ones first."""
    rng = np.random.default_rng(seed)
    rows, width, kind = rng.integers(4, 60), rng.integers(4, 40), KINDS[seed % len(KINDS)]
    X = rng.normal(size=(rows, width))
    if kind == "correlated":
        X = X[:, :1] + X * 10.0 ** rng.uniform(-4, -1)
    if kind == "repeated":
        X[:, 1], X[:, 2], X[:, 3] = -2.54 * X[:, 0], X[:, 0] + X[:, -1], 7.0
    if kind == "dummies":
        X = np.eye(width)[np.arange(rows) % width]
    if kind == "ties":
        X = np.sign(X)
    if kind == "wild":
        X[0, :2] = 1e6
    y = X[:, :4] @ rng.integers(-2, 3, 4) + rng.normal(size=rows) * (kind != "exact")
    y = np.sign(y) if kind in ("ties", "dummies") else y
    return np.c_[np.ones(rows), X * 10.0 ** rng.integers(-5, 6, width)], y


def task_of(X, y):
    columns = np.vstack([X.T, y, X[:, 0]])
    sums = Root(columns) if X.shape[0] < X.shape[1] else Square(columns @ columns.T)
    return Standardized.of(sums, Shift(np.empty(0, dtype=int), np.empty((0, len(columns))), True))


def assert_least(X, y, estimates, strength, l1_ratio, tolerance):
    varies = np.ptp(X, axis=0) > 0
    residuals, spreads = y - X @ estimates, X.std(axis=0)[varies]
    found, l1 = estimates[varies] * spreads, strength * l1_ratio
    pulls = residuals @ X[:, varies] / spreads / len(y) - (strength - l1) * found
    faults = np.where(found, np.abs(pulls - l1 * np.sign(found)), np.abs(pulls) - l1)
    assert max(faults.max(), abs(residuals.mean())) <= tolerance * (y.std() + np.abs(found).sum())
    assert not estimates[~varies][1:].any()


@pytest.mark.parametrize("l1_ratio", [1, 0.99, 0.3, 0])
def test_every_point_of_a_path_is_the_minimum(l1_ratio):
    for seed in range(70):
        X, y = made(seed)
        task, strengths = task_of(X, y), np.geomspace(1, 1e-5, 12) * (y.std() or 1)
        ((_, found),) = path.paths([task], strengths, l1_ratio)
        for strength, estimates in zip(strengths, task.estimates(found), strict=True):
            assert_least(X, y, estimates, strength, l1_ratio, 1e-8)
        alone = task.estimates(path.solved(task, strengths[7], l1_ratio))
        assert_least(X, y, alone, strengths[7], l1_ratio, 1e-12)


def test_the_active_set_finds_the_lasso_from_nothing():
    for seed in range(70):
        X, y = made(seed)
        task, strength = task_of(X, y), 1e-3 * (y.std() or 1)
        found = path.polished(task.problem, strength, 1, np.zeros(X.shape[1]))
        assert_least(X, y, task.estimates(found), strength, 1, 1e-12)


def test_ordinary_paths_need_no_repair(monkeypatch):
    monkeypatch.setattr(path, "minimum", None)
    for seed in range(70):
        if KINDS[seed % len(KINDS)] in ("plain", "repeated", "exact"):
            X, y = made(seed)
            tasks = [task_of(X[start:], y[start:]) for start in range(2)]
            assert len(list(path.paths(tasks, np.geomspace(3, 1e-3, 30), 1))) == 2


@pytest.mark.parametrize("width", [3, 12, 70])
def test_the_sums_of_each_fold_are_those_of_its_rows(width):
    rng = np.random.default_rng(width)
    X, weights = rng.normal(5, 1, (width, 3_000)).astype(np.float32), rng.uniform(1, 2, 3_000)
    parts = np.split(rng.permutation(3_000), [2_500, 2_500])
    piece = Piece(3_000, [(values, 5.0) for values in X], weights, width + 1)
    columns = np.vstack([np.ones(3_000), X.astype(float) - 5]) * np.sqrt(weights)
    for rows, found in zip(parts, cross_products_of_parts(piece, parts), strict=True):
        assert np.allclose(found.gram(), columns[:, rows] @ columns[:, rows].T, 1e-12, 1e-10)
