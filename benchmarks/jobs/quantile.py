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


JOBS = [
    Job(
        "median",
        "200,000 rows x 10, the median",
        entries,
        [
            Target(3, "quantreg", ["quantreg pfn"]),
            Target(10, "statsmodels", ["statsmodels QuantReg"]),
        ],
    )
]
