"""Seeded tables for predictions. Some version 1 files in model_files were fitted to them."""

import numpy as np
import polars as pl


def shares(rows=400, seed=0):
    """`p` follows a logit, with skewed noise. The other responses are made from it."""
    random = np.random.default_rng(seed)
    x = random.uniform(0, 4, rows)
    p = 1 / (1 + np.exp(1.5 - 0.7 * x - 0.4 * (random.gamma(3, size=rows) - 3)))
    area = random.uniform(1, 3, rows)
    return pl.DataFrame({"x": x, "p": p, "y": 2 + 90 * p, "area": area, "price": 9 * p * area})


def weighted(kind, rows=400, seed=0):
    """Only weights that are precisions say anything of a row's spread."""
    random = np.random.default_rng(seed)
    x, people = random.uniform(0, 10, rows), random.lognormal(14, 1, rows)
    w = {"people": people, "shares": people / people.sum(), "precisions": people / 1e6}[kind]
    noise = random.normal(size=rows) / (np.sqrt(w) if kind == "precisions" else 1)
    return pl.DataFrame({"x": x, "y": 450 + 10 * x + 15 * noise, "w": w})
