"""Tables so small that the cost of a call counts."""

from functools import partial

from benchmarks import data, fits
from benchmarks.contenders import r_call
from benchmarks.race import Entries, Job, Target


def entries(rows, columns, calls, scale):
    frame, names = data.table(rows, columns), data.predictors(columns)
    formula = data.formula(names)
    lm = f"{{ model <- lm({formula}, d); summary(model); model }}"
    return Entries(
        ours=[
            *fits.from_frames(formula, frame, calls=calls),
            *fits.from_arrays(frame, names, calls=calls),
        ],
        peers=[
            fits.polars_ds_report(frame, names, calls=calls),
            fits.scikit_learn(frame, names, calls=calls),
            fits.statsmodels_formula(formula, frame, calls=calls),
            r_call("R lm", [], frame, lm, fits.R_ANSWER, calls=calls),
        ],
    )


def job(name, rows, columns, calls, ratio):
    target = Target(ratio, "with errors", ["polars-ds report"])
    return Job(name, f"{rows:,} rows x {columns}", partial(entries, rows, columns, calls), [target])


JOBS = [
    job("small", 200, 1, 100, 0.6),
    job("modest", 3_000, 10, 50, 1),
    job("medium", 50_000, 10, 10, 1.5),
]
