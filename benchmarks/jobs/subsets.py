"""A subset of every size, and the one with the least BIC. A third of the predictors matter."""

from functools import partial

import numpy as np
import polars as pl

import plainfit
from benchmarks import data
from benchmarks.contenders import call, r_call
from benchmarks.race import Entries, Job, Target

LEAPS = """
found <- regsubsets(y ~ ., d, nvmax = ncol(d) - 1, method = '{}', really.big = TRUE)
coef(found, which.min(summary(found)$bic))
"""


def entries(rows, width, method, scale):
    rng, rows = np.random.default_rng(5), max(data.scaled(rows, scale), 4 * width)
    x = rng.standard_normal((width, rows)) + rng.standard_normal(rows)
    y = x[::3].sum(axis=0) + 3 * rng.standard_normal(rows)
    frame = pl.DataFrame(dict(zip(data.predictors(width), x, strict=True)) | {"y": y})
    work = partial(plainfit.select, "y ~ .", frame, method=method)
    leaps = LEAPS.format("exhaustive" if method == "best" else method)
    return Entries(
        ours=[call("plainfit", work, lambda model: model.coef)],
        peers=[r_call("leaps", ["leaps"], frame, leaps, "result")],
    )


JOBS = [
    Job(
        f"{'subsets' if method == 'best' else method}-{width}",
        f"{rows:,} rows x {width}, {method} {'subsets' if method == 'best' else 'steps'}",
        partial(entries, rows, width, method),
        [Target(ratio, "leaps", ["leaps"])],
    )
    for rows, width, method, ratio in [
        (200_000, 20, "best", 5),
        (1_000, 30, "best", 2),
        (1_000, 30, "forward", 2),
        (1_000, 30, "backward", 2),
        (20_000, 200, "forward", 2),
        (20_000, 200, "backward", 2),
    ]
]
