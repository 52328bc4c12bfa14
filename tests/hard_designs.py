"""Seeded designs that cost other solvers their digits."""

import numpy as np
from rational import exactly


def _dummies(labels):
    return [(labels == level).astype(float) for level in np.unique(labels)]


def _correlated(rng, n):
    k = rng.integers(2, 6)
    mix = np.linalg.qr(rng.normal(size=(k, k)))[0] * np.logspace(0, -rng.uniform(0, 8), k)
    x = rng.normal(size=(n, k)) @ mix.T + rng.normal(size=k) * 10 ** rng.uniform(-1, 2)
    data = {f"x{j}": x[:, j] * 10 ** rng.uniform(-6, 6) for j in range(k)}
    return " + ".join(data), data, [np.ones(n), *data.values()]


def _no_intercept(rng, n):
    data = {name: rng.normal(10 ** rng.uniform(0, 6), 1, n) for name in "abc"}
    return "0 + a + b + c", data, list(data.values())


def _far_from_zero(rng, n):
    data = {name: np.sort(rng.exponential(size=n)) + 10 ** rng.uniform(0, 10) for name in "ab"}
    data["b"] = rng.permutation(data["b"])
    return "a + b", data, [np.ones(n), *data.values()]


def _powers(rng, n):
    x = rng.uniform(0, 1, n) + 10 ** rng.uniform(-1, 3)
    degrees = range(1, rng.integers(3, 8 if n < 1000 else 5))
    terms = " + ".join(f"I(x^{k})" for k in degrees)
    return terms, {"x": x}, [np.ones(n), *(exactly(x) ** k for k in degrees)]


def _powers_out_of_order(rng, n):
    x = rng.uniform(0, 1, n) + 10 ** rng.uniform(0, 2)
    return "x^3 + x + x^2", {"x": x}, [np.ones(n), exactly(x) ** 3, x, exactly(x) ** 2]


def _few_values(rng, n):
    """Repeated values whose rounding errors add up instead of cancelling."""
    a = rng.choice(rng.uniform(0, 1, 2), n)
    b = a + rng.choice(rng.uniform(0, 1, 2), n) * 10 ** rng.uniform(-4, 0)
    data = {"a": a, "b": b} | {
        f"c{j}": rng.choice([0.1, 0.7], n) for j in range(rng.choice([0, 7]))
    }
    return " + ".join(data), data, [np.ones(n), *data.values()]


def _level_explains_column(rng, n):
    g = np.sort(rng.integers(0, 4, n))
    x = rng.normal(size=4)[g] + rng.choice(rng.normal(size=3), n) * 10 ** rng.uniform(-6, 0)
    if rng.random() < 0.5:
        return "x + C(g)", {"x": x, "g": g}, [np.ones(n), x, *_dummies(g)[1:]]
    return "0 + C(g) + x", {"x": x, "g": g}, [*_dummies(g), x]


def _slopes_by_level(rng, n):
    g, x = rng.permutation(np.arange(n) % 3), rng.normal(10 ** rng.uniform(0, 9), 1, n)
    levels, data = _dummies(g), {"x": x, "g": g}
    match rng.integers(3):
        case 0:
            return "x * C(g)", data, [np.ones(n), x, *levels[1:], *(x * d for d in levels[1:])]
        case 1:
            return "C(g) / x", data, [np.ones(n), *levels[1:], *(x * d for d in levels)]
    x = data["x"] = rng.normal(10 ** rng.uniform(0, 5), 1, n)
    return "x:C(g)", data, [np.ones(n), *(x * d for d in levels)]


def _products(rng, n):
    a, b = (rng.normal(10 ** rng.uniform(0, 4), 1, n) for _ in range(2))
    product = exactly(a) * exactly(b)
    if rng.random() < 0.5:
        return "a * b", {"a": a, "b": b}, [np.ones(n), a, b, product]
    return "a + a:b", {"a": a, "b": b}, [np.ones(n), a, product]


def _outliers(rng, n):
    data = {name: rng.standard_cauchy(n) for name in "ab"}
    for values in data.values():
        values[n // 2 + 1] = 10 ** rng.uniform(0, 8)
    return "a + b", data, [np.ones(n), *data.values()]


KINDS = {
    kind.__name__[1:]: kind
    for kind in (
        _correlated,
        _no_intercept,
        _far_from_zero,
        _powers,
        _powers_out_of_order,
        _few_values,
        _level_explains_column,
        _slopes_by_level,
        _products,
        _outliers,
    )
}


def hard_design(kind, seed, n):
    """Formula, data, the exact columns, and the weights' name or None."""
    rng = np.random.default_rng([seed, n, list(KINDS).index(kind)])
    terms, data, columns = KINDS[kind](rng, n)
    signal = np.zeros(n)
    for column in columns:
        values = np.asarray(column, dtype=float)
        signal += (
            rng.choice([0, 1, 1]) * rng.normal() * (values - values.mean()) / (values.std() or 1)
        )
    noise = rng.normal(size=n) if rng.random() < 0.7 else rng.choice([-0.3, 0.1], n)
    data["y"] = signal + noise * 10 ** rng.uniform(-5, 1) + rng.choice([0, 1e3])
    weights = "w" if rng.random() < 0.3 else None
    if weights:
        data["w"] = rng.lognormal(0, 2, n) if rng.random() < 0.5 else rng.choice([0.1, 0.3], n)
    return f"y ~ {terms}", data, columns, weights
