"""Best subsets of every size, and the one with the least BIC. A third of the predictors matter."""

from functools import partial

import numpy as np
import polars as pl

import plainfit
from benchmarks import data
from benchmarks.contenders import call, r_call
from benchmarks.race import Entries, Job, Target

LEAPS = """
found <- regsubsets(y ~ ., d, nvmax = ncol(d) - 1, really.big = TRUE)
coef(found, which.min(summary(found)$bic))
"""


def entries(rows, width, scale):
    rng, rows = np.random.default_rng(5), max(data.scaled(rows, scale), 4 * width)
    x = rng.standard_normal((width, rows)) + rng.standard_normal(rows)
    y = x[::3].sum(axis=0) + 3 * rng.standard_normal(rows)
    frame = pl.DataFrame(dict(zip(data.predictors(width), x, strict=True)) | {"y": y})
    ours = call("plainfit", lambda: plainfit.select("y ~ .", frame), lambda model: model.coef)
    return Entries(ours=[ours], peers=[r_call("leaps", ["leaps"], frame, LEAPS, "result")])


JOBS = [
    Job(
        f"subsets-{width}",
        f"{rows:,} rows x {width}, best subsets",
        partial(entries, rows, width),
        [Target(ratio, "leaps", ["leaps"])],
    )
    for rows, width, ratio in [(200_000, 20, 5), (1_000, 30, 0.5)]
]
