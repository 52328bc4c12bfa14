"""The lasso at 100 strengths in 10 folds. All have the same folds.

The peers keep their default tolerances. LassoCV keeps its own strengths too, which fall to 1e-3 of
the first, where the others go on to 1e-4. The answer is the held-out RMSE at one that they share.
"""

import warnings
from functools import partial

import numpy as np

import plainfit
from benchmarks import THREADS, data
from benchmarks.contenders import call, prepared_call, r_call
from benchmarks.race import Entries, Job, Target
from plainfit.blocks import Block
from plainfit.fitting.folds import Folds

LASSO_CV = ["scikit-learn LassoCV", "scikit-learn LassoCV, threads"]
# The places of one strength: 4 x 72 = 3 x 96.
SHARED, SHARED_IN_LASSO_CV = 72, 96


def lasso_cv(name, frame, names, folds, jobs):
    def prepare():
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LassoCV
        from sklearn.model_selection import PredefinedSplit

        warnings.filterwarnings("ignore", category=ConvergenceWarning)
        # It does not standardize, so that is done before the clock starts.
        X, y = frame.select(names).to_numpy(), frame["y"].to_numpy()
        X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
        splits = list(PredefinedSplit(folds).split())
        return lambda: LassoCV(cv=splits, precompute=True, n_jobs=jobs).fit(X, y)

    return prepared_call(
        name, prepare, lambda m: {"rmse": m.mse_path_[SHARED_IN_LASSO_CV].mean() ** 0.5}
    )


def entries(rows, columns, scale):
    frame, names = data.table(data.scaled(rows, scale), columns), data.predictors(columns)
    folds = Folds(10).of(Block(len(frame), {}, start=0))

    def ours(name, table):
        work = partial(plainfit.lasso, data.formula(names), table)
        return call(
            f"plainfit, {name}", work, lambda m: {"rmse": m.path()["held_out_rmse"][SHARED]}
        )

    glmnet = r_call(
        "cv.glmnet",
        ["glmnet"],
        frame.with_columns(fold=folds + 1),
        "cv.glmnet(x, d$y, foldid = d$fold, lambda = grid)",
        f"c(rmse = sqrt(result$cvm[{SHARED + 1}]))",
        setup=f"x <- as.matrix(d[2:{columns + 1}]); "
        "grid <- glmnet(x, d$y, nlambda = 3)$lambda[1] * 10^seq(0, -4, length.out = 100)",
        slow=rows > 1_000,
    )
    threads = zip(LASSO_CV, (None, THREADS), strict=True)
    peers = [lasso_cv(name, frame, names, folds, jobs) for name, jobs in threads]
    return Entries([ours("Polars", frame), ours("pandas", data.as_pandas(frame))], [*peers, glmnet])


JOBS = [
    Job(
        f"lasso-{columns}",
        f"{rows:,} rows x {columns}, the lasso in 10 folds",
        partial(entries, rows, columns),
        [target],
        tolerance=2e-3,
    )
    for rows, columns, target in (
        (1_000_000, 20, Target(30, "LassoCV", LASSO_CV)),
        (300_000, 100, Target(15, "LassoCV", LASSO_CV)),
        (20_000, 400, Target(4, "LassoCV", LASSO_CV)),
        (500, 60, Target(2, "cv.glmnet", ["cv.glmnet"])),
    )
]
