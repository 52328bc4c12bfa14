"""The median. plainfit's time includes its standard errors, which take two more fits."""

import numpy as np

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call, r_call
from benchmarks.race import Entries, Job, Target


def entries(scale):
    names = data.predictors(10)
    frame = data.table(data.scaled(200_000, scale), len(names))
    X, y = frame.select(names).to_numpy(order="c"), frame["y"].to_numpy()
    with_ones = np.asfortranarray(np.column_stack([np.ones(len(y)), X]))

    # Iterative solvers stop near the best coefficients, so the answer compared is the loss.
    def loss(estimates):
        return {"loss": float(np.abs(y - with_ones @ np.asarray(estimates)).sum() / 2)}

    def ours(name, fit, *inputs):
        def work():
            return fit(*inputs, quantile=0.5).coefficients()

        return call(f"plainfit, {name}", work, lambda table: loss(table["estimate"]))

    def statsmodels():
        from statsmodels.regression.quantile_regression import QuantReg

        return lambda: QuantReg(y, with_ones).fit(q=0.5).params

    formula = data.formula(names)
    return Entries(
        ours=[
            ours("Polars", plainfit.fit, formula, frame),
            ours("pandas", plainfit.fit, formula, data.as_pandas(frame)),
            ours("C array", plainfit.fit_arrays, X, y),
        ],
        peers=[
            r_call(
                "quantreg pfn",
                ["quantreg"],
                frame,
                "suppressWarnings(rq.fit.pfn(X, d$y, 0.5))",
                "c(loss = sum(abs(d$y - X %*% result$coefficients)) / 2)",
                setup="set.seed(1); X <- cbind(1, as.matrix(d[-1]))",
            ),
            prepared_call("statsmodels QuantReg", statsmodels, loss, slow=True),
        ],
    )


def timed(name, formula, frame):
    """The answer is how far the loss is from that of the predictions, which needs no peer."""

    def answer(model):
        misses = frame["y"] - model.predict(frame, interval=None)["prediction"]
        return {"loss over its own": misses.abs().sum() / 2 / model.stats.loss}

    return call(name, lambda: plainfit.fit(formula, frame, quantile=0.5), answer)


def two_categories(scale):
    def with_levels(count):
        levels = dict.fromkeys("gh", data.scaled(count, scale, least=5))
        frame = data.table(data.scaled(50_000, scale), 1, levels)
        return timed(f"plainfit, {count} levels", "y ~ x1 + g + h", frame)

    return Entries(ours=[with_levels(700)], peers=[with_levels(500)])


def zeros(scale):
    """Each contender is timed on a whole fit, so ten times the rows may take ten times as long."""

    def with_rows(rows):
        frame = data.table(data.scaled(rows, scale), 3)
        is_kept = np.random.default_rng(3).random(len(frame)) > 0.7
        frame = frame.with_columns(y=frame["y"] * is_kept.astype(float))
        return timed(f"plainfit, {rows:,} rows", data.formula(data.predictors(3)), frame)

    return Entries(ours=[with_rows(300_000), with_rows(1_000_000)], peers=[with_rows(100_000)])


JOBS = [
    Job(
        "median-levels",
        "50,000 rows and two categories of 700 levels, the median",
        two_categories,
        # The steps' time grows with the cube of the levels: 2.7 times.
        [Target(0.3, "500 levels", ["plainfit, 500 levels"])],
    ),
    Job(
        "median-zeros",
        "300,000 and 1,000,000 rows x 3 with 70% zeros, the median",
        zeros,
        [Target(0.07, "100,000 rows", ["plainfit, 100,000 rows"])],
    ),
    Job(
        "median",
        "200,000 rows x 10, the median",
        entries,
        [
            Target(3, "quantreg", ["quantreg pfn"]),
            Target(10, "statsmodels", ["statsmodels QuantReg"]),
        ],
    ),
]
