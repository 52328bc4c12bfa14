"""Predictions from a model that is already fitted: many rows with ranges, and one row."""

from functools import partial

import numpy as np

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call
from benchmarks.race import Entries, Job, Target

NAMES = data.predictors(10)
CALLS = 200


def answer(**columns):
    return {
        f"{name}[{row}]": float(np.asarray(values)[row])
        for name, values in columns.items()
        for row in (0, -1)
    }


def ours(name, model, new, interval, calls=1):
    def read(table):
        # No peer has the calibrated range, so only its predictions are compared.
        shared = ["prediction"] if interval == "calibrated" else ["prediction", "low", "high"]
        return answer(**{column: table[column] for column in shared})

    return call(
        f"plainfit, {name}", lambda: model.predict(new, interval=interval), read, calls=calls
    )


def skewed(rows, columns, levels=None):
    """With normal errors the default range would be the textbook one, which costs less."""
    frame = data.table(rows, columns, levels)
    return frame.with_columns(y=frame["y"] + np.random.default_rng(3).exponential(60, rows))


def many_rows(scale):
    fitted = skewed(data.scaled(100_000, scale), len(NAMES))
    new = data.table(data.scaled(1_000_000, scale), len(NAMES), part=1).drop("y")
    model = plainfit.fit(data.formula(NAMES), fitted)

    def from_formula():
        import statsmodels.formula.api as smf

        result, rows = (
            smf.ols(data.formula(NAMES), data.as_pandas(fitted)).fit(),
            data.as_pandas(new),
        )
        return lambda: with_range(result.get_prediction(rows))

    def from_arrays():
        import statsmodels.api as sm

        X, rows = (sm.add_constant(frame.select(NAMES).to_numpy()) for frame in (fitted, new))
        result = sm.OLS(fitted["y"].to_numpy(), X).fit()
        return lambda: with_range(result.get_prediction(rows))

    def with_range(found):
        return found.predicted_mean, found.conf_int(obs=True)

    def read(result):
        return answer(prediction=result[0], low=result[1][:, 0], high=result[1][:, 1])

    return Entries(
        ours=[
            ours("textbook range", model, new, "prediction"),
            ours("Polars", model, new, "calibrated"),
            ours("pandas", model, data.as_pandas(new), "calibrated"),
        ],
        peers=[
            prepared_call("statsmodels formula", from_formula, read),
            prepared_call("statsmodels arrays", from_arrays, read),
        ],
    )


def one_row(formula, scale):
    fitted = skewed(3_000, 2, {"town": 28})
    row = fitted.drop("y").row(0, named=True)
    model = plainfit.fit(formula, fitted)

    def from_formula():
        import statsmodels.formula.api as smf

        result = smf.ols(formula, data.as_pandas(fitted)).fit()
        columns = {name: [value] for name, value in row.items()}
        return lambda: result.predict(columns)

    def read(result):
        return answer(prediction=result)

    return Entries(
        ours=[ours("dict", model, row, "calibrated", CALLS)],
        peers=[prepared_call("statsmodels formula", from_formula, read, calls=CALLS // 4)],
    )


JOBS = [
    Job(
        "predict",
        "Predictions with ranges, 1,000,000 rows x 10",
        many_rows,
        [
            Target(5, "statsmodels formula", ["statsmodels formula"]),
            Target(5, "statsmodels arrays", ["statsmodels arrays"]),
        ],
    ),
    Job(
        "predict-one",
        "One prediction, from 2 numbers and a category of 28 levels",
        partial(one_row, "y ~ x1 + x2 + town"),
        [Target(10, "statsmodels", ["statsmodels formula"])],
    ),
    Job(
        "predict-one-interaction",
        "The same with an interaction",
        partial(one_row, "y ~ x1 * x2 + town"),
        [Target(10, "statsmodels", ["statsmodels formula"])],
    ),
]
