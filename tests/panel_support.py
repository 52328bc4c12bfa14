"""Seeded panels, and the same models with their dummies written out."""

import numpy as np
import polars as pl


def random_panel(seed, rows=160, workers=40, firms=9, islands=1):
    """Unbalanced, with singletons. Workers and firms never leave their island."""
    rng = np.random.default_rng(seed)
    worker = (workers * rng.random(rows) ** 1.6).astype(int)
    firm = rng.integers(0, firms, rows) * islands + worker % islands
    year = rng.integers(2001, 2006, rows)
    own, shared = rng.normal(size=workers)[worker], rng.normal(size=firms * islands)[firm]
    u, noise = rng.normal(30, 2, rows), rng.normal(size=rows) * (1 + worker % 3)
    x, z = 500 + 4 * own + rng.normal(size=rows) * 3, shared + rng.normal(size=rows)
    v = u + own + 0.5 * noise + rng.normal(size=rows)
    y = 1e3 + 0.7 * x - z + 0.4 * v + 3 * own + shared + 0.2 * year + noise
    columns = {"y": y, "x": x, "z": z, "u": u, "v": v, "worker": worker, "year": year}
    columns |= {"firm": [f"f{each:02}" for each in firm], "w": rng.lognormal(size=rows)}
    return pl.DataFrame(columns | {"g": rng.choice(list("abc"), rows), "region": worker % 8})


def without_singletons(table, *factors):
    while True:
        kept = table.filter(*(pl.len().over(factor) > 1 for factor in factors))
        if len(kept) == len(table):
            return kept
        table = kept


def dummies(table, *factors):
    columns = [table.select(pl.struct(factor).rank("dense")).to_numpy() for factor in factors]
    return np.hstack([each == np.unique(each) for each in columns]).astype(float)


def slopes(model, terms):
    table = model.coefficients().filter(pl.col("term").is_in(list(terms)))
    return table.sort("term").drop("term").to_numpy()
