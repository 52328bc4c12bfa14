"""Ridge, the lasso at one strength, and the penalized scikit-learn estimators.

The peers keep their default tolerances. A class's fastest form takes the Gram matrix first.
"""

from functools import partial
from importlib import import_module

import numpy as np

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call, r_call
from benchmarks.race import Entries, Job, Target

SIZES = {"small": (500, 10, 10), "large": (200_000, 50, 1)}
ESTIMATORS = {
    "Ridge": {},
    "RidgeCV": {"alphas": np.geomspace(1e-2, 1e4, 13)},
    "Lasso": {"alpha": 0.5, "precompute": True},
    "LassoCV": {"precompute": True},
}


def standardized(size, scale):
    """So that a strength means the same to all. The arrays are in the order that the peers like."""
    rows, columns, calls = SIZES[size]
    frame = data.table(data.scaled(rows, scale), columns)
    frame = frame.with_columns((each - each.mean()) / each.std(ddof=0) for each in frame[:, 1:])
    return frame, frame[:, 1:].to_numpy(order="fortran"), frame["y"].to_numpy(), calls


def estimator(module, name, X, y, calls, **options):
    def prepare():
        kind = getattr(import_module(module), name)
        return lambda: kind(**options).fit(X, y)

    label = "plainfit" if module.startswith("plainfit") else "scikit-learn"
    return prepared_call(label, prepare, lambda model: {"x1": model.coef_[0]}, calls=calls)


def estimators(name, size, scale):
    _, X, y, calls = standardized(size, scale)
    ours, peer = (
        estimator(module, name, X, y, calls, **ESTIMATORS[name])
        for module in ("plainfit.sklearn", "sklearn.linear_model")
    )
    return Entries([ours], [peer])


def from_formula(function, frame, calls, **options):
    work = partial(function, data.formula(frame.columns[1:]), frame, **options)
    return call("plainfit", work, lambda model: {"x1": model.coef["x1"]}, calls=calls)


def glmnet(frame, work, calls):
    answer, setup = "c(x1 = coef(result)[2])", "x <- as.matrix(d[-1])"
    return r_call("glmnet", ["glmnet"], frame, work, answer, setup=setup, calls=calls)


def lasso_once(size, scale):
    frame, X, y, calls = standardized(size, scale)
    peers = [
        estimator("sklearn.linear_model", "Lasso", X, y, calls, **ESTIMATORS["Lasso"]),
        glmnet(frame, "glmnet(x, d$y, lambda = 0.5)", calls),
    ]
    return Entries([from_formula(plainfit.lasso, frame, calls, strength=0.5)], peers)


def ridge_chosen(size, scale):
    """The peer, whose time grows with its strengths, has only 10. The answers agree roughly."""
    frame, X, y, calls = standardized(size, scale)
    alphas = len(y) * np.geomspace(1e-4, 1e4, 10)
    peer = estimator("sklearn.linear_model", "RidgeCV", X, y, calls, alphas=alphas)
    return Entries([from_formula(plainfit.ridge, frame, calls)], [peer])


def job(name, description, entries, size, peers=("scikit-learn",), tolerance=0.02):
    description = f"{SIZES[size][0]:,} rows x {SIZES[size][1]}, {description}"
    targets = [Target(2, "fastest peer", peers)]
    return Job(f"{name}-{size}", description, partial(entries, size), targets, tolerance=tolerance)


JOBS = [
    each
    for size in SIZES
    for each in (
        job(
            "penalty-lasso",
            "the lasso at one strength",
            lasso_once,
            size,
            ["scikit-learn", "glmnet"],
        ),
        job("penalty-ridge", "ridge among 100 strengths", ridge_chosen, size, tolerance=0.05),
        *(
            job(f"sklearn-{name.lower()}", f"{name}.fit", partial(estimators, name), size)
            for name in ESTIMATORS
        ),
    )
]
