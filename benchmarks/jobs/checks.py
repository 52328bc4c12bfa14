"""The six checks, and the table of rows."""

from dataclasses import replace
from functools import partial

import numpy as np

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call
from benchmarks.race import Entries, Job, Target

COMPARED = ("independence", "constant_variance", "normality", "influence", "collinearity")


def tables(frame):
    return {"plainfit, Polars": frame, "plainfit, pandas": data.as_pandas(frame)}.items()


def check_afresh(model):
    """A model remembers its results, so each call gets a copy that has none yet."""
    return plainfit.Model(replace(model._fit)).check().table()


def fit_and_rows(formula, table):
    return plainfit.fit(formula, table).rows()


def statsmodels(frame, names, work, calls, *, timing_the_fit):
    def prepare():
        from statsmodels.regression.linear_model import OLS

        X = np.asfortranarray(np.column_stack([np.ones(len(frame)), frame.select(names)]))
        y = frame["y"].to_numpy()
        if timing_the_fit:
            return lambda: work(OLS(y, X, hasconst=True).fit())
        return partial(work, OLS(y, X, hasconst=True).fit())

    return prepared_call("statsmodels", prepare, dict, calls=calls, slow=calls == 1)


def statsmodels_rows(result):
    """Its own externally studentized residuals refit once a row, so it is given the formula."""
    influence, df = result.get_influence(), result.df_resid
    scaled = influence.resid_studentized_internal
    studentized = scaled * np.sqrt((df - 1) / (df - scaled**2))
    return {
        "studentized": studentized[np.abs(studentized).argmax()],
        "cooks_d": (scaled**2 * influence.hat_diag_factor).max() / len(result.params),
        "loo_residual": influence.resid_press.max(),
    }


def statsmodels_checks(result):
    """Less than plainfit does: no predictor's square is tested, and the VIFs take a short cut."""
    from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
    from statsmodels.stats.stattools import durbin_watson, jarque_bera

    X, residuals = result.model.exog, result.resid
    linear_reset(result, power=3, use_f=True)
    statistics = (
        durbin_watson(residuals),
        het_breuschpagan(residuals, X)[0],
        jarque_bera(residuals)[0],
        statsmodels_rows(result)["studentized"],
        np.linalg.inv(np.corrcoef(X[:, 1:], rowvar=False)).diagonal().max(),
    )
    return dict(zip(COMPARED, statistics, strict=True))


def check_answer(table):
    return dict(zip(table["check"], table["statistic"], strict=True))


def rows_answer(table):
    studentized = table["studentized"]
    largest = {name: table[name].max() for name in ("cooks_d", "loo_residual")}
    return {"studentized": studentized[studentized.abs().arg_max()], **largest}


def check_entries(rows, calls, scale, *, troubled=False):
    frame, names = data.table(data.scaled(rows, scale), 10), data.predictors(10)
    if troubled:
        # A bend, a long tail and a growing spread, so curves and logs are tried.
        z = (frame[names[0]] - frame[names[0]].mean()) / frame[names[0]].std()
        skewed = 40 * np.random.default_rng(1).exponential(size=len(frame))
        frame = frame.with_columns(y=frame["y"] + 30 * z**2 + np.exp(0.35 * z) * skewed)
    fitted = plainfit.fit(data.formula(names), frame)
    # The fit is timed as a yardstick only. Its answer is the checks', worked out untimed.
    fit = call(
        "the fit itself",
        lambda: plainfit.fit(data.formula(names), frame).coefficients(),
        lambda _: check_answer(fitted.check().table()),
    )
    models = {name: plainfit.fit(data.formula(names), table) for name, table in tables(frame)}
    return Entries(
        ours=[
            call(name, partial(check_afresh, model), check_answer, calls=calls)
            for name, model in models.items()
        ],
        peers=[statsmodels(frame, names, statsmodels_checks, calls, timing_the_fit=False), fit],
    )


def rows_entries(rows, calls, scale):
    """The fit is timed too, since statsmodels does most of the work for leverage in its fit."""
    frame, names = data.table(data.scaled(rows, scale), 10), data.predictors(10)
    return Entries(
        ours=[
            call(name, partial(fit_and_rows, data.formula(names), table), rows_answer, calls=calls)
            for name, table in tables(frame)
        ],
        peers=[statsmodels(frame, names, statsmodels_rows, calls, timing_the_fit=True)],
    )


LARGE, SMALL = (1_000_000, 1), (500, 10)
TWICE = Target(2, "the same values", ["statsmodels"])
TEN_TIMES = Target(10, "the same checks", ["statsmodels"])
JOBS = [
    Job(
        "check",
        "check() on a fitted model, 1,000,000 rows x 10",
        partial(check_entries, *LARGE),
        [TEN_TIMES, Target(1 / 6, "within 6 fits", ["the fit itself"])],
    ),
    Job(
        "troubled-check",
        "check() on 1,000,000 rows x 10, with faults whose advice it tries",
        partial(check_entries, *LARGE, troubled=True),
        [TWICE],
    ),
    Job("check-small", "check() on 500 rows x 10", partial(check_entries, *SMALL), [TWICE]),
    Job(
        "rows", "a fit and its rows(), 1,000,000 rows x 10", partial(rows_entries, *LARGE), [TWICE]
    ),
    Job(
        "rows-small", "a fit and its rows(), 500 rows x 10", partial(rows_entries, *SMALL), [TWICE]
    ),
]
