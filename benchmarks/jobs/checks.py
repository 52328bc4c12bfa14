"""The six checks, and the table of rows, on a model that is already fitted."""

from dataclasses import replace
from functools import partial

import numpy as np

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call
from benchmarks.race import Entries, Job, Target
from plainfit.analysis.study import Cache

COMPARED = ("independence", "constant_variance", "normality", "influence", "collinearity")


def ours(frame, names, work, answer):
    def contender(name, table):
        study = plainfit.fit(data.formula(names), table)._study
        # A model remembers its results, so each call gets one that has none yet.
        return call(name, lambda: work(plainfit.Model(replace(study, cache=Cache()))), answer)

    tables = {"plainfit, Polars": frame, "plainfit, pandas": data.as_pandas(frame)}
    return [contender(name, table) for name, table in tables.items()]


def statsmodels(frame, names, work):
    def prepare():
        from statsmodels.regression.linear_model import OLS

        X = np.asfortranarray(np.column_stack([np.ones(len(frame)), frame.select(names)]))
        return partial(work, OLS(frame["y"].to_numpy(), X, hasconst=True).fit())

    return prepared_call("statsmodels", prepare, dict, slow=True)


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


def check_entries(scale):
    frame, names = data.table(data.scaled(1_000_000, scale), 10), data.predictors(10)
    fitted = plainfit.fit(data.formula(names), frame)
    # The fit is timed as a yardstick only. Its answer is the checks', worked out untimed.
    fit = call(
        "the fit itself",
        lambda: plainfit.fit(data.formula(names), frame).coefficients(),
        lambda _: check_answer(fitted.check().table()),
    )
    return Entries(
        ours=ours(frame, names, lambda model: model.check().table(), check_answer),
        peers=[statsmodels(frame, names, statsmodels_checks), fit],
    )


def rows_entries(scale):
    frame, names = data.table(data.scaled(1_000_000, scale), 10), data.predictors(10)
    return Entries(
        ours=ours(frame, names, plainfit.Model.rows, rows_answer),
        peers=[statsmodels(frame, names, statsmodels_rows)],
    )


JOBS = [
    Job(
        "check",
        "check() on a fitted model, 1,000,000 rows x 10",
        check_entries,
        [
            Target(10, "the same checks", ["statsmodels"]),
            Target(1 / 6, "within 6 fits", ["the fit itself"]),
        ],
    ),
    Job(
        "rows",
        "rows() on a fitted model, 1,000,000 rows x 10",
        rows_entries,
        [Target(2, "the same values", ["statsmodels"])],
    ),
]
