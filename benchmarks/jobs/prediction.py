"""Predictions from a model that is already fitted: many rows with ranges, and one row."""

import sys
from functools import partial

import numpy as np
import polars as pl

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call, process, r_preamble, rscript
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
        shared = ["prediction", "low", "high"] if interval == "prediction" else ["prediction"]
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


def points(rows, calls, scale):
    """Fitted values alone. A `Model` also judges each row against the data, for its note."""
    from sklearn.linear_model import LinearRegression

    from plainfit import sklearn

    fitted = data.table(100_000, len(NAMES))
    X, y = fitted.select(NAMES).to_numpy(order="c"), fitted["y"].to_numpy()
    new = data.table(data.scaled(rows, scale), len(NAMES), part=1).select(NAMES).to_numpy(order="c")

    def estimator(name, kind):
        work = partial(kind().fit(X, y).predict, new)
        return call(name, work, lambda values: answer(prediction=values), calls=calls)

    model = ours("fit_arrays", plainfit.fit_arrays(X, y), new, None, calls)
    return Entries(
        ours=[estimator("plainfit.sklearn", sklearn.LinearRegression), model],
        peers=[estimator("scikit-learn", LinearRegression)],
    )


def to_file(scale):
    """Whole processes. The peer reads a fitted model too, and gives the textbook range."""
    rows, small = data.scaled(1_000_000, scale), data.csv_file(1_000, 8, 50)
    formula, folder = data.formula([*data.predictors(8), "g"]), data.cache_folder()
    model, out = folder / "predicting.json", folder / "predictions.csv"
    plainfit.fit(formula, small).save(model)
    script = f"""
        d <- fread(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
        found <- predict(feols({formula}, fread("{small}")), d, interval = "prediction")
        fwrite(found, "{out}"); cat(nrow(found))
    """

    def last(_):
        return {"last": pl.scan_csv(out).tail(1).collect()[0, 0]}

    def command(path):
        return [sys.executable, "-m", "plainfit", "predict", model, path, "--out", out, "--json"]

    def in_r(path):
        packages = ["data.table", "fixest"]
        return [*rscript(*packages), "-e", f"{r_preamble(packages)}; {script}", path]

    path = data.csv_file(rows, 8, 50)
    return Entries(
        ours=[process("plainfit predict", command, path, last, warm_up=small)],
        peers=[process("fread and fixest", in_r, path, last, warm_up=small)],
    )


def saving(scale):
    """The peer's pickle is without its rows too."""
    fitted, formula = (
        skewed(data.scaled(100_000, scale), 10, {"g": 50}),
        data.formula([*NAMES, "g"]),
    )
    model, path = plainfit.fit(formula, fitted), data.cache_folder() / "saved"

    def round_trip():
        model.save(path.with_suffix(".json"))
        return plainfit.load(path.with_suffix(".json")).coef

    def pickled():
        import statsmodels.formula.api as smf

        result = smf.ols(formula, data.as_pandas(fitted)).fit()
        return lambda: result.save(path, remove_data=True) or result.load(path).params.to_dict()

    return Entries(
        [call("plainfit", round_trip, dict)], [prepared_call("statsmodels", pickled, dict)]
    )


SCIKIT_LEARN = [Target(2, "scikit-learn", ["scikit-learn"])]
JOBS = [
    Job("points", "Fitted values, 1,000,000 x 10", partial(points, 1_000_000, 1), SCIKIT_LEARN),
    Job("points-small", "Fitted values, 100 x 10", partial(points, 100, CALLS), SCIKIT_LEARN),
    Job(
        "predict-file",
        "From a CSV file of 1,000,000 rows x 8 and 50 levels, to another",
        to_file,
        [Target(2, "R", ["fread and fixest"])],
    ),
    Job(
        "save", "Saving and loading 60 coefficients", saving, [Target(2, "pickle", ["statsmodels"])]
    ),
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
